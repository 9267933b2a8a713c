/* Constant expressions. They have C's operators and precedence over three types: signed and
 * unsigned 64-bit integers, and doubles. A value is a number token. Every integer operation is
 * defined for all inputs but a zero divisor. */
#include "ptx/parser.h"

static bool parse_conditional(ww_lexer *lexer, unsigned depth, ww_token *value);

static ww_token integer(bool is_unsigned, uint64_t bits) {
    return (ww_token){.kind = is_unsigned ? WW_TOKEN_UNSIGNED : WW_TOKEN_SIGNED, .bits = bits};
}

static ww_token truth(bool value) {
    return integer(false, value);
}

static ww_token real(double value) {
    ww_token token = {.kind = WW_TOKEN_F64};
    memcpy(&token.bits, &value, sizeof value);
    return token;
}

double ww_ptx_constant_as_double(ww_token value) {
    union {
        uint64_t bits64;
        uint32_t bits32;
        double f64;
        float f32;
    } view;
    switch (value.kind) {
    case WW_TOKEN_SIGNED:
        return (double)(int64_t)value.bits;
    case WW_TOKEN_UNSIGNED:
        return (double)value.bits;
    case WW_TOKEN_F32:
        view.bits32 = (uint32_t)value.bits;
        return view.f32;
    default:
        view.bits64 = value.bits;
        return view.f64;
    }
}

/* Higher binds tighter; zero for what is no binary operator. */
static int precedence(int kind) {
    static const uint8_t levels[WW_TOKEN_OR + 1] = {['*'] = 10,
                                                    ['/'] = 10,
                                                    ['%'] = 10,
                                                    ['+'] = 9,
                                                    ['-'] = 9,
                                                    [WW_TOKEN_SHIFT_LEFT] = 8,
                                                    [WW_TOKEN_SHIFT_RIGHT] = 8,
                                                    ['<'] = 7,
                                                    ['>'] = 7,
                                                    [WW_TOKEN_LESS_EQUAL] = 7,
                                                    [WW_TOKEN_GREATER_EQUAL] = 7,
                                                    [WW_TOKEN_EQUAL] = 6,
                                                    [WW_TOKEN_NOT_EQUAL] = 6,
                                                    ['&'] = 5,
                                                    ['^'] = 4,
                                                    ['|'] = 3,
                                                    [WW_TOKEN_AND] = 2,
                                                    [WW_TOKEN_OR] = 1};
    return levels[kind];
}

/* False when `operation` is no comparison. */
static bool compare(int operation, bool less, bool equal, bool greater, ww_token *result) {
    switch (operation) {
    case '<':
    case WW_TOKEN_LESS_EQUAL:
        *result = truth(less || (equal && operation != '<'));
        return true;
    case '>':
    case WW_TOKEN_GREATER_EQUAL:
        *result = truth(greater || (equal && operation != '>'));
        return true;
    case WW_TOKEN_EQUAL:
    case WW_TOKEN_NOT_EQUAL:
        *result = truth(equal == (operation == WW_TOKEN_EQUAL));
        return true;
    default:
        return false;
    }
}

static bool apply_to_reals(ww_lexer *lexer, int operation, ww_token *left, ww_token right) {
    double a = ww_ptx_constant_as_double(*left), b = ww_ptx_constant_as_double(right);
    if (compare(operation, (a < b), a == b, a > b, left))
        return true;
    if (precedence(operation) < precedence('+') || operation == '%')
        return ww_lexer_fail(lexer, "this operator needs integers");
    *left = real(operation == '+'   ? a + b
                 : operation == '-' ? a - b
                 : operation == '*' ? a * b
                                    : a / b);
    return true;
}

static ww_token integer_result(int operation, ww_token left, ww_token right, bool is_unsigned) {
    uint64_t a = left.bits, b = right.bits;
    bool left_unsigned = left.kind == WW_TOKEN_UNSIGNED;
    uint64_t fill = !left_unsigned && (int64_t)a < 0 ? UINT64_MAX : 0;
    switch (operation) {
    case '+':
        return integer(is_unsigned, a + b);
    case '-':
        return integer(is_unsigned, a - b);
    case '*':
        return integer(is_unsigned, a * b);
    case '/':
        if (is_unsigned)
            return integer(true, a / b);
        return integer(false, b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b));
    case '%':
        return integer(false, a % b);
    case WW_TOKEN_SHIFT_LEFT:
        return integer(left_unsigned, b < 64 ? a << b : 0);
    case WW_TOKEN_SHIFT_RIGHT:
        return integer(left_unsigned, b < 64 ? ((a ^ fill) >> b) ^ fill : fill);
    case '&':
        return integer(is_unsigned, a & b);
    case '^':
        return integer(is_unsigned, a ^ b);
    case '|':
        return integer(is_unsigned, a | b);
    default:
        return truth(operation == WW_TOKEN_AND ? a && b : a || b);
    }
}

static bool apply(ww_lexer *lexer, int operation, ww_token *left, ww_token right) {
    if (!ww_token_is_integer(*left) || !ww_token_is_integer(right))
        return apply_to_reals(lexer, operation, left, right);
    if ((operation == '/' || operation == '%') && right.bits == 0)
        return ww_lexer_fail(lexer, "a constant is divided by zero");
    bool is_unsigned = left->kind == WW_TOKEN_UNSIGNED || right.kind == WW_TOKEN_UNSIGNED;
    bool less = is_unsigned ? left->bits < right.bits : (int64_t)left->bits < (int64_t)right.bits;
    bool equal = left->bits == right.bits;
    if (!compare(operation, less, equal, !less && !equal, left))
        *left = integer_result(operation, *left, right, is_unsigned);
    return true;
}

/* A cast is given as the kind of token that it makes. */
static bool apply_prefix(ww_lexer *lexer, int operation, ww_token *value) {
    if (operation == '+')
        return true;
    if (!ww_token_is_integer(*value)) {
        value->bits ^= 1ULL << (value->kind == WW_TOKEN_F32 ? 31 : 63);
        return operation == '-' || ww_lexer_fail(lexer, "this operator needs an integer");
    }
    if (operation == '-')
        value->bits = -value->bits;
    else if (operation == '!')
        *value = truth(value->bits == 0);
    else if (operation == '~')
        *value = integer(true, ~value->bits);
    else
        value->kind = operation;
    return true;
}

static bool parse_unary(ww_lexer *lexer, unsigned depth, ww_token *value) {
    if (depth > WW_MAX_PTX_NESTING)
        return ww_lexer_over_limit(lexer, WW_LIMIT_PTX_NESTING);
    *value = lexer->token;
    int kind = value->kind;
    if (ww_token_is_integer(*value) || kind == WW_TOKEN_F32 || kind == WW_TOKEN_F64)
        return ww_lexer_accept(lexer, kind);
    if (ww_lexer_accept_word(lexer, "WARP_SZ")) {
        *value = integer(false, 32);
        return true;
    }
    if (kind != '(' && kind != '+' && kind != '-' && kind != '!' && kind != '~')
        return ww_lexer_expected(lexer, "a value");
    ww_lexer_take(lexer);
    if (kind == '(') {
        if (ww_lexer_accept_word(lexer, ".s64"))
            kind = WW_TOKEN_SIGNED;
        else if (ww_lexer_accept_word(lexer, ".u64"))
            kind = WW_TOKEN_UNSIGNED;
        else
            return parse_conditional(lexer, depth + 1, value) && ww_lexer_expect(lexer, ')');
        if (!ww_lexer_expect(lexer, ')'))
            return false;
    }
    return parse_unary(lexer, depth + 1, value) && apply_prefix(lexer, kind, value);
}

static bool parse_binary(ww_lexer *lexer, int weakest, unsigned depth, ww_token *value) {
    if (!parse_unary(lexer, depth, value))
        return false;
    while (precedence(lexer->token.kind) >= weakest) {
        int operation = ww_lexer_take(lexer).kind;
        ww_token right = {0};
        if (!parse_binary(lexer, precedence(operation) + 1, depth + 1, &right) ||
            !apply(lexer, operation, value, right))
            return false;
    }
    return true;
}

static bool parse_conditional(ww_lexer *lexer, unsigned depth, ww_token *value) {
    if (!parse_binary(lexer, 1, depth, value))
        return false;
    if (!ww_lexer_accept(lexer, '?'))
        return true;
    ww_token yes = {0}, no = {0};
    if (!parse_conditional(lexer, depth + 1, &yes) || !ww_lexer_expect(lexer, ':') ||
        !parse_conditional(lexer, depth + 1, &no))
        return false;
    *value = value->bits ? yes : no;
    if (ww_token_is_integer(yes) && ww_token_is_integer(no) && yes.kind != no.kind)
        value->kind = WW_TOKEN_UNSIGNED;
    return true;
}

bool ww_ptx_parse_constant(ww_lexer *lexer, ww_token *value) {
    return parse_conditional(lexer, 0, value);
}

bool ww_ptx_parse_integer(ww_lexer *lexer, uint64_t *value) {
    ww_token constant = {0};
    bool parsed = ww_ptx_parse_constant(lexer, &constant);
    *value = constant.bits;
    return parsed && (ww_token_is_integer(constant) || ww_lexer_fail(lexer, "expected an integer"));
}

bool ww_ptx_parse_offset(ww_lexer *lexer, int64_t *offset) {
    uint64_t bits = 0;
    bool absent = lexer->token.kind != '-' && !ww_lexer_accept(lexer, '+');
    bool parsed = absent || ww_ptx_parse_integer(lexer, &bits);
    *offset = (int64_t)bits;
    return parsed;
}

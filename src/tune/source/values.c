/* The values of constant expressions, and the arithmetic types of any. */
#include "base/bits.h"
#include "base/text.h"
#include "tune/source/outline.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 10 };

static const char INTEGER_TYPES[] = "int unsigned long short char bool size_t uint dim3 int2 int3 "
                                    "int4 uint2 uint3 uint4 uchar4 int32_t uint32_t int64_t "
                                    "uint64_t uint8_t uint16_t";
static const char MATHS_FUNCTIONS[] =
    "sqrt rsqrt cbrt exp exp2 exp10 expm1 log log2 log10 log1p pow sin cos tan asin acos atan "
    "atan2 sinh cosh tanh sinpi cospi erf erfc fabs floor ceil round rint trunc fmod fmin fmax fma "
    "hypot copysign normcdf lgamma tgamma";

bool ww_literal_value(ww_at at, double *value) {
    if (at->kind != WW_CU_NUMBER)
        return false;
    char *end; /* The command keeps the C locale. */
    *value = strtod(at->text, &end);
    return strspn(end, "uUlLfF") == strlen(end);
}

typedef struct {
    const ww_cu_outline *outline;
    ww_at at, end;
    unsigned depth;
} evaluator;

static bool evaluate(const ww_cu_outline *outline, ww_tokens expression, unsigned depth,
                     int64_t *value);

static bool evaluate_name(const evaluator *self, ww_at name, int64_t *value) {
    const ww_definition *definition = ww_definition_of(self->outline, name);
    if (!definition || ww_is_changed(self->outline, definition))
        return false;
    ww_token_runs values = ww_values_of(self->outline, name);
    for (size_t i = 0; i < values.count; i++) {
        int64_t each;
        if (!evaluate(self->outline, values.items[i], self->depth + 1, &each) ||
            (i && each != *value))
            return false;
        *value = each;
    }
    return values.count > 0;
}

static bool size_of(ww_tokens type, int64_t *size_bytes) {
    static const char *const types[] = {"char uint8_t", "short", "int unsigned float uint32_t",
                                        "double float2 size_t", "float4"};
    for (size_t i = 0; i < WW_COUNT_OF(types); i++)
        if (ww_is(type.end - 1, types[i])) {
            *size_bytes = 1 << i;
            return true;
        }
    return false;
}

static bool read_operand(evaluator *self, int64_t *value) {
    while (ww_is(self->at, "(") && ww_is(self->at + 1, INTEGER_TYPES) && !ww_is(self->at + 2, "("))
        self->at = ww_step(self->at);
    ww_at first = self->at;
    double literal;
    self->at = first->kind ? ww_step(first) : first;
    if (ww_literal_value(first, &literal) && literal < 0x1p53) {
        *value = (int64_t)literal;
        return (double)*value == literal && !strchr(first->text, '.');
    }
    if (ww_is(first, "("))
        return evaluate(self->outline, ww_inside(first), self->depth + 1, value);
    if (ww_match(first, "sizeof ()")) {
        self->at = ww_step(first + 1);
        return size_of(ww_inside(first + 1), value);
    }
    if (ww_match(first, "NAME . NAME") && ww_is(first + 2, "x y z")) {
        self->at = first + 3;
        ww_tokens extent = ww_extent_of(self->outline, ww_one(first), *first[2].text - 'x');
        return extent.first != first && evaluate(self->outline, extent, self->depth + 1, value);
    }
    return evaluate_name(self, first, value);
}

static bool combine(char sign, int64_t *left, int64_t right) {
    switch (sign) {
    case '+':
        return !__builtin_add_overflow(*left, right, left);
    case '-':
        return !__builtin_sub_overflow(*left, right, left);
    case '*':
        return !__builtin_mul_overflow(*left, right, left);
    case '<':
        return right >= 0 && right < 62 && combine('*', left, (int64_t)1 << right);
    case '>':
        return right >= 0 && right < 62 && combine('/', left, (int64_t)1 << right);
    default:
        if (right > 0)
            *left = sign == '/' ? *left / right : *left % right;
        return right > 0;
    }
}

static bool read_level(evaluator *self, size_t level, int64_t *value) {
    static const char *const signs[] = {"<< >>", "+ -", "* / %"};
    if (level == WW_COUNT_OF(signs))
        return read_operand(self, value);
    if (!read_level(self, level + 1, value))
        return false;
    while (self->at < self->end && ww_is(self->at, signs[level])) {
        char sign = *self->at++->text;
        int64_t right = 0;
        if (!read_level(self, level + 1, &right) || !combine(sign, value, right))
            return false;
    }
    return true;
}

static bool evaluate(const ww_cu_outline *outline, ww_tokens expression, unsigned depth,
                     int64_t *value) {
    bool is_new;
    struct {
        bool is_known;
        int64_t value;
    } *answer =
        ww_answer_for(outline, 'e' + depth * WW_DEEPER, expression, sizeof *answer, &is_new);
    evaluator self = {outline, expression.first, expression.end, depth};
    if (is_new)
        answer->is_known = ww_tokens_length(expression) && depth < DEEPEST &&
                           read_level(&self, 0, &answer->value) && self.at == self.end;
    *value = answer->value;
    return answer->is_known;
}

bool ww_evaluate(const ww_cu_outline *outline, ww_tokens expression, int64_t *value) {
    return evaluate(outline, expression, 0, value);
}

bool ww_is_maths_function(ww_at name) {
    return ww_is(name, MATHS_FUNCTIONS) && ww_opens(name + 1) && !ww_is_member(name);
}

static bool is_float_function(ww_at name) {
    char stem[16] = "";
    const char *text = name->text + strspn(name->text, "_");
    size_t length = strlen(text);
    if (length > 1 && length < sizeof stem && text[length - 1] == 'f')
        memcpy(stem, text, length - 1);
    return *stem && ww_word_index(stem, MATHS_FUNCTIONS) >= 0;
}

static bool is_pure(const ww_cu_outline *outline, ww_tokens expression, unsigned depth) {
    bool is_new;
    bool *answer =
        ww_answer_for(outline, 'p' + depth * WW_DEEPER, expression, sizeof *answer, &is_new);
    if (!is_new)
        return *answer;
    WW_EACH_TOKEN (at, expression) {
        if (ww_is(at, "++ -- = += -= *= /="))
            return false;
        if (!ww_match(at, "NAME (") || ww_is_maths_function(at) || is_float_function(at) ||
            ww_is(at, "float double int sizeof abs min max return"))
            continue;
        const ww_definition *macro = ww_definition_of(outline, at);
        const ww_cu_function *function = ww_function_named(outline, at->text);
        bool is_formula = function && ww_is(function->body.first, "return");
        if (depth == DEEPEST || (!is_formula && (!macro || macro->kind != WW_DEFINED_MACRO)) ||
            !is_pure(outline, is_formula ? function->body : macro->value, depth + 1))
            return false;
    }
    return *answer = true;
}

bool ww_is_pure(const ww_cu_outline *outline, ww_tokens expression) {
    return is_pure(outline, expression, 0);
}

static ww_arithmetic of_expression(const ww_cu_outline *outline, ww_tokens expression,
                                   unsigned depth);
static ww_arithmetic of_definition(const ww_cu_outline *outline, const ww_definition *definition,
                                   unsigned depth);

static ww_arithmetic of_type(const ww_cu_outline *outline, ww_tokens type, unsigned depth);

static ww_arithmetic read_type(const ww_cu_outline *outline, ww_tokens type, unsigned depth) {
    if (ww_find(type, "double double2 double3 double4"))
        return WW_IS_DOUBLE;
    if (ww_find(type, "float float2 float3 float4"))
        return WW_IS_FLOAT;
    if (ww_find(type, INTEGER_TYPES))
        return WW_IS_INTEGER;
    WW_EACH_TOKEN (at, type) {
        ww_definitions aliases = ww_definitions_of(outline, at);
        ww_arithmetic widest = WW_IS_INTEGER;
        for (size_t i = 0; i < aliases.count; i++) {
            const ww_definition *alias = aliases.items[i];
            ww_tokens meaning = alias->kind == WW_DEFINED_MACRO ? alias->value : alias->type;
            ww_arithmetic each =
                depth < DEEPEST ? of_type(outline, meaning, depth + 1) : WW_IS_UNKNOWN;
            widest = WW_MAX(widest, each);
        }
        if (aliases.count)
            return widest;
    }
    return WW_IS_UNKNOWN;
}

static ww_arithmetic of_type(const ww_cu_outline *outline, ww_tokens type, unsigned depth) {
    bool is_new;
    ww_arithmetic *answer =
        ww_answer_for(outline, 't' + depth * WW_DEEPER, type, sizeof *answer, &is_new);
    return is_new ? *answer = read_type(outline, type, depth) : *answer;
}

static ww_arithmetic of_definition(const ww_cu_outline *outline, const ww_definition *definition,
                                   unsigned depth) {
    if (!definition || (definition->kind == WW_DEFINED_MACRO && definition->is_called))
        return WW_IS_UNKNOWN;
    if (definition->kind == WW_DEFINED_MACRO || ww_find(definition->type, "auto"))
        return of_expression(outline, definition->value, depth + 1);
    return of_type(outline, definition->type, depth);
}

static ww_arithmetic of_call(const ww_cu_outline *outline, ww_at name, unsigned depth) {
    const ww_cu_function *function = ww_function_named(outline, name->text);
    if (function)
        return of_type(outline, function->head, depth);
    if (is_float_function(name))
        return WW_IS_FLOAT;
    if (!ww_is_maths_function(name) && !ww_is(name, "min max abs"))
        return ww_is(name, "sizeof") ? WW_IS_INTEGER : of_type(outline, ww_one(name), depth);
    ww_arithmetic given = of_expression(outline, ww_inside(name + 1), depth + 1);
    return given == WW_IS_INTEGER && ww_is_maths_function(name) ? WW_IS_DOUBLE : given;
}

static ww_arithmetic of_member(const ww_cu_outline *outline, ww_at name, unsigned depth) {
    const ww_definitions *all = ww_map_get(&outline->members, name->text, name->length);
    ww_arithmetic first = all ? of_definition(outline, all->items[0], depth) : WW_IS_UNKNOWN;
    for (size_t i = 1; all && i < all->count; i++)
        if (of_definition(outline, all->items[i], depth) != first)
            return WW_IS_UNKNOWN;
    return first;
}

static ww_arithmetic of_literal(ww_at at) {
    if (ww_starts_with(at->text, "0x") || !strpbrk(at->text, ".eE"))
        return WW_IS_INTEGER;
    return strpbrk(at->text, "fF") ? WW_IS_FLOAT : WW_IS_DOUBLE;
}

static ww_arithmetic of_operand(const ww_cu_outline *outline, ww_tokens operand, unsigned depth) {
    ww_at at = operand.first;
    while (ww_is(at, "- + ! ~ * & ::") || ww_match(at, "std ::"))
        at++;
    if (at->kind == WW_CU_NUMBER)
        return of_literal(at);
    if (ww_is(at, "(") && ww_step(at) < operand.end && !ww_is(ww_step(at), "[ . ->"))
        return of_type(outline, ww_inside(at), depth);
    if (ww_is(at, "("))
        return of_expression(outline, ww_inside(at), depth + 1);
    if (ww_is(at, "static_cast") && ww_skip_template(at + 1))
        return of_type(outline, (ww_tokens){at + 1, ww_skip_template(at + 1)}, depth);
    if (ww_match(at, "NAME ()"))
        return of_call(outline, at, depth);
    if (ww_is(at, "threadIdx blockIdx blockDim gridDim warpSize"))
        return WW_IS_INTEGER;
    const ww_definition *definition = ww_definition_of(outline, at);
    if (!definition && ww_starts_with(at->text, "M_"))
        return WW_IS_DOUBLE;
    ww_arithmetic whole = of_definition(outline, definition, depth);
    ww_at member = NULL;
    for (; at < operand.end; at = ww_step(at))
        member = ww_is_member(at) ? at : member;
    return whole == WW_IS_UNKNOWN && member ? of_member(outline, member, depth) : whole;
}

static ww_arithmetic of_expression(const ww_cu_outline *outline, ww_tokens expression,
                                   unsigned depth) {
    if (depth > DEEPEST || !ww_tokens_length(expression))
        return WW_IS_UNKNOWN;
    bool is_new;
    ww_arithmetic *answer =
        ww_answer_for(outline, 'a' + depth * WW_DEEPER, expression, sizeof *answer, &is_new);
    if (!is_new)
        return *answer;
    ww_at question = ww_find_outside(expression, "?");
    ww_arithmetic widest = WW_IS_INTEGER;
    for (ww_at at = question ? question + 1 : expression.first; at < expression.end;) {
        ww_tokens operand = ww_operand_at(at);
        ww_arithmetic each = of_operand(outline, operand, depth);
        widest = WW_MAX(widest, each);
        at = operand.end + 1;
    }
    return *answer = widest;
}

ww_arithmetic ww_arithmetic_of(const ww_cu_outline *outline, ww_tokens expression) {
    return of_expression(outline, expression, 0);
}

ww_arithmetic ww_arithmetic_of_definition(const ww_cu_outline *outline,
                                          const ww_definition *definition) {
    return of_definition(outline, definition, 0);
}

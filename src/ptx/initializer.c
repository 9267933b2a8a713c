/* Initial values of variables. Numbers become little-endian bytes. An address is not known until
 * the variables are placed, so it leaves zeros and a relocation. */
#include "base/bits.h"
#include "base/text.h"
#include "ptx/parser.h"

typedef struct {
    ww_lexer *lexer;
    struct ww_ptx_scope *scope;
    const ww_ptx_variables *locals;
    const ww_ptx_declarator *declarator;
    ww_ptx_variable *variable;
    ww_text bytes;
} initializer;

static uint64_t scalar_bytes(const initializer *init) {
    return init->declarator->level_bytes[init->declarator->dimension_count];
}

static bool pad_to(initializer *init, uint64_t length) {
    static const char zeros[256];
    if (!ww_ptx_may_expand(init->lexer, init->scope, length - init->bytes.length))
        return false;
    while (init->bytes.length < length)
        ww_text_append(&init->bytes, zeros, WW_MIN(sizeof zeros, length - init->bytes.length));
    return true;
}

static void append_scalar(initializer *init, uint64_t bits) {
    const uint64_t widest[2] = {bits};
    ww_text_append(&init->bytes, (const char *)widest, scalar_bytes(init));
}

static uint64_t bits_as_type(ww_token value, ww_ptx_type type) {
    bool wants_float = type == WW_TYPE_F32 || type == WW_TYPE_F64 || !ww_token_is_integer(value);
    bool single = ww_ptx_type_bits(type) <= 32;
    if (!wants_float || value.kind == (single ? WW_TOKEN_F32 : WW_TOKEN_F64))
        return value.bits;
    double wide = ww_ptx_constant_as_double(value);
    float narrow = (float)wide;
    uint64_t bits = 0;
    if (single)
        memcpy(&bits, &narrow, sizeof narrow);
    else
        memcpy(&bits, &wide, sizeof wide);
    return bits;
}

static bool parse_symbol(initializer *init, ww_ptx_relocation *relocation) {
    ww_token name;
    if (!ww_lexer_expect_name(init->lexer, &name))
        return false;
    for (size_t i = init->locals ? init->locals->count : 0; i-- > 0 && !relocation->variable;)
        if (ww_token_is(name, init->locals->items[i]->name))
            relocation->variable = init->locals->items[i];
    if (!relocation->variable)
        relocation->variable = ww_map_get(&init->scope->variables, name.text, name.length);
    if (!relocation->variable)
        relocation->function = ww_map_get(&init->scope->functions, name.text, name.length);
    if (!relocation->variable && !relocation->function)
        return ww_lexer_fail(init->lexer, "%.*s is not declared", WW_TOKEN_SHOWN(name));
    return ww_ptx_parse_offset(init->lexer, &relocation->addend);
}

/* `name + 4` or `generic(name) + 4`. */
static bool parse_address(initializer *init, uint8_t first_byte, uint8_t size_bytes) {
    ww_lexer *lexer = init->lexer;
    ww_ptx_relocation relocation = {
        .offset = init->bytes.length, .first_byte = first_byte, .size_bytes = size_bytes};
    relocation.generic = ww_token_is(lexer->token, "generic") && ww_lexer_peek(lexer).kind == '(';
    if (relocation.generic) {
        int64_t offset = 0;
        ww_lexer_take(lexer);
        if (!ww_lexer_expect(lexer, '(') || !parse_symbol(init, &relocation) ||
            !ww_lexer_expect(lexer, ')') || !ww_ptx_parse_offset(lexer, &offset))
            return false;
        relocation.addend = (int64_t)((uint64_t)relocation.addend + (uint64_t)offset);
    } else if (!parse_symbol(init, &relocation)) {
        return false;
    }
    WW_PUSH(init->scope->arena, &init->variable->relocations, relocation);
    append_scalar(init, 0);
    return true;
}

/* `0xFF00(value)` takes one byte of the value. */
static bool parse_masked(initializer *init, uint64_t mask) {
    unsigned shift = mask ? __builtin_ctzll(mask) : 0;
    if (shift % 8 != 0 || mask >> shift != 0xFF)
        return ww_lexer_fail(init->lexer, "a mask must select one whole byte");
    if (ww_token_is_symbol(init->lexer->token))
        return parse_address(init, (uint8_t)(shift / 8), 1) && ww_lexer_expect(init->lexer, ')');
    uint64_t value = 0;
    if (!ww_ptx_parse_integer(init->lexer, &value))
        return false;
    append_scalar(init, (value & mask) >> shift);
    return ww_lexer_expect(init->lexer, ')');
}

static bool parse_scalar(initializer *init) {
    uint64_t size_bytes = init->variable->size_bytes;
    if (size_bytes > 0 && init->bytes.length >= size_bytes)
        return ww_lexer_fail(init->lexer, "too many values for %s", init->variable->name);
    if (ww_token_is_symbol(init->lexer->token))
        return parse_address(init, 0, (uint8_t)WW_MIN(scalar_bytes(init), 8));
    ww_token value = {0};
    if (!ww_ptx_parse_constant(init->lexer, &value))
        return false;
    if (ww_lexer_accept(init->lexer, '('))
        return parse_masked(init, value.bits);
    append_scalar(init, bits_as_type(value, init->variable->type));
    return true;
}

/* nvcc writes every array as "{1, 0, 255, ...}", and cuRAND's tables take megabytes. This reads a
 * run of such bytes without making tokens, and leaves the last for the grammar. */
static void read_plain_bytes(initializer *init) {
    ww_lexer *lexer = init->lexer;
    const char *at = lexer->token.text;
    while (lexer->end - at > 5 && init->bytes.length + 1 < init->variable->size_bytes) {
        unsigned value = 0, digits = 0;
        for (; digits < 3 && at[digits] >= '0' && at[digits] <= '9'; digits++)
            value = value * 10 + (at[digits] - '0');
        if (digits == 0 || (digits > 1 && *at == '0') || at[digits] != ',' || at[digits + 1] != ' ')
            break;
        ww_text_append(&init->bytes, &(char){(char)value}, 1);
        at += digits + 2;
    }
    *lexer = ww_lexer_start(at, lexer->end, lexer->line, lexer->err);
}

/* Bytes are appended in order, so an inner list that stops short is padded to its full size. */
static bool parse_level(initializer *init, uint32_t level) {
    ww_lexer *lexer = init->lexer;
    if (level == init->declarator->dimension_count || !ww_lexer_accept(lexer, '{'))
        return parse_scalar(init);
    uint64_t end = init->bytes.length + init->declarator->level_bytes[level];
    if (init->declarator->dimension_count == 1 && scalar_bytes(init) == 1)
        read_plain_bytes(init);
    do {
        if (lexer->token.kind != '}' && !parse_level(init, level + 1))
            return false;
    } while (ww_lexer_accept(lexer, ','));
    if (init->bytes.length > end && (level > 0 || init->variable->size_bytes > 0))
        return ww_lexer_fail(lexer, "too many values for %s", init->variable->name);
    return ww_lexer_expect(lexer, '}') && (level == 0 || pad_to(init, end));
}

bool ww_ptx_parse_initializer(ww_lexer *lexer, struct ww_ptx_scope *scope,
                              const ww_ptx_variables *locals, const ww_ptx_declarator *declarator,
                              ww_ptx_variable *variable) {
    if (!ww_lexer_accept(lexer, '='))
        return true;
    initializer init = {lexer, scope, locals, declarator, variable, {0}};
    bool parsed = parse_level(&init, 0);
    if (parsed && init.bytes.length > 0) {
        variable->initial = ww_arena_copy(scope->arena, init.bytes.bytes, init.bytes.length);
        variable->initial_bytes = init.bytes.length;
        if (variable->size_bytes == 0)
            variable->size_bytes =
                ww_round_up(init.bytes.length, WW_MAX(declarator->level_bytes[1], 1));
    }
    ww_text_release(&init.bytes);
    return parsed;
}

/* Declarations of variables, parameters and registers. As in C, one is a run of specifiers, in any
 * order, and then declarators; the same grammar serves modules, parameter lists and bodies. */
#include "base/bits.h"
#include "ptx/parser.h"

enum { MAX_ALIGN_BYTES = 1 << 24 };

static bool accept_space(ww_lexer *lexer, ww_ptx_space *space) {
    static const struct {
        const char *word;
        ww_ptx_space space;
    } spaces[] = {{".param", WW_SPACE_PARAM},        {".global", WW_SPACE_GLOBAL},
                  {".shared", WW_SPACE_SHARED},      {".local", WW_SPACE_LOCAL},
                  {".const", WW_SPACE_CONST},        {".tex", WW_SPACE_GLOBAL},
                  {".shared::cta", WW_SPACE_SHARED}, {".param::entry", WW_SPACE_PARAM},
                  {".param::func", WW_SPACE_PARAM}};
    for (size_t i = 0; i < WW_COUNT_OF(spaces); i++) {
        if (ww_lexer_accept_word(lexer, spaces[i].word)) {
            *space = spaces[i].space;
            return true;
        }
    }
    return false;
}

static bool parse_alignment(ww_lexer *lexer, uint32_t *align_bytes) {
    if (!ww_lexer_expect_u32(lexer, align_bytes))
        return false;
    if (__builtin_popcount(*align_bytes) != 1 || *align_bytes > MAX_ALIGN_BYTES)
        return ww_lexer_fail(lexer, "an alignment must be a power of two up to %d",
                             MAX_ALIGN_BYTES);
    return true;
}

/* The space and the alignment after `.ptr` are those of what the parameter points to. */
static bool skip_pointee(ww_lexer *lexer) {
    ww_ptx_space space = WW_SPACE_GENERIC;
    uint32_t align_bytes = 0;
    accept_space(lexer, &space);
    return !ww_lexer_accept_word(lexer, ".align") || parse_alignment(lexer, &align_bytes);
}

bool ww_ptx_parse_attributes(ww_lexer *lexer, bool *managed) {
    if (!ww_lexer_expect(lexer, '('))
        return false;
    for (size_t depth = 1; depth > 0; ww_lexer_take(lexer)) {
        if (lexer->token.kind == WW_TOKEN_END)
            return ww_lexer_expected(lexer, "')'");
        *managed |= ww_token_is(lexer->token, ".managed");
        depth += (lexer->token.kind == '(') - (lexer->token.kind == ')');
    }
    return true;
}

/* Takes a specifier that is a single word. */
static bool accept_specifier(ww_lexer *lexer, ww_ptx_specifiers *specifiers) {
    ww_ptx_variable *variable = &specifiers->variable;
    ww_token word = lexer->token;
    if (accept_space(lexer, &variable->space)) {
        specifiers->has_space = true;
        return true;
    }
    ww_ptx_type type = ww_ptx_type_named(word.text + 1, word.length - 1);
    if (type != WW_TYPE_NONE) {
        variable->type = type;
    } else if (ww_token_is(word, ".reg")) {
        specifiers->has_space = specifiers->is_register = true;
    } else if (ww_token_is(word, ".extern")) {
        variable->external = true;
    } else if (ww_token_is(word, ".visible")) {
        variable->visible = true;
    } else if (ww_token_is(word, ".weak") || ww_token_is(word, ".common")) {
        variable->visible = variable->weak = true;
    } else if (ww_token_is(word, ".v2") || ww_token_is(word, ".v4") || ww_token_is(word, ".v8")) {
        specifiers->vector_length = word.text[2] - '0';
    } else if (ww_token_is(word, ".texref") || ww_token_is(word, ".surfref") ||
               ww_token_is(word, ".samplerref")) {
        specifiers->opaque = true;
        variable->type = WW_TYPE_B64;
    } else {
        return false;
    }
    ww_lexer_take(lexer);
    return true;
}

bool ww_ptx_parse_specifiers(ww_lexer *lexer, ww_ptx_specifiers *specifiers) {
    *specifiers = (ww_ptx_specifiers){.vector_length = 1};
    bool ok = true;
    while (ok && lexer->token.kind == WW_TOKEN_DOTTED) {
        if (ww_lexer_accept_word(lexer, ".align"))
            ok = parse_alignment(lexer, &specifiers->variable.align_bytes);
        else if (ww_lexer_accept_word(lexer, ".ptr"))
            ok = skip_pointee(lexer);
        else if (ww_lexer_accept_word(lexer, ".attribute"))
            ok = ww_ptx_parse_attributes(lexer, &specifiers->variable.managed);
        else if (!accept_specifier(lexer, specifiers))
            break;
    }
    return ok;
}

static uint32_t scalar_bytes(const ww_ptx_specifiers *specifiers) {
    return (uint32_t)ww_divide_up(ww_ptx_type_bits(specifiers->variable.type), 8);
}

/* Leaves each dimension's length in `level_bytes`. */
static bool parse_dimensions(ww_lexer *lexer, ww_ptx_declarator *declarator) {
    while (ww_lexer_accept(lexer, '[')) {
        if (declarator->dimension_count == WW_MAX_PTX_NESTING)
            return ww_lexer_over_limit(lexer, WW_LIMIT_PTX_NESTING);
        uint64_t *length = &declarator->level_bytes[declarator->dimension_count++];
        *length = 0;
        if (lexer->token.kind != ']' && !ww_ptx_parse_integer(lexer, length))
            return false;
        if (!ww_lexer_expect(lexer, ']'))
            return false;
    }
    return true;
}

bool ww_ptx_parse_declarator(ww_lexer *lexer, const ww_ptx_specifiers *specifiers,
                             ww_ptx_declarator *declarator) {
    if (!specifiers->has_space)
        return ww_lexer_expected(lexer, "a declaration");
    if (specifiers->variable.type == WW_TYPE_NONE)
        return ww_lexer_expected(lexer, "a type");
    if (!ww_lexer_expect_name(lexer, &declarator->name))
        return false;
    declarator->dimension_count = declarator->range_count = 0;
    declarator->is_range = ww_lexer_accept(lexer, '<');
    if (declarator->is_range
            ? !ww_lexer_expect_u32(lexer, &declarator->range_count) || !ww_lexer_expect(lexer, '>')
            : !parse_dimensions(lexer, declarator))
        return false;

    uint64_t *bytes = declarator->level_bytes;
    if (specifiers->vector_length > 1)
        bytes[declarator->dimension_count++] = specifiers->vector_length;
    bytes[declarator->dimension_count] = scalar_bytes(specifiers);
    for (uint32_t level = declarator->dimension_count; level-- > 0;)
        if (__builtin_mul_overflow(bytes[level], bytes[level + 1], &bytes[level]) ||
            bytes[level] > WW_MAX_VARIABLE_BYTES)
            return ww_lexer_over_limit(lexer, WW_LIMIT_VARIABLE_BYTES);
    return true;
}

ww_ptx_variable *ww_ptx_new_variable(ww_arena *arena, const ww_ptx_specifiers *specifiers,
                                     const ww_ptx_declarator *declarator) {
    ww_ptx_variable *variable = ww_arena_copy(arena, &specifiers->variable, sizeof *variable);
    variable->name = ww_arena_strndup(arena, declarator->name.text, declarator->name.length);
    variable->size_bytes = declarator->level_bytes[0];
    if (variable->align_bytes == 0)
        variable->align_bytes = scalar_bytes(specifiers) * specifiers->vector_length;
    variable->definition = variable;
    return variable;
}

/* Source locations, from `.file` and `.loc`.
 *
 * `inlined_at` names only the position of the call. That call may itself be inlined, which the
 * latest `.loc` at the same position tells; following those gives the whole chain. */
#include "ptx/parser.h"

typedef struct {
    uint32_t file, line, column;
} position;

static char unescape(const char **at, const char *end) {
    static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    unsigned code = 0, digits = 0;
    for (; digits < 3 && *at < end && **at >= '0' && **at <= '7'; digits++)
        code = code * 8 + (*(*at)++ - '0');
    if (digits > 0)
        return (char)code;
    char letter = *(*at)++;
    const char *known = memchr(letters, letter, sizeof letters - 1);
    return (char)(known ? meanings[known - letters] : letter);
}

static char *decode_string(ww_arena *arena, ww_token string) {
    char *decoded = ww_arena_alloc(arena, string.length), *out = decoded;
    const char *end = string.text + string.length - 1;
    for (const char *at = string.text + 1; at < end;) {
        char c = *at++;
        *out++ = (char)(c == '\\' ? unescape(&at, end) : c);
    }
    return decoded;
}

/* LLVM may give the folder and the name as two strings. A time and a size may follow. */
bool ww_ptx_parse_file(ww_lexer *lexer, struct ww_ptx_scope *scope) {
    uint32_t number = 0;
    if (!ww_lexer_expect_u32(lexer, &number))
        return false;
    if (lexer->token.kind != WW_TOKEN_STRING)
        return ww_lexer_expected(lexer, "a file name");
    char *path = decode_string(scope->arena, ww_lexer_take(lexer));
    if (lexer->token.kind == WW_TOKEN_STRING) {
        char *name = decode_string(scope->arena, ww_lexer_take(lexer));
        path = *name == '/' ? name : ww_arena_printf(scope->arena, "%s/%s", path, name);
    }
    ww_map_put(scope->arena, &scope->files, &number, sizeof number, path);
    uint64_t unused = 0;
    while (ww_lexer_accept(lexer, ','))
        if (!ww_ptx_parse_integer(lexer, &unused))
            return false;
    return true;
}

static bool parse_position(ww_lexer *lexer, position *at) {
    return ww_lexer_expect_u32(lexer, &at->file) && ww_lexer_expect_u32(lexer, &at->line) &&
           (!ww_token_is_integer(lexer->token) || ww_lexer_expect_u32(lexer, &at->column));
}

static bool parse_inlining(ww_lexer *lexer, position *call, bool *inlined) {
    while (ww_lexer_accept(lexer, ',')) {
        int64_t unused = 0;
        if (ww_lexer_accept_word(lexer, "inlined_at")) {
            *inlined = true;
            if (!parse_position(lexer, call))
                return false;
        } else if (ww_lexer_accept_word(lexer, "function_name")) {
            ww_lexer_take(lexer);
            if (!ww_ptx_parse_offset(lexer, &unused))
                return false;
        } else {
            return ww_lexer_expected(lexer, "function_name or inlined_at");
        }
    }
    return true;
}

static const ww_ptx_location *outermost(const ww_ptx_location *location, unsigned *depth) {
    for (*depth = 0; location && location->inlined_at; ++*depth)
        location = location->inlined_at;
    return location;
}

/* A position that is on line 0, or in no known file, stands for the nearest real one around it. */
static const ww_ptx_location *locate(struct ww_ptx_scope *scope, ww_arena *scratch,
                                     ww_ptx_line_table *table, position at,
                                     const ww_ptx_location *caller) {
    unsigned depth = 0;
    ww_ptx_location wanted = {ww_map_get(&scope->files, &at.file, sizeof at.file), at.line,
                              at.column, caller};
    if (!wanted.file || at.line == 0)
        return caller ? caller : outermost(table->current, &depth);
    ww_ptx_location *location = ww_map_get(&table->distinct, &wanted, sizeof wanted);
    if (location)
        return location;
    location = ww_arena_copy(scope->arena, &wanted, sizeof wanted);
    /* Recursive templates put many calls at one position, so a chain can grow without end. */
    if (outermost(caller, &depth) && depth >= WW_MAX_INLINING_DEPTH)
        location->inlined_at = caller->inlined_at;
    ww_map_put(scratch, &table->distinct, &wanted, sizeof wanted, location);
    return location;
}

bool ww_ptx_parse_loc(ww_lexer *lexer, struct ww_ptx_scope *scope, ww_arena *scratch,
                      ww_ptx_line_table *table) {
    position at = {0}, call = {0};
    bool inlined = false;
    if (!parse_position(lexer, &at) || !parse_inlining(lexer, &call, &inlined))
        return false;
    const ww_ptx_location *caller = inlined ? ww_map_get(&table->latest, &call, sizeof call) : NULL;
    if (inlined && !caller)
        caller = locate(scope, scratch, table, call, NULL);
    const ww_ptx_location *location = locate(scope, scratch, table, at, caller);
    if (!location)
        return true;
    ww_map_put(scratch, &table->latest, &at, sizeof at, (void *)location);
    if (at.line != 0)
        table->current = location;
    if (!table->first)
        table->first = table->current;
    return true;
}

/* This is no C++ parser. It matches words and brackets within a line, which is enough for how
 * kernels are commonly written, and gives up on the rest. */
#include "rules/source/source.h"

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/vec.h"

#include <string.h>

enum { MAX_SIGNATURE_LINES = 40 };

typedef WW_VEC(const char *) source_lines;

static void split_lines(ww_arena *arena, char *text, size_t size_bytes, source_lines *lines) {
    char *end = text + size_bytes;
    if (ww_starts_with(text, "\xEF\xBB\xBF"))
        text += 3;
    while (text < end) {
        WW_PUSH(arena, lines, text);
        for (; text < end && *text != '\n' && *text != '\r'; text++)
            *text = *text ? *text : ' ';
        bool two_bytes = text[0] == '\r' && text[1] == '\n';
        *text = '\0';
        text += 1 + two_bytes;
    }
}

const char *ww_source_line(ww_sources *sources, const char *file, uint32_t line) {
    if (!file)
        return NULL;
    source_lines *lines = ww_map_get(&sources->files, file, strlen(file));
    if (!lines) {
        lines = WW_NEW(sources->arena, source_lines, 1);
        ww_map_put(sources->arena, &sources->files, file, strlen(file), lines);
        size_t size_bytes = 0;
        ww_error err;
        char *text = ww_file_exists(file) ? ww_file_read(sources->arena, file, WW_MAX_SOURCE_BYTES,
                                                         &size_bytes, &err)
                                          : NULL;
        if (text)
            split_lines(sources->arena, text, size_bytes, lines);
    }
    return line && line <= lines->count ? lines->items[line - 1] : NULL;
}

static bool in_word(char c) {
    return c == '_' || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
}

static const char *skip_word(const char *at) {
    while (in_word(*at))
        at++;
    return at;
}

/* Past the bracket that closes the one at `at`, or the end of the text. */
static const char *skip_brackets(const char *at) {
    int depth = 0;
    do {
        depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
        at++;
    } while (*at && depth > 0);
    return at;
}

/* The next whole `word` from `from` on in `line`, before any // comment. */
static const char *find_word(const char *line, const char *from, const char *word) {
    const char *comment = strstr(line, "//");
    for (const char *at = from; *word && (at = strstr(at, word)); at++) {
        if (comment && at > comment)
            break;
        if ((at == line || !in_word(at[-1])) && !in_word(at[strlen(word)]))
            return at;
    }
    return NULL;
}

/* Past the subscripts and members that follow a name. */
static const char *skip_selectors(const char *at) {
    for (;;) {
        const char *next = ww_skip_blanks(at);
        if (*next == '[')
            at = skip_brackets(next);
        else if (*next == '.' && in_word(next[1]))
            at = skip_word(next + 1);
        else if (ww_starts_with(next, "->"))
            at = skip_word(next + 2);
        else
            return at;
    }
}

static bool may_be_operation(const char *after, bool writes) {
    after = ww_skip_blanks(after);
    bool assigned = after[0] == '=' && after[1] != '=';
    bool updated = (after[0] && strchr("+-*/%&|^", after[0]) && after[1] == '=') ||
                   ww_starts_with(after, "++") || ww_starts_with(after, "--");
    return updated || assigned == writes;
}

bool ww_source_find_access(ww_sources *sources, ww_location *at, const char *name, bool writes) {
    const char *line = name ? ww_source_line(sources, at->file, at->line) : NULL;
    const char *first = NULL, *last = NULL;
    for (const char *use = line; use && (use = find_word(line, use, name)); use++) {
        const char *end = skip_selectors(use + strlen(name));
        if (end == use + strlen(name) || !may_be_operation(end, writes))
            continue;
        first = first ? first : use;
        last = last && last > end ? last : end;
    }
    if (first) {
        at->column = first - line + 1;
        at->length = last - first;
    }
    return first != NULL;
}

/* Of the uses of `name` with a member, the text of those that are subscripted, or else of those
 * that are not. NULL unless they are all alike. */
static const char *only_member(ww_sources *sources, ww_location at, const char *name,
                               bool subscripted, bool writes) {
    const char *line = name ? ww_source_line(sources, at.file, at.line) : NULL, *member = NULL;
    for (const char *use = line; use && (use = find_word(line, use, name)); use++) {
        const char *end = use + strlen(name);
        while (*end == '.' || ww_starts_with(end, "->"))
            end = skip_word(end + (*end == '.' ? 1 : 2));
        if (end == use + strlen(name) || (*end == '[') != subscripted ||
            !may_be_operation(skip_selectors(end), writes))
            continue;
        const char *found = ww_arena_strndup(sources->arena, use, end - use);
        if (member && strcmp(member, found) != 0)
            return NULL;
        member = found;
    }
    return member;
}

const char *ww_source_member_array(ww_sources *sources, ww_location at, const char *name,
                                   bool writes) {
    return only_member(sources, at, name, true, writes);
}

const char *ww_source_member_value(ww_sources *sources, ww_location at, const char *name) {
    return only_member(sources, at, name, false, false);
}

const char *ww_source_only_array(ww_sources *sources, ww_location at, bool writes) {
    const char *line = ww_source_line(sources, at.file, at.line), *name = NULL;
    for (const char *word = line; word && *word && !ww_starts_with(word, "//");) {
        const char *end = skip_word(word);
        if (end > word && *end == '[' && may_be_operation(skip_selectors(end), writes)) {
            const char *found = ww_arena_strndup(sources->arena, word, end - word);
            if (name && strcmp(name, found) != 0)
                return NULL;
            name = found;
        }
        word = end > word ? end : word + 1;
    }
    return name;
}

bool ww_source_selects_member(ww_sources *sources, ww_location at) {
    const char *line = ww_source_line(sources, at.file, at.line);
    if (!line)
        return false;
    const char *text =
        at.length ? ww_arena_strndup(sources->arena, line + at.column - 1, at.length) : line;
    return strstr(text, "].") != NULL;
}

static const char *statement_end(const char *at) {
    while (*at && !strchr(";{)]}", *at) && !ww_starts_with(at, "//"))
        at = strchr("([", *at) ? skip_brackets(at) : at + 1;
    return at;
}

void ww_source_span(ww_sources *sources, ww_location *at) {
    const char *line = ww_source_line(sources, at->file, at->line);
    if (!line || at->length || !at->column || at->column > strlen(line))
        return;
    const char *start = line + at->column - 1;
    static const char *const HEADS[] = {"if", "for", "while", "switch"};
    for (size_t i = 0; i < WW_COUNT_OF(HEADS); i++)
        if (find_word(line, start, HEADS[i]) == start && *ww_skip_blanks(skip_word(start)) == '(') {
            at->length = skip_brackets(ww_skip_blanks(skip_word(start))) - start;
            return;
        }
    const char *end = statement_end(start);
    /* The column of code from a macro or a call may be anywhere inside its brackets. */
    if (*end == ')' || *end == ']') {
        const char *comment = strstr(line, "//");
        start = ww_skip_blanks(line);
        end = comment ? comment : line + strlen(line);
        at->column = start - line + 1;
    }
    while (end > start && strchr(" \t", end[-1]))
        end--;
    at->length = end - start;
}

/* The last word of the parameter at `at` that is outside brackets and before any default value. */
static const char *parameter_name(ww_arena *arena, const char *at, unsigned index) {
    const char *name = NULL;
    bool in_default = false;
    for (int angles = 0; *at && *at != ')';) {
        angles += (*at == '<') - (*at == '>');
        if (*at == ',' && !angles && index-- == 0)
            return name;
        in_default = *at == '=' || (in_default && *at != ',');
        if (in_word(*at) && !in_default && !index)
            name = ww_arena_strndup(arena, at, skip_word(at) - at);
        at = in_word(*at) ? skip_word(at) : strchr("([", *at) ? skip_brackets(at) : at + 1;
    }
    return *at && !index ? name : NULL;
}

const char *ww_source_parameter(ww_sources *sources, ww_location at, const char *function,
                                unsigned index) {
    ww_text joined = {0};
    for (uint32_t i = 0; i < MAX_SIGNATURE_LINES; i++) {
        const char *line = ww_source_line(sources, at.file, at.line + i);
        const char *comment = line ? strstr(line, "//") : NULL;
        if (line)
            ww_text_printf(&joined, "%.*s ", comment ? (int)(comment - line) : (int)strlen(line),
                           line);
    }
    const char *found = joined.bytes ? find_word(joined.bytes, joined.bytes, function) : NULL;
    const char *open = found ? ww_skip_blanks(found + strlen(function)) : "";
    const char *name = *open == '(' ? parameter_name(sources->arena, open + 1, index) : NULL;
    ww_text_release(&joined);
    return name;
}

static uint32_t element_bytes_on(const char *line) {
    static const struct {
        const char *type;
        uint32_t bytes;
    } TYPES[] = {{"double", 8}, {"long", 8},   {"float2", 8},   {"float4", 16}, {"float", 4},
                 {"half", 2},   {"__half", 2}, {"short", 2},    {"char", 1},    {"uint8_t", 1},
                 {"int", 4},    {"uint", 4},   {"unsigned", 4}, {"uint32_t", 4}};
    for (size_t i = 0; i < WW_COUNT_OF(TYPES); i++)
        if (find_word(line, line, TYPES[i].type))
            return TYPES[i].bytes;
    return 0;
}

ww_declaration ww_source_shared_array(ww_sources *sources, ww_location below, const char *name) {
    for (uint32_t number = below.line; name && number > 0; number--) {
        const char *line = ww_source_line(sources, below.file, number);
        if (!line)
            break;
        const char *shared = find_word(line, line, "__shared__");
        const char *start = shared ? find_word(line, shared, name) : NULL;
        if (!start)
            continue;
        ww_declaration found = {.element_bytes = element_bytes_on(line)};
        const char *end = start + strlen(name);
        for (; *ww_skip_blanks(end) == '['; found.dimensions++)
            end = skip_brackets(ww_skip_blanks(end));
        found.text = ww_arena_strndup(sources->arena, start, end - start);
        found.at = (ww_location){below.file, number, start - line + 1, end - start, NULL};
        return found;
    }
    return (ww_declaration){0};
}

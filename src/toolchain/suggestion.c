/* Every integer is given one value, the side of the grid in threads, and every buffer an element
 * for each thread. That keeps most vector and matrix kernels within their bounds. */
#include "toolchain/suggestion.h"

#include "base/bits.h"
#include "base/demangle.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { BLOCK_THREADS = 256, BLOCK_SIDE = 16, GRID_SIDE = 256, GRID_THREADS = 1 << 20 };
enum { SHARED_BYTES_A_THREAD = 8, MOST_THREADS = 1024 };

#define SAY(...) ww_arena_printf(arena, __VA_ARGS__)

typedef struct {
    bool is_flat, has_dynamic_shared;
    uint32_t columns, rows; /* of threads in a block */
    uint32_t step; /* the elements that a block takes along each axis; 0 for one a thread */
} layout;

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

/* The items of the list that opens at `at`, with `at` left after it. */
static ww_words items_of(ww_arena *arena, const char **at) {
    ww_words items = {0};
    const char *start = ++*at;
    for (int depth = 0; **at && depth >= 0; ++*at) {
        depth += (strchr("(<[", **at) != NULL) - (strchr(")>]", **at) != NULL);
        if (depth >= 0 && (depth || **at != ','))
            continue;
        start += strspn(start, " \t\r\n");
        if (start < *at)
            WW_PUSH(arena, &items, ww_arena_strndup(arena, start, *at - start));
        start = *at + 1;
    }
    return items;
}

/* With each of its words replaced as `pairs` says, a word and then its replacement. */
static const char *rewritten(ww_arena *arena, const char *text, ww_words pairs) {
    const char *result = "";
    for (size_t length; *text; text += length) {
        for (length = 1; is_name_character(*text) && is_name_character(text[length]);)
            length++;
        const char *word = ww_arena_strndup(arena, text, length);
        for (size_t i = 0; i < pairs.count; i += 2)
            word = strcmp(word, pairs.items[i]) == 0 ? pairs.items[i + 1] : word;
        if (!isspace((unsigned char)*word))
            result = SAY("%s%s", result, word);
        else if (*result && !ww_ends_with(result, " "))
            result = SAY("%s ", result);
    }
    return ww_arena_strndup(arena, result, strlen(result) - ww_ends_with(result, " "));
}

static const char *without_qualifiers(ww_arena *arena, const char *type) {
    static const char *PAIRS[] = {"const",      "", "volatile", "", "__restrict__",      "",
                                  "__restrict", "", "restrict", "", "__grid_constant__", ""};
    return rewritten(arena, type, (ww_words){PAIRS, WW_COUNT_OF(PAIRS), 0});
}

static const char *argument_for(ww_arena *arena, const char *parameter, layout shape) {
    const char *star = strchr(parameter, '*');
    const char *type = without_qualifiers(
        arena,
        ww_arena_strndup(arena, parameter, star ? (size_t)(star - parameter) : strlen(parameter)));
    if (star)
        return SAY("%s[%d]", strcmp(type, "void") == 0 ? "float" : type,
                   shape.is_flat ? GRID_THREADS : GRID_SIDE * GRID_SIDE);
    const char *first = ww_arena_strndup(arena, type, strcspn(type, " "));
    if (ww_word_index(first, "float double __half half __nv_bfloat16") >= 0)
        return strcmp(first, "double") == 0 ? "1.0" : "1.0f";
    if (strcmp(first, "bool") == 0)
        return "true";
    if (ww_word_index(first, "char short signed") >= 0 || strstr(type, " char") ||
        strstr(type, " short"))
        return "1";
    if (ww_word_index(first, "int long unsigned size_t int32_t uint32_t int64_t uint64_t uint") >=
        0)
        return SAY("%d", shape.is_flat ? GRID_THREADS : GRID_SIDE);
    return "{}";
}

static const char *launch_of(ww_arena *arena, const char *name, ww_words parameters, layout shape) {
    const char *arguments = "";
    for (size_t i = 0; i < parameters.count; i++)
        if (strcmp(parameters.items[i], "void") != 0)
            arguments = SAY("%s%s%s", arguments, i ? ", " : "",
                            argument_for(arena, parameters.items[i], shape));
    uint32_t across = shape.step ?: shape.columns, down = shape.step ?: shape.rows;
    const char *sizes = shape.is_flat ? SAY("%u, %u", GRID_THREADS / across, shape.columns)
                                      : SAY("%ux%u, %ux%u", WW_MAX(GRID_SIDE / across, 1),
                                            WW_MAX(GRID_SIDE / down, 1), shape.columns, shape.rows);
    uint32_t shared_bytes = shape.columns * shape.rows * SHARED_BYTES_A_THREAD;
    return SAY("%s<<<%s%s>>>(%s)", name, sizes,
               shape.has_dynamic_shared ? SAY(", %u", shared_bytes) : "", arguments);
}

/* A kernel that multiplies its block's index by a constant is written for blocks of that size. */
static layout layout_of(bool is_flat, bool has_dynamic_shared, uint32_t step,
                        uint32_t most_threads) {
    layout shape = {is_flat, has_dynamic_shared, .rows = 1,
                    .step = step >= BLOCK_SIDE / 2 ? step : 0};
    uint32_t most = most_threads ?: MOST_THREADS;
    if (is_flat) {
        shape.columns = shape.step && step <= most ? step : WW_MIN(most, BLOCK_THREADS);
        return shape;
    }
    shape.columns = WW_MIN(shape.step && step * step <= MOST_THREADS ? step : BLOCK_SIDE, most);
    shape.rows = WW_MIN(shape.columns, most / shape.columns);
    return shape;
}

/* The next kernel's name from `*at` on, with `*at` left at its parameters; NULL after the last. */
static const char *next_kernel(ww_arena *arena, const char **at, const char **keyword) {
    while ((*keyword = strstr(*at, "__global__"))) {
        for (*at = *keyword + strlen("__global__"); **at && !strchr(";{}", **at);) {
            const char *start = *at;
            while (is_name_character(**at))
                ++*at;
            const char *name = ww_arena_strndup(arena, start, *at - start);
            *at += strspn(*at, " \t\r\n");
            if (**at == '(' && *name && !ww_starts_with(name, "__"))
                return name;
            if (**at == '(')
                items_of(arena, at);
            else if (*at == start)
                ++*at;
        }
    }
    return NULL;
}

/* A kernel with C linkage has no types in its name. */
static ww_words declared_parameters(ww_arena *arena, const char *source, const char *wanted) {
    const char *name, *keyword;
    while (source && (name = next_kernel(arena, &source, &keyword)))
        if (strcmp(name, wanted) == 0)
            return items_of(arena, &source);
    return (ww_words){0};
}

static const char *last_list(const char *signature) {
    const char *at = signature + strlen(signature);
    for (int depth = 0; at-- > signature;)
        if (!(depth += (*at == ')') - (*at == '(')))
            return at;
    return "()";
}

const char *ww_suggest_launch(ww_arena *arena, const ww_program_kernel_facts *kernel,
                              const char *source, uint32_t *threads) {
    const char *signature = ww_demangle(arena, kernel->name), *list = last_list(signature);
    layout shape = layout_of(!kernel->uses_y, kernel->has_dynamic_shared, kernel->block_step,
                             kernel->most_threads);
    *threads = shape.columns * shape.rows;
    return launch_of(arena, ww_demangle_function(arena, kernel->name),
                     ww_ends_with(signature, ")") ? items_of(arena, &list)
                                                  : declared_parameters(arena, source, signature),
                     shape);
}

static bool has_instance(ww_arena *arena, ww_program_kernels kernels, const char *name) {
    for (size_t i = 0; i < kernels.count; i++)
        if (strstr(SAY("::%s", ww_demangle_function(arena, kernels.items[i].name)),
                   SAY("::%s<", name)))
            return true;
    return false;
}

/* The parameters of the template that the declaration at `keyword` belongs to, if any. */
static ww_words template_before(ww_arena *arena, const char *source, const char *keyword) {
    for (const char *at = keyword; at > source && !strchr(";}", at[-1]); at--)
        if (ww_starts_with(at - 1, "template")) {
            const char *list = at - 1 + strlen("template");
            list += strspn(list, " \t\r\n");
            if (*list == '<')
                return items_of(arena, &list);
        }
    return (ww_words){0};
}

/* Returns "<float, 256>", and pairs each type's name with `float`. */
static const char *instance_of(ww_arena *arena, ww_words parameters, layout shape,
                               ww_words *pairs) {
    const char *text = "";
    for (size_t i = 0; i < parameters.count && !strchr(parameters.items[i], '='); i++) {
        const char *parameter = without_qualifiers(arena, parameters.items[i]);
        bool is_type =
            ww_starts_with(parameter, "typename ") || ww_starts_with(parameter, "class ");
        if (is_type) {
            WW_PUSH(arena, pairs, strchr(parameter, ' ') + 1);
            WW_PUSH(arena, pairs, "float");
        }
        text = SAY("%s%s%s", text, i ? ", " : "",
                   is_type ? "float"
                   : ww_starts_with(parameter, "bool ")
                       ? "true"
                       : SAY("%d", shape.is_flat ? BLOCK_THREADS : BLOCK_SIDE));
    }
    return SAY("<%s>", text);
}

void ww_suggest_instances(ww_arena *arena, const char *source, ww_program_kernels kernels,
                          ww_words *launches) {
    const char *name, *keyword;
    for (const char *at = source; (name = next_kernel(arena, &at, &keyword));) {
        ww_words generic = template_before(arena, source, keyword), pairs = {0};
        ww_words parameters = items_of(arena, &at);
        if (!generic.count || at[strspn(at, " \t\r\n")] != '{' ||
            has_instance(arena, kernels, name))
            continue;
        const char *end = strstr(at, "__global__");
        const char *body = end ? ww_arena_strndup(arena, at, end - at) : at;
        layout shape =
            layout_of(!strstr(body, "Idx.y"), strstr(body, "extern __shared__") != NULL, 0, 0);
        const char *instance = instance_of(arena, generic, shape, &pairs);
        for (size_t i = 0; i < parameters.count; i++)
            parameters.items[i] = rewritten(arena, parameters.items[i], pairs);
        WW_PUSH(arena, launches, launch_of(arena, SAY("%s%s", name, instance), parameters, shape));
    }
}

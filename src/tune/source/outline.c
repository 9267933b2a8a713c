/* Walks each file once, outside its functions, and then each function once for its variables and
 * launches. */
#include "tune/source/outline.h"

#include <string.h>

static void add_named(ww_cu_outline *outline, ww_map *map, const ww_definition *definition) {
    ww_at name = definition->name;
    ww_definitions *list = ww_map_get(map, name->text, name->length);
    if (!list) {
        list = WW_NEW(outline->arena, ww_definitions, 1);
        ww_map_put(outline->arena, map, name->text, name->length, list);
    }
    WW_PUSH(outline->arena, list, definition);
}

static void add_global(ww_cu_outline *outline, ww_definition definition) {
    add_named(outline, &outline->globals,
              ww_arena_copy(outline->arena, &definition, sizeof definition));
}

static void read_macro(ww_cu_outline *outline, ww_tokens directive) {
    ww_at name = directive.first + 1;
    if (!ww_match(directive.first, "define NAME"))
        return;
    bool is_called = ww_is(name + 1, "(") && name[1].offset == name->offset + name->length;
    add_global(outline,
               (ww_definition){WW_DEFINED_MACRO, name, .is_called = is_called,
                               .value = {is_called ? ww_step(name + 1) : name + 1, directive.end}});
}

static ww_definitions read_parameters(ww_arena *arena, ww_tokens list, ww_definition_kind kind,
                                      const ww_cu_function *function) {
    ww_definitions parameters = {0};
    ww_token_runs parts = ww_split(arena, list);
    for (size_t i = 0; i < parts.count; i++) {
        ww_tokens part = parts.items[i];
        ww_at stop = ww_find_outside(part, "= ["), pointer = ww_find_outside(part, "* &");
        ww_at name = (stop ? stop : part.end) - 1;
        bool is_named =
            name > part.first && name->kind == WW_CU_NAME && !ww_is(name, "const __restrict__ int");
        ww_definition *parameter = WW_NEW(arena, ww_definition, 1);
        *parameter = (ww_definition){kind,
                                     is_named ? name : NULL,
                                     {part.first, pointer ? pointer : name + !is_named},
                                     .scope = function->whole,
                                     .indirect = ww_find_outside(part, "* [") != NULL,
                                     .function = function,
                                     .position = i};
        WW_PUSH(arena, &parameters, parameter);
    }
    return parameters;
}

static void read_locals(ww_arena *arena, ww_cu_function *function) {
    WW_EACH_TOKEN (at, function->body) {
        if (ww_match(at - 2, "for (") && ww_opens(at - 1))
            ww_read_declaration(arena, at, (ww_tokens){at, ww_statement_end(at - 2)},
                                &function->locals);
        else if (ww_is(at - 1, "; { }") && at->parent && ww_is(at->parent, "{"))
            ww_read_declaration(arena, at, (ww_tokens){at, at->parent->match}, &function->locals);
    }
}

static ww_at before_template_arguments(ww_at last) {
    enum { FARTHEST = 64 };
    for (ww_at open = last; ww_is(last, "> >>") && open->kind && last - open < FARTHEST; open--)
        if (ww_skip_template(open) == last + 1)
            return open - 1;
    return last;
}

static void read_chevrons(ww_cu_outline *outline, ww_at open) {
    ww_at name = before_template_arguments(open - 1);
    ww_token_runs parts = ww_split(outline->arena, ww_inside(open));
    if (name->kind != WW_CU_NAME || parts.count < 2)
        return;
    ww_cu_launch launch = {name, .grid = parts.items[0], .block = parts.items[1],
                           .arguments = ww_split(outline->arena, ww_inside(open->match + 1))};
    if (name + 1 < open)
        launch.template_arguments = (ww_tokens){name + 2, open - 1};
    if (parts.count > 2)
        launch.shared_bytes = parts.items[2];
    WW_PUSH(outline->arena, &outline->launches, launch);
}

static void read_launch_call(ww_cu_outline *outline, ww_at open) {
    ww_token_runs parts = ww_split(outline->arena, ww_inside(open));
    if (parts.count < 4)
        return;
    ww_cu_launch launch = {before_template_arguments(parts.items[0].end - 1),
                           .grid = parts.items[1], .block = parts.items[2]};
    if (parts.count > 4)
        launch.shared_bytes = parts.items[4];
    WW_PUSH(outline->arena, &outline->launches, launch);
}

static void add_function(ww_cu_outline *outline, ww_at first, ww_at name, ww_at last) {
    ww_arena *arena = outline->arena;
    ww_cu_function *function = WW_NEW(arena, ww_cu_function, 1);
    *function = (ww_cu_function){name, {first, name}, .whole = {first, ww_step(last)}};
    function->is_defined = ww_is(last, "{");
    function->is_kernel = ww_find(function->head, "__global__") != NULL;
    function->on_device = ww_find(function->head, "__global__ __device__") != NULL;
    function->parameters =
        read_parameters(arena, ww_inside(name + 1), WW_DEFINED_PARAMETER, function);
    ww_at past = ww_is(first, "template") ? ww_skip_template(first + 1) : NULL;
    if (past)
        function->template_parameters = read_parameters(arena, (ww_tokens){first + 2, past - 1},
                                                        WW_DEFINED_TEMPLATE_PARAMETER, function);
    WW_PUSH(arena, &outline->functions, function);
    if (!function->is_defined)
        return;
    function->body = ww_inside(last);
    read_locals(arena, function);
    WW_EACH_TOKEN (at, function->body) {
        if (ww_is(at, "<<<") && ww_opens(at))
            read_chevrons(outline, at);
        else if (ww_match(at, "cudaLaunchKernel ()"))
            read_launch_call(outline, at + 1);
    }
}

/* The name before the parameters of what `head` declares, or NULL when that is no function. */
static ww_at function_name(ww_tokens head) {
    ww_at past = ww_is(head.first, "template") ? ww_skip_template(head.first + 1) : NULL;
    for (ww_at at = past ? past : head.first; at < head.end; at = ww_step(at)) {
        if (ww_is(at, "=") && !ww_is(at - 1, "operator"))
            return NULL;
        if (ww_is(at, "(") && at > head.first &&
            !ww_is(at - 1, "__launch_bounds__ __maxnreg__ "
                           "__attribute__ __align__ alignas __cluster_dims__ __declspec"))
            return at - 1;
    }
    return NULL;
}

static void read_enumerators(ww_cu_outline *outline, ww_tokens list) {
    WW_EACH_TOKEN (at, list) {
        ww_at comma = ww_find_outside((ww_tokens){at, list.end}, ",");
        if (ww_match(at, "NAME ="))
            add_global(outline, (ww_definition){WW_DEFINED_MACRO, at,
                                                .value = {at + 2, comma ? comma : list.end}});
    }
}

static void read_variables(ww_cu_outline *outline, ww_at first, bool are_members) {
    ww_definitions found = {0};
    ww_read_declaration(outline->arena, first, (ww_tokens){0}, &found);
    if (ww_match(first, "using NAME ="))
        add_global(outline, (ww_definition){WW_DEFINED_VARIABLE, first + 1,
                                            .type = {first + 3, ww_statement_end(first)}});
    for (size_t i = 0; i < found.count; i++) {
        if (are_members)
            add_named(outline, &outline->members, found.items[i]);
        if (!are_members || ww_find(found.items[i]->type, "static"))
            add_named(outline, &outline->globals, found.items[i]);
    }
}

static void read_scope(ww_cu_outline *outline, ww_tokens scope, bool is_class, unsigned depth) {
    enum { DEEPEST = 32 };
    for (ww_at first = scope.first, last; first < scope.end; first = ww_step(last)) {
        first += 2 * (ww_is(first, "public private protected") && ww_is(first + 1, ":"));
        last = ww_find_outside((ww_tokens){first, scope.end}, "; {");
        if (!last || depth > DEEPEST)
            return;
        ww_tokens head = {first, last};
        ww_at name = function_name(head);
        if (name && (ww_is(last, "{") || ww_find(head, "__global__")))
            add_function(outline, first, name, last);
        else if (ww_is(last, ";") || ww_find_outside(head, "="))
            read_variables(outline, first, is_class);
        else if (ww_find(head, "enum"))
            read_enumerators(outline, ww_inside(last));
        else if (ww_find(head, "struct class union namespace extern"))
            read_scope(outline, ww_inside(last), !ww_find(head, "namespace extern"), depth + 1);
        else
            read_variables(outline, first, is_class);
    }
}

const ww_cu_outline *ww_cu_outline_of(ww_arena *arena, ww_version version) {
    ww_cu_outline *outline = WW_NEW(arena, ww_cu_outline, 1);
    *outline = (ww_cu_outline){arena, .files = version, .answers = WW_NEW(arena, ww_map, 1)};
    for (size_t i = 0; i < version.count; i++) {
        const ww_cu_file *file = version.items[i];
        if (!file->code.first)
            ww_cu_scan(arena, (ww_cu_file *)file);
        for (size_t k = 0; k < file->directives.count; k++)
            read_macro(outline, file->directives.items[k]);
        read_scope(outline, file->code, false, 0);
    }
    return outline;
}

void *ww_answer_for(const ww_cu_outline *outline, unsigned question, ww_tokens about,
                    size_t size_bytes, bool *is_new) {
    uintptr_t key[] = {question, (uintptr_t)about.first, (uintptr_t)about.end};
    void *answer = ww_map_get(outline->answers, key, sizeof key);
    *is_new = !answer;
    if (!answer)
        ww_map_put(outline->arena, outline->answers, key, sizeof key,
                   answer = ww_arena_alloc(outline->arena, size_bytes));
    return answer;
}

const ww_cu_function *ww_function_around(const ww_cu_outline *outline, ww_at at) {
    for (size_t i = 0; i < outline->functions.count; i++) {
        const ww_cu_function *function = outline->functions.items[i];
        if (function->is_defined && ww_tokens_holds(function->whole, at))
            return function;
    }
    return NULL;
}

const ww_cu_function *ww_function_named(const ww_cu_outline *outline, const char *name) {
    for (size_t i = 0; i < outline->functions.count; i++) {
        const ww_cu_function *function = outline->functions.items[i];
        if (function->is_defined && strcmp(function->name->text, name) == 0)
            return function;
    }
    return NULL;
}

static bool is_among(ww_cu_functions functions, const ww_cu_function *function) {
    for (size_t i = 0; i < functions.count; i++)
        if (functions.items[i] == function)
            return true;
    return false;
}

static ww_cu_functions find_reached(const ww_cu_outline *outline, const ww_cu_function *function) {
    ww_cu_functions reached = {0};
    WW_PUSH(outline->arena, &reached, function);
    for (size_t i = 0; i < reached.count; i++)
        for (size_t k = 0; k < outline->functions.count; k++) {
            const ww_cu_function *other = outline->functions.items[k];
            if (other->on_device && other->is_defined && other->name->kind == WW_CU_NAME &&
                !is_among(reached, other) && ww_find(reached.items[i]->body, other->name->text))
                WW_PUSH(outline->arena, &reached, other);
        }
    return reached;
}

ww_cu_functions ww_functions_reached(const ww_cu_outline *outline, const ww_cu_function *function) {
    bool is_new;
    ww_cu_functions *answer = ww_answer_for(outline, 'r', function->whole, sizeof *answer, &is_new);
    return is_new ? *answer = find_reached(outline, function) : *answer;
}

/* From a name to its definition, its uses and the expressions that give it a value. */
#include "tune/source/outline.h"

enum { MAX_CLOSURE = 256, DEEPEST = 8 };

static const ww_definition *innermost(ww_definitions candidates, ww_at name) {
    for (size_t i = candidates.count; i-- > 0;) {
        const ww_definition *each = candidates.items[i];
        if (each->name && ww_same_text(each->name, name) && each->name <= name &&
            ww_tokens_holds(each->scope, name))
            return each;
    }
    return NULL;
}

/* Those in the name's own file hide those in other sources, but not those in headers. */
static ww_definitions globals_of(const ww_cu_outline *outline, ww_at name) {
    const ww_definitions *all = ww_map_get(&outline->globals, name->text, name->length);
    ww_definitions near = {0};
    for (size_t i = 0; all && i < all->count; i++) {
        const ww_cu_file *file = all->items[i]->name->file;
        if (file == name->file || !ww_is_source(file->path))
            WW_PUSH(outline->arena, &near, all->items[i]);
    }
    return near.count || !all ? near : *all;
}

ww_definitions ww_definitions_of(const ww_cu_outline *outline, ww_at name) {
    ww_definitions found = {0};
    if (name->kind != WW_CU_NAME || ww_is_member(name))
        return found;
    const ww_cu_function *function = ww_function_around(outline, name);
    const ww_definition *local = function ? innermost(function->locals, name) : NULL;
    if (function && !local)
        local = innermost(function->parameters, name);
    if (function && !local)
        local = innermost(function->template_parameters, name);
    if (!local)
        return globals_of(outline, name);
    WW_PUSH(outline->arena, &found, local);
    return found;
}

const ww_definition *ww_definition_of(const ww_cu_outline *outline, ww_at name) {
    ww_definitions all = ww_definitions_of(outline, name);
    return all.count ? all.items[0] : NULL;
}

static void add_uses(const ww_cu_outline *outline, const ww_definition *definition, ww_tokens span,
                     ww_places *uses) {
    WW_EACH_TOKEN (at, span) {
        if (at == definition->name || !ww_same_text(at, definition->name))
            continue;
        ww_definitions meant = ww_definitions_of(outline, at);
        for (size_t i = 0; i < meant.count; i++)
            if (meant.items[i] == definition)
                WW_PUSH(outline->arena, uses, at);
    }
}

static ww_places find_uses(const ww_cu_outline *outline, const ww_definition *definition) {
    ww_places uses = {0};
    if (definition->name && definition->scope.first)
        add_uses(outline, definition, definition->scope, &uses);
    else
        for (size_t i = 0; definition->name && i < outline->files.count; i++)
            add_uses(outline, definition, outline->files.items[i]->code, &uses);
    return uses;
}

ww_places ww_uses_of(const ww_cu_outline *outline, const ww_definition *definition) {
    bool is_new;
    ww_places *answer = ww_answer_for(outline, 'u', (ww_tokens){definition->name, definition->name},
                                      sizeof *answer, &is_new);
    return is_new ? *answer = find_uses(outline, definition) : *answer;
}

bool ww_is_changed(const ww_cu_outline *outline, const ww_definition *definition) {
    if (definition->kind == WW_DEFINED_MACRO ||
        (!definition->indirect && ww_find(definition->type, "const constexpr")))
        return false;
    ww_places uses = ww_uses_of(outline, definition);
    for (size_t i = 0; i < uses.count; i++) {
        ww_at use = uses.items[i];
        bool is_element = definition->indirect && (ww_is(use + 1, "[ ->") || ww_is(use - 1, "*"));
        bool is_input = ww_is(use - 1, ">>") && ww_find(ww_statement_around(use), "cin");
        if (!is_element &&
            (ww_is_written(use) || is_input || (ww_is(use - 1, "&") && ww_is_unary(use - 1))))
            return true;
    }
    return false;
}

static ww_tokens assigned_value(ww_at sign) {
    ww_at end = sign + 1;
    while (end->kind && !ww_is(end, "; , ) }"))
        end = ww_step(end);
    return (ww_tokens){sign + 1, end};
}

/* The arguments, or the template arguments, of a call or a launch that starts with this name. */
static ww_token_runs arguments_at(ww_arena *arena, ww_at name, bool of_template) {
    ww_at past = ww_skip_template(name + 1), open = past ? past : name + 1;
    if (of_template)
        return ww_split(arena, past ? (ww_tokens){name + 2, past - 1} : (ww_tokens){0});
    open = ww_is(open, "<<<") ? ww_step(open) : open;
    return ww_split(arena, ww_is(open, "(") ? ww_inside(open) : (ww_tokens){0});
}

static void add_arguments(const ww_cu_outline *outline, const ww_definition *parameter,
                          ww_token_runs *values) {
    for (size_t i = 0; i < outline->functions.count; i++)
        WW_EACH_TOKEN (at, outline->functions.items[i]->body) {
            if (!ww_same_text(at, parameter->function->name))
                continue;
            ww_token_runs arguments =
                arguments_at(outline->arena, at, parameter->kind == WW_DEFINED_TEMPLATE_PARAMETER);
            if (parameter->position < arguments.count)
                WW_PUSH(outline->arena, values, arguments.items[parameter->position]);
        }
}

static ww_token_runs find_values(const ww_cu_outline *outline, ww_at name) {
    ww_token_runs values = {0};
    ww_definitions all = ww_definitions_of(outline, name);
    for (size_t i = 0; i < all.count; i++) {
        const ww_definition *definition = all.items[i];
        if (definition->function)
            add_arguments(outline, definition, &values);
        else if (ww_tokens_length(definition->value))
            WW_PUSH(outline->arena, &values, definition->value);
        ww_places uses = {0};
        if (ww_is_changed(outline, definition))
            uses = ww_uses_of(outline, definition);
        for (size_t k = 0; k < uses.count; k++)
            if (ww_is(uses.items[k] + 1, "= += -= *= /="))
                WW_PUSH(outline->arena, &values, assigned_value(uses.items[k] + 1));
    }
    return values;
}

ww_token_runs ww_values_of(const ww_cu_outline *outline, ww_at name) {
    bool is_new;
    ww_token_runs *answer = ww_answer_for(outline, 'v', ww_one(name), sizeof *answer, &is_new);
    return is_new ? *answer = find_values(outline, name) : *answer;
}

static bool is_dim3(const ww_definition *definition) {
    return definition && ww_find(definition->type, "dim3");
}

static unsigned axis_of(ww_at member) {
    return (unsigned)(*member->text - 'x');
}

static ww_tokens assigned_extent(const ww_cu_outline *outline, const ww_definition *shape,
                                 unsigned axis) {
    ww_places uses = ww_uses_of(outline, shape);
    for (size_t i = 0; i < uses.count; i++) {
        ww_at use = uses.items[i];
        if (ww_match(use + 1, ". NAME =") && axis_of(use + 2) == axis)
            return assigned_value(use + 3);
    }
    return (ww_tokens){0};
}

/* With `at_first`, as it is constructed, whatever is assigned to it later. */
static ww_tokens extent_within(const ww_cu_outline *outline, ww_tokens shape, unsigned axis,
                               bool at_first, unsigned depth) {
    shape = ww_without_parentheses(shape);
    ww_tokens list = {0};
    const ww_definition *named =
        ww_tokens_length(shape) == 1 ? ww_definition_of(outline, shape.first) : NULL;
    if (ww_tokens_length(shape) && ww_is(shape.first, "dim3") &&
        ww_step(shape.first + 1) == shape.end) {
        list = ww_inside(shape.first + 1);
    } else if (is_dim3(named) && depth < DEEPEST) {
        ww_tokens assigned = at_first ? (ww_tokens){0} : assigned_extent(outline, named, axis);
        ww_token_runs values = ww_values_of(outline, shape.first);
        if (assigned.first || !values.count)
            return assigned;
        list = values.items[values.count - 1];
        if (ww_split(outline->arena, list).count == 1)
            return extent_within(outline, list, axis, at_first, depth + 1);
    } else {
        return axis ? (ww_tokens){0} : shape;
    }
    ww_token_runs parts = ww_split(outline->arena, list);
    return axis < parts.count ? parts.items[axis] : (ww_tokens){0};
}

ww_tokens ww_extent_of(const ww_cu_outline *outline, ww_tokens shape, unsigned axis) {
    return extent_within(outline, shape, axis, false, 0);
}

static void add_once(ww_arena *arena, ww_token_runs *spans, ww_tokens span) {
    for (size_t i = 0; i < spans->count; i++)
        if (spans->items[i].first == span.first)
            return;
    if (ww_tokens_length(span) && spans->count < MAX_CLOSURE)
        WW_PUSH(arena, spans, span);
}

static ww_token_runs find_closure(const ww_cu_outline *outline, ww_tokens expression) {
    ww_token_runs closure = {0};
    add_once(outline->arena, &closure, expression);
    for (size_t i = 0; i < closure.count; i++) {
        ww_tokens span = closure.items[i];
        WW_EACH_TOKEN (at, span) {
            ww_token_runs values = {0};
            if (ww_match(at, "NAME . NAME") && is_dim3(ww_definition_of(outline, at)))
                for (int first = 0; first < 2; first++)
                    WW_PUSH(outline->arena, &values,
                            extent_within(outline, ww_one(at), axis_of(at + 2), first, 0));
            else
                values = ww_values_of(outline, at);
            for (size_t k = 0; k < values.count; k++)
                add_once(outline->arena, &closure, values.items[k]);
        }
    }
    return closure;
}

ww_token_runs ww_closure_of(const ww_cu_outline *outline, ww_tokens expression) {
    bool is_new;
    ww_token_runs *answer = ww_answer_for(outline, 'c', expression, sizeof *answer, &is_new);
    return is_new ? *answer = find_closure(outline, expression) : *answer;
}

ww_at ww_find_in_all(ww_token_runs spans, const char *choices) {
    ww_at found = NULL;
    for (size_t i = 0; i < spans.count && !found; i++)
        found = ww_find(spans.items[i], choices);
    return found;
}

/* A size is traced by its value: the run shows what the launch had, and only a literal of that
 * value can be its origin. That settles conditional macros and defaults of arguments too. */
#include "tune/edits/ties.h"

#include "base/text.h"

#include <string.h>

enum { DEEPEST = 8, LEAST_DISTINCT = 4 /* smaller literals mean too many other things */ };

static bool is_literal(ww_at at, int64_t value) {
    double found;
    return ww_literal_value(at, &found) && found == (double)value;
}

static bool names_anything(ww_tokens span) {
    WW_EACH_TOKEN (at, span)
        if (at->kind == WW_CU_NAME)
            return true;
    return false;
}

typedef struct {
    const ww_cu_outline *outline;
    int64_t value;
    ww_map visited; /* macros that name each other are reached by very many paths */
    ww_token_runs origins;
} tracer;

static bool is_first_visit(tracer *self, ww_tokens expression, unsigned depth) {
    uintptr_t key[] = {depth, (uintptr_t)expression.first, (uintptr_t)expression.end};
    if (ww_map_get(&self->visited, key, sizeof key))
        return false;
    ww_map_put(self->outline->arena, &self->visited, key, sizeof key, self);
    return true;
}

static void trace(tracer *self, ww_tokens expression, unsigned depth) {
    const ww_cu_outline *outline = self->outline;
    int64_t constant;
    expression = ww_without_parentheses(expression);
    ww_at first = expression.first;
    if (depth > DEEPEST || !ww_tokens_length(expression) ||
        !is_first_visit(self, expression, depth))
        return;
    if (!names_anything(expression)) {
        if (ww_evaluate(outline, expression, &constant) && constant == self->value)
            WW_PUSH(outline->arena, &self->origins, expression);
    } else if (ww_tokens_length(expression) == 1) {
        ww_token_runs values = ww_values_of(outline, first);
        for (size_t i = 0; i < values.count; i++)
            trace(self, values.items[i], depth + 1);
    } else if (ww_match(first, "NAME . NAME") == expression.end && ww_is(first + 2, "x y z")) {
        trace(self, ww_extent_of(outline, ww_one(first), *first[2].text - 'x'), depth + 1);
    } else if (self->value >= LEAST_DISTINCT && !ww_find_outside(expression, "* /")) {
        WW_EACH_TOKEN (at, expression)
            if (!ww_is(at->parent ? at->parent : at, "["))
                trace(self, ww_one(at), depth + 1);
    }
}

ww_token_runs ww_origins_of(const ww_cu_outline *outline, ww_tokens expression, int64_t value) {
    tracer self = {outline, .value = value};
    trace(&self, expression, 0);
    return self.origins;
}

static bool could_be(const ww_cu_outline *outline, ww_tokens shape, const uint32_t *extents) {
    for (unsigned axis = 0; axis < 3; axis++) {
        int64_t value;
        if (ww_evaluate(outline, ww_extent_of(outline, shape, axis), &value) &&
            value != extents[axis])
            return false;
    }
    return true;
}

const ww_seen_shape *ww_shape_of_launch(const ww_proposer *self, const ww_cu_launch *launch) {
    enum { MOST_TRIED = 16 };
    const ww_seen_kernel *seen = ww_outcome_kernel(self->outcome, launch->name->text);
    for (size_t i = 0; seen && i < seen->shapes.count && i < MOST_TRIED; i++)
        if (could_be(self->outline, launch->block, seen->shapes.items[i].block))
            return &seen->shapes.items[i];
    return NULL;
}

bool ww_depends_on(const ww_cu_outline *outline, ww_tokens expression, ww_token_runs origins) {
    ww_token_runs closure = ww_closure_of(outline, expression);
    for (size_t i = 0; i < closure.count; i++)
        for (size_t k = 0; k < origins.count; k++)
            if (ww_tokens_holds(closure.items[i], origins.items[k].first))
                return true;
    return false;
}

ww_at ww_find_builtin(ww_tokens code, const char *builtin, unsigned axis) {
    WW_EACH_TOKEN (at, code)
        if (ww_is(at, builtin) && ww_is(at + 1, ".") && *at[2].text == (char)('x' + axis))
            return at;
    return NULL;
}

static bool derives_from(const ww_cu_outline *outline, ww_tokens expression, const char *builtin,
                         unsigned axis) {
    ww_token_runs closure = ww_closure_of(outline, expression);
    for (size_t i = 0; i < closure.count; i++)
        if (ww_find_builtin(closure.items[i], builtin, axis))
            return true;
    return false;
}

static ww_tokens step_at(ww_at sign) {
    return ww_is(sign, "+=") ? (ww_tokens){sign + 1, ww_statement_around(sign).end}
                             : (ww_tokens){0};
}

/* A sum of data that a thread's index selects is no step. */
bool ww_steps_by(const ww_cu_outline *outline, const ww_cu_function *kernel, const char *builtin,
                 unsigned axis) {
    WW_EACH_TOKEN (at, kernel->body)
        if (derives_from(outline, step_at(at), builtin, axis) &&
            !derives_from(outline, step_at(at), "threadIdx", axis))
            return true;
    return false;
}

bool ww_threads_combine(const ww_cu_outline *outline, const ww_cu_function *kernel) {
    ww_cu_functions reached = ww_functions_reached(outline, kernel);
    for (size_t i = 0; i < reached.count; i++)
        WW_EACH_TOKEN (at, reached.items[i]->body)
            if (ww_is(at, "__shared__ __syncthreads gridDim sync") ||
                ww_starts_with(at->text, "atomic") || ww_starts_with(at->text, "__shfl"))
                return true;
    return false;
}

static bool tests_index(const ww_cu_outline *outline, const ww_cu_function *kernel, unsigned axis) {
    WW_EACH_TOKEN (at, kernel->body) {
        if (!ww_is(at, "< >= > <=") || at[-1].kind != WW_CU_NAME)
            continue;
        ww_tokens index = ww_one(at - 1);
        if (derives_from(outline, index, "blockIdx", axis) && !ww_is(at + 1, "0"))
            return true;
    }
    return false;
}

static bool is_divisor(ww_at at) {
    ww_at before = at - 1;
    while (ww_is(before, "(") || (ww_is(before, ")") && ww_is(before - 1, "float double")))
        before = ww_is(before, "(") ? before - 1 : before - 3;
    return ww_is(before, "/ %") ||
           (ww_is(at - 1, ",") && ww_is(at + 1, ")") && !ww_is(at->parent - 1, "min max"));
}

static bool is_size(const ww_proposer *self, ww_at at, const ww_tie *tie) {
    return is_literal(at, tie->shape->block[tie->axis]) ||
           (at->kind == WW_CU_NAME &&
            ww_depends_on(self->outline, ww_operand_at(at), tie->origins));
}

/* Returns whether this is where the grid is divided by the size. */
static bool find_repeats_in_grid(const ww_proposer *self, ww_tokens span, ww_tie *tie) {
    int64_t size = tie->shape->block[tie->axis];
    bool divides = false;
    WW_EACH_TOKEN (at, span)
        divides |= is_divisor(at) && is_size(self, at, tie);
    WW_EACH_TOKEN (at, span) {
        if (divides && is_literal(at, size) && (is_divisor(at) || ww_is(at - 1, "+")))
            WW_PUSH(self->arena, &tie->repeats, at);
        else if (divides && is_literal(at, size - 1) && ww_is(at - 1, "+") &&
                 size >= LEAST_DISTINCT)
            WW_PUSH(self->arena, &tie->one_less, at);
        else if (divides && at->kind == WW_CU_NAME && !ww_is(at + 1, "(") && is_size(self, at, tie))
            tie->sets_problem_size |=
                !ww_origins_of(self->outline, ww_operand_at(at), size).count &&
                ww_find((ww_tokens){at, span.end}, "/");
    }
    return divides;
}

static void find_quotient(const ww_proposer *self, ww_tokens span, ww_tie *tie) {
    span = ww_without_parentheses(span);
    ww_at sign = ww_find_outside(span, "/");
    ww_tokens divisor = sign ? ww_operand_at(sign + 1) : (ww_tokens){0};
    if (sign && divisor.end == span.end && !ww_find(span, "+ ?") &&
        (is_literal(divisor.first, tie->shape->block[tie->axis]) ||
         ww_depends_on(self->outline, divisor, tie->origins)))
        tie->quotient = span;
}

static bool is_thread_index(const ww_cu_outline *outline, ww_tokens subscript) {
    const ww_definition *named =
        ww_tokens_length(subscript) == 1 ? ww_definition_of(outline, subscript.first) : NULL;
    subscript = named ? named->value : subscript;
    return subscript.first && ww_match(subscript.first, "threadIdx . x") == subscript.end &&
           (!named || !ww_is_changed(outline, named));
}

static bool has_element_for_each_thread(const ww_cu_outline *outline, ww_at extent) {
    const ww_definition *array =
        ww_match(extent - 2, "NAME [ NUMBER ] ;") ? ww_definition_of(outline, extent - 2) : NULL;
    if (!array || array->name != extent - 2 || !ww_find(array->type, "__shared__"))
        return false;
    ww_places uses = ww_uses_of(outline, array);
    for (size_t i = 0; i < uses.count; i++)
        if (is_thread_index(outline, ww_inside(uses.items[i] + 1)))
            return true;
    return false;
}

/* A kernel cannot see a size that its launcher keeps to itself, so it may spell it again. */
static void find_repeats_in_kernel(const ww_proposer *self, ww_tie *tie) {
    int64_t size = tie->shape->block[tie->axis];
    WW_EACH_TOKEN (at, tie->kernel->body) {
        if (!is_literal(at, size))
            continue;
        ww_tokens factor =
            ww_is(at - 1, "*") ? ww_one(at - 4) : ww_one(at + 1 + ww_is(at + 1, "*"));
        if (ww_find_builtin(factor, "blockIdx gridDim", tie->axis) ||
            (tie->shape->block[1] == 1 && has_element_for_each_thread(self->outline, at)))
            WW_PUSH(self->arena, &tie->repeats, at);
    }
    WW_EACH_TOKEN (at, tie->launch->template_arguments)
        if (is_literal(at, size))
            WW_PUSH(self->arena, &tie->repeats, at);
}

static void find_repeats_in_shared_size(const ww_proposer *self, ww_tie *tie) {
    ww_token_runs closure = ww_closure_of(self->outline, tie->launch->shared_bytes);
    for (size_t i = 0; tie->shape->block[1] == 1 && i < closure.count; i++)
        WW_EACH_TOKEN (at, closure.items[i])
            if (is_literal(at, tie->shape->block[0]) && ww_find(closure.items[i], "sizeof"))
                WW_PUSH(self->arena, &tie->repeats, at);
}

static bool steps_by_origin(const ww_cu_outline *outline, const ww_tie *tie) {
    WW_EACH_TOKEN (at, tie->kernel->body)
        if (ww_depends_on(outline, step_at(at), tie->origins) &&
            !derives_from(outline, step_at(at), "threadIdx", tie->axis))
            return true;
    return ww_steps_by(outline, tie->kernel, "blockDim", tie->axis);
}

static ww_tie_kind read_grid(const ww_proposer *self, ww_tie *tie) {
    const ww_cu_outline *outline = self->outline;
    ww_tokens extent = ww_extent_of(outline, tie->launch->grid, tie->axis);
    ww_token_runs closure = ww_closure_of(outline, extent);
    bool is_one = tie->shape->block[tie->axis] == 1;
    for (size_t i = 0; i < closure.count; i++) {
        find_quotient(self, closure.items[i], tie);
        if (!is_one && find_repeats_in_grid(self, closure.items[i], tie))
            break;
    }
    if (tie->repeats.count || ww_depends_on(outline, extent, tie->origins))
        return WW_TIE_FOLLOWS;

    if (steps_by_origin(outline, tie))
        return WW_TIE_LOOPS;
    if (!ww_find_builtin(tie->kernel->body, "blockIdx", tie->axis) || !extent.first)
        return WW_TIE_NONE;
    if (is_one)
        return tie->axis ? WW_TIE_NONE : WW_TIE_DIVIDES;
    tie->grid_origins = ww_origins_of(outline, extent, tie->shape->grid[tie->axis]);
    return tie->grid_origins.count ? WW_TIE_SCALES : WW_TIE_NONE;
}

static bool sizes_data(const ww_cu_outline *outline, const ww_definition *variable) {
    ww_places uses = ww_uses_of(outline, variable);
    for (size_t i = 0; i < uses.count; i++) {
        ww_at open = uses.items[i]->parent;
        if (open &&
            (ww_is(open - 1, ">>> malloc calloc cudaMalloc cudaMallocManaged") || ww_is(open, "[")))
            return true;
    }
    return false;
}

/* With no literal behind it, a size is replaced where its variable gets it; or, if that variable
 * has to do with the data too, at the launch. */
static ww_tokens run_time_origin(const ww_cu_outline *outline, ww_tokens extent, unsigned depth) {
    int64_t constant;
    const ww_definition *variable =
        ww_tokens_length(extent) == 1 ? ww_definition_of(outline, extent.first) : NULL;
    ww_token_runs values = variable ? ww_values_of(outline, extent.first) : (ww_token_runs){0};
    if (!values.count || ww_evaluate(outline, extent, &constant) ||
        ww_evaluate(outline, values.items[values.count - 1], &constant))
        return (ww_tokens){0};
    if (sizes_data(outline, variable) || (variable->function && values.count > 1))
        return depth ? (ww_tokens){0} : extent;
    ww_tokens value = values.items[values.count - 1];
    ww_tokens further =
        depth < DEEPEST ? run_time_origin(outline, value, depth + 1) : (ww_tokens){0};
    return further.first ? further : value;
}

bool ww_tie_read(const ww_proposer *self, const ww_cu_launch *launch, unsigned axis, ww_tie *tie) {
    const ww_cu_outline *outline = self->outline;
    *tie = (ww_tie){launch, ww_function_named(outline, launch->name->text),
                    ww_shape_of_launch(self, launch), .axis = axis};
    if (!tie->kernel || !tie->shape)
        return false;
    ww_tokens extent = ww_extent_of(outline, launch->block, axis);
    tie->origins = ww_origins_of(outline, extent, tie->shape->block[axis]);
    tie->is_run_time = !tie->origins.count;
    if (tie->is_run_time)
        WW_PUSH(self->arena, &tie->origins, run_time_origin(outline, extent, 0));
    if (!tie->origins.items[0].first)
        return false;
    tie->kind = read_grid(self, tie);
    tie->is_guarded = tests_index(outline, tie->kernel, axis);
    if (tie->shape->block[axis] < LEAST_DISTINCT)
        return true;
    if (ww_function_around(outline, tie->origins.items[0].first))
        find_repeats_in_kernel(self, tie);
    if (!axis)
        find_repeats_in_shared_size(self, tie);
    return true;
}

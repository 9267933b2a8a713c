/* Makes neighbouring threads take neighbouring data. In a grid of two or three dimensions, x trades
 * places with another axis in the kernel and at its launches. Where one index is split by `/` and
 * `%`, those trade places. Either way the same threads exist, in another order. */
#include "base/text.h"
#include "tune/edits/ties.h"

#include <string.h>

static const char BUILTINS[] = "threadIdx blockIdx blockDim gridDim";

typedef WW_VEC(const ww_cu_launch *) launches;

static bool is_scattered(const ww_seen_kernel *seen) {
    const uint64_t *count = seen->counters.of;
    return !seen->counted ||
           4 * (count[WW_COUNTER_GLOBAL_LOAD_SECTORS] + count[WW_COUNTER_GLOBAL_STORE_SECTORS]) >
               5 * count[WW_COUNTER_GLOBAL_IDEAL_SECTORS];
}

static const char *swapped(ww_at member, unsigned axis) {
    static const char *const names[] = {"x", "y", "z"};
    return ww_is(member, "x") ? names[axis] : ww_is(member, names[axis]) ? "x" : member->text;
}

static void swap_in_kernel(ww_proposer *self, ww_move *move, const ww_cu_function *kernel,
                           unsigned axis) {
    ww_cu_functions reached = ww_functions_reached(self->outline, kernel);
    ww_move_affects(self, move, kernel->name->text);
    for (size_t i = 0; i < reached.count; i++)
        WW_EACH_TOKEN (at, reached.items[i]->body)
            if (ww_is(at, BUILTINS) && ww_is(at + 1, "."))
                ww_move_replace(self, move, ww_one(at + 2), swapped(at + 2, axis));
}

/* An extent as it must read once the block that it may mention has been swapped too. */
static const char *respell(ww_proposer *self, ww_tokens extent, ww_tokens block, unsigned axis) {
    char *text = ww_arena_strdup(self->arena, ww_tokens_text(self->arena, extent));
    size_t length = strlen(text);
    WW_EACH_TOKEN (at, extent) {
        size_t member = at[2].offset - extent.first->offset;
        if (ww_same_text(at, block.first) && ww_is(at + 1, ".") && at[2].length == 1 &&
            member < length)
            text[member] = *swapped(at + 2, axis);
    }
    return text;
}

static void swap_extents(ww_proposer *self, ww_move *move, ww_tokens shape, ww_tokens block,
                         unsigned axis) {
    ww_tokens first = ww_extent_of(self->outline, shape, 0);
    ww_tokens other = ww_extent_of(self->outline, shape, axis);
    move->is_broken |= !first.first || !other.first;
    if (move->is_broken)
        return;
    ww_move_replace(self, move, first, respell(self, other, block, axis));
    ww_move_replace(self, move, other, respell(self, first, block, axis));
}

static void swap_at_launch(ww_proposer *self, ww_move *move, ww_tokens shape, unsigned axis) {
    const char *name = shape.first->text;
    const ww_seen_shape *seen = &self->seen->shapes.items[0];
    if (ww_tokens_length(shape) > 1)
        swap_extents(self, move, shape, ww_one(shape.end), axis);
    else if (axis == 2)
        ww_move_replace(self, move, shape,
                        WW_TEXT(self, "dim3(%s.z, %s.y, %s.x)", name, name, name));
    else if (ww_extent_of(self->outline, shape, 2).first || seen->grid[2] * seen->block[2] > 1)
        ww_move_replace(self, move, shape,
                        WW_TEXT(self, "dim3(%s.y, %s.x, %s.z)", name, name, name));
    else
        ww_move_replace(self, move, shape, WW_TEXT(self, "dim3(%s.y, %s.x)", name, name));
}

static const ww_definition *variable_of(const ww_proposer *self, ww_tokens shape) {
    return ww_tokens_length(shape) == 1 ? ww_definition_of(self->outline, shape.first) : NULL;
}

static bool shares_anything(const ww_proposer *self, const ww_cu_launch *a, const ww_cu_launch *b) {
    const ww_definition *grid = variable_of(self, a->grid), *block = variable_of(self, a->block);
    return ww_same_text(a->name, b->name) || (grid && grid == variable_of(self, b->grid)) ||
           (block && block == variable_of(self, b->block));
}

/* The kernel's launches, and all those that a shared dim3 or a shared kernel ties to them. */
static launches tied_launches(ww_proposer *self) {
    launches tied = {0};
    size_t count = self->outline->launches.count;
    bool *taken = WW_NEW(self->arena, bool, count);
    for (size_t done = 0; done <= tied.count; done++)
        for (size_t i = 0; i < count; i++) {
            const ww_cu_launch *launch = &self->outline->launches.items[i];
            if (!taken[i] && (done ? shares_anything(self, launch, tied.items[done - 1])
                                   : ww_same_text(launch->name, self->kernel->name))) {
                taken[i] = true;
                WW_PUSH(self->arena, &tied, launch);
            }
        }
    return tied;
}

static bool serves_only(const ww_proposer *self, ww_tokens shape, launches tied) {
    const ww_definition *variable = variable_of(self, shape);
    ww_places uses = variable ? ww_uses_of(self->outline, variable) : (ww_places){0};
    for (size_t i = 0; i < uses.count; i++) {
        ww_at use = uses.items[i];
        bool is_known = ww_is_written(use) || ww_find(ww_statement_around(use), "printf cout");
        for (size_t k = 0; k < tied.count; k++) {
            is_known |= use == tied.items[k]->grid.first || use == tied.items[k]->block.first;
            for (unsigned axis = 0; axis < 3; axis++)
                is_known |=
                    ww_tokens_holds(ww_extent_of(self->outline, tied.items[k]->grid, axis), use);
        }
        if (!is_known)
            return false;
    }
    return !variable || !variable->function;
}

static ww_move *begin_swap(ww_proposer *self, unsigned axis, double promise) {
    return ww_move_begin(self, WW_TEXT(self, "swap the x and %c axes", 'x' + axis), promise);
}

/* Swaps the dim3 where they are defined, for every kernel that uses them. Returns their number. */
static size_t offer_together(ww_proposer *self, launches tied, unsigned axis) {
    ww_move *move = begin_swap(self, axis, 2.5);
    for (size_t i = 0; i < tied.count; i++) {
        const ww_cu_launch *launch = tied.items[i];
        const ww_cu_function *kernel = ww_function_named(self->outline, launch->name->text);
        const ww_seen_kernel *seen = ww_outcome_kernel(self->outcome, launch->name->text);
        if (!kernel || !seen || !is_scattered(seen) || !serves_only(self, launch->grid, tied) ||
            !serves_only(self, launch->block, tied))
            return 0;
        swap_in_kernel(self, move, kernel, axis);
        swap_extents(self, move, launch->grid, launch->block, axis);
        swap_extents(self, move, launch->block, launch->block, axis);
    }
    for (size_t i = 0; i < self->outline->launches.count; i++)
        for (size_t k = 0; k < tied.count; k++)
            if (tied.items[k] == &self->outline->launches.items[i])
                move->key = WW_TEXT(self, "%s with launch %zu", move->subject, i);
    ww_move_offer(self, move);
    return move->is_broken ? 0 : move->kernels.count;
}

static void offer_axis(ww_proposer *self, unsigned axis) {
    launches tied = tied_launches(self);
    if (!ww_find_builtin(self->kernel->body, "threadIdx", axis) || !tied.count ||
        offer_together(self, tied, axis) == 1)
        return;
    ww_move *move = begin_swap(self, axis, 2);
    swap_in_kernel(self, move, self->kernel, axis);
    for (size_t i = 0; i < tied.count && ww_same_text(tied.items[i]->name, self->kernel->name);
         i++) {
        swap_at_launch(self, move, tied.items[i]->grid, axis);
        swap_at_launch(self, move, tied.items[i]->block, axis);
    }
    ww_move_offer(self, move);
}

/* The other factor, where the kernel compares the index with a product of `extent`. */
static ww_at other_extent(const ww_proposer *self, ww_at index, ww_at extent) {
    WW_EACH_TOKEN (at, self->kernel->body) {
        if (!ww_same_text(at, index) || !ww_is(at + 1, "< >="))
            continue;
        const ww_definition *total = ww_definition_of(self->outline, at + 2);
        ww_at product = ww_is(at + 3, "*") || !total ? at + 2 : total->value.first;
        if (product && ww_match(product, "NAME * NAME") && !ww_is(product + 3, "* [ (") &&
            (ww_same_text(product, extent) || ww_same_text(product + 2, extent)))
            return ww_same_text(product, extent) ? product + 2 : product;
    }
    return NULL;
}

static void offer_split(ww_proposer *self, ww_at remainder) {
    ww_at index = remainder - 1, extent = other_extent(self, index, remainder + 1);
    ww_move *move = ww_move_begin(self, WW_TEXT(self, "swap `/` and `%%` of `%s`", index->text), 2);
    WW_EACH_TOKEN (at, self->kernel->body)
        if (extent && ww_same_text(at, index) && ww_is(at + 1, "/ %") &&
            ww_same_text(at + 2, remainder + 1))
            ww_move_replace(self, move, (ww_tokens){at + 1, at + 3},
                            WW_TEXT(self, "%s %s", ww_is(at + 1, "/") ? "%" : "/", extent->text));
    if (move->splices.count > 1)
        ww_move_offer(self, move);
}

static void propose(ww_proposer *self) {
    if (!is_scattered(self->seen))
        return;
    offer_axis(self, 1);
    offer_axis(self, 2);
    WW_EACH_TOKEN (at, self->kernel->body)
        if (ww_match(at - 2, "= NAME % NAME"))
            offer_split(self, at);
}

const ww_edit ww_edit_swap_axes = {
    .name = "swap-axes",
    .rules = "uncoalesced-access",
    .least_predicted_gain = 1.12,
    .propose_for_kernel = propose,
};

/* Tile and coarsening constants: the named constants of a kernel that divide its grid, or that size
 * a shared array and step a loop over it. Other constants say what is computed, not how. */
#include "tune/edits/ties.h"

enum { LARGEST = 256 };

static bool divides_by(const ww_cu_outline *outline, ww_tokens code, const char *signs,
                       ww_token_runs origins) {
    WW_EACH_TOKEN (at, code)
        if ((ww_is(at, signs) || (ww_is(at, ",") && ww_operand_at(at + 1).end == code.end - 1)) &&
            ww_depends_on(outline, ww_operand_at(at + 1), origins))
            return true;
    return false;
}

static bool divides_grid(const ww_cu_outline *outline, const ww_cu_launch *launch,
                         ww_token_runs origins) {
    for (unsigned axis = 0; axis < 3; axis++) {
        ww_token_runs closure = ww_closure_of(outline, ww_extent_of(outline, launch->grid, axis));
        for (size_t i = 0; i < closure.count; i++)
            if (divides_by(outline, closure.items[i], "/", origins))
                return true;
    }
    return false;
}

static bool sizes_shared_array(const ww_proposer *self, ww_token_runs origins) {
    for (size_t i = 0; i < self->kernel->locals.count; i++) {
        const ww_definition *local = self->kernel->locals.items[i];
        ww_tokens extents = {local->name + 1, ww_operand_at(local->name).end};
        if (ww_find(local->type, "__shared__") && ww_depends_on(self->outline, extents, origins))
            return true;
    }
    return false;
}

static bool steps_a_loop(const ww_proposer *self, ww_token_runs origins) {
    WW_EACH_TOKEN (at, self->kernel->body)
        if (ww_is(at, "for") && divides_by(self->outline, ww_inside(at + 1), "+= /", origins))
            return true;
    return false;
}

/* An extent that stands for every side of a square block is the block's size, and no tile's. */
static bool is_tile(const ww_proposer *self, ww_token_runs origins, int64_t value) {
    bool is_used = sizes_shared_array(self, origins) && steps_a_loop(self, origins);
    for (size_t i = 0; i < self->outline->launches.count; i++) {
        const ww_cu_launch *launch = &self->outline->launches.items[i];
        if (!ww_same_text(launch->name, self->kernel->name))
            continue;
        for (unsigned axis = 0; axis < 3; axis++) {
            ww_token_runs extents = ww_origins_of(
                self->outline, ww_extent_of(self->outline, launch->block, axis), value);
            if (extents.count && extents.items[0].first == origins.items[0].first)
                return false;
        }
        is_used |= divides_grid(self->outline, launch, origins);
    }
    return is_used;
}

static void offer(ww_proposer *self, ww_at name, ww_token_runs origins, int64_t now, int64_t size,
                  double promise) {
    if (size < 1 || size > LARGEST)
        return;
    ww_move *move = ww_move_begin(self, WW_TEXT(self, "`%s`", name->text), promise);
    move->from = WW_TEXT(self, "%d", (int)now);
    move->to = WW_TEXT(self, "%d", (int)size);
    move->may_round = ww_threads_combine(self->outline, self->kernel);
    if (now % size)
        move->assumes = WW_TEXT(self, "the kernel works with a `%s` of %d at every problem size",
                                name->text, (int)size);
    for (size_t i = 0; i < origins.count; i++) {
        ww_move_set_number(self, move, origins.items[i], size);
        ww_move_affects_users(self, move, origins.items[i].first);
    }
    ww_move_offer(self, move);
}

static bool is_first_mention(const ww_proposer *self, ww_at name) {
    return name->kind == WW_CU_NAME && ww_find(self->kernel->body, name->text) == name;
}

static void propose(ww_proposer *self) {
    WW_EACH_TOKEN (at, self->kernel->body) {
        int64_t value;
        const ww_definition *constant =
            is_first_mention(self, at) ? ww_definition_of(self->outline, at) : NULL;
        if (!constant || constant->kind == WW_DEFINED_PARAMETER ||
            !ww_evaluate(self->outline, ww_one(at), &value) || value < 1 || value > LARGEST)
            continue;
        ww_token_runs origins = ww_origins_of(self->outline, ww_one(at), value);
        if (!origins.count || !is_tile(self, origins, value))
            continue;
        offer(self, at, origins, value, value * 2, 1.15);
        offer(self, at, origins, value, value * 4, value < 16 ? 1.12 : 1.02);
        offer(self, at, origins, value, value / 2, 1.05);
    }
}

const ww_edit ww_edit_tile_size = {
    .name = "tile-size",
    .rules = "missed-reuse exposed-latency small-grid low-occupancy barrier-wait",
    .least_predicted_gain = 1.15,
    .propose_for_kernel = propose,
};

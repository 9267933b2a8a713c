/* Register caps at the next cliff of occupancy, with and without spilling to shared memory; and the
 * lifting of a cap that makes a kernel spill. */
#include "hardware/occupancy.h"
#include "tune/edits/edits.h"

#include <string.h>

static const char SPILL_TO_SHARED[] = "asm volatile(\".pragma \\\"enable_smem_spilling\\\";\");";

static uint32_t threads_of(const ww_seen_shape *shape) {
    return shape->block[0] * shape->block[1] * shape->block[2];
}

/* Launch bounds forbid larger blocks, so they are written only where the source fixes the size. */
static bool has_fixed_block(const ww_proposer *self) {
    for (size_t i = 0; i < self->outline->launches.count; i++) {
        const ww_cu_launch *launch = &self->outline->launches.items[i];
        int64_t threads = 1, extent = 1;
        if (!ww_same_text(launch->name, self->kernel->name))
            continue;
        for (unsigned axis = 0; axis < 3; axis++) {
            ww_tokens span = ww_extent_of(self->outline, launch->block, axis);
            if (span.first && !ww_evaluate(self->outline, span, &extent))
                return false;
            threads *= span.first ? extent : 1;
        }
        if (threads != threads_of(&self->seen->shapes.items[0]))
            return false;
    }
    return true;
}

/* ptxas refuses it beside dynamic shared memory. */
static void spill_to_shared(ww_proposer *self, ww_move *move) {
    ww_tokens body = self->kernel->body;
    WW_EACH_TOKEN (at, body)
        move->is_broken |= ww_is(at, "extern") || strstr(at->text, "enable_smem_spilling");
    ww_move_line_before(self, move, body.first, SPILL_TO_SHARED);
}

static void write_cap(ww_proposer *self, ww_move *move, ww_at old, const char *cap) {
    if (old)
        ww_move_replace(self, move, (ww_tokens){old, ww_step(old + 1)}, cap);
    else
        ww_move_prepend(self, move, self->kernel->name, WW_TEXT(self, "%s ", cap));
}

static void offer_cap(ww_proposer *self, ww_cliff cliff, bool spills_to_shared) {
    uint32_t threads = threads_of(&self->seen->shapes.items[0]);
    uint32_t blocks = cliff.warps / ((threads + 31) / 32);
    ww_at old = ww_find(self->kernel->head, "__launch_bounds__ __maxnreg__");
    ww_move *move =
        ww_move_begin(self, "registers for each thread", spills_to_shared ? 1.03 : 1.05);
    move->from = WW_TEXT(self, "%u", self->seen->registers);
    move->to = WW_TEXT(self, "at most %u%s", (unsigned)cliff.value,
                       spills_to_shared ? ", spilling to shared memory" : "");
    const char *cap = has_fixed_block(self)
                          ? WW_TEXT(self, "__launch_bounds__(%u, %u)", threads, blocks)
                          : WW_TEXT(self, "__maxnreg__(%u)", (unsigned)cliff.value);
    write_cap(self, move, old, cap);
    if (spills_to_shared)
        spill_to_shared(self, move);
    ww_move_offer(self, move);
}

static void offer_relief(ww_proposer *self) {
    ww_at old = ww_find(self->kernel->head, "__launch_bounds__ __maxnreg__");
    ww_move *move = ww_move_begin(self, "spill registers to shared memory", 1.15);
    spill_to_shared(self, move);
    ww_move_offer(self, move);
    if (!old)
        return;
    ww_at comma = ww_find_outside(ww_inside(old + 1), ","), close = ww_step(old + 1) - 1;
    move = ww_move_begin(self, "lift the cap on registers", 1.4);
    if (comma)
        ww_move_replace_after(self, move, comma - 1, close - 1, "");
    else
        ww_move_replace_after(self, move, old - 1, close, "");
    ww_move_offer(self, move);
}

/* The rules have tried their bounds on ptxas. */
static void offer_advised(ww_proposer *self, const ww_seen_finding *finding) {
    const char *advice = strstr(finding->help, "`__launch_bounds__(");
    ww_at old = ww_find(self->kernel->head, "__launch_bounds__ __maxnreg__");
    if (!advice || !finding->is_warning || !has_fixed_block(self))
        return;
    const char *bounds = ww_arena_strndup(self->arena, advice + 1, strcspn(advice + 1, "`"));
    ww_move *move = ww_move_begin(self, WW_TEXT(self, "bound the launch with `%s`", bounds), 1.3);
    move->family = WW_TEXT(self, "registers for each thread in %s", self->kernel->name->text);
    move->key = WW_TEXT(self, "%s: %s", move->family, bounds);
    write_cap(self, move, old, bounds);
    ww_move_offer(self, move);
}

static void propose(ww_proposer *self) {
    const ww_seen_kernel *seen = self->seen;
    ww_block_needs needs = {.threads = threads_of(&seen->shapes.items[0]),
                            .registers = seen->registers,
                            .shared_bytes = seen->shared_bytes};
    for (const ww_seen_finding *each = NULL; (each = ww_next_finding(self, seen->name, each));)
        offer_advised(self, each);
    if (seen->spill_bytes)
        offer_relief(self);
    if (!needs.threads || !needs.registers)
        return;
    const ww_gpu *gpu = &self->space->gpu;
    const uint32_t *grid = seen->shapes.items[0].grid;
    ww_cliff cliff = ww_occupancy_cliffs(gpu, needs).fewer_registers;
    if (!cliff.exists || (uint64_t)grid[0] * grid[1] * grid[2] <=
                             (uint64_t)gpu->sm_count * ww_occupancy_of(gpu, needs).blocks)
        return;
    offer_cap(self, cliff, false);
    if (needs.registers > 40)
        offer_cap(self, cliff, true);
}

const ww_edit ww_edit_registers = {
    .name = "registers",
    .rules = "low-occupancy register-spill",
    .least_predicted_gain = 1.25,
    .propose_for_kernel = propose,
};

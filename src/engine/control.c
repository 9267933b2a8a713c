/* Instructions that end a thread, order its accesses, pass time, or only advise the hardware. */
#include "engine/access.h"
#include "engine/decoder.h"
#include "engine/groups.h"
#include "engine/move.h"

#include <stdatomic.h>
#include <string.h>
#include <time.h>

/* %clock counts a block's own loop rounds and readings, so that runs repeat exactly. Together
 * these are a round of a loop that watches the clock, so that such a wait is predicted rightly. */
enum { CYCLES_PER_READING = 48, CYCLES_PER_LOOP_ROUND = 16 };

static const ww_op *run_exit(ww_block *block, const ww_op *op) {
    (void)op;
    return ww_groups_exit(block);
}

bool ww_lower_exit(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_emit(l, run_exit, NULL, 0, NULL, 0);
    return in->operand_count == 0;
}

static const ww_op *run_trap(ww_block *block, const ww_op *op) {
    return ww_fail(block, op, WW_LAUNCH_TRAPPED, "the kernel executed a trap");
}

bool ww_lower_trap(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_emit(l, run_trap, NULL, 0, NULL, 0);
    return in->operand_count == 0;
}

static const ww_op *run_fence(ww_block *block, const ww_op *op) {
    if (op->immediate != WW_SCOPE_BLOCK)
        atomic_thread_fence(memory_order_seq_cst);
    block->polled = true;
    ww_notify_sync(block, (ww_sync){WW_SYNC_FENCE, op->site, &block->active, op->immediate});
    return op + 1;
}

bool ww_lower_fence(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_scope scope = ww_take(l, "gl") ? WW_SCOPE_GPU : ww_take_scope(l, WW_SCOPE_BLOCK);
    /* Everything here is done in program order, so proxies are always in step. */
    while (ww_take_choice(l, "sc acq_rel acquire release proxy alias async global shared::cta "
                             "shared::cluster mbarrier_init sync_restrict::shared::cta "
                             "sync_restrict::shared::cluster async::generic") >= 0)
        continue;
    ww_emit(l, run_fence, NULL, 0, NULL, 0)->immediate = scope;
    ww_last_draft(l)->polls = true;
    return in->operand_count == 0;
}

static const ww_op *run_nanosleep(ww_block *block, const ww_op *op) {
    block->clock +=
        ww_value_of_thread(block, ww_source_value(block, op, 0), ww_mask_first(&block->active));
    block->polled = true;
    return op + 1;
}

bool ww_lower_nanosleep(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_reg duration = ww_source(l, ww_operand(l, 0), WW_TYPE_U32);
    ww_emit(l, run_nanosleep, NULL, 0, &duration, 1);
    ww_last_draft(l)->polls = true;
    return in->operand_count == 1;
}

/* No result depends on these: they steer caches, register pools and the overlap of launches. */
bool ww_lower_hint(ww_lowering *l, const ww_ptx_instruction *in) {
    for (unsigned i = 0; i < in->modifier_count; i++)
        ww_take(l, in->modifiers[i]);
    return true;
}

/* A cache policy is opaque, and accesses ignore it. */
bool ww_lower_createpolicy(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_emit_move(l, ww_destination(l, ww_operand(l, 0), WW_TYPE_B64),
                 ww_constant(l, WW_CLASS_64, 0), false);
    return ww_lower_hint(l, in);
}

/* For both, `immediate` is how far to shift the reading right. */
static const ww_op *run_cycle_clock(ww_block *block, const ww_op *op) {
    block->clock += CYCLES_PER_READING;
    uint64_t cycles = block->clock + block->loop_count * CYCLES_PER_LOOP_ROUND;
    ww_value_set_uniform(block, op->dst[0], cycles >> op->immediate);
    return op + 1;
}

static const ww_op *run_wall_clock(ww_block *block, const ww_op *op) {
    struct timespec now;
    block->patient = true;
    clock_gettime(CLOCK_REALTIME, &now);
    ww_value_set_uniform(block, op->dst[0],
                         (now.tv_sec * 1000000000ULL + now.tv_nsec) >> op->immediate);
    return op + 1;
}

bool ww_emit_clock(ww_lowering *l, const char *name, ww_reg *value) {
    static const struct {
        const char *name;
        ww_handler *run;
        unsigned shift;
    } clocks[] = {{"%clock", run_cycle_clock, 0},         {"%clock64", run_cycle_clock, 0},
                  {"%clock_hi", run_cycle_clock, 32},     {"%globaltimer", run_wall_clock, 0},
                  {"%globaltimer_lo", run_wall_clock, 0}, {"%globaltimer_hi", run_wall_clock, 32}};
    for (size_t i = 0; i < WW_COUNT_OF(clocks); i++) {
        if (!strcmp(clocks[i].name, name)) {
            *value = ww_temporary(l, WW_CLASS_64);
            ww_emit(l, clocks[i].run, value, 1, NULL, 0)->immediate = clocks[i].shift;
            return true;
        }
    }
    return false;
}

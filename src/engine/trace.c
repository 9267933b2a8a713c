/* A replay has a worker and a grid of its own, so it can begin in the middle of an operation and
 * can fail without consequence. */
#include "engine/trace.h"

#include "engine/compile/warming.h"
#include "engine/grid.h"
#include "engine/groups.h"

#include <stdlib.h>

static bool writes_global_memory(const ww_block *block, const ww_op *op) {
    const ww_access_spec *spec = op->data;
    if (op->role != WW_ROLE_STORE && op->role != WW_ROLE_ATOMIC)
        return op->role == WW_ROLE_EXTERNAL;
    if (spec->space != WW_SPACE_GENERIC)
        return !ww_space_is_narrow(spec->space);
    WW_EACH_THREAD (thread, &block->active) {
        uint64_t address = ww_value_of_thread(block, ww_source_value(block, op, 0), thread);
        if (ww_space_of_generic(address + op->immediate) == WW_SPACE_GLOBAL)
            return true;
    }
    return false;
}

void ww_block_replay(const ww_block *original, const ww_replay *replay) {
    const ww_grid *real = original->grid;
    ww_grid grid = {.launch = real->launch,
                    .id = real->id,
                    .memory = real->memory,
                    .fast = real->fast,
                    .engine_halted = real->engine_halted,
                    .workspace = real->workspace,
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    ww_worker *worker = ww_heap_alloc(sizeof *worker);
    ww_block *block = ww_block_acquire(worker, &grid);
    const ww_op *op = ww_block_enter(block, original->view.index), *next;
    for (; op && block->loop_count <= original->loop_count &&
           replay->before(replay->context, block, op);
         op = next) {
        bool skips = writes_global_memory(block, op);
        next = skips ? op + 1 : ww_plain_handler(op)(block, op);
        if (!next && block->outcome == WW_BLOCK_SPINNING && block->restless) {
            block->restless = false;
            next = ww_groups_next(block);
        } else if (next && !skips && op->dst_count) {
            replay->after(replay->context, block, op);
        }
    }
    ww_block_destroy(block);
    ww_text_release(&grid.message);
    free(worker);
}

/* The life of a block object, and the dispatch loop. One object runs many blocks of a grid, and is
 * kept for later launches of the same kernel and shape. */
#include "engine/block.h"

#include "engine/grid.h"
#include "engine/groups.h"

#include <stdlib.h>
#include <string.h>

/* A worker keeps the latest, and only a few of them after a large one. */
enum { FEW_IDLE_BLOCKS = 8, MAX_IDLE_BLOCKS = 64, SMALL_BLOCK_BYTES = 128 << 10 };

static bool fits(const ww_block *block, const ww_launch *launch) {
    return block->kernel_id == launch->kernel->code->id &&
           !memcmp(&block->geometry.size, &launch->block, sizeof(ww_dim3)) &&
           block->shared_bytes ==
               launch->kernel->code->shared_backing_bytes + launch->dynamic_shared_bytes;
}

static ww_block *create_block(const ww_launch *launch) {
    const ww_kernel *kernel = launch->kernel;
    ww_block *block = ww_heap_alloc(sizeof *block);
    ww_geometry_init(&block->geometry, launch->block);
    block->view.geometry = &block->geometry;
    block->view.live = &block->live;
    block->kernel_id = kernel->code->id;
    block->entry = kernel->code->routines.items[0];
    block->idle_frames = WW_NEW(&block->arena, ww_frame *, kernel->code->routines.count);
    block->shared_bytes = kernel->code->shared_backing_bytes + launch->dynamic_shared_bytes;
    block->shared = ww_heap_alloc(block->shared_bytes + 1);
    block->shared_window_count = kernel->shared_variables.count;
    block->shared_windows = WW_NEW(&block->arena, ww_window, kernel->shared_variables.count);
    for (size_t i = 0; i < kernel->shared_variables.count; i++) {
        const ww_shared_variable *variable = &kernel->shared_variables.items[i];
        block->shared_windows[i] = (ww_window){
            .space = WW_SPACE_SHARED,
            .address = variable->address,
            .size_bytes = variable->dynamic ? launch->dynamic_shared_bytes : variable->size_bytes,
            .host = block->shared + variable->packed_offset,
            .variable = variable};
    }
    return block;
}

static ww_block *take_idle(ww_worker *worker, size_t index) {
    ww_block **idle = worker->idle_blocks.items, *block = idle[index];
    memmove(idle + index, idle + index + 1, (--worker->idle_blocks.count - index) * sizeof(void *));
    return block;
}

static void attach(ww_block *block, ww_worker *worker) {
    uint64_t generation = ww_memory_generation(block->view.memory);
    if (worker->memory_generation != generation) {
        worker->memory_generation = generation;
        memset(worker->windows, 0, sizeof worker->windows);
    }
    block->worker = worker;
    block->routes = worker->routes;
    ww_block_forget_routes(block);
    block->view.worker = worker->index;
    if (block->observer) {
        block->tallies = block->observer->tallies(block->observer, worker->index);
        return;
    }
    if (!block->unread_tallies)
        block->unread_tallies =
            WW_NEW(&block->arena, ww_tally, block->view.launch->kernel->code->tally_count);
    block->tallies = block->unread_tallies;
}

ww_block *ww_block_acquire(ww_worker *worker, ww_grid *grid) {
    ww_block *block = NULL;
    for (size_t i = worker->idle_blocks.count; !block && i-- > 0;)
        if (fits(worker->idle_blocks.items[i], &grid->launch))
            block = take_idle(worker, i);
    if (!block)
        block = create_block(&grid->launch);
    block->grid = grid;
    block->launch_id = grid->id;
    block->fast = grid->fast;
    block->least_form = grid->fast ? WW_FORM_UNIFORM : WW_FORM_LANES;
    block->observer = grid->observer;
    block->view.launch = &grid->launch;
    block->view.memory = grid->memory;
    block->view.index = UINT64_MAX - 1;
    block->parameter_window = (ww_window){.space = WW_SPACE_PARAM,
                                          .size_bytes = grid->launch.kernel->parameter_bytes,
                                          .host = (uint8_t *)grid->launch.parameters};
    attach(block, worker);
    return block;
}

static bool is_small(const ww_block *block) {
    const ww_routine *entry = block->view.launch->kernel->code->routines.items[0];
    size_t thread_bytes = entry->written_count * sizeof(uint64_t) + block->local_capacity_bytes;
    return block->shared_bytes + thread_bytes * ww_padded_threads(block) <= SMALL_BLOCK_BYTES;
}

void ww_block_release(ww_worker *worker, ww_block *block) {
    if (block->outcome != WW_BLOCK_FINISHED) {
        block->view.worker = worker->index; /* its last worker may be busy with another block */
        if (block->observer && block->observer->block_end)
            block->observer->block_end(block->observer, &block->view);
        ww_block_destroy(block);
        return;
    }
    for (size_t most = is_small(block) ? MAX_IDLE_BLOCKS : FEW_IDLE_BLOCKS;
         worker->idle_blocks.count >= most;)
        ww_block_destroy(take_idle(worker, 0));
    WW_PUSH(NULL, &worker->idle_blocks, block);
}

void ww_block_destroy(ww_block *block) {
    ww_arena_release(&block->arena);
    ww_arena_release(&block->strays.arena);
    free(block->groups.items);
    free(block->shared);
    free(block->local);
    free(block);
}

static ww_block_outcome run(ww_block *block, const ww_op *op) {
    while (op) {
        if (__builtin_expect(block->traced, 0))
            block->observer->step(block->observer, &block->view, op);
        op = __atomic_load_n(&op->run, __ATOMIC_RELAXED)(block, op);
    }
    block->tallies[0].most_steps = WW_MAX(block->tallies[0].most_steps, block->steps);
    if (block->outcome == WW_BLOCK_FINISHED && block->observer && block->observer->block_end)
        block->observer->block_end(block->observer, &block->view);
    return block->outcome;
}

static void reset(ww_block *block) {
    ww_mask_copy(&block->active, &block->geometry.all);
    ww_mask_copy(&block->live, &block->geometry.all);
    block->live_count = block->geometry.thread_count;
    WW_EACH_BIT (id, block->used_barriers)
        block->barriers[id] = (ww_barrier){0};
    block->used_barriers = block->idle_polls = block->idle_rounds = 0;
    block->effects = block->effects_at_poll = block->effects_at_round = 0;
    block->loop_count = block->clock = block->steps = 0;
    block->poll_key = block->last_poll_key = block->anchor_poll_key = 0;
    block->busy_polls = block->polls_since_anchor = block->extra_idle_rounds = 0;
    block->polled = block->restless = block->patient = block->traced = false;
    block->view.shows_all = false;
    block->stall.looks = 0;
    if (block->shared_bytes)
        memset(block->shared, 0, block->shared_bytes);
    if (block->strays.cells.count) {
        ww_arena_release(&block->strays.arena);
        block->strays = (ww_strays){0};
    }
    if (block->last_errors)
        memset(block->last_errors, 0, WW_MAX_THREADS * sizeof *block->last_errors);
}

const ww_op *ww_block_enter(ww_block *block, uint64_t index) {
    const ww_launch *launch = block->view.launch;
    if (index != block->view.index + 1 || ++block->position.x == launch->grid.x)
        block->position = ww_dim3_index(launch->grid, index);
    block->view.index = index;
    reset(block);
    if (block->observer && block->observer->block_begin)
        block->observer->block_begin(block->observer, &block->view);

    block->frame = ww_frame_enter(block, block->entry, NULL);
    if (!block->frame)
        return ww_fail_limit(block, NULL, WW_LAUNCH_STACK_OVERFLOW, "the kernel's local memory",
                             WW_LIMIT_STACK_BYTES);
    block->frame->thread_count = block->live_count;
    ww_groups_activate(block);
    return block->entry->ops;
}

ww_block_outcome ww_block_start(ww_block *block, uint64_t index) {
    return run(block, ww_block_enter(block, index));
}

ww_block_outcome ww_block_resume(ww_block *block, ww_worker *worker) {
    attach(block, worker);
    return run(block, ww_groups_next(block));
}

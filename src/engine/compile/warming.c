/* Counts passes, watches one, and installs pieces while other workers run the same operations. */
#include "engine/compile/warming.h"

#include "engine/access.h"
#include "engine/compile/piece.h"
#include "engine/program.h"

#include <stdlib.h>

enum { WARM_PASSES = 100, MOST_WATCHES = 4, MOST_WATCHED = 512 };

/* Tests compile at once. 0 is never. */
static uint32_t warm_passes = WARM_PASSES;

/* Before there are workers, which must not read the environment while the program changes it. */
__attribute__((constructor)) static void read_warm_passes(void) {
    const char *given = getenv("WARPWISE_COMPILE_AFTER");
    if (given && *given)
        warm_passes = (uint32_t)strtoul(given, NULL, 10);
}

static ww_head *enter(ww_arena *arena, ww_op *op) {
    if (!op->head) {
        ww_head *head = WW_NEW(arena, ww_head, 1);
        *head = (ww_head){op->run, .passes_left = warm_passes, .watches_left = MOST_WATCHES};
        __atomic_store_n(&op->head, head, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&op->run, ww_run_head, __ATOMIC_RELEASE);
    return op->head;
}

/* Threads never wait within a run. */
static size_t run_length(const ww_op *op) {
    size_t count = 0;
    while (count < MOST_WATCHED && ww_may_compile(&op[count]) && !(count && op[count].live))
        count++;
    return count;
}

void ww_warming_prepare(ww_arena *arena, ww_op *ops, size_t count) {
    for (size_t at = WW_COMPILES && warm_passes ? 0 : count, length; at < count;
         at += WW_MAX(length, 1)) {
        length = run_length(&ops[at]);
        if (length)
            enter(arena, &ops[at])->passes_left--;
    }
}

/* Runs one operation. False when the block cannot simply go on to the next. */
static bool watch(ww_block *block, const ww_op **at, ww_seen *seen) {
    const ww_op *op = *at;
    for (unsigned i = 0; i < op->src_count; i++)
        seen->source_forms[i] = ww_source_value(block, op, i)->form;
    const ww_route *route =
        op->role == WW_ROLE_LOAD
            ? ww_route_of(block, op, ((const ww_access_spec *)op->data)->width_bytes)
            : NULL;
    seen->has_route = route != NULL;
    seen->motion = route ? route->motion : WW_MOTION_SCATTERED;
    *at = ww_plain_handler(op)(block, op);
    seen->result_form = block->values[op->dst[0]].form;
    return *at && !block->traced;
}

static void install(const ww_block *block, ww_op *ops, const ww_seen *seen, size_t count) {
    ww_arena *arena = &block->view.launch->kernel->program->arena;
    for (size_t at = 0, length; at < count; at += length) {
        ww_piece *piece;
        if (at && ops[at].head && ops[at].head->piece)
            break;
        length = ww_piece_make(block, ops + at, seen + at, count - at, &piece);
        if (piece) {
            ww_head *head = enter(arena, &ops[at]);
            piece->other = head->piece;
            head->piece = piece;
        }
    }
    if (!ops->head->piece)
        __atomic_store_n(&ops->run, ops->head->plain, __ATOMIC_RELEASE);
}

/* Never waits for the lock, which a thread that did not survive a fork may hold. */
const ww_op *ww_watch_and_compile(ww_block *block, const ww_op *first, ww_head *head) {
    pthread_mutex_t *lock = &block->view.launch->kernel->program->lock;
    ww_seen seen[MOST_WATCHED];
    const ww_op *op = first;
    size_t count = run_length(first);
    head->passes_left = warm_passes;
    for (size_t i = 0; i < count; i++)
        if (!watch(block, &op, &seen[i]))
            return op;
    if (pthread_mutex_trylock(lock))
        return op;
    if (head->watches_left) {
        head->watches_left--;
        install(block, (ww_op *)first, seen, count);
    }
    pthread_mutex_unlock(lock);
    return op;
}

/* Finds the operations that are worth compiling. A run of arithmetic and loads counts how often it
 * is entered. Once it is warm it is watched for one pass and cut into pieces, and the operation at
 * the start of each piece gets a handler that runs it. */
#pragma once

#include "engine/block.h"

/* Whether this build of the engine compiles. */
#ifdef __AVX512F__
enum { WW_COMPILES = true };
#else
enum { WW_COMPILES = false };
#endif

/* Belongs to an operation whose handler has been replaced. Workers share it. */
typedef struct ww_head {
    ww_handler *plain;
    const struct ww_piece *_Atomic piece;
    _Atomic uint32_t passes_left, watches_left;
} ww_head;

/* Whether an operation may be part of a piece. */
static inline bool ww_may_compile(const ww_op *op) {
    return op->role == WW_ROLE_LANEWISE ||
           (op->role == WW_ROLE_LOAD && ((const ww_access_spec *)op->data)->order == WW_ORDER_WEAK);
}

/* Makes the runs among a routine's final operations count. */
void ww_warming_prepare(ww_arena *arena, ww_op *ops, size_t count);

/* The handler of an operation with a head, in piece.c; and what that calls once it is warm. */
ww_handler ww_run_head;
const ww_op *ww_watch_and_compile(ww_block *block, const ww_op *first, ww_head *head);

/* The handler that runs this one operation. */
static inline ww_handler *ww_plain_handler(const ww_op *op) {
    ww_handler *run = __atomic_load_n(&op->run, __ATOMIC_ACQUIRE);
    const ww_head *head = __atomic_load_n(&op->head, __ATOMIC_ACQUIRE);
    return head ? head->plain : run;
}

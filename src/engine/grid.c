/* Collects what the blocks of a launch leave behind: their output and the first failure. */
#include "engine/grid.h"

#include "engine/block.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A kernel's printf output beyond this is dropped, as a GPU drops what overflows its buffer. */
enum { MAX_OUTPUT_BYTES = 64 << 20, WORKSPACE_BYTES = 64 };

void ww_grid_begin(ww_grid *grid, const ww_engine_hooks *hooks) {
    pthread_mutex_init(&grid->lock, NULL);
    grid->result.site = WW_NO_SITE;
    if (grid->launch.cooperative)
        grid->workspace = ww_memory_allocate(grid->memory, WW_REGION_VARIABLE, WORKSPACE_BYTES);
    if (hooks->launch_prepare)
        hooks->launch_prepare(&grid->launch);
    if (hooks->launch_begin)
        grid->observer = hooks->launch_begin(&grid->launch);
}

static int compare_pieces(const void *left, const void *right) {
    const ww_output_piece *a = left, *b = right;
    if (a->block != b->block)
        return a->block < b->block ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

void ww_grid_end(ww_grid *grid, const ww_engine_hooks *hooks) {
    ww_text sorted[2] = {0};
    if (grid->pieces.count)
        qsort(grid->pieces.items, grid->pieces.count, sizeof(ww_output_piece), compare_pieces);
    for (size_t i = 0; i < grid->pieces.count; i++) {
        const ww_output_piece *piece = &grid->pieces.items[i];
        ww_text_append(&sorted[piece->is_error], grid->output.bytes + piece->offset, piece->length);
    }
    grid->result.message = grid->message.bytes;
    grid->result.output = sorted[0].bytes;
    grid->result.output_bytes = sorted[0].length;
    grid->result.error_output = sorted[1].bytes;
    grid->result.error_output_bytes = sorted[1].length;
    if (hooks->launch_end)
        hooks->launch_end(&grid->launch, grid->observer, &grid->result);

    if (grid->workspace)
        ww_memory_free(grid->memory, grid->workspace);
    for (size_t i = 0; i < grid->prepared.count; i++)
        ww_memory_free(grid->memory, grid->prepared.items[i].parameters);
    for (size_t i = 0; i < grid->retired.count; i++)
        ww_memory_free(grid->memory, grid->retired.items[i]);
    free(grid->retired.items);
    ww_text_release(&sorted[0]);
    ww_text_release(&sorted[1]);
    ww_text_release(&grid->message);
    ww_text_release(&grid->output);
    free(grid->pieces.items);
    free(grid->prepared.items);
    pthread_mutex_destroy(&grid->lock);
}

void ww_grid_print(ww_grid *grid, uint64_t block, bool is_error, const char *text, size_t length) {
    pthread_mutex_lock(&grid->lock);
    if (length && grid->output.length + length <= MAX_OUTPUT_BYTES) {
        WW_PUSH(NULL, &grid->pieces,
                (ww_output_piece){block, grid->output.length, length, is_error});
        ww_text_append(&grid->output, text, length);
    }
    pthread_mutex_unlock(&grid->lock);
}

const ww_op *ww_fail_limit(ww_block *block, const ww_op *op, ww_launch_status status,
                           const char *subject, ww_limit limit) {
    ww_error cause;
    ww_error_limit(&cause, subject, limit);
    return ww_fail(block, op, status, "%s", cause.message);
}

const ww_op *ww_fail(ww_block *block, const ww_op *op, ww_launch_status status, const char *format,
                     ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    ww_grid *grid = block->grid;
    pthread_mutex_lock(&grid->lock);
    if (grid->result.status == WW_LAUNCH_DONE || block->view.index < grid->failed_block) {
        grid->result.status = status;
        grid->result.site = op ? op->site : WW_NO_SITE;
        grid->failed_block = block->view.index;
        grid->message.length = 0;
        ww_text_printf(&grid->message, "%s", message);
    }
    pthread_mutex_unlock(&grid->lock);
    atomic_store(&grid->failed, true);
    block->outcome = WW_BLOCK_FAILED;
    return NULL;
}

ww_memory *ww_block_memory(const ww_block *block) {
    return block->view.memory;
}

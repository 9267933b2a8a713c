/* Frames: the registers and local memory of one call, for all the threads that made it together.
 * A block keeps the frames that it has used, so their constants are filled only once. */
#include "engine/special.h"
#include "engine/value.h"

#include <stdlib.h>
#include <string.h>

enum { ROW_PADDING_BYTES = 64 /* so that rows do not all share their cache sets */ };

static void *aligned_in(ww_arena *arena, size_t size_bytes) {
    char *bytes = ww_arena_alloc(arena, size_bytes + 64);
    return bytes + -(uintptr_t)bytes % 64;
}

static bool is_always_uniform(const ww_register *reg) {
    return reg->input != WW_INPUT_NONE && reg->input < WW_INPUT_SPECIAL;
}

/* Any row holds at least one warp of words, to spread a predicate in. */
static size_t row_bytes(const ww_block *block, const ww_register *reg) {
    size_t least = ww_warp_bytes(WW_MAX(reg->class, WW_CLASS_32));
    size_t size = ww_warp_bytes(reg->class) * block->geometry.warp_count;
    if (is_always_uniform(reg) || size < least)
        return least;
    return size + (size % 1024 ? 0 : ROW_PADDING_BYTES);
}

/* After an input has been filled for the whole launch. */
static void spread_if_uniform(ww_value *value) {
    if (value->form != WW_FORM_UNIFORM)
        return;
    ww_value_spread(value, value->row);
    value->spread = WW_FORM_LANES;
    value->warp_bytes = 0;
}

static void unspread(ww_value *value) {
    value->spread = WW_FORM_UNIFORM;
    value->warp_bytes = ww_warp_bytes(value->class);
}

static ww_frame *create_frame(ww_block *block, const ww_routine *routine) {
    size_t count = routine->registers.count, total_bytes = 0;
    for (size_t i = 0; i < count; i++)
        total_bytes += row_bytes(block, &routine->registers.items[i]);
    char *rows = aligned_in(&block->arena, total_bytes);
    ww_frame *frame = WW_NEW(&block->arena, ww_frame, 1);
    frame->routine = routine;
    frame->values = aligned_in(&block->arena, count * sizeof(ww_value));
    frame->kept = WW_NEW(&block->arena, uint64_t, routine->written_count / 64 + 1);
    for (size_t i = 0; i < count; i++) {
        const ww_register *reg = &routine->registers.items[i];
        frame->values[i] = (ww_value){.affine = {{reg->bits}},
                                      .row = rows,
                                      .warp_bytes = ww_warp_bytes(reg->class),
                                      .class = reg->class};
        rows += row_bytes(block, reg);
        if (reg->input == WW_INPUT_CONSTANT)
            spread_if_uniform(&frame->values[i]);
    }
    return frame;
}

static uint64_t parameter(const ww_block *block, const ww_register *reg) {
    unsigned bits = ww_ptx_type_bits(reg->type), unused = 64 - bits;
    uint64_t value = 0;
    memcpy(&value, (const char *)block->view.launch->parameters + reg->bits, bits / 8);
    if (ww_ptx_type_kind(reg->type) == WW_KIND_SIGNED)
        return (int64_t)(value << unused) >> unused;
    return value;
}

static void fill_input(const ww_block *block, ww_frame *frame, ww_reg index) {
    const ww_register *reg = &frame->routine->registers.items[index];
    ww_value *value = &frame->values[index];
    if (reg->input == WW_INPUT_SPECIAL)
        ww_special_fill(block, reg->bits, value);
    else if (reg->input == WW_INPUT_LOCAL)
        value->affine.term[0] = frame->local_base + reg->bits;
    else if (reg->input == WW_INPUT_PARAMETER)
        value->affine.term[0] = parameter(block, reg);
}

static void fill_for_launch(ww_block *block, ww_frame *frame) {
    const ww_routine *routine = frame->routine;
    const ww_register *registers = routine->registers.items;
    frame->launch_id = block->launch_id;
    for (ww_reg i = routine->written_count; i < routine->registers.count; i++) {
        if (registers[i].input != WW_INPUT_CONSTANT) {
            unspread(&frame->values[i]);
            fill_input(block, frame, i);
        }
    }
    block->values = frame->values;
    block->kept = NULL;
    for (size_t i = 0; i < routine->prologue.count; i++)
        routine->prologue.items[i].run(block, &routine->prologue.items[i]);
    for (ww_reg i = routine->written_count; i < routine->registers.count; i++)
        if (registers[i].input != WW_INPUT_CONSTANT)
            spread_if_uniform(&frame->values[i]);
    for (size_t i = 0; i < routine->per_frame.count; i++)
        unspread(&frame->values[routine->per_frame.items[i]]);
}

static void grow_local_memory(ww_block *block, uint32_t needed_bytes) {
    size_t threads = ww_padded_threads(block);
    uint32_t capacity = WW_MAX(needed_bytes, 2 * block->local_capacity_bytes);
    uint32_t *local = ww_heap_alloc(capacity * threads);
    if (block->local)
        memcpy(local, block->local, block->local_capacity_bytes * threads);
    free(block->local);
    block->local = local;
    block->local_capacity_bytes = capacity;
}

bool ww_frame_resize(ww_block *block, ww_frame *frame, uint64_t local_end) {
    if (local_end > WW_MAX_STACK_BYTES)
        return false;
    if (local_end > block->local_capacity_bytes)
        grow_local_memory(block, local_end);
    frame->local_end = local_end;
    return true;
}

ww_frame *ww_frame_enter(ww_block *block, const ww_routine *routine, ww_frame *caller) {
    ww_frame *frame = block->idle_frames[routine->index];
    if (frame)
        block->idle_frames[routine->index] = frame->next_idle;
    else
        frame = create_frame(block, routine);
    frame->caller = caller;
    frame->depth = caller ? caller->depth + 1 : 0;
    frame->local_base = caller ? caller->local_end : WW_FIRST_LOCAL_ADDRESS;
    if (frame->depth > WW_MAX_CALL_DEPTH ||
        !ww_frame_resize(block, frame, (uint64_t)frame->local_base + routine->local_bytes))
        return NULL;
    if (frame->launch_id != block->launch_id)
        fill_for_launch(block, frame);
    for (size_t i = 0; i < routine->per_frame.count; i++)
        fill_input(block, frame, routine->per_frame.items[i]);
    for (size_t i = 0; i < routine->unassigned.count; i++)
        ww_value_assign(&frame->values[routine->unassigned.items[i]], (ww_affine){0},
                        WW_FORM_UNIFORM);
    return frame;
}

void ww_frame_leave(ww_block *block, ww_frame *frame) {
    frame->next_idle = block->idle_frames[frame->routine->index];
    block->idle_frames[frame->routine->index] = frame;
}

/* call and ret. The threads that make a call together share a new frame. Arguments and results are
 * in local memory on both sides, and are copied between the two. */
#include "engine/call.h"

#include "engine/branch.h"
#include "engine/decoder.h"
#include "engine/groups.h"
#include "engine/simd.h"
#include "engine/value.h"

#include <inttypes.h>

typedef struct {
    ww_local_slots arguments, results;
    const ww_routine *callee;
    ww_builtin *builtin;
} call_site;

static void copy_slots(ww_block *block, const ww_frame *to_frame, const ww_local_slots *to,
                       const ww_frame *from_frame, const ww_local_slots *from) {
    for (size_t i = 0; i < WW_MIN(to->count, from->count); i++) {
        uint32_t size_bytes = WW_MIN(to->items[i].size_bytes, from->items[i].size_bytes);
        for (uint32_t at = 0; at < size_bytes; at += 4) {
            uint32_t *into = ww_local_row(block, to_frame->local_base + to->items[i].offset + at);
            const uint32_t *words =
                ww_local_row(block, from_frame->local_base + from->items[i].offset + at);
            size_t step_bytes = ww_warp_bytes(WW_CLASS_32);
            ww_blend_rows((ww_lanes){(char *)into, step_bytes},
                          (ww_lanes){(const char *)words, step_bytes}, &block->active);
        }
    }
}

static const ww_op *enter(ww_block *block, const ww_op *op, const ww_routine *callee) {
    const call_site *site = op->data;
    ww_frame *frame = ww_frame_enter(block, callee, block->frame);
    if (!frame)
        return ww_fail_limit(block, op, WW_LAUNCH_STACK_OVERFLOW, "the call",
                             block->frame->depth < WW_MAX_CALL_DEPTH ? WW_LIMIT_STACK_BYTES
                                                                     : WW_LIMIT_CALL_DEPTH);
    frame->call = op;
    frame->thread_count = block->active_count;
    copy_slots(block, frame, &callee->parameters, block->frame, &site->arguments);
    block->frame = frame;
    ww_groups_activate(block);
    return callee->ops;
}

const ww_op *ww_run_return(ww_block *block, const ww_op *op) {
    ww_frame *frame = block->frame;
    const call_site *site = frame->call->data;
    ww_count_block(block, op->data);
    copy_slots(block, frame->caller, &site->results, frame, &frame->routine->results);
    block->frame = frame->caller;
    frame->thread_count -= block->active_count;
    if (!frame->thread_count)
        ww_frame_leave(block, frame);
    return ww_groups_switch(block, frame->call + 1, WW_READY, 0);
}

static const ww_op *run_call(ww_block *block, const ww_op *op) {
    return enter(block, op, ((const call_site *)op->data)->callee);
}

/* Threads that call another function than the first thread does come back to `op` afterwards. */
static const ww_op *run_indirect_call(ww_block *block, const ww_op *op) {
    const ww_value *pointer = ww_source_value(block, op, 0);
    uint64_t address = ww_value_of_thread(block, pointer, ww_mask_first(&block->active));
    const ww_routine *callee =
        ww_map_get(&block->view.launch->kernel->code->routine_at, &address, sizeof address);
    if (!callee || callee->function->entry)
        return ww_fail(block, op, WW_LAUNCH_ILLEGAL_ADDRESS,
                       "a call through a pointer goes to 0x%" PRIx64
                       ", which is no function of that type",
                       address);
    ww_mask others = {.warps = 0};
    WW_EACH_THREAD (thread, &block->active)
        if (ww_value_of_thread(block, pointer, thread) != address)
            ww_mask_add_thread(&others, thread);
    if (others.warps) {
        ww_groups_park(block, &others, op, WW_READY, 0);
        ww_mask_remove(&block->active, &others);
        ww_groups_activate(block);
    }
    return enter(block, op, callee);
}

static uint32_t *slot_word(const ww_block *block, ww_local_slot slot, unsigned word,
                           unsigned thread) {
    if (4 * word >= slot.size_bytes)
        return NULL;
    return ww_local_row(block, block->frame->local_base + slot.offset + 4 * word) + thread;
}

uint32_t ww_argument_word(const ww_builtin_call *call, unsigned index, unsigned word) {
    const uint32_t *at =
        index < call->arguments->count
            ? slot_word(call->block, call->arguments->items[index], word, call->thread)
            : NULL;
    return at ? *at : 0;
}

uint64_t ww_argument(const ww_builtin_call *call, unsigned index) {
    return ww_argument_word(call, index, 0) | (uint64_t)ww_argument_word(call, index, 1) << 32;
}

static const ww_op *run_builtin(ww_block *block, const ww_op *op) {
    const call_site *site = op->data;
    ww_builtin_call call = {.block = block, .op = op, .arguments = &site->arguments};
    WW_EACH_THREAD (thread, &block->active) {
        call.thread = thread;
        uint64_t result = site->builtin(&call);
        for (unsigned word = 0; site->results.count && word < 2; word++) {
            uint32_t *at = slot_word(block, site->results.items[0], word, thread);
            if (at)
                *at = result >> 32 * word;
        }
    }
    block->effects++;
    return call.failed ? NULL : op + 1;
}

static ww_local_slots slots_of(ww_lowering *l, const ww_ptx_operand *list) {
    ww_local_slots slots = {0};
    for (uint32_t i = 0; list && list->kind == WW_OPERAND_LIST && i < list->item_count; i++) {
        if (list->items[i].kind == WW_OPERAND_VARIABLE)
            WW_PUSH(ww_lowering_arena(l), &slots, ww_local_slot_of(l, list->items[i].variable));
        else
            ww_refuse(l, "only .param variables can be passed to a function");
    }
    return slots;
}

/* A pointer may lead to any function that takes as many arguments. */
static void include_candidates(ww_lowering *l, const call_site *site) {
    const ww_program *program = l->decoder->kernel->program;
    for (size_t i = 0; i < program->functions.count; i++) {
        const ww_ptx_function *function = program->functions.items[i];
        if (function->defined && !function->entry &&
            function->parameters.count == site->arguments.count)
            ww_decoder_routine(l->decoder, function);
    }
}

static void emit_direct_call(ww_lowering *l, call_site *site, const ww_ptx_function *function) {
    if (function->defined && !function->entry)
        site->callee = ww_decoder_routine(l->decoder, function);
    else
        site->builtin = ww_find_builtin(function->name);
    if (!site->callee && !site->builtin)
        ww_refuse(l, "the device function %s is not implemented", function->name);
    ww_emit(l, site->callee ? run_call : run_builtin, NULL, 0, NULL, 0)->data = site;
    ww_last_draft(l)->op.role = site->callee ? WW_ROLE_OTHER : WW_ROLE_EXTERNAL;
}

bool ww_lower_call(ww_lowering *l, const ww_ptx_instruction *in) {
    unsigned at = ww_operand(l, 0)->kind == WW_OPERAND_LIST;
    const ww_ptx_operand *target = ww_operand(l, at);
    call_site *site = WW_NEW(ww_lowering_arena(l), call_site, 1);
    site->results = slots_of(l, at ? ww_operand(l, 0) : NULL);
    site->arguments = slots_of(l, at + 1 < in->operand_count ? ww_operand(l, at + 1) : NULL);
    ww_take(l, "uni");
    if (target->kind == WW_OPERAND_FUNCTION) {
        emit_direct_call(l, site, target->function->definition);
    } else {
        ww_reg pointer = ww_source(l, target, WW_TYPE_U64);
        include_candidates(l, site);
        ww_emit(l, run_indirect_call, NULL, 0, &pointer, 1)->data = site;
    }
    ww_draft *draft = ww_last_draft(l);
    draft->stop = draft->stop_after = draft->calls = true;
    return true;
}

/* Carries unwritten values through a block's operations. Such a value is used when it decides a
 * branch, is an address, or reaches global memory. One that is selected away, masked off or just
 * dropped is not: compilers and libraries load such values freely. */
#include "analysis/taint.h"

#include "analysis/unwritten.h"
#include "base/text.h"
#include "engine/lanewise.h"

unsigned ww_origin_number(ww_tainting *state, const ww_origin *origin) {
    unsigned number = 1;
    while (number < state->origin_count && (state->origins[number].load.site != origin->load.site ||
                                            state->origins[number].matters != origin->matters))
        number++;
    if (number == WW_ORIGINS)
        return 0;
    state->origin_count = WW_MAX(state->origin_count, number + 1);
    state->origins[number] = *origin;
    return number;
}

static ww_taint *current(ww_block *block, ww_reg reg) {
    const ww_tainting *state = block->view.durable;
    ww_taint *all = block->frame->durable;
    bool valid = all && reg < block->frame->routine->written_count &&
                 all[reg].generation == state->generation;
    return valid ? &all[reg] : NULL;
}

static ww_mask running_part(const ww_block *block, const ww_mask *lanes) {
    ww_mask part = {.warps = 0};
    WW_EACH_BIT (warp, lanes->warps & block->active.warps)
        ww_mask_set(&part, warp, lanes->lanes[warp] & block->active.lanes[warp]);
    return part;
}

const ww_taint *ww_taint_of(ww_block *block, ww_reg reg) {
    const ww_taint *taint = current(block, reg);
    WW_EACH_BIT (warp, taint ? taint->lanes.warps & block->active.warps : 0)
        if (taint->lanes.lanes[warp] & block->active.lanes[warp])
            return taint;
    return NULL;
}

void ww_taint_add(ww_block *block, ww_reg reg, unsigned origin, const ww_mask *lanes) {
    ww_frame *frame = block->frame;
    if (!origin || !lanes->warps)
        return;
    if (!frame->durable)
        frame->durable = WW_NEW(&block->arena, ww_taint, frame->routine->written_count);
    ww_taint *taint = (ww_taint *)frame->durable + reg;
    if (!current(block, reg))
        taint->lanes.warps = 0;
    ww_tainting *state = block->view.durable;
    state->taint_count += !taint->lanes.warps;
    taint->generation = state->generation;
    taint->origin = origin;
    ww_mask_add(&taint->lanes, lanes);
    ww_block_trace(block);
}

void ww_taint_report(ww_faults *faults, ww_block *block, const ww_op *op, const ww_taint *taint) {
    const ww_tainting *state = block->view.durable;
    ww_mask users = running_part(block, &taint->lanes);
    ww_fault fault = state->origins[taint->origin].load;
    fault.thread_count = ww_mask_count(&users);
    fault.other.site = op->site;
    fault.other.block = block->position;
    fault.other.thread = ww_dim3_index(block->geometry.size, ww_mask_first(&users));
    ww_faults_add(faults, &fault);
}

static bool has_thread(const ww_taint *taint, unsigned thread) {
    return taint && ww_mask_has(&taint->lanes, thread);
}

/* Whether the result changes when the unwritten sources do. */
static bool depends(const ww_block *block, const ww_op *op, const ww_taint *const *taints,
                    unsigned thread) {
    const ww_lanewise *operation = op->data;
    uint64_t sources[WW_LANEWISE_SOURCES], results[2];
    for (int probe = 0; probe < 2; probe++) {
        for (unsigned s = 0; s < op->src_count; s++) {
            const ww_value *value = ww_source_value(block, op, s);
            sources[s] = !has_thread(taints[s], thread)  ? ww_value_of_thread(block, value, thread)
                         : value->class == WW_CLASS_PRED ? (uint64_t)probe
                                                         : -(uint64_t)probe;
        }
        results[probe] = operation->scalar(sources, op->immediate);
    }
    return results[0] != results[1];
}

static bool is_one_of(const char *opcode, const char *list) {
    return ww_word_index(opcode, list) >= 0;
}

/* Selections and masks can hide a source. Packing joins bytes, of which some may be padding. */
static ww_mask through_lanewise(const ww_block *block, const ww_op *op,
                                const ww_taint *const *taints, const char *opcode) {
    ww_algebra algebra = ((const ww_lanewise *)op->data)->algebra;
    bool packs = op->src_count > 1 && is_one_of(opcode, "mov prmt bfi shf");
    bool hides = algebra == WW_ALGEBRA_SELECT || algebra == WW_ALGEBRA_AND ||
                 algebra == WW_ALGEBRA_MULTIPLY || is_one_of(opcode, "selp slct and lop3") ||
                 (op->src_count > 1 &&
                  ww_source_value(block, op, op->src_count - 1)->class == WW_CLASS_PRED);
    ww_mask any = {.warps = 0}, result = {.warps = 0};
    for (unsigned s = 0; s < op->src_count; s++)
        if (taints[s])
            ww_mask_add(&any, &taints[s]->lanes);
    any = running_part(block, &any);
    if (!packs && !hides)
        return any;
    WW_EACH_THREAD (thread, &any)
        if (packs ? has_thread(taints[0], thread) && has_thread(taints[1], thread)
                  : depends(block, op, taints, thread))
            ww_mask_add_thread(&result, thread);
    return result;
}

static ww_mask through_shuffle(ww_block *block, const ww_op *op, const ww_taint *taint) {
    ww_mask result = {.warps = 0};
    WW_EACH_THREAD (thread, &block->active) {
        if (!(taint->lanes.warps >> thread_warp & 1))
            break;
        unsigned source = ww_shuffle_source(block, op, thread);
        if (has_thread(taint, source) && ww_mask_has(&block->active, source))
            ww_mask_add_thread(&result, thread);
    }
    return result;
}

static unsigned origin_after(ww_block *block, const ww_taint *taint, const char *opcode) {
    ww_tainting *state = block->view.durable;
    if (state->origins[taint->origin].matters || is_one_of(opcode, "mov ld st selp shfl prmt cp"))
        return taint->origin;
    ww_origin computed = state->origins[taint->origin];
    computed.matters = true;
    return ww_origin_number(state, &computed);
}

void ww_unwritten_step(ww_faults *faults, ww_block *block, const ww_op *op) {
    ww_tainting *state = block->view.durable;
    if (!state->taint_count) {
        ww_block_stop_tracing(block);
        return;
    }
    const ww_taint *taints[WW_LANEWISE_SOURCES] = {0}, *first = NULL;
    for (unsigned s = WW_MIN(op->src_count, WW_LANEWISE_SOURCES); s-- > 0;)
        if ((taints[s] = ww_taint_of(block, op->src[s])))
            first = taints[s];
    ww_mask result;
    unsigned origin = 0;
    if (first && (op->role == WW_ROLE_LANEWISE || (op->role == WW_ROLE_SHUFFLE && taints[1]))) {
        const char *opcode = block->view.launch->kernel->sites.items[op->site].instruction->opcode;
        result = op->role == WW_ROLE_SHUFFLE ? through_shuffle(block, op, taints[1])
                                             : through_lanewise(block, op, taints, opcode);
        origin = origin_after(block, first, opcode);
    } else if (first && (op->role == WW_ROLE_JUMP || op->role == WW_ROLE_ATOMIC)) {
        ww_taint_report(faults, block, op, first);
    } else if (taints[0] && (op->role == WW_ROLE_LOAD || op->role == WW_ROLE_STORE)) {
        ww_taint_report(faults, block, op, taints[0]);
    }
    for (unsigned d = 0; d < op->dst_count; d++) {
        ww_taint *old = current(block, op->dst[d]);
        if (!old || !old->lanes.warps)
            continue;
        ww_mask_remove(&old->lanes, &block->active);
        state->taint_count -= !old->lanes.warps;
    }
    if (origin)
        ww_taint_add(block, op->dst[0], origin, &result);
}

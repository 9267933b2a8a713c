/* Decodes one function, basic block by basic block in execution layout.
 *
 * Every basic block ends with an operation from branch.h. A guarded instruction becomes a small
 * basic block of its own, so no other handler ever sees a guard. Labels are positions in the
 * layout; those after them are the ends of guarded instructions. */
#include "engine/branch.h"
#include "engine/call.h"
#include "engine/decoder.h"
#include "ptx/flow.h"

#include <string.h>

static ww_draft *emit_jump(ww_lowering *l, ww_handler *run, const ww_reg *sources, unsigned count,
                           uint32_t tally) {
    ww_jump *jump = WW_NEW(l->decoder->arena, ww_jump, 1);
    jump->tally = tally;
    ww_emit(l, run, NULL, 0, sources, count)->data = jump;
    ww_last_draft(l)->jump = jump;
    ww_last_draft(l)->op.role = WW_ROLE_JUMP;
    return ww_last_draft(l);
}

static void emit_goto(ww_lowering *l, uint32_t label, uint32_t tally) {
    ww_draft *draft = emit_jump(l, ww_run_jump, NULL, 0, tally);
    WW_PUSH(&l->scratch, &draft->targets, label);
}

static uint32_t new_label(ww_lowering *l) {
    WW_PUSH(&l->scratch, &l->draft_at, 0);
    return l->draft_at.count - 1;
}

/* Branches where the guard of the instruction at hand holds. */
static ww_draft *emit_on_guard(ww_lowering *l, ww_handler *run, uint32_t tally) {
    ww_ptx_operand guard = *l->in->guard;
    guard.negated = false;
    ww_reg predicate = ww_source(l, &guard, WW_TYPE_PRED);
    ww_draft *draft = emit_jump(l, run, &predicate, 1, tally);
    draft->jump->invert = l->in->guard->negated ? UINT32_MAX : 0;
    return draft;
}

static void lower_guarded(ww_lowering *l) {
    ww_code *code = l->decoder->kernel->code;
    uint32_t inside = new_label(l), after = new_label(l), tally = code->tally_count++;
    ww_draft *guard = emit_on_guard(l, ww_run_guard, tally);
    WW_PUSH(&l->scratch, &guard->targets, inside);
    WW_PUSH(&l->scratch, &guard->targets, after);
    l->draft_at.items[inside] = l->drafts.count;
    ww_lower_instruction(l);
    emit_goto(l, after, tally);
    l->draft_at.items[after] = l->drafts.count;
    code->site_tallies.items[l->site].guarded = tally;
}

/* Takes the modifiers; where the jump leads is in the layout. */
bool ww_lower_jump(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_take(l, "uni");
    ww_take(l, "idx");
    return ww_flow_is_jump(in);
}

static void end_with_jump(ww_lowering *l, const ww_flow_node *node, uint32_t tally) {
    ww_draft *draft;
    if (!strcmp(l->in->opcode, "brx")) {
        ww_reg sources[] = {ww_source(l, ww_operand(l, 0), WW_TYPE_U32),
                            l->in->guard ? ww_source(l, l->in->guard, WW_TYPE_PRED)
                                         : ww_constant(l, WW_CLASS_PRED, 1)};
        draft = emit_jump(l, ww_run_branch_table, sources, 2, tally);
        draft->jump->table_count = l->in->operands[1].item_count;
    } else if (l->in->guard) {
        draft = emit_on_guard(l, ww_run_branch, tally);
    } else {
        draft = emit_jump(l, ww_run_jump, NULL, 0, tally);
    }
    for (size_t i = 0; i < node->successors.count; i++)
        WW_PUSH(&l->scratch, &draft->targets, node->successors.items[i]);
}

static void end_routine(ww_lowering *l, uint32_t tally) {
    emit_jump(l, l->routine->function->entry ? ww_run_finish : ww_run_return, NULL, 0, tally);
}

static void begin_site(ww_lowering *l, const ww_ptx_instruction *in, uint32_t tally) {
    ww_kernel *kernel = l->decoder->kernel;
    l->in = in;
    l->site = kernel->sites.count;
    WW_PUSH(l->decoder->arena, &kernel->sites,
            (ww_site){.instruction = in,
                      .function = l->routine->function,
                      .depends_on = {WW_NO_SITE, WW_NO_SITE, WW_NO_SITE}});
    WW_PUSH(l->decoder->arena, &kernel->code->site_tallies, (ww_site_tallies){tally, tally});
}

static void lower_node(ww_lowering *l, const ww_flow *flow, uint32_t position) {
    const ww_flow_node *node = &flow->items[position];
    uint32_t tally = l->decoder->kernel->code->tally_count++;
    bool jumps = false;
    l->draft_at.items[position] = l->drafts.count;
    for (uint32_t i = node->first; i < node->end; i++) {
        begin_site(l, &l->body->instructions.items[i], tally);
        ww_lowering_site(l)->starts_block = i == node->first;
        jumps = ww_flow_is_jump(l->in);
        if (l->in->guard && !jumps)
            lower_guarded(l);
        else
            ww_lower_instruction(l);
    }
    /* A kernel's threads need not meet again in order to end. */
    bool ends = node->successors.count == 1 && node->successors.items[0] == flow->count - 1 &&
                l->routine->function->entry;
    if (ends || !node->successors.count)
        end_routine(l, tally);
    else if (jumps)
        end_with_jump(l, node, tally);
    else
        emit_goto(l, node->successors.items[0], tally);
    ww_last_draft(l)->jump->site_count = node->end - node->first;
}

static void describe_branch(const ww_flow *flow, uint32_t position, const uint32_t *site_at,
                            ww_site *branch) {
    const ww_flow_node *node = &flow->items[position];
    branch->conditional = true;
    for (size_t i = 0; node->loop_end && i < node->successors.count; i++)
        branch->leaves_loop |= node->successors.items[i] >= node->loop_end;
    branch->apart_first = site_at[branch->leaves_loop ? node->loop_first : position + 1];
    branch->apart_end =
        site_at[branch->leaves_loop ? node->loop_end : ww_flow_join(flow, position)];
}

static void describe_flow(ww_site *sites, const ww_flow *flow, const uint32_t *site_at) {
    for (uint32_t position = 0; position < flow->count; position++) {
        const ww_flow_node *node = &flow->items[position];
        for (uint32_t site = site_at[position]; site < site_at[position + 1]; site++) {
            sites[site].loop_first = site_at[node->loop_first];
            sites[site].loop_end = site_at[node->loop_end];
        }
        if (node->successors.count > 1)
            describe_branch(flow, position, site_at, &sites[site_at[position + 1] - 1]);
    }
}

static void count_mentions(ww_lowering *l, const ww_ptx_operand *operands, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        if (operands[i].kind == WW_OPERAND_REGISTER)
            l->mentions[operands[i].index]++;
        count_mentions(l, operands[i].items, operands[i].item_count);
    }
}

static void place_slots(ww_lowering *l, const ww_ptx_variables *variables, ww_local_slots *slots) {
    for (size_t i = 0; i < variables->count; i++)
        WW_PUSH(l->decoder->arena, slots, ww_local_slot_of(l, variables->items[i]));
}

static void prepare(ww_lowering *l) {
    const ww_ptx_body *body = l->body;
    ww_kernel *kernel = l->decoder->kernel;
    l->register_of = WW_NEW(&l->scratch, ww_reg, body->registers.count);
    l->mentions = WW_NEW(&l->scratch, uint32_t, body->registers.count);
    l->carry = ww_temporary(l, WW_CLASS_32); /* so no PTX register is number 0 */
    for (size_t i = 0; i < body->instructions.count; i++) {
        const ww_ptx_instruction *in = &body->instructions.items[i];
        count_mentions(l, in->operands, in->operand_count);
        count_mentions(l, in->guard, in->guard != NULL);
    }
    if (!l->routine->function->entry) {
        place_slots(l, &l->routine->function->parameters, &l->routine->parameters);
        place_slots(l, &l->routine->function->results, &l->routine->results);
        return;
    }
    kernel->location = body->location;
    for (size_t i = 0; i < body->variables.count; i++)
        if (body->variables.items[i]->space == WW_SPACE_LOCAL)
            kernel->local_bytes += body->variables.items[i]->size_bytes;
}

bool ww_decode_routine(ww_decoder *decoder, ww_routine *routine, ww_error *err) {
    ww_lowering l = {.decoder = decoder, .routine = routine, .site = WW_NO_SITE};
    if (!ww_ptx_body_of((ww_ptx_function *)routine->function, &l.body, err))
        return false;
    prepare(&l);
    ww_flow flow = ww_flow_of(&l.scratch, l.body);
    uint32_t *site_at = WW_NEW(&l.scratch, uint32_t, flow.count + 1);
    for (size_t i = 0; i < flow.count; i++)
        new_label(&l);
    for (uint32_t position = 0; position < flow.count; position++) {
        site_at[position] = decoder->kernel->sites.count;
        lower_node(&l, &flow, position);
    }
    site_at[flow.count] = decoder->kernel->sites.count;
    routine->local_bytes = ww_round_up(routine->local_bytes, 16);

    describe_flow(decoder->kernel->sites.items, &flow, site_at);
    ww_trace_dataflow(&l);
    ww_simplify(&l);
    ww_regroup(&l);
    bool packed = ww_pack_registers(&l);
    ww_arena_release(&l.scratch);
    return packed || ww_error_limit(err, routine->function->name, WW_LIMIT_LIVENESS_BYTES);
}

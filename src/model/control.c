/* What ptxas does with branches and loops: short branches become guards, the others may have to
 * bring their lanes together again, and small counted loops are unrolled further. */
#include "model/listing.h"

#include "base/bits.h"

enum {
    MOST_PREDICATED = 7, /* machine instructions on one side of a branch */
    MOST_UNROLLED = 40,  /* in the body of a loop */
    UNROLL = 4,
    UNROLL_SETUP = 7 /* the instructions that choose among the copies */
};

static bool can_be_guarded(const ww_listing *listing, uint32_t branch, uint32_t at) {
    const ww_machine_op *op = &listing->ops[at];
    const ww_record_instruction *it = &listing->code[at];
    if (op->part == WW_PART_JUMP && !ww_form_is(&listing->forms[at], "bra"))
        return false;
    return !op->branches && !op->retries && !op->combines && op->part != WW_PART_BARRIER &&
           op->part != WW_PART_SHUFFLE && !it->leaves_loop &&
           it->loop_first == listing->code[branch].loop_first &&
           it->loop_end == listing->code[branch].loop_end;
}

static bool only_returns(const ww_listing *listing, uint32_t at) {
    return at >= listing->count || ww_form_is(&listing->forms[at], "ret exit");
}

/* The sides of a branch are the basic blocks of the stretch where its lanes are apart. */
static bool is_short(const ww_listing *listing, uint32_t branch) {
    const ww_record_instruction *it = &listing->code[branch];
    double side = 0, all = 0;
    if (it->leaves_loop || it->apart_end <= branch || only_returns(listing, it->apart_end))
        return false;
    for (uint32_t at = it->apart_first; at < it->apart_end; at++) {
        double size =
            listing->ops[at].part == WW_PART_JUMP ? 0 : ww_machine_instructions(&listing->ops[at]);
        side = size + (listing->code[at].starts_block ? 0 : side);
        all += size;
        if (side > MOST_PREDICATED || all > 2 * MOST_PREDICATED ||
            !can_be_guarded(listing, branch, at))
            return false;
    }
    return true;
}

static void predicate(ww_listing *listing, uint32_t branch) {
    const ww_record_instruction *it = &listing->code[branch];
    for (uint32_t at = branch; at < it->apart_end; at++) {
        ww_machine_op *op = &listing->ops[at];
        op->issued_with = branch;
        if (op->part != WW_PART_JUMP)
            continue;
        op->predicated = true;
        op->count[WW_UNIT_CONTROL] = op->latency_cycles = 0;
    }
}

static void shape_branch(ww_listing *listing, uint32_t at) {
    const ww_record_instruction *it = &listing->code[at];
    if (listing->ops[at].predicated)
        return;
    if (is_short(listing, at))
        predicate(listing, at);
    else if (!it->leaves_loop && !only_returns(listing, it->apart_end) &&
             listing->values[it->operands.guard.number].varies)
        listing->ops[at].count[WW_UNIT_CONTROL] += 1.5F; /* neighbours share a point to meet at */
}

/* nvcc often follows a branch with a jump to where the other lanes go, or jumps to the loop that
 * comes next. ptxas lays the code out so that neither is needed. */
static void drop_jump(ww_listing *listing, uint32_t at) {
    const ww_record_instruction *next = &listing->code[WW_MIN(at + 1, listing->count - 1)];
    ww_machine_op *op = &listing->ops[at];
    if ((at && listing->code[at - 1].conditional && !listing->ops[at - 1].predicated) ||
        (next->loop_first == at + 1 && next->loop_end > at + 1)) {
        op->count[WW_UNIT_CONTROL] = op->latency_cycles = 0;
        op->predicated = true;
    }
}

/* `x = x + literal` */
static bool steps_by_literal(const ww_listing *listing, uint32_t at) {
    const ww_record_operands *operands = &listing->code[at].operands;
    if (!ww_form_is(&listing->forms[at], "add") || ww_form_is_float(&listing->forms[at]) ||
        operands->reads[1].number)
        return false;
    const ww_listed_value *source = &listing->values[operands->reads[0].number];
    return source->write_count > 1 && source->writer >= at &&
           ww_is_in_loop(&listing->code[at], source->writer);
}

/* A counter that steps by a literal, or a sum of one with what the loop does not change. */
static bool is_counter(const ww_listing *listing, const ww_record_instruction *loop,
                       ww_record_register tested) {
    uint32_t writer = listing->values[tested.number].writer;
    if (!tested.number || !ww_is_in_loop(loop, writer) || steps_by_literal(listing, writer))
        return true;
    const ww_record_operands *operands = &listing->code[writer].operands;
    for (uint32_t i = 0; i < operands->read_count; i++) {
        uint32_t from = listing->values[operands->reads[i].number].writer;
        if (operands->reads[i].number && ww_is_in_loop(loop, from) &&
            !steps_by_literal(listing, from))
            return false;
    }
    return ww_form_is(&listing->forms[writer], "add") &&
           listing->values[tested.number].write_count == 1;
}

static bool is_counted(const ww_listing *listing, uint32_t first) {
    const ww_record_instruction *loop = &listing->code[first];
    uint32_t guard = listing->code[loop->loop_end - 1].operands.guard.number;
    uint32_t test = listing->values[guard].writer;
    const ww_record_operands *tested = &listing->code[test].operands;
    return guard && ww_form_is(&listing->forms[test], "setp") &&
           is_counter(listing, loop, tested->reads[0]) &&
           is_counter(listing, loop, tested->reads[1]);
}

static bool is_small_and_straight(const ww_listing *listing, uint32_t first) {
    double size = 0;
    for (uint32_t at = first; at + 1 < listing->code[first].loop_end; at++) {
        const ww_machine_op *op = &listing->ops[at];
        size += ww_machine_instructions(op);
        if (size > MOST_UNROLLED || op->branches || op->part == WW_PART_BARRIER ||
            (op->part == WW_PART_JUMP && !op->predicated) || listing->code[at].stays_rolled)
            return false;
    }
    return true;
}

static void share_among_copies(ww_machine_op *op) {
    for (int unit = 0; unit < WW_UNITS; unit++)
        op->count[unit] /= UNROLL;
    op->movable /= UNROLL;
    op->latency_cycles /= UNROLL;
}

static void unroll(ww_listing *listing, uint32_t first) {
    uint32_t last = listing->code[first].loop_end - 1;
    uint32_t test = listing->values[listing->code[last].operands.guard.number].writer;
    const ww_record_operands *tested = &listing->code[test].operands;
    listing->ops[first].unroll = UNROLL;
    for (uint32_t at = first; at <= last; at++) {
        const ww_record_operands *operands = &listing->code[at].operands;
        bool feeds_test =
            operands->write_count && (operands->writes[0].number == tested->reads[0].number ||
                                      operands->writes[0].number == tested->reads[1].number);
        if (at == last || at == test || feeds_test || steps_by_literal(listing, at))
            share_among_copies(&listing->ops[at]);
    }
    if (first) {
        listing->ops[first - 1].count[WW_UNIT_INTEGER] += UNROLL_SETUP / 2.0F;
        listing->ops[first - 1].count[WW_UNIT_CONTROL] += UNROLL_SETUP / 2.0F;
    }
}

static bool sees_others(const ww_form *form) {
    if (ww_form_is(form, "mbarrier"))
        return ww_form_has(form, "try_wait") || ww_form_has(form, "test_wait");
    return ww_form_is(form, "ld") &&
           (ww_form_has(form, "volatile") || ww_form_has(form, "relaxed") ||
            ww_form_has(form, "acquire") || ww_form_has(form, "cg"));
}

/* Whether a value may differ from one trip to the next, as far as a few steps back show. */
static bool may_change(const ww_listing *listing, const ww_record_instruction *loop,
                       ww_record_register value, unsigned steps) {
    uint32_t writer = listing->values[value.number].writer;
    if (!value.number || !ww_is_in_loop(loop, writer))
        return false;
    const ww_record_operands *operands = &listing->code[writer].operands;
    bool changes = !steps || listing->ops[writer].part != WW_PART_PLAIN;
    for (uint32_t i = 0; !changes && i < operands->read_count; i++)
        changes = may_change(listing, loop, operands->reads[i], steps - 1);
    return changes;
}

/* A loop that writes nothing, and reads one place until another thread has written it. */
static bool polls(const ww_listing *listing, uint32_t first) {
    enum { STEPS_BACK = 5 };
    const ww_record_instruction *loop = &listing->code[first];
    bool watches = false;
    for (uint32_t at = first; at < loop->loop_end; at++) {
        ww_machine_part part = listing->ops[at].part;
        if (part == WW_PART_WRITE || part == WW_PART_UPDATE)
            return false;
        watches |= sees_others(&listing->forms[at]) &&
                   !may_change(listing, loop, listing->code[at].operands.reads[0], STEPS_BACK);
    }
    return watches && !is_counted(listing, first);
}

void ww_shape_control(ww_listing *listing) {
    for (uint32_t at = 0; at < listing->count; at++)
        if (listing->code[at].conditional)
            shape_branch(listing, at);
        else if (ww_form_is(&listing->forms[at], "bra"))
            drop_jump(listing, at);
    for (uint32_t at = 0; at < listing->count; at++) {
        const ww_record_instruction *it = &listing->code[at];
        if (it->loop_first != at || it->loop_end == at)
            continue;
        listing->ops[at].polls = polls(listing, at);
        if (is_counted(listing, at) && is_small_and_straight(listing, at))
            unroll(listing, at);
    }
}

/* What ptxas does to an instruction once it knows its operands and their readers: two that become
 * one, offsets that move into addresses, and expansions that a literal or a loop makes shorter. */
#include "model/listing.h"

#include "base/bits.h"
#include "base/map.h"

#include <string.h>

static void make_free(ww_machine_op *op) {
    memset(op->count, 0, sizeof op->count);
    op->latency_cycles = op->movable = op->doubled = 0;
}

static void make_simple(ww_listing *listing, uint32_t at, ww_unit unit, float count) {
    ww_machine_op *op = &listing->ops[at];
    make_free(op);
    op->count[unit] = count;
    op->latency_cycles = count * (float)listing->gpu->rates.alu_cycles;
    op->branches = false;
}

static bool has_literal(const ww_record_operands *operands) {
    for (uint32_t i = 0; i < operands->read_count; i++)
        if (!operands->reads[i].number)
            return true;
    return false;
}

/* The result of an instruction, when nothing else writes it; else NULL. */
static const ww_listed_value *sole_result(const ww_listing *listing, uint32_t at) {
    const ww_record_operands *operands = &listing->code[at].operands;
    const ww_listed_value *value = &listing->values[operands->writes[0].number];
    return operands->write_count == 1 && value->write_count == 1 ? value : NULL;
}

static bool is_read_only_by(const ww_listing *listing, uint32_t at, const char *opcodes) {
    const ww_listed_value *value = sole_result(listing, at);
    for (size_t i = 0; value && i < value->readers.count; i++)
        if (!ww_form_is(&listing->forms[value->readers.items[i]], opcodes))
            return false;
    return value != NULL;
}

/* Makes an instruction part of each of its readers, which become `count` instructions of a unit.
 * A reader takes in one neighbour at most. */
static bool fold_into_readers(ww_listing *listing, uint32_t at, const char *opcodes, ww_unit unit,
                              float count) {
    if (listing->ops[at].has_folded || !is_read_only_by(listing, at, opcodes))
        return false;
    const ww_listed_value *value = sole_result(listing, at);
    for (size_t i = 0; i < value->readers.count; i++) {
        uint32_t reader = value->readers.items[i];
        if (listing->ops[reader].has_folded ||
            (listing->code[reader].loop_first != listing->code[at].loop_first &&
             !ww_form_has(&listing->forms[at], "wide")))
            return false;
    }
    for (size_t i = 0; i < value->readers.count; i++) {
        make_simple(listing, value->readers.items[i], unit, count);
        listing->ops[value->readers.items[i]].doubled = listing->ops[at].doubled;
        listing->ops[value->readers.items[i]].has_folded = true;
    }
    make_free(&listing->ops[at]);
    return true;
}

static bool has_one_reader(const ww_listing *listing, uint32_t at) {
    const ww_listed_value *value = sole_result(listing, at);
    return value && value->readers.count == 1;
}

static void fold_float(ww_listing *listing, uint32_t at) {
    const ww_form *form = &listing->forms[at];
    if (!ww_form_is(form, "mul") || form->kind != 'f' || ww_form_has(form, "rn") ||
        !has_one_reader(listing, at) ||
        ww_form_has(&listing->forms[sole_result(listing, at)->readers.items[0]], "rn"))
        return;
    uint32_t reader = sole_result(listing, at)->readers.items[0];
    float latency_cycles = listing->ops[reader].latency_cycles;
    fold_into_readers(listing, at, "add sub", form->bits == 64 ? WW_UNIT_FP64 : WW_UNIT_FP32, 1);
    listing->ops[reader].latency_cycles = latency_cycles;
}

static bool is_invariant(const ww_listing *listing, uint32_t at, ww_record_register source) {
    return !ww_is_in_loop(&listing->code[at], listing->values[source.number].writer);
}

/* Whether an earlier division has made the reciprocal of the same divisor already. */
static bool shares_divisor(const ww_listing *listing, uint32_t at, ww_record_register divisor) {
    const ww_listed_value *value = &listing->values[divisor.number];
    for (size_t i = 0; value->write_count == 1 && value->readers.items[i] < at; i++)
        if (ww_form_is(&listing->forms[value->readers.items[i]], "div rem"))
            return true;
    return false;
}

static void fold_division(ww_listing *listing, uint32_t at) {
    const ww_record_instruction *it = &listing->code[at];
    ww_machine_op *op = &listing->ops[at];
    const ww_rates *rates = &listing->gpu->rates;
    ww_record_register divisor = it->operands.reads[1];
    if (it->operands.read_count < 2)
        return;
    if (ww_form_is_float(&listing->forms[at])) {
        if (!divisor.number && op->count[WW_UNIT_SPECIAL]) {
            op->count[WW_UNIT_SPECIAL]--;
            op->count[WW_UNIT_INTEGER]++;
        }
    } else if (!divisor.number) {
        make_simple(listing, at, WW_UNIT_MULTIPLY, listing->forms[at].bits == 64 ? 12 : 4);
    } else if (!op->branches &&
               (shares_divisor(listing, at, divisor) ||
                (it->loop_end > it->loop_first && is_invariant(listing, at, divisor)))) {
        op->count[WW_UNIT_SPECIAL] = 0;
        op->count[WW_UNIT_MULTIPLY] -= 2;
        op->count[WW_UNIT_INTEGER] -= 3;
        op->doubled--;
        op->latency_cycles -= (float)(3 * rates->special_cycles + 4 * rates->alu_cycles);
    }
}

static void fold_integer(ww_listing *listing, uint32_t at) {
    const ww_form *form = &listing->forms[at];
    bool literal = has_literal(&listing->code[at].operands);
    if (ww_form_is(form, "add") && literal &&
        is_read_only_by(listing, at, "ld ldu st atom red cp ldmatrix"))
        make_free(&listing->ops[at]);
    else if (ww_form_is(form, "mul") && form->bits < 64 && !ww_form_has(form, "hi"))
        fold_into_readers(listing, at, "add", WW_UNIT_MULTIPLY, 1);
    else if (ww_form_is(form, "shl") && literal)
        fold_into_readers(listing, at, "add", WW_UNIT_INTEGER, form->bits == 64 ? 2 : 1);
    else if (ww_form_is(form, "add sub neg") && form->bits < 64 && has_one_reader(listing, at))
        fold_into_readers(listing, at, "add sub", WW_UNIT_INTEGER, 1);
    else if (ww_form_is(form, "and or xor not") && form->kind != 'p' && has_one_reader(listing, at))
        fold_into_readers(listing, at, "and or xor not", WW_UNIT_INTEGER, form->bits == 64 ? 2 : 1);
}

/* A comparison can combine its result with another predicate. */
static void fold_predicate(ww_listing *listing, uint32_t at) {
    const ww_record_operands *operands = &listing->code[at].operands;
    for (uint32_t i = 0; i < operands->read_count; i++) {
        const ww_listed_value *source = &listing->values[operands->reads[i].number];
        if (source->readers.count == 1 && ww_form_is(&listing->forms[source->writer], "setp"))
            make_free(&listing->ops[at]);
    }
}

/* Most moves vanish when registers are allotted. Those that give a variable its first value, or
 * read a special register, stay. */
static void fold_move(ww_listing *listing, uint32_t at) {
    const ww_record_instruction *it = &listing->code[at];
    const ww_listed_value *result = &listing->values[it->operands.writes[0].number];
    if (it->symbol && it->symbol[0] == '%') {
        make_simple(listing, at, WW_UNIT_UNIFORM, 1);
        listing->ops[at].latency_cycles = (float)listing->gpu->rates.shuffle_cycles;
    } else if (it->symbol) {
        make_simple(listing, at, WW_UNIT_UNIFORM, 2);
    } else if (result->write_count > 1) {
        make_simple(listing, at, WW_UNIT_INTEGER, has_literal(&it->operands) ? 1 : 0.5F);
        listing->ops[at].movable = listing->ops[at].count[WW_UNIT_INTEGER];
    }
}

static void fold_atomic(ww_listing *listing, uint32_t at) {
    const ww_form *form = &listing->forms[at];
    const ww_record_operands *operands = &listing->code[at].operands;
    ww_machine_op *op = &listing->ops[at];
    bool exchanges = ww_form_has(form, "cas") || ww_form_has(form, "exch");
    bool wraps = ww_form_has(form, "inc") || ww_form_has(form, "dec");
    op->retries =
        ww_form_has(form, "shared") && !exchanges && (ww_form_is_float(form) || form->bits == 64);
    bool can_sum = form->bits == 32 || !listing->values[operands->reads[1].number].varies;
    op->combines = can_sum && !exchanges && !wraps && !op->retries && !ww_form_is_float(form) &&
                   !listing->values[operands->reads[0].number].varies;
    if (op->combines) {
        op->count[WW_UNIT_UNIFORM] += 3;
        op->count[WW_UNIT_INTEGER] += 2;
    }
}

/* Whether an earlier constant load of its basic block, not far back, is of the word next to it. */
static bool follows_its_pair(const ww_listing *listing, uint32_t at) {
    enum { REACH = 32 };
    const ww_record_operands *own = &listing->code[at].operands;
    for (uint32_t other = at;
         other > 0 && at - other < REACH && !listing->code[other--].starts_block;) {
        const ww_record_operands *its = &listing->code[other].operands;
        if (listing->ops[other].is_uniform && listing->ops[other].part != WW_PART_PLAIN &&
            own->write_count == 1 && its->write_count == 1 &&
            its->reads[0].number == own->reads[0].number && (its->offset ^ own->offset) == 4)
            return true;
    }
    return false;
}

/* A constant load does not go through L1. At a fixed address it is an operand of its reader. At one
 * that the warp shares, it is made once for the warp, and for two words. */
static void fold_constant_load(ww_listing *listing, uint32_t at) {
    uint32_t base = listing->code[at].operands.reads[0].number;
    ww_machine_op *op = &listing->ops[at];
    op->is_uniform = !listing->values[base].varies;
    bool paired = base && op->is_uniform && follows_its_pair(listing, at);
    make_simple(listing, at, WW_UNIT_UNIFORM, !base ? 0.5F : (float)!paired);
    op->part = base && !paired ? op->part : WW_PART_PLAIN;
}

/* Whether a source is a literal, directly or through a move. */
static bool literal_of(const ww_listing *listing, uint32_t at, uint32_t source, int64_t *bits) {
    const ww_record_operands *operands = &listing->code[at].operands;
    const ww_listed_value *value = &listing->values[operands->reads[source].number];
    if (!operands->reads[source].number) {
        *bits = operands->literals[source];
        return true;
    }
    *bits = listing->code[value->writer].operands.literals[0];
    return value->constant && ww_form_is(&listing->forms[value->writer], "mov");
}

/* An instruction has room for one literal of 32 bits, which for a double is its upper half. A
 * second float is kept in a register; any other double is put together again for each use. */
static void load_literals(ww_listing *listing, uint32_t at, ww_map *in_registers) {
    float *loads = &listing->ops[at].count[WW_UNIT_UNIFORM];
    unsigned literals = 0;
    for (uint32_t i = 0; i < WW_MIN(listing->code[at].operands.read_count, WW_RECORD_LITERALS);
         i++) {
        int64_t bits;
        if (!literal_of(listing, at, i, &bits))
            continue;
        if (listing->forms[at].bits == 64 && (uint32_t)bits) {
            *loads += 2;
        } else if (literals++ && !ww_map_get(in_registers, &bits, sizeof bits)) {
            ww_map_put(listing->arena, in_registers, &bits, sizeof bits, loads);
            *loads += 1;
        }
    }
}

static void fold(ww_listing *listing, uint32_t at) {
    const ww_form *form = &listing->forms[at];
    if (ww_form_is(form, "div rem"))
        fold_division(listing, at);
    else if (ww_form_is(form, "mov"))
        fold_move(listing, at);
    else if (ww_form_is(form, "atom red"))
        fold_atomic(listing, at);
    else if (ww_form_is(form, "ld") && ww_form_has(form, "const"))
        fold_constant_load(listing, at);
    else if (form->kind == 'p' && ww_form_is(form, "and or xor"))
        fold_predicate(listing, at);
    else if (ww_form_is_float(form))
        fold_float(listing, at);
    else
        fold_integer(listing, at);
}

void ww_fold_instructions(ww_listing *listing) {
    ww_map literals_in_registers = {0};
    for (uint32_t at = 0; at < listing->count; at++) {
        fold(listing, at);
        if (listing->forms[at].kind == 'f' && ww_form_is(&listing->forms[at], "add sub mul fma"))
            load_literals(listing, at, &literals_in_registers);
        ww_machine_op *op = &listing->ops[at];
        const ww_record_operands *operands = &listing->code[at].operands;
        if (operands->write_count && !listing->values[operands->writes[0].number].varies)
            op->movable = op->count[WW_UNIT_INTEGER]; /* or it runs once for the warp */
    }
    if (listing->count)
        listing->ops[0].count[WW_UNIT_UNIFORM] += 2; /* the stack pointer and a descriptor */
}

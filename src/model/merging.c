/* ptxas joins accesses to adjacent words of shared memory into one wide access, where it can prove
 * that the first is aligned. It knows where each variable lies, and follows the low bits of every
 * address through the arithmetic; so does this. */
#include "model/listing.h"

#include "base/bits.h"
#include "hardware/sizes.h"
#include "model/banks.h"

#include <string.h>

enum { MOST_MEMBERS = 8, REACH = 512 /* instructions */ };

/* A value is `residue` modulo `modulus`, a power of two up to WW_VECTOR_BYTES; 0 before it is set.
 */
typedef struct {
    uint8_t modulus, residue;
} low_bits;

static low_bits bits(unsigned modulus, uint64_t residue) {
    modulus = WW_MIN(modulus, WW_VECTOR_BYTES);
    return (low_bits){modulus, modulus ? residue % modulus : 0};
}

static unsigned factor_of(low_bits value) {
    return value.residue ? value.residue & -value.residue : value.modulus;
}

static low_bits sum(low_bits a, low_bits b) {
    return bits(WW_MIN(a.modulus, b.modulus), a.residue + b.residue);
}

static low_bits product(low_bits a, low_bits b) {
    return bits(WW_MIN(a.modulus * factor_of(b), b.modulus * factor_of(a)),
                (uint64_t)a.residue * b.residue);
}

static low_bits either(low_bits a, low_bits b) {
    if (!a.modulus || !b.modulus)
        return a.modulus ? a : b;
    unsigned modulus = WW_MIN(a.modulus, b.modulus);
    while (a.residue % modulus != b.residue % modulus)
        modulus /= 2;
    return bits(modulus, a.residue);
}

static low_bits source_bits(const low_bits *known, const ww_record_operands *operands, unsigned i) {
    uint32_t number = operands->reads[i].number;
    return number ? known[number] : bits(WW_VECTOR_BYTES, operands->literals[i]);
}

static low_bits result_bits(const low_bits *known, const ww_form *form,
                            const ww_record_operands *operands) {
    low_bits a = source_bits(known, operands, 0), b = source_bits(known, operands, 1);
    if (!operands->read_count || ww_form_is_float(form) || ww_form_has(form, "hi"))
        return bits(1, 0);
    if (ww_form_is(form, "mov cvt cvta"))
        return a;
    if (ww_form_is(form, "add sub"))
        return sum(a, form->opcode[0] == 'a' ? b : bits(b.modulus, -(uint64_t)b.residue));
    if (ww_form_is(form, "mul mad"))
        return sum(product(a, b), source_bits(known, operands, 2));
    if (ww_form_is(form, "shl") && !operands->reads[1].number)
        return product(a, bits(WW_VECTOR_BYTES, 1ULL << (operands->literals[1] & 63)));
    if (ww_form_is(form, "and") && a.modulus && b.modulus)
        return bits(WW_MAX(factor_of(a), factor_of(b)), 0);
    if (ww_form_is(form, "or xor"))
        return bits(WW_MIN(a.modulus, b.modulus),
                    form->opcode[0] == 'o' ? a.residue | b.residue : a.residue ^ b.residue);
    return ww_form_is(form, "selp") ? either(a, b) : bits(1, 0);
}

static const low_bits *follow_low_bits(const ww_listing *listing) {
    low_bits *known = WW_NEW(listing->arena, low_bits, listing->kernel->register_end + 1);
    bool changed = true;
    for (unsigned sweep = 0; changed; sweep++) {
        changed = false;
        for (uint32_t place = 0; place < listing->count; place++) {
            uint32_t at = ww_swept(listing, sweep, place);
            const ww_record_operands *operands = &listing->code[at].operands;
            low_bits result = result_bits(known, &listing->forms[at], operands);
            for (uint32_t i = 0; i < operands->write_count; i++) {
                low_bits *value = &known[operands->writes[i].number];
                low_bits joined = either(*value, result);
                changed |= joined.modulus != value->modulus;
                *value = joined;
            }
        }
    }
    return known;
}

static uint32_t width_of(const ww_form *form) {
    return form->bits / 8 * (ww_form_has(form, "v2") ? 2 : ww_form_has(form, "v4") ? 4 : 1);
}

static bool may_merge(const ww_listing *listing, uint32_t at) {
    const ww_form *form = &listing->forms[at];
    return !listing->ops[at].merged_bytes && ww_form_is(form, "ld st") &&
           ww_form_has(form, "shared") && !ww_form_has(form, "volatile") &&
           !listing->code[at].operands.guard.number && width_of(form) >= WW_WORD_BYTES;
}

/* An address as a register plus a number, seen through additions of literals. */
typedef struct {
    uint32_t base;
    int64_t offset;
} address;

static address address_of(const ww_listing *listing, uint32_t at) {
    const ww_record_operands *operands = &listing->code[at].operands;
    address found = {operands->reads[0].number, operands->offset + operands->literals[0]};
    for (uint32_t below = at; found.base && listing->values[found.base].write_count == 1;) {
        uint32_t writer = listing->values[found.base].writer;
        const ww_record_operands *from = &listing->code[writer].operands;
        if (writer >= below || !ww_form_is(&listing->forms[writer], "add") || from->reads[1].number)
            break;
        found = (address){from->reads[0].number, found.offset + from->literals[1]};
        below = writer;
    }
    return found;
}

/* Whether an access cannot move past this instruction to join another. */
static bool separates(const ww_listing *listing, uint32_t at, uint32_t access, address where) {
    const ww_machine_op *op = &listing->ops[at];
    const ww_record_operands *operands = &listing->code[at].operands;
    if (op->part == WW_PART_JUMP || op->part == WW_PART_FENCE || op->branches ||
        ww_form_is(&listing->forms[at], "bar barrier") || listing->code[at].starts_block ||
        (operands->write_count && where.base && operands->writes[0].number == where.base))
        return true;
    return op->part != WW_PART_PLAIN && op->part != listing->ops[access].part &&
           ww_form_has(&listing->forms[at], "shared") && address_of(listing, at).base != where.base;
}

/* Gathers the accesses from `first` on that lie in the same aligned `size_bytes`. Loads may
 * overlap, and may leave one word of four unused. */
static bool merge_run(ww_listing *listing, const low_bits *known, uint32_t first,
                      uint32_t size_bytes) {
    address where = address_of(listing, first);
    low_bits base = where.base ? known[where.base] : bits(WW_VECTOR_BYTES, 0);
    bool loads = listing->ops[first].part == WW_PART_READ;
    uint32_t members[MOST_MEMBERS], count = 0, words = 0;
    if (base.modulus < size_bytes || width_of(&listing->forms[first]) > size_bytes)
        return false;
    int64_t start = where.offset - (int64_t)((uint64_t)(base.residue + where.offset) % size_bytes);
    for (uint32_t at = first; at < WW_MIN(listing->count, first + REACH) && count < MOST_MEMBERS;
         at++) {
        if (at > first && separates(listing, at, first, where))
            break;
        if (listing->ops[at].part != listing->ops[first].part || !may_merge(listing, at))
            continue;
        address other = address_of(listing, at);
        uint64_t place = other.offset - start, width_bytes = width_of(&listing->forms[at]);
        if (other.base != where.base || place >= size_bytes || place + width_bytes > size_bytes)
            continue;
        uint32_t own_words = ((1U << width_bytes / WW_WORD_BYTES) - 1) << place / WW_WORD_BYTES;
        if (loads || !(words & own_words))
            members[count++] = at;
        words |= own_words;
    }
    uint32_t covered_bytes = __builtin_popcount(words) * WW_WORD_BYTES;
    if (count < 2 ||
        covered_bytes + (loads && size_bytes == WW_VECTOR_BYTES ? WW_WORD_BYTES : 0) < size_bytes)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        ww_machine_op *op = &listing->ops[members[i]];
        op->merged_bytes = size_bytes;
        op->merged_into = first;
        op->merged_count = count;
        op->count[WW_UNIT_MEMORY] /= (float)count;
    }
    return true;
}

void ww_merge_accesses(ww_listing *listing) {
    const low_bits *known = NULL;
    for (uint32_t at = 0; at < listing->count; at++) {
        if (!may_merge(listing, at))
            continue;
        known = known ? known : follow_low_bits(listing);
        if (!merge_run(listing, known, at, WW_VECTOR_BYTES))
            merge_run(listing, known, at, WW_VECTOR_BYTES / 2);
    }
}

/* A compare-and-swap loop loads and then swaps, which takes two passes, once for each lane that
 * shares an address; the later rounds have few lanes left, and few conflicts. */
static double retried_wavefronts(const ww_record_sample *sample) {
    uint32_t longest = 1;
    WW_EACH_BIT (lane, sample->warp.lanes) {
        uint32_t sharers = 0;
        WW_EACH_BIT (other, sample->warp.lanes)
            sharers += sample->addresses[other] == sample->addresses[lane];
        longest = WW_MAX(longest, sharers);
    }
    return 3.0 * (sample->cost + longest);
}

static void add_sample(const ww_machine_op *op, const ww_record_access *access,
                       const ww_record_sample *sample, double *wavefronts, double *ideal) {
    if (op->retries) {
        *wavefronts += retried_wavefronts(sample);
        *ideal += 3.0 * sample->ideal_cost;
        return;
    }
    uint64_t addresses[WW_RECORD_LANES] = {0};
    ww_bank_cost cost = {0};
    WW_EACH_BIT (lane, sample->warp.lanes)
        addresses[lane] = sample->addresses[lane] / op->merged_bytes * op->merged_bytes;
    ww_bank_cost_add(&cost, addresses, sample->warp.lanes, access->operation, op->merged_bytes);
    *wavefronts += (double)cost.wavefronts / op->merged_count;
    *ideal += (double)cost.conflict_free / op->merged_count;
}

void ww_machine_set_factors(const ww_machine_op *op, ww_record_access *access) {
    double wavefronts = 0, ideal = 0;
    access->cost_factor = access->ideal_factor = 1;
    if (access->space != WW_RECORD_SHARED || (!op->merged_bytes && !op->retries) ||
        !access->first.cost || !access->first.ideal_cost)
        return;
    add_sample(op, access, &access->first, &wavefronts, &ideal);
    add_sample(op, access, &access->worst, &wavefronts, &ideal);
    access->cost_factor = (float)(wavefronts / (access->first.cost + access->worst.cost));
    access->ideal_factor = (float)(ideal / (access->first.ideal_cost + access->worst.ideal_cost));
}

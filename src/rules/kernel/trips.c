/* A register is carried when a trip reads it before writing it. Its cycle is the instructions that
 * lead from the old value to the new one: additions of something fixed make it a counter, additions
 * or comparisons of anything else a sum, and all the rest a recurrence. */
#include "rules/kernel/trips.h"

#include "rules/kernel/access.h"
#include "rules/source/phrases.h"

#include <string.h>

enum { MAX_CARRIED = 64 };

/* Each carried register has a bit. */
typedef struct {
    const ww_outline *outline;
    const ww_loop *loop;
    uint32_t carried[MAX_CARRIED], count;
    bool too_many;
    bool ordered; /* it stores running sums, or to memory of the block or thread */
    uint64_t *from,
        *to;      /* by register: the old values that it has, and the new ones it goes into */
    bool *loaded; /* by register: it has a value that this loop loads */
    uint64_t sums, recurrences;
    /* Sets: the addresses that it writes in any way, and those and the arrays of its global stores.
     */
    ww_map written, stored, stored_arrays;
    ww_trips found;
} study;

static void note_carried(study *it, ww_record_register source, const bool *written,
                         const bool *ever) {
    if (!source.number || written[source.number] || !ever[source.number] || it->from[source.number])
        return;
    it->too_many |= it->count == MAX_CARRIED;
    if (it->too_many)
        return;
    it->from[source.number] = it->to[source.number] = 1ULL << it->count;
    it->carried[it->count++] = source.number;
}

static void find_carried(study *it, ww_arena *arena, size_t registers) {
    bool *written = WW_NEW(arena, bool, registers), *ever = WW_NEW(arena, bool, registers);
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t at = it->loop->first; at < it->loop->end; at++) {
            const ww_record_operands *operands = &it->outline->code[at].operands;
            for (uint32_t i = 0; pass && i < operands->read_count; i++)
                note_carried(it, operands->reads[i], written, ever);
            for (uint32_t i = 0; i < operands->write_count; i++)
                (pass ? written : ever)[operands->writes[i].number] = true;
        }
}

static uint64_t old_values_in(const study *it, uint32_t at) {
    const ww_record_operands *operands = &it->outline->code[at].operands;
    uint64_t bits = it->from[operands->guard.number];
    for (uint32_t i = 0; i < operands->read_count; i++)
        bits |= it->from[operands->reads[i].number];
    return bits;
}

static bool has_loaded_value(const study *it, uint32_t at) {
    const ww_record_operands *operands = &it->outline->code[at].operands;
    bool loaded = it->loaded[operands->guard.number];
    for (uint32_t i = 0; i < operands->read_count; i++)
        loaded |= it->loaded[operands->reads[i].number];
    return loaded;
}

static uint64_t new_values_from(const study *it, uint32_t at) {
    const ww_record_operands *operands = &it->outline->code[at].operands;
    uint64_t bits = 0;
    for (uint32_t i = 0; i < operands->write_count; i++)
        bits |= it->to[operands->writes[i].number];
    return bits;
}

typedef struct {
    int64_t base, offset;
} address_key;

static address_key address_of(const study *it, uint32_t at) {
    const ww_record_operands *operands = &it->outline->code[at].operands;
    return (address_key){operands->reads[0].number, operands->offset};
}

static uint64_t array_of(const study *it, uint32_t at) {
    return ww_origin_of(it->outline, it->outline->code[at].operands.reads[0]).parameters;
}

static void find_writes(study *it, ww_arena *arena) {
    for (uint32_t at = it->loop->first; at < it->loop->end; at++) {
        address_key address = address_of(it, at);
        uint64_t array = array_of(it, at);
        if (it->outline->spaces[at] && !ww_opcode_is(it->outline, at, "ld ldu"))
            ww_map_put(arena, &it->written, &address, sizeof address, it);
        if (!ww_stores_to(it->outline, at, WW_RECORD_GLOBAL))
            continue;
        ww_map_put(arena, &it->stored, &address, sizeof address, it);
        ww_map_put(arena, &it->stored_arrays, &array, sizeof array, it);
    }
}

/* A bound such as `starts[row + 1]` is loaded again in each trip only because a store might alias
 * it. */
static bool reloads_a_constant(const study *it, uint32_t load) {
    const ww_outline *outline = it->outline;
    const ww_listed_value *address =
        &outline->listing.values[outline->code[load].operands.reads[0].number];
    if (!ww_loads_from(outline, load, WW_RECORD_GLOBAL) ||
        ww_is_ordered(outline->code[load].spelling) || address->write_count != 1 ||
        address->writer >= it->loop->first)
        return false;
    address_key key = address_of(it, load);
    return !ww_map_get(&it->written, &key, sizeof key);
}

/* Twice each way, for the inner loops. */
static void trace(study *it) {
    const ww_record_instruction *code = it->outline->code;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t at = it->loop->first; at < it->loop->end; at++)
            for (uint32_t i = 0; i < code[at].operands.write_count; i++) {
                uint32_t result = code[at].operands.writes[i].number;
                it->from[result] |= old_values_in(it, at);
                it->loaded[result] |= (it->outline->spaces[at] && !reloads_a_constant(it, at)) ||
                                      has_loaded_value(it, at);
            }
        for (uint32_t at = it->loop->end; at-- > it->loop->first;)
            for (uint32_t i = 0; i < code[at].operands.read_count; i++)
                if (code[at].operands.reads[i].number)
                    it->to[code[at].operands.reads[i].number] |= new_values_from(it, at);
    }
}

/* Whether the old value goes in once, and as a term. */
static bool accumulates(const study *it, uint32_t at, uint64_t bit) {
    const ww_record_register *reads = it->outline->code[at].operands.reads;
    bool first = it->from[reads[0].number] & bit, second = it->from[reads[1].number] & bit;
    if (ww_opcode_is(it->outline, at, "fma mad"))
        return !first && !second;
    return ww_opcode_is(it->outline, at, "add sub min max and or xor") && first != second;
}

static void judge_link(study *it, uint32_t at, uint64_t bit) {
    const ww_outline *outline = it->outline;
    const ww_record_operands *operands = &outline->code[at].operands;
    bool plain = !has_loaded_value(it, at) && old_values_in(it, at) == bit &&
                 !ww_form_is_float(&outline->listing.forms[at]);
    if (ww_opcode_is(outline, at, "mov cvt selp setp"))
        return;
    if (plain && ww_opcode_is(outline, at, "add sub") && accumulates(it, at, bit)) {
        ww_record_register step = operands->reads[(it->from[operands->reads[0].number] & bit) != 0];
        it->found.step_kinds |= ww_origin_of(outline, step).kinds;
    } else if (accumulates(it, at, bit)) {
        it->sums |= bit;
        it->found.sums_items |= old_values_in(it, at) != bit;
        WW_PUSH(outline->check->arena, &it->found.sums, at);
    } else {
        it->recurrences |= bit;
        it->found.scales_counter |= plain && ww_opcode_is(outline, at, "shl shr");
    }
}

static void judge_cycles(study *it) {
    for (uint32_t at = it->loop->first; at < it->loop->end; at++)
        for (uint64_t bits = old_values_in(it, at) & new_values_from(it, at); bits;
             bits &= bits - 1)
            judge_link(it, at, bits & -bits);
    for (uint32_t i = 0; i < it->count; i++)
        if (it->loaded[it->carried[i]] && !(it->recurrences >> i & 1))
            it->sums |= 1ULL << i;
}

/* Whether the loop stores to the array of this load, and not just where it reads. */
static bool may_read_other_trips(const study *it, uint32_t load) {
    address_key address = address_of(it, load);
    uint64_t array = array_of(it, load);
    return !ww_map_get(&it->stored, &address, sizeof address) &&
           ww_map_get(&it->stored_arrays, &array, sizeof array);
}

static void judge_uses(study *it, uint32_t at) {
    const ww_outline *outline = it->outline;
    const ww_record_instruction *instruction = &outline->code[at];
    uint64_t computed = it->sums | it->recurrences;
    uint64_t address = it->from[instruction->operands.reads[0].number];
    if (instruction->leaves_loop && instruction->loop_first == it->loop->first)
        it->found.steers_by_data |= (old_values_in(it, at) & computed) || has_loaded_value(it, at);
    if (!outline->spaces[at])
        return;
    it->found.steers_by_data |= (address & computed) != 0;
    it->found.reads_table |= address && !ww_touches(outline, at, WW_RECORD_GLOBAL);
    if (ww_loads_from(outline, at, WW_RECORD_GLOBAL)) {
        it->found.reads_items |= address != 0;
        it->found.reads_own_stores |= may_read_other_trips(it, at);
    } else if (ww_touches(outline, at, WW_RECORD_GLOBAL) && address) {
        it->found.writes_items = true;
        it->ordered |= (old_values_in(it, at) & it->sums) != 0; /* a running sum */
    }
    it->ordered |=
        ww_stores_to(outline, at, WW_RECORD_SHARED) || ww_stores_to(outline, at, WW_RECORD_LOCAL);
}

static ww_trips study_loop(const ww_outline *outline, const ww_loop *loop) {
    ww_arena scratch = {0};
    size_t registers = outline->kernel->code->register_end + 1;
    study it = {.outline = outline,
                .loop = loop,
                .from = WW_NEW(&scratch, uint64_t, registers),
                .to = WW_NEW(&scratch, uint64_t, registers),
                .loaded = WW_NEW(&scratch, bool, registers),
                .found.bound = ww_origin_of_sources(outline, loop->exit)};
    find_carried(&it, &scratch, registers);
    find_writes(&it, &scratch);
    trace(&it);
    judge_cycles(&it);
    for (uint32_t at = loop->first; at < loop->end; at++)
        judge_uses(&it, at);
    it.found.independent = !it.too_many && !it.recurrences && !it.found.steers_by_data &&
                           !it.ordered && !it.found.reads_own_stores;
    ww_arena_release(&scratch);
    return it.found;
}

ww_trips ww_trips_of(const ww_outline *outline, const ww_loop *loop) {
    ww_check *check = outline->check;
    const uintptr_t key[] = {(uintptr_t)outline, loop->first, loop->end, loop->exit};
    ww_trips *known = ww_map_get(&check->trips, key, sizeof key);
    if (!known) {
        ww_map_put(check->arena, &check->trips, key, sizeof key,
                   known = WW_NEW(check->arena, ww_trips, 1));
        *known = study_loop(outline, loop);
    }
    return *known;
}

ww_location ww_loop_location(const ww_outline *outline, const ww_loop *loop) {
    ww_location at = ww_place_of(outline, loop->exit);
    ww_phrase_find_call(outline->check->sources, &at, "for while");
    return at;
}

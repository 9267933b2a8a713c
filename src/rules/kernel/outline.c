/* PTX is nearly in single-assignment form, so the origins of values are found for registers as a
 * whole, with no regard to control flow. */
#include "rules/kernel/outline.h"

#include "base/bits.h"
#include "base/text.h"
#include "rules/kernel/access.h"

#include <string.h>

enum { MAX_COPY_CHAIN = 8, MAX_PARAMETERS = 64 };

static ww_origin joined(ww_origin a, ww_origin b) {
    return (ww_origin){a.kinds | b.kinds, a.parameters | b.parameters};
}

bool ww_is_users_text(const ww_outline *outline, uint32_t at) {
    const ww_record_place *place = outline->code[at].place;
    return ww_instruction_is_users(outline->kernel, at) && ww_user_place(place) == place;
}

ww_origin ww_origin_of_sources(const ww_outline *outline, uint32_t at) {
    const ww_record_operands *operands = &outline->code[at].operands;
    ww_origin origin = ww_origin_of(outline, operands->guard);
    for (uint32_t i = 0; i < operands->read_count; i++)
        origin = joined(origin, ww_origin_of(outline, operands->reads[i]));
    return origin;
}

static uint32_t kind_of_special(const char *name) {
    return ww_starts_with(name, "%ctaid")                                  ? WW_FROM_BLOCK
           : ww_starts_with(name, "%ntid")                                 ? WW_FROM_BLOCK_SIZE
           : ww_starts_with(name, "%nctaid")                               ? WW_FROM_GRID_SIZE
           : ww_starts_with(name, "%tid") || ww_starts_with(name, "%lane") ? WW_FROM_THREAD
                                                                           : WW_FROM_DATA;
}

/* A function's parameter may be anything. */
static ww_origin origin_of_parameter(const ww_outline *outline, uint32_t at) {
    int number = ww_parameter_of(outline->kernel, at);
    if (number < 0)
        return (ww_origin){.kinds = WW_FROM_DATA | WW_FROM_THREAD};
    return (ww_origin){WW_FROM_PARAMETER, number < MAX_PARAMETERS ? 1ULL << number : 0};
}

static ww_origin origin_of_result(const ww_outline *outline, uint32_t at) {
    const ww_form *form = &outline->listing.forms[at];
    const char *symbol = outline->code[at].symbol;
    ww_origin sources = ww_origin_of_sources(outline, at);
    if (symbol && symbol[0] == '%')
        return (ww_origin){.kinds = kind_of_special(symbol)};
    if (ww_form_is(form, "ld") && ww_form_has(form, "param"))
        return origin_of_parameter(outline, at);
    if (ww_form_is(form, "ld") && ww_form_has(form, "const") && !(sources.kinds & WW_FROM_WHERE))
        return (ww_origin){.kinds = sources.kinds | WW_FROM_PARAMETER};
    if (ww_form_is(form, "ld ldu atom tex tld4 suld ldmatrix wmma"))
        return (ww_origin){.kinds = WW_FROM_DATA | (sources.kinds & WW_FROM_WHERE)};
    return sources;
}

static bool spread_origins(ww_outline *outline, unsigned sweep) {
    bool changed = false;
    for (uint32_t place = 0; place < outline->count; place++) {
        uint32_t at = ww_swept(&outline->listing, sweep, place);
        const ww_record_operands *operands = &outline->code[at].operands;
        ww_origin result = operands->write_count ? origin_of_result(outline, at) : (ww_origin){0};
        for (uint32_t i = 0; i < operands->write_count; i++) {
            ww_origin *known = &outline->origins[operands->writes[i].number];
            if (outline->listing.values[operands->writes[i].number].write_count > 1)
                result.kinds |= WW_FROM_SEVERAL;
            changed |= (result.kinds & ~known->kinds) || (result.parameters & ~known->parameters);
            *known = joined(*known, result);
        }
        outline->kinds |= result.kinds;
    }
    return changed;
}

/* Every kind of instruction that does the loop's work stands there a multiple of this often. */
static uint32_t copies_in(const ww_outline *outline, const ww_loop *loop) {
    ww_map counts = {0};
    WW_VEC(uint32_t *) kinds = {0};
    ww_arena *arena = outline->check->arena;
    for (uint32_t at = loop->first; at < loop->end; at++) {
        const char *spelling = outline->code[at].spelling;
        bool works = outline->spaces[at] || ww_form_is_float(&outline->listing.forms[at]);
        if (!works || !ww_ran(outline, at) || ww_opcode_is(outline, at, "mov"))
            continue;
        uint32_t *count = ww_map_get(&counts, spelling, strlen(spelling));
        if (!count) {
            count = WW_NEW(arena, uint32_t, 1);
            ww_map_put(arena, &counts, spelling, strlen(spelling), count);
            WW_PUSH(arena, &kinds, count);
        }
        ++*count;
    }
    uint32_t copies = 0;
    for (size_t i = 0; i < kinds.count; i++)
        copies = ww_common_divisor(*kinds.items[i], copies);
    return copies && loop->innermost ? copies : 1;
}

static ww_loop loop_at(const ww_outline *outline, uint32_t first, uint32_t outer_end) {
    ww_loop loop = {.first = first,
                    .end = outline->code[first].loop_end,
                    .exit = first,
                    .outermost = first >= outer_end,
                    .innermost = true};
    for (uint32_t at = first; at < loop.end; at++) {
        bool own = outline->code[at].loop_first == first;
        loop.innermost &= own || !ww_ran(outline, at);
        loop.exit = own && outline->code[at].leaves_loop ? at : loop.exit;
    }
    uint32_t entry = first;
    while (entry > 0 && !ww_ran(outline, --entry))
        continue;
    if (ww_ran(outline, entry))
        loop.trips = (double)outline->tallies[first].threads / outline->tallies[entry].threads;
    loop.copies = copies_in(outline, &loop);
    return loop;
}

static void find_loops(ww_outline *outline) {
    uint32_t outer_end = 0;
    for (uint32_t at = 0; at < outline->count; at++) {
        if (outline->code[at].loop_first != at || outline->code[at].loop_end <= at)
            continue;
        WW_PUSH(outline->check->arena, &outline->loops, loop_at(outline, at, outer_end));
        outer_end = WW_MAX(outer_end, outline->code[at].loop_end);
    }
}

static const ww_outline *make_outline(ww_check *check, const ww_run_kernel *kernel) {
    const ww_workload *work = ww_main_workload(check, kernel);
    if (!work)
        return NULL;
    ww_outline *outline = WW_NEW(check->arena, ww_outline, 1);
    *outline =
        (ww_outline){.check = check,
                     .kernel = kernel,
                     .shape = ww_main_shape(kernel),
                     .work = work,
                     .code = kernel->instructions,
                     .tallies = kernel->tallies,
                     .count = kernel->instruction_count,
                     .listing = ww_listing_of(check->arena, NULL, kernel->code),
                     .origins = WW_NEW(check->arena, ww_origin, kernel->code->register_end + 1),
                     .spaces = WW_NEW(check->arena, uint8_t, kernel->instruction_count)};
    for (size_t i = 0; i < kernel->accesses.count; i++) {
        const ww_record_access *access = &kernel->accesses.items[i]->is;
        outline->spaces[access->instruction] |= 1U << access->space;
    }
    for (unsigned sweep = 0; spread_origins(outline, sweep); sweep++)
        continue;
    find_loops(outline);
    return outline;
}

const ww_outline *ww_outline_of(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_map_get(&check->outlines, (const void *)&kernel, sizeof(void *));
    if (!outline && (outline = make_outline(check, kernel)))
        ww_map_put(check->arena, &check->outlines, (const void *)&kernel, sizeof(void *),
                   (void *)outline);
    return outline;
}

uint32_t ww_writer_of(const ww_outline *outline, ww_record_register source) {
    uint32_t writer = WW_RECORD_NO_INSTRUCTION;
    for (int i = 0; i < MAX_COPY_CHAIN && outline->listing.values[source.number].write_count; i++) {
        writer = outline->listing.values[source.number].writer;
        if (!ww_opcode_is(outline, writer, "mov") || outline->code[writer].operands.read_count != 1)
            break;
        source = outline->code[writer].operands.reads[0];
    }
    return writer;
}

bool ww_literal_at(const ww_outline *outline, uint32_t at, uint32_t source, int64_t *bits) {
    const ww_record_operands *operands = &outline->code[at].operands;
    if (source >= WW_MIN(operands->read_count, WW_RECORD_LITERALS))
        return false;
    const ww_listed_value *value = &outline->listing.values[operands->reads[source].number];
    if (operands->reads[source].number) {
        operands = &outline->code[value->writer].operands;
        source = 0;
        if (value->write_count != 1 || !ww_opcode_is(outline, value->writer, "mov") ||
            operands->read_count != 1 || operands->reads[0].number)
            return false;
    }
    *bits = operands->literals[source];
    return true;
}

static bool has_members(const ww_outline *outline, int parameter) {
    for (uint32_t at = 0; at < outline->count; at++)
        if (ww_parameter_of(outline->kernel, at) == parameter &&
            (outline->code[at].operands.offset || outline->code[at].operands.write_count > 1))
            return true;
    return false;
}

const char *ww_parameter_name(const ww_outline *outline, ww_origin origin, uint32_t at) {
    if (__builtin_popcountll(origin.parameters) != 1)
        return NULL;
    int number = __builtin_ctzll(origin.parameters);
    const char *name = ww_parameter_as_written(outline->check, outline->kernel, number);
    const char *member =
        ww_source_member_value(outline->check->sources, ww_place_of(outline, at), name);
    return member || has_members(outline, number) ? member : name;
}

bool ww_runs_part(const ww_outline *outline, uint32_t first, uint32_t end, ww_machine_part part) {
    for (uint32_t at = first; at < end; at++)
        if (ww_ran(outline, at) && outline->work->items[at].op.part == part)
            return true;
    return false;
}

bool ww_runs_access(const ww_outline *outline, uint32_t first, uint32_t end,
                    ww_record_space space) {
    for (uint32_t at = first; at < end; at++)
        if (ww_touches(outline, at, space))
            return true;
    return false;
}

bool ww_threads_cooperate(const ww_outline *outline) {
    return ww_runs_part(outline, 0, outline->count, WW_PART_BARRIER) ||
           ww_runs_access(outline, 0, outline->count, WW_RECORD_SHARED);
}

double ww_share_of_issue(const ww_outline *outline, const double *part_of_each) {
    double part = 0, all = 0;
    for (uint32_t at = 0; at < outline->count; at++) {
        const ww_work_item *item = &outline->work->items[at];
        all += item->warps * ww_machine_instructions(&item->op);
        part += item->warps * ww_machine_instructions(&item->op) * part_of_each[at];
    }
    return all > 0 ? part / all : 0;
}

bool *ww_address_work(const ww_outline *outline, const bool *chosen,
                      bool (*is_start)(const ww_outline *outline, uint32_t at)) {
    bool *work = WW_NEW(outline->check->arena, bool, outline->count);
    for (uint32_t at = outline->count; at-- > 0;) {
        const ww_record_operands *operands = &outline->code[at].operands;
        const ww_listed_value *value = &outline->listing.values[operands->writes[0].number];
        size_t serving = 0;
        if (!operands->write_count || outline->spaces[at] || value->write_count > 1)
            continue;
        for (size_t i = 0; i < value->readers.count; i++) {
            uint32_t reader = value->readers.items[i];
            serving += chosen[reader] || (work[reader] && !(is_start && is_start(outline, reader)));
        }
        work[at] =
            serving && (serving == value->readers.count || (is_start && is_start(outline, at)));
    }
    return work;
}

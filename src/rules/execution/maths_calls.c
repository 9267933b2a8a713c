/* The inlined code has no name, so a function is known by the literals of its polynomials. Where
 * another toolkit has other literals, the call is simply not found. */
#include "rules/execution/maths_calls.h"

#include "base/bits.h"
#include "base/text.h"
#include "model/execution_changes.h"

#include <math.h>
#include <string.h>

enum { LONGEST_INSTRUCTIONS = 200, LARGEST_EXPONENT = 8 };

static const char POW_ROUTINE[] = "__internal_accurate_pow";

/* The last row is known by the routine that it calls. */
static const ww_maths_function FUNCTIONS[] = {
    {"expf exp", false, {3, 1, 1}, 0x3BBB989D, 0x32A57060, 0, 4, 0},
    {"exp10f exp10", false, {3, 1, 1}, 0x3C57FA62, 0x33979A37, 0, 4, 0},
    {"sinf cosf sincosf sin cos sincos", false, {1, 0, 1}, 0x3F22F983, 0xBE2AAAA8, 0, 7, 0},
    {"tanf tan", false, {4, 1, 3}, 0x3F22F983, 0x3A00B43C, 0, 6, 0},
    {"logf log10f log log10", false, {3, 1, 1}, 0x4B000000, 0x3EAAAA78, 1, 10, 0},
    {"log2f log2", false, {2, 1, 1}, 0x4B000000, 0xBF38AA3B, 1, 10, 0},
    {"tanhf tanh", false, {0, 0, 1}, 0x4038AA3B, 0x3F19999A, 1, 1, 0},
    {"powf pow", false, {5, 2, 2}, 0x4B800000, 0x43180000, 6, 20, 1},
    {"exp", true, {6, 1, 1}, 0x3FF71547652B82FE, 0x4086232B, 0, 1, 0},
    {"log log2 log10", true, {15, 9, 0}, 0x4350000000000000, 0x3C7ABC9E3B39803F, 2, 2, 0},
    {"sin cos sincos", true, {12, 13, 1}, 0x3FE45F306DC9C883, 0x3DE5DB65F9785EBA, 3, 17, 0},
    {"tanh", true, {9, 5, 2}, 0x3FE4F92224DD2F1A, 0x3FE4F92224DD2F1A, 1, 1, 0},
    {"pow", true, {40, 24, 4}, 0, 0, 4, 18, 2}};

static bool calls_pow(const ww_outline *outline, uint32_t at) {
    const char *symbol = outline->code[at].symbol;
    return symbol && strcmp(symbol, POW_ROUTINE) == 0;
}

static bool has_mark(const ww_outline *outline, uint32_t at, uint64_t mark) {
    int64_t bits;
    if (!mark)
        return calls_pow(outline, at);
    if (!ww_form_is_float(&outline->listing.forms[at]) || ww_opcode_is(outline, at, "mov"))
        return false;
    for (uint32_t i = 0; i < WW_RECORD_LITERALS; i++)
        if (ww_literal_at(outline, at, i, &bits) && (uint64_t)bits == mark)
            return true;
    return false;
}

/* nvcc drops the caller from some of the places in a header. */
static bool is_on_line_of(const ww_outline *outline, uint32_t at, uint32_t other) {
    const ww_record_place *place = ww_user_place(outline->code[at].place);
    return !place || !place->line ||
           ww_same_line(ww_location_of(place), ww_place_of(outline, other));
}

static bool counts(const ww_outline *outline, uint32_t at) {
    return !ww_opcode_is(outline, at, "mov");
}

/* The sine and cosine of one angle share an opening, so the second has none of its own. */
static uint32_t find_first(const ww_outline *outline, const ww_maths_function *function,
                           uint32_t closing, uint32_t floor) {
    uint32_t first = closing;
    while (first > floor && closing - first < LONGEST_INSTRUCTIONS &&
           !has_mark(outline, first, function->opening))
        first--;
    if (first > floor && !has_mark(outline, first, function->opening))
        return closing;
    for (uint32_t left = function->lead; left && first > floor;)
        left -= counts(outline, --first);
    return first;
}

/* What a branch of the function skips is part of it, and of no fixed length. */
static uint32_t find_end(const ww_outline *outline, const ww_maths_function *function,
                         uint32_t closing) {
    uint32_t end = closing + 1, skipped_to = 0, left = function->tail, branches = 0;
    for (; end < outline->count && (left || end < skipped_to); end++) {
        const ww_record_instruction *it = &outline->code[end];
        if (end - closing > LONGEST_INSTRUCTIONS || it->leaves_loop)
            break;
        if (end >= skipped_to)
            left = it->conditional && ++branches == function->branches
                       ? 0
                       : left - counts(outline, end);
        if (it->conditional && is_on_line_of(outline, end, closing))
            skipped_to = WW_MAX(skipped_to, it->apart_end);
    }
    return end;
}

/* The tables of the trigonometric functions are read as global data that no one writes. */
static bool can_belong(const ww_outline *outline, uint32_t at, uint32_t closing) {
    if (!is_on_line_of(outline, at, closing))
        return false;
    if (!outline->spaces[at] || ww_touches(outline, at, WW_RECORD_LOCAL))
        return true;
    return ww_form_has(&outline->listing.forms[at], "nc") &&
           !ww_origin_of(outline, outline->code[at].operands.reads[0]).parameters;
}

static double value_of(const ww_form *form, int64_t bits) {
    union {
        int64_t bits;
        double wide;
        float narrow;
    } value = {bits};
    return form->bits == 64 ? value.wide : value.narrow;
}

/* powf multiplies a logarithm by the exponent; pow adds its two arguments to look for a NaN. */
static double simple_exponent(const ww_outline *outline, const ww_maths_call *call) {
    bool wide = call->function->is_double;
    int64_t bits;
    for (uint32_t at = wide ? call->anchor : call->first; at < (wide ? call->end : call->anchor);
         at++) {
        const ww_form *form = &outline->listing.forms[at];
        bool fits = strcmp(form->spelling, wide ? "add.f64" : "mul.rn.f32") == 0;
        bool literal = fits && ww_literal_at(outline, at, 1, &bits);
        if (fits && !literal && wide)
            return 0;
        if (!literal)
            continue;
        double exponent = value_of(form, bits);
        bool simple = fabs(exponent) <= LARGEST_EXPONENT && 2 * exponent == round(2 * exponent);
        return simple ? exponent : 0;
    }
    return 0;
}

static void add_call(const ww_outline *outline, ww_maths_calls *all,
                     const ww_maths_function *function, uint32_t closing) {
    uint32_t floor = all->calls.count ? all->calls.items[all->calls.count - 1]->end : 0;
    ww_maths_call *call = WW_NEW(outline->check->arena, ww_maths_call, 1);
    *call = (ww_maths_call){.function = function,
                            .first = find_first(outline, function, closing, floor),
                            .end = find_end(outline, function, closing),
                            .anchor = closing};
    if (ww_starts_with(function->names, "pow"))
        call->exponent = simple_exponent(outline, call);
    for (uint32_t at = call->first; at < call->end; at++)
        if (can_belong(outline, at, closing))
            all->call_of[at] = call;
    WW_PUSH(outline->check->arena, &all->calls, call);
}

ww_maths_calls ww_maths_calls_of(const ww_outline *outline) {
    ww_maths_calls all = {.call_of =
                              WW_NEW(outline->check->arena, const ww_maths_call *, outline->count)};
    for (uint32_t at = 0; at < outline->count; at++)
        for (size_t i = 0; i < WW_COUNT_OF(FUNCTIONS) && !all.call_of[at]; i++)
            if (ww_ran(outline, at) && has_mark(outline, at, FUNCTIONS[i].closing) &&
                strcmp(outline->code[at].function, POW_ROUTINE) != 0)
                add_call(outline, &all, &FUNCTIONS[i], at);
    return all;
}

/* The routine is shared by all its callers. */
static void leave_pow_routine(ww_workload *workload, double calls) {
    const ww_record_instruction *code = workload->kernel->instructions;
    uint32_t first = 0;
    while (first < workload->item_count && strcmp(code[first].function, POW_ROUTINE) != 0)
        first++;
    uint32_t end = first;
    while (end < workload->item_count && strcmp(code[end].function, POW_ROUTINE) == 0)
        end++;
    if (end > first && workload->items[first].warps > 0)
        ww_workload_repeat(workload, first, end, fmax(0, 1 - calls / workload->items[first].warps));
}

void ww_maths_replace(ww_workload *workload, const ww_maths_calls *all, const ww_maths_call *call,
                      ww_maths_cost cost) {
    if (!call->function->closing)
        leave_pow_routine(workload, workload->items[call->anchor].warps);
    for (uint32_t at = call->first; at < call->end; at++)
        if (all->call_of[at] == call)
            ww_workload_drop(workload, at);
    ww_workload_append(workload, call->anchor, "fma.rn.f32", cost.fp32);
    ww_workload_append(workload, call->anchor, "selp.b32", cost.integer);
    ww_workload_append(workload, call->anchor, "ex2.approx.ftz.f32", cost.special);
}

bool ww_is_double_work(const ww_outline *outline, uint32_t at) {
    const ww_form *form = &outline->listing.forms[at];
    return strstr(form->spelling, ".f64") && !ww_form_is(form, "ld ldu st mov atom red mma wmma");
}

/* From sm_100 on, an access has no type: what is done with its value tells. */
static bool moves_doubles(const ww_outline *outline, uint32_t at) {
    const ww_record_operands *operands = &outline->code[at].operands;
    if (strstr(outline->code[at].spelling, ".f64"))
        return true;
    if (outline->listing.forms[at].bits != 64 || outline->listing.forms[at].kind != 'b')
        return false;
    if (!operands->write_count) {
        uint32_t writer = ww_writer_of(outline, operands->reads[1]);
        return writer != WW_RECORD_NO_INSTRUCTION &&
               outline->listing.forms[writer].result_kind == 'f';
    }
    const ww_listed_value *value = &outline->listing.values[operands->writes[0].number];
    return value->readers.count && ww_is_double_work(outline, value->readers.items[0]);
}

bool ww_has_double_data(const ww_outline *outline, const ww_maths_calls *all) {
    for (uint32_t at = 0; at < outline->count; at++)
        if ((ww_touches(outline, at, WW_RECORD_GLOBAL) ||
             ww_touches(outline, at, WW_RECORD_SHARED)) &&
            !all->call_of[at] && ww_instruction_is_users(outline->kernel, at) &&
            moves_doubles(outline, at))
            return true;
    return false;
}

void ww_narrow_to_float(ww_workload *workload, const ww_outline *outline, uint32_t at) {
    const char *spelling = outline->code[at].spelling;
    if (!ww_machine_instructions(&workload->items[at].op))
        return;
    if (strstr(spelling, ".f32")) {
        ww_workload_drop(workload, at);
        return;
    }
    char *narrow = ww_arena_strdup(workload->arena, spelling);
    for (char *type = narrow; (type = strstr(type, ".f64"));) {
        type[2] = '3';
        type[3] = '2';
    }
    ww_workload_respell(workload, at, narrow);
}

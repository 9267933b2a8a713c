/* Up to three findings for a kernel, one for each kind of edit: powers that are products, integer
 * divisors that could be constants, and exact arithmetic that has a faster approximation. */
#include "rules/execution/maths_calls.h"

#include "model/execution_changes.h"
#include "rules/kernel/judging.h"
#include "rules/source/phrases.h"
#include "rules/wording.h"

#include <math.h>
#include <string.h>

static const double LEAST_SHARE_FOR_A_NOTE = 0.25;

typedef enum {
    NOTHING,
    POWER,
    INTEGER_DIVISION,
    FUNCTION,
    DIVISION,
    FIXED_DIVISOR,
    ROOT,
    INVERTED_ROOT,
    BY_ROOT /* the division that goes with an inverted root */
} slow_kind;

typedef struct {
    const ww_outline *outline;
    const ww_maths_calls *maths;
    const slow_kind *kinds; /* by instruction; a call's is at its anchor */
    slow_kind least, most;  /* the kinds of this finding */
    bool narrows;           /* the kernel has no double data, so its powers become floats */
} slow_work;

static bool is_fixed(const ww_outline *outline, ww_record_register value) {
    return !(ww_origin_of(outline, value).kinds & (WW_FROM_WHERE | WW_FROM_SEVERAL));
}

/* Library functions that are not recognised, and nvcc's own trip counts, divide too. */
static bool is_in_source(const ww_outline *outline, uint32_t at, const char *words) {
    const char *text = ww_phrase_statement(outline->check->sources, ww_place_of(outline, at));
    return text ? ww_phrase_has_word(text, words)
                : !(ww_origin_of_sources(outline, at).kinds & WW_FROM_GRID_SIZE);
}

static ww_record_register divisor_of(const ww_outline *outline, uint32_t at) {
    return outline->code[at].operands.reads[!ww_opcode_is(outline, at, "rcp")];
}

static bool is_only_a_divisor(const ww_outline *outline, uint32_t root) {
    uint32_t result = outline->code[root].operands.writes[0].number;
    const ww_listed_value *value = &outline->listing.values[result];
    for (size_t i = 0; i < value->readers.count; i++)
        if (!ww_opcode_is(outline, value->readers.items[i], "div rcp") ||
            divisor_of(outline, value->readers.items[i]).number != result)
            return false;
    return value->readers.count > 0;
}

static slow_kind kind_of_float(const ww_outline *outline, const slow_kind *earlier, uint32_t at) {
    bool single = outline->listing.forms[at].bits == 32;
    if (ww_opcode_is(outline, at, "sqrt")) {
        if (!is_in_source(outline, at, "sqrt sqrtf"))
            return NOTHING;
        return is_only_a_divisor(outline, at) ? INVERTED_ROOT : single ? ROOT : NOTHING;
    }
    uint32_t writer = ww_writer_of(outline, divisor_of(outline, at));
    if (writer < at && earlier[writer] == INVERTED_ROOT)
        return BY_ROOT;
    if (!is_in_source(outline, at, "/"))
        return NOTHING;
    if (ww_opcode_is(outline, at, "div") && is_fixed(outline, divisor_of(outline, at)))
        return FIXED_DIVISOR;
    return single ? DIVISION : NOTHING;
}

static slow_kind kind_of(const slow_work *it, uint32_t at) {
    const ww_outline *outline = it->outline;
    const ww_maths_call *call = it->maths->call_of[at];
    const ww_form *form = &outline->listing.forms[at];
    if (!ww_ran(outline, at) || !ww_instruction_is_users(outline->kernel, at))
        return NOTHING;
    if (call && call->anchor == at && is_in_source(outline, at, call->function->names))
        return call->exponent ? POWER : call->function->is_double ? NOTHING : FUNCTION;
    if (call || !ww_form_is(form, "div rem rcp sqrt") ||
        !(ww_form_is(form, "sqrt") || ww_is_users_text(outline, at)))
        return NOTHING;
    if (ww_form_is_float(form)) /* With no double data, FP64 is for double-precision. */
        return ww_form_has(form, "rn") && (form->bits == 32 || !it->narrows)
                   ? kind_of_float(outline, it->kinds, at)
                   : NOTHING;
    ww_record_register divisor = divisor_of(outline, at);
    return ww_origin_of(outline, divisor).kinds && is_fixed(outline, divisor) &&
                   is_in_source(outline, at, "/ %")
               ? INTEGER_DIVISION
               : NOTHING;
}

static bool has_kind(const slow_work *it, uint32_t at) {
    return it->kinds[at] >= it->least && it->kinds[at] <= it->most;
}

static void multiply_out(ww_workload *workload, const slow_work *it, const ww_maths_call *call) {
    const ww_outline *outline = it->outline;
    bool wide = call->function->is_double && !it->narrows;
    double whole = floor(fabs(call->exponent));
    ww_maths_replace(workload, it->maths, call, (ww_maths_cost){0});
    ww_workload_append(workload, call->anchor, wide ? "mul.f64" : "mul.f32",
                       ceil(log2(fmax(whole, 1))));
    if (whole != fabs(call->exponent))
        ww_workload_append(workload, call->anchor, wide ? "sqrt.rn.f64" : "sqrt.rn.f32", 1);
    if (call->exponent < 0)
        ww_workload_append(workload, call->anchor, wide ? "rcp.rn.f64" : "rcp.rn.f32", 1);
    for (uint32_t at = 0; call->function->is_double && it->narrows && at < outline->count; at++)
        if (!it->maths->call_of[at] && ww_is_double_work(outline, at) &&
            ww_same_line(ww_place_of(outline, at), ww_place_of(outline, call->anchor)))
            ww_narrow_to_float(workload, outline, at);
}

/* A constant divisor becomes a multiplication by its inverse, and a correction. */
static void divide_by_constant(ww_workload *workload, const ww_outline *outline, uint32_t at) {
    bool wide = outline->listing.forms[at].bits == 64;
    ww_workload_respell(workload, at, wide ? "mul.hi.s64" : "mul.hi.s32");
    ww_workload_append(workload, at, wide ? "shr.s64" : "shr.s32", 3);
    if (ww_opcode_is(outline, at, "rem"))
        ww_workload_append(workload, at, wide ? "mad.lo.s64" : "mad.lo.s32", 1);
}

static const char *cheaper_spelling(const slow_work *it, uint32_t at) {
    bool wide = it->outline->listing.forms[at].bits == 64,
         inverts = ww_opcode_is(it->outline, at, "rcp");
    switch (it->kinds[at]) {
    case DIVISION:
        return inverts ? "rcp.approx.f32" : "div.approx.f32";
    case ROOT:
        return "sqrt.approx.f32";
    case INVERTED_ROOT:
        return wide ? "rsqrt.approx.f64" : "rsqrt.approx.f32";
    default:
        return inverts ? NULL : wide ? "mul.f64" : "mul.f32";
    }
}

static void use_cheaper_forms(ww_workload *workload, const void *context) {
    const slow_work *it = context;
    for (uint32_t at = 0; at < workload->item_count; at++) {
        const ww_maths_call *call = it->maths->call_of[at];
        if (!has_kind(it, at))
            continue;
        if (it->kinds[at] == POWER)
            multiply_out(workload, it, call);
        else if (it->kinds[at] == FUNCTION)
            ww_maths_replace(workload, it->maths, call, call->function->cheaper);
        else if (it->kinds[at] == INTEGER_DIVISION)
            divide_by_constant(workload, it->outline, at);
        else
            ww_workload_respell(workload, at, cheaper_spelling(it, at));
    }
}

static const char *say_product(ww_check *check, double exponent, const char *root) {
    const char *product = fabs(exponent) >= 1 ? "x" : "";
    for (int factors = 2; factors <= fabs(exponent); factors++)
        product = WW_SAY(check, "%s * x", product);
    if (exponent != round(exponent))
        product = WW_SAY(check, "%s%s%s(x)", product, *product ? " * " : "", root);
    return exponent > 0 ? product : WW_SAY(check, "1 / (%s)", product);
}

static void describe_call(const slow_work *it, ww_finding *finding, const ww_maths_call *call) {
    ww_check *check = it->outline->check;
    const char *names = call->function->names;
    const char *text = ww_phrase_find_call(check->sources, &finding->at, names);
    const char *name = text ? text : names;
    int length = (int)strcspn(name, " \t(");
    if (call->exponent) {
        finding->cause = "power";
        finding->message =
            WW_SAY(check, "`%.*s` works out a logarithm and an exponential%s", length, name,
                   call->function->is_double ? ", in double precision" : "");
        finding->help = WW_SAY(check, "write `%s`, with `x` for the first argument",
                               say_product(check, call->exponent, it->narrows ? "sqrtf" : "sqrt"));
        return;
    }
    finding->cause = "function";
    finding->message = WW_SAY(check, "`%.*s` is computed to the last bit", length, name);
    finding->help =
        WW_SAY(check, "call `__%.*s%s`", length, name, name[length - 1] == 'f' ? "" : "f");
}

static void describe_division(const slow_work *it, ww_finding *finding, uint32_t at) {
    ww_check *check = it->outline->check;
    ww_record_register divisor = divisor_of(it->outline, at);
    const char *name = it->outline->listing.values[divisor.number].constant
                           ? ww_parameter_name(it->outline, ww_origin_of(it->outline, divisor), at)
                           : NULL;
    name = ww_say_name(check, name, "the divisor");
    finding->cause = it->kinds[at] == INTEGER_DIVISION ? "integer division" : "division";
    if (it->kinds[at] == INTEGER_DIVISION) {
        finding->message =
            "the GPU has no instruction to divide integers, and takes many in its place";
        finding->help = WW_SAY(
            check, "make %s a compile-time constant, such as a template argument%s", name,
            ww_origin_of_sources(it->outline, at).kinds & WW_FROM_DATA
                ? ""
                : "; or take rows and columns from a 2-D grid, and wrap an index by comparing");
        return;
    }
    finding->message = "an exactly rounded division takes about ten instructions";
    finding->help = it->kinds[at] == DIVISION
                        ? "write `__fdividef(a, b)` for `a / b`"
                        : WW_SAY(check, "%s does not change: multiply by its reciprocal", name);
}

static void describe_root(const slow_work *it, ww_finding *finding, uint32_t at) {
    ww_phrase_find_call(it->outline->check->sources, &finding->at, "sqrtf sqrt");
    finding->cause = "root";
    finding->message = it->kinds[at] == ROOT
                           ? "an exactly rounded root takes about ten instructions"
                           : "this takes a root and then divides by it";
    finding->help = it->kinds[at] == ROOT ? "build with `-prec-sqrt=false`"
                    : it->outline->listing.forms[at].bits == 64
                        ? "multiply by `rsqrt(x)`, which does both"
                        : "multiply by `rsqrtf(x)`, which does both";
}

/* The gain is that of all the edits together, so the help must not stop at the first. */
static const char *say_other_edits(const slow_work *it, uint32_t leader, size_t line_count) {
    bool has[BY_ROOT + 1] = {false};
    for (uint32_t at = 0; at < it->outline->count; at++)
        has[it->kinds[at]] |= it->kinds[at] != it->kinds[leader];
    bool divides = ww_opcode_is(it->outline, leader, "div rcp"),
         roots = ww_opcode_is(it->outline, leader, "sqrt");
    const char *words[] = {has[FUNCTION] ? "functions" : NULL,
                           !has[DIVISION] && !has[FIXED_DIVISOR] ? NULL
                           : divides                             ? "other divisions"
                                                                 : "divisions",
                           !has[ROOT] && !has[INVERTED_ROOT] ? NULL
                           : roots                           ? "other roots"
                                                             : "roots"};
    const char *others = "";
    for (size_t i = 0; i < WW_COUNT_OF(words); i++)
        if (words[i])
            others = WW_SAY(it->outline->check, "%s%s%s", others, *others ? " and " : "", words[i]);
    if (*others)
        return WW_SAY(it->outline->check,
                      ", and make the %s fast too: `--use_fast_math` does it all", others);
    return line_count > 1 ? "; `--use_fast_math` does the like on every line" : "";
}

static void describe(const slow_work *it, ww_finding *finding, uint32_t at, size_t line_count) {
    if (it->maths->call_of[at])
        describe_call(it, finding, it->maths->call_of[at]);
    else if (ww_opcode_is(it->outline, at, "sqrt"))
        describe_root(it, finding, at);
    else
        describe_division(it, finding, at);
    if (it->least == FUNCTION)
        finding->help = WW_SAY(it->outline->check, "%s%s, if the last digits may change",
                               finding->help, say_other_edits(it, at, line_count));
}

/* Returns the instruction that stands for the costliest site on the heaviest line. */
static uint32_t weigh_sites(const slow_work *it, ww_weighted_lines *lines, double *share) {
    const ww_outline *outline = it->outline;
    double *weights = WW_NEW(outline->check->arena, double, outline->count);
    double *chosen = WW_NEW(outline->check->arena, double, outline->count);
    for (uint32_t at = 0; at < outline->count; at++) {
        uint32_t site = it->maths->call_of[at] ? it->maths->call_of[at]->anchor : at;
        if (!has_kind(it, site))
            continue;
        if (it->kinds[site] == BY_ROOT)
            site = ww_writer_of(outline, divisor_of(outline, at));
        double weight = (double)outline->tallies[at].warps *
                        ww_machine_instructions(&outline->work->items[at].op);
        chosen[at] = 1;
        weights[site] += weight;
        ww_lines_add(outline->check, lines, outline->code[site].place, site, weight);
    }
    ww_lines_sort(lines);
    *share = ww_share_of_issue(outline, chosen);
    uint32_t leader = lines->count ? lines->items[0].instruction : 0;
    for (uint32_t at = 0; lines->count && at < outline->count; at++)
        if (weights[at] > weights[leader] &&
            ww_same_line(ww_place_of(outline, at), lines->items[0].at))
            leader = at;
    return leader;
}

static void judge(slow_work it, slow_kind least, slow_kind most) {
    ww_check *check = it.outline->check;
    ww_weighted_lines lines = {0};
    double share;
    it.least = least;
    it.most = most;
    uint32_t leader = weigh_sites(&it, &lines, &share);
    if (!lines.count)
        return;
    ww_gain gain = ww_gain_of(check, it.outline->kernel, use_cheaper_forms, &it);
    bool notable = share >= LEAST_SHARE_FOR_A_NOTE && !ww_is_mostly_launch(it.outline->work);
    if (!ww_gain_pays(gain) && !notable && least != POWER)
        return;
    ww_finding *finding = ww_finding_add(check, it.outline->kernel, lines.items[0].at);
    describe(&it, finding, leader, lines.count);
    if (!it.maths->call_of[leader] || !it.maths->call_of[leader]->function->is_double)
        finding->evidence = WW_SAY(check, "predicted: %u%% of the kernel's machine instructions",
                                   ww_percent(share, 1));
    ww_lines_relate(check, finding, &lines, "also has a cheaper form");
    ww_finding_set_gain(finding, gain);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_outline_of(check, kernel);
    if (!outline)
        return;
    ww_maths_calls maths = ww_maths_calls_of(outline);
    slow_kind *kinds = WW_NEW(check->arena, slow_kind, outline->count);
    slow_work it = {outline, &maths, kinds, .narrows = !ww_has_double_data(outline, &maths)};
    for (uint32_t at = 0; at < outline->count; at++)
        kinds[at] = kind_of(&it, at);
    judge(it, POWER, POWER);
    judge(it, INTEGER_DIVISION, INTEGER_DIVISION);
    judge(it, FUNCTION, BY_ROOT);
}

const ww_rule ww_rule_slow_math = {
    .name = "slow-math",
    .summary = "A division, remainder, root, power or other function has a cheaper form.",
    .why = "A GPU multiplies and adds in one instruction, but has none for these. An exact float "
           "division or root takes about 10, an integer division or `sinf` about 20, and `powf` "
           "about 60. `pow(x, 2)` converts to double and takes more still.",
    .fix = "Multiply out small powers, and make integer divisors compile-time constants. Where the "
           "last digits may change, use `rsqrtf`, `__fdividef`, `__expf`, `__logf` and `__sinf`, "
           "or build with `--use_fast_math`. `__sinf` and `__cosf` lose accuracy far from zero.",
    .when = "A power has a small constant exponent; or the other operations are a quarter of the "
            "kernel's instructions, or their cheaper forms gain 10%. An integer divisor must be "
            "the same for all threads.",
    .before = "sum += powf(d, 2.0f) / sqrtf(r2);\n",
    .after = "sum += d * d * rsqrtf(r2);\n",
    .check_kernel = check_kernel};

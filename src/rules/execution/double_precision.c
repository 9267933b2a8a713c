/* One finding for a kernel, since a double that stays anywhere in an expression keeps its
 * conversions. It stands on the busiest line whose text shows the cause. */
#include "rules/execution/maths_calls.h"

#include "rules/kernel/judging.h"
#include "rules/source/phrases.h"
#include "rules/wording.h"

#include <math.h>
#include <string.h>

typedef struct {
    const ww_outline *outline;
    ww_maths_calls maths;
    bool *wide; /* by instruction: the user's own work with doubles */
    ww_weighted_lines lines;
} doubles;

/* `pow(x, 2)` turns its whole line to double, and slow-math has the better fix for it. */
static bool is_on_line_of_power(const doubles *it, uint32_t at) {
    for (size_t i = 0; i < it->maths.calls.count; i++) {
        const ww_maths_call *call = it->maths.calls.items[i];
        if (call->exponent && call->function->is_double &&
            ww_same_line(ww_place_of(it->outline, at), ww_place_of(it->outline, call->anchor)))
            return true;
    }
    return false;
}

static void find_doubles(doubles *it) {
    const ww_outline *outline = it->outline;
    for (uint32_t at = 0; at < outline->count; at++) {
        const ww_maths_call *call = it->maths.call_of[at];
        if (!ww_ran(outline, at) || !ww_is_double_work(outline, at) ||
            (call && !call->function->is_double) || !ww_instruction_is_users(outline->kernel, at) ||
            is_on_line_of_power(it, at))
            continue;
        it->wide[at] = !call;
        if (call || ww_is_users_text(outline, at))
            ww_lines_add(outline->check, &it->lines, outline->code[at].place, at,
                         (double)outline->tallies[at].warps);
    }
    ww_lines_sort(&it->lines);
}

static void use_floats(ww_workload *workload, const void *context) {
    const doubles *it = context;
    for (uint32_t at = 0; at < workload->item_count; at++)
        if (it->wide[at])
            ww_narrow_to_float(workload, it->outline, at);
    for (size_t i = 0; i < it->maths.calls.count; i++) {
        const ww_maths_call *call = it->maths.calls.items[i];
        if (call->function->is_double && !call->exponent)
            ww_maths_replace(workload, &it->maths, call, call->function->cheaper);
    }
}

/* A double that is a parameter, or that a loop carries, was declared as one. */
static bool has_double_variable(const doubles *it, const char **name) {
    const ww_outline *outline = it->outline;
    for (uint32_t at = 0; at < outline->count; at++) {
        const ww_record_operands *operands = &outline->code[at].operands;
        for (uint32_t i = 0; it->wide[at] && i < operands->read_count; i++) {
            const ww_listed_value *value = &outline->listing.values[operands->reads[i].number];
            if (operands->reads[i].words != 2 || it->maths.call_of[value->writer])
                continue;
            ww_origin origin = ww_origin_of(outline, operands->reads[i]);
            *name = value->constant ? ww_parameter_name(outline, origin, at) : NULL;
            if ((value->constant && origin.parameters) ||
                (value->write_count > 1 && value->writer >= at))
                return true;
        }
    }
    return false;
}

static bool has_float_data(const ww_outline *outline) {
    for (uint32_t at = 0; at < outline->count; at++)
        if (ww_ran(outline, at) && ww_is_double_work(outline, at) &&
            strstr(outline->code[at].spelling, ".f32") &&
            ww_origin_of_sources(outline, at).kinds & WW_FROM_DATA)
            return true;
    return false;
}

typedef struct {
    const char *name, *label, *help;
    ww_location at;
} cause;

static const char *say_functions(const doubles *it) {
    for (size_t i = 0; i < it->maths.calls.count; i++) {
        const ww_maths_function *function = it->maths.calls.items[i]->function;
        ww_location at = ww_place_of(it->outline, it->maths.calls.items[i]->anchor);
        const char *call = ww_phrase_find_call(it->outline->check->sources, &at, function->names);
        if (function->is_double && call && !it->maths.calls.items[i]->exponent)
            return WW_SAY(it->outline->check, ", and call `%.*sf`", (int)strcspn(call, " ("), call);
    }
    return "";
}

static bool find_literal(const doubles *it, cause *found) {
    ww_check *check = it->outline->check;
    for (size_t i = 0; i < it->lines.count; i++) {
        ww_location at = it->lines.items[i].at;
        const char *text = ww_phrase_find_double(check->sources, &at);
        if (!text)
            continue;
        *found = (cause){
            "literal", WW_SAY(check, "`%s` is a double, and makes the expression one", text),
            WW_SAY(check, "write `%s%s%s`, and likewise for every other literal%s",
                   *text == 'M' ? "(float)" : "", text, *text == 'M' ? "" : "f", say_functions(it)),
            at};
        return true;
    }
    return false;
}

static bool declares_double(const doubles *it) {
    for (size_t i = 0; i < it->lines.count; i++)
        if (ww_phrase_has_word(
                ww_phrase_statement(it->outline->check->sources, it->lines.items[i].at), "double"))
            return true;
    return false;
}

static cause cause_of(const doubles *it) {
    ww_check *check = it->outline->check;
    cause found = {.at = it->lines.items[0].at};
    const char *name = NULL, *functions = say_functions(it);
    if (has_double_variable(it, &name) || declares_double(it))
        return (cause){
            "variable", "this is worked out in double precision",
            WW_SAY(check,
                   "make %s `float` and give literals an `f`%s, unless the digits are needed",
                   name ? WW_SAY(check, "`%s` a", name) : "the `double` variables", functions),
            found.at};
    if (find_literal(it, &found))
        return found;
    if (*functions)
        return (cause){"function", "an argument that is no float selects the double function",
                       WW_SAY(check, "pass floats%s", functions), found.at};
    return (cause){"literal", "a constant here is a double, and makes the expression one",
                   "give the constants an `f`, in their `#define` or declaration too", found.at};
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_outline_of(check, kernel);
    if (!outline)
        return;
    doubles it = {
        outline, ww_maths_calls_of(outline), WW_NEW(check->arena, bool, outline->count), {0}};
    find_doubles(&it);
    if (!it.lines.count || ww_has_double_data(outline, &it.maths))
        return;
    cause found = cause_of(&it);
    /* Doubles that were declared, with no float data in sight, are the program's choice. */
    if (strcmp(found.name, "variable") == 0 && !has_float_data(outline))
        return;
    ww_finding *finding = ww_finding_add(check, kernel, found.at);
    finding->cause = found.name;
    finding->label = found.label;
    finding->help = found.help;
    finding->message = "this computes in double precision, though none of the kernel's data is";
    finding->evidence = WW_SAY(check, "counted: %s warp instructions on doubles, on %s",
                               ww_say_number(check->arena, llround(ww_lines_weight(&it.lines))),
                               ww_say_count(check->arena, it.lines.count, "line"));
    ww_lines_relate(check, finding, &it.lines, "also in double precision");
    ww_finding_weigh(check, finding, use_floats, &it);
}

const ww_rule ww_rule_double_precision = {
    .name = "double-precision",
    .summary = "A kernel whose data is single precision computes in double.",
    .why = "In C, `0.5` is a double, so `0.5 * x` converts `x`, multiplies in double precision and "
           "converts back. An H100 does double arithmetic at half the rate of float, and converts "
           "at an eighth. Consumer GPUs do both at a 32nd or a 64th.",
    .fix = "Write `0.5f` and `(float)M_PI`, call `expf` and `sqrtf`, and declare variables and "
           "parameters `float`. Results change in their last digits. A `double` sum that is there "
           "for its accuracy can stay, with `// warpwise: allow(double-precision)`.",
    .when =
        "The kernel runs FP64 instructions on the user's lines, and loads and stores no double. "
        "The FP64 inside `sinf` and its kin is left alone, and `pow(x, 2)` is for `slow-math`.",
    .before = "v[i] = 0.99 * v[i] - 0.1 * x[i];\n",
    .after = "v[i] = 0.99f * v[i] - 0.1f * x[i];\n",
    .check_kernel = check_kernel};

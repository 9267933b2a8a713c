/* Where an infinity or a NaN began, and sums that have run out of precision. */
#include "rules/errors/faults.h"

/* All ones in the exponent is known already, so a NaN is told by its fraction. */
static bool is_nan(const ww_record_fault *fault) {
    unsigned fraction_bits = fault->width_bytes == 8 ? 52 : fault->width_bytes == 4 ? 23 : 7;
    return fault->value & ((1ULL << fraction_bits) - 1);
}

static const char *type_of(const ww_record_fault *fault) {
    return fault->width_bytes == 8 ? "double" : fault->width_bytes == 4 ? "float" : "16-bit";
}

static void describe_not_finite(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                                const char *array) {
    (void)array;
    finding->severity = WW_SEVERITY_WARNING;
    finding->cause = is_nan(fault) ? "nan" : "infinity";
    finding->message = WW_SAY(check, "this %s operation makes %s, which reaches memory",
                              type_of(fault), is_nan(fault) ? "a NaN" : "an infinity");
    finding->label = WW_SAY(check, "the instruction is `%s`",
                            finding->kernel->instructions[fault->instruction].spelling);
    finding->help = is_nan(fault) ? "look for 0/0, or the root or logarithm of a negative number"
                                  : "look for a division by zero or a result out of range; before "
                                    "`exp`, subtract the largest argument";
    ww_relate_other(check, finding, fault, "stored here");
}

static void describe_stalled(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                             const char *array) {
    (void)array;
    finding->severity = WW_SEVERITY_NOTE;
    finding->cause = "stalled sum";
    finding->message =
        WW_SAY(check, "this %s sum has stopped growing: its terms are too small to change it",
               type_of(fault));
    finding->help = "add in a wider type, or add up short runs first and then their totals";
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_faults(check, kernel, WW_RECORD_NOT_FINITE, describe_not_finite);
    ww_report_faults(check, kernel, WW_RECORD_STALLED_SUM, describe_stalled);
}

const ww_rule ww_rule_float_overflow = {
    .name = "float-overflow",
    .finds_errors = true,
    .only_warns = true,
    .summary = "An operation makes an infinity or a NaN that reaches memory.",
    .why =
        "A GPU never traps on arithmetic. One NaN spreads to everything computed from it, and is "
        "noticed many kernels later. A `float` sum has a quieter limit: at 16,777,216, adding 1 "
        "no longer changes it.",
    .fix = "Guard the division, root or logarithm at the line given, or rescale its argument. Keep "
           "long sums in `double`, or add them as a tree.",
    .when = "A warning at the first float or double operation that made such a value, if the value "
            "is stored to global memory. Unused results, values that a kernel only passes on, and "
            "constants such as `-INFINITY` and `logf(0)` are not reported. A note for a float sum "
            "that has lost 1,024 addends in a row, worth 1% of it. `--no-checks` turns it off.",
    .before = "out[i] = expf(x[i]) / sum;\n",
    .after = "out[i] = expf(x[i] - largest) / sum;\n",
    .check_kernel = check_kernel};

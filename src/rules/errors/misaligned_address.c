/* Accesses whose address is not a multiple of their size. */
#include "rules/errors/faults.h"

#include "rules/wording.h"

static const char HELP[] = "start at a multiple of the access's size, or use a narrower type; a "
                           "cast to a wider type does not align a pointer";

static void describe(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                     const char *array) {
    const ww_record_buffer *buffer = &fault->nearest;
    uint64_t offset = fault->address - buffer->address;
    finding->message =
        WW_SAY(check, "%u-byte %s of %s at an address that is not a multiple of %u",
               fault->width_bytes, ww_operation_verb(fault->operation),
               array ? array : WW_SAY(check, "%s memory", ww_space_word(fault->space)),
               fault->width_bytes);
    finding->help = HELP;
    if (!buffer->kind || offset >= buffer->size_bytes)
        return;
    finding->label = WW_SAY(check, "%s into a %s of %s", ww_say_count(check->arena, offset, "byte"),
                            buffer->kind, ww_say_count(check->arena, buffer->size_bytes, "byte"));
    ww_finding_relate_buffer(check, finding, buffer);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_faults(check, kernel, WW_RECORD_MISALIGNED, describe);
    ww_report_failures(check, kernel, WW_RECORD_MISALIGNED, HELP);
}

const ww_rule ww_rule_misaligned_address = {
    .name = "misaligned-address",
    .finds_errors = true,
    .summary = "The address of an access is not a multiple of its size.",
    .why = "A GPU loads and stores 2, 4, 8 or 16 bytes only at a multiple of that size, and stops "
           "the kernel otherwise. The usual cause is a pointer into the middle of an array that "
           "is cast to a vector type, or arrays of different types carved from one buffer.",
    .fix = "Round the offset up to the size of the type, handle the first few elements one at a "
           "time, or put the arrays with the widest types first.",
    .when = "Any access is misaligned. The launch stops, and the program sees "
            "`cudaErrorMisalignedAddress`.",
    .before = "float4 v = *(const float4 *)(in + 4 * i + 1);\n",
    .after = "float4 v = *(const float4 *)(in + 4 * i);\n",
    .check_kernel = check_kernel};

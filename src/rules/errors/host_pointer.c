/* Pointers that are followed on the wrong side. For a kernel's access, the kind of the fault's
 * buffer is the part of the host's memory that it fell in. */
#include "rules/errors/faults.h"
#include "rules/errors/mistakes.h"

static const char HELP[] =
    "pass memory from `cudaMalloc` or `cudaMallocManaged`; pointers inside a "
    "structure must point there too, and a `__device__` variable's address "
    "comes from `cudaGetSymbolAddress`";

static const ww_mistake_words WORDS[] = {
    {WW_MISTAKE_HOST_POINTER_IN_CALL, WW_SEVERITY_ERROR, "in a call", HELP},
    {WW_MISTAKE_DEVICE_POINTER_ON_HOST, WW_SEVERITY_ERROR, "on the host",
     "copy the data with `cudaMemcpy`, or allocate it with `cudaMallocManaged`"}};

static void describe(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                     const char *array) {
    finding->cause = "in a kernel";
    finding->message = WW_SAY(check, "%u-byte %s through %s points into %s", fault->width_bytes,
                              ww_operation_verb(fault->operation),
                              array ? WW_SAY(check, "%s, which", array) : "a pointer that",
                              fault->nearest.kind ? fault->nearest.kind : "the host's memory");
    finding->help = HELP;
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_faults(check, kernel, WW_RECORD_HOST_POINTER, describe);
}

static void check_run(ww_check *check) {
    ww_report_mistakes(check, WORDS, WW_COUNT_OF(WORDS), NULL);
}

const ww_rule ww_rule_host_pointer = {
    .name = "host-pointer",
    .finds_errors = true,
    .summary = "The GPU is given a pointer to host memory, or the host follows one to the GPU's.",
    .why =
        "The two have separate memories, and C has one type for pointers to both. A kernel stops "
        "at a host address, unless the system lets the GPU reach all memory. The host crashes "
        "at a device address.",
    .fix = "Copy the data to the side that uses it, or allocate it as managed or pinned memory. A "
           "copy of a structure does not copy what its pointers point to.",
    .when = "A kernel, a memset or a library call reaches into the host's stack, heap or static "
            "data; or the program crashes on an address from `cudaMalloc` and has no handler of "
            "its own for SIGSEGV.",
    .before = "float *data = (float *)malloc(bytes);\n"
              "scale<<<blocks, 256>>>(data);\n",
    .after = "float *data;\n"
             "cudaMallocManaged(&data, bytes);\n"
             "scale<<<blocks, 256>>>(data);\n",
    .check_kernel = check_kernel,
    .check_run = check_run};

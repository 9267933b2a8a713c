/* Frees that CUDA refuses, on the host and in kernels. */
#include "rules/errors/faults.h"
#include "rules/errors/mistakes.h"

static const ww_mistake_words WORDS[] = {
    {WW_MISTAKE_DOUBLE_FREE, WW_SEVERITY_ERROR, "double free",
     "free it once; look for two pointers to one buffer, or a copy of an object that owns it"},
    {WW_MISTAKE_INTERIOR_FREE, WW_SEVERITY_ERROR, "interior pointer",
     "keep the pointer that the allocation returned, and free that"},
    {WW_MISTAKE_FOREIGN_FREE, WW_SEVERITY_ERROR, "not allocated",
     "pass the device pointer itself, not its address; `free` or `delete` releases host memory"},
    {WW_MISTAKE_WRONG_FREE, WW_SEVERITY_ERROR, "wrong function",
     "use the function that matches the allocation"}};

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_failures(check, kernel, WW_RECORD_INVALID_FREE,
                       "have one thread free each block once, with the pointer that `malloc` gave; "
                       "a kernel cannot free what the host allocated");
}

static void check_run(ww_check *check) {
    ww_report_mistakes(check, WORDS, WW_COUNT_OF(WORDS), NULL);
}

const ww_rule ww_rule_invalid_free = {
    .name = "invalid-free",
    .finds_errors = true,
    .summary = "A free is given a pointer that it cannot release.",
    .why =
        "The call fails, and few programs look at the status of a free. The memory leaks; or, if "
        "the address has been handed out again, a second free releases another buffer.",
    .fix = "Free each allocation once, by its first byte, with the matching function: `cudaFree`, "
           "`cudaFreeHost`, or `free` in a kernel.",
    .when = "The pointer is already freed, is inside an allocation, is host memory, or belongs to "
            "another allocator. `cudaDeviceReset` frees everything.",
    .before = "cudaMallocHost(&staging, bytes);\n"
              "cudaFree(staging);\n",
    .after = "cudaMallocHost(&staging, bytes);\n"
             "cudaFreeHost(staging);\n",
    .check_kernel = check_kernel,
    .check_run = check_run};

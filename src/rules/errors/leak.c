/* What was still allocated when the program ended well. */
#include "base/bits.h"
#include "rules/errors/mistakes.h"
#include "rules/wording.h"

static const ww_mistake_words WORDS[] = {
    {WW_MISTAKE_LEAK, WW_SEVERITY_NOTE, NULL, "release it after its last use"}};

/* A loop that fills a table and one that loses each thing as it makes the next differ in one way:
 * the table's entries are still used after the last is made. The same leak in several processes is
 * no repetition. */
static bool repeats_for_caller(const ww_mistake_total *total, const ww_location *callers,
                               ww_location caller) {
    uint64_t last_made = 0, count = 0, abandoned = 0;
    for (size_t i = 0; i < total->parts.count; i++)
        if (ww_same_line(callers[i], caller))
            last_made = WW_MAX(last_made, total->parts.items[i]->last_made);
    for (size_t i = 0; i < total->parts.count; i++) {
        const ww_record_mistake *part = total->parts.items[i];
        if (!ww_same_line(callers[i], caller))
            continue;
        count += part->count - part->withdrawn;
        if (part->median_last_use < last_made && (part->count > 1 || part->last_made < last_made))
            abandoned += part->count;
    }
    return abandoned > 1 && 2 * abandoned >= count;
}

/* What a helper makes for different lines is no repetition either. */
static bool is_repeated(ww_check *check, const ww_mistake_total *total) {
    ww_location *callers = WW_NEW(check->arena, ww_location, total->parts.count);
    for (size_t i = 0; i < total->parts.count; i++)
        callers[i] = ww_helper_caller(check->sources, total->parts.items[i]->origin);
    for (size_t i = 0; i < total->parts.count; i++) {
        size_t first = 0;
        while (!ww_same_line(callers[first], callers[i]))
            first++;
        if (first == i && repeats_for_caller(total, callers, callers[i]))
            return true;
    }
    return false;
}

static bool judge(ww_check *check, ww_finding *finding, const ww_mistake_total *total) {
    const char *size =
        total->size_bytes
            ? WW_SAY(check, " (%s)", ww_say_count(check->arena, total->size_bytes, "byte"))
            : "";
    finding->message = WW_SAY(check, "%s made here%s %s never released",
                              ww_say_count(check->arena, total->count, total->first->message), size,
                              total->count == 1 ? "is" : "are");
    finding->evidence = NULL;
    if (is_repeated(check, total)) {
        finding->severity = WW_SEVERITY_WARNING;
        finding->help =
            "release each one before making the next, or make one outside the loop and reuse it";
    }
    return true;
}

static void check_run(ww_check *check) {
    for (size_t i = 0; i < check->run->problems.count; i++)
        if (check->run->problems.items[i]->kind == WW_RECORD_CUT_SHORT)
            return;
    ww_report_mistakes(check, WORDS, WW_COUNT_OF(WORDS), judge);
}

const ww_rule ww_rule_leak = {
    .name = "leak",
    .finds_errors = true,
    .only_warns = true,
    .summary = "Memory or a handle is never released.",
    .why = "What leaks once is returned when the process ends. What leaks at every step fills the "
           "GPU, and ends a long run that a short test passed.",
    .fix = "Release it on every path, or make it once and reuse it.",
    .when = "Memory (a kernel's `malloc` too), an array, a stream, an event, a texture or surface "
            "object, a graph, a pool, or a handle of cuBLAS, cuFFT or cuRAND is live when the "
            "program ends with status 0, and `cudaDeviceReset` has not been called since. It is a "
            "warning when one call leaks repeatedly, unless most of what it made is still used "
            "after the last, as in a table; a helper is judged for each line that calls it. "
            "Otherwise it is a note. With one device, buffers that "
            "leaked repeatedly are reported at a reset too.",
    .before = "for (int step = 0; step < steps; step++) {\n"
              "    cudaMalloc(&scratch, bytes);\n"
              "    advance<<<blocks, 256>>>(state, scratch);\n"
              "}\n",
    .after = "cudaMalloc(&scratch, bytes);\n"
             "for (int step = 0; step < steps; step++)\n"
             "    advance<<<blocks, 256>>>(state, scratch);\n"
             "cudaFree(scratch);\n",
    .check_run = check_run};

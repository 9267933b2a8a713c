/* The finding stands at the call that was made later, and relates the earlier one and the lines of
 * the kernels among them. */
#include "rules/errors/mistakes.h"

static const char CAUSE[] = "two streams";

static const ww_mistake_words WORDS[] = {
    {WW_MISTAKE_STREAM_RACE, WW_SEVERITY_ERROR, CAUSE,
     "put both in one stream, or record an event after the first and have the second's stream wait "
     "for it; a non-blocking stream does not wait for the default one"},
    {WW_MISTAKE_MEMSET_RACE, WW_SEVERITY_WARNING, CAUSE,
     "`cudaMemset` returns before it is done: use `cudaMemsetAsync` in the stream that needs it"},
    {WW_MISTAKE_SAME_WORK_RACE, WW_SEVERITY_NOTE, CAUSE,
     "both do the same work, so they probably write the same values; give each its own output"},
    {WW_MISTAKE_SOURCE_CHANGED, WW_SEVERITY_ERROR, "host and stream",
     "wait for the stream, or for an event recorded after the copy, before filling the buffer "
     "again; or take turns with two buffers"},
    {WW_MISTAKE_RESULT_USED_EARLY, WW_SEVERITY_ERROR, "host and stream",
     "launches and asynchronous copies return before they are done: call `cudaStreamSynchronize` "
     "or `cudaDeviceSynchronize` first"}};

static void check_run(ww_check *check) {
    ww_report_mistakes(check, WORDS, WW_COUNT_OF(WORDS), NULL);
}

const ww_rule ww_rule_stream_race = {
    .name = "stream-race",
    .finds_errors = true,
    .summary = "Two streams, or the host and a stream, touch the same bytes in no fixed order.",
    .why = "Work in different streams runs in any order. Small tests usually run in the order of "
           "the calls, so the race shows only under load or on another GPU.",
    .fix = "Order the two with one stream, an event, a dependency in the graph, or a wait on the "
           "host.",
    .when = "Two kernels, copies, memsets or stream-ordered frees overlap in memory, one writes, "
            "and no stream, event, graph edge or wait orders them. Or the host, without waiting, "
            "changes the pinned source of a copy, or uses a copy's target or the managed memory "
            "that a kernel stores to; those two are watched the first three times that a line "
            "runs, if its work ends within about 0.2 seconds. Atomics in both kernels are no race, "
            "the same stores made twice are a note, and a race with an earlier `cudaMemset` is a "
            "warning. Library calls and texture fetches are not followed, and only the first few "
            "thousand of a kernel's scattered accesses are. `--no-checks` turns it off.",
    .before = "produce<<<blocks, 256, 0, first>>>(data);\n"
              "consume<<<blocks, 256, 0, second>>>(data);\n",
    .after = "produce<<<blocks, 256, 0, first>>>(data);\n"
             "cudaEventRecord(ready, first);\n"
             "cudaStreamWaitEvent(second, ready);\n"
             "consume<<<blocks, 256, 0, second>>>(data);\n",
    .check_run = check_run};

/* The report's first part: where the time of the longest process goes, as text and as JSON. */
#include "report/json.h"
#include "report/page.h"

#include "rules/wording.h"

#include <math.h>
#include <stddef.h>

#define SAY(...) ww_arena_printf(page->arena, __VA_ARGS__)

static const struct {
    const char *name, *key;
    size_t offset;
} PARTS[] = {
    {"kernels", "kernel_ns", offsetof(ww_time_parts, kernel_ns)},
    {"copies and fills", "copy_ns", offsetof(ww_time_parts, copy_ns)},
    {"managed pages", "migration_ns", offsetof(ww_time_parts, migration_ns)},
    {"allocating", "allocation_ns", offsetof(ww_time_parts, allocation_ns)},
    {"launching, waiting", "overhead_ns", offsetof(ww_time_parts, overhead_ns)},
    {"host code", "host_ns", offsetof(ww_time_parts, host_ns)},
};

static const double *part_of(const ww_time_parts *parts, size_t index) {
    return (const double *)((const char *)parts + PARTS[index].offset);
}

static const char *remark_on(ww_page *page, const ww_timeline *timeline, const double *part) {
    const ww_time_parts *parts = &timeline->parts;
    if (part == &parts->host_ns && !timeline->measured)
        return "measured on this machine";
    if (part == &parts->copy_ns && parts->uploaded_bytes + parts->downloaded_bytes)
        return SAY("%s to the GPU, %s back", ww_say_bytes(page->arena, parts->uploaded_bytes),
                   ww_say_bytes(page->arena, parts->downloaded_bytes));
    if (part == &parts->kernel_ns && parts->untimed_launches)
        return SAY("%s not analysed, and taken as empty",
                   ww_say_count(page->arena, llround(parts->untimed_launches), "launch"));
    return NULL;
}

static void put_line(ww_page *page, const char *text) {
    ww_page_put(page, WW_INK_PLAIN, "%s", text);
    ww_page_end_line(page);
}

/* Parts under a two-hundredth are left out, but for the kernels. */
void ww_page_time_parts(ww_page *page) {
    const ww_timeline *timeline = page->report->timeline;
    if (!timeline)
        return;
    const ww_time_parts *parts = &timeline->parts;
    ww_page_end_line(page);
    ww_page_put(page, WW_INK_BOLD, "%-19s %8s", "where the time goes",
                ww_say_time(page->arena, parts->total_ns));
    put_line(page, SAY("        %s, from the first CUDA call on%s",
                       timeline->measured ? "measured" : "predicted",
                       page->report->timeline_count > 1 ? ", in the longest process" : ""));
    double sum_ns = 0;
    for (size_t i = 0; i < WW_COUNT_OF(PARTS); i++) {
        const double *part = part_of(parts, i);
        const char *remark = remark_on(page, timeline, part);
        unsigned percent = ww_percent(*part, parts->total_ns);
        sum_ns += *part;
        if (percent || part == &parts->kernel_ns || (*part && page->style.all))
            put_line(page, SAY("%-19s %8s %4u%%%s", PARTS[i].name, ww_say_time(page->arena, *part),
                               percent, remark ? SAY("  %s", remark) : ""));
    }
    if (sum_ns > 1.05 * parts->total_ns)
        put_line(page, "the parts overlap, so they come to more than the whole");
    if (!timeline->measured && timeline->reads_timer)
        put_line(page, "cudaEventElapsedTime gave the program predicted times; its other clocks "
                       "timed the emulator");
}

json_object *ww_json_time_parts(const ww_report *report) {
    const ww_timeline *timeline = report->timeline;
    if (!timeline)
        return NULL;
    const ww_time_parts *parts = &timeline->parts;
    json_object *object = json_object_new_object();
    ww_json_put(object, "source",
                json_object_new_string(timeline->measured ? "measured" : "predicted"));
    ww_json_put(object, "total_ns", ww_json_number_if(true, parts->total_ns));
    for (size_t i = 0; i < WW_COUNT_OF(PARTS); i++)
        ww_json_put(object, PARTS[i].key, ww_json_number_if(true, *part_of(parts, i)));
    ww_json_put(object, "gpu_phase_ns", ww_json_number_if(true, timeline->phase_ns));
    ww_json_put(object, "uploaded_bytes", ww_json_number_if(true, parts->uploaded_bytes));
    ww_json_put(object, "downloaded_bytes", ww_json_number_if(true, parts->downloaded_bytes));
    ww_json_put(object, "untimed_launches",
                json_object_new_int64(llround(parts->untimed_launches)));
    ww_json_put(object, "predicted_event_times",
                json_object_new_boolean(!timeline->measured && timeline->reads_timer));
    return object;
}

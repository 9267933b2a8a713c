/* The tables at the head of the text report, after those of the kernels. */
#include "report/table.h"

#include "rules/wording.h"

enum { MAX_RANGE_DEPTH = 64 };

#define SAY(...) ww_arena_printf(page->arena, __VA_ARGS__)

static const char *number(ww_page *page, uint64_t value) {
    return ww_say_number(page->arena, value);
}

static void put_processes(ww_page *page) {
    const ww_run *run = &page->report->run;
    ww_table processes = {{.cells = {"process", "launches", "warp instr", "share"}},
                          .text_columns = 1};
    uint64_t all = 0;
    for (size_t i = 0; i < run->processes.count; i++)
        all += run->processes.items[i].counters.of[WW_COUNTER_PTX_WARP_INSTRUCTIONS];
    for (size_t i = 0; i < run->processes.count; i++) {
        const ww_run_process *process = &run->processes.items[i];
        const ww_record_process *is = process->record.process;
        uint64_t work = process->counters.of[WW_COUNTER_PTX_WARP_INSTRUCTIONS];
        if (ww_process_takes_part(process))
            ww_table_add(
                page, &processes,
                (ww_table_row){
                    .weight = run->processes.count > WW_TABLE_SHORT_ROWS ? work : 0,
                    .cells = {is->rank >= 0 ? SAY("rank %d", is->rank) : SAY("pid %d", is->pid),
                              number(page, process->launches), number(page, work),
                              SAY("%u%%", ww_percent(work, all))}});
    }
    double imbalance = ww_report_imbalance(page->report);
    if (processes.rows.count < 2)
        return;
    ww_table_put(page, &processes);
    if (imbalance > 0) {
        ww_page_put(page, WW_INK_PLAIN,
                    "imbalance: the busiest runs %sx the mean of the warp instructions",
                    ww_say_ratio(page->arena, imbalance));
        ww_page_end_line(page);
    }
}

static void put_library_work(ww_page *page) {
    ww_table calls = {{.cells = {"library work", "shape", "calls", "flops", "bytes"}},
                      .text_columns = 2};
    for (size_t i = 0; i < page->report->run.library_work.count; i++) {
        const ww_record_library_work *work = page->report->run.library_work.items[i];
        ww_table_add(
            page, &calls,
            (ww_table_row){.weight = work->flops + work->bytes,
                           .cells = {work->function, work->shape, number(page, work->calls),
                                     work->flops ? number(page, work->flops) : "-",
                                     work->bytes ? number(page, work->bytes) : "-"}});
    }
    ww_table_put(page, &calls);
}

static void add_ranges(ww_page *page, ww_table *ranges, const ww_record_range *parent, int depth) {
    for (size_t i = 0; i < page->report->run.ranges.count && depth < MAX_RANGE_DEPTH; i++) {
        const ww_record_range *range = page->report->run.ranges.items[i];
        if (range->parent != parent)
            continue;
        ww_table_add(
            page, ranges,
            (ww_table_row){.cells = {SAY("%*s%.60s%s", 2 * depth, "", range->name,
                                         range->mark ? " (mark)" : ""),
                                     number(page, range->count), number(page, range->launches),
                                     number(page, range->warp_instructions),
                                     number(page, range->library_calls)}});
        add_ranges(page, ranges, range, depth + 1);
    }
}

void ww_page_tables(ww_page *page) {
    ww_page_kernels(page);
    put_library_work(page);
    ww_table ranges = {
        {.cells = {"NVTX range", "times", "launches", "warp instr", "library calls"}},
        .text_columns = 1};
    add_ranges(page, &ranges, NULL, 0);
    ww_table_put(page, &ranges);
    put_processes(page);
}

/* The tables at the head of the text report. Each shows its first rows, and says how many more
 * there are; kernels and library calls come heaviest first. */
#include "report/table.h"

#include "base/bits.h"
#include "rules/shape.h"
#include "rules/wording.h"

enum { MAX_RANGE_DEPTH = 64 };

#define SAY(...) ww_arena_printf(page->arena, __VA_ARGS__)

static const char *number(ww_page *page, uint64_t value) {
    return ww_say_number(page->arena, value);
}

/* "1,024 (8x)": a cost, and how many times the least possible it is. */
static const char *say_cost(ww_page *page, uint64_t cost, uint64_t ideal) {
    if (!cost)
        return "-";
    const char *ratio = ww_say_ratio(page->arena, (double)cost / WW_MAX(ideal, 1));
    return SAY("%s %6s", number(page, cost), SAY("(%sx)", ratio));
}

/* The shape that does most of the work stands for them all. */
static ww_table_row kernel_row(ww_page *page, const ww_run_kernel *kernel) {
    const ww_run_shape *shape = kernel->shapes.items[0];
    for (size_t i = 1; i < kernel->shapes.count; i++)
        if (ww_shape_work(kernel->shapes.items[i]) > ww_shape_work(shape))
            shape = kernel->shapes.items[i];
    const uint64_t *counts = kernel->counters.of;
    const ww_record_resources *resources = &kernel->code->resources;
    ww_occupancy occupancy;
    uint64_t work = ww_warp_instructions(kernel);
    return (ww_table_row){
        .weight = work,
        .cells = {ww_kernel_short_name(page->arena, kernel),
                  SAY("%s, %s%s", ww_say_extent(page->arena, shape->grid),
                      ww_say_extent(page->arena, shape->block),
                      kernel->shapes.count > 1 ? SAY(" (+%zu)", kernel->shapes.count - 1) : ""),
                  number(page, kernel->launches),
                  resources->why_unknown ? "?" : number(page, resources->registers),
                  ww_shape_occupancy(page->report->gpu, shape, &occupancy)
                      ? SAY("%u%%", ww_percent(occupancy.warps, occupancy.max_warps))
                      : "?",
                  number(page, work),
                  SAY("%u%%", ww_percent(counts[WW_COUNTER_PTX_THREAD_INSTRUCTIONS],
                                         (double)work * WW_RECORD_LANES)),
                  say_cost(page,
                           counts[WW_COUNTER_GLOBAL_LOAD_SECTORS] +
                               counts[WW_COUNTER_GLOBAL_STORE_SECTORS],
                           counts[WW_COUNTER_GLOBAL_IDEAL_SECTORS]),
                  say_cost(page, counts[WW_COUNTER_SHARED_WAVEFRONTS],
                           counts[WW_COUNTER_SHARED_IDEAL_WAVEFRONTS])}};
}

static void put_kernels(ww_page *page) {
    ww_table kernels = {{.cells = {"kernel", "grid, block", "calls", "regs", "occupancy",
                                   "warp instr", "lanes", "global sectors", "shared passes"}},
                        .text_columns = 2};
    for (size_t i = 0; i < page->report->run.kernels.count; i++) {
        const ww_run_kernel *kernel = page->report->run.kernels.items[i];
        if (kernel->shapes.count && ww_warp_instructions(kernel))
            ww_table_add(page, &kernels, kernel_row(page, kernel));
    }
    ww_table_put(page, &kernels);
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
    put_kernels(page);
    put_library_work(page);
    ww_table ranges = {
        {.cells = {"NVTX range", "times", "launches", "warp instr", "library calls"}},
        .text_columns = 1};
    add_ranges(page, &ranges, NULL, 0);
    ww_table_put(page, &ranges);
    put_processes(page);
}

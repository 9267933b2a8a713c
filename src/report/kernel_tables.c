/* The tables of kernels, with most time first. The first says where the time goes and why; --all
 * adds the counts, the roofline and the instruction mix. A kernel's time and counts are those of
 * all its launches, and the rest is of its leading shape. */
#include "base/bits.h"
#include "record/counters.h"
#include "report/speed.h"
#include "report/table.h"
#include "rules/shape.h"
#include "rules/wording.h"

#include <math.h>
#include <string.h>

enum { BOUND_COLUMN = 5 };

#define SAY(...) ww_arena_printf(page->arena, __VA_ARGS__)

typedef struct {
    const ww_run_kernel *kernel;
    const ww_run_shape *shape;
    ww_speed speed;
} subject;

static const char *number(ww_page *page, uint64_t value) {
    return ww_say_number(page->arena, value);
}

static const char *percent(ww_page *page, double part, double whole) {
    return SAY("%u%%", ww_percent(part, whole));
}

static const char *figure(ww_page *page, double value) {
    return isfinite(value) && value > 0 ? ww_say_figure(page->arena, value) : "-";
}

static const char *say_shape(ww_page *page, const subject *it) {
    size_t others = it->kernel->shapes.count - 1;
    return SAY("%s, %s%s", ww_say_extent(page->arena, it->shape->grid),
               ww_say_extent(page->arena, it->shape->block), others ? SAY(" (+%zu)", others) : "");
}

/* A small test input is bound by its launch, which says nothing of the code. */
static const char *say_bound(ww_page *page, const ww_speed *speed) {
    if (!speed->modelled)
        return "?";
    const char *name = ww_bound_name(speed->launch.bound);
    return speed->launch.bound == WW_BOUND_LAUNCH && speed->bound_at_scale != WW_BOUND_LAUNCH
               ? SAY("%s (%s)", name, ww_bound_name(speed->bound_at_scale))
               : name;
}

static ww_table_row time_row(ww_page *page, const subject *it) {
    const ww_speed *speed = &it->speed;
    double ns = ww_time_ns(&it->kernel->time);
    bool odd_one = page->report->times_measured && !it->kernel->time.measured_launches;
    ww_occupancy occupancy;
    return (ww_table_row){
        .cells = {
            NULL, say_shape(page, it), number(page, it->kernel->launches),
            ns > 0 ? SAY("%s%s", odd_one ? "predicted " : "", ww_say_time(page->arena, ns)) : "?",
            ns > 0 ? percent(page, ns, page->report->kernels_ns) : "?", say_bound(page, speed),
            ww_shape_occupancy(page->report->gpu, it->shape, &occupancy)
                ? percent(page, occupancy.warps, occupancy.max_warps)
                : "?",
            speed->modelled ? percent(page, fmin(speed->dram_share, 1), 1) : "?",
            speed->on_roofline ? figure(page, speed->roofline.flops_per_byte) : "?"}};
}

/* "1,024 (8x)": a cost, and how many times the least possible it is. */
static const char *say_cost(ww_page *page, uint64_t cost, uint64_t ideal) {
    if (!cost)
        return "-";
    const char *ratio = ww_say_ratio(page->arena, (double)cost / WW_MAX(ideal, 1));
    return SAY("%s %6s", number(page, cost), SAY("(%sx)", ratio));
}

static ww_table_row count_row(ww_page *page, const subject *it) {
    const uint64_t *counts = it->kernel->counters.of;
    const ww_record_resources *resources = &it->kernel->code->resources;
    uint64_t work = ww_warp_instructions(it->kernel);
    if (!work)
        return (ww_table_row){0};
    return (ww_table_row){
        .cells = {NULL, resources->why_unknown ? "?" : number(page, resources->registers),
                  it->speed.modelled ? figure(page, it->speed.launch.waves) : "?",
                  number(page, work),
                  percent(page, (double)counts[WW_COUNTER_PTX_THREAD_INSTRUCTIONS],
                          (double)work * WW_RECORD_LANES),
                  say_cost(page,
                           counts[WW_COUNTER_GLOBAL_LOAD_SECTORS] +
                               counts[WW_COUNTER_GLOBAL_STORE_SECTORS],
                           counts[WW_COUNTER_GLOBAL_IDEAL_SECTORS]),
                  say_cost(page, counts[WW_COUNTER_SHARED_WAVEFRONTS],
                           counts[WW_COUNTER_SHARED_IDEAL_WAVEFRONTS])}};
}

static ww_table_row roofline_row(ww_page *page, const subject *it) {
    const ww_roofline *at = &it->speed.roofline;
    if (!it->speed.on_roofline || at->flops_per_second <= 0)
        return (ww_table_row){0};
    const char *of_roof = percent(page, at->flops_per_second, at->roof_flops_per_second);
    return (ww_table_row){
        .cells = {NULL, at->on_memory_side ? "memory" : "compute",
                  figure(page, at->flops_per_access), figure(page, at->flops_per_byte),
                  figure(page, at->ridge), figure(page, at->flops_per_second / 1e9),
                  figure(page, at->roof_flops_per_second / 1e9),
                  at->flops_per_second > at->roof_flops_per_second && at->on_memory_side
                      ? SAY("%s (from L2)", of_roof)
                      : of_roof}};
}

/* "integer 41%, memory 30%, fp32 22%": the largest first, down to those that round to 0. */
static ww_table_row mix_row(ww_page *page, const subject *it) {
    double left[WW_UNITS], all = 0;
    memcpy(left, it->speed.launch.instructions, sizeof left);
    for (int unit = 0; unit < WW_UNITS; unit++)
        all += left[unit];
    const char *text = NULL;
    for (;;) {
        ww_unit most = 0;
        for (ww_unit unit = 0; unit < WW_UNITS; unit++)
            most = left[unit] > left[most] ? unit : most;
        if (!ww_percent(left[most], all))
            return (ww_table_row){.cells = {NULL, text}};
        text = SAY("%s%s%s %s", text ? text : "", text ? ", " : "", ww_unit_name(most),
                   percent(page, left[most], all));
        left[most] = 0;
    }
}

/* A row's first cell is filled in here, and one with no second cell is left out. */
static const struct {
    ww_table empty;
    ww_table_row (*row)(ww_page *page, const subject *it);
} TABLES[] = {{{{.cells = {"kernel", "grid, block", "calls", "time", "share", "bound by",
                           "occupancy", "DRAM", "flop/B"}},
                .text_columns = 2,
                .later_text_column = BOUND_COLUMN},
               time_row},
              {{{.cells = {"counts", "regs", "waves", "warp instr", "lanes", "global sectors",
                           "shared passes"}},
                .text_columns = 1},
               count_row},
              {{{.cells = {"roofline", "side", "flop/access", "flop/B", "ridge", "GFLOP/s", "roof",
                           "of roof"}},
                .text_columns = 2},
               roofline_row},
              {{{.cells = {"instruction mix", "by unit, predicted"}}, .text_columns = 2}, mix_row}};

void ww_page_kernels(ww_page *page) {
    const ww_run *run = &page->report->run;
    WW_VEC(subject) subjects = {0};
    for (size_t i = 0; i < run->kernels.count; i++) {
        const ww_run_kernel *kernel = run->kernels.items[i];
        if (!kernel->shapes.count ||
            !(ww_warp_instructions(kernel) || kernel->time.measured_launches))
            continue;
        const ww_run_shape *shape = ww_leading_shape(kernel);
        WW_PUSH(page->arena, &subjects, (subject){kernel, shape, ww_speed_of(page->report, shape)});
    }
    for (size_t k = 0; k < (page->style.all ? WW_COUNT_OF(TABLES) : 1); k++) {
        ww_table table = TABLES[k].empty;
        for (size_t i = 0; i < subjects.count; i++) {
            const ww_run_kernel *kernel = subjects.items[i].kernel;
            ww_table_row row = TABLES[k].row(page, &subjects.items[i]);
            row.cells[0] = ww_kernel_short_name(page->arena, kernel);
            row.weight = ww_time_ns(&kernel->time);
            if (row.cells[1])
                ww_table_add(page, &table, row);
            if (k == 0 && subjects.items[i].speed.modelled &&
                subjects.items[i].speed.launch.bound == WW_BOUND_LAUNCH)
                table.head.cells[BOUND_COLUMN] = "bound by (at scale)";
        }
        ww_table_put(page, &table);
    }
}

/* The tables of kernels, with most time first. A kernel's time and counts are those of all its
 * launches, and the rest is of its leading shape. */
#include "report/view/view.h"

#include "rules/wording.h"

#include <math.h>

enum { BOUND_COLUMN = 5 };

#define SAY(...) WW_SAY(view, __VA_ARGS__)

static const char *number(const ww_view *view, double value) {
    return ww_say_number(view->arena, (uint64_t)value);
}

static const char *percent(const ww_view *view, double part, double whole) {
    return SAY("%u%%", ww_percent(part, whole));
}

static const char *share(const ww_view *view, json_object *shape, const char *path) {
    return ww_doc_get(shape, path) ? percent(view, fmin(ww_doc_number(shape, path), 1), 1) : "?";
}

static const char *figure(const ww_view *view, json_object *node, const char *path, double unit) {
    double value = ww_doc_number(node, path) / unit;
    return !node ? "?" : value > 0 ? ww_say_figure(view->arena, value) : "-";
}

/* A small test input is bound by its launch, which says nothing of the code. */
static bool hides_its_bound(json_object *shape) {
    return ww_doc_is(shape, "time.bound", "launch") &&
           !ww_doc_is(shape, "time.bound_at_scale", "launch");
}

static const char *say_bound(const ww_view *view, json_object *shape) {
    const char *name = ww_doc_text(shape, "time.bound");
    if (hides_its_bound(shape))
        return SAY("%s (%s)", name, ww_doc_text(shape, "time.bound_at_scale"));
    return *name ? name : "?";
}

static ww_row time_row(const ww_view *view, const ww_doc_kernel *it) {
    bool odd_one = view->kernels.measured && !it->measured;
    const char *time = SAY("%s%s", odd_one ? "predicted " : "", ww_say_time(view->arena, it->ns));
    return (ww_row){
        .cells = {NULL, ww_view_shape(view, it->leading, it->shapes.count),
                  ww_say_number(view->arena, it->launches), it->ns > 0 ? time : "?",
                  it->ns > 0 ? percent(view, it->ns, view->kernels.ns) : "?",
                  say_bound(view, it->leading), share(view, it->leading, "occupancy.theoretical"),
                  share(view, it->leading, "dram_share"),
                  figure(view, ww_doc_get(it->leading, "roofline"), "flops_per_byte", 1)}};
}

/* "1,024 (8x)": a cost, and how many times the least possible it is. */
static const char *say_cost(const ww_view *view, double cost, double ideal) {
    if (cost <= 0)
        return "-";
    const char *ratio = ww_say_ratio(view->arena, cost / fmax(ideal, 1));
    return SAY("%s %6s", number(view, cost), SAY("(%sx)", ratio));
}

#define SUM(counter) ww_doc_kernel_sum(it, "counters." counter)

static ww_row count_row(const ww_view *view, const ww_doc_kernel *it) {
    json_object *shape = it->leading;
    double work = SUM("ptx_warp_instructions");
    if (work <= 0)
        return (ww_row){0};
    return (ww_row){
        .cells = {NULL,
                  ww_doc_get(shape, "registers") ? number(view, ww_doc_number(shape, "registers"))
                                                 : "?",
                  figure(view, ww_doc_get(shape, "waves"), "", 1), number(view, work),
                  percent(view, SUM("ptx_thread_instructions"), work * WW_RECORD_LANES),
                  say_cost(view, SUM("global_load_sectors") + SUM("global_store_sectors"),
                           SUM("global_ideal_sectors")),
                  say_cost(view, SUM("shared_wavefronts"), SUM("shared_ideal_wavefronts"))}};
}

static ww_row roofline_row(const ww_view *view, const ww_doc_kernel *it) {
    json_object *at = ww_doc_get(it->leading, "roofline");
    double reached = ww_doc_number(at, "flops_per_second");
    double roof = ww_doc_number(at, "roof_flops_per_second");
    if (reached <= 0)
        return (ww_row){0};
    bool from_l2 = reached > roof && ww_doc_is(at, "side", "memory");
    return (ww_row){
        .cells = {NULL, ww_doc_text(at, "side"), figure(view, at, "flops_per_access", 1),
                  figure(view, at, "flops_per_byte", 1), figure(view, at, "ridge", 1),
                  figure(view, at, "flops_per_second", 1e9),
                  figure(view, at, "roof_flops_per_second", 1e9),
                  SAY("%s%s", percent(view, reached, roof), from_l2 ? " (from L2)" : "")}};
}

/* "integer 41%, memory 30%, fp32 22%": the largest first, down to those that round to 0. */
static ww_row mix_row(const ww_view *view, const ww_doc_kernel *it) {
    json_object *mix = ww_doc_get(it->leading, "instruction_mix");
    if (!json_object_is_type(mix, json_type_object))
        return (ww_row){0};
    ww_table units = {0};
    double all = 0;
    json_object_iter unit;
    json_object_object_foreachC (mix, unit) {
        ww_table_add(view, &units, (ww_row){{unit.key}, .weight = ww_doc_number(unit.val, "")});
        all += ww_doc_number(unit.val, "");
    }
    ww_table_finish(&units);
    const char *text = NULL;
    for (size_t i = 0; i < units.rows.count && ww_percent(units.rows.items[i].weight, all); i++)
        text = SAY("%s%s%s %s", text ?: "", text ? ", " : "", units.rows.items[i].cells[0],
                   percent(view, units.rows.items[i].weight, all));
    return (ww_row){.cells = {NULL, text}};
}

/* A row's first cell is filled in later, and one with no second cell is left out. */
static const struct {
    ww_table empty;
    ww_row (*row)(const ww_view *view, const ww_doc_kernel *it);
} TABLES[] = {{{{.cells = {"kernel", "grid, block", "calls", "time", "share", "bound by",
                           "occupancy", "DRAM", "flop/B"}},
                .text_columns = 3 | 1 << BOUND_COLUMN},
               time_row},
              {{{.cells = {"counts", "regs", "waves", "warp instr", "lanes", "global sectors",
                           "shared passes"}},
                .text_columns = 1},
               count_row},
              {{{.cells = {"roofline", "side", "flop/access", "flop/B", "ridge", "GFLOP/s", "roof",
                           "of roof"}},
                .text_columns = 3},
               roofline_row},
              {{{.cells = {"instruction mix", "by unit, predicted"}}, .text_columns = 3}, mix_row}};

ww_tables ww_view_kernel_tables(const ww_view *view) {
    bool has_times = view->kernels.ns > 0;
    ww_tables tables = {0};
    for (size_t k = 0; k < (view->all ? WW_COUNT_OF(TABLES) : has_times ? 1 : 2); k++) {
        ww_table table = TABLES[k].empty;
        for (size_t i = 0; i < view->kernels.all.count; i++) {
            const ww_doc_kernel *it = view->kernels.all.items[i];
            ww_row row = TABLES[k].row(view, it);
            row.cells[0] = ww_short_name(view->arena, it->name);
            row.weight = has_times ? it->ns : SUM("ptx_warp_instructions");
            if (row.cells[1]) {
                ww_table_add(view, &table, row);
                table.rows.items[table.rows.count - 1].order = i;
            }
            if (k == 0 && hides_its_bound(it->leading))
                table.head.cells[BOUND_COLUMN] = "bound by (at scale)";
        }
        ww_table_finish(&table);
        if (table.rows.count)
            WW_PUSH(view->arena, &tables, table);
    }
    return tables;
}

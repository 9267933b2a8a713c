/* Sums a shape's counts by source line. Code inlined from a library counts on the user's line that
 * called it, as findings do. */
#include "report/contents.h"

#include "record/counters.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ww_arena *arena;
    ww_lines lines;
    ww_map by_place, by_line; /* to an index into `lines` */
    ww_counters unplaced;
} line_table;

static size_t *index_of(line_table *table, ww_location at) {
    ww_line_key key = ww_line_key_of(at);
    size_t *index = ww_map_get(&table->by_line, &key, sizeof key);
    if (!index) {
        index = ww_arena_copy(table->arena, &table->lines.count, sizeof *index);
        ww_map_put(table->arena, &table->by_line, &key, sizeof key, index);
        WW_PUSH(table->arena, &table->lines, (ww_line_counts){.at = at});
    }
    return index;
}

static ww_counters *counters_at(line_table *table, const ww_record_place *place) {
    size_t *index = ww_map_get(&table->by_place, (const void *)&place, sizeof(void *));
    if (!index) {
        ww_location at = ww_location_of(place);
        if (!at.file)
            return &table->unplaced;
        index = index_of(table, at);
        ww_map_put(table->arena, &table->by_place, (const void *)&place, sizeof(void *), index);
    }
    return &table->lines.items[*index].counters;
}

static void add_profile(line_table *table, const ww_run_kernel *kernel,
                        const ww_run_profile *profile) {
    for (uint32_t i = 0; i < kernel->instruction_count; i++)
        if (profile->tallies[i].warps)
            ww_counters_add_instruction(counters_at(table, kernel->instructions[i].place),
                                        &kernel->instructions[i], &profile->tallies[i]);
    for (size_t i = 0; i < profile->traffic.count; i++) {
        const ww_record_traffic *traffic = profile->traffic.items[i];
        const ww_record_place *place = kernel->instructions[traffic->access->instruction].place;
        ww_counters_add_access(counters_at(table, place), traffic->access, traffic->total,
                               &traffic->flow);
    }
}

static int by_file_and_line(const void *left, const void *right) {
    return ww_order_of_lines(((const ww_line_counts *)left)->at,
                             ((const ww_line_counts *)right)->at);
}

ww_lines ww_lines_of(ww_arena *arena, const ww_run_shape *shape) {
    line_table table = {.arena = arena};
    for (size_t i = 0; i < shape->profiles.count; i++)
        add_profile(&table, shape->kernel, shape->profiles.items[i]);
    if (table.lines.count)
        qsort(table.lines.items, table.lines.count, sizeof(ww_line_counts), by_file_and_line);
    return table.lines;
}

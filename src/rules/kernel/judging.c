/* Gains, the size of a launch, and the lines that share a cause. */
#include "rules/kernel/judging.h"

#include "base/bits.h"
#include "base/text.h"
#include "rules/shape.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_RELATED_LINES = 8, MANY_BLOCK_SIZES = 4 };

double ww_gain_most(ww_gain gain) {
    return fmax(gain.now, gain.at_scale);
}

void ww_resize_blocks(ww_workload *workload, const void *threads) {
    uint32_t now = workload->needs.threads;
    ww_workload_reblock(workload, *(const uint32_t *)threads);
    workload->needs.shared_bytes = workload->needs.shared_bytes * workload->needs.threads / now;
}

ww_gain ww_gain_here(ww_check *check, const ww_run_kernel *kernel, ww_fix *fix,
                     const void *context) {
    ww_gain gain = ww_gain_of(check, kernel, fix, context);
    gain.at_scale = gain.on_consumer = gain.now ? 1 : 0;
    return gain;
}

/* The passes of a reduction differ in their blocks too, but each does far less work than the last.
 */
bool ww_tries_block_sizes(const ww_run_kernel *kernel) {
    const ww_run_shape *main_shape = ww_main_shape(kernel);
    double work = (double)ww_shape_work(main_shape) / (double)main_shape->launches;
    uint32_t sizes = 0; /* a bit for each power of two */
    for (size_t i = 0; i < kernel->shapes.count; i++) {
        const ww_run_shape *shape = kernel->shapes.items[i];
        if (MANY_BLOCK_SIZES * (double)ww_shape_work(shape) >= work * (double)shape->launches)
            sizes |= 1U << (ilogb((double)ww_record_volume(shape->block)) & 31);
    }
    return __builtin_popcount(sizes) >= MANY_BLOCK_SIZES;
}

bool ww_is_mostly_launch(const ww_workload *workload) {
    return ww_predict(workload, NULL).bound == WW_BOUND_LAUNCH;
}

bool ww_yields_to(const ww_check *check, const ww_run_kernel *kernel, const char *rules,
                  ww_gain gain) {
    ww_findings own = ww_findings_of(check, kernel);
    for (size_t i = 0; i < own.count; i++) {
        const ww_finding *finding = own.items[i];
        if (finding->severity == WW_SEVERITY_WARNING &&
            (!rules || ww_word_index(finding->rule->name, rules) >= 0) &&
            ww_gain_most(finding->gain) >= sqrt(ww_gain_most(gain)))
            return true;
    }
    return false;
}

ww_finding *ww_finding_add_for_shape(ww_check *check, const ww_run_shape *shape) {
    ww_finding *finding =
        ww_finding_add(check, shape->kernel, ww_kernel_location(check, shape->kernel));
    ww_finding_relate(check, finding, ww_call_at(shape->origin), "launched here");
    return finding;
}

void ww_lines_add(ww_check *check, ww_weighted_lines *lines, const ww_record_place *place,
                  uint32_t instruction, double weight) {
    ww_location at = ww_location_of(place);
    ww_line_key key = ww_line_key_of(at);
    const size_t *index = ww_map_get(&lines->indices, &key, sizeof key);
    if (index) {
        lines->items[*index].weight += weight;
        return;
    }
    ww_map_put(check->arena, &lines->indices, &key, sizeof key,
               ww_arena_copy(check->arena, &lines->count, sizeof lines->count));
    WW_PUSH(check->arena, lines, (ww_weighted_line){at, place, instruction, weight});
}

static int by_weight(const void *left, const void *right) {
    const ww_weighted_line *a = left, *b = right;
    if (!a->at.file != !b->at.file)
        return a->at.file ? -1 : 1;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->instruction > b->instruction) - (a->instruction < b->instruction);
}

void ww_lines_sort(ww_weighted_lines *lines) {
    if (lines->count)
        qsort(lines->items, lines->count, sizeof *lines->items, by_weight);
}

double ww_lines_weight(const ww_weighted_lines *lines) {
    double sum = 0;
    for (size_t i = 0; i < lines->count; i++)
        sum += lines->items[i].weight;
    return sum;
}

void ww_lines_relate(ww_check *check, ww_finding *finding, const ww_weighted_lines *lines,
                     const char *label) {
    finding->line_count = WW_MAX(lines->count, 1);
    for (size_t i = 0; i < WW_MIN(lines->count, MAX_RELATED_LINES); i++)
        ww_finding_relate(check, finding, lines->items[i].at, label);
    for (size_t i = 0; i < lines->count; i++)
        if (ww_same_line(lines->items[i].at, finding->at))
            ww_finding_relate_callers(check, finding, lines->items[i].place);
}

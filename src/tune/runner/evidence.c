/* Reads the results that a run left, and pairs them with the original's: what reached the host by
 * its order, and what a kernel wrote by the kernel, the launch and the parameter.
 *
 * A result that holds one part for each block changes with the grid. It may then differ, so long as
 * it folds to the same sum or extreme; and then the numbers that the program prints count too. */
#include "tune/runner/evidence.h"

#include "base/bits.h"
#include "base/file.h"
#include "base/map.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PRINTED_BYTES = 64 << 20, NOISE_MARGIN = 4 };

static void add_entry(ww_arena *arena, ww_evidence *evidence, ww_result result) {
    evidence->stored |= result.is.stored;
    if (result.is.kind == WW_RESULT_READ_BACK || result.is.kind == WW_RESULT_SHARED)
        WW_PUSH(arena, &evidence->outputs, result);
    else if (result.is.kind == WW_RESULT_WRITTEN)
        WW_PUSH(arena, &evidence->written, result);
    else if (result.is.kind == WW_RESULT_ALIASED)
        WW_PUSH(arena, &evidence->aliased, result.kernel);
    else if (result.is.kind == WW_RESULT_LARGEST)
        evidence->largest_bytes = WW_MAX(evidence->largest_bytes, result.is.number);
    else if (result.is.kind == WW_RESULT_NEW_KERNEL)
        evidence->last_new_launch = WW_MAX(evidence->last_new_launch, result.is.number);
    else if (result.is.kind == WW_RESULT_WINDOW_END)
        evidence->window_launches = result.is.number;
    else
        evidence->is_partial = true;
}

static void read_file(ww_arena *arena, const char *path, size_t process, ww_evidence *evidence) {
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    size_t size_bytes = file >= 0 && fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    const uint8_t *bytes =
        size_bytes ? mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    if (file >= 0)
        close(file);
    for (size_t at = 0; bytes != MAP_FAILED && at + sizeof(ww_result_entry) <= size_bytes;) {
        ww_result result = {.process = process, .position = at};
        memcpy(&result.is, bytes + at, sizeof result.is);
        at += sizeof result.is;
        if (result.is.name_bytes > size_bytes - at)
            return;
        result.kernel = ww_arena_strndup(arena, (const char *)bytes + at, result.is.name_bytes);
        at += ww_round_up(result.is.name_bytes, 8);
        if (result.is.size_bytes && (at > size_bytes || result.is.size_bytes > size_bytes - at))
            return;
        result.bytes = bytes + at;
        at += ww_round_up(result.is.size_bytes, 8);
        add_entry(arena, evidence, result);
    }
}

static int compare_order(const void *left, const void *right) {
    const ww_result *a = left, *b = right;
    uint64_t first[] = {a->process, a->is.kind, a->is.number, a->position};
    uint64_t second[] = {b->process, b->is.kind, b->is.number, b->position};
    for (size_t i = 0; i < WW_COUNT_OF(first); i++)
        if (first[i] != second[i])
            return first[i] < second[i] ? -1 : 1;
    return 0;
}

void ww_evidence_read(ww_arena *arena, const char *results_folder, const char *output_path,
                      ww_evidence *evidence) {
    struct dirent **entries;
    ww_error ignored;
    int count = scandir(results_folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (*entries[i]->d_name != '.')
            read_file(arena, ww_arena_printf(arena, "%s/%s", results_folder, entries[i]->d_name), i,
                      evidence);
        free(entries[i]);
    }
    if (count >= 0)
        free((void *)entries);
    if (evidence->outputs.count)
        qsort(evidence->outputs.items, evidence->outputs.count, sizeof(ww_result), compare_order);
    evidence->printed = ww_file_read(arena, output_path, MAX_PRINTED_BYTES, NULL, &ignored);
}

uint64_t ww_evidence_hash(const ww_evidence *evidence) {
    uint64_t state[] = {evidence->largest_bytes, evidence->window_launches};
    for (size_t i = 0; i < evidence->outputs.count; i++) {
        const ww_result *result = &evidence->outputs.items[i];
        bool repeats = !evidence->noise && !result->steadiness && !result->has_pointers;
        state[0] = ww_hash(state, sizeof state);
        state[1] = repeats ? ww_hash(result->bytes, result->is.size_bytes) : result->is.size_bytes;
    }
    return ww_hash(state, sizeof state);
}

static bool has_data(const ww_result *result) {
    return result->is.size_bytes && (*result->bytes || memcmp(result->bytes, result->bytes + 1,
                                                              result->is.size_bytes - 1) != 0);
}

bool ww_evidence_is_blank(const ww_evidence *evidence, const ww_outcome *outcome,
                          const ww_seen_kernel *kernel) {
    bool is_seen = false;
    for (size_t i = 0; i < evidence->written.count; i++) {
        const ww_result *result = &evidence->written.items[i];
        if (ww_outcome_kernel(outcome, result->kernel) != kernel)
            continue;
        if (has_data(result))
            return false;
        is_seen = true;
    }
    return is_seen;
}

/* An edit may change a kernel's template arguments, so one that has no namesake is passed over. */
static const ww_result *counterpart(const ww_evidence *other, const ww_result *written) {
    for (size_t i = 0; i < other->written.count; i++) {
        const ww_result *each = &other->written.items[i];
        if (each->process == written->process && each->is.number == written->is.number &&
            strcmp(each->kernel, written->kernel) == 0)
            return each;
    }
    return NULL;
}

static void settle(ww_evidence *original, ww_result *result, const ww_result *again,
                   double tolerance) {
    size_t ignored = 0;
    result->steadiness = WW_UNSTEADY;
    if (!again || again->is.size_bytes != result->is.size_bytes)
        return;
    double deviation = ww_results_deviation(result, again->bytes, original->stored, &ignored);
    if (deviation > tolerance) {
        result->has_pointers = true;
        deviation = ww_results_deviation(result, again->bytes, original->stored, &ignored);
    }
    result->steadiness = deviation <= tolerance ? WW_STEADY : WW_IN_ANY_ORDER;
    if (result->steadiness)
        deviation = ww_results_sorted_deviation(result, again, original->stored);
    if (deviation <= tolerance)
        original->noise = fmax(original->noise, deviation);
    else
        result->steadiness = WW_UNSTEADY;
}

bool ww_evidence_settle(ww_arena *arena, ww_evidence *original, const ww_evidence *again,
                        double tolerance, ww_error *err) {
    bool is_steady = original->outputs.count == again->outputs.count || original->window_launches;
    bool has_evidence = false, is_seen_by_host = original->window_launches != 0;
    original->printed_again = again->printed;
    for (size_t i = 0; i < original->outputs.count; i++) {
        ww_result *result = &original->outputs.items[i];
        settle(original, result, i < again->outputs.count ? &again->outputs.items[i] : NULL,
               tolerance);
        is_steady &= result->steadiness != WW_UNSTEADY;
        is_seen_by_host = true;
        has_evidence |= has_data(result);
    }
    bool is_blank = is_seen_by_host || original->written.count;
    for (size_t i = 0; i < original->written.count; i++) {
        ww_result *result = &original->written.items[i];
        settle(original, result, counterpart(again, result), tolerance);
        is_blank &= !has_data(result);
        has_evidence |= has_data(result) && result->steadiness != WW_UNSTEADY;
    }
    if (!is_steady || (!has_evidence && !is_blank && original->written.count))
        return ww_error_set(
            err, "the program's results vary from run to run, by more than the tolerance, "
                 "so no edit can be checked. Give its random numbers a fixed seed, mend "
                 "any race, or raise --tolerance");
    if (!has_evidence && is_blank)
        return ww_error_set(err,
                            "the program computes only zeros, which are no evidence that an edit "
                            "is right: give it real data");
    return (is_seen_by_host || ww_prints_anything(arena, original)) ||
           ww_error_set(err, "the program reads nothing back and prints nothing that could be "
                             "compared, so no edit can be checked");
}

typedef struct {
    ww_arena *arena;
    ww_witness original, variant;
    double tolerance, deviation;
    bool is_reshaped;
} comparison;

static uint64_t blocks_of(const ww_seen_shape *shape) {
    return (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
}

static size_t count_data_words(const ww_result *result) {
    size_t count = 0;
    for (size_t at = 0; at + 4 <= result->is.size_bytes; at += 4)
        count += memcmp(result->bytes + at, "\0\0\0", 4) != 0;
    return count;
}

/* Its size follows a grid that changed, or it is no fuller than one part a block would make it. */
static bool is_per_block(const comparison *self, const ww_result *was, const ww_result *now) {
    for (size_t i = 0; i < self->original.outcome->kernels.count; i++) {
        const ww_seen_kernel *before = self->original.outcome->kernels.items[i];
        const ww_seen_kernel *after = ww_outcome_kernel(self->variant.outcome, before->name);
        if (!after || !before->shapes.count || !after->shapes.count)
            continue;
        uint64_t old = blocks_of(before->shapes.items), new = blocks_of(after->shapes.items);
        bool is_sized = old != new && was->is.size_bytes *new == now->is.size_bytes *old;
        bool is_sparse = count_data_words(was) <= 2 * old && count_data_words(now) <= 2 * new;
        if (is_sized || (is_sparse && (old != new || before->threads != after->threads)))
            return true;
    }
    return false;
}

static const char *compare_result(comparison *self, const ww_result *was, const ww_result *now) {
    uint32_t stored = self->original.evidence->stored;
    size_t offset = 0;
    double deviation = INFINITY;
    if (was->steadiness == WW_UNSTEADY)
        return NULL;
    if (was->is.size_bytes == now->is.size_bytes)
        deviation = was->steadiness == WW_STEADY
                        ? ww_results_deviation(was, now->bytes, stored, &offset)
                        : ww_results_sorted_deviation(was, now, stored);
    if (deviation > self->tolerance && is_per_block(self, was, now)) {
        deviation = fmin(deviation, ww_results_folded_deviation(was, now, stored));
        self->is_reshaped = true;
    }
    self->deviation = fmax(self->deviation, deviation);
    if (deviation <= self->tolerance)
        return NULL;
    const char *what = *was->kernel ? ww_arena_printf(self->arena, "what `%s` writes", was->kernel)
                                    : "what the program reads back";
    if (was->is.size_bytes != now->is.size_bytes)
        return ww_arena_printf(self->arena, "the results differ: %s has %llu bytes, not %llu", what,
                               (unsigned long long)now->is.size_bytes,
                               (unsigned long long)was->is.size_bytes);
    if (deviation > 0.1)
        return ww_arena_printf(self->arena, "the results differ: %s, at byte %zu", what, offset);
    return ww_arena_printf(self->arena, "the results differ: %s, by %.2g where %.2g is allowed",
                           what, deviation, self->tolerance);
}

static const char *compare_all(comparison *self) {
    const ww_evidence *was = self->original.evidence, *now = self->variant.evidence;
    const char *reason = NULL;
    if (was->largest_bytes != now->largest_bytes)
        return ww_arena_printf(
            self->arena,
            "it changes the problem's size: the largest buffer has %llu bytes, not %llu",
            (unsigned long long)now->largest_bytes, (unsigned long long)was->largest_bytes);
    if (was->window_launches != now->window_launches ||
        (was->outputs.count != now->outputs.count && !was->window_launches))
        return "the results differ: the program makes other launches or copies";
    for (size_t i = 0; i < WW_MIN(was->outputs.count, now->outputs.count) && !reason; i++)
        reason = compare_result(self, &was->outputs.items[i], &now->outputs.items[i]);
    for (size_t i = 0; i < was->written.count && !reason; i++) {
        const ww_result *other = counterpart(now, &was->written.items[i]);
        reason = other ? compare_result(self, &was->written.items[i], other) : NULL;
    }
    return reason;
}

const char *ww_evidence_compare(ww_arena *arena, ww_witness original, ww_witness variant,
                                double tolerance, double *deviation) {
    double noise = NOISE_MARGIN * original.evidence->noise;
    comparison self = {arena, original, variant, .tolerance = fmax(tolerance, noise)};
    const char *reason = compare_all(&self);
    *deviation = self.deviation > noise ? self.deviation : 0;
    if (reason || original.evidence->window_launches)
        return reason;
    bool needs_numbers = self.is_reshaped || !original.evidence->outputs.count;
    const char *line = ww_printed_difference(arena, original.evidence, variant.evidence,
                                             needs_numbers ? self.tolerance : -1);
    return line ? ww_arena_printf(arena, "the output differs: %.100s", line) : NULL;
}

/* Tries paddings and swizzles on the sample warps of every access to an array, those that are fine
 * now included. PTX does not give an array's shape, so the length of a row is taken from the steps
 * between its addresses; an array with no rows gets a gap after each pass over the banks. */
#include "rules/memory/bank_advice.h"

#include "base/bits.h"
#include "hardware/sizes.h"
#include "rules/kernel/access.h"
#include "rules/wording.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_ROW_BYTES = 32, MATRIX_ROW_BYTES = 16, MAX_PAD_STEPS = 16 };

typedef struct {
    ww_bank_layout layout;
    double wavefronts, conflict_free; /* of the samples, each weighted by its access's requests */
} trial;

static trial try_layout(const ww_shared_array *array, ww_bank_layout layout) {
    trial result = {.layout = layout};
    for (size_t i = 0; i < array->runs.count; i++) {
        const ww_access_run *run = &array->runs.items[i];
        const ww_record_sample *samples[] = {&run->access->is.first, &run->access->is.worst};
        for (size_t k = 0; k < WW_COUNT_OF(samples); k++) {
            if (samples[k]->buffer.address != array->buffer->address)
                continue;
            ww_bank_cost cost = ww_run_cost(run, samples[k], layout);
            result.wavefronts += (double)run->access->total.requests * cost.wavefronts;
            result.conflict_free += (double)run->access->total.requests * cost.conflict_free;
        }
    }
    return result;
}

/* The longest row that every large step between lanes, or between rows of threads, is made of. */
static uint32_t row_bytes_of(const ww_shared_array *array) {
    uint64_t row_bytes = 0;
    for (size_t i = 0; i < array->runs.count; i++) {
        const ww_record_sample *sample = &array->runs.items[i].access->is.worst;
        ww_lane_pattern pattern = ww_lane_pattern_of(sample);
        uint64_t steps[] = {pattern.regular ? llabs(pattern.stride_bytes) : 0,
                            sample->has_row_step ? llabs(sample->row_step_bytes) : 0};
        for (size_t k = 0; k < WW_COUNT_OF(steps); k++)
            if (steps[k] >= LEAST_ROW_BYTES)
                row_bytes = ww_common_divisor(row_bytes, steps[k]);
    }
    return row_bytes >= LEAST_ROW_BYTES && row_bytes < array->buffer->size_bytes ? row_bytes : 0;
}

/* 0 unless the last of several dimensions is written as a number. */
static uint32_t declared_row_bytes(const ww_declaration *declared) {
    if (declared->dimensions < 2)
        return 0;
    char *end;
    unsigned long elements = strtoul(strrchr(declared->text, '[') + 1, &end, 10);
    return *end == ']' && elements <= UINT16_MAX ? elements * declared->element_bytes : 0;
}

/* The least that can move without splitting or misaligning an access. */
static uint32_t unit_bytes_of(const ww_shared_array *array) {
    uint32_t unit_bytes = array->matrix_rows ? MATRIX_ROW_BYTES : WW_WORD_BYTES;
    for (size_t i = 0; i < array->runs.count; i++)
        unit_bytes = WW_MAX(unit_bytes, array->runs.items[i].access->is.width_bytes);
    return unit_bytes;
}

/* Simpler layouts are tried first, and a later one must be clearly better. */
static void keep_better(trial *best, trial other) {
    if (other.wavefronts < 0.9 * best->wavefronts)
        *best = other;
}

static trial best_layout(const ww_shared_array *array, uint32_t row_bytes, trial present) {
    trial best = present;
    uint32_t unit = unit_bytes_of(array);
    if (row_bytes % unit)
        return best;
    for (uint32_t pad = unit; pad <= MAX_PAD_STEPS * unit && pad <= row_bytes / 2; pad += unit)
        keep_better(&best, try_layout(array, (ww_bank_layout){row_bytes, .pad_bytes = pad}));
    if (array->strided)
        return best;
    for (uint32_t rows = 2; rows * unit <= WW_LINE_BYTES && row_bytes % (rows * unit) == 0;
         rows *= 2)
        keep_better(&best, try_layout(array, (ww_bank_layout){row_bytes, 0, unit, rows}));
    return best;
}

static const char *say_layout(ww_check *check, ww_bank_layout layout, uint32_t element_bytes,
                              const ww_declaration *declared, bool by_rows) {
    uint32_t row = layout.row_bytes / element_bytes, pad = layout.pad_bytes / element_bytes;
    if (layout.swizzle_rows) {
        uint32_t unit = layout.swizzle_bytes / element_bytes;
        return WW_SAY(check,
                      "swizzle it: in rows of %u elements, keep `[r][c]` at `[r][c ^ (r %% %u%s)]`",
                      row, layout.swizzle_rows, unit > 1 ? WW_SAY(check, " * %u", unit) : "");
    }
    if (by_rows && declared->dimensions > 1 && declared->element_bytes) {
        const char *last = strrchr(declared->text, '[') + 1;
        int length = (int)strcspn(last, "]");
        bool simple = !strpbrk(last, "<>?&|^");
        return WW_SAY(check, "pad the %u-byte rows on line %u: `%.*s%s%.*s%s + %u]`",
                      layout.row_bytes, declared->at.line, (int)(last - declared->text),
                      declared->text, simple ? "" : "(", length, last, simple ? "" : ")", pad);
    }
    if (by_rows)
        return WW_SAY(check, "pad each row of %u bytes by %u", layout.row_bytes, layout.pad_bytes);
    return WW_SAY(check,
                  "let consecutive lanes take consecutive elements, or leave %u bytes free "
                  "after every %u: index with `i + i / %u%s`",
                  layout.pad_bytes, layout.row_bytes, row,
                  pad > 1 ? WW_SAY(check, " * %u", pad) : "");
}

/* Where each thread reads a piece of a column, and the next lanes read the piece below it: the
 * length of the pieces, if they would then be free of conflicts as vectors. Otherwise 0. */
static uint32_t column_piece_of(const ww_run_kernel *kernel, const ww_record_access *read) {
    ww_lane_pattern pattern = ww_lane_pattern_of(&read->worst);
    uint64_t step_bytes = llabs(pattern.stride_bytes);
    if (read->operation != WW_RECORD_LOAD || read->width_bytes != WW_WORD_BYTES || !pattern.regular)
        return 0;
    for (uint32_t length = 16; length >= 4; length /= 2)
        if (step_bytes / length >= LEAST_ROW_BYTES &&
            (length == 4 || pattern.distinct * length * WW_WORD_BYTES <= WW_LINE_BYTES) &&
            ww_has_neighbour_at(kernel, read, step_bytes / length))
            return length;
    return 0;
}

/* Transposing moves the conflict to the stores, so they must be far fewer than the loads. */
static bool is_read_often(const ww_shared_array *array) {
    enum { LEAST_LOADS_PER_STORE = 4 };
    uint64_t loads = 0, stores = 0;
    for (size_t i = 0; i < array->runs.count; i++) {
        const ww_access_run *run = &array->runs.items[i];
        *(run->access->is.operation == WW_RECORD_LOAD ? &loads : &stores) +=
            run->access->total.requests * run->length;
    }
    return loads >= LEAST_LOADS_PER_STORE * stores;
}

const char *ww_transposing_advice(ww_check *check, const ww_run_kernel *kernel,
                                  const ww_shared_array *array, const ww_access_run *worst) {
    uint32_t length = is_read_often(array) ? column_piece_of(kernel, &worst->access->is) : 0;
    return length ? WW_SAY(check,
                           "; or store it transposed, so that a thread's %u values of a column "
                           "are adjacent and load as 16-byte vectors",
                           length)
                  : "";
}

ww_bank_fix ww_bank_advice(ww_check *check, const ww_shared_array *array,
                           const ww_access_run *worst, const ww_declaration *declared) {
    trial present = try_layout(array, (ww_bank_layout){0});
    uint32_t row_bytes = declared_row_bytes(declared);
    if (!row_bytes)
        row_bytes = row_bytes_of(array);
    trial best = row_bytes ? best_layout(array, row_bytes, present) : present;
    double goal = (present.wavefronts + present.conflict_free) / 2;
    trial skewed = array->strided ? present : best_layout(array, WW_LINE_BYTES, present);
    bool by_rows = best.wavefronts <= (declared->dimensions > 1 ? goal : skewed.wavefronts);
    if (!by_rows)
        best = skewed;
    if (!best.layout.row_bytes || best.wavefronts > goal)
        return (ww_bank_fix){.cause = "index"};

    uint32_t element_bytes = declared->element_bytes;
    if (!element_bytes || element_bytes > unit_bytes_of(array))
        element_bytes = worst->access->is.width_bytes;
    const char *outcome = best.wavefronts <= best.conflict_free
                              ? "no conflict is left"
                              : WW_SAY(check, "%u%% of the passes are left",
                                       ww_percent(best.wavefronts, present.wavefronts));
    return (ww_bank_fix){WW_SAY(check, "%s (tried on sampled warps of all its accesses: %s)",
                                say_layout(check, best.layout, element_bytes, declared, by_rows),
                                outcome),
                         best.layout.swizzle_rows ? "swizzle"
                         : by_rows                ? "padding"
                                                  : "index",
                         best.layout};
}

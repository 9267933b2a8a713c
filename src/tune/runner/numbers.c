/* Compares buffers by the types of the stores that wrote them. Where those were not seen, the
 * types that the program stores elsewhere are tried, and only words that look like ordinary numbers
 * of that type may differ. */
#include "tune/runner/evidence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double DOUBLE_WEIGHT = 1e6;

typedef struct {
    size_t bytes;
    bool is_real;
    bool is_certain; /* no integer is among them */
} element;

static double value_at(const uint8_t *bytes, size_t offset, element type) {
    float narrow;
    double wide;
    int32_t whole;
    if (type.bytes == 8)
        return memcpy(&wide, bytes + offset, 8), wide;
    if (type.is_real)
        return memcpy(&narrow, bytes + offset, 4), narrow;
    return memcpy(&whole, bytes + offset, 4), whole;
}

static int compare_values(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The median size of a sample of those that are not zero. Differences of nearly equal terms are
 * small, with errors that are not; against a mean, one large element would hide all errors. */
static double typical_size(const ww_result *result, element type) {
    enum { SAMPLES = 1001 };
    double sizes[SAMPLES];
    size_t total = result->is.size_bytes / type.bytes, count = 0;
    for (size_t i = 0; i < total && count < SAMPLES; i++) {
        double size = fabs(value_at(result->bytes, i * type.bytes, type));
        if (isfinite(size) && size > 0x1p-120) {
            sizes[count++] = size;
            i += total / SAMPLES / 2 * 2;
        }
    }
    qsort(sizes, count, sizeof *sizes, compare_values);
    return count ? sizes[count / 2] : 0;
}

static bool looks_like_integer(double value, element type) {
    return !isfinite(value) ||
           (value != 0 && fabs(value) < (type.bytes == 4 ? 0x1p-100 : 0x1p-900));
}

static double difference(double a, double b, double typical, element type) {
    if (!type.is_real ||
        (!type.is_certain && (looks_like_integer(a, type) || looks_like_integer(b, type))))
        return a == b ? 0 : INFINITY;
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    double part = fabs(a - b) / fmax(fabs(a), typical) * (type.bytes == 8 ? DOUBLE_WEIGHT : 1);
    return isnan(part) ? INFINITY : part;
}

static bool is_pointer(const ww_result *result, const uint8_t *bytes, size_t offset) {
    uint64_t word = 0;
    if (result->has_pointers && offset / 8 < result->is.size_bytes / 8)
        memcpy(&word, bytes + offset / 8 * 8, 8);
    return word >> 40 >= 0x10 && word >> 47 == 0 && word % 4 == 0;
}

static double deviation_as(const ww_result *original, const uint8_t *bytes, element type,
                           size_t *worst_offset) {
    double typical = type.is_real ? typical_size(original, type) : 0, worst = 0;
    size_t size_bytes = original->is.size_bytes;
    for (size_t at = 0; at < size_bytes && worst < INFINITY; at += type.bytes) {
        bool is_whole = at + type.bytes <= size_bytes;
        if (memcmp(original->bytes + at, bytes + at, is_whole ? type.bytes : size_bytes - at) ==
                0 ||
            (is_pointer(original, original->bytes, at) && is_pointer(original, bytes, at)))
            continue;
        double each = is_whole ? difference(value_at(original->bytes, at, type),
                                            value_at(bytes, at, type), typical, type)
                               : INFINITY;
        *worst_offset = each > worst ? at : *worst_offset;
        worst = fmax(worst, each);
    }
    return worst;
}

/* Fills `types` with the ways in which it may be read, and returns their number. */
static size_t readings_of(const ww_result *result, uint32_t anywhere, element *types) {
    uint32_t own = result->is.stored, stored = own ?: anywhere ?: WW_STORED_FLOATS;
    size_t count = 0;
    if (stored & WW_STORED_FLOATS)
        types[count++] = (element){4, true, own == WW_STORED_FLOATS};
    if (stored & WW_STORED_DOUBLES)
        types[count++] = (element){8, true, own == WW_STORED_DOUBLES};
    if (stored & WW_STORED_INTEGERS)
        types[count++] = (element){4, false, false};
    return count;
}

double ww_results_deviation(const ww_result *original, const uint8_t *bytes, uint32_t stored,
                            size_t *worst_offset) {
    if (memcmp(original->bytes, bytes, original->is.size_bytes) == 0)
        return 0;
    element types[3];
    double least = INFINITY;
    for (size_t i = readings_of(original, stored, types); i-- > 0;) {
        size_t offset = 0;
        double each = deviation_as(original, bytes, types[i], &offset);
        *worst_offset = each <= least ? offset : *worst_offset;
        least = fmin(least, each);
    }
    return least;
}

static int compare_words(const void *left, const void *right, void *size_bytes) {
    uint64_t a = 0, b = 0;
    memcpy(&a, left, *(size_t *)size_bytes);
    memcpy(&b, right, *(size_t *)size_bytes);
    return (a > b) - (a < b);
}

static uint8_t *sorted_copy(const ww_result *result, size_t word_bytes) {
    uint8_t *copy =
        memcpy(ww_heap_alloc(result->is.size_bytes), result->bytes, result->is.size_bytes);
    qsort_r(copy, result->is.size_bytes / word_bytes, word_bytes, compare_words, &word_bytes);
    return copy;
}

double ww_results_sorted_deviation(const ww_result *original, const ww_result *other,
                                   uint32_t stored) {
    size_t word_bytes = original->is.stored == WW_STORED_DOUBLES ? 8 : 4, ignored = 0;
    uint8_t *first = sorted_copy(original, word_bytes), *second = sorted_copy(other, word_bytes);
    ww_result sorted = *original;
    sorted.bytes = first;
    double deviation = ww_results_deviation(&sorted, second, stored, &ignored);
    free(first);
    free(second);
    return deviation;
}

typedef struct {
    double sum, squares, least, greatest;
} fold;

/* Zeros are left out of the extremes, since a buffer may have room for more parts than it holds. */
static fold fold_of(const ww_result *result, element type) {
    fold all = {0, 0, INFINITY, -INFINITY};
    for (size_t at = 0; at + type.bytes <= result->is.size_bytes; at += type.bytes) {
        double value = value_at(result->bytes, at, type);
        all.sum += value;
        all.squares += value * value;
        all.least = value != 0 ? fmin(all.least, value) : all.least;
        all.greatest = value != 0 ? fmax(all.greatest, value) : all.greatest;
    }
    return all;
}

double ww_results_folded_deviation(const ww_result *original, const ww_result *other,
                                   uint32_t stored) {
    element types[3];
    double least = INFINITY;
    for (size_t i = readings_of(original, stored, types); i-- > 0;) {
        fold a = fold_of(original, types[i]), b = fold_of(other, types[i]);
        least = fmin(least, difference(a.sum, b.sum, sqrt(a.squares), types[i]));
        /* Equal parts of a sum would pass for the parts of a maximum, even with some missing. */
        if (a.least != a.greatest && (a.least == b.least || a.greatest == b.greatest))
            least = 0;
    }
    return least;
}

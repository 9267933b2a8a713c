/* What a run computed, and whether that is what the original computed. */
#pragma once

#include "base/error.h"
#include "record/results.h"
#include "toolchain/flags.h"
#include "tune/outcome.h"

/* What two runs of the original showed of one result. */
typedef enum { WW_STEADY, WW_IN_ANY_ORDER, WW_UNSTEADY } ww_steadiness;

typedef struct {
    ww_result_entry is;
    size_t process, position;
    const char *kernel; /* for WW_RESULT_WRITTEN */
    const uint8_t *bytes;
    ww_steadiness steadiness;
    bool has_pointers;
} ww_result;

typedef WW_VEC(ww_result) ww_results;

typedef struct {
    ww_results outputs; /* what reached the host */
    ww_results written; /* what kernels wrote */
    ww_words aliased;
    uint64_t largest_bytes;
    uint64_t window_launches; /* 0 when the program ran to its end */
    uint64_t last_new_launch; /* the last that was the first of its kernel */
    uint32_t stored;          /* by any kernel */
    bool is_partial;
    const char *printed;
    const char *folder; /* that it ran in, which it may print */
    /* For the original. */
    const char *printed_again;
    double noise; /* the deviation between its two runs */
} ww_evidence;

/* evidence.c. The files stay mapped until the process ends. */

void ww_evidence_read(ww_arena *arena, const char *results_folder, const char *output_path,
                      ww_evidence *evidence);
uint64_t ww_evidence_hash(const ww_evidence *evidence);
/* True when the kernel was seen to write, and wrote nothing but zeros. */
bool ww_evidence_is_blank(const ww_evidence *evidence, const ww_outcome *outcome,
                          const ww_seen_kernel *kernel);

/* Learns what varies from a second run of the original. Fails when nothing can be compared. */
bool ww_evidence_settle(ww_arena *arena, ww_evidence *original, const ww_evidence *again,
                        double tolerance, ww_error *err);

typedef struct {
    const ww_evidence *evidence;
    const ww_outcome *outcome;
} ww_witness;

/* NULL when the variant agrees with the original, and then `deviation` says how nearly; otherwise
 * the reason. */
const char *ww_evidence_compare(ww_arena *arena, ww_witness original, ww_witness variant,
                                double tolerance, double *deviation);

/* numbers.c */

/* The largest difference of two results of one size, as a part of the larger of the original's
 * element and its typical one; doubles count a million times. Infinite when integers differ. */
double ww_results_deviation(const ww_result *original, const uint8_t *bytes, uint32_t stored,
                            size_t *worst_offset);
/* The same for the two in sorted order, and for their sums, or else their least or greatest. */
double ww_results_sorted_deviation(const ww_result *original, const ww_result *other,
                                   uint32_t stored);
double ww_results_folded_deviation(const ww_result *original, const ww_result *other,
                                   uint32_t stored);

/* printed.c */

/* NULL when the variant prints the original's words, and if `tolerance` is not negative its
 * numbers; else the variant's first line that differs. What varies between two runs of the
 * original, and lines about times or launches, are left out. */
const char *ww_printed_difference(ww_arena *arena, const ww_evidence *original,
                                  const ww_evidence *variant, double tolerance);
/* Whether anything that it prints would be compared. */
bool ww_prints_anything(ww_arena *arena, const ww_evidence *original);

/* The strategy: a greedy climb through the space, several moves at a time. */
#pragma once

#include "tune/edits/edits.h"
#include "tune/runner/runner.h"

/* How a move changed the time of the kernels that it affects. */
typedef struct {
    double now, at_scale; /* time before, over time after; `at_scale` is 0 when it is not known */
    double saved_ns, noise;
    bool pays;
    bool pays_only_at_scale; /* the input is too small to show it */
} ww_benefit;

/* A move that is in the patch. */
typedef struct {
    ww_move move;
    ww_benefit benefit;
    bool rounds;
    ww_splices undo; /* in the present version; empty once a later move has changed the same text */

} ww_kept;

typedef enum { WW_NOT_BUILT, WW_WRONG, WW_NO_GAIN, WW_OUTDONE, WW_KEPT } ww_verdict;

/* The last try of a move. */
typedef struct {
    ww_move move;
    ww_verdict verdict;
    const char *reason;
    ww_benefit benefit;
    unsigned count;
    size_t kept_count;   /* of its kernels' moves, at that time */
    bool keeps_rounding; /* it was seen to leave the results as they were */
    bool is_due_alone;   /* it was in a variant that went wrong, with others */
} ww_attempt;

typedef struct {
    ww_arena *arena;
    const ww_space *space;
    ww_runner *runner;
    ww_version version;
    ww_outcome outcome;
    WW_VEC(ww_kept) kept;
    WW_VEC(ww_attempt *) attempts;
    ww_map attempts_by_key, changes_by_kernel;
    size_t untried_count; /* of the moves for which the budget had no room */
} ww_search;

/* search.c. Set the first three fields; the runner must be open. Fails as ww_runner_try does. */
bool ww_search_run(ww_search *search, ww_error *err);

/* judge.c */

ww_benefit ww_benefit_of(const ww_move *move, const ww_outcome *before, const ww_outcome *after);
/* NULL, or what the variant shows to be wrong with one of its moves. */
const char *ww_move_fault(ww_arena *arena, const ww_move *move, const ww_outcome *before,
                          const ww_outcome *after);
const char *ww_benefit_shortfall(ww_arena *arena, const ww_move *move, ww_benefit benefit,
                                 bool is_measured);
double ww_time_of_kernels(const ww_outcome *outcome, ww_words kernels);
bool ww_moves_share_kernel(const ww_move *a, const ww_move *b);
bool ww_moves_overlap(const ww_move *a, const ww_move *b);

/* history.c */

/* The record of the move, or NULL. */
ww_attempt *ww_attempt_of(const ww_search *search, const char *key);
ww_attempt *ww_attempt_record(ww_search *search, const ww_move *move, ww_verdict verdict,
                              const char *reason);
/* How many moves have been kept for the kernels that this one affects. */
size_t ww_changes_around(const ww_search *search, const ww_move *move);
/* Makes the trial's version the present one. It must be that of all the moves together. */
void ww_search_adopt(ww_search *search, ww_moves moves, const ww_trial *trial);
/* The same, for the version without one of the moves that were kept. */
void ww_search_drop(ww_search *search, size_t index, const ww_trial *trial);
/* The line of the user's file for a token of any version. */
uint32_t ww_original_line(const ww_search *search, ww_at place);
ww_splices ww_splices_of(ww_arena *arena, ww_moves moves);

/* The search space: the moves that lead from one version of the program to its neighbours. Each
 * kind of edit is one file, which proposes moves from the source and from what a run of it showed.
 * It only proposes: whether a move is right, and pays, is found by building and running it. */
#pragma once

#include "hardware/gpu.h"
#include "tune/outcome.h"
#include "tune/source/outline.h"

typedef struct ww_edit ww_edit;

/* One of the user's knobs, set to another value. */
typedef struct {
    const char *name, *from, *to;
} ww_turn;

typedef struct {
    const ww_edit *edit;
    /* "threads in a block", "32" and "256"; or a whole sentence, and no values. */
    const char *subject, *from, *to;
    const char *family;    /* moves of one family are alternatives */
    const char *key;       /* names it in every version */
    WW_VEC(ww_turn) turns; /* for a move of knobs */
    ww_splices splices;
    ww_at place;
    ww_words kernels; /* whose time it may change */
    const char *assumes;
    const char *refusal;      /* why it is not even worth building, or NULL */
    const char *fallback_for; /* the key of a move that must have gone wrong first, or NULL */
    double promise;           /* a guess at its gain, which orders the search */
    bool is_last_resort;      /* tried only once the others have stopped paying */
    bool may_round;           /* results may differ within the tolerance */
    bool keeps_threads;       /* nothing would notice fewer threads, so there must be as many */
    bool changes_launch;      /* the shapes must be seen to change */
    bool has_fixed_grid;      /* a larger input would not mean more blocks */
    bool is_broken;
} ww_move;

typedef WW_VEC(ww_move *) ww_moves;

/* One --param. */
typedef struct {
    const char *name;
    ww_words values;
} ww_knob;

typedef WW_VEC(ww_knob) ww_knobs;

typedef struct {
    ww_knobs knobs;
    ww_words flags; /* the compiler's */
    uint32_t kinds; /* a bit for each kind of edit that is allowed */
    bool exact;
    ww_gpu gpu;
} ww_space;

/* What a kind of edit is given. */
typedef struct {
    ww_arena *arena;
    const ww_space *space;
    const ww_cu_outline *outline;
    const ww_outcome *outcome;
    const ww_edit *edit;
    /* For propose_for_kernel. */
    const ww_cu_function *kernel;
    const ww_seen_kernel *seen;
    ww_moves moves;
} ww_proposer;

struct ww_edit {
    const char *name;
    const char *rules; /* whose findings call for it, separated by spaces */
    /* The least predicted gain that is believed: the model knows some effects better than others.
     */
    double least_predicted_gain;
    bool rounds; /* it changes rounding by its nature */
    /* One of these. The first is called for each kernel that ran. */
    void (*propose_for_kernel)(ww_proposer *self);
    void (*propose)(ww_proposer *self);
};

#define WW_EDIT(id) extern const ww_edit ww_edit_##id;
#include "tune/edits/edits.def"
#undef WW_EDIT

/* NULL past the last. */
const ww_edit *ww_edit_at(size_t index);

/* `outcome` is that of `version`. */
ww_moves ww_space_moves(ww_arena *arena, const ww_space *space, ww_version version,
                        const ww_outcome *outcome);
/* Fails when the source never mentions a knob. */
bool ww_knobs_check(ww_arena *arena, const ww_space *space, ww_version version, ww_error *err);
/* Makes `later` tell of both moves' turns. */
void ww_knobs_join(ww_arena *arena, const ww_move *earlier, ww_move *later);
/* Whether the splice changes the definition of a knob. */
bool ww_knobs_own(const ww_proposer *self, ww_splice splice);

/* For the edits */

#define WW_TEXT(self, ...) ww_arena_printf((self)->arena, __VA_ARGS__)

ww_move *ww_move_begin(ww_proposer *self, const char *subject, double promise);
/* Drops a move that changes nothing, contradicts itself or reaches outside the project. */
void ww_move_offer(ww_proposer *self, ww_move *move);

void ww_move_replace(ww_proposer *self, ww_move *move, ww_tokens span, const char *text);
/* Keeps the suffix of a literal, and the point of one such as 256.0. */
void ww_move_set_number(ww_proposer *self, ww_move *move, ww_tokens span, int64_t value);
void ww_move_prepend(ww_proposer *self, ww_move *move, ww_at at, const char *text);
void ww_move_append(ww_proposer *self, ww_move *move, ww_at at, const char *text);
/* Replaces all that lies after one token, up to the end of another. */
void ww_move_replace_after(ww_proposer *self, ww_move *move, ww_at kept, ww_at last,
                           const char *text);
/* A line of its own before the statement that starts here, or after the one that `span` is. */
void ww_move_line_before(ww_proposer *self, ww_move *move, ww_at first, const char *line);
void ww_move_line_after(ww_proposer *self, ww_move *move, ww_tokens statement, const char *line);
void ww_move_affects(ww_proposer *self, ww_move *move, const char *kernel);
/* Adds the kernels whose code depends on the literal here, and refuses the move if one that is
 * launched somewhere did not run. */
void ww_move_affects_users(ww_proposer *self, ww_move *move, ww_at literal);

/* The next finding after `last`, which may be NULL, that calls for this edit in the kernel. */
const ww_seen_finding *ww_next_finding(const ww_proposer *self, const char *kernel,
                                       const ww_seen_finding *last);
bool ww_finding_names_line(const ww_seen_finding *finding, uint32_t line);
/* True when the first counter is over `ratio` times the second, or when nothing was counted. */
bool ww_counts_exceed(const ww_seen_kernel *seen, ww_counter cost, ww_counter ideal, double ratio);
/* A name that the program does not use in this function, nor at file scope. */
const char *ww_fresh_name(ww_proposer *self, const ww_cu_function *function, const char *wanted);
/* True when its pointers were never seen to overlap, and no launch passes one twice. */
bool ww_is_unaliased(const ww_proposer *self);
/* Whether the array or pointer is only ever subscripted, to be read. */
bool ww_is_only_read(const ww_cu_outline *outline, const ww_definition *array);
/* Whether nothing that the expression names is declared or changed in the loop. */
bool ww_is_invariant(const ww_cu_outline *outline, ww_tokens expression, ww_at loop);

#define WW_NO_ALIASING "no two pointer arguments overlap, as in this run"

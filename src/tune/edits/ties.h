/* Where the size of a launch comes from, and what else in the source depends on it. */
#pragma once

#include "tune/edits/edits.h"

/* Why the same work is still done when an extent of the block changes. */
typedef enum {
    WW_TIE_NONE,
    WW_TIE_FOLLOWS, /* the grid is worked out from it, by name or by repeating its literal */
    WW_TIE_LOOPS,   /* the kernel's loops step by it */
    WW_TIE_SCALES,  /* the grid is a constant, which can be scaled */
    WW_TIE_DIVIDES  /* it is 1, and the grid, which counts the elements, can be divided */
} ww_tie_kind;

/* One axis of the block of one launch. */
typedef struct {
    const ww_cu_launch *launch;
    const ww_cu_function *kernel;
    const ww_seen_shape *shape;
    unsigned axis;
    ww_tie_kind kind;
    ww_token_runs origins;      /* the literals, or expressions, to replace */
    ww_places repeats;          /* other literals that are the same size */
    ww_places one_less;         /* the 255 of `(n + 255) / 256` */
    ww_token_runs grid_origins; /* for WW_TIE_SCALES */
    ww_tokens quotient;         /* `n / size`, where the grid is rounded down; else empty */
    bool is_run_time;           /* its origin is an expression, which a literal is to replace */
    bool sets_problem_size;     /* what the grid divides by it is worked out from it too */
    bool is_guarded;            /* the kernel tests its index along this axis */
} ww_tie;

/* The literals that make the expression `value`, through names, conditions and calls. */
ww_token_runs ww_origins_of(const ww_cu_outline *outline, ww_tokens expression, int64_t value);
/* The shape that this launch was seen to have, or NULL. */
const ww_seen_shape *ww_shape_of_launch(const ww_proposer *self, const ww_cu_launch *launch);
/* False when the extent has no origin that can be edited. */
bool ww_tie_read(const ww_proposer *self, const ww_cu_launch *launch, unsigned axis, ww_tie *tie);

/* Whether the value of the expression depends on any of these. */
bool ww_depends_on(const ww_cu_outline *outline, ww_tokens expression, ww_token_runs origins);
/* The first `builtin.x`, for that axis, in the code; or NULL. */
ww_at ww_find_builtin(ww_tokens code, const char *builtin, unsigned axis);
/* Whether some loop of the kernel steps by a multiple of `builtin` along the axis. */
bool ww_steps_by(const ww_cu_outline *outline, const ww_cu_function *kernel, const char *builtin,
                 unsigned axis);
/* Whether its threads combine their results, so that their number decides how sums round. */
bool ww_threads_combine(const ww_cu_outline *outline, const ww_cu_function *kernel);

/* The calls of the maths library in a kernel. nvcc inlines them, on the line of the call. */
#pragma once

#include "rules/kernel/outline.h"

/* Machine instructions, for each call. */
typedef struct {
    float fp32, integer, special;
} ww_maths_cost;

typedef struct {
    const char *names; /* that the source may have, separated by spaces */
    bool is_double;
    ww_maths_cost cheaper; /* of the float function for a double one, else of the intrinsic */
    /* Literals near the start and the end of its code, and the instructions beyond them. */
    uint64_t opening, closing;
    uint8_t lead, tail;
    uint8_t branches; /* unless 0, the tail ends sooner, with this many tests of special cases */
} ww_maths_function;

typedef struct {
    const ww_maths_function *function;
    uint32_t first, end; /* not all of these need be its own: see `call_of` */
    uint32_t anchor;     /* one that runs once for each call */
    double exponent;     /* of a power that multiplications and a root can make; else 0 */
} ww_maths_call;

typedef struct {
    WW_VEC(ww_maths_call *) calls;
    const ww_maths_call **call_of; /* by instruction; NULL for the user's own arithmetic */
} ww_maths_calls;

ww_maths_calls ww_maths_calls_of(const ww_outline *outline);
/* Makes a call cost this instead. */
void ww_maths_replace(ww_workload *workload, const ww_maths_calls *all, const ww_maths_call *call,
                      ww_maths_cost cost);

/* Whether an instruction computes with doubles, or converts to or from them. */
bool ww_is_double_work(const ww_outline *outline, uint32_t at);
/* Whether the kernel loads or stores doubles, in global or shared memory. */
bool ww_has_double_data(const ww_outline *outline, const ww_maths_calls *all);
/* Makes such an instruction what it would be with floats. */
void ww_narrow_to_float(ww_workload *workload, const ww_outline *outline, uint32_t at);

/* What the race checkers learn from a kernel's text, before it runs: the part that each access can
 * play in a race, and where its pointers to global memory come from. */
#pragma once

#include "engine/observer.h"

typedef enum {
    WW_STRENGTH_PLAIN,
    WW_STRENGTH_VOLATILE, /* volatile data, as opposed to a flag that decides a branch */
    WW_STRENGTH_ATOMIC    /* atomic or relaxed, a flag, or a look before an atomic update */
} ww_strength;

typedef struct {
    const ww_access_spec *spec;
    ww_access_kind kind;
    ww_strength strength;
    uint32_t used_bytes; /* a bit for each byte of a lane; a load leaves out what nobody reads */
    bool acquires, releases;
    bool compares;   /* compare-and-swap, whose expected value may come from any load */
    bool isolated;   /* see isolation.h */
    bool collective; /* a matrix instruction, whose lanes are our choice and not the program's */
} ww_trait;

/* Only an access that writes can race, and only with one that is not an atomic of the device. */
typedef enum { WW_USE_WRITING, WW_USE_UNGUARDED, WW_USES } ww_pointer_use;

/* Where the pointers with one use come from. */
typedef struct {
    bool anywhere;
    WW_VEC(uint32_t) parameters; /* their offsets */
    WW_VEC(uint64_t) variables;  /* their addresses */
} ww_pointer_sources;

typedef struct {
    ww_trait *of;            /* by access number */
    bool acquires, releases; /* somewhere; a fence is a release */
    /* Every store covers whole units of 1 << shift bytes. */
    unsigned shared_shift, global_shift;
    ww_pointer_sources sources[WW_USES];
    ww_arena arena;
} ww_traits;

void ww_traits_init(ww_traits *traits, const ww_kernel *kernel);
void ww_traits_release(ww_traits *traits);

/* Whether the two would race, whatever their strength, if nothing ordered them. */
static inline bool ww_traits_collide(const ww_trait *a, const ww_trait *b) {
    if (a->kind == WW_ACCESS_LOAD)
        return b->kind != WW_ACCESS_LOAD && !b->compares;
    return b->kind != WW_ACCESS_LOAD || !a->compares;
}

/* A piece on its way to machine code, as a directed acyclic graph: one node for each instruction,
 * with no registers yet. The nodes compute half a warp, so 32-bit lanes take one vector and 64-bit
 * lanes two. */
#pragma once

#include "engine/compile/x86.h"
#include "engine/lanewise.h"

/* A node's index. The first three are there from the start. */
typedef uint32_t ww_dag_id;
enum { WW_NO_NODE, WW_ACTIVE_LANES, WW_UPPER_ACTIVE_LANES, WW_FIRST_NODE };

/* The memory that a node loads or stores. */
typedef enum {
    WW_AT_NOTHING,
    WW_AT_CONSTANT, /* `number` in the graph's constants */
    WW_AT_UNIFORM,  /* the value of register `number` */
    WW_AT_ROW,      /* this half-warp's lanes of register `number`, whose class is `detail` */
    WW_AT_ROUTE,    /* thread zero's bytes of access `number`, the piece's load `immediate` */
    WW_AT_RUN,      /* this half-warp's; `detail` is the register with the address */
    WW_AT_SCRATCH   /* slot `number` */
} ww_dag_place;

/* It has no padding, so equal nodes have equal bytes. */
typedef struct {
    ww_x86_opcode opcode;
    ww_dag_id first, second, mask;
    ww_dag_id tied; /* what the result's register holds beforehand; for a store, the value */
    uint32_t immediate, rounding;
    ww_dag_place place;
    uint32_t number, detail, displacement;
    uint32_t stores;
} ww_dag_node;

/* The two ways to treat subnormal floats. A piece can have only one. */
enum { WW_KEEPS_SUBNORMALS = 1, WW_FLUSHES_SUBNORMALS = 2 };

typedef struct {
    ww_arena *arena;
    WW_VEC(ww_dag_node) nodes;
    WW_VEC(uint64_t) constants;
    unsigned subnormals;
    uint32_t scratch_slots;
} ww_dag;

/* What a register holds. */
typedef struct {
    ww_dag_id part[2];
    ww_class class;
    bool uniform;
    bool any_nan; /* a float whose NaNs are yet to be made the canonical one */
    bool no_nan;  /* a constant that is not one */
} ww_dag_term;

ww_dag ww_dag_make(ww_arena *arena);
/* Returns an equal node instead, if one is near. */
ww_dag_id ww_dag_add(ww_dag *dag, ww_dag_node node);
uint32_t ww_dag_intern(ww_dag *dag, uint64_t bits);
ww_dag_term ww_dag_constant(ww_dag *dag, ww_class class, uint64_t bits);
/* The same value in every lane, from the place that `load` names. */
ww_dag_term ww_dag_broadcast(ww_dag *dag, ww_class class, ww_dag_node load);

static inline unsigned ww_part_count(ww_class class) {
    return class == WW_CLASS_64 ? 2 : 1;
}

/* formula.c. False for an operation that has no formula at these classes. */
bool ww_formula_apply(ww_dag *dag, const ww_op *op, const ww_dag_term *sources,
                      ww_dag_term *result);
/* The term's exact bits. */
ww_dag_term ww_formula_settle(ww_dag *dag, ww_dag_term term);

/* assemble.c. Returns where the function starts, or 0 when it needs too much scratch space. */
size_t ww_dag_assemble(ww_dag *dag, ww_x86_code *code);

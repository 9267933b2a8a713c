/* A decoded function: its operations in execution layout, and the registers of one frame of it. */
#pragma once

#include "engine/observer.h"
#include "engine/op.h"

/* Where the spaces that are not in the region table appear among generic addresses. An address
 * within such a space is the low 32 bits. */
#define WW_WINDOW_SHARED 0x200000000000ULL
#define WW_WINDOW_LOCAL 0x200100000000ULL
#define WW_WINDOW_PARAM 0x200200000000ULL
#define WW_WINDOW_CODE 0x200300000000ULL

/* Whether addresses in the space have 32 bits. */
static inline bool ww_space_is_narrow(ww_ptx_space space) {
    return space == WW_SPACE_SHARED || space == WW_SPACE_LOCAL || space == WW_SPACE_PARAM;
}

/* What to add to an address in the space to make it generic. */
static inline uint64_t ww_space_window(ww_ptx_space space) {
    return space == WW_SPACE_SHARED  ? WW_WINDOW_SHARED
           : space == WW_SPACE_LOCAL ? WW_WINDOW_LOCAL
           : space == WW_SPACE_PARAM ? WW_WINDOW_PARAM
                                     : 0;
}

static inline ww_ptx_space ww_space_of_generic(uint64_t address) {
    uint64_t window = address & ~(uint64_t)UINT32_MAX;
    return window == WW_WINDOW_SHARED  ? WW_SPACE_SHARED
           : window == WW_WINDOW_LOCAL ? WW_SPACE_LOCAL
           : window == WW_WINDOW_PARAM ? WW_SPACE_PARAM
                                       : WW_SPACE_GLOBAL;
}

/* Shared variable i lies in the i-th slot of the shared space, this far from the slot's start. */
enum { WW_SHARED_SLOT_SHIFT = 19, WW_SHARED_MARGIN_BYTES = 1 << 17 };

/* What fills a register that no operation writes. */
typedef enum {
    WW_INPUT_NONE,
    WW_INPUT_CONSTANT,  /* `bits` */
    WW_INPUT_PARAMETER, /* the `type` at offset `bits` of the kernel's parameters */
    WW_INPUT_LOCAL,     /* the address `bits` past the start of the frame's local memory */
    WW_INPUT_SPECIAL,   /* special register number `bits` */
    WW_INPUT_COMPUTED   /* the prologue */
} ww_input_kind;

typedef struct {
    ww_class class;
    ww_input_kind input;
    ww_ptx_type type;
    uint64_t bits;
} ww_register;

/* A variable in a frame's local memory. Parameters of calls live there too. */
typedef struct {
    uint32_t offset, size_bytes;
} ww_local_slot;

typedef WW_VEC(ww_local_slot) ww_local_slots;
typedef WW_VEC(ww_reg) ww_regs;

typedef struct ww_routine {
    const ww_ptx_function *function;
    uint32_t index; /* among the kernel's routines */
    const ww_op *ops;
    size_t op_count;

    /* Of an entry: what is the same in every block, and so is computed once a launch. */
    WW_VEC(ww_op) prologue;
    WW_VEC(ww_register) registers; /* those that operations write, then the inputs */
    uint32_t written_count;
    ww_regs per_frame;  /* inputs that change between blocks or calls */
    ww_regs unassigned; /* may be read before they are written, so they start as zero */
    uint32_t local_bytes;
    ww_local_slots parameters, results;
} ww_routine;

/* Execution is counted once per basic block, in a numbered tally. */
typedef struct {
    uint32_t reached, guarded;
} ww_site_tallies;

/* The engine's part of a kernel. */
typedef struct ww_code {
    uint64_t id;                   /* never repeated in a process */
    WW_VEC(ww_routine *) routines; /* the entry is first */
    WW_VEC(ww_site_tallies) site_tallies;
    ww_map routine_at; /* by function address */
    WW_VEC(const ww_access_spec *) accesses;
    uint32_t tally_count;
    uint32_t shared_backing_bytes; /* before dynamic shared memory */
} ww_code;

/* The data of an operation that transfers control. */
typedef struct {
    const ww_op *taken, *otherwise; /* for brx, `taken` is unused */
    const ww_op **table;
    uint32_t target_count, table_count, tally; /* `table` holds all the targets */
    uint32_t site_count;                       /* of the basic block that it ends */
    uint32_t invert;                           /* all ones to branch where the predicate is false */
    bool polls; /* going back from here may be waiting for another thread */
} ww_jump;

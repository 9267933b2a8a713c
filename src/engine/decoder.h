/* The state of decoding: of a kernel, and of one function in it.
 *
 * A function is lowered into drafts over virtual registers. dataflow.c then learns what depends on
 * what, and allocate.c packs the registers into rows and makes the final operations. */
#pragma once

#include "engine/lower.h"
#include "engine/observer.h"
#include "engine/program.h"
#include "engine/routine.h"

typedef struct {
    ww_kernel *kernel;
    ww_arena *arena;  /* the program's */
    ww_arena scratch; /* until the kernel is decoded */
    ww_map shared_addresses;
} ww_decoder;

typedef WW_VEC(uint32_t) ww_labels;

typedef struct {
    ww_op op;
    ww_jump *jump;     /* when it ends a basic block */
    ww_labels targets; /* then: `taken` or the table's entries, and `otherwise` */
    bool stop;         /* threads can wait before it */
    bool stop_after;
    bool copies, loads, polls, calls, dead;
} ww_draft;

/* A value that must be copied to a wider register once the instruction is done. */
typedef struct {
    ww_reg to, from;
    bool is_signed;
} ww_widening;

struct ww_lowering {
    ww_decoder *decoder;
    ww_routine *routine;
    const ww_ptx_body *body;
    ww_arena scratch; /* until the function is decoded */
    WW_VEC(ww_register) registers;
    ww_reg *register_of; /* by PTX register; 0 until it is used */
    uint32_t *mentions;
    ww_reg carry;
    ww_map inputs, local_offsets;
    WW_VEC(ww_draft) drafts;
    ww_labels draft_at; /* by label */

    /* The instruction at hand. */
    const ww_ptx_instruction *in;
    uint32_t site, taken_modifiers;
    const char *problem;
    WW_VEC(ww_widening) widenings;
};

ww_kernel *ww_decode_kernel(ww_program *program, ww_ptx_function *entry, ww_error *err);
/* The routine of a defined function; it is decoded later if it is new. */
ww_routine *ww_decoder_routine(ww_decoder *decoder, const ww_ptx_function *function);
/* The address of a shared variable; with NULL, of the area that the system reserves. */
uint32_t ww_decoder_shared(ww_decoder *decoder, const ww_ptx_variable *variable);
enum { WW_RESERVED_SHARED_BYTES = 1024 };

bool ww_decode_routine(ww_decoder *decoder, ww_routine *routine, ww_error *err);
/* Lowers the instruction at hand, or emits its error. False in that case. */
bool ww_lower_instruction(ww_lowering *lowering);
void ww_trace_dataflow(ww_lowering *lowering);
void ww_simplify(ww_lowering *lowering);
void ww_regroup(ww_lowering *lowering);
/* False when the function is too large. */
bool ww_pack_registers(ww_lowering *lowering);

/* Makes the instruction at hand unsupported, for this reason. Returns false. */
bool ww_refuse(ww_lowering *lowering, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
ww_reg ww_input(ww_lowering *lowering, ww_register input);
/* Where a .local variable, or a parameter of a call, lies in the frame. */
ww_local_slot ww_local_slot_of(ww_lowering *lowering, const ww_ptx_variable *variable);
/* The kernel's parameter, or NULL when the variable is not one. */
const ww_parameter *ww_kernel_parameter(const ww_lowering *lowering,
                                        const ww_ptx_variable *variable);

static inline ww_draft *ww_last_draft(ww_lowering *lowering) {
    return &lowering->drafts.items[lowering->drafts.count - 1];
}

/* The address's register, in the width that its space uses. */
ww_reg ww_address_base(ww_lowering *lowering, ww_address address);

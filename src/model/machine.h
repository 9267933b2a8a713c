/* What ptxas makes of a kernel's PTX: for each instruction, the machine instructions that it
 * becomes, by the unit that runs them. This is the one place that knows how the two differ;
 * docs/model.md lists the differences. */
#pragma once

#include "base/arena.h"
#include "hardware/gpu.h"
#include "record/record.h"

typedef enum {
    WW_UNIT_FP32,
    WW_UNIT_INTEGER,  /* additions, logic, shifts, comparisons */
    WW_UNIT_MULTIPLY, /* of integers */
    WW_UNIT_FP16,
    WW_UNIT_FP64,
    WW_UNIT_SPECIAL,
    WW_UNIT_CONVERT,
    WW_UNIT_MEMORY, /* loads, stores, atomics and shuffles */
    WW_UNIT_TEXTURE,
    WW_UNIT_TENSOR,
    WW_UNIT_CONTROL,
    WW_UNIT_UNIFORM, /* once for a warp, beside the lanes' units */
    WW_UNITS
} ww_unit;

/* "fp32" */
const char *ww_unit_name(ww_unit unit);

/* What holds an instruction in its place when ptxas orders them. */
typedef enum {
    WW_PART_PLAIN,
    WW_PART_READ,        /* may not pass a write that could alias it */
    WW_PART_STABLE_READ, /* of memory that the kernel does not write, so it may */
    WW_PART_WRITE,
    WW_PART_UPDATE, /* an atomic */
    WW_PART_SHUFFLE,
    WW_PART_BARRIER,
    WW_PART_FENCE,
    WW_PART_COPY, /* asynchronous */
    WW_PART_COPY_WAIT,
    WW_PART_JUMP
} ww_machine_part;

typedef struct {
    float count[WW_UNITS]; /* machine instructions for each time that a warp runs it */
    float movable;         /* of the integer ones, those that other units can run instead */
    float doubled;         /* further turns that it takes of the multiplier, FP64 or texture unit */
    float latency_cycles;  /* to its result, leaving out any wait for memory */
    float tensor_cycles;   /* for which it holds an SM's tensor cores */
    float spill_share;     /* of the kernel's spill code, the part that stands here */
    uint32_t issued_with;  /* itself, or the predicated branch whose warps all issue it */
    uint8_t part;
    bool branches;                  /* to a slow path of its own, so that nothing moves across it */
    bool has_folded;                /* it does the work of an instruction before it too */
    uint8_t fp32_flops, fp64_flops; /* for each thread, with those of its expansion */
    bool predicated;                /* a branch that is gone, or became guards on what it skips */
    bool combines;                  /* an atomic that one lane does for all that share an address */
    bool is_uniform; /* a constant load at an address that its warp is known to share */
    bool updates_float;
    bool retries;         /* a shared atomic that became a compare-and-swap loop */
    uint8_t merged_bytes; /* the width of the access that it became part of, or 0 */
    uint8_t merged_count; /* the instructions that share it */
    uint32_t merged_into; /* the first instruction of that access */
    bool polls;           /* on a loop's first instruction: it waits for another thread */
    uint8_t unroll;       /* on a loop's first instruction: how much further ptxas goes */
} ww_machine_op;

/* One for each of the kernel's instructions. */
ww_machine_op *ww_machine_ops(ww_arena *arena, const ww_gpu *gpu, const ww_record_kernel *kernel);
/* Of one instruction such as "div.rn.f32", with operands that are all registers. */
ww_machine_op ww_machine_op_of(const ww_gpu *gpu, const char *spelling);

/* Sets an access's factors, from its samples and the operation of its instruction. */
void ww_machine_set_factors(const ww_machine_op *op, ww_record_access *access);

static inline double ww_machine_instructions(const ww_machine_op *op) {
    double sum = 0;
    for (int unit = 0; unit < WW_UNITS; unit++)
        sum += op->count[unit];
    return sum;
}

/* For how long one warp's run of it holds a unit, when the SM's units of that kind act as one. */
double ww_unit_cycles(const ww_gpu *gpu, const ww_machine_op *op, ww_unit unit);

/* For each instruction, the share of the spill code that stands there. `spills` may be NULL. */
const float *ww_spill_shares(ww_arena *arena, const ww_record_kernel *kernel,
                             const ww_record_spill *spills, uint32_t all_bytes);
/* The instruction at which the most values are live, and how many 32-bit registers they take. */
uint32_t ww_peak_pressure(ww_arena *arena, const ww_record_kernel *kernel, uint32_t *registers);

/* What the rules ask of memory accesses and of the instructions that feed them. */
#pragma once

#include "rules/rules.h"

/* How the addresses of a sample warp run along threadIdx.x. */
typedef struct {
    int64_t stride_bytes; /* the commonest step between neighbours that is not 0 */
    bool regular;         /* nearly all neighbours are that far apart, or share an address */
    uint32_t distinct;    /* addresses */
} ww_lane_pattern;

ww_lane_pattern ww_lane_pattern_of(const ww_record_sample *sample);

/* How the address moves with threadIdx.x and with threadIdx.y. Either step may be 0. */
typedef struct {
    int64_t x_bytes, y_bytes;
    bool regular, has_y;
} ww_steps;

ww_steps ww_steps_of(const ww_record_sample *sample);
/* The address of its first active lane. */
uint64_t ww_sample_start(const ww_record_sample *sample);
/* Whether two lanes of the warp have the same threadIdx.y and threadIdx.z. */
bool ww_lanes_share_row(const ww_record_warp *warp, uint32_t lane, uint32_t other);
/* For two samples of one warp: whether the second's addresses are the first's, all moved alike
 * and by less than `reach_bytes`. */
bool ww_sample_offset(const ww_record_sample *from, const ww_record_sample *to,
                      uint64_t reach_bytes, int64_t *bytes);

/* Whether the same warp does the same to other bytes less than `reach_bytes` away. */
bool ww_has_neighbour(const ww_run_kernel *kernel, const ww_record_access *access,
                      uint64_t reach_bytes);
/* Likewise, but exactly that far away, on either side. */
bool ww_has_neighbour_at(const ww_run_kernel *kernel, const ww_record_access *access,
                         uint64_t distance_bytes);
/* False where a library chose the address, even one that is inlined into the user's kernel. */
bool ww_access_is_users(const ww_run_kernel *kernel, const ww_run_access *access);
/* Volatile, or with a memory order: it is meant to see, or be seen by, someone else. */
bool ww_is_ordered(const char *spelling);
/* An ordinary global load or store of the user's: not ordered, asynchronous or a matrix's. */
bool ww_is_plain_transfer(const ww_run_kernel *kernel, const ww_run_access *access);

static inline bool ww_is_looped(const ww_record_instruction *instruction) {
    return instruction->loop_first != instruction->loop_end;
}

/* For each instruction, whether it computes on data, and not on addresses or a loop's counter. */
const bool *ww_value_work(ww_check *check, const ww_run_kernel *kernel);
enum { WW_MAX_ANCESTORS = 256 };
/* The instruction and those that feed it, nearest first, going no further back than a load. Returns
 * their count. */
size_t ww_find_ancestors(const ww_run_kernel *kernel, uint32_t start,
                         uint32_t found[WW_MAX_ANCESTORS]);
/* Whether an instruction that names a symbol beginning with `prefix` feeds this one. */
bool ww_derives_from(const ww_run_kernel *kernel, uint32_t instruction, const char *prefix);
/* Whether it is a pointer as the kernel was given it, or a variable, plus a constant. */
bool ww_address_is_fixed(const ww_record_instruction *code, uint32_t access);
/* Whether the address was computed from a value that was loaded. */
bool ww_address_is_data(const ww_run_kernel *kernel, const ww_record_access *access);

/* The nearest load that the address was computed from, or NULL. */
const ww_run_access *ww_address_load(const ww_run_kernel *kernel, const ww_record_access *access);
/* Whether each lane's address comes from a value that it loaded for itself, in this round of a loop
 * or an earlier one. */
bool ww_address_is_indirect(const ww_run_kernel *kernel, const ww_record_access *access);
/* The access of one instruction to one space, or NULL. */
const ww_run_access *ww_access_at(const ww_run_kernel *kernel, uint32_t instruction,
                                  ww_record_space space);

/* "read", "write" or "update". */
const char *ww_operation_verb(ww_record_operation operation);
/* "global", "shared", "local" or "constant". */
const char *ww_space_word(ww_record_space space);

/* access_names.c */

/* The number of the kernel's parameter that an instruction names, or -1. */
int ww_parameter_of(const ww_run_kernel *kernel, uint32_t instruction);
/* As the source has it, or NULL. */
const char *ww_parameter_as_written(ww_check *check, const ww_run_kernel *kernel, int number);

/* An access as the user wrote it. */
typedef struct {
    ww_location at;
    const char *name; /* of the array, or NULL */
} ww_written_access;

ww_written_access ww_access_as_written(ww_check *check, const ww_run_kernel *kernel,
                                       uint32_t instruction, ww_record_operation operation,
                                       const ww_record_buffer *buffer);

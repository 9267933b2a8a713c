/* A kernel's code as the rules about execution see it: where each value comes from, and its loops
 * with how long they ran. Counts are over all the kernel's launches. */
#pragma once

#include "model/listing.h"
#include "rules/kernel/gain.h"

typedef enum {
    WW_FROM_THREAD = 1,
    WW_FROM_BLOCK = 2,
    WW_FROM_BLOCK_SIZE = 4,
    WW_FROM_GRID_SIZE = 8,
    WW_FROM_PARAMETER = 16,
    WW_FROM_DATA = 32,
    WW_FROM_SEVERAL = 64, /* writers: it is a variable that a loop or a branch changes */
    WW_FROM_WHERE = WW_FROM_THREAD | WW_FROM_BLOCK | WW_FROM_DATA /* not the same for all threads */
} ww_origin_kind;

typedef struct {
    uint32_t kinds;
    uint64_t parameters; /* a bit for each of the first 64 that it was computed from */
} ww_origin;

typedef struct {
    uint32_t first, end, exit; /* `exit` is the last branch that leaves it */
    bool outermost, innermost;
    double trips;    /* of a thread that enters it; 0 when none did */
    uint32_t copies; /* of the source's body that nvcc put in one trip */
} ww_loop;

typedef struct {
    ww_check *check;
    const ww_run_kernel *kernel;
    const ww_run_shape *shape; /* the one that takes most time */
    const ww_workload *work;   /* and its mean launch */
    const ww_record_instruction *code;
    const ww_record_tally *tallies;
    uint32_t count;
    ww_listing listing;
    ww_origin *origins;    /* by register */
    uint32_t kinds;        /* of all of them together */
    uint8_t *spaces;       /* by instruction: a bit for each ww_record_space that it touched */
    WW_VEC(ww_loop) loops; /* outer before inner */
} ww_outline;

/* NULL when the kernel cannot be modelled. */
const ww_outline *ww_outline_of(ww_check *check, const ww_run_kernel *kernel);

static inline bool ww_ran(const ww_outline *outline, uint32_t at) {
    return outline->tallies[at].warps > 0;
}

static inline bool ww_opcode_is(const ww_outline *outline, uint32_t at, const char *opcodes) {
    return ww_form_is(&outline->listing.forms[at], opcodes);
}

static inline bool ww_touches(const ww_outline *outline, uint32_t at, ww_record_space space) {
    return outline->spaces[at] >> space & 1;
}

static inline bool ww_loads_from(const ww_outline *outline, uint32_t at, ww_record_space space) {
    return ww_touches(outline, at, space) && ww_opcode_is(outline, at, "ld ldu");
}

static inline bool ww_stores_to(const ww_outline *outline, uint32_t at, ww_record_space space) {
    return ww_touches(outline, at, space) && ww_opcode_is(outline, at, "st");
}

static inline ww_origin ww_origin_of(const ww_outline *outline, ww_record_register source) {
    return outline->origins[source.number];
}

static inline ww_location ww_place_of(const ww_outline *outline, uint32_t at) {
    return ww_location_of(outline->code[at].place);
}

/* Whether it stands in the user's own text, and not in a library's that was inlined there. */
bool ww_is_users_text(const ww_outline *outline, uint32_t at);
/* Of all that an instruction reads, its guard too. */
ww_origin ww_origin_of_sources(const ww_outline *outline, uint32_t at);
/* The instruction that computes a register, looking through copies; WW_RECORD_NO_INSTRUCTION for a
 * literal. Of several, it is the last. */
uint32_t ww_writer_of(const ww_outline *outline, ww_record_register source);
/* Whether a source is a literal or a register that holds one, and then its bits. */
bool ww_literal_at(const ww_outline *outline, uint32_t at, uint32_t source, int64_t *bits);
/* The name of the one parameter of the kernel that a value comes from, or NULL. For a structure it
 * is the member that the line of `at` names. */
const char *ww_parameter_name(const ww_outline *outline, ww_origin origin, uint32_t at);

/* Whether an instruction of [first, end) with this part ran. */
bool ww_runs_part(const ww_outline *outline, uint32_t first, uint32_t end, ww_machine_part part);
bool ww_runs_access(const ww_outline *outline, uint32_t first, uint32_t end, ww_record_space space);
/* Whether threads work together, so that the size of a block is part of the algorithm. */
bool ww_threads_cooperate(const ww_outline *outline);
/* The share of the main launch's machine instructions that these parts of each make up. */
double ww_share_of_issue(const ww_outline *outline, const double *part_of_each);

/* For each instruction, whether it serves only the addresses of the chosen accesses. One for which
 * `is_start` holds is included if it serves them at all, and what feeds it is not; that may be
 * NULL. */
bool *ww_address_work(const ww_outline *outline, const bool *chosen,
                      bool (*is_start)(const ww_outline *outline, uint32_t at));

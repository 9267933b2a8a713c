/* What one process leaves behind: a file of entries, each an array of one of the types below.
 *
 * The process maps the file, appends entries, and adds to their totals in place, so the file is
 * whole whenever the process dies. Entries refer to each other by ordinary pointers into that
 * mapping; the reader checks each one and moves it into its own copy. A record is read only by the
 * release that wrote it. Enumerations and flags are stored as integers, because a damaged file may
 * hold any value. */
#pragma once

#include "hardware/cache_flow.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WW_RECORD_NO_INSTRUCTION UINT32_MAX

enum { WW_RECORD_LANES = 32, WW_RECORD_DEPENDENCIES = 3 };
enum { WW_RECORD_WRITES = 4, WW_RECORD_READS = 7, WW_RECORD_LITERALS = 3 };

typedef enum {
#define WW_COUNTER(id, name, meaning) WW_COUNTER_##id,
#include "record/counters.def"
#undef WW_COUNTER
    WW_COUNTER_COUNT
} ww_counter;

typedef struct {
    uint64_t of[WW_COUNTER_COUNT];
} ww_counters;

typedef struct {
    uint32_t x, y, z;
} ww_record_extent;

typedef struct {
    const char *program, *gpu; /* the GPU may be NULL */
    uint64_t start_ns;
    int32_t pid, rank;                /* the MPI rank, or -1 */
    uint64_t truncated;               /* the file could not grow, so later entries are missing */
    uint64_t on_gpu;                  /* its kernels ran on a GPU */
    uint64_t is_quick, left_work_out; /* under --quick, its results are invalid after the second */
    uint64_t used_profiler;           /* cudaProfilerStart or cudaProfilerStop chose its window */
    uint64_t window_start_bytes;      /* the counts and steps before this are not part of it */
    /* Of the command that it ran under, which sets them afterwards in a record that is kept. */
    uint32_t has_ended, was_late, exit_status, signal;
} ww_record_process;

/* A host call site is an array of these, innermost first. */
typedef struct {
    const char *module;
    uint64_t address; /* of the call, as the module's file has it */
} ww_record_frame;

/* Device code */

typedef struct ww_record_place {
    const char *file;
    const struct ww_record_place *inlined_at;
    uint32_t line, column;
} ww_record_place;

/* Which warp of which block a sample was taken from. */
typedef struct {
    ww_record_extent block_size;
    uint32_t warp;
    uint64_t block;
    uint32_t lanes; /* the active ones; 0 when there is no sample */
} ww_record_warp;

/* Registers are numbered from 1 within a kernel. A predicate takes no words. */
typedef struct {
    uint32_t number : 28, words : 4;
} ww_record_register;

/* In the order written, with vectors and addresses opened up, as far as there is room. A source
 * with the number 0 is a literal, or the address of a variable within shared memory. */
typedef struct {
    ww_record_register writes[WW_RECORD_WRITES], reads[WW_RECORD_READS], guard;
    uint32_t write_count, read_count;
    int64_t literals[WW_RECORD_LITERALS]; /* the bits of the first sources, where they are such */
    int64_t offset;                       /* what its address adds to its base */
} ww_record_operands;

typedef struct {
    const char *spelling, *pipe, *function;
    const char *symbol;           /* the variable or function that it names, or NULL */
    const ww_record_place *place; /* or NULL */
    uint32_t ptx_line;
    uint32_t depends_on[WW_RECORD_DEPENDENCIES];
    uint32_t loop_first, loop_end;   /* the innermost loop around it; equal outside loops */
    uint32_t apart_first, apart_end; /* where the threads that part at this branch are apart */
    ww_record_operands operands;
    uint8_t fp32_flops, fp64_flops; /* with those that ptxas adds */
    uint8_t reads_data, conditional, leaves_loop;
    uint8_t starts_block, stays_rolled; /* a basic block; a loop that ptxas may not unroll */
    uint32_t taken;                     /* the lanes of `split` that branched */
    ww_record_warp split;               /* the first warp that parted here */
} ww_record_instruction;

typedef struct {
    const char *file;
    uint32_t line, store_bytes, load_bytes;
} ww_record_spill;

/* What ptxas made of the kernel with `__launch_bounds__(threads, blocks)` in place of its own
 * limits. No blocks: the second argument was left out. The spills are those to local memory. */
typedef struct {
    uint32_t threads, blocks, spills_to_shared;
    uint32_t registers, shared_bytes, spill_store_bytes, spill_load_bytes;
    const ww_record_spill *spills; /* an array, or NULL */
} ww_record_trial;

typedef struct {
    const char *why_unknown; /* NULL when the rest is known */
    uint32_t registers, register_limit, shared_bytes, stack_bytes, barriers;
    uint32_t spills_known, spill_store_bytes, spill_load_bytes;
    const ww_record_spill *spills; /* an array, most bytes first, or NULL */
    const ww_record_trial *trials; /* an array, or NULL */
} ww_record_resources;

typedef struct {
    const char *name;                          /* mangled */
    const ww_record_place *place;              /* or NULL */
    const ww_record_instruction *instructions; /* an array; NULL when it was not analysed */
    uint64_t identity;                         /* the same in every process for the same code */
    uint32_t debug, local_bytes, register_end;
    ww_record_resources resources;
    uint64_t doubted; /* its sample failed, and the GPU did not: its faults are not reported */
    uint64_t steered_by_stale; /* its branches or addresses followed data that --quick spoilt */
} ww_record_kernel;

/* A kernel that the program has, launched or not. */
typedef struct {
    const char *name;          /* mangled */
    uint64_t outside_launches; /* of the window */
} ww_record_declared;

/* Launches */

typedef struct {
    uint64_t warps, threads, guarded_threads, divergent_warps;
    uint64_t rounds; /* how often a block came to it, with any number of its warps */
} ww_record_tally;

/* The counts of each instruction of a kernel, summed over the launches of one or more shapes. */
typedef struct {
    const ww_record_kernel *kernel;
    ww_record_tally *tallies; /* one for each instruction */
    uint64_t pooled;          /* several shapes add to it */
} ww_record_profile;

/* Sums over launches. Time is not linear in counts, so each launch is predicted by itself. */
typedef struct {
    double predicted_ns;
    double longest_blocks; /* the longest block's rounds over the mean block's */
    double measured_ns;
    uint64_t predicted_launches, measured_launches;
} ww_record_time;

/* The launches of one kernel with one shape. A grid of zeros stands for many different grids. */
typedef struct {
    const ww_record_kernel *kernel;
    const ww_record_profile *profile; /* NULL when the kernel was not analysed */
    const ww_record_frame *origin;    /* of its first launch, or NULL */
    ww_record_extent grid, block;
    uint32_t dynamic_shared_bytes, from_device;
    uint64_t begun, ended;
    uint64_t skipped, stopped; /* of those that ended */
    ww_counters counters;
    ww_record_time time;
    /* When only samples of it were emulated: record/samples.h. */
    uint64_t sampled_launches, sampled_blocks;
    uint64_t weighed_launches; /* that its counts stand for; 0 when each sample is for one */
    uint64_t zero_samples;     /* those that read nothing but zeros */
    uint64_t timed_launches;   /* set when the record is read */
    const char *why_unsampled; /* on a GPU, for a shape that has no counts; else NULL */
} ww_record_shape;

/* Memory */

typedef enum {
    WW_RECORD_GLOBAL,
    WW_RECORD_SHARED,
    WW_RECORD_LOCAL,
    WW_RECORD_CONSTANT,
    WW_RECORD_TEXTURE, /* and surfaces; their cost is sampled, and they have no sample warps */
    WW_RECORD_SPACES
} ww_record_space;

typedef enum {
    WW_RECORD_LOAD,
    WW_RECORD_STORE,
    WW_RECORD_ATOMIC,
    WW_RECORD_OPERATIONS
} ww_record_operation;

typedef struct {
    const char *kind;                /* "managed allocation"; NULL when there is no buffer */
    const char *name;                /* mangled, or NULL */
    const ww_record_frame *origin;   /* where the host allocated it, or NULL */
    const ww_record_frame *freed_by; /* or NULL */
    uint64_t address, size_bytes;
    uint64_t freed;
} ww_record_buffer;

typedef struct {
    ww_record_warp warp;
    uint32_t cost, ideal_cost;
    uint64_t has_row_step;
    int64_t row_step_bytes; /* how the first lane's address changes with threadIdx.y + 1 */
    uint64_t addresses[WW_RECORD_LANES];
    ww_record_buffer buffer;
} ww_record_sample;

/* One operation on one space by one instruction. Costs are sectors for global and local memory,
 * wavefronts for shared memory and distinct addresses for constant memory. */
typedef struct {
    const ww_record_kernel *kernel;
    uint32_t instruction, space, operation, width_bytes;
    float cost_factor, ideal_factor; /* from the PTX's costs to the hardware's */
    ww_record_sample first, worst;
} ww_record_access;

typedef struct {
    uint64_t requests, cost, ideal_cost;
} ww_record_cost;

/* What an access cost within one profile. */
typedef struct {
    const ww_record_profile *profile;
    const ww_record_access *access;
    ww_record_cost total;
    ww_cache_flow flow; /* all zeros for shared loads and stores */
} ww_record_traffic;

typedef enum {
    WW_RECORD_OUT_OF_BOUNDS,
    WW_RECORD_MISALIGNED,
    WW_RECORD_ASSERTED,
    WW_RECORD_TRAPPED,
    WW_RECORD_STACK_OVERFLOW,
    WW_RECORD_DEADLOCK,
    WW_RECORD_INVALID_FREE,
    WW_RECORD_UNSUPPORTED_INSTRUCTION,
    /* The rest never end a launch by themselves. analysis/analysis.h says what each one's `other`
     * is. */
    WW_RECORD_FREED,
    WW_RECORD_HOST_POINTER,
    WW_RECORD_RACE,
    WW_RECORD_EQUAL_STORES,
    WW_RECORD_UNINITIALIZED,
    WW_RECORD_NOT_FINITE,
    WW_RECORD_STALLED_SUM,
    WW_RECORD_BARRIER_SPLIT,
    WW_RECORD_BARRIER_EXITED,
    WW_RECORD_WRONG_MASK,
    WW_RECORD_CAUSES
} ww_record_cause;

typedef enum {
    WW_RECORD_NO_WRAP,
    WW_RECORD_OVERFLOWED,  /* a signed 32-bit index went past its maximum */
    WW_RECORD_UNDERFLOWED, /* an unsigned one went below zero */
    WW_RECORD_WRAPS
} ww_record_wrap;

/* All the faults of one cause at one instruction and one other side, with the first of them. */
typedef struct {
    const ww_record_kernel *kernel;
    uint32_t cause, instruction, space, operation, width_bytes;
    uint32_t wrap, element_bytes; /* the size of what a wrapped index counts */
    ww_record_extent block, thread;
    uint64_t address, thread_count;
    ww_record_buffer nearest;
    const ww_record_frame *origin; /* of the launch, or NULL */
    uint64_t value;                /* the bits of a float result, which has `width_bytes` */
    struct {
        uint32_t instruction; /* or WW_RECORD_NO_INSTRUCTION */
        uint32_t operation;
        ww_record_extent block, thread;
    } other;
} ww_record_fault;

/* The launches of a kernel that ended early for one cause at one place. */
typedef struct {
    const ww_record_kernel *kernel;
    const ww_record_place *place;  /* or NULL */
    const ww_record_frame *origin; /* the first such launch, or NULL */
    const char *message;           /* or NULL */
    uint32_t cause, ptx_line;
    uint64_t launches;
} ww_record_failure;

/* The host */

/* The calls of one function from one call site that had one result. */
typedef struct {
    const char *function;
    const char *error;             /* NULL for success */
    const ww_record_frame *origin; /* or NULL */
    uint64_t count, bytes;
} ww_record_call;

typedef enum {
    WW_RECORD_UNSUPPORTED,
    WW_RECORD_CUT_SHORT,
    WW_RECORD_BAD_RANGE,
    WW_RECORD_REMARK,
    WW_RECORD_PROBLEM_KINDS
} ww_record_problem_kind;

typedef struct {
    const char *message;
    const ww_record_frame *origin; /* of the first, or NULL */
    uint64_t count;
    uint32_t kind;
} ww_record_problem;

/* The rule that tells of each kind says what it means. */
typedef enum {
    WW_MISTAKE_HOST_OUT_OF_BOUNDS,
    WW_MISTAKE_FREED_IN_CALL,
    WW_MISTAKE_FREED_ON_HOST,
    WW_MISTAKE_HOST_POINTER_IN_CALL,
    WW_MISTAKE_DEVICE_POINTER_ON_HOST,
    WW_MISTAKE_DOUBLE_FREE,
    WW_MISTAKE_INTERIOR_FREE,
    WW_MISTAKE_FOREIGN_FREE,
    WW_MISTAKE_WRONG_FREE,
    WW_MISTAKE_STREAM_RACE,
    WW_MISTAKE_MEMSET_RACE,
    WW_MISTAKE_SAME_WORK_RACE,
    WW_MISTAKE_SOURCE_CHANGED,
    WW_MISTAKE_RESULT_USED_EARLY,
    WW_MISTAKE_COPY_OVERRUN,
    WW_MISTAKE_COPY_UNALLOCATED,
    WW_MISTAKE_COPY_DIRECTION,
    WW_MISTAKE_COPY_MISLABELLED,
    /* These are only suspicions. Their message is the name of the function. */
    WW_MISTAKE_SHORT_COPY_TO,
    WW_MISTAKE_SHORT_COPY_FROM,
    WW_MISTAKE_DOUBTFUL_COPY_FROM, /* the size of its destination is not known */
    WW_MISTAKE_COPY_OF_INTEGERS,
    WW_MISTAKE_COPY_OF_FLOATS,
    WW_MISTAKE_COPY_OF_DOUBLES,

    WW_MISTAKE_LAUNCH_SHAPE,
    WW_MISTAKE_LAUNCH_SHARED_MEMORY,
    WW_MISTAKE_LAUNCH_REGISTERS,
    WW_MISTAKE_LAUNCH_COOPERATIVE,
    WW_MISTAKE_LAUNCH_STREAM,
    WW_MISTAKE_UNREAD_STATUS,
    WW_MISTAKE_UNREAD_LAUNCH,
    WW_MISTAKE_UNREAD_EXPLAINED, /* of a call that has a mistake of its own */
    WW_MISTAKE_UNREAD_KERNEL_FAILURE,
    WW_MISTAKE_LEAK, /* its message is what was leaked, such as "event" */
    WW_MISTAKE_KINDS
} ww_mistake_kind;

/* The mistakes of one kind at one call site, with the first of them. They stand while `count` is
 * more than `withdrawn`. */
typedef struct {
    const char *message;
    const ww_record_frame *origin, *other;      /* each may be NULL */
    const ww_record_place *place, *other_place; /* in device code; likewise */
    ww_record_buffer buffer;
    uint64_t size_bytes, count, withdrawn;
    uint64_t last_made, median_last_use; /* of leaks, on a clock that counts what is made */
    uint32_t kind;
} ww_record_mistake;

typedef struct {
    const char *library, *function, *shape;
    uint64_t calls, flops, bytes;
} ww_record_library_work;

/* An NVTX range or mark. Its totals include those of the ranges inside it. */
typedef struct ww_record_range {
    const char *name;
    struct ww_record_range *parent;
    uint64_t mark, count, launches, warp_instructions, library_calls;
} ww_record_range;

/* The log of what the host asked of the GPU. record/log.h says how it is kept small. */

typedef enum {
    WW_DOES_KERNEL,
    WW_DOES_LIBRARY_WORK, /* of a stand-in, in place of the library's kernels */
    WW_DOES_COPY,
    WW_DOES_FILL,
    WW_DOES_PREFETCH,
    WW_DOES_HOST_FUNCTION,
    WW_DOES_GRAPH, /* the launch alone: its nodes follow, each marked WW_IN_GRAPH */
    WW_DOES_ALLOCATE,
    WW_DOES_FREE,
    WW_DOES_RECORD_EVENT,
    WW_DOES_AWAIT_EVENT, /* the stream waits for it */
    WW_DOES_SYNC_EVENT,  /* the host does, here and in the next two */
    WW_DOES_SYNC_STREAM,
    WW_DOES_SYNC_DEVICE,
    WW_DOES_READ_TIMER, /* cudaEventElapsedTime; `object` is the later event */
    WW_DOES_PREPARE,    /* makes a stream; or instantiates a graph, and `object` counts its nodes */
    WW_DOES_ENTER_RANGE,
    WW_DOES_LEAVE_RANGE,
    WW_DOES_EXIT, /* holds the host's time after the last call */
    WW_DOES_KINDS
} ww_activity_kind;

typedef enum {
    WW_MEMORY_NONE,
    WW_MEMORY_PAGEABLE,
    WW_MEMORY_PINNED,
    WW_MEMORY_DEVICE,
    WW_MEMORY_MANAGED,
    WW_MEMORY_KINDS
} ww_memory_kind;

typedef enum {
    WW_ASYNC_CALL = 1,       /* a copy, fill, allocation or free that was asked for as ...Async */
    WW_NON_BLOCKING = 2,     /* its stream does not wait for the legacy stream */
    WW_IN_GRAPH = 4,         /* a node, which costs the host nothing */
    WW_REGISTERS = 8,        /* cudaHostRegister or its undoing, as an allocation or a free */
    WW_BETWEEN_DEVICES = 16, /* a copy */
    WW_AFTER_GAP = 32        /* work outside the window came just before */
} ww_activity_flags;

/* What is the same each time that one call site does one thing. It has no padding. */
typedef struct {
    const char *function;          /* of the runtime or a library; may be NULL */
    const ww_record_frame *origin; /* or NULL */
    const ww_record_range *range;  /* that it is in, enters or leaves; or NULL */
    uint64_t object;               /* any number that tells events, or kernels, apart */
    uint32_t stream;               /* likewise; 0 is the device's legacy stream */
    uint32_t thread;               /* of the host, from 0 */
    uint16_t device, flags;
    uint8_t kind;
    uint8_t to, from;   /* kinds of memory; a fill, an allocation or a free has only `to` */
    uint8_t size_class; /* the log sets it */
} ww_record_activity;

/* Bytes that work read or wrote: at most these, in one buffer. */
typedef struct {
    uint64_t first, end;
    uint64_t buffer;               /* its address */
    const ww_record_frame *origin; /* where it was allocated, or NULL */
    uint16_t reads, writes;
    uint16_t whole;  /* it moved as many bytes as that, so each of them once */
    uint16_t memory; /* its kind */
} ww_record_touch;

/* One activity, done `count` times. Times and amounts are sums over them; the rest is the first's.
 * What is learnt late, such as a kernel's time, is added in place. */
typedef struct {
    const ww_record_activity *activity;
    const ww_record_activity *after; /* NULL unless it is folded: what its thread did before */
    const ww_record_shape *shape;    /* of a kernel, or NULL */
    const ww_record_touch
        *touches;      /* an array; NULL when a kernel's are not known, or a copy's are plain */
    uint64_t to, from; /* addresses; a kernel has a hash of its arguments and grid as `to` */
    uint64_t count, bytes, flops; /* a kernel's bytes are those of pinned memory that it touched */
    double host_ns;               /* measured: the program's own, since the thread's last step */
    double gpu_ns;                /* measured; or predicted, and then for kernels only */
    /* On a GPU only, and measured. The starts are on any one clock. */
    double call_ns;
    uint64_t call_start_ns, gpu_start_ns;
    uint64_t measured; /* whether they were */
    /* Managed bytes that faults moved: during a kernel, and on the host since the last step. */
    uint64_t faulted_in_bytes, faulted_out_bytes;
    /* Bytes of the host's whose pages had to be made first: those that a copy wrote, or the managed
     * ones that the host filled for this work. */
    uint64_t fresh_bytes;
    uint64_t resent; /* how many of the copies brought bytes that were on that side already */
} ww_record_step;

/* The file */

/*    id  type of its items */
#define WW_RECORD_ENTRIES(X)                                                                       \
    X(STRING, char)                                                                                \
    X(PROCESS, ww_record_process)                                                                  \
    X(PLACE, ww_record_place)                                                                      \
    X(INSTRUCTION, ww_record_instruction)                                                          \
    X(SPILL, ww_record_spill)                                                                      \
    X(TRIAL, ww_record_trial)                                                                      \
    X(KERNEL, ww_record_kernel)                                                                    \
    X(TALLY, ww_record_tally)                                                                      \
    X(PROFILE, ww_record_profile)                                                                  \
    X(SHAPE, ww_record_shape)                                                                      \
    X(FRAME, ww_record_frame)                                                                      \
    X(ACCESS, ww_record_access)                                                                    \
    X(TRAFFIC, ww_record_traffic)                                                                  \
    X(FAULT, ww_record_fault)                                                                      \
    X(FAILURE, ww_record_failure)                                                                  \
    X(CALL, ww_record_call)                                                                        \
    X(ACTIVITY, ww_record_activity)                                                                \
    X(TOUCH, ww_record_touch)                                                                      \
    X(STEP, ww_record_step)                                                                        \
    X(PROBLEM, ww_record_problem)                                                                  \
    X(MISTAKE, ww_record_mistake)                                                                  \
    X(LIBRARY_WORK, ww_record_library_work)                                                        \
    X(DECLARED, ww_record_declared)                                                                \
    X(RANGE, ww_record_range)

typedef enum {
#define X(id, type) WW_ENTRY_##id,
    WW_RECORD_ENTRIES(X)
#undef X
        WW_ENTRY_KINDS
} ww_entry_kind;

/* Stands before the items of every entry, which are padded to 8 bytes. */
typedef struct {
    uint32_t kind, count;
} ww_entry_header;

#define WW_RECORD_MAGIC "warpwise-rec-1"
#define WW_RECORD_SUFFIX ".record"

/* Stands before the entries, the first of which is the process. */
typedef struct {
    char magic[16];
    uint64_t layout;       /* ww_record_layout() */
    uint64_t base;         /* where the process mapped the file */
    uint64_t length_bytes; /* up to the end of the last whole entry */
} ww_record_header;

size_t ww_entry_item_bytes(ww_entry_kind kind);
/* With its header and padding. */
size_t ww_entry_bytes(ww_entry_header header);
/* Differs between builds whose entries differ in size. */
uint64_t ww_record_layout(void);

/* The length of an array that is a whole entry; 0 for NULL. */
static inline uint32_t ww_record_length(const void *items) {
    return items ? ((const ww_entry_header *)items - 1)->count : 0;
}

static inline uint64_t ww_record_volume(ww_record_extent extent) {
    return (uint64_t)extent.x * extent.y * extent.z;
}

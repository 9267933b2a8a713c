/* Turns what happens in this process into its record. There is one recorder in a process, and every
 * function is thread-safe. The record's file is made at the first thing worth recording, and is
 * whole at every moment, so nothing has to be called at exit. The child of a fork starts a file of
 * its own by itself.
 *
 * Before ww_recorder_start, or with no directory, nothing is recorded and problems go to standard
 * error. */
#pragma once

#include "analysis/analysis.h"
#include "capture/resources.h"
#include "record/record.h"
#include "record/settings.h"

typedef struct {
    const char *range;                  /* the name of an NVTX range, or NULL */
    unsigned launch_skip, launch_limit; /* a limit of 0 is none */
    bool ignores_profiler;
} ww_window_options;

static inline ww_window_options ww_window_options_of(const ww_settings *settings) {
    return (ww_window_options){settings->range, settings->launch_skip, settings->launch_limit,
                               settings->ignores_profiler};
}

typedef struct {
    const char *directory;      /* absolute; NULL records nothing */
    bool analyse;               /* false for `warpwise exec`: only failures and problems are kept */
    const char *kernel_pattern; /* an extended regular expression, or NULL for every kernel */
    ww_analysis_options analysis;
    ww_window_options window;
    bool is_quick;
    ww_memory *memory; /* to find the buffer behind an index that wrapped around; may be NULL */
    /* Asked once for each kernel that is analysed, from ww_recorder_launch_begin, with none of the
     * recorder's locks held. It may return NULL. */
    const ww_resources *(*resources_of)(const ww_launch *launch);
    /* The calling thread's own time since its last step, for the step of a range; may be NULL. */
    double (*take_host_ns)(void);
} ww_recorder_options;

/* Copies the options. */
void ww_recorder_start(const ww_recorder_options *options);
/* Names the GPU that is modelled, as ww_gpu_load takes it. Call it before the first launch. */
void ww_recorder_gpu(const char *name);

/* Host calls */

/* Identifies the calling thread's present stack of calls; 0 when nothing is analysed. This is what
 * ww_region.origin holds. A stack that was seen before costs some tens of nanoseconds. */
uint32_t ww_recorder_origin(void);

/* One finished call of the runtime. `function` must be a string that never changes, such as
 * __func__. `bytes` is what it allocated, copied or set; `error` is the name of what it returned,
 * or NULL for success. */
void ww_recorder_call(uint32_t origin, const char *function, uint64_t bytes, const char *error);

/* The log */

/* Logs an activity of the calling thread, as ww_log_add does, and fills in its origin, range and
 * thread. Its `function` must never change. Returns NULL when nothing is analysed. The caller adds
 * what it learns later to the step, never from two threads to one field at once. */
ww_record_step *ww_recorder_step(uint32_t origin, ww_record_activity activity,
                                 const ww_record_step *amounts);

/* A successful call that the thread may make again, and its step, which has no bytes. */
typedef struct {
    ww_record_step *step;
    ww_record_call *call; /* the recorder's; NULL at first */
} ww_repeatable;

/* A quick ww_recorder_call and ww_recorder_step, for a loop that has been folded. False, with
 * nothing done, unless this time belongs to the same step. */
bool ww_recorder_repeat(uint32_t origin, const char *function, ww_repeatable *last, double host_ns,
                        double call_ns);

/* A copy for the record, or NULL. Each one's `origin` is given as its number. */
const ww_record_touch *ww_recorder_touches(const ww_record_touch *touches, size_t count);

/* The window. Outside it, steps are not logged: all of them are one, which is in no record. */

/* Says that the program has a kernel of this mangled name. */
void ww_recorder_declare(const char *name);

typedef enum { WW_INSIDE_WINDOW, WW_OUTSIDE_WINDOW, WW_PAST_LIMIT } ww_admission;

/* Counts a launch that the host is about to make: of a kernel, or with NULL of a whole graph. */
ww_admission ww_recorder_admit(const char *name);
bool ww_recorder_step_is_outside(const ww_record_step *step);
/* cudaProfilerStart and cudaProfilerStop. A start that comes first leaves every shape so far out of
 * the run, so their launches must have ended. */
void ww_recorder_profile(bool on);
bool ww_recorder_profiler_would_restart(void);

/* Launches */

/* Where the host asked for a launch. Take it when the launch is queued and keep it with the launch;
 * a zeroed one means unknown. */
typedef struct {
    uint32_t origin, range;
    uint64_t window; /* how often it had begun afresh, or WW_NO_WINDOW for a launch outside it */
} ww_launch_tag;

#define WW_NO_WINDOW UINT64_MAX

ww_launch_tag ww_recorder_tag(void);

typedef struct {
    const ww_record_shape *shape; /* NULL when nothing is analysed */
    double ns;                    /* predicted, in its stream; 0 when its kernel is not analysed */
} ww_recorded_launch;

/* For the engine's hooks. Both must be called for every launch. */
ww_observer *ww_recorder_launch_begin(const ww_launch *launch);
ww_recorded_launch ww_recorder_launch_end(const ww_launch *launch, ww_observer *observer,
                                          const ww_launch_result *result, ww_launch_tag tag);
/* What is kept of a launch that has a sample. */
typedef enum {
    WW_SAMPLE_VOID,
    WW_SAMPLE_CHECKS, /* its faults */
    WW_SAMPLE_FAILS,  /* and its failure, with the kernel marked as doubted */
    WW_SAMPLE_COUNTS  /* its faults, and its counts as those of one sampled launch */
} ww_sample_worth;

/* Ends a launch that has a sample. The caller counts the launches that it stands for, in the entry
 * that ww_recorder_shape gives; that is NULL when nothing is analysed. */
void ww_recorder_sample_end(const ww_launch *launch, ww_observer *observer,
                            const ww_launch_result *result, ww_launch_tag tag,
                            ww_sample_worth worth);
ww_record_shape *ww_recorder_shape(const ww_launch *launch);

/* What is kept of a launch under --quick. */
typedef struct {
    uint64_t weight; /* the launches that its counts stand for; 0 when it did not run */
    /* Those of one like it, which are its own when it has no counts. Else its own are left here. */
    ww_record_time time;
    uint64_t warp_instructions;
    const char *why_void;  /* its counts and its failure are dropped; or NULL */
    bool is_doubtful;      /* its faults are */
    bool steered_by_stale; /* as in ww_record_kernel */
} ww_quick_worth;

/* In place of ww_recorder_launch_end. A launch that did not run need not have begun. */
ww_recorded_launch ww_recorder_quick_end(const ww_launch *launch, ww_observer *observer,
                                         const ww_launch_result *result, ww_launch_tag tag,
                                         ww_quick_worth *worth);
/* Work has been left out, so the program's results are invalid. */
void ww_recorder_invalidate(void);

/* Call it before ww_program_destroy, when none of the program's kernels is running. */
void ww_recorder_forget_program(const ww_program *program);

/* Tells the cache models, as it happens, that a copy or a fill touches `bytes` of a span. The
 * region is NULL for the program's own memory. */
void ww_recorder_pass(const ww_region *region, uint64_t address, uint64_t span_bytes,
                      uint64_t bytes, ww_cache_pass how);

/* Everything else */

typedef enum {
    WW_RECORDER_UNSUPPORTED, /* warpwise could not do what the program asked: exit status 2 */
    WW_RECORDER_CUT_SHORT,   /* warpwise stopped the program, as the user asked it to */
    WW_RECORDER_BAD_RANGE,   /* a host call was given too short a buffer: `out-of-bounds` */
    WW_RECORDER_REMARK       /* worth knowing, such as values that differ from NVIDIA's */
} ww_recorder_problem_kind;

/* One sentence, with no full stop, placed at the caller's line. Repeats are counted. A failed
 * launch needs no problem: ww_recorder_launch_end records it. */
void ww_recorder_problem(ww_recorder_problem_kind kind, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The same, placed at an origin that was taken earlier. */
void ww_recorder_problem_at(uint32_t origin, ww_recorder_problem_kind kind, const char *message);

/* A mistake in the host's calls. What is zero is unknown. */
typedef struct {
    ww_mistake_kind kind;
    uint32_t origin, other;
    const ww_ptx_location *place, *other_place;
    const ww_region *region;
    uint64_t size_bytes, count; /* a count of 0 is 1 */
} ww_mistake;

/* Repeats are counted, and keep the first message. Returns the entry, whose `withdrawn` the caller
 * may raise at any time; NULL when it is not recorded. */
ww_record_mistake *ww_recorder_mistake(const ww_mistake *mistake, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* "managed allocation" */
const char *ww_region_kind_name(ww_region_kind kind);

/* Work that a library's stand-in did on the CPU in place of kernels, such as "cuBLAS",
 * "cublasSgemm", "m=64 n=64 k=32". `flops` and `bytes` follow from the shape; 0 is unknown. */
void ww_recorder_library_work(const char *library, const char *function, const char *shape,
                              uint64_t flops, uint64_t bytes);

/* NVTX. Pushed ranges nest within a thread; both functions return the level of the range, from 0,
 * and popping nothing returns -1. A started range may end on any thread, and takes the work of the
 * threads that have pushed none. */
int ww_recorder_range_push(const char *name);
int ww_recorder_range_pop(void);
uint64_t ww_recorder_range_start(const char *name);
void ww_recorder_range_end(uint64_t id);
void ww_recorder_mark(const char *name);

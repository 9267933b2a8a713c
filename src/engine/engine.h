/* The engine runs launches. Work goes into streams, which run in order, off the calling thread;
 * the blocks of a launch start in index order across the workers. Thread-safe. */
#pragma once

#include "engine/kernel.h"

typedef struct {
    uint32_t x, y, z;
} ww_dim3;

static inline uint64_t ww_dim3_volume(ww_dim3 size) {
    return (uint64_t)size.x * size.y * size.z;
}

/* What kernels can see of the GPU being modelled. */
typedef struct {
    uint32_t sm_count;
    uint32_t resident_blocks; /* of this launch, on the whole GPU */
    uint64_t heap_bytes;      /* the limit for malloc in kernels */
    int ordinal;
} ww_machine;

/* The blocks of a launch that are to run, when not all are. It is the caller's, and must last until
 * the launch has ended. Times are on ww_clock_ns. */
typedef struct ww_block_sample {
    const uint64_t *blocks; /* linear indices, in the order of starting; NULL for the first ones */
    uint64_t count;
    /* No more start after this, unless blocks wait for others. The first `least` have until
     * half-way to the next time. */
    uint64_t enough_at_ns, least;
    uint64_t stop_at_ns; /* the launch ends as WW_LAUNCH_STOPPED */

    bool is_for_real; /* it stands in for the launch, in the program's own memory */
    bool may_fail;    /* and the launches after it still run */
    /* Called, with the engine locked, when all its blocks have ended; it may add more. Or NULL. */
    void (*grow)(struct ww_block_sample *sample);
    /* The engine sets these. */
    uint64_t started;
    double steps, squared_steps; /* summed over the blocks: the sites that each came to */
    bool has_spun;
    bool starved; /* it was stopped, because its blocks wait for something outside it */
} ww_block_sample;

typedef struct {
    const ww_kernel *kernel;
    ww_dim3 grid, block; /* already validated: no zeros, at most 1024 threads a block */
    uint32_t dynamic_shared_bytes;
    const void *parameters; /* kernel->parameter_bytes of them */
    bool cooperative;
    ww_machine machine;
    void *context; /* the caller's, for its hooks; a launch made by a kernel has its parent's */
    bool from_device;
    uint32_t depth;  /* of launches that it is nested in; a tail launch has its parent's */
    uint32_t ticket; /* the caller's too */
    void *timing;    /* likewise, and a kernel's launches have their parent's */
    bool wants_footprint;
    ww_block_sample *sample; /* NULL to run every block */
} ww_launch;

typedef enum {
    WW_LAUNCH_DONE,
    WW_LAUNCH_SKIPPED, /* an earlier launch failed, or the engine was halted */
    WW_LAUNCH_ILLEGAL_ADDRESS,
    WW_LAUNCH_MISALIGNED_ADDRESS,
    WW_LAUNCH_ASSERTED,
    WW_LAUNCH_TRAPPED,
    WW_LAUNCH_STACK_OVERFLOW,
    WW_LAUNCH_DEADLOCK,
    WW_LAUNCH_INVALID_FREE,
    WW_LAUNCH_UNSUPPORTED, /* our shortcoming, not the program's */
    WW_LAUNCH_STOPPED      /* cut short by ww_engine_halt, or as its sample says */
} ww_launch_status;

typedef struct {
    ww_launch_status status;
    uint32_t site;       /* where it failed, or WW_NO_SITE */
    const char *message; /* why, or NULL */
    /* Device printf and failed assertions, in block order. */
    const char *output, *error_output;
    size_t output_bytes, error_output_bytes;
} ww_launch_result;

typedef struct ww_observer ww_observer;

/* Called on a worker, around every launch, those made by kernels and those skipped included. The
 * launch is the same pointer in both calls. Hooks must not wait for the engine. */
typedef struct {
    /* Returns what is to watch the launch, or NULL. */
    ww_observer *(*launch_begin)(const ww_launch *launch);
    void (*launch_end)(const ww_launch *launch, ww_observer *observer,
                       const ww_launch_result *result);
    /* Comes first, and may give the launch a sample. It may be NULL. */
    void (*launch_prepare)(ww_launch *launch);
} ww_engine_hooks;

typedef struct {
    unsigned worker_count;
    bool no_fast_paths; /* same results and counts, by the plainest route */
    ww_engine_hooks hooks;
} ww_engine_options;

typedef struct ww_engine ww_engine;
typedef struct ww_stream ww_stream;

/* It lasts as long as the process. Threads start with the first work. They do not survive fork: a
 * child makes its own engine. */
ww_engine *ww_engine_create(ww_memory *memory, const ww_engine_options *options);
/* Brief work is not worth waking a thread for, so it may lie for a millisecond unless a thread that
 * queues it calls this now and then. It does such work when much has gathered, or when the caller
 * is impatient. The caller holds no lock, as for ww_marker_wait. */
void ww_engine_help(ww_engine *engine, bool is_impatient);
/* Waits for the work that is queued now, in every stream. Returns false once all that is left has
 * waited this long on the program: kernels that spin, and host functions. */
bool ww_engine_drain(ww_engine *engine, unsigned patience_ms);
bool ww_engine_is_idle(ww_engine *engine);
/* At least how long the running launches need, with the queued ones that are like them. */
double ww_engine_seconds_left(ww_engine *engine);
/* Stops the running launches. After this, or after any launch fails, launches are skipped until
 * ww_engine_resume; calls still run, so that they can release what they hold. */
void ww_engine_halt(ww_engine *engine);
void ww_engine_resume(ww_engine *engine);

/* A point in a stream. A zeroed marker has been reached. Markers outlive their stream. */
typedef struct {
    ww_stream *stream;
    uint64_t position;
} ww_marker;

typedef WW_VEC(ww_marker) ww_markers;

/* Streams of one group can be waited for together. */
enum { WW_EVERY_GROUP = -1, WW_NO_GROUP = -2 };
ww_stream *ww_stream_create(ww_engine *engine, int group);
/* Adds the ends of the group's streams that have work, destroyed ones included. */
void ww_engine_mark(ww_engine *engine, int group, ww_markers *markers);
/* Returns at once; the work that is queued still runs. */
void ww_stream_destroy(ww_stream *stream);

/* Copies the launch and its parameters. Waits when the queue is very long. */
void ww_stream_launch(ww_stream *stream, const ww_launch *launch);
/* Queues a function that does not block, such as a copy. It runs on a worker. A brief one takes
 * some microseconds at most. */
void ww_stream_call(ww_stream *stream, void (*function)(void *), void *context, bool is_brief);
/* Queues a function that may block, such as the program's own. It runs on a thread of its own. */
void ww_stream_call_host(ww_stream *stream, void (*function)(void *), void *context);
/* Later work in the stream waits until the marker is reached. */
void ww_stream_wait(ww_stream *stream, ww_marker marker);

/* The end of what is queued now. */
ww_marker ww_stream_mark(ww_stream *stream);
bool ww_marker_reached(ww_marker marker);
/* The calling thread may stand in for a worker while it waits, so it must hold no lock that a hook
 * or a queued function takes. */
void ww_marker_wait(ww_marker marker);

/* The state of the runtime, shared by its files. One engine and one region table serve every
 * emulated device. Unless a comment says otherwise, everything here needs the runtime's lock, which
 * a call holds. Whatever waits drops the lock meanwhile, so no pointer to an object that the
 * program can destroy is used after a wait. */
#pragma once

#include "capture/cudart/services.h"
#include "engine/engine.h"
#include "hardware/gpu.h"
#include "record/settings.h"

typedef struct ww_queue ww_queue;
typedef struct ww_pool ww_pool;

enum { WW_LIMIT_COUNT = 8 };

/* What a pool, or a device's graphs, hold. Only the books are kept: every allocation is a region
 * of its own, so that the checkers see its bounds. */
typedef struct {
    uint64_t used_bytes, used_high_bytes, reserved_bytes, reserved_high_bytes;
} ww_usage;

typedef WW_VEC(ww_queue *) ww_queues;

typedef struct {
    int ordinal;
    struct cudaDeviceProp properties;
    unsigned flags;
    uint32_t peers; /* a bit for each device that this one may access */
    size_t limits[WW_LIMIT_COUNT];
    enum cudaFuncCache cache_preference;

    ww_queue *legacy;          /* made when it is first used */
    ww_queues queues;          /* all of them */
    ww_queues ahead_of_legacy; /* blocking ones with work that the legacy stream has not awaited */
    ww_markers retired;        /* the ends of destroyed blocking streams */

    ww_stream *tidying;             /* for ww_after_queued_work */
    ww_clock clock, blocking_clock; /* of all its streams, and of the blocking ones */

    uint64_t allocated_bytes;
    ww_pool *default_pool, *pool;
    ww_usage graph_usage;
} ww_device;

typedef struct {
    ww_settings settings;
    ww_gpu gpu;
    ww_memory *memory;
    ww_engine *engine;
    ww_device *devices;
    cudaError_t sticky_error;
} ww_runtime_state;

extern ww_runtime_state ww_runtime;

/* call.c */

/* Reads the settings and starts the recorder, once. Needs no lock. */
void ww_configure(void);
/* For what is not a call, such as registration. They nest. */
void ww_lock(void);
void ww_unlock(void);
/* Runs a function that may wait or take long, without the lock. */
void ww_without_lock(void (*function)(void *), void *context);
/* Marks the calling thread as running a host function, where CUDA permits no work. */
void ww_set_in_callback(bool inside);
bool ww_is_in_callback(void);
/* Whether the runtime has started in this very process, and this thread is free to wait for it. */
bool ww_may_wait(void);

/* devices.c and properties.c */

void ww_device_init(ww_device *device, int ordinal);
void ww_describe_device(struct cudaDeviceProp *properties, int ordinal);
ww_device *ww_current_device(void);
cudaError_t ww_find_device(int ordinal, ww_device **device);

/* progress.c: what the host learns of queued work. */

extern const ww_engine_hooks ww_launch_hooks;
/* The error of the first launch that failed, seen by the host or not. Needs no lock. */
cudaError_t ww_work_failure(void);
/* Makes this the sticky error, unless there is one. Needs no lock. */
void ww_fail_work(cudaError_t error);
void ww_clear_failure(void);
/* Needs no lock. */
void ww_flush_device_output(void);
/* These flush the kernels' output and return the sticky error, if there is one by now. */
cudaError_t ww_wait(ww_marker marker);
cudaError_t ww_wait_for_device(ww_device *device);
cudaError_t ww_poll(bool reached);
/* Lets queued work finish, so that it is in the record. Returns false if some of it is waiting for
 * the program. Needs no lock. */
bool ww_drain(void);

/* reclaim.c. None of these needs the lock. */

/* Brackets whatever uses the bytes of regions. `work` is any address that tells it from others. */
void ww_begin_touching(const void *work);
void ww_end_touching(const void *work);
/* Takes a ww_region whose books are closed. */
void ww_free_region(void *region);

/* allocation.c, pools.c and managed.c */

/* What ww_region.owner points to, while the program may free the region. */
typedef struct {
    unsigned host_flags;
    ww_pool *pool;
    /* A graph's allocation keeps its region while any node names it, live or not. */
    bool from_graph, live;
    unsigned node_count;
    struct ww_page_advice *advice;
    struct ww_residence *residence;
    bool advised;
    ww_life life;
    ww_copy_history copies;
} ww_allocation;

/* As ww_allocate, but allowed during a capture. */
cudaError_t ww_allocate_on(ww_device *device, ww_region_kind kind, size_t size_bytes,
                           ww_region **region);
/* `region` may be NULL. */
enum cudaMemoryType ww_memory_type_of(const ww_region *region);
/* The region that holds the whole range, or NULL. Needs no lock. */
ww_region *ww_region_holding(const void *pointer, size_t size_bytes);
/* The region that starts here and that the program may free, or NULL. */
ww_region *ww_allocation_at(const void *pointer);
/* Closes the books of an allocation. The caller frees the region. */
void ww_disown(ww_region *region);
/* Ends a live allocation's life, and closes its books unless a graph still names it. Returns
 * whether the caller is to free the region. */
bool ww_end_allocation(ww_region *region);

void ww_free_device_regions(ww_device *device);

static inline void *ww_pointer_to(const ww_region *region) {
    return (void *)(uintptr_t)region->address;
}

/* Whether a cudaMemLocation names the host or an existing device. */
cudaError_t ww_check_location(struct cudaMemLocation location);

void ww_usage_add(ww_usage *usage, uint64_t size_bytes);
void ww_usage_trim(ww_usage *usage, uint64_t keep_bytes);
void ww_pool_take_back(ww_pool *pool, uint64_t size_bytes);
/* What pools do at a synchronisation. */
void ww_trim_pools(void);
void ww_reset_pools(ww_device *device);

/* exit.c */

void ww_watch_exit(void);
/* At the end of a call, with no lock held. */
void ww_give_way_to_exit(void);

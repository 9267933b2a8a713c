/* All that the stand-ins for libraries see of the runtime.
 *
 * A stand-in is a shared library of its own, so that a program which does not use it pays nothing.
 * It does not link the runtime, which a program may have under any of several names. It looks up
 * one function, which hands it this table. The version guards against two halves from different
 * releases: change it with any change to this file. */
#pragma once

#include "base/error.h"

#include <driver_types.h>
#include <stdint.h>

#define WW_BRIDGE_SYMBOL "warpwise_bridge"
enum { WW_BRIDGE_VERSION = 4 };

typedef enum { WW_BRIDGE_BLAS, WW_BRIDGE_BLAS_LT, WW_BRIDGE_FFT, WW_BRIDGE_RANDOM } ww_bridge_owner;

typedef enum {
    WW_BRIDGE_UNSUPPORTED, /* our shortcoming */
    WW_BRIDGE_BAD_RANGE,   /* the program named memory that it does not have */
    WW_BRIDGE_REMARK
} ww_bridge_problem;

/* Queued work. It runs on a worker, and again at each launch of a graph that captured it, so its
 * context is plain data that owns nothing. Failure is recorded and fails the device, as a kernel's
 * fault does. */
typedef bool ww_bridge_work(const void *context, ww_error *err);

/* Rows of bytes between the host and the device. */
typedef struct {
    void *to;
    const void *from;
    size_t to_pitch_bytes, from_pitch_bytes, width_bytes, height;
    bool asynchronous;
} ww_bridge_copy;

typedef struct {
    /* These work at any time, on any thread. */

    /* The host bytes behind a pointer into device, managed or pinned memory, and how many there
     * are from there to the end of the allocation. NULL for any other pointer. */
    void *(*locate)(const void *pointer, uint64_t *available_bytes);
    /* Says that a library may write this range, so that no later read of it is blamed. */
    void (*mark_written)(const void *pointer, uint64_t size_bytes);
    /* Whether the pointer would fault on the host, allocated or not. */
    bool (*is_device_only)(const void *pointer);
    void (*problem)(ww_bridge_problem kind, const char *message);
    void (*library_work)(const char *library, const char *function, const char *shape,
                         uint64_t flops, uint64_t bytes);
    int (*range_push)(const char *name);
    int (*range_pop)(void);
    uint64_t (*range_start)(const char *name);
    void (*range_end)(uint64_t id);
    void (*mark)(const char *name);
    /* For cublas.h: a handle that is not the program's to destroy, and cublasGetError. */
    void (*handle_hide)(const void *handle);
    void (*errors_were_read)(void);

    /* Brackets a call from the program, and holds the runtime's lock meanwhile. `leave` must
     * follow even when `enter` fails; it returns `status`. Calls do not nest. */
    bool (*enter)(const char *function);
    int (*leave)(int status);

    /* These work only within a call. */

    unsigned (*worker_count)(void);
    /* For whatever needs the dynamic loader's lock, which a thread holds while it waits for the
     * runtime's to register a library's kernels. */
    void (*without_lock)(void (*function)(void *), void *context);
    void *(*handle_create)(ww_bridge_owner owner, void *object);
    /* NULL unless the handle is live. */
    void *(*handle_object)(ww_bridge_owner owner, const void *handle);
    void (*handle_destroy)(const void *handle);
    cudaError_t (*queue)(cudaStream_t stream, ww_bridge_work *work, const void *context,
                         size_t context_bytes, uint64_t flops, uint64_t bytes);
    cudaError_t (*copy)(cudaStream_t stream, const ww_bridge_copy *copy);
    cudaError_t (*finish_stream)(cudaStream_t stream);
    cudaError_t (*finish_device)(void);
    cudaError_t (*allocate)(void **pointer, size_t size_bytes);
    cudaError_t (*release)(void *pointer);
} ww_bridge;

/* The type of WW_BRIDGE_SYMBOL, which returns NULL for a version that is not its own. */
typedef const ww_bridge *ww_bridge_function(uint32_t version);

/* For stand-ins: the table, or NULL when the process has no runtime of ours. */
const ww_bridge *ww_bridge_get(void);

#define WW_BRIDGE_EXPORT __attribute__((visibility("default")))

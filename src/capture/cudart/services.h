/* What the runtime offers to the code that is built on it: arrays, textures and the stand-ins for
 * libraries. Every allocation, copy and ordering goes through these few functions, which also tell
 * the current call what it did. All but ww_host_bytes need a call in progress (see api.h). */
#pragma once

#include "capture/cudart/api.h"
#include "capture/cudart/checks/state.h"

/* Handles name objects to the program. One that was destroyed, or never made, names nothing. */
typedef enum {
    WW_HANDLE_STREAM = 1,
    WW_HANDLE_EVENT,
    WW_HANDLE_GRAPH,
    WW_HANDLE_NODE,
    WW_HANDLE_EXECUTABLE,
    WW_HANDLE_USER_OBJECT,
    WW_HANDLE_POOL,
    WW_HANDLE_ARRAY,
    WW_HANDLE_MIPMAPPED_ARRAY,
    WW_HANDLE_TEXTURE,
    WW_HANDLE_SURFACE,
    WW_HANDLE_BLAS,
    WW_HANDLE_BLAS_LT,
    WW_HANDLE_FFT,
    WW_HANDLE_RANDOM
} ww_handle_kind;

void *ww_handle_create(ww_handle_kind kind, void *object);
/* NULL unless `handle` is a live handle of that kind. */
void *ww_handle_object(ww_handle_kind kind, const void *handle);
void ww_handle_destroy(const void *handle);
/* `visit` may destroy the handle that it is given. */
void ww_handle_each(ww_handle_kind kind, void (*visit)(void *object, void *context), void *context);
/* NULL unless `handle` is live. */
ww_life *ww_handle_life(const void *handle);
void ww_handle_each_life(void (*visit)(ww_handle_kind kind, const void *object, const ww_life *life,
                                       void *context),
                         void *context);

/* Allocates on the current device, within its capacity. */
cudaError_t ww_allocate(ww_region_kind kind, size_t size_bytes, ww_region **region);
/* Waits for the work that is queued, as cudaFree does, and frees. */
cudaError_t ww_release(ww_region *region);

/* The host bytes behind a range that lies wholly in one region, else NULL. Takes no runtime lock,
 * so queued functions may use it. */
void *ww_host_bytes(const void *device_pointer, size_t size_bytes);

/* Streams are given as the program gave them: 0, cudaStreamLegacy and cudaStreamPerThread too. */

cudaError_t ww_check_stream(cudaStream_t stream);
/* What the library's own kernels would do. `function` is a literal. */
typedef struct {
    const char *function;
    uint64_t flops, bytes;
} ww_library_cost;

/* Runs `function` on a worker, in stream order, on a copy of `context`. When the stream is being
 * captured, it becomes a node and runs at each launch of the graph: so the context is plain data
 * that owns nothing. It does not run after a sticky error, and must not block. */
cudaError_t ww_queue_function(cudaStream_t stream, void (*function)(const void *context),
                              const void *context, size_t context_bytes, ww_library_cost cost);
/* cudaStreamSynchronize. */
cudaError_t ww_finish_stream(cudaStream_t stream);

/* One side of a copy: the first byte, and the distances between rows and between slices. */
typedef struct {
    const void *pointer;
    size_t row_pitch_bytes, slice_pitch_bytes;
} ww_copy_side;

typedef struct {
    ww_copy_side to, from;
    size_t width_bytes, height, depth;
    enum cudaMemcpyKind kind;
} ww_copy;

typedef enum { WW_SYNCHRONOUS, WW_ASYNCHRONOUS } ww_synchrony;

/* Checks direction, pitches and bounds, then copies with the blocking and staging of CUDA. */
cudaError_t ww_queue_copy(const ww_copy *copy, cudaStream_t stream, ww_synchrony synchrony);

/* A CUDA array as copies see it: device memory in rows. Unused dimensions are 1; layers and cube
 * faces count as depth. The code for arrays implements this. */
typedef struct {
    ww_copy_side start;
    size_t element_bytes, width, height, depth;
} ww_array_layout;

cudaError_t ww_array_layout_of(cudaArray_const_t array, ww_array_layout *layout);
/* For cudaDeviceReset, once no work is running: destroys the device's arrays, and its texture and
 * surface objects. The runtime frees their regions. The code for arrays implements this. */
void ww_arrays_reset(int device);

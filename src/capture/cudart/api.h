/* How an entry point of the runtime is written.
 *
 *     WW_API(cudaFreeArray, (cudaArray_t array), (array)) { ...; return cudaSuccess; }
 *
 * defines the exported function around the body. On the way in it starts the runtime, takes the
 * runtime's one lock, and returns a sticky error without running the body. On the way out it sets
 * the thread's last error and hands the call to the recorder. The lock is dropped only while a call
 * waits for queued work, so queued functions must never take it. Calls may nest: only the outermost
 * is recorded and sets the last error. Every entry point also has a row in functions.def. */
#pragma once

#include "engine/memory.h"

#include <cuda_runtime_api.h>

typedef enum {
    WW_CALL_PER_THREAD = 1,  /* stream 0 means the calling thread's own stream */
    WW_CALL_NO_CONTEXT = 2,  /* works after a sticky error, as device queries do */
    WW_CALL_LIBRARY = 4,     /* not the runtime's: its status is not a cudaError_t */
    WW_CALL_NO_DEVICE = 8,   /* does not even start the runtime */
    WW_CALL_READS_ERROR = 16 /* its status is an earlier call's */
} ww_call_flags;

/* One call in progress, on its caller's stack. The choke points fill in what it did. */
typedef struct ww_call {
    const char *function; /* must outlive the process's record: a literal */
    unsigned flags;
    uint64_t size_bytes; /* allocated, copied or set */
    uint32_t origin;
    bool explained, unsupported; /* its failure has a finding of its own, or is our shortcoming */
    struct ww_call *outer;
} ww_call;

/* ww_call_leave must follow, whatever this returns. */
cudaError_t ww_call_enter(ww_call *call, const char *function, unsigned flags);
/* Returns `status`. */
int ww_call_leave(ww_call *call, int status);
/* Needs the lock. A call of another thread may be copying without it. */
bool ww_other_calls_are_under_way(void);
/* The calling thread's outermost call. */
ww_call *ww_call_current(void);
/* Records "FUNCTION: ..." as something that warpwise cannot do, and returns cudaErrorNotSupported.
 */
cudaError_t ww_call_unsupported(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The region table, or NULL before the first call. May be used outside a call. */
ww_memory *ww_runtime_memory(void);
/* The calling thread's current device. */
const struct cudaDeviceProp *ww_runtime_properties(void);

/* Returns from the calling function unless `expression` is cudaSuccess. */
#define WW_TRY(expression)                                                                         \
    do {                                                                                           \
        cudaError_t tried_ = (expression);                                                         \
        if (tried_ != cudaSuccess)                                                                 \
            return tried_;                                                                         \
    } while (0)

/* Stores a result where the program asked for it, and yields the call's status. */
#define WW_GIVE(pointer, value)                                                                    \
    ((pointer) ? (*(pointer) = (value), cudaSuccess) : cudaErrorInvalidValue)

#define WW_EXPORT __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter and argument lists bring their own. */
#define WW_ENTRY(symbol, name, flags, parameters, arguments)                                       \
    WW_EXPORT cudaError_t symbol parameters;                                                       \
    cudaError_t symbol parameters {                                                                \
        ww_call call_;                                                                             \
        cudaError_t status_ = ww_call_enter(&call_, #name, flags);                                 \
        return ww_call_leave(&call_, status_ ? status_ : name##_body arguments);                   \
    }

#define WW_API_WITH(flags, name, parameters, arguments)                                            \
    static cudaError_t name##_body parameters;                                                     \
    WW_ENTRY(name, name, flags, parameters, arguments)                                             \
    static cudaError_t name##_body parameters

/* Also defines the twin that --default-stream per-thread calls; `suffix` is _ptsz or _ptds. */
#define WW_API_TWIN(suffix, name, parameters, arguments)                                           \
    static cudaError_t name##_body parameters;                                                     \
    WW_ENTRY(name##suffix, name, WW_CALL_PER_THREAD, parameters, arguments)                        \
    WW_API_WITH(0, name, parameters, arguments)
/* NOLINTEND(bugprone-macro-parentheses) */

#define WW_API(...) WW_API_WITH(0, __VA_ARGS__)
#define WW_API_QUERY(...) WW_API_WITH(WW_CALL_NO_CONTEXT, __VA_ARGS__)
#define WW_API_PTSZ(...) WW_API_TWIN(_ptsz, __VA_ARGS__)
#define WW_API_PTDS(...) WW_API_TWIN(_ptds, __VA_ARGS__)

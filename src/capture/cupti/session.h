/* What the files of the GPU backend share. The driver loads this library into each process that
 * starts it; CUPTI then calls us around the program's calls of the driver, on the program's own
 * threads, and later hands us the GPU's times on any thread. */
#pragma once

#include "capture/cupti/driver.h"
#include "capture/recorder.h"
#include "record/settings.h"

#include <cupti.h>

typedef struct {
#define WW_FUNCTION(name) __typeof__(name) *(name);
#include "capture/cupti/cupti.def"
} ww_cupti_functions;

extern ww_cupti_functions ww_cupti;

typedef struct {
    ww_settings settings;
    ww_memory *memory; /* NULL when nothing can be sampled */
    ww_gpu gpu;        /* zeroed until the first context is made */
    ww_arena arena;
    _Atomic uint64_t generation; /* changes when handles of functions may be used again */
    _Atomic uint64_t paused_ns;  /* for which samples have held the program up */
} ww_session_state;

extern ww_session_state ww_session;

/* Reads the settings and starts the recorder, the first time. */
void ww_session_start(void);

/* Guards the arena and every file's tables. The driver calls us with locks of its own held, so it
 * is never called with this one. The recorder may be. */
void ww_session_lock(void);
void ww_session_unlock(void);

/* The tables are keyed by handles and addresses. NULL removes. */
void *ww_session_find(const ww_map *table, const void *handle);
void ww_session_keep(ww_map *table, const void *handle, void *value);

/* A copy of the text in the record. */
const char *ww_session_string(const char *text);

/* While this is set, the calling thread's calls of the driver are ours, and are not traced. */
extern _Thread_local bool ww_session_busy;

/* One call of the driver by the program. */
typedef struct {
    const CUpti_CallbackData *data;
    const char *function; /* the runtime's, when it made the call for the program */
    bool per_thread;      /* stream 0 is the thread's own, not the legacy one */
    CUresult status;
    uint64_t start_ns, end_ns; /* without our own work before and after */
} ww_traced_call;

/* What to do around one function of the driver, in either of its forms. Tables end with a NULL
 * name. `leave` is called only after success, unless `also_failures`. */
typedef struct {
    const char *name;
    void (*enter)(const ww_traced_call *call);
    void (*leave)(const ww_traced_call *call);
    bool also_failures;
} ww_hook;

/* Defines a hook's function, in which `p` points to the arguments of `function`. */
#define WW_HOOK(name, function) WW_HOOK_FOR(name, function##_params)
#define WW_HOOK_FOR(name, arguments)                                                               \
    static void name##_with(const ww_traced_call *call, const arguments *p);                       \
    static void name(const ww_traced_call *call) {                                                 \
        name##_with(call, call->data->functionParams);                                             \
    }                                                                                              \
    static void name##_with(__attribute__((unused)) const ww_traced_call *call,                    \
                            __attribute__((unused)) const arguments *p)

extern const ww_hook ww_call_hooks[], ww_image_hooks[], ww_kernel_hooks[], ww_stream_hooks[];

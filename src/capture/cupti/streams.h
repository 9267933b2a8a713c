/* The program's contexts and streams. These functions take the session's lock. */
#pragma once

#include "capture/cupti/session.h"

typedef struct {
    CUcontext handle;
    CUdevice device;
    /* The sampler's own, made when they are first needed. */
    CUstream stream;
    CUevent event;
} ww_context;

/* That of a call, on the calling thread. The first one also describes the GPU. */
ww_context *ww_context_of(const ww_traced_call *call);
void ww_context_forget(CUcontext handle);

/* A handle that means, in a call of ours, what `stream` does in the program's. */
CUstream ww_stream_handle(const ww_traced_call *call, CUstream stream);
/* Sets the activity's stream, its device, and WW_NON_BLOCKING. */
void ww_stream_describe(const ww_traced_call *call, const ww_context *context, CUstream stream,
                        ww_record_activity *activity);

/* Whether work for the stream goes into a graph, and does not run. */
bool ww_stream_is_capturing(const ww_traced_call *call, CUstream stream);
bool ww_any_stream_is_capturing(void);

/* Runs some blocks of a launch on the engine, just before the GPU runs them all, on a private copy
 * of the memory that they touch. One sample runs at a time. These functions take the session's
 * lock. */
#pragma once

#include "capture/cupti/kernels.h"
#include "capture/cupti/streams.h"

typedef struct {
    ww_traced_shape *shape;
    ww_launch launch; /* its geometry, parameters and `cooperative` */
    CUfunction function;
    CUstream stream; /* as ww_stream_handle gives it */
    ww_context *context;
    ww_launch_tag tag;
    uint64_t held_since_ns; /* when we began to hold the program up */
} ww_sample_request;

/* Takes the sample if the budget and the stream allow, and sets when the shape's next is due.
 * Returns true when it ended in a fault that would end the launch on a GPU too. That may come of
 * what the engine cannot see, such as the addresses of functions, so it is not reported until
 * ww_sampler_confirm, after the launch, sees the GPU fail as well. */
bool ww_sampler_take(const ww_sample_request *request);
void ww_sampler_confirm(const ww_sample_request *request);

/* Waits for the work in the request's stream, as a sample does; false when it takes too long. */
bool ww_sampler_await_stream(const ww_sample_request *request);

/* Returns when no sample is being taken. */
void ww_sampler_await(void);

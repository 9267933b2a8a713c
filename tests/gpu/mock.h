/* One library that stands for both NVIDIA's driver and CUPTI, with just the functions that warpwise
 * calls. It runs no kernel: play_tape.c says what the program called and how long the GPU took.
 *
 * MOCK_VERSION, MOCK_INIT_STATUS, MOCK_NAME and MOCK_SMS change the machine, and MOCK_SUBSCRIBED
 * attaches another profiler. */
#pragma once

#include "base/vec.h"

#include <cupti.h>
#include <stdbool.h>

/* Its bytes are a pattern, repeated. */
typedef struct {
    uint64_t address, size_bytes;
    CUmemorytype type;
    bool managed;
    const char *variable; /* its name, or NULL */
    const uint8_t *pattern;
    size_t pattern_bytes;
} mock_buffer;

/* What a CUfunction or a CUkernel points to. Its module or library is any number. */
typedef struct {
    uintptr_t image;
    bool in_library;
} mock_function;

/* A 2-D array of floats. Its handle is its address here. */
typedef struct {
    uint64_t handle;
    size_t width, height;
} mock_texture;

typedef struct {
    WW_VEC(mock_buffer) buffers;
    WW_VEC(mock_texture) textures;
    CUstream capturing, blocked; /* or NULL */
    CUresult failure;            /* of a kernel */
    CUdevice device;             /* the program's present one */
    uint32_t correlation;
    unsigned spoilt_captures; /* by calls that a capture forbids */
} mock_state;

extern mock_state mock;

/* Each device has one. */
#define MOCK_CONTEXT ((CUcontext)(uintptr_t)(mock.device + 1))

mock_buffer *mock_buffer_at(uint64_t address);

/* Tells the subscriber of a call, if it asked. A runtime's name starts with "cuda". */
void mock_call(CUpti_ApiCallbackSite site, const char *function, const void *arguments,
               const char *symbol, CUresult status);
/* Keeps a record, if its kind is enabled. */
void mock_activity(const void *record, size_t size_bytes);

/* The frame around every call of a stand-in, and the checks on the memory that a call names.
 * NVIDIA's libraries check no ranges: they launch kernels, which fault or quietly overrun. Here the
 * arithmetic runs in the program's own process, so nothing is touched before it is checked. */
#include "capture/library/library.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local const char *current_function;

bool ww_library_enter(const char *function) {
    const ww_bridge *bridge = ww_bridge_get();
    current_function = function;
    if (!bridge) {
        (void)fprintf(stderr, "warpwise: %s: this stand-in for %s works only under `warpwise`\n",
                      function, ww_library.name);
        return false;
    }
    if (bridge->enter(function))
        return true;
    bridge->leave(ww_library.not_initialized);
    return false;
}

int ww_library_leave(int status) {
    return ww_bridge_get()->leave(status);
}

const char *ww_library_function(void) {
    return current_function;
}

void ww_library_problem(ww_bridge_problem kind, const char *format, ...) {
    ww_error problem;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem.message, sizeof problem.message, format, arguments);
    va_end(arguments);
    ww_error_context(&problem, "%s", current_function);
    ww_bridge_get()->problem(kind, problem.message);
}

int ww_library_missing(const char *function) {
    if (!ww_library_enter(function))
        return ww_library.not_initialized;
    return ww_library_leave(
        WW_LIBRARY_UNSUPPORTED("the stand-in for %s does not have this function", ww_library.name));
}

int ww_library_property(libraryPropertyType property, int *value) {
    if (!value || (unsigned)property > PATCH_LEVEL)
        return ww_library.invalid_value;
    *value = ww_library_version[property];
    return 0;
}

int ww_library_version_number(int *version) {
    if (!version)
        return ww_library.invalid_value;
    const int *parts = ww_library_version;
    *version = parts[MAJOR_VERSION] * 1000 + parts[MINOR_VERSION] * 100 + parts[PATCH_LEVEL];
    return 0;
}

uint64_t ww_library_span(uint64_t a, uint64_t b, uint64_t c) {
    uint64_t span;
    if (__builtin_mul_overflow(a, b, &span) || __builtin_add_overflow(span, c, &span))
        return UINT64_MAX;
    return span;
}

void *ww_library_bytes(const char *name, const void *pointer, uint64_t size_bytes, ww_error *err) {
    const ww_bridge *bridge = ww_bridge_get();
    uint64_t available_bytes;
    void *host = bridge->locate(pointer, &available_bytes);
    if (host && size_bytes <= available_bytes) {
        bridge->mark_written(pointer, size_bytes);
        return host;
    }
    if (host)
        ww_error_set(err, "`%s` needs %" PRIu64 " bytes, but its allocation ends after %" PRIu64,
                     name, size_bytes, available_bytes);
    else if (!pointer)
        ww_error_set(err, "`%s` is a null pointer", name);
    else if (bridge->is_device_only(pointer))
        ww_error_set(err, "`%s` points to device memory that is freed or was never allocated",
                     name);
    else
        ww_error_set(err, "`%s` points to host memory, which the GPU cannot reach", name);
    return NULL;
}

bool ww_library_check_host(const char *name, const void *pointer, ww_error *err) {
    if (!pointer)
        return ww_error_set(err, "`%s` is a null pointer", name);
    if (ww_bridge_get()->is_device_only(pointer))
        return ww_error_set(err, "`%s` is used on the host, but points to device memory", name);
    return true;
}

int ww_library_queue(cudaStream_t stream, const ww_library_work *work) {
    const ww_bridge *bridge = ww_bridge_get();
    if (bridge->queue(stream, work->run, work->context, work->context_bytes, work->flops,
                      work->bytes) != cudaSuccess)
        return ww_library.execution_failed;
    bridge->library_work(ww_library.name, current_function, work->shape, work->flops, work->bytes);
    return 0;
}

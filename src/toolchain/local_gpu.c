/* The driver is loaded when it is asked for, since most machines that run warpwise have none. */
#include "toolchain/local_gpu.h"

#include <dlfcn.h>
#include <stddef.h>

/* From cuda.h. */
enum { NO_DEVICE = 100, STUB_LIBRARY = 34, MAJOR_ATTRIBUTE = 75, MINOR_ATTRIBUTE = 76 };
enum { OLDEST_DRIVER = 13000, OLDEST_ARCHITECTURE = 75 };

typedef struct {
    int (*start)(unsigned flags);
    int (*version)(int *version);
    int (*device)(int *device, int ordinal);
    int (*name)(char *name, int capacity, int device);
    int (*attribute)(int *value, int attribute, int device);
} driver;

static bool load(driver *calls, ww_error *err) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return ww_error_set(err, "no NVIDIA driver is installed (%s)", dlerror());
    *calls = (driver){dlsym(library, "cuInit"), dlsym(library, "cuDriverGetVersion"),
                      dlsym(library, "cuDeviceGet"), dlsym(library, "cuDeviceGetName"),
                      dlsym(library, "cuDeviceGetAttribute")};
    return (calls->start && calls->version && calls->device && calls->name && calls->attribute) ||
           ww_error_set(err, "libcuda.so.1 is not NVIDIA's driver");
}

static bool succeeded(int status, ww_error *err) {
    if (status == NO_DEVICE)
        return ww_error_set(err, "the NVIDIA driver sees no GPU; is CUDA_VISIBLE_DEVICES set?");
    if (status == STUB_LIBRARY)
        return ww_error_set(err, "libcuda.so.1 is the toolkit's stub, not a driver");
    return !status ||
           ww_error_set(err, "the NVIDIA driver failed; see `warpwise explain %d`", status);
}

bool ww_local_gpu_find(ww_local_gpu *gpu, ww_error *err) {
    driver calls = {0};
    int version = 0, device = 0, major = 0, minor = 0;
    *gpu = (ww_local_gpu){0};
    if (!load(&calls, err) || !succeeded(calls.start(0), err) ||
        !succeeded(calls.version(&version), err) || !succeeded(calls.device(&device, 0), err) ||
        !succeeded(calls.name(gpu->name, sizeof gpu->name - 1, device), err) ||
        !succeeded(calls.attribute(&major, MAJOR_ATTRIBUTE, device), err) ||
        !succeeded(calls.attribute(&minor, MINOR_ATTRIBUTE, device), err))
        return false;
    gpu->architecture = 10 * major + minor;
    if (gpu->architecture < OLDEST_ARCHITECTURE)
        return ww_error_set(err, "the %s is sm_%d, and CUDA 13 needs sm_%d or later", gpu->name,
                            gpu->architecture, OLDEST_ARCHITECTURE);
    return version >= OLDEST_DRIVER ||
           ww_error_set(err,
                        "the NVIDIA driver is for CUDA %d.%d, and CUDA 13 needs release 580 "
                        "or later",
                        version / 1000, version % 1000 / 10);
}

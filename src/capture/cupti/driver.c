/* Asking the driver for its version does not start it, which would take a noticeable time. */
#include "capture/cupti/driver.h"

#include <dlfcn.h>

enum { OLDEST_VERSION = 13000 };

ww_driver_functions ww_driver;

bool ww_driver_open(ww_error *err) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!library)
        return ww_error_set(err, "there is no NVIDIA driver (libcuda.so.1 cannot be loaded)");
    __typeof__(cuDriverGetVersion) *get_version = dlsym(library, "cuDriverGetVersion");
    int version = 0;
    if (!get_version || get_version(&version) != CUDA_SUCCESS || !version)
        return ww_error_set(err, "there is no NVIDIA driver (libcuda.so.1 is only a stub)");
    if (version < OLDEST_VERSION)
        return ww_error_set(err,
                            "the NVIDIA driver is for CUDA %d.%d, and warpwise needs one for "
                            "CUDA 13 (release 580 or later)",
                            version / 1000, version % 1000 / 10);
#define WW_FUNCTION(name)                                                                          \
    if (!(ww_driver.name = dlsym(library, WW_SYMBOL_OF(name))))                                    \
        return ww_error_set(err, "the NVIDIA driver lacks " WW_SYMBOL_OF(name));
#include "capture/cupti/driver.def"
    return true;
}

const char *ww_driver_error_name(CUresult status) {
    const char *name = NULL;
    return ww_driver.cuGetErrorName(status, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

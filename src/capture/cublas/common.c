/* What cuBLAS and cuBLASLt both offer: statuses, versions and handles. */
#include "base/arena.h"
#include "capture/cublas/cublas.h"

#include <stdlib.h>

const ww_library_facts ww_library = {
    .name = "cuBLAS",
    .not_initialized = WW_BLAS_NOT_INITIALIZED,
    .invalid_value = WW_BLAS_INVALID_VALUE,
    .not_supported = WW_BLAS_NOT_SUPPORTED,
    .execution_failed = WW_BLAS_EXECUTION_FAILED,
};

static const struct {
    const char *name, *text;
} statuses[] = {
#define WW_BLAS_STATUS(name, value, text) [value] = {"CUBLAS_STATUS_" #name, text},
#include "record/cublas_statuses.def"
};

static const char unknown_status[] = "unrecognized status";

static bool is_status(int status) {
    return (size_t)status < sizeof statuses / sizeof *statuses && statuses[status].name;
}

const char *ww_blas_status_name(int status) {
    return is_status(status) ? statuses[status].name : unknown_status;
}

const char *ww_blas_status_text(int status) {
    return is_status(status) ? statuses[status].text : unknown_status;
}

int ww_blas_version(void) {
    const int *version = ww_library_version;
    return version[MAJOR_VERSION] * 10000 + version[MINOR_VERSION] * 100 + version[PATCH_LEVEL];
}

int ww_blas_runtime_version(void) {
    return ww_library_version[MAJOR_VERSION] * 1000;
}

int ww_blas_create(ww_bridge_owner owner, void **handle) {
    if (!handle)
        return WW_BLAS_INVALID_VALUE;
    *handle = ww_bridge_get()->handle_create(owner, ww_heap_alloc(sizeof(ww_blas_context)));
    return WW_BLAS_SUCCESS;
}

int ww_blas_destroy(ww_bridge_owner owner, const void *handle) {
    ww_blas_context *context = ww_bridge_get()->handle_object(owner, handle);
    if (!context)
        return WW_BLAS_NOT_INITIALIZED;
    ww_bridge_get()->handle_destroy(handle);
    free(context);
    return WW_BLAS_SUCCESS;
}

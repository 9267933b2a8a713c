/* The names and descriptions of errors. The table is record/cuda_errors.def. */
#include "capture/cudart/api.h"

static const char unrecognized[] = "unrecognized error code";

WW_EXPORT const char *cudaGetErrorName(cudaError_t error) {
    switch (error) {
#define WW_ERROR(code, description)                                                                \
    case code:                                                                                     \
        return #code;
#include "record/cuda_errors.def"
#undef WW_ERROR
    default:
        return unrecognized;
    }
}

WW_EXPORT const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
#define WW_ERROR(code, description)                                                                \
    case code:                                                                                     \
        return description;
#include "record/cuda_errors.def"
#undef WW_ERROR
    default:
        return unrecognized;
    }
}

/* The constants of cuBLAS and cuBLASLt that the stand-ins need, and the state behind a handle. */
#pragma once

#include "capture/library/library.h"

enum {
#define WW_BLAS_STATUS(name, value, text) WW_BLAS_##name = (value),
#include "record/cublas_statuses.def"
#undef WW_BLAS_STATUS
};

enum { WW_BLAS_OP_N, WW_BLAS_OP_T, WW_BLAS_OP_C };
enum { WW_BLAS_POINTER_HOST, WW_BLAS_POINTER_DEVICE };

typedef enum {
    WW_BLAS_POINTER_MODE,
    WW_BLAS_ATOMICS_MODE,
    WW_BLAS_MATH_MODE,
    WW_BLAS_SM_COUNT_TARGET,
    WW_BLAS_XT_TILE,
    WW_BLAS_SETTING_COUNT
} ww_blas_setting;

typedef struct {
    cudaStream_t stream;
    int settings[WW_BLAS_SETTING_COUNT];
} ww_blas_context;

const char *ww_blas_status_name(int status);
const char *ww_blas_status_text(int status);
/* As cublasGetVersion and cublasGetCudartVersion give them. */
int ww_blas_version(void);
int ww_blas_runtime_version(void);

int ww_blas_create(ww_bridge_owner owner, void **handle);
int ww_blas_destroy(ww_bridge_owner owner, const void *handle);

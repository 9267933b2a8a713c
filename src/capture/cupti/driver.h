/* NVIDIA's driver, opened when it is needed, so that we build and start where there is none.
 */
#pragma once

#include "base/error.h"

#include <cuda.h>

/* A member has the name of its function after cuda.h has renamed it, and so has the symbol. */
#define WW_SYMBOL_TEXT(name) #name
#define WW_SYMBOL_OF(name) WW_SYMBOL_TEXT(name)

typedef struct {
#define WW_FUNCTION(name) __typeof__(name) *(name);
#include "capture/cupti/driver.def"
} ww_driver_functions;

extern ww_driver_functions ww_driver;

/* Fills ww_driver. It fails when there is no driver, or one older than CUDA 13. */
bool ww_driver_open(ww_error *err);
/* "CUDA_ERROR_NO_DEVICE" */
const char *ww_driver_error_name(CUresult status);

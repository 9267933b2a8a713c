/* The device code that the program has given the driver, and whether its PTX can be had. */
#pragma once

#include "capture/cupti/session.h"

typedef struct ww_traced_image {
    ww_modules *modules;
    const char *why_not; /* its kernels cannot be emulated, or NULL */
    ww_module_list list;
    ww_program *program; /* made for the first of its kernels */
    ww_map kernels;      /* kernels.c's, by name */
    WW_VEC(struct ww_traced_kernel *) kernel_list;
} ww_traced_image;

#define WW_NO_PTX "no PTX came with its machine code; compile it with `-lineinfo`"

/* Of a CUfunction or a CUkernel; NULL when it was not seen being loaded. Takes the session's lock.
 */
ww_traced_image *ww_image_of(CUfunction function);

/* Decodes one of its kernels, or says why not. Needs the lock held. */
const ww_kernel *ww_image_kernel(ww_traced_image *image, const char *name, const char **why_not);

/* The module that holds the function's variables in the present context, or NULL. */
CUmodule ww_module_of(CUfunction function);

/* "cuBLAS": the library that made the present call, itself or through the runtime; or NULL. */
const char *ww_calling_library(void);

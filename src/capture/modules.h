/* The device code behind one call of __cudaRegisterFatBinary. Registering costs nothing: the PTX is
 * chosen, decompressed, parsed and linked when it is first asked for. A program built with
 * -rdc=true registers one image that holds a module for each of its object files.
 *
 * Architectures are compute capabilities written as numbers: 90 for sm_90. Thread-safe. */
#pragma once

#include "ptx/bytes.h"
#include "ptx/module.h"

typedef struct ww_modules ww_modules;

/* `wrapper` is the argument of __cudaRegisterFatBinary, and must outlive the result. */
ww_modules *ww_modules_create(const void *wrapper);
void ww_modules_destroy(ww_modules *modules);

/* For what a program gives the driver: such a wrapper, or else a fatbin, a cubin or PTX, whose
 * extent can be told and copied. ww_modules_add_ptx adds a text that a cubin was linked from. */
bool ww_code_is_wrapper(const void *code);
ww_bytes ww_code_extent(const void *code);
ww_modules *ww_modules_copy(ww_bytes code);
void ww_modules_add_ptx(ww_modules *modules, ww_bytes text);
size_t ww_modules_copied_bytes(const ww_modules *modules);

/* The distinct architectures that the image was built for, as PTX or machine code, ascending.
 * Returns how many were stored. Reads only headers; a damaged image has none. */
size_t ww_modules_architectures(const ww_modules *modules, unsigned *architectures,
                                size_t capacity);

typedef struct {
    ww_ptx_module *const *items; /* linked; they live until ww_modules_destroy */
    size_t count;
    const char *left_out; /* why a registered kernel may be missing from them, or NULL */
} ww_module_list;

/* Loads the newest PTX that a GPU of this architecture could run, or else the oldest that there
 * is. The first call decides, and later ones repeat its result. Fails when the image is damaged or
 * has code but no PTX, with a message that says what to do; then `left_out` is set. One with no
 * code has no modules. */
bool ww_modules_load(ww_modules *modules, unsigned architecture, ww_module_list *list,
                     ww_error *err);

/* The definition behind a name that the program registered, or NULL. libcudadevrt registers
 * names of its own, which are never found. */
ww_ptx_function *ww_module_list_function(const ww_module_list *list, const char *name);
ww_ptx_variable *ww_module_list_variable(const ww_module_list *list, const char *name);

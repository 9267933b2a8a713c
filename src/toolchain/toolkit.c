/* A toolkit's version is told from the name of its runtime library, since running nvcc to ask would
 * slow the start of every built program. */
#include "toolchain/toolkit.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "base/vec.h"
#include "toolchain/wheels.h"

#include <stdlib.h>

static bool holds(ww_arena *arena, const char *folder, const char *file) {
    return ww_file_exists(ww_arena_printf(arena, "%s/%s", folder, file));
}

static bool is_toolkit(ww_arena *arena, const char *folder) {
    return folder && *folder && holds(arena, folder, "bin/nvcc") &&
           (holds(arena, folder, "lib64/libcudart.so.13") ||
            holds(arena, folder, "lib/libcudart.so.13"));
}

/* The folder above the bin that a program really lies in, or NULL. */
static const char *prefix_of(ww_arena *arena, const char *program) {
    const char *path = program ? ww_path_resolve(arena, program) : NULL;
    return path ? ww_path_folder(arena, ww_path_folder(arena, path)) : NULL;
}

/* What pip installed is known by its place in Python's packages. */
static const char *ready_for_use(ww_arena *arena, const char *toolkit, ww_error *err) {
    toolkit = ww_path_resolve(arena, toolkit);
    return ww_ends_with(toolkit, "/nvidia/cu13") && !holds(arena, toolkit, "lib64/libcudart.so")
               ? ww_wheels_complete(arena, toolkit, err)
               : toolkit;
}

const char *ww_toolkit_find(ww_arena *arena, ww_error *err) {
    const char *chosen = getenv("WARPWISE_TOOLKIT");
    if (chosen && *chosen) {
        if (is_toolkit(arena, chosen))
            return ready_for_use(arena, chosen, err);
        ww_error_set(err, "no nvcc of CUDA 13 in %s, which WARPWISE_TOOLKIT names", chosen);
        return NULL;
    }
    const char *nvcc = ww_process_find(arena, "nvcc");
    const char *own = prefix_of(arena, "/proc/self/exe");
    const char *candidates[] = {
        getenv("CUDA_HOME"),      getenv("CUDA_PATH"),
        prefix_of(arena, nvcc),   own ? ww_arena_printf(arena, "%s/../.toolkit", own) : NULL,
        ww_wheels_in(arena, own), WW_BUILD_TOOLKIT,
        "/usr/local/cuda",
    };
    for (size_t i = 0; i < WW_COUNT_OF(candidates); i++)
        if (is_toolkit(arena, candidates[i]))
            return ready_for_use(arena, candidates[i], err);
    const char *wheels = ww_wheels_find(arena);
    if (is_toolkit(arena, wheels))
        return ready_for_use(arena, wheels, err);
    ww_error_set(err,
                 "building a source file needs the nvcc of CUDA 13, and %s%s. Put it in PATH, or "
                 "run `warpwise doctor --fetch-nvcc`",
                 nvcc ? nvcc : "none was found", nvcc ? " is of another release" : "");
    return NULL;
}

const char *ww_library_folder(ww_arena *arena, ww_error *err) {
    const char *own = prefix_of(arena, "/proc/self/exe");
    const char *folder = ww_arena_printf(arena, "%s/lib/warpwise", own ? own : "");
    if (ww_folder_exists(folder))
        return folder;
    ww_error_set(err, "%s is missing: keep bin/warpwise and lib/warpwise together", folder);
    return NULL;
}

/* NVIDIA publishes each library as a wheel, of which the headers and the licence are kept in the
 * user's cache. */
#include "toolchain/stand_ins.h"

#include "base/file.h"
#include "base/text.h"
#include "toolchain/remedies.h"
#include "toolchain/toolkit.h"
#include "toolchain/wheels.h"

#include <string.h>

typedef struct {
    const char *title, *wheel, *version;
    int megabytes;
    const char *header; /* how the names of its headers start */
    const char *main_header;
} package;

static const package packages[] = {
    {"cuBLAS", "nvidia-cublas", "13.1.0.3", 420, "cublas", "cublas_v2.h"},
    {"cuFFT", "nvidia-cufft", "12.0.0.61", 210, "cufft", "cufft.h"},
    {"cuRAND", "nvidia-curand", "10.4.0.35", 60, "curand", "curand.h"},
    {"NVTX", "nvidia-nvtx", "13.0.85", 1, "nvtx3/", "nvtx3/nvToolsExt.h"},
};

/* Each name also starts the library's functions. */
static const char *const libraries[] = {"cublasLt", "cublas", "cufft", "curand"};

static bool add_once(ww_arena *arena, const ww_stand_in_build *build, const char *argument) {
    for (size_t i = 0; i < build->arguments->count; i++)
        if (strcmp(build->arguments->items[i], argument) == 0)
            return false;
    WW_PUSH(arena, build->arguments, argument);
    return true;
}

/* A static library would bring NVIDIA's own code, which needs a GPU. NULL drops the argument. */
static const char *replace_library(ww_arena *arena, const ww_stand_in_build *build,
                                   const char *argument) {
    if (strcmp(argument, "-lnvToolsExt") == 0 || strcmp(argument, "-lculibos") == 0)
        return NULL;
    for (size_t i = 0; i < WW_COUNT_OF(libraries); i++)
        if (ww_starts_with(argument, ww_arena_printf(arena, "-l%s_static", libraries[i]))) {
            WW_PUSH(arena, build->notes,
                    ww_arena_printf(arena, "%s needs a GPU, so it is built with -l%s", argument,
                                    libraries[i]));
            return ww_arena_printf(arena, "-l%s", libraries[i]);
        }
    return argument;
}

bool ww_stand_ins_add_flags(ww_arena *arena, const ww_stand_in_build *build, ww_error *err) {
    ww_words *arguments = build->arguments;
    size_t kept = 0;
    for (size_t i = 0; i < arguments->count; i++)
        if ((arguments->items[kept] = replace_library(arena, build, arguments->items[i])))
            kept++;
    arguments->count = kept;
    const char *folder = ww_library_folder(arena, err);
    if (folder)
        WW_PUSH(arena, arguments, ww_arena_printf(arena, "-L%s/libraries", folder));
    return folder;
}

/* The folder that holds the package's headers, or NULL. */
static const char *fetch(ww_arena *arena, const ww_stand_in_build *build, const package *package,
                         ww_error *err) {
    const char *cache = ww_cache_folder(arena, "headers");
    if (!cache) {
        ww_error_set(err, WW_NO_CACHE);
        return NULL;
    }
    const char *folder =
        ww_arena_printf(arena, "%s/%s-%s", cache, package->wheel, package->version);
    const char *headers = ww_arena_printf(arena, "%s/nvidia/cu13/include", folder);
    if (ww_folder_exists(folder))
        return headers;
    if (build->announce)
        build->announce(ww_arena_printf(
            arena,
            "the toolkit has no headers for %s. Downloading %s %s with pip (about %d MB, once, "
            "under NVIDIA's licence); its headers are kept in %s",
            package->title, package->wheel, package->version, package->megabytes, folder));
    ww_words wheels = {0};
    WW_PUSH(arena, &wheels, ww_arena_printf(arena, "%s==%s", package->wheel, package->version));
    return ww_wheels_fetch(arena, wheels, folder, "nvidia/cu13/lib", err) ? headers : NULL;
}

static bool misses_header(ww_arena *arena, const char *output, const char *start) {
    return ww_build_says(output, ww_arena_printf(arena, "fatal error: %s", start));
}

/* NVTX 2 had its headers at the top. NVTX 3 has the same names, one folder down. */
static bool add_headers(ww_arena *arena, const ww_stand_in_build *build, const package *package,
                        const char *output, ww_error *err) {
    bool is_old_nvtx =
        ww_ends_with(package->header, "/") && misses_header(arena, output, "nvToolsExt");
    if (!is_old_nvtx && !misses_header(arena, output, package->header))
        return true;
    const char *headers = ww_arena_printf(arena, "%s/include", build->toolkit);
    if (!ww_file_exists(ww_arena_printf(arena, "%s/%s", headers, package->main_header)))
        headers = fetch(arena, build, package, err);
    if (!headers)
        return ww_error_context(err, "cannot get the headers of %s", package->title);
    add_once(arena, build,
             ww_arena_printf(arena, "-I%s/%s", headers, is_old_nvtx ? package->header : ""));
    return true;
}

bool ww_stand_ins_remedy(ww_arena *arena, const ww_stand_in_build *build, const char *output,
                         ww_error *err) {
    for (size_t i = 0; i < WW_COUNT_OF(packages); i++)
        if (!add_headers(arena, build, &packages[i], output, err))
            return false;
    for (size_t i = 0; i < WW_COUNT_OF(libraries); i++) {
        const char *flag = ww_arena_printf(arena, "-l%s", libraries[i]);
        const char *sign = ww_arena_printf(arena, "undefined reference to `%s", libraries[i]);
        if (ww_build_says(output, sign) && add_once(arena, build, flag))
            WW_PUSH(arena, build->notes,
                    ww_arena_printf(arena, "it calls lib%s, so it is built with %s", libraries[i],
                                    flag));
    }
    return true;
}

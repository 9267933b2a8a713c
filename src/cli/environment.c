/* The runtime is preloaded rather than put on the library path: a preloaded library wins over a
 * program's RPATH, and satisfies a program that could not find any libcudart at all. */
#include "cli/environment.h"

#include "base/file.h"
#include "base/process.h"
#include "base/sanitizers.h"
#include "toolchain/flags.h"
#include "toolchain/toolkit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The builds of the engine. A CPU that can run one can run all that follow it. */
static const char *const variants[] = {"avx512", "avx2", "portable"};

static size_t best_variant_for_cpu(void) {
#ifdef __x86_64__
    /* Every CPU with these also has the F16C, LZCNT and POPCNT that the variants are built for. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        return !(__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
                 __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"));
#endif
    return WW_COUNT_OF(variants) - 1;
}

static const char *runtime_in(ww_arena *arena, const char *libraries, const char *variant) {
    return ww_arena_printf(arena, "%s/%s/libcudart.so.13", libraries, variant);
}

/* The fastest variant that was built and that this CPU can run, unless the user names one. */
static const char *choose_runtime(ww_arena *arena, const char *libraries, ww_error *err) {
    const char *named = getenv("WARPWISE_SIMD"), *runtime = NULL, *choices = "";
    for (size_t i = best_variant_for_cpu(); i < WW_COUNT_OF(variants); i++) {
        if (named && *named ? !strcmp(named, variants[i]) : !runtime || !ww_file_exists(runtime))
            runtime = runtime_in(arena, libraries, variants[i]);
        choices = ww_arena_printf(arena, "%s%s%s", choices, *choices ? " or " : "", variants[i]);
    }
    if (!runtime) {
        ww_error_set(err, "WARPWISE_SIMD is `%s`, but on this CPU it must be %s", named, choices);
        return NULL;
    }
    if (ww_file_exists(runtime))
        return runtime;
    ww_error_set(err, "%s is missing: build or install warpwise again", runtime);
    return NULL;
}

/* The loader splits its lists at blanks and colons, so such a folder is reached through a link. */
static const char *preloadable_folder(ww_arena *arena, const char *folder, ww_error *err) {
    static const char separators[] = " :";
    const char *libraries = ww_library_folder(arena, err);
    if (!libraries || !strpbrk(libraries, separators))
        return libraries;
    const char *link = ww_arena_printf(arena, "%s/warpwise", folder);
    if (!strpbrk(link, separators) && symlink(libraries, link) == 0)
        return link;
    ww_error_set(err,
                 "cannot preload from %s, which has a blank or a colon: set TMPDIR to a folder "
                 "that has neither",
                 libraries);
    return NULL;
}

/* "NAME=ours:theirs". */
static const char *put_first(ww_arena *arena, const char *name, const char *ours) {
    const char *theirs = getenv(name);
    return theirs && *theirs ? ww_arena_printf(arena, "%s=%s:%s", name, ours, theirs)
                             : ww_arena_printf(arena, "%s=%s", name, ours);
}

/* What is already set stands. */
static void add_default(ww_arena *arena, ww_words *changes, const char *name, const char *value) {
    if (!getenv(name))
        WW_PUSH(arena, changes, ww_arena_printf(arena, "%s=%s", name, value));
}

/* A rank's kernels run on threads of its own, so Open MPI must neither pin it to one core nor spin
 * on the CPUs that other ranks' kernels need. */
static void add_mpi_defaults(ww_arena *arena, ww_words *changes) {
    add_default(arena, changes, "OMPI_MCA_hwloc_base_binding_policy", "none");
    add_default(arena, changes, "OMPI_MCA_mpi_yield_when_idle", "1");
}

/* AddressSanitizer stops unless it is the first library; we replace none of its functions. */
static void allow_sanitizer(ww_arena *arena, ww_words *changes) {
    WW_PUSH(arena, changes, put_first(arena, "ASAN_OPTIONS", "verify_asan_link_order=0"));
}

char **ww_guest_environment(ww_arena *arena, const ww_settings *settings, const char *folder,
                            ww_error *err) {
    const char *libraries = preloadable_folder(arena, folder, err);
    const char *runtime = libraries ? choose_runtime(arena, libraries, err) : NULL;
    if (!runtime)
        return NULL;
    ww_words changes = {0};
    for (const char **change = ww_settings_variables(arena, settings); *change; change++)
        WW_PUSH(arena, &changes, *change);
    const char *preloads =
        ww_arena_printf(arena, "%s:%s/libraries/libwarpwise-mpi.so.1", runtime, libraries);
    if (*WW_SANITIZER_RUNTIME)
        preloads = ww_arena_printf(arena, "%s:%s", WW_SANITIZER_RUNTIME, preloads);
    WW_PUSH(arena, &changes, put_first(arena, "LD_PRELOAD", preloads));
    add_mpi_defaults(arena, &changes);
    add_default(arena, &changes, "NVTX_INJECTION64_PATH",
                ww_arena_printf(arena, "%s/libraries/libwarpwise-nvtx.so.1", libraries));
    const char *attach = ww_arena_printf(arena, "%s/libwarpwise-attach.so", libraries);
    WW_PUSH(arena, &changes, put_first(arena, "LD_AUDIT", attach));
    allow_sanitizer(arena, &changes);
    WW_PUSH(arena, &changes, NULL);
    return ww_process_environment(arena, changes.items);
}

const char *ww_runtime_library(ww_arena *arena, ww_error *err) {
    const char *libraries = ww_library_folder(arena, err);
    return libraries ? choose_runtime(arena, libraries, err) : NULL;
}

const char *ww_gpu_library(ww_arena *arena, ww_error *err) {
    const char *runtime = ww_runtime_library(arena, err);
    if (!runtime)
        return NULL;
    const char *path =
        ww_arena_printf(arena, "%s/libwarpwise-gpu.so.1", ww_path_folder(arena, runtime));
    if (ww_file_exists(path))
        return path;
    ww_error_set(err, "warpwise was built with a toolkit that has no CUPTI");
    return NULL;
}

char **ww_gpu_environment(ww_arena *arena, const ww_settings *settings, ww_error *err) {
    ww_words changes = {0};
    if (!settings->no_analysis) {
        const char *library = ww_gpu_library(arena, err);
        if (!library)
            return NULL;
        for (const char **change = ww_settings_variables(arena, settings); *change; change++)
            WW_PUSH(arena, &changes, *change);
        WW_PUSH(arena, &changes, ww_arena_printf(arena, "CUDA_INJECTION64_PATH=%s", library));
        add_default(arena, &changes, "NVTX_INJECTION64_PATH", library);
        if (*WW_SANITIZER_RUNTIME)
            WW_PUSH(arena, &changes, put_first(arena, "LD_PRELOAD", WW_SANITIZER_RUNTIME));
    }
    WW_PUSH(arena, &changes, NULL);
    return ww_process_environment(arena, changes.items);
}

char **ww_build_environment(ww_arena *arena, ww_words changes, const char *folder, ww_error *err) {
    const char *libraries = preloadable_folder(arena, folder, err);
    if (!libraries)
        return NULL;
    const char *divert = ww_arena_printf(arena, "%s/libwarpwise-divert.so", libraries);
    if (!ww_file_exists(divert)) {
        ww_error_set(err, "%s is missing: build or install warpwise again", divert);
        return NULL;
    }
    WW_PUSH(arena, &changes, put_first(arena, "LD_PRELOAD", divert));
    allow_sanitizer(arena, &changes);
    WW_PUSH(arena, &changes, NULL);
    return ww_process_environment(arena, changes.items);
}

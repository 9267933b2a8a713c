/* Which way a program is run: on the emulator, or on the GPU with our profiler in it. */
#pragma once

#include "cli/options.h"
#include "record/settings.h"

typedef struct {
    bool on_gpu;
    const char *gpu_like; /* a built-in GPU of its architecture, to build for; NULL if not known */
} ww_backend;

/* From --backend, $WARPWISE_BACKEND and this machine. It completes the settings for the GPU, and
 * says in a note why a GPU that is there is not used. */
bool ww_backend_choose(ww_arena *arena, const ww_options *options, ww_settings *settings,
                       ww_backend *backend, ww_error *err);

/* Whether `--backend gpu` would work here; if not, why. */
bool ww_backend_can_measure(ww_arena *arena, ww_error *err);

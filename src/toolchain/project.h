/* A project's own build, under `warpwise build`. Each of its calls of nvcc comes to us instead (see
 * divert), wherever that nvcc lies and however the build found it. */
#pragma once

#include "toolchain/flags.h"

typedef struct {
    const char *gpu; /* for ww_gpu_load; NULL lets the architectures in the flags choose */
    bool on_gpu;     /* the programs will run on one, with NVIDIA's own libraries */
    const char
        *journal; /* a file that gets a line for each note, and an empty one for each source */
} ww_project;

/* The changes to the environment that make the build find the toolkit and come to us. */
bool ww_project_variables(ww_arena *arena, const ww_project *project, ww_words *changes,
                          ww_error *err);

/* In the process that stands for one call of a tool. `arguments` begin with the tool's path and end
 * with NULL. It may not return, but become the tool. */
bool ww_project_step(ww_arena *arena, char **arguments, int *status, ww_error *err);

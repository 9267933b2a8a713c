/* One call of nvcc, tried again for as long as its complaints call for a remedy. */
#pragma once

#include "base/process.h"
#include "toolchain/remedies.h"
#include "toolchain/stand_ins.h"

typedef struct {
    ww_arena *arena;
    ww_words arguments; /* from nvcc's own path on */
    const char *const *variables;
    const char *header_folder;     /* where a header that a remedy needs is written */
    ww_stand_in_build stand_ins;   /* its notes take the remedies' too */
    bool applied[WW_REMEDY_COUNT]; /* or ruled out */
} ww_nvcc;

static inline void ww_nvcc_add(ww_nvcc *nvcc, const char *word) {
    WW_PUSH(nvcc->arena, &nvcc->arguments, word);
}

/* Adds what analysis needs: the lines of device code, and those of the host's calls. */
void ww_nvcc_add_lines(ww_nvcc *nvcc, const ww_flags *flags);

/* The architecture to build for, such as "90" or "90a", or NULL. `gpu` is for ww_gpu_load; when it
 * is NULL, the architectures in the flags choose it. */
const char *ww_nvcc_architecture(ww_nvcc *nvcc, const ww_flags *flags, const char **gpu,
                                 ww_error *err);
/* Asks for machine code and PTX. */
void ww_nvcc_add_architecture(ww_nvcc *nvcc, const char *spelling);

/* `result` is that of the last try. */
bool ww_nvcc_run(ww_nvcc *nvcc, ww_process_result *result, ww_error *err);

/* The text of a header of ours, by its name without `.cuh`. */
const char *ww_toolchain_header(const char *name);

/* The first try is the build that the user's own nvcc would make, so that registers and inlining
 * are those of their program. Only when nvcc asks for a remedy is there another try. */
#include "toolchain/nvcc.h"

#include "base/file.h"
#include "hardware/gpu.h"

#include <string.h>

static const struct {
    const char *name, *text;
} headers[] = {
#include "headers.inc"
};

const char *ww_toolchain_header(const char *name) {
    for (size_t i = 0; i < WW_COUNT_OF(headers); i++)
        if (strcmp(headers[i].name, name) == 0)
            return headers[i].text;
    return "";
}

void ww_nvcc_add_lines(ww_nvcc *nvcc, const ww_flags *flags) {
    ww_nvcc_add(nvcc, "-g");
    if (!flags->device_debug)
        ww_nvcc_add(nvcc, "-lineinfo");
    /* A call that ends a function would otherwise leave no trace of its line on the stack. */
    ww_nvcc_add(nvcc, "-Xcompiler=-fno-optimize-sibling-calls");
}

/* The user's own spelling stands when it chose the GPU or names the GPU's architecture. */
const char *ww_nvcc_architecture(ww_nvcc *nvcc, const ww_flags *flags, const char **gpu,
                                 ww_error *err) {
    size_t count = flags->architectures.count;
    const ww_architecture *named = flags->architectures.items;
    int *numbers = WW_NEW(nvcc->arena, int, count);
    bool only_one = count > 0;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = named[i].number;
        only_one &= numbers[i] == numbers[0];
    }
    const char *chosen = *gpu, *spelling = NULL;
    *gpu = chosen ? chosen : ww_gpu_default(numbers, count);
    ww_gpu model;
    if (!ww_gpu_load(*gpu, &model, err))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if ((numbers[i] == ww_gpu_architecture(&model) || (only_one && !chosen)) &&
            (!spelling || strlen(named[i].spelling) > strlen(spelling)))
            spelling = named[i].spelling;
    if (spelling)
        return spelling;
    spelling = ww_arena_printf(nvcc->arena, "%d", ww_gpu_architecture(&model));
    if (count)
        WW_PUSH(nvcc->arena, nvcc->stand_ins.notes,
                ww_arena_printf(nvcc->arena, "built for sm_%s, since the GPU modelled is %s",
                                spelling, model.name));
    return spelling;
}

void ww_nvcc_add_architecture(ww_nvcc *nvcc, const char *spelling) {
    ww_nvcc_add(nvcc,
                ww_arena_printf(nvcc->arena, "-gencode=arch=compute_%s,code=[sm_%s,compute_%s]",
                                spelling, spelling, spelling));
}

static bool try_once(ww_nvcc *nvcc, ww_process_result *result, ww_error *err) {
    ww_nvcc_add(nvcc, NULL);
    ww_command command = {.arguments = nvcc->arguments.items, .variables = nvcc->variables};
    nvcc->arguments.count--;
    return ww_process_run(nvcc->arena, &command, result, err);
}

/* A header that is there already is left alone, or `make` would build its users again. */
static bool apply(ww_nvcc *nvcc, ww_remedy remedy, const char *note, ww_error *err) {
    nvcc->applied[remedy] = true;
    WW_PUSH(nvcc->arena, nvcc->stand_ins.notes, note);
    ww_nvcc_add(nvcc, ww_remedy_flag(remedy));
    if (remedy != WW_REMEDY_LEGACY_HEADER)
        return true;
    const char *text = ww_toolchain_header("legacy");
    const char *path = ww_arena_printf(nvcc->arena, "%s/legacy.cuh", nvcc->header_folder);
    const char *there = ww_file_read(nvcc->arena, path, strlen(text), NULL, err);
    ww_nvcc_add(nvcc, path);
    return (there && strcmp(there, text) == 0) || ww_file_write(path, text, strlen(text), err);
}

bool ww_nvcc_run(ww_nvcc *nvcc, ww_process_result *result, ww_error *err) {
    for (size_t tried = 0; tried < nvcc->arguments.count;) {
        tried = nvcc->arguments.count;
        if (!try_once(nvcc, result, err) ||
            !ww_stand_ins_remedy(nvcc->arena, &nvcc->stand_ins, result->output, err))
            return false;
        for (ww_remedy remedy = 0; remedy < WW_REMEDY_COUNT; remedy++) {
            const char *note = ww_remedy_needed(nvcc->arena, remedy, result->output);
            if (note && !nvcc->applied[remedy] && !apply(nvcc, remedy, note, err))
                return false;
        }
    }
    return true;
}

/* The benchmarks print the description themselves. It extends the built-in GPU of the same
 * architecture, for the few figures that neither the driver nor a measurement gives. */
#include "calibrate/calibrate.h"

#include "base/file.h"
#include "base/process.h"
#include "base/scratch.h"
#include "base/vec.h"
#include "hardware/gpu.h"
#include "toolchain/toolkit.h"

#include <string.h>

#define SAY(...) ww_arena_printf(arena, __VA_ARGS__)

enum { QUOTED_BYTES = 600 };

static const struct {
    const char *path, *text;
} sources[] = {
#include "benchmarks.inc"
};

/* What it printed. After a failure, the end of that is the reason. */
static const char *run(ww_arena *arena, const ww_command *command, ww_error *err) {
    ww_process_result result;
    if (!ww_process_run(arena, command, &result, err))
        return NULL;
    if (!result.exit_status)
        return result.output;
    const char *end = result.output;
    for (const char *line; (line = strchr(end, '\n')) && line[1];) {
        const char *equals = strstr(end, " = ");
        if (line != end && (!equals || equals > line) && strlen(end) <= QUOTED_BYTES)
            break;
        end = line + 1;
    }
    ww_error_set(err, "status %d: %s", result.exit_status, end);
    return NULL;
}

static bool build(ww_arena *arena, const char *folder, int architecture, ww_error *err) {
    const char *toolkit = ww_toolkit_find(arena, err);
    if (!toolkit)
        return false;
    for (size_t i = 0; i < WW_COUNT_OF(sources); i++)
        if (!ww_file_write(SAY("%s/%s", folder, ww_path_name(sources[i].path)), sources[i].text,
                           strlen(sources[i].text), err))
            return false;
    ww_command nvcc = {.arguments = (const char *[]){SAY("%s/bin/nvcc", toolkit), "-O3",
                                                     SAY("-arch=sm_%d", architecture),
                                                     SAY("-L%s/lib", toolkit), "main.cu", "-o",
                                                     "benchmarks", NULL},
                       .variables = (const char *[]){"TMPDIR=.", "LC_ALL=C", NULL},
                       .folder = folder};
    return run(arena, &nvcc, err) || ww_error_context(err, "cannot build the benchmarks");
}

static bool check(ww_arena *arena, const char *folder, const char *text, ww_error *err) {
    for (size_t i = 0; i < WW_RATE_COUNT; i++)
        if (!strstr(text, SAY("\n%s = ", ww_rate_rows[i].name)))
            return ww_error_set(err, "%s is missing", ww_rate_rows[i].name);
    const char *path = SAY("%s/measured.gpu", folder);
    ww_gpu gpu;
    return ww_file_write(path, text, strlen(text), err) && ww_gpu_load(path, &gpu, err);
}

static const char *measure(ww_arena *arena, const char *folder, int architecture, ww_error *err) {
    ww_command benchmarks = {.arguments = (const char *[]){SAY("%s/benchmarks", folder), NULL}};
    const char *lines = run(arena, &benchmarks, err);
    if (!lines) {
        ww_error_context(err, "the benchmarks failed");
        return NULL;
    }
    const char *text = SAY(WW_CALIBRATION_HEADING "extends = %s\ncalibrated = 1\n%s",
                           ww_gpu_default(&architecture, 1), lines);
    if (check(arena, folder, text, err))
        return text;
    ww_error_context(err, "the measurements are unusable; is other work running on the GPU?");
    return NULL;
}

const char *ww_calibrate(ww_arena *arena, const ww_local_gpu *gpu, ww_error *err) {
    ww_scratch scratch;
    const char *text = NULL;
    if (ww_scratch_create(arena, WW_SCRATCH_TEMPORARY, &scratch, err) &&
        build(arena, scratch.path, gpu->architecture, err))
        text = measure(arena, scratch.path, gpu->architecture, err);
    ww_scratch_destroy(&scratch);
    return text;
}

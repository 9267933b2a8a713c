/* Starting the driver to ask for its GPU takes a tenth of a second or more, and leaves threads and
 * mappings behind. So a child does it, and a good answer is remembered until the machine restarts
 * or the user is given other devices. */
#include "cli/backend.h"

#include "base/file.h"
#include "base/map.h"
#include "cli/environment.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "toolchain/local_gpu.h"
#include "toolchain/toolkit.h"

#include <dlfcn.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AUTO, CPU, GPU };
enum { PROBE_SECONDS = 60, MAX_SAMPLE_SECONDS = 86400, SMALL_FILE_BYTES = 4096 };

static const char *const CHOICES[] = {"auto", "cpu", "gpu", NULL};

static bool read_choice(const ww_options *options, unsigned *choice, ww_error *err) {
    const char *variable = getenv("WARPWISE_BACKEND");
    int index = variable && *variable ? ww_word_index(variable, "auto cpu gpu") : AUTO;
    if (index < 0 && !options->values[WW_OPTION_BACKEND])
        return ww_error_set(err, "WARPWISE_BACKEND is `%s`, and must be auto, cpu or gpu",
                            variable);
    *choice = index;
    return ww_option_choice(options, WW_OPTION_BACKEND, CHOICES, choice, err);
}

/* NULL when there is no cache, or no device to tell a change by. */
static const char *answer_path(ww_arena *arena) {
    ww_error ignored;
    glob_t devices;
    const char *boot =
        ww_file_read(arena, "/proc/sys/kernel/random/boot_id", SMALL_FILE_BYTES, NULL, &ignored);
    if (!boot || glob("/dev/nvidia*", 0, NULL, &devices) != 0)
        return NULL;
    ww_text key = {0};
    ww_text_printf(&key, "%s %s %s", boot, getenv("CUDA_VISIBLE_DEVICES") ?: "unset",
                   getenv("LD_LIBRARY_PATH") ?: "");
    for (size_t i = 0; i < devices.gl_pathc; i++)
        if (access(devices.gl_pathv[i], R_OK | W_OK) == 0)
            ww_text_printf(&key, " %s", devices.gl_pathv[i]);
    uint64_t hash = ww_hash(key.bytes, key.length);
    globfree(&devices);
    ww_text_release(&key);
    const char *folder = ww_cache_folder(arena, "probes");
    return folder ? ww_arena_printf(arena, "%s/%016" PRIx64, folder, hash) : NULL;
}

static bool ask_driver(int *architecture, ww_error *err) {
    struct {
        ww_local_gpu gpu;
        ww_error why;
        bool found;
    } *answer = ww_shared_alloc(sizeof *answer);
    ww_error_set(&answer->why, "the NVIDIA driver does not answer");
    pid_t child = fork();
    if (child == 0) {
        ww_signals_restore();
        alarm(PROBE_SECONDS);
        answer->found = ww_local_gpu_find(&answer->gpu, &answer->why);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    *architecture = answer->gpu.architecture;
    return answer->found || ww_error_set(err, "%s", answer->why.message);
}

static bool find_gpu(ww_arena *arena, int *architecture, ww_error *err) {
    ww_error ignored;
    int64_t known;
    const char *path = answer_path(arena);
    const char *text = path ? ww_file_read(arena, path, SMALL_FILE_BYTES, NULL, &ignored) : NULL;
    if (text && ww_parse_integer(text, 1, INT16_MAX, &known)) {
        *architecture = (int)known;
        return true;
    }
    if (!ask_driver(architecture, err))
        return false;
    text = ww_arena_printf(arena, "%d", *architecture);
    if (path)
        ww_file_write(path, text, strlen(text), &ignored);
    return true;
}

static bool can_load(const char *name) {
    void *library = dlopen(name, RTLD_LAZY);
    return library && dlclose(library) == 0;
}

static bool find_cupti(ww_arena *arena, ww_settings *settings, ww_error *err) {
    static const char *const FOLDERS[] = {"lib64", "lib", "extras/CUPTI/lib64"};
    ww_error ignored;
    const char *named = getenv("WARPWISE_CUPTI"), *toolkit = ww_toolkit_find(arena, &ignored);
    if (named && *named) {
        settings->cupti_path = ww_path_resolve(arena, named);
        return (settings->cupti_path && ww_file_exists(named)) ||
               ww_error_set(err, "there is no CUPTI at %s, which WARPWISE_CUPTI names", named);
    }
    for (size_t i = 0; toolkit && i < WW_COUNT_OF(FOLDERS); i++) {
        settings->cupti_path =
            ww_arena_printf(arena, "%s/%s/" WW_CUPTI_SONAME, toolkit, FOLDERS[i]);
        if (ww_file_exists(settings->cupti_path))
            return true;
    }
    settings->cupti_path = NULL;
    return can_load(WW_CUPTI_SONAME) ||
           ww_error_set(err, "CUPTI (" WW_CUPTI_SONAME ") was not found; `pip install "
                             "nvidia-cuda-cupti` has it, and WARPWISE_CUPTI names the file");
}

/* Nsight Systems, Nsight Compute and compute-sanitizer each announce themselves by one of these. */
static bool check_alone(ww_error *err) {
    static const char *const VARIABLES[] = {"CUDA_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID",
                                            "NV_COMPUTE_PROFILER_PERFWORKS_DIR",
                                            "NV_SANITIZER_INJECTION_PORT_BASE"};
    for (size_t i = 0; i < WW_COUNT_OF(VARIABLES); i++) {
        const char *value = getenv(VARIABLES[i]);
        if (value && *value)
            return ww_error_set(err, "another profiler is attached (%s is set)", VARIABLES[i]);
    }
    return true;
}

static bool check_gpu(ww_arena *arena, bool measures, ww_settings *settings, ww_backend *backend,
                      ww_error *err) {
    int architecture = 0;
    if ((measures && !check_alone(err)) || !find_gpu(arena, &architecture, err) ||
        (measures && (!ww_gpu_library(arena, err) || !find_cupti(arena, settings, err))))
        return false;
    *backend = (ww_backend){.on_gpu = true, .gpu_like = ww_gpu_default(&architecture, 1)};
    return true;
}

bool ww_backend_can_measure(ww_arena *arena, ww_error *err) {
    return check_gpu(arena, true, &(ww_settings){0}, &(ww_backend){0}, err);
}

/* Naming a GPU, or a number of them, asks for a model of it. */
static bool wants_emulator(const ww_options *options) {
    return ww_option_gpu(options) || options->values[WW_OPTION_DEVICES] ||
           options->command == WW_COMMAND_EXEC;
}

bool ww_backend_choose(ww_arena *arena, const ww_options *options, ww_settings *settings,
                       ww_backend *backend, ww_error *err) {
    unsigned choice = AUTO;
    *backend = (ww_backend){0};
    if (!read_choice(options, &choice, err) ||
        !ww_option_count(options, WW_OPTION_SAMPLE_TIME, 0, MAX_SAMPLE_SECONDS,
                         &settings->sample_seconds, err))
        return false;
    settings->no_sampling = options->values[WW_OPTION_SAMPLE_TIME] && !settings->sample_seconds;
    if (choice == CPU || (choice == AUTO && wants_emulator(options)))
        return true;
    if (choice == GPU && options->values[WW_OPTION_DEVICES])
        return ww_error_set(err, "--devices is for the CPU backend; on the GPU, "
                                 "CUDA_VISIBLE_DEVICES chooses them");
    if (check_gpu(arena, !settings->no_analysis, settings, backend, err))
        return true;
    if (choice == GPU)
        return ww_error_context(err, "--backend gpu cannot be used (`--backend cpu` needs no GPU)");
    if (can_load("libcuda.so.1") && !strstr(err->message, "stub"))
        ww_say("note", ww_arena_printf(arena, "running on the CPU, because %s", err->message));
    return true;
}

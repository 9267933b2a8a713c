/* `warpwise doctor`: what is installed, what is missing and how to get it. Each part is looked for
 * by the code that uses it, and the last check is the real thing: a small program is built and
 * analysed. */
#include "base/cpus.h"
#include "base/file.h"
#include "base/process.h"
#include "base/scratch.h"
#include "cli/backend.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/output.h"
#include "report/safe_text.h"
#include "toolchain/local_gpu.h"
#include "toolchain/toolkit.h"
#include "toolchain/wheels.h"

#include <dlfcn.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

/* Says in `detail` what it found, or what is wrong. */
typedef bool probe(ww_arena *arena, const char *subject, ww_error *detail);

static bool found(ww_error *detail, const char *what) {
    return !ww_error_set(detail, "%s", what);
}

static bool probe_engine(ww_arena *arena, const char *subject, ww_error *detail) {
    (void)subject;
    const char *runtime = ww_runtime_library(arena, detail);
    if (!runtime)
        return false;
    const char *folder = ww_path_folder(arena, runtime);
    return found(detail, ww_arena_printf(arena, "warpwise " WW_VERSION ", %s, %u threads, in %s",
                                         ww_path_name(folder), ww_usable_cpu_count(),
                                         ww_path_folder(arena, folder)));
}

static bool probe_nvcc(ww_arena *arena, const char *subject, ww_error *detail) {
    (void)subject;
    const char *toolkit = ww_toolkit_find(arena, detail);
    if (!toolkit)
        return false;
    const char *nvcc = ww_arena_printf(arena, "%s/bin/nvcc", toolkit);
    ww_process_result result;
    ww_command command = {.arguments = (const char *[]){nvcc, "--version", NULL}};
    if (!ww_process_run(arena, &command, &result, detail))
        return false;
    const char *release = strstr(result.output, ", V");
    if (result.exit_status || !release)
        return ww_error_set(detail, "%s does not run", nvcc);
    release += strlen(", V");
    return found(detail, ww_arena_printf(arena, "%.*s, %s", (int)strcspn(release, "\n"), release,
                                         ww_path_resolve(arena, nvcc)));
}

static bool probe_program(ww_arena *arena, const char *name, ww_error *detail) {
    const char *path = ww_process_find(arena, name);
    return path ? found(detail, path) : ww_error_set(detail, "%s is not in PATH", name);
}

static bool probe_library(ww_arena *arena, const char *soname, ww_error *detail) {
    (void)arena;
    return dlopen(soname, RTLD_LAZY) ? found(detail, soname)
                                     : ww_error_set(detail, "%s was not found", soname);
}

static bool probe_stand_in(ww_arena *arena, const char *name, ww_error *detail) {
    const char *folder = ww_library_folder(arena, detail);
    return folder && (ww_file_exists(ww_arena_printf(arena, "%s/libraries/%s", folder, name))
                          ? found(detail, "warpwise's stand-in")
                          : ww_error_set(detail, "warpwise was built without its stand-in"));
}

static bool probe_pip(ww_arena *arena, const char *subject, ww_error *detail) {
    (void)subject;
    ww_process_result result;
    const char *python = ww_wheels_python(arena);
    ww_command command = {.arguments = (const char *[]){python, "-m", "pip", "--version", NULL}};
    if (ww_process_run(arena, &command, &result, detail) && !result.exit_status)
        return found(detail, ww_process_find(arena, python));
    return ww_error_set(detail, "`python3 -m pip` does not run");
}

static bool probe_cache(ww_arena *arena, const char *subject, ww_error *detail) {
    (void)subject;
    const char *folder = ww_cache_folder(arena, "toolkits");
    return folder ? found(detail, ww_path_folder(arena, folder))
                  : ww_error_set(detail, "no cache folder can be written");
}

static bool probe_gpu(ww_arena *arena, const char *subject, ww_error *detail) {
    (void)subject;
    ww_local_gpu gpu;
    return ww_backend_can_measure(arena, detail) && ww_local_gpu_find(&gpu, detail) &&
           found(detail, ww_arena_printf(arena, "%s (sm_%d)", gpu.name, gpu.architecture));
}

static const char TRIAL[] = "#include <cstdio>\n"
                            "__global__ void fill(int *out) { out[threadIdx.x] = threadIdx.x; }\n"
                            "int main() {\n"
                            "    int *out;\n"
                            "    cudaMallocManaged(&out, 32 * sizeof *out);\n"
                            "    fill<<<1, 32>>>(out);\n"
                            "    cudaDeviceSynchronize();\n"
                            "    std::printf(\"last lane %d\\n\", out[31]);\n"
                            "}\n";

static bool run_trial(ww_arena *arena, const char *folder, ww_error *detail) {
    const char *self = ww_path_resolve(arena, "/proc/self/exe");
    ww_command command = {.arguments = (const char *[]){self, "run", "--backend=cpu",
                                                        "--fail-on=error", "trial.cu", NULL},
                          .variables = (const char *[]){"WARPWISE_HISTORY=off", NULL},
                          .folder = folder};
    ww_process_result result;
    if (!ww_file_write(ww_arena_printf(arena, "%s/trial.cu", folder), TRIAL, strlen(TRIAL),
                       detail) ||
        !ww_process_run(arena, &command, &result, detail))
        return false;
    if (!result.exit_status && strstr(result.output, "last lane 31\n"))
        return found(detail, "a kernel was built, run on the emulator and analysed");
    const char *error = strstr(result.output, "error");
    const char *line = error ? memrchr(result.output, '\n', error - result.output) : NULL;
    line = line ? line + 1 : result.output;
    return ww_error_set(detail, "a small program failed: %.*s", (int)strcspn(line, "\n"), line);
}

static bool probe_trial(ww_arena *arena, const char *subject, ww_error *detail) {
    (void)subject;
    ww_scratch scratch;
    bool passed = ww_scratch_create(arena, WW_SCRATCH_TEMPORARY, &scratch, detail) &&
                  run_trial(arena, scratch.path, detail);
    ww_scratch_destroy(&scratch);
    return passed;
}

typedef struct {
    const char *name;
    probe *look;
    const char *subject;
    const char *only_for; /* NULL when it is needed to analyse a source file */
    const char *fix;      /* NULL when the detail says it */
} part;

static const part PARTS[] = {
    {"emulator", probe_engine, NULL, NULL, NULL},
    {"nvcc", probe_nvcc, NULL, NULL, NULL},
    {"g++", probe_program, "g++", NULL, "install the package g++ (gcc-c++ in Fedora)"},
    {"addr2line", probe_program, "addr2line", "the lines of host calls",
     "install the package binutils"},
    {"diff", probe_program, "diff", "the tuner's patches", "install the package diffutils"},
    {"OpenBLAS", probe_library, "libopenblas.so.0", "running cuBLAS programs with no GPU",
     "install the package libopenblas0 (openblas in Fedora)"},
    {"cuFFT", probe_stand_in, "libcufft.so", "running cuFFT programs with no GPU",
     "install g++ and KissFFT's headers, then build or install warpwise again"},
    {"MPI", probe_program, "mpicxx", "building MPI programs", "install the package libopenmpi-dev"},
    {"pip", probe_pip, NULL, "fetching nvcc, or the headers of NVIDIA's libraries",
     "install the package python3-pip"},
    {"cache", probe_cache, NULL, "keeping downloads and ptxas's results", "set XDG_CACHE_HOME"},
    {"GPU", probe_gpu, NULL, "measuring times; without one they are predicted", NULL},
    {"trial", probe_trial, NULL, NULL, NULL},
};

static void put_text(ww_arena *arena, const part *part, bool present, const char *detail,
                     ww_text *out) {
    const char *state = present ? "ok" : part->only_for ? "absent" : "MISSING";
    ww_text_printf(out, "%-8s %-10s %s\n", state, part->name,
                   ww_printable(arena, detail, strlen(detail)));
    if (!present && part->only_for)
        ww_text_printf(out, "%19s only for %s\n", "", part->only_for);
    if (!present && part->fix)
        ww_text_printf(out, "%19s to get it: %s\n", "", part->fix);
}

static json_object *as_json(ww_arena *arena, const part *part, bool present, const char *detail) {
    json_object *json = json_object_new_object();
    json_object_object_add(json, "name", json_object_new_string(part->name));
    json_object_object_add(json, "required", json_object_new_boolean(!part->only_for));
    json_object_object_add(json, "ok", json_object_new_boolean(present));
    json_object_object_add(json, "detail", json_object_new_string(ww_valid_utf8(arena, detail)));
    json_object_object_add(json, "fix",
                           !present && part->fix ? json_object_new_string(part->fix) : NULL);
    return json;
}

static bool fetch_nvcc(ww_arena *arena, ww_error *err) {
    if (ww_toolkit_find(arena, err))
        return true;
    if (getenv("WARPWISE_TOOLKIT") && *getenv("WARPWISE_TOOLKIT"))
        return false;
    ww_say("note", "downloading NVIDIA's compiler with pip (about 110 MB, under NVIDIA's licence)");
    return ww_wheels_fetch_compiler(arena, err);
}

bool ww_command_doctor(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    if (options->values[WW_OPTION_FETCH_NVCC] && !fetch_nvcc(arena, err))
        return false;
    ww_text text = {0};
    json_object *json = ww_output_json("warpwise-doctor"), *parts = json_object_new_array();
    bool ready = true;
    for (const part *part = PARTS; part < PARTS + WW_COUNT_OF(PARTS); part++) {
        if (part->look == probe_trial && !ready)
            continue;
        ww_error detail;
        bool present = part->look(arena, part->subject, &detail);
        ready &= present || part->only_for;
        put_text(arena, part, present, detail.message, &text);
        json_object_array_add(parts, as_json(arena, part, present, detail.message));
    }
    ww_text_printf(&text, "\n%s\n",
                   ready ? "Ready: try `warpwise run app.cu`."
                         : "Not ready to analyse a source file: see what is MISSING above.");
    json_object_object_add(json, "ready", json_object_new_boolean(ready));
    json_object_object_add(json, "parts", parts);
    *status = !ready;
    return ww_output_answer(&text, json, options->values[WW_OPTION_JSON], err);
}

/* A step keeps all its flags but those of the architecture. One that writes a file is tried again
 * with remedies, as far as they concern that file alone; one that prints its result is not. */
#include "toolchain/project.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "divert/divert.h"
#include "toolchain/nvcc.h"
#include "toolchain/toolkit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define JOURNAL_VARIABLE "WARPWISE_BUILD_JOURNAL"
#define GPU_VARIABLE "WARPWISE_BUILD_GPU"
#define ON_GPU_VARIABLE "WARPWISE_BUILD_ON_GPU"
#define SAY(...) ww_arena_printf(arena, __VA_ARGS__)

static void put_last(ww_arena *arena, ww_words *changes, const char *name, const char *folder) {
    const char *theirs = getenv(name) ?: "";
    WW_PUSH(arena, changes, SAY("%s=%s%s%s", name, theirs, *theirs ? ":" : "", folder));
}

/* A variable that names nothing, as one left over from another machine does, is replaced. */
static void add_default(ww_arena *arena, ww_words *changes, const char *name, const char *path) {
    const char *theirs = getenv(name);
    if (!theirs || !*theirs ||
        (*theirs == '/' && !strchr(theirs, ' ') && access(theirs, F_OK) != 0))
        WW_PUSH(arena, changes, SAY("%s=%s", name, path));
}

/* Makefiles do not quote $(CUDA_HOME). The link lasts, since CMake keeps its compiler's path. */
static const char *without_spaces(ww_arena *arena, const char *toolkit) {
    const char *links = strchr(toolkit, ' ') ? ww_cache_folder(arena, "links") : NULL;
    if (!links || strchr(links, ' '))
        return toolkit;
    const char *link = SAY("%s/cuda-%016" PRIx64, links, ww_hash(toolkit, strlen(toolkit)));
    return symlink(toolkit, link) == 0 || errno == EEXIST ? link : toolkit;
}

bool ww_project_variables(ww_arena *arena, const ww_project *project, ww_words *changes,
                          ww_error *err) {
    static const char *const HOMES[] = {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR"};
    const char *toolkit = ww_toolkit_find(arena, err);
    const char *libraries = toolkit ? ww_library_folder(arena, err) : NULL;
    if (!libraries)
        return false;
    toolkit = without_spaces(arena, toolkit);
    WW_PUSH(arena, changes, SAY("PATH=%s/bin:%s", toolkit, getenv("PATH") ?: "/usr/bin:/bin"));
    for (size_t i = 0; i < WW_COUNT_OF(HOMES); i++)
        add_default(arena, changes, HOMES[i], toolkit);
    add_default(arena, changes, "CUDACXX", SAY("%s/bin/nvcc", toolkit));
    if (!project->on_gpu && !ww_file_exists(SAY("%s/lib64/libcublas.so", toolkit))) {
        put_last(arena, changes, "LIBRARY_PATH", SAY("%s/libraries", libraries));
        put_last(arena, changes, "CMAKE_LIBRARY_PATH", SAY("%s/libraries", libraries));
    }
    /* ccache must not take an object that was built without us for one that was. */
    const char *self = ww_path_resolve(arena, "/proc/self/exe");
    put_last(arena, changes, "CCACHE_EXTRAFILES", self);
    WW_PUSH(arena, changes, SAY(WW_DIVERT_VARIABLE "=%s", self));
    WW_PUSH(arena, changes, SAY(JOURNAL_VARIABLE "=%s", project->journal));
    WW_PUSH(arena, changes, project->gpu ? SAY(GPU_VARIABLE "=%s", project->gpu) : GPU_VARIABLE);
    WW_PUSH(arena, changes, project->on_gpu ? ON_GPU_VARIABLE "=1" : ON_GPU_VARIABLE);
    return true;
}

/* Each line is one write, since steps run side by side. */
static void tell(ww_arena *arena, const char *note) {
    int journal = open(getenv(JOURNAL_VARIABLE) ?: "", O_WRONLY | O_APPEND | O_CLOEXEC);
    const char *line = SAY("%s\n", note);
    if (journal < 0)
        return;
    ww_write_all(journal, line, strlen(line));
    close(journal);
}

static void announce(const char *message) {
    (void)fprintf(stderr, "warpwise: note: %s\n", message);
}

static bool has_any(ww_words words, const char *choices) {
    for (size_t i = 0; i < words.count; i++)
        if (ww_word_index(words.items[i], choices) >= 0)
            return true;
    return false;
}

static bool prints_its_result(ww_words words) {
    return has_any(words, "-V --version -h --help -dryrun --dryrun -run --run - /dev/stdout "
                          "-code-ls --list-gpu-code -arch-ls --list-gpu-arch") ||
           (has_any(words, "-E --preprocess -M -MM --generate-dependencies") &&
            !has_any(words, "-o --output-file"));
}

static size_t source_count(ww_words words) {
    size_t count = 0;
    for (size_t i = 0; i < words.count; i++)
        count += ww_is_source(words.items[i]);
    return count;
}

static bool become(ww_nvcc *nvcc, ww_error *err) {
    ww_nvcc_add(nvcc, NULL);
    execv(nvcc->arguments.items[0], (char *const *)nvcc->arguments.items);
    return ww_error_set(err, "cannot run %s: %s", nvcc->arguments.items[0], strerror(errno));
}

static bool make_arguments(ww_nvcc *nvcc, ww_words given, ww_error *err) {
    ww_flags flags;
    const char *gpu = getenv(GPU_VARIABLE);
    ww_flags_read_step(nvcc->arena, &given, &flags);
    *nvcc->stand_ins.notes = flags.notes;
    const char *architecture = ww_nvcc_architecture(nvcc, &flags, &gpu, err);
    if (!architecture)
        return false;
    for (size_t i = 0; i < flags.kept.count; i++)
        ww_nvcc_add(nvcc, flags.kept.items[i]);
    ww_nvcc_add_lines(nvcc, &flags);
    if (has_any(given, "-ptx --ptx -cubin --cubin -optix-ir --optix-ir"))
        ww_nvcc_add(nvcc, ww_arena_printf(nvcc->arena, "-arch=sm_%s", architecture));
    else
        ww_nvcc_add_architecture(nvcc, architecture);
    return true;
}

/* An nvcc that is killed leaves its files, so they go beside the journal. A build server may
 * outlast that folder, and another machine may not see it. */
static const char *temporary_variable(ww_arena *arena) {
    const char *journal = getenv(JOURNAL_VARIABLE) ?: "";
    return ww_file_exists(journal) ? SAY("TMPDIR=%s", ww_path_folder(arena, journal)) : NULL;
}

static bool run_with_remedies(ww_nvcc *nvcc, int *status, ww_error *err) {
    static const ww_remedy OF_THE_WHOLE_PROGRAM[] = {
        WW_REMEDY_SEPARATE_COMPILATION, WW_REMEDY_OPENMP, WW_REMEDY_UNOPTIMISED_HOST,
        WW_REMEDY_LARGE_ARRAYS,         WW_REMEDY_MPI,    WW_REMEDY_ALL_CUDA};
    for (size_t i = 0; i < WW_COUNT_OF(OF_THE_WHOLE_PROGRAM); i++)
        nvcc->applied[OF_THE_WHOLE_PROGRAM[i]] = true;
    nvcc->header_folder = ww_cache_folder(nvcc->arena, "headers");
    nvcc->applied[WW_REMEDY_LEGACY_HEADER] = !nvcc->header_folder;
    nvcc->variables = (const char *[]){"LC_ALL=C", temporary_variable(nvcc->arena), NULL};
    ww_process_result result = {0};
    bool ran = ww_nvcc_run(nvcc, &result, err);
    nvcc->variables = NULL;
    ww_write_all(STDERR_FILENO, result.output, result.output_bytes);
    *status = result.exit_status;
    const char *advice = ran && result.exit_status ? ww_build_advice(result.output) : NULL;
    if (advice)
        announce(advice);
    return ran;
}

/* Makefiles ask this tool for the machine's architecture, and it fails where there is no GPU. */
static bool answer_query(ww_nvcc *nvcc, ww_error *err) {
    const char *gpu = getenv(GPU_VARIABLE);
    const char *architecture = ww_nvcc_architecture(nvcc, &(ww_flags){0}, &gpu, err);
    return architecture && printf("%s", architecture) > 0;
}

bool ww_project_step(ww_arena *arena, char **arguments, int *status, ww_error *err) {
    const char *tool = arguments[0];
    ww_words given = {0}, notes = {0};
    ww_nvcc nvcc = {.arena = arena};
    nvcc.stand_ins = (ww_stand_in_build){ww_path_folder(arena, ww_path_folder(arena, tool)),
                                         &nvcc.arguments, &notes, announce};
    unsetenv(WW_DIVERT_VARIABLE);
    if (strcmp(ww_path_name(tool), WW_QUERY_TOOL) == 0)
        return answer_query(&nvcc, err);
    while (*++arguments)
        WW_PUSH(arena, &given, *arguments);
    ww_nvcc_add(&nvcc, tool);
    if (!make_arguments(&nvcc, given, err))
        return false;
    if (prints_its_result(given))
        return become(&nvcc, err);
    bool done = (getenv(ON_GPU_VARIABLE) || ww_stand_ins_add_flags(arena, &nvcc.stand_ins, err)) &&
                run_with_remedies(&nvcc, status, err);
    for (size_t i = 0; i < notes.count; i++)
        tell(arena, notes.items[i]);
    for (size_t i = source_count(given); i; i--)
        tell(arena, "");
    return done;
}

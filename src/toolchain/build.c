/* Sources with no `main` still make a program: either with the driver that --launch asks for, or
 * with a weak `main` of ours, which shows afterwards that there was no other. */
#include "toolchain/build.h"

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "toolchain/build_cache.h"
#include "toolchain/driver.h"
#include "toolchain/libraries.h"
#include "toolchain/nvcc.h"
#include "toolchain/program.h"
#include "toolchain/toolkit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    ww_arena *arena;
    const ww_build_request *request;
    ww_build *build;
    ww_nvcc nvcc;
    ww_words generated; /* the texts of the sources that we wrote */
    bool has_weak_main;
} builder;

static void add(builder *self, const char *word) {
    ww_nvcc_add(&self->nvcc, word);
}

/* nvcc hands absolute paths to a shell between double quotes, and splits some at commas. */
static bool is_plain(const char *path) {
    return !strpbrk(path, "$`,\"\\\n");
}

static bool refuse_path(const char *path, ww_error *err) {
    return ww_error_set(err, "nvcc cannot take the punctuation in the path %s", path);
}

/* nvcc would answer such a file with a warning for each character. */
static bool is_utf16(const char *path) {
    unsigned char start[2] = {0};
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    bool marked = fread(start, sizeof start, 1, file) == 1 &&
                  (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0);
    fclose(file);
    return marked;
}

static bool add_generated(builder *self, const char *text, const char *extension, ww_error *err) {
    const char *path = ww_arena_printf(self->arena, "%s/source%zu%s", self->request->folder,
                                       self->nvcc.arguments.count, extension);
    add(self, path);
    WW_PUSH(self->arena, &self->generated, text);
    return ww_file_write(path, text, strlen(text), err);
}

/* A source whose path nvcc would misread is included from a file with a plain one. So is the first,
 * when there is a launch to make. */
static bool add_input(builder *self, const char *path, const char *launch, ww_error *err) {
    if (access(path, R_OK) != 0)
        return ww_error_set(err, "cannot read %s: %s", path, strerror(errno));
    const char *resolved = ww_path_resolve(self->arena, path);
    if (!resolved || !ww_file_exists(resolved))
        return ww_error_set(err, "cannot read %s: it is not a file", path);
    if (is_utf16(path))
        return ww_error_set(err, "%s is in UTF-16, which nvcc cannot read: save it as UTF-8", path);
    const char *extension = ww_source_extension(path);
    /* nvcc would take an object for a source too. */
    self->nvcc.applied[WW_REMEDY_ALL_CUDA] |= !extension;
    if (launch && !extension)
        return ww_error_set(err, "for --launch, the kernel's source must come first, not %s", path);
    if (!launch && is_plain(path) && is_plain(resolved) &&
        (!extension || ww_ends_with(path, extension))) {
        add(self, path);
        return true;
    }
    if (!extension || strpbrk(resolved, "\"\\\n"))
        return refuse_path(resolved, err);
    const char *text = launch ? ww_driver_source(self->arena, resolved, launch, err)
                              : ww_arena_printf(self->arena, "#include \"%s\"\n", resolved);
    return text && add_generated(self, text, launch ? ".cu" : extension, err);
}

static bool add_weak_main(builder *self, ww_error *err) {
    self->has_weak_main = true;
    return add_generated(self, "__attribute__((weak)) int main(void) { return 0; }\n", ".c", err);
}

/* A good guess saves a try. A weak `main` would keep a library's from being linked. */
static bool seems_to_lack_main(const builder *self, const ww_flags *flags) {
    ww_error ignored;
    for (size_t i = 0; i < flags->kept.count; i++)
        if (ww_starts_with(flags->kept.items[i], "-l") || strstr(flags->kept.items[i], "--library"))
            return false;
    for (size_t i = 0; i < self->request->inputs.count; i++) {
        const char *path = self->request->inputs.items[i];
        const char *text = ww_is_source(path) ? ww_file_read(self->arena, path, WW_MAX_SOURCE_BYTES,
                                                             NULL, &ignored)
                                              : NULL;
        if (!text || strstr(text, " main(") || strstr(text, "\nmain(") || strstr(text, " main ("))
            return false;
    }
    return !self->request->launch;
}

/* The program is named after its first source, since programs print their own name. */
static bool choose_output(builder *self, ww_error *err) {
    const char *name = ww_path_name(self->request->inputs.items[0]);
    const char *folder = ww_arena_printf(self->arena, "%s/bin", self->request->folder);
    int length = (int)(strrchr(name, '.') - name);
    self->build->program = *name != '.' && is_plain(name)
                               ? ww_arena_printf(self->arena, "%s/%.*s", folder, length, name)
                               : ww_arena_printf(self->arena, "%s/program", folder);
    add(self, "-o");
    add(self, self->build->program);
    return is_plain(folder) ? ww_folder_make(folder, err) : refuse_path(folder, err);
}

static bool add_inputs(builder *self, const ww_flags *flags, ww_error *err) {
    const ww_build_request *request = self->request;
    for (size_t i = 0; i < request->inputs.count; i++)
        if (!add_input(self, request->inputs.items[i], i ? NULL : request->launch, err))
            return false;
    return !seems_to_lack_main(self, flags) || add_weak_main(self, err);
}

static bool make_arguments(builder *self, ww_error *err) {
    const ww_build_request *request = self->request;
    ww_nvcc *nvcc = &self->nvcc;
    ww_flags flags;
    const char *toolkit = ww_toolkit_find(self->arena, err);
    if (!toolkit || !ww_flags_read(self->arena, &request->flags, &flags, err))
        return false;
    self->build->notes = flags.notes;
    self->build->gpu = request->gpu;
    nvcc->stand_ins =
        (ww_stand_in_build){toolkit, &nvcc->arguments, &self->build->notes, request->announce};
    add(self, ww_arena_printf(self->arena, "%s/bin/nvcc", toolkit));
    add(self, "-cudart=shared");
    ww_nvcc_add_lines(nvcc, &flags);
    add(self, "-forward-unknown-to-host-compiler");
    /* nvcc's -O is for host code alone. Spelled like this, a later flag can override it. */
    add(self, "-Xcompiler=-O3");
    nvcc->applied[WW_REMEDY_UNOPTIMISED_HOST] = flags.optimisation_chosen || request->launch;
    const char *architecture = ww_nvcc_architecture(nvcc, &flags, &self->build->gpu, err);
    if (!architecture)
        return false;
    ww_nvcc_add_architecture(nvcc, architecture);
    if (!choose_output(self, err) || !add_inputs(self, &flags, err))
        return false;
    for (size_t i = 0; i < flags.kept.count; i++)
        add(self, flags.kept.items[i]);
    ww_libraries_add_flags(self->arena, toolkit, &nvcc->arguments);
    return request->on_gpu || ww_stand_ins_add_flags(self->arena, &nvcc->stand_ins, err);
}

static const char *advice_on(const ww_build_request *request, const char *output) {
    if (request->launch && strstr(output, WW_LAUNCH_FILE "("))
        return "--launch must name one of its kernels, with an argument of the right type for "
               "each parameter";
    return ww_shortage_in(output, request->folder) ?: ww_build_advice(output);
}

static bool compile(builder *self, const char *dependencies, ww_error *err) {
    ww_build *build = self->build;
    ww_nvcc *nvcc = &self->nvcc;
    const char *variables[] = {ww_arena_printf(self->arena, "TMPDIR=%s", self->request->folder),
                               "LC_ALL=C", dependencies, NULL};
    ww_process_result result = {0};
    size_t given_count = nvcc->arguments.count;
    nvcc->variables = variables;
    bool ran = ww_nvcc_run(nvcc, &result, err);
    for (size_t i = given_count; i < nvcc->arguments.count; i++)
        WW_PUSH(self->arena, &build->remedies, nvcc->arguments.items[i]);
    if (ran && !self->has_weak_main &&
        ww_build_says(result.output, "undefined reference to `main'"))
        ran = add_weak_main(self, err) && ww_nvcc_run(nvcc, &result, err);
    nvcc->variables = NULL;
    build->output = result.output;
    if (!ran || (result.exit_status == 0 && ww_file_exists(build->program)))
        return ran;
    const char *advice = advice_on(self->request, result.output);
    return ww_error_set(err, "nvcc could not build %s%s%s", self->request->inputs.items[0],
                        advice ? ": " : "", advice ? advice : "");
}

bool ww_build_program(ww_arena *arena, const ww_build_request *request, ww_build *build,
                      ww_error *err) {
    *build = (ww_build){0};
    builder self = {.arena = arena,
                    .request = request,
                    .build = build,
                    .nvcc = {.arena = arena, .header_folder = request->folder}};
    if (!make_arguments(&self, err))
        return false;
    ww_cached_build cached = {0};
    if (request->may_reuse)
        cached = ww_cached_build_of(arena, request->folder, self.nvcc.arguments, self.generated);
    if (!ww_cached_build_fetch(&cached, build)) {
        if (!compile(&self, cached.variable, err))
            return false;
        ww_cached_build_store(&cached, build);
    }
    build->lacks_main = ww_program_lacks_main(build->program);
    if (build->lacks_main && !request->may_lack_main)
        return ww_error_set(err,
                            "there is no main function in %s: also give the file that has it, or "
                            "name a kernel and its arguments with --launch",
                            request->inputs.items[0]);
    return true;
}

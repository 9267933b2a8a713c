/* The first try is the build that the user's own nvcc would make, so that registers and inlining
 * are those of their program. Only when nvcc asks for a remedy is there another try. */
#include "toolchain/build.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "hardware/gpu.h"
#include "toolchain/libraries.h"
#include "toolchain/remedies.h"
#include "toolchain/stand_ins.h"
#include "toolchain/toolkit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name, *text;
} headers[] = {
#include "headers.inc"
};

typedef struct {
    ww_arena *arena;
    const ww_build_request *request;
    ww_build *build;
    ww_words arguments;
    ww_stand_in_build stand_ins;
    bool applied[WW_REMEDY_COUNT];
} builder;

static void add(builder *self, const char *word) {
    WW_PUSH(self->arena, &self->arguments, word);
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

/* A source whose path nvcc would misread is included from a file with a plain one. */
static bool add_input(builder *self, const char *path, ww_error *err) {
    if (access(path, R_OK) != 0)
        return ww_error_set(err, "cannot read %s: %s", path, strerror(errno));
    const char *resolved = ww_path_resolve(self->arena, path);
    if (!resolved || !ww_file_exists(resolved))
        return ww_error_set(err, "cannot read %s: it is not a file", path);
    if (is_utf16(path))
        return ww_error_set(err, "%s is in UTF-16, which nvcc cannot read: save it as UTF-8", path);
    const char *extension = ww_source_extension(path);
    if (is_plain(path) && is_plain(resolved) && (!extension || ww_ends_with(path, extension))) {
        add(self, path);
        return true;
    }
    if (!extension || strpbrk(resolved, "\"\\\n"))
        return refuse_path(resolved, err);
    const char *text = ww_arena_printf(self->arena, "#include \"%s\"\n", resolved);
    const char *stand_in = ww_arena_printf(self->arena, "%s/source%zu%s", self->request->folder,
                                           self->arguments.count, extension);
    add(self, stand_in);
    return ww_file_write(stand_in, text, strlen(text), err);
}

/* The user's own spelling stands when it chose the GPU or names the GPU's architecture. */
static bool choose_architecture(builder *self, const ww_flags *flags, ww_error *err) {
    size_t count = flags->architectures.count;
    const ww_architecture *named = flags->architectures.items;
    int *numbers = WW_NEW(self->arena, int, count);
    bool only_one = count > 0;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = named[i].number;
        only_one &= numbers[i] == numbers[0];
    }
    const char *chosen = self->request->gpu, *spelling = NULL;
    self->build->gpu = chosen ? chosen : ww_gpu_default(numbers, count);
    ww_gpu gpu;
    if (!ww_gpu_load(self->build->gpu, &gpu, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if ((numbers[i] == ww_gpu_architecture(&gpu) || (only_one && !chosen)) &&
            (!spelling || strlen(named[i].spelling) > strlen(spelling)))
            spelling = named[i].spelling;
    if (!spelling) {
        spelling = ww_arena_printf(self->arena, "%d", ww_gpu_architecture(&gpu));
        if (count)
            WW_PUSH(self->arena, &self->build->notes,
                    ww_arena_printf(self->arena, "built for sm_%s, since the GPU modelled is %s",
                                    spelling, gpu.name));
    }
    add(self, ww_arena_printf(self->arena, "-gencode=arch=compute_%s,code=[sm_%s,compute_%s]",
                              spelling, spelling, spelling));
    return true;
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

static bool make_arguments(builder *self, ww_error *err) {
    const ww_build_request *request = self->request;
    ww_flags flags;
    const char *toolkit = ww_toolkit_find(self->arena, err);
    if (!toolkit || !ww_flags_read(self->arena, &request->flags, &flags, err))
        return false;
    self->build->notes = flags.notes;

    add(self, ww_arena_printf(self->arena, "%s/bin/nvcc", toolkit));
    add(self, "-cudart=shared");
    add(self, "-g");
    if (!flags.device_debug)
        add(self, "-lineinfo");
    add(self, "-forward-unknown-to-host-compiler");
    /* nvcc's -O is for host code alone. Spelled like this, a later flag can override it. */
    add(self, "-Xcompiler=-O3");
    /* A call that ends a function would otherwise leave no trace of its line on the stack. */
    add(self, "-Xcompiler=-fno-optimize-sibling-calls");
    self->applied[WW_REMEDY_UNOPTIMISED_HOST] = flags.optimisation_chosen;
    if (!choose_architecture(self, &flags, err) || !choose_output(self, err))
        return false;
    for (size_t i = 0; i < request->inputs.count; i++)
        if (!add_input(self, request->inputs.items[i], err))
            return false;
    for (size_t i = 0; i < flags.kept.count; i++)
        add(self, flags.kept.items[i]);
    self->stand_ins =
        (ww_stand_in_build){toolkit, &self->arguments, &self->build->notes, request->announce};
    return ww_libraries_add_flags(self->arena, toolkit, &self->arguments, err) &&
           (request->on_gpu || ww_stand_ins_add_flags(self->arena, &self->stand_ins, err));
}

static bool run_nvcc(builder *self, ww_process_result *result, ww_error *err) {
    const char *temporary = ww_arena_printf(self->arena, "TMPDIR=%s", self->request->folder);
    add(self, NULL);
    ww_command command = {.arguments = self->arguments.items,
                          .variables = (const char *[]){temporary, "LC_ALL=C", NULL}};
    self->arguments.count--;
    return ww_process_run(self->arena, &command, result, err);
}

static bool apply(builder *self, ww_remedy remedy, const char *note, ww_error *err) {
    self->applied[remedy] = true;
    WW_PUSH(self->arena, &self->build->notes, note);
    add(self, ww_remedy_flag(remedy));
    if (remedy != WW_REMEDY_LEGACY_HEADER)
        return true;
    const char *path =
        ww_arena_printf(self->arena, "%s/%s.cuh", self->request->folder, headers[0].name);
    add(self, path);
    return ww_file_write(path, headers[0].text, strlen(headers[0].text), err);
}

bool ww_build_program(ww_arena *arena, const ww_build_request *request, ww_build *build,
                      ww_error *err) {
    *build = (ww_build){0};
    builder self = {.arena = arena, .request = request, .build = build};
    if (!make_arguments(&self, err))
        return false;

    ww_process_result result = {0};
    size_t given_count = self.arguments.count;
    for (size_t tried = 0; tried < self.arguments.count;) {
        tried = self.arguments.count;
        if (!run_nvcc(&self, &result, err))
            return false;
        build->output = result.output;
        if (!ww_stand_ins_remedy(arena, &self.stand_ins, result.output, err))
            return false;
        for (ww_remedy remedy = 0; remedy < WW_REMEDY_COUNT; remedy++) {
            const char *note = ww_remedy_needed(arena, remedy, result.output);
            if (note && !self.applied[remedy] && !apply(&self, remedy, note, err))
                return false;
        }
    }
    for (size_t i = given_count; i < self.arguments.count; i++)
        WW_PUSH(arena, &build->remedies, self.arguments.items[i]);
    if (result.exit_status == 0 && ww_file_exists(build->program))
        return true;
    const char *advice = ww_build_advice(build->output);
    return ww_error_set(err, "nvcc could not build %s%s%s", request->inputs.items[0],
                        advice ? ": " : "", advice ? advice : "");
}

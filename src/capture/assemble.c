/* Compiles a program's PTX for a GPU that it has no machine code for, as that GPU's driver would:
 * with ptxas, and nvlink too after -rdc=true. The cubin is never run; it is kept in the user's
 * cache under a hash of all that went into it. */
#include "base/file.h"
#include "base/limits.h"
#include "base/process.h"
#include "base/text.h"
#include "capture/image.h"
#include "record/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

typedef WW_VEC(const char *) word_list;

typedef struct {
    ww_arena arena;
    const ww_modules *modules;
    unsigned architecture;
    const char *only_kernel, *ptxas, *folder;
    const ww_launch_bounds *bounds; /* for `only_kernel`, or NULL */
    const char *target;             /* "sm_90", or "sm_90a" when the PTX needs it */
} assembly;

/* The recorded options that change the code. The rest would only change what ptxas prints. */
static const struct {
    const char *name;
    bool takes_value;
} kept_options[] = {{"-maxrregcount", true},
                    {"--maxrregcount", true},
                    {"-fmad", true},
                    {"--fmad", true},
                    {"--opt-level", true},
                    {"-O0", false},
                    {"-O1", false},
                    {"-O2", false},
                    {"-O3", false},
                    {"--register-usage-level", true},
                    {"-regUsageLevel", true},
                    {"-g", false},
                    {"--device-debug", false},
                    {"--dont-merge-basicblocks", false},
                    {"--return-at-end", false},
                    {"-lineinfo", false},
                    {"--generate-line-info", false}};

static void add_recorded_options(assembly *job, const char *recorded, word_list *words) {
    ww_arena *arena = &job->arena;
    char *rest = NULL;
    for (char *word = strtok_r(ww_arena_strdup(arena, recorded), " =", &rest); word;
         word = strtok_r(NULL, " =", &rest)) {
        for (size_t i = 0; i < WW_COUNT_OF(kept_options); i++) {
            if (strcmp(word, kept_options[i].name) != 0)
                continue;
            const char *value = kept_options[i].takes_value ? strtok_r(NULL, " =", &rest) : NULL;
            if (!job->bounds || !strstr(word, "maxrregcount"))
                WW_PUSH(arena, words, value ? ww_arena_printf(arena, "%s=%s", word, value) : word);
        }
    }
}

/* The "sm_90a" of the module's `.target`. */
static ww_bytes target_word(ww_bytes text) {
    static const char directive[] = "\n.target ";
    const uint8_t *found = memmem(text.data, text.size, directive, sizeof directive - 1);
    if (!found)
        return (ww_bytes){text.data, 0};
    const uint8_t *start = found + sizeof directive - 1, *end = start;
    while (end<text.data + text.size && * end> ' ' && *end != ',')
        end++;
    return (ww_bytes){start, (size_t)(end - start)};
}

static const char *choose_target(assembly *job) {
    const char *plain = ww_arena_printf(&job->arena, "sm_%u", job->architecture);
    for (size_t i = 0; i < job->modules->inputs.count; i++) {
        ww_bytes word = target_word(job->modules->inputs.items[i].text);
        if (job->modules->modules.items[i]->target == job->architecture &&
            word.size == strlen(plain) + 1)
            return ww_arena_strndup(&job->arena, (const char *)word.data, word.size);
    }
    return plain;
}

/* From the bracket that ends the kernel's parameters to the brace that opens its body. */
static ww_bytes find_directives(assembly *job, const char *start, const char *end) {
    const char *head = ww_arena_printf(&job->arena, ".entry %s(", job->only_kernel);
    for (const char *at = start; (at = memmem(at, end - at, head, strlen(head))); at++) {
        const char *first = memchr(at, ')', end - at), *last = first;
        while (last && last < end && *last != '{' && (*last != ';' || last[-1] == '"'))
            last++;
        if (last && last < end && *last == '{')
            return (ww_bytes){(const uint8_t *)first, (size_t)(last - first)};
    }
    return (ww_bytes){0};
}

/* Appends the text up to the kernel's body, with other bounds. Returns where the rest starts. */
static const char *append_rebound(assembly *job, ww_text *ptx, const char *start, const char *end) {
    ww_bytes found = find_directives(job, start, end);
    if (!found.data)
        return start;
    const char *first = (const char *)found.data;
    char *directives = ww_arena_strndup(&job->arena, first, found.size), *rest = NULL;
    bool exact = strstr(directives, ".reqntid") != NULL;
    ww_text_append(ptx, start, (size_t)(first - start));
    for (char *line = strtok_r(directives, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (!strstr(line, ".maxntid") && !strstr(line, ".minnctapersm") &&
            !strstr(line, ".maxnreg"))
            ww_text_printf(ptx, "%s\n", line);
    if (!exact)
        ww_text_printf(ptx, ".maxntid %u, 1, 1\n", job->bounds->threads);
    if (job->bounds->blocks)
        ww_text_printf(ptx, ".minnctapersm %u\n", job->bounds->blocks);
    ww_text_printf(ptx, "{%s",
                   job->bounds->spills_to_shared ? ".pragma \"enable_smem_spilling\";" : "");
    return first + found.size + 1;
}

/* The next body from `*index` on that ptxas need not read, since it is another kernel's. Debugging
 * information refers to them all, and PTX that was kept in a cubin was parsed from another text. */
static const char *next_spare_body(const ww_modules *modules, size_t input, const char *only_kernel,
                                   const char *from, size_t *index, const char **end) {
    const ww_ptx_module *module = modules->modules.items[input];
    ww_bytes text = modules->inputs.items[input].text;
    while (only_kernel && !module->debug && *index < module->functions.count) {
        const ww_ptx_function *function = module->functions.items[(*index)++];
        const char *body =
            function->entry && function->defined ? ww_ptx_body_text(function, end) : NULL;
        if ((uintptr_t)body - (uintptr_t)text.data < text.size && body >= from &&
            strcmp(function->name, only_kernel) != 0)
            return body;
    }
    return NULL;
}

size_t ww_assembly_bytes(const ww_modules *modules, const char *only_kernel) {
    size_t size_bytes = 0;
    for (size_t i = 0; i < modules->inputs.count; i++) {
        const char *body, *from = (const char *)modules->inputs.items[i].text.data, *end;
        size_bytes += modules->inputs.items[i].text.size;
        for (size_t next = 0; (body = next_spare_body(modules, i, only_kernel, from, &next, &end));
             from = end)
            size_bytes -= (size_t)(end - body);
    }
    return size_bytes;
}

static ww_bytes needed_text(assembly *job, size_t input) {
    ww_bytes text = job->modules->inputs.items[input].text;
    const char *body, *from = (const char *)text.data, *end;
    ww_text needed = {0};
    for (size_t next = 0;
         (body = next_spare_body(job->modules, input, job->only_kernel, from, &next, &end));
         from = end) {
        ww_text_append(&needed, from, (size_t)(body - from));
        ww_text_printf(&needed, "{ret;}\n");
    }
    ww_text_append(&needed, from, text.size - (size_t)(from - (const char *)text.data));
    text = (ww_bytes){ww_arena_copy(&job->arena, needed.bytes, needed.length), needed.length};
    ww_text_release(&needed);
    return text;
}

/* PTX for a newer GPU is relabelled: ptxas still refuses any instruction that this one lacks. */
static bool write_ptx(assembly *job, size_t index, const char *path, ww_error *err) {
    ww_bytes text = needed_text(job, index), word = target_word(text);
    const char *start = (const char *)text.data, *end = start + strnlen(start, text.size);
    const char *after = (const char *)word.data + word.size;
    bool relabel = word.size > 0 && after <= end &&
                   (job->modules->modules.items[index]->target > job->architecture ||
                    after[-1] == 'a' || after[-1] == 'f');
    ww_text ptx = {0};
    if (relabel) {
        ww_text_append(&ptx, start, (size_t)(word.data - text.data));
        ww_text_printf(&ptx, "%s", job->target);
        start = after;
    }
    if (job->bounds)
        start = append_rebound(job, &ptx, start, end);
    ww_text_append(&ptx, start, (size_t)(end - start));
    bool written = ww_file_write(path, ptx.bytes, ptx.length, err);
    ww_text_release(&ptx);
    return written;
}

static word_list start_command(assembly *job, const char *tool, const char *output) {
    word_list words = {0};
    WW_PUSH(&job->arena, &words, tool);
    WW_PUSH(&job->arena, &words, ww_arena_printf(&job->arena, "-arch=%s", job->target));
    WW_PUSH(&job->arena, &words, "-o");
    WW_PUSH(&job->arena, &words, output);
    return words;
}

/* The exit status may be lost to a program that ignores SIGCHLD, so the output decides. */
static bool run_tool(assembly *job, word_list *words, const char *output, ww_error *err) {
    WW_PUSH(&job->arena, words, NULL);
    ww_process_result result;
    ww_command command = {words->items, .log = ww_arena_printf(&job->arena, "%s/log", job->folder)};
    if (!ww_process_run(&job->arena, &command, &result, err))
        return false;
    if (result.exit_status == 0 && ww_file_exists(output))
        return true;
    const char *complaint = strstr(result.output, "error   : ");
    complaint = complaint ? complaint : strstr(result.output, "fatal   : ");
    complaint = complaint ? strchr(complaint, ':') + 2 : result.output;
    return ww_error_set(err, "%s cannot build the kernel for %s: %.*s",
                        ww_path_name(words->items[0]), job->target, (int)strcspn(complaint, "\n"),
                        complaint);
}

static bool compile(assembly *job, size_t index, const char *output, ww_error *err) {
    const char *input = ww_arena_printf(&job->arena, "%s/%zu.ptx", job->folder, index);
    word_list words = start_command(job, job->ptxas, output);
    add_recorded_options(job, job->modules->inputs.items[index].options, &words);
    if (job->modules->relocatable)
        WW_PUSH(&job->arena, &words, "--compile-only");
    else if (job->only_kernel)
        WW_PUSH(&job->arena, &words, ww_arena_printf(&job->arena, "--entry=%s", job->only_kernel));
    WW_PUSH(&job->arena, &words, input);
    return write_ptx(job, index, input, err) && run_tool(job, &words, output, err);
}

static bool compile_and_link(assembly *job, const char *output, ww_error *err) {
    ww_arena *arena = &job->arena;
    const char *resolved = ww_path_resolve(arena, job->ptxas);
    const char *tools = ww_path_folder(arena, resolved ? resolved : job->ptxas);
    word_list words = start_command(job, ww_arena_printf(arena, "%s/nvlink", tools), output);
    for (size_t i = 0; i < job->modules->inputs.count; i++) {
        const char *object = ww_arena_printf(arena, "%s/%zu.cubin", job->folder, i);
        if (!compile(job, i, object, err))
            return false;
        WW_PUSH(arena, &words, object);
    }
    WW_PUSH(arena, &words, ww_arena_printf(arena, "-L%s/../lib64", tools));
    WW_PUSH(arena, &words, ww_arena_printf(arena, "-L%s/../lib", tools));
    WW_PUSH(arena, &words, "-lcudadevrt");
    return run_tool(job, &words, output, err);
}

/* NULL when the user has no cache. */
static const char *cache_path(assembly *job) {
    const char *folder = ww_cache_folder(&job->arena, "cubins");
    struct stat tool;
    if (!folder || stat(job->ptxas, &tool) != 0)
        return NULL;
    ww_text key = {0};
    ww_text_printf(&key, "%s %jd %jd %d %s", job->ptxas, (intmax_t)tool.st_size,
                   (intmax_t)tool.st_mtime, job->modules->relocatable,
                   job->only_kernel ? job->only_kernel : "");
    if (job->bounds)
        ww_text_printf(&key, " %u %u %d", job->bounds->threads, job->bounds->blocks,
                       job->bounds->spills_to_shared);
    for (size_t i = 0; i < job->modules->inputs.count; i++) {
        const ww_ptx_input *input = &job->modules->inputs.items[i];
        ww_text_printf(&key, " %zu %" PRIx64 " %s", input->text.size,
                       ww_hash(input->text.data, input->text.size), input->options);
    }
    uint64_t hash = ww_hash(key.bytes, key.length);
    ww_text_release(&key);
    return ww_arena_printf(&job->arena, "%s/%016" PRIx64 ".%s.cubin", folder, hash, job->target);
}

static bool read_cubin(ww_arena *arena, const char *path, ww_bytes *cubin, ww_error *err) {
    ww_elf elf;
    cubin->data =
        (uint8_t *)ww_file_read_limited(arena, path, WW_LIMIT_MODULE_BYTES, &cubin->size, err);
    return cubin->data &&
           (ww_elf_open(*cubin, &elf) || ww_error_set(err, "%s is not a cubin", path));
}

/* The command tidies the folder of records, even if this process is killed. */
static bool build(assembly *job, ww_arena *arena, ww_bytes *cubin, ww_error *err) {
    const char *records = ww_settings_read().record_folder;
    job->folder = records ? ww_folder_make_unique(&job->arena, records, "ptxas-", err)
                          : ww_folder_make_temporary(&job->arena, err);
    if (!job->folder)
        return false;
    const char *output = ww_arena_printf(&job->arena, "%s/all.cubin", job->folder);
    bool built = (job->modules->relocatable ? compile_and_link(job, output, err)
                                            : compile(job, 0, output, err)) &&
                 read_cubin(arena, output, cubin, err);
    ww_folder_remove(job->folder);
    return built;
}

bool ww_assemble(ww_modules *modules, unsigned architecture, const char *only_kernel,
                 const ww_launch_bounds *bounds, ww_bytes *cubin, ww_error *err) {
    assembly job = {.modules = modules,
                    .architecture = architecture,
                    .only_kernel = only_kernel,
                    .bounds = bounds,
                    .ptxas = ww_settings_read().ptxas_path};
    if (!job.ptxas)
        return ww_error_set(err,
                            "the program has no machine code for sm_%u, and there is no ptxas "
                            "to make it",
                            architecture);
    job.target = choose_target(&job);
    const char *cached = cache_path(&job);
    ww_error ignored;
    bool found = cached && read_cubin(&modules->arena, cached, cubin, &ignored);
    bool built = !found && build(&job, &modules->arena, cubin, err);
    if (built && cached)
        ww_file_write(cached, cubin->data, cubin->size, &ignored);
    ww_arena_release(&job.arena);
    return found || built;
}

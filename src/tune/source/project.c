/* Finds the files by following #include, whatever the conditions around it: a header too many does
 * no harm. Those of the toolkit and the system are never found, since only -I is searched. */
#include "tune/source/project.h"

#include "base/file.h"
#include "base/limits.h"
#include "base/map.h"
#include "base/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_ENTRIES = 100000 };

typedef struct {
    ww_arena *arena;
    const char *root;
    ww_words folders; /* in which headers are sought */
    ww_version *version;
    ww_map seen;
    size_t entry_count;
} finder;

const char *ww_path_within(const char *folder, const char *path) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

bool ww_is_program_text(const char *path) {
    const char *dot = strrchr(path, '.');
    return ww_is_source(path) || (dot && ww_word_index(dot, ".h .cuh .hpp .hh .hxx .inl") >= 0);
}

const ww_cu_file *ww_version_file(ww_arena *arena, ww_version version, const char *path) {
    path = ww_path_resolve(arena, path);
    for (size_t i = 0; path && i < version.count; i++)
        if (strcmp(version.items[i]->path, path) == 0)
            return version.items[i];
    return NULL;
}

static bool add_file(finder *self, const char *given, ww_error *err) {
    const char *path = ww_path_resolve(self->arena, given);
    if (path && ww_map_get(&self->seen, path, strlen(path)))
        return true;
    ww_cu_file *file = WW_NEW(self->arena, ww_cu_file, 1);
    file->bytes =
        ww_file_read_limited(self->arena, given, WW_LIMIT_TUNED_BYTES, &file->size_bytes, err);
    if (!file->bytes || !path)
        return false;
    if (self->version->count == WW_MAX_TUNED_FILES)
        return ww_error_limit(err, given, WW_LIMIT_TUNED_FILES);
    file->path = path;
    file->name = ww_path_within(self->root, path);
    file->index = self->version->count;
    if (!ww_cu_scan(self->arena, file))
        return ww_error_limit(err, given, WW_LIMIT_BRACKET_NESTING);
    ww_map_put(self->arena, &self->seen, path, strlen(path), file);
    WW_PUSH(self->arena, self->version, file);
    return true;
}

static const char *find_header(const finder *self, ww_tokens directive) {
    ww_at name = directive.first + 1;
    if (!ww_is(directive.first, "include") || !name->kind || !strchr("\"<", *name->text))
        return NULL;
    const char *start = name->file->bytes + name->offset + 1;
    const char *wanted = ww_arena_strndup(self->arena, start, strcspn(start, "\">\n"));
    for (size_t i = *name->text == '<'; i <= self->folders.count; i++) {
        const char *folder =
            i ? self->folders.items[i - 1] : ww_path_folder(self->arena, name->file->path);
        const char *path = ww_arena_printf(self->arena, "%s/%s", folder, wanted);
        if (ww_file_exists(path))
            return path;
    }
    return NULL;
}

static bool follow_includes(finder *self, ww_error *err) {
    for (size_t i = 0; i < self->version->count; i++) {
        ww_cu_file *file = (ww_cu_file *)self->version->items[i];
        for (size_t k = 0; k < file->directives.count; k++) {
            const char *header = find_header(self, file->directives.items[k]);
            file->includes_unknown |=
                ww_match(file->directives.items[k].first, "include NAME") != NULL;
            if (!header)
                continue;
            if (!add_file(self, header, err))
                return false;
            WW_PUSH(self->arena, &file->included,
                    ww_version_file(self->arena, *self->version, header)->index);
        }
    }
    return true;
}

/* A toolkit that the user names with -I is not theirs to edit, and is large. */
static void add_folders(finder *self, const char *list) {
    char *rest = ww_arena_strdup(self->arena, list);
    for (const char *folder; (folder = strsep(&rest, ","));)
        if (!ww_file_exists(ww_arena_printf(self->arena, "%s/cuda_runtime.h", folder)))
            WW_PUSH(self->arena, &self->folders, folder);
}

bool ww_project_read(ww_arena *arena, const char *root, const ww_words *inputs,
                     const ww_words *flags, ww_version *version, ww_error *err) {
    finder self = {arena, root, .version = version};
    for (size_t i = 0; i < flags->count; i++) {
        const char *flag = flags->items[i];
        if (ww_word_index(flag, "-I --include-path") >= 0 && i + 1 < flags->count)
            add_folders(&self, flags->items[++i]);
        else if (ww_starts_with(flag, "-I"))
            add_folders(&self, flag + 2 + (flag[2] == '='));
    }
    for (size_t i = 0; i < inputs->count; i++)
        if (ww_is_source(inputs->items[i]) && !add_file(&self, inputs->items[i], err))
            return false;
    return follow_includes(&self, err);
}

static bool concerns_cuda(const char *path) {
    if (ww_path_has_extension(path, ".cu") || ww_path_has_extension(path, ".cuh"))
        return true;
    ww_arena arena = {0};
    ww_error ignored;
    const char *bytes = ww_file_read(&arena, path, WW_MAX_TUNED_BYTES, NULL, &ignored);
    bool concerns = bytes && (strstr(bytes, "cudaMemcpy") || strstr(bytes, "__global__") ||
                              strstr(bytes, "<<<"));
    ww_arena_release(&arena);
    return concerns;
}

static bool search_folder(finder *self, const char *folder, ww_error *err) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    bool fine = true;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *path = ww_arena_printf(self->arena, "%s/%s", folder, name);
        struct stat status;
        if (fine && ++self->entry_count > MAX_ENTRIES)
            fine =
                ww_error_set(err, "%s holds more than %d files: run this in the project's folder",
                             self->root, MAX_ENTRIES);
        if (fine && *name != '.' && strcmp(name, "CMakeFiles") != 0 && lstat(path, &status) == 0) {
            if (S_ISDIR(status.st_mode))
                fine = search_folder(self, path, err);
            else if (S_ISREG(status.st_mode) && ww_is_program_text(name) && concerns_cuda(path))
                fine = add_file(self, path, err);
        }
        free(entries[i]);
    }
    if (count >= 0)
        free((void *)entries);
    WW_PUSH(self->arena, &self->folders, folder);
    return fine;
}

bool ww_project_search(ww_arena *arena, const char *root, ww_version *version, ww_error *err) {
    finder self = {arena, root, .version = version};
    return search_folder(&self, root, err) && follow_includes(&self, err);
}

/* Files are copied, the shallowest first, until a limit is reached; what is left is linked. Sources
 * come out newer than everything else, so that a build remakes all that depends on any of them. */
#include "tune/runner/shadow.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_NEIGHBOURS = 2000, MAX_CACHE_BYTES = 16 << 20 };

typedef struct {
    ww_arena *arena;
    ww_shadow shadow;
    int64_t entries_left, bytes_left;
    ww_words folders; /* to copy, from the root */
} copier;

const char *ww_shadow_redirect(ww_arena *arena, ww_shadow shadow, const char *text) {
    ww_text result = {0};
    size_t length = strlen(shadow.root);
    for (const char *at = text; *at; at++) {
        bool begins_path =
            at == text || strchr(" =:,;\"'\n\t", at[-1]) || (at - text >= 2 && at[-2] == '-');
        if (begins_path && length > 1 && strncmp(at, shadow.root, length) == 0 &&
            strchr("/ :,;\"'\r\n", at[length]))
            ww_text_printf(&result, "%s", shadow.tree);
        ww_text_append(&result, at, 1);
    }
    const char *redirected = ww_arena_strndup(arena, result.bytes, result.length);
    ww_text_release(&result);
    return redirected;
}

static const char *copy_of(const copier *self, const char *path) {
    return ww_arena_printf(self->arena, "%s%s", self->shadow.tree, path);
}

static const char *join(const copier *self, const char *folder, const char *name) {
    return ww_arena_printf(self->arena, "%s/%s", strcmp(folder, "/") ? folder : "", name);
}

static bool is_dots(const char *name) {
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* What is there already stays, so a failure means no more than that. */
static void link_to(const copier *self, const char *target, const char *path) {
    (void)!symlink(target, copy_of(self, path));
}

static void link_neighbours(const copier *self, const char *folder) {
    while (strcmp(folder, "/") != 0) {
        folder = ww_path_folder(self->arena, folder);
        bool is_copied = ww_path_within(self->shadow.root, folder) ||
                         ww_path_within(self->shadow.folder, folder);
        DIR *listing = is_copied ? NULL : opendir(folder);
        const struct dirent *entry;
        for (int i = 0; listing && i < MAX_NEIGHBOURS && (entry = readdir(listing)); i++)
            link_to(self, join(self, folder, entry->d_name), join(self, folder, entry->d_name));
        if (listing)
            closedir(listing);
    }
}

static bool copy_file(const copier *self, const char *path, const struct stat *status) {
    int from = open(path, O_RDONLY | O_CLOEXEC);
    int to = from < 0 ? -1
                      : open(copy_of(self, path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                             status->st_mode | S_IWUSR);
    ssize_t count = 0;
    while (to >= 0 && (count = sendfile(to, from, NULL, 1 << 30)) > 0)
        continue;
    if (to >= 0 && !ww_is_program_text(path))
        futimens(to, (struct timespec[]){status->st_atim, status->st_mtim});
    if (from >= 0)
        close(from);
    return (to < 0 || close(to) == 0) && count == 0;
}

static bool copy_entry(copier *self, const char *path) {
    const char *name = ww_path_name(path);
    char target[PATH_MAX] = "";
    struct stat status;
    bool has_room = self->entries_left-- > 0;
    if (lstat(path, &status) != 0 || ww_path_within(path, self->shadow.tree) ||
        (self->shadow.is_built_in_place && strcmp(name, "CMakeFiles") == 0))
        return true;
    if (S_ISLNK(status.st_mode) && readlink(path, target, sizeof target - 1) > 0) {
        link_to(self, ww_shadow_redirect(self->arena, self->shadow, target), path);
    } else if (S_ISDIR(status.st_mode) &&
               (ww_folder_exists(copy_of(self, path)) || (has_room && *name != '.'))) {
        mkdir(copy_of(self, path), 0777);
        WW_PUSH(self->arena, &self->folders, path);
    } else if (S_ISREG(status.st_mode) && has_room && status.st_size <= self->bytes_left / 2) {
        self->bytes_left -= status.st_size;
        return copy_file(self, path, &status);
    } else {
        link_to(self, path, path);
    }
    return true;
}

static bool write_sources(const copier *self, ww_version version, ww_error *err) {
    for (size_t i = 0; i < version.count; i++) {
        const ww_cu_file *file = version.items[i];
        const char *path = copy_of(self, file->path);
        if (file->name && (!ww_folder_make(ww_path_folder(self->arena, path), err) ||
                           !ww_file_write(path, file->bytes, file->size_bytes, err)))
            return false;
    }
    return true;
}

/* The sources go in before any link does, so that none of them can be written through one. */
bool ww_shadow_make(ww_arena *arena, ww_shadow shadow, ww_version version, ww_error *err) {
    copier self = {arena, shadow, shadow.is_built_in_place ? 100000 : 2000,
                   .bytes_left = shadow.is_built_in_place ? (int64_t)4 << 30 : 256 << 20};
    if (!ww_folder_make(copy_of(&self, shadow.root), err) ||
        !ww_folder_make(copy_of(&self, shadow.folder), err) || !write_sources(&self, version, err))
        return false;
    link_neighbours(&self, shadow.root);
    link_neighbours(&self, shadow.folder);
    WW_PUSH(arena, &self.folders, shadow.root);
    if (!ww_path_within(shadow.root, shadow.folder))
        WW_PUSH(arena, &self.folders, shadow.folder);
    bool fine = true;
    for (size_t i = 0; i < self.folders.count && fine; i++) {
        DIR *listing = opendir(self.folders.items[i]);
        for (const struct dirent *entry; listing && fine && (entry = readdir(listing));) {
            const char *path = join(&self, self.folders.items[i], entry->d_name);
            fine = is_dots(entry->d_name) || copy_entry(&self, path) ||
                   ww_error_set(err, "cannot copy %s: %s", path, strerror(errno));
        }
        if (listing)
            closedir(listing);
    }
    return fine;
}

static bool configure_tree(ww_arena *arena, ww_shadow shadow, const char *folder, ww_error *err) {
    const char *path = ww_arena_printf(arena, "%s/CMakeCache.txt", folder);
    const char *cache = ww_file_read(arena, path, MAX_CACHE_BYTES, NULL, err);
    if (!cache)
        return false;
    cache = ww_shadow_redirect(arena, shadow, cache);
    ww_process_result result = {0};
    ww_command command = {.arguments = (const char *[]){"cmake", folder, NULL}};
    if (!strstr(cache, ww_arena_printf(arena, "CMAKE_CACHEFILE_DIR:INTERNAL=%s\n", folder)))
        return true;
    return unlink(path) == 0 && ww_file_write(path, cache, strlen(cache), err) &&
           ww_process_run(arena, &command, &result, err) &&
           (!result.exit_status ||
            ww_error_set(err, "CMake cannot configure a copy of the project:\n%s", result.output));
}

static bool configure_under(ww_arena *arena, ww_shadow shadow, const char *folder, int depth,
                            ww_error *err) {
    enum { DEEPEST = 3 };
    if (ww_file_exists(ww_arena_printf(arena, "%s/CMakeCache.txt", folder)))
        return configure_tree(arena, shadow, folder, err);
    DIR *listing = depth < DEEPEST ? opendir(folder) : NULL;
    bool fine = true;
    for (const struct dirent *entry; listing && fine && (entry = readdir(listing));) {
        const char *path = ww_arena_printf(arena, "%s/%s", folder, entry->d_name);
        struct stat status;
        if (!is_dots(entry->d_name) && lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            fine = configure_under(arena, shadow, path, depth + 1, err);
    }
    if (listing)
        closedir(listing);
    return fine;
}

bool ww_shadow_configure(ww_arena *arena, ww_shadow shadow, ww_error *err) {
    return configure_under(arena, shadow, ww_arena_printf(arena, "%s%s", shadow.tree, shadow.root),
                           0, err);
}

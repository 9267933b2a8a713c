/* Files through plain descriptors, all close-on-exec, since another thread of the program that we
 * are a guest in may start a process at any time. */
#include "base/file.h"

#include "base/draft.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reads to the end, since pipes and /proc do not know their size. Returns an errno value. */
static int read_to_end(int descriptor, size_t limit_bytes, ww_text *text) {
    struct stat status;
    if (fstat(descriptor, &status) == 0 && (size_t)status.st_size > limit_bytes)
        return S_ISDIR(status.st_mode) ? EISDIR : EFBIG;
    for (;;) {
        char buffer[1 << 14];
        ssize_t count = read(descriptor, buffer, sizeof buffer);
        if (count == 0)
            return 0;
        if (count < 0 && errno != EINTR)
            return errno;
        if (count > 0)
            ww_text_append(text, buffer, count);
        if (text->length > limit_bytes)
            return EFBIG;
    }
}

char *ww_file_read(ww_arena *arena, const char *path, size_t limit_bytes, size_t *size_bytes,
                   ww_error *err) {
    ww_text text = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    int failure = descriptor < 0 ? errno : read_to_end(descriptor, limit_bytes, &text);
    if (descriptor >= 0)
        close(descriptor);
    if (failure == EFBIG)
        ww_error_set(err, "cannot read %s: it is over the limit of %zu bytes", path, limit_bytes);
    else if (failure)
        ww_error_set(err, "cannot read %s: %s", path, strerror(failure));
    else if (size_bytes)
        *size_bytes = text.length;
    char *contents = failure ? NULL : ww_arena_strndup(arena, text.bytes, text.length);
    ww_text_release(&text);
    return contents;
}

bool ww_write_all(int descriptor, const void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        ssize_t count = write(descriptor, (const char *)bytes + done, size_bytes - done);
        if (count < 0 && errno != EINTR)
            return false;
        if (count > 0)
            done += count;
    }
    return true;
}

bool ww_file_may_have(uint64_t size_bytes) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size_bytes <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

static bool write_in_place(const char *path, const void *bytes, size_t size_bytes, ww_error *err) {
    int descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    bool written = (descriptor >= 0 && ww_write_all(descriptor, bytes, size_bytes)) ||
                   ww_error_set(err, "cannot write %s: %s", path, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return written;
}

bool ww_file_is_stream(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 &&
           (!S_ISREG(status.st_mode) || ww_starts_with(path, "/dev/std") ||
            ww_starts_with(path, "/dev/fd/"));
}

bool ww_file_write(const char *path, const void *bytes, size_t size_bytes, ww_error *err) {
    if (ww_file_is_stream(path))
        return write_in_place(path, bytes, size_bytes, err);
    ww_arena arena = {0};
    ww_draft draft;
    bool written = ww_draft_write(&arena, path, bytes, size_bytes, &draft, err) &&
                   ww_draft_commit(&draft, err);
    ww_arena_release(&arena);
    return written;
}

bool ww_file_exists(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool ww_folder_exists(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool ww_folder_make(const char *path, ww_error *err) {
    char prefix[PATH_MAX];
    size_t length = strlen(path);
    int failure = length < sizeof prefix ? 0 : ENAMETOOLONG;
    for (size_t end = 1; end <= length && !failure; end++) {
        if (end < length && path[end] != '/')
            continue;
        memcpy(prefix, path, end);
        prefix[end] = '\0';
        int cause = mkdir(prefix, 0777) == 0 ? 0 : errno;
        failure = cause && !ww_folder_exists(prefix) ? cause : 0;
    }
    return !failure || ww_error_set(err, "cannot make the folder %s: %s", path, strerror(failure));
}

const char *ww_temporary_folder(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

char *ww_folder_make_unique(ww_arena *arena, const char *parent, const char *stem, ww_error *err) {
    const char *resolved = ww_path_resolve(arena, parent);
    char *path = resolved ? ww_arena_printf(arena, "%s/%s" WW_UNIQUE_ENDING, resolved, stem) : NULL;
    if (path && mkdtemp(path))
        return path;
    ww_error_set(err, "cannot make a temporary folder in %s: %s", parent, strerror(errno));
    return NULL;
}

char *ww_folder_make_temporary(ww_arena *arena, ww_error *err) {
    return ww_folder_make_unique(arena, ww_temporary_folder(), "warpwise-", err);
}

int ww_folder_lock(const char *path) {
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0)
        TEMP_FAILURE_RETRY(flock(lock, LOCK_EX));
    return lock;
}

void ww_folder_unlock(int lock) {
    if (lock >= 0)
        close(lock);
}

static int open_up_folder(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)walk;
    if (kind == FTW_D || kind == FTW_DNR)
        chmod(path, S_IRWXU);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

/* A build may have left folders that cannot be written. */
bool ww_folder_remove(const char *path) {
    enum { OPEN_FOLDERS = 1, TRIES = 3 };
    for (int i = 0; i < TRIES; i++) {
        nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
        if (access(path, F_OK) != 0)
            return true;
        nftw(path, open_up_folder, OPEN_FOLDERS, FTW_PHYS);
    }
    return false;
}

char *ww_cache_path(ww_arena *arena, const char *name) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache == '/')
        return ww_arena_printf(arena, "%s/warpwise/%s", cache, name);
    return home && *home == '/' ? ww_arena_printf(arena, "%s/.cache/warpwise/%s", home, name)
                                : NULL;
}

char *ww_cache_folder(ww_arena *arena, const char *name) {
    char *path = ww_cache_path(arena, name);
    ww_error ignored;
    return path && ww_folder_make(path, &ignored) && access(path, W_OK) == 0 ? path : NULL;
}

const char *ww_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool ww_path_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

char *ww_path_folder(ww_arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ww_arena_strdup(arena, ".");
    return ww_arena_strndup(arena, path, slash == path ? 1 : (size_t)(slash - path));
}

char *ww_path_resolve(ww_arena *arena, const char *path) {
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? ww_arena_strdup(arena, resolved) : NULL;
}

/* Where the file system allows, a draft has no name until the moment that it is renamed, so a
 * process that is killed leaves nothing behind. */
#include "base/draft.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_DESCRIPTORS "/proc/self/fd"

static bool fail(ww_draft *draft, ww_error *err) {
    ww_error_set(err, "cannot write %s: %s", draft->path, strerror(errno));
    ww_draft_discard(draft);
    return false;
}

static bool open_draft(ww_draft *draft, const char *folder) {
    if (access(OWN_DESCRIPTORS, X_OK) == 0)
        draft->descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (draft->descriptor < 0) {
        draft->descriptor = open(draft->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
        draft->has_name = draft->descriptor >= 0;
    }
    return draft->descriptor >= 0;
}

/* Processes in other containers, or on other machines, may have our number. */
bool ww_draft_write(ww_arena *arena, const char *path, const void *bytes, size_t size_bytes,
                    ww_draft *draft, ww_error *err) {
    const char *target = ww_path_resolve(arena, path) ?: path;
    const char *folder = ww_path_folder(arena, target);
    char *name =
        ww_arena_printf(arena, "%s/.warpwise-%d-%" PRIx64, folder, (int)gettid(), ww_clock_ns());
    *draft = (ww_draft){path, target, name, .descriptor = -1};
    if (!ww_file_may_have(size_bytes) || !open_draft(draft, folder))
        return fail(draft, err);
    struct stat old;
    if (stat(target, &old) == 0) {
        (void)!fchown(draft->descriptor, old.st_uid, old.st_gid);
        fchmod(draft->descriptor, old.st_mode & ALLPERMS);
    }
    return ww_write_all(draft->descriptor, bytes, size_bytes) || fail(draft, err);
}

bool ww_draft_commit(ww_draft *draft, ww_error *err) {
    char link[sizeof OWN_DESCRIPTORS + 16];
    (void)snprintf(link, sizeof link, OWN_DESCRIPTORS "/%d", draft->descriptor);
    if (!draft->has_name && linkat(AT_FDCWD, link, AT_FDCWD, draft->name, AT_SYMLINK_FOLLOW) != 0)
        return fail(draft, err);
    draft->has_name = true;
    /* A network's file system may tell of a full disk only now. */
    bool closed = close(draft->descriptor) == 0;
    draft->descriptor = -1;
    if (!closed || rename(draft->name, draft->target) != 0)
        return fail(draft, err);
    draft->has_name = false;
    return true;
}

void ww_draft_discard(ww_draft *draft) {
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->has_name)
        unlink(draft->name);
    draft->descriptor = -1;
    draft->has_name = false;
}

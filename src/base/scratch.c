/* A folder is locked for as long as its maker lives, so one that can be locked is abandoned. Locks
 * on folders do not cross a network, hence the machine's mark in each name. */
#include "base/scratch.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#define CACHE_NAME "drafts"

static const char *own_stem(ww_arena *arena) {
    struct utsname machine = {0};
    uname(&machine);
    return ww_arena_printf(arena, "warpwise-%08x-",
                           (unsigned)ww_hash(machine.nodename, strlen(machine.nodename)));
}

static const char *place_for_programs(ww_arena *arena) {
    struct statvfs disk;
    const char *usual = ww_temporary_folder();
    bool runs_none = statvfs(usual, &disk) == 0 && disk.f_flag & ST_NOEXEC;
    return (runs_none ? ww_cache_folder(arena, CACHE_NAME) : NULL) ?: usual;
}

bool ww_scratch_create(ww_arena *arena, ww_scratch_place place, ww_scratch *scratch,
                       ww_error *err) {
    const char *parent = place == WW_SCRATCH_IN_CACHE ? ww_cache_folder(arena, CACHE_NAME)
                                                      : place_for_programs(arena);
    *scratch = (ww_scratch){0};
    if (!parent)
        return ww_error_set(err, WW_NO_CACHE);
    while ((scratch->path = ww_folder_make_unique(arena, parent, own_stem(arena), err))) {
        scratch->lock = ww_folder_lock(scratch->path);
        /* Another command's sweep may have come before the lock. */
        if (ww_folder_exists(scratch->path))
            return true;
        ww_folder_unlock(scratch->lock);
    }
    return ww_error_set(err, "%s; %s names another place", ww_arena_strdup(arena, err->message),
                        place == WW_SCRATCH_IN_CACHE ? "XDG_CACHE_HOME" : "TMPDIR");
}

void ww_scratch_destroy(ww_scratch *scratch) {
    if (!scratch->path)
        return;
    /* The lock may have taken the last descriptor. */
    ww_folder_unlock(scratch->lock);
    ww_folder_remove(scratch->path);
    scratch->path = NULL;
}

static void remove_if_abandoned(const char *path) {
    struct stat status;
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock < 0)
        return;
    if (fstat(lock, &status) == 0 && status.st_uid == geteuid() &&
        flock(lock, LOCK_EX | LOCK_NB) == 0)
        ww_folder_remove(path);
    close(lock);
}

static void sweep(ww_arena *arena, const char *parent) {
    const char *stem = own_stem(arena);
    DIR *listing = parent ? opendir(parent) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (ww_starts_with(entry->d_name, stem) &&
            strlen(entry->d_name) == strlen(stem) + strlen(WW_UNIQUE_ENDING))
            remove_if_abandoned(ww_arena_printf(arena, "%s/%s", parent, entry->d_name));
    closedir(listing);
}

void ww_scratch_sweep(void) {
    ww_arena arena = {0};
    sweep(&arena, ww_temporary_folder());
    sweep(&arena, ww_cache_path(&arena, CACHE_NAME));
    ww_arena_release(&arena);
}

/* Whole files and folder trees. Every error names the path and the cause. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>

/* Returns the contents with a NUL after them, or NULL when the file cannot be read or is longer
 * than the limit. `size_bytes` may be NULL. */
char *ww_file_read(ww_arena *arena, const char *path, size_t limit_bytes, size_t *size_bytes,
                   ww_error *err);
/* Replaces the file in one step: readers see the old contents or the new, never a part. A link is
 * followed, and a stream is written in place. */
bool ww_file_write(const char *path, const void *bytes, size_t size_bytes, ww_error *err);
/* A pipe, a device or /dev/stdout. */
bool ww_file_is_stream(const char *path);
/* False, with errno set, when `ulimit -f` is lower: to write past that would raise a signal. */
bool ww_file_may_have(uint64_t size_bytes);
/* Writes everything, through short writes and signals. On failure errno says why. */
bool ww_write_all(int descriptor, const void *bytes, size_t size_bytes);

/* True for a regular file, or a link to one. */
bool ww_file_exists(const char *path);
bool ww_folder_exists(const char *path);

/* Makes the folder and any parents that are missing. */
bool ww_folder_make(const char *path, ww_error *err);
#define WW_UNIQUE_ENDING "XXXXXX"
/* Makes a new private folder, named by the stem and that many more characters. Returns its absolute
 * path, or NULL. A command's own come from base/scratch.h. */
char *ww_folder_make_unique(ww_arena *arena, const char *parent, const char *stem, ww_error *err);
/* $TMPDIR or /tmp, and a new folder there. */
const char *ww_temporary_folder(void);
char *ww_folder_make_temporary(ww_arena *arena, ww_error *err);
/* Removes the folder and all that is in it, without following links. */
bool ww_folder_remove(const char *path);
/* Waits until no other process of this machine has locked it. Where that cannot be done, nothing is
 * locked. The lock ends with this process and its forks. */
int ww_folder_lock(const char *path);
void ww_folder_unlock(int lock);

#define WW_NO_CACHE "there is no cache folder that can be written: set XDG_CACHE_HOME"
/* $XDG_CACHE_HOME/warpwise/NAME, by default under ~/.cache; NULL when the user has no home. */
char *ww_cache_path(ww_arena *arena, const char *name);
/* Makes that folder. NULL when it cannot be written. */
char *ww_cache_folder(ww_arena *arena, const char *name);

/* What follows the last slash. */
const char *ww_path_name(const char *path);
/* Whether the name ends with the extension, such as ".cu", in either case. */
bool ww_path_has_extension(const char *path, const char *extension);
/* What precedes the last slash: "." when there is none. */
char *ww_path_folder(ww_arena *arena, const char *path);
/* The absolute path with links resolved, or NULL when there is no such file. */
char *ww_path_resolve(ww_arena *arena, const char *path);

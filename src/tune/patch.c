/* `diff` makes the hunks, from the bytes as they are. */
#include "tune/patch.h"

#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool write_hunks(ww_arena *arena, const ww_cu_file *was, const ww_cu_file *now,
                        const char *scratch, ww_text *patch, ww_error *err) {
    const char *old = ww_arena_printf(arena, "%s/old", scratch),
               *new = ww_arena_printf(arena, "%s/new", scratch);
    ww_command command = {(const char *[]){"diff", "-a", "-u", old, new, NULL},
                          .variables = (const char *[]){"LC_ALL=C", NULL}};
    ww_process_result result = {0};
    if (!ww_file_write(old, was->bytes, was->size_bytes, err) ||
        !ww_file_write(new, now->bytes, now->size_bytes, err) ||
        !ww_process_run(arena, &command, &result, err))
        return false;
    const char *hunks = strstr(result.output, "\n@@");
    if (!hunks)
        return ww_error_set(err, "diff could not compare the versions of %s: %s", was->name,
                            result.output);
    /* A tab marks the end of a name that has blanks in it. */
    const char *end = strchr(was->name, ' ') ? "\t" : "";
    ww_text_printf(patch, "--- a/%s%s\n+++ b/%s%s", was->name, end, was->name, end);
    ww_text_append(patch, hunks, result.output + result.output_bytes - hunks);
    return true;
}

bool ww_patch_write(ww_arena *arena, ww_version before, ww_version after, const char *scratch,
                    ww_text *patch, ww_error *err) {
    for (size_t i = 0; i < before.count; i++)
        if (ww_versions_differ_in(before, after, i) &&
            !write_hunks(arena, before.items[i], after.items[i], scratch, patch, err))
            return false;
    return true;
}

static bool is_as_it_was(ww_arena *arena, const ww_cu_file *file) {
    ww_error ignored;
    size_t size_bytes;
    const char *bytes = ww_file_read(arena, file->path, file->size_bytes, &size_bytes, &ignored);
    return bytes && size_bytes == file->size_bytes && memcmp(bytes, file->bytes, size_bytes) == 0;
}

static bool write_file(const ww_cu_file *file, ww_error *err) {
    return ww_file_write(file->path, file->bytes, file->size_bytes, err);
}

/* A file that is not edited counts too: the edits were checked against it. */
bool ww_patch_apply(ww_arena *arena, ww_version before, ww_version after, ww_error *err) {
    for (size_t i = 0; i < before.count; i++) {
        const ww_cu_file *file = before.items[i];
        if (!is_as_it_was(arena, file))
            return ww_error_set(err, "%s changed while it was being tuned, so no file was written",
                                file->name ? file->name : file->path);
        if (ww_versions_differ_in(before, after, i) && access(file->path, W_OK) != 0)
            return ww_error_set(err, "cannot write %s: %s; no file was written", file->name,
                                strerror(errno));
    }
    for (size_t i = 0; i < before.count; i++) {
        if (!ww_versions_differ_in(before, after, i) || write_file(after.items[i], err))
            continue;
        ww_error ignored;
        while (i-- > 0)
            if (ww_versions_differ_in(before, after, i))
                write_file(before.items[i], &ignored);
        return false;
    }
    return true;
}

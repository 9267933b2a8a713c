/* `diff` makes the hunks, from the bytes as they are. */
#include "tune/patch.h"

#include "base/draft.h"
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

static bool is_on_disk(ww_arena *arena, const ww_cu_file *file) {
    ww_error ignored;
    size_t size_bytes;
    const char *bytes = ww_file_read(arena, file->path, file->size_bytes, &size_bytes, &ignored);
    return bytes && size_bytes == file->size_bytes && memcmp(bytes, file->bytes, size_bytes) == 0;
}

/* The first that is not, or NULL. */
static const ww_cu_file *changed_on_disk(ww_arena *arena, ww_version version) {
    for (size_t i = 0; i < version.count; i++)
        if (!is_on_disk(arena, version.items[i]))
            return version.items[i];
    return NULL;
}

static bool write_draft(ww_arena *arena, const ww_cu_file *file, ww_draft *draft, ww_error *err) {
    if (access(file->path, W_OK) != 0)
        return ww_error_set(err, "cannot write %s: %s", file->name, strerror(errno));
    return ww_draft_write(arena, file->path, file->bytes, file->size_bytes, draft, err) &&
           (fsync(draft->descriptor) == 0 || errno == EINVAL ||
            ww_error_set(err, "cannot write %s: %s", file->name, strerror(errno)));
}

/* No file is replaced until all are on the disk. */
static bool write_all(ww_arena *arena, ww_version before, ww_version after, ww_error *err) {
    ww_draft *drafts = WW_NEW(arena, ww_draft, before.count);
    ww_error ignored;
    bool fine = true;
    size_t done = 0;
    for (size_t i = 0; i < before.count && fine; i++)
        fine = !ww_versions_differ_in(before, after, i) ||
               write_draft(arena, after.items[i], &drafts[i], err);
    while (fine && done < before.count)
        done += fine = !drafts[done].path || ww_draft_commit(&drafts[done], err);
    for (size_t i = 0; i < before.count && !fine; i++) {
        const ww_cu_file *file = before.items[i];
        if (drafts[i].path && i < done)
            ww_file_write(file->path, file->bytes, file->size_bytes, &ignored);
        else if (drafts[i].path)
            ww_draft_discard(&drafts[i]);
    }
    return fine || ww_error_context(err, "no file was written");
}

/* A file that is not edited counts too: the edits were checked against it. Another tuner may have
 * just made the same ones. */
bool ww_patch_apply(ww_arena *arena, const char *root, ww_version before, ww_version after,
                    ww_error *err) {
    int lock = ww_folder_lock(root);
    const ww_cu_file *changed = changed_on_disk(arena, before);
    bool applied =
        !changed
            ? write_all(arena, before, after, err)
            : !changed_on_disk(arena, after) ||
                  ww_error_set(err, "%s changed while it was being tuned, so no file was written",
                               changed->name ?: changed->path);
    ww_folder_unlock(lock);
    return applied;
}

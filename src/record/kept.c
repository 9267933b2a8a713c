/* Processes on different machines may have one number, so a kept record is also named after the
 * command's own folder, which the shared file system has made unique. */
#include "record/kept.h"

#include "base/file.h"
#include "base/text.h"
#include "base/vec.h"
#include "record/losses.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The script of a batch job has SLURM_PROCID too, but is in no step. */
int32_t ww_own_rank(void) {
    static const char *const NAMES[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    bool is_batch_script =
        getenv("SLURM_JOB_ID") && !getenv("SLURM_STEP_ID") && getenv("SLURM_SUBMIT_DIR");
    for (size_t i = 0; i < WW_COUNT_OF(NAMES) - is_batch_script; i++) {
        const char *text = getenv(NAMES[i]);
        int64_t rank;
        if (text && ww_parse_integer(text, 0, INT32_MAX, &rank))
            return (int32_t)rank;
    }
    return -1;
}

const char *ww_kept_begin(ww_arena *arena, const char *folder, ww_error *err) {
    if (!ww_folder_make(folder, err))
        return NULL;
    char *own = ww_arena_printf(arena, "%s/" WW_RUNNING_PREFIX "XXXXXX",
                                ww_path_resolve(arena, folder) ?: folder);
    if (mkdtemp(own))
        return own;
    ww_error_set(err, "cannot write records in %s: %s", folder, strerror(errno));
    return NULL;
}

static bool finish(const char *path, const ww_record_process *ending) {
    enum { FIRST = offsetof(ww_record_process, has_ended), BYTES = sizeof *ending - FIRST };
    mode_t mask = umask(0);
    umask(mask);
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool written = pwrite(file, (const char *)ending + FIRST, BYTES,
                          sizeof(ww_record_header) + sizeof(ww_entry_header) + FIRST) == BYTES;
    (void)fchmod(file, 0666 & ~mask);
    return close(file) == 0 && written;
}

bool ww_kept_end(ww_arena *arena, const char *own, const ww_record_process *ending, size_t *count,
                 ww_error *err) {
    const char *folder = ww_path_folder(arena, own);
    const char *rank = ww_own_rank() < 0 ? "" : ww_arena_printf(arena, "rank%d-", ww_own_rank());
    struct dirent **names = NULL;
    int name_count = scandir(own, &names, NULL, alphasort);
    bool kept = name_count >= 0 || ww_error_set(err, "cannot read %s: %s", own, strerror(errno));
    *count = 0;
    for (int i = 0; i < name_count; i++) {
        const char *name = names[i]->d_name, *path = ww_arena_printf(arena, "%s/%s", own, name);
        const char *to = ww_arena_printf(arena, "%s/%s%s-%s", folder, rank,
                                         ww_path_name(own) + strlen(WW_RUNNING_PREFIX), name);
        *count += ww_ends_with(name, WW_RECORD_SUFFIX);
        if (ww_ends_with(name, WW_RECORD_SUFFIX) &&
            (!finish(path, ending) || rename(path, to) != 0))
            kept = ww_error_set(err, "cannot keep the record %s: %s", path, strerror(errno));
        if (ww_ends_with(name, WW_LOSS_SUFFIX))
            (void)rename(path, to);
        free(names[i]);
    }
    free((void *)names);
    if (kept)
        ww_folder_remove(own);
    return kept;
}

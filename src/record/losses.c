/* A loss is an empty file among the records, whose name is PID-KIND-CAUSE.loss. */
#include "record/losses.h"

#include "base/file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void ww_loss_leave(const char *record_folder, ww_loss_kind kind, int cause) {
    char path[PATH_MAX];
    if (record_folder && snprintf(path, sizeof path, "%s/%d-%u-%d" WW_LOSS_SUFFIX, record_folder,
                                  getpid(), kind, cause) < PATH_MAX)
        mknod(path, S_IFREG | 0666, 0);
}

/* A kept one has more in front. */
const char *ww_loss_say(ww_arena *arena, const char *path) {
    enum { CAUSE, KIND, PID, FIELDS };
    long fields[FIELDS] = {0};
    char *rest = ww_arena_strdup(arena, ww_path_name(path));
    for (int i = 0; i < FIELDS; i++) {
        char *dash = strrchr(rest, '-');
        fields[i] = strtol(dash ? dash + 1 : rest, NULL, 10);
        *(dash ?: rest) = '\0';
    }
    if (fields[KIND] == WW_LOST_MEMORY)
        return ww_arena_printf(arena,
                               "warpwise ran out of memory in process %ld: give it a smaller input "
                               "or fewer --threads, or use --no-checks",
                               fields[PID]);
    return ww_arena_printf(arena, "process %ld could not write its %s: %s", fields[PID],
                           fields[KIND] == WW_LOST_RESULTS ? "results" : "record",
                           strerror((int)fields[CAUSE]));
}

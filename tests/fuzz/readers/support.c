/* Files for the readers that take a path. */
#include "support.h"

#include "base/file.h"
#include "base/process.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static void remove_folder(void) {
    ww_folder_remove(fuzz_folder());
}

const char *fuzz_folder(void) {
    static ww_arena arena;
    static const char *folder;
    ww_error err;
    if (!folder && (folder = ww_folder_make_temporary(&arena, &err)))
        atexit(remove_folder);
    assert(folder);
    return folder;
}

const char *fuzz_file(const char *name, const void *bytes, size_t size_bytes) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", fuzz_folder(), name);
    ww_error err;
    if (!ww_file_write(path, bytes, size_bytes, &err))
        abort();
    return path;
}

void fuzz_touch(ww_bytes bytes) {
    static volatile uint8_t sum;
    if (bytes.size)
        sum = sum + bytes.data[0] + bytes.data[bytes.size - 1];
}

/* The linker sends ww_process_run here: no input starts a program. */
bool __wrap_ww_process_run(ww_arena *arena, const ww_command *command, ww_process_result *result,
                           ww_error *err) {
    (void)arena, (void)command, (void)result;
    return ww_error_set(err, "no program is run while fuzzing");
}

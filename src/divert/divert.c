/* Loaded into every process of a project's build. One that turns out to be nvcc becomes the
 * warpwise command before it has done anything; the others are left alone. */
#include "divert/divert.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static int is_ours(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return strcmp(name, "nvcc") == 0 || strcmp(name, WW_QUERY_TOOL) == 0;
}

/* A toolkit may be made of links, and nvcc finds its parts by the path that it was called by. The C
 * library gives a constructor the arguments of `main`. */
__attribute__((constructor)) static void divert(int count, char **arguments) {
    char own[PATH_MAX] = {0}, *command = getenv(WW_DIVERT_VARIABLE);
    char *called = (char *)getauxval(AT_EXECFN);
    if (!command || readlink("/proc/self/exe", own, sizeof own - 1) <= 0 || !is_ours(own))
        return;
    char **words = (char **)calloc(count + 3, sizeof *words);
    if (!words)
        return;
    words[0] = command;
    words[1] = WW_DIVERT_COMMAND;
    words[2] = called && is_ours(called) ? called : own;
    for (int i = 1; i < count; i++)
        words[i + 2] = arguments[i];
    execv(command, words);
    free((void *)words);
}

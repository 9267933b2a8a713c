/* They are found by their parents, in /proc. That is slow, and is needed only when one is left. */
#include "cli/family.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/signals.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_STAT_BYTES = 4096, KILLING_SECONDS = 5 };
static const double LOOK_EVERY_SECONDS = 0.05;

void ww_family_adopt_orphans(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
static bool read_process(ww_arena *arena, const char *number, ww_relative *found) {
    ww_error ignored;
    char *text = ww_file_read(arena, ww_arena_printf(arena, "/proc/%s/stat", number),
                              MAX_STAT_BYTES, NULL, &ignored);
    char *start = text ? strchr(text, '(') : NULL, *end = start ? strrchr(start, ')') : NULL;
    if (!end || strlen(end) < sizeof ") S 1")
        return false;
    *end = '\0';
    *found = (ww_relative){(pid_t)strtol(text, NULL, 10),
                           (pid_t)strtol(end + strlen(") S"), NULL, 10), start + 1};
    return true;
}

/* A /proc of another namespace has other numbers for the same processes. */
static ww_family every_process(ww_arena *arena) {
    ww_family all = {0};
    ww_relative each;
    DIR *listing =
        read_process(arena, "self", &each) && each.pid == getpid() ? opendir("/proc") : NULL;
    if (!listing)
        return all;
    int64_t ignored;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (ww_parse_integer(entry->d_name, 1, INT32_MAX, &ignored) &&
            read_process(arena, entry->d_name, &each))
            WW_PUSH(arena, &all, each);
    closedir(listing);
    return all;
}

ww_family ww_family_list(ww_arena *arena) {
    ww_family all = every_process(arena), family = {0};
    for (size_t next = 0; next <= family.count && family.count < all.count; next++) {
        pid_t parent = next ? family.items[next - 1].pid : getpid();
        for (size_t i = 0; i < all.count; i++)
            if (all.items[i].parent == parent)
                WW_PUSH(arena, &family, all.items[i]);
    }
    return family;
}

void ww_family_signal(int number) {
    ww_arena arena = {0};
    ww_family family = ww_family_list(&arena);
    for (size_t i = 0; i < family.count; i++)
        kill(family.items[i].pid, number);
    ww_arena_release(&arena);
}

bool ww_family_reap(pid_t child, int *status) {
    bool has_ended = false;
    int each;
    for (pid_t reaped; (reaped = waitpid(-1, &each, WNOHANG | __WALL)) > 0;)
        if (reaped == child) {
            *status = each;
            has_ended = true;
        }
    return has_ended;
}

bool ww_family_remains(void) {
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        continue;
    return reaped == 0;
}

/* One may start another as it is being killed; and one of another user's cannot be. */
void ww_family_end(double patience_seconds) {
    uint64_t start_ns = ww_clock_ns();
    if (ww_family_remains())
        ww_family_signal(SIGTERM);
    while (ww_family_remains() && ww_seconds_since(start_ns) < patience_seconds + KILLING_SECONDS) {
        if (ww_seconds_since(start_ns) >= patience_seconds)
            ww_family_signal(SIGKILL);
        ww_signals_take(LOOK_EVERY_SECONDS);
    }
}

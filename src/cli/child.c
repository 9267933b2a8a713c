/* Signals from the terminal have reached the program already; those sent to us by a process are
 * passed on. */
#include "cli/child.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/family.h"
#include "cli/signals.h"
#include "record/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WIND_UP_SECONDS = 3, DYING_SECONDS = 3, LINGERING_SECONDS = 3 };

typedef struct {
    ww_arena *arena;
    const ww_child *child;
    pid_t pid;
    uint64_t start_ns;
    int status;
    ww_signal last;
    uint64_t last_ns;
    ww_child_end end;
} watch;

/* One that is sent to our whole group comes twice: directly, and through the keeper. */
static bool is_echo(watch *self, ww_signal taken) {
    ww_signal last = self->last;
    bool echoes = taken.number == last.number && taken.sender == last.sender &&
                  taken.is_relayed != last.is_relayed && ww_seconds_since(self->last_ns) < 1;
    self->last = echoes ? (ww_signal){0} : taken;
    self->last_ns = ww_clock_ns();
    return echoes;
}

static ww_signal take_signal(watch *self, double seconds) {
    ww_signal taken = ww_signals_take(seconds);
    if (taken.is_sent && (taken.sender == self->pid || is_echo(self, taken)))
        return (ww_signal){0};
    if (ww_signal_asks_to_stop(taken.number))
        self->end.interruption = taken.number;
    return taken;
}

/* False when it is still running after that long. */
static bool await_program(watch *self, double seconds) {
    for (uint64_t start_ns = ww_clock_ns(); !ww_family_reap(self->pid, &self->status);) {
        if (ww_seconds_since(start_ns) >= seconds)
            return false;
        ww_signal taken = take_signal(self, seconds - ww_seconds_since(start_ns));
        if (taken.is_sent)
            kill(self->pid, taken.number);
    }
    return true;
}

/* A record's name begins with its process's number. */
static bool holds_record(const char *folder, const char *start) {
    DIR *listing = folder ? opendir(folder) : NULL;
    const struct dirent *entry = NULL;
    while (listing && (entry = readdir(listing)) &&
           !(ww_starts_with(entry->d_name, start) && ww_ends_with(entry->d_name, WW_RECORD_SUFFIX)))
        continue;
    bool found = entry != NULL;
    if (listing)
        closedir(listing);
    return found;
}

static void await_within_limit(watch *self) {
    self->end.was_late =
        !await_program(self, self->child->limit_seconds ?: INFINITY) &&
        !(holds_record(self->child->record_folder, "") && await_program(self, WIND_UP_SECONDS));
    if (self->end.was_late) {
        ww_family_signal(SIGTERM);
        if (!await_program(self, DYING_SECONDS)) {
            kill(self->pid, SIGKILL);
            await_program(self, INFINITY);
        }
    }
    self->end.exit_status = WIFEXITED(self->status) ? WEXITSTATUS(self->status) : 0;
    self->end.signal = WIFSIGNALED(self->status) ? WTERMSIG(self->status) : 0;
}

static void note_strays(watch *self) {
    ww_family family = ww_family_remains() ? ww_family_list(self->arena) : (ww_family){0};
    self->end.strays =
        family.count ? ww_arena_printf(self->arena, "`%s`", family.items[0].name) : NULL;
    if (family.count > 1)
        self->end.strays =
            ww_arena_printf(self->arena, "%s and %zu more", self->end.strays, family.count - 1);
    self->end.strays_used_cuda = false;
    for (size_t i = 0; i < family.count; i++)
        self->end.strays_used_cuda |= holds_record(
            self->child->record_folder, ww_arena_printf(self->arena, "%d-", family.items[i].pid));
}

/* A time limit is the user's word that those that use CUDA may take that long. */
static void await_strays(watch *self) {
    do {
        uint64_t start_ns = ww_clock_ns();
        while (ww_family_remains() && !self->end.interruption &&
               ww_seconds_since(start_ns) < LINGERING_SECONDS)
            take_signal(self, LINGERING_SECONDS - ww_seconds_since(start_ns));
        note_strays(self);
    } while (self->end.strays_used_cuda && !self->end.interruption &&
             ww_seconds_since(self->start_ns) < self->child->limit_seconds);
}

static void await_all(watch *self) {
    await_within_limit(self);
    bool was_stopped = self->end.was_late || self->end.interruption || self->end.signal;
    if (!was_stopped && self->child->record_folder)
        await_strays(self);
    if (was_stopped || self->child->record_folder)
        ww_family_end(DYING_SECONDS);
    self->end.interruption = self->end.interruption ?: ww_signals_pending_stop();
}

/* Why it could not start is written to a pipe, which closes when it does. */
static _Noreturn void become(const ww_child *child, int failures) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ww_signals_restore();
    execvpe(child->path, (char *const *)child->arguments, child->environment);
    int failure = errno;
    ww_write_all(failures, &failure, sizeof failure);
    _exit(1);
}

bool ww_child_run(ww_arena *arena, const ww_child *child, ww_child_end *end, ww_error *err) {
    int ends[2], failure = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return ww_error_set(err, "cannot run %s: %s", child->path, strerror(errno));
    ww_family_adopt_orphans();
    watch self = {arena, child, fork(), .start_ns = ww_clock_ns()};
    if (self.pid == 0)
        become(child, ends[1]);
    if (self.pid < 0)
        failure = errno;
    close(ends[1]);
    if (self.pid > 0) {
        if (read(ends[0], &failure, sizeof failure) != sizeof failure)
            failure = 0;
        await_all(&self);
    }
    close(ends[0]);
    *end = self.end;
    return !failure || ww_error_set(err, "cannot run %s: %s", child->path, strerror(failure));
}

/* The program writes to the same terminal, at any time. So the line takes the bottom row, and the
 * rows above it scroll by themselves; the cursor is always put back. A thread draws it, and also
 * gives the row back before Ctrl-Z stops us. */
#include "cli/progress.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "record/settings.h"
#include "rules/wording.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define MAKE_ROOM "\033D\033[A"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define SCROLL_ROWS_UP_TO "\033[1;%dr"
#define SCROLL_ALL_ROWS "\033[r"
#define CLEAR_ROW "\033[%d;1H\033[2K"

enum { QUIET_SECONDS = 2, MINUTE_SECONDS = 60, USUAL_ROWS = 24, USUAL_COLUMNS = 80, WAKE = SIGURG };

struct ww_progress {
    const char *path;
    double expected_seconds;
    uint64_t start_ns;
    sigset_t awaited, before;
    pthread_t thread;
    atomic_bool done;
    int row; /* that it has taken, or 0 */
};

static const char *say_seconds(ww_arena *arena, double seconds) {
    long whole = lround(seconds);
    return whole < 2L * MINUTE_SECONDS
               ? ww_arena_printf(arena, "%ld s", whole)
               : ww_arena_printf(arena, "%ld min", lround(seconds / MINUTE_SECONDS));
}

/* The emulator knows only of the work that is queued, so its figure is a floor. */
static const char *say_estimate(ww_arena *arena, double queued_seconds, double as_before_seconds) {
    if (as_before_seconds >= 1 && as_before_seconds >= queued_seconds)
        return ww_arena_printf(arena, ", about %s left", say_seconds(arena, as_before_seconds));
    if (queued_seconds >= 1)
        return ww_arena_printf(arena, ", %s or more left", say_seconds(arena, queued_seconds));
    return "";
}

static const char *say_progress(ww_arena *arena, const ww_progress *self, double seconds) {
    ww_progress_note note = {0};
    ww_error ignored;
    size_t size_bytes = 0;
    const char *bytes = ww_file_read(arena, self->path, sizeof note, &size_bytes, &ignored);
    if (bytes && size_bytes == sizeof note)
        memcpy(&note, bytes, sizeof note);
    const char *launches = ww_say_count(arena, note.ended_launches, "launch");
    return ww_arena_printf(arena, "warpwise: %s%s%s; Ctrl-C gives the report so far",
                           say_seconds(arena, seconds),
                           note.ended_launches ? ww_arena_printf(arena, ", %s", launches) : "",
                           say_estimate(arena, note.queue_ends - ww_calendar_seconds(),
                                        self->expected_seconds - seconds));
}

static void send(ww_text *text) {
    ww_write_all(STDERR_FILENO, text->bytes, text->length);
    ww_text_release(text);
}

static void erase(ww_progress *self) {
    ww_text text = {0};
    if (self->row)
        ww_text_printf(&text, SAVE_CURSOR SCROLL_ALL_ROWS CLEAR_ROW RESTORE_CURSOR, self->row);
    send(&text);
    self->row = 0;
}

static void draw(ww_progress *self) {
    double seconds = ww_seconds_since(self->start_ns);
    pid_t in_front = tcgetpgrp(STDERR_FILENO);
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    int rows = size.ws_row ?: USUAL_ROWS, columns = size.ws_col ?: USUAL_COLUMNS;
    if (rows != self->row)
        erase(self);
    if (seconds < QUIET_SECONDS || rows < 3 || (in_front > 0 && in_front != getpgrp()))
        return;
    ww_arena arena = {0};
    ww_text text = {0};
    ww_text_printf(&text, "%s" SAVE_CURSOR SCROLL_ROWS_UP_TO CLEAR_ROW "%.*s" RESTORE_CURSOR,
                   self->row ? "" : MAKE_ROOM, rows - 1, rows, columns - 1,
                   say_progress(&arena, self, seconds));
    send(&text);
    self->row = rows;
    ww_arena_release(&arena);
}

static void suspend(ww_progress *self) {
    erase(self);
    pthread_sigmask(SIG_UNBLOCK, &self->awaited, NULL);
    (void)raise(SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &self->awaited, NULL);
}

static void *keep_drawing(void *context) {
    ww_progress *self = context;
    while (!self->done) {
        draw(self);
        if (sigtimedwait(&self->awaited, NULL, &(struct timespec){.tv_sec = 1}) == SIGTSTP)
            suspend(self);
    }
    erase(self);
    return NULL;
}

static bool can_draw(void) {
    return isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

void ww_progress_clear_terminal(void) {
    static const char clear[] = SAVE_CURSOR SCROLL_ALL_ROWS RESTORE_CURSOR "\r\033[J";
    if (can_draw())
        ww_write_all(STDERR_FILENO, clear, sizeof clear - 1);
}

ww_progress *ww_progress_create(ww_arena *arena, const char *path, double expected_seconds) {
    if (!can_draw())
        return NULL;
    ww_progress *self = WW_NEW(arena, ww_progress, 1);
    *self = (ww_progress){path, expected_seconds, .start_ns = ww_clock_ns()};
    sigemptyset(&self->awaited);
    sigaddset(&self->awaited, SIGTSTP);
    sigaddset(&self->awaited, WAKE);
    /* The thread must take no signal that the main one is waiting for. */
    pthread_sigmask(SIG_BLOCK, &self->awaited, &self->before);
    if (pthread_create(&self->thread, NULL, keep_drawing, self) == 0)
        return self;
    pthread_sigmask(SIG_SETMASK, &self->before, NULL);
    return NULL;
}

void ww_progress_destroy(ww_progress *self) {
    if (!self)
        return;
    self->done = true;
    pthread_kill(self->thread, WAKE);
    pthread_join(self->thread, NULL);
    pthread_sigmask(SIG_SETMASK, &self->before, NULL);
}

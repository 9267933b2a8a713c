/* Each kind of setting has one function that reads its variable and one that writes it. */
#include "record/settings.h"

#include "base/bits.h"
#include "base/cpus.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>

static const char *read_text(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static unsigned read_count(const char *variable) {
    const char *value = read_text(variable);
    int64_t count;
    return value && ww_parse_integer(value, 0, UINT_MAX, &count) ? (unsigned)count : 0;
}

static bool read_flag(const char *variable) {
    return read_count(variable) != 0;
}

/* The ranks of an MPI job that run on one machine share its CPUs. */
static unsigned default_thread_count(void) {
    unsigned open_mpi = read_count("OMPI_COMM_WORLD_LOCAL_SIZE");
    unsigned ranks = open_mpi ? open_mpi : read_count("MPI_LOCALNRANKS");
    return ww_divide_up(ww_usable_cpu_count(), WW_MAX(ranks, 1));
}

ww_settings ww_settings_read(void) {
    ww_settings settings = {
#define WW_SETTING(kind, field, variable) .field = read_##kind(variable),
#include "record/settings.def"
    };
    unsigned threads = settings.thread_count ? settings.thread_count : default_thread_count();
    settings.thread_count = WW_MIN(threads, WW_MAX_WORKERS);
    settings.device_count = WW_MIN(WW_MAX(settings.device_count, 1), WW_MAX_DEVICES);
    return settings;
}

static const char *write_text(ww_arena *arena, const char *variable, const char *value) {
    return value ? ww_arena_printf(arena, "%s=%s", variable, value) : variable;
}

static const char *write_count(ww_arena *arena, const char *variable, unsigned value) {
    return value ? ww_arena_printf(arena, "%s=%u", variable, value) : variable;
}

static const char *write_flag(ww_arena *arena, const char *variable, bool value) {
    return write_count(arena, variable, value);
}

const char **ww_settings_variables(ww_arena *arena, const ww_settings *settings) {
    const char *changes[] = {
#define WW_SETTING(kind, field, variable) write_##kind(arena, variable, settings->field),
#include "record/settings.def"
        NULL};
    return ww_arena_copy(arena, changes, sizeof changes);
}

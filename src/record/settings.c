/* Each kind of setting has one function that reads its variable and one that writes it. */
#include "record/settings.h"

#include "base/bits.h"
#include "base/cpus.h"
#include "base/text.h"
#include "base/vec.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static ww_arena arena_of_copies;
static WW_VEC(const char *) copies;

static void copy_variables(void) {
    for (char **variable = environ; variable && *variable; variable++)
        if (ww_starts_with(*variable, "WARPWISE_"))
            WW_PUSH(&arena_of_copies, &copies, ww_arena_strdup(&arena_of_copies, *variable));
}

/* Another library's constructor may call CUDA before this one has run. */
__attribute__((constructor)) static void keep_variables(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, copy_variables);
}

const char *ww_settings_variable(const char *name) {
    keep_variables();
    for (size_t i = 0; i < copies.count; i++)
        if (ww_starts_with(copies.items[i], name) && copies.items[i][strlen(name)] == '=')
            return copies.items[i] + strlen(name) + 1;
    return getenv(name);
}

static const char *read_text(const char *variable) {
    const char *value = ww_settings_variable(variable);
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

/* Each takes addresses for its stack and its part of the heap. Most are left to the program. */
static uint64_t threads_within_limit(void) {
    enum { THREAD_BYTES = 72 << 20, PARTS = 8 };
    struct rlimit addresses = {.rlim_cur = RLIM_INFINITY}, data = addresses;
    getrlimit(RLIMIT_AS, &addresses);
    getrlimit(RLIMIT_DATA, &data);
    return WW_MAX(WW_MIN(addresses.rlim_cur, data.rlim_cur) / PARTS / THREAD_BYTES, 1);
}

/* The ranks of an MPI job that run on one machine share its CPUs. */
static unsigned default_thread_count(void) {
    unsigned open_mpi = read_count("OMPI_COMM_WORLD_LOCAL_SIZE");
    unsigned ranks = open_mpi ? open_mpi : read_count("MPI_LOCALNRANKS");
    uint64_t share = ww_divide_up(ww_usable_cpu_count(), WW_MAX(ranks, 1));
    return WW_MIN(share, threads_within_limit());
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

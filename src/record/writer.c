/* The file is mapped once at its greatest size and grown underneath, so entries never move. Its
 * blocks are allocated before they are touched, which turns a full disk into a truncated record and
 * not a signal. No descriptor is kept: the program may close all that it did not open itself. */
#include "record/writer.h"

#include "base/bits.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/map.h"
#include "record/kept.h"
#include "record/losses.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { GROWTH_BYTES = 64 * 1024 };

struct ww_record_writer {
    ww_arena arena;
    char *path;
    ww_record_header *file;
    size_t capacity_bytes, mapped_bytes;
    ww_record_process *process;
    ww_map strings;
};

static bool grow(ww_record_writer *writer, size_t needed_bytes) {
    if (needed_bytes <= writer->capacity_bytes)
        return true;
    size_t capacity = ww_round_up(needed_bytes + needed_bytes / 4, GROWTH_BYTES);
    errno = EFBIG;
    if (capacity > writer->mapped_bytes || !ww_file_may_have(capacity))
        return false;
    int descriptor = open(writer->path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    int failure = EINTR;
    while (failure == EINTR)
        failure = posix_fallocate(descriptor, (off_t)writer->capacity_bytes,
                                  (off_t)(capacity - writer->capacity_bytes));
    close(descriptor);
    errno = failure;
    if (!failure)
        writer->capacity_bytes = capacity;
    return !failure;
}

/* Under `ulimit -v`, it takes only a small part of the addresses. */
static size_t greatest_bytes(void) {
    enum { PARTS = 16 };
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    return WW_MIN(limit.rlim_cur / PARTS, WW_MAX_RECORD_BYTES);
}

static bool map_new_file(ww_record_writer *writer) {
    writer->mapped_bytes = greatest_bytes();
    int descriptor = mkostemps(writer->path, sizeof WW_RECORD_SUFFIX - 1, O_CLOEXEC);
    if (descriptor < 0)
        return false;
    void *mapping =
        mmap(NULL, writer->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (mapping == MAP_FAILED)
        return false;
    writer->file = mapping;
    return grow(writer, GROWTH_BYTES / 2);
}

static void describe_process(ww_record_writer *writer) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    ww_record_process process = {.start_ns = now.tv_sec * 1000000000ULL + now.tv_nsec,
                                 .pid = getpid(),
                                 .rank = ww_own_rank()};
    writer->process = ww_record_append(writer, WW_ENTRY_PROCESS, &process, 1);
    char path[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", path, sizeof path - 1) > 0)
        writer->process->program = ww_record_string(writer, path);
}

ww_record_writer *ww_record_writer_create(const char *directory, ww_error *err) {
    ww_record_writer *writer = ww_heap_alloc(sizeof *writer);
    writer->path =
        ww_arena_printf(&writer->arena, "%s/%d-XXXXXX" WW_RECORD_SUFFIX, directory, getpid());
    if (!map_new_file(writer)) {
        int cause = errno;
        ww_error_set(err, "cannot write a record in %s: %s", directory, strerror(cause));
        unlink(writer->path);
        ww_loss_leave(directory, WW_LOST_RECORD, cause);
        ww_record_writer_destroy(writer);
        return NULL;
    }
    *writer->file = (ww_record_header){.magic = WW_RECORD_MAGIC,
                                       .layout = ww_record_layout(),
                                       .base = (uintptr_t)writer->file,
                                       .length_bytes = sizeof *writer->file};
    describe_process(writer);
    return writer;
}

void ww_record_writer_destroy(ww_record_writer *writer) {
    if (writer->file)
        munmap(writer->file, writer->mapped_bytes);
    ww_arena_release(&writer->arena);
    free(writer);
}

ww_record_process *ww_record_writer_process(ww_record_writer *writer) {
    return writer->process;
}

size_t ww_record_writer_bytes(const ww_record_writer *writer) {
    return writer->file->length_bytes;
}

void *ww_record_append(ww_record_writer *writer, ww_entry_kind kind, const void *items,
                       size_t count) {
    ww_entry_header header = {kind, (uint32_t)count};
    size_t start = writer->file->length_bytes, end = start + ww_entry_bytes(header);
    if (writer->process && !writer->process->truncated && !grow(writer, end))
        writer->process->truncated = true;
    bool in_file = !writer->process || !writer->process->truncated;

    ww_entry_header *entry = in_file ? (void *)((char *)writer->file + start)
                                     : ww_arena_alloc(&writer->arena, end - start);
    *entry = header;
    if (items)
        memcpy(entry + 1, items, ww_entry_item_bytes(kind) * count);
    if (in_file)
        __atomic_store_n(&writer->file->length_bytes, end, __ATOMIC_RELEASE);
    return entry + 1;
}

const char *ww_record_string(ww_record_writer *writer, const char *text) {
    if (!text)
        return NULL;
    size_t size_bytes = strlen(text) + 1;
    char *stored = ww_map_get(&writer->strings, text, size_bytes);
    if (!stored) {
        stored = ww_record_append(writer, WW_ENTRY_STRING, text, size_bytes);
        ww_map_put(&writer->arena, &writer->strings, text, size_bytes, stored);
    }
    return stored;
}

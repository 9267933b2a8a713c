/* Three passes over a copy of the file: find the entries, check and move their pointers, and check
 * their values. A pointer that may be NULL and leads past the end becomes NULL: it was set in place
 * after the file was truncated, or while it was being read. */
#include "record/reader.h"

#include "base/bits.h"
#include "base/limits.h"
#include "record/values.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    ww_entry_kind owner;
    size_t offset;
    ww_entry_kind target;
    bool optional;
} link_field;

#define NEEDS(owner, type, field, target)                                                          \
    { WW_ENTRY_##owner, offsetof(ww_record_##type, field), WW_ENTRY_##target, false }
#define MAY_HAVE(owner, type, field, target)                                                       \
    { WW_ENTRY_##owner, offsetof(ww_record_##type, field), WW_ENTRY_##target, true }
#define BUFFER(owner, type, field)                                                                 \
    MAY_HAVE(owner, type, field.kind, STRING), MAY_HAVE(owner, type, field.name, STRING),          \
        MAY_HAVE(owner, type, field.origin, FRAME), MAY_HAVE(owner, type, field.freed_by, FRAME)

static const link_field LINKS[] = {
    MAY_HAVE(PROCESS, process, program, STRING),
    MAY_HAVE(PROCESS, process, gpu, STRING),
    NEEDS(PLACE, place, file, STRING),
    MAY_HAVE(PLACE, place, inlined_at, PLACE),
    NEEDS(INSTRUCTION, instruction, spelling, STRING),
    NEEDS(INSTRUCTION, instruction, pipe, STRING),
    NEEDS(INSTRUCTION, instruction, function, STRING),
    MAY_HAVE(INSTRUCTION, instruction, symbol, STRING),
    MAY_HAVE(INSTRUCTION, instruction, place, PLACE),
    NEEDS(SPILL, spill, file, STRING),
    NEEDS(KERNEL, kernel, name, STRING),
    MAY_HAVE(KERNEL, kernel, place, PLACE),
    MAY_HAVE(KERNEL, kernel, instructions, INSTRUCTION),
    MAY_HAVE(KERNEL, kernel, resources.why_unknown, STRING),
    MAY_HAVE(KERNEL, kernel, resources.spills, SPILL),
    MAY_HAVE(KERNEL, kernel, resources.trials, TRIAL),
    MAY_HAVE(TRIAL, trial, spills, SPILL),
    NEEDS(PROFILE, profile, kernel, KERNEL),
    NEEDS(PROFILE, profile, tallies, TALLY),
    NEEDS(SHAPE, shape, kernel, KERNEL),
    MAY_HAVE(SHAPE, shape, profile, PROFILE),
    MAY_HAVE(SHAPE, shape, origin, FRAME),
    MAY_HAVE(SHAPE, shape, why_unsampled, STRING),
    NEEDS(FRAME, frame, module, STRING),
    NEEDS(ACCESS, access, kernel, KERNEL),
    BUFFER(ACCESS, access, first.buffer),
    BUFFER(ACCESS, access, worst.buffer),
    NEEDS(TRAFFIC, traffic, profile, PROFILE),
    NEEDS(TRAFFIC, traffic, access, ACCESS),
    NEEDS(FAULT, fault, kernel, KERNEL),
    BUFFER(FAULT, fault, nearest),
    MAY_HAVE(FAULT, fault, origin, FRAME),
    NEEDS(FAILURE, failure, kernel, KERNEL),
    MAY_HAVE(FAILURE, failure, place, PLACE),
    MAY_HAVE(FAILURE, failure, origin, FRAME),
    MAY_HAVE(FAILURE, failure, message, STRING),
    NEEDS(CALL, call, function, STRING),
    MAY_HAVE(CALL, call, error, STRING),
    MAY_HAVE(CALL, call, origin, FRAME),
    MAY_HAVE(ACTIVITY, activity, function, STRING),
    MAY_HAVE(ACTIVITY, activity, origin, FRAME),
    MAY_HAVE(ACTIVITY, activity, range, RANGE),
    MAY_HAVE(TOUCH, touch, origin, FRAME),
    NEEDS(STEP, step, activity, ACTIVITY),
    MAY_HAVE(STEP, step, after, ACTIVITY),
    MAY_HAVE(STEP, step, shape, SHAPE),
    MAY_HAVE(STEP, step, touches, TOUCH),
    NEEDS(PROBLEM, problem, message, STRING),
    MAY_HAVE(PROBLEM, problem, origin, FRAME),
    NEEDS(MISTAKE, mistake, message, STRING),
    MAY_HAVE(MISTAKE, mistake, origin, FRAME),
    MAY_HAVE(MISTAKE, mistake, other, FRAME),
    MAY_HAVE(MISTAKE, mistake, place, PLACE),
    MAY_HAVE(MISTAKE, mistake, other_place, PLACE),
    BUFFER(MISTAKE, mistake, buffer),
    NEEDS(LIBRARY_WORK, library_work, library, STRING),
    NEEDS(LIBRARY_WORK, library_work, function, STRING),
    NEEDS(LIBRARY_WORK, library_work, shape, STRING),
    NEEDS(DECLARED, declared, name, STRING),
    NEEDS(RANGE, range, name, STRING),
    MAY_HAVE(RANGE, range, parent, RANGE),
};

typedef struct {
    ww_record_header header;
    char *bytes;
    uint64_t *starts; /* a bit for each 8 bytes: the items of an entry start here */
    /* When the log is left out: for each 8 bytes of the file, where the items that start there are
     * in the copy, or 0. Otherwise NULL. */
    uint32_t *moved;
    size_t moved_count;
    double log_ns;
} file_copy;

static bool is_log(uint32_t kind) {
    return kind == WW_ENTRY_STEP || kind == WW_ENTRY_TOUCH || kind == WW_ENTRY_ACTIVITY;
}

static bool is_entry(const ww_entry_header *entry, size_t room_bytes) {
    return room_bytes >= sizeof *entry && entry->kind < WW_ENTRY_KINDS && entry->count &&
           ww_entry_bytes(*entry) <= room_bytes;
}

static double rough_ns(const ww_record_step *step) {
    enum { CALL_NS = 4000, BYTES_PER_NS = 32 };
    return step->host_ns + step->gpu_ns + (double)step->count * CALL_NS +
           (double)step->bytes / BYTES_PER_NS;
}

/* Closes up the entries that are not the log's. What is no entry stays, to be found later. */
static void leave_out_log(file_copy *file, char *bytes) {
    size_t length = file->header.length_bytes, end = sizeof file->header, at = end;
    file->moved_count = length / 8;
    file->moved = calloc(file->moved_count + 1, sizeof *file->moved);
    if (!file->moved)
        ww_out_of_memory(length / 2);
    for (const ww_entry_header *entry; is_entry(entry = (const void *)(bytes + at), length - at);) {
        size_t size_bytes = ww_entry_bytes(*entry);
        if (entry->kind == WW_ENTRY_STEP)
            file->log_ns += rough_ns((const void *)(entry + 1));
        if (!is_log(entry->kind)) {
            file->moved[(at + sizeof *entry) / 8] = end + sizeof *entry;
            memmove(bytes + end, entry, size_bytes);
            end += size_bytes;
        }
        at += size_bytes;
    }
    memmove(bytes + end, bytes + at, length - at);
    file->header.length_bytes = end + length - at;
}

static bool load_open_file(ww_arena *arena, FILE *stream, bool with_log, file_copy *file,
                           ww_error *err) {
    ww_record_header *header = &file->header;
    struct stat status;
    if (fread(header, sizeof *header, 1, stream) != 1 || fstat(fileno(stream), &status) != 0 ||
        memcmp(header->magic, WW_RECORD_MAGIC, sizeof WW_RECORD_MAGIC) != 0)
        return ww_error_set(err, "it does not begin as a record does");
    if (header->layout != ww_record_layout())
        return ww_error_set(err, "another release of warpwise wrote it");
    size_t length = header->length_bytes;
    if (length > WW_MAX_RECORD_BYTES)
        return ww_error_limit(err, "it", WW_LIMIT_RECORD_BYTES);
    if (length < sizeof *header || length > (size_t)status.st_size)
        return ww_error_set(err, "it is shorter than it claims to be");
    char *bytes = with_log ? ww_arena_alloc(arena, length) : malloc(length);
    if (!bytes)
        ww_out_of_memory(length);
    size_t rest = length - sizeof *header;
    bool is_read = fread(bytes + sizeof *header, 1, rest, stream) == rest;
    if (is_read && !with_log)
        leave_out_log(file, bytes);
    file->bytes = with_log || !is_read ? bytes : ww_arena_copy(arena, bytes, header->length_bytes);
    file->starts = WW_NEW(arena, uint64_t, header->length_bytes / 8 / 64 + 1);
    if (!with_log)
        free(bytes);
    return is_read || ww_error_set(err, "it could not be read to its end");
}

static bool load(ww_arena *arena, const char *path, bool with_log, file_copy *file, ww_error *err) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return ww_error_set(err, "%s", strerror(errno));
    bool loaded = load_open_file(arena, stream, with_log, file, err);
    fclose(stream);
    return loaded;
}

static bool find_entries(ww_arena *arena, file_copy *file, ww_record *record, ww_error *err) {
    size_t length = file->header.length_bytes;
    for (size_t at = sizeof file->header; at < length;) {
        const ww_entry_header *entry = (const void *)(file->bytes + at);
        if (!is_entry(entry, length - at))
            return ww_error_set(err, "there is no entry at byte %zu", at);
        ww_bit_set(file->starts, (at + sizeof *entry) / 8);
        WW_PUSH(arena, &record->entries[entry->kind], entry + 1);
        at += ww_entry_bytes(*entry);
    }
    if (record->entries[WW_ENTRY_PROCESS].count != 1)
        return ww_error_set(err, "it does not describe one process");
    record->process = record->entries[WW_ENTRY_PROCESS].items[0];
    return true;
}

static bool move_pointer(const file_copy *file, char *item, const link_field *link) {
    uint64_t offset;
    memcpy(&offset, item + link->offset, sizeof offset);
    offset -= file->header.base;
    if (file->moved)
        offset = offset / 8 < file->moved_count ? file->moved[offset / 8] + offset % 8 : UINT64_MAX;
    const char *target = offset < file->header.length_bytes ? file->bytes + offset : NULL;
    memcpy(item + link->offset, (const void *)&target, sizeof target);
    if (!target)
        return link->optional;
    if (offset % 8 || !ww_bit_test(file->starts, offset / 8))
        return false;
    /* A link to its own kind leads backwards, so that no chain is a circle. */
    return ((const ww_entry_header *)target - 1)->kind == link->target &&
           (link->target != link->owner || target + ww_entry_item_bytes(link->owner) <= item);
}

static bool move_pointers(const file_copy *file, const ww_record *record, ww_error *err) {
    for (const link_field *link = LINKS; link < LINKS + WW_COUNT_OF(LINKS); link++) {
        size_t item_bytes = ww_entry_item_bytes(link->owner);
        for (size_t i = 0; i < record->entries[link->owner].count; i++) {
            char *items = (char *)record->entries[link->owner].items[i];
            for (size_t k = 0; k < ww_record_length(items); k++)
                if (!move_pointer(file, items + k * item_bytes, link))
                    return ww_error_set(err, "the entry at byte %td refers to nothing",
                                        items - file->bytes);
        }
    }
    return true;
}

static bool check_values(const file_copy *file, const ww_record *record, ww_error *err) {
    for (int kind = 0; kind < WW_ENTRY_KINDS; kind++)
        for (size_t i = 0; i < record->entries[kind].count; i++) {
            const char *items = record->entries[kind].items[i];
            if (!ww_entry_is_valid(kind, items))
                return ww_error_set(err, "the entry at byte %td holds an impossible value",
                                    items - file->bytes);
        }
    return true;
}

static size_t moved_offset(const file_copy *file, uint64_t offset) {
    if (!file->moved)
        return WW_MIN(offset, file->header.length_bytes);
    for (size_t i = offset / 8 + 1; i < file->moved_count; i++)
        if (file->moved[i])
            return file->moved[i] - sizeof(ww_entry_header);
    return file->header.length_bytes;
}

static void drop_before_window(ww_arena *arena, const file_copy *file, ww_record *record) {
    static const ww_entry_kind KINDS[] = {WW_ENTRY_PROFILE, WW_ENTRY_TRAFFIC, WW_ENTRY_STEP,
                                          WW_ENTRY_LIBRARY_WORK, WW_ENTRY_SHAPE};
    const char *start = file->bytes + moved_offset(file, record->process->window_start_bytes);
    for (const ww_entry_kind *kind = KINDS; kind < KINDS + WW_COUNT_OF(KINDS); kind++)
        for (; record->entries[*kind].count && (const char *)*record->entries[*kind].items < start;
             record->entries[*kind].count--) {
            const void *dropped = *record->entries[*kind].items++;
            if (*kind == WW_ENTRY_SHAPE)
                WW_PUSH(arena, &record->early_shapes, dropped);
        }
}

static bool read_file(ww_arena *arena, const char *path, bool with_log, ww_record *record,
                      ww_error *err) {
    file_copy file = {0};
    *record = (ww_record){0};
    bool is_read = load(arena, path, with_log, &file, err) &&
                   find_entries(arena, &file, record, err) && move_pointers(&file, record, err) &&
                   check_values(&file, record, err);
    if (is_read)
        drop_before_window(arena, &file, record);
    record->log_ns = file.log_ns > 0 ? file.log_ns : 0;
    free(file.moved);
    return is_read;
}

bool ww_record_read(ww_arena *arena, const char *path, ww_record *record, ww_error *err) {
    return read_file(arena, path, true, record, err);
}

bool ww_record_read_totals(ww_arena *arena, const char *path, ww_record *record, ww_error *err) {
    return read_file(arena, path, false, record, err);
}

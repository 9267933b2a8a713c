/* Three passes over a copy of the file: find the entries, check and move their pointers, and check
 * their values. A pointer that may be NULL and leads past the end becomes NULL: it was set in place
 * after the file was truncated, or while it was being read. */
#include "record/reader.h"

#include "base/bits.h"
#include "base/limits.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_BLOCK_THREADS = 1024, MAX_WIDTH_BYTES = 1 << 20 };
/* Tables are as long as a kernel's registers, some of which only unreachable code may name. */
enum { REGISTERS_OF_AN_INSTRUCTION = 256, SPARE_REGISTERS = 1 << 16 };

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

static bool block_is_valid(ww_record_extent block) {
    return WW_MAX(block.x, WW_MAX(block.y, block.z)) <= MAX_BLOCK_THREADS &&
           ww_record_volume(block) > 0 && ww_record_volume(block) <= MAX_BLOCK_THREADS;
}

static bool warp_is_valid(const ww_record_warp *warp) {
    return !warp->lanes ||
           (block_is_valid(warp->block_size) && warp->warp < MAX_BLOCK_THREADS / WW_RECORD_LANES);
}

static bool place_is_valid(const ww_record_place *place) {
    for (int depth = 0; place && depth <= 2 * WW_MAX_INLINING_DEPTH; depth++)
        place = place->inlined_at;
    return !place;
}

static bool operands_are_valid(const ww_record_operands *operands, uint32_t register_end) {
    bool valid = operands->write_count <= WW_RECORD_WRITES &&
                 operands->read_count <= WW_RECORD_READS && operands->guard.number < register_end;
    for (uint32_t i = 0; valid && i < WW_RECORD_WRITES; i++)
        valid = operands->writes[i].number < register_end;
    for (uint32_t i = 0; valid && i < WW_RECORD_READS; i++)
        valid = operands->reads[i].number < register_end;
    return valid;
}

static bool kernel_is_valid(const ww_record_kernel *kernel) {
    for (uint32_t i = 0; i < ww_record_length(kernel->instructions); i++)
        if (!operands_are_valid(&kernel->instructions[i].operands, WW_MAX(kernel->register_end, 1)))
            return false;
    return kernel->register_end <= SPARE_REGISTERS + (uint64_t)REGISTERS_OF_AN_INSTRUCTION *
                                                         ww_record_length(kernel->instructions);
}

static bool instructions_are_valid(const ww_record_instruction *instructions) {
    uint32_t count = ww_record_length(instructions);
    for (const ww_record_instruction *it = instructions; it < instructions + count; it++) {
        if (it->loop_first > it->loop_end || it->loop_end > count ||
            it->apart_first > it->apart_end || it->apart_end > count || !warp_is_valid(&it->split))
            return false;
        for (int i = 0; i < WW_RECORD_DEPENDENCIES; i++)
            if (it->depends_on[i] >= count && it->depends_on[i] != WW_RECORD_NO_INSTRUCTION)
                return false;
    }
    return true;
}

static bool profile_is_valid(const ww_record_profile *profile) {
    return ww_record_length(profile->tallies) == ww_record_length(profile->kernel->instructions);
}

static bool shape_is_valid(const ww_record_shape *shape) {
    return block_is_valid(shape->block) &&
           (!shape->profile || shape->profile->kernel == shape->kernel);
}

static bool access_is_valid(const ww_record_access *access) {
    return access->instruction < ww_record_length(access->kernel->instructions) &&
           access->space < WW_RECORD_SPACES && access->operation < WW_RECORD_OPERATIONS &&
           access->width_bytes && access->width_bytes <= MAX_WIDTH_BYTES &&
           warp_is_valid(&access->first.warp) && warp_is_valid(&access->worst.warp);
}

static bool traffic_is_valid(const ww_record_traffic *traffic) {
    return traffic->profile->kernel == traffic->access->kernel;
}

static bool fault_is_valid(const ww_record_fault *fault) {
    uint32_t count = ww_record_length(fault->kernel->instructions);
    return fault->instruction < count &&
           (fault->other.instruction < count ||
            fault->other.instruction == WW_RECORD_NO_INSTRUCTION) &&
           fault->other.operation < WW_RECORD_OPERATIONS && fault->cause < WW_RECORD_CAUSES &&
           fault->space < WW_RECORD_SPACES && fault->operation < WW_RECORD_OPERATIONS &&
           fault->wrap < WW_RECORD_WRAPS && fault->width_bytes && fault->element_bytes;
}

static bool activity_is_valid(const ww_record_activity *activity) {
    return activity->kind < WW_DOES_KINDS && activity->to < WW_MEMORY_KINDS &&
           activity->from < WW_MEMORY_KINDS;
}

static bool is_a_time(double ns) {
    return ns >= 0 && ns < 1e20;
}

static bool step_is_valid(const ww_record_step *step) {
    return step->count && step->count < 1ULL << 40 && is_a_time(step->host_ns) &&
           is_a_time(step->gpu_ns) && is_a_time(step->call_ns);
}

static bool entry_is_valid(ww_entry_kind kind, const void *items) {
    switch (kind) {
    case WW_ENTRY_STRING:
        return ((const char *)items)[ww_record_length(items) - 1] == '\0';
    case WW_ENTRY_PLACE:
        return place_is_valid(items);
    case WW_ENTRY_INSTRUCTION:
        return instructions_are_valid(items);
    case WW_ENTRY_KERNEL:
        return kernel_is_valid(items);
    case WW_ENTRY_PROFILE:
        return profile_is_valid(items);
    case WW_ENTRY_SHAPE:
        return shape_is_valid(items);
    case WW_ENTRY_ACCESS:
        return access_is_valid(items);
    case WW_ENTRY_TRAFFIC:
        return traffic_is_valid(items);
    case WW_ENTRY_FAULT:
        return fault_is_valid(items);
    case WW_ENTRY_ACTIVITY:
        return activity_is_valid(items);
    case WW_ENTRY_STEP:
        return step_is_valid(items);
    case WW_ENTRY_FAILURE:
        return ((const ww_record_failure *)items)->cause <= WW_RECORD_UNSUPPORTED_INSTRUCTION;
    case WW_ENTRY_MISTAKE:
        return ((const ww_record_mistake *)items)->kind < WW_MISTAKE_KINDS;
    case WW_ENTRY_PROBLEM:
        return ((const ww_record_problem *)items)->kind < WW_RECORD_PROBLEM_KINDS;
    default:
        return true;
    }
}

static bool check_values(const file_copy *file, const ww_record *record, ww_error *err) {
    for (int kind = 0; kind < WW_ENTRY_KINDS; kind++)
        for (size_t i = 0; i < record->entries[kind].count; i++) {
            const char *items = record->entries[kind].items[i];
            if (!entry_is_valid(kind, items))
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

/* NVIDIA does not document the fatbin format; the layouts here are those that nvcc 12 and 13 write.
 * A short header is followed by entries, each with its own header, strings and payload. */
#include "ptx/fatbin.h"

#include "base/limits.h"

#include <lz4.h>
#include <zstd.h>

#define FATBIN_MAGIC 0xBA55ED50U

typedef struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t entries_bytes;
} fatbin_header;

typedef struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t padded_bytes;
    uint32_t compressed_bytes;
    uint32_t options_at; /* where the offset and the length of the options are */
    uint16_t version_minor, version_major;
    uint32_t architecture;
    uint32_t name_offset, name_bytes;
    uint64_t flags, reserved, unpacked_bytes;
} entry_header;

enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_EXACT = 0x100000, FLAG_FAMILY = 0x200000 };

static bool damaged(ww_error *err, const char *cause) {
    return ww_error_set(err, "the program's device code is damaged: %s", cause);
}

size_t ww_fatbin_size(const void *image) {
    fatbin_header header = {.magic = FATBIN_MAGIC};
    if (strncmp(image, (const char *)&header, sizeof header.magic) != 0)
        return 0;
    memcpy(&header, image, sizeof header);
    return header.header_bytes + header.entries_bytes;
}

static const char *options_of(ww_arena *arena, const entry_header *header, ww_bytes strings) {
    uint32_t place[2];
    if (header->kind != WW_FATBIN_PTX || header->options_at == 0 ||
        !ww_bytes_get(strings, header->options_at, place, sizeof place))
        return "";
    ww_bytes text = ww_bytes_slice(strings, place[0], place[1]);
    return text.data ? ww_arena_strndup(arena, (const char *)text.data, text.size) : "";
}

static bool read_entry(ww_arena *arena, ww_reader *reader, ww_fatbin_entry *entry) {
    entry_header header;
    if (!ww_bytes_get(reader->rest, 0, &header, sizeof header) ||
        header.header_bytes < sizeof header)
        return false;
    *entry = (ww_fatbin_entry){
        .kind = (ww_fatbin_kind)header.kind,
        .architecture = header.architecture,
        .exact_architecture = header.flags & FLAG_EXACT,
        .same_family = header.flags & FLAG_FAMILY,
        .compression = header.flags & FLAG_ZSTD  ? WW_FATBIN_ZSTD
                       : header.flags & FLAG_LZ4 ? WW_FATBIN_LZ4
                                                 : WW_FATBIN_PLAIN,
        .unpacked_bytes = header.unpacked_bytes,
        .options = options_of(arena, &header, ww_read_bytes(reader, header.header_bytes))};
    entry->payload = ww_read_bytes(reader, header.padded_bytes);
    if (entry->compression != WW_FATBIN_PLAIN)
        entry->payload = ww_bytes_slice(entry->payload, 0, header.compressed_bytes);
    return entry->payload.data != NULL;
}

bool ww_fatbin_read(ww_arena *arena, const void *image, size_t available_bytes, ww_fatbin *fatbin,
                    ww_error *err) {
    *fatbin = (ww_fatbin){0};
    ww_bytes whole = {image, available_bytes};
    fatbin_header header;
    if (!ww_bytes_get(whole, 0, &header, sizeof header) || header.magic != FATBIN_MAGIC)
        return damaged(err, "it does not start with a fatbin header");
    ww_reader reader = {.rest = ww_bytes_slice(whole, header.header_bytes, header.entries_bytes)};
    if (!reader.rest.data)
        return damaged(err, "its fatbin is cut short");
    while (reader.rest.size > 0) {
        ww_fatbin_entry entry;
        if (!read_entry(arena, &reader, &entry))
            return damaged(err, "an entry does not fit in its fatbin");
        WW_PUSH(arena, fatbin, entry);
    }
    return true;
}

bool ww_fatbin_runs_on(const ww_fatbin_entry *entry, unsigned architecture) {
    if (entry->exact_architecture)
        return entry->architecture == architecture;
    bool portable = entry->kind == WW_FATBIN_PTX && !entry->same_family;
    return entry->architecture <= architecture &&
           (portable || entry->architecture / 10 == architecture / 10);
}

static bool is_better(const ww_fatbin_entry *entry, const ww_fatbin_entry *rival,
                      unsigned architecture) {
    bool runs = ww_fatbin_runs_on(entry, architecture);
    if (runs != ww_fatbin_runs_on(rival, architecture))
        return runs;
    if (entry->architecture != rival->architecture)
        return runs == (entry->architecture > rival->architecture);
    return runs == (entry->exact_architecture || entry->same_family);
}

const ww_fatbin_entry *ww_fatbin_choose(const ww_fatbin *fatbin, ww_fatbin_kind kind,
                                        unsigned architecture) {
    const ww_fatbin_entry *best = NULL;
    for (size_t i = 0; i < fatbin->count; i++) {
        const ww_fatbin_entry *entry = &fatbin->items[i];
        if (entry->kind == kind && (!best || is_better(entry, best, architecture)))
            best = entry;
    }
    return best;
}

/* So that a damaged size is refused before that much memory is asked for. */
static bool can_expand_to(const ww_fatbin_entry *entry, size_t size) {
    enum { BEST_LZ4_RATIO = 255, BEST_ZSTD_RATIO = 1 << 15 };
    ww_bytes packed = entry->payload;
    if (entry->compression == WW_FATBIN_LZ4)
        return size / BEST_LZ4_RATIO <= packed.size;
    unsigned long long stated = ZSTD_getFrameContentSize(packed.data, packed.size);
    return size / BEST_ZSTD_RATIO <= packed.size &&
           (stated == size || stated == ZSTD_CONTENTSIZE_UNKNOWN);
}

bool ww_fatbin_unpack(ww_arena *arena, const ww_fatbin_entry *entry, ww_bytes *contents,
                      ww_error *err) {
    ww_bytes packed = entry->payload;
    *contents = packed;
    if (entry->compression == WW_FATBIN_PLAIN)
        return true;
    size_t size = entry->unpacked_bytes;
    if (size > WW_MAX_MODULE_BYTES || packed.size > WW_MAX_MODULE_BYTES)
        return ww_error_limit(err, "the program's device code", WW_LIMIT_MODULE_BYTES);
    if (!can_expand_to(entry, size))
        return damaged(err, "it cannot be decompressed");
    char *unpacked = ww_arena_alloc(arena, size + 1);
    size_t produced = entry->compression == WW_FATBIN_ZSTD
                          ? ZSTD_decompress(unpacked, size, packed.data, packed.size)
                          : (size_t)LZ4_decompress_safe((const char *)packed.data, unpacked,
                                                        (int)packed.size, (int)size);
    *contents = (ww_bytes){(const uint8_t *)unpacked, size};
    return produced == size || damaged(err, "it cannot be decompressed");
}

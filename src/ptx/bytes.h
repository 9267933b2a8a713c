/* Reading little-endian data that cannot be trusted. A read past the end gives zeros and marks the
 * reader as failed, so a parser checks once, after a whole structure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} ww_bytes;

typedef struct {
    ww_bytes rest;
    bool failed;
} ww_reader;

/* Empty, with NULL data, when the range does not lie inside. */
static inline ww_bytes ww_bytes_slice(ww_bytes whole, uint64_t offset, uint64_t size) {
    if (!whole.data || offset > whole.size || size > whole.size - offset)
        return (ww_bytes){0};
    return (ww_bytes){whole.data + offset, size};
}

/* Copies the structure at `offset`, which need not be aligned. */
static inline bool ww_bytes_get(ww_bytes whole, uint64_t offset, void *value, size_t size) {
    ww_bytes part = ww_bytes_slice(whole, offset, size);
    if (part.data)
        memcpy(value, part.data, size);
    else
        memset(value, 0, size);
    return part.data != NULL;
}

/* A table of strings, without whatever follows its last NUL. */
static inline ww_bytes ww_bytes_strings(ww_bytes whole) {
    const uint8_t *last = whole.size ? memrchr(whole.data, 0, whole.size) : NULL;
    return last ? (ww_bytes){whole.data, last - whole.data + 1} : (ww_bytes){0};
}

/* The string at `offset` of such a table, or "". */
static inline const char *ww_bytes_string(ww_bytes strings, uint64_t offset) {
    return offset < strings.size ? (const char *)strings.data + offset : "";
}

static inline ww_bytes ww_read_bytes(ww_reader *reader, uint64_t size) {
    ww_bytes part = ww_bytes_slice(reader->rest, 0, size);
    reader->failed |= !part.data;
    reader->rest = ww_bytes_slice(reader->rest, size, reader->rest.size - size);
    return part;
}

/* Of up to eight bytes. */
static inline uint64_t ww_read_integer(ww_reader *reader, size_t size) {
    uint64_t value = 0;
    ww_bytes_get(ww_read_bytes(reader, size), 0, &value, size);
    return value;
}

static inline const char *ww_read_string(ww_reader *reader) {
    size_t length =
        reader->rest.size ? strnlen((const char *)reader->rest.data, reader->rest.size) : 0;
    return ww_bytes_string(ww_read_bytes(reader, length + 1), 0);
}

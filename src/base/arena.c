/* An arena is a list of zeroed chunks. Small requests are cut from the newest chunk, whose size
 * doubles up to a limit; a large request gets a chunk to itself. */
#include "base/arena.h"

#include "base/bits.h"
#include "base/sanitizers.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 16, CACHE_LINE_BYTES = 64, FIRST_CHUNK_BYTES = 4096, MAX_CHUNK_BYTES = 1 << 20 };

struct ww_arena_chunk {
    struct ww_arena_chunk *next;
    size_t size_bytes;
    _Alignas(ALIGNMENT) char bytes[];
};

void (*ww_when_out_of_memory)(void);

_Noreturn void ww_out_of_memory(size_t size_bytes) {
    fprintf(stderr, "warpwise: out of memory (asked for %zu bytes)\n", size_bytes);
    if (ww_when_out_of_memory)
        ww_when_out_of_memory();
    abort();
}

static char *add_chunk(ww_arena *arena, size_t size_bytes) {
    struct ww_arena_chunk *chunk = calloc(1, sizeof *chunk + size_bytes);
    if (!chunk)
        ww_out_of_memory(size_bytes);
    chunk->next = arena->chunks;
    chunk->size_bytes = size_bytes;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *ww_arena_alloc(ww_arena *arena, size_t size_bytes) {
    if (size_bytes > PTRDIFF_MAX)
        ww_out_of_memory(size_bytes);
    if (WW_ADDRESS_SANITIZER)
        return add_chunk(arena, size_bytes); /* so that an overrun of any request is seen */
    size_bytes = ww_round_up(WW_MAX(size_bytes, 1), ALIGNMENT);
    if (!arena->next || size_bytes > (size_t)(arena->end - arena->next)) {
        size_t chunk_bytes = arena->chunks ? 2 * arena->chunks->size_bytes : FIRST_CHUNK_BYTES;
        chunk_bytes = WW_MIN(WW_MAX(chunk_bytes, FIRST_CHUNK_BYTES), MAX_CHUNK_BYTES);
        if (size_bytes > chunk_bytes / 4)
            return add_chunk(arena, size_bytes);
        arena->next = add_chunk(arena, chunk_bytes);
        arena->end = arena->next + chunk_bytes;
    }
    char *bytes = arena->next;
    arena->next += size_bytes;
    return bytes;
}

void *ww_arena_copy(ww_arena *arena, const void *bytes, size_t size_bytes) {
    void *copy = ww_arena_alloc(arena, size_bytes);
    return size_bytes ? memcpy(copy, bytes, size_bytes) : copy;
}

char *ww_arena_strndup(ww_arena *arena, const char *text, size_t length) {
    char *copy = ww_arena_alloc(arena, length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *ww_arena_strdup(ww_arena *arena, const char *text) {
    return ww_arena_strndup(arena, text, strlen(text));
}

char *ww_arena_printf(ww_arena *arena, const char *format, ...) {
    ww_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    ww_text_vprintf(&text, format, arguments);
    va_end(arguments);
    char *copy = ww_arena_strndup(arena, text.bytes, text.length);
    ww_text_release(&text);
    return copy;
}

void ww_arena_release(ww_arena *arena) {
    for (struct ww_arena_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *arena = (ww_arena){0};
}

void *ww_heap_alloc(size_t size_bytes) {
    void *bytes = NULL;
    if (posix_memalign(&bytes, CACHE_LINE_BYTES, WW_MAX(size_bytes, 1)) != 0)
        ww_out_of_memory(size_bytes);
    return memset(bytes, 0, size_bytes);
}

void *ww_shared_alloc(size_t size_bytes) {
    void *bytes = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        ww_out_of_memory(size_bytes);
    return bytes;
}

/* Memory that lives and dies together. A zeroed ww_arena is empty and ready; it is not thread-safe.
 * Allocation never returns NULL: running out of memory prints a message and aborts, so sizes that
 * come from input are checked against a stated limit before they get here. */
#pragma once

#include <stddef.h>

typedef struct ww_arena {
    struct ww_arena_chunk *chunks;
    char *next, *end;
} ww_arena;

/* Zeroed and aligned to 16 bytes. */
void *ww_arena_alloc(ww_arena *arena, size_t size_bytes);
void *ww_arena_copy(ww_arena *arena, const void *bytes, size_t size_bytes);
char *ww_arena_strndup(ww_arena *arena, const char *text, size_t length);
char *ww_arena_strdup(ww_arena *arena, const char *text);
char *ww_arena_printf(ww_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Frees everything and leaves the arena empty. */
void ww_arena_release(ww_arena *arena);

#define WW_NEW(arena, type, count) ((type *)ww_arena_alloc(arena, sizeof(type) * (count)))

/* Heap memory for what outlives any arena: zeroed, aligned to 64 bytes, released with free(). */
void *ww_heap_alloc(size_t size_bytes);

/* Zeroed memory that later forks share with this process. It is never released. */
void *ww_shared_alloc(size_t size_bytes);

/* Prints a message, calls the function below if there is one, and aborts. */
_Noreturn void ww_out_of_memory(size_t size_bytes);
extern void (*ww_when_out_of_memory)(void);

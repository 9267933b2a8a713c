/* Items of one size, found by a 64-bit key and kept in the order in which they came, so that
 * nothing depends on where the keys hash to. The replay looks one up for every line that it sees,
 * which ww_map's byte strings are too slow for. A zeroed table is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint32_t *slots; /* each is an item's number plus one, or 0 */
    uint64_t *keys;
    char *items;
    uint32_t count, capacity, slot_bits;
} ww_table;

void ww_table_grow(ww_table *table, size_t item_bytes);
void ww_table_release(ww_table *table);

static inline uint32_t *ww_table_slot(const ww_table *table, uint64_t key) {
    uint32_t at = key * 0x9E3779B97F4A7C15 >> (64 - table->slot_bits);
    while (table->slots[at] && table->keys[table->slots[at] - 1] != key)
        at = (at + 1) & ((1U << table->slot_bits) - 1);
    return &table->slots[at];
}

static inline void *ww_table_find(const ww_table *table, uint64_t key, size_t item_bytes) {
    uint32_t number = table->count ? *ww_table_slot(table, key) : 0;
    return number ? table->items + (number - 1) * item_bytes : NULL;
}

static inline void *ww_table_get(ww_table *table, uint64_t key, size_t item_bytes) {
    if (table->count == table->capacity)
        ww_table_grow(table, item_bytes);
    uint32_t *slot = ww_table_slot(table, key);
    if (!*slot) {
        table->keys[table->count] = key;
        *slot = ++table->count;
    }
    return table->items + (*slot - 1) * item_bytes;
}

/* NULL when the key is absent. */
#define WW_TABLE_FIND(table, type, key) ((type *)ww_table_find(table, key, sizeof(type)))
/* Adds a zeroed item when it is. Pointers to items are valid until the next call of this. */
#define WW_TABLE_GET(table, type, key) ((type *)ww_table_get(table, key, sizeof(type)))
#define WW_TABLE_AT(table, type, number) ((type *)(table)->items + (number))

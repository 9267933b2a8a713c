/* Open addressing, at most half full. */
#include "analysis/cache/table.h"

#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_SLOT_BITS = 4 };

void ww_table_grow(ww_table *table, size_t item_bytes) {
    ww_table old = *table;
    table->slot_bits = old.slot_bits ? old.slot_bits + 1 : FIRST_SLOT_BITS;
    table->capacity = 1U << (table->slot_bits - 1);
    table->slots = ww_heap_alloc(sizeof *table->slots << table->slot_bits);
    table->keys = ww_heap_alloc(table->capacity * sizeof *table->keys);
    table->items = ww_heap_alloc(table->capacity * item_bytes);
    if (old.count)
        memcpy(table->items, old.items, old.count * item_bytes);
    for (uint32_t i = 0; i < old.count; i++) {
        *ww_table_slot(table, old.keys[i]) = i + 1;
        table->keys[i] = old.keys[i];
    }
    ww_table_release(&old);
}

void ww_table_release(ww_table *table) {
    free(table->slots);
    free(table->keys);
    free(table->items);
    *table = (ww_table){0};
}

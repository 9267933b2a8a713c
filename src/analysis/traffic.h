/* Counts the requests and cost of each access, and keeps two real warps of it. One worker owns a
 * table; the tables are merged when the launch ends. */
#pragma once

#include "analysis/cost.h"
#include "engine/observer.h"

typedef struct ww_traffic_counter ww_traffic_counter;

typedef struct {
    ww_traffic_counter **counters; /* by access number and space; made when first needed */
    WW_VEC(uint32_t) used;         /* in this launch */
    bool fast;
    ww_arena arena;
} ww_traffic_table;

void ww_traffic_init(ww_traffic_table *table, const ww_kernel *kernel, bool fast);
void ww_traffic_release(ww_traffic_table *table);
void ww_traffic_clear(ww_traffic_table *table);

static inline ww_traffic_space ww_traffic_space_of(const ww_access *access) {
    static const uint8_t SPACES[] = {[WW_SPACE_GLOBAL] = WW_TRAFFIC_GLOBAL,
                                     [WW_SPACE_SHARED] = WW_TRAFFIC_SHARED,
                                     [WW_SPACE_LOCAL] = WW_TRAFFIC_LOCAL,
                                     [WW_SPACE_CONST] = WW_TRAFFIC_CONSTANT,
                                     [WW_SPACE_PARAM] = WW_TRAFFIC_CONSTANT};
    return SPACES[access->window->space];
}

void ww_traffic_count(ww_traffic_table *table, const ww_block_view *block, const ww_access *access);
void ww_traffic_merge(ww_traffic_table *into, const ww_traffic_table *from);
/* Puts `used` in site order. */
void ww_traffic_sort(ww_traffic_table *table);
const ww_traffic *ww_traffic_at(const ww_traffic_table *table, size_t used_index);

/* What a texture or surface instruction does to memory; WW_ACCESS_NONE for any other. */
ww_access_kind ww_texel_access_kind(const ww_site *site);

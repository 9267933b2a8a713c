/* Where an access's traffic goes among the caches. The table is cache_flow.def. */
#pragma once

typedef struct {
#define WW_FLOW(field) double field;
#include "hardware/cache_flow.def"
} ww_cache_flow;

static inline void ww_cache_flow_add(ww_cache_flow *sum, const ww_cache_flow *more, double times) {
#define WW_FLOW(field) sum->field += times * more->field;
#include "hardware/cache_flow.def"
}

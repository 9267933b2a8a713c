/* Accesses are shown before their data moves, so memory still holds what the other side stored. */
#include "analysis/race/sighting.h"

#include <string.h>

static uint64_t address_of(const ww_sighting *sighting, unsigned thread) {
    return sighting->access->origin +
           ww_access_offset(sighting->access, sighting->block->geometry, thread);
}

/* Which of two blocks came first is chance, so their race is told at the later instruction. */
static void exchange_sides(ww_fault *fault) {
    const ww_fault seen = *fault;
    fault->site = seen.other.site;
    fault->access = seen.other.access;
    fault->block = seen.other.block;
    fault->thread = seen.other.thread;
    fault->other.site = seen.site;
    fault->other.access = seen.access;
    fault->other.block = seen.block;
    fault->other.thread = seen.thread;
}

void ww_sighting_report(const ww_sighting *sighting, unsigned thread, ww_rival rival,
                        ww_race_span span, bool equal_stores) {
    const ww_access *access = sighting->access;
    const ww_launch *launch = sighting->block->launch;
    ww_fault fault =
        ww_fault_at(equal_stores ? WW_FAULT_EQUAL_STORES : WW_FAULT_RACE, access->spec->site,
                    sighting->block, access->spec->bulk ? access->issuer : thread);
    fault.access = access->spec->kind;
    fault.space = access->window->space;
    fault.width_bytes = access->spec->width_bytes;
    fault.address = address_of(sighting, thread);
    fault.nearest = ww_buffer_of(access->window);
    fault.other.site = rival.trait->spec->site;
    fault.other.access = rival.trait->kind;
    fault.other.block = ww_dim3_index(launch->grid, rival.block);
    fault.other.thread = ww_dim3_index(launch->block, rival.thread);
    fault.value = span;
    if (span == WW_SPAN_GRID && fault.other.site > fault.site)
        exchange_sides(&fault);
    ww_faults_add(sighting->faults, &fault);
}

bool ww_sighting_keeps(const ww_sighting *sighting, unsigned thread, uint32_t bytes) {
    const ww_window *window = sighting->access->window;
    const uint8_t *held = window->host + (address_of(sighting, thread) - window->address);
    uint8_t stored[WW_MAX_LANE_BYTES];
    if (sighting->access->spec->bulk)
        return false;
    ww_access_stored(sighting->block, sighting->access, thread, stored);
    WW_EACH_BIT (byte, bytes)
        if (stored[byte] != __atomic_load_n(held + byte, __ATOMIC_RELAXED))
            return false;
    return true;
}

bool ww_sighting_agrees(const ww_sighting *sighting, unsigned thread, unsigned other) {
    uint8_t stored[2][WW_MAX_LANE_BYTES];
    ww_access_stored(sighting->block, sighting->access, thread, stored[0]);
    ww_access_stored(sighting->block, sighting->access, other, stored[1]);
    return !memcmp(stored[0], stored[1], sighting->access->spec->width_bytes);
}

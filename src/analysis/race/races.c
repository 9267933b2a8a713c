/* Gives each block a watch, and hands events to the checker within blocks and to that between
 * them. Neither checks loads from regions that the launch has no way to store to, or atomics in
 * regions that it reaches in no other way. */
#include "analysis/race/races.h"

#include "analysis/race/isolation.h"

#include <stdlib.h>
#include <string.h>

/* A launch whose blocks wait for each other may have thousands in progress. */
enum { ROOMY_WATCHES = 128 };

ww_races *ww_races_create(const ww_kernel *kernel, unsigned worker_count) {
    ww_races *races = ww_heap_alloc(sizeof *races);
    races->workers = ww_heap_alloc(worker_count * sizeof *races->workers);
    ww_traits_init(&races->traits, kernel);
    ww_find_isolated_loads(&races->traits, kernel);
    ww_between_init(&races->between, &races->traits, worker_count);
    return races;
}

static void destroy_watches(ww_race_watch **list) {
    while (*list) {
        ww_race_watch *watch = *list;
        *list = watch->next_idle;
        ww_within_release(&watch->within);
        free(watch);
    }
}

void ww_races_destroy(ww_races *races) {
    for (unsigned i = 0; i < races->between.worker_count; i++)
        destroy_watches(&races->workers[i].idle);
    ww_between_release(&races->between);
    ww_traits_release(&races->traits);
    for (int use = 0; use < WW_USES; use++)
        free(races->pointers[use].items);
    free(races->workers);
    free(races);
}

static void add_pointer(ww_pointers *pointers, uint64_t pointer) {
    for (size_t i = 0; i < pointers->count; i++)
        if (pointers->items[i] == pointer)
            return;
    WW_PUSH(NULL, pointers, pointer);
}

static void list_pointers(ww_pointers *pointers, const ww_pointer_sources *sources,
                          const ww_launch *launch) {
    pointers->count = 0;
    for (size_t i = 0; i < sources->parameters.count; i++) {
        uint64_t pointer;
        memcpy(&pointer, (const char *)launch->parameters + sources->parameters.items[i],
               sizeof pointer);
        add_pointer(pointers, pointer);
    }
    for (size_t i = 0; i < sources->variables.count; i++)
        add_pointer(pointers, sources->variables.items[i]);
}

void ww_races_begin(ww_races *races, const ww_launch *launch) {
    races->launch_count++;
    atomic_init(&races->new_watches, 0);
    for (int use = 0; use < WW_USES; use++)
        list_pointers(&races->pointers[use], &races->traits.sources[use], launch);
    ww_between_begin(&races->between, launch);
}

/* Each worker keeps one watch, with the steps that it knows, for the next launch. */
void ww_races_end(ww_races *races) {
    ww_between_end(&races->between);
    for (unsigned i = 0; i < races->between.worker_count; i++) {
        ww_race_watch **idle = &races->workers[i].idle;
        destroy_watches(*idle && !(*idle)->within.steps.frugal ? &(*idle)->next_idle : idle);
    }
}

static ww_race_watch *create_watch(ww_races *races) {
    ww_race_watch *watch = ww_heap_alloc(sizeof *watch);
    watch->within.steps.frugal = ++races->new_watches > ROOMY_WATCHES;
    return watch;
}

void ww_races_block_begin(ww_races *races, ww_block_view *block) {
    ww_race_worker *worker = &races->workers[block->worker];
    ww_race_watch *watch = worker->idle ? worker->idle : create_watch(races);
    worker->idle = watch->next_idle;
    block->watch = watch;
    watch->standing = (ww_standing){0};
    if (watch->within.launch != races->launch_count)
        ww_within_join(&watch->within, &races->traits, block->launch, races->launch_count);
    ww_within_restart(&watch->within);
}

void ww_races_block_end(ww_races *races, const ww_block_view *block) {
    ww_race_watch *watch = block->watch;
    ww_between_landed(&races->between, block->worker);
    watch->next_idle = races->workers[block->worker].idle;
    races->workers[block->worker].idle = watch;
}

void ww_races_sync(ww_races *races, const ww_block_view *block, const ww_sync *sync) {
    ww_race_watch *watch = block->watch;
    ww_between_landed(&races->between, block->worker);
    ww_within_sync(&watch->within, block, sync);
    if (sync->kind == WW_SYNC_FENCE)
        ww_between_fence(&watch->standing, sync->scope);
}

void ww_races_global_access(ww_races *races, const ww_block_view *block, const ww_access *access,
                            ww_faults *faults) {
    ww_race_watch *watch = block->watch;
    const ww_trait *trait = &races->traits.of[access->spec->number];
    ww_between_order(&races->between, &watch->standing, block->index, trait);
    if (trait->kind == WW_ACCESS_ATOMIC &&
        !ww_races_may_reach(races, WW_USE_UNGUARDED, access->window->region)) {
        ww_within_order(&watch->within, trait, access->lanes);
        return;
    }
    ww_within_access(&watch->within, block, access, faults);
    if (races->between.active)
        ww_between_access(&races->between, &watch->standing,
                          &(ww_sighting){.block = block, .access = access, .faults = faults});
}

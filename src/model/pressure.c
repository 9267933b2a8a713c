/* How many registers are live at each instruction, and from that, where the spills are. A value is
 * taken to live from its first mention to its last, and to the end of any loop that it enters. */
#include "model/listing.h"

#include "base/bits.h"
#include "base/map.h"

#include <string.h>

/* Spills are looked for where this share of the peak is live. */
static const double HIGH_PRESSURE = 0.7;

typedef struct {
    uint32_t first, last, words;
    bool seen;
} lifetime;

static void mention(lifetime *lives, ww_record_register named, uint32_t at) {
    lifetime *life = &lives[named.number];
    *life = (lifetime){life->seen ? life->first : at, at, named.words, true};
}

static const lifetime *find_lifetimes(const ww_listing *listing) {
    lifetime *lives = WW_NEW(listing->arena, lifetime, listing->kernel->register_end + 1);
    WW_VEC(const ww_record_instruction *) loops = {0};
    for (uint32_t at = 0; at < listing->count; at++) {
        const ww_record_instruction *it = &listing->code[at];
        for (uint32_t i = 0; i < it->operands.read_count; i++)
            mention(lives, it->operands.reads[i], at);
        for (uint32_t i = 0; i < it->operands.write_count; i++)
            mention(lives, it->operands.writes[i], at);
        if (it->loop_end == at + 1)
            WW_PUSH(listing->arena, &loops, it);
    }
    for (lifetime *life = lives; life < lives + listing->kernel->register_end; life++)
        for (size_t i = 0;
             life->seen && life->first < listing->code[life->last].loop_first && i < loops.count;
             i++)
            if (life->first < loops.items[i]->loop_first &&
                ww_is_in_loop(loops.items[i], life->last))
                life->last = loops.items[i]->loop_end - 1;
    return lives;
}

static int32_t *live_words(const ww_listing *listing, uint32_t *peak_at) {
    const lifetime *lives = find_lifetimes(listing);
    int32_t *live = WW_NEW(listing->arena, int32_t, listing->count + 1);
    for (uint32_t number = 1; number < listing->kernel->register_end; number++)
        if (lives[number].seen && !listing->values[number].constant) {
            live[lives[number].first] += (int32_t)lives[number].words;
            live[lives[number].last] -= (int32_t)lives[number].words;
        }
    *peak_at = 0;
    for (uint32_t at = 1; at < listing->count; at++) {
        live[at] += live[at - 1];
        *peak_at = live[at] > live[*peak_at] ? at : *peak_at;
    }
    return live;
}

uint32_t ww_peak_pressure(ww_arena *arena, const ww_record_kernel *kernel, uint32_t *registers) {
    ww_listing listing = ww_listing_of(arena, NULL, kernel);
    uint32_t peak_at;
    const int32_t *live = live_words(&listing, &peak_at);
    *registers = live[peak_at];
    return peak_at;
}

typedef WW_VEC(uint32_t) instructions;

/* Those of a line of the kernel's own, which has what is inlined there. */
static instructions *line_in(ww_arena *arena, ww_map *lines, const char *file, uint32_t line) {
    uint64_t key[] = {ww_hash(file, strlen(file)), line};
    instructions *found = ww_map_get(lines, key, sizeof key);
    if (!found)
        ww_map_put(arena, lines, key, sizeof key, found = WW_NEW(arena, instructions, 1));
    return found;
}

static void spread(const instructions *over, const int32_t *live, double share, float *shares) {
    int32_t peak = 0;
    uint32_t places = 0;
    for (size_t i = 0; i < over->count; i++)
        peak = WW_MAX(peak, live[over->items[i]]);
    for (size_t i = 0; i < over->count; i++)
        places += live[over->items[i]] >= HIGH_PRESSURE * peak;
    for (size_t i = 0; i < over->count; i++)
        if (live[over->items[i]] >= HIGH_PRESSURE * peak)
            shares[over->items[i]] += (float)(share / places);
}

const float *ww_spill_shares(ww_arena *arena, const ww_record_kernel *kernel,
                             const ww_record_spill *spills, uint32_t all_bytes) {
    ww_arena scratch = {0};
    ww_listing listing = ww_listing_of(&scratch, NULL, kernel);
    float *shares = WW_NEW(arena, float, listing.count + 1);
    uint32_t peak_at;
    const int32_t *live = live_words(&listing, &peak_at);
    instructions all = {0};
    ww_map lines = {0};
    for (uint32_t at = 0; at < listing.count; at++) {
        const ww_record_place *place = listing.code[at].place;
        while (place && place->inlined_at)
            place = place->inlined_at;
        if (place || !spills)
            WW_PUSH(&scratch, spills ? line_in(&scratch, &lines, place->file, place->line) : &all,
                    at);
    }
    spread(&all, live, 1, shares);
    for (uint32_t i = 0; all_bytes && i < ww_record_length(spills); i++)
        spread(line_in(&scratch, &lines, spills[i].file, spills[i].line), live,
               (double)(spills[i].store_bytes + spills[i].load_bytes) / all_bytes, shares);
    ww_arena_release(&scratch);
    return shares;
}

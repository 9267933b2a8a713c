/* Each word has one stamp, of the access that is likeliest to race with a later one. Where
 * consecutive threads cover a whole chunk, the chunk's own stamp stands for all its words.
 *
 * Workers read and write stamps without locks. Every stamp tells of an access that did happen, so
 * a lost update can hide a race but not make one up. */
#include "analysis/race/between.h"

#include "analysis/race/runs.h"
#include "hardware/sizes.h"

#include <sched.h>

enum { CHUNK_WORDS = WW_CHUNK_BYTES / WW_WORD_BYTES, WHOLE_WORD = (1 << WW_WORD_BYTES) - 1 };
enum { NUMBER_BITS = 15, YIELDS_FOR_A_STORE = 200 };

/* A stamp's rank. Of two that do not race, the higher is kept. */
enum { PLAIN = 1, WRITES = 2 };

typedef union {
    uint64_t bits; /* 0 for none */
    struct {
        uint64_t thread : 10; /* first, so that it can be added to `bits` */
        uint64_t bytes : 4, rank : 2, phase : 6;
        uint64_t agreed : 1; /* several blocks stored this value */
        uint64_t number : NUMBER_BITS, block : WW_BLOCK_BITS;
    };
} stamp;

/* A split chunk has, in place of a stamp, the address of its words' stamps, above `bytes`. */
enum { WORDS_SHIFT = 14, PREFETCHED_WORDS = 16 * CHUNK_WORDS };

typedef struct {
    ww_between *between;
    const ww_standing *standing;
    ww_sighting *sighting;
    const ww_trait *trait;
    ww_pages *pages;
    stamp mine;           /* a lane adds its thread, */
    unsigned thread_bits; /* unless these are 0: a bulk copy is all its issuer's */
    /* The ranks, a bit each, of other blocks' stamps that neither race with it nor give way. */
    unsigned calm_ranks;
    unsigned yields;
    bool has_told;
} visit;

static stamp read_stamp(const ww_stamp *cell) {
    return (stamp){atomic_load_explicit(cell, memory_order_acquire)};
}

static void write_stamp(ww_stamp *cell, stamp value) {
    atomic_store_explicit(cell, value.bits, memory_order_release);
}

static bool is_ordered(const visit *v, stamp old) {
    if (!v->standing->acquired)
        return false;
    const ww_released *released = &v->between->released[old.block];
    unsigned phases = old.rank & WRITES ? released->stores : released->loads;
    if (phases > old.phase || phases == WW_LAST_PHASE)
        return true;
    /* A flag comes after its fence, yet whoever has seen it may go on to reset it. */
    return !(old.rank & PLAIN) && (released->stores || v->trait->kind == WW_ACCESS_STORE);
}

static bool settle_with_other_block(const visit *v, ww_stamp *cell, stamp old, stamp mine) {
    unsigned ranks = old.rank | mine.rank;
    bool collides = ranks == (PLAIN | WRITES) && old.bytes & mine.bytes &&
                    ww_traits_collide(&v->between->traits->of[old.number], v->trait) &&
                    !(old.agreed && v->trait->kind == WW_ACCESS_LOAD);
    bool ordered = ranks & PLAIN && is_ordered(v, old);
    if (collides && !ordered)
        return false;
    if (ordered || mine.rank > old.rank)
        write_stamp(cell, mine);
    return true;
}

/* Updates the stamp, unless the two race. */
WW_INLINE bool settle(const visit *v, ww_stamp *cell, stamp old, stamp mine) {
    const uint64_t rank = (stamp){.rank = PLAIN | WRITES}.bits, agreed = (stamp){.agreed = 1}.bits;
    if (old.bits && old.block != mine.block)
        return v->calm_ranks >> old.rank & 1 || settle_with_other_block(v, cell, old, mine);
    if ((mine.bits & rank) >= (old.bits & rank))
        write_stamp(cell, (stamp){mine.bits | (old.bits & agreed)});
    return true;
}

/* Whether what the other block stored is in memory. Waits a little for it. */
static bool has_landed(visit *v, uint64_t block) {
    for (unsigned i = 0; i < v->between->worker_count; i++) {
        for (; v->between->workers[i].storing == block + 1; v->yields++) {
            if (v->yields == YIELDS_FOR_A_STORE)
                return false;
            sched_yield();
        }
    }
    return true;
}

/* The lane's access starts `lane_byte` before this word, or within it if that is negative. */
__attribute__((noinline)) static void tell(visit *v, ww_stamp *cell, stamp old, stamp mine,
                                           unsigned thread, int lane_byte) {
    ww_rival rival = {&v->between->traits->of[old.number], old.block, old.thread};
    bool known = v->has_told = true;
    if (old.bytes == WHOLE_WORD) /* it may stand for several threads' narrower accesses */
        rival.thread += __builtin_ctz(mine.bytes) / rival.trait->spec->width_bytes;
    if (rival.trait->kind == WW_ACCESS_STORE && v->trait->kind == WW_ACCESS_STORE) {
        uint32_t bytes = old.bytes & mine.bytes;
        known = has_landed(v, old.block);
        mine.agreed =
            !known || ww_sighting_keeps(v->sighting, thread,
                                        lane_byte < 0 ? bytes >> -lane_byte : bytes << lane_byte);
    }
    if (known)
        ww_sighting_tell(v->sighting, thread, rival, mine.agreed);
    if (mine.rank >= old.rank)
        write_stamp(cell, mine);
}

static bool is_split(stamp chunk) {
    return chunk.bits && !chunk.bytes;
}

/* Gives each word of a chunk a stamp of its own, unless another worker does so first. */
__attribute__((noinline)) static stamp split(const visit *v, ww_stamp *chunk, stamp whole) {
    uint64_t *words = ww_pages_take(v->pages, CHUNK_WORDS * sizeof(ww_stamp));
    stamp pointer = {(uintptr_t)words << WORDS_SHIFT};
    for (size_t i = 0; i < CHUNK_WORDS; i += CHUNK_WORDS / 2) /* the exchange waits for misses */
        __builtin_prefetch(words + PREFETCHED_WORDS + i, 1);
    do {
        const ww_access_spec *spec = v->between->traits->of[whole.number].spec;
        unsigned shift = !whole.bits || spec->bulk ? 31 : __builtin_ctz(spec->width_bytes);
        for (unsigned i = 0; i < CHUNK_WORDS; i++)
            words[i] = whole.bits + (i * WW_WORD_BYTES >> shift);
        if (atomic_compare_exchange_strong(chunk, &whole.bits, pointer.bits))
            return pointer;
    } while (!is_split(whole));
    return whole;
}

WW_INLINE ww_stamp *word_in(stamp split_chunk, uint64_t address) {
    return (ww_stamp *)(uintptr_t)(split_chunk.bits >> WORDS_SHIFT) +
           address % WW_CHUNK_BYTES / WW_WORD_BYTES;
}

/* The stamps of the words from this address to the end of its chunk. */
WW_INLINE ww_stamp *words_at(const visit *v, ww_stamp *chunk, uint64_t address) {
    stamp held = read_stamp(chunk);
    return word_in(is_split(held) ? held : split(v, chunk, held), address);
}

WW_INLINE stamp stamp_of(const visit *v, unsigned thread) {
    return (stamp){v->mine.bits + (thread & v->thread_bits)};
}

static void visit_lane(visit *v, ww_stamp *chunk, unsigned thread, uint64_t address) {
    ww_stamp *cell = words_at(v, chunk, address);
    stamp mine = stamp_of(v, thread);
    int lane_byte = -(int)(address % WW_WORD_BYTES);
    for (uint64_t left = (uint64_t)v->trait->used_bytes << -lane_byte; left;
         left >>= WW_WORD_BYTES, cell++, lane_byte += WW_WORD_BYTES) {
        stamp old = read_stamp(cell);
        mine.bytes = left;
        if (mine.bytes && !settle(v, cell, old, mine))
            tell(v, cell, old, mine, thread, lane_byte);
    }
}

/* The functions below take threads that follow each other through memory, and use all their bytes.
 * `shift` is the logarithm of their width. */
typedef struct {
    uint64_t address;
    unsigned thread, count, shift;
} run;

WW_INLINE run after(run r, unsigned lanes) {
    return (run){r.address + (lanes << r.shift), r.thread + lanes, r.count - lanes, r.shift};
}

/* Its first few lanes, which lie in one chunk. */
WW_INLINE void visit_words(visit *v, ww_stamp *chunk, run r, unsigned lanes) {
    const unsigned width = 1U << r.shift, piece = WW_MIN(width, WW_WORD_BYTES);
    ww_stamp *words = words_at(v, chunk, r.address);
    for (unsigned byte = 0; byte < lanes << r.shift; byte += piece) {
        unsigned thread = r.thread + (byte >> r.shift);
        unsigned at = piece < WW_WORD_BYTES ? r.address % WW_WORD_BYTES + byte : byte;
        ww_stamp *cell = &words[at / WW_WORD_BYTES];
        stamp old = read_stamp(cell), mine = stamp_of(v, thread);
        if (piece < WW_WORD_BYTES)
            mine.bytes = ((1U << piece) - 1) << at % WW_WORD_BYTES;
        if (!settle(v, cell, old, mine))
            tell(v, cell, old, mine, thread, (int)(byte % width) - (int)(at % WW_WORD_BYTES));
    }
}

/* Returns the rest of a run that starts at a chunk, after the whole chunks of that page. */
WW_INLINE run visit_chunks(visit *v, ww_stamp *chunk, run r) {
    const unsigned chunk_lanes = WW_CHUNK_BYTES >> r.shift;
    const uint64_t step = chunk_lanes & v->thread_bits;
    stamp mine = stamp_of(v, r.thread);
    do {
        stamp old = read_stamp(chunk);
        if (!old.bits)
            write_stamp(chunk, mine);
        else if (is_split(old) || !settle(v, chunk, old, mine))
            visit_words(v, chunk, r, chunk_lanes);
        r = after(r, chunk_lanes);
        mine.bits += step;
        chunk++;
    } while (r.count >= chunk_lanes && r.address % WW_PAGE_BYTES);
    return r;
}

WW_INLINE void visit_run(visit *v, ww_stamp *chunk, run r) {
    for (;; chunk = ww_chunk_at(v->pages, r.address)) {
        unsigned lanes = WW_MIN((WW_CHUNK_BYTES - r.address % WW_CHUNK_BYTES) >> r.shift, r.count);
        if (lanes << r.shift == WW_CHUNK_BYTES) {
            r = visit_chunks(v, chunk, r);
        } else {
            visit_words(v, chunk, r, lanes);
            r = after(r, lanes);
        }
        if (!r.count)
            return;
    }
}

/* Scattered lanes miss the cache twice each, so all their chunks are asked for first, and then all
 * their words. `shift` is a constant. */
WW_INLINE void visit_runs(visit *v, const ww_lane_run *runs, size_t count, unsigned shift) {
    const uint64_t origin = v->sighting->access->origin;
    ww_stamp *chunks[WW_MAX_THREADS];
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(chunks[i] = ww_chunk_at(v->pages, origin + runs[i].offset));
    for (size_t i = 0; v->sighting->access->offsets && i < count; i++) {
        stamp held = read_stamp(chunks[i]);
        __builtin_prefetch(is_split(held) ? word_in(held, runs[i].offset) : chunks[i]);
    }
    for (size_t i = 0; i < count; i++) {
        run r = {origin + runs[i].offset, runs[i].thread, runs[i].count, shift};
        if (r.count == 1)
            visit_words(v, chunks[i], r, 1);
        else
            visit_run(v, chunks[i], r);
    }
}

static void visit_access(visit *v) {
    const ww_access *access = v->sighting->access;
    const unsigned width = access->spec->width_bytes;
    ww_lane_run runs[WW_MAX_THREADS];
    size_t count = ww_lane_runs_of(access, v->sighting->block->geometry, runs);
    switch (v->trait->used_bytes == (1ULL << width) - 1 ? width : 0) {
    case 1:
        return visit_runs(v, runs, count, 0);
    case 2:
        return visit_runs(v, runs, count, 1);
    case 4:
        return visit_runs(v, runs, count, 2);
    case 8:
        return visit_runs(v, runs, count, 3);
    case 16:
        return visit_runs(v, runs, count, 4);
    default:
        for (size_t i = 0; i < count; i++) {
            for (unsigned lane = 0; lane < runs[i].count; lane++) {
                uint64_t address = access->origin + runs[i].offset + (uint64_t)lane * width;
                visit_lane(v, ww_chunk_at(v->pages, address), runs[i].thread + lane, address);
            }
        }
    }
}

/* A block that has acquired may come after any plain access, and then takes its place. */
static unsigned calm_ranks_of(unsigned rank, bool acquired) {
    unsigned calm = 1U << WRITES | (acquired ? 0 : 1U << PLAIN);
    return rank ? calm & 1U << rank : calm | 1U;
}

/* A loop that goes to the same places each round, as `sum[i] += ...` does, has stamped them. */
static bool repeats(const ww_between *between, const ww_visited *last, const ww_access *access,
                    stamp mine) {
    return last->stamp == mine.bits && !access->offsets &&
           last->affine.term[0] == access->affine.term[0] && access->lanes_key &&
           last->lanes_key == access->lanes_key && last->origin == access->origin &&
           last->launch == between->launch_count &&
           ww_simd_same_tail(&last->affine, &access->affine);
}

void ww_between_access(ww_between *between, const ww_standing *standing, ww_sighting *sighting) {
    const ww_access *access = sighting->access;
    const ww_access_spec *spec = access->spec;
    const ww_trait *trait = &between->traits->of[spec->number];
    ww_between_worker *worker = &between->workers[sighting->block->worker];
    uint64_t block = sighting->block->index;
    unsigned rank =
        (ww_is_plain_between(trait) ? PLAIN : 0) | (spec->kind != WW_ACCESS_LOAD ? WRITES : 0);
    if (spec->number >> NUMBER_BITS || !trait->used_bytes)
        return;
    if (rank & WRITES)
        atomic_store_explicit(&worker->storing, block + 1, memory_order_release);
    stamp mine = {.thread = spec->bulk ? access->issuer : 0,
                  .bytes = WHOLE_WORD,
                  .rank = rank,
                  .phase = standing->phase,
                  .number = spec->number,
                  .block = block};
    ww_visited *last = &worker->visited[spec->number % WW_COUNT_OF(worker->visited)];
    if (repeats(between, last, access, mine))
        return;
    visit v = {.between = between,
               .standing = standing,
               .sighting = sighting,
               .trait = trait,
               .pages = &worker->pages,
               .mine = mine,
               .thread_bits = spec->bulk ? 0 : UINT32_MAX,
               .calm_ranks = calm_ranks_of(rank, standing->acquired)};
    visit_access(&v);
    *last = (ww_visited){v.has_told || access->offsets ? 0 : between->launch_count, mine.bits,
                         access->lanes_key, access->origin, access->affine};
}

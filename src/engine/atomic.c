/* atom and red. Lanes take turns in thread order. Shared memory, and everything when there is one
 * worker, needs no host atomics; threads that name one address share one. */
#include "engine/atomic.h"

#include "engine/access.h"
#include "engine/atomic_combine.h"
#include "engine/decoder.h"
#include "engine/grid.h"
#include "engine/transfer.h"

#include <string.h>

enum { MAX_ELEMENTS = 8 };

typedef struct {
    ww_access_spec spec;
    operation operation;
    unsigned count, element_bytes;
    ww_mover *move;
} atomic_spec;

typedef struct {
    const atomic_spec *atomic;
    ww_lanes operands[MAX_ELEMENTS]; /* for cas: the expected value and the new one */
    void *results[MAX_ELEMENTS];     /* NULL for red */

} atomic_run;

WW_INLINE uint64_t read_word(const uint8_t *at, unsigned bytes) {
    return bytes == 8   ? __atomic_load_n((const uint64_t *)at, __ATOMIC_ACQUIRE)
           : bytes == 4 ? __atomic_load_n((const uint32_t *)at, __ATOMIC_ACQUIRE)
                        : __atomic_load_n((const uint16_t *)at, __ATOMIC_ACQUIRE);
}

/* False when another worker got there first. */
WW_INLINE bool replace_word(uint8_t *at, unsigned bytes, uint64_t old, uint64_t next) {
    return bytes == 8   ? __sync_bool_compare_and_swap((uint64_t *)at, old, next)
           : bytes == 4 ? __sync_bool_compare_and_swap((uint32_t *)at, old, next)
                        : __sync_bool_compare_and_swap((uint16_t *)at, old, next);
}

WW_INLINE uint64_t operand_of(ww_lanes lanes, unsigned thread, unsigned bytes) {
    const void *warp = ww_warp_of(lanes, thread / WW_WARP_LANES);
    return bytes == 8 ? ((const uint64_t *)warp)[thread % WW_WARP_LANES]
                      : ((const uint32_t *)warp)[thread % WW_WARP_LANES];
}

/* The threads of an access, chained by address in thread order. A chain is short, so that other
 * workers seldom get in between its reading and its writing. */
typedef struct {
    uint16_t first[WW_MAX_THREADS], next[WW_MAX_THREADS];
    unsigned count;
} chains;

enum { CHAIN_END = UINT16_MAX, LONGEST_CHAIN = 32 };

static void link_threads(chains *c, const ww_mask *threads, const uint32_t *offsets) {
    enum { BUCKET_BITS = 8 };
    struct {
        uint16_t last;
        uint16_t length;
    } buckets[1 << BUCKET_BITS] = {0}, *bucket;
    c->count = 0;
    WW_EACH_THREAD (thread, threads) {
        bucket = &buckets[offsets[thread] * 0x9E3779B1U >> (32 - BUCKET_BITS)];
        bool joins = bucket->length % LONGEST_CHAIN && offsets[bucket->last] == offsets[thread];
        *(joins ? &c->next[bucket->last] : &c->first[c->count]) = thread;
        c->count += !joins;
        c->next[thread] = CHAIN_END;
        bucket->length = joins ? bucket->length + 1 : 1;
        bucket->last = thread;
    }
}

/* Applies element `e` of a chain of threads to their word, as one host atomic. */
WW_INLINE bool update_chain(const atomic_run *run, operation op, ww_ptx_type type, unsigned bytes,
                            uint8_t *at, const chains *c, unsigned first, unsigned e) {
    uint64_t old, value, seen[LONGEST_CHAIN];
    do {
        value = old = read_word(at, bytes);
        for (unsigned thread = first, i = 0; thread != CHAIN_END; thread = c->next[thread]) {
            seen[i++] = value;
            value = combine(op, type, true, value, operand_of(run->operands[e], thread, bytes),
                            op == CAS ? operand_of(run->operands[1], thread, bytes) : 0);
            value &= UINT64_MAX >> (64 - 8 * bytes);
        }
    } while (value != old && !replace_word(at, bytes, old, value));
    size_t lane_bytes = WW_MAX(bytes, 4);
    for (unsigned thread = first, i = 0; run->results[e] && thread != CHAIN_END;
         thread = c->next[thread])
        memcpy((uint8_t *)run->results[e] + thread * lane_bytes, &seen[i++], lane_bytes);
    return value != old;
}

/* Applies element `e` of some lanes of a warp, when no other worker can be at their words. */
WW_INLINE uint64_t update_alone(const atomic_run *run, operation op, ww_ptx_type type,
                                unsigned bytes, bool global, uint8_t *origin,
                                const uint32_t *offsets, unsigned warp, uint32_t lanes,
                                unsigned e) {
    const ww_lanes operands = {ww_warp_of(run->operands[e], warp), 0};
    const ww_lanes replacements = {op == CAS ? ww_warp_of(run->operands[1], warp) : NULL, 0};
    uint64_t changes = 0, unused[WW_WARP_LANES];
    size_t lane_bytes = WW_MAX(bytes, 4);
    uint8_t *results = run->results[e]
                           ? (uint8_t *)run->results[e] + (size_t)warp * WW_WARP_LANES * lane_bytes
                           : (uint8_t *)unused;
    WW_EACH_BIT (lane, lanes) {
        uint64_t old = 0;
        memcpy(&old, origin + offsets[lane], bytes);
        uint64_t value = combine(op, type, global, old, operand_of(operands, lane, bytes),
                                 op == CAS ? operand_of(replacements, lane, bytes) : 0);
        memcpy(origin + offsets[lane], &value, bytes);
        memcpy(results + lane * lane_bytes, &old, lane_bytes);
        changes |= old ^ value;
    }
    return changes << (64 - 8 * bytes);
}

WW_INLINE void update(ww_block *block, const ww_access *access, uint8_t *origin,
                      const atomic_run *run, operation op, ww_ptx_type type, unsigned bytes,
                      unsigned count) {
    const ww_region *region = access->window->region;
    bool contended = region && (!block->grid->alone || region->address == (uintptr_t)region->host);
    bool changed = false;
    const uint32_t *offsets = access->offsets;
    if (!offsets) {
        ww_affine_fill32(block->worker->offsets, &access->affine, &block->geometry,
                         access->lanes->warps);
        offsets = block->worker->offsets;
    }
    chains c;
    c.count = 0;
    if (contended)
        link_threads(&c, access->lanes, offsets);
    for (unsigned e = 0; e < count; e++, origin += bytes) {
        for (unsigned i = 0; i < c.count; i++)
            changed |=
                update_chain(run, op, type, bytes, origin + offsets[c.first[i]], &c, c.first[i], e);
        WW_EACH_BIT (warp, contended ? 0 : access->lanes->warps)
            changed |= update_alone(run, op, type, bytes, region, origin,
                                    offsets + (size_t)warp * WW_WARP_LANES, warp,
                                    access->lanes->lanes[warp], e) != 0;
    }
    block->effects += changed;
}

/* A 128-bit word is two elements, and its operands are pairs. Not every host has such atomics, so
 * they share a lock. */
static void update_wide(ww_block *block, const ww_access *access, uint8_t *origin,
                        const atomic_run *run) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    bool compares = run->atomic->operation == CAS;
    pthread_mutex_lock(&lock);
    WW_EACH_THREAD (thread, access->lanes) {
        uint8_t *at = origin + ww_access_offset(access, &block->geometry, thread);
        _Alignas(16) uint64_t old[2], operands[4];
        for (int i = 0; i < (compares ? 4 : 2); i++)
            operands[i] = operand_of(run->operands[i], thread, 8);
        ww_copy_at_once(old, at, sizeof old);
        bool equal = !memcmp(old, operands, sizeof old);
        if (equal == compares) {
            ww_copy_at_once(at, operands + (compares ? 2 : 0), sizeof old);
            block->effects++;
        }
        for (int e = 0; e < 2 && run->results[e]; e++)
            ((uint64_t *)run->results[e])[thread] = old[e];
    }
    pthread_mutex_unlock(&lock);
}

static void move_any(ww_block *block, const ww_access *access, uint8_t *origin, void *context) {
    const atomic_run *run = context;
    const atomic_spec *atomic = run->atomic;
    ww_ptx_type type = atomic->spec.type;
    if (type == WW_TYPE_B128)
        update_wide(block, access, origin, run);
    else if (atomic->element_bytes == 4)
        update(block, access, origin, run, atomic->operation, type, 4, atomic->count);
    else if (atomic->element_bytes == 8)
        update(block, access, origin, run, atomic->operation, type, 8, atomic->count);
    else
        update(block, access, origin, run, atomic->operation, type, 2, atomic->count);
}

/* The atomics that get loops of their own: operation, type, bytes. */
// clang-format off
#define COMMON_ATOMICS(X) \
    X(ADD, U32, 4) X(ADD, S32, 4) X(ADD, F32, 4) X(ADD, U64, 8) X(ADD, F64, 8) X(CAS, B32, 4) \
    X(CAS, B64, 8) X(EXCH, B32, 4) X(OR, B32, 4) X(MIN, S32, 4) X(MAX, S32, 4) X(MIN, U32, 4) X(MAX, U32, 4)
// clang-format on

#define DEFINE_MOVER(op, type, bytes)                                                              \
    static void move_##op##_##type(ww_block *block, const ww_access *access, uint8_t *origin,      \
                                   void *context) {                                                \
        update(block, access, origin, context, op, WW_TYPE_##type, bytes, 1);                      \
    }
COMMON_ATOMICS(DEFINE_MOVER)

static ww_mover *mover_for(operation op, ww_ptx_type type, unsigned count) {
    static const struct {
        operation op;
        ww_ptx_type type;
        ww_mover *move;
    } movers[] = {
#define AS_ROW(op, type, bytes) {op, WW_TYPE_##type, move_##op##_##type},
        COMMON_ATOMICS(AS_ROW)};
    for (size_t i = 0; count == 1 && i < WW_COUNT_OF(movers); i++)
        if (movers[i].op == op && movers[i].type == type)
            return movers[i].move;
    return move_any;
}

static const ww_op *run_atomic(ww_block *block, const ww_op *op) {
    const atomic_spec *atomic = op->data;

    atomic_run run;
    run.atomic = atomic;

    memset((void *)run.results, 0, sizeof run.results);
    if (op->dst_count)
        ww_note_poll(block, op);
    const ww_route *route = ww_access_affine(block, op, atomic->spec.width_bytes);
    ww_lanes addresses = route ? (ww_lanes){0} : ww_read(block, op, 0);
    for (unsigned i = 1; i < op->src_count; i++)
        run.operands[i - 1] = ww_read(block, op, i);
    for (unsigned e = 0; e < op->dst_count; e++)
        run.results[e] = ww_write_begin(block, op, e);
    if (route)
        atomic->move(block, &route->access, route->origin, &run);
    else if (!ww_access_lanes(block, op, &atomic->spec, &block->active, addresses,
                              (int64_t)op->immediate, atomic->move, &run))
        return NULL;
    for (unsigned e = 0; e < op->dst_count; e++)
        ww_write_end(block, op, e);
    return op + 1;
}

static bool is_valid(operation op, ww_ptx_type type, unsigned count) {
    unsigned bits = ww_ptx_type_bits(type);
    bool halves = type == WW_TYPE_F16 || type == WW_TYPE_BF16 || type == WW_TYPE_F16X2 ||
                  type == WW_TYPE_BF16X2;
    if (halves)
        return op <= MAX;
    if (ww_ptx_type_kind(type) == WW_KIND_FLOAT)
        return op == ADD && (type == WW_TYPE_F32 || type == WW_TYPE_F64);
    return count == 1 &&
           (bits == 32 || bits == 64 || (bits == 16 && op == CAS) || (bits == 128 && op >= EXCH));
}

static bool is_read(ww_lowering *l, const ww_ptx_operand *result) {
    return result->item_count ||
           (result->kind == WW_OPERAND_REGISTER && ww_lowering_mentions(l, result->index) > 1);
}

bool ww_take_reduction(ww_lowering *l, ww_ptx_type type, unsigned *reduction) {
    int choice = ww_take_choice(l, operation_names);
    ww_take(l, "noftz");
    *reduction = choice;
    return choice >= 0 && choice < EXCH && is_valid(choice, type, 1);
}

void ww_reduce_range(unsigned reduction, ww_ptx_type type, uint8_t *into, const uint8_t *from,
                     size_t size_bytes) {
    unsigned bytes = ww_ptx_type_bits(type) / 8;
    for (size_t at = 0; at < size_bytes; at += bytes) {
        uint64_t old, operand = read_word(from + at, bytes);
        do
            old = read_word(into + at, bytes);
        while (
            !replace_word(into + at, bytes, old, combine(reduction, type, false, old, operand, 0)));
    }
}

static void elements_of(ww_lowering *l, const ww_ptx_operand *operand, ww_ptx_type type,
                        unsigned count, __typeof__(ww_source) *as_register, ww_reg *registers) {
    if (type == WW_TYPE_B128)
        ww_halves(l, operand, registers);
    for (unsigned e = 0; type != WW_TYPE_B128 && e < count; e++)
        registers[e] = as_register(l, ww_item(l, operand, e), type);
}

bool ww_lower_atomic(ww_lowering *l, const ww_ptx_instruction *in) {
    unsigned first = !strcmp(in->opcode, "atom"), count = ww_take_vector(l);
    int choice = ww_take_choice(l, operation_names);
    ww_ptx_type type = in->types[0];
    if (in->type_count != 1 || choice < 0 || !is_valid(choice, type, count))
        return false;
    ww_take(l, "noftz");
    ww_address address = ww_address_of(l, ww_operand(l, first), ww_take_space(l));
    ww_access_spec spec = {.kind = WW_ACCESS_ATOMIC,
                           .space = address.space,
                           .type = type,
                           .width_bytes = ww_ptx_type_bits(type) / 8 * count,
                           .order = WW_ORDER_RELAXED};
    ww_take_ordering(l, &spec);

    bool returns = first && is_read(l, ww_operand(l, 0));
    ww_reg src[1 + MAX_ELEMENTS] = {address.base}, dst[MAX_ELEMENTS];
    unsigned operand_count = 1 + (choice == CAS), registers = type == WW_TYPE_B128 ? 2 : count;
    for (size_t i = 0; i < operand_count; i++)
        elements_of(l, ww_operand(l, first + 1 + i), type, count, ww_source,
                    src + 1 + i * registers);
    if (returns)
        elements_of(l, ww_operand(l, 0), type, count, ww_destination, dst);
    atomic_spec *atomic = WW_NEW(ww_lowering_arena(l), atomic_spec, 1);
    *atomic = (atomic_spec){*ww_new_access(l, spec), choice, count, ww_ptx_type_bits(type) / 8,
                            mover_for(choice, type, count)};
    ww_op *op =
        ww_emit(l, run_atomic, dst, returns ? registers : 0, src, 1 + operand_count * registers);
    ww_attach_access(op, &atomic->spec);
    op->role = WW_ROLE_ATOMIC;
    op->immediate = address.offset;
    ww_last_draft(l)->loads = ww_last_draft(l)->polls = returns;
    return spec.width_bytes <= 16;
}

/* Instructions that combine the lanes of a warp: shfl, vote, match, redux and elect. Each follows a
 * wait for its members. Source 0 is the member mask and source 1 the value. */
#include "engine/arith/formats.h"
#include "engine/decoder.h"
#include "engine/simd.h"
#include "engine/trace.h"
#include "engine/warp_sync.h"

#include <math.h>
#include <string.h>

enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };
enum { VOTE_ALL, VOTE_ANY, VOTE_UNIFORM, VOTE_BALLOT, MATCH_ALL, MATCH_ANY, ELECT, REDUCE };
enum { REDUCE_ADD, REDUCE_MIN, REDUCE_MAX, REDUCE_AND, REDUCE_OR, REDUCE_XOR };

/* Live lanes that are not at this instruction. */
static uint32_t lanes_elsewhere(const ww_block *block, unsigned warp) {
    return block->live.lanes[warp] & ~block->active.lanes[warp];
}

/* Finds each lane's source lane, and returns the lanes for which it is in range. */
WW_INLINE uint32_t choose_lanes(int mode, int32_t *restrict from, const uint32_t *bs,
                                const uint32_t *cs) {
    int32_t valid[WW_WARP_LANES];
    for (int32_t lane = 0; lane < WW_WARP_LANES; lane++) {
        int32_t b = (int32_t)bs[lane] & 31, segment = (int32_t)(cs[lane] >> 8) & 31;
        int32_t bound = (lane & segment) | ((int32_t)cs[lane] & 31 & ~segment);
        int32_t source = mode == SHUFFLE_UP          ? lane - b
                         : mode == SHUFFLE_DOWN      ? lane + b
                         : mode == SHUFFLE_BUTTERFLY ? lane ^ b
                                                     : (lane & segment) | (b & ~segment);
        valid[lane] = -(mode == SHUFFLE_UP ? source >= bound : source <= bound);
        from[lane] = valid[lane] ? source : lane;
    }
    return ww_simd_mask32(valid);
}

WW_INLINE const ww_op *shuffle(ww_block *block, const ww_op *op, int mode) {
    ww_lanes values = ww_read(block, op, 1), bs = ww_read(block, op, 2), cs = ww_read(block, op, 3);
    uint32_t *row = ww_write_begin(block, op, 0);
    uint32_t *predicates = op->dst_count > 1 ? ww_write_begin(block, op, 1) : NULL;
    int32_t from[WW_WARP_LANES];
    uint32_t valid = 0, own[WW_WARP_LANES];
    bool known = false;
    WW_EACH_BIT (warp, block->active.warps) {
        if (!known)
            valid = choose_lanes(mode, from, ww_warp_of(bs, warp), ww_warp_of(cs, warp));
        known = !bs.step_bytes && !cs.step_bytes;
        ww_simd_copy(own, ww_warp_of(values, warp), sizeof own);
        WW_EACH_BIT (lane, ~block->active.lanes[warp])
            own[lane] = lanes_elsewhere(block, warp) >> lane & 1
                            ? ww_offered_value(block, warp * WW_WARP_LANES + lane)
                            : 0;
        ww_simd_permute32(row + (size_t)warp * WW_WARP_LANES, own, from);
        if (predicates)
            predicates[warp] = valid;
    }
    for (unsigned i = 0; i < op->dst_count; i++)
        ww_write_end(block, op, i);
    return op + 1;
}

static const ww_op *run_shuffle(ww_block *block, const ww_op *op) {
    switch (op->immediate) {
    case SHUFFLE_UP:
        return shuffle(block, op, SHUFFLE_UP);
    case SHUFFLE_DOWN:
        return shuffle(block, op, SHUFFLE_DOWN);
    case SHUFFLE_BUTTERFLY:
        return shuffle(block, op, SHUFFLE_BUTTERFLY);
    default:
        return shuffle(block, op, SHUFFLE_INDEX);
    }
}

unsigned ww_shuffle_source(ww_block *block, const ww_op *op, unsigned thread) {
    unsigned warp = thread / WW_WARP_LANES;
    int32_t from[WW_WARP_LANES];
    choose_lanes((int)op->immediate, from, ww_warp_of(ww_read(block, op, 2), warp),
                 ww_warp_of(ww_read(block, op, 3), warp));
    return warp * WW_WARP_LANES + from[thread % WW_WARP_LANES];
}

typedef struct {
    int kind, reduction;
    ww_ptx_type type;
    bool absolute, propagates_nan;
} collective;

/* One warp's values. Predicates are kept as a mask. */
typedef struct {
    uint64_t of[WW_WARP_LANES];
    uint32_t set;
} warp_values;

static void collect(const ww_block *block, ww_class class, const void *lanes, unsigned warp,
                    warp_values *values) {
    values->set = *(const uint32_t *)lanes & block->active.lanes[warp];
    for (int lane = 0; class != WW_CLASS_PRED && lane < WW_WARP_LANES; lane++)
        values->of[lane] = class == WW_CLASS_64 ? ((const uint64_t *)lanes)[lane]
                                                : ((const uint32_t *)lanes)[lane];
    WW_EACH_BIT (lane, lanes_elsewhere(block, warp)) {
        values->of[lane] = ww_offered_value(block, warp * WW_WARP_LANES + lane);
        values->set |= (uint32_t)(values->of[lane] & 1) << lane;
    }
}

static uint32_t reduce_floats(const collective *c, const warp_values *values, uint32_t members) {
    float best = NAN;
    WW_EACH_BIT (lane, members) {
        float value = ww_float_of(values->of[lane] & (c->absolute ? INT32_MAX : UINT32_MAX));
        bool less = value < best || (value == best && signbit(value));
        if (isnan(value) && c->propagates_nan)
            return ww_float_bits(ww_float_canonical(value));
        if (!isnan(value) && (isnan(best) || less == (c->reduction == REDUCE_MIN)))
            best = value;
    }
    return ww_float_bits(ww_float_canonical(best));
}

static uint32_t reduce(const collective *c, const warp_values *values, uint32_t members) {
    if (c->type == WW_TYPE_F32)
        return reduce_floats(c, values, members);
    uint32_t flip = c->type == WW_TYPE_S32 ? 1U << 31 : 0;
    uint32_t result[] = {[REDUCE_MIN] = UINT32_MAX, [REDUCE_AND] = UINT32_MAX, [REDUCE_XOR] = 0};
    WW_EACH_BIT (lane, members) {
        uint32_t value = values->of[lane];
        result[REDUCE_ADD] += value;
        result[REDUCE_MIN] = WW_MIN(result[REDUCE_MIN], value ^ flip);
        result[REDUCE_MAX] = WW_MAX(result[REDUCE_MAX], value ^ flip);
        result[REDUCE_AND] &= value;
        result[REDUCE_OR] |= value;
        result[REDUCE_XOR] ^= value;
    }
    return result[c->reduction] ^
           (c->reduction == REDUCE_MIN || c->reduction == REDUCE_MAX ? flip : 0);
}

static uint32_t equal_lanes(const warp_values *values, unsigned to) {
    int64_t equal[WW_WARP_LANES];
    for (int lane = 0; lane < WW_WARP_LANES; lane++)
        equal[lane] = -(values->of[lane] == values->of[to]);
    return ww_simd_mask64(equal);
}

/* Gives the result of `lane`, and the lanes whose predicate is true. Returns the lanes that have
 * that same result, if they have the same members. */
static uint32_t evaluate(const collective *c, const warp_values *values, uint32_t members,
                         unsigned lane, uint32_t *result, uint32_t *truth) {
    uint32_t set = values->set & members;
    switch (c->kind) {
    case MATCH_ANY:
        *result = equal_lanes(values, lane) & members;
        return *result;
    case MATCH_ALL:
        *result = (equal_lanes(values, lane) & members) == members ? members : 0;
        *truth = -(*result != 0);
        break;
    case ELECT:
        *result = __builtin_ctz(members);
        *truth = members & -members;
        break;
    case REDUCE:
        *result = reduce(c, values, members);
        break;
    default:
        *result = set;
        *truth = -((c->kind != VOTE_ANY && set == members) || (c->kind == VOTE_ANY && set) ||
                   (c->kind == VOTE_UNIFORM && !set));
    }
    return UINT32_MAX;
}

/* The destinations are a number and a predicate. */
static const ww_op *run_collective(ww_block *block, const ww_op *op) {
    ww_lanes all_members = ww_read(block, op, 0), sources = ww_read(block, op, 1);
    ww_class class = ww_source_value(block, op, 1)->class;
    uint32_t *row = ww_write_begin(block, op, 0), *predicates = ww_write_begin(block, op, 1);
    WW_EACH_BIT (warp, block->active.warps) {
        uint32_t members[WW_WARP_LANES], truths = 0;
        warp_values values;
        ww_simd_copy(members, ww_warp_of(all_members, warp), sizeof members);
        collect(block, class, ww_warp_of(sources, warp), warp, &values);
        for (uint32_t left = block->active.lanes[warp]; left;) {
            unsigned lane = __builtin_ctz(left);
            uint32_t result, truth = 0, same[WW_WARP_LANES],
                             *to = row + (size_t)warp * WW_WARP_LANES;
            uint32_t done =
                evaluate(op->data, &values, (members[lane] | 1U << lane) & block->live.lanes[warp],
                         lane, &result, &truth);
            for (int other = 0; other < WW_WARP_LANES; other++)
                same[other] = -(members[other] == members[lane]);
            done &= left & ww_simd_mask32((const int32_t *)same);
            for (int other = 0; other < WW_WARP_LANES; other++)
                same[other] = result;
            ww_simd_blend32(to, same, to, done);
            truths |= truth & done;
            left &= ~done;
        }
        predicates[warp] = truths;
    }
    ww_write_end(block, op, 0);
    ww_write_end(block, op, 1);
    return op + 1;
}

static const ww_op *run_activemask(ww_block *block, const ww_op *op) {
    uint32_t *row = ww_write_begin(block, op, 0);
    WW_EACH_BIT (warp, block->active.warps)
        for (size_t lane = 0; lane < WW_WARP_LANES; lane++)
            row[(size_t)warp * WW_WARP_LANES + lane] = block->active.lanes[warp];
    ww_write_end(block, op, 0);
    return op + 1;
}

bool ww_lower_activemask(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_reg dst = ww_destination(l, ww_operand(l, 0), WW_TYPE_B32);
    ww_emit(l, run_activemask, &dst, 1, NULL, 0)->pure = true;
    return in->operand_count == 1;
}

/* The predicate of `d|p`, when there is one and it is ever read. */
static const ww_ptx_operand *predicate_result(ww_lowering *l) {
    const ww_ptx_operand *pair = ww_operand(l, 0);
    if (pair->kind != WW_OPERAND_PAIR)
        return NULL;
    const ww_ptx_operand *predicate = ww_item(l, pair, 1);
    return predicate->kind == WW_OPERAND_REGISTER && ww_lowering_mentions(l, predicate->index) > 1
               ? predicate
               : NULL;
}

bool ww_lower_shfl(ww_lowering *l, const ww_ptx_instruction *in) {
    int mode = ww_take_choice(l, "up down bfly idx");
    const ww_ptx_operand *predicate = predicate_result(l);
    ww_reg src[4], dst[2] = {ww_destination(l, ww_item(l, ww_operand(l, 0), 0), WW_TYPE_B32),
                             predicate ? ww_destination(l, predicate, WW_TYPE_PRED) : 0};
    for (unsigned i = 0; i < 4; i++)
        src[i] = ww_source(l, ww_operand(l, i ? i : 4), WW_TYPE_B32);
    ww_emit_warp_wait(l, src[0], src[1]);
    ww_emit(l, run_shuffle, dst, predicate ? 2 : 1, src, 4)->immediate = mode;
    ww_last_draft(l)->op.role = WW_ROLE_SHUFFLE;
    return mode >= 0 && ww_take(l, "sync") && in->operand_count == 5;
}

static bool lower_collective(ww_lowering *l, const ww_ptx_instruction *in, collective c) {
    bool gives_predicate = c.kind < VOTE_BALLOT;
    const ww_ptx_operand *first = ww_item(l, ww_operand(l, 0), 0);
    const ww_ptx_operand *predicate = gives_predicate ? first : predicate_result(l);
    ww_reg members = ww_source(l, ww_operand(l, c.kind == ELECT ? 1 : 2), WW_TYPE_B32);
    ww_reg src[] = {members, c.kind == ELECT ? members : ww_source(l, ww_operand(l, 1), c.type)};
    ww_reg dst[] = {
        gives_predicate ? ww_temporary(l, WW_CLASS_32) : ww_destination(l, first, WW_TYPE_B32),
        predicate ? ww_destination(l, predicate, WW_TYPE_PRED) : ww_temporary(l, WW_CLASS_PRED)};
    ww_emit_warp_wait(l, src[0], src[1]);
    ww_emit(l, run_collective, dst, 2, src, 2)->data =
        ww_arena_copy(ww_lowering_arena(l), &c, sizeof c);
    return ww_take(l, "sync") && in->type_count == (c.kind != ELECT);
}

bool ww_lower_vote(ww_lowering *l, const ww_ptx_instruction *in) {
    int kind = ww_take_choice(l, "all any uni ballot");
    return kind >= 0 && lower_collective(l, in, (collective){.kind = kind, .type = WW_TYPE_PRED});
}

bool ww_lower_match(ww_lowering *l, const ww_ptx_instruction *in) {
    int kind = ww_take_choice(l, "all any");
    return kind >= 0 &&
           lower_collective(l, in, (collective){.kind = MATCH_ALL + kind, .type = in->types[0]});
}

bool ww_lower_redux(ww_lowering *l, const ww_ptx_instruction *in) {
    collective c = {REDUCE, ww_take_choice(l, "add min max and or xor"), in->types[0], false,
                    false};
    if (c.type == WW_TYPE_F32) {
        c.absolute = ww_take(l, "abs");
        c.propagates_nan = ww_take(l, "NaN");
    }
    return c.reduction >= 0 && ww_ptx_type_bits(c.type) == 32 && lower_collective(l, in, c);
}

bool ww_lower_elect(ww_lowering *l, const ww_ptx_instruction *in) {
    return lower_collective(l, in, (collective){.kind = ELECT});
}

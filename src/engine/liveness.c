/* Backward dataflow over stretches. Most registers live within one stretch and never enter a set,
 * which keeps large unrolled kernels cheap to decode. */
#include "engine/liveness.h"

typedef struct {
    ww_lowering *l;
    ww_liveness result;
    uint32_t *stretch_at; /* by first draft */
    uint32_t *index_of;   /* in `crossing`, plus one */
    uint64_t *written;    /* a set for each stretch */
} solver;

static void find_stretches(solver *s) {
    ww_lowering *l = s->l;
    ww_draft *drafts = l->drafts.items;
    for (size_t i = 0; i < l->draft_at.count; i++)
        drafts[l->draft_at.items[i]].stop = true;
    for (uint32_t i = 0; i < l->drafts.count; i++) {
        if (i == 0 || drafts[i].stop || drafts[i - 1].stop_after || drafts[i - 1].jump)
            WW_PUSH(&l->scratch, &s->result.stretches, (ww_stretch){.first = i});
        s->stretch_at[i] = s->result.stretches.count - 1;
        s->result.stretches.items[s->stretch_at[i]].end = i + 1;
    }
}

static void find_crossing(solver *s) {
    ww_lowering *l = s->l;
    uint32_t *written_in = WW_NEW(&l->scratch, uint32_t, l->registers.count); /* stretch + 1 */
    for (size_t i = 0; i < l->drafts.count; i++) {
        const ww_op *op = &l->drafts.items[i].op;
        for (unsigned r = 0; r < op->src_count; r++) {
            ww_reg reg = op->src[r];
            if (l->registers.items[reg].input || s->index_of[reg] ||
                written_in[reg] == s->stretch_at[i] + 1)
                continue;
            WW_PUSH(&l->scratch, &s->result.crossing, reg);
            s->index_of[reg] = s->result.crossing.count;
        }
        for (unsigned r = 0; r < op->dst_count; r++)
            written_in[op->dst[r]] = s->stretch_at[i] + 1;
    }
}

static void seed(solver *s, ww_stretch *stretch, uint64_t *written) {
    stretch->live_in = WW_NEW(&s->l->scratch, uint64_t, 2 * s->result.words);
    stretch->live_out = stretch->live_in + s->result.words;
    for (uint32_t i = stretch->end; i-- > stretch->first;) {
        const ww_op *op = &s->l->drafts.items[i].op;
        for (unsigned r = 0; r < op->dst_count; r++) {
            if (s->index_of[op->dst[r]]) {
                ww_bit_set(written, s->index_of[op->dst[r]] - 1);
                ww_bit_clear(stretch->live_in, s->index_of[op->dst[r]] - 1);
            }
        }
        for (unsigned r = 0; r < op->src_count; r++)
            if (s->index_of[op->src[r]])
                ww_bit_set(stretch->live_in, s->index_of[op->src[r]] - 1);
    }
}

static bool flow_back(solver *s, uint32_t to, uint32_t from_draft) {
    ww_stretch *stretch = &s->result.stretches.items[to];
    const uint64_t *next = s->result.stretches.items[s->stretch_at[from_draft]].live_in;
    const uint64_t *written = s->written + to * s->result.words;
    uint64_t added = 0;
    for (size_t w = 0; w < s->result.words; w++) {
        added |= next[w] & ~stretch->live_out[w];
        stretch->live_out[w] |= next[w];
        stretch->live_in[w] |= next[w] & ~written[w];
    }
    return added != 0;
}

static bool update(solver *s, uint32_t index) {
    uint32_t end = s->result.stretches.items[index].end;
    const ww_draft *last = &s->l->drafts.items[end - 1];
    bool changed = !last->jump && flow_back(s, index, end);
    for (size_t t = 0; t < last->targets.count; t++)
        changed |= flow_back(s, index, s->l->draft_at.items[last->targets.items[t]]);
    return changed;
}

ww_liveness ww_liveness_of(ww_lowering *l) {
    solver s = {.l = l,
                .stretch_at = WW_NEW(&l->scratch, uint32_t, l->drafts.count),
                .index_of = WW_NEW(&l->scratch, uint32_t, l->registers.count)};
    find_stretches(&s);
    find_crossing(&s);
    size_t count = s.result.stretches.count;
    s.result.words = s.result.crossing.count / 64 + 1;
    if (3 * count * s.result.words * sizeof(uint64_t) > WW_MAX_LIVENESS_BYTES)
        return (ww_liveness){0};
    s.written = WW_NEW(&l->scratch, uint64_t, count * s.result.words);
    for (size_t i = 0; i < count; i++)
        seed(&s, &s.result.stretches.items[i], s.written + i * s.result.words);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = count; i-- > 0;)
            changed |= update(&s, i);
    }
    return s.result;
}

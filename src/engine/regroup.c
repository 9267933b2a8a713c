/* Moves index arithmetic ahead of the loads and other arithmetic around it. It usually stays
 * affine, and would otherwise cut what can be compiled into short pieces; see compile/piece.h. */
#include "engine/compile/warming.h"
#include "engine/decoder.h"

/* A moved result lives longer, and if it is lanes after all, rows compete for the cache. */
enum { MOST_MOVED = 24, MOST_PASSED = 128 };

typedef struct {
    uint32_t *read_in, *written_in; /* by register: the last group in which one that stays did so */
    uint32_t number, moved;
    size_t front; /* where the next one to be moved goes */
} group;

static bool can_move(const group *g, const ww_op *op) {
    if (op->role != WW_ROLE_LANEWISE || !((const ww_lanewise *)op->data)->algebra)
        return false;
    for (unsigned i = 0; i < op->src_count; i++)
        if (g->written_in[op->src[i]] == g->number)
            return false;
    return g->read_in[op->dst[0]] != g->number && g->written_in[op->dst[0]] != g->number;
}

static void note_staying(group *g, const ww_op *op) {
    for (unsigned i = 0; i < op->src_count; i++)
        g->read_in[op->src[i]] = g->number;
    for (unsigned i = 0; i < op->dst_count; i++)
        g->written_in[op->dst[i]] = g->number;
}

static void move_back(ww_draft *drafts, size_t from, size_t to) {
    ww_draft moved = drafts[from];
    memmove(drafts + to + 1, drafts + to, (from - to) * sizeof *drafts);
    drafts[to] = moved;
}

void ww_regroup(ww_lowering *l) {
    group g = {WW_NEW(&l->scratch, uint32_t, l->registers.count),
               WW_NEW(&l->scratch, uint32_t, l->registers.count), .number = 1};
    ww_draft *drafts = l->drafts.items;
    for (size_t i = 0; WW_COMPILES && i < l->drafts.count; i++) {
        bool ends = !(drafts[i].dead || ww_may_compile(&drafts[i].op)) || drafts[i].stop ||
                    drafts[i].stop_after;
        if (!ends && !drafts[i].dead && can_move(&g, &drafts[i].op)) {
            g.moved += i != g.front;
            move_back(drafts, i, g.front++);
        } else {
            note_staying(&g, &drafts[i].op);
        }
        if (ends || g.moved == MOST_MOVED || i >= g.front + MOST_PASSED)
            g = (group){g.read_in, g.written_in, g.number + 1, .front = i + 1};
    }
}

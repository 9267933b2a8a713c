/* Threads start together at the entry or after a __syncthreads(), and may take any path from there
 * to the next. So a start is risky if some path from it writes, and a load is isolated unless a
 * risky start leads to it. A call counts as a write. */
#include "analysis/race/isolation.h"

#include "analysis/race/loads.h"
#include "engine/routine.h"

enum { LEADS_TO_WRITE = 1, AT_RISK = 2 };

typedef struct {
    const ww_kernel *kernel;
    const ww_op *ops;
    size_t count;
    uint8_t *marks; /* by operation */
    bool changed;
} graph;

static bool is_barrier(const graph *g, size_t at) {
    const ww_ptx_instruction *in = g->kernel->sites.items[g->ops[at].site].instruction;
    return g->ops[at].data == in && !in->guard &&
           (ww_has_opcode(in, "bar") || ww_has_opcode(in, "barrier"));
}

static void mark(graph *g, size_t at, unsigned marks) {
    g->changed |= (marks & ~g->marks[at]) != 0;
    g->marks[at] |= marks;
}

static void follow_edge(graph *g, size_t from, size_t to) {
    mark(g, from, g->marks[to] & LEADS_TO_WRITE);
    mark(g, to, g->marks[from] & AT_RISK);
}

static void follow(graph *g, size_t at) {
    const ww_jump *jump = g->ops[at].role == WW_ROLE_JUMP ? g->ops[at].data : NULL;
    if (g->marks[at] & LEADS_TO_WRITE && (!at || is_barrier(g, at - 1)))
        mark(g, at, AT_RISK);
    for (uint32_t i = 0; jump && i < jump->target_count; i++)
        follow_edge(g, at, jump->table[i] - g->ops);
    if (!jump && at + 1 < g->count && !is_barrier(g, at))
        follow_edge(g, at, at + 1);
}

static void mark_writes(graph *g, ww_arena *arena) {
    bool *writes = WW_NEW(arena, bool, g->kernel->sites.count);
    for (uint32_t i = 0; i < ww_kernel_access_count(g->kernel); i++) {
        const ww_access_spec *spec = ww_kernel_access(g->kernel, i);
        writes[spec->site] |= spec->kind != WW_ACCESS_LOAD && !spec->hidden &&
                              (spec->space == WW_SPACE_SHARED || spec->space == WW_SPACE_GENERIC);
    }
    for (size_t at = 0; at < g->count; at++) {
        uint32_t site = g->ops[at].site;
        if (writes[site] || ww_has_opcode(g->kernel->sites.items[site].instruction, "call"))
            mark(g, at, LEADS_TO_WRITE);
    }
}

void ww_find_isolated_loads(ww_traits *traits, const ww_kernel *kernel) {
    const ww_routine *entry = kernel->code->routines.items[0];
    if (!kernel->shared_variables.count || !kernel->sites.count)
        return;
    graph g = {kernel, entry->ops, entry->op_count,
               WW_NEW(&traits->arena, uint8_t, entry->op_count), false};
    mark_writes(&g, &traits->arena);
    while (g.changed) {
        g.changed = false;
        for (size_t at = g.count; at-- > 0;)
            follow(&g, at);
        for (size_t at = 0; at < g.count; at++)
            follow(&g, at);
    }
    for (size_t at = 0; at < g.count; at++) {
        const ww_access_spec *spec = g.ops[at].role == WW_ROLE_LOAD ? g.ops[at].data : NULL;
        if (spec && spec->order == WW_ORDER_WEAK)
            traits->of[spec->number].isolated = !(g.marks[at] & AT_RISK);
    }
}

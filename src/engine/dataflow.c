/* Follows values through a function's drafts: which site feeds which, what derives from memory,
 * and which loops may be waiting for another thread. */
#include "engine/decoder.h"

enum { FROM_MEMORY = 1, FROM_POLL = 2 };

static unsigned origins_of(const ww_op *op, const uint8_t *origins) {
    unsigned found = 0;
    for (unsigned i = 0; i < op->src_count; i++)
        found |= origins[op->src[i]];
    return found;
}

/* What each register may ever derive from, whatever the path. Sweeps go each way in turn, for
 * chains of copies round a loop. */
static uint8_t *find_origins(ww_lowering *l) {
    uint8_t *origins = WW_NEW(&l->scratch, uint8_t, l->registers.count);
    for (bool changed = true, backwards = false; changed; backwards = !backwards) {
        changed = false;
        for (size_t i = 0; i < l->drafts.count; i++) {
            const ww_draft *draft = &l->drafts.items[backwards ? l->drafts.count - 1 - i : i];
            unsigned found = origins_of(&draft->op, origins) | (draft->loads ? FROM_MEMORY : 0) |
                             (draft->polls ? FROM_POLL : 0);
            for (unsigned d = 0; d < draft->op.dst_count; d++) {
                changed |= (found & ~origins[draft->op.dst[d]]) != 0;
                origins[draft->op.dst[d]] |= found;
            }
        }
    }
    return origins;
}

static void add_dependency(ww_site *site, uint32_t on) {
    for (int i = 0; i < WW_SITE_DEPENDENCIES && site->depends_on[i] != on; i++) {
        if (site->depends_on[i] == WW_NO_SITE) {
            site->depends_on[i] = on;
            return;
        }
    }
}

static void link_sites(ww_lowering *l, const uint8_t *origins) {
    uint32_t *writer = WW_NEW(&l->scratch, uint32_t, l->registers.count); /* its site + 1 */
    for (size_t i = 0; i < l->drafts.count; i++) {
        const ww_op *op = &l->drafts.items[i].op;
        if (op->site == WW_NO_SITE)
            continue;
        ww_site *site = &l->decoder->kernel->sites.items[op->site];
        site->reads_data |= origins_of(op, origins) & FROM_MEMORY;
        for (unsigned s = 0; s < op->src_count; s++)
            if (writer[op->src[s]] && writer[op->src[s]] != op->site + 1)
                add_dependency(site, writer[op->src[s]] - 1);
        for (unsigned d = 0; d < op->dst_count; d++)
            writer[op->dst[d]] = op->site + 1;
    }
}

/* One thread may poll global memory, and tell the others through shared memory. */
static bool polls_for_others(const ww_op *op) {
    return (op->role == WW_ROLE_LOAD || op->role == WW_ROLE_ATOMIC) &&
           ((const ww_access_spec *)op->data)->space != WW_SPACE_SHARED;
}

/* A loop may be a wait if it branches on what it polls; or on plain loads beside a poll for others,
 * a fence or a sleep (which poll, but give no value); or if it calls a function, which might. */
static bool may_wait(const ww_draft *first, const ww_draft *last, const uint8_t *origins) {
    unsigned decisive = 0, branches_on = 0;
    for (const ww_draft *draft = first; draft <= last; draft++) {
        if (draft->calls)
            return true;
        if (draft->polls)
            decisive |=
                draft->op.dst_count && !polls_for_others(&draft->op) ? FROM_POLL : FROM_MEMORY;
        if (draft->jump)
            branches_on |= origins_of(&draft->op, origins);
    }
    return decisive & branches_on;
}

void ww_trace_dataflow(ww_lowering *l) {
    const uint8_t *origins = find_origins(l);
    link_sites(l, origins);
    for (size_t i = 0; i < l->drafts.count; i++) {
        ww_draft *draft = &l->drafts.items[i];
        for (size_t t = 0; t < draft->targets.count; t++) {
            uint32_t target = l->draft_at.items[draft->targets.items[t]];
            if (target <= i)
                draft->jump->polls |= may_wait(&l->drafts.items[target], draft, origins);
        }
    }
}

/* Builds the layout by peeling strongly connected components: each is a loop, headed by the node
 * through which it was entered; without the edges to that header, it is laid out the same way. This
 * needs no dominators, so it also orders loops that have several entries. */
#include "ptx/flow.h"

#include "base/bits.h"
#include "base/limits.h"

#include <stdlib.h>
#include <string.h>

typedef WW_VEC(uint32_t) indices;

typedef struct {
    ww_flow_node node; /* its successors are vertex numbers until the end */
    uint32_t region;   /* the loop being laid out that holds it */
    uint32_t number, low, next_edge, position;
    bool on_stack;
} vertex;

typedef struct {
    ww_arena *arena;
    WW_VEC(vertex) vertices;
    indices order;
    uint32_t region_count;
} graph;

/* Components in the order found, which is last to first. Each has its header as its last member. */
typedef struct {
    indices members, ends;
} components;

bool ww_flow_is_jump(const ww_ptx_instruction *in) {
    if (!strcmp(in->opcode, "bra"))
        return in->operand_count == 1 && in->operands[0].kind == WW_OPERAND_LABEL;
    if (!strcmp(in->opcode, "brx"))
        return in->operand_count == 2 && in->operands[1].kind == WW_OPERAND_TARGETS;
    return !strcmp(in->opcode, "ret");
}

static void link_vertex(graph *g, const ww_ptx_body *body, ww_flow_node *node,
                        const uint32_t *vertex_at) {
    const ww_ptx_instruction *last = &body->instructions.items[node->end - 1];
    bool jumps = ww_flow_is_jump(last);
    if (jumps && !strcmp(last->opcode, "ret")) {
        WW_PUSH(g->arena, &node->successors, vertex_at[body->instructions.count]);
    } else if (jumps && !strcmp(last->opcode, "bra")) {
        WW_PUSH(g->arena, &node->successors, vertex_at[last->operands[0].index]);
    } else if (jumps) {
        for (uint32_t i = 0; i < last->operands[1].item_count; i++)
            WW_PUSH(g->arena, &node->successors, vertex_at[last->operands[1].items[i].index]);
    }
    if (!jumps || last->guard)
        WW_PUSH(g->arena, &node->successors, vertex_at[node->end]);
}

static void find_vertices(graph *g, const ww_ptx_body *body) {
    const ww_ptx_instruction *code = body->instructions.items;
    uint32_t count = body->instructions.count;
    uint32_t *vertex_at = WW_NEW(g->arena, uint32_t, count + 1);
    for (uint32_t i = 0; i <= count; i++) {
        if (i == 0 || i == count || code[i].labelled || ww_flow_is_jump(&code[i - 1]))
            WW_PUSH(g->arena, &g->vertices, (vertex){.node = {.first = i}});
        vertex_at[i] = g->vertices.count - 1;
        g->vertices.items[vertex_at[i]].node.end = WW_MIN(i + 1, count);
    }
    for (size_t v = 0; v + 1 < g->vertices.count; v++)
        link_vertex(g, body, &g->vertices.items[v].node, vertex_at);
}

static void close_component(graph *g, indices *stack, uint32_t header, components *found) {
    uint32_t member;
    do {
        member = stack->items[--stack->count];
        g->vertices.items[member].on_stack = false;
        WW_PUSH(g->arena, &found->members, member);
    } while (member != header);
    WW_PUSH(g->arena, &found->ends, found->members.count);
}

/* Tarjan's algorithm over the vertices of one region, with an explicit stack. */
static components find_components(graph *g, uint32_t root, uint32_t region) {
    components found = {0};
    indices path = {0}, stack = {0};
    uint32_t visits = 0;
    vertex *all = g->vertices.items;
    WW_PUSH(g->arena, &path, root);
    while (path.count) {
        uint32_t at = path.items[path.count - 1];
        vertex *v = &all[at];
        if (!v->number) {
            v->number = v->low = ++visits;
            v->on_stack = true;
            WW_PUSH(g->arena, &stack, at);
        }
        if (v->next_edge == v->node.successors.count) {
            path.count--;
            if (v->low == v->number)
                close_component(g, &stack, at, &found);
            continue;
        }
        uint32_t to = v->node.successors.items[v->next_edge];
        if (all[to].region == region && !all[to].number) {
            WW_PUSH(g->arena, &path, to); /* the edge is looked at again on the way back */
            continue;
        }
        if (all[to].region == region && all[to].on_stack)
            v->low = WW_MIN(v->low, all[to].low);
        v->next_edge++;
    }
    return found;
}

static unsigned redirect(ww_flow_node *node, uint32_t from, uint32_t to) {
    unsigned count = 0;
    for (size_t i = 0; i < node->successors.count; i++) {
        if (node->successors.items[i] == from) {
            node->successors.items[i] = to;
            count++;
        }
    }
    return count;
}

static void lay_out(graph *g, uint32_t root, uint32_t region, unsigned depth);

static void lay_out_loop(graph *g, const uint32_t *members, size_t count, unsigned depth) {
    uint32_t header = members[count - 1], latch = g->vertices.count, region = ++g->region_count;
    uint32_t first = g->order.count;
    unsigned back_edges = 0;
    WW_PUSH(g->arena, &g->vertices, (vertex){.region = UINT32_MAX});
    for (size_t i = 0; i < count; i++) {
        vertex *v = &g->vertices.items[members[i]];
        *v = (vertex){.node = v->node, .region = region};
        back_edges += redirect(&v->node, header, latch);
    }
    lay_out(g, header, region, depth + 1);

    /* The latch is needed unless the loop already has a single way back, from its last node. */
    ww_flow_node *last = &g->vertices.items[g->order.items[g->order.count - 1]].node;
    if (back_edges > 1 || last->loop_end || !redirect(last, latch, header)) {
        WW_PUSH(g->arena, &g->vertices.items[latch].node.successors, header);
        WW_PUSH(g->arena, &g->order, latch);
    }
    for (size_t i = first; i < g->order.count; i++) {
        ww_flow_node *node = &g->vertices.items[g->order.items[i]].node;
        if (!node->loop_end) {
            node->loop_first = first;
            node->loop_end = g->order.count;
        }
    }
}

static void lay_out(graph *g, uint32_t root, uint32_t region, unsigned depth) {
    components found = find_components(g, root, region);
    for (size_t c = found.ends.count; c-- > 0;) {
        uint32_t start = c ? found.ends.items[c - 1] : 0, count = found.ends.items[c] - start;
        const uint32_t *members = found.members.items + start;
        bool loops = count > 1 || redirect(&g->vertices.items[*members].node, *members, *members);
        /* Deeper loops are laid out as they come: still correct, but they may reconverge late. */
        if (loops && depth < WW_MAX_LOOP_NESTING) {
            lay_out_loop(g, members, count, depth);
            continue;
        }
        while (count--)
            WW_PUSH(g->arena, &g->order, members[count]);
    }
}

ww_flow ww_flow_of(ww_arena *arena, const ww_ptx_body *body) {
    graph g = {.arena = arena};
    find_vertices(&g, body);
    uint32_t end = g.vertices.count - 1;
    g.vertices.items[end].region = UINT32_MAX;
    if (end)
        lay_out(&g, 0, 0, 0);
    WW_PUSH(arena, &g.order, end);

    for (size_t i = 0; i < g.order.count; i++)
        g.vertices.items[g.order.items[i]].position = i;
    ww_flow flow = {0};
    for (size_t i = 0; i < g.order.count; i++) {
        ww_flow_node node = g.vertices.items[g.order.items[i]].node;
        for (size_t s = 0; s < node.successors.count; s++)
            node.successors.items[s] = g.vertices.items[node.successors.items[s]].position;
        WW_PUSH(arena, &flow, node);
    }
    return flow;
}

uint32_t ww_flow_join(const ww_flow *flow, uint32_t position) {
    uint64_t *reached = ww_heap_alloc(ww_divide_up(flow->count, 64) * sizeof *reached);
    uint32_t join = position + 1;
    ww_bit_set(reached, position);
    for (uint32_t at = position; at < join && join + 1 < flow->count; at++) {
        const ww_flow_node *node = &flow->items[at];
        for (size_t s = 0; ww_bit_test(reached, at) && s < node->successors.count; s++) {
            ww_bit_set(reached, node->successors.items[s]);
            join = WW_MAX(join, node->successors.items[s]);
        }
    }
    free(reached);
    return join;
}

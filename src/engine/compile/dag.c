/* Builds a graph. Sharing equal nodes is what lets the two parts of a uniform value be one. */
#include "engine/compile/dag.h"

enum { NEAR_NODES = 48 };

ww_dag ww_dag_make(ww_arena *arena) {
    ww_dag dag = {.arena = arena};
    for (int i = 0; i < WW_FIRST_NODE; i++)
        WW_PUSH(arena, &dag.nodes, (ww_dag_node){.opcode = WW_X86_TO_MASK});
    return dag;
}

ww_dag_id ww_dag_add(ww_dag *dag, ww_dag_node node) {
    size_t count = dag->nodes.count,
           nearest = WW_MAX(count, WW_FIRST_NODE + NEAR_NODES) - NEAR_NODES;
    for (size_t id = count; !node.stores && id-- > nearest;)
        if (!memcmp(&dag->nodes.items[id], &node, sizeof node))
            return id;
    WW_PUSH(dag->arena, &dag->nodes, node);
    return count;
}

uint32_t ww_dag_intern(ww_dag *dag, uint64_t bits) {
    for (size_t i = 0; i < dag->constants.count; i++)
        if (dag->constants.items[i] == bits)
            return i;
    WW_PUSH(dag->arena, &dag->constants, bits);
    return dag->constants.count - 1;
}

ww_dag_term ww_dag_constant(ww_dag *dag, ww_class class, uint64_t bits) {
    ww_dag_node load = {.place = WW_AT_CONSTANT, .number = ww_dag_intern(dag, bits)};
    ww_dag_term term = ww_dag_broadcast(dag, class, load);
    term.no_nan = class == WW_CLASS_64 && bits << 1 <= 0x7ffULL << 53;
    return term;
}

ww_dag_term ww_dag_broadcast(ww_dag *dag, ww_class class, ww_dag_node load) {
    load.opcode = class == WW_CLASS_64 ? WW_VPBROADCASTQ : WW_VPBROADCASTD;
    ww_dag_id id = ww_dag_add(dag, load);
    if (class == WW_CLASS_PRED) {
        ww_dag_id one = ww_dag_constant(dag, WW_CLASS_32, 1).part[0];
        id = ww_dag_add(dag, (ww_dag_node){WW_VPTESTMD, .first = id, .second = one});
    }
    return (ww_dag_term){{id, id}, class, .uniform = true};
}

/* The nodes of a graph are logged as the work of its stream. Where the graph branches, each node
 * has a stream and an event of its own, of one number, and awaits the events of those before it. */
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/graph.h"
#include "capture/cudart/timing/timing.h"

enum { FIRST_BRANCH = 1 << 30, MAX_BRANCHES = 1 << 12 };

ww_node_place ww_graph_place;
static uint32_t branch_count;

static uint32_t branch_of(const ww_graph_timing *graph, size_t index) {
    return FIRST_BRANCH + (graph->first_stream + index) % MAX_BRANCHES;
}

void ww_time_graph(ww_graph_timing *graph, const ww_queue *queue, const ww_graph *nodes) {
    *graph = (ww_graph_timing){.outer = ww_graph_place};
    if (!ww_graph_place.in_graph)
        ww_time_order(WW_DOES_GRAPH, queue, 0, NULL);
    ww_graph_place.in_graph = true;
    if (!ww_checks_host() || ww_graph_is_chain(nodes))
        return;
    graph->first_stream = branch_count + 1;
    branch_count += nodes->nodes.count + 1;
    ww_time_order(WW_DOES_RECORD_EVENT, queue, branch_of(graph, nodes->nodes.count), NULL);
}

void ww_time_node(const ww_graph_timing *graph, const ww_queue *queue, const ww_node *node) {
    if (!graph->first_stream)
        return;
    ww_graph_place.branch = branch_of(graph, node->index);
    if (!node->dependencies.count)
        ww_time_order(WW_DOES_AWAIT_EVENT, queue, branch_of(graph, node->graph->nodes.count), NULL);
    for (size_t i = 0; i < node->dependencies.count; i++)
        ww_time_order(WW_DOES_AWAIT_EVENT, queue,
                      branch_of(graph, node->dependencies.items[i].node->index), NULL);
}

void ww_time_node_end(const ww_graph_timing *graph, const ww_queue *queue, const ww_node *node) {
    if (graph->first_stream)
        ww_time_order(WW_DOES_RECORD_EVENT, queue, branch_of(graph, node->index), NULL);
}

void ww_time_graph_end(const ww_graph_timing *graph, const ww_queue *queue, const ww_graph *nodes) {
    ww_graph_place.branch = graph->outer.branch;
    for (size_t i = 0; graph->first_stream && i < nodes->nodes.count; i++)
        if (!nodes->nodes.items[i]->dependents.count)
            ww_time_order(WW_DOES_AWAIT_EVENT, queue, branch_of(graph, i), NULL);
    ww_graph_place.in_graph = graph->outer.in_graph;
    if (graph->first_stream)
        branch_count = graph->first_stream - 1;
}

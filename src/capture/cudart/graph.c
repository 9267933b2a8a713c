/* The shape of a graph: its nodes and edges, and the calls that read and change them. */
#include "capture/cudart/graph.h"

#include "base/bits.h"
#include "base/limits.h"

#include <stdlib.h>
#include <string.h>

static bool is_memory_work(const ww_work *work) {
    return work->type == cudaGraphNodeTypeMemAlloc || work->type == cudaGraphNodeTypeMemFree;
}

static void release_work(ww_node *node) {
    if (node->work.type == cudaGraphNodeTypeGraph)
        ww_graph_destroy(node->work.child);
    if (is_memory_work(&node->work))
        ww_drop_graph_allocation(node->work.pointer);
    free(node->work.payload);
    free((void *)node->arguments);
    node->arguments = NULL;
}

void ww_node_set_work(ww_node *node, const ww_work *work) {
    ww_work owned = *work;
    owned.payload = NULL;
    if (work->payload_bytes)
        owned.payload =
            memcpy(ww_heap_alloc(work->payload_bytes), work->payload, work->payload_bytes);
    if (work->type == cudaGraphNodeTypeGraph) {
        owned.child = ww_graph_clone(work->child);
        owned.child->owned = true;
        owned.child->outer = node->graph;
    }
    if (is_memory_work(work))
        ww_hold_graph_allocation(work->pointer);
    release_work(node);
    node->work = owned;
}

static void add_edge(ww_node *from, ww_node *to, cudaGraphEdgeData data) {
    WW_PUSH(NULL, &from->dependents, (ww_edge){to, data});
    WW_PUSH(NULL, &to->dependencies, (ww_edge){from, data});
}

static cudaGraphEdgeData data_at(const cudaGraphEdgeData *data, size_t index) {
    return data ? data[index] : (cudaGraphEdgeData){0};
}

static ww_edge *find_edge(const ww_edges *edges, const ww_node *node) {
    for (size_t i = 0; i < edges->count; i++)
        if (edges->items[i].node == node)
            return &edges->items[i];
    return NULL;
}

static bool has_edge(const ww_node *from, const ww_node *to) {
    return from->dependents.count < to->dependencies.count ? find_edge(&from->dependents, to)
                                                           : find_edge(&to->dependencies, from);
}

static void remove_edge(ww_edges *edges, const ww_node *node) {
    ww_edge *edge = find_edge(edges, node);
    memmove(edge, edge + 1, (edges->items + --edges->count - edge) * sizeof *edge);
}

ww_node *ww_graph_add(ww_graph *graph, const ww_work *work, const cudaGraphNode_t *dependencies,
                      const cudaGraphEdgeData *data, size_t count) {
    ww_node *node = ww_heap_alloc(sizeof *node);
    *node = (ww_node){.handle = ww_handle_create(WW_HANDLE_NODE, node),
                      .graph = graph,
                      .index = graph->nodes.count};
    ww_node_set_work(node, work);
    WW_PUSH(NULL, &graph->nodes, node);
    for (size_t i = 0; i < count; i++)
        add_edge(ww_handle_object(WW_HANDLE_NODE, dependencies[i]), node, data_at(data, i));
    return node;
}

static void free_node(ww_node *node) {
    release_work(node);
    ww_handle_destroy(node->handle);
    free(node->dependencies.items);
    free(node->dependents.items);
    free(node->hints.items);
    free(node);
}

ww_graph *ww_graph_create(void) {
    ww_graph *graph = ww_heap_alloc(sizeof *graph);
    graph->handle = ww_handle_create(WW_HANDLE_GRAPH, graph);
    return graph;
}

ww_graph *ww_graph_clone(const ww_graph *graph) {
    ww_graph *clone = ww_graph_create();
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const ww_node *node = graph->nodes.items[i];
        ww_node *copy = ww_graph_add(clone, &node->work, NULL, NULL, 0);
        copy->original = node->handle;
        ww_hints_copy(&copy->hints, &node->hints);
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const ww_edges *edges = &graph->nodes.items[i]->dependencies;
        for (size_t j = 0; j < edges->count; j++)
            add_edge(clone->nodes.items[edges->items[j].node->index], clone->nodes.items[i],
                     edges->items[j].data);
    }
    ww_share_references(clone, graph);
    return clone;
}

void ww_graph_destroy(ww_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        free_node(graph->nodes.items[i]);
    ww_drop_references(graph);
    ww_handle_destroy(graph->handle);
    free((void *)graph->nodes.items);
    free((void *)graph->order.items);
    free(graph);
}

cudaError_t ww_find_graph(cudaGraph_t handle, ww_graph **graph) {
    *graph = ww_handle_object(WW_HANDLE_GRAPH, handle);
    return *graph ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t ww_find_node(cudaGraphNode_t handle, ww_node **node) {
    *node = ww_handle_object(WW_HANDLE_NODE, handle);
    return *node ? cudaSuccess : cudaErrorInvalidValue;
}

/* The copy is nearly always at the original's index, so the search starts there. */
ww_node *ww_node_in_clone(const ww_graph *clone, cudaGraphNode_t original) {
    const ww_node *node = ww_handle_object(WW_HANDLE_NODE, original);
    for (size_t i = 0; node && i < clone->nodes.count; i++) {
        ww_node *copy = clone->nodes.items[(node->index + i) % clone->nodes.count];
        if (copy->original == original)
            return copy;
    }
    return NULL;
}

bool ww_graph_has_memory_nodes(const ww_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (is_memory_work(&graph->nodes.items[i]->work))
            return true;
    return false;
}

/* How many graphs lie one inside another in the work. */
static unsigned levels_in(const ww_work *work) {
    if (work->type != cudaGraphNodeTypeGraph)
        return 0;
    unsigned most = 0;
    for (size_t i = 0; i < work->child->nodes.count; i++) {
        unsigned levels = levels_in(&work->child->nodes.items[i]->work);
        most = WW_MAX(most, levels);
    }
    return most + 1;
}

cudaError_t ww_check_nesting(const ww_graph *graph, const ww_work *work) {
    unsigned levels = levels_in(work);
    for (; graph->outer; graph = graph->outer)
        levels++;
    if (levels <= WW_MAX_GRAPH_NESTING)
        return cudaSuccess;
    ww_error cause;
    ww_error_limit(&cause, "the graph", WW_LIMIT_GRAPH_NESTING);
    return ww_call_unsupported("%s", cause.message);
}

static cudaError_t find_node_in(const ww_graph *graph, cudaGraphNode_t handle, ww_node **node) {
    WW_TRY(ww_find_node(handle, node));
    return (*node)->graph == graph ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t ww_check_dependencies(const ww_graph *graph, const cudaGraphNode_t *dependencies,
                                  size_t count) {
    static uint64_t lists;
    ww_node *node;
    if (count && !dependencies)
        return cudaErrorInvalidValue;
    lists++;
    for (size_t i = 0; i < count; i++) {
        WW_TRY(find_node_in(graph, dependencies[i], &node));
        if (node->last_listed == lists)
            return cudaErrorInvalidValue;
        node->last_listed = lists;
    }
    return cudaSuccess;
}

WW_API(cudaGraphCreate, (cudaGraph_t * handle, unsigned flags), (handle, flags)) {
    return flags ? cudaErrorInvalidValue : WW_GIVE(handle, ww_graph_create()->handle);
}

WW_API(cudaGraphDestroy, (cudaGraph_t handle), (handle)) {
    ww_graph *graph;
    WW_TRY(ww_find_graph(handle, &graph));
    if (graph->owned)
        return cudaErrorInvalidValue;
    ww_graph_destroy(graph);
    return cudaSuccess;
}

WW_API(cudaGraphClone, (cudaGraph_t * clone, cudaGraph_t handle), (clone, handle)) {
    ww_graph *graph;
    WW_TRY(ww_find_graph(handle, &graph));
    if (ww_graph_has_memory_nodes(graph))
        return cudaErrorNotSupported;
    return WW_GIVE(clone, ww_graph_clone(graph)->handle);
}

WW_API(cudaGraphNodeFindInClone,
       (cudaGraphNode_t * found, cudaGraphNode_t original, cudaGraph_t handle),
       (found, original, handle)) {
    ww_graph *clone;
    WW_TRY(ww_find_graph(handle, &clone));
    const ww_node *copy = ww_node_in_clone(clone, original);
    return copy ? WW_GIVE(found, copy->handle) : cudaErrorInvalidValue;
}

WW_API(cudaGraphDestroyNode, (cudaGraphNode_t handle), (handle)) {
    ww_node *node;
    WW_TRY(ww_find_node(handle, &node));
    if (ww_graph_has_memory_nodes(node->graph))
        return cudaErrorNotSupported;
    for (size_t i = 0; i < node->dependencies.count; i++)
        remove_edge(&node->dependencies.items[i].node->dependents, node);
    for (size_t i = 0; i < node->dependents.count; i++)
        remove_edge(&node->dependents.items[i].node->dependencies, node);
    ww_nodes *nodes = &node->graph->nodes;
    nodes->count--;
    for (size_t i = node->index; i < nodes->count; i++) {
        nodes->items[i] = nodes->items[i + 1];
        nodes->items[i]->index = i;
    }
    free_node(node);
    return cudaSuccess;
}

static cudaError_t change_edges(cudaGraph_t handle, const cudaGraphNode_t *from,
                                const cudaGraphNode_t *to, const cudaGraphEdgeData *data,
                                size_t count, bool adding) {
    ww_graph *graph;
    WW_TRY(ww_find_graph(handle, &graph));
    if (count && (!from || !to))
        return cudaErrorInvalidValue;
    for (size_t i = 0; i < count; i++) {
        ww_node *first, *second;
        WW_TRY(find_node_in(graph, from[i], &first));
        WW_TRY(find_node_in(graph, to[i], &second));
        if (first == second || adding == has_edge(first, second))
            return cudaErrorInvalidValue;
        if (adding) {
            add_edge(first, second, data_at(data, i));
        } else {
            remove_edge(&first->dependents, second);
            remove_edge(&second->dependencies, first);
        }
    }
    return cudaSuccess;
}

WW_API(cudaGraphAddDependencies,
       (cudaGraph_t handle, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
        const cudaGraphEdgeData *data, size_t count),
       (handle, from, to, data, count)) {
    return change_edges(handle, from, to, data, count, true);
}

WW_API(cudaGraphRemoveDependencies,
       (cudaGraph_t handle, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
        const cudaGraphEdgeData *data, size_t count),
       (handle, from, to, data, count)) {
    return change_edges(handle, from, to, data, count, false);
}

/* An answer to a call that lists nodes or edges. With no array it gives their number; otherwise as
 * many as fit, and NULL in the rest. */
typedef struct {
    cudaGraphNode_t *nodes, *others;
    cudaGraphEdgeData *data;
    size_t *count, found;
} listing;

static void list(listing *out, const ww_node *node, const ww_node *other, cudaGraphEdgeData data) {
    if (out->nodes && out->count && out->found >= *out->count)
        return;
    if (out->nodes && out->count) {
        out->nodes[out->found] = node->handle;
        if (out->others)
            out->others[out->found] = other->handle;
        if (out->data)
            out->data[out->found] = data;
    }
    out->found++;
}

static cudaError_t end_listing(const listing *out) {
    for (size_t i = out->found; out->nodes && out->count && i < *out->count; i++) {
        out->nodes[i] = NULL;
        if (out->others)
            out->others[i] = NULL;
    }
    return WW_GIVE(out->count, out->found);
}

static cudaError_t list_nodes(cudaGraph_t handle, listing out, bool only_roots) {
    ww_graph *graph;
    WW_TRY(ww_find_graph(handle, &graph));
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!only_roots || !graph->nodes.items[i]->dependencies.count)
            list(&out, graph->nodes.items[i], NULL, (cudaGraphEdgeData){0});
    return end_listing(&out);
}

WW_API(cudaGraphGetNodes, (cudaGraph_t handle, cudaGraphNode_t *nodes, size_t *count),
       (handle, nodes, count)) {
    return list_nodes(handle, (listing){.nodes = nodes, .count = count}, false);
}

WW_API(cudaGraphGetRootNodes, (cudaGraph_t handle, cudaGraphNode_t *nodes, size_t *count),
       (handle, nodes, count)) {
    return list_nodes(handle, (listing){.nodes = nodes, .count = count}, true);
}

static void list_edges(listing *out, const ww_edges *edges, const ww_node *owner) {
    for (size_t i = 0; i < edges->count; i++)
        list(out, edges->items[i].node, owner, edges->items[i].data);
}

WW_API(cudaGraphGetEdges,
       (cudaGraph_t handle, cudaGraphNode_t *from, cudaGraphNode_t *to, cudaGraphEdgeData *data,
        size_t *count),
       (handle, from, to, data, count)) {
    ww_graph *graph;
    listing out = {from, to, data, count, 0};
    WW_TRY(ww_find_graph(handle, &graph));
    for (size_t i = 0; i < graph->nodes.count; i++)
        list_edges(&out, &graph->nodes.items[i]->dependencies, graph->nodes.items[i]);
    return end_listing(&out);
}

static cudaError_t list_neighbours(cudaGraphNode_t handle, listing out, bool earlier) {
    ww_node *node;
    WW_TRY(ww_find_node(handle, &node));
    list_edges(&out, earlier ? &node->dependencies : &node->dependents, node);
    return end_listing(&out);
}

WW_API(cudaGraphNodeGetDependencies,
       (cudaGraphNode_t handle, cudaGraphNode_t *nodes, cudaGraphEdgeData *data, size_t *count),
       (handle, nodes, data, count)) {
    return list_neighbours(handle, (listing){.nodes = nodes, .data = data, .count = count}, true);
}

WW_API(cudaGraphNodeGetDependentNodes,
       (cudaGraphNode_t handle, cudaGraphNode_t *nodes, cudaGraphEdgeData *data, size_t *count),
       (handle, nodes, data, count)) {
    return list_neighbours(handle, (listing){.nodes = nodes, .data = data, .count = count}, false);
}

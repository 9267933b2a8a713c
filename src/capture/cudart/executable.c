/* Executable graphs. A launch issues the nodes one after another into its stream. CUDA may run
 * independent nodes at once but need not, and the workers are kept busy by blocks anyway. */
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/graph.h"
#include "capture/cudart/timing/timing.h"

#include <stdlib.h>

typedef struct {
    ww_graph *graph;
    unsigned long long flags;
    ww_marker end;  /* of its last launch: launches of one graph never overlap */
    ww_clock clock; /* likewise */
} executable;

static cudaError_t find_executable(cudaGraphExec_t handle, executable **found) {
    *found = ww_handle_object(WW_HANDLE_EXECUTABLE, handle);
    return *found ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t ww_find_executable_node(cudaGraphExec_t handle, cudaGraphNode_t original,
                                    ww_node **node) {
    executable *found;
    WW_TRY(find_executable(handle, &found));
    *node = ww_node_in_clone(found->graph, original);
    return *node ? cudaSuccess : cudaErrorInvalidValue;
}

bool ww_graph_sort(ww_graph *graph) {
    size_t *done_before = ww_heap_alloc((graph->nodes.count + 1) * sizeof *done_before);
    ww_nodes *order = &graph->order;
    bool children_sorted = true;
    order->count = 0;
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!graph->nodes.items[i]->dependencies.count)
            WW_PUSH(NULL, order, graph->nodes.items[i]);
    for (size_t i = 0; i < order->count; i++) {
        const ww_node *node = order->items[i];
        if (node->work.type == cudaGraphNodeTypeGraph)
            children_sorted &= ww_graph_sort(node->work.child);
        for (size_t j = 0; j < node->dependents.count; j++) {
            ww_node *next = node->dependents.items[j].node;
            if (++done_before[next->index] == next->dependencies.count)
                WW_PUSH(NULL, order, next);
        }
    }
    free(done_before);
    return children_sorted && order->count == graph->nodes.count;
}

bool ww_graph_is_chain(const ww_graph *graph) {
    for (size_t i = 1; i < graph->order.count; i++)
        if (!graph->order.items[i]->dependencies.count ||
            graph->order.items[i - 1]->dependents.count > 1)
            return false;
    return true;
}

static cudaError_t instantiate(cudaGraphExec_t *handle, cudaGraph_t source,
                               unsigned long long flags) {
    ww_graph *graph;
    WW_TRY(ww_find_graph(source, &graph));
    if (!handle || flags >= 2 * cudaGraphInstantiateFlagUseNodePriority)
        return cudaErrorInvalidValue;
    if (flags & cudaGraphInstantiateFlagDeviceLaunch)
        return ww_call_unsupported("graphs that kernels launch are not supported");
    if (ww_handle_object(WW_HANDLE_EXECUTABLE, graph->executable) &&
        ww_graph_has_memory_nodes(graph))
        return cudaErrorNotSupported;
    ww_graph *copy = ww_graph_clone(graph);
    copy->owned = true;
    if (!ww_graph_sort(copy)) {
        ww_graph_destroy(copy);
        return cudaErrorInvalidValue;
    }
    executable *created = ww_heap_alloc(sizeof *created);
    *created = (executable){.graph = copy, .flags = flags};
    ww_time_order(WW_DOES_PREPARE, NULL, copy->nodes.count, NULL);
    *handle = graph->executable = ww_handle_create(WW_HANDLE_EXECUTABLE, created);
    return cudaSuccess;
}

WW_API(cudaGraphInstantiate,
       (cudaGraphExec_t * handle, cudaGraph_t graph, unsigned long long flags),
       (handle, graph, flags)) {
    return instantiate(handle, graph, flags);
}

WW_API(cudaGraphInstantiateWithFlags,
       (cudaGraphExec_t * handle, cudaGraph_t graph, unsigned long long flags),
       (handle, graph, flags)) {
    return instantiate(handle, graph, flags);
}

WW_API_PTSZ(cudaGraphInstantiateWithParams,
            (cudaGraphExec_t * handle, cudaGraph_t graph, cudaGraphInstantiateParams *parameters),
            (handle, graph, parameters)) {
    if (!parameters)
        return cudaErrorInvalidValue;
    cudaError_t status = instantiate(handle, graph, parameters->flags);
    parameters->errNode_out = NULL;
    parameters->result_out = status ? cudaGraphInstantiateError : cudaGraphInstantiateSuccess;
    return status;
}

WW_API(cudaGraphExecDestroy, (cudaGraphExec_t handle), (handle)) {
    executable *found;
    WW_TRY(find_executable(handle, &found));
    ww_graph_destroy(found->graph);
    ww_handle_destroy(handle);
    free(found);
    return cudaSuccess;
}

WW_API(cudaGraphExecGetFlags, (cudaGraphExec_t handle, unsigned long long *flags),
       (handle, flags)) {
    executable *found;
    WW_TRY(find_executable(handle, &found));
    return WW_GIVE(flags, found->flags & ~cudaGraphInstantiateFlagUpload);
}

cudaError_t ww_issue_graph(ww_queue *queue, const ww_graph *graph) {
    ww_graph_watch watch;
    ww_graph_timing timing;
    cudaError_t status = cudaSuccess;
    ww_watch_graph(&watch, queue, graph);
    ww_time_graph(&timing, queue, graph);
    for (size_t i = 0; !status && i < graph->order.count; i++) {
        const ww_node *node = graph->order.items[i];
        ww_watch_node_begin(&watch, queue, node);
        ww_time_node(&timing, queue, node);
        if (!node->disabled)
            status = ww_issue(queue, &node->work);
        ww_watch_node_end(&watch, queue, node);
        ww_time_node_end(&timing, queue, node);
    }
    ww_time_graph_end(&timing, queue, graph);
    ww_watch_graph_end(&watch, queue);
    return status;
}

static bool has_live_allocation(const ww_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const ww_work *work = &graph->nodes.items[i]->work;
        if (work->type == cudaGraphNodeTypeMemAlloc &&
            ((const ww_allocation *)ww_allocation_at(work->pointer)->owner)->live)
            return true;
    }
    return false;
}

WW_API_PTSZ(cudaGraphLaunch, (cudaGraphExec_t handle, cudaStream_t stream), (handle, stream)) {
    executable *found;
    ww_queue *queue;
    WW_TRY(find_executable(handle, &found));
    WW_TRY(ww_find_queue(stream, &queue));
    WW_TRY(ww_order(queue));
    if (!(found->flags & cudaGraphInstantiateFlagAutoFreeOnLaunch) &&
        has_live_allocation(found->graph))
        return cudaErrorInvalidValue;
    if (found->end.stream != queue->stream && !ww_marker_reached(found->end))
        ww_stream_wait(queue->stream, found->end);
    ww_queue_follows(queue, &found->clock);
    cudaError_t status = ww_issue_graph(queue, found->graph);
    found->clock = queue->clock;
    found->end = ww_stream_mark(queue->stream);
    return status;
}

WW_API_PTSZ(cudaGraphUpload, (cudaGraphExec_t handle, cudaStream_t stream), (handle, stream)) {
    executable *found;
    WW_TRY(find_executable(handle, &found));
    return ww_check_stream(stream);
}

static cudaError_t find_switchable(cudaGraphExec_t handle, cudaGraphNode_t original,
                                   ww_node **node) {
    WW_TRY(ww_find_executable_node(handle, original, node));
    return (*node)->work.type <= cudaGraphNodeTypeMemset ? cudaSuccess : cudaErrorInvalidValue;
}

WW_API(cudaGraphNodeSetEnabled,
       (cudaGraphExec_t handle, cudaGraphNode_t original, unsigned enabled),
       (handle, original, enabled)) {
    ww_node *node;
    WW_TRY(find_switchable(handle, original, &node));
    node->disabled = !enabled;
    return cudaSuccess;
}

WW_API(cudaGraphNodeGetEnabled,
       (cudaGraphExec_t handle, cudaGraphNode_t original, unsigned *enabled),
       (handle, original, enabled)) {
    ww_node *node;
    WW_TRY(find_switchable(handle, original, &node));
    return WW_GIVE(enabled, !node->disabled);
}

static bool same_dependencies(const ww_node *old, const ww_node *replacement) {
    if (old->dependencies.count != replacement->dependencies.count)
        return false;
    for (size_t i = 0; i < old->dependencies.count; i++)
        if (old->dependencies.items[i].node->index !=
            replacement->dependencies.items[i].node->index)
            return false;
    return true;
}

/* Nodes are paired in their order of creation. */
static cudaGraphExecUpdateResultInfo compare_graphs(const ww_graph *old,
                                                    const ww_graph *replacement) {
    cudaGraphExecUpdateResultInfo info = {.result = cudaGraphExecUpdateSuccess};
    if (old->nodes.count != replacement->nodes.count)
        info.result = cudaGraphExecUpdateErrorTopologyChanged;
    for (size_t i = 0; !info.result && i < old->nodes.count; i++) {
        const ww_node *before = old->nodes.items[i], *after = replacement->nodes.items[i];
        info.result = same_dependencies(before, after)
                          ? ww_compare_work(&before->work, &after->work)
                          : cudaGraphExecUpdateErrorTopologyChanged;
        info.errorNode = info.result ? after->handle : NULL;
    }
    return info;
}

enum cudaGraphExecUpdateResult ww_compare_work(const ww_work *old, const ww_work *replacement) {
    if (old->type != replacement->type)
        return cudaGraphExecUpdateErrorNodeTypeChanged;
    if (old->type == cudaGraphNodeTypeGraph)
        return compare_graphs(old->child, replacement->child).result;
    return cudaGraphExecUpdateSuccess;
}

WW_API(cudaGraphExecUpdate,
       (cudaGraphExec_t handle, cudaGraph_t source, cudaGraphExecUpdateResultInfo *info),
       (handle, source, info)) {
    executable *found;
    ww_graph *graph;
    WW_TRY(find_executable(handle, &found));
    WW_TRY(ww_find_graph(source, &graph));
    WW_TRY(WW_GIVE(info, compare_graphs(found->graph, graph)));
    if (info->result != cudaGraphExecUpdateSuccess)
        return cudaErrorGraphExecUpdateFailure;
    for (size_t i = 0; i < graph->nodes.count; i++)
        ww_node_set_work(found->graph->nodes.items[i], &graph->nodes.items[i]->work);
    ww_graph_sort(found->graph);
    ww_drop_references(found->graph);
    ww_share_references(found->graph, graph);
    return cudaSuccess;
}

/* Giving a node its work. Each kind of work is described by one function, from which come three
 * calls: one adds a node, one changes a node, and one changes an executable graph's copy of it. */
#include "capture/cudart/graph.h"

static cudaError_t add_node(cudaGraphNode_t *node, cudaGraph_t handle,
                            const cudaGraphNode_t *dependencies, const cudaGraphEdgeData *data,
                            size_t count, const ww_work *work) {
    ww_graph *graph;
    WW_TRY(ww_find_graph(handle, &graph));
    WW_TRY(ww_check_dependencies(graph, dependencies, count));
    WW_TRY(ww_check_nesting(graph, work));
    return WW_GIVE(node, ww_graph_add(graph, work, dependencies, data, count)->handle);
}

static cudaError_t change_node(cudaGraphNode_t handle, const ww_work *work) {
    ww_node *node;
    WW_TRY(ww_find_node(handle, &node));
    if (node->work.type != work->type)
        return cudaErrorInvalidValue;
    WW_TRY(ww_check_nesting(node->graph, work));
    ww_node_set_work(node, work);
    return cudaSuccess;
}

static cudaError_t change_copy(cudaGraphExec_t executable, cudaGraphNode_t original,
                               const ww_work *work) {
    ww_node *node;
    WW_TRY(ww_find_executable_node(executable, original, &node));
    if (ww_compare_work(&node->work, work) != cudaGraphExecUpdateSuccess)
        return cudaErrorInvalidValue;
    ww_node_set_work(node, work);
    if (work->type == cudaGraphNodeTypeGraph)
        ww_graph_sort(node->work.child);
    return cudaSuccess;
}

/* `parameters` are those that describe the work; `describe` takes them after the work itself. */
#define LIST(...) __VA_ARGS__

#define ADDER(name, describe, parameters, arguments)                                               \
    WW_API(name,                                                                                   \
           (cudaGraphNode_t * node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,        \
            size_t count, LIST parameters),                                                        \
           (node, graph, dependencies, count, LIST arguments)) {                                   \
        ww_work work;                                                                              \
        WW_TRY(describe(&work, LIST arguments));                                                   \
        return add_node(node, graph, dependencies, NULL, count, &work);                            \
    }

#define CHANGER(name, describe, parameters, arguments)                                             \
    WW_API(name, (cudaGraphNode_t node, LIST parameters), (node, LIST arguments)) {                \
        ww_work work;                                                                              \
        WW_TRY(describe(&work, LIST arguments));                                                   \
        return change_node(node, &work);                                                           \
    }

#define COPY_CHANGER(name, describe, parameters, arguments)                                        \
    WW_API(name, (cudaGraphExec_t executable, cudaGraphNode_t node, LIST parameters),              \
           (executable, node, LIST arguments)) {                                                   \
        ww_work work;                                                                              \
        WW_TRY(describe(&work, LIST arguments));                                                   \
        return change_copy(executable, node, &work);                                               \
    }

#define SETTERS(adder, changer, copy_changer, ...)                                                 \
    ADDER(adder, __VA_ARGS__) CHANGER(changer, __VA_ARGS__) COPY_CHANGER(copy_changer, __VA_ARGS__)

static cudaError_t describe_kernel(ww_work *work, const struct cudaKernelNodeParams *given) {
    ww_function *function;
    if (!given)
        return cudaErrorInvalidValue;
    WW_TRY(ww_find_function(given->func, &function));
    ww_launch_request request = {given->gridDim, given->blockDim, given->sharedMemBytes,
                                 given->kernelParams, .extra = given->extra};
    return ww_describe_launch(function, &request, ww_current_device()->ordinal, work);
}

static cudaError_t describe_3d(ww_work *work, const struct cudaMemcpy3DParms *given) {
    *work = (ww_work){.type = cudaGraphNodeTypeMemcpy};
    WW_TRY(ww_copy_of_3d(given, &work->copy));
    return ww_check_copy(&work->copy);
}

static cudaError_t describe_1d(ww_work *work, void *to, const void *from, size_t size_bytes,
                               enum cudaMemcpyKind kind) {
    *work = (ww_work){.type = cudaGraphNodeTypeMemcpy,
                      .copy = ww_linear_copy(to, from, size_bytes, kind)};
    return ww_check_copy(&work->copy);
}

static cudaError_t describe_to_symbol(ww_work *work, const void *symbol, const void *from,
                                      size_t size_bytes, size_t offset, enum cudaMemcpyKind kind) {
    *work = (ww_work){.type = cudaGraphNodeTypeMemcpy};
    WW_TRY(ww_copy_to_symbol(symbol, from, size_bytes, offset, kind, &work->copy));
    return ww_check_copy(&work->copy);
}

static cudaError_t describe_from_symbol(ww_work *work, void *to, const void *symbol,
                                        size_t size_bytes, size_t offset,
                                        enum cudaMemcpyKind kind) {
    *work = (ww_work){.type = cudaGraphNodeTypeMemcpy};
    WW_TRY(ww_copy_from_symbol(to, symbol, size_bytes, offset, kind, &work->copy));
    return ww_check_copy(&work->copy);
}

static cudaError_t describe_fill(ww_work *work, const struct cudaMemsetParams *given) {
    if (!given)
        return cudaErrorInvalidValue;
    *work = (ww_work){.type = cudaGraphNodeTypeMemset,
                      .fill = {.to = {given->dst, given->pitch, 0},
                               .width = given->width,
                               .height = given->height,
                               .depth = 1,
                               .element_bytes = given->elementSize,
                               .value = given->value}};
    return ww_check_fill(&work->fill);
}

static cudaError_t describe_host(ww_work *work, const struct cudaHostNodeParams *given) {
    if (!given || !given->fn)
        return cudaErrorInvalidValue;
    *work = (ww_work){.type = cudaGraphNodeTypeHost, .host = *given};
    return cudaSuccess;
}

static cudaError_t describe_child(ww_work *work, cudaGraph_t child) {
    *work = (ww_work){.type = cudaGraphNodeTypeGraph};
    WW_TRY(ww_find_graph(child, &work->child));
    return ww_graph_has_memory_nodes(work->child) ? cudaErrorNotSupported : cudaSuccess;
}

static cudaError_t describe_record(ww_work *work, cudaEvent_t event) {
    *work = (ww_work){.type = cudaGraphNodeTypeEventRecord, .event = event};
    return ww_check_event(event) ? cudaErrorInvalidValue : cudaSuccess;
}

static cudaError_t describe_wait(ww_work *work, cudaEvent_t event) {
    WW_TRY(describe_record(work, event));
    work->type = cudaGraphNodeTypeWaitEvent;
    return cudaSuccess;
}

static cudaError_t describe_allocation(ww_work *work, struct cudaMemAllocNodeParams *given) {
    if (!given || !given->bytesize || given->poolProps.allocType != cudaMemAllocationTypePinned ||
        given->poolProps.location.type != cudaMemLocationTypeDevice ||
        ww_check_location(given->poolProps.location))
        return cudaErrorInvalidValue;
    WW_TRY(ww_describe_allocation(given->poolProps.location.id, given->bytesize, work));
    given->dptr = work->pointer;
    return cudaSuccess;
}

static cudaError_t describe_free(ww_work *work, void *pointer) {
    return ww_describe_free(pointer, work);
}

/* A child graph that is moved into its node is copied instead: the program may no longer use it. */
static cudaError_t describe_moved_child(ww_work *work,
                                        const struct cudaChildGraphNodeParams *given) {
    cudaError_t status = describe_child(work, given->graph);
    bool moved = given->ownership == cudaGraphChildGraphOwnershipMove;
    return moved && status == cudaErrorNotSupported ? cudaSuccess : status;
}

/* Each structure of the second version has the layout of the first. */
static cudaError_t describe_any(ww_work *work, struct cudaGraphNodeParams *given) {
    switch (given ? given->type : cudaGraphNodeTypeCount) {
    case cudaGraphNodeTypeKernel:
        return describe_kernel(work, (const void *)&given->kernel);
    case cudaGraphNodeTypeMemcpy:
        return describe_3d(work, &given->memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
        return describe_fill(work, (const void *)&given->memset);
    case cudaGraphNodeTypeHost:
        return describe_host(work, (const void *)&given->host);
    case cudaGraphNodeTypeGraph:
        return describe_moved_child(work, &given->graph);
    case cudaGraphNodeTypeEmpty:
        return WW_GIVE(work, (ww_work){.type = cudaGraphNodeTypeEmpty});
    case cudaGraphNodeTypeWaitEvent:
        return describe_wait(work, given->eventWait.event);
    case cudaGraphNodeTypeEventRecord:
        return describe_record(work, given->eventRecord.event);
    case cudaGraphNodeTypeMemAlloc:
        return describe_allocation(work, (void *)&given->alloc);
    case cudaGraphNodeTypeMemFree:
        return describe_free(work, given->free.dptr);
    case cudaGraphNodeTypeConditional:
    case cudaGraphNodeTypeExtSemaphoreSignal:
    case cudaGraphNodeTypeExtSemaphoreWait:
        return ww_call_unsupported("conditional and semaphore nodes are not supported");
    default:
        return cudaErrorInvalidValue;
    }
}

SETTERS(cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams,
        describe_kernel, (const struct cudaKernelNodeParams *given), (given))
SETTERS(cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams,
        describe_3d, (const struct cudaMemcpy3DParms *given), (given))
SETTERS(cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D,
        cudaGraphExecMemcpyNodeSetParams1D, describe_1d,
        (void *to, const void *from, size_t size_bytes, enum cudaMemcpyKind kind),
        (to, from, size_bytes, kind))
SETTERS(cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
        cudaGraphExecMemcpyNodeSetParamsToSymbol, describe_to_symbol,
        (const void *symbol, const void *from, size_t size_bytes, size_t offset,
         enum cudaMemcpyKind kind),
        (symbol, from, size_bytes, offset, kind))
SETTERS(cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
        cudaGraphExecMemcpyNodeSetParamsFromSymbol, describe_from_symbol,
        (void *to, const void *symbol, size_t size_bytes, size_t offset, enum cudaMemcpyKind kind),
        (to, symbol, size_bytes, offset, kind))
SETTERS(cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams,
        describe_fill, (const struct cudaMemsetParams *given), (given))
SETTERS(cudaGraphAddHostNode, cudaGraphHostNodeSetParams, cudaGraphExecHostNodeSetParams,
        describe_host, (const struct cudaHostNodeParams *given), (given))
SETTERS(cudaGraphAddEventRecordNode, cudaGraphEventRecordNodeSetEvent,
        cudaGraphExecEventRecordNodeSetEvent, describe_record, (cudaEvent_t event), (event))
SETTERS(cudaGraphAddEventWaitNode, cudaGraphEventWaitNodeSetEvent,
        cudaGraphExecEventWaitNodeSetEvent, describe_wait, (cudaEvent_t event), (event))
ADDER(cudaGraphAddChildGraphNode, describe_child, (cudaGraph_t child), (child))
COPY_CHANGER(cudaGraphExecChildGraphNodeSetParams, describe_child, (cudaGraph_t child), (child))
ADDER(cudaGraphAddMemAllocNode, describe_allocation, (struct cudaMemAllocNodeParams * given),
      (given))
ADDER(cudaGraphAddMemFreeNode, describe_free, (void *pointer), (pointer))
CHANGER(cudaGraphNodeSetParams, describe_any, (struct cudaGraphNodeParams * given), (given))
COPY_CHANGER(cudaGraphExecNodeSetParams, describe_any, (struct cudaGraphNodeParams * given),
             (given))

WW_API(cudaGraphAddEmptyNode,
       (cudaGraphNode_t * node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
        size_t count),
       (node, graph, dependencies, count)) {
    return add_node(node, graph, dependencies, NULL, count,
                    &(ww_work){.type = cudaGraphNodeTypeEmpty});
}

WW_API(cudaGraphAddNode,
       (cudaGraphNode_t * node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
        const cudaGraphEdgeData *data, size_t count, struct cudaGraphNodeParams *given),
       (node, graph, dependencies, data, count, given)) {
    ww_work work;
    WW_TRY(describe_any(&work, given));
    return add_node(node, graph, dependencies, data, count, &work);
}

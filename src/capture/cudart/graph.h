/* Graphs. A node holds checked work (see work.h) and owns what that points to. An executable graph
 * is a private copy of a graph, sorted so that each node follows its dependencies. */
#pragma once

#include "capture/cudart/work.h"

typedef struct ww_node ww_node;
typedef struct ww_user_object ww_user_object;

typedef struct {
    ww_node *node;
    cudaGraphEdgeData data;
} ww_edge;

typedef WW_VEC(ww_edge) ww_edges;
typedef WW_VEC(ww_node *) ww_nodes;

struct ww_node {
    cudaGraphNode_t handle, original; /* the node that it is a copy of, or NULL */
    ww_graph *graph;
    size_t index; /* in the graph's nodes, which are in order of creation */
    ww_work work;
    ww_edges dependencies, dependents;
    ww_hints hints;
    void **arguments; /* for cudaGraphKernelNodeGetParams, once that is called */
    bool disabled;
    uint64_t last_listed; /* for finding one that a list has twice */
};

typedef struct {
    ww_user_object *object;
    uint64_t count;
} ww_reference;

struct ww_graph {
    cudaGraph_t handle;
    const ww_graph *outer; /* of a child graph, or NULL */
    ww_nodes nodes, order; /* `order` is for executable graphs */
    WW_VEC(ww_reference) references;
    bool owned; /* by a node, a capture or an executable graph, so not the program's to destroy */
    cudaGraphExec_t executable; /* the last that was made from it */
};

/* graph.c */

ww_graph *ww_graph_create(void);
ww_graph *ww_graph_clone(const ww_graph *graph);
void ww_graph_destroy(ww_graph *graph);
cudaError_t ww_find_graph(cudaGraph_t handle, ww_graph **graph);
cudaError_t ww_find_node(cudaGraphNode_t handle, ww_node **node);
/* The copy of `original` in a clone of its graph, or NULL. */
ww_node *ww_node_in_clone(const ww_graph *clone, cudaGraphNode_t original);
bool ww_graph_has_memory_nodes(const ww_graph *graph);
/* Fails when the work is a child graph that would nest too deeply in this one. */
cudaError_t ww_check_nesting(const ww_graph *graph, const ww_work *work);
/* Fails unless these are distinct nodes of the graph. */
cudaError_t ww_check_dependencies(const ww_graph *graph, const cudaGraphNode_t *dependencies,
                                  size_t count);
/* The dependencies have been checked. `data` may be NULL. */
ww_node *ww_graph_add(ww_graph *graph, const ww_work *work, const cudaGraphNode_t *dependencies,
                      const cudaGraphEdgeData *data, size_t count);
void ww_node_set_work(ww_node *node, const ww_work *work);

/* executable.c */

/* The executable graph's copy of a node. */
cudaError_t ww_find_executable_node(cudaGraphExec_t handle, cudaGraphNode_t original,
                                    ww_node **node);
/* Fills in `order`, in child graphs too. Fails on a cycle. */
bool ww_graph_sort(ww_graph *graph);
/* Whether the nodes of a sorted graph can only run one after another. */
bool ww_graph_is_chain(const ww_graph *graph);
/* Whether an executable graph's node may take on this work. */
enum cudaGraphExecUpdateResult ww_compare_work(const ww_work *old, const ww_work *replacement);

/* user_objects.c */

void ww_share_references(ww_graph *to, const ww_graph *from);
void ww_drop_references(ww_graph *graph);

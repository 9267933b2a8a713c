// Programs that go to a depth given on the command line: `limits CASE DEPTH`.
#include <cstdio>
#include <cstdlib>
#include <cstring>

__managed__ int reached;

template <int WORDS> __device__ __noinline__ int descend(int depth) {
    volatile int kept[WORDS];
    kept[depth % WORDS] = 1;
    return depth ? descend<WORDS>(depth - 1) + kept[depth % WORDS] : 0;
}

template <int WORDS> __global__ void calls(int depth) { reached = descend<WORDS>(depth); }

__global__ void launches(int depth, bool tail) {
    if (reached < depth) {
        reached++;
        launches<<<1, 1, 0, tail ? cudaStreamTailLaunch : cudaStreamFireAndForget>>>(depth, tail);
    }
}

// 256 loops, one inside another, each of which goes round once more after the one inside it.
#define TIMES_4(x) x x x x
#define TIMES_256(x) TIMES_4(TIMES_4(TIMES_4(TIMES_4(x))))
__global__ void loops(int *left) {
    TIMES_256(_Pragma("unroll 1") do { atomicAdd(&reached, 1);)
    TIMES_256(} while (atomicSub(left, 1) > 0);)
}

__global__ void set(int value) { reached = value; }

// Wraps a graph again and again; or, with `inwards`, adds to the innermost one.
static void graphs(int depth, bool inwards) {
    cudaGraph_t graph, inner, empty;
    cudaGraphNode_t node;
    cudaGraphCreate(&empty, 0);
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
    set<<<1, 1, 0, cudaStreamPerThread>>>(depth);
    cudaStreamEndCapture(cudaStreamPerThread, &graph);
    inner = graph;
    for (int i = 0; i < depth; i++) {
        if (!inwards)
            cudaGraphCreate(&graph, 0);
        if (cudaGraphAddChildGraphNode(&node, inwards ? inner : graph, NULL, 0,
                                       inwards ? empty : inner) != cudaSuccess)
            return;
        if (inwards) {
            cudaGraphChildGraphNodeGetGraph(node, &inner);
        } else {
            cudaGraphDestroy(inner);
            inner = graph;
        }
    }
    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, 0);
}

int main(int, char **argv) {
    int depth = atoi(argv[2]), *left;
    auto is = [&](const char *name) { return strcmp(argv[1], name) == 0; };
    if (is("calls"))
        calls<1><<<1, 1>>>(depth);
    if (is("stack"))
        calls<1024><<<1, 1>>>(depth);
    if (is("launches") || is("tail"))
        launches<<<1, 1>>>(depth, is("tail"));
    if (is("graphs") || is("inwards"))
        graphs(depth, is("inwards"));
    if (is("loops") && cudaMallocManaged(&left, sizeof *left) == cudaSuccess) {
        *left = depth - 256;
        loops<<<1, 1>>>(left);
    }
    if (cudaDeviceSynchronize() != cudaSuccess)
        return 1;
    printf("%d\n", reached);
}

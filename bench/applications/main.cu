// A dozen kernels written as applications write them, as a runner of ../protocol.h. Each has one
// file, and is checked against the host after its first timing.
#include "../protocol.h"

#include "alignment.cuh"
#include "bfs.cuh"
#include "bitonic.cuh"
#include "black_scholes.cuh"
#include "heat.cuh"
#include "histogram.cuh"
#include "kmeans.cuh"
#include "monte_carlo.cuh"
#include "nbody.cuh"
#include "raytrace.cuh"
#include "softmax.cuh"
#include "spmv.cuh"

#include <map>
#include <memory>
#include <string>

template <class T> static Application *make(int size) {
    return new T(size);
}

// By the name of the kernel.
static const std::map<std::string, Application *(*)(int)> makers = {
    {"alignment", make<Alignment>}, {"bfs", make<Bfs>},
    {"bitonic", make<Bitonic>},     {"black_scholes", make<BlackScholes>},
    {"heat", make<Heat>},           {"histogram", make<Histogram>},
    {"kmeans", make<Kmeans>},       {"monte_carlo", make<MonteCarlo>},
    {"nbody", make<Nbody>},         {"raytrace", make<Raytrace>},
    {"softmax", make<Softmax>},     {"spmv", make<Spmv>},
};

static void run(void *application) {
    static_cast<Application *>(application)->launch();
    check(cudaDeviceSynchronize());
}

int main() {
    std::map<std::pair<std::string, int>, std::unique_ptr<Application>> made;
    for (request r; read_request(&r);) {
        auto &application = made[{r.name, r.size}];
        bool first = !application;
        if (first)
            application.reset(makers.at(r.name)(r.size));
        double best = best_time_ns(run, application.get());
        if (first)
            application->verify();
        if (application->mismatches) {
            fprintf(stderr, "%s differs from the host in %zu values\n", r.name, application->mismatches);
            return 1;
        }
        answer(best, application->checksum);
    }
}

// Bitonic sort of each block's keys in shared memory: a barrier a step, and swaps that depend on the data.
#include "application.cuh"

constexpr int SORTED_RUN = 512;

__global__ void bitonic(const int *in, int *out) {
    __shared__ int keys[SORTED_RUN];
    unsigned tid = threadIdx.x;
    keys[tid] = in[blockIdx.x * SORTED_RUN + tid];
    __syncthreads();
    for (unsigned k = 2; k <= blockDim.x; k *= 2) {
        for (unsigned j = k / 2; j > 0; j /= 2) {
            unsigned partner = tid ^ j;
            if (partner > tid) {
                bool ascending = (tid & k) == 0;
                if ((keys[tid] > keys[partner]) == ascending) {
                    int swapped = keys[tid];
                    keys[tid] = keys[partner];
                    keys[partner] = swapped;
                }
            }
            __syncthreads();
        }
    }
    out[blockIdx.x * SORTED_RUN + tid] = keys[tid];
}

struct Bitonic : Application {
    Array<int> in, out;

    explicit Bitonic(int runs) : in((size_t)runs * SORTED_RUN), out(in.size()) {
        for (int &key : in)
            key = below(1000000);
        in.upload();
    }
    void launch() override { bitonic<<<in.size() / SORTED_RUN, SORTED_RUN>>>(in.device, out.allocate()); }
    void verify() override {
        out.download();
        for (auto run = in.begin(); run != in.end(); run += SORTED_RUN)
            std::sort(run, run + SORTED_RUN);
        for (size_t i = 0; i < in.size(); i++)
            expect(out[i], in[i]);
    }
};

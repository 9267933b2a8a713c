// Kernels that strain compiled pieces. Each prints a checksum, which every engine must agree on.
// Standard error says whether the process has any machine code that no file holds.
#include <cstdio>
#include <cstring>
#include <initializer_list>

enum { BLOCKS = 6, THREADS = 96, COUNT = BLOCKS * THREADS, LIVE = 40 };

// More doubles and predicates are alive at once than the CPU has registers.
__global__ void crowded(const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double kept[LIVE], sum = 0;
    bool large[LIVE];
#pragma unroll
    for (int k = 0; k < LIVE; k++) {
        kept[k] = (k ? kept[k - 1] : in[i]) * 0.75 + k;
        large[k] = kept[k] > 3.0 * k;
    }
#pragma unroll
    for (int k = LIVE - 1; k >= 0; k--)
        sum = large[k] != large[LIVE - 1 - k] ? sum * 0.5 + kept[k] : sum - kept[k];
    out[i] = (float)sum;
}

// One load is a run, a broadcast, uniform, strided and scattered in turn.
__global__ void changing(const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
#pragma unroll 1
    for (int k = 0; k < 24; k++) {
        int at = k < 4 ? threadIdx.x : k < 8 ? threadIdx.x / 32 : k < 12 ? k : k < 16 ? 2 * threadIdx.x : i * i % 97;
        sum = sum * 0.5f + in[i] * in[at];
    }
    out[i] = sum;
}

// Threads that have left the loop keep their values while the others write the same registers.
__global__ void leaving(const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i], scale = 1;
    bool rising = false;
#pragma unroll 1
    for (int k = 0; k < i % 7 + 1; k++) {
        scale *= in[k] + 1;
        rising = x * scale > in[i];
        x = x * 0.25f - scale;
    }
    out[i] = rising ? x : scale;
}

// Only the last block goes wrong, and between two loads that are good.
__global__ void overrun(const float *in, const float *shorter, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = (in[i] * 3 + shorter[i]) * in[0];
}

__global__ void unwritten(const float *in, const float *partly, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = (in[i] * 3 + partly[i]) * in[0];
}

static void print_checksum(const char *name, const float *out) {
    unsigned words[COUNT], sum = 0;
    cudaMemcpy(words, out, sizeof words, cudaMemcpyDeviceToHost);
    for (unsigned word : words)
        sum = sum * 31 + word;
    printf("%s %08x\n", name, sum);
}

static bool has_generated_code() {
    FILE *maps = fopen("/proc/self/maps", "r");
    bool found = false;
    for (char line[4096]; fgets(line, sizeof line, maps);)
        found |= strstr(line, " r-xp ") && !strpbrk(line, "/[");
    fclose(maps);
    return found;
}

int main() {
    float host[COUNT], *in, *out, *shorter, *partly;
    for (int i = 0; i < COUNT; i++)
        host[i] = (float)(i * 37 % 101) / 8 - 3;
    size_t most = sizeof host - 8 * sizeof(float);
    cudaMalloc(&in, sizeof host);
    cudaMalloc(&out, sizeof host);
    cudaMalloc(&shorter, most);
    cudaMalloc(&partly, sizeof host);
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
    cudaMemcpy(shorter, host, most, cudaMemcpyHostToDevice);
    cudaMemcpy(partly, host, most, cudaMemcpyHostToDevice);

    crowded<<<BLOCKS, THREADS>>>(in, out);
    print_checksum("crowded", out);
    changing<<<BLOCKS, THREADS>>>(in, out);
    print_checksum("changing", out);
    leaving<<<BLOCKS, THREADS>>>(in, out);
    print_checksum("leaving", out);
    overrun<<<BLOCKS, THREADS>>>(in, shorter, out);
    print_checksum("overrun", out);
    unwritten<<<BLOCKS, THREADS>>>(in, partly, out);
    cudaDeviceSynchronize();
    for (float *buffer : {in, out, shorter, partly})
        cudaFree(buffer);
    fprintf(stderr, "generated code: %s\n", has_generated_code() ? "yes" : "no");
}

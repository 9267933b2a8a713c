// A kernel with nothing to gain. Its argument chooses its data, or how it ends.
#include "case.cuh"

#include <string.h>
#include <unistd.h>

__global__ void scale(float4 *data, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        data[i] = make_float4(2 * data[i].x, 2 * data[i].y, 2 * data[i].z, 2 * data[i].w);
}

int main(int count, char **arguments) {
    const char *how = count > 1 ? arguments[1] : "";
    const int n = 1 << 18;
    srand(strcmp(how, "random") == 0 ? getpid() : 1);
    float *data = numbers(4 * n, strcmp(how, "zeros") != 0);
    scale<<<(n + 255) / 256, 256>>>((float4 *)data, n);
    return finish(data, 4 * n) + (strcmp(how, "fail") == 0);
}

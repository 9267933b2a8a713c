// The same pageable buffer goes up and down many times.
#include "case.cuh"

__global__ void twice(float *data) {
    data[threadIdx.x] *= 2;
}

int main() {
    const size_t bytes = 2 << 20;
    float *host = (float *)malloc(bytes), *device;
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        host[i] = 1;
    cudaMalloc(&device, bytes);
    for (int round = 0; round < 30; round++) {
        cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice);
        twice<<<1, 256>>>(device);
        cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost);
        host[round]++;
    }
    free(host);
}

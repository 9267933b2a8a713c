// One statement names a double, and the other needs its literals to be doubles.
#include "case.cuh"

__global__ void growth(float *data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double rate = data[i] * 0.1;
    float yearly = rate;
    data[i] = (1.0 + yearly) * (1.0 + yearly) - 1.0;
}

int main() {
    float *data = numbers(4096, 1e-5f);
    growth<<<16, 256>>>(data);
    return finish(data, 4096);
}

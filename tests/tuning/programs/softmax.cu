// Class probabilities from logits, with a block for each sample.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void softmax(float *out, const float *logits, int classes) {
    extern __shared__ float scratch[];
    const float *row = logits + blockIdx.x * classes;
    int tid = threadIdx.x;

    float largest = -INFINITY;
    for (int c = tid; c < classes; c += blockDim.x)
        largest = fmaxf(largest, row[c]);
    scratch[tid] = largest;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 0; s >>= 1) {
        if (tid < s)
            scratch[tid] = fmaxf(scratch[tid], scratch[tid + s]);
        __syncthreads();
    }
    largest = scratch[0];
    __syncthreads();

    float sum = 0.0f;
    for (int c = tid; c < classes; c += blockDim.x)
        sum += expf(row[c] - largest);
    scratch[tid] = sum;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 0; s >>= 1) {
        if (tid < s)
            scratch[tid] += scratch[tid + s];
        __syncthreads();
    }
    sum = scratch[0];
    for (int c = tid; c < classes; c += blockDim.x)
        out[blockIdx.x * classes + c] = expf(row[c] - largest) / sum;
}

void launchSoftmax(float *out, const float *logits, int samples, int classes, int blockSize) {
    softmax<<<samples, blockSize, blockSize * sizeof(float)>>>(out, logits, classes);
}

int main(int argc, char **argv) {
    int samples = argc > 1 ? atoi(argv[1]) : 2048, classes = 1000;
    std::vector<float> logits(samples * classes), out(samples * classes);
    for (float &logit : logits)
        logit = rand() % 1000 / 200.0f;
    float *d_logits, *d_out;
    size_t bytes = logits.size() * sizeof(float);
    cudaMalloc(&d_logits, bytes);
    cudaMalloc(&d_out, bytes);
    cudaMemcpy(d_logits, logits.data(), bytes, cudaMemcpyHostToDevice);
    launchSoftmax(d_out, d_logits, samples, classes, 512);
    cudaMemcpy(out.data(), d_out, bytes, cudaMemcpyDeviceToHost);

    bool ok = true;
    for (int s = samples - 1; s >= 0; s -= 23) {
        double sum = 0;
        for (int c = 0; c < classes; c++)
            sum += std::exp(logits[s * classes + c]);
        for (int c = 0; c < classes; c++)
            ok &= std::fabs(out[s * classes + c] - std::exp(logits[s * classes + c]) / sum) < 1e-6;
    }
    puts(ok ? "PASS" : "FAIL");
    return !ok;
}

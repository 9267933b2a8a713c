// Softmax of each row of a matrix: a warp a row, with shuffles for the maximum and the sum.
#include "application.cuh"

__global__ void softmax(const float *in, float *out, int rows, int columns) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize, lane = threadIdx.x % warpSize;
    if (row >= rows)
        return;
    const float *x = in + (size_t)row * columns;
    float *y = out + (size_t)row * columns;
    float largest = -INFINITY;
    for (int c = lane; c < columns; c += warpSize)
        largest = fmaxf(largest, x[c]);
    for (int offset = 16; offset > 0; offset /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(0xffffffff, largest, offset));
    float sum = 0;
    for (int c = lane; c < columns; c += warpSize) {
        y[c] = expf(x[c] - largest);
        sum += y[c];
    }
    for (int offset = 16; offset > 0; offset /= 2)
        sum += __shfl_xor_sync(0xffffffff, sum, offset);
    for (int c = lane; c < columns; c += warpSize)
        y[c] /= sum;
}

struct Softmax : Application {
    static constexpr int COLUMNS = 500;
    int rows;
    Array<float> in, out;

    explicit Softmax(int n) : rows(n), in((size_t)n * COLUMNS), out(in.size()) {
        for (float &logit : in)
            logit = uniform(-8, 8);
        in.upload();
    }
    void launch() override { softmax<<<blocks_for(rows, 4), 128>>>(in.device, out.allocate(), rows, COLUMNS); }
    void verify() override {
        out.download();
        for (size_t start = 0; start < in.size(); start += COLUMNS) {
            double sum = 0;
            for (int c = 0; c < COLUMNS; c++)
                sum += exp((double)in[start + c]);
            for (int c = 0; c < COLUMNS; c++)
                expect(out[start + c], exp((double)in[start + c]) / sum, 1e-6);
        }
    }
};

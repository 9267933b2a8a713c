// A sum of squares: from one thread to the speed of CUB.
// Each block leaves one partial sum, and a last block adds those, so the result is the same in
// every run. The size is the number of floats.
#include "recipe.cuh"

constexpr int BLOCK = 256, LAST_BLOCK = 1024, MOST_BLOCKS = 4096;

__global__ void one_thread(float* total, const float* values, size_t count) {
  float sum = 0;
  for (size_t i = 0; i < count; i++) sum += values[i] * values[i];
  *total = sum;
}

__device__ float own_square(const float* values, size_t count) {
  size_t i = blockIdx.x * size_t(BLOCK) + threadIdx.x;
  return i < count ? values[i] * values[i] : 0;
}

// Every second thread adds its neighbour's, then every fourth: all the warps stay busy to the end.
__global__ void divergent(float* partials, const float* values, size_t count) {
  __shared__ float sums[BLOCK];
  sums[threadIdx.x] = own_square(values, count);
  __syncthreads();
  for (int step = 1; step < blockDim.x; step *= 2) {
    if (threadIdx.x % (2 * step) == 0) sums[threadIdx.x] += sums[threadIdx.x + step];
    __syncthreads();
  }
  if (threadIdx.x == 0) partials[blockIdx.x] = sums[0];
}

// The same pairs, added by the first threads. Their words are 2, 4, 8... apart, and share banks.
__global__ void conflicting(float* partials, const float* values, size_t count) {
  __shared__ float sums[BLOCK];
  sums[threadIdx.x] = own_square(values, count);
  __syncthreads();
  for (int step = 1; step < blockDim.x; step *= 2) {
    int i = 2 * step * threadIdx.x;
    if (i < blockDim.x) sums[i] += sums[i + step];
    __syncthreads();
  }
  if (threadIdx.x == 0) partials[blockIdx.x] = sums[0];
}

// The upper half is added to the lower, so neighbouring threads touch neighbouring words.
__global__ void sequential(float* partials, const float* values, size_t count) {
  __shared__ float sums[BLOCK];
  sums[threadIdx.x] = own_square(values, count);
  __syncthreads();
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x == 0) partials[blockIdx.x] = sums[0];
}

__device__ float warp_sum(float value) {
  for (int half = 16; half > 0; half /= 2) value += __shfl_down_sync(0xffffffff, value, half);
  return value;
}

// Thread 0 gets the sum. It takes one barrier, where the tree took nine.
__device__ float block_sum(float value) {
  __shared__ float of_warp[32];
  value = warp_sum(value);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  return threadIdx.x < 32 ? warp_sum(threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : 0) : 0;
}

__global__ void shuffle(float* partials, const float* values, size_t count) {
  float sum = block_sum(own_square(values, count));
  if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}

// Each thread sums many vectors by itself, so the block's sum is paid for once. The floats before
// the first aligned vector, and after the last, are taken singly.
__global__ void vector_grid_stride(float* partials, const float* values, size_t count) {
  size_t first = blockIdx.x * size_t(BLOCK) + threadIdx.x, stride = gridDim.x * size_t(BLOCK);
  size_t head = min(count, -size_t(values) % sizeof(float4) / sizeof(float)),
         vectors = (count - head) / 4;
  const float4* aligned = (const float4*)(values + head);
  float sum = 0;
#pragma unroll 4
  for (size_t i = first; i < vectors; i += stride) {
    float4 v = aligned[i];
    sum += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
  }
  size_t loose = first < head ? first : first + 4 * vectors;
  if (loose < count) sum += values[loose] * values[loose];
  sum = block_sum(sum);
  if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}

__global__ void add_partials(float* total, const float* partials, int count) {
  float sum = 0;
  for (int i = threadIdx.x; i < count; i += LAST_BLOCK) sum += partials[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) *total = sum;
}

// The one to copy. `partials` has room for MOST_BLOCKS floats.
cudaError_t sum_of_squares(float* total, float* partials, const float* values, size_t count,
                           cudaStream_t stream = 0) {
  int blocks = std::min<size_t>(MOST_BLOCKS, count / (16 * BLOCK) + 1);
  vector_grid_stride<<<blocks, BLOCK, 0, stream>>>(partials, values, count);
  add_partials<<<1, LAST_BLOCK, 0, stream>>>(total, partials, blocks);
  return cudaGetLastError();
}

struct Problem {
  std::vector<float> host;
  int blocks = divide_up(host.size(), BLOCK);
  Buffer<float> values{host}, partials{size_t(std::max(blocks, MOST_BLOCKS))}, total{1};
  double tolerance = 1e-3;  // for one thread's long sum; the others are far closer

  explicit Problem(Size size) : host(random_floats(size.x)) {}
  void reset() { total.poison(); }
  double error() {
    double sum = 0;
    for (double value : host) sum += value * value;
    return largest_error(total.download().data(), 1, [&](size_t) { return sum; });
  }
  template <class Kernel>
  void launch(Kernel kernel) {
    kernel<<<blocks, BLOCK>>>(partials.data, values.data, host.size());
    add_partials<<<1, LAST_BLOCK>>>(total, partials, blocks);
  }
};

int main(int argc, char** argv) {
  return climb<Problem>(
      argc, argv, {1 << 20},
      {{"one_thread", [](Problem& p) { one_thread<<<1, 1>>>(p.total, p.values, p.host.size()); },
        "", "The CPU's loop, in one thread."},
       {"divergent", [](Problem& p) { p.launch(divergent); }, "small-grid",
        "A thread for each element, and a tree of additions in each block."},
       {"conflicting", [](Problem& p) { p.launch(conflicting); }, "divergent-branch",
        "Give the additions to the first threads, so that whole warps can rest."},
       {"sequential", [](Problem& p) { p.launch(sequential); }, "bank-conflict",
        "Add the upper half to the lower, so that no two lanes share a bank."},
       {"shuffle", [](Problem& p) { p.launch(shuffle); }, "barrier-wait",
        "Add within a warp by shuffles, which need no barrier."},
       {"vector_grid_stride",
        [](Problem& p) { CHECK(sum_of_squares(p.total, p.partials, p.values, p.host.size())); },
        "exposed-latency", "Let each thread sum many vectors before the block adds up."}});
}

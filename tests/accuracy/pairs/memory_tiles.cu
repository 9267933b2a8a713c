// More pairs for the rules about memory: windows in registers, and rows that threads walk.

#include "../cases.cuh"

__device__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// ---- missed-reuse ----

constexpr int SIDE = 7, TAPS = 25;
__constant__ float weights[SIDE * SIDE];

template <int ROWS>
__global__ void convolve_rows(float* out, const float* in, int n) {
  int x = global_index(), y = (blockIdx.y * blockDim.y + threadIdx.y) * ROWS, pitch = n + 32;
  float sum[ROWS] = {};
#pragma unroll
  for (int r = 0; r < ROWS; r++)
#pragma unroll
    for (int i = 0; i < SIDE; i++)
#pragma unroll
      for (int j = 0; j < SIDE; j++)
        sum[r] += weights[i * SIDE + j] * in[(y + r + i) * pitch + x + j];
  for (int r = 0; r < ROWS; r++) out[(y + r) * n + x] = sum[r];
}

PAIR(convolution_by_four_rows, "missed-reuse") {
  const int n = 1536, pitch = n + 32;
  auto in = random_reals(pitch * (n + SIDE), 1), mask = random_reals(SIDE * SIDE, 2);
  CHECK(cudaMemcpyToSymbol(weights, mask.data(), sizeof weights));
  Buffer<float> d_in(in), out(n * n);
  dim3 grid(n / 32, n / (after ? 64 : 16));
  (after ? convolve_rows<4> : convolve_rows<1>)<<<grid, dim3(32, 16)>>>(out, d_in, n);
  auto got = out.download();
  auto want = [&](size_t i) {
    double sum = 0;
    for (int k = 0; k < SIDE * SIDE; k++)
      sum += mask[k] * in[(i / n + k / SIDE) * pitch + i % n + k % SIDE];
    return sum;
  };
  EXPECT_SAMPLED(i, n * n, near(got[i], want(i)));
}

__global__ void smooth_one(float* out, const float* in) {
  float sum = 0;
  for (int k = 0; k < TAPS; k++) sum += weights[k] * in[global_index() + k];
  out[global_index()] = sum;
}

__global__ void smooth_four(float* out, const float* in) {
  float window[TAPS + 3], sum[4] = {};
  for (int k = 0; k < (TAPS + 3) / 4; k++) {
    float4 v = reinterpret_cast<const float4*>(in)[global_index() + k];
    window[4 * k] = v.x, window[4 * k + 1] = v.y, window[4 * k + 2] = v.z, window[4 * k + 3] = v.w;
  }
  for (int r = 0; r < 4; r++)
    for (int k = 0; k < TAPS; k++) sum[r] += weights[k] * window[r + k];
  reinterpret_cast<float4*>(out)[global_index()] = {sum[0], sum[1], sum[2], sum[3]};
}

PAIR(filter_by_four, "missed-reuse") {
  const int n = 6 << 20;
  auto in = random_reals(n + 32, 1), mask = random_reals(SIDE * SIDE, 2);
  CHECK(cudaMemcpyToSymbol(weights, mask.data(), sizeof weights));
  Buffer<float> d_in(in), out(n);
  (after ? smooth_four : smooth_one)<<<n / (after ? 1024 : 256), 256>>>(out, d_in);
  auto got = out.download();
  auto want = [&](size_t i) {
    double sum = 0;
    for (int k = 0; k < TAPS; k++) sum += mask[k] * in[i + k];
    return sum;
  };
  EXPECT_SAMPLED(i, n, near(got[i], want(i)));
}

// ---- uncoalesced-access ----

__global__ void similarity_plain(float* c, const float* a, int n, int depth) {
  int j = global_index(), i = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < depth; k++) sum += a[i * depth + k] * a[j * depth + k];
  c[i * n + j] = sum;
}

__global__ void similarity_tiled(float* c, const float* a, int n, int depth) {
  __shared__ float rows[16][17];
  int tx = threadIdx.x, ty = threadIdx.y, i = blockIdx.y * 16 + ty;
  float sum = 0;
  for (int k0 = 0; k0 < depth; k0 += 16) {
    rows[ty][tx] = a[(blockIdx.x * 16 + ty) * depth + k0 + tx];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += a[i * depth + k0 + k] * rows[tx][k];
    __syncthreads();
  }
  c[i * n + global_index()] = sum;
}

PAIR(rows_against_rows, "uncoalesced-access") {
  const int n = 768, depth = 128;
  auto a = random_reals(n * depth);
  Buffer<float> d_a(a), c(n * n);
  (after ? similarity_tiled : similarity_plain)<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(c, d_a, n,
                                                                                        depth);
  auto got = c.download();
  auto want = [&](size_t i) {
    double sum = 0;
    for (int k = 0; k < depth; k++) sum += a[i / n * depth + k] * a[i % n * depth + k];
    return sum;
  };
  EXPECT_SAMPLED(i, n * n, near(got[i], want(i)));
}

__global__ void recur(float* out, const float* in, int length, int thread_step, int time_step) {
  float state = 0;
  for (int t = 0; t < length; t++)
    state = state * state * 0.25f + in[global_index() * thread_step + t * time_step];
  out[global_index()] = state;
}

PAIR(series_transposed, "uncoalesced-access") {
  const int n = 1056 * 128, length = 64, thread_step = after ? 1 : length, step = after ? n : 1;
  auto in = random_reals(n * length);
  Buffer<float> d_in(in), out(n);
  recur<<<n / 128, 128>>>(out, d_in, length, thread_step, step);
  auto got = out.download();
  auto want = [&](size_t i) {
    float state = 0;
    for (int t = 0; t < length; t++) state = state * state * 0.25f + in[i * thread_step + t * step];
    return state;
  };
  EXPECT_SAMPLED(i, n, near(got[i], want(i)));
}

template <int LANES>
__global__ void sparse_rows(float* y, const int* starts, const int* columns, const float* values,
                            const float* x) {
  int row = global_index() / LANES, lane = threadIdx.x % LANES;
  float sum = 0;
  for (int k = starts[row] + lane; k < starts[row + 1]; k += LANES) sum += values[k] * x[columns[k]];
  for (int step = LANES / 2; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (lane == 0) y[row] = sum;
}

PAIR(sparse_rows_by_warp, "uncoalesced-access") {
  const int rows = 32768;
  std::vector<int> starts = {0}, columns;
  for (int row = 0; row < rows; row++) {
    for (int k = 0, length = 96 + scramble(row) % 64; k < length; k++)
      columns.push_back((row + 3 * k) % rows);
    starts.push_back(columns.size());
  }
  auto values = random_reals(columns.size(), 1), x = random_reals(rows, 2);
  Buffer<int> d_starts(starts), d_columns(columns);
  Buffer<float> d_values(values), d_x(x), y(rows);
  (after ? sparse_rows<32> : sparse_rows<1>)<<<rows / (after ? 4 : 128), 128>>>(
      y, d_starts, d_columns, d_values, d_x);
  auto got = y.download();
  auto want = [&](size_t row) {
    double sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    return sum;
  };
  EXPECT_SAMPLED(i, rows, near(got[i], want(i)));
}

__global__ void scale_every(float* data, int stride) { data[global_index() * stride] *= 3; }

PAIR(one_channel_packed, "uncoalesced-access") {
  const int n = 4 << 20, stride = after ? 1 : 3;
  auto in = random_reals(n * stride);
  Buffer<float> data(in);
  scale_every<<<n / 256, 256>>>(data, stride);
  auto got = data.download();
  EXPECT_SAMPLED(i, n, near(got[i * stride], 3 * in[i * stride]));
}

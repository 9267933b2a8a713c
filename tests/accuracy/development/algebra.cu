// Dense linear algebra, statistics and the layers of neural networks.

#include <cuda_fp16.h>

#include "../cases.cuh"

template <class T>
BOTH T dot(const T* a, int a_step, const T* b, int b_step, int n) {
  T sum = 0;
  for (int k = 0; k < n; k++) sum += a[k * a_step] * b[k * b_step];
  return sum;
}

__device__ inline float warp_sum(float value) {
  for (int d = 16; d > 0; d /= 2) value += __shfl_xor_sync(~0u, value, d);
  return value;
}

// ---- Streams of elements ----

__global__ void saxpy(float* y, const float* x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

static void run_saxpy(int n) {
  auto host = random_reals(n);
  Buffer<float> x(host), y(host);
  saxpy<<<blocks_for(n, 256), 256>>>(y, x, 2, n);
  auto got = y.download();
  EXPECT_SAMPLED(i, n, near(got[i], 3 * host[i]));
}

CASE(saxpy_tiny) { run_saxpy(5000); }
CASE(saxpy_in_l2) { run_saxpy(1 << 20); }
CASE(saxpy_in_dram) { run_saxpy(12 << 20); }

__global__ void triad(double2* __restrict__ a, const double2* __restrict__ b,
                      const double2* __restrict__ c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double2 p = b[i], q = c[i];
  a[i] = {p.x + 3 * q.x, p.y + 3 * q.y};
}

TUNED(triad_wide) {
  const int n = 3 << 20;
  auto host = random_reals<double>(2 * n);
  Buffer<double> b(host), c(host), a(2 * n);
  triad<<<n / 256, 256>>>((double2*)a.data, (double2*)b.data, (double2*)c.data, n);
  auto got = a.download();
  EXPECT_SAMPLED(i, 2 * n, near(got[i], 4 * host[i]));
}

__global__ void adam(float* weight, float* m, float* v, const float* gradient, int step, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    float g = gradient[i];
    m[i] = 0.9f * m[i] + 0.1f * g;
    v[i] = 0.999f * v[i] + 0.001f * g * g;
    float mean = m[i] / (1 - powf(0.9f, step)), variance = v[i] / (1 - powf(0.999f, step));
    weight[i] -= 0.1f * mean / (sqrtf(variance) + 1e-8f);
  }
}

CASE(adam_update) {
  const int n = 3 << 20;
  Buffer<float> weight(n), m(n), v(n), gradient(random_reals(n));
  adam<<<1024, 256>>>(weight, m, v, gradient, 1, n);
  EXPECT(near(weight.download()[12345], -0.1));
}

BOTH float gelu_of(float x) {
  return 0.5f * x * (1 + tanhf(0.79788f * (x + 0.044715f * x * x * x)));
}

__global__ void bias_gelu(__half* out, const __half* in, const float* bias, int columns) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = gelu_of(float(in[i]) + bias[i % columns]);
}

CASE(gelu_halves) {
  const int columns = 3072, n = 1024 * columns;
  auto bias = random_reals(columns);
  Buffer<__half> in(n), out(n);
  Buffer<float> biases(bias);
  bias_gelu<<<n / 512, 512>>>(out, in, biases, columns);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(float(got[i]), gelu_of(bias[i % columns]), 1e-2));
}

// ---- Matrix times vector, four ways ----

__global__ void gemv_rows(float* y, const float* a, const float* x, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n) y[row] = dot(a + row * n, 1, x, 1, n);
}

__global__ void gemv_columns(float* y, const float* a, const float* x, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column < n) y[column] = dot(a + column, n, x, 1, n);
}

__global__ void gemv_in_place(float* y, const float* a, const float* x, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n)
    for (int k = 0; k < n; k++) y[row] += a[row * n + k] * x[k];
}

__global__ void gemv_warps(float* y, const float* a, const float* x, int n) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  float sum = 0;
  for (int k = lane; k < n; k += 32) sum += a[row * n + k] * x[k];
  sum = warp_sum(sum);
  if (lane == 0) y[row] = sum;
}

static void run_gemv(decltype(gemv_rows) kernel, int n, int threads, bool transposed = false) {
  auto a = random_reals(n * n), x = random_reals(n, 2);
  Buffer<float> matrix(a), in(x), out(n);
  kernel<<<blocks_for(threads, 256), 256>>>(out, matrix, in, n);
  auto got = out.download();
  const int along = transposed ? n : 1, between = transposed ? 1 : n;
  EXPECT_SAMPLED(i, n, near(got[i], dot(&a[i * between], along, x.data(), 1, n)));
}

CASE(gemv_thread_per_row) { run_gemv(gemv_rows, 2048, 2048); }
CASE(gemv_thread_per_column) { run_gemv(gemv_columns, 4096, 4096, true); }
CASE(gemv_summing_in_memory) { run_gemv(gemv_in_place, 1000, 1000); }
CASE(gemv_warp_per_row) { run_gemv(gemv_warps, 4096, 4096 * 32); }

// ---- Matrix times matrix ----

__global__ void dgemm(double* c, const double* a, const double* b, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < n && column < n) c[row * n + column] = dot(a + row * n, 1, b + column, n, n);
}

CASE(dgemm_naive) {
  const int n = 400;
  auto a = random_reals<double>(n * n);
  Buffer<double> left(a), right(a), out(n * n);
  dgemm<<<blocks_for(n, n, dim3(16, 16)), dim3(16, 16)>>>(out, left, right, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n * n, near(got[i], dot(&a[i / n * n], 1, &a[i % n], n, n)));
}

__global__ void gram(float* c, const float* a, int n, int m) {
  int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
  for (int k = 0; k < m; k++) c[i * n + j] += a[i * m + k] * a[j * m + k];
}

CASE(gram_matrix) {
  const int n = 384, m = 128;
  auto a = random_reals(n * m);
  Buffer<float> in(a), out(n * n);
  gram<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(out, in, n, m);
  auto got = out.download();
  EXPECT_SAMPLED(i, n * n, near(got[i], dot(&a[i / n * m], 1, &a[i % n * m], 1, m)));
}

__global__ void sgemm_tiles(float* c, const float* a, const float* b, int n) {
  __shared__ float left[32][32], right[32][32];
  int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 32 + ty, column = blockIdx.x * 32 + tx;
  float sum = 0;
  for (int k0 = 0; k0 < n; k0 += 32) {
    left[ty][tx] = a[row * n + k0 + tx];
    right[ty][tx] = b[(k0 + ty) * n + column];
    __syncthreads();
    for (int k = 0; k < 32; k++) sum += left[ty][k] * right[k][tx];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

CASE(sgemm_tiled) {
  const int n = 576;
  auto a = random_reals(n * n);
  Buffer<float> left(a), right(a), out(n * n);
  sgemm_tiles<<<dim3(n / 32, n / 32), dim3(32, 32)>>>(out, left, right, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n * n, near(got[i], dot(&a[i / n * n], 1, &a[i % n], n, n)));
}

// Each thread fills a row of the upper triangle, so the first has the most to do.
__global__ void covariance(float* c, const float* samples, int features, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int j = i; j < features; j++)
    c[i * features + j] = c[j * features + i] =
        dot(samples + i, features, samples + j, features, count) / (count - 1);
}

CASE(covariance_triangle) {
  const int f = 128, count = 100;
  auto x = random_reals(f * count);
  Buffer<float> in(x), out(f * f);
  covariance<<<2, 64>>>(out, in, f, count);
  auto got = out.download();
  EXPECT_SAMPLED(i, f * f, near(got[i], dot(&x[i / f], f, &x[i % f], f, count) / (count - 1)));
}

// ---- Elimination ----

__global__ void find_multipliers(float* m, const float* a, int n, int pivot) {
  int row = blockIdx.x * blockDim.x + threadIdx.x + pivot + 1;
  if (row < n) m[row] = a[row * n + pivot] / a[pivot * n + pivot];
}

__global__ void eliminate(float* a, const float* m, int n, int pivot) {
  int row = blockIdx.x * blockDim.x + threadIdx.x + pivot + 1;
  int column = blockIdx.y * blockDim.y + threadIdx.y + pivot;
  if (row < n && column < n) a[row * n + column] -= m[row] * a[pivot * n + column];
}

static std::vector<float> dominant_matrix(int n) {
  auto a = random_reals(n * n);
  for (int i = 0; i < n; i++) a[i * n + i] += n;
  return a;
}

CASE(elimination_steps) {
  const int n = 1024;
  Buffer<float> a(dominant_matrix(n)), m(n);
  for (int pivot = 0; pivot < 4; pivot++) {
    find_multipliers<<<2, 512>>>(m, a, n, pivot);
    eliminate<<<dim3(n / 8, n / 4), dim3(8, 4)>>>(a, m, n, pivot);
  }
  auto got = a.download();
  EXPECT_SAMPLED(i, n - 4, near(got[(i + 4) * n + 3], 0));
}

__global__ void factor_block(float* a) {
  __shared__ float s[32][32];
  int t = threadIdx.x;
  for (int row = 0; row < 32; row++) s[row][t] = a[row * 32 + t];
  __syncthreads();
  for (int k = 0; k < 31; k++) {
    if (t > k) {
      s[t][k] /= s[k][k];
      for (int j = k + 1; j < 32; j++) s[t][j] -= s[t][k] * s[k][j];
    }
    __syncthreads();
  }
  for (int row = 0; row < 32; row++) a[row * 32 + t] = s[row][t];
}

CASE(lu_one_warp) {
  auto host = dominant_matrix(32);
  Buffer<float> a(host);
  factor_block<<<1, 32>>>(a);
  auto lu = a.download();
  EXPECT(near(dot(&lu[20 * 32], 1, &lu[25], 32, 20) + lu[20 * 32 + 25], host[20 * 32 + 25]));
}

__global__ void substitute(float* x, const float* lower, int n) {
  int t = threadIdx.x;
  for (int k = 0; k < n; k++) {
    if (t == k) x[k] /= lower[k * n + k];
    __syncthreads();
    if (t > k) x[t] -= lower[t * n + k] * x[k];
    __syncthreads();
  }
}

CASE(substitution_one_block) {
  const int n = 256;
  auto a = dominant_matrix(n), b = random_reals(n, 2);
  Buffer<float> lower(a), x(b);
  substitute<<<1, n>>>(x, lower, n);
  auto got = x.download();
  EXPECT_SAMPLED(i, n, near(dot(&a[i * n], 1, got.data(), 1, i + 1), b[i]));
}

// ---- Sums ----

__global__ void dot_blocks(double* total, const double* a, const double* b, int n) {
  __shared__ double partial[256];
  double sum = 0;
  for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) sum += a[i] * b[i];
  partial[threadIdx.x] = sum;
  __syncthreads();
  for (int half = 128; half > 0; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

static void run_dot(int n, int blocks) {
  auto host = random_reals<double>(n);
  Buffer<double> a(host), b(host), total(1);
  dot_blocks<<<blocks, 256>>>(total, a, b, n);
  EXPECT(near(total.download()[0], dot(host.data(), 1, host.data(), 1, n)));
}

CASE(dot_few_blocks) { run_dot(4 << 20, 64); }
CASE(dot_one_block) { run_dot(100000, 1); }

__global__ void sum_alone(float* total, const float* values, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += values[i];
  *total = sum;
}

CASE(sum_one_thread) {
  Buffer<float> values(std::vector<float>(8192, 0.5f)), total(1);
  sum_alone<<<1, 1>>>(total, values, 8192);
  EXPECT(total.download()[0] == 4096);
}

// ---- Layers ----

__global__ void softmax_rows(float* out, const float* in, int columns) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  in += row * columns, out += row * columns;
  float largest = -INFINITY, sum = 0;
  for (int j = 0; j < columns; j++) largest = fmaxf(largest, in[j]);
  for (int j = 0; j < columns; j++) sum += out[j] = expf(in[j] - largest);
  for (int j = 0; j < columns; j++) out[j] /= sum;
}

CASE(softmax_thread_per_row) {
  const int rows = 16384, columns = 100;
  Buffer<float> in(random_reals(rows * columns)), out(rows * columns);
  softmax_rows<<<rows / 128, 128>>>(out, in, columns);
  auto got = out.download();
  const float one = 1;
  EXPECT_SAMPLED(i, rows, near(dot(&got[i * columns], 1, &one, 0, columns), 1));
}

__global__ void layer_norm(float* out, const float* in, const float* scale, int columns) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  in += row * columns, out += row * columns;
  float sum = 0, squares = 0;
  for (int j = lane; j < columns; j += 32) sum += in[j];
  float mean = warp_sum(sum) / columns;
  for (int j = lane; j < columns; j += 32) squares += (in[j] - mean) * (in[j] - mean);
  float inverse = rsqrtf(warp_sum(squares) / columns + 1e-6f);
  for (int j = lane; j < columns; j += 32) out[j] = (in[j] - mean) * inverse * scale[j];
}

CASE(layer_norm_warp_per_row) {
  const int rows = 8192, n = 768;
  Buffer<float> in(random_reals(rows * n)), out(rows * n), scale(std::vector<float>(n, 1));
  layer_norm<<<rows / 4, 128>>>(out, in, scale, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, rows, near(dot(&got[i * n], 1, &got[i * n], 1, n), n));
}

BOTH float convolved(const float* in, const float* weights, int i, int channels, int n, int k) {
  int m = n - k + 1, x = i % m, y = i / m % m, filter = i / (m * m);
  float sum = 0;
  for (int c = 0; c < channels; c++)
    for (int v = 0; v < k; v++)
      for (int u = 0; u < k; u++)
        sum += in[(c * n + y + v) * n + x + u] * weights[((filter * channels + c) * k + v) * k + u];
  return fmaxf(sum, 0);
}

__global__ void conv_layer(float* out, const float* in, const float* weights, int channels, int n,
                           int k, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = convolved(in, weights, i, channels, n, k);
}

CASE(convolution_layer) {
  const int channels = 16, n = 66, count = 64 * 64 * 64;
  auto x = random_reals(channels * n * n), w = random_reals(64 * channels * 9, 2);
  Buffer<float> in(x), weights(w), out(count);
  conv_layer<<<count / 256, 256>>>(out, in, weights, channels, n, 3, count);
  auto got = out.download();
  EXPECT_SAMPLED(i, count, near(got[i], convolved(x.data(), w.data(), i, channels, n, 3)));
}

// ---- One pass of a radix-2 Fourier transform ----

__global__ void fft_pass(float2* out, const float2* in, int span, int half) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, k = i & (span - 1);
  float s, c;
  sincosf(-3.14159265f * k / span, &s, &c);
  float2 a = in[i], b = in[i + half], t = {b.x * c - b.y * s, b.x * s + b.y * c};
  out[2 * i - k] = {a.x + t.x, a.y + t.y};
  out[2 * i - k + span] = {a.x - t.x, a.y - t.y};
}

CASE(fourier_transform) {
  const int n = 1 << 18;
  Buffer<float2> a(std::vector<float2>(n, {1, 0})), b(n);
  for (int span = 1; span < n; span *= 4) {
    fft_pass<<<n / 512, 256>>>(b, a, span, n / 2);
    fft_pass<<<n / 512, 256>>>(a, b, 2 * span, n / 2);
  }
  auto got = a.download();
  EXPECT(near(got[0].x, n) && near(got[5].x, 0));
}

// Pairs for the rules about how lanes meet memory: uncoalesced-access, bank-conflict,
// narrow-access and local-memory.

#include "../cases.cuh"

// ---- uncoalesced-access ----

template <bool X_IS_COLUMN>
__global__ void blend(float* out, const float* a, const float* b, int width) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int at = X_IS_COLUMN ? y * width + x : x * width + y;
  out[at] = 0.25f * a[at] + 0.75f * b[at];
}

PAIR(blend_axes, "uncoalesced-access") {
  const int n = 2048;
  auto a = random_reals(n * n, 1), b = random_reals(n * n, 2);
  Buffer<float> d_a(a), d_b(b), out(n * n);
  (after ? blend<true> : blend<false>)<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(out, d_a, d_b, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n * n, near(got[i], 0.25 * a[i] + 0.75 * b[i]));
}

template <bool X_IS_COLUMN>
__global__ void product(float* c, const float* a, const float* b, int n, int depth) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int row = X_IS_COLUMN ? y : x, column = X_IS_COLUMN ? x : y;
  float sum = 0;
  for (int k = 0; k < depth; k++) sum += a[row * depth + k] * b[k * n + column];
  c[row * n + column] = sum;
}

PAIR(product_axes, "uncoalesced-access") {
  const int n = 1024, depth = 64;
  auto a = random_reals(n * depth, 1), b = random_reals(n * depth, 2);
  Buffer<float> d_a(a), d_b(b), c(n * n);
  (after ? product<true> : product<false>)<<<dim3(n / 32, n / 32), dim3(32, 32)>>>(c, d_a, d_b, n,
                                                                                   depth);
  auto got = c.download();
  auto want = [&](size_t i) {
    double sum = 0;
    for (int k = 0; k < depth; k++) sum += a[i / n * depth + k] * b[k * n + i % n];
    return sum;
  };
  EXPECT_SAMPLED(i, n * n, near(got[i], want(i)));
}

__global__ void flip_direct(float* out, const float* in, int n) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) out[x * n + y + j] = in[(y + j) * n + x];
}

template <int PAD>
__global__ void flip_tiled(float* out, const float* in, int n) {
  __shared__ float tile[32][32 + PAD];
  int tx = threadIdx.x, ty = threadIdx.y, x0 = blockIdx.x * 32, y0 = blockIdx.y * 32;
  for (int j = 0; j < 32; j += 8) tile[ty + j][tx] = in[(y0 + ty + j) * n + x0 + tx];
  __syncthreads();
  for (int j = 0; j < 32; j += 8) out[(x0 + ty + j) * n + y0 + tx] = tile[tx][ty + j];
}

static void flip(void (*kernel)(float*, const float*, int), int tile, dim3 block) {
  const int n = 2560;
  auto in = random_reals(n * n);
  Buffer<float> d_in(in), out(n * n);
  kernel<<<dim3(n / tile, n / tile), block>>>(out, d_in, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n * n, got[i] == in[i % n * n + i / n]);
}

PAIR(flip_through_tile, "uncoalesced-access") {
  flip(after ? flip_tiled<1> : flip_direct, 32, dim3(32, 8));
}

__global__ void row_by_thread(float* y, const float* matrix, const float* x, int columns) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int j = 0; j < columns; j++) sum += matrix[row * columns + j] * x[j];
  y[row] = sum;
}

__global__ void row_by_warp(float* y, const float* matrix, const float* x, int columns) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  float sum = 0;
  for (int j = lane; j < columns; j += 32) sum += matrix[row * columns + j] * x[j];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (lane == 0) y[row] = sum;
}

PAIR(matrix_vector_rows, "uncoalesced-access") {
  const int rows = 16384, columns = 512;
  auto matrix = random_reals(rows * columns, 1), x = random_reals(columns, 2);
  Buffer<float> d_matrix(matrix), d_x(x), y(rows);
  (after ? row_by_warp : row_by_thread)<<<rows * (after ? 32 : 1) / 128, 128>>>(y, d_matrix, d_x,
                                                                                columns);
  auto got = y.download();
  auto want = [&](size_t row) {
    double sum = 0;
    for (int j = 0; j < columns; j++) sum += matrix[row * columns + j] * x[j];
    return sum;
  };
  EXPECT_SAMPLED(i, rows, near(got[i], want(i)));
}

template <bool INTERLEAVED>
__global__ void damp_chunks(float* out, const float* in, int chunk) {
  int base = blockIdx.x * blockDim.x * chunk;
  for (int k = 0; k < chunk; k++) {
    int i = base + (INTERLEAVED ? k * blockDim.x + threadIdx.x : threadIdx.x * chunk + k);
    out[i] = 0.9f * in[i];
  }
}

PAIR(chunks_interleaved, "uncoalesced-access") {
  const int chunk = 24, blocks = 1056, n = blocks * 256 * chunk;
  auto in = random_reals(n);
  Buffer<float> d_in(in), out(n);
  (after ? damp_chunks<true> : damp_chunks<false>)<<<blocks, 256>>>(out, d_in, chunk);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], 0.9 * in[i]));
}

struct Particle {
  float x, y, z, vx, vy, vz, mass, age;
};

__global__ void drift_structures(Particle* particles, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  particles[i].x += particles[i].vx * dt;
}

__global__ void drift_arrays(float* x, const float* vx, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] += vx[i] * dt;
}

PAIR(two_fields_of_eight, "uncoalesced-access") {
  const int n = 2 << 20;
  auto values = random_reals(8 * n);
  Buffer<float> all(values);
  if (after)
    drift_arrays<<<n / 256, 256>>>(all, all + 3 * n, 0.5f);
  else
    drift_structures<<<n / 256, 256>>>((Particle*)all.data, 0.5f);
  auto got = all.download();
  size_t step = after ? 1 : 8, velocity = after ? 3 * n : 3;
  EXPECT_SAMPLED(i, n, near(got[i * step], values[i * step] + 0.5 * values[i * step + velocity]));
}

struct Point {
  float x, y, z;
};

__global__ void length_structures(float* out, const Point* points) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = points[i].x * points[i].x + points[i].y * points[i].y + points[i].z * points[i].z;
}

__global__ void length_arrays(float* out, const float* x, const float* y, const float* z) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = x[i] * x[i] + y[i] * y[i] + z[i] * z[i];
}

PAIR(all_three_fields, "uncoalesced-access") {
  const int n = 5 << 20;
  auto values = random_reals(3 * n);
  Buffer<float> all(values), out(n);
  if (after)
    length_arrays<<<n / 256, 256>>>(out, all, all + n, all + 2 * n);
  else
    length_structures<<<n / 256, 256>>>(out, (Point*)all.data);
  auto got = out.download();
  auto square = [&](size_t i, int k) { return std::pow(values[after ? k * n + i : 3 * i + k], 2); };
  EXPECT_SAMPLED(i, n, near(got[i], square(i, 0) + square(i, 1) + square(i, 2)));
}

__global__ void add_from(float* out, const float* a, const float* b, int first) {
  int i = first + blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = a[i] + b[i];
}

PAIR(start_aligned, "uncoalesced-access") {
  const int n = 6 << 20, first = after ? 32 : 3;
  auto a = random_reals(n + 32);
  Buffer<float> d_a(a), d_b(a), out(n + 32);
  add_from<<<n / 256, 256>>>(out, d_a, d_b, first);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[first + i] == 2 * a[first + i]);
}

__global__ void brighten(float* out, const float* in, int width, int pitch) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width) out[y * pitch + x] = 1.5f * in[y * pitch + x];
}

PAIR(rows_pitched, "uncoalesced-access") {
  const int width = 3001, height = 2400, pitch = after ? 3072 : width;
  auto in = random_reals(pitch * height);
  Buffer<float> d_in(in), out(pitch * height);
  brighten<<<dim3(blocks_for(width, 32), height / 8), dim3(32, 8)>>>(out, d_in, width, pitch);
  auto got = out.download();
  EXPECT_SAMPLED(i, in.size(), i % pitch >= width || near(got[i], 1.5 * in[i]));
}

__global__ void feel_field(float* speed, const int* cell, const float* field) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  speed[i] += field[cell[i]];
}

PAIR(particles_sorted, "uncoalesced-access") {
  const int n = 1 << 20, cells = 1 << 20, steps = 4;
  auto field = random_reals(cells);
  auto cell = random_integers(n, cells);
  if (after) {
    std::vector<int> count(cells);
    for (int each : cell) count[each]++;
    cell.clear();
    for (int c = 0; c < cells; c++) cell.insert(cell.end(), count[c], c);
  }
  Buffer<float> d_field(field), speed(n);
  Buffer<int> d_cell(cell);
  for (int step = 0; step < steps; step++) feel_field<<<n / 256, 256>>>(speed, d_cell, d_field);
  auto got = speed.download();
  EXPECT_SAMPLED(i, n, near(got[i], steps * field[cell[i]]));
}

// ---- bank-conflict ----

PAIR(flip_padded, "bank-conflict") { flip(after ? flip_tiled<1> : flip_tiled<0>, 32, dim3(32, 8)); }

template <bool SWIZZLED>
__global__ void flip_small(float* out, const float* in, int n) {
  __shared__ float tile[16][16];
  int tx = threadIdx.x, ty = threadIdx.y, x0 = blockIdx.x * 16, y0 = blockIdx.y * 16;
  tile[ty][SWIZZLED ? tx ^ (ty % 16) : tx] = in[(y0 + ty) * n + x0 + tx];
  __syncthreads();
  out[(x0 + ty) * n + y0 + tx] = tile[tx][SWIZZLED ? ty ^ (tx % 16) : ty];
}

PAIR(flip_swizzled, "bank-conflict") {
  flip(after ? flip_small<true> : flip_small<false>, 16, dim3(16, 16));
}

template <bool CONSECUTIVE>
__global__ void block_maximum(float* out, const float* in) {
  __shared__ float best[512];
  int t = threadIdx.x;
  best[t] = in[blockIdx.x * 512 + t];
  __syncthreads();
  for (int s = 1; s < blockDim.x; s *= 2) {
    int half = blockDim.x >> __ffs(s), i = CONSECUTIVE ? t : 2 * s * t;
    if (t < half) best[i] = fmaxf(best[i], best[i + (CONSECUTIVE ? half : s)]);
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = best[0];
}

PAIR(tree_consecutive, "bank-conflict") {
  const int blocks = 8192;
  auto in = random_reals(blocks * 512);
  Buffer<float> d_in(in), out(blocks);
  (after ? block_maximum<true> : block_maximum<false>)<<<blocks, 512>>>(out, d_in);
  auto got = out.download();
  auto want = [&](size_t block) {
    float best = 0;
    for (int t = 0; t < 512; t++) best = std::fmax(best, in[block * 512 + t]);
    return best;
  };
  EXPECT_SAMPLED(i, blocks, got[i] == want(i));
}

template <bool SWIZZLED>
__global__ void halve_rate(float* out, const float* in) {
  __shared__ float samples[1024];
  auto place = [](int i) { return SWIZZLED ? i ^ (i / 32 % 2) : i; };
  int t = threadIdx.x;
  for (int k = 0; k < 1024; k += 256) samples[place(k + t)] = in[blockIdx.x * 1024 + k + t];
  __syncthreads();
  for (int k = 0; k < 512; k += 256) out[blockIdx.x * 512 + k + t] = samples[place(2 * (k + t))];
}

PAIR(two_way_behind_dram, "bank-conflict") {
  const int n = 12 << 20;
  auto in = random_reals(n);
  Buffer<float> d_in(in), out(n / 2);
  (after ? halve_rate<true> : halve_rate<false>)<<<n / 1024, 256>>>(out, d_in);
  auto got = out.download();
  EXPECT_SAMPLED(i, n / 2, got[i] == in[2 * i]);
}

// ---- narrow-access ----

__device__ unsigned char lift(unsigned char pixel) { return min(pixel + 40, 255); }

__global__ void lift_bytes(unsigned char* out, const unsigned char* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = lift(in[i]);
}

__global__ void lift_vectors(uchar4* out, const uchar4* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  uchar4 v = in[i];
  out[i] = make_uchar4(lift(v.x), lift(v.y), lift(v.z), lift(v.w));
}

PAIR(pixels_by_four, "narrow-access") {
  const int n = 12 << 20;
  auto in = random_integers<unsigned char>(n, 256);
  Buffer<unsigned char> d_in(in), out(n);
  if (after)
    lift_vectors<<<n / 1024, 256>>>((uchar4*)out.data, (uchar4*)d_in.data, n / 4);
  else
    lift_bytes<<<n / 256, 256>>>(out, d_in, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == std::min(in[i] + 40, 255));
}

template <int ROUNDS>
__host__ __device__ float settle(float v) {
  for (int k = 0; k < ROUNDS; k++) v = v * v * 0.5f + 0.25f;
  return v;
}

template <int ROUNDS>
__global__ void settle_floats(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = settle<ROUNDS>(in[i]);
}

template <int ROUNDS>
__global__ void settle_vectors(float4* out, const float4* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 v = in[i];
  out[i] = {settle<ROUNDS>(v.x), settle<ROUNDS>(v.y), settle<ROUNDS>(v.z), settle<ROUNDS>(v.w)};
}

__global__ void settle_four_each(float* out, const float* in, int n) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= n) return;
  for (int k = 0; k < 4; k++) out[i + k] = settle<1>(in[i + k]);
}

template <int ROUNDS>
static void settle_all(bool after, int n, void (*before)(float*, const float*, int), int each) {
  auto in = random_reals(n);
  Buffer<float> d_in(in), out(n);
  if (after)
    settle_vectors<ROUNDS><<<n / 1024, 256>>>((float4*)out.data, (float4*)d_in.data, n / 4);
  else
    before<<<n / each / 256, 256>>>(out, d_in, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], settle<ROUNDS>(in[i])));
}

PAIR(floats_by_four, "narrow-access") { settle_all<1>(after, 12 << 20, settle_floats<1>, 1); }
PAIR(adjacent_floats, "narrow-access") { settle_all<1>(after, 8 << 20, settle_four_each, 4); }
PAIR(vectors_under_work, "narrow-access") { settle_all<200>(after, 3 << 20, settle_floats<200>, 1); }

__global__ void triad_doubles(double* out, const double* a, const double* b) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = a[i] + 3 * b[i];
}

__global__ void triad_pairs(double2* out, const double2* a, const double2* b) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double2 left = a[i], right = b[i];
  out[i] = {left.x + 3 * right.x, left.y + 3 * right.y};
}

PAIR(doubles_by_two, "narrow-access") {
  const int n = 4 << 20;
  auto in = random_reals<double>(n);
  Buffer<double> a(in), b(in), out(n);
  if (after)
    triad_pairs<<<n / 512, 256>>>((double2*)out.data, (double2*)a.data, (double2*)b.data);
  else
    triad_doubles<<<n / 256, 256>>>(out, a, b);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], 4 * in[i]));
}

// ---- local-memory ----

__global__ void mode_local(int* out, const unsigned char* votes, int rounds, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, count[32] = {}, best = 0;
  for (int r = 0; r < rounds; r++) count[votes[r * n + i]]++;
  for (int k = 0; k < 32; k++) best = max(best, count[k]);
  out[i] = best;
}

__global__ void mode_shared(int* out, const unsigned char* votes, int rounds, int n) {
  __shared__ int count[32][128];
  int i = blockIdx.x * blockDim.x + threadIdx.x, best = 0;
  for (int k = 0; k < 32; k++) count[k][threadIdx.x] = 0;
  for (int r = 0; r < rounds; r++) count[votes[r * n + i]][threadIdx.x]++;
  for (int k = 0; k < 32; k++) best = max(best, count[k][threadIdx.x]);
  out[i] = best;
}

PAIR(counts_to_shared, "local-memory") {
  const int n = 2112 * 128, rounds = 24;
  auto votes = random_integers<unsigned char>(n * rounds, 32);
  Buffer<unsigned char> d_votes(votes);
  Buffer<int> out(n);
  (after ? mode_shared : mode_local)<<<n / 128, 128>>>(out, d_votes, rounds, n);
  auto got = out.download();
  auto want = [&](size_t i) {
    int count[32] = {}, best = 0;
    for (int r = 0; r < rounds; r++) best = std::max(best, ++count[votes[r * n + i]]);
    return best;
  };
  EXPECT_SAMPLED(i, n, got[i] == want(i));
}

template <int FIXED>
__host__ __device__ float spread_of(const float* samples, int n, int i, int given) {
  const int count = FIXED ? FIXED : given;
  float values[16], mean = 0, spread = 0;
  for (int k = 0; k < count; k++) mean += values[k] = samples[k * n + i];
  mean /= count;
  for (int k = 0; k < count; k++) spread += fabsf(values[k] - mean);
  return spread;
}

template <int FIXED>
__global__ void spreads(float* out, const float* samples, int n, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = spread_of<FIXED>(samples, n, i, count);
}

PAIR(bounds_made_constant, "local-memory") {
  const int n = 1 << 20, count = 16;
  auto samples = random_reals(n * count);
  Buffer<float> d_samples(samples), out(n);
  (after ? spreads<count> : spreads<0>)<<<n / 256, 256>>>(out, d_samples, n, count);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], spread_of<0>(samples.data(), n, i, count)));
}

template <bool SELECT>
__global__ void pick_and_settle(float* out, const float* in, int which) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float v = in[i], powers[4] = {v, v * v, v * v * v, 1 - v}, picked = powers[0];
  if (SELECT)
    for (int k = 1; k < 4; k++) picked = which == k ? powers[k] : picked;
  else
    picked = powers[which];
  out[i] = settle<200>(picked);
}

PAIR(small_array_under_work, "local-memory") {
  const int n = 3 << 20;
  auto in = random_reals(n);
  Buffer<float> d_in(in), out(n);
  (after ? pick_and_settle<true> : pick_and_settle<false>)<<<n / 256, 256>>>(out, d_in, 1);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], settle<200>(in[i] * in[i])));
}

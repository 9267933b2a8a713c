// For each rule about memory: kernels that fire it, their fixed versions, and near misses.
// "fires: KERNEL RULE CAUSE" marks every finding of those rules that is expected, on its line.

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <vector>

constexpr int N = 128, COUNT = N * N;

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int row_index() { return blockIdx.y * blockDim.y + threadIdx.y; }

// ---- uncoalesced-access ----

__global__ void strided(float* out, const float* in) {
  int i = thread_index();
  out[i] = in[8 * i];  // fires: strided uncoalesced-access stride
}

__global__ void unit_stride(float* out, const float* in) {
  int i = thread_index();
  out[i] = in[i];
}

__global__ void reversed(float* out, const float* in) {
  int i = thread_index();
  out[i] = in[COUNT - 1 - i];
}

__global__ void own_runs(float* out, const float* in, int run) {
  int i = thread_index();
  float sum = 0;
  for (int k = 0; k < run; k++)
    sum += in[i * run + k];  // fires: own_runs uncoalesced-access stride
  out[i] = sum;
}

__global__ void own_rows(float* out, const float* in, int length) {
  int i = thread_index();
  float sum = 0;
  for (int k = 0; k < length; k++)
    sum += in[i * length + k];  // fires: own_rows uncoalesced-access stride
  out[i] = sum;
}

// No warp could share out these rounds, because each needs the one before.
__global__ void own_series(float* out, const float* in, int length) {
  int i = thread_index();
  float state = 0;
  for (int k = 0; k < length; k++)
    state = state * state / 8 + in[i * length + k];  // fires: own_series uncoalesced-access stride
  out[i] = state;
}

__global__ void left_edge(float* out) {
  out[thread_index() * N] = 0;  // fires: left_edge uncoalesced-access stride
}

__global__ void swapped(float* out, const float* in) {
  int at = thread_index() * N + row_index();
  out[at] = 2 * in[at];  // fires: swapped uncoalesced-access swapped axes
}

__global__ void unswapped(float* out, const float* in) {
  int at = row_index() * N + thread_index();
  out[at] = 2 * in[at];
}

// Each warp of a 16 x 16 block reads two words of `a`: a broadcast, not a stride.
__global__ void row_broadcast(float* out, const float* a, int n) {
  int column = thread_index(), row = row_index();
  float sum = 0;
  for (int k = 0; k < n; k++)
    sum += a[row * N + k] * a[k * N + column];  // fires: row_broadcast missed-reuse shared tile
  out[row * N + column] = sum;
}

__global__ void swapped_product(float* out, const float* a, int n) {
  int row = thread_index(), column = row_index();
  float sum = 0;
  for (int k = 0; k < n; k++) {
    float left = a[row * N + k];  // fires: swapped_product uncoalesced-access swapped axes
    sum += left * a[k * N + column];
  }
  out[row * N + column] = sum;
}

struct Body {
  float x, y, z, mass, charge;
};

__global__ void structures(float* out, const Body* bodies) {
  int i = thread_index();
  float x = bodies[i].x;  // fires: structures uncoalesced-access array of structures
  float mass = bodies[i].mass;
  out[i] = x * mass;
}

__global__ void vectors(float* out, const float4* bodies) {
  int i = thread_index();
  float4 body = bodies[i];
  out[i] = body.x * body.w + body.y * body.z;
}

__global__ void shifted(float* out, const float* in) {
  int i = thread_index() + 1;
  out[i] = in[i];  // fires: shifted uncoalesced-access misaligned start
}

__global__ void three_taps(float* out, const float* in) {
  int i = thread_index() + 32;
  out[i] = in[i - 1] + in[i] + in[i + 1];
}

__global__ void packed_rows(float* out, const float* in, int width) {
  int x = thread_index(), at = row_index() * width + x;
  if (x < width) out[at] = in[at];  // fires: packed_rows uncoalesced-access unpitched rows
}

__global__ void pitched_rows(float* out, const float* in, int width) {
  int x = thread_index(), at = row_index() * N + x;
  if (x < width) out[at] = in[at];
}

__global__ void narrow(float* out, const float* in) {
  int at = row_index() * N + thread_index();
  out[at] = in[at];  // fires: narrow uncoalesced-access narrow block
}

__global__ void gather(float* out, const float* in, const int* index) {
  int i = thread_index();
  out[i] = in[index[i]];  // fires: gather uncoalesced-access gather
}

__global__ void repeated_gather(float* out, const float* in, const int* index) {
  int i = thread_index();
  out[i] = in[16 * index[i]];  // fires: repeated_gather uncoalesced-access gather
}

__global__ void sorted_gather(float* out, const float* in, const int* index) {
  int i = thread_index();
  out[i] = in[index[i]];
}

__global__ void through_header(float* out, const float* in) {
  int i = thread_index();
  out[i] = __ldg(in + 16 * i);  // fires: through_header uncoalesced-access stride
}

// ---- bank-conflict ----

__global__ void column_read(float* out, const float* in) {
  __shared__ float tile[32][32];
  int at = row_index() * N + thread_index();
  tile[threadIdx.y][threadIdx.x] = in[at];
  __syncthreads();
  out[at] = tile[threadIdx.x][threadIdx.y];  // fires: column_read bank-conflict padding
}

__global__ void column_read_padded(float* out, const float* in) {
  __shared__ float tile[32][32 + 1];
  int at = row_index() * N + thread_index();
  tile[threadIdx.y][threadIdx.x] = in[at];
  __syncthreads();
  out[at] = tile[threadIdx.x][threadIdx.y];
}

// Any padding that mends the read makes the two rows of the write conflict.
// Sixteen lanes share a piece of a column, as in a tiled product.
__global__ void column_pieces(float* out, const float* in, int n) {
  __shared__ float tile[128][8];
  ((float4*)tile)[threadIdx.x] = ((const float4*)in)[thread_index()];
  __syncthreads();
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < 4 * n; k++)
    for (int i = 0; i < 8; i++)
      sum = sum / 2 + tile[threadIdx.x / 16 * 8 + i][k % 8];  // fires: column_pieces bank-conflict index
  out[thread_index()] = sum;
}

__global__ void small_tile(float* out, const float* in) {
  __shared__ float tile[16][16];
  int at = row_index() * N + thread_index();
  tile[threadIdx.y][threadIdx.x] = in[at];
  __syncthreads();
  out[at] = tile[threadIdx.x][threadIdx.y];  // fires: small_tile bank-conflict swizzle
}

__global__ void small_tile_swizzled(float* out, const float* in) {
  __shared__ float tile[16][16];
  int at = row_index() * N + thread_index(), x = threadIdx.x, y = threadIdx.y;
  tile[y][x ^ (y % 16)] = in[at];
  __syncthreads();
  out[at] = tile[x][y ^ (x % 16)];
}

// Four loads that conflict as written, and not as the one load that ptxas makes of them.
__global__ void merged_loads(float* out, const float* in) {
  __shared__ float words[1024];
  for (int k = 0; k < 1024; k += 256) words[k + threadIdx.x] = in[k + threadIdx.x];
  __syncthreads();
  const float* mine = words + 4 * threadIdx.x;
  out[thread_index()] = mine[0] * mine[1] + mine[2] * mine[3];
}

__global__ void random_table(float* out, const float* in, const int* index) {
  __shared__ float table[256];
  table[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[thread_index()] = table[index[thread_index()] % 256];
}

// ---- local-memory ----

__global__ void indexed_array(float* out, const int* kind, int n) {
  float sums[8] = {};
  for (int k = 0; k < n; k++)
    sums[kind[k * 256 + threadIdx.x] & 7] += k;  // fires: indexed_array local-memory variable index
  out[thread_index()] = sums[0] + sums[7];
}

__global__ void unrolled_array(float* out, const int* kind, int n) {
  float sums[8] = {};
  for (int k = 0; k < n; k++)
#pragma unroll
    for (int j = 0; j < 8; j++) sums[j] += (kind[k * 256 + threadIdx.x] & 7) == j ? k : 0;
  out[thread_index()] = sums[0] + sums[7];
}

__global__ void unknown_bounds(float* out, const float* in, int n) {
  float kept[16], mean = 0, spread = 0;
  for (int k = 0; k < n; k++) mean += (kept[k] = in[k * COUNT + thread_index()]) / 16;
  for (int k = 0; k < n; k++)
    spread += fabsf(kept[k] - mean);  // fires: unknown_bounds local-memory loop bounds
  out[thread_index()] = spread;
}

// Angles this large take the path of sinf that has a table in local memory.
__global__ void huge_angles(float* out) {
  int i = thread_index();
  out[i] = sinf(1e9f + 1000.0f * i);
}

// ---- global-accumulator ----

__global__ void sum_in_place(float* out, const float* in, int n) {
  int i = thread_index();
  for (int k = 0; k < n; k++)
    out[i] += in[k * COUNT + i];  // fires: sum_in_place global-accumulator accumulator
}

__global__ void sum_in_register(float* out, const float* in, int n) {
  int i = thread_index();
  float sum = out[i];
  for (int k = 0; k < n; k++) sum += in[k * COUNT + i];
  out[i] = sum;
}

__global__ void add_elementwise(float* out, const float* in, int n) {
  for (int k = 0; k < n; k++) out[k * COUNT + thread_index()] += in[k * COUNT + thread_index()];
}

__global__ void publish_progress(volatile float* out, int n) {
  for (int k = 0; k < n; k++) out[thread_index()] = k;
}

// ---- missed-reuse ----

__global__ void reloads(float* out, const float* in, int n) {
  int i = thread_index();
  for (int k = 0; k < n; k++) out[k * COUNT + i] = in[i] * k;  // fires: reloads missed-reuse reload
}

__global__ void loads_once(float* out, const float* in, int n) {
  float own = in[thread_index()];
  for (int k = 0; k < n; k++) out[k * COUNT + thread_index()] = own * k;
}

// Each thread computes R x R results.
template <int R>
__device__ void tiled_product(float* out, const float* in, int n) {
  __shared__ float left[16 * R][16], right[16][16 * R];
  int tx = threadIdx.x, ty = threadIdx.y, row0 = blockIdx.y * 16 * R, column0 = blockIdx.x * 16 * R;
  float sum[R][R] = {};
  for (int k0 = 0; k0 < n; k0 += 16) {
    for (int i = 0; i < 16 * R; i += 16) {
      left[ty + i][tx] = in[(row0 + ty + i) * N + k0 + tx];  // fires: sixteen_results narrow-access tile fill
      right[ty][tx + i] = in[COUNT + (k0 + ty) * N + column0 + tx + i];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 16 * R * R; k++) {
      int step = k / (R * R), i = k / R % R, j = k % R, y = ty + 16 * i, x = tx + 16 * j;
      sum[i][j] += left[y][step] * right[step][x];  // fires: one_result missed-reuse register tile
    }
    __syncthreads();
  }
  for (int i = 0; i < R; i++)
    for (int j = 0; j < R; j++) out[(row0 + ty + 16 * i) * N + column0 + tx + 16 * j] = sum[i][j];
}

__global__ void one_result(float* out, const float* in, int n) { tiled_product<1>(out, in, n); }
__global__ void sixteen_results(float* out, const float* in, int n) { tiled_product<4>(out, in, n); }

__global__ void five_points(float* out, const float* in) {
  const float* c = in + (row_index() + 1) * 2 * N + thread_index() + 32;
  float sum = c[0] + c[-1] + c[1] + c[-2 * N] + c[2 * N];  // fires: five_points missed-reuse shared tile
  out[row_index() * N + thread_index()] = sum;
}

// ---- narrow-access ----

__global__ void one_byte(unsigned char* out, const unsigned char* in) {
  int i = thread_index();
  out[i] = ~in[i];  // fires: one_byte narrow-access one element
}

__global__ void four_floats(float* out, const float* in) {
  int i = 4 * thread_index();
  for (int k = 0; k < 4; k++) out[i + k] = in[i + k];  // fires: four_floats narrow-access adjacent
}

__global__ void one_vector(float4* out, const float4* in) { out[thread_index()] = in[thread_index()]; }

__global__ void one_float_much_work(float* out, const float* in) {
  float v = in[thread_index()];
#pragma unroll
  for (int k = 0; k < 400; k++) v = v * v * 0.25f + 0.5f;
  out[thread_index()] = v;
}

// ---- memory-placement and constant-serialized ----

constexpr int TAPS = 32, ENTRIES = 4096;
__constant__ float constant_table[256];
__device__ float device_table[256];

__global__ void global_taps(float* out, const float* taps) {
  float x = thread_index() % 2, sum = 0;
  for (int k = 0; k < TAPS; k++) sum = sum * x + taps[k];  // fires: global_taps memory-placement constant
  out[thread_index()] = sum;
}

__global__ void constant_taps(float* out) {
  float x = thread_index() % 2, sum = 0;
  for (int k = 0; k < TAPS; k++) sum = sum * x + constant_table[k];
  out[thread_index()] = sum;
}

__global__ void may_alias(float* out, const float* in, int n) {
  float sum = 0;
  for (int at = thread_index(); at < n * COUNT; at += COUNT)
    out[at] = sum += in[at];  // fires: may_alias memory-placement restrict
}

__global__ void cannot_alias(float* __restrict__ out, const float* __restrict__ in, int n) {
  float sum = 0;
  for (int at = thread_index(); at < n * COUNT; at += COUNT) out[at] = sum += in[at];
}

__global__ void global_lookups(int* out, const int* table, int n) {
  int at = thread_index();
  for (int k = 0; k < n; k++)  // fires below: global_lookups uncoalesced-access gather
    at += table[at % ENTRIES];  // fires: global_lookups memory-placement shared
  out[thread_index()] = at;
}

__global__ void host_lookups(float* out, const float* in) {
  out[thread_index()] = in[threadIdx.x];  // fires: host_lookups memory-placement device
}

// A flag that the host may change has to stay where it is.
__global__ void watches_host(float* out, const volatile float* flag) {
  out[thread_index()] = flag[threadIdx.x];
}

__global__ void constant_lookup(float* out, const int* index) {
  int i = thread_index(), at = index[i] % 256;
  out[i] = constant_table[at];  // fires: constant_lookup constant-serialized varying index
}

__global__ void device_lookup(float* out, const int* index) {
  int i = thread_index(), at = index[i] % 256;
  out[i] = device_table[at];  // fires: device_lookup uncoalesced-access gather
}

// ---- atomic-contention ----

__global__ void total_by_thread(float* total, const float* in) {
  atomicAdd(total, in[thread_index()]);  // fires: total_by_thread atomic-contention one address
}

__global__ void total_by_block(float* total, const float* in) {
  __shared__ float sums[8];
  float v = in[thread_index()];
  for (int step = 16; step > 0; step /= 2) v += __shfl_down_sync(~0u, v, step);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = v;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int k = 1; k < 8; k++) v += sums[k];
  atomicAdd(total, v);
}

__global__ void shared_total(float* out, const float* in) {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, in[thread_index()]);  // fires: shared_total atomic-contention one address
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void queue(int* out, int* count) {
  int place = atomicAdd(count, 1);  // fires: queue atomic-contention counter
  out[place] = thread_index();
}

__global__ void global_bins(int* bins, const int* index) {
  int bin = index[thread_index()] % 64;
  atomicAdd(&bins[bin], 1);  // fires: global_bins atomic-contention few addresses
}

__global__ void ranked_bins(int* ranks, int* bins, const int* index) {
  int i = thread_index(), bin = index[i] % 64;
  ranks[i] = atomicAdd(&bins[bin], 1);  // fires: ranked_bins atomic-contention few addresses
}

__global__ void shared_bins(int* bins, const int* index) {
  __shared__ int own[64];
  if (threadIdx.x < 64) own[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&own[index[thread_index()] % 64], 1);
  __syncthreads();
  if (threadIdx.x < 64) atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__global__ void spread_updates(float* out, const int* index) {
  atomicAdd(&out[index[thread_index()]], 1);
}

template <class T>
static T* upload(const std::vector<T>& host) {
  T* device;
  cudaMalloc(&device, host.size() * sizeof(T));
  cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

int main() {
  std::vector<int> random(COUNT), sorted(COUNT);
  for (unsigned i = 0, state = 1; i < COUNT; i++) {
    state = state * 1664525u + 1013904223u;
    random[i] = (state >> 8) % COUNT;
    sorted[i] = i;
  }
  const std::vector<float> ones(16 * COUNT, 1);
  float *in = upload(ones), *out = upload(ones);
  int *d_random = upload(random), *d_sorted = upload(sorted);
  const int blocks = COUNT / 256;
  const dim3 wide(32, 8), wide_grid(N / 32, N / 8), square(16, 16), square_grid(N / 16, N / 16);

  strided<<<blocks, 256>>>(out, in);
  unit_stride<<<blocks, 256>>>(out, in);
  reversed<<<blocks, 256>>>(out, in);
  own_runs<<<blocks, 256>>>(out, in, 16);
  own_rows<<<4, 256>>>(out, in, 256);
  own_series<<<4, 256>>>(out, in, 256);
  left_edge<<<2, N / 2>>>(out);
  swapped<<<wide_grid, wide>>>(out, in);
  unswapped<<<wide_grid, wide>>>(out, in);
  row_broadcast<<<square_grid, square>>>(out, in, 16);
  swapped_product<<<wide_grid, wide>>>(out, in, 16);
  structures<<<blocks, 256>>>(out, (Body*)in);
  vectors<<<blocks, 256>>>(out, (float4*)in);
  shifted<<<blocks, 256>>>(out, in);
  three_taps<<<blocks, 256>>>(out, in);
  packed_rows<<<wide_grid, wide>>>(out, in, N - 3);
  pitched_rows<<<wide_grid, wide>>>(out, in, N - 3);
  narrow<<<dim3(N / 2, N / 64), dim3(2, 64)>>>(out, in);
  gather<<<blocks, 256>>>(out, in, d_random);
  for (int step = 0; step < 4; step++) repeated_gather<<<blocks, 256>>>(out, in, d_random);
  sorted_gather<<<blocks, 256>>>(out, in, d_sorted);
  through_header<<<blocks, 256>>>(out, in);

  column_read<<<dim3(N / 32, N / 32), dim3(32, 32)>>>(out, in);
  column_read_padded<<<dim3(N / 32, N / 32), dim3(32, 32)>>>(out, in);
  column_pieces<<<blocks, 256>>>(out, in, 8);
  small_tile<<<square_grid, square>>>(out, in);
  small_tile_swizzled<<<square_grid, square>>>(out, in);
  merged_loads<<<blocks, 256>>>(out, in);
  random_table<<<blocks, 256>>>(out, in, d_random);

  indexed_array<<<8, 256>>>(out, d_random, 32);
  unrolled_array<<<8, 256>>>(out, d_random, 32);
  huge_angles<<<8, 256>>>(out);
  unknown_bounds<<<blocks, 256>>>(out, in, 16);

  sum_in_place<<<blocks, 256>>>(out, in, 16);
  sum_in_register<<<blocks, 256>>>(out, in, 16);
  add_elementwise<<<blocks, 256>>>(out, out, 16);
  publish_progress<<<blocks, 256>>>(out, 16);

  reloads<<<blocks, 256>>>(out, in, 16);
  loads_once<<<blocks, 256>>>(out, in, 16);
  one_result<<<square_grid, square>>>(out, in, N);
  sixteen_results<<<dim3(N / 64, N / 64), square>>>(out, in, N);
  five_points<<<wide_grid, wide>>>(out, in);

  one_byte<<<blocks, 256>>>((unsigned char*)out, (unsigned char*)in);
  four_floats<<<blocks, 256>>>(out, in);
  one_vector<<<blocks, 256>>>((float4*)out, (float4*)in);
  one_float_much_work<<<blocks, 256>>>(out, in);

  float* pinned;
  cudaMallocHost(&pinned, 256 * sizeof(float));
  std::copy_n(ones.begin(), 256, pinned);
  global_taps<<<blocks, 256>>>(out, upload(std::vector<float>(TAPS, 0.5f)));
  constant_taps<<<blocks, 256>>>(out);
  may_alias<<<blocks, 256>>>(out, in, 16);
  cannot_alias<<<blocks, 256>>>(out, in, 16);
  global_lookups<<<blocks, 256>>>((int*)out, upload(std::vector<int>(&random[0], &random[ENTRIES])), 64);
  host_lookups<<<blocks, 256>>>(out, pinned);
  watches_host<<<blocks, 256>>>(out, pinned);
  constant_lookup<<<blocks, 256>>>(out, d_random);
  device_lookup<<<blocks, 256>>>(out, d_random);

  total_by_thread<<<blocks, 256>>>(upload(std::vector<float>(1)), in);
  total_by_block<<<blocks, 256>>>(upload(std::vector<float>(1)), in);
  shared_total<<<blocks, 256>>>(out, in);
  queue<<<blocks, 256>>>((int*)out, upload(std::vector<int>(1)));
  global_bins<<<blocks, 256>>>(upload(std::vector<int>(64)), d_random);
  ranked_bins<<<blocks, 256>>>((int*)out, upload(std::vector<int>(64)), d_random);
  shared_bins<<<blocks, 256>>>(upload(std::vector<int>(64)), d_random);
  spread_updates<<<blocks, 256>>>(out, d_random);

  cudaError_t error = cudaDeviceSynchronize();
  std::puts(cudaGetErrorName(error));
  cudaDeviceReset();
  return error != cudaSuccess;
}

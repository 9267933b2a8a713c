// C = A B in single precision: from a thread for each element to near the speed of cuBLAS.
// All three are stored by rows; A is m x k and B is k x n. The size is MxNxK.
#include "recipe.cuh"

struct Product {
  float* c;
  const float *a, *b;
  int m, n, k;
};

constexpr int TILE = 32;  // of C, for a block with a thread for each element
constexpr int BIG_TILE = 128, DEPTH = 8,
              THREADS = 256;  // for one with 8 x 8 elements in each thread

__device__ void dot_product(Product p, int row, int column) {
  if (row >= p.m || column >= p.n) return;
  const float *a = p.a + size_t(row) * p.k, *b = p.b + column;
  float sum = 0;
  for (int i = 0; i < p.k; i++) sum += a[i] * b[size_t(i) * p.n];
  p.c[size_t(row) * p.n + column] = sum;
}

// The lanes of a warp have different rows, so each reads another line of A.
__global__ void naive(Product p) {
  dot_product(p, blockIdx.y * TILE + threadIdx.x, blockIdx.x * TILE + threadIdx.y);
}

// They have one row, and neighbouring columns.
__global__ void coalesced(Product p) {
  dot_product(p, blockIdx.y * TILE + threadIdx.y, blockIdx.x * TILE + threadIdx.x);
}

__device__ float element(const float* matrix, int rows, int columns, int row, int column) {
  return row < rows && column < columns ? matrix[size_t(row) * columns + column] : 0;
}

__global__ void shared_tile(Product p) {
  __shared__ float a[TILE][TILE], b[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int first = 0; first < p.k; first += TILE) {
    a[y][x] = element(p.a, p.m, p.k, row, first + x);
    b[y][x] = element(p.b, p.k, p.n, first + y, column);
    __syncthreads();
    for (int i = 0; i < TILE; i++) sum += a[y][i] * b[i][x];
    __syncthreads();
  }
  if (row < p.m && column < p.n) p.c[size_t(row) * p.n + column] = sum;
}

// From here on, a block works on slices of A and B that are DEPTH deep. A's is kept transposed, so
// that a thread's operands from both lie side by side.
struct Slices {
  float a[DEPTH][BIG_TILE + 4], b[DEPTH][BIG_TILE];
};

// A thread has four squares of 4 x 4 elements, half a tile apart. A warp is 4 x 8 threads, and
// neighbouring lanes have the same columns, which lets shared memory serve them together.
__device__ int own_row(int i) {
  return threadIdx.x / 64 * 16 + threadIdx.x % 32 / 16 * 8 + threadIdx.x % 2 * 4 + i / 4 * 64 +
         i % 4;
}
__device__ int own_column(int j) {
  return threadIdx.x / 32 % 2 * 32 + threadIdx.x % 16 / 2 * 4 + j / 4 * 64 + j % 4;
}

// 16 floats from shared memory feed 64 multiply-adds.
__device__ void multiply(float (&sums)[8][8], const Slices& slices) {
#pragma unroll
  for (int depth = 0; depth < DEPTH; depth++) {
    __align__(16) float a[8], b[8];
    for (int i = 0; i < 8; i += 4) *(float4*)&a[i] = *(const float4*)&slices.a[depth][own_row(i)];
    for (int j = 0; j < 8; j += 4)
      *(float4*)&b[j] = *(const float4*)&slices.b[depth][own_column(j)];
    for (int i = 0; i < 8; i++)
      for (int j = 0; j < 8; j++) sums[i][j] += a[i] * b[j];
  }
}

// What one thread fetches for one pair of slices.
struct Fetched {
  float4 a, b;
};

// WIDE needs rows that are multiples of four floats, and aligned.
template <bool WIDE>
__device__ float4 four_elements(const float* matrix, int rows, int columns, int row, int column) {
  if (!WIDE)
    return {element(matrix, rows, columns, row, column),
            element(matrix, rows, columns, row, column + 1),
            element(matrix, rows, columns, row, column + 2),
            element(matrix, rows, columns, row, column + 3)};
  return row < rows && column < columns ? *(const float4*)(matrix + size_t(row) * columns + column)
                                        : float4{};
}

template <bool WIDE>
__device__ Fetched fetch(Product p, int first) {
  int t = threadIdx.x;
  return {four_elements<WIDE>(p.a, p.m, p.k, blockIdx.y * BIG_TILE + t / 2, first + t % 2 * 4),
          four_elements<WIDE>(p.b, p.k, p.n, first + t / 32, blockIdx.x * BIG_TILE + t % 32 * 4)};
}

__device__ void put(Slices& slices, Fetched fetched) {
  int t = threadIdx.x;
  slices.a[t % 2 * 4 + 0][t / 2] = fetched.a.x;
  slices.a[t % 2 * 4 + 1][t / 2] = fetched.a.y;
  slices.a[t % 2 * 4 + 2][t / 2] = fetched.a.z;
  slices.a[t % 2 * 4 + 3][t / 2] = fetched.a.w;
  *(float4*)&slices.b[t / 32][t % 32 * 4] = fetched.b;
}

template <bool WIDE>
__device__ void store(Product p, const float (&sums)[8][8]) {
#pragma unroll
  for (int i = 0; i < 8; i++)
#pragma unroll
    for (int j = 0; j < 8; j += WIDE ? 4 : 1) {
      int row = blockIdx.y * BIG_TILE + own_row(i), column = blockIdx.x * BIG_TILE + own_column(j);
      if (row >= p.m || column >= p.n) continue;
      float* to = p.c + size_t(row) * p.n + column;
      if constexpr (WIDE)
        *(float4*)to = {sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]};
      else
        *to = sums[i][j];
    }
}

template <bool WIDE>
__device__ void one_buffer(Product p) {
  __shared__ __align__(16) Slices slices;
  float sums[8][8] = {};
  for (int first = 0; first < p.k; first += DEPTH) {
    put(slices, fetch<WIDE>(p, first));
    __syncthreads();
    multiply(sums, slices);
    __syncthreads();
  }
  store<WIDE>(p, sums);
}

__global__ void __launch_bounds__(THREADS, 2) register_tile(Product p) { one_buffer<false>(p); }
__global__ void __launch_bounds__(THREADS, 2) vector(Product p) { one_buffer<true>(p); }

// The next slices are on their way while these are multiplied, and go into the other buffer.
template <bool WIDE>
__global__ void __launch_bounds__(THREADS, 2) double_buffered(Product p) {
  __shared__ __align__(16) Slices even, odd;
  float sums[8][8] = {};
  put(even, fetch<WIDE>(p, 0));
  __syncthreads();
  for (int first = 0; first < p.k; first += 2 * DEPTH) {
    Fetched next = fetch<WIDE>(p, first + DEPTH);
    multiply(sums, even);
    put(odd, next);
    __syncthreads();
    next = fetch<WIDE>(p, first + 2 * DEPTH);
    multiply(sums, odd);
    put(even, next);
    __syncthreads();
  }
  store<WIDE>(p, sums);
}

static dim3 tiles(Product p, int side) { return dim3(divide_up(p.n, side), divide_up(p.m, side)); }

static bool is_wide(Product p) {
  return p.n % 4 == 0 && p.k % 4 == 0 &&
         (size_t(p.a) | size_t(p.b) | size_t(p.c)) % sizeof(float4) == 0;
}

// The one to copy. It takes up to eight million rows.
cudaError_t sgemm(Product p, cudaStream_t stream = 0) {
  if (p.m == 0 || p.n == 0) return cudaSuccess;
  (is_wide(p) ? double_buffered<true>
              : double_buffered<false>)<<<tiles(p, BIG_TILE), THREADS, 0, stream>>>(p);
  return cudaGetLastError();
}

struct Problem {
  int m, n, k;
  std::vector<float> host_a = random_floats(size_t(m) * k, 1),
                     host_b = random_floats(size_t(k) * n, 2);
  Buffer<float> a{host_a}, b{host_b}, c{size_t(m) * n};
  Product product{c, a, b, m, n, k};
  double tolerance = 1e-4;

  explicit Problem(Size size) : m(size.x), n(size.y), k(size.z) {}
  void reset() { c.poison(); }
  double error() {
    return largest_error(c.download().data(), c.count, [&](size_t at) {
      double sum = 0;
      for (size_t i = 0; i < k; i++) sum += double(host_a[at / n * k + i]) * host_b[i * n + at % n];
      return sum;
    });
  }
  void by_elements(void (*kernel)(Product)) {
    kernel<<<tiles(product, TILE), dim3(TILE, TILE)>>>(product);
  }
  void by_squares(void (*kernel)(Product)) {
    kernel<<<tiles(product, BIG_TILE), THREADS>>>(product);
  }
};

int main(int argc, char** argv) {
  return climb<Problem>(
      argc, argv, {512, 512, 512},
      {{"naive", [](Problem& p) { p.by_elements(naive); }, "", "A thread for each element of C."},
       {"coalesced", [](Problem& p) { p.by_elements(coalesced); }, "uncoalesced-access",
        "Let the lanes of a warp take neighbouring columns."},
       {"shared_tile", [](Problem& p) { p.by_elements(shared_tile); }, "missed-reuse",
        "Load tiles of A and B into shared memory, once for the block."},
       {"register_tile", [](Problem& p) { p.by_squares(register_tile); }, "missed-reuse",
        "Give each thread 8 x 8 elements, so that each load feeds eight sums."},
       {"vector", [](Problem& p) { p.by_squares(is_wide(p.product) ? vector : register_tile); },
        "narrow-access", "Move 16 bytes at a time."},
       {"double_buffered", [](Problem& p) { CHECK(sgemm(p.product)); }, "exposed-latency",
        "Fetch the next slices while these are multiplied."}});
}

// A 9 x 9 Gaussian blur of a float image, whose edge pixels repeat outward.
// The size is WIDTHxHEIGHT.
#include "recipe.cuh"

constexpr int RADIUS = 4, TAPS = 2 * RADIUS + 1, BLOCK_X = 32, BLOCK_Y = 8;

struct Image {
  const float* pixels;
  int width, height;

  __host__ __device__ float at(int x, int y) const {
    return pixels[size_t(clamp_to(y, height)) * width + clamp_to(x, width)];
  }
};

__device__ int own_x() { return blockIdx.x * BLOCK_X + threadIdx.x; }
__device__ int own_y() { return blockIdx.y * BLOCK_Y + threadIdx.y; }

// Only a window that reaches over the edge pays for clamping.
template <class Weight>
__device__ void weigh_window(float* out, Image in, Weight weight) {
  int x = own_x(), y = own_y();
  if (x >= in.width || y >= in.height) return;
  float sum = 0;
  if (x >= RADIUS && y >= RADIUS && x + RADIUS < in.width && y + RADIUS < in.height) {
#pragma unroll
    for (int j = 0; j < TAPS; j++) {
      const float* row = in.pixels + size_t(y + j - RADIUS) * in.width + x - RADIUS;
      for (int i = 0; i < TAPS; i++) sum += weight(j, i) * row[i];
    }
  } else {
    for (int j = 0; j < TAPS; j++)
      for (int i = 0; i < TAPS; i++) sum += weight(j, i) * in.at(x + i - RADIUS, y + j - RADIUS);
  }
  out[size_t(y) * in.width + x] = sum;
}

__global__ void global_weights(float* out, Image in, const float* weights) {
  weigh_window(out, in, [&](int j, int i) { return weights[j * TAPS + i]; });
}

// A constant at a fixed address is an operand of the multiplication, and needs no load.
__constant__ float fixed_weights[TAPS][TAPS];

__global__ void constant_weights(float* out, Image in) {
  weigh_window(out, in, [](int j, int i) { return fixed_weights[j][i]; });
}

// Fills a tile whose corner is RADIUS left of and above (left, top). All of a thread's loads are in
// flight together.
template <int ROWS, int COLUMNS>
__device__ void load_tile(float (&tile)[ROWS][COLUMNS], Image in, int left, int top) {
  constexpr int THREADS = BLOCK_X * BLOCK_Y, EACH = (ROWS * COLUMNS + THREADS - 1) / THREADS;
  float loaded[EACH];
#pragma unroll
  for (int k = 0; k < EACH; k++) {
    unsigned i = min(k * THREADS + threadIdx.y * BLOCK_X + threadIdx.x, ROWS * COLUMNS - 1);
    loaded[k] = in.at(left - RADIUS + i % COLUMNS, top - RADIUS + i / COLUMNS);
  }
#pragma unroll
  for (int k = 0; k < EACH; k++) {
    unsigned i = k * THREADS + threadIdx.y * BLOCK_X + threadIdx.x;
    if (i < ROWS * COLUMNS) tile[i / COLUMNS][i % COLUMNS] = loaded[k];
  }
  __syncthreads();
}

__global__ void shared_tile(float* out, Image in) {
  __shared__ float tile[BLOCK_Y + 2 * RADIUS][BLOCK_X + 2 * RADIUS];
  load_tile(tile, in, blockIdx.x * BLOCK_X, blockIdx.y * BLOCK_Y);
  if (own_x() >= in.width || own_y() >= in.height) return;
  float sum = 0;
  for (int j = 0; j < TAPS; j++)
    for (int i = 0; i < TAPS; i++)
      sum += fixed_weights[j][i] * tile[threadIdx.y + j][threadIdx.x + i];
  out[size_t(own_y()) * in.width + own_x()] = sum;
}

// A kernel's parameters are constants too, and are its own, so streams can blur differently.
struct Taps {
  float weights[TAPS];
};

constexpr int STRIP = 8, TALL_TILE = STRIP * BLOCK_Y;

// A Gaussian is a blur along the rows and then one along the columns: 18 products, not 81. A thread
// does a strip of one column, and keeps the blurred rows that it needs in registers.
__global__ void separable(float* out, Image in, Taps taps) {
  __shared__ float tile[TALL_TILE + 2 * RADIUS][BLOCK_X + 2 * RADIUS];
  __shared__ float across[TALL_TILE + 2 * RADIUS][BLOCK_X];
  load_tile(tile, in, blockIdx.x * BLOCK_X, blockIdx.y * TALL_TILE);
  for (int i = threadIdx.y * BLOCK_X + threadIdx.x; i < (TALL_TILE + 2 * RADIUS) * BLOCK_X / 4;
       i += BLOCK_X * BLOCK_Y) {
    int row = i / (BLOCK_X / 4), first = i % (BLOCK_X / 4) * 4;
    float sums[4] = {};
    for (int k = 0; k < 4; k++)
      for (int tap = 0; tap < TAPS; tap++)
        sums[k] += taps.weights[tap] * tile[row][first + k + tap];
    for (int k = 0; k < 4; k++) across[row][first + k] = sums[k];
  }
  __syncthreads();
  float column[STRIP + 2 * RADIUS];
  for (int i = 0; i < STRIP + 2 * RADIUS; i++)
    column[i] = across[threadIdx.y * STRIP + i][threadIdx.x];
#pragma unroll
  for (int i = 0; i < STRIP; i++) {
    int y = blockIdx.y * TALL_TILE + threadIdx.y * STRIP + i;
    float sum = 0;
    for (int tap = 0; tap < TAPS; tap++) sum += taps.weights[tap] * column[i + tap];
    if (own_x() < in.width && y < in.height) out[size_t(y) * in.width + own_x()] = sum;
  }
}

// The one to copy. It takes up to four million rows.
cudaError_t blur(float* out, Image in, Taps taps, cudaStream_t stream = 0) {
  if (in.width == 0 || in.height == 0) return cudaSuccess;
  dim3 grid(divide_up(in.width, BLOCK_X), divide_up(in.height, TALL_TILE));
  separable<<<grid, dim3(BLOCK_X, BLOCK_Y), 0, stream>>>(out, in, taps);
  return cudaGetLastError();
}

static std::vector<float> outer_product(Taps taps) {
  std::vector<float> square;
  for (float down : taps.weights)
    for (float across : taps.weights) square.push_back(down * across);
  return square;
}

struct Problem {
  int width, height;
  Taps taps = {{1 / 256.f, 8 / 256.f, 28 / 256.f, 56 / 256.f, 70 / 256.f, 56 / 256.f, 28 / 256.f,
                8 / 256.f, 1 / 256.f}};
  std::vector<float> host = random_floats(size_t(width) * height), square = outer_product(taps);
  Buffer<float> pixels{host}, weights{square}, out{host.size()};
  Image in{pixels, width, height};
  dim3 grid{unsigned(divide_up(width, BLOCK_X)), unsigned(divide_up(height, BLOCK_Y))},
      block{BLOCK_X, BLOCK_Y};
  double tolerance = 1e-5;

  explicit Problem(Size size) : width(size.x), height(size.y) {
    CHECK(cudaMemcpyToSymbol(fixed_weights, square.data(), sizeof fixed_weights));
  }
  void reset() { out.poison(); }
  double error() {
    return largest_error(out.download().data(), host.size(), [&](size_t at) {
      double sum = 0;
      for (int i = 0; i < TAPS * TAPS; i++)
        sum += square[i] * Image{host.data(), width, height}.at(at % width + i % TAPS - RADIUS,
                                                                at / width + i / TAPS - RADIUS);
      return sum;
    });
  }
};

int main(int argc, char** argv) {
  return climb<Problem>(
      argc, argv, {1024, 1024},
      {{"global_weights",
        [](Problem& p) { global_weights<<<p.grid, p.block>>>(p.out, p.in, p.weights); }, "",
        "A thread for each pixel, which loads 81 pixels and 81 weights."},
       {"constant_weights", [](Problem& p) { constant_weights<<<p.grid, p.block>>>(p.out, p.in); },
        "memory-placement", "Keep the weights in constant memory."},
       {"shared_tile", [](Problem& p) { shared_tile<<<p.grid, p.block>>>(p.out, p.in); },
        "missed-reuse", "Load the block's pixels into shared memory once."},
       {"separable", [](Problem& p) { CHECK(blur(p.out, p.in, p.taps)); }, "missed-reuse",
        "Blur the rows and then the columns, several pixels to a thread."}});
}

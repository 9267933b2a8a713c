// A 5 x 5 median filter of a float image with no NaN, whose edge pixels repeat outward.
// The size is WIDTHxHEIGHT.
#include "recipe.cuh"

constexpr int RADIUS = 2, SIDE = 2 * RADIUS + 1, COUNT = SIDE * SIDE, BLOCK_X = 32, BLOCK_Y = 8;

struct Image {
  const float* pixels;
  int width, height;

  __host__ __device__ float at(int x, int y) const {
    return pixels[size_t(clamp_to(y, height)) * width + clamp_to(x, width)];
  }
};

__device__ int own_x() { return blockIdx.x * BLOCK_X + threadIdx.x; }
__device__ int own_y() { return blockIdx.y * BLOCK_Y + threadIdx.y; }

// An insertion sort. Its indices depend on the data, so the array cannot be in registers.
__global__ void local_array(float* out, Image in) {
  int x = own_x(), y = own_y();
  if (x >= in.width || y >= in.height) return;
  float sorted[COUNT];
  for (int i = 0; i < COUNT; i++) {
    float value = in.at(x + i % SIDE - RADIUS, y + i / SIDE - RADIUS);
    int place = i;
    for (; place > 0 && sorted[place - 1] > value; place--) sorted[place] = sorted[place - 1];
    sorted[place] = value;
  }
  out[size_t(y) * in.width + x] = sorted[COUNT / 2];
}

__device__ void put_in_order(float& low, float& high) {
  float least = fminf(low, high);
  high = fmaxf(low, high);
  low = least;
}

// Of any 14 of the 25 values, the least and the greatest are not the median. So drop those two,
// take in one more, and go on until one is left. Every index is known when this is compiled.
template <class Value>
__device__ float median_of(Value value) {
  constexpr int KEPT = COUNT / 2 + 2;
  float kept[KEPT];
#pragma unroll
  for (int i = 0; i < KEPT; i++) kept[i] = value(i);
#pragma unroll
  for (int first = 0; first < KEPT - 2; first++) {
    int pairs = (KEPT - first) / 2, last = KEPT - 1;
#pragma unroll
    for (int i = 0; i < pairs; i++) put_in_order(kept[first + i], kept[last - i]);
#pragma unroll
    for (int i = first + 1; i <= last - pairs; i++) put_in_order(kept[first], kept[i]);
#pragma unroll
    for (int i = first + pairs; i < last; i++) put_in_order(kept[i], kept[last]);
    if (KEPT + first < COUNT) kept[last] = value(KEPT + first);
  }
  return kept[KEPT - 2];
}

__global__ void register_network(float* out, Image in) {
  int x = own_x(), y = own_y();
  if (x >= in.width || y >= in.height) return;
  out[size_t(y) * in.width + x] =
      median_of([&](int i) { return in.at(x + i % SIDE - RADIUS, y + i / SIDE - RADIUS); });
}

// Each pixel is clamped and loaded once for the block, and not 25 times.
__global__ void shared_tile(float* out, Image in) {
  constexpr int ROWS = BLOCK_Y + 2 * RADIUS, COLUMNS = BLOCK_X + 2 * RADIUS;
  __shared__ float tile[ROWS][COLUMNS];
  for (unsigned i = threadIdx.y * BLOCK_X + threadIdx.x; i < ROWS * COLUMNS; i += BLOCK_X * BLOCK_Y)
    tile[i / COLUMNS][i % COLUMNS] = in.at(blockIdx.x * BLOCK_X + i % COLUMNS - RADIUS,
                                           blockIdx.y * BLOCK_Y + i / COLUMNS - RADIUS);
  __syncthreads();
  if (own_x() >= in.width || own_y() >= in.height) return;
  out[size_t(own_y()) * in.width + own_x()] =
      median_of([&](int i) { return tile[threadIdx.y + i / SIDE][threadIdx.x + i % SIDE]; });
}

static dim3 grid_for(Image in) {
  return dim3(divide_up(in.width, BLOCK_X), divide_up(in.height, BLOCK_Y));
}

// The one to copy. It takes up to half a million rows.
cudaError_t median_filter(float* out, Image in, cudaStream_t stream = 0) {
  if (in.width == 0 || in.height == 0) return cudaSuccess;
  shared_tile<<<grid_for(in), dim3(BLOCK_X, BLOCK_Y), 0, stream>>>(out, in);
  return cudaGetLastError();
}

struct Problem {
  int width, height;
  std::vector<float> host = random_floats(size_t(width) * height);
  Buffer<float> pixels{host}, out{host.size()};
  Image in{pixels, width, height};
  double tolerance = 0;

  explicit Problem(Size size) : width(size.x), height(size.y) {}
  void reset() { out.poison(); }
  double error() {
    return largest_error(out.download().data(), host.size(), [&](size_t at) {
      float window[COUNT];
      for (int i = 0; i < COUNT; i++)
        window[i] = Image{host.data(), width, height}.at(at % width + i % SIDE - RADIUS,
                                                         at / width + i / SIDE - RADIUS);
      std::nth_element(window, window + COUNT / 2, window + COUNT);
      return window[COUNT / 2];
    });
  }
  void launch(void (*kernel)(float*, Image)) {
    kernel<<<grid_for(in), dim3(BLOCK_X, BLOCK_Y)>>>(out, in);
  }
};

int main(int argc, char** argv) {
  return climb<Problem>(
      argc, argv, {512, 512},
      {{"local_array", [](Problem& p) { p.launch(local_array); }, "",
        "Sort each window in an array."},
       {"register_network", [](Problem& p) { p.launch(register_network); }, "local-memory",
        "Select with a fixed network of minima and maxima, which stays in registers."},
       {"shared_tile", [](Problem& p) { CHECK(median_filter(p.out, p.in)); }, "missed-reuse",
        "Load the block's pixels into shared memory once."}});
}

// Transposing a matrix: from one thread to the speed of a copy.
// `in` has `rows` rows of `columns` floats. The size is ROWSxCOLUMNS.
#include "recipe.cuh"

constexpr int TILE = 32, TILE_ROWS = 8, WIDE_TILE = 64;

__global__ void one_thread(float* out, const float* in, int rows, int columns) {
  for (size_t row = 0; row < rows; row++)
    for (size_t column = 0; column < columns; column++)
      out[column * rows + row] = in[row * columns + column];
}

__global__ void per_row(float* out, const float* in, int rows, int columns) {
  size_t row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  for (size_t column = 0; column < columns; column++)
    out[column * rows + row] = in[row * columns + column];
}

__global__ void per_element(float* out, const float* in, int rows, int columns) {
  size_t column = blockIdx.x * TILE + threadIdx.x, row = blockIdx.y * TILE + threadIdx.y;
  if (row < rows && column < columns) out[column * rows + row] = in[row * columns + column];
}

// A block reads its tile along the rows of `in`, and writes it along the rows of `out`.
__global__ void shared_tile(float* out, const float* in, int rows, int columns) {
  __shared__ float tile[TILE][TILE];
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x, y = threadIdx.y;
  if (top + y < rows && left + x < columns) tile[y][x] = in[size_t(top + y) * columns + left + x];
  __syncthreads();
  if (left + y < columns && top + x < rows) out[size_t(left + y) * rows + top + x] = tile[x][y];
}

// With one more float in each row, a column of the tile lies in 32 different banks.
__global__ void padded(float* out, const float* in, int rows, int columns) {
  __shared__ float tile[TILE][TILE + 1];
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x, y = threadIdx.y;
  if (top + y < rows && left + x < columns) tile[y][x] = in[size_t(top + y) * columns + left + x];
  __syncthreads();
  if (left + y < columns && top + x < rows) out[size_t(left + y) * rows + top + x] = tile[x][y];
}

// Each thread moves four elements, whose loads are in flight together, and an SM holds four times
// as many tiles.
__global__ void smaller_blocks(float* out, const float* in, int rows, int columns) {
  __shared__ float tile[TILE][TILE + 1];
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x;
#pragma unroll
  for (int step = 0; step < TILE; step += TILE_ROWS) {
    int y = threadIdx.y + step;
    tile[y][x] = in[size_t(min(top + y, rows - 1)) * columns + min(left + x, columns - 1)];
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < TILE; step += TILE_ROWS) {
    int y = threadIdx.y + step;
    if (left + y < columns && top + x < rows) out[size_t(left + y) * rows + top + x] = tile[x][y];
  }
}

// Each of 16 x 16 threads turns a 4 x 4 square in its registers. Padding would misalign the
// vectors, so the XOR spreads them over the banks instead. Both sizes are multiples of 4.
__global__ void vector(float4* out, const float4* in, int rows, int columns) {
  __shared__ float4 tile[WIDE_TILE][WIDE_TILE / 4];
  int left = blockIdx.x * WIDE_TILE, top = blockIdx.y * WIDE_TILE, x = threadIdx.x, y = threadIdx.y;
  if (top + 4 * y < rows && left + 4 * x < columns) {
    const float4* from = in + size_t(top + 4 * y) * (columns / 4) + left / 4 + x;
    float4 a = from[0], b = from[columns / 4], c = from[columns / 2], d = from[columns / 4 * 3];
    tile[4 * x + 0][y ^ x % 8] = {a.x, b.x, c.x, d.x};
    tile[4 * x + 1][y ^ x % 8] = {a.y, b.y, c.y, d.y};
    tile[4 * x + 2][y ^ x % 8] = {a.z, b.z, c.z, d.z};
    tile[4 * x + 3][y ^ x % 8] = {a.w, b.w, c.w, d.w};
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < WIDE_TILE; step += 16) {
    int row = y + step;
    if (left + row < columns && top + 4 * x < rows)
      out[size_t(left + row) * (rows / 4) + top / 4 + x] = tile[row][x ^ row / 4 % 8];
  }
}

static dim3 tiles(int rows, int columns, int side) {
  return dim3(divide_up(columns, side), divide_up(rows, side));
}

// The one to copy. It takes up to two million rows.
cudaError_t transpose(float* out, const float* in, int rows, int columns, cudaStream_t stream = 0) {
  if (rows == 0 || columns == 0) return cudaSuccess;
  if (rows % 4 == 0 && columns % 4 == 0 && (size_t(out) | size_t(in)) % sizeof(float4) == 0)
    vector<<<tiles(rows, columns, WIDE_TILE), dim3(16, 16), 0, stream>>>(
        (float4*)out, (const float4*)in, rows, columns);
  else
    smaller_blocks<<<tiles(rows, columns, TILE), dim3(TILE, TILE_ROWS), 0, stream>>>(out, in, rows,
                                                                                     columns);
  return cudaGetLastError();
}

struct Problem {
  int rows, columns;
  std::vector<float> host = random_floats(size_t(rows) * columns);
  Buffer<float> in{host}, out{host.size()};
  double tolerance = 0;

  explicit Problem(Size size) : rows(size.x), columns(size.y) {}
  void reset() { out.poison(); }
  double error() {
    return largest_error(out.download().data(), host.size(),
                         [&](size_t i) { return host[i % rows * columns + i / rows]; });
  }
  template <class Kernel>
  void launch(Kernel kernel, dim3 grid, dim3 block) {
    kernel<<<grid, block>>>(out.data, in.data, rows, columns);
  }
  dim3 grid() { return tiles(rows, columns, TILE); }
};

int main(int argc, char** argv) {
  return climb<Problem>(
      argc, argv, {1024, 1024},
      {{"one_thread", [](Problem& p) { p.launch(one_thread, 1, 1); }, "",
        "The CPU's two loops, in one thread."},
       {"per_row", [](Problem& p) { p.launch(per_row, divide_up(p.rows, 256), 256); }, "small-grid",
        "A thread for each row."},
       {"per_element", [](Problem& p) { p.launch(per_element, p.grid(), dim3(TILE, TILE)); },
        "small-grid", "A thread for each element, so that the GPU is full."},
       {"shared_tile", [](Problem& p) { p.launch(shared_tile, p.grid(), dim3(TILE, TILE)); },
        "uncoalesced-access",
        "Turn a tile in shared memory, so that both reads and writes run along rows."},
       {"padded", [](Problem& p) { p.launch(padded, p.grid(), dim3(TILE, TILE)); }, "bank-conflict",
        "Pad the tile's rows, so that its columns lie in different banks."},
       {"smaller_blocks",
        [](Problem& p) { p.launch(smaller_blocks, p.grid(), dim3(TILE, TILE_ROWS)); },
        "barrier-wait", "A quarter of the threads, each with four loads in flight."},
       {"vector", [](Problem& p) { CHECK(transpose(p.out, p.in, p.rows, p.columns)); },
        "narrow-access", "Move 16 bytes at a time."}});
}

// One step of the 3-D wave equation, eighth order in space, with zeros outside the box:
//   before = 2 now - before + laplacian(now)
// This is the top rung of wave.cu, which wave_mpi.cu uses too.
#pragma once

#include "recipe.cuh"

constexpr int RADIUS = 4, TILE_X = 32, TILE_Y = 16, MARCH = 32;

struct Box {
  int nx, ny, nz;
  int pitch;  // floats from one row to the next

  __host__ __device__ size_t plane() const { return size_t(pitch) * ny; }
  __host__ __device__ size_t index(int x, int y, int z) const {
    return z * plane() + y * pitch + x;
  }
  __host__ __device__ bool holds(int x, int y, int z) const {
    return unsigned(x) < nx && unsigned(y) < ny && unsigned(z) < nz;
  }
  __host__ __device__ float at(const float* field, int x, int y, int z) const {
    return holds(x, y, z) ? field[index(x, y, z)] : 0;
  }
};

// The second derivative's weights, times (speed dt / dx) squared.
__host__ __device__ constexpr float weight(int distance) {
  return 0.1f * (distance == 0   ? -3 * 205.0f / 72
                 : distance == 1 ? 8.0f / 5
                 : distance == 2 ? -1.0f / 5
                 : distance == 3 ? 8.0f / 315
                                 : -1.0f / 560);
}

// `now(dx, dy, dz)` gives a neighbour of the point.
#pragma nv_exec_check_disable
template <class Neighbour>
__host__ __device__ float stepped(float before, Neighbour now) {
  float sum = (2 + weight(0)) * now(0, 0, 0) - before;
  for (int d = 1; d <= RADIUS; d++)
    sum += weight(d) * (now(-d, 0, 0) + now(d, 0, 0) + now(0, -d, 0) + now(0, d, 0) +
                        now(0, 0, -d) + now(0, 0, d));
  return sum;
}

// A block's part of one plane, with the neighbours around it.
typedef float Tile[TILE_Y + 2 * RADIUS][TILE_X + 2 * RADIUS];

// The place in the tile's border that this thread fills; 384 of a block's 512 have one.
struct Border {
  int x, y;
  bool exists;
};

__device__ inline Border own_border() {
  int t = threadIdx.y * TILE_X + threadIdx.x, side = t - 2 * RADIUS * TILE_X;
  if (side < 0)
    return {t % TILE_X, t / TILE_X + (t / TILE_X < RADIUS ? -RADIUS : TILE_Y - RADIUS), true};
  int column = side % (2 * RADIUS), row = side / (2 * RADIUS);
  return {column + (column < RADIUS ? -RADIUS : TILE_X - RADIUS), row, row < TILE_Y};
}

// A thread walks up its column and keeps its nine values along z in registers, so each point is
// loaded once and not nine times. What the next plane needs is loaded a step ahead.
__global__ void __launch_bounds__(TILE_X* TILE_Y, 3)
    marching(float* __restrict__ before, const float* __restrict__ now, Box box, int z_first,
             int z_end) {
  __shared__ Tile tiles[2];
  int left = blockIdx.x * TILE_X, top = blockIdx.y * TILE_Y, x = left + threadIdx.x,
      y = top + threadIdx.y;
  int z = z_first + blockIdx.z * MARCH, end = min(z + MARCH, z_end);
  Border border = own_border();
  bool inside = box.holds(x, y, 0),
       bordered = border.exists && box.holds(left + border.x, top + border.y, 0);
  size_t own = box.index(x, y, z), other = box.index(left + border.x, top + border.y, z),
         plane = box.plane();

  float column[2 * RADIUS + 1];
  for (int i = 0; i <= 2 * RADIUS; i++) column[i] = box.at(now, x, y, z + i - RADIUS);
  float beside = bordered ? now[other] : 0, old = inside ? before[own] : 0;
#pragma unroll 2
  for (; z < end; z++, own += plane, other += plane) {
    Tile& tile = tiles[z & 1];
    tile[threadIdx.y + RADIUS][threadIdx.x + RADIUS] = column[RADIUS];
    if (border.exists) tile[border.y + RADIUS][border.x + RADIUS] = beside;
    float ahead = inside && z + RADIUS + 1 < box.nz ? now[own + (RADIUS + 1) * plane] : 0;
    float next_old = inside && z + 1 < end ? before[own + plane] : 0;
    beside = bordered && z + 1 < end ? now[other + plane] : 0;
    __syncthreads();
    float result = stepped(old, [&](int dx, int dy, int dz) {
      return dx || dy ? tile[threadIdx.y + RADIUS + dy][threadIdx.x + RADIUS + dx]
                      : column[RADIUS + dz];
    });
    if (inside) before[own] = result;
    for (int i = 0; i < 2 * RADIUS; i++) column[i] = column[i + 1];
    column[2 * RADIUS] = ahead;
    old = next_old;
  }
}

// The one to copy. It steps the planes from `z_first` up to `z_end`.
inline cudaError_t step_wave(float* before, const float* now, Box box, int z_first, int z_end,
                             cudaStream_t stream = 0) {
  if (box.nx == 0 || box.ny == 0 || z_end <= z_first) return cudaSuccess;
  dim3 grid(divide_up(box.nx, TILE_X), divide_up(box.ny, TILE_Y),
            divide_up(z_end - z_first, MARCH));
  marching<<<grid, dim3(TILE_X, TILE_Y), 0, stream>>>(before, now, box, z_first, z_end);
  return cudaGetLastError();
}

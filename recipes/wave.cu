// A step of the 3-D wave equation: from a test at every neighbour to marching in registers.
// The top rung is in wave.cuh. The size is NXxNYxNZ.
#include "wave.cuh"

// The points from `first` up to `end`.
struct Region {
  int3 first, end;

  __device__ bool own_point(int& x, int& y, int& z) const {
    x = first.x + blockIdx.x * TILE_X + threadIdx.x;
    y = first.y + blockIdx.y * blockDim.y + threadIdx.y;
    z = first.z + blockIdx.z;
    return x < end.x && y < end.y;
  }
};

__global__ void boundary_tests(float* before, const float* now, Box box, Region region) {
  int x, y, z;
  if (!region.own_point(x, y, z)) return;
  size_t i = box.index(x, y, z);
  before[i] = stepped(before[i],
                      [&](int dx, int dy, int dz) { return box.at(now, x + dx, y + dy, z + dz); });
}

// Most points have all their neighbours, and need no test.
__global__ void interior(float* before, const float* now, Box box, Region region) {
  int x, y, z;
  if (!region.own_point(x, y, z)) return;
  size_t i = box.index(x, y, z);
  ptrdiff_t plane = box.plane();
  before[i] = stepped(
      before[i], [&](int dx, int dy, int dz) { return now[i + dx + dy * box.pitch + dz * plane]; });
}

// The neighbours in x and y come from shared memory.
__global__ void tiled(float* before, const float* now, Box box, Region) {
  __shared__ Tile tile;
  int left = blockIdx.x * TILE_X, top = blockIdx.y * TILE_Y, x = left + threadIdx.x,
      y = top + threadIdx.y, z = blockIdx.z;
  Border border = own_border();
  tile[threadIdx.y + RADIUS][threadIdx.x + RADIUS] = box.at(now, x, y, z);
  if (border.exists)
    tile[border.y + RADIUS][border.x + RADIUS] = box.at(now, left + border.x, top + border.y, z);
  __syncthreads();
  if (!box.holds(x, y, z)) return;
  size_t i = box.index(x, y, z);
  before[i] = stepped(before[i], [&](int dx, int dy, int dz) {
    return dz ? box.at(now, x, y, z + dz)
              : tile[threadIdx.y + RADIUS + dy][threadIdx.x + RADIUS + dx];
  });
}

// Both layouts are views of the same two buffers, which hold random numbers all through.
struct Problem {
  Box packed, pitched, used = pitched;
  std::vector<float> host_now = random_floats(pitched.plane() * pitched.nz, 1);
  std::vector<float> host_before = random_floats(host_now.size(), 2);
  Buffer<float> now{host_now}, first_before{host_before}, before{host_now.size()};
  double tolerance = 1e-5;

  explicit Problem(Size size)
      : packed{size.x, size.y, size.z, size.x},
        pitched{size.x, size.y, size.z, divide_up(size.x, 32) * 32} {}
  void reset() {
    CHECK(cudaMemcpy(before, first_before, before.count * sizeof(float), cudaMemcpyDeviceToDevice));
  }
  double error() {
    return largest_error(before.download().data(), used.plane() * used.nz, [&](size_t i) {
      int x = i % used.pitch, y = i / used.pitch % used.ny, z = i / used.plane();
      auto neighbour = [&](int dx, int dy, int dz) {
        return used.at(host_now.data(), x + dx, y + dy, z + dz);
      };
      return x < used.nx ? stepped(host_before[i], neighbour) : host_before[i];
    });
  }
  void launch(void (*kernel)(float*, const float*, Box, Region), Box box, int3 first, int3 end,
              int rows = 8) {
    used = box;
    if (end.x <= first.x || end.y <= first.y || end.z <= first.z) return;
    dim3 grid(divide_up(end.x - first.x, TILE_X), divide_up(end.y - first.y, rows),
              end.z - first.z);
    kernel<<<grid, dim3(TILE_X, rows)>>>(before, now, box, {first, end});
  }
  int3 corner() { return {packed.nx, packed.ny, packed.nz}; }
  // The edge is six slabs. Those across x are whole warps wide.
  void split(Box box) {
    int3 low = {min(TILE_X, box.nx), min(RADIUS, box.ny), min(RADIUS, box.nz)};
    int3 high = {max(low.x, (box.nx - RADIUS) / TILE_X * TILE_X), max(low.y, box.ny - RADIUS),
                 max(low.z, box.nz - RADIUS)};
    launch(interior, box, low, high);
    launch(boundary_tests, box, {0, 0, 0}, {box.nx, box.ny, low.z});
    launch(boundary_tests, box, {0, 0, high.z}, corner());
    launch(boundary_tests, box, {0, 0, low.z}, {box.nx, low.y, high.z});
    launch(boundary_tests, box, {0, high.y, low.z}, {box.nx, box.ny, high.z});
    launch(boundary_tests, box, {0, low.y, low.z}, {low.x, high.y, high.z});
    launch(boundary_tests, box, {high.x, low.y, low.z}, {box.nx, high.y, high.z});
  }
};

int main(int argc, char** argv) {
  return climb<Problem>(
      argc, argv, {125, 128, 128},
      {{"boundary_tests", [](Problem& p) { p.launch(boundary_tests, p.packed, {}, p.corner()); },
        "", "A thread for each point, which tests each neighbour against the box."},
       {"interior_and_edge", [](Problem& p) { p.split(p.packed); }, "divergent-branch",
        "One kernel with no tests for the interior, and another for the edge."},
       {"pitched", [](Problem& p) { p.split(p.pitched); }, "uncoalesced-access",
        "Start every row at a multiple of 128 bytes."},
       {"tiled", [](Problem& p) { p.launch(tiled, p.pitched, {}, p.corner(), TILE_Y); },
        "missed-reuse", "Take the neighbours within a plane from a tile in shared memory."},
       {"marching",
        [](Problem& p) { CHECK(step_wave(p.before, p.now, p.used = p.pitched, 0, p.pitched.nz)); },
        "missed-reuse", "Walk each thread along z, with the neighbours there in registers."}});
}

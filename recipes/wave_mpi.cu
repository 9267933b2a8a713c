// The wave stencil over MPI ranks, with the exchange of halos hidden behind the interior.
//
//   mpirun -n RANKS ./wave_mpi [NXxNYxNZ] [STEPS] [--in-turn]
//
// Each rank has a slab of NZ planes, and RADIUS more on each side that its neighbours own. A step
// does the slab's two ends first; they travel while its middle is computed. With --in-turn they
// wait for it instead. The halos go through pinned memory, so MPI need not know CUDA.
#include <mpi.h>

#include "wave.cuh"

struct Slab {
  int rank, ranks;
  Box box;  // with the halos
  size_t halo = RADIUS * box.plane();
  Buffer<float> first{box.plane() * box.nz}, second{first.count};
  float *now = first, *before = second, *sent = nullptr, *received = nullptr;
  cudaStream_t ends, middle;

  Slab(int rank, int ranks, Box box) : rank(rank), ranks(ranks), box(box) {
    int least, greatest;
    CHECK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    CHECK(cudaStreamCreateWithPriority(&ends, cudaStreamDefault, greatest));
    CHECK(cudaStreamCreateWithPriority(&middle, cudaStreamDefault, least));
    CHECK(cudaMallocHost(&sent, 2 * halo * sizeof(float)));
    CHECK(cudaMallocHost(&received, 2 * halo * sizeof(float)));
    std::fill(received, received + 2 * halo, 0.0f);  // stays so at the ends of the whole box
  }
  ~Slab() {
    CHECK(cudaFreeHost(sent));
    CHECK(cudaFreeHost(received));
    CHECK(cudaStreamDestroy(ends));
    CHECK(cudaStreamDestroy(middle));
  }

  void copy_halo(float* to, const float* from) {
    CHECK(cudaMemcpyAsync(to, from, halo * sizeof(float), cudaMemcpyDefault, ends));
  }

  void exchange(float* field) {
    int below = rank > 0 ? rank - 1 : MPI_PROC_NULL,
        above = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    float* top = field + first.count - halo;
    copy_halo(sent, field + halo);
    copy_halo(sent + halo, top - halo);
    CHECK(cudaStreamSynchronize(ends));
    CHECK(MPI_Sendrecv(sent, halo, MPI_FLOAT, below, 0, received + halo, halo, MPI_FLOAT, above, 0,
                       MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK(MPI_Sendrecv(sent + halo, halo, MPI_FLOAT, above, 1, received, halo, MPI_FLOAT, below, 1,
                       MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    copy_halo(field, received);
    copy_halo(top, received + halo);
  }

  void step(bool overlapped) {
    int low = 2 * RADIUS, high = std::max(low, box.nz - 2 * RADIUS);
    CHECK(step_wave(before, now, box, RADIUS, low, ends));
    CHECK(step_wave(before, now, box, high, box.nz - RADIUS, ends));
    CHECK(step_wave(before, now, box, low, high, overlapped ? middle : ends));
    exchange(before);
    CHECK(cudaDeviceSynchronize());
    std::swap(now, before);
  }
};

// The field at rest, at a point of the whole box.
static float initial(int x, int y, int z) { return (x * 7 + y * 13 + z * 29) % 31 / 31.0f; }

// Steps a cube around one point on the CPU. Nothing outside it can reach the point in that time.
static float expected(Box whole, int x, int y, int z, int steps) {
  int reach = steps * RADIUS, side = 2 * reach + 1;
  Box cube{side, side, side, side};
  std::vector<float> now(cube.plane() * side), before;
  auto each_point = [&](int margin, auto visit) {
    for (int k = margin; k < side - margin; k++)
      for (int j = margin; j < side - margin; j++)
        for (int i = margin; i < side - margin; i++)
          if (whole.holds(x + i - reach, y + j - reach, z + k - reach)) visit(i, j, k);
  };
  each_point(0, [&](int i, int j, int k) {
    now[cube.index(i, j, k)] = initial(x + i - reach, y + j - reach, z + k - reach);
  });
  before = now;
  for (int step = 1; step <= steps; step++, now.swap(before))
    each_point(step * RADIUS, [&](int i, int j, int k) {
      float& point = before[cube.index(i, j, k)];
      point = stepped(
          point, [&](int dx, int dy, int dz) { return now[cube.index(i + dx, j + dy, k + dz)]; });
    });
  return now[cube.index(reach, reach, reach)];
}

static void fill(Slab& slab, Box whole, int z_offset) {
  std::vector<float> host(slab.first.count);
  for (int z = 0; z < slab.box.nz; z++)
    for (int y = 0; y < whole.ny; y++)
      for (int x = 0; x < whole.nx; x++)
        if (whole.holds(x, y, z + z_offset))
          host[slab.box.index(x, y, z)] = initial(x, y, z + z_offset);
  CHECK(cudaMemcpy(slab.now, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(slab.before, slab.now, host.size() * sizeof(float), cudaMemcpyDeviceToDevice));
}

// Checks a point in the slab's first, middle and last planes.
static bool is_right(Slab& slab, Box whole, int z_offset, int steps) {
  bool right = true;
  for (int z : {RADIUS, slab.box.nz / 2, slab.box.nz - RADIUS - 1}) {
    int x = z * 5 % whole.nx, y = z * 3 % whole.ny;
    float got;
    CHECK(cudaMemcpy(&got, slab.now + slab.box.index(x, y, z), sizeof got, cudaMemcpyDeviceToHost));
    right &= std::fabs(got - expected(whole, x, y, z + z_offset, steps)) < 1e-4f;
  }
  return right;
}

static bool simulate(int rank, int ranks, Size size, int steps, bool overlapped) {
  int devices, pitch = divide_up(size.x, 32) * 32, z_offset = rank * size.z - RADIUS;
  CHECK(cudaGetDeviceCount(&devices));
  CHECK(cudaSetDevice(rank % devices));
  Box whole{size.x, size.y, size.z * ranks, pitch};
  Slab slab(rank, ranks, {size.x, size.y, size.z + 2 * RADIUS, pitch});
  fill(slab, whole, z_offset);
  std::vector<double> seconds;
  for (int step = 0; step < steps; step++) {
    CHECK(MPI_Barrier(MPI_COMM_WORLD));
    double start = MPI_Wtime();
    slab.step(overlapped);
    seconds.push_back(MPI_Wtime() - start);
  }
  std::sort(seconds.begin(), seconds.end());
  bool right = is_right(slab, whole, z_offset, steps);
  std::printf("%s rank %d  %.2f us a step\n", right ? "PASS" : "FAIL", rank,
              1e6 * seconds[steps / 2]);
  return right;
}

int main(int argc, char** argv) {
  int rank, ranks, steps = 3;
  CHECK(MPI_Init(&argc, &argv));
  CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  CHECK(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
  bool in_turn = !std::strcmp(argv[argc - 1], "--in-turn");
  Size size{125, 128, 64};
  bool understood =
      (argc - in_turn < 2 || std::sscanf(argv[1], "%dx%dx%d", &size.x, &size.y, &size.z) == 3) &&
      (argc - in_turn < 3 || std::sscanf(argv[2], "%d", &steps) == 1) &&
      std::min({size.x, size.y, steps}) >= 1 && size.z >= RADIUS;
  if (!understood)
    std::fprintf(stderr, "usage: wave_mpi [NXxNYxNZ] [STEPS] [--in-turn], with NZ at least %d\n",
                 RADIUS);
  int status = !understood ? 2 : simulate(rank, ranks, size, steps, !in_turn) ? 0 : 1;
  CHECK(MPI_Finalize());
  return status;
}

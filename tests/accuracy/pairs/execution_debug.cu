// A kernel built for the debugger, and then as it should be.
// nvcc before: -G

#include "../cases.cuh"

__global__ void diffuse(float* out, const float* in, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  int at = y * width + x;
  out[at] = 0.25f * (in[at - 1] + in[at + 1] + in[at - width] + in[at + width]);
}

PAIR(built_for_debugging, "debug-build") {
  const int side = 2048;
  auto host = random_reals(side * side);
  Buffer<float> in(host), out(side * side);
  diffuse<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(out, in, side, side);
  auto got = out.download();
  for (size_t k : sample_of(side - 2)) {
    size_t at = (k + 1) * (side + 1);
    EXPECT(near(4 * got[at], host[at - 1] + host[at + 1] + host[at - side] + host[at + side]));
  }
}

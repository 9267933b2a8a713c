// The stencils beside a copy that moves as many bytes as a step must: 12 for each point.
#include "../../recipes/wave.cu"

static void device_copy(Problem& p) {
  size_t count = size_t(p.packed.nx) * p.packed.ny * p.packed.nz * 3 / 2;
  static Buffer<float>&from = *new Buffer<float>(random_floats(count)),
         &to = *new Buffer<float>(count);
  CHECK(cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDeviceToDevice));
}

static auto added = peers<Problem> = {{"device_copy", device_copy}};

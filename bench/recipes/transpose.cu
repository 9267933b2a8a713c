// The transposes beside a copy of the same bytes.
#include "../../recipes/transpose.cu"

static void device_copy(Problem& p) {
  CHECK(cudaMemcpyAsync(p.out, p.in, p.in.count * sizeof(float), cudaMemcpyDeviceToDevice));
}

static auto added = peers<Problem> = {{"device_copy", device_copy}};

// The reductions beside CUB's.
#include <cub/device/device_reduce.cuh>

#include "../../recipes/reduction.cu"

struct Square {
  __host__ __device__ float operator()(float value) const { return value * value; }
};

static void with_cub(Problem& p) {
  size_t room = p.partials.count * sizeof(float);
  CHECK(cub::DeviceReduce::TransformReduce(p.partials.data, room, p.values.data, p.total.data,
                                           int(p.host.size()), cuda::std::plus<float>(), Square(),
                                           0.0f));
}

static auto added = peers<Problem> = {{"cub", with_cub, "", "DeviceReduce::TransformReduce"}};

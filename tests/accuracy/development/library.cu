// CUB's algorithms, which NVIDIA has tuned: they must draw no warning.

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>

#include "../cases.cuh"

// Calls `algorithm` to learn how much scratch memory it needs, and again to run it.
template <class Algorithm>
static void with_scratch(Algorithm algorithm) {
  size_t bytes = 0;
  CHECK(algorithm(nullptr, bytes));
  Buffer<char> scratch(bytes);
  CHECK(algorithm(scratch.data, bytes));
}

TUNED(cub_sum) {
  const int n = 16 << 20;
  auto host = random_integers(n, 10);
  Buffer<int> in(host), out(1);
  with_scratch([&](void* scratch, size_t& bytes) {
    return cub::DeviceReduce::Sum(scratch, bytes, in.data, out.data, n);
  });
  EXPECT(out.download()[0] == std::accumulate(host.begin(), host.end(), 0));
}

TUNED(cub_scan) {
  const int n = 8 << 20;
  auto host = random_integers(n, 10);
  Buffer<int> in(host), out(n);
  with_scratch([&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, in.data, out.data, n);
  });
  EXPECT(out.download().back() == std::accumulate(host.begin(), host.end(), 0));
}

TUNED(cub_sort) {
  const int n = 2 << 20;
  Buffer<unsigned> in(random_integers<unsigned>(n, 1 << 16)), out(n);
  with_scratch([&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, in.data, out.data, n, 0, 16);
  });
  auto got = out.download();
  EXPECT(std::is_sorted(got.begin(), got.end()) && got.back() > 0);
}

// What every ladder shares: error checks, buffers, and a main program that runs, checks and times
// its rungs.
//
//   ./ladder [RUNG...] [SIZE] [--time]      SIZE is such as 1000 or 1000x777; all rungs by default
//   ./ladder --list
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call) check_status(call, #call, __FILE__, __LINE__)

// CUDA and its libraries all return 0 for success.
inline void check_status(int status, const char* call, const char* file, int line) {
  if (status == 0) return;
  std::fprintf(stderr, "%s:%d: %s failed with status %d\n", file, line, call, status);
  std::exit(2);
}

__host__ __device__ inline int divide_up(long long count, int unit) {
  return (count + unit - 1) / unit;
}
__host__ __device__ inline int clamp_to(int i, int count) {
  return i < 0 ? 0 : i < count ? i : count - 1;
}

// The same numbers in [0, 1) on every machine.
inline std::vector<float> random_floats(size_t count, unsigned seed = 1) {
  std::vector<float> values(count);
  for (float& value : values) value = ((seed = seed * 1664525u + 1013904223u) >> 8) / 16777216.0f;
  return values;
}

// Memory on the GPU.
template <class T>
struct Buffer {
  T* data = nullptr;
  size_t count;

  explicit Buffer(size_t count) : count(count) { CHECK(cudaMalloc(&data, count * sizeof(T))); }
  explicit Buffer(const std::vector<T>& host) : Buffer(host.size()) {
    // warpwise: allow(pageable-copy) it only sets up the test
    CHECK(cudaMemcpy(data, host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { CHECK(cudaFree(data)); }
  operator T*() const { return data; }

  std::vector<T> download() const {
    std::vector<T> host(count);
    // warpwise: allow(pageable-copy) it is only for the check
    CHECK(cudaMemcpy(host.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    return host;
  }
  // Makes every float a NaN, so that one which is never written fails the check.
  void poison() { CHECK(cudaMemset(data, 0xff, count * sizeof(T))); }
};

// The largest error of `got` against `expected(i)`, relative where that is over 1. A large result
// is sampled.
template <class Expected>
double largest_error(const float* got, size_t count, Expected expected) {
  const size_t step = count < 100000 ? 1 : count / 3001;
  double largest = 0;
  for (size_t i = (count - 1) % step; i < count; i += step) {
    double want = expected(i), error = std::fabs(got[i] - want) / std::max(1.0, std::fabs(want));
    largest = std::isnan(error) ? INFINITY : std::max(largest, error);
  }
  return largest;
}

struct Size {
  int x, y, z;
};

// A Problem is made from a Size, and has reset(), error() and a tolerance.
template <class Problem>
struct Rung {
  const char* name;
  void (*run)(Problem&);
  const char* answers;  // the rule of warpwise that asks for this idea
  const char* idea;
  const char* after = nullptr;  // the rung that it changes, unless that is the one before
};

template <class Problem>
std::vector<Rung<Problem>> peers;  // a benchmark's rivals, which run only when they are named

__global__ static void read_all(const float4* values, size_t count, float* never) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < count && values[i].x == 1) *never = 0;
}

// Prints the median time with cold caches, and the spread of the middle half of the runs.
template <class Run>
void print_time(Run run) {
  Buffer<float4> filler(size_t(1) << 24);
  CHECK(cudaMemset(filler, 0, filler.count * sizeof(float4)));
  cudaEvent_t start, stop;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  std::vector<float> ms;
  while (ms.size() < (!ms.empty() && ms[0] > 20 ? 3 : 21)) {
    read_all<<<filler.count / 256, 256>>>(filler, filler.count, &filler.data->y);
    CHECK(cudaEventRecord(start));
    run();
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    CHECK(cudaEventElapsedTime(&ms.emplace_back(), start, stop));
  }
  CHECK(cudaEventDestroy(start));
  CHECK(cudaEventDestroy(stop));
  std::sort(ms.begin(), ms.end());
  float median = ms[ms.size() / 2], spread = ms[ms.size() * 3 / 4] - ms[ms.size() / 4];
  std::printf("  %.2f us  spread %.1f%%", 1000 * median, 100 * spread / median);
}

template <class Problem>
bool run_rung(Problem& problem, const Rung<Problem>& rung, bool timed) {
  problem.reset();
  rung.run(problem);
  CHECK(cudaGetLastError());
  double error = problem.error();
  bool right = !rung.idea || error <= problem.tolerance;  // a peer with no idea computes nothing
  std::printf("%s %-18s error %.1e", right ? "PASS" : "FAIL", rung.name, error);
  if (timed) print_time([&] { rung.run(problem); });
  std::printf("\n");
  return right;
}

template <class Problem>
int climb(int argc, char** argv, Size size, std::vector<Rung<Problem>> rungs) {
  std::vector<Rung<Problem>> all = rungs, chosen;
  all.insert(all.end(), peers<Problem>.begin(), peers<Problem>.end());
  bool timed = false;
  for (char** word = argv + 1; word < argv + argc; word++) {
    auto named = std::find_if(all.begin(), all.end(),
                              [&](auto& rung) { return !std::strcmp(rung.name, *word); });
    if (named != all.end()) {
      chosen.push_back(*named);
    } else if (!std::strcmp(*word, "--time")) {
      timed = true;
    } else if (!std::strcmp(*word, "--list")) {
      const char* previous = "";
      for (auto& rung : rungs) {
        std::printf("%s\t%s\t%s\t%s\n", rung.name, rung.after ? rung.after : previous, rung.answers,
                    rung.idea);
        previous = rung.name;
      }
      return 0;
    } else {
      int given = std::sscanf(*word, "%dx%dx%d", &size.x, &size.y, &size.z);
      if (given < 2) size.y = size.x;
      if (given < 3) size.z = size.y;
      if (given < 1 || std::min({size.x, size.y, size.z}) < 1) {
        std::fprintf(stderr, "`%s` is neither a size nor a rung; --list names those\n", *word);
        return 2;
      }
    }
  }
  Problem problem(size);
  bool right = true;
  for (auto& rung : chosen.empty() ? rungs : chosen) right &= run_rung(problem, rung, timed);
  return right ? 0 : 1;
}

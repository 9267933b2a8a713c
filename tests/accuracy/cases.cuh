// What the measured programs share: how a case is declared, its data, and its self-check.
//
// A case is a small program of its own: it makes its data, uploads it, launches and checks.
//
//   CASE(spmv_csr) { ... }                     the time of each of its kernels is judged
//   TUNED(saxpy_float4) { ... }                the same, and it must draw no warning
//   PAIR(transpose, "bank-conflict") { ... }   `after` is false, then true: the gain is judged
//   HOST_PAIR(chunks, "no-overlap") { ... }    the same, by the wall clock
//
// The after side of a pair is what following the rule's first finding gives, and nothing more. It
// may launch other kernels, or the same one in another shape: a side's time is the sum of its
// kernels'. A host pair makes all its CUDA calls between start_clock() and stop_clock(), and does
// its own work on the host outside them. A line "// nvcc before: FLAGS" in a file gives flags for
// the before sides alone.
//
//   program                 runs every case once       program --list         names them
//   program NAME [after]    runs one, as is emulated   program --repeat N kernels|host [NAME...]
//
// Repeats are of the whole case, and each starts with an L2 that holds nothing of it. So every
// launch that is timed on a GPU meets the caches as the one launch in the emulator does.
#pragma once

#include <cuda_runtime.h>
#include <malloc.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

// ---- Checks ----

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define CHECK(call) expect((call) == cudaSuccess, #call, __FILE__, __LINE__)

// Tests `condition` at about 500 values of `i` below `count`, the first and last among them.
#define EXPECT_SAMPLED(i, count, condition) \
  for (size_t i : sample_of(count)) EXPECT(condition)

inline int failures = 0;

inline void expect(bool holds, const char* what, const char* file, int line) {
  if (!holds && failures++ == 0) std::printf("%s:%d: not true: %s\n", file, line, what);
}

inline bool near(double got, double want, double tolerance = 1e-3) {
  return std::fabs(got - want) <= tolerance * (1 + std::fabs(want));
}

// For arithmetic that a kernel does and its check repeats.
#define BOTH __host__ __device__ inline

// ---- Data ----

BOTH unsigned scramble(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}

inline std::vector<size_t> sample_of(size_t count) {
  std::vector<size_t> sample = {0, count - 1};
  for (unsigned i = 0; i < 500 && i < count; i++)
    sample.push_back(count <= 500 ? i : scramble(i + 1) % count);
  return sample;
}

template <class Element>
inline auto tabulate(size_t count, Element element) {
  std::vector<decltype(element(size_t{}))> values(count);
  for (size_t i = 0; i < count; i++) values[i] = element(i);
  return values;
}

// Uniform in [0, 1).
template <class T = float>
inline std::vector<T> random_reals(size_t count, unsigned seed = 1) {
  return tabulate(count, [=](size_t i) {
    return T(int(scramble(unsigned(i) + seed * 0x9e3779b9u) >> 8)) / T(1 << 24);
  });
}

// Uniform in [0, limit).
template <class T = int>
inline std::vector<T> random_integers(size_t count, unsigned limit, unsigned seed = 1) {
  return tabulate(count, [=](size_t i) {
    return T((unsigned long long)scramble(unsigned(i) + seed * 0x9e3779b9u) * limit >> 32);
  });
}

// Device memory, as zeros or as a copy of a vector. It converts to a pointer.
template <class T>
struct Buffer {
  T* data = nullptr;
  size_t count;

  explicit Buffer(size_t count) : count(count) {
    CHECK(cudaMalloc(&data, count * sizeof(T)));
    CHECK(cudaMemset(data, 0, count * sizeof(T)));
  }
  explicit Buffer(const std::vector<T>& host) : count(host.size()) {
    CHECK(cudaMalloc(&data, count * sizeof(T)));
    CHECK(cudaMemcpy(data, host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { CHECK(cudaFree(data)); }
  operator T*() const { return data; }

  std::vector<T> download() const {
    std::vector<T> host(count);
    CHECK(cudaMemcpy(host.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    return host;
  }
};

inline unsigned blocks_for(size_t count, unsigned block) { return (count + block - 1) / block; }
inline dim3 blocks_for(unsigned width, unsigned height, dim3 block) {
  return dim3(blocks_for(width, block.x), blocks_for(height, block.y));
}

// ---- Cases ----

inline std::chrono::steady_clock::time_point clock_started;
inline long long wall_ns = 0;

inline void start_clock() { clock_started = std::chrono::steady_clock::now(); }
inline void stop_clock() {
  wall_ns = std::chrono::nanoseconds(std::chrono::steady_clock::now() - clock_started).count();
}

struct Case {
  const char *name, *kind, *rule;
  void (*run)(bool after);
};
inline std::vector<Case> cases;

#define DECLARE_CASE(name, kind, rule)                                                     \
  static void case_##name(bool after);                                                     \
  static const bool has_##name = (cases.push_back({#name, kind, rule, case_##name}), true); \
  static void case_##name([[maybe_unused]] bool after)

#define CASE(name) DECLARE_CASE(name, "case", nullptr)
#define TUNED(name) DECLARE_CASE(name, "tuned", nullptr)
#define PAIR(name, rule) DECLARE_CASE(name, "pair", rule)
#define HOST_PAIR(name, rule) DECLARE_CASE(name, "host", rule)

// ---- Running them ----

// Fills L2 with clean lines of its own and keeps the clocks up. It also marks, in the list of
// timed kernels, where a run starts.
__global__ void between_cases(uint4* zeros, size_t count) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    if (zeros[i].x) zeros[i].y = 1;
}

inline bool run_side(const Case& each, bool after) {
  failures = 0;
  each.run(after);
  CHECK(cudaGetLastError());
  std::printf("%s %s %s %lld\n", failures ? "FAIL" : "PASS", each.name, after ? "after" : "before",
              wall_ns);
  return failures == 0;
}

inline bool repeat_case(const Case& each, int repeats) {
  static const Buffer<uint4>& filler = *new Buffer<uint4>(16 << 20);
  bool passed = true;
  for (int repeat = 0; repeat < repeats; repeat++)
    for (int after = 0; after < (each.rule ? 2 : 1); after++) {
      between_cases<<<2048, 256>>>(filler, filler.count);
      CHECK(cudaDeviceSynchronize());
      passed &= run_side(each, after);
    }
  return passed;
}

inline bool is_among(const char* word, char** words) {
  while (*words && std::strcmp(*words, word) != 0) words++;
  return *words;
}

// `choice` is "kernels" or "host", and then the names of the cases unless all are wanted.
inline bool repeat_cases(int repeats, char** choice) {
  const bool host = std::strcmp(choice[0], "host") == 0;
  if (!host) {  // Large vectors keep their pages from one repeat to the next.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
  }
  bool passed = true;
  for (const Case& each : cases)
    if (host == (std::strcmp(each.kind, "host") == 0) &&
        (!choice[1] || is_among(each.name, choice + 1)))
      passed &= repeat_case(each, repeats);
  return passed;
}

int main(int argc, char** argv) {
  if (argc > 3 && std::strcmp(argv[1], "--repeat") == 0)
    return !repeat_cases(std::atoi(argv[2]), argv + 3);
  bool passed = true, found = false;
  for (const Case& each : cases) {
    if (argc == 1)
      passed &= run_side(each, false) & (!each.rule || run_side(each, true));
    else if (std::strcmp(argv[1], "--list") == 0)
      std::printf("%s %s %s\n", each.name, each.kind, each.rule ? each.rule : "-");
    else if (std::strcmp(argv[1], each.name) == 0)
      passed = run_side(each, is_among("after", argv + 2));
    else
      continue;
    found = true;
  }
  if (!found) std::printf("FAIL: there is no such case\n");
  return !(found && passed);
}

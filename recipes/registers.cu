// A kernel that is a few registers over an occupancy cliff, and three ways down.
// Each thread first follows links through a table, which is all waiting and wants many warps. It
// then mixes a large state, which wants many registers. The size is the number of threads.
#include "recipe.cuh"

constexpr int BLOCK = 256, TABLE = 1 << 20, HOPS = 48, STATE = 30, ROUNDS = 3, CHAINS = 2;

// The lanes of a warp stay side by side, as the links join whole lines of the table.
__host__ __device__ inline unsigned follow(const unsigned* __restrict__ links, unsigned at) {
  for (int hop = 0; hop < HOPS; hop++) at = links[at];
  return at;
}

__host__ __device__ inline float mix(unsigned seed, int rounds) {
  float state[STATE], sum = 0;
  for (int i = 0; i < STATE; i++) state[i] = seed * (1.0f / TABLE / (i + 2));
  for (int round = 0; round < rounds; round++)
    for (int i = 0; i < STATE; i++)
      state[i] = state[(i + 7) % STATE] * state[(i + 19) % STATE] - state[i];
  for (int i = 0; i < STATE; i++) sum += state[i] * state[i];
  return sum;
}

__device__ void both(float* out, const unsigned* links, int count, int rounds) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < count) out[i] = mix(follow(links, i % TABLE), rounds);
}

__global__ void over_the_cliff(float* out, const unsigned* links, int count, int rounds) {
  both(out, links, count, rounds);
}

// Eight blocks on an SM leave 32 registers for each thread. What does not fit goes to local memory.
__global__ void __launch_bounds__(BLOCK, 8)
    capped(float* out, const unsigned* links, int count, int rounds) {
  both(out, links, count, rounds);
}

// From CUDA 13 on it can go to shared memory instead, as far as that is free.
__global__ void __launch_bounds__(BLOCK, 8)
    spilled_to_shared(float* out, const unsigned* links, int count, int rounds) {
  asm volatile(".pragma \"enable_smem_spilling\";");
  both(out, links, count, rounds);
}

// Each half gets what it wants, at the price of a trip through memory. The first now has registers
// to spare, and follows several chains at once.
__global__ void follow_links(unsigned* ends, const unsigned* __restrict__ links, int count) {
  int first = blockIdx.x * CHAINS * BLOCK + threadIdx.x;
  unsigned at[CHAINS];
  for (int k = 0; k < CHAINS; k++) at[k] = (first + k * BLOCK) % TABLE;
  for (int hop = 0; hop < HOPS; hop++)
    for (int k = 0; k < CHAINS; k++) at[k] = links[at[k]];
  for (int k = 0; k < CHAINS; k++)
    if (first + k * BLOCK < count) ends[first + k * BLOCK] = at[k];
}

__global__ void mix_states(float* out, const unsigned* ends, int count, int rounds) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < count) out[i] = mix(ends[i], rounds);
}

static std::vector<unsigned> scrambled_lines() {
  std::vector<unsigned> links(TABLE);
  for (unsigned i = 0; i < TABLE; i++)
    links[i] = (i / 32 * 1664525u + 1013904223u) * 32 % TABLE + i % 32;
  return links;
}

struct Problem {
  int count, blocks = divide_up(count, BLOCK);
  std::vector<unsigned> host = scrambled_lines();
  Buffer<unsigned> links{host}, ends{size_t(count)};
  Buffer<float> out{size_t(count)};
  double tolerance = 1e-4;

  explicit Problem(Size size) : count(size.x) {}
  void reset() { out.poison(); }
  double error() {
    return largest_error(out.download().data(), count,
                         [&](size_t i) { return mix(follow(host.data(), i % TABLE), ROUNDS); });
  }
  void launch(void (*kernel)(float*, const unsigned*, int, int)) {
    kernel<<<blocks, BLOCK>>>(out, links, count, ROUNDS);
  }
  void split() {
    follow_links<<<divide_up(blocks, CHAINS), BLOCK>>>(ends, links, count);
    mix_states<<<blocks, BLOCK>>>(out, ends, count, ROUNDS);
  }
};

int main(int argc, char** argv) {
  return climb<Problem>(
      argc, argv, {1 << 19},
      {{"over_the_cliff", [](Problem& p) { p.launch(over_the_cliff); }, "",
        "One kernel, with as many registers as ptxas likes."},
       {"capped", [](Problem& p) { p.launch(capped); }, "low-occupancy",
        "Cap the registers at the cliff, and spill the rest."},
       {"spilled_to_shared", [](Problem& p) { p.launch(spilled_to_shared); }, "register-spill",
        "Spill to shared memory, not to local."},
       {"split", [](Problem& p) { p.split(); }, "low-occupancy",
        "Make the part that needs the registers a kernel of its own.", "over_the_cliff"}});
}

// Taking data from the host through a kernel and back, batch after batch: from three steps in turn
// to all three at once. The size is the number of floats in a batch.
#include "recipe.cuh"

constexpr int BLOCK = 256, ROUNDS = 128, BATCHES = 4, STREAMS = 4, PIECES = 16;

__host__ __device__ inline float settled(float x) {
  for (int round = 0; round < ROUNDS; round++) x = x * 0.999f + 0.001f;
  return x;
}

__global__ void settle(float* out, const float* in, size_t count) {
  size_t i = blockIdx.x * size_t(BLOCK) + threadIdx.x;
  if (i < count) out[i] = settled(in[i]);
}

static void launch(float* out, const float* in, size_t count, cudaStream_t stream = 0) {
  settle<<<divide_up(count, BLOCK), BLOCK, 0, stream>>>(out, in, count);
  CHECK(cudaGetLastError());
}

// With pageable memory the driver copies through a pinned buffer of its own. With pinned memory the
// GPU reads and writes the program's.
static void in_turn(float* out, const float* in, float* on_gpu, size_t count) {
  CHECK(cudaMemcpy(on_gpu, in, count * sizeof(float), cudaMemcpyHostToDevice));
  launch(on_gpu, on_gpu, count);
  CHECK(cudaMemcpy(out, on_gpu, count * sizeof(float), cudaMemcpyDeviceToHost));
}

// The kernel reaches pinned memory over the bus, which suits data that it touches once.
static void zero_copy(float* out, const float* in, size_t count) {
  launch(out, in, count);
  CHECK(cudaDeviceSynchronize());
}

// Without the prefetches, each page would move when it was first touched, which is far slower.
static void managed(float* out, const float* in, size_t count) {
  cudaMemLocation gpu = {cudaMemLocationTypeDevice}, host = {cudaMemLocationTypeHost};
  CHECK(cudaGetDevice(&gpu.id));
  for (const float* buffer : {in, (const float*)out})
    CHECK(cudaMemPrefetchAsync(buffer, count * sizeof(float), gpu, 0));
  launch(out, in, count);
  for (const float* buffer : {in, (const float*)out})
    CHECK(cudaMemPrefetchAsync(buffer, count * sizeof(float), host, 0));
  CHECK(cudaDeviceSynchronize());
}

// The one to copy. One piece goes up while another is computed and a third comes down. `out` and
// `in` are pinned.
class Pipeline {
  cudaStream_t streams[STREAMS];

 public:
  Pipeline() {
    for (cudaStream_t& stream : streams) CHECK(cudaStreamCreate(&stream));
  }
  Pipeline(const Pipeline&) = delete;
  ~Pipeline() {
    for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
  }

  void run(float* out, const float* in, float* on_gpu, size_t count) {
    size_t piece = divide_up(count, PIECES * BLOCK) * size_t(BLOCK);
    for (size_t first = 0; first < count; first += piece) {
      size_t length = std::min(piece, count - first);
      cudaStream_t stream = streams[first / piece % STREAMS];
      CHECK(cudaMemcpyAsync(on_gpu + first, in + first, length * sizeof(float),
                            cudaMemcpyHostToDevice, stream));
      launch(on_gpu + first, on_gpu + first, length, stream);
      CHECK(cudaMemcpyAsync(out + first, on_gpu + first, length * sizeof(float),
                            cudaMemcpyDeviceToHost, stream));
    }
    for (cudaStream_t stream : streams) CHECK(cudaStreamSynchronize(stream));
  }
};

enum Memory { NONE, PAGEABLE, PINNED, MANAGED };

struct Problem {
  size_t count;
  std::vector<float> first_input = random_floats(count);
  Buffer<float> on_gpu{count};
  Pipeline pipeline;
  Memory memory = NONE;
  float *in = nullptr, *out = nullptr;
  double tolerance = 1e-5;

  explicit Problem(Size size) : count(size.x) {}
  ~Problem() { reset(); }

  void reset() {
    if (memory == PAGEABLE) std::free(in);
    if (memory == PINNED) CHECK(cudaFreeHost(in));
    if (memory == MANAGED) CHECK(cudaFree(in));
    memory = NONE;
  }
  double error() {
    return largest_error(out, count, [&](size_t i) { return settled(in[i]); });
  }

  // The buffers are made for a rung's first run, and kept for its later ones.
  void allocate(Memory wanted) {
    size_t bytes = 2 * count * sizeof(float);
    if (wanted == PAGEABLE) CHECK(!(in = (float*)std::malloc(bytes)));
    if (wanted == PINNED) CHECK(cudaMallocHost(&in, bytes));
    if (wanted == MANAGED) CHECK(cudaMallocManaged(&in, bytes));
    memory = wanted;
    out = std::copy(first_input.begin(), first_input.end(), in);
    std::fill(out, out + count, NAN);
  }
  // Each batch differs from the last.
  template <class Batch>
  void batches(Memory wanted, Batch batch) {
    if (memory != wanted) allocate(wanted);
    for (int i = 0; i < BATCHES; i++) {
      in[0] = i;
      batch();
    }
  }
};

int main(int argc, char** argv) {
  return climb<Problem>(
      argc, argv, {1 << 21},
      {{"pageable",
        [](Problem& p) { p.batches(PAGEABLE, [&] { in_turn(p.out, p.in, p.on_gpu, p.count); }); },
        "", "Copy up from malloc's memory, compute, and copy down."},
       {"pinned",
        [](Problem& p) { p.batches(PINNED, [&] { in_turn(p.out, p.in, p.on_gpu, p.count); }); },
        "pageable-copy", "Pin the host's buffers."},
       {"zero_copy",
        [](Problem& p) { p.batches(PINNED, [&] { zero_copy(p.out, p.in, p.count); }); },
        "no-overlap", "Let the kernel read and write the pinned buffers itself."},
       {"managed_prefetch",
        [](Problem& p) { p.batches(MANAGED, [&] { managed(p.out, p.in, p.count); }); },
        "pageable-copy", "Use managed buffers, and move them ahead of their use.", "pageable"},
       {"stream_pipeline",
        [](Problem& p) {
          p.batches(PINNED, [&] { p.pipeline.run(p.out, p.in, p.on_gpu, p.count); });
        },
        "no-overlap", "Cut the batch into pieces, whose copies and kernels overlap in streams.",
        "pinned"}});
}

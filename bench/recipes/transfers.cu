// The transfers beside perfect overlap: the two copies at once, with no kernel between them.
#include "../../recipes/transfers.cu"

static void copies_alone(Problem& p) {
  static Buffer<float>& other = *new Buffer<float>(p.first_input);
  static cudaStream_t up, down;
  if (!up) CHECK(cudaStreamCreate(&up) || cudaStreamCreate(&down));
  p.batches(PINNED, [&] {
    CHECK(cudaMemcpyAsync(p.on_gpu, p.in, p.count * sizeof(float), cudaMemcpyHostToDevice, up));
    CHECK(cudaMemcpyAsync(p.out, other, p.count * sizeof(float), cudaMemcpyDeviceToHost, down));
    CHECK(cudaDeviceSynchronize());
  });
}

static auto added = peers<Problem> = {{"copies_alone", copies_alone}};

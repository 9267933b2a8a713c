// Sliding a pattern along a signal: out[i] is the sum over j of signal[i + j] * pattern[j], with
// zeros past the signal's end. The size is SIGNALxPATTERN. Link with -lcufft.
#include <cufft.h>

#include "recipe.cuh"

constexpr int BLOCK = 256, EACH = 4, SPAN = BLOCK * EACH, PIECE = 64;

// The work grows with the pattern. A block takes it a piece at a time, and each thread makes four
// neighbouring sums, which share their loads.
__global__ void direct(float* out, const float* signal, int count, const float* pattern, int taps) {
  __shared__ __align__(16) float window[SPAN + PIECE], piece[PIECE];
  size_t start = blockIdx.x * size_t(SPAN);
  float sums[EACH] = {};
  for (int first = 0; first < taps; first += PIECE) {
    for (int i = threadIdx.x; i < SPAN + PIECE; i += BLOCK)
      window[i] = start + first + i < count ? signal[start + first + i] : 0;
    if (threadIdx.x < PIECE)
      piece[threadIdx.x] = first + threadIdx.x < taps ? pattern[first + threadIdx.x] : 0;
    __syncthreads();
    for (int j = 0; j < PIECE; j++)
      for (int k = 0; k < EACH; k++) sums[k] += window[threadIdx.x * EACH + k + j] * piece[j];
    __syncthreads();
  }
  for (int k = 0; k < EACH; k++)
    if (start + threadIdx.x * EACH + k < count) out[start + threadIdx.x * EACH + k] = sums[k];
}

// Two at a time; the buffers have room for an even number.
__global__ void times_conjugate(float4* signal, const float4* pattern, int pairs, float scale) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= pairs) return;
  float4 s = signal[i], p = pattern[i];
  signal[i] = {(s.x * p.x + s.y * p.y) * scale, (s.y * p.x - s.x * p.y) * scale,
               (s.z * p.z + s.w * p.w) * scale, (s.w * p.z - s.z * p.w) * scale};
}

// The one to copy. Its work does not depend on the pattern's length. Plans and buffers take far
// longer to make than to use, so they are made once, for all the signals of one size.
class Correlator {
  int count, taps, length = padded_length(count + taps - 1), pairs = length / 4 + 1;
  Buffer<float4> signal_spectrum{size_t(pairs)}, pattern_spectrum{size_t(pairs)};
  cufftHandle forward, inverse;

  // Long enough that the correlation does not wrap around, and with only small factors.
  static int padded_length(int least) {
    int unit = 4;
    while (unit * 16LL < least) unit *= 2;
    for (int times : {1, 2, 4, 6, 8, 9, 10, 12, 14})
      if (times * unit >= least) return times * unit;
    return 16 * unit;
  }

  void transform(float4* spectrum, const float* values, int length_given) {
    float* real = (float*)spectrum;
    CHECK(cudaMemcpyAsync(real, values, length_given * sizeof(float), cudaMemcpyDeviceToDevice));
    CHECK(cudaMemsetAsync(real + length_given, 0,
                          (4 * size_t(pairs) - length_given) * sizeof(float)));
    CHECK(cufftExecR2C(forward, real, (cufftComplex*)spectrum));
  }

 public:
  Correlator(int count, int taps) : count(count), taps(taps) {
    CHECK(cufftPlan1d(&forward, length, CUFFT_R2C, 1));
    CHECK(cufftPlan1d(&inverse, length, CUFFT_C2R, 1));
  }
  ~Correlator() {
    CHECK(cufftDestroy(forward));
    CHECK(cufftDestroy(inverse));
  }

  void correlate(float* out, const float* signal, const float* pattern) {
    transform(signal_spectrum, signal, count);
    transform(pattern_spectrum, pattern, taps);
    times_conjugate<<<divide_up(pairs, BLOCK), BLOCK>>>(signal_spectrum, pattern_spectrum, pairs,
                                                        1.0f / length);
    CHECK(cudaGetLastError());
    CHECK(cufftExecC2R(inverse, (cufftComplex*)signal_spectrum.data, (float*)signal_spectrum.data));
    CHECK(cudaMemcpyAsync(out, signal_spectrum, count * sizeof(float), cudaMemcpyDeviceToDevice));
  }
};

struct Problem {
  int count, taps;
  std::vector<float> host_signal = random_floats(count, 1), host_pattern = random_floats(taps, 2);
  Buffer<float> signal{host_signal}, pattern{host_pattern}, out{size_t(count)};
  Correlator correlator{count, taps};
  double tolerance = 1e-3;  // an FFT's error goes with its largest result, not with each

  explicit Problem(Size size) : count(size.x), taps(size.y) {}
  void reset() { out.poison(); }
  double error() {
    return largest_error(out.download().data(), count, [&](size_t i) {
      double sum = 0;
      for (size_t j = 0; j < taps && i + j < count; j++)
        sum += double(host_signal[i + j]) * host_pattern[j];
      return sum;
    });
  }
};

int main(int argc, char** argv) {
  return climb<Problem>(
      argc, argv, {1 << 18, 1024},
      {{"direct",
        [](Problem& p) {
          direct<<<divide_up(p.count, SPAN), BLOCK>>>(p.out, p.signal, p.count, p.pattern, p.taps);
        },
        "", "Multiply and add, from tiles in shared memory."},
       {"fft", [](Problem& p) { p.correlator.correlate(p.out, p.signal, p.pattern); }, "",
        "Multiply the two spectra, with cuFFT plans that are made once."}});
}

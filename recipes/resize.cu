// Enlarging a colour image by bilinear interpolation, to 2.5 times its width and height.
// A pixel is four bytes. The size is the WIDTHxHEIGHT of the source.
#include "recipe.cuh"

constexpr int BLOCK_X = 32, BLOCK_Y = 8, ROWS_EACH = 4;

struct Image {
  uchar4* pixels;
  int width, height;
  size_t pitch_bytes;  // as cudaMallocPitch gives it

  __host__ __device__ uchar4& at(int x, int y) const {
    return ((uchar4*)((char*)pixels + y * pitch_bytes))[x];
  }
};

__host__ __device__ inline float4 between(float4 a, float4 b, float t) {
  return {a.x + t * (b.x - a.x), a.y + t * (b.y - a.y), a.z + t * (b.z - a.z),
          a.w + t * (b.w - a.w)};
}

// The centres of the pixels are at halves, as they are in a texture.
__host__ __device__ inline float4 interpolated(Image in, float x, float y) {
  float left = floorf(x - 0.5f), top = floorf(y - 0.5f);
  auto pixel = [&](int dx, int dy) {
    uchar4 p = in.at(clamp_to(int(left) + dx, in.width), clamp_to(int(top) + dy, in.height));
    return float4{float(p.x), float(p.y), float(p.z), float(p.w)};
  };
  float across = x - 0.5f - left;
  return between(between(pixel(0, 0), pixel(1, 0), across),
                 between(pixel(0, 1), pixel(1, 1), across), y - 0.5f - top);
}

// Calls `colour(x, y)` at the source positions of this thread's pixels, for values up to `full`.
template <class Colour>
__device__ void fill(Image out, float2 step, float full, Colour colour) {
  int x = blockIdx.x * BLOCK_X + threadIdx.x;
#pragma unroll
  for (int i = 0; i < ROWS_EACH; i++) {
    int y = (blockIdx.y * ROWS_EACH + i) * BLOCK_Y + threadIdx.y;
    float4 c = colour((x + 0.5f) * step.x, (y + 0.5f) * step.y);
    // Adding 2^23 leaves the rounded value in a float's low bits, far faster than a conversion.
    auto byte = [&](float value) {
      return (unsigned char)__float_as_uint(fmaf(value, 255 / full, 8388608.0f));
    };
    if (x < out.width && y < out.height)
      out.at(x, y) = {byte(c.x), byte(c.y), byte(c.z), byte(c.w)};
  }
}

__global__ void by_hand(Image out, Image in, float2 step) {
  fill(out, step, 255, [&](float x, float y) { return interpolated(in, x, y); });
}

// The texture unit clamps, fetches, converts and blends. Its weights have only 8 bits.
__global__ void texture_object(Image out, cudaTextureObject_t in, float2 step) {
  fill(out, step, 1, [&](float x, float y) { return tex2D<float4>(in, x, y); });
}

static dim3 grid_for(Image out) {
  return dim3(divide_up(out.width, BLOCK_X), divide_up(out.height, BLOCK_Y * ROWS_EACH));
}
static float2 step_for(Image out, Image in) {
  return {float(in.width) / out.width, float(in.height) / out.height};
}

// The one to copy. The texture is a view of the image's own memory; its sides may be up to 65,000.
class Resizer {
  Image in;
  cudaTextureObject_t texture;

 public:
  explicit Resizer(Image in) : in(in) {
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    resource.res.pitch2D = {in.pixels, cudaCreateChannelDesc<uchar4>(), size_t(in.width),
                            size_t(in.height), in.pitch_bytes};
    cudaTextureDesc sampling = {{cudaAddressModeClamp, cudaAddressModeClamp},
                                cudaFilterModeLinear,
                                cudaReadModeNormalizedFloat};
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  }
  Resizer(const Resizer&) = delete;
  ~Resizer() { CHECK(cudaDestroyTextureObject(texture)); }

  cudaError_t resize_into(Image out, cudaStream_t stream = 0) {
    if (out.width == 0 || out.height == 0) return cudaSuccess;
    texture_object<<<grid_for(out), dim3(BLOCK_X, BLOCK_Y), 0, stream>>>(out, texture,
                                                                         step_for(out, in));
    return cudaGetLastError();
  }
};

static std::vector<uchar4> random_pixels(size_t count) {
  std::vector<float> values = random_floats(4 * count);
  std::vector<uchar4> pixels(count);
  for (size_t i = 0; i < values.size(); i++) (&pixels[i / 4].x)[i % 4] = 256 * values[i];
  return pixels;
}

// Its error is in levels of 255. Rounding alone makes it 0.5.
struct Problem {
  int width, height, pitch = divide_up(width, 128) * 128, out_width = width * 5 / 2,
                     out_height = height * 5 / 2;
  std::vector<uchar4> host = random_pixels(size_t(pitch) * height);
  Buffer<uchar4> source{host}, result{size_t(out_width) * out_height};
  Image in{source, width, height, pitch * sizeof(uchar4)},
      out{result, out_width, out_height, out_width * sizeof(uchar4)};
  Resizer resizer{in};
  double tolerance = 2;

  explicit Problem(Size size) : width(size.x), height(size.y) {}
  void reset() { result.poison(); }
  double error() {
    std::vector<uchar4> got = result.download();
    float2 step = step_for(out, in);
    double largest = 0;
    for (size_t i = 0; i < got.size(); i += got.size() / 100000 + 1) {
      float4 want = interpolated({host.data(), width, height, in.pitch_bytes},
                                 (i % out_width + 0.5f) * step.x, (i / out_width + 0.5f) * step.y);
      for (int c = 0; c < 4; c++)
        largest = std::max<double>(largest, std::fabs((&got[i].x)[c] - (&want.x)[c]));
    }
    return largest;
  }
};

int main(int argc, char** argv) {
  return climb<Problem>(argc, argv, {400, 400},
                        {{"by_hand",
                          [](Problem& p) {
                            by_hand<<<grid_for(p.out), dim3(BLOCK_X, BLOCK_Y)>>>(
                                p.out, p.in, step_for(p.out, p.in));
                          },
                          "", "Load four pixels, convert them and blend."},
                         {"texture_object", [](Problem& p) { CHECK(p.resizer.resize_into(p.out)); },
                          "memory-placement", "Let the texture unit do all three."}});
}

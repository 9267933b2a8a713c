// The blurs beside NPP's, whole and in two passes, and cuDNN's fastest.
#include <cudnn.h>

#include "../../recipes/convolution.cu"
#include "npp.cuh"

static void npp_square(Problem& p) {
  int step = p.width * sizeof(float);
  NppiSize size{p.width, p.height};
  CHECK(nppiFilterBorder_32f_C1R_Ctx(p.pixels, step, size, {0, 0}, p.out, step, size, p.weights,
                                     {TAPS, TAPS}, {RADIUS, RADIUS}, NPP_BORDER_REPLICATE,
                                     npp_context()));
}

static void npp_separable(Problem& p) {
  static Buffer<float>& across = *new Buffer<float>(p.host.size());
  static Buffer<float>& taps =
      *new Buffer<float>(std::vector<float>(p.taps.weights, p.taps.weights + TAPS));
  int step = p.width * sizeof(float);
  NppiSize size{p.width, p.height};
  CHECK(nppiFilterRowBorder_32f_C1R_Ctx(p.pixels, step, size, {0, 0}, across, step, size, taps,
                                        TAPS, RADIUS, NPP_BORDER_REPLICATE, npp_context()));
  CHECK(nppiFilterColumnBorder_32f_C1R_Ctx(across, step, size, {0, 0}, p.out, step, size, taps,
                                           TAPS, RADIUS, NPP_BORDER_REPLICATE, npp_context()));
}

// It pads with zeros, so its edge differs and its result is not checked.
struct Cudnn {
  cudnnHandle_t handle;
  cudnnTensorDescriptor_t image;
  cudnnFilterDescriptor_t filter;
  cudnnConvolutionDescriptor_t convolution;
  cudnnConvolutionFwdAlgoPerf_t best;
  void* room;

  explicit Cudnn(Problem& p) {
    int found;
    CHECK(cudnnCreate(&handle));
    CHECK(cudnnCreateTensorDescriptor(&image));
    CHECK(cudnnCreateFilterDescriptor(&filter));
    CHECK(cudnnCreateConvolutionDescriptor(&convolution));
    CHECK(cudnnSetTensor4dDescriptor(image, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, p.height,
                                     p.width));
    CHECK(
        cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, TAPS, TAPS));
    CHECK(cudnnSetConvolution2dDescriptor(convolution, RADIUS, RADIUS, 1, 1, 1, 1,
                                          CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    CHECK(cudnnFindConvolutionForwardAlgorithm(handle, image, filter, convolution, image, 1, &found,
                                               &best));
    CHECK(cudaMalloc(&room, best.memory + 1));
  }
};

static void with_cudnn(Problem& p) {
  static Cudnn c(p);
  const float one = 1, zero = 0;
  CHECK(cudnnConvolutionForward(c.handle, &one, c.image, p.pixels, c.filter, p.weights,
                                c.convolution, c.best.algo, c.room, c.best.memory, &zero, c.image,
                                p.out));
}

static auto added =
    peers<Problem> = {{"npp_square", npp_square, "", "nppiFilterBorder"},
                      {"npp_separable", npp_separable, "", "nppiFilterRowBorder and Column"},
                      {"cudnn", with_cudnn}};

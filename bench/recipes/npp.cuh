// What NPP must be told about the GPU, for the default stream.
#pragma once

#include <npp.h>

#include "../../recipes/recipe.cuh"

inline NppStreamContext npp_context() {
  static NppStreamContext context = [] {
    cudaDeviceProp gpu;
    CHECK(cudaGetDeviceProperties(&gpu, 0));
    return NppStreamContext{nullptr,
                            0,
                            gpu.multiProcessorCount,
                            gpu.maxThreadsPerMultiProcessor,
                            gpu.maxThreadsPerBlock,
                            gpu.sharedMemPerBlock,
                            gpu.major,
                            gpu.minor};
  }();
  return context;
}

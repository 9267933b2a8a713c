// A kernel of the program's own between calls of cuBLAS and cuFFT.

#include <cublas_v2.h>
#include <cufft.h>

#include <cstdio>

constexpr int N = 2048;

__global__ void fill_by_columns(float* matrix) {
  matrix[(blockIdx.x * blockDim.x + threadIdx.x) * N + blockIdx.y] = 1;  // strided
}

int main() {
  float *ones, *product, first = 0, one = 1, zero = 0;
  cublasHandle_t blas;
  cufftHandle plan;
  cudaMalloc(&ones, N * N * sizeof(float));
  cudaMalloc(&product, N * N * sizeof(float));
  fill_by_columns<<<dim3(N / 256, N), 256>>>(ones);
  cublasCreate(&blas);
  cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, ones, N, ones, N, &zero, product, N);
  cufftPlan1d(&plan, N / 2, CUFFT_C2C, N);
  cufftExecC2C(plan, (cufftComplex*)product, (cufftComplex*)product, CUFFT_FORWARD);
  cudaMemcpy(&first, product, sizeof first, cudaMemcpyDeviceToHost);
  puts(first == N * N / 2 ? "PASS" : "FAIL");
}

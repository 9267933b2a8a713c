// The products beside cuBLAS's, which by default uses no tensor cores for floats.
#include <cublas_v2.h>

#include "../../recipes/sgemm.cu"

static void with_cublas(Problem& p) {
  static cublasHandle_t handle;
  if (!handle) CHECK(cublasCreate(&handle));
  const float one = 1, zero = 0;
  CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, p.n, p.m, p.k, &one, p.b, p.n, p.a, p.k,
                    &zero, p.c, p.n));
}

static auto added = peers<Problem> = {{"cublas", with_cublas, "", "cublasSgemm"}};

"""A CuPy kernel that reads a matrix by columns, built with line information and without."""

import cupy

SIDE = 4096
SOURCE = """extern "C" __global__ void NAME(const float* source, float* target) {
  int row = blockIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  target[row * gridDim.y + column] = source[column * gridDim.y + row];
}"""

matrix = cupy.arange(SIDE * SIDE, dtype=cupy.float32).reshape(SIDE, SIDE)
result = cupy.empty_like(matrix)
for name, options in ("with_lines", ("-lineinfo",)), ("without_lines", ()):
    kernel = cupy.RawKernel(SOURCE.replace("NAME", name), name, options=options)
    kernel((SIDE // 256, SIDE), (256,), (matrix, result))
print("PASS" if (result.get() == matrix.get().T).all() else "FAIL")

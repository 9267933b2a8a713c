"""A Triton kernel that reads a matrix by columns."""

import torch
import triton
import triton.language as tl

SIDE = 4096


@triton.jit
def transposed(source, target, side, block: tl.constexpr):
    row = tl.program_id(1)
    columns = tl.program_id(0) * block + tl.arange(0, block)
    values = tl.load(source + columns * side + row)  # strided
    tl.store(target + row * side + columns, values)


matrix = torch.randn(SIDE, SIDE, device="cuda")
result = torch.empty_like(matrix)
transposed[(SIDE // 256, SIDE)](matrix, result, SIDE, 256)
print("PASS" if torch.equal(result, matrix.T) else "FAIL")

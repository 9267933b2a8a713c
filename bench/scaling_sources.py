"""Writes the programs of scaling.py whose cost lies in the size of their code."""

HEAD = "#define KERNEL(name) __global__ void name(const float *x, float *y, int n)\n"
INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;\n"


def launches(names: list[str]) -> str:
    return "".join(f"{name}<<<4, 128>>>(x, y, 1);\n" for name in names)


def main(body: str) -> str:
    return f"""int main() {{
float *x, *y;
cudaMalloc(&x, 1 << 24);
cudaMalloc(&y, 1 << 24);
cudaMemset(x, 0, 1 << 24);
cudaMemset(y, 0, 1 << 24);
{body}return cudaDeviceSynchronize() || cudaFree(x) || cudaFree(y);
}}
"""


def one_kernel(body: str) -> list[str]:
    return [f"{HEAD}KERNEL(large) {{\n{INDEX}{body}}}\n{main(launches(['large']))}"]


def small_kernel(k: int) -> str:
    """Its store is strided, so that it has a finding."""
    return f"KERNEL(k{k}) {{\n{INDEX}y[i * 32] = x[i] * {k + 2} + n;\n}}\n"


def kernels(count: int) -> list[str]:
    code = "".join(small_kernel(k) for k in range(count))
    return [HEAD + code + main(launches([f"k{k}" for k in range(count)]))]


def files(count: int) -> list[str]:
    units = [
        f"{HEAD}{small_kernel(k)}void f{k}(float *x, float *y) {{ {launches([f'k{k}'])} }}\n"
        for k in range(count)
    ]
    calls = "".join(f"void f{k}(float *, float *);\nf{k}(x, y);\n" for k in range(count))
    return [*units, main(calls)]


def unrolled(count: int) -> list[str]:
    steps = "".join(f"sum = sum * x[i + {k}] + {k};\n" for k in range(count))
    return one_kernel(f"float sum = 0;\n{steps}y[i] = sum;\n")


def stores(count: int) -> list[str]:
    """Each line is strided, and so part of a finding."""
    return one_kernel("".join(f"y[i * 4096 + {k}] = x[i * 33 + {k}] + n;\n" for k in range(count)))


def branches(count: int) -> list[str]:
    steps = "".join(f"if ((i + n) % {k + 2} == 0)\ny[i] += x[i + {k}];\n" for k in range(count))
    return one_kernel(steps)


def registers(count: int) -> list[str]:
    """All the values are live at once, across branches."""
    loads = "".join(f"float v{k} = x[i + {k}];\nif (v{k} > n)\ny[i] = {k};\n" for k in range(count))
    uses = "".join(f"sum = sum * v{k} + v{k};\n" for k in reversed(range(count)))
    return one_kernel(f"{loads}float sum = 0;\n{uses}y[i] = sum;\n")


def loops(count: int) -> list[str]:
    """Nests that are four deep."""
    loop = "#pragma unroll 1\nfor (int {0} = 0; {0} <= n; {0}++)\n"
    nest = "".join(loop.format(name) for name in "abcd")
    steps = "".join(
        f"{nest}sum += x[i + a + 2 * b + 3 * c + 5 * d + {k}];\n" for k in range(count // 4)
    )
    return one_kernel(f"float sum = 0;\n{steps}y[i] = sum;\n")


def carried(kilobytes: int) -> list[str]:
    """One small kernel runs, and about this much PTX does not."""
    unused = """template <int K> KERNEL(unused) {
float sum = K;
#pragma unroll
for (int k = 0; k < 100; k++)
sum = sum * x[threadIdx.x + k] + k;
y[threadIdx.x] = sum;
}
"""
    uses = "".join(f"if (!x) unused<{k}><<<1, 1>>>(x, y, 1);\n" for k in range(kilobytes // 10))
    return [HEAD + small_kernel(0) + unused + main(launches(["k0"]) + uses)]

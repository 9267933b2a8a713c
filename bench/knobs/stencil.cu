// The parametrised stencil of bench/tuning_knobs.py.
#define BX 16
#define BY 16
#define TX 1
#define TY 1

#include "host.cuh"
#include "stencil.cuh"

int main() {
    const int n = 4096;
    float *in = filled(n, 1), *out = filled(n, 2);
    for (int i = 0; i < 7; i++)
        stencil<<<dim3(n / (BX * TX), n / (BY * TY)), dim3(BX, BY)>>>(out, in, n);
    return finish(out, n);
}

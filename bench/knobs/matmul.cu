// The parametrised matrix product of bench/tuning_knobs.py.
#define BX 16
#define BY 16
#define TX 1
#define TY 1
#define DEPTH 16

#include "host.cuh"
#include "matmul.cuh"

int main() {
    const int n = 2048;
    float *a = filled(n, 1), *b = filled(n, 2), *c = filled(n, 3);
    for (int i = 0; i < 7; i++)
        matmul<<<dim3(n / (BX * TX), n / (BY * TY)), dim3(BX, BY)>>>(c, a, b, n);
    return finish(c, n);
}

// Prices of European options by the Black-Scholes formula, in managed memory.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define RATE 0.02
#define VOLATILITY 0.30

__device__ float cumulativeNormal(float d) {
    float k = 1.0 / (1.0 + 0.2316419 * fabs(d));
    float poly = k * (0.31938153 +
                      k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))));
    float tail = exp(-0.5 * d * d) / sqrt(2.0 * M_PI) * poly;
    return d > 0 ? 1.0 - tail : tail;
}

__global__ void price(float *call, float *put, float *spot, float *strike, float *years, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float s = spot[i], x = strike[i], t = years[i];
        float d1 = (log(s / x) + (RATE + 0.5 * VOLATILITY * VOLATILITY) * t) / (VOLATILITY * sqrt(t));
        float d2 = d1 - VOLATILITY * sqrt(t);
        float discount = exp(-RATE * t);
        call[i] = s * cumulativeNormal(d1) - x * discount * cumulativeNormal(d2);
        put[i] = x * discount * cumulativeNormal(-d2) - s * cumulativeNormal(-d1);
    }
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1000000;
    float *arrays[5];
    for (int k = 0; k < 5; k++)
        cudaMallocManaged(&arrays[k], n * sizeof(float));
    float *call = arrays[0], *put = arrays[1], *spot = arrays[2], *strike = arrays[3];
    float *years = arrays[4];
    for (int i = 0; i < n; i++) {
        spot[i] = 20 + rand() % 2000 / 100.0f;
        strike[i] = 20 + rand() % 2000 / 100.0f;
        years[i] = 0.25f + rand() % 500 / 100.0f;
    }
    cudaMemLocation device = {cudaMemLocationTypeDevice, 0};
    for (int k = 0; k < 5; k++)
        cudaMemPrefetchAsync(arrays[k], n * sizeof(float), device, 0);
    price<<<(n + 255) / 256, 256>>>(call, put, spot, strike, years, n);
    cudaDeviceSynchronize();

    int wrong = 0;
    for (int i = n - 1; i >= 0; i -= 101) {
        double root = VOLATILITY * sqrt(years[i]), bond = strike[i] * exp(-RATE * years[i]);
        double d1 = log(spot[i] / bond) / root + root / 2;
        double expected = (spot[i] * erfc(-d1 / sqrt(2.0)) - bond * erfc((root - d1) / sqrt(2.0))) / 2;
        wrong += fabs(call[i] - expected) > 1e-3 || fabs(call[i] - put[i] - spot[i] + bond) > 1e-3;
    }
    printf("%s\n", wrong ? "FAIL" : "PASS");
    for (int k = 0; k < 5; k++)
        cudaFree(arrays[k]);
    return wrong != 0;
}

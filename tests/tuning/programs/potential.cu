// The electrostatic potential of a molecule over a plane of grid points.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ATOMS 128

__constant__ float4 atoms[ATOMS];

__global__ void potential(float *map, int side, float spacing) {
    int point = blockIdx.x * blockDim.x + threadIdx.x;
    if (point >= side * side)
        return;
    float x = point % side * spacing, y = point / side * spacing, energy = 0;
    for (int a = 0; a < ATOMS; a++) {
        float dx = x - atoms[a].x, dy = y - atoms[a].y;
        energy += atoms[a].w / sqrtf(dx * dx + dy * dy + atoms[a].z * atoms[a].z);
    }
    map[point] = energy;
}

int main(int argc, char **argv) {
    int side = argc > 1 ? atoi(argv[1]) : 500, points = side * side;
    float4 molecule[ATOMS];
    for (int a = 0; a < ATOMS; a++)
        molecule[a] = make_float4(rand() % 500 / 10.0f, rand() % 500 / 10.0f, 1 + rand() % 50 / 10.0f,
                                  rand() % 100 / 100.0f);
    cudaMemcpyToSymbol(atoms, molecule, sizeof molecule);
    float *map = (float *)malloc(points * sizeof(float)), *d_map, spacing = 50.0f / side;
    cudaMalloc(&d_map, points * sizeof(float));
    potential<<<points / 64 + 1, 64>>>(d_map, side, spacing);
    cudaMemcpy(map, d_map, points * sizeof(float), cudaMemcpyDeviceToHost);

    int wrong = 0;
    for (int p = points - 1; p >= 0; p -= 211) {
        double energy = 0;
        for (int a = 0; a < ATOMS; a++)
            energy += molecule[a].w / hypot(hypot(p % side * spacing - molecule[a].x,
                                                  p / side * spacing - molecule[a].y), molecule[a].z);
        wrong += fabs(energy - map[p]) > 1e-4 * energy;
    }
    printf("%s\n", wrong ? "FAIL" : "PASS");
    free(map);
    return wrong != 0;
}

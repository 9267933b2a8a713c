// Ends a runner whose CUDA call failed.
#pragma once

#include <stdio.h>
#include <stdlib.h>

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(1);
    }
}

// What the small programs of the tuner's tests share: data to work on, and a way to read it back.
#pragma once

#include <stdio.h>
#include <stdlib.h>

// On the device: `count` numbers from `scale` to twice that.
static float *numbers(int count, float scale = 1) {
    float *host = (float *)malloc(count * sizeof(float)), *device;
    for (int i = 0; i < count; i++)
        host[i] = scale * (1 + rand() % 1000 / 1000.0f);
    cudaMalloc(&device, count * sizeof(float));
    cudaMemcpy(device, host, count * sizeof(float), cudaMemcpyHostToDevice);
    free(host);
    return device;
}

// Checks nothing, so that all that a test sees is the tuner's doing.
static int finish(const float *device, int count) {
    float *host = (float *)malloc(count * sizeof(float));
    cudaMemcpy(host, device, count * sizeof(float), cudaMemcpyDeviceToHost);
    free(host);
    puts("done");
    return 0;
}

// Blocks that are too small, over as many launches as its argument asks for.
#include "case.cuh"

#include "sizes.h"

__global__ void average(float *data, int n) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n)
		data[i] = 0.5f * data[i] + 0.25f;
}

int main(int count, char **arguments) {
	const int n = 1 << 18;
	float *data = numbers(n);
	fclose(fopen("written.txt", "w"));
	for (long left = count > 1 ? atol(arguments[1]) : 1; left; left--)
		average<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(data, n);
	return finish(data, n);
}

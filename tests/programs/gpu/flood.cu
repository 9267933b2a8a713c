// As many short launches as its argument says. It prints their seconds and its peak memory in KB.

#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void add_one(int* data) { data[threadIdx.x] += 1; }

int main(int, char** arguments) {
  int launches = atoi(arguments[1]), *data, sum = 0;
  cudaMalloc(&data, 32 * sizeof(int));
  cudaMemset(data, 0, 32 * sizeof(int));
  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < launches; i++) add_one<<<1, 32>>>(data);
  cudaMemcpy(&sum, data, sizeof sum, cudaMemcpyDeviceToHost);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%f %ld\n", seconds.count(), usage.ru_maxrss);
  return sum != launches;
}

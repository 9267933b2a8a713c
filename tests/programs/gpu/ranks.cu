// Each rank launches once more than the one before it.

#include <mpi.h>

#include <cstdio>

__global__ void add_one(int* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

int main(int count, char** arguments) {
  int rank, *data, own = 0, sum = 0;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  cudaMalloc(&data, 4 << 20);
  cudaMemset(data, 0, 4 << 20);
  for (int i = 0; i <= rank; i++) add_one<<<4096, 256>>>(data);
  cudaMemcpy(&own, data, sizeof own, cudaMemcpyDeviceToHost);
  MPI_Reduce(&own, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) puts(sum == 3 ? "PASS" : "FAIL");
  MPI_Finalize();
}

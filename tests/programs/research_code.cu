// Kernels as older research codes write them: macros, structures by value and helpers that
// allocate. "at: NAME" marks the lines that the report should name. The argument of `guard` is a
// bit for each line that goes past the end.

#include <cstdlib>
#include <string>

constexpr int N = 256;
#define AT(i, j) matrix[(i) * N + (j)]

struct Mesh {
  int cells;
  float width;
  float* state;
};

struct Table {
  float limits[24];
};

__global__ void advance(float* x, float* v, float* f, int n, int wrong) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n + (wrong & 1)) f[i] = 1;  // at: first
  if (i < n + (wrong >> 1 & 1)) v[i] = 2;  // at: second
  if (i < n + (wrong >> 2 & 1)) x[i] = 3;  // at: third
}

__global__ void two_mistakes(float* before, float* after, int n) {
  before[(int)threadIdx.x - 1] = 1;
  after[threadIdx.x + n] = 2;
}

__global__ void last_warp(float* out) {
  __shared__ volatile float sums[64];
  sums[threadIdx.x] = sums[threadIdx.x + 32] = threadIdx.x;
  __syncwarp();
  sums[threadIdx.x] += sums[threadIdx.x + 16];
  sums[threadIdx.x] += sums[threadIdx.x + 8];
  sums[threadIdx.x] += sums[threadIdx.x + 4];
  out[threadIdx.x] = sums[0];
}

__global__ void first_column(float* sums, const float* matrix) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  sums[i] += AT(i, 0);
}

__global__ void every_eighth(Mesh mesh) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < mesh.cells) mesh.state[8 * i] = i;
}

__global__ void scale(float* out, Mesh mesh) {
  float value = threadIdx.x;
  for (int step = 0; step < 200; step++) value = value / mesh.width + 1;
  out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__global__ void classify(int* out, Table table) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, bin = 0;
  while (i % 20 >= table.limits[bin]) bin++;
  out[i] = bin;
}

__global__ void bump(float* data) { data[threadIdx.x] += 1; }

__global__ void running_sum(float* data, int n) {
  if (blockIdx.x == 0 && threadIdx.x == 0)
    for (int k = 1; k < n; k++) data[k] += data[k - 1];
}

static float* zeros(int count) {
  float* data;
  cudaMalloc(&data, count * sizeof(float));  // at: helper
  cudaMemset(data, 0, count * sizeof(float));
  return data;
}

int main(int, char** arguments) {
  std::string name = arguments[1];
  float* x = zeros(1000);
  float* v = zeros(1000);
  float* f = zeros(1000);  // at: caller
  if (name == "guard") advance<<<4, 256>>>(x, v, f, 1000, atoi(arguments[2]));
  if (name == "others") {
    two_mistakes<<<1, 32>>>(x, v, 1000);
    last_warp<<<1, 32>>>(f);
  }
  if (name == "phases") {
    running_sum<<<16, 128>>>(x, 1000);
    bump<<<1, 32>>>(zeros(32));
    bump<<<1, 32>>>(zeros(32));
  }
  if (name == "names") {
    float* large = zeros(N * N);
    Table table;
    for (int i = 0; i < 24; i++) table.limits[i] = i;
    first_column<<<N / 64, 64>>>(x, large);
    every_eighth<<<32, 256>>>({N * N / 8, 1, large});
    scale<<<N, N>>>(large, {0, 3, nullptr});
    classify<<<16, 256>>>((int*)large, table);
  }
  for (int step = 0; name == "chains" && step < 200; step++) {
    bump<<<1, 32>>>(step < 100 ? x : v);
    cudaDeviceSynchronize();
  }
  return cudaDeviceSynchronize();
}

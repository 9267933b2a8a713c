// What only a real driver can show, one case for each argument. Each checks its own results.

#include <cooperative_groups.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cub/device/device_scan.cuh>
#include <thread>
#include <vector>

#define EXPECT(condition) ((condition) ? (void)0 : (printf("FAIL line %d\n", __LINE__), exit(1)))
#define CHECK(call) EXPECT((call) == cudaSuccess)

constexpr int N = 1 << 22;

__device__ int stride_setting = 1;
__managed__ int managed_step = 2;

__global__ void add_one(int* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
__global__ void in_graph(int* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
__global__ void add_step(int* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += managed_step; }
__global__ void by_variable(int* data) { data[threadIdx.x * stride_setting] = 1; }
__global__ void wild(int* data, size_t offset) { data[offset] = 1; }

__global__ void awaits_flag(const volatile int* flag) {
  while (!*flag) {
  }
}

__global__ void rotates(int* data) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, value = data[i];
  cooperative_groups::this_grid().sync();
  data[(i + blockDim.x) % (gridDim.x * blockDim.x)] = value + 1;
}

// Each stores only if it reads the texel that the host put there.
__global__ void through_array(int* out, cudaTextureObject_t image) {
  if (tex2D<float>(image, threadIdx.x, blockIdx.x) == blockIdx.x * 32 + threadIdx.x)
    out[blockIdx.x * 32 + threadIdx.x] = 1;
}

__global__ void through_line(int* out, cudaTextureObject_t line) {
  int i = blockIdx.x * 32 + threadIdx.x;
  if (tex1Dfetch<float>(line, i) == i) out[i] = 1;
}

__global__ void through_surface(int* out, cudaSurfaceObject_t image) {
  if (surf2Dread<float>(image, 4 * threadIdx.x, blockIdx.x) == blockIdx.x * 32 + threadIdx.x)
    out[blockIdx.x * 32 + threadIdx.x] = 1;
}

struct Shape {
  __device__ virtual int sides() { return 3; }
};

__global__ void makes_object(Shape* shape) { new (shape) Shape; }
__global__ void calls_object(Shape* shape, int* out) { *out = shape->sides(); }

static int* zeros() {
  int* data;
  CHECK(cudaMalloc(&data, N * sizeof(int)));
  CHECK(cudaMemset(data, 0, N * sizeof(int)));
  return data;
}

static int element(const int* data, int index) {
  int value;
  CHECK(cudaMemcpy(&value, data + index, sizeof value, cudaMemcpyDefault));
  return value;
}

static void graphs() {
  int* data = zeros();
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamCreate(&stream));
  add_one<<<N / 256, 256, 0, stream>>>(data);
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add_one<<<N / 256, 256, 0, stream>>>(data);
  in_graph<<<N / 256, 256, 0, stream>>>(data);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 5; i++) CHECK(cudaGraphLaunch(executable, stream));
  EXPECT(element(data, 7) == 11);
}

static void managed() {
  int* data;
  CHECK(cudaMallocManaged(&data, N * sizeof(int)));
  for (int round = 0; round < 3; round++) {
    for (int i = 0; i < N; i++) data[i] = i;
    add_step<<<N / 256, 256>>>(data);
    add_one<<<N / 256, 256>>>(data);
    CHECK(cudaDeviceSynchronize());
    EXPECT(data[N - 1] == N + 2);
  }
}

static void variables() {
  int *data = zeros(), stride = 8;
  CHECK(cudaMemcpyToSymbol(stride_setting, &stride, sizeof stride));
  by_variable<<<1, 32>>>(data);
  EXPECT(element(data, 8) == 1);
}

static void textures() {
  std::vector<float> texels(32 * 16);
  for (size_t i = 0; i < texels.size(); i++) texels[i] = i;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc image = {cudaResourceTypeArray}, line = {cudaResourceTypeLinear};
  cudaTextureDesc sampling = {};
  CHECK(cudaMallocArray(&image.res.array.array, &format, 32, 16, cudaArraySurfaceLoadStore));
  CHECK(cudaMemcpy2DToArray(image.res.array.array, 0, 0, texels.data(), 128, 128, 16,
                            cudaMemcpyHostToDevice));
  line.res.linear = {zeros(), format, 4 * texels.size()};
  CHECK(cudaMemcpy(line.res.linear.devPtr, texels.data(), 4 * texels.size(), cudaMemcpyDefault));
  unsigned long long objects[3];
  CHECK(cudaCreateTextureObject(&objects[0], &image, &sampling, nullptr));
  CHECK(cudaCreateTextureObject(&objects[1], &line, &sampling, nullptr));
  CHECK(cudaCreateSurfaceObject(&objects[2], &image));
  int* out = zeros();
  through_array<<<16, 32>>>(out, objects[0]);
  through_line<<<16, 32>>>(out, objects[1]);
  through_surface<<<16, 32>>>(out, objects[2]);
  EXPECT(element(out, 511) == 1);
}

static void waiting_blocks() {
  int *data = zeros(), *sums = zeros();
  void *arguments[] = {&data}, *scratch = zeros();
  size_t scratch_bytes = N;
  add_one<<<N / 256, 256>>>(data);
  CHECK(cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, data, sums, N));
  EXPECT(element(sums, N - 1) == N);
  CHECK(cudaLaunchCooperativeKernel((void*)rotates, 40, 256, arguments));
  EXPECT(element(data, 0) == 2);
}

// The first kernel waits for the host, which goes on only after it has launched the second.
static void waiting_streams() {
  int *flag, *data = zeros();
  cudaFuncAttributes loaded;
  CHECK(cudaFuncGetAttributes(&loaded, add_one));
  CHECK(cudaMallocHost(&flag, sizeof *flag));
  *flag = 0;
  awaits_flag<<<1, 1>>>(flag);
  add_one<<<1, 32>>>(data);
  *(volatile int*)flag = 1;
  EXPECT(element(data, 0) == 1);
}

static void objects() {
  int* data = zeros();
  makes_object<<<1, 1>>>((Shape*)(data + 64));
  calls_object<<<1, 1>>>((Shape*)(data + 64), data);
  EXPECT(element(data, 0) == 3);
}

static void fault() {
  wild<<<1, 1>>>(zeros(), 1ULL << 36);
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

static void refused() {
  add_one<<<1, 2000>>>(zeros());
  EXPECT(cudaGetLastError() != cudaSuccess);
}

static void timer() {
  int* data = zeros();
  cudaEvent_t start, stop;
  float milliseconds;
  cudaFuncAttributes loaded;
  CHECK(cudaFuncGetAttributes(&loaded, add_one));
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  CHECK(cudaDeviceSynchronize());
  nvtxRangePushA("timed");
  CHECK(cudaEventRecord(start));
  add_one<<<N / 256, 256>>>(data);
  CHECK(cudaEventRecord(stop));
  nvtxRangePop();
  CHECK(cudaEventSynchronize(stop));
  CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
  printf("%f ms\n", milliseconds);
}

static void threads() {
  std::vector<std::thread> all;
  for (int i = 0; i < 4; i++)
    all.emplace_back([] {
      int* data;
      CHECK(cudaMallocAsync(&data, 4096, cudaStreamPerThread));
      CHECK(cudaMemsetAsync(data, 0, 4096, cudaStreamPerThread));
      for (int k = 0; k < 250; k++) add_one<<<4, 256, 0, cudaStreamPerThread>>>(data);
      EXPECT(element(data, 1023) == 250);
    });
  for (std::thread& each : all) each.join();
}

static void reset() {
  for (int round = 1; round <= 2; round++) {
    int* data = zeros();
    add_one<<<round, 32>>>(data);
    EXPECT(element(data, 0) == 1);
    CHECK(cudaDeviceReset());
  }
}

static void children() {
  pid_t first = fork();
  int* data = zeros();
  add_one<<<1, 32>>>(data);
  EXPECT(element(data, 0) == 1);
  if (!first || !fork()) exit(0);
  for (int status; wait(&status) > 0;) EXPECT(status == 0);
}

int main(int, char** arguments) {
#define CASE(name) if (!strcmp(arguments[1], #name)) name()
  CASE(graphs);
  CASE(managed);
  CASE(variables);
  CASE(textures);
  CASE(waiting_blocks);
  CASE(waiting_streams);
  CASE(objects);
  CASE(fault);
  CASE(refused);
  CASE(timer);
  CASE(threads);
  CASE(reset);
  CASE(children);
  puts("PASS");
}

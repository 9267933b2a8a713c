// Fluids, fields and images.

#include <algorithm>
#include <numeric>

#include "../cases.cuh"

using Byte = unsigned char;

__device__ inline int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

// ---- Shallow water, by the Lax-Friedrichs scheme ----

BOTH float3 water_at(const float* h, const float* hu, const float* hv, int c, int n) {
  const int at[4] = {c + 1, c - 1, c + n, c - n};
  float3 next = {0, 0, 0};
  for (int k = 0; k < 4; k++) {
    float depth = h[at[k]] + 1, p = hu[at[k]], q = hv[at[k]], dt = k % 2 ? 0.05f : -0.05f;
    float speed = (k < 2 ? p : q) / depth, pressure = 4.9f * depth * depth;
    next.x += 0.25f * depth + dt * depth * speed;
    next.y += 0.25f * p + dt * (p * speed + (k < 2 ? pressure : 0));
    next.z += 0.25f * q + dt * (q * speed + (k < 2 ? 0 : pressure));
  }
  return next;
}

__global__ void shallow_step(float* h1, float* hu1, float* hv1, const float* h, const float* hu,
                             const float* hv, int n) {
  int x = thread_x() + 1, y = thread_y() + 1, c = y * n + x;
  if (x > n - 2 || y > n - 2) return;
  float3 next = water_at(h, hu, hv, c, n);
  h1[c] = next.x, hu1[c] = next.y, hv1[c] = next.z;
}

CASE(shallow_water) {
  const int n = 1802, c = 700 * n + 123;
  auto q = random_reals(n * n);
  Buffer<float> h(q), hu(q), hv(q), h1(n * n), hu1(n * n), hv1(n * n);
  shallow_step<<<blocks_for(n, n, dim3(16, 16)), dim3(16, 16)>>>(h1, hu1, hv1, h, hu, hv, n);
  EXPECT(near(hv1.download()[c], water_at(q.data(), q.data(), q.data(), c, n).z));
}

// ---- Red-black Gauss-Seidel, and the transfers of multigrid ----

__global__ void relax_colour(double* p, int n, int colour) {
  int x = thread_x(), y = thread_y(), c = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1 && (x + y) % 2 == colour)
    p[c] = (p[c - 1] + p[c + 1] + p[c - n] + p[c + n]) / 4;
}

CASE(red_black) {
  const int n = 1400, c = 600 * n + 77;
  Buffer<double> p(random_reals<double>(n * n));
  for (int sweep = 0; sweep < 6; sweep++)
    relax_colour<<<blocks_for(n, n, dim3(64, 4)), dim3(64, 4)>>>(p, n, sweep % 2);
  auto got = p.download();
  EXPECT(near(4 * got[c], got[c - 1] + got[c + 1] + got[c - n] + got[c + n]));
}

__global__ void restrict_grid(float* coarse, const float* fine, int m) {
  int x = thread_x(), y = thread_y(), n = 2 * m - 1;
  if (x < 1 || y < 1 || x >= m - 1 || y >= m - 1) return;
  const float* f = fine + 2 * y * n + 2 * x;
  coarse[y * m + x] = f[0] / 4 + (f[-1] + f[1] + f[-n] + f[n]) / 8 +
                      (f[-n - 1] + f[-n + 1] + f[n - 1] + f[n + 1]) / 16;
}

__global__ void prolong_grid(float* fine, const float* coarse, int m) {
  int x = thread_x(), y = thread_y(), n = 2 * m - 1;
  if (x >= n || y >= n) return;
  const float* c = coarse + y / 2 * m + x / 2;
  fine[y * n + x] += (c[0] + c[x % 2] + c[y % 2 * m] + c[y % 2 * m + x % 2]) / 4;
}

CASE(multigrid) {
  const int m = 1025, n = 2049;
  Buffer<float> fine(std::vector<float>(n * n, 3)), coarse(m * m);
  restrict_grid<<<blocks_for(m, m, dim3(16, 16)), dim3(16, 16)>>>(coarse, fine, m);
  prolong_grid<<<blocks_for(n, n, dim3(16, 16)), dim3(16, 16)>>>(fine, coarse, m);
  EXPECT(near(fine.download()[1001 * n + 501], 6));
}

// ---- Lattice Boltzmann, D3Q19, around obstacles ----

__constant__ int directions[19][3] = {{0, 0, 0},  {1, 0, 0},   {-1, 0, 0},  {0, 1, 0},   {0, -1, 0},
                                      {0, 0, 1},  {0, 0, -1},  {1, 1, 0},   {-1, -1, 0}, {1, -1, 0},
                                      {-1, 1, 0}, {1, 0, 1},   {-1, 0, -1}, {1, 0, -1},  {-1, 0, 1},
                                      {0, 1, 1},  {0, -1, -1}, {0, 1, -1},  {0, -1, 1}};

__global__ void collide_push(float* next, const float* f, const Byte* solid, int n) {
  int x = threadIdx.x, y = blockIdx.x, z = blockIdx.y, cells = n * n * n, c = (z * n + y) * n + x;
  float g[19], rho = 0, u[3] = {0, 0, 0};
  for (int k = 0; k < 19; k++) {
    rho += g[k] = f[k * cells + c];
    for (int d = 0; d < 3; d++) u[d] += g[k] * directions[k][d];
  }
  for (int d = 0; d < 3; d++) u[d] /= rho;
  for (int k = 0; k < 19; k++) {
    const int* e = directions[k];
    float eu = 3 * (e[0] * u[0] + e[1] * u[1] + e[2] * u[2]);
    float w = k == 0 ? 1.f / 3 : k < 7 ? 1.f / 18 : 1.f / 36;
    float rest =
        w * rho * (1 + eu + eu * eu / 2 - 1.5f * (u[0] * u[0] + u[1] * u[1] + u[2] * u[2]));
    int to = ((z + e[2] + n) % n * n + (y + e[1] + n) % n) * n + (x + e[0] + n) % n;
    next[k * cells + to] = solid[c] ? g[k == 0  ? 0
                                        : k % 2 ? k + 1
                                                : k - 1]
                                    : 1.5f * rest - g[k] / 2;
  }
}

CASE(lattice_3d) {
  const int n = 80, cells = n * n * n;
  auto f = random_reals(19 * cells);
  Buffer<float> in(f), out(f.size());
  Buffer<Byte> solid(tabulate(cells, [](unsigned c) { return Byte(scramble(c / 8) % 10 == 0); }));
  collide_push<<<dim3(n, n), n>>>(out, in, solid, n);
  auto got = out.download();
  EXPECT(
      near(std::accumulate(got.begin(), got.end(), 0.0), std::accumulate(f.begin(), f.end(), 0.0)));
}

// ---- Finite volumes on a mesh of tetrahedra ----

BOTH float residual_of(const float* q, const int* around, const float* normals, int i, int n) {
  float sum = 0;
  for (int face = 0; face < 4; face++) {
    int j = around[4 * i + face];
    const float* normal = normals + (4 * i + face) * 3;
    float area = sqrtf(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]);
    if (j < 0) {
      sum -= area * q[i];
      continue;
    }
    float flow = 0;
    for (int d = 0; d < 3; d++) flow += normal[d] * (q[(d + 1) * n + i] + q[(d + 1) * n + j]);
    sum += flow * (flow > 0 ? q[i] : q[j]) + area * (q[4 * n + j] - q[4 * n + i]);
  }
  return sum;
}

__global__ void residuals(float* out, const float* q, const int* around, const float* normals,
                          int n) {
  int i = thread_x();
  if (i < n) out[i] = residual_of(q, around, normals, i, n);
}

CASE(unstructured_flux) {
  const int n = 400000;
  auto q = random_reals(5 * n), normals = random_reals(12 * n, 2);
  auto around = tabulate(4 * n, [](unsigned k) {
    return scramble(~k) % 50 ? int((k / 4 + scramble(k) % 3000) % n) : -1;
  });
  Buffer<float> state(q), faces(normals), out(n);
  Buffer<int> links(around);
  residuals<<<blocks_for(n, 192), 192>>>(out, state, links, faces, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], residual_of(q.data(), around.data(), normals.data(), i, n)));
}

// ---- Reaction and diffusion, through a tile ----

__global__ void gray_scott(float2* next, const float2* now, int n) {
  __shared__ float2 tile[18][34];
  int x = thread_x(), y = thread_y(), i = threadIdx.x + 1, j = threadIdx.y + 1;
  tile[j][i] = now[y * n + x];
  if (i == 1) tile[j][0] = now[y * n + (x + n - 1) % n];
  if (i == 32) tile[j][33] = now[y * n + (x + 1) % n];
  if (j == 1) tile[0][i] = now[(y + n - 1) % n * n + x];
  if (j == 16) tile[17][i] = now[(y + 1) % n * n + x];
  __syncthreads();
  float u = tile[j][i].x, v = tile[j][i].y;
  float du = tile[j][i - 1].x + tile[j][i + 1].x + tile[j - 1][i].x + tile[j + 1][i].x - 4 * u;
  float dv = tile[j][i - 1].y + tile[j][i + 1].y + tile[j - 1][i].y + tile[j + 1][i].y - 4 * v;
  next[y * n + x] = {float(u + 0.2 * du - u * v * v + 0.04 * (1 - u)),
                     float(v + 0.1 * dv + u * v * v - 0.1 * v)};
}

CASE(reaction_diffusion) {
  const int n = 1024;
  Buffer<float2> a(std::vector<float2>(n * n, {1, 0})), b(n * n);
  for (int step = 0; step < 2; step++) {
    gray_scott<<<dim3(n / 32, n / 16), dim3(32, 16)>>>(b, a, n);
    gray_scott<<<dim3(n / 32, n / 16), dim3(32, 16)>>>(a, b, n);
  }
  auto got = b.download();
  EXPECT_SAMPLED(i, n * n, got[i].x == 1 && got[i].y == 0);
}

// ---- Spins on a checkerboard ----

__global__ void metropolis(signed char* spins, int n, int colour, float beta) {
  int y = thread_y(), x = 2 * thread_x() + (y + colour) % 2, c = y * n + x;
  int field = spins[y * n + (x + 1) % n] + spins[y * n + (x + n - 1) % n] +
              spins[(y + 1) % n * n + x] + spins[(y + n - 1) % n * n + x];
  if (scramble(c) / 4294967296.0f < expf(-2 * beta * field * spins[c])) spins[c] = -spins[c];
}

CASE(ising) {
  const int n = 2048;
  Buffer<signed char> spins(std::vector<signed char>(n * n, 1));
  for (int colour = 0; colour < 2; colour++)
    metropolis<<<dim3(n / 64, n / 8), dim3(32, 8)>>>(spins, n, colour, 0.3f);
  auto got = spins.download();
  const int flipped = std::count(got.begin(), got.end(), -1);
  EXPECT(flipped > n * n / 12 && flipped < n * n / 4);
}

// ---- Images ----

BOTH float blurred(const float* line, int at, int length, int step, const float* taps, int radius) {
  float sum = 0;
  for (int k = -radius; k <= radius; k++)
    if (at + k >= 0 && at + k < length) sum += taps[k + radius] * line[(at + k) * step];
  return sum;
}

__global__ void blur_across(float* out, const float* in, const float* taps, int radius, int w,
                            int h) {
  int x = thread_x(), y = thread_y();
  if (x < w && y < h) out[y * w + x] = blurred(in + y * w, x, w, 1, taps, radius);
}

__global__ void blur_down(float* out, const float* in, const float* taps, int radius, int w,
                          int h) {
  int x = thread_x(), y = thread_y();
  if (x < w && y < h) out[y * w + x] = blurred(in + x, y, h, w, taps, radius);
}

CASE(separable_blur) {
  const int w = 1920, h = 1080;
  auto weights = random_reals(15, 2);
  Buffer<float> image(random_reals(w * h)), half(w * h), taps(weights);
  const dim3 block(32, 16);
  blur_across<<<blocks_for(w, h, block), block>>>(half, image, taps, 7, w, h);
  blur_down<<<blocks_for(w, h, block), block>>>(image, half, taps, 7, w, h);
  auto across = half.download(), got = image.download();
  EXPECT_SAMPLED(
      i, w * h,
      got[i] > 0 && near(got[i], blurred(&across[i % w], i / w, h, w, weights.data(), 7)));
}

__global__ void sum_along_rows(unsigned* sums, const Byte* image, int w, int h) {
  int y = thread_x();
  if (y >= h) return;
  unsigned sum = 0;
  for (int x = 0; x < w; x++) sums[y * w + x] = sum += image[y * w + x];
}

__global__ void sum_down_columns(unsigned* sums, int w, int h) {
  int x = thread_x();
  if (x >= w) return;
  for (int y = 1; y < h; y++) sums[y * w + x] += sums[(y - 1) * w + x];
}

CASE(integral_image) {
  const int w = 640, h = 480;
  auto pixels = random_integers<Byte>(w * h, 256);
  Buffer<Byte> image(pixels);
  Buffer<unsigned> sums(w * h);
  sum_along_rows<<<blocks_for(h, 64), 64>>>(sums, image, w, h);
  sum_down_columns<<<blocks_for(w, 64), 64>>>(sums, w, h);
  EXPECT(sums.download().back() == std::accumulate(pixels.begin(), pixels.end(), 0u));
}

BOTH uchar4 demosaiced(const unsigned short* p, int x, int y, int w) {
  p += y * w + x;
  int own = p[0], across = (p[-1] + p[1]) / 2, down = (p[-w] + p[w]) / 2, r, g, b;
  if (x % 2 == y % 2) {
    int corners = (p[-w - 1] + p[-w + 1] + p[w - 1] + p[w + 1]) / 4;
    g = (across + down) / 2, r = y % 2 ? corners : own, b = y % 2 ? own : corners;
  } else {
    g = own, r = y % 2 ? down : across, b = y % 2 ? across : down;
  }
  return {Byte(r >> 4), Byte(g >> 4), Byte(b >> 4), 255};
}

__global__ void demosaic(uchar4* out, const unsigned short* raw, int w, int h) {
  int x = thread_x(), y = thread_y();
  if (x > 0 && y > 0 && x < w - 1 && y < h - 1) out[y * w + x] = demosaiced(raw, x, y, w);
}

CASE(bayer) {
  const int w = 4000, h = 2000;
  auto samples = random_integers<unsigned short>(w * h, 4096);
  Buffer<unsigned short> raw(samples);
  Buffer<uchar4> out(w * h);
  demosaic<<<blocks_for(w, h, dim3(32, 8)), dim3(32, 8)>>>(out, raw, w, h);
  auto got = out.download();
  EXPECT_SAMPLED(x, w - 2, got[9 * w + x + 1].x == demosaiced(samples.data(), x + 1, 9, w).x);
}

// A block of threads tries 256 shifts of one 16 x 16 patch.
__global__ void match_patches(int* best, const Byte* frame, const Byte* previous, int w) {
  __shared__ int least;
  if (threadIdx.x == 0 && threadIdx.y == 0) least = 1 << 30;
  __syncthreads();
  int corner = blockIdx.y * 16 * w + blockIdx.x * 16, shift = threadIdx.y * w + threadIdx.x,
      sum = 0;
  for (int y = 0; y < 16; y++)
    for (int x = 0; x < 16; x++)
      sum += abs(frame[corner + y * w + x] - previous[corner + shift + y * w + x]);
  atomicMin(&least, sum << 8 | threadIdx.y << 4 | threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0 && threadIdx.y == 0) best[blockIdx.y * gridDim.x + blockIdx.x] = least & 255;
}

CASE(motion_search) {
  const int w = 656, h = 496;
  auto pixels = random_integers<Byte>(w * (h + 4), 256);
  Buffer<Byte> previous(pixels), frame(std::vector<Byte>(pixels.begin() + 3 * w + 5, pixels.end()));
  Buffer<int> best(40 * 30);
  match_patches<<<dim3(40, 30), dim3(16, 16)>>>(best, frame, previous, w);
  for (int shift : best.download()) EXPECT(shift == 0x35);
}

__global__ void vote_for_lines(int* votes, const Byte* edges, int w, int h, int reach) {
  int x = thread_x(), y = thread_y();
  if (x >= w || y >= h || !edges[y * w + x]) return;
  for (int degrees = 0; degrees < 180; degrees += 2) {
    float angle = degrees * 0.0174533f;
    int distance = __float2int_rn(x * __cosf(angle) + y * __sinf(angle));
    atomicAdd(&votes[degrees / 2 * 2 * reach + reach + distance], 1);
  }
}

CASE(hough_lines) {
  const int w = 800, h = 600, reach = 1024;
  auto marks = tabulate(w * h, [](unsigned i) { return Byte(scramble(i / 4) % 25 == 0); });
  Buffer<Byte> edges(marks);
  Buffer<int> votes(90 * 2 * reach);
  vote_for_lines<<<blocks_for(w, h, dim3(16, 16)), dim3(16, 16)>>>(votes, edges, w, h, reach);
  auto got = votes.download();
  EXPECT(std::accumulate(got.begin(), got.end(), 0) ==
         90 * std::count(marks.begin(), marks.end(), 1));
}

BOTH float projected(const float* sinogram, const float2* views, int count, int x, int y, int n) {
  float sum = 0;
  for (int v = 0; v < count; v++) {
    float t = (x - n / 2) * views[v].x + (y - n / 2) * views[v].y + n;
    int bin = (int)t;
    const float* row = sinogram + v * 2 * n;
    sum += row[bin] + (t - bin) * (row[bin + 1] - row[bin]);
  }
  return sum;
}

__global__ void back_project(float* image, const float* sinogram, const float2* views, int count,
                             int n) {
  int x = thread_x(), y = thread_y();
  image[y * n + x] = projected(sinogram, views, count, x, y, n);
}

CASE(tomography) {
  const int n = 512, count = 180;
  auto rays = random_reals(count * 2 * n);
  auto angles = tabulate(count, [](int v) { return float2{cosf(v / 57.3f), sinf(v / 57.3f)}; });
  Buffer<float> sinogram(rays), image(n * n);
  Buffer<float2> views(angles);
  back_project<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(image, sinogram, views, count, n);
  auto got = image.download();
  EXPECT_SAMPLED(i, n * n,
                 near(got[i], projected(rays.data(), angles.data(), count, i % n, i / n, n)));
}

__global__ void cosine_blocks(short* out, const Byte* image, const float* basis, int w) {
  __shared__ float pixels[8][8], rows[8][8];
  int u = threadIdx.x, v = threadIdx.y, c = thread_y() * w + thread_x();
  pixels[v][u] = image[c] - 128;
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 8; k++) sum += pixels[v][k] * basis[u * 8 + k];
  rows[v][u] = sum;
  __syncthreads();
  sum = 0;
  for (int k = 0; k < 8; k++) sum += rows[k][u] * basis[v * 8 + k];
  out[c] = (short)roundf(sum / (16 + u + v));
}

CASE(jpeg_transform) {
  const int w = 2048, h = 1536;
  Buffer<Byte> image(tabulate(w * h, [](int i) { return Byte(128 + i / w / 8 % 32 + i % 2 * 2); }));
  Buffer<float> basis(tabulate(64, [](int i) { return cosf(i / 8 * (i % 8 + 0.5f) * 0.392699f); }));
  Buffer<short> out(w * h);
  cosine_blocks<<<dim3(w / 8, h / 8), dim3(8, 8)>>>(out, image, basis, w);
  EXPECT(out.download()[80 * w + 16] == 4 * 11);
}

__global__ void pool(float* out, int* where, const float* in, int n, int count) {
  int i = thread_x(), m = n / 2;
  if (i >= count) return;
  int corner = i / (m * m) * n * n + i / m % m * 2 * n + i % m * 2, best = corner;
  for (int v = 0; v < 2; v++)
    for (int u = 0; u < 2; u++)
      if (in[corner + v * n + u] > in[best]) best = corner + v * n + u;
  out[i] = in[best], where[i] = best;
}

CASE(max_pooling) {
  const int n = 112, count = 1024 * 56 * 56;
  auto x = random_reals(4 * count);
  Buffer<float> in(x), out(count);
  Buffer<int> where(count);
  pool<<<blocks_for(count, 1024), 1024>>>(out, where, in, n, count);
  EXPECT(out.download()[1] == std::max({x[2], x[3], x[n + 2], x[n + 3]}));
}

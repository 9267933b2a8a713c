// Kernels over regular grids: fluids, waves, heat and images.

#include <algorithm>

#include "../cases.cuh"

BOTH int clamped(int i, int n) { return i < 0 ? 0 : i >= n ? n - 1 : i; }

// ---- Jacobi relaxation, several sweeps over data that stays in L2 ----

__global__ void jacobi(float* next, const float* p, const float* rhs, int nx, int ny) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= nx - 1 || y >= ny - 1) return;
  int c = y * nx + x;
  next[c] = 0.25f * (p[c - 1] + p[c + 1] + p[c - nx] + p[c + nx] - rhs[c]);
}

CASE(jacobi_sweeps) {
  const int n = 1000;
  auto rhs = random_reals(n * n, 2);
  Buffer<float> a(random_reals(n * n)), b(n * n), source(rhs);
  const dim3 block(16, 16);
  for (int sweep = 0; sweep < 3; sweep++) {
    jacobi<<<blocks_for(n, n, block), block>>>(b, a, source, n, n);
    jacobi<<<blocks_for(n, n, block), block>>>(a, b, source, n, n);
  }
  auto p = b.download(), got = a.download();
  const int c = 500 * n + 321;
  EXPECT(near(got[c], 0.25f * (p[c - 1] + p[c + 1] + p[c - n] + p[c + n] - rhs[c])));
}

// ---- Heat in three dimensions, in doubles; each thread walks a column ----

BOTH double heat_at(const double* t, size_t c, int n) {
  return t[c] + 0.1 * (t[c - 1] + t[c + 1] + t[c - n] + t[c + n] + t[c - n * n] + t[c + n * n] -
                       6.0 * t[c]);
}

__global__ void heat_columns(double* next, const double* t, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  for (int z = 1; z < n - 1; z++) next[(z * n + y) * n + x] = heat_at(t, (z * n + y) * n + x, n);
}

CASE(heat_3d) {
  const int n = 160, c = (70 * n + 31) * n + 99;
  auto t = random_reals<double>(n * n * n);
  Buffer<double> in(t), out(t.size());
  heat_columns<<<blocks_for(n, n, dim3(32, 4)), dim3(32, 4)>>>(out, in, n);
  EXPECT(near(out.download()[c], heat_at(t.data(), c, n)));
}

// ---- An acoustic wave, eighth order in space ----

BOTH float wave_at(const float* u, const float* old, const float* speed, int c, int n) {
  const float weight[5] = {-2.8472f, 1.6f, -0.2f, 0.0254f, -0.0018f};
  float sum = 3 * weight[0] * u[c];
  for (int k = 1; k <= 4; k++)
    sum += weight[k] * (u[c + k] + u[c - k] + u[c + k * n] + u[c - k * n] + u[c + k * n * n] +
                        u[c - k * n * n]);
  return 2 * u[c] - old[c] + speed[c] * sum;
}

__global__ void wave_step(float* old, const float* u, const float* speed, int n) {
  int x = blockIdx.x * 8 + threadIdx.x + 4, y = blockIdx.y * 8 + threadIdx.y + 4;
  int z = blockIdx.z * 8 + threadIdx.z + 4, c = (z * n + y) * n + x;
  old[c] = wave_at(u, old, speed, c, n);
}

CASE(wave_3d) {
  const int n = 168, c = (70 * n + 31) * n + 99;
  auto u = random_reals(n * n * n), old = random_reals(u.size(), 2);
  Buffer<float> now(u), before(old), speed(u);
  wave_step<<<dim3(20, 20, 20), dim3(8, 8, 8)>>>(before, now, speed, n);
  EXPECT(near(before.download()[c], wave_at(u.data(), old.data(), u.data(), c, n)));
}

// ---- Lattice Boltzmann, D2Q9, in both layouts ----

template <class Real, bool by_cell>
__global__ void stream_collide(Real* next, const Real* f, int nx, int ny, Real omega) {
  const int ex[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, ey[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
  Real g[9], rho = 0, ux = 0, uy = 0;
  for (int k = 0; k < 9; k++) {
    int from = (y - ey[k] + ny) % ny * nx + (x - ex[k] + nx) % nx;
    g[k] = f[by_cell ? from * 9 + k : k * nx * ny + from];
    rho += g[k], ux += ex[k] * g[k], uy += ey[k] * g[k];
  }
  ux /= rho, uy /= rho;
  for (int k = 0; k < 9; k++) {
    Real w = k == 0 ? 4.0 / 9 : k < 5 ? 1.0 / 9 : 1.0 / 36, eu = 3 * (ex[k] * ux + ey[k] * uy);
    Real rest = w * rho * (1 + eu + eu * eu / 2 - Real(1.5) * (ux * ux + uy * uy));
    next[by_cell ? (y * nx + x) * 9 + k : (k * ny + y) * nx + x] = g[k] + omega * (rest - g[k]);
  }
}

template <class Real, bool by_cell>
static void run_lattice(int n) {
  auto f = random_reals<Real>(9 * n * n);
  Buffer<Real> in(f), out(f.size());
  stream_collide<Real, by_cell><<<dim3(n / 128, n), 128>>>(out, in, n, n, 1.2);
  double mass = 0, mass_after = 0;
  for (Real value : f) mass += value;
  for (Real value : out.download()) mass_after += value;
  EXPECT(near(mass_after, mass, 1e-5));
}

CASE(lattice_by_direction) { run_lattice<float, false>(1280); }
CASE(lattice_by_cell) { run_lattice<double, true>(512); }

// ---- Semi-Lagrangian advection ----

BOTH float advected(const float* d, const float2* velocity, int x, int y, int n) {
  float2 v = velocity[y * n + x];
  float px = fminf(fmaxf(x - 6 * v.x, 0.5f), n - 1.5f);
  float py = fminf(fmaxf(y - 6 * v.y, 0.5f), n - 1.5f);
  int i = (int)px, j = (int)py;
  float s = px - i, t = py - j;
  return (1 - s) * ((1 - t) * d[j * n + i] + t * d[(j + 1) * n + i]) +
         s * ((1 - t) * d[j * n + i + 1] + t * d[(j + 1) * n + i + 1]);
}

__global__ void advect(float* out, const float* density, const float2* velocity, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < n && y < n) out[y * n + x] = advected(density, velocity, x, y, n);
}

CASE(advection) {
  const int n = 1536;
  auto d = random_reals(n * n);
  auto v = tabulate(n * n, [](int i) { return float2{i / n / 768.f - 1, 1 - i % n / 768.f}; });
  Buffer<float> density(d), out(n * n);
  Buffer<float2> velocity(v);
  advect<<<blocks_for(n, n, dim3(32, 8)), dim3(32, 8)>>>(out, density, velocity, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n * n, near(got[i], advected(d.data(), v.data(), i % n, i / n, n)));
}

// ---- Euler fluxes between cells, in doubles ----

BOTH double3 flux_between(const double* rho, const double* momentum, const double* energy, int i) {
  double3 sum = {0, 0, 0};
  double fastest = 0;
  for (int c = i; c < i + 2; c++) {
    double r = rho[c] + 1, u = momentum[c] / r, e = energy[c] + 2, p = 0.4 * (e - 0.5 * r * u * u);
    fastest = fmax(fastest, fabs(u) + sqrt(1.4 * p / r));
    sum.x += r * u, sum.y += r * u * u + p, sum.z += u * (e + p);
  }
  return {0.5 * (sum.x - fastest * (rho[i + 1] - rho[i])),
          0.5 * (sum.y - fastest * (momentum[i + 1] - momentum[i])),
          0.5 * (sum.z - fastest * (energy[i + 1] - energy[i]))};
}

__global__ void rusanov(double3* flux, const double* rho, const double* momentum,
                        const double* energy, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n - 1) flux[i] = flux_between(rho, momentum, energy, i);
}

CASE(euler_flux) {
  const int n = 600000;
  auto q = random_reals<double>(n);
  Buffer<double> rho(q), momentum(q), energy(q);
  Buffer<double3> flux(n);
  rusanov<<<blocks_for(n, 192), 192>>>(flux, rho, momentum, energy, n);
  auto got = flux.download();
  EXPECT_SAMPLED(i, n - 1, near(got[i].z, flux_between(q.data(), q.data(), q.data(), i).z));
}

// ---- Boundary conditions: a tiny launch that walks down columns ----

__global__ void reflect_walls(float* u, int n) {
  int y = blockIdx.x * blockDim.x + threadIdx.x;
  if (y >= n) return;
  u[y * n] = -u[y * n + 1];
  u[y * n + n - 1] = -u[y * n + n - 2];
}

CASE(walls) {
  const int n = 1024;
  Buffer<float> u(random_reals(n * n));
  reflect_walls<<<n / 128, 128>>>(u, n);
  auto got = u.download();
  EXPECT_SAMPLED(y, n, got[y * n] == -got[y * n + 1]);
}

// ---- Tridiagonal systems, one for each thread, along rows or columns ----

__global__ void thomas(float* d, float* scratch, int n, int step, int between) {
  int first = (blockIdx.x * blockDim.x + threadIdx.x) * between;
  scratch[first] = -0.25f, d[first] /= 4;
  for (int i = 1; i < n; i++) {
    int c = first + i * step;
    float m = 1 / (4 + scratch[c - step]);
    scratch[c] = -m;
    d[c] = (d[c] + d[c - step]) * m;
  }
  for (int i = n - 2; i >= 0; i--) {
    int c = first + i * step;
    d[c] -= scratch[c] * d[c + step];
  }
}

static void run_thomas(int systems, int n, int step, int between) {
  auto rhs = random_reals(systems * n);
  Buffer<float> d(rhs), scratch(rhs.size());
  thomas<<<systems / 64, 64>>>(d, scratch, n, step, between);
  auto x = d.download();
  const int c = 17 * between + 40 * step;
  EXPECT(near(4 * x[c] - x[c - step] - x[c + step], rhs[c]));
}

CASE(tridiagonal_columns) { run_thomas(4096, 128, 4096, 1); }
CASE(tridiagonal_rows) { run_thomas(8192, 96, 1, 96); }

// ---- Images ----

using Byte = unsigned char;

BOTH Byte gray_of(const Byte* rgb) { return (77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2]) >> 8; }

__global__ void to_gray(Byte* gray, const Byte* rgb, int pixels) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < pixels) gray[i] = gray_of(rgb + 3 * i);
}

CASE(grayscale) {
  const int n = 3840 * 2160;
  auto image = random_integers<Byte>(3 * n, 256);
  Buffer<Byte> rgb(image), gray(n);
  to_gray<<<blocks_for(n, 256), 256>>>(gray, rgb, n);
  auto got = gray.download();
  EXPECT_SAMPLED(i, n, got[i] == gray_of(&image[3 * i]));
}

// Runs a filter of the form kernel(out, in, width, height) and checks it against `at`.
template <class Out, class In, class At>
static void run_filter(void (*kernel)(Out*, const In*, int, int), At at, int w, int h, dim3 block) {
  auto image = random_integers<In>(w * h, 256);
  Buffer<In> in(image);
  Buffer<Out> out(w * h);
  kernel<<<blocks_for(w, h, block), block>>>(out, in, w, h);
  auto got = out.download();
  EXPECT_SAMPLED(i, w * h, near(got[i], at(image.data(), i % w, i / w, w, h)));
}

BOTH Byte sobel_at(const Byte* p, int x, int y, int w, int h) {
  if (x == 0 || y == 0 || x == w - 1 || y == h - 1) return 0;
  p += y * w + x;
  int gx = p[-w + 1] + 2 * p[1] + p[w + 1] - p[-w - 1] - 2 * p[-1] - p[w - 1];
  int gy = p[w - 1] + 2 * p[w] + p[w + 1] - p[-w - 1] - 2 * p[-w] - p[-w + 1];
  return (Byte)fminf(255, sqrtf(gx * gx + gy * gy));
}

__global__ void sobel(Byte* out, const Byte* in, int w, int h) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < w && y < h) out[y * w + x] = sobel_at(in, x, y, w, h);
}

CASE(sobel_edges) { run_filter(sobel, sobel_at, 1920, 1080, dim3(16, 16)); }

BOTH Byte median_at(const Byte* p, int x, int y, int w, int h) {
  Byte window[9];
  int count = 0;
  for (int j = -1; j <= 1; j++)
    for (int i = -1; i <= 1; i++) {
      Byte value = p[clamped(y + j, h) * w + clamped(x + i, w)];
      int place = count++;
      for (; place > 0 && window[place - 1] > value; place--) window[place] = window[place - 1];
      window[place] = value;
    }
  return window[4];
}

__global__ void median(Byte* out, const Byte* in, int w, int h) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < w && y < h) out[y * w + x] = median_at(in, x, y, w, h);
}

CASE(median_filter) { run_filter(median, median_at, 1024, 768, dim3(32, 8)); }

BOTH float bilateral_at(const float* p, int x, int y, int w, int h) {
  float centre = p[y * w + x], sum = 0, weights = 0;
  for (int j = -3; j <= 3; j++)
    for (int i = -3; i <= 3; i++) {
      float value = p[clamped(y + j, h) * w + clamped(x + i, w)], d = value - centre;
      float weight = expf(-(i * i + j * j) / 18.0f - d * d / 5000.0f);
      sum += weight * value, weights += weight;
    }
  return sum / weights;
}

__global__ void bilateral(float* out, const float* in, int w, int h) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < w && y < h) out[y * w + x] = bilateral_at(in, x, y, w, h);
}

CASE(bilateral_filter) { run_filter(bilateral, bilateral_at, 800, 600, dim3(16, 16)); }

BOTH float rotated_at(const float* p, int x, int y, int w, int h) {
  int dx = x - w / 2, dy = y - h / 2;
  int u = ((dx * 350 - dy * 962) >> 10) + w / 2, v = ((dx * 962 + dy * 350) >> 10) + h / 2;
  return u >= 0 && u < w && v >= 0 && v < h ? p[v * w + u] : 0;
}

__global__ void rotate_image(float* out, const float* in, int w, int h) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < w && y < h) out[y * w + x] = rotated_at(in, x, y, w, h);
}

CASE(rotation) { run_filter(rotate_image, rotated_at, 3072, 3072, dim3(32, 32)); }

__constant__ float taps[81];

__global__ void convolve_tiled(float* out, const float* in, int w, int h) {
  __shared__ float tile[24][24];
  for (int j = threadIdx.y; j < 24; j += 16)
    for (int i = threadIdx.x; i < 24; i += 16)
      tile[j][i] =
          in[clamped(blockIdx.y * 16 + j - 4, h) * w + clamped(blockIdx.x * 16 + i - 4, w)];
  __syncthreads();
  float sum = 0;
  for (int j = 0; j < 9; j++)
    for (int i = 0; i < 9; i++) sum += taps[j * 9 + i] * tile[threadIdx.y + j][threadIdx.x + i];
  out[(blockIdx.y * 16 + threadIdx.y) * w + blockIdx.x * 16 + threadIdx.x] = sum;
}

CASE(convolution_tiled) {
  auto weights = random_reals(81);
  CHECK(cudaMemcpyToSymbol(taps, weights.data(), sizeof taps));
  auto at = [&](const float* p, int x, int y, int w, int h) {
    float sum = 0;
    for (int k = 0; k < 81; k++)
      sum += weights[k] * p[clamped(y + k / 9 - 4, h) * w + clamped(x + k % 9 - 4, w)];
    return sum;
  };
  run_filter(convolve_tiled, at, 1280, 1024, dim3(16, 16));
}

BOTH int escape_time(int x, int y, int n) {
  float cr = 3.0f * x / n - 2, ci = 3.0f * y / n - 1.5f, r = 0, i = 0;
  int steps = 0;
  for (; steps < 200 && r * r + i * i < 4; steps++) {
    float next = r * r - i * i + cr;
    i = 2 * r * i + ci, r = next;
  }
  return steps;
}

__global__ void mandelbrot(int* out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * n + x] = escape_time(x, y, n);
}

CASE(fractal) {
  const int n = 1024;
  Buffer<int> out(n * n);
  mandelbrot<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(out, n);
  auto got = out.download();
  EXPECT(got[n / 2 * n + 600] == 200 && got[100 * n + 300] == escape_time(300, 100, n));
}

BOTH Byte life_at(const Byte* cells, int x, int y, int w, int h) {
  int alive = 0;
  for (int j = -1; j <= 1; j++)
    for (int i = -1; i <= 1; i++)
      if (i || j) alive += cells[(y + j + h) % h * w + (x + i + w) % w] & 1;
  return alive == 3 || (alive == 2 && cells[y * w + x] & 1);
}

__global__ void life(Byte* out, const Byte* in, int w, int h) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < w && y < h) out[y * w + x] = life_at(in, x, y, w, h);
}

CASE(game_of_life) { run_filter(life, life_at, 1500, 1500, dim3(8, 8)); }

__global__ void zoom_texture(float* out, cudaTextureObject_t image, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * n + x] = tex2D<float>(image, x * 0.5f + 0.5f, y * 0.5f + 0.5f);
}

CASE(texture_zoom) {
  const int n = 1024;
  auto pixels = random_reals(n * n);
  Buffer<float> in(pixels), out(4 * n * n);
  cudaResourceDesc resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {in.data, cudaCreateChannelDesc<float>(), n, n, n * sizeof(float)};
  cudaTextureDesc sampling = {};
  sampling.filterMode = cudaFilterModeLinear;
  cudaTextureObject_t image;
  CHECK(cudaCreateTextureObject(&image, &resource, &sampling, nullptr));
  zoom_texture<<<dim3(n / 8, n / 8), dim3(16, 16)>>>(out, image, 2 * n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n * n, near(got[i / n * 4 * n + i % n * 2], pixels[i]));
  CHECK(cudaDestroyTextureObject(image));
}

// Particles, clusters, random walks and other kernels that mostly compute.

#include <algorithm>
#include <numeric>

#include "../cases.cuh"

BOTH float unit_random(unsigned i) { return (scramble(i) >> 8) / 16777216.0f; }

static std::vector<float4> random_points(int n) {
  return tabulate(n, [](unsigned i) {
    return float4{unit_random(3 * i), unit_random(3 * i + 1), unit_random(3 * i + 2), 1};
  });
}

// ---- Gravity ----

BOTH void pull(float3& a, float4 p, float4 q) {
  float dx = q.x - p.x, dy = q.y - p.y, dz = q.z - p.z;
  float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f),
        s = q.w * inverse * inverse * inverse;
  a.x += dx * s, a.y += dy * s, a.z += dz * s;
}

__global__ void gravity_tiled(float3* out, const float4* bodies, int n) {
  __shared__ float4 tile[128];
  int i = blockIdx.x * 128 + threadIdx.x;
  float4 p = bodies[i];
  float3 a = {0, 0, 0};
  for (int first = 0; first < n; first += 128) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < 128; j++) pull(a, p, tile[j]);
    __syncthreads();
  }
  out[i] = a;
}

CASE(nbody_tiled) {
  const int n = 4096;
  auto points = random_points(n);
  Buffer<float4> bodies(points);
  Buffer<float3> out(n);
  gravity_tiled<<<n / 128, 128>>>(out, bodies, n);
  float3 want = {0, 0, 0};
  for (float4 q : points) pull(want, points[77], q);
  EXPECT(near(out.download()[77].x, want.x));
}

struct Body {
  double x, y, z, vx, vy, vz, mass;
};

BOTH double3 force_on(const Body* bodies, int i, int n) {
  double3 f = {0, 0, 0};
  for (int j = 0; j < n; j++) {
    if (j == i) continue;
    double dx = bodies[j].x - bodies[i].x, dy = bodies[j].y - bodies[i].y;
    double dz = bodies[j].z - bodies[i].z, r = sqrt(dx * dx + dy * dy + dz * dz);
    double s = bodies[j].mass / (r * r * r);
    f.x += s * dx, f.y += s * dy, f.z += s * dz;
  }
  return f;
}

__global__ void gravity_plain(double3* out, const Body* bodies, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = force_on(bodies, i, n);
}

static std::vector<Body> random_bodies(int n) {
  return tabulate(n, [](unsigned i) {
    return Body{unit_random(3 * i), unit_random(3 * i + 1), unit_random(3 * i + 2), 1, 2, 3, 1};
  });
}

CASE(nbody_doubles) {
  const int n = 1000;
  auto host = random_bodies(n);
  Buffer<Body> bodies(host);
  Buffer<double3> out(n);
  gravity_plain<<<blocks_for(n, 256), 256>>>(out, bodies, n);
  EXPECT(near(out.download()[77].y, force_on(host.data(), 77, n).y));
}

__global__ void drift(Body* bodies, double dt, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  bodies[i].x += dt * bodies[i].vx;
  bodies[i].y += dt * bodies[i].vy;
  bodies[i].z += dt * bodies[i].vz;
}

CASE(drift_structures) {
  const int n = 1000000;
  auto host = random_bodies(n);
  Buffer<Body> bodies(host);
  drift<<<blocks_for(n, 256), 256>>>(bodies, 0.5, n);
  auto got = bodies.download();
  EXPECT_SAMPLED(i, n, near(got[i].y, host[i].y + 1));
}

// ---- Molecules ----

BOTH float3 lennard_jones(const float4* atoms, const int* neighbours, int i, int n, int count) {
  float4 p = atoms[i];
  float3 f = {0, 0, 0};
  for (int k = 0; k < count; k++) {
    float4 q = atoms[neighbours[k * n + i]];
    float dx = p.x - q.x, dy = p.y - q.y, dz = p.z - q.z, r2 = dx * dx + dy * dy + dz * dz + 0.5f;
    if (r2 < 1.0f) {
      float inverse = 1 / r2, r6 = inverse * inverse * inverse, s = inverse * r6 * (r6 - 0.5f);
      f.x += s * dx, f.y += s * dy, f.z += s * dz;
    }
  }
  return f;
}

__global__ void pair_forces(float3* out, const float4* atoms, const int* neighbours, int n,
                            int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = lennard_jones(atoms, neighbours, i, n, count);
}

CASE(neighbour_lists) {
  const int n = 1 << 16, count = 64;
  auto points = random_points(n);
  auto lists = tabulate(n * count, [](unsigned k) { return int((k + scramble(k) % 2000) % n); });
  Buffer<float4> atoms(points);
  Buffer<int> neighbours(lists);
  Buffer<float3> out(n);
  pair_forces<<<n / 128, 128>>>(out, atoms, neighbours, n, count);
  EXPECT(near(out.download()[77].z, lennard_jones(points.data(), lists.data(), 77, n, count).z));
}

__constant__ float4 charges[200];

BOTH float potential_at(const float4* atoms, int count, float x, float y) {
  float sum = 0;
  for (int k = 0; k < count; k++) {
    float dx = x - atoms[k].x, dy = y - atoms[k].y;
    sum += atoms[k].w / sqrtf(dx * dx + dy * dy + atoms[k].z);
  }
  return sum;
}

__global__ void coulomb(float* grid, int n, int count) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  grid[y * n + x] = potential_at(charges, count, x * 0.002f, y * 0.002f);
}

CASE(coulomb_grid) {
  const int n = 512;
  auto atoms = random_points(200);
  CHECK(cudaMemcpyToSymbol(charges, atoms.data(), sizeof charges));
  Buffer<float> grid(n * n);
  coulomb<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(grid, n, 200);
  auto got = grid.download();
  EXPECT_SAMPLED(i, n * n,
                 near(got[i], potential_at(atoms.data(), 200, i % n * 0.002f, i / n * 0.002f)));
}

__global__ void deposit(float* grid, const float4* particles, int side) {
  float4 p = particles[blockIdx.x * blockDim.x + threadIdx.x];
  float x = p.x * (side - 1), y = p.y * (side - 1), s = x - floorf(x), t = y - floorf(y);
  float* cell = grid + int(y) * side + int(x);
  atomicAdd(cell, p.w * (1 - s) * (1 - t));
  atomicAdd(cell + 1, p.w * s * (1 - t));
  atomicAdd(cell + side, p.w * (1 - s) * t);
  atomicAdd(cell + side + 1, p.w * s * t);
}

CASE(charge_deposit) {
  const int n = 1 << 19, side = 256;
  Buffer<float4> particles(random_points(n));
  Buffer<float> grid(side * side);
  deposit<<<n / 256, 256>>>(grid, particles, side);
  auto got = grid.download();
  EXPECT(near(std::accumulate(got.begin(), got.end(), 0.0), n));
}

// ---- Clusters ----

BOTH float distance2(const float* a, const float* b, int features) {
  float sum = 0;
  for (int f = 0; f < features; f++) sum += (a[f] - b[f]) * (a[f] - b[f]);
  return sum;
}

__global__ void assign(int* cluster, const float* points, const float* centres, int k,
                       int features) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, best = 0;
  float least = INFINITY;
  for (int c = 0; c < k; c++) {
    float d = distance2(points + i * features, centres + c * features, features);
    if (d < least) least = d, best = c;
  }
  cluster[i] = best;
}

__global__ void accumulate(float* sums, const float* points, const int* cluster, int features) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int f = 0; f < features; f++)
    atomicAdd(&sums[cluster[i] * features + f], points[i * features + f]);
}

CASE(k_means) {
  const int n = 1 << 17, k = 16, features = 10;
  auto host = random_reals(n * features);
  Buffer<float> points(host), centres(random_reals(k * features)), sums(k * features);
  Buffer<int> cluster(n);
  assign<<<n / 256, 256>>>(cluster, points, centres, k, features);
  accumulate<<<n / 8 / 256, 256>>>(sums, points, cluster, features);
  auto got = cluster.download();
  auto totals = sums.download();
  EXPECT_SAMPLED(i, k, got[i] == int(i));
  EXPECT(near(std::accumulate(totals.begin(), totals.end(), 0.0),
              std::accumulate(&host[0], &host[n / 8 * features], 0.0)));
}

BOTH float kth_nearest(const float4* points, int n, float4 p, int k) {
  float nearest[16];
  for (int m = 0; m < k; m++) nearest[m] = INFINITY;
  for (int j = 0; j < n; j++) {
    float4 q = points[j];
    float d = (p.x - q.x) * (p.x - q.x) + (p.y - q.y) * (p.y - q.y) + (p.z - q.z) * (p.z - q.z);
    if (d >= nearest[k - 1]) continue;
    int m = k - 1;
    for (; m > 0 && nearest[m - 1] > d; m--) nearest[m] = nearest[m - 1];
    nearest[m] = d;
  }
  return nearest[k - 1];
}

__global__ void neighbours(float* radius, const float4* points, int n, int k) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  radius[i] = kth_nearest(points, n, points[i], k);
}

CASE(nearest_neighbours) {
  const int n = 1 << 15;
  auto host = random_points(n);
  Buffer<float4> points(host);
  Buffer<float> radius(n);
  neighbours<<<n / 128, 128>>>(radius, points, 200, 8);
  auto got = radius.download();
  EXPECT_SAMPLED(i, n, near(got[i], kth_nearest(host.data(), 200, host[i], 8)));
}

// ---- Random numbers ----

BOTH float next_random(unsigned long long& state) {
  state = state * 6364136223846793005ull + 1442695040888963407ull;
  return ((state >> 41) + 0.5f) / 8388608.0f;
}

__global__ void throw_darts(unsigned long long* hits, int darts) {
  unsigned long long state = scramble(blockIdx.x * blockDim.x + threadIdx.x);
  int inside = 0;
  for (int i = 0; i < darts; i++) {
    float x = next_random(state), y = next_random(state);
    if (x * x + y * y <= 1) inside++;
  }
  atomicAdd(hits, inside);
}

CASE(estimate_pi) {
  Buffer<unsigned long long> hits(1);
  throw_darts<<<256, 256>>>(hits, 200);
  EXPECT(near(4.0 * hits.download()[0] / (65536 * 200), M_PI));
}

BOTH float asian_payoff(unsigned path, int steps) {
  unsigned long long state = scramble(path);
  float price = 100, sum = 0;
  for (int t = 0; t < steps; t++) {
    float radius = sqrtf(-2 * logf(next_random(state)));
    price *= expf(0.0002f + 0.02f * radius * cosf(6.2831853f * next_random(state)));
    sum += price;
  }
  return fmaxf(sum / steps - 100, 0);
}

__global__ void price_paths(float* payoff, int steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  payoff[i] = asian_payoff(i, steps);
}

CASE(option_paths) {
  const int n = 1 << 17;
  Buffer<float> payoff(n);
  price_paths<<<n / 256, 256>>>(payoff, 32);
  auto got = payoff.download();
  EXPECT_SAMPLED(i, n, near(got[i], asian_payoff(i, 32)));
}

BOTH int collisions_of(unsigned photon) {
  unsigned long long state = scramble(photon);
  int collisions = 0;
  for (float depth = 0, direction = 1; next_random(state) > 0.08f; collisions++) {
    depth -= direction * logf(next_random(state));
    if (depth < 0 || depth > 12) break;
    direction = 2 * next_random(state) - 1;
  }
  return collisions;
}

__global__ void transport(int* collisions) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  collisions[i] = collisions_of(i);
}

CASE(photon_transport) {
  const int n = 1 << 18;
  Buffer<int> collisions(n);
  transport<<<n / 128, 128>>>(collisions);
  auto got = collisions.download();
  for (int i = 0; i < 50; i++) EXPECT(got[i] == collisions_of(i));
}

// ---- Integers ----

BOTH unsigned turned(unsigned x, int bits) { return x << bits | x >> (32 - bits); }

// The message schedule and rounds have the shape of SHA-1's.
BOTH unsigned digest(unsigned nonce) {
  unsigned w[80], a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476, e = 0xc3d2e1f0;
  for (int i = 0; i < 16; i++) w[i] = nonce * (2 * i + 1) + i;
  for (int i = 16; i < 80; i++) w[i] = turned(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
  for (int i = 0; i < 80; i++) {
    unsigned f = i < 20 ? (b & c) | (~b & d) : i / 20 == 2 ? (b & c) | (d & (b | c)) : b ^ c ^ d;
    unsigned next = turned(a, 5) + f + e + w[i] + 0x5a827999;
    e = d, d = c, c = turned(b, 30), b = a, a = next;
  }
  return a ^ b ^ c ^ d ^ e;
}

__global__ void hash_nonces(unsigned* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = digest(i);
}

CASE(hash_rounds) {
  const int n = 1 << 19;
  Buffer<unsigned> out(n);
  hash_nonces<<<n / 256, 256>>>(out);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == digest(i));
}

BOTH unsigned long long power_modulo(unsigned long long base, unsigned long long modulus) {
  unsigned long long result = 1;
  for (unsigned long long exponent = modulus - 1; exponent; exponent /= 2) {
    if (exponent % 2) result = result * base % modulus;
    base = base * base % modulus;
  }
  return result;
}

__global__ void fermat_test(bool* likely_prime, unsigned long long first) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  likely_prime[i] = power_modulo(2, first + 2 * i) == 1;
}

CASE(modular_powers) {
  const int n = 1 << 17;
  Buffer<char> out(n);
  fermat_test<<<n / 256, 256>>>((bool*)out.data, 1000000001);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == (power_modulo(2, 1000000001 + 2 * i) == 1));
}

// ---- Differential equations: long chains in doubles ----

BOTH double swing(double angle, int steps) {
  double speed = 0;
  for (int t = 0; t < steps; t++) {
    double half = speed - 0.005 * sin(angle);
    angle += 0.01 * half;
    speed = half - 0.005 * sin(angle);
  }
  return angle;
}

__global__ void pendulums(double* angles, int steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  angles[i] = swing(angles[i], steps);
}

static void run_pendulums(int blocks, int block, int steps) {
  auto host = random_reals<double>(blocks * block);
  Buffer<double> angles(host);
  pendulums<<<blocks, block>>>(angles, steps);
  auto got = angles.download();
  EXPECT_SAMPLED(i, host.size(), near(got[i], swing(host[i], steps)));
}

CASE(pendulum_ensemble) { run_pendulums(1024, 128, 30); }
CASE(pendulum_one_thread) { run_pendulums(1, 1, 300); }

// ---- Rays ----

BOTH float shade(const float4* spheres, int count, float x, float y) {
  float nearest = -INFINITY, light = 0;
  for (int k = 0; k < count; k++) {
    float dx = x - spheres[k].x, dy = y - spheres[k].y, inside = 0.01f - dx * dx - dy * dy;
    if (inside <= 0) continue;
    float depth = spheres[k].z + sqrtf(inside);
    if (depth > nearest) nearest = depth, light = powf(sqrtf(inside) / 0.1f, 2.2f);
  }
  return light;
}

__global__ void trace(float* image, const float4* spheres, int count, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  image[y * n + x] = shade(spheres, count, float(x) / n, float(y) / n);
}

CASE(ray_casting) {
  const int n = 768;
  auto host = random_points(40);
  Buffer<float4> spheres(host);
  Buffer<float> image(n * n);
  trace<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(image, spheres, 40, n);
  auto got = image.download();
  EXPECT_SAMPLED(i, n * n, near(got[i], shade(host.data(), 40, i % n / 768.f, i / n / 768.f)));
}

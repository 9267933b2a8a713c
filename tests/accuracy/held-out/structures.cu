// Sparse matrices, sorts, bodies, tables, and launches of one block or one thread.

#include <algorithm>
#include <numeric>

#include "../cases.cuh"

using Byte = unsigned char;

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Where each of `n` lists starts, when their lengths are uniform from `least` to `most`.
static std::vector<int> list_starts(int n, int least, int most) {
  auto starts = random_integers(n + 1, most - least + 1, 7);
  for (int& length : starts) length += least;
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
  return starts;
}

template <class T>
static double total_of(const std::vector<T>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// ---- Sparse matrices and graphs ----

BOTH double block_row(const int* starts, const int* columns, const double* a, const double* x,
                      int i) {
  double sum = 0;
  for (int k = starts[i / 3]; k < starts[i / 3 + 1]; k++)
    for (int j = 0; j < 3; j++) sum += a[9 * k + 3 * (i % 3) + j] * x[3 * columns[k] + j];
  return sum;
}

__global__ void block_product(double* y, const int* starts, const int* columns, const double* a,
                              const double* x, int rows) {
  int i = thread_index();
  if (i < rows) y[i] = block_row(starts, columns, a, x, i);
}

CASE(block_sparse) {
  const int n = 50000;
  auto starts = list_starts(n, 8, 20);
  auto columns =
      tabulate(starts[n], [](unsigned k) { return int((k / 14 + scramble(k) % 900) % n); });
  auto a = random_reals<double>(9 * starts[n]), x = random_reals<double>(3 * n, 2);
  Buffer<int> rows(starts), places(columns);
  Buffer<double> values(a), in(x), out(3 * n);
  block_product<<<blocks_for(3 * n, 256), 256>>>(out, rows, places, values, in, 3 * n);
  auto got = out.download();
  EXPECT_SAMPLED(i, 3 * n,
                 near(got[i], block_row(starts.data(), columns.data(), a.data(), x.data(), i)));
}

BOTH float gathered(const int* starts, const int* edges, const float* x, int v, int f, int width) {
  float sum = 0;
  for (int e = starts[v]; e < starts[v + 1]; e++) sum += x[edges[e] * width + f];
  return sum / (starts[v + 1] - starts[v]);
}

__global__ void aggregate(float* out, const int* starts, const int* edges, const float* x) {
  out[thread_index()] = gathered(starts, edges, x, blockIdx.x, threadIdx.x, blockDim.x);
}

CASE(sparse_times_dense) {
  const int n = 40000, width = 96;
  auto starts = list_starts(n, 1, 24), edges = random_integers(starts[n], n);
  auto x = random_reals(n * width);
  Buffer<int> rows(starts), links(edges);
  Buffer<float> in(x), out(n * width);
  aggregate<<<n, width>>>(out, rows, links, in);
  auto got = out.download();
  EXPECT_SAMPLED(
      i, n * width,
      near(got[i], gathered(starts.data(), edges.data(), x.data(), i / width, i % width, width)));
}

__global__ void push_rank(float* next, const float* rank, const int* starts, const int* edges,
                          int n) {
  int v = thread_index();
  if (v >= n) return;
  float share = 0.85f * rank[v] / (starts[v + 1] - starts[v]);
  for (int e = starts[v]; e < starts[v + 1]; e++) atomicAdd(&next[edges[e]], share);
}

CASE(page_rank) {
  const int n = 250000;
  auto starts = list_starts(n, 1, 15);
  auto popular = random_reals(starts[n]);
  Buffer<int> rows(starts);
  Buffer<int> edges(
      tabulate(starts[n], [&](int e) { return int(popular[e] * popular[e] * (n - 1)); }));
  Buffer<float> rank(std::vector<float>(n, 1)), next(n);
  push_rank<<<blocks_for(n, 256), 256>>>(next, rank, rows, edges, n);
  EXPECT(near(total_of(next.download()), 0.85 * n));
}

BOTH int common_neighbours(const int* starts, const int* edges, int u, int v) {
  int i = starts[u], j = starts[v], count = 0;
  while (i < starts[u + 1] && j < starts[v + 1]) {
    if (edges[i] < edges[j])
      i++;
    else if (edges[i] > edges[j])
      j++;
    else
      count++, i++, j++;
  }
  return count;
}

__global__ void count_triangles(int* counts, const int* starts, const int* from, const int* edges,
                                int n) {
  int e = thread_index();
  if (e < n) counts[e] = common_neighbours(starts, edges, from[e], edges[e]);
}

CASE(triangles) {
  const int n = 30000;
  auto starts = list_starts(n, 4, 28);
  std::vector<int> from, edges;
  for (int v = 0; v < n; v++) {
    for (int e = starts[v]; e < starts[v + 1]; e++)
      from.push_back(v), edges.push_back((v + scramble(e) % 300) % n);
    std::sort(edges.begin() + starts[v], edges.end());
  }
  Buffer<int> rows(starts), sources(from), links(edges), counts(starts[n]);
  count_triangles<<<blocks_for(starts[n], 128), 128>>>(counts, rows, sources, links, starts[n]);
  auto got = counts.download();
  EXPECT_SAMPLED(e, got.size(),
                 got[e] == common_neighbours(starts.data(), edges.data(), from[e], edges[e]));
}

BOTH int root_of(const int* parent, int v) {
  while (parent[v] != v) v = parent[v];
  return v;
}

__global__ void find_roots(int* label, const int* parent, int n) {
  int v = thread_index();
  if (v < n) label[v] = root_of(parent, v);
}

CASE(components) {
  const int n = 1000000;
  auto forest = tabulate(n, [](unsigned v) { return int(v < 100 ? v : scramble(v) % v); });
  Buffer<int> parent(forest), label(n);
  find_roots<<<blocks_for(n, 256), 256>>>(label, parent, n);
  auto got = label.download();
  EXPECT_SAMPLED(v, n, got[v] == root_of(forest.data(), v));
}

// ---- Sorts ----

__global__ void odd_even_sort(float* keys) {
  extern __shared__ float s[];
  int t = threadIdx.x, n = 2 * blockDim.x;
  keys += blockIdx.x * n;
  s[t] = keys[t], s[t + n / 2] = keys[t + n / 2];
  for (int phase = 0; phase < n; phase++) {
    __syncthreads();
    int i = 2 * t + phase % 2;
    if (i + 1 < n && s[i] > s[i + 1]) {
      float larger = s[i];
      s[i] = s[i + 1], s[i + 1] = larger;
    }
  }
  __syncthreads();
  keys[t] = s[t], keys[t + n / 2] = s[t + n / 2];
}

CASE(odd_even_segments) {
  Buffer<float> keys(random_reals(1500 * 256));
  odd_even_sort<<<1500, 128, 256 * sizeof(float)>>>(keys);
  auto got = keys.download();
  EXPECT(std::is_sorted(got.end() - 256, got.end()));
}

__global__ void place_by_rank(int* out, const int* keys, int n) {
  int i = thread_index(), rank = 0;
  if (i >= n) return;
  for (int j = 0; j < n; j++) rank += keys[j] < keys[i] || (keys[j] == keys[i] && j < i);
  out[rank] = keys[i];
}

CASE(rank_sort) {
  const int n = 6000;
  Buffer<int> keys(random_integers(n, 100000)), out(n);
  place_by_rank<<<blocks_for(n, 128), 128>>>(out, keys, n);
  auto got = out.download();
  EXPECT(std::is_sorted(got.begin(), got.end()) && got.back() > 0);
}

__global__ void count_buckets(int* counts, const unsigned* keys, int n) {
  int i = thread_index();
  if (i < n) atomicAdd(&counts[keys[i] >> 16], 1);
}

__global__ void fill_buckets(unsigned* out, int* next, const unsigned* keys, int n) {
  int i = thread_index();
  if (i < n) out[atomicAdd(&next[keys[i] >> 16], 1)] = keys[i];
}

CASE(bucket_sort) {
  const int n = 2000000;
  Buffer<unsigned> keys(random_integers<unsigned>(n, 1 << 29)), out(n);
  Buffer<int> counts(1 << 13);
  count_buckets<<<blocks_for(n, 256), 256>>>(counts, keys, n);
  auto starts = counts.download();
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
  Buffer<int> next(starts);
  fill_buckets<<<blocks_for(n, 256), 256>>>(out, next, keys, n);
  auto got = out.download();
  EXPECT_SAMPLED(b, starts.size(), got[starts[b]] >> 16 == b);
}

// Each block splits its keys by one bit after another, counting with ballots.
__global__ void radix_blocks(unsigned* keys, int bits) {
  __shared__ unsigned s[256], zeros_in[8];
  unsigned key = keys[thread_index()], lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int bit = 0; bit < bits; bit++) {
    unsigned zeros = __ballot_sync(~0u, !(key >> bit & 1)), all = 0;
    if (lane == 0) zeros_in[warp] = __popc(zeros);
    __syncthreads();
    unsigned before = __popc(zeros & ((1u << lane) - 1));
    for (int w = 0; w < 8; w++) all += zeros_in[w], before += w < warp ? zeros_in[w] : 0;
    s[key >> bit & 1 ? all + threadIdx.x - before : before] = key;
    __syncthreads();
    key = s[threadIdx.x];
  }
  keys[thread_index()] = key;
}

CASE(radix_split) {
  const int n = 1 << 20;
  Buffer<unsigned> keys(random_integers<unsigned>(n, 1 << 12));
  radix_blocks<<<n / 256, 256>>>(keys, 12);
  auto got = keys.download();
  EXPECT(std::is_sorted(got.end() - 256, got.end()));
}

// ---- Bodies ----

BOTH float2 induced(const float* x, const float* y, const float* strength, int i, int n) {
  float2 u = {0, 0};
  for (int j = 0; j < n; j++) {
    float dx = x[i] - x[j], dy = y[i] - y[j], r2 = dx * dx + dy * dy + 1e-4f;
    float s = strength[j] * (1 - expf(-100 * r2)) / r2;
    u.x -= s * dy, u.y += s * dx;
  }
  return u;
}

__global__ void vortex_speeds(float2* u, const float* x, const float* y, const float* strength,
                              int n) {
  int i = thread_index();
  if (i < n) u[i] = induced(x, y, strength, i, n);
}

CASE(vortices) {
  const int n = 3000;
  auto x = random_reals(n), y = random_reals(n, 2), g = random_reals(n, 3);
  Buffer<float> xs(x), ys(y), strength(g);
  Buffer<float2> u(n);
  vortex_speeds<<<blocks_for(n, 64), 64>>>(u, xs, ys, strength, n);
  EXPECT(near(u.download()[9].y, induced(x.data(), y.data(), g.data(), 9, n).y));
}

BOTH float density_of(const float4* p, const int* starts, int i, int side) {
  float4 a = p[i];
  float sum = 0;
  for (int z = int(a.z) - 1; z <= int(a.z) + 1; z++)
    for (int y = int(a.y) - 1; y <= int(a.y) + 1; y++)
      for (int x = int(a.x) - 1; x <= int(a.x) + 1; x++) {
        if (x < 0 || y < 0 || z < 0 || x >= side || y >= side || z >= side) continue;
        int cell = (z * side + y) * side + x;
        for (int j = starts[cell]; j < starts[cell + 1]; j++) {
          float4 b = p[j];
          float q =
              1 - (a.x - b.x) * (a.x - b.x) - (a.y - b.y) * (a.y - b.y) - (a.z - b.z) * (a.z - b.z);
          if (q > 0) sum += b.w * q * q * q;
        }
      }
  return sum;
}

__global__ void densities(float* out, const float4* p, const int* starts, int side, int n) {
  int i = thread_index();
  if (i < n) out[i] = density_of(p, starts, i, side);
}

CASE(smoothed_particles) {
  const int side = 28, cells = side * side * side;
  auto starts = list_starts(cells, 2, 10);
  const int n = starts[cells];
  auto r = random_reals(3 * n);
  std::vector<float4> p;
  for (int c = 0; c < cells; c++)
    for (int i = starts[c]; i < starts[c + 1]; i++)
      p.push_back({c % side + r[i], c / side % side + r[n + i], c / side / side + r[2 * n + i], 1});
  Buffer<float4> particles(p);
  Buffer<int> lists(starts);
  Buffer<float> out(n);
  densities<<<blocks_for(n, 256), 256>>>(out, particles, lists, side, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], density_of(p.data(), starts.data(), i, side)));
}

// A node is its centre, its width and its mass; node k has children 4k + 1 to 4k + 4.
BOTH float tree_potential(const float4* nodes, int first_leaf, int body) {
  int stack[32], depth = 1;
  stack[0] = 0;
  float4 p = nodes[first_leaf + body];
  float sum = 0;
  while (depth > 0) {
    int k = stack[--depth];
    float4 node = nodes[k];
    float r2 = (node.x - p.x) * (node.x - p.x) + (node.y - p.y) * (node.y - p.y) + 1e-6f;
    if (k >= first_leaf || node.z * node.z < 0.43f * r2)
      sum += node.w * rsqrtf(r2);
    else
      for (int child = 1; child <= 4; child++) stack[depth++] = 4 * k + child;
  }
  return sum;
}

__global__ void walk_tree(float* out, const float4* nodes, int first_leaf) {
  out[thread_index()] = tree_potential(nodes, first_leaf, thread_index());
}

CASE(tree_code) {
  const int n = 1 << 16, first_leaf = n / 3;
  std::vector<float4> tree = {{0, 0, 1, 1}};
  for (int k = 1; k < first_leaf + n; k++) {
    float4 up = tree[(k - 1) / 4];
    tree.push_back({up.x + (k & 1 ? 0.25f : -0.25f) * up.z, up.y + (k & 2 ? 0.25f : -0.25f) * up.z,
                    up.z / 2, up.w / 4});
  }
  Buffer<float4> nodes(tree);
  Buffer<float> out(n);
  walk_tree<<<n / 128, 128>>>(out, nodes, first_leaf);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], tree_potential(tree.data(), first_leaf, i), 1e-2));
}

__global__ void pair_distances(int* bins, const float3* atoms, int n) {
  __shared__ int own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  float3 a = atoms[blockIdx.x];
  for (int j = blockIdx.x + 1 + threadIdx.x; j < n; j += 256) {
    float dx = a.x - atoms[j].x, dy = a.y - atoms[j].y, dz = a.z - atoms[j].z;
    dx -= rintf(dx), dy -= rintf(dy), dz -= rintf(dz);
    atomicAdd(&own[int(290 * sqrtf(dx * dx + dy * dy + dz * dz))], 1);
  }
  __syncthreads();
  if (own[threadIdx.x]) atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

CASE(radial_distribution) {
  const int n = 5000;
  Buffer<float> atoms(random_reals(3 * n));
  Buffer<int> bins(256);
  pair_distances<<<n, 256>>>(bins, (float3*)atoms.data, n);
  EXPECT(total_of(bins.download()) == n * (n - 1) / 2);
}

// ---- Tables ----

BOTH float graded(const float* cube, uchar4 pixel) {
  float r = pixel.x / 8.0f, g = pixel.y / 8.0f, b = pixel.z / 8.0f, sum = 0;
  for (int k = 0; k < 8; k++) {
    int i = int(r) + k % 2, j = int(g) + k / 2 % 2, l = int(b) + k / 4;
    sum +=
        (1 - fabsf(r - i)) * (1 - fabsf(g - j)) * (1 - fabsf(b - l)) * cube[(l * 33 + j) * 33 + i];
  }
  return sum;
}

__global__ void grade(float* out, const uchar4* pixels, const float* cube, int n) {
  int i = thread_index();
  if (i < n) out[i] = graded(cube, pixels[i]);
}

CASE(colour_cube) {
  const int n = 1920 * 1080;
  auto image = tabulate(n, [](unsigned i) {
    unsigned noise = scramble(i);
    return uchar4{Byte(i % 1920 / 9 + noise % 32), Byte(i / 9600 + noise / 32 % 32), Byte(i / 50),
                  0};
  });
  auto table = random_reals(33 * 33 * 33);
  Buffer<uchar4> pixels(image);
  Buffer<float> cube(table), out(n);
  grade<<<blocks_for(n, 256), 256>>>(out, pixels, cube, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], graded(table.data(), image[i])));
}

struct Split {
  int feature;
  float threshold;
};

BOTH float forest_vote(const Split* nodes, int trees, const float* features) {
  float sum = 0;
  for (int t = 0; t < trees; t++, nodes += 512) {
    int k = 1;
    while (k < 256) k = 2 * k + (features[nodes[k].feature] > nodes[k].threshold);
    sum += nodes[k].threshold;
  }
  return sum;
}

__global__ void classify(float* out, const Split* nodes, int trees, const float* rows, int width) {
  int i = thread_index();
  out[i] = forest_vote(nodes, trees, rows + i * width);
}

CASE(decision_forest) {
  const int n = 1 << 16, trees = 20, width = 28;
  auto forest = tabulate(trees * 512, [](unsigned k) {
    return Split{int(scramble(k) % width), scramble(~k) % 1000 / 1000.f};
  });
  auto x = random_reals(n * width);
  Buffer<Split> nodes(forest);
  Buffer<float> rows(x), out(n);
  classify<<<n / 256, 256>>>(out, nodes, trees, rows, width);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], forest_vote(forest.data(), trees, &x[i * width])));
}

BOTH bool may_hold(const unsigned* bits, unsigned size, unsigned key) {
  for (unsigned k = 0; k < 5; k++) {
    unsigned bit = scramble(key + k * 0x9e3779b9u) % size;
    if (!(bits[bit / 32] >> bit % 32 & 1)) return false;
  }
  return true;
}

__global__ void query_filter(Byte* found, const unsigned* bits, unsigned size,
                             const unsigned* keys) {
  found[thread_index()] = may_hold(bits, size, keys[thread_index()]);
}

CASE(bloom_filter) {
  const unsigned n = 1 << 20, words = 15000000;
  auto filter = random_integers<unsigned>(words, ~0u),
       wanted = random_integers<unsigned>(n, ~0u, 2);
  Buffer<unsigned> bits(filter), keys(wanted);
  Buffer<Byte> found(n);
  query_filter<<<n / 512, 512>>>(found, bits, 32 * words, keys);
  auto got = found.download();
  EXPECT_SAMPLED(i, n, got[i] == may_hold(filter.data(), 32 * words, wanted[i]));
}

__constant__ Byte substitution[256];

// Rounds of a block cipher: substitute each byte, then mix the words.
BOTH uint4 enciphered(const Byte* box, uint4 block) {
  unsigned s[4] = {block.x, block.y, block.z, block.w};
  for (int round = 0; round < 4; round++) {
    unsigned t[4];
    for (int i = 0; i < 4; i++)
      t[i] = box[s[i] & 255] | box[s[(i + 1) % 4] >> 8 & 255] << 8 |
             box[s[(i + 2) % 4] >> 16 & 255] << 16 | unsigned(box[s[(i + 3) % 4] >> 24]) << 24;
    for (int i = 0; i < 4; i++) s[i] = t[i] ^ (t[i] << 8 | t[i] >> 24) ^ (t[i] >> 15) ^ round;
  }
  return {s[0], s[1], s[2], s[3]};
}

__global__ void encipher(uint4* blocks) {
  blocks[thread_index()] = enciphered(substitution, blocks[thread_index()]);
}

CASE(cipher_rounds) {
  const int n = 1 << 16;
  auto box = tabulate(256, [](int i) { return Byte(i * 167 + 13); });
  auto text = tabulate(n, [](unsigned i) { return uint4{scramble(i), scramble(~i), i, 7}; });
  CHECK(cudaMemcpyToSymbol(substitution, box.data(), 256));
  Buffer<uint4> blocks(text);
  encipher<<<n / 256, 256>>>(blocks);
  auto got = blocks.download();
  EXPECT_SAMPLED(i, n, got[i].z == enciphered(box.data(), text[i]).z);
}

// ---- One block ----

__global__ void cholesky(double* a, int n) {
  for (int k = 0; k < n; k++) {
    if (threadIdx.x == 0) a[k * n + k] = sqrt(a[k * n + k]);
    __syncthreads();
    int i = threadIdx.x;
    if (i > k) a[k * n + i] /= a[k * n + k];
    __syncthreads();
    for (int j = k + 1; j <= i; j++) a[j * n + i] -= a[k * n + j] * a[k * n + i];
    __syncthreads();
  }
}

CASE(cholesky_one_block) {
  const int n = 48;
  Buffer<double> a(tabulate(n * n, [](int i) { return 1.0 + std::min(i / n, i % n); }));
  cholesky<<<1, n>>>(a, n);
  EXPECT(near(a.download()[30 * n + 40], 1));
}

__global__ void viterbi(float* best, Byte* back, const float* transition, const float* emission,
                        int steps) {
  __shared__ float score[2][64];
  int s = threadIdx.x;
  score[0][s] = 0;
  for (int t = 0; t < steps; t++) {
    __syncthreads();
    float most = -1;
    int from = 0;
    for (int p = 0; p < 64; p++) {
      float value = score[t % 2][p] + transition[p * 64 + s];
      if (value > most) most = value, from = p;
    }
    score[1 - t % 2][s] = most + emission[t * 64 + s];
    back[t * 64 + s] = from;
  }
  best[s] = score[steps % 2][s];
}

CASE(viterbi_one_block) {
  const int steps = 100;
  Buffer<float> transition(random_reals(64 * 64)), emission(random_reals(steps * 64, 2)), best(64);
  Buffer<Byte> back(steps * 64);
  viterbi<<<1, 64>>>(best, back, transition, emission, steps);
  for (float score : best.download()) EXPECT(score > 1.7f * steps && score < 2 * steps);
}

__global__ void knapsack(int* rows, const int2* items, int count, int capacity) {
  for (int k = 0; k < count; k++, rows += capacity) {
    for (int c = threadIdx.x; c < capacity; c += blockDim.x)
      rows[capacity + c] =
          c < items[k].x ? rows[c] : max(rows[c], rows[c - items[k].x] + items[k].y);
    __syncthreads();
  }
}

CASE(knapsack_one_block) {
  const int count = 50, capacity = 8000;
  Buffer<int2> items(tabulate(count, [](unsigned k) {
    return int2{int(scramble(k) % 150 + 1), 3};
  }));
  Buffer<int> rows((count + 1) * capacity);
  knapsack<<<1, 1024>>>(rows, items, count, capacity);
  EXPECT(rows.download().back() == 3 * count);
}

__global__ void largest_index(int* where, const float* values, int n) {
  __shared__ int best[512];
  int own = threadIdx.x;
  for (int i = own + 512; i < n; i += 512)
    if (values[i] > values[own]) own = i;
  best[threadIdx.x] = own;
  for (int half = 256; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half && values[best[threadIdx.x + half]] > values[best[threadIdx.x]])
      best[threadIdx.x] = best[threadIdx.x + half];
  }
  if (threadIdx.x == 0) *where = best[0];
}

CASE(argmax_one_block) {
  auto logits = random_reals(50257);
  Buffer<float> values(logits);
  Buffer<int> where(1);
  largest_index<<<1, 512>>>(where, values, 50257);
  EXPECT(logits[where.download()[0]] == *std::max_element(logits.begin(), logits.end()));
}

// ---- One thread ----

__global__ void running_totals(int* totals, const int* counts, int n) {
  totals[0] = 0;
  for (int i = 1; i < n; i++) totals[i] = totals[i - 1] + counts[i - 1];
}

CASE(prefix_one_thread) {
  const int n = 2048;
  Buffer<int> counts(std::vector<int>(n, 3)), totals(n);
  running_totals<<<1, 1>>>(totals, counts, n);
  EXPECT(totals.download().back() == 3 * (n - 1));
}

BOTH float3 lorenz(float3 p, float3 k, float h) {
  float x = p.x + h * k.x, y = p.y + h * k.y, z = p.z + h * k.z;
  return {10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3};
}

BOTH void orbit(float3* path, int steps, float h) {
  float3 p = {1, 1, 1};
  for (int t = 0; t < steps; t++) {
    float3 a = lorenz(p, p, 0), b = lorenz(p, a, h / 2), c = lorenz(p, b, h / 2),
           d = lorenz(p, c, h);
    p.x += h / 6 * (a.x + 2 * b.x + 2 * c.x + d.x);
    p.y += h / 6 * (a.y + 2 * b.y + 2 * c.y + d.y);
    p.z += h / 6 * (a.z + 2 * b.z + 2 * c.z + d.z);
    path[t] = p;
  }
}

__global__ void integrate_orbit(float3* path, int steps, float h) { orbit(path, steps, h); }

CASE(orbit_one_thread) {
  std::vector<float3> want(500);
  Buffer<float3> path(500);
  integrate_orbit<<<1, 1>>>(path, 500, 0.002f);
  orbit(want.data(), 500, 0.002f);
  EXPECT(near(path.download().back().z, want.back().z));
}

__global__ void keep_largest(float* heap, int k, const float* values, int n) {
  for (int i = 0; i < n; i++) {
    float value = values[i];
    if (value <= heap[0]) continue;
    int at = 0;
    for (int child = 1; child < k; at = child, child = 2 * at + 1) {
      if (child + 1 < k && heap[child + 1] < heap[child]) child++;
      if (heap[child] >= value) break;
      heap[at] = heap[child];
    }
    heap[at] = value;
  }
}

CASE(heap_one_thread) {
  auto scores = random_reals(1000);
  Buffer<float> values(scores), heap(32);
  keep_largest<<<1, 1>>>(heap, 32, values, 1000);
  std::sort(scores.begin(), scores.end());
  EXPECT(heap.download()[0] == scores[1000 - 32]);
}

// Kernels whose addresses or paths depend on the data: sparse matrices, graphs, sorts and tables.

#include <algorithm>
#include <numeric>

#include "../cases.cuh"

// Compressed rows. Each has `length(row)` columns, within `band` of the diagonal.
struct Sparse {
  std::vector<int> starts = {0}, columns;

  template <class Length>
  Sparse(int n, int band, Length length) {
    for (int row = 0; row < n; row++) {
      for (int k = length(row); k > 0; k--)
        columns.push_back((row + n + scramble(columns.size()) % band - band / 2) % n);
      std::sort(columns.begin() + starts.back(), columns.end());
      starts.push_back(columns.size());
    }
  }
};

// ---- Sparse matrix times vector ----

template <class T>
BOTH T row_product(const int* starts, const int* columns, const T* a, const T* x, int row) {
  T sum = 0;
  for (int k = starts[row]; k < starts[row + 1]; k++) sum += a[k] * x[columns[k]];
  return sum;
}

template <class T>
__global__ void csr_rows(T* y, const int* starts, const int* columns, const T* a, const T* x,
                         int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n) y[row] = row_product(starts, columns, a, x, row);
}

__global__ void csr_warps(float* y, const int* starts, const int* columns, const float* a,
                          const float* x, int n) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= n) return;
  float sum = 0;
  for (int k = starts[row] + lane; k < starts[row + 1]; k += 32) sum += a[k] * x[columns[k]];
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (lane == 0) y[row] = sum;
}

template <class T, class Kernel>
static void run_csr(Kernel kernel, const Sparse& m, int threads_per_row) {
  const int n = m.starts.size() - 1;
  auto a = random_reals<T>(m.columns.size()), x = random_reals<T>(n, 2);
  Buffer<int> starts(m.starts), columns(m.columns);
  Buffer<T> values(a), in(x), out(n);
  kernel<<<blocks_for(n * threads_per_row, 128), 128>>>(out, starts, columns, values, in, n);
  auto got = out.download();
  EXPECT_SAMPLED(
      i, n, near(got[i], row_product(m.starts.data(), m.columns.data(), a.data(), x.data(), i)));
}

CASE(csr_banded) {
  static const Sparse m(300000, 2000, [](int row) { return 5 + scramble(row) % 12; });
  run_csr<double>(csr_rows<double>, m, 1);
}

CASE(csr_power_law) {
  static const Sparse m(100000, 100000,
                        [](int row) { return 2 + 900 / (1 + scramble(row) % 600); });
  run_csr<float>(csr_rows<float>, m, 1);
}

CASE(csr_warp_per_row) {
  static const Sparse m(40000, 40000, [](int row) { return 20 + scramble(row) % 60; });
  run_csr<float>(csr_warps, m, 32);
}

__global__ void ell_product(float* y, const int* columns, const float* a, const float* x, int n,
                            int width) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < width; k++) {
    int column = columns[k * n + row];
    if (column >= 0) sum += a[k * n + row] * x[column];
  }
  y[row] = sum;
}

CASE(ell_mesh) {
  const int n = 1 << 20, width = 7, offsets[] = {-10000, -100, -1, 0, 1, 100, 10000};
  Buffer<int> columns(tabulate(n * width, [&](int i) {
    int column = i % n + offsets[i / n];
    return column < n ? column : -1;
  }));
  Buffer<float> a(std::vector<float>(n * width, 2)), x(std::vector<float>(n, 1)), y(n);
  ell_product<<<n / 256, 256>>>(y, columns, a, x, n, width);
  auto got = y.download();
  EXPECT(got[0] == 8 && got[n / 2] == 14);
}

__global__ void coo_product(float* y, const int* rows, const int* columns, const float* x, int n) {
  int k = blockIdx.x * blockDim.x + threadIdx.x;
  if (k < n) atomicAdd(&y[rows[k]], 0.5f * x[columns[k]]);
}

CASE(coo_atomics) {
  const int n = 200000, entries = 10 * n;
  Buffer<int> rows(tabulate(entries, [](int k) { return k / 10; }));
  Buffer<int> columns(random_integers(entries, n));
  Buffer<float> x(std::vector<float>(n, 1)), y(n);
  coo_product<<<blocks_for(entries, 256), 256>>>(y, rows, columns, x, entries);
  auto got = y.download();
  EXPECT_SAMPLED(i, n, got[i] == 5);
}

// ---- Graphs ----

__global__ void expand_level(int* level, const int* starts, const int* edges, int current, int n) {
  int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v >= n || level[v] != current) return;
  for (int e = starts[v]; e < starts[v + 1]; e++)
    if (level[edges[e]] < 0) level[edges[e]] = current + 1;
}

static const Sparse& random_graph() {
  static const Sparse graph(400000, 400000, [](int v) { return 2 + scramble(v) % 9; });
  return graph;
}

CASE(breadth_first_levels) {
  const Sparse& graph = random_graph();
  const int n = graph.starts.size() - 1;
  Buffer<int> starts(graph.starts), edges(graph.columns);
  Buffer<int> level(tabulate(n, [](int v) { return v ? -1 : 0; }));
  for (int current = 0; current < 10; current++)
    expand_level<<<blocks_for(n, 512), 512>>>(level, starts, edges, current, n);
  auto got = level.download();
  EXPECT(got[graph.columns[0]] == 1 && std::count(got.begin(), got.end(), -1) < n / 10);
}

__global__ void expand_queue(int* next, int* count, int* seen, const int* queue, const int* starts,
                             const int* edges, int length) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= length) return;
  int v = queue[i];
  for (int e = starts[v]; e < starts[v + 1]; e++)
    if (atomicExch(&seen[edges[e]], 1) == 0) next[atomicAdd(count, 1)] = edges[e];
}

CASE(frontier_queue) {
  const Sparse& graph = random_graph();
  const int n = graph.starts.size() - 1, length = 50000;
  Buffer<int> starts(graph.starts), edges(graph.columns), queue(random_integers(length, n));
  Buffer<int> next(n), count(1), seen(n);
  expand_queue<<<blocks_for(length, 256), 256>>>(next, count, seen, queue, starts, edges, length);
  auto marks = seen.download();
  EXPECT(count.download()[0] == std::count(marks.begin(), marks.end(), 1));
}

__global__ void relax_through(int* distance, int k, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y;
  int through = distance[i * n + k] + distance[k * n + j];
  if (through < distance[i * n + j]) distance[i * n + j] = through;
}

CASE(all_pairs_paths) {
  const int n = 1280;
  Buffer<int> distance(random_integers(n * n, 1000));
  for (int k = 0; k < 4; k++) relax_through<<<dim3(n / 256, n), 256>>>(distance, k, n);
  auto d = distance.download();
  EXPECT_SAMPLED(i, n * n, d[i] <= d[i / n * n + 3] + d[3 * n + i % n]);
}

BOTH int follow(const int* next, int at, int steps) {
  while (steps--) at = next[at];
  return at;
}

__global__ void walk_list(int* end, const int* next, int steps) { *end = follow(next, 0, steps); }

CASE(list_one_thread) {
  const int n = 1 << 20;
  auto next = tabulate(n, [](unsigned i) { return int((i * 1664525u + 1013904223u) % n); });
  Buffer<int> list(next), end(1);
  walk_list<<<1, 1>>>(end, list, 500);
  EXPECT(end.download()[0] == follow(next.data(), 0, 500));
}

// ---- Sorts and scans ----

__device__ inline void order_pair(int* keys, int i, int span, int run) {
  int other = i ^ span;
  if (other > i && (keys[i] > keys[other]) == ((i & run) == 0)) {
    int kept = keys[i];
    keys[i] = keys[other], keys[other] = kept;
  }
}

__global__ void bitonic_step(int* keys, int span, int run) {
  order_pair(keys, blockIdx.x * blockDim.x + threadIdx.x, span, run);
}

CASE(bitonic_global) {
  const int n = 1 << 21;
  Buffer<int> keys(random_integers(n, 1 << 30));
  for (int span = 1 << 12; span > 0; span /= 8) bitonic_step<<<n / 512, 512>>>(keys, span, n);
  auto got = keys.download();
  EXPECT_SAMPLED(i, n / 2, got[2 * i] <= got[2 * i + 1]);
}

__global__ void bitonic_block(int* keys) {
  __shared__ int s[1024];
  s[threadIdx.x] = keys[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  for (int run = 2; run <= blockDim.x; run *= 2)
    for (int span = run / 2; span > 0; span /= 2) {
      order_pair(s, threadIdx.x, span, run);
      __syncthreads();
    }
  keys[blockIdx.x * blockDim.x + threadIdx.x] = s[threadIdx.x];
}

static void run_bitonic(int blocks, int block) {
  Buffer<int> keys(random_integers(blocks * block, 1 << 30));
  bitonic_block<<<blocks, block>>>(keys);
  auto got = keys.download();
  EXPECT(std::is_sorted(got.end() - block, got.end()));
}

CASE(bitonic_shared) { run_bitonic(1024, 256); }
CASE(bitonic_one_block) { run_bitonic(1, 1024); }

__global__ void merge_runs(int* out, const int* in, int run) {
  int first = (blockIdx.x * blockDim.x + threadIdx.x) * 2 * run, a = first, b = first + run;
  for (int k = first; k < first + 2 * run; k++)
    out[k] = a < first + run && (b == first + 2 * run || in[a] <= in[b]) ? in[a++] : in[b++];
}

CASE(merge_thread_per_pair) {
  const int n = 1 << 20, run = 32;
  Buffer<int> in(tabulate(n, [](int i) { return int(i % run * 50 + scramble(i) % 50); })), out(n);
  merge_runs<<<n / (2 * run) / 128, 128>>>(out, in, run);
  auto got = out.download();
  EXPECT(std::is_sorted(got.end() - 2 * run, got.end()) && got.back() > 0);
}

__global__ void insertion_sort(int* keys, int n) {
  for (int i = 1; i < n; i++) {
    int key = keys[i], j = i;
    for (; j > 0 && keys[j - 1] > key; j--) keys[j] = keys[j - 1];
    keys[j] = key;
  }
}

CASE(insertion_one_thread) {
  Buffer<int> keys(random_integers(100, 1000));
  insertion_sort<<<1, 1>>>(keys, 100);
  auto got = keys.download();
  EXPECT(std::is_sorted(got.begin(), got.end()));
}

__global__ void scan_tree(int* out, const int* in) {
  __shared__ int s[512];
  int t = threadIdx.x, first = blockIdx.x * 512, offset = 1;
  s[2 * t] = in[first + 2 * t], s[2 * t + 1] = in[first + 2 * t + 1];
  for (int d = 256; d > 0; d /= 2, offset *= 2) {
    __syncthreads();
    if (t < d) s[offset * (2 * t + 2) - 1] += s[offset * (2 * t + 1) - 1];
  }
  if (t == 0) s[511] = 0;
  for (int d = 1; d < 512; d *= 2) {
    offset /= 2;
    __syncthreads();
    if (t < d) {
      int a = offset * (2 * t + 1) - 1, b = a + offset, left = s[a];
      s[a] = s[b], s[b] += left;
    }
  }
  __syncthreads();
  out[first + 2 * t] = s[2 * t], out[first + 2 * t + 1] = s[2 * t + 1];
}

CASE(scan_blocks) {
  const int n = 1 << 21;
  auto host = random_integers(n, 10);
  Buffer<int> in(host), out(n);
  scan_tree<<<n / 512, 256>>>(out, in);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == std::accumulate(&host[i / 512 * 512], &host[i], 0));
}

__global__ void keep_large(float* kept, int* count, const float* values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && values[i] > 0.7f) kept[atomicAdd(count, 1)] = values[i];
}

CASE(compaction) {
  const int n = 1 << 21;
  auto host = random_reals(n);
  Buffer<float> values(host), kept(n);
  Buffer<int> count(1);
  keep_large<<<n / 256, 256>>>(kept, count, values, n);
  EXPECT(count.download()[0] ==
         std::count_if(host.begin(), host.end(), [](float v) { return v > 0.7f; }));
}

__global__ void scatter(int* out, const int* in, const int* place, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[place[i]] = in[i];
}

CASE(permutation) {
  const int n = 1 << 21;
  auto places = tabulate(n, [](unsigned i) { return int(i * 2654435761u % n); });
  Buffer<int> in(places), place(places), out(n);
  scatter<<<n / 256, 256>>>(out, in, place, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == int(i));
}

// ---- Tables ----

BOTH int lower_index(const float* table, int n, float key) {
  int low = 0, high = n - 1;
  while (high - low > 1) {
    int middle = (low + high) / 2;
    if (table[middle] > key)
      high = middle;
    else
      low = middle;
  }
  return low;
}

__global__ void search(int* found, const float* table, const float* keys, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  found[i] = lower_index(table, n, keys[i]);
}

CASE(binary_search) {
  const int n = 1 << 22, queries = 1 << 19;
  auto sorted = tabulate(n, [](int i) { return float(i) / n; }), wanted = random_reals(queries);
  Buffer<float> table(sorted), keys(wanted);
  Buffer<int> found(queries);
  search<<<queries / 256, 256>>>(found, table, keys, n);
  auto got = found.download();
  EXPECT_SAMPLED(i, queries, got[i] == lower_index(sorted.data(), n, wanted[i]));
}

struct Sample {
  double energy, total, elastic, capture;
};

BOTH double cross_section(const Sample* table, int points, int nuclides, unsigned particle) {
  double energy = scramble(particle) / 4294967296.0, sum = 0;
  for (int k = 0; k < nuclides; k++) {
    const Sample* low = table + k * points + int(energy * (points - 1));
    double f = energy * (points - 1) - int(energy * (points - 1));
    sum += low[0].total + f * (low[1].total - low[0].total) + low[0].elastic * low[1].capture;
  }
  return sum;
}

__global__ void look_up(double* out, const Sample* table, int points, int nuclides) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = cross_section(table, points, nuclides, i);
}

CASE(cross_sections) {
  const int points = 200000, nuclides = 12, n = 1 << 17;
  auto samples = tabulate(points * nuclides, [](int i) { return Sample{0, i * 1e-6, 1, 2}; });
  Buffer<Sample> table(samples);
  Buffer<double> out(n);
  look_up<<<n / 256, 256>>>(out, table, points, nuclides);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], cross_section(samples.data(), points, nuclides, i)));
}

__global__ void insert_keys(unsigned* slots, const unsigned* keys, unsigned mask) {
  unsigned key = keys[blockIdx.x * blockDim.x + threadIdx.x], slot = scramble(key) & mask;
  while (atomicCAS(&slots[slot], 0, key) != 0) slot = (slot + 1) & mask;
}

__global__ void find_keys(int* found, const unsigned* slots, const unsigned* keys, unsigned mask) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned key = keys[i], slot = scramble(key) & mask;
  while (slots[slot] != 0 && slots[slot] != key) slot = (slot + 1) & mask;
  found[i] = slots[slot] == key;
}

CASE(hash_table) {
  const int n = 1 << 20;
  Buffer<unsigned> keys(tabulate(n, [](unsigned i) { return i * 7 + 1; })), slots(2 * n);
  Buffer<int> found(n);
  insert_keys<<<n / 256, 256>>>(slots, keys, 2 * n - 1);
  find_keys<<<n / 256, 256>>>(found, slots, keys, 2 * n - 1);
  auto got = found.download();
  EXPECT(std::count(got.begin(), got.end(), 1) == n);
}

BOTH unsigned checksum(const unsigned char* bytes, int n, const unsigned* table) {
  unsigned crc = ~0u;
  for (int i = 0; i < n; i++) crc = table[(crc ^ bytes[i]) & 255] ^ (crc >> 8);
  return ~crc;
}

__global__ void checksums(unsigned* out, const unsigned char* packets, const unsigned* table,
                          int n) {
  __shared__ unsigned s[256];
  s[threadIdx.x] = table[threadIdx.x];
  __syncthreads();
  int i = blockIdx.x * 256 + threadIdx.x;
  out[i] = checksum(packets + i * n, n, s);
}

CASE(packet_checksums) {
  const int n = 1 << 16, length = 120;
  auto bytes = random_integers<unsigned char>(n * length, 256);
  auto words = tabulate(256, [](int i) { return scramble(i); });
  Buffer<unsigned char> packets(bytes);
  Buffer<unsigned> table(words), out(n);
  checksums<<<n / 256, 256>>>(out, packets, table, length);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == checksum(&bytes[i * length], length, words.data()));
}

__global__ void count_letters(int* counts, const unsigned char* text, int n) {
  __shared__ int local[128];
  if (threadIdx.x < 128) local[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&local[text[i] & 127], 1);
  __syncthreads();
  if (threadIdx.x < 128) atomicAdd(&counts[threadIdx.x], local[threadIdx.x]);
}

CASE(letter_histogram) {
  const int n = 8 << 20;
  Buffer<unsigned char> text(random_integers<unsigned char>(n, 26));
  Buffer<int> counts(128);
  count_letters<<<512, 256>>>(counts, text, n);
  auto got = counts.download();
  EXPECT(std::accumulate(got.begin(), got.end(), 0) == n);
}

// ---- Dynamic programming ----

BOTH int best_score(int diagonal, int up, int left, bool match) {
  int gap = (up > left ? up : left) - 1, pair = diagonal + (match ? 2 : -1);
  return pair > gap ? pair : gap;
}

__global__ void align_diagonal(int* score, const char* a, const char* b, int diagonal, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x + 1, j = diagonal - i, c = i * n + j;
  if (i < n && j >= 1 && j < n)
    score[c] = best_score(score[c - n - 1], score[c - n], score[c - 1], a[i] == b[j]);
}

CASE(alignment_diagonals) {
  const int n = 1024;
  Buffer<char> a(n), b(n);
  Buffer<int> score(n * n);
  for (int diagonal = 2; diagonal <= 200; diagonal++)
    align_diagonal<<<n / 128, 128>>>(score, a, b, diagonal, n);
  EXPECT(score.download()[100 * n + 100] == 200);
}

__global__ void align_tiles(int* out, const char* a, const char* b) {
  __shared__ int s[33][33];
  int t = threadIdx.x;
  a += blockIdx.x * 32, b += blockIdx.x * 32;
  s[0][t + 1] = s[t + 1][0] = -t - 1;
  if (t == 0) s[0][0] = 0;
  __syncthreads();
  for (int diagonal = 0; diagonal < 63; diagonal++) {
    int j = diagonal - t;
    if (j >= 0 && j < 32)
      s[t + 1][j + 1] = best_score(s[t][j], s[t][j + 1], s[t + 1][j], a[t] == b[j]);
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = s[32][32];
}

CASE(alignment_tiles) {
  const int pairs = 2048;
  auto letters = random_integers<char>(32 * pairs, 4);
  Buffer<char> a(letters), b(letters);
  Buffer<int> out(pairs);
  align_tiles<<<pairs, 32>>>(out, a, b);
  auto got = out.download();
  EXPECT_SAMPLED(i, pairs, got[i] == 64);
}

// The edit distances of pairs of DNA reads: a block of 32 threads a pair, which sweeps the
// anti-diagonals of the table and keeps the last three in shared memory.
#include "application.cuh"

constexpr int READ_LENGTH = 100;

__global__ void alignment(const char *reads, const char *references, int *distances, int length) {
    __shared__ int diagonals[3][READ_LENGTH + 1];
    const char *a = reads + (size_t)blockIdx.x * length, *b = references + (size_t)blockIdx.x * length;
    for (int d = 0; d <= 2 * length; d++) {
        int *now = diagonals[d % 3], *last = diagonals[(d + 2) % 3], *before = diagonals[(d + 1) % 3];
        for (int i = max(0, d - length) + threadIdx.x; i <= min(d, length); i += blockDim.x) {
            int j = d - i;
            if (i == 0 || j == 0)
                now[i] = d;
            else
                now[i] = min(min(last[i - 1], last[i]) + 1, before[i - 1] + (a[i - 1] != b[j - 1]));
        }
        __syncthreads();
    }
    if (threadIdx.x == 0)
        distances[blockIdx.x] = diagonals[2 * length % 3][length];
}

struct Alignment : Application {
    Array<char> reads, references;
    Array<int> distances;

    explicit Alignment(int pairs) : distances(pairs) {
        for (int i = 0; i < pairs * READ_LENGTH; i++) {
            references.push_back("ACGT"[below(4)]);
            reads.push_back(below(5) ? references.back() : "ACGT"[below(4)]);
        }
        reads.upload(), references.upload();
    }
    void launch() override {
        alignment<<<distances.size(), 32>>>(reads.device, references.device, distances.allocate(), READ_LENGTH);
    }
    void verify() override {
        distances.download();
        for (size_t pair = 0; pair < distances.size(); pair++) {
            const char *a = &reads[pair * READ_LENGTH], *b = &references[pair * READ_LENGTH];
            int table[READ_LENGTH + 1][READ_LENGTH + 1];
            for (int i = 0; i <= READ_LENGTH; i++)
                for (int j = 0; j <= READ_LENGTH; j++)
                    table[i][j] = !i || !j ? i + j
                                           : std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                                                       table[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
            expect(distances[pair], table[READ_LENGTH][READ_LENGTH]);
        }
    }
};

// A sparse matrix in CSR form times a vector, in doubles: a thread a row, and rows of uneven length.
#include "application.cuh"

__global__ void spmv(size_t rows, const size_t *row_start, const int *columns, const double *values, const double *x,
                     double *y) {
    size_t row = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    double sum = 0.0;
    for (size_t k = row_start[row]; k < row_start[row + 1]; k++)
        sum += values[k] * x[columns[k]];
    y[row] = sum;
}

struct Spmv : Application {
    Array<size_t> row_start{0};
    Array<int> columns;
    Array<double> values, x, y;

    explicit Spmv(int n) : y(n) {
        for (int row = 0; row < n; row++) {
            for (int left = 4 + below(25); left; left--) {
                columns.push_back((row + n - 500 + below(1000)) % n);
                values.push_back(uniform(-1, 1));
            }
            std::sort(columns.begin() + row_start.back(), columns.end());
            row_start.push_back(columns.size());
            x.push_back(uniform(-1, 1));
        }
        row_start.upload(), columns.upload(), values.upload(), x.upload();
    }
    void launch() override {
        spmv<<<blocks_for(y.size(), 128), 128>>>(y.size(), row_start.device, columns.device, values.device, x.device,
                                                 y.allocate());
    }
    void verify() override {
        y.download();
        for (size_t row = 0; row < y.size(); row++) {
            double sum = 0;
            for (size_t k = row_start[row]; k < row_start[row + 1]; k++)
                sum += values[k] * x[columns[k]];
            expect(y[row], sum, 1e-12);
        }
    }
};

// What the application-like kernels share: arrays with a copy on each side, seeded inputs, and
// the comparison with the host's result.
#pragma once

#include "../check.cuh"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

// The constructor takes the size and makes the input. Every launch() does the same work.
struct Application {
    virtual ~Application() = default;
    virtual void launch() = 0;
    // Compares the result with the host's, by expect().
    virtual void verify() = 0;

    double checksum = 0; // of the values that were compared
    size_t mismatches = 0;

  protected:
    void expect(double got, double wanted, double tolerance = 0) {
        mismatches += !(std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted)));
        checksum += std::abs(got);
    }
    double uniform(double low, double high) { return low + (high - low) * (random() / 4294967296.0); }
    int below(int limit) { return random() % limit; }

  private:
    std::mt19937 random{1};
};

template <class T> struct Array : std::vector<T> {
    using std::vector<T>::vector;
    T *device = nullptr;

    ~Array() { cudaFree(device); }
    size_t bytes() const { return this->size() * sizeof(T); }
    T *allocate() {
        if (!device)
            check(cudaMalloc(&device, bytes()));
        return device;
    }
    T *upload() {
        check(cudaMemcpy(allocate(), this->data(), bytes(), cudaMemcpyHostToDevice));
        return device;
    }
    T *zero() {
        check(cudaMemset(allocate(), 0, bytes()));
        return device;
    }
    void download() { check(cudaMemcpy(this->data(), device, bytes(), cudaMemcpyDeviceToHost)); }
};

static int blocks_for(size_t count, int threads) {
    return (count + threads - 1) / threads;
}

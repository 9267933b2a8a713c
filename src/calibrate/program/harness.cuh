/* What every benchmark uses. The program prints the lines of a GPU description; on a failure it
 * writes the cause to standard error and exits. */
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) check(call, #call)
static void check(cudaError_t status, const char *call) {
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "%s failed: %s\n", call, cudaGetErrorString(status));
    exit(1);
}

static cudaDeviceProp device;

/* `name` is a row of rates.def. */
static double report(const char *name, double value) {
    printf(value < 1e4 ? "%s = %.4g\n" : "%s = %.0f\n", name, value);
    return value;
}

/* For a difference between two measurements, which noise can make 0 or less. */
static double positive(double difference) {
    return std::max(difference, 0.01);
}

static double median_of(std::vector<double> values) {
    std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
    return values[values.size() / 2];
}

/* The median of what `measure` returns, after one run that warms things up. */
template <class Measure> static double median(Measure measure, int runs = 5) {
    std::vector<double> values(runs);
    measure();
    for (double &value : values)
        value = measure();
    return median_of(values);
}

static double host_ns() {
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::nano>(now).count();
}

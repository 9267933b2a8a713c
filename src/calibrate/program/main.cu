/* The program that `warpwise calibrate` builds and runs. It prints the figures and rates of the
 * first GPU as lines of a description. */
#include "control.cuh"
#include "host.cuh"
#include "latencies.cuh"
#include "traffic.cuh"
#include "units.cuh"

#include <cmath>

static void print_figure(const char *name, long long value) {
    printf("%s = %lld\n", name, value);
}

static void print_list(const char *name, const int *values, int count) {
    printf("%s =", name);
    for (int i = 0; i < count; i++)
        printf(" %d", values[i]);
    printf("\n");
}

static int attribute(cudaDeviceAttr which) {
    int value;
    CHECK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

/* Many GPUs run well above the clock that they state. */
static int working_clock_khz() {
    int stated = attribute(cudaDevAttrClockRate), measured = 1000 * (int)(1000 * cycles_per_ns);
    return std::abs(measured - stated) < stated / 100 ? stated : measured;
}

static void print_figures() {
    printf("device_name = %s\n\nsource = the CUDA driver, and the clock as it ran\n", device.name);
#define WW_PROPERTY(type, field, member) print_figure(#field, device.member);
#define WW_PROPERTY_LIST(field, count, member) print_list(#field, device.member, count);
#define WW_FIGURE(type, field)
#include "properties.def"
    print_figure("clock_khz", working_clock_khz());
    print_figure("memory_clock_khz", attribute(cudaDevAttrMemoryClockRate));
    print_figure("fp32_to_fp64_ratio", attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio));
}

int main() {
    setlinebuf(stdout);
    CHECK(cudaGetDeviceProperties(&device, 0));
    prepare_timing();
    print_figures();
    printf("\nsource = measured by warpwise calibrate\n");
    measure_units();
    measure_control();
    measure_latencies();
    measure_traffic();
    CHECK(cudaFree(memory));
    measure_host();
}

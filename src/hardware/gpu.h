/* The GPUs that can be modelled. Their descriptions are the text files in hardware/gpus, which are
 * built into the program; docs/gpus.md gives the format. A ww_gpu is plain data that owns nothing.
 * Members of cudaDeviceProp that properties.def does not list describe a machine, not a GPU. */
#pragma once

#include "base/error.h"
#include "hardware/rates.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    char name[32];        /* "h100" */
    char device_name[96]; /* "NVIDIA H100 80GB HBM3" */
#define WW_PROPERTY(type, field, member) type field;
#define WW_PROPERTY_LIST(field, count, member) int field[count];
#define WW_FIGURE(type, field) type field;
#include "hardware/properties.def"
    ww_rates rates;
    bool calibrated; /* its rates were measured on one, not worked out from its data sheet */
} ww_gpu;

/* `name` is that of a built-in GPU, in either case, or the path of a file that ends in ".gpu". */
bool ww_gpu_load(const char *name, ww_gpu *gpu, ww_error *err);

/* The built-in GPUs, in alphabetical order; NULL past the last. */
const char *ww_gpu_name(size_t index);

/* The GPU to model when the user names none, for a program whose code was built for these
 * architectures (90 for sm_90; repeats are fine): one that fits if there is only one, else h100. */
const char *ww_gpu_default(const int *architectures, size_t count);

/* 90 for compute capability 9.0. */
static inline int ww_gpu_architecture(const ww_gpu *gpu) {
    return 10 * gpu->major + gpu->minor;
}

/* CUDA 13 builds for nothing older than sm_75, so an older GPU serves only for occupancy. */
static inline bool ww_gpu_can_run(const ww_gpu *gpu) {
    return ww_gpu_architecture(gpu) >= 75;
}

static inline double ww_cycles_per_ns(const ww_gpu *gpu) {
    return gpu->clock_khz / 1e6;
}

/* The DRAM's peak: two transfers a clock. */
static inline double ww_gpu_memory_bytes_per_second(const ww_gpu *gpu) {
    return 2e3 * gpu->memory_clock_khz * gpu->memory_bus_bits / 8;
}

/* Every core, with a fused multiply-add as two. */
static inline double ww_gpu_fp32_flops_per_second(const ww_gpu *gpu) {
    return 2e3 * gpu->clock_khz * gpu->sm_count * gpu->cores_per_sm;
}

/* One row of properties.def, for code that goes through them all. */
typedef struct {
    const char *name;
    size_t offset, element_bytes, count;
} ww_gpu_figure;

/* NULL past the last. */
const ww_gpu_figure *ww_gpu_figure_at(size_t index);
int64_t ww_gpu_figure_value(const ww_gpu *gpu, const ww_gpu_figure *figure, size_t element);

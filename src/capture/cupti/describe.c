/* A GPU that is not built in extends the built-in one of the nearest architecture, which supplies
 * what the driver does not tell: units of allocation, cores, and how its rates follow from its
 * clocks. */
#include "capture/cupti/describe.h"

#include "base/file.h"
#include "base/text.h"
#include "hardware/gpu.h"

#include <ctype.h>
#include <string.h>

#define FIGURE(field, attribute)                                                                   \
    { #field, CU_DEVICE_ATTRIBUTE_##attribute }

static const struct {
    const char *key;
    CUdevice_attribute attribute;
} FIGURES[] = {FIGURE(major, COMPUTE_CAPABILITY_MAJOR),
               FIGURE(minor, COMPUTE_CAPABILITY_MINOR),
               FIGURE(sm_count, MULTIPROCESSOR_COUNT),
               FIGURE(fp32_to_fp64_ratio, SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
               FIGURE(clock_khz, CLOCK_RATE),
               FIGURE(max_threads_per_sm, MAX_THREADS_PER_MULTIPROCESSOR),
               FIGURE(max_blocks_per_sm, MAX_BLOCKS_PER_MULTIPROCESSOR),
               FIGURE(registers_per_block, MAX_REGISTERS_PER_BLOCK),
               FIGURE(registers_per_sm, MAX_REGISTERS_PER_MULTIPROCESSOR),
               FIGURE(shared_bytes_per_block_optin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
               FIGURE(shared_bytes_per_sm, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
               FIGURE(reserved_shared_bytes_per_block, RESERVED_SHARED_MEMORY_PER_BLOCK),
               FIGURE(memory_clock_khz, MEMORY_CLOCK_RATE),
               FIGURE(memory_bus_bits, GLOBAL_MEMORY_BUS_WIDTH),
               FIGURE(l2_bytes, L2_CACHE_SIZE),
               FIGURE(copy_engines, ASYNC_ENGINE_COUNT),
               FIGURE(integrated, INTEGRATED)};

static int attribute_of(CUdevice device, CUdevice_attribute attribute) {
    int value = 0;
    return ww_driver.cuDeviceGetAttribute(&value, attribute, device) == CUDA_SUCCESS ? value : 0;
}

/* A slice of a GPU, or its laptop form, may have its name and fewer SMs. */
static const char *built_in_match(CUdevice device, const char *device_name) {
    int sm_count = attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    const char *name;
    for (size_t i = 0; (name = ww_gpu_name(i)); i++) {
        ww_gpu gpu;
        ww_error ignored;
        if (ww_gpu_load(name, &gpu, &ignored) && gpu.sm_count == sm_count &&
            strcmp(gpu.device_name, device_name) == 0)
            break;
    }
    return name;
}

/* "NVIDIA RTX A4000" becomes "rtx-a4000". */
static const char *label_of(ww_arena *arena, const char *device_name) {
    const char *maker = "NVIDIA ";
    char *label = ww_arena_strdup(
        arena, device_name + (ww_starts_with(device_name, maker) ? strlen(maker) : 0));
    for (char *c = label; *c; c++)
        *c = (char)(isascii(*c) && isalnum(*c) ? *c | ' ' : '-');
    return *label ? label : "local";
}

static void write_description(CUdevice device, const char *device_name, ww_text *text) {
    int architecture = 10 * attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                       attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    ww_text_printf(text, "format = warpwise-gpu 1\nextends = %s\ndevice_name = %s\n",
                   ww_gpu_default(&architecture, 1), *device_name ? device_name : "unnamed");
    ww_text_printf(text, "source = the driver's attributes\n");
    size_t memory_bytes = 0;
    if (ww_driver.cuDeviceTotalMem(&memory_bytes, device) == CUDA_SUCCESS && memory_bytes)
        ww_text_printf(text, "global_memory_bytes = %zu\n", memory_bytes);
    for (size_t i = 0; i < sizeof FIGURES / sizeof *FIGURES; i++) {
        int value = attribute_of(device, FIGURES[i].attribute);
        if (value > 0 || FIGURES[i].attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
            ww_text_printf(text, "%s = %d\n", FIGURES[i].key, value);
    }
}

const char *ww_describe_device(ww_arena *arena, CUdevice device, const char *folder,
                               ww_error *err) {
    char device_name[96] = "";
    CUresult status = ww_driver.cuDeviceGetName(device_name, sizeof device_name - 1, device);
    if (status != CUDA_SUCCESS) {
        ww_error_set(err, "the driver cannot name its GPU: %s", ww_driver_error_name(status));
        return NULL;
    }
    const char *known = built_in_match(device, device_name);
    if (known)
        return known;
    const char *path = ww_arena_printf(arena, "%s/%s.gpu", folder, label_of(arena, device_name));
    ww_text text = {0};
    write_description(device, device_name, &text);
    bool written = ww_file_write(path, text.bytes, text.length, err);
    ww_text_release(&text);
    return written ? path : NULL;
}

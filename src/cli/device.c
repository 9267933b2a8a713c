/* `warpwise device`: one GPU's resources, under the labels that people know from NVIDIA's
 * deviceQuery, or the list of GPUs. The JSON has every figure under its key in the data files. */
#include "cli/commands.h"
#include "cli/output.h"
#include "report/json.h"

enum { LABEL_COLUMNS = 48, MEBIBYTE = 1 << 20 };

__attribute__((format(printf, 3, 4))) static void row(ww_text *out, const char *label,
                                                      const char *format, ...) {
    ww_text_printf(out, "  %-*s", LABEL_COLUMNS, label);
    va_list arguments;
    va_start(arguments, format);
    ww_text_vprintf(out, format, arguments);
    va_end(arguments);
    ww_text_printf(out, "\n");
}

static void yes_or_no(ww_text *out, const char *label, int present) {
    row(out, label, "%s", present ? "Yes" : "No");
}

static void describe_speed(const ww_gpu *gpu, ww_text *out) {
    row(out, "CUDA driver version / runtime version", "13.0 / 13.0 (emulated)");
    row(out, "Compute capability", "%d.%d", gpu->major, gpu->minor);
    row(out, "Multiprocessors (SMs)", "%d", gpu->sm_count);
    row(out, "CUDA cores", "%d (%d per SM)", gpu->sm_count * gpu->cores_per_sm, gpu->cores_per_sm);
    row(out, "GPU max clock rate", "%d MHz", gpu->clock_khz / 1000);
    row(out, "Peak FP32, from cores and clock", "%.1f TFLOP/s",
        ww_gpu_fp32_flops_per_second(gpu) / 1e12);
    row(out, "Global memory", "%lld MiB (%lld bytes)",
        (long long)gpu->global_memory_bytes / MEBIBYTE, (long long)gpu->global_memory_bytes);
    row(out, "Memory clock rate", "%d MHz", gpu->memory_clock_khz / 1000);
    row(out, "Memory bus width", "%d-bit", gpu->memory_bus_bits);
    row(out, "Peak memory bandwidth, from bus and clock", "%.0f GB/s",
        ww_gpu_memory_bytes_per_second(gpu) / 1e9);
    row(out, "L2 cache size", "%d bytes", gpu->l2_bytes);
    row(out, "Rates for predicting time", "%s",
        gpu->calibrated ? "measured" : "from the data sheet (uncalibrated)");
}

static void describe_limits(const ww_gpu *gpu, ww_text *out) {
    row(out, "Constant memory", "%d bytes", gpu->constant_memory_bytes);
    row(out, "Shared memory per block", "%d bytes (%d by opting in)", gpu->shared_bytes_per_block,
        gpu->shared_bytes_per_block_optin);
    row(out, "Shared memory per multiprocessor", "%d bytes", gpu->shared_bytes_per_sm);
    row(out, "Registers per block", "%d", gpu->registers_per_block);
    row(out, "Registers per multiprocessor", "%d", gpu->registers_per_sm);
    row(out, "Warp size", "%d", gpu->warp_size);
    row(out, "Maximum threads per multiprocessor", "%d", gpu->max_threads_per_sm);
    row(out, "Maximum blocks per multiprocessor", "%d", gpu->max_blocks_per_sm);
    row(out, "Maximum threads per block", "%d", gpu->max_threads_per_block);
    row(out, "Maximum block dimensions (x, y, z)", "(%d, %d, %d)", gpu->max_block[0],
        gpu->max_block[1], gpu->max_block[2]);
    row(out, "Maximum grid dimensions (x, y, z)", "(%d, %d, %d)", gpu->max_grid[0],
        gpu->max_grid[1], gpu->max_grid[2]);
    row(out, "Maximum memory pitch", "%d bytes", gpu->max_pitch_bytes);
}

static void describe_textures(const ww_gpu *gpu, ww_text *out) {
    const int *flat = gpu->max_texture_2d, *solid = gpu->max_texture_3d;
    const int *lines = gpu->max_texture_1d_layered, *planes = gpu->max_texture_2d_layered;
    row(out, "Maximum texture dimensions", "1D (%d), 2D (%d, %d), 3D (%d, %d, %d)",
        gpu->max_texture_1d, flat[0], flat[1], solid[0], solid[1], solid[2]);
    row(out, "Maximum layered 1D texture size", "(%d), %d layers", lines[0], lines[1]);
    row(out, "Maximum layered 2D texture size", "(%d, %d), %d layers", planes[0], planes[1],
        planes[2]);
    row(out, "Texture alignment", "%d bytes", gpu->texture_alignment_bytes);
    row(out, "Surface alignment", "%d bytes", gpu->surface_alignment_bytes);
}

static void describe_features(const ww_gpu *gpu, ww_text *out) {
    row(out, "Concurrent copy and kernel execution", "%s, with %d copy engines",
        gpu->copy_engines ? "Yes" : "No", gpu->copy_engines);
    yes_or_no(out, "Integrated GPU sharing host memory", gpu->integrated);
    yes_or_no(out, "Host page-locked memory mapping", gpu->can_map_host_memory);
    row(out, "ECC", "%s", gpu->ecc_enabled ? "Enabled" : "Disabled");
    yes_or_no(out, "Unified addressing (UVA)", gpu->unified_addressing);
    yes_or_no(out, "Managed memory", gpu->managed_memory);
    yes_or_no(out, "Compute preemption", gpu->compute_preemption);
    yes_or_no(out, "Cooperative kernel launch", gpu->cooperative_launch);
    row(out, "Run time limit on kernels", "No (emulated)");
    row(out, "Compute mode", "Default (emulated)");
    row(out, "PCI domain / bus / device ID", "none (emulated)");
}

static json_object *figure_json(const ww_gpu *gpu, const ww_gpu_figure *figure) {
    if (figure->count == 1)
        return json_object_new_int64(ww_gpu_figure_value(gpu, figure, 0));
    json_object *list = json_object_new_array();
    for (size_t i = 0; i < figure->count; i++)
        json_object_array_add(list, json_object_new_int64(ww_gpu_figure_value(gpu, figure, i)));
    return list;
}

static json_object *add_gpu(json_object *json, const ww_gpu *gpu) {
    json_object_object_add(json, "name", json_object_new_string(gpu->name));
    json_object_object_add(json, "device_name", json_object_new_string(gpu->device_name));
    const ww_gpu_figure *figure;
    for (size_t i = 0; (figure = ww_gpu_figure_at(i)); i++)
        json_object_object_add(json, figure->name, figure_json(gpu, figure));
    json_object_object_add(json, "calibrated", json_object_new_boolean(gpu->calibrated));
    for (size_t i = 0; i < WW_RATE_COUNT; i++)
        ww_json_put(json, ww_rate_rows[i].name,
                    ww_json_number_if(true, ww_rate_value(&gpu->rates, i)));
    return json;
}

static bool list_gpus(const char *json_path, ww_error *err) {
    ww_text text = {0};
    json_object *json = ww_output_json("warpwise-devices"), *gpus = json_object_new_array();
    json_object_object_add(json, "gpus", gpus);
    ww_text_printf(&text, "%-8s %-7s %4s %10s %10s  %s\n", "name", "arch", "SMs", "memory",
                   "bandwidth", "device");
    ww_gpu gpu;
    for (size_t i = 0; ww_gpu_name(i) && ww_gpu_load(ww_gpu_name(i), &gpu, err); i++) {
        ww_text_printf(&text, "%-8s sm_%-4d %4d %6.1f GiB %5.0f GB/s  %s%s\n", gpu.name,
                       ww_gpu_architecture(&gpu), gpu.sm_count,
                       (double)gpu.global_memory_bytes / (1 << 30),
                       ww_gpu_memory_bytes_per_second(&gpu) / 1e9, gpu.device_name,
                       ww_gpu_can_run(&gpu) ? "" : " (occupancy only)");
        json_object_array_add(gpus, add_gpu(json_object_new_object(), &gpu));
    }
    return ww_output_answer(&text, json, json_path, err);
}

bool ww_command_device(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    (void)arena, (void)status;
    const char *json_path = options->values[WW_OPTION_JSON];
    const char *name =
        options->words.count ? options->words.items[0] : options->values[WW_OPTION_GPU];
    if (!name)
        return list_gpus(json_path, err);
    ww_gpu gpu;
    if (!ww_gpu_load(name, &gpu, err))
        return false;
    ww_text text = {0};
    ww_text_printf(&text, "%s: %s\n", gpu.name, gpu.device_name);
    describe_speed(&gpu, &text);
    describe_limits(&gpu, &text);
    describe_textures(&gpu, &text);
    describe_features(&gpu, &text);
    return ww_output_answer(&text, add_gpu(ww_output_json("warpwise-device"), &gpu), json_path,
                            err);
}

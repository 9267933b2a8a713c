/* GPU descriptions, and occupancy against the toolkit's own calculator. */
#include "unit.h"

#include "base/file.h"
#include "base/vec.h"
#include "hardware/occupancy.h"

#include <limits.h>
#include <string.h>

#include <cuda_occupancy.h>

static ww_gpu loaded(const char *name) {
    ww_gpu gpu;
    ww_error err;
    if (!ww_gpu_load(name, &gpu, &err))
        fail_msg("%s", err.message);
    return gpu;
}

static int blocks_by_toolkit(const ww_gpu *gpu, ww_block_needs needs) {
    cudaOccDeviceProp device = {
        .computeMajor = gpu->major,
        .computeMinor = gpu->minor,
        .maxThreadsPerBlock = gpu->max_threads_per_block,
        .maxThreadsPerMultiprocessor = gpu->max_threads_per_sm,
        .regsPerBlock = gpu->registers_per_block,
        .regsPerMultiprocessor = gpu->registers_per_sm,
        .warpSize = gpu->warp_size,
        .sharedMemPerBlock = gpu->shared_bytes_per_block,
        .sharedMemPerMultiprocessor = gpu->shared_bytes_per_sm,
        .numSms = gpu->sm_count,
        .sharedMemPerBlockOptin = gpu->shared_bytes_per_block_optin,
        .reservedSharedMemPerBlock = gpu->reserved_shared_bytes_per_block,
    };
    cudaOccFuncAttributes kernel = {
        .maxThreadsPerBlock = INT_MAX,
        .numRegs = (int)needs.registers,
        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
        .maxDynamicSharedSizeBytes = gpu->shared_bytes_per_block_optin,
        .numBlockBarriers = (int)needs.barriers,
    };
    cudaOccDeviceState preferences = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult result = {0};
    assert_int_equal(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel,
                                                             &preferences, (int)needs.threads,
                                                             needs.shared_bytes),
                     CUDA_OCC_SUCCESS);
    return result.activeBlocksPerMultiprocessor;
}

static void compare(const ww_gpu *gpu, ww_block_needs needs) {
    int ours = (int)ww_occupancy_of(gpu, needs).blocks, theirs = blocks_by_toolkit(gpu, needs);
    if (ours != theirs)
        fail_msg("%s, %u threads, %u registers, %lu bytes: %d blocks, not %d", gpu->name,
                 needs.threads, needs.registers, needs.shared_bytes, ours, theirs);
}

WW_TEST(occupancy_agrees_with_the_toolkit_on_every_gpu) {
    size_t count = 0;
    for (; ww_gpu_name(count); count++) {
        ww_gpu gpu = loaded(ww_gpu_name(count));
        for (uint32_t threads = 1; threads <= 1056; threads += threads % 32 ? 31 : 1) {
            for (uint32_t registers = 0; registers <= 255; registers++)
                compare(&gpu, (ww_block_needs){threads, registers, 0, 1});
            for (uint64_t shared = 0; shared <= 240 << 10; shared += shared % 128 ? 127 : 1)
                compare(&gpu, (ww_block_needs){threads, 32 + shared % 41, shared, 1});
            for (uint32_t barriers = 0; barriers <= 16; barriers++)
                compare(&gpu, (ww_block_needs){threads, 16, 0, barriers});
        }
    }
    assert_int_equal(count, 13);
}

static void assert_cliff(ww_cliff cliff, uint64_t value, uint32_t warps) {
    assert_true(cliff.exists);
    assert_int_equal(cliff.value, value);
    assert_int_equal(cliff.warps, warps);
}

WW_TEST(cliffs_are_the_nearest_values_that_change_occupancy) {
    ww_gpu gpu = loaded("h100");
    ww_block_needs needs = {.threads = 256, .registers = 33};
    assert_int_equal(ww_occupancy_of(&gpu, needs).limiter, WW_LIMITER_REGISTERS);
    ww_cliffs cliffs = ww_occupancy_cliffs(&gpu, needs);
    assert_cliff(cliffs.fewer_registers, 32, 64);
    assert_cliff(cliffs.more_registers, 41, 40);
    assert_cliff(cliffs.more_shared, 233472 / 6 - 1024 + 1, 40);
    assert_false(cliffs.less_shared.exists);
    assert_false(cliffs.better_block.exists);

    needs = (ww_block_needs){.threads = 64, .registers = 16, .shared_bytes = 48 << 10};
    cliffs = ww_occupancy_cliffs(&gpu, needs);
    assert_cliff(cliffs.less_shared, 45568, 10);
    assert_cliff(cliffs.better_block, 512, 64);
}

WW_TEST(the_default_gpu_fits_the_only_architecture) {
    static const int architectures[] = {75, 80, 86, 87, 89, 90, 100, 120};
    for (size_t i = 0; i < WW_COUNT_OF(architectures); i++) {
        ww_gpu gpu = loaded(ww_gpu_default((int[]){architectures[i], architectures[i]}, 2));
        assert_int_equal(ww_gpu_architecture(&gpu), architectures[i]);
    }
    assert_string_equal(ww_gpu_default((int[]){75, 86}, 2), "h100");
    assert_string_equal(ww_gpu_default(NULL, 0), "h100");
    assert_string_equal(loaded("RTX 4090").name, "rtx4090");
}

static bool load_text(const char *text, ww_gpu *gpu, ww_error *err) {
    ww_arena arena = {0};
    const char *folder = ww_folder_make_temporary(&arena, err);
    const char *path = ww_arena_printf(&arena, "%s/mine.gpu", folder);
    assert_true(ww_file_write(path, text, strlen(text), err));
    bool read = ww_gpu_load(path, gpu, err);
    ww_folder_remove(folder);
    ww_arena_release(&arena);
    return read;
}

WW_TEST(a_users_description_extends_a_built_in_one) {
    ww_gpu gpu;
    ww_error err;
    assert_true(
        load_text("\xef\xbb\xbf# Mine\r\nformat = warpwise-gpu 1\r\nextends = rtx3090\r\n\r\n"
                  "sm_count\t=68 # fewer\r\nmax_block = 512  512 8",
                  &gpu, &err));
    assert_string_equal(gpu.name, "mine");
    assert_int_equal(gpu.sm_count, 68);
    assert_int_equal(gpu.max_block[2], 8);
    assert_int_equal(gpu.max_threads_per_sm, 1536);
}

WW_TEST(every_gpu_has_every_rate) {
    for (size_t i = 0; ww_gpu_name(i); i++) {
        ww_gpu gpu = loaded(ww_gpu_name(i));
        for (size_t rate = 0; rate < WW_RATE_COUNT; rate++)
            if (!(ww_rate_value(&gpu.rates, rate) > 0))
                fail_msg("%s lacks %s", gpu.name, ww_rate_rows[rate].name);
        double share = gpu.rates.dram_copy_rate * 1e9 / ww_gpu_memory_bytes_per_second(&gpu);
        assert_true(share > 0.7 && share < 1);
        assert_true(!gpu.calibrated || strcmp(gpu.name, "h100") == 0);
    }
    assert_float_equal(loaded("rtx4090").rates.fp64_lanes, 2, 0.1);
}

/* As release 0.1 documented it. This text must never change. */
WW_TEST(a_description_without_rates_works_them_out) {
    ww_gpu gpu, base = loaded("rtx3090");
    ww_error err;
    assert_true(load_text("format = warpwise-gpu 1\nextends = rtx3090\n"
                          "device_name = NVIDIA GeForce RTX 3080\n\n"
                          "source = deviceQuery on my card\nsm_count = 68\nmemory_bus_bits = 320\n",
                          &gpu, &err));
    assert_string_equal(gpu.device_name, "NVIDIA GeForce RTX 3080");
    assert_false(gpu.calibrated);
    assert_float_equal(gpu.rates.dram_read_rate, base.rates.dram_read_rate * 320 / 384, 0.01);
    assert_float_equal(gpu.rates.l2_read_sectors, base.rates.l2_read_sectors * 68 / 82, 0.01);
    assert_float_equal(gpu.rates.l1_bytes, 131072, 0);
}

WW_TEST(stated_rates_are_kept_and_calibration_is_not_inherited) {
    ww_gpu gpu;
    ww_error err;
    assert_true(load_text("format = warpwise-gpu 1\nextends = t4\ncalibrated = 1\n"
                          "dram_read_rate = 250.5\nmemory_bus_bits = 128",
                          &gpu, &err));
    assert_true(gpu.calibrated);
    assert_float_equal(gpu.rates.dram_read_rate, 250.5, 0);
    assert_true(load_text("format = warpwise-gpu 1\nextends = h100\nsm_count = 114", &gpu, &err));
    assert_false(gpu.calibrated);
}

WW_TEST(a_bad_description_is_refused_with_the_cause) {
#define START "format = warpwise-gpu 1\nextends = t4\n"
    static const char *const cases[][2] = {
        {"", "empty"},
        {"format = warpwise-gpu 2", "this release reads"},
        {"format = warpwise-gpu 1", "major must be set"},
        {"format = warpwise-gpu 1\nextends = t5", "`t5`"},
        {START "sm_cuont = 3", "line 3: unknown key `sm_cuont`"},
        {START "sm_count = 1,000", "`1,000` is not a whole number"},
        {START "sm_count = 0", "sm_count must be set"},
        {START "max_block = 1 2", "takes 3 numbers"},
        {START "l2_cycles = 1,5", "`1,5` is not a number"},
        {START "l2_cycles = 0", "`0` is not a number from"},
        {START "l2_cycles = nan", "`nan` is not a number"},
        {START "sm_count 3", "expected `key = value`"},
        {START "extends = l4", "straight after"},
    };
    for (size_t i = 0; i < WW_COUNT_OF(cases); i++) {
        ww_gpu gpu;
        ww_error err;
        assert_false(load_text(cases[i][0], &gpu, &err));
        if (!strstr(err.message, cases[i][1]))
            fail_msg("case %zu: %s", i, err.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(occupancy_agrees_with_the_toolkit_on_every_gpu),
        cmocka_unit_test(cliffs_are_the_nearest_values_that_change_occupancy),
        cmocka_unit_test(the_default_gpu_fits_the_only_architecture),
        cmocka_unit_test(a_users_description_extends_a_built_in_one),
        cmocka_unit_test(every_gpu_has_every_rate),
        cmocka_unit_test(a_description_without_rates_works_them_out),
        cmocka_unit_test(stated_rates_are_kept_and_calibration_is_not_inherited),
        cmocka_unit_test(a_bad_description_is_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

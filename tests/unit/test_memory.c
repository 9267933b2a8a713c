/* The region table: look-up, gaps, reuse, and what it costs the process. */
#include "base/sanitizers.h"
#include "engine/memory.h"
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GIGABYTE (1ULL << 30)

static int create(void **state) {
    *state = ww_memory_create();
    return !*state;
}

static int destroy(void **state) {
    ww_memory_destroy(*state);
    return 0;
}

static size_t count_lines(const char *path) {
    FILE *file = fopen(path, "r");
    size_t count = 0;
    for (int c; (c = fgetc(file)) != EOF;)
        count += c == '\n';
    fclose(file);
    return count;
}

static long resident_megabytes(void) {
    char line[256] = "";
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file) && strncmp(line, "VmRSS:", 6) != 0)
        continue;
    fclose(file);
    return strtol(line + 6, NULL, 10) / 1024;
}

static void finds_only_the_bytes_of_live_regions(void **state) {
    for (ww_region_kind kind = WW_REGION_DEVICE; kind <= WW_REGION_HEAP; kind++) {
        if (kind == WW_REGION_REGISTERED)
            continue;
        ww_region *region = ww_memory_allocate(*state, kind, 1000), nearest;
        uint64_t address = region->address;
        bool visible = kind == WW_REGION_MANAGED || kind == WW_REGION_PINNED, freed;
        assert_int_equal(address % (kind == WW_REGION_HEAP ? 16 : 512), 0);
        assert_int_equal((uintptr_t)region->host == address, visible);
        assert_int_equal(ww_memory_is_device_range(*state, address), !visible);
        assert_ptr_equal(ww_memory_find(*state, address + 999), region);
        assert_null(ww_memory_find(*state, address + 1000));
        assert_null(ww_memory_find(*state, address - 1));
        uint64_t generation = ww_memory_generation(*state);
        ww_memory_free(*state, region);
        assert_int_not_equal(ww_memory_generation(*state), generation);
        assert_null(ww_memory_find(*state, address));
        assert_true(ww_memory_nearest(*state, address + 5000, &nearest, &freed));
        assert_true(freed);
        assert_int_equal(nearest.address, address);
    }
}

static void a_32_bit_index_cannot_reach_the_next_region(void **state) {
    if (WW_THREAD_SANITIZER)
        skip(); /* it leaves the program too little address space for such gaps */
    ww_region *first = ww_memory_allocate(*state, WW_REGION_DEVICE, 64);
    ww_region *second = ww_memory_allocate(*state, WW_REGION_DEVICE, 64);
    assert_true(second->address - first->address > sizeof(float) << 32);
}

static void registered_ranges_may_not_overlap(void **state) {
    static char bytes[300];
    ww_region *region = ww_memory_register(*state, bytes + 100, 100);
    assert_null(ww_memory_register(*state, bytes, 101));
    assert_null(ww_memory_register(*state, bytes + 199, 10));
    assert_non_null(ww_memory_register(*state, bytes + 200, 100));
    ww_memory_free(*state, region);
    region = ww_memory_register(*state, bytes, 200);
    assert_ptr_equal(ww_memory_find(*state, (uintptr_t)bytes + 150), region);
}

static void only_touched_memory_is_resident(void **state) {
    long before = resident_megabytes();
    ww_region *region = ww_memory_allocate(*state, WW_REGION_DEVICE, 70 * GIGABYTE);
    for (uint64_t offset = 0; offset < region->size_bytes; offset += GIGABYTE / 4)
        region->host[offset] = 1;
    assert_true(resident_megabytes() < before + 32);
    memset(region->host, 1, GIGABYTE / 8);
    assert_true(resident_megabytes() > before + 100);
    ww_memory_free(*state, region);
    assert_true(resident_megabytes() < before + 32);
}

static void the_ring_passes_over_live_regions(void **state) {
    ww_region *kept = ww_memory_allocate(*state, WW_REGION_DEVICE, GIGABYTE);
    for (int i = 0; i < 1000; i++) {
        ww_region *region = ww_memory_allocate(*state, WW_REGION_DEVICE, 60 * GIGABYTE);
        assert_ptr_equal(ww_memory_find(*state, region->address), region);
        assert_ptr_equal(ww_memory_find(*state, kept->address), kept);
        ww_memory_free(*state, region);
    }
}

static void many_regions_need_few_mappings_and_start_zeroed(void **state) {
    enum { COUNT = 30000 };
    static ww_region *regions[COUNT];
    for (int round = 0; round < 2; round++)
        for (size_t i = 0; i < COUNT; i += 1 + round) {
            if (round) {
                assert_int_equal(regions[i + 1]->host[0], 1);
                ww_memory_free(*state, regions[i]);
                assert_int_equal(regions[i + 1]->host[0], 1);
            }
            size_t size_bytes = 1 + i * 37 % 9000;
            regions[i] = ww_memory_allocate(*state, i % 3 ? WW_REGION_MANAGED : WW_REGION_DEVICE,
                                            size_bytes);
            assert_int_equal(regions[i]->host[0], 0);
            regions[i]->host[0] = 1;
        }
    assert_true(count_lines("/proc/self/maps") < 5000);
}

int main(void) {
#define TEST(function) cmocka_unit_test_setup_teardown(function, create, destroy)
    const struct CMUnitTest tests[] = {
        TEST(finds_only_the_bytes_of_live_regions),
        TEST(a_32_bit_index_cannot_reach_the_next_region),
        TEST(registered_ranges_may_not_overlap),
        TEST(only_touched_memory_is_resident),
        TEST(the_ring_passes_over_live_regions),
        TEST(many_regions_need_few_mappings_and_start_zeroed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

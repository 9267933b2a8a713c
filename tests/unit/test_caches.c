/* The cache models, on launches far larger than a test could emulate. A kernel here is a function
 * that makes a block's accesses; only the planned blocks run, and their counts are scaled. */
#include "analysis/cache/caches.h"
#include "analysis/cost.h"
#include "unit.h"

#include <math.h>
#include <stdlib.h>

enum { THREADS = 256, SITES = 8, WORD = 4, BUFFERS = 3 };

typedef struct bench bench;
typedef void kernel_body(bench *b);

struct bench {
    ww_gpu gpu;
    ww_caches *caches;
    ww_cache_history *history;
    ww_region buffers[BUFFERS];
    ww_geometry geometry;
    uint32_t size;     /* for the kernel to read */
    uint64_t argument; /* likewise; it stands for the launch's parameters */
    unsigned surveys;

    ww_dim3 grid, at;
    uint64_t index;
    ww_replayed_block *replay;
    ww_traffic traffic[SITES];
    uint32_t words[THREADS];
};

static int set_up(void **state) {
    ww_error err;
    bench *b = *state = ww_heap_alloc(sizeof *b);
    assert_true(ww_gpu_load("h100", &b->gpu, &err));
    b->caches = ww_caches_create(&b->gpu);
    b->history = ww_cache_history_create(b->caches, 32);
    ww_geometry_init(&b->geometry, (ww_dim3){THREADS, 1, 1});
    for (uint64_t i = 0; i < BUFFERS; i++)
        b->buffers[i] = (ww_region){.address = (i + 1) << 40, .size_bytes = 1ULL << 31};
    return 0;
}

static int tear_down(void **state) {
    bench *b = *state;
    ww_cache_history_destroy(b->history);
    ww_caches_destroy(b->caches);
    free(b);
    return 0;
}

static void count(bench *b, ww_traffic *traffic, const ww_access *access) {
    ww_cost_rule rule = {traffic->space, traffic->kind, WORD};
    const ww_region *region = access->window->region;
    if (!traffic->requests) {
        traffic->first = (ww_warp_sample){
            .lanes = UINT32_MAX,
            .cost = ww_cost_fast(rule, access->offsets, UINT32_MAX).cost,
            .buffer = {.address = region->address, .size_bytes = region->size_bytes}};
        for (int lane = 0; lane < WW_WARP_LANES; lane++)
            traffic->first.addresses[lane] = access->origin + access->offsets[lane];
        traffic->worst = traffic->first;
    }
    for (size_t warp = 0; warp < b->geometry.warp_count; warp++) {
        traffic->requests++;
        traffic->cost +=
            ww_cost_fast(rule, access->offsets + warp * WW_WARP_LANES, UINT32_MAX).cost;
    }
}

/* Each thread touches the word that `words` names. */
static void touch(bench *b, uint32_t site, ww_ptx_space space, ww_access_kind kind, int buffer) {
    uint32_t offsets[THREADS];
    for (int thread = 0; thread < THREADS; thread++)
        offsets[thread] = b->words[thread] * WORD;
    ww_access_spec spec = {.site = site, .kind = kind, .width_bytes = WORD};
    ww_window window = {.space = space, .region = &b->buffers[buffer]};
    ww_access access = {.spec = &spec,
                        .window = &window,
                        .lanes = &b->geometry.all,
                        .origin = window.region->address,
                        .offsets = offsets};
    ww_traffic *traffic = &b->traffic[site];
    traffic->site = site;
    traffic->space = space == WW_SPACE_SHARED  ? WW_TRAFFIC_SHARED
                     : space == WW_SPACE_CONST ? WW_TRAFFIC_CONSTANT
                                               : WW_TRAFFIC_GLOBAL;
    traffic->kind = kind;
    traffic->width_bytes = WORD;
    count(b, traffic, &access);
    if (b->replay)
        ww_replay_access(b->replay, &(ww_block_view){.geometry = &b->geometry}, &access);
}

/* `word` may use `thread`, and `id`, its index in the launch. */
#define TOUCH(site, space, kind, buffer, word)                                                     \
    do {                                                                                           \
        for (uint32_t thread = 0, id = b->index * THREADS; thread < THREADS; thread++, id++)       \
            b->words[thread] = (word);                                                             \
        touch(b, site, WW_SPACE_##space, WW_ACCESS_##kind, buffer);                                \
    } while (0)

static ww_cache_flow launch(bench *b, ww_dim3 grid, kernel_body *body) {
    ww_kernel kernel = {.parameter_bytes = sizeof b->argument};
    ww_launch launch = {
        .kernel = &kernel, .grid = grid, .block = b->geometry.size, .parameters = &b->argument};
    ww_block_plan plan = ww_plan_blocks(grid, launch.block);
    ww_survey *survey = ww_caches_begin(b->history, &launch);
    b->surveys += survey != NULL;
    b->grid = grid;
    for (int site = 0; site < SITES; site++)
        b->traffic[site] = (ww_traffic){0};
    for (uint32_t place = 0; place < plan.count; place++) {
        b->index = plan.blocks[place];
        b->at = ww_dim3_index(grid, b->index);
        b->replay = survey ? ww_survey_enter(survey, b->index) : NULL;
        body(b);
    }
    const ww_traffic *list[SITES];
    const ww_site_counts sites[SITES] = {0};
    ww_analysis_result counts = {.sites = sites, .traffic = list};
    for (int site = 0; site < SITES; site++) {
        ww_traffic *traffic = &b->traffic[site];
        traffic->requests = traffic->requests * ww_dim3_volume(grid) / plan.count;
        traffic->cost = traffic->cost * ww_dim3_volume(grid) / plan.count;
        if (traffic->requests)
            list[counts.traffic_count++] = traffic;
    }
    ww_caches_end(b->history, &launch, survey, &counts);
    ww_cache_flow sum = {0};
    for (size_t i = 0; i < counts.traffic_count; i++)
        ww_cache_flow_add(&sum, &list[i]->flow, 1);
    return sum;
}

static ww_dim3 row(uint32_t blocks) {
    return (ww_dim3){blocks, 1, 1};
}

static uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x7feb352dU;
    x = (x ^ x >> 15) * 0x846ca68bU;
    return x ^ x >> 16;
}

#define ASSERT_NEAR(value, expected, share)                                                        \
    assert_float_equal(value, expected, (expected) * (share) + 0.5)
#define CASE(name) static void name(void **state)

CASE(a_plan_has_the_ends_and_each_groups_neighbours) {
    (void)state;
    static const ww_dim3 GRIDS[] = {{1, 1, 1},
                                    {16, 1, 1},
                                    {17, 1, 1},
                                    {1, 900, 1},
                                    {2, 3, 50},
                                    {120, 68, 1},
                                    {INT32_MAX, 65535, 65535}};
    for (size_t i = 0; i < WW_COUNT_OF(GRIDS); i++) {
        ww_block_plan plan = ww_plan_blocks(GRIDS[i], (ww_dim3){64, 1, 1});
        assert_in_range(plan.count, 1, WW_MAX_PLANNED_BLOCKS);
        assert_int_equal(plan.blocks[0], 0);
        assert_int_equal(plan.blocks[plan.count - 1], ww_dim3_volume(GRIDS[i]) - 1);
        uint32_t probes = 0;
        for (uint32_t place = 0; place < plan.count; place++) {
            assert_true(!place || plan.blocks[place - 1] < plan.blocks[place]);
            probes += ww_plan_has_neighbours(&plan, place);
        }
        assert_true(probes >= WW_MIN(plan.count, 6));
    }
}

static void copy(bench *b) {
    TOUCH(0, GLOBAL, LOAD, b->argument % 2, id + b->size);
    TOUCH(1, GLOBAL, STORE, !(b->argument % 2), id + b->size);
}

CASE(small_data_stays_in_l2_and_large_data_does_not) {
    bench *b = *state;
    const double bytes = 4096.0 * THREADS * WORD;
    ww_cache_flow flow = launch(b, row(4096), copy);
    ASSERT_NEAR(flow.dram_read_bytes, bytes, 0);
    ASSERT_NEAR(flow.dram_write_bytes, 0, 0);
    for (b->argument = 1; b->argument < 300; b->argument++) {
        flow = launch(b, row(4096), copy);
        ASSERT_NEAR(flow.dram_read_bytes + flow.dram_write_bytes + flow.l2_missed_requests, 0, 0);
        ASSERT_NEAR(flow.cold_read_bytes + flow.cold_write_bytes, 2 * bytes, 0);
    }
    assert_in_range(b->surveys, 3, 30);
    launch(b, row(65536), copy);
    flow = launch(b, row(65536), copy);
    ASSERT_NEAR(flow.dram_read_bytes, 16 * bytes, 0);
    ASSERT_NEAR(flow.dram_write_bytes, 16 * bytes, 0.01);
}

CASE(launches_that_are_not_surveyed_follow_their_data) {
    bench *b = *state;
    for (int chunk = 0; chunk < 30; chunk++) {
        b->size = chunk * 4096 * THREADS;
        ASSERT_NEAR(launch(b, row(4096), copy).dram_read_bytes, 4096.0 * THREADS * WORD, 0);
    }
    assert_int_equal(b->surveys, 3);
}

CASE(a_fill_stays_in_l2_and_a_large_upload_does_not) {
    bench *b = *state;
    const ww_region *buffer = &b->buffers[0];
    const uint64_t bytes = 8192ULL * THREADS * WORD;
    ww_l2_range range = {buffer->address, buffer->address + bytes, (double)bytes, 0};
    ww_caches_pass(b->caches, buffer, range, WW_PASS_WRITE);
    ASSERT_NEAR(launch(b, row(8192), copy).dram_read_bytes, 0, 0);
    b->size = bytes / WORD;
    range.first += bytes;
    range.end += bytes;
    ww_caches_pass(b->caches, buffer, range, WW_PASS_UPLOAD);
    ASSERT_NEAR(launch(b, row(8192), copy).dram_read_bytes, (double)bytes, 0.05);
}

CASE(thousands_of_grids_take_few_surveys) {
    bench *b = *state;
    for (uint32_t blocks = 1; blocks <= 3000; blocks++)
        ASSERT_NEAR(launch(b, row(blocks), copy).cold_read_bytes, 1.0 * blocks * THREADS * WORD,
                    0.01);
    assert_in_range(b->surveys, 20, 500);
}

static void stencil(bench *b) {
    uint32_t width = b->grid.x * THREADS, plane = width * b->grid.y;
    for (uint32_t z = 0; z < 3; z++)
        TOUCH(z, GLOBAL, LOAD, 0, id + z * plane);
}

CASE(planes_are_read_again_once_they_outgrow_l2) {
    bench *b = *state;
    ASSERT_NEAR(launch(b, (ww_dim3){2, 512, 100}, stencil).cold_read_bytes, 102 * 512 * 512 * 4.0,
                0.02);
    ASSERT_NEAR(launch(b, (ww_dim3){16, 4096, 20}, stencil).cold_read_bytes, 60 * 4096 * 4096 * 4.0,
                0.1);
}

static void gather(bench *b) {
    TOUCH(0, GLOBAL, LOAD, 0, scramble(id) % b->size);
}

CASE(a_gather_hits_as_much_of_its_table_as_each_cache_holds) {
    bench *b = *state;
    const double lanes = 65536.0 * THREADS, usable = b->gpu.rates.l2_usable_bytes;
    b->size = 4096;
    assert_true(launch(b, row(65536), gather).l2_sectors < 0.01 * lanes);
    b->argument = b->size = 1 << 20;
    ww_cache_flow flow = launch(b, row(65536), gather);
    ASSERT_NEAR(flow.l2_sectors, lanes, 0.1);
    ASSERT_NEAR(flow.cold_read_bytes, 4.0 * b->size, 0.02);
    b->argument = b->size = 1 << 25;
    flow = launch(b, row(65536), gather);
    ASSERT_NEAR(flow.cold_read_bytes, lanes * 64 * (1 - usable / (4.0 * b->size)), 0.05);
    ASSERT_NEAR(flow.scattered_bytes, flow.cold_read_bytes, 0.02);
}

static void fields(bench *b) {
    for (uint32_t field = 0; field < b->argument; field++)
        TOUCH(field, GLOBAL, STORE, 0, id * b->size + field);
}

CASE(fields_leave_l1_together_and_gaps_are_filled_from_dram) {
    bench *b = *state;
    const double sectors = 65536.0 * THREADS * 2 / 8;
    b->argument = b->size = 2;
    ww_cache_flow flow = launch(b, row(65536), fields);
    ASSERT_NEAR(flow.l2_sectors, sectors, 0.001);
    ASSERT_NEAR(flow.partial_sectors + flow.cold_read_bytes, 0, 0);
    b->argument = 1;
    flow = launch(b, row(65536), fields);
    ASSERT_NEAR(flow.partial_sectors, sectors, 0.001);
    ASSERT_NEAR(flow.cold_read_bytes, 32 * sectors, 0.001);
}

static void reuse(bench *b) {
    for (uint32_t k = 0; k < 20000; k++) {
        TOUCH(0, GLOBAL, LOAD, 0, id);
        TOUCH(1, GLOBAL, LOAD, 1, k * 32 + thread % 32);
    }
}

CASE(repeats_are_told_apart_in_a_block_beyond_its_budget) {
    bench *b = *state;
    const double lanes = 20000.0 * THREADS;
    launch(b, row(1), reuse);
    ASSERT_NEAR(b->traffic[0].flow.thread_repeats, lanes, 0.001);
    ASSERT_NEAR(b->traffic[0].flow.l2_sectors, THREADS / 8.0, 0);
    ASSERT_NEAR(b->traffic[1].flow.thread_repeats, 0, 0);
    ASSERT_NEAR(b->traffic[1].flow.block_repeats, lanes * 7 / 8, 0.001);
    ASSERT_NEAR(b->traffic[1].flow.cold_read_bytes, 20000.0 * 128, 0.001);
}

static void bins(bench *b) {
    for (uint32_t k = 0; k < 4; k++)
        TOUCH(0, GLOBAL, ATOMIC, 0,
              scramble(4 * id + k) % b->size + (b->argument % 2 ? b->index * 128 : 0));
}

CASE(shared_bins_queue_with_the_grid_and_private_ones_do_not) {
    bench *b = *state;
    const double turns = 4.0 * THREADS;
    b->size = 64;
    ASSERT_NEAR(launch(b, row(10000), bins).hottest_address_turns, 10000 * turns / 64, 0.15);
    b->argument = 1;
    assert_in_range(launch(b, row(10000), bins).hottest_address_turns, turns / 64, 3 * turns / 64);
    b->argument = 2;
    b->size = 1 << 24;
    assert_in_range(launch(b, row(10000), bins).hottest_address_turns, 1, 10);
}

static void row_totals(bench *b) {
    TOUCH(0, GLOBAL, ATOMIC, 0, b->at.y * 128);
    TOUCH(1, SHARED, ATOMIC, 1, thread % 4);
}

CASE(a_row_of_blocks_queues_at_its_own_total) {
    bench *b = *state;
    const double requests = 300.0 * 200 * THREADS / 32;
    launch(b, (ww_dim3){300, 200, 1}, row_totals);
    ASSERT_NEAR(b->traffic[0].flow.hottest_address_turns, requests / 200, 0.01);
    ASSERT_NEAR(b->traffic[0].flow.hottest_line_turns, requests / 200, 0.01);
    ASSERT_NEAR(b->traffic[0].flow.uniform_requests, requests, 0);
    ASSERT_NEAR(b->traffic[1].flow.longest_queues, 8 * requests, 0);
    ASSERT_NEAR(b->traffic[1].flow.uniform_requests, 0, 0);
}

static void constants(bench *b) {
    for (uint32_t k = 0; k < 16; k++)
        TOUCH(0, CONST, LOAD, 0, scramble(16 * id + k) % b->size);
}

CASE(the_constant_cache_holds_a_small_table_only) {
    bench *b = *state;
    b->size = 256;
    ww_cache_flow flow = launch(b, row(10000), constants);
    assert_true(flow.l2_requests < 0.001 * flow.lines);
    b->argument = b->size = 16384;
    flow = launch(b, row(10000), constants);
    assert_true(flow.l2_requests > 0.9 * flow.lines);
    ASSERT_NEAR(flow.cold_read_bytes, 0, 0);
}

int main(void) {
#define RUN(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {RUN(a_plan_has_the_ends_and_each_groups_neighbours),
                                       RUN(small_data_stays_in_l2_and_large_data_does_not),
                                       RUN(launches_that_are_not_surveyed_follow_their_data),
                                       RUN(a_fill_stays_in_l2_and_a_large_upload_does_not),
                                       RUN(thousands_of_grids_take_few_surveys),
                                       RUN(planes_are_read_again_once_they_outgrow_l2),
                                       RUN(a_gather_hits_as_much_of_its_table_as_each_cache_holds),
                                       RUN(fields_leave_l1_together_and_gaps_are_filled_from_dram),
                                       RUN(repeats_are_told_apart_in_a_block_beyond_its_budget),
                                       RUN(shared_bins_queue_with_the_grid_and_private_ones_do_not),
                                       RUN(a_row_of_blocks_queues_at_its_own_total),
                                       RUN(the_constant_cache_holds_a_small_table_only)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

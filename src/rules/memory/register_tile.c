/* The loads that threads share are of three kinds. In a product, the lanes of a row share one
 * operand, and the rows share the other. In a convolution, each thread's window overlaps its
 * neighbour's. A thread that does the work of R x C threads loads R of the first, C of the second,
 * and a window that is a little longer. Everything else that it computes is repeated, but for
 * addresses and the control of loops. */
#include "rules/memory/register_tile.h"

#include "base/bits.h"
#include "base/whole.h"
#include "hardware/sizes.h"

#include <math.h>
#include <stdlib.h>

enum {
    LEAST_REUSE = 8,

    MOST_RESULTS = 64,
    SPARE_REGISTERS = 4 /* for each row and column: its operand, loaded ahead, and its address */
};

static const double MOST_OPERATIONS_PER_VALUE = 1.5; /* a tile of 4 x 4 has 2 */

typedef enum { UNSHARED, BY_LANES, BY_ROWS, WINDOW, SHARINGS } sharing;

typedef struct {
    ww_access_set loads[SHARINGS];
    double window;  /* its length along one axis */
    double results; /* of each thread, now */
    const bool *is_work;
    bool has_coefficients; /* in global memory, which should move to constant memory first */
} survey;

typedef struct {
    uint32_t rows, columns, results;
    float *copies;
} plan;

/* How often each element is loaded, for each time that it is brought in. */
static double reuse_of(const ww_array *array, ww_record_space space) {
    const ww_cache_flow *flow = &array->loads.flow;
    if (space == WW_RECORD_SHARED) {
        uint32_t loaded = array->loads.leader->is.width_bytes;
        return array->stores.lanes && !array->atomics.lanes
                   ? (double)array->loads.lanes * loaded / (double)array->stores.lanes /
                         array->stores.leader->is.width_bytes
                   : 0;
    }
    return flow->lanes / WW_MAX(flow->lanes - flow->block_repeats, 1);
}

static sharing sharing_of(const ww_run_kernel *kernel, const ww_run_access *load, double reuse) {
    ww_steps steps = ww_steps_of(&load->is.first);
    if (!steps.regular || ww_address_is_data(kernel, &load->is))
        return UNSHARED;
    if (!steps.x_bytes)
        return reuse >= LEAST_REUSE ? BY_LANES : UNSHARED;
    if (ww_has_neighbour_at(kernel, &load->is, llabs(steps.x_bytes)))
        return reuse >= LEAST_REUSE ? WINDOW : UNSHARED;
    /* Where a block is one row, it is other blocks that read the same global operand. */
    bool between_blocks =
        load->is.space == WW_RECORD_GLOBAL && !kernel->counters.of[WW_COUNTER_SHARED_WAVEFRONTS] &&
        load->flow.lanes * load->is.width_bytes >= LEAST_REUSE * load->flow.cold_read_bytes;
    return reuse >= LEAST_REUSE || between_blocks ? BY_ROWS : UNSHARED;
}

static void survey_space(ww_check *check, const ww_run_kernel *kernel, ww_record_space space,
                         survey *all) {
    ww_arrays arrays = ww_arrays_of(check, kernel, space);
    for (size_t i = 0; i < arrays.count; i++) {
        const ww_array *array = &arrays.items[i];
        if (space == WW_RECORD_GLOBAL)
            all->results += ww_access_set_per_thread(kernel, &array->stores);
        all->has_coefficients |= space == WW_RECORD_GLOBAL &&
                                 ww_array_suits_constant(check, array) &&
                                 ww_access_set_per_thread(kernel, &array->loads) >= LEAST_REUSE;
        for (size_t k = 0; k < array->loads.members.count; k++) {
            const ww_run_access *load = array->loads.members.items[k];
            ww_access_set_add(check, kernel,
                              &all->loads[sharing_of(kernel, load, reuse_of(array, space))], load);
        }
    }
}

static double words_of(const ww_run_kernel *kernel, const ww_access_set *loads) {
    double words = 0;
    for (size_t i = 0; i < loads->members.count; i++) {
        const ww_record_access *is = &loads->members.items[i]->is;
        words += (double)kernel->tallies[is->instruction].threads * WW_MAX(is->width_bytes / 4, 1);
    }
    return words;
}

static double operations_of(const ww_run_kernel *kernel, const survey *all) {
    double operations = 0;
    for (uint32_t i = 0; i < kernel->instruction_count; i++)
        operations += all->is_work[i] ? (double)kernel->tallies[i].threads : 0;
    return operations;
}

static void tile_registers(ww_workload *workload, const void *context) {
    const plan *tile = context;
    uint32_t threads = tile->rows * tile->columns;
    ww_workload_coarsen(workload, threads, tile->copies);
    workload->needs.shared_bytes *= WW_MAX(tile->rows, tile->columns);
    workload->needs.registers +=
        tile->results * (threads - 1) + SPARE_REGISTERS * (tile->rows + tile->columns - 2);
}

static bool is_shared_as(const survey *all, sharing kind, uint32_t instruction) {
    return all->loads[kind].chosen && all->loads[kind].chosen[instruction];
}

static float copies_of(const ww_run_kernel *kernel, const survey *all, const plan *tile,
                       const ww_run_access *access) {
    uint32_t index = access->is.instruction;
    bool product = all->loads[BY_ROWS].lanes && tile->columns > 1;
    float threads = (float)(tile->rows * tile->columns);
    if (is_shared_as(all, WINDOW, index))
        return (float)((all->window + tile->rows - 1) / all->window);
    if (is_shared_as(all, BY_LANES, index))
        return product ? (float)tile->rows : 1;
    if (access->is.space == WW_RECORD_CONSTANT)
        return access->total.cost > access->total.requests ? threads : 1;
    /* The other operand of a product, and what fills its tiles. */
    bool filling = ww_is_looped(&kernel->instructions[index]) &&
                   (access->is.space == WW_RECORD_SHARED || access->is.operation == WW_RECORD_LOAD);
    return product && filling ? (float)tile->columns : threads;
}

static ww_gain gain_of(ww_check *check, const ww_run_kernel *kernel, const survey *all, plan tile) {
    const ww_workload *workload = ww_main_workload(check, kernel);
    if (!workload || tile.results * tile.rows * tile.columns > MOST_RESULTS ||
        workload->needs.shared_bytes * tile.rows > WW_DEFAULT_SHARED_BYTES)
        return (ww_gain){0};
    tile.copies = WW_NEW(check->arena, float, kernel->instruction_count);
    for (uint32_t i = 0; i < kernel->instruction_count; i++)
        tile.copies[i] = all->is_work[i] ? (float)(tile.rows * tile.columns) : 1;
    for (size_t i = 0; i < kernel->accesses.count; i++)
        tile.copies[kernel->accesses.items[i]->is.instruction] =
            copies_of(kernel, all, &tile, kernel->accesses.items[i]);
    return ww_gain_of(check, kernel, tile_registers, &tile);
}

static double merit_of(ww_gain gain) {
    return gain.now * gain.at_scale;
}

bool ww_find_register_tile(ww_check *check, const ww_run_kernel *kernel, ww_register_tile *tile) {
    survey all = {.is_work = ww_value_work(check, kernel)};
    survey_space(check, kernel, WW_RECORD_GLOBAL, &all);
    survey_space(check, kernel, WW_RECORD_SHARED, &all);
    const ww_access_set *window = &all.loads[WINDOW];
    *tile = (ww_register_tile){.slides = window->lanes > all.loads[BY_ROWS].lanes};
    bool product = !tile->slides && all.loads[BY_LANES].lanes && all.loads[BY_ROWS].lanes;
    ww_access_set_add_all(check, kernel, &tile->loads,
                          tile->slides ? window : &all.loads[BY_LANES]);
    if (product)
        ww_access_set_add_all(check, kernel, &tile->loads, &all.loads[BY_ROWS]);
    if (ww_access_set_per_thread(kernel, &tile->loads) < LEAST_REUSE || !all.results ||
        all.has_coefficients || !ww_kernel_is_users(kernel))
        return false;
    /* With nothing of their own to use a common value on, threads would gain nothing real. */
    if (!product && !tile->slides && !all.loads[UNSHARED].lanes)
        return false;
    tile->operations_per_value = operations_of(kernel, &all) / words_of(kernel, &tile->loads);
    if (tile->operations_per_value >= MOST_OPERATIONS_PER_VALUE)
        return false;

    all.window = fmax(ww_access_set_per_thread(kernel, window) / fmax(all.results, 1), 1);
    if (window->lanes && window->leader->is.first.warp.block_size.y > 1)
        all.window = sqrt(all.window);
    for (uint32_t side = 4; side > 1; side /= 2) {
        plan each = {side, product ? side : 1, .results = ww_small_whole(ceil(all.results))};
        ww_gain gain = gain_of(check, kernel, &all, each);
        if (merit_of(gain) > merit_of(tile->gain)) {
            tile->gain = gain;
            tile->rows = each.rows;
            tile->columns = each.columns;
        }
    }
    return ww_gain_pays(tile->gain);
}

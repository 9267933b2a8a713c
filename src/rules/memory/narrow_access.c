/* Three kinds of kernel gain from vector types. In one, a thread moves adjacent elements one by
 * one. Another fills shared tiles with several small loads in each thread. The last is elementwise,
 * with one element for each thread, so that too few bytes are in flight; that is no flaw in itself,
 * and is told only where it pays. */
#include "rules/kernel/access_set.h"

#include "base/bits.h"
#include "base/text.h"
#include "rules/kernel/access_runs.h"
#include "rules/wording.h"

#include <math.h>
#include <string.h>

enum {
    MINOR_PART = 20,           /* an access with less than this part of the requests is let be */
    MOST_BLOCK_THREADS = 1024, /* a launch that one block could do is no stream */
    MOST_WORK = 50 /* instructions for each access, on data, in a kernel that memory holds up; twice
                      that in all */
};

/* Every plain elementwise kernel would gain a little on a large enough input. */
static const double LEAST_GAIN_AT_SCALE = 1.25;

static const char *vector_type(ww_check *check, const ww_run_kernel *kernel,
                               const ww_record_access *is, uint32_t length) {
    const char *spelling = kernel->instructions[is->instruction].spelling;
    const char *element = strstr(spelling, ".f32")   ? "float"
                          : strstr(spelling, ".f64") ? "double"
                          : is->width_bytes == 1     ? "uchar"
                          : is->width_bytes == 2     ? "ushort"
                          : is->width_bytes == 4     ? "int"
                                                     : "longlong";
    return WW_SAY(check, "%s%u", element, length);
}

/* Adjacent elements */

static void join_runs(ww_workload *workload, const void *context) {
    const ww_access_runs *runs = context;
    for (size_t i = 0; i < runs->count; i++)
        ww_workload_join(workload, runs->items[i].instructions, runs->items[i].length);
}

static void report_runs(ww_check *check, const ww_run_kernel *kernel, const ww_access_runs *runs) {
    ww_access_set firsts = {0};
    uint64_t waste = 0;
    for (size_t i = 0; i < runs->count; i++) {
        ww_access_set_add(check, kernel, &firsts, runs->items[i].access);
        waste += (runs->items[i].length - 1) * runs->items[i].access->total.cost;
    }
    const ww_access_run *run = runs->items;
    while (run->access != firsts.leader)
        run++;
    const ww_record_access *is = &run->access->is;
    const char *name, *type = vector_type(check, kernel, is, run->length);
    ww_finding *finding = ww_access_set_finding(check, kernel, &firsts, "global memory", &name);
    finding->cause = "adjacent";
    finding->message =
        WW_SAY(check, "each thread takes %u accesses to %s adjacent elements of %s; 1 would do",
               run->length, ww_operation_verb(is->operation), name);
    finding->label =
        WW_SAY(check, "together they are %u aligned bytes", run->length * is->width_bytes);
    finding->help =
        WW_SAY(check, "move them as one `%s`, through a pointer cast to that type", type);
    finding->waste = waste;
    finding->waste_unit = "sectors";
    finding->evidence =
        WW_SAY(check, "counted: %s sectors too many", ww_say_number(check->arena, waste));
    ww_finding_weigh(check, finding, join_runs, runs);
}

/* Tiles that are filled element by element */

typedef struct {
    ww_access_set loads, stores;
    uint32_t length;
} tile_fill;

static void widen_access(ww_workload *workload, ww_work_access *access, uint32_t length) {
    workload->items[access->instruction].op.count[WW_UNIT_MEMORY] /= (float)length;
    access->width_bytes *= length;
    access->requests /= length;
}

static void widen_fill(ww_workload *workload, const void *context) {
    const tile_fill *fix = context;
    WW_EACH_CHOSEN (access, workload, fix->loads.chosen, WW_RECORD_GLOBAL)
        widen_access(workload, access, fix->length);
    WW_EACH_CHOSEN (access, workload, fix->stores.chosen, WW_RECORD_SHARED)
        widen_access(workload, access, fix->length);
}

/* The load whose value a shared store takes as it is, if lanes load aligned, adjacent words. */
static const ww_run_access *source_of(const ww_run_kernel *kernel, const ww_run_access *store) {
    const ww_record_instruction *instruction = &kernel->instructions[store->is.instruction];
    if (store->is.space != WW_RECORD_SHARED || store->is.operation != WW_RECORD_STORE ||
        !ww_is_looped(instruction))
        return NULL;
    for (int i = 0; i < WW_RECORD_DEPENDENCIES; i++) {
        const ww_run_access *load =
            ww_access_at(kernel, instruction->depends_on[i], WW_RECORD_GLOBAL);
        if (load && load->is.operation == WW_RECORD_LOAD && ww_is_plain_transfer(kernel, load) &&
            load->is.width_bytes == sizeof(float) && !ww_address_is_data(kernel, &load->is) &&
            ww_lane_pattern_of(&load->is.first).stride_bytes == sizeof(float) &&
            ww_sample_start(&load->is.first) % WW_VECTOR_BYTES == 0 &&
            load->total.cost == load->total.ideal_cost)
            return load;
    }
    return NULL;
}

/* A tile counts when each thread stores enough into it for a vector, between two barriers. */
static bool check_tile_fill(ww_check *check, const ww_run_kernel *kernel) {
    tile_fill fix = {.length = WW_VECTOR_BYTES / sizeof(float)};
    ww_arrays tiles = ww_arrays_of(check, kernel, WW_RECORD_SHARED);
    for (const ww_array *tile = tiles.items; tile < tiles.items + tiles.count; tile++) {
        const ww_access_set *stores = &tile->stores;
        if (!stores->members.count ||
            tile->buffer->size_bytes <
                WW_VECTOR_BYTES *
                    ww_record_volume(stores->members.items[0]->is.first.warp.block_size))
            continue;
        for (size_t i = 0; i < stores->members.count; i++) {
            const ww_run_access *load = source_of(kernel, stores->members.items[i]);
            if (!load)
                continue;
            ww_access_set_add(check, kernel, &fix.loads, load);
            ww_access_set_add(check, kernel, &fix.stores, stores->members.items[i]);
        }
    }
    if (fix.loads.members.count < fix.length)
        return false;
    const char *name;
    ww_finding *finding = ww_access_set_finding(check, kernel, &fix.loads, "global memory", &name);
    finding->cause = "tile fill";
    finding->message =
        WW_SAY(check, "each thread copies %s into a shared tile 4 bytes at a time", name);
    finding->label = "one 16-byte load would do the work of four";
    finding->help =
        WW_SAY(check, "give each thread %u adjacent elements of a row, and load them as one `%s`",
               fix.length, vector_type(check, kernel, &fix.loads.leader->is, fix.length));
    finding->evidence = WW_SAY(check, "counted: %s",
                               ww_say_count(check->arena, fix.loads.total.requests, "request"));
    ww_finding_weigh(check, finding, widen_fill, &fix);
    return true;
}

/* One element for each thread */

typedef struct {
    ww_access_set streams;
    uint64_t stores; /* their requests */
    uint32_t length;
    bool grid_stride;
    float *copies;
} widening;

static void widen(ww_workload *workload, const void *context) {
    const widening *fix = context;
    double blocks = workload->blocks;
    ww_workload_coarsen(workload, fix->length, fix->copies);
    for (uint32_t i = 0; fix->grid_stride && i < workload->item_count; i++)
        if (!ww_is_looped(&workload->kernel->instructions[i]))
            ww_workload_repeat(workload, i, i + 1, fix->length);
    workload->blocks = fix->grid_stride ? blocks : workload->blocks;
    workload->needs.registers += 2 * fix->length;
    WW_EACH_CHOSEN (access, workload, fix->streams.chosen, WW_RECORD_GLOBAL)
        widen_access(workload, access, fix->length);
    ww_workload_coalesce(workload, fix->streams.chosen);
}

static bool is_stream(const ww_run_kernel *kernel, const ww_run_access *access) {
    const ww_record_sample *sample = &access->is.first;
    ww_steps steps = ww_steps_of(sample);
    return ww_is_plain_transfer(kernel, access) && steps.regular &&
           steps.x_bytes == access->is.width_bytes && !ww_address_is_data(kernel, &access->is) &&
           access->total.cost <= access->total.ideal_cost + access->total.requests / MINOR_PART &&
           ww_sample_start(sample) % WW_VECTOR_BYTES == 0 &&
           !ww_has_neighbour(kernel, &access->is, WW_VECTOR_BYTES);
}

static bool names_symbol(const ww_run_kernel *kernel, const char *symbol) {
    for (uint32_t i = 0; i < kernel->instruction_count; i++)
        if (kernel->instructions[i].symbol && !strcmp(kernel->instructions[i].symbol, symbol))
            return true;
    return false;
}

/* False unless each thread stores about as often as it loads, has less than a vector in flight, and
 * works alone. */
static bool find_streams(ww_check *check, const ww_run_kernel *kernel, widening *fix) {
    uint64_t others = 0;
    uint32_t widest_bytes = 1, loaded_bytes = 0;
    for (size_t i = 0; i < kernel->accesses.count; i++) {
        const ww_run_access *access = kernel->accesses.items[i];
        bool looped = ww_is_looped(&kernel->instructions[access->is.instruction]);
        if (is_stream(kernel, access) && (!looped || names_symbol(kernel, "%nctaid.x"))) {
            ww_access_set_add(check, kernel, &fix->streams, access);
            fix->grid_stride |= looped;
            fix->stores += access->is.operation == WW_RECORD_STORE ? access->total.requests : 0;
            loaded_bytes +=
                !looped && access->is.operation == WW_RECORD_LOAD ? access->is.width_bytes : 0;
            widest_bytes = WW_MAX(widest_bytes, access->is.width_bytes);
        } else if (access->is.space == WW_RECORD_SHARED || access->is.operation != WW_RECORD_LOAD ||
                   access->total.cost > access->total.requests) {
            others += access->total.requests;
        }
    }
    fix->length = WW_MIN(WW_VECTOR_BYTES / widest_bytes, WW_LONGEST_RUN);
    return fix->length > 1 && loaded_bytes < WW_VECTOR_BYTES &&
           fix->stores * MINOR_PART > fix->streams.total.requests &&
           others * MINOR_PART < fix->streams.total.requests;
}

static void check_elementwise(ww_check *check, const ww_run_kernel *kernel) {
    widening fix = {0};
    if (!ww_kernel_is_users(kernel) ||
        kernel->tallies[0].threads <= MOST_BLOCK_THREADS * kernel->launches ||
        !find_streams(check, kernel, &fix))
        return;
    const bool *is_work = ww_value_work(check, kernel);
    uint64_t work = 0;
    for (uint32_t i = 0; i < kernel->instruction_count; i++)
        work += is_work[i] ? kernel->tallies[i].warps : 0;
    if (work > MOST_WORK * fix.streams.total.requests ||
        ww_warp_instructions(kernel) > 2 * MOST_WORK * fix.streams.total.requests)
        return;
    fix.copies = WW_NEW(check->arena, float, kernel->instruction_count);
    for (uint32_t i = 0; i < kernel->instruction_count; i++) {
        bool own_loop = !fix.grid_stride && ww_is_looped(&kernel->instructions[i]);
        fix.copies[i] = is_work[i] || own_loop || fix.streams.chosen[i] ? (float)fix.length : 1;
    }
    ww_gain gain = ww_gain_of(check, kernel, widen, &fix);
    bool loads = fix.streams.total.requests > fix.stores;
    if (gain.now < WW_SURE_GAIN && !(loads && gain.at_scale >= LEAST_GAIN_AT_SCALE))
        return;
    const ww_record_access *is = &fix.streams.leader->is;
    const char *name;
    ww_finding *finding =
        ww_access_set_finding(check, kernel, &fix.streams, "global memory", &name);
    finding->cause = "one element";
    finding->message = WW_SAY(check, "each thread moves only %s of %s at a time",
                              ww_say_count(check->arena, is->width_bytes, "byte"), name);
    finding->label = "too few bytes are in flight to keep memory busy";
    finding->help =
        WW_SAY(check, "give each thread %u adjacent elements, moved as one `%s`, and %s",
               fix.length, vector_type(check, kernel, is, fix.length),
               fix.grid_stride ? "loop over those"
                               : WW_SAY(check, "launch 1/%u of the blocks", fix.length));
    ww_finding_set_gain(finding, gain);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_access_runs runs = ww_vector_runs_of(check, kernel);
    bool fills_tiles = ww_kernel_is_users(kernel) && check_tile_fill(check, kernel);
    if (runs.count)
        report_runs(check, kernel, &runs);
    else if (!fills_tiles &&
             !ww_earlier_warning(
                 check, kernel,
                 "memory-placement missed-reuse global-accumulator divergent-branch "
                 "small-grid partial-warp register-spill low-occupancy"))
        check_elementwise(check, kernel);
}

const ww_rule ww_rule_narrow_access = {
    .name = "narrow-access",
    .summary = "Adjacent small accesses could be one vector access.",
    .why = "One instruction can move 16 bytes for each lane. Four accesses to adjacent floats "
           "touch the same sectors four times. And a kernel that gives each thread one small "
           "element keeps too few bytes in flight to use all of the DRAM's bandwidth.",
    .fix = "Cast the pointers to `float4`, `uchar4` or the like, and give each thread one of "
           "those. The address must be a multiple of the vector's size, as `cudaMalloc`'s are. "
           "Treat the last few elements one by one.",
    .when = "A thread reads or writes two or four adjacent, aligned elements of global memory; or "
            "copies four or more words, one by one, into each shared tile of a loop; or "
            "a light elementwise kernel takes one element in each thread, and would gain 10% as it "
            "is launched, or 25% at scale, by taking more. Fields of structures are left to "
            "`uncoalesced-access`.",
    .before = "out[i] = 2 * in[i];\n",
    .after = "float4 v = reinterpret_cast<const float4*>(in)[i];\n"
             "reinterpret_cast<float4*>(out)[i] = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w};\n",
    .check_kernel = check_kernel};

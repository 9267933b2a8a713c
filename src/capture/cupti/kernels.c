/* A kernel with PTX gets its entries from the recorder, as on the CPU. One that is only timed has
 * no instructions, and is known by its name alone. */
#include "capture/cupti/kernels.h"

#include "capture/recorder_state.h"

#include <stdatomic.h>
#include <string.h>

/* Past this many, the grids of one block size become one shape. */
enum { MAX_SHAPES = 20000 };

typedef struct {
    ww_traced_kernel *kernel;
    uint64_t generation;
} known_handle;

static ww_map by_handle, by_name, only_timed;
static size_t shape_count;
static WW_VEC(ww_traced_kernel *) all_kernels;

static ww_traced_kernel *add_kernel(ww_map *table, const char *name) {
    ww_traced_kernel *kernel = WW_NEW(&ww_session.arena, ww_traced_kernel, 1);
    kernel->name = ww_arena_strdup(&ww_session.arena, name);
    ww_map_put(&ww_session.arena, table, name, strlen(name), kernel);
    WW_PUSH(&ww_session.arena, &all_kernels, kernel);
    return kernel;
}

static ww_traced_kernel *timed_kernel(const char *name, const char *why_not) {
    ww_traced_kernel *kernel = ww_map_get(&only_timed, name, strlen(name));
    if (!kernel) {
        kernel = add_kernel(&only_timed, name);
        kernel->why_not = why_not;
    }
    return kernel;
}

static ww_traced_kernel *kernel_in(ww_traced_image *image, const char *name) {
    if (ww_session.settings.no_sampling)
        return timed_kernel(name, "--sample-time is 0");
    if (!ww_recorder_selects(name))
        return timed_kernel(name, "left out by --kernel");
    if (!image)
        return timed_kernel(name, "its code was not seen being loaded");
    ww_traced_kernel *kernel = ww_map_get(&image->kernels, name, strlen(name));
    if (kernel)
        return kernel;
    const char *why_not = NULL;
    const ww_kernel *code = ww_image_kernel(image, name, &why_not);
    if (!code)
        return timed_kernel(name, why_not);
    kernel = add_kernel(&image->kernels, name);
    kernel->image = image;
    kernel->code = code;
    WW_PUSH(&ww_session.arena, &image->kernel_list, kernel);
    ww_map_put(&ww_session.arena, &by_name, name, strlen(name), kernel);
    return kernel;
}

ww_traced_kernel *ww_kernel_of(CUfunction function, const char *name) {
    ww_session_lock();
    known_handle *known = ww_session_find(&by_handle, function);
    ww_traced_kernel *kernel =
        known && known->generation == ww_session.generation ? known->kernel : NULL;
    ww_session_unlock();
    if (kernel)
        return kernel;
    ww_traced_image *image = ww_session.settings.no_sampling ? NULL : ww_image_of(function);
    ww_session_lock();
    kernel = kernel_in(image, name);
    known = known ?: WW_NEW(&ww_session.arena, known_handle, 1);
    *known = (known_handle){kernel, ww_session.generation};
    ww_session_keep(&by_handle, function, known);
    ww_session_unlock();
    return kernel;
}

void ww_kernels_forget(ww_traced_image *image) {
    ww_session.generation++;
    for (size_t i = 0; image && i < image->kernel_list.count; i++) {
        ww_traced_kernel *kernel = image->kernel_list.items[i];
        kernel->code = NULL;
        kernel->why_not = "its module was unloaded";
    }
}

void ww_kernels_forget_shapes(void) {
    for (size_t i = 0; i < all_kernels.count; i++)
        all_kernels.items[i]->shapes = (ww_map){0};
    shape_count = 0;
    ww_session.generation++;
}

static ww_record_shape *record_timed_shape(ww_traced_kernel *kernel, const ww_launch *launch) {
    ww_recorder *recorder = ww_recorder_lock();
    if (!recorder)
        return NULL;
    if (!kernel->record) {
        ww_record_kernel code = {.name = ww_record_string(recorder->writer, kernel->name),
                                 .resources.why_unknown =
                                     ww_record_string(recorder->writer, "no launch was timed")};
        kernel->record = ww_record_append(recorder->writer, WW_ENTRY_KERNEL, &code, 1);
    }
    ww_record_shape shape = {.kernel = kernel->record,
                             .grid = ww_recorder_extent(launch->grid),
                             .block = ww_recorder_extent(launch->block),
                             .dynamic_shared_bytes = launch->dynamic_shared_bytes};
    ww_record_shape *recorded = ww_record_append(recorder->writer, WW_ENTRY_SHAPE, &shape, 1);
    ww_recorder_unlock();
    return recorded;
}

static ww_record_shape *record_shape(ww_traced_kernel *kernel, ww_launch launch) {
    if (!kernel->code)
        return record_timed_shape(kernel, &launch);
    launch.kernel = kernel->code;
    launch.context = kernel->image->modules;
    ww_record_shape *recorded = ww_recorder_shape(&launch);
    if (recorded)
        kernel->record = (ww_record_kernel *)recorded->kernel;
    return recorded;
}

ww_traced_shape *ww_shape_of(ww_traced_kernel *kernel, const ww_launch *launch) {
    struct {
        ww_dim3 grid, block;
        uint32_t dynamic_shared_bytes;
    } key = {launch->grid, launch->block, launch->dynamic_shared_bytes};
    ww_traced_shape *shape = ww_map_get(&kernel->shapes, &key, sizeof key);
    if (!shape && shape_count >= MAX_SHAPES && kernel->shapes.count) {
        key.grid = (ww_dim3){0};
        shape = ww_map_get(&kernel->shapes, &key, sizeof key);
    }
    if (shape)
        return shape;
    ww_record_shape *record =
        record_shape(kernel, (ww_launch){.grid = key.grid,
                                         .block = key.block,
                                         .dynamic_shared_bytes = key.dynamic_shared_bytes});
    if (!record)
        return NULL;
    shape_count++;
    shape = WW_NEW(&ww_session.arena, ww_traced_shape, 1);
    *shape = (ww_traced_shape){kernel, record, kernel->shapes.count,
                               .next_sample = key.grid.x ? 1 : UINT64_MAX};
    ww_shape_explain(shape, kernel->why_not
                                ?: key.grid.x ? "launched only through graphs"
                                              : "the program has too many shapes");
    ww_map_put(&ww_session.arena, &kernel->shapes, &key, sizeof key, shape);
    return shape;
}

ww_traced_shape *ww_shape_of_activity(const CUpti_ActivityKernel10 *activity) {
    const char *name = activity->name ?: "(unnamed)";
    ww_traced_kernel *kernel = ww_map_get(&by_name, name, strlen(name))
                                   ?: timed_kernel(name, "launched only through graphs");
    return ww_shape_of(kernel,
                       &(ww_launch){.grid = {activity->gridX, activity->gridY, activity->gridZ},
                                    .block = {activity->blockX, activity->blockY, activity->blockZ},
                                    .dynamic_shared_bytes = activity->dynamicSharedMemory});
}

void ww_shape_count_launch(ww_traced_shape *shape, uint32_t origin) {
    ww_record_shape *record = shape->record;
    const ww_recorder *recorder = origin && !record->origin ? ww_recorder_lock() : NULL;
    if (recorder) {
        record->origin = ww_recorder_frames_of(recorder, origin);
        ww_recorder_unlock();
    }
    record->ended = ++record->begun;
    atomic_store_explicit(&shape->launches, record->begun, memory_order_relaxed);
}

void ww_shape_learn_resources(ww_traced_shape *shape, const CUpti_ActivityKernel10 *activity) {
    ww_record_resources *resources = &shape->kernel->record->resources;
    if (resources->why_unknown)
        *resources = (ww_record_resources){.registers = activity->registersPerThread,
                                           .shared_bytes = activity->staticSharedMemory,
                                           .stack_bytes = activity->localMemoryPerThread};
}

void ww_shape_explain(ww_traced_shape *shape, const char *why) {
    shape->record->why_unsampled = shape->record->sampled_launches ? NULL : ww_session_string(why);
}

/* Dynamic parallelism: the runtime functions that kernels call. A launch made by a kernel is only
 * noted here; it runs when its parent has ended, after those made before it. So all device-side
 * streams and events are in order by construction, and their functions have nothing to do. */
#include "engine/access.h"
#include "engine/call.h"
#include "engine/grid.h"
#include "engine/program.h"

#include <stdlib.h>
#include <string.h>

/* Values of cudaError_t, and the handle of cudaStreamTailLaunch. */
enum { SUCCESS, INVALID_VALUE, NO_MEMORY, INVALID_CONFIGURATION = 9, INVALID_FUNCTION = 98 };
enum { TAIL_STREAM = 3, SOME_HANDLE = 0x100, MAX_BLOCK_DEPTH = 64, MAX_GRID_HEIGHT = 65535 };

static uint16_t *last_error(const ww_builtin_call *call) {
    ww_block *block = call->block;
    if (!block->last_errors)
        block->last_errors = WW_NEW(&block->arena, uint16_t, WW_MAX_THREADS);
    return &block->last_errors[call->thread];
}

static uint64_t fail_with(const ww_builtin_call *call, int error) {
    *last_error(call) = error;
    return error;
}

static uint64_t peek_at_last_error(ww_builtin_call *call) {
    return *last_error(call);
}

static uint64_t get_last_error(ww_builtin_call *call) {
    uint64_t error = *last_error(call);
    *last_error(call) = SUCCESS;
    return error;
}

static uint64_t succeed(ww_builtin_call *call) {
    (void)call;
    return SUCCESS;
}

/* Writes through the first argument. */
static uint64_t give(const ww_builtin_call *call, uint64_t value, size_t size_bytes) {
    size_t written =
        ww_thread_write(call->block, call->thread, ww_argument(call, 0), &value, size_bytes);
    return written == size_bytes ? SUCCESS : fail_with(call, INVALID_VALUE);
}

static uint64_t create_handle(ww_builtin_call *call) {
    return give(call, SOME_HANDLE, 8);
}

static uint64_t get_device(ww_builtin_call *call) {
    return give(call, call->block->view.launch->machine.ordinal, 4);
}

static uint64_t allocate(ww_builtin_call *call) {
    uint64_t size_bytes = ww_argument(call, 1), address = ww_heap_allocate(call, size_bytes);
    return address || !size_bytes ? give(call, address, 8) : fail_with(call, NO_MEMORY);
}

static ww_dim3 dimensions(const ww_builtin_call *call, unsigned index) {
    return (ww_dim3){ww_argument_word(call, index, 0), ww_argument_word(call, index, 1),
                     ww_argument_word(call, index, 2)};
}

static bool is_launchable(ww_dim3 grid, ww_dim3 block) {
    return grid.x - 1 < INT32_MAX && grid.y - 1 < MAX_GRID_HEIGHT && grid.z - 1 < MAX_GRID_HEIGHT &&
           block.x - 1 < WW_MAX_THREADS && block.y - 1 < WW_MAX_THREADS &&
           block.z - 1 < MAX_BLOCK_DEPTH && block.x * block.y * block.z <= WW_MAX_THREADS;
}

static int describe_child(const ww_builtin_call *call, ww_child *child) {
    const ww_launch *parent = call->block->view.launch;
    ww_ptx_function *entry = ww_program_function_at(parent->kernel->program, ww_argument(call, 0));
    ww_error err;
    child->launch = (ww_launch){.grid = dimensions(call, 1),
                                .block = dimensions(call, 2),
                                .dynamic_shared_bytes = ww_argument_word(call, 3, 0),
                                .machine = parent->machine,
                                .context = parent->context,
                                .timing = parent->timing,
                                .from_device = true};
    if (!entry || !entry->entry || !entry->defined)
        return INVALID_FUNCTION;
    child->launch.kernel = ww_program_kernel(parent->kernel->program, entry, &err);
    if (!child->launch.kernel)
        return INVALID_FUNCTION;
    if (!is_launchable(child->launch.grid, child->launch.block) ||
        child->launch.dynamic_shared_bytes >> (WW_SHARED_SLOT_SHIFT - 1))
        return INVALID_CONFIGURATION;
    child->parameters = ww_memory_allocate(call->block->view.memory, WW_REGION_HEAP,
                                           child->launch.kernel->parameter_bytes + 1);
    if (!child->parameters)
        return NO_MEMORY;
    child->launch.parameters = child->parameters->host;
    return SUCCESS;
}

static uint64_t prepare_launch(ww_builtin_call *call) {
    ww_grid *grid = call->block->grid;
    ww_child child = {0};
    int error = describe_child(call, &child);
    if (error) {
        fail_with(call, error);
        return 0;
    }
    pthread_mutex_lock(&grid->lock);
    WW_PUSH(NULL, &grid->prepared, child);
    pthread_mutex_unlock(&grid->lock);
    return child.parameters->address;
}

static uint64_t launch(ww_builtin_call *call) {
    ww_grid *grid = call->block->grid;
    bool found = false, tail = ww_argument(call, 1) == TAIL_STREAM;
    if (!tail && grid->launch.depth == WW_MAX_LAUNCH_DEPTH) {
        ww_fail_limit(call->block, call->op, WW_LAUNCH_UNSUPPORTED, "the launch",
                      WW_LIMIT_LAUNCH_DEPTH);
        call->failed = true;
        return 0;
    }
    pthread_mutex_lock(&grid->lock);
    for (size_t i = grid->prepared.count; !found && i-- > 0;) {
        ww_child *child = &grid->prepared.items[i];
        found = child->parameters->address == ww_argument(call, 0);
        if (found) {
            child->tail = tail;
            child->launch.depth = grid->launch.depth + !tail;
            WW_PUSH(NULL, &grid->children, *child);
            *child = grid->prepared.items[--grid->prepared.count];
        }
    }
    pthread_mutex_unlock(&grid->lock);
    return found ? SUCCESS : fail_with(call, INVALID_VALUE);
}

/* The host bytes of a range that lies in one region, or NULL. */
static uint8_t *bytes_at(ww_memory *memory, uint64_t address, uint64_t size_bytes, bool writes) {
    ww_region *region = ww_memory_find(memory, address);
    uint64_t offset = region ? address - region->address : 0;
    if (!region || size_bytes > region->size_bytes - offset)
        return NULL;
    if (region->fill)
        region->fill(region, offset, size_bytes, writes ? WW_USE_WRITE : WW_USE_READ);
    if (writes)
        ww_memory_mark_written(region, offset, size_bytes);
    return region->host + offset;
}

void ww_child_copy_run(void *context) {
    ww_child_copy *copy = context;
    uint8_t *to = bytes_at(copy->memory, copy->to, copy->size_bytes, true);
    const uint8_t *from = bytes_at(copy->memory, copy->from, copy->size_bytes, false);
    if (to && from)
        memmove(to, from, copy->size_bytes);
    else if (to && !copy->from)
        memset(to, copy->byte, copy->size_bytes);
    free(copy);
}

static uint64_t queue_copy(const ww_builtin_call *call, bool fills, uint64_t stream) {
    ww_grid *grid = call->block->grid;
    ww_child_copy copy = {grid->memory, ww_argument(call, 0), fills ? 0 : ww_argument(call, 1),
                          ww_argument(call, 2), ww_argument(call, 1)};
    if (!copy.size_bytes)
        return SUCCESS;
    if (!bytes_at(grid->memory, copy.to, copy.size_bytes, false) ||
        (!fills && !bytes_at(grid->memory, copy.from, copy.size_bytes, false)))
        return fail_with(call, INVALID_VALUE);
    ww_child child = {.copy = ww_heap_alloc(sizeof copy), .tail = stream == TAIL_STREAM};
    *child.copy = copy;
    pthread_mutex_lock(&grid->lock);
    WW_PUSH(NULL, &grid->children, child);
    pthread_mutex_unlock(&grid->lock);
    return SUCCESS;
}

static uint64_t copy_memory(ww_builtin_call *call) {
    return queue_copy(call, false, ww_argument(call, 4));
}

static uint64_t fill_memory(ww_builtin_call *call) {
    return queue_copy(call, true, ww_argument(call, 3));
}

ww_builtin *ww_find_device_runtime(const char *name) {
    static const char prefix[] = "__cudaCDP2";
    static const struct {
        const char *name;
        ww_builtin *function;
    } functions[] = {{"GetParameterBufferV2", prepare_launch},
                     {"LaunchDeviceV2", launch},
                     {"GetLastError", get_last_error},
                     {"PeekAtLastError", peek_at_last_error},
                     {"GetDevice", get_device},
                     {"Malloc", allocate},
                     {"MemcpyAsync", copy_memory},
                     {"MemsetAsync", fill_memory},
                     {"Free", ww_builtin_free},
                     {"StreamCreateWithFlags", create_handle},
                     {"StreamDestroy", succeed},
                     {"StreamWaitEvent", succeed},
                     {"EventCreateWithFlags", create_handle},
                     {"EventRecord", succeed},
                     {"EventRecordWithFlags", succeed},
                     {"EventDestroy", succeed}};
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return NULL;
    name += strlen(prefix);
    size_t length = strcspn(name, "_"); /* without _ptsz */
    for (size_t i = 0; i < WW_COUNT_OF(functions); i++)
        if (strlen(functions[i].name) == length && !memcmp(functions[i].name, name, length))
            return functions[i].function;
    return NULL;
}

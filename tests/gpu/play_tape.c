/* Plays a tape, the file that it is given, to whatever profiler CUDA_INJECTION64_PATH names. A tape
 * has a line for each thing that a program did and the GPU's time for it; record_tape.c makes them.
 * The table of verbs gives their operands. Numbers are as in C, data is in hexadecimal, and
 * streams, events and images are any numbers, with 0 for the legacy stream. */
#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "mock.h"

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE_BYTES 4096UL

enum { MAX_FILE_BYTES = 1 << 28, MAX_ARGUMENTS = 64, MAX_EVENTS = 16, FIRST_STREAM = 0x1000 };

static ww_arena arena;
static ww_map functions;
static char *rest_of_line;
static uint64_t gpu_free_ns, kernel_start_ns, event_ns[MAX_EVENTS];
static bool is_library[256];
static bool kernels_never_end;
static CUresult next_launch_status, next_kernel_failure;

static const char *word(void) {
    return strsep(&rest_of_line, " ") ?: "";
}

static uint64_t number(void) {
    return strtoull(word(), NULL, 0);
}

static CUstream stream(void) {
    uint64_t given = number();
    return given ? (CUstream)(FIRST_STREAM + given) : NULL;
}

static uint8_t *data(size_t *size_bytes) {
    const char *digits = word();
    *size_bytes = strlen(digits) / 2;
    uint8_t *bytes = ww_arena_alloc(&arena, *size_bytes + 1);
    for (size_t i = 0; i < *size_bytes; i++)
        bytes[i] = strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    return bytes;
}

static char *file_named(const char *path, size_t *size_bytes) {
    ww_error err;
    char *contents = ww_file_read(&arena, path, MAX_FILE_BYTES, size_bytes, &err);
    if (!contents) {
        (void)fprintf(stderr, "%s\n", err.message);
        exit(1);
    }
    return contents;
}

static void call(const char *function, const void *arguments) {
    mock_call(CUPTI_API_ENTER, function, arguments, NULL, CUDA_SUCCESS);
    mock_call(CUPTI_API_EXIT, function, arguments, NULL, mock.failure);
}

/* The GPU does one thing at a time. Returns the start. */
static uint64_t occupy_gpu(uint64_t duration_ns) {
    uint64_t now_ns = ww_clock_ns(), start_ns = now_ns > gpu_free_ns ? now_ns : gpu_free_ns;
    gpu_free_ns = start_ns + duration_ns;
    return start_ns;
}

static void await_gpu(const char *function, const void *arguments) {
    mock_call(CUPTI_API_ENTER, function, arguments, NULL, CUDA_SUCCESS);
    while (ww_clock_ns() < gpu_free_ns)
        nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
    mock_call(CUPTI_API_EXIT, function, arguments, NULL, mock.failure);
}

static void play_library(void) {
    CUlibrary library = (CUlibrary)number();
    is_library[(uint8_t)(uintptr_t)library] = true;
    call("cuLibraryLoadData",
         &(cuLibraryLoadData_params){.library = &library, .code = file_named(word(), NULL)});
}

/* The program frees its copy afterwards. */
static void play_module(void) {
    CUmodule module = (CUmodule)number();
    size_t size_bytes;
    char *code = file_named(word(), &size_bytes);
    call("cuModuleLoadData", &(cuModuleLoadData_params){&module, code});
    memset(code, 0xff, size_bytes);
}

static void play_link(void) {
    cuLinkAddData_v2_params input = {.state = (CUlinkState)&arena, .type = CU_JIT_INPUT_PTX};
    input.data = file_named(word(), &input.size);
    void *cubin = file_named(word(), NULL);
    call("cuLinkAddData_v2", &input);
    call("cuLinkComplete", &(cuLinkComplete_params){input.state, &cubin, NULL});
}

static void play_unload(void) {
    call("cuModuleUnload", &(cuModuleUnload_params){(CUmodule)number()});
}

static void play_allocate(void) {
    const char *kind = word();
    CUdeviceptr address = number();
    mock_buffer buffer = {address, number(), CU_MEMORYTYPE_DEVICE,
                          .managed = strcmp(kind, "managed") == 0};
    bool pinned = strcmp(kind, "pinned") == 0;
    if (pinned) {
        buffer.type = CU_MEMORYTYPE_HOST;
        (void)mmap((void *)(address & -PAGE_BYTES), buffer.size_bytes + PAGE_BYTES, PROT_READ,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    }
    buffer.pattern = data(&buffer.pattern_bytes);
    WW_PUSH(&arena, &mock.buffers, buffer);
    /* The arguments of all three begin alike. */
    call(pinned           ? "cuMemHostAlloc"
         : buffer.managed ? "cuMemAllocManaged"
                          : "cuMemAlloc_v2",
         &(cuMemAllocManaged_params){&address, buffer.size_bytes, 0});
}

static void play_variable(void) {
    mock_buffer buffer = {.type = CU_MEMORYTYPE_DEVICE,
                          .variable = ww_arena_strdup(&arena, word())};
    buffer.address = number();
    buffer.size_bytes = number();
    buffer.pattern = data(&buffer.pattern_bytes);
    WW_PUSH(&arena, &mock.buffers, buffer);
}

static void play_free(void) {
    CUdeviceptr address = number();
    mock_buffer *buffer = mock_buffer_at(address);
    if (buffer)
        buffer->size_bytes = 0;
    call("cuMemFree_v2", &(cuMemFree_v2_params){address});
}

static void take_pattern(uint64_t address) {
    size_t size_bytes;
    const uint8_t *pattern = data(&size_bytes);
    mock_buffer *buffer = mock_buffer_at(address);
    if (buffer && size_bytes) {
        buffer->pattern = pattern;
        buffer->pattern_bytes = size_bytes;
    }
}

/* The program's own memory must exist, since it may be read. */
static uint64_t side_of_copy(uint64_t address, size_t size_bytes) {
    static ww_map pageable;
    const uint64_t key[] = {address, size_bytes};
    if (mock_buffer_at(address))
        return address;
    void *bytes = ww_map_get(&pageable, key, sizeof key) ?: calloc(size_bytes + 1, 1);
    ww_map_put(&arena, &pageable, key, sizeof key, bytes);
    return (uintptr_t)bytes;
}

static void play_copy(void) {
    bool asynchronous = strcmp(word(), "async") == 0;
    cuMemcpyAsync_params copy = {.hStream = stream()};
    copy.dst = number();
    copy.src = number();
    copy.ByteCount = number();
    copy.dst = side_of_copy(copy.dst, copy.ByteCount);
    copy.src = side_of_copy(copy.src, copy.ByteCount);
    CUpti_ActivityMemcpy6 record = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                    .start = occupy_gpu(number()),
                                    .correlationId = mock.correlation};
    record.end = gpu_free_ns;
    take_pattern(copy.dst);
    if (asynchronous) {
        call("cuMemcpyAsync", &copy);
    } else {
        mock_call(CUPTI_API_ENTER, "cudaMemcpy_v3020", NULL, NULL, CUDA_SUCCESS);
        await_gpu("cuMemcpy", &copy);
        mock_call(CUPTI_API_EXIT, "cudaMemcpy_v3020", NULL, NULL, CUDA_SUCCESS);
    }
    mock_activity(&record, sizeof record);
}

static void play_fill(void) {
    cuMemsetD8Async_params fill = {.hStream = stream()};
    fill.dstDevice = number();
    fill.N = number();
    CUpti_ActivityMemset4 record = {.kind = CUPTI_ACTIVITY_KIND_MEMSET,
                                    .start = occupy_gpu(number()),
                                    .correlationId = mock.correlation};
    record.end = gpu_free_ns;
    take_pattern(fill.dstDevice);
    call("cuMemsetD8Async", &fill);
    mock_activity(&record, sizeof record);
}

/* KERNEL in the table: a name, a grid, a block, dynamic and static shared bytes, registers, ns. */
static CUpti_ActivityKernel10 kernel(void) {
    CUpti_ActivityKernel10 record = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                     .correlationId = mock.correlation};
    const char *name = word();
    record.name = ww_map_get(&functions, name, strlen(name)) ?: ww_arena_strdup(&arena, name);
    ww_map_put(&arena, &functions, name, strlen(name), (void *)record.name);
    record.gridX = (int32_t)number();
    record.gridY = (int32_t)number();
    record.gridZ = (int32_t)number();
    record.blockX = (int32_t)number();
    record.blockY = (int32_t)number();
    record.blockZ = (int32_t)number();
    record.dynamicSharedMemory = (int32_t)number();
    record.staticSharedMemory = (int32_t)number();
    record.registersPerThread = number();
    record.end = number();
    return record;
}

static void run_kernel(CUpti_ActivityKernel10 record) {
    kernel_start_ns = record.start = occupy_gpu(record.end);
    record.end = gpu_free_ns;
    mock_activity(&record, sizeof record);
}

static CUfunction function_of(uintptr_t image, const char *name) {
    uintptr_t key[] = {image, (uintptr_t)name};
    mock_function *function =
        ww_map_get(&functions, key, sizeof key) ?: WW_NEW(&arena, mock_function, 1);
    *function = (mock_function){image, is_library[(uint8_t)image]};
    ww_map_put(&arena, &functions, key, sizeof key, function);
    return (CUfunction)function;
}

static void launch(const char *function) {
    CUstream on = stream();
    uintptr_t image = number();
    CUpti_ActivityKernel10 record = kernel();
    void *arguments[MAX_ARGUMENTS] = {0};
    for (size_t i = 0, size_bytes; rest_of_line && i < MAX_ARGUMENTS; i++)
        arguments[i] = data(&size_bytes);
    cuLaunchKernel_params asked = {function_of(image, record.name),
                                   record.gridX,
                                   record.gridY,
                                   record.gridZ,
                                   record.blockX,
                                   record.blockY,
                                   record.blockZ,
                                   record.dynamicSharedMemory,
                                   on,
                                   arguments,
                                   NULL};
    mock_call(CUPTI_API_ENTER, function, &asked, record.name, CUDA_SUCCESS);
    mock.failure = mock.failure ?: next_kernel_failure;
    mock_call(CUPTI_API_EXIT, function, &asked, record.name, next_launch_status);
    if (!next_launch_status && !kernels_never_end && !(on && on == mock.capturing))
        run_kernel(record);
    next_launch_status = CUDA_SUCCESS;
}

static void play_launch(void) {
    launch("cuLaunchKernel");
}

static void play_cooperative(void) {
    launch("cuLaunchCooperativeKernel");
}

static void play_capture(void) {
    CUstream ending = mock.capturing;
    mock.capturing = stream();
    call(mock.capturing ? "cuStreamBeginCapture_v2" : "cuStreamEndCapture",
         &(cuStreamEndCapture_params){mock.capturing ?: ending, NULL});
}

static void play_graph(void) {
    call("cuGraphLaunch", &(cuGraphLaunch_params){NULL, stream()});
    while (rest_of_line) {
        CUpti_ActivityKernel10 record = kernel();
        record.graphId = 1;
        run_kernel(record);
    }
}

static void play_wait(void) {
    bool for_stream = rest_of_line != NULL;
    await_gpu(for_stream ? "cuStreamSynchronize" : "cuCtxSynchronize_v2",
              &(cuStreamSynchronize_params){stream()});
}

static void play_event(void) {
    uintptr_t event = number() % MAX_EVENTS;
    event_ns[event] = occupy_gpu(0);
    call("cuEventRecord", &(cuEventRecord_params){(CUevent)event, stream()});
}

static void play_elapsed(void) {
    uintptr_t start = number() % MAX_EVENTS, end = number() % MAX_EVENTS;
    float raw_ms = (float)(event_ns[end] - event_ns[start]) / 1e6F, given_ms = raw_ms;
    call("cuEventElapsedTime_v2",
         &(cuEventElapsedTime_v2_params){&given_ms, (CUevent)start, (CUevent)end});
    printf("%f %f\n", raw_ms, given_ms);
}

static void play_migrate(void) {
    bool inwards = strcmp(word(), "in") == 0;
    CUpti_ActivityUnifiedMemoryCounter3 record = {
        .kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
        .counterKind = inwards ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD
                               : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
        .value = number(),
        .start = inwards ? kernel_start_ns + 1 : ww_clock_ns(),
        .flags = CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_COHERENCE};
    record.end = record.start + 1;
    mock_activity(&record, sizeof record);
}

static void play_texture(void) {
    mock_texture texture = {.handle = number()};
    texture.width = number();
    texture.height = number();
    WW_PUSH(&arena, &mock.textures, texture);
}

static void play_range(void) {
    if (rest_of_line)
        nvtxRangePushA(word());
    else
        nvtxRangePop();
}

static void play_profiler(void) {
    call(strcmp(word(), "start") == 0 ? "cuProfilerStart" : "cuProfilerStop", NULL);
}

static void play_trouble(void) {
    const char *kind = word();
    if (strcmp(kind, "refused") == 0)
        next_launch_status = CUDA_ERROR_INVALID_VALUE;
    else if (strcmp(kind, "faults") == 0)
        next_kernel_failure = CUDA_ERROR_ILLEGAL_ADDRESS;
    else if (strcmp(kind, "blocked") == 0)
        mock.blocked = stream();
    else if (strcmp(kind, "endless") == 0)
        kernels_never_end = true;
    else if (raise(strcmp(kind, "killed") == 0 ? SIGKILL : SIGTERM) == 0)
        pause();
}

static void play_device(void) {
    mock.device = (CUdevice)number();
    cuCtxSetCurrent(MOCK_CONTEXT);
}

static void play_repeat(void);

static const struct {
    const char *verb, *operands;
    void (*play)(void);
} VERBS[] = {
    {"library", "IMAGE FILE", play_library},
    {"module", "IMAGE FILE", play_module},
    {"link", "PTX_FILE CUBIN_FILE", play_link},
    {"unload", "IMAGE", play_unload},
    {"allocate", "device|managed|pinned ADDRESS BYTES [PATTERN]", play_allocate},
    {"variable", "NAME ADDRESS BYTES [PATTERN]", play_variable},
    {"free", "ADDRESS", play_free},
    {"copy", "sync|async STREAM TO FROM BYTES NS [PATTERN]", play_copy},
    {"fill", "STREAM TO BYTES NS PATTERN", play_fill},
    {"launch", "STREAM IMAGE KERNEL ARGUMENT...", play_launch},
    {"cooperative", "STREAM IMAGE KERNEL ARGUMENT...", play_cooperative},
    {"capture", "STREAM, or 0 to end", play_capture},
    {"graph", "STREAM KERNEL...", play_graph},
    {"wait", "[STREAM]", play_wait},
    {"event", "EVENT STREAM", play_event},
    {"elapsed", "EVENT EVENT: prints the true milliseconds, and the program's", play_elapsed},
    {"migrate", "in|out BYTES", play_migrate},
    {"texture", "HANDLE WIDTH HEIGHT", play_texture},
    {"device", "ORDINAL", play_device},
    {"range", "NAME, or nothing to leave it", play_range},
    {"profiler", "start|stop", play_profiler},
    {"trouble", "refused|faults (the next launch) | blocked STREAM | endless | killed | terminated",
     play_trouble},
    {"repeat", "COUNT LINE", play_repeat}};

static void play_line(char *line) {
    rest_of_line = line;
    const char *verb = word();
    mock.correlation++;
    for (size_t i = 0; i < WW_COUNT_OF(VERBS); i++)
        if (strcmp(verb, VERBS[i].verb) == 0) {
            VERBS[i].play();
            return;
        }
    (void)fprintf(stderr, "`%s` is none of:\n", verb);
    for (size_t i = 0; i < WW_COUNT_OF(VERBS); i++)
        (void)fprintf(stderr, "%s %s\n", VERBS[i].verb, VERBS[i].operands);
    exit(1);
}

static void play_repeat(void) {
    uint64_t count = number();
    const char *line = rest_of_line;
    char *copy = ww_arena_strdup(&arena, line);
    for (uint64_t i = 0; i < count; i++)
        play_line(memcpy(copy, line, strlen(line) + 1));
}

int main(int count, char **arguments) {
    const char *profiler = getenv("CUDA_INJECTION64_PATH");
    int (*start)(void) = profiler ? dlsym(dlopen(profiler, RTLD_NOW), "InitializeInjection") : NULL;
    if (count != 2 || (profiler && !start))
        return 2;
    if (start)
        start();
    cuCtxSetCurrent(MOCK_CONTEXT);
    for (char *rest = file_named(arguments[1], NULL), *line; (line = strsep(&rest, "\n"));)
        if (*line && *line != '#')
            play_line(line);
    return mock.spoilt_captures || mock.failure;
}

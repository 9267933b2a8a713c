/* Writes the duration of every kernel that a program runs on a GPU.
 *
 * The driver loads this library when CUDA_INJECTION64_PATH names it. CUPTI's activity records
 * hold the GPU's own timestamps, and taking them neither flushes a cache nor replays a kernel.
 * Each line of the file that KERNEL_TIMES names is: start, duration in ns, grid, block, name. */
#include <cupti.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUFFER_BYTES = 8 << 20 };

static FILE *times;

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t filled) {
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;
    while (cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
        const CUpti_ActivityKernel10 *kernel = (const CUpti_ActivityKernel10 *)record;
        fprintf(times, "%llu %llu %dx%dx%d %dx%dx%d %s\n", (unsigned long long)kernel->start,
                (unsigned long long)(kernel->end - kernel->start), kernel->gridX, kernel->gridY,
                kernel->gridZ, kernel->blockX, kernel->blockY, kernel->blockZ, kernel->name);
    }
    fflush(times);
    free(buffer);
}

static void finish(void) {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

int InitializeInjection(void);

/* The serial kind of record agrees with Nsight Compute, which timed tests/reference. The
 * concurrent kind adds code to every block, and reads 1.8 us less for a small grid. */
int InitializeInjection(void) {
    const char *path = getenv("KERNEL_TIMES");
    times = path ? fopen(path, "w") : NULL;
    return times && cuptiActivityRegisterCallbacks(give_buffer, take_buffer) == CUPTI_SUCCESS &&
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_KERNEL) == CUPTI_SUCCESS && atexit(finish) == 0;
}

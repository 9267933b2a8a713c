/* The driver's half of the mock. */
#include "mock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

mock_state mock;

static _Thread_local CUcontext current;
static CUstream recorded_on;

static int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

/* Defines a function that gives one value. */
#define GIVES(function, parameters, value)                                                         \
    CUresult function parameters {                                                                 \
        *result = (value);                                                                         \
        return CUDA_SUCCESS;                                                                       \
    }
#define UNUSED __attribute__((unused))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
GIVES(cuDriverGetVersion, (int *result), setting("MOCK_VERSION", 13000))
GIVES(cuDeviceGet, (CUdevice * result, int ordinal), ordinal)
GIVES(cuDeviceTotalMem, (size_t * result, UNUSED CUdevice device), 80ULL << 30)
GIVES(cuCtxGetCurrent, (CUcontext * result), current)
GIVES(cuCtxGetDevice, (CUdevice * result), mock.device)
GIVES(cuEventCreate, (CUevent * result, UNUSED unsigned flags), (CUevent)&recorded_on)
GIVES(cuStreamCreate, (CUstream * result, UNUSED unsigned flags), (CUstream)&recorded_on)
GIVES(cuStreamGetFlags, (UNUSED CUstream stream, unsigned *result), 0)
GIVES(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *result),
      stream == mock.capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE)
GIVES(cuKernelGetFunction, (CUfunction * result, CUkernel kernel), (CUfunction)kernel)
GIVES(cuFuncGetModule, (CUmodule * result, CUfunction function),
      (CUmodule)((const mock_function *)function)->image)
GIVES(cuGetErrorName, (CUresult status, const char **result),
      status == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                           : "CUDA_ERROR_INVALID_VALUE")
GIVES(cuTexObjectGetTextureDesc, (CUDA_TEXTURE_DESC * result, UNUSED CUtexObject handle),
      ((CUDA_TEXTURE_DESC){.addressMode = {CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP}}))
GIVES(cuArray3DGetDescriptor, (CUDA_ARRAY3D_DESCRIPTOR * result, CUarray array),
      ((CUDA_ARRAY3D_DESCRIPTOR){.Width = ((const mock_texture *)array)->width,
                                 .Height = ((const mock_texture *)array)->height,
                                 .Format = CU_AD_FORMAT_FLOAT,
                                 .NumChannels = 1}))

CUresult cuInit(UNUSED unsigned flags) {
    return (CUresult)setting("MOCK_INIT_STATUS", CUDA_SUCCESS);
}

/* Device 2 is of another kind. */
CUresult cuDeviceGetName(char *name, int capacity, CUdevice device) {
    (void)snprintf(name, capacity, "%s", device == 2 ? "NVIDIA H200" : getenv("MOCK_NAME") ?: "NVIDIA H100 80GB HBM3");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, UNUSED CUdevice device) {
    *value = attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT       ? setting("MOCK_SMS", 132)
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9
                                                                         : 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(UNUSED CUevent event, CUstream stream) {
    recorded_on = stream;
    mock.spoilt_captures += mock.capturing != NULL;
    return mock.failure;
}

CUresult cuEventQuery(UNUSED CUevent event) {
    return recorded_on == mock.blocked ? CUDA_ERROR_NOT_READY : mock.failure;
}

CUresult cuStreamSynchronize(UNUSED CUstream stream) {
    return mock.failure;
}

CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel kernel) {
    const mock_function *function = (const mock_function *)kernel;
    *library = (CUlibrary)function->image;
    return function->in_library ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

mock_buffer *mock_buffer_at(uint64_t address) {
    for (size_t i = 0; i < mock.buffers.count; i++)
        if (address - mock.buffers.items[i].address < mock.buffers.items[i].size_bytes)
            return &mock.buffers.items[i];
    return NULL;
}

CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *size_bytes, CUdeviceptr address) {
    const mock_buffer *buffer = mock_buffer_at(address);
    if (!buffer)
        return CUDA_ERROR_NOT_FOUND;
    *start = buffer->address;
    *size_bytes = buffer->size_bytes;
    return CUDA_SUCCESS;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver's declaration
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *wanted, void **values,
                                CUdeviceptr address) {
    const mock_buffer *buffer = mock_buffer_at(address) ?: &(mock_buffer){0};
    for (unsigned i = 0; i < count; i++) {
        if (wanted[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            *(CUdeviceptr *)values[i] = buffer->address;
        else if (wanted[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *(size_t *)values[i] = buffer->size_bytes;
        else
            *(unsigned *)values[i] = wanted[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? buffer->type
                                     : wanted[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED
                                         ? buffer->managed
                                         : 0;
    }
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size_bytes, UNUSED CUmodule module,
                           const char *name) {
    for (size_t i = 0; i < mock.buffers.count; i++)
        if (mock.buffers.items[i].variable && strcmp(mock.buffers.items[i].variable, name) == 0)
            return cuMemGetAddressRange(address, size_bytes, mock.buffers.items[i].address);
    return CUDA_ERROR_NOT_FOUND;
}

/* As on a GPU, this is traced with the number of whatever call the program is in. */
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size_bytes, UNUSED CUstream stream) {
    const mock_buffer *buffer = mock_buffer_at(from);
    if (current != MOCK_CONTEXT)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!buffer || from + size_bytes > buffer->address + buffer->size_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (!buffer->pattern_bytes)
        memset(to, 0, size_bytes);
    for (size_t done = 0, count; buffer->pattern_bytes && done < size_bytes; done += count) {
        size_t phase = (from - buffer->address + done) % buffer->pattern_bytes;
        count = buffer->pattern_bytes - phase;
        count = count < size_bytes - done ? count : size_bytes - done;
        memcpy((uint8_t *)to + done, buffer->pattern + phase, count);
    }
    CUpti_ActivityMemcpy6 record = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                    .start = 1,
                                    .end = 1000000,
                                    .correlationId = mock.correlation};
    mock_activity(&record, sizeof record);
    return CUDA_SUCCESS;
}

/* Every texel is 1. */
CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D *copy, UNUSED CUstream stream) {
    for (size_t i = 0; i < copy->WidthInBytes / sizeof(float) * copy->Height; i++)
        ((float *)copy->dstHost)[i] = 1;
    return CUDA_SUCCESS;
}

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC *resource, CUtexObject handle) {
    for (size_t i = 0; i < mock.textures.count; i++)
        if (mock.textures.items[i].handle == handle) {
            *resource = (CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_ARRAY,
                                             .res.array.hArray = (CUarray)&mock.textures.items[i]};
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC *resource, CUsurfObject handle) {
    return cuTexObjectGetResourceDesc(resource, handle);
}

CUresult cuTexObjectGetResourceViewDesc(UNUSED CUDA_RESOURCE_VIEW_DESC *view,
                                        UNUSED CUtexObject handle) {
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMipmappedArrayGetLevel(UNUSED CUarray *level, UNUSED CUmipmappedArray array,
                                  UNUSED unsigned number) {
    return CUDA_ERROR_INVALID_VALUE;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* The calls by which nvcc's generated code registers device code, before main or in dlopen. They
 * only take notes, and do not start the runtime. What is loaded stays loaded to the end of the
 * process: destructors that run after an image is unregistered may still use its variables. */
#include "capture/cudart/kernels.h"

#include <string.h>

typedef struct {
    ww_image *image;
    const char *name;
    void **managed_pointer; /* where host code looks for a __managed__ variable, or NULL */
} variable;

struct ww_image {
    void *handle; /* generated code wants a void ** */
    ww_modules *modules;
    ww_module_list list;
    ww_program *programs[WW_MAX_DEVICES];
    WW_VEC(ww_function *) functions;
    WW_VEC(variable *) managed_variables;
    bool unregistered;
};

static ww_arena arena;
static WW_VEC(ww_image *) images;
static ww_map functions, variables, contexts;
static bool declares_kernels;

static const ww_function_settings no_settings = {-1, -1, -1, {-1, -1, -1}, -1, -1};

static void *look_up(const ww_map *map, const void *address) {
    return ww_map_get(map, (const void *)&address, sizeof address);
}

static void enter(ww_map *map, const void *address, void *value) {
    ww_map_put(&arena, map, (const void *)&address, sizeof address, value);
}

WW_EXPORT void **__cudaRegisterFatBinary(void *wrapper) {
    ww_lock();
    ww_image *image = WW_NEW(&arena, ww_image, 1);
    image->handle = wrapper;
    image->modules = ww_modules_create(wrapper);
    WW_PUSH(&arena, &images, image);
    ww_unlock();
    return &image->handle;
}

WW_EXPORT void __cudaRegisterFatBinaryEnd(void **handle) {
    (void)handle;
}

/* This runs at exit and in dlclose, while the code that the record refers to is still mapped. */
WW_EXPORT void __cudaUnregisterFatBinary(void **handle) {
    ww_drain();
    ((ww_image *)handle)->unregistered = true;
}

/* The arguments after the name are always empty. A template that several files instantiate may be
 * registered by each of them; any one will do. */
WW_EXPORT void __cudaRegisterFunction(void **handle, const char *stub, char *device_function,
                                      const char *name) {
    (void)device_function;
    ww_lock();
    ww_function *function = WW_NEW(&arena, ww_function, 1), *earlier = look_up(&functions, stub);
    *function = (ww_function){
        .image = (ww_image *)handle, .stub = stub, .name = name, .settings = no_settings};
    WW_PUSH(&arena, &function->image->functions, function);
    if (!earlier || earlier->image->unregistered)
        enter(&functions, stub, function);
    if (declares_kernels)
        ww_recorder_declare(name);
    ww_unlock();
}

void ww_declare_kernels(void) {
    declares_kernels = true;
    for (size_t i = 0; i < images.count; i++)
        for (size_t k = 0; !images.items[i]->unregistered && k < images.items[i]->functions.count;
             k++)
            ww_recorder_declare(images.items[i]->functions.items[k]->name);
}

static variable *add_variable(void **handle, const void *symbol, const char *name) {
    variable *added = WW_NEW(&arena, variable, 1);
    *added = (variable){.image = (ww_image *)handle, .name = name};
    enter(&variables, symbol, added);
    return added;
}

/* The size and the space, which follow the name, are in the PTX too. */
WW_EXPORT void __cudaRegisterVar(void **handle, char *symbol, char *device_symbol,
                                 const char *name) {
    (void)device_symbol;
    ww_lock();
    add_variable(handle, symbol, name);
    ww_unlock();
}

WW_EXPORT void __cudaRegisterManagedVar(void **handle, void **pointer, char *device_symbol,
                                        const char *name) {
    (void)device_symbol;
    ww_lock();
    variable *added = add_variable(handle, (const void *)pointer, name);
    added->managed_pointer = pointer;
    WW_PUSH(&arena, &added->image->managed_variables, added);
    ww_unlock();
}

const char *ww_gpu_for_images(void) {
    enum { ENOUGH = 16 };
    unsigned found[ENOUGH];
    WW_VEC(int) all = {0};
    for (size_t i = 0; i < images.count; i++) {
        const ww_image *image = images.items[i];
        size_t count =
            image->unregistered ? 0 : ww_modules_architectures(image->modules, found, ENOUGH);
        for (size_t j = 0; j < count; j++)
            WW_PUSH(&arena, &all, (int)found[j]);
    }
    return ww_gpu_default(all.items, all.count);
}

static cudaError_t cannot_load(const ww_error *err, cudaError_t status) {
    ww_recorder_problem(WW_RECORDER_UNSUPPORTED, "%s", err->message);
    return status;
}

static ww_region *region_of(const variable *variable, const ww_program *program) {
    const ww_ptx_variable *found = ww_module_list_variable(&variable->image->list, variable->name);
    return found ? ww_program_variable(program, found) : NULL;
}

static void publish_managed_variables(const ww_image *image, const ww_program *program) {
    for (size_t i = 0; i < image->managed_variables.count; i++) {
        variable *managed = image->managed_variables.items[i];
        const ww_region *region = region_of(managed, program);
        if (!region)
            continue;
        *managed->managed_pointer = region->host;
        enter(&variables, region->host, managed);
    }
}

/* An image with managed variables is placed only once, since all devices must share those. */
static cudaError_t load_program(ww_image *image, int device, ww_program **program) {
    ww_program **placed = &image->programs[image->managed_variables.count ? 0 : device];
    ww_error err;
    if (!*placed) {
        if (image->unregistered)
            return cudaErrorCudartUnloading;
        if (!ww_modules_load(image->modules, ww_gpu_architecture(&ww_runtime.gpu), &image->list,
                             &err))
            return cannot_load(&err, cudaErrorNoKernelImageForDevice);
        *placed = ww_program_create(ww_runtime.memory, image->list.items, image->list.count, &err);
        if (!*placed)
            return cannot_load(&err, cudaErrorInvalidPtx);
        publish_managed_variables(image, *placed);
    }
    *program = *placed;
    return cudaSuccess;
}

/* Host code calls this before it first touches a managed variable. */
WW_EXPORT char __cudaInitModule(void **handle) {
    ww_call call;
    ww_program *program;
    cudaError_t status = ww_call_enter(&call, __func__, 0);
    if (!status)
        status = load_program((ww_image *)handle, ww_current_device()->ordinal, &program);
    return ww_call_leave(&call, status) == cudaSuccess;
}

cudaError_t ww_find_function(const void *address, ww_function **function) {
    if (!address)
        return cudaErrorInvalidDeviceFunction;
    *function = look_up(&functions, address);
    return *function ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t ww_load_kernel(ww_function *function, int device, const ww_kernel **kernel) {
    if (!function->kernels[device]) {
        ww_program *program;
        ww_error err;
        if (function->image->unregistered)
            return cudaErrorCudartUnloading;
        WW_TRY(load_program(function->image, device, &program));
        ww_ptx_function *entry = ww_module_list_function(&function->image->list, function->name);
        if (!entry) {
            const char *why = function->image->list.left_out;
            ww_error_set(&err, "cannot run %s: %s", function->name,
                         why ? why : "the program's PTX has no such kernel");
            return cannot_load(&err, cudaErrorSymbolNotFound);
        }
        function->kernels[device] = ww_program_kernel(program, entry, &err);
        if (!function->kernels[device])
            return cannot_load(&err, cudaErrorInvalidPtx);
    }
    *kernel = function->kernels[device];
    return cudaSuccess;
}

cudaError_t ww_find_symbol(const void *symbol, ww_region **region) {
    const variable *found = look_up(&variables, symbol);
    int device = ww_current_device()->ordinal;
    ww_program *program;
    if (!found)
        return cudaErrorInvalidSymbol;
    WW_TRY(load_program(found->image, device, &program));
    *region = region_of(found, program);
    if (!*region)
        return cudaErrorInvalidSymbol;
    (*region)->device = device;
    return cudaSuccess;
}

const ww_resources *ww_function_resources(ww_function *function, const ww_kernel *kernel) {
    if (!function->resources)
        function->resources = ww_resources_of(function->image->modules, kernel->entry,
                                              ww_gpu_architecture(&ww_runtime.gpu));
    return function->resources;
}

ww_launch_context *ww_context_for(const ww_function *function, ww_launch_tag tag) {
    ww_launch_context wanted = {function->image->modules, tag};
    ww_launch_context *context = ww_map_get(&contexts, &wanted, sizeof wanted);
    if (!context) {
        context = ww_arena_copy(&arena, &wanted, sizeof wanted);
        ww_map_put(&arena, &contexts, &wanted, sizeof wanted, context);
    }
    return context;
}

static void unload(ww_image *image, int device) {
    ww_program *program = image->programs[device];
    for (size_t i = 0; i < image->functions.count; i++) {
        ww_function *function = image->functions.items[i];
        function->settings = no_settings;
        for (int j = 0; j < WW_MAX_DEVICES; j++)
            if (function->kernels[j] && function->kernels[j]->program == program)
                function->kernels[j] = NULL;
    }
    ww_recorder_forget_program(program);
    ww_program_destroy(program);
    image->programs[device] = NULL;
}

/* Host code asks for its managed variables only once, so they are placed again straight away. */
void ww_unload_images(int device) {
    for (size_t i = 0; i < images.count; i++) {
        ww_image *image = images.items[i];
        ww_program *program;
        if (!image->programs[device] || image->unregistered)
            continue;
        unload(image, device);
        if (image->managed_variables.count)
            load_program(image, device, &program);
    }
}

/* A kernel's handle is its ww_function. */
static cudaError_t give_handle(void **handle, const void *address) {
    ww_function *function;
    WW_TRY(ww_find_function(address, &function));
    enter(&functions, function, function);
    return WW_GIVE(handle, function);
}

WW_EXPORT cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *address) {
    ww_lock();
    cudaError_t status = give_handle((void **)kernel, address);
    ww_unlock();
    return status;
}

WW_API(cudaGetKernel, (cudaKernel_t * kernel, const void *address), (kernel, address)) {
    return give_handle((void **)kernel, address);
}

WW_API(cudaGetFuncBySymbol, (cudaFunction_t * function, const void *address), (function, address)) {
    return give_handle((void **)function, address);
}

WW_API(cudaGetSymbolAddress, (void **pointer, const void *symbol), (pointer, symbol)) {
    ww_region *region;
    WW_TRY(ww_find_symbol(symbol, &region));
    return WW_GIVE(pointer, ww_pointer_to(region));
}

WW_API(cudaGetSymbolSize, (size_t * size_bytes, const void *symbol), (size_bytes, symbol)) {
    ww_region *region;
    WW_TRY(ww_find_symbol(symbol, &region));
    return WW_GIVE(size_bytes, region->size_bytes);
}

/* The runtime loads the fatbins in the program's files, which stay where they are. Triton, CuPy and
 * NVRTC's other users load cubins or PTX from memory that they free afterwards, so those are
 * copied. A cubin built with line information holds its PTX; one from the driver's linker is
 * matched with the PTX that went in.
 *
 * NVIDIA's and PyTorch's own kernels are only timed: nobody could act on a finding in them. */
#include "capture/cupti/images.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/cupti/kernels.h"
#include "capture/recorder_state.h"

#include <dlfcn.h>
#include <string.h>

enum { MAX_COPIED_BYTES = 512 << 20 };

typedef WW_VEC(ww_bytes) ptx_texts;

/* Modules, libraries, and the functions and modules that were got from libraries. */
static ww_map images;
static ww_map linkers, linked_cubins; /* to ptx_texts, by handle and by hash */
static size_t copied_bytes;

static const char *library_named(const char *path) {
    static const char *const LIBRARIES[][2] = {
        {"libcublas", "cuBLAS"},     {"libcufft", "cuFFT"},       {"libcurand", "cuRAND"},
        {"libcusolver", "cuSOLVER"}, {"libcusparse", "cuSPARSE"}, {"libcudnn", "cuDNN"},
        {"libcutensor", "cuTENSOR"}, {"libnccl", "NCCL"},         {"libnpp", "NPP"},
        {"libnvjpeg", "nvJPEG"},     {"libnvinfer", "TensorRT"},  {"libtorch", "PyTorch"}};
    for (size_t i = 0; i < WW_COUNT_OF(LIBRARIES); i++)
        if (ww_starts_with(ww_path_name(path), LIBRARIES[i][0]))
            return LIBRARIES[i][1];
    return NULL;
}

const char *ww_calling_library(void) {
    uint32_t origin = ww_recorder_origin();
    const ww_recorder *recorder = ww_recorder_lock();
    if (!recorder)
        return NULL;
    const ww_record_frame *frames = ww_recorder_frames_of(recorder, origin);
    ww_recorder_unlock();
    for (uint32_t i = 0; i < ww_record_length(frames); i++) {
        const char *name = ww_path_name(frames[i].module);
        if (!ww_starts_with(name, "libwarpwise") && !ww_starts_with(name, "libcupti") &&
            !ww_starts_with(name, "libcuda"))
            return library_named(name);
    }
    return NULL;
}

static void copy_code(ww_traced_image *image, const void *code) {
    ww_bytes whole = ww_code_extent(code);
    if (copied_bytes + whole.size > MAX_COPIED_BYTES) {
        image->why_not = "the program loaded more code than is kept";
        return;
    }
    copied_bytes += whole.size;
    image->modules = ww_modules_copy(whole);
    uint64_t hash = linked_cubins.count ? ww_hash(whole.data, whole.size) : 0;
    const ptx_texts *inputs = ww_map_get(&linked_cubins, &hash, sizeof hash);
    for (size_t i = 0; inputs && i < inputs->count; i++)
        ww_modules_add_ptx(image->modules, inputs->items[i]);
}

/* `code` is NULL when it could not be read. */
static void add_image(const void *handle, const void *code) {
    Dl_info file;
    bool in_file = code && dladdr(code, &file) && file.dli_fname;
    const char *library = in_file ? library_named(file.dli_fname) : ww_calling_library();
    ww_session_lock();
    ww_traced_image *image = WW_NEW(&ww_session.arena, ww_traced_image, 1);
    if (library)
        image->why_not = ww_arena_printf(&ww_session.arena, "%s's own code", library);
    else if (!code)
        image->why_not = "the file that it was loaded from cannot be read";
    else if (in_file && ww_code_is_wrapper(code))
        image->modules = ww_modules_create(code);
    else
        copy_code(image, code);
    ww_session_keep(&images, handle, image);
    ww_session_unlock();
}

static void add_file(const void *handle, const char *path) {
    ww_arena arena = {0};
    ww_error ignored;
    add_image(handle, ww_file_read(&arena, path, MAX_COPIED_BYTES, NULL, &ignored));
    ww_arena_release(&arena);
}

static void unload(const void *handle) {
    ww_session_lock();
    ww_traced_image *image = ww_session_find(&images, handle);
    ww_session_keep(&images, handle, NULL);
    ww_kernels_forget(image);
    if (image && image->program) {
        ww_recorder_forget_program(image->program);
        ww_program_destroy(image->program);
    }
    if (image && image->modules) {
        copied_bytes -= ww_modules_copied_bytes(image->modules);
        ww_modules_destroy(image->modules);
    }
    if (image)
        *image = (ww_traced_image){.why_not = "its module was unloaded"};
    ww_session_unlock();
}

static ww_traced_image *find_image(const void *handle) {
    ww_session_lock();
    ww_traced_image *image = ww_session_find(&images, handle);
    ww_session_unlock();
    return image;
}

static void add_alias(const void *handle, const void *library) {
    ww_session_lock();
    ww_session_keep(&images, handle, ww_session_find(&images, library));
    ww_session_unlock();
}

CUmodule ww_module_of(CUfunction function) {
    CUfunction in_context = NULL;
    CUmodule module = NULL;
    if (ww_driver.cuKernelGetFunction(&in_context, (CUkernel)function) != CUDA_SUCCESS)
        in_context = function;
    return ww_driver.cuFuncGetModule(&module, in_context) == CUDA_SUCCESS ? module : NULL;
}

ww_traced_image *ww_image_of(CUfunction function) {
    CUlibrary library;
    if (ww_driver.cuKernelGetLibrary(&library, (CUkernel)function) == CUDA_SUCCESS)
        return find_image(library);
    return find_image(ww_module_of(function)) ?: find_image(function);
}

static void declare_kernels(const ww_module_list *list) {
    for (size_t i = 0; i < list->count; i++)
        for (size_t k = 0; k < list->items[i]->functions.count; k++)
            if (list->items[i]->functions.items[k]->entry)
                ww_recorder_declare(list->items[i]->functions.items[k]->name);
}

static bool load_program(ww_traced_image *image, ww_error *err) {
    if (!ww_session.memory)
        return ww_error_set(err, "no addresses could be reserved for it; raise `ulimit -v`");
    if (!ww_session.gpu.sm_count)
        return ww_error_set(err, "the GPU's description is missing");
    if (!ww_modules_load(image->modules, ww_gpu_architecture(&ww_session.gpu), &image->list, err))
        return image->list.left_out ? ww_error_set(err, "%s", WW_NO_PTX) : false;
    declare_kernels(&image->list);
    image->program =
        ww_program_create(ww_session.memory, image->list.items, image->list.count, err);
    return image->program;
}

const ww_kernel *ww_image_kernel(ww_traced_image *image, const char *name, const char **why_not) {
    ww_error err;
    if (!image->why_not && !image->program && !load_program(image, &err))
        image->why_not = ww_arena_strdup(&ww_session.arena, err.message);
    if ((*why_not = image->why_not))
        return NULL;
    ww_ptx_function *entry = ww_module_list_function(&image->list, name);
    const ww_kernel *kernel = entry ? ww_program_kernel(image->program, entry, &err) : NULL;
    if (!kernel)
        *why_not = entry ? ww_arena_strdup(&ww_session.arena, err.message) : WW_NO_PTX;
    return kernel;
}

WW_HOOK(after_load, cuModuleLoadData) {
    add_image(*p->module, p->image);
}

WW_HOOK(after_load_with_options, cuModuleLoadDataEx) {
    add_image(*p->module, p->image);
}

WW_HOOK(after_load_fatbin, cuModuleLoadFatBinary) {
    add_image(*p->module, p->fatCubin);
}

WW_HOOK(after_load_file, cuModuleLoad) {
    add_file(*p->module, p->fname);
}

WW_HOOK(after_load_library, cuLibraryLoadData) {
    add_image(*p->library, p->code);
}

WW_HOOK(after_load_library_file, cuLibraryLoadFromFile) {
    add_file(*p->library, p->fileName);
}

WW_HOOK(before_unload, cuModuleUnload) {
    unload(p->hmod);
}

WW_HOOK(before_unload_library, cuLibraryUnload) {
    unload(p->library);
}

WW_HOOK(after_get_module, cuLibraryGetModule) {
    add_alias(*p->pMod, p->library);
}

WW_HOOK(after_get_function, cuKernelGetFunction) {
    CUlibrary library;
    if (ww_driver.cuKernelGetLibrary(&library, p->kernel) == CUDA_SUCCESS)
        add_alias(*p->pFunc, library);
}

static void add_linker_input(CUlinkState state, const char *text, size_t size_bytes) {
    size_bytes = strnlen(text, size_bytes);
    ww_session_lock();
    ptx_texts *inputs = ww_session_find(&linkers, state) ?: WW_NEW(&ww_session.arena, ptx_texts, 1);
    ww_session_keep(&linkers, state, inputs);
    if (copied_bytes + size_bytes <= MAX_COPIED_BYTES) {
        copied_bytes += size_bytes;
        WW_PUSH(&ww_session.arena, inputs,
                (ww_bytes){ww_arena_copy(&ww_session.arena, text, size_bytes), size_bytes});
    }
    ww_session_unlock();
}

WW_HOOK(after_link_data, cuLinkAddData_v2) {
    if (p->type == CU_JIT_INPUT_PTX && !ww_calling_library())
        add_linker_input(p->state, p->data, p->size);
}

WW_HOOK(after_link_file, cuLinkAddFile_v2) {
    ww_arena arena = {0};
    ww_error ignored;
    size_t size_bytes = 0;
    const char *text = p->type == CU_JIT_INPUT_PTX
                           ? ww_file_read(&arena, p->path, MAX_COPIED_BYTES, &size_bytes, &ignored)
                           : NULL;
    if (text)
        add_linker_input(p->state, text, size_bytes);
    ww_arena_release(&arena);
}

WW_HOOK(after_link, cuLinkComplete) {
    ww_session_lock();
    ptx_texts *inputs = ww_session_find(&linkers, p->state);
    if (inputs && p->cubinOut) {
        ww_bytes cubin = ww_code_extent(*p->cubinOut);
        uint64_t hash = ww_hash(cubin.data, cubin.size);
        ww_map_put(&ww_session.arena, &linked_cubins, &hash, sizeof hash, inputs);
    }
    ww_session_unlock();
}

WW_HOOK(after_destroy_linker, cuLinkDestroy) {
    ww_session_lock();
    ww_session_keep(&linkers, p->state, NULL);
    ww_session_unlock();
}

const ww_hook ww_image_hooks[] = {{"cuModuleLoadData", .leave = after_load},
                                  {"cuModuleLoadDataEx", .leave = after_load_with_options},
                                  {"cuModuleLoadFatBinary", .leave = after_load_fatbin},
                                  {"cuModuleLoad", .leave = after_load_file},
                                  {"cuLibraryLoadData", .leave = after_load_library},
                                  {"cuLibraryLoadFromFile", .leave = after_load_library_file},
                                  {"cuModuleUnload", .enter = before_unload},
                                  {"cuLibraryUnload", .enter = before_unload_library},
                                  {"cuLibraryGetModule", .leave = after_get_module},
                                  {"cuKernelGetFunction", .leave = after_get_function},
                                  {"cuLinkAddData_v2", .leave = after_link_data},
                                  {"cuLinkAddFile_v2", .leave = after_link_file},
                                  {"cuLinkComplete", .leave = after_link},
                                  {"cuLinkDestroy", .leave = after_destroy_linker},
                                  {0}};

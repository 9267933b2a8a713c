/* From a registered image to linked PTX.
 *
 * A whole-program build registers one fatbin for each source file. With -rdc=true it registers one
 * that holds only linked machine code, and a list of the objects' own fatbins, which hold the PTX.
 * libcudadevrt is among those objects; it is left out, because its functions talk to a real GPU and
 * the engine has its own. */
#include "capture/image.h"
#include "ptx/cubin.h"

#include <link.h>
#include <stdlib.h>

enum { WRAPPER_MAGIC = 0x466243B1, WRAPPER_WITH_OBJECTS = 2 };

/* __fatBinC_Wrapper_t, of the toolkit's fatbinary_section.h. */
typedef struct {
    int magic, version;
    const void *fatbin;
    const void *const *objects; /* ends with NULL */
} fatbin_wrapper;

static const char no_ptx[] =
    "the program has machine code but no PTX, which is what warpwise runs. Build it with "
    "-lineinfo, or with -arch=sm_XX in place of -gencode ...,code=sm_XX (in CMake, an "
    "architecture without -real)";

ww_modules *ww_modules_create(const void *wrapper) {
    ww_modules *modules = ww_heap_alloc(sizeof *modules);
    modules->wrapper = wrapper;
    pthread_mutex_init(&modules->lock, NULL);
    return modules;
}

void ww_modules_destroy(ww_modules *modules) {
    pthread_mutex_destroy(&modules->lock);
    ww_arena_release(&modules->arena);
    ww_arena_release(&modules->ptx_arena);
    free(modules);
}

bool ww_code_is_wrapper(const void *code) {
    return strncmp(code, (const char *)&(int[]){WRAPPER_MAGIC, 0}, sizeof(int)) == 0;
}

static int measure_segment(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    ww_bytes *image = context;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t offset = (uintptr_t)image->data - object->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz) {
            image->size = segment->p_memsz - offset;
            return 1;
        }
    }
    return 0;
}

/* A damaged size must not lead us out of the file. One that is not in a file has to be believed. */
static bool read_fatbin(ww_arena *arena, const void *start, ww_fatbin *fatbin, ww_error *err) {
    ww_bytes image = {start, PTRDIFF_MAX};
    dl_iterate_phdr(measure_segment, &image);
    return ww_fatbin_read(arena, image.data, image.size, fatbin, err);
}

static bool read_wrapped(ww_arena *arena, const fatbin_wrapper *wrapper, ww_fatbin *fatbin,
                         ww_error *err) {
    if (!wrapper || wrapper->magic != WRAPPER_MAGIC)
        return ww_error_set(err, "the program registered device code in a form that nvcc does not "
                                 "write");
    return read_fatbin(arena, wrapper->fatbin, fatbin, err);
}

static const void *const *objects_of(const fatbin_wrapper *wrapper) {
    static const void *const none[] = {NULL};
    return wrapper && wrapper->version == WRAPPER_WITH_OBJECTS && wrapper->objects
               ? wrapper->objects
               : none;
}

/* The least architecture above `floor`, or 0. */
static unsigned next_architecture(const ww_fatbin *fatbin, unsigned floor) {
    unsigned next = 0;
    for (size_t i = 0; i < fatbin->count; i++) {
        unsigned architecture = fatbin->items[i].architecture;
        if (architecture > floor && (next == 0 || architecture < next))
            next = architecture;
    }
    return next;
}

size_t ww_modules_architectures(const ww_modules *modules, unsigned *architectures,
                                size_t capacity) {
    ww_arena arena = {0};
    ww_fatbin fatbin = {0};
    ww_error ignored;
    bool readable = read_wrapped(&arena, modules->wrapper, &fatbin, &ignored);
    if (readable && fatbin.count == 0 && *objects_of(modules->wrapper))
        readable = read_fatbin(&arena, *objects_of(modules->wrapper), &fatbin, &ignored);
    size_t count = 0;
    for (unsigned next = 0;
         readable && count < capacity && (next = next_architecture(&fatbin, next));)
        architectures[count++] = next;
    ww_arena_release(&arena);
    return count;
}

typedef struct {
    ww_ptx_input input;
    ww_bytes to_parse; /* empty when the fatbin has no PTX */
    bool device_runtime, has_machine_code;
} extracted;

static bool is_device_runtime(ww_bytes code) {
    static const char mark[] = "_cuda_device_runtime_";
    return memmem(code.data, code.size, mark, sizeof mark - 1) != NULL;
}

static bool extract_from_cubin(ww_arena *arena, const ww_fatbin_entry *entry, extracted *ptx,
                               ww_error *err) {
    ww_bytes image;
    ww_elf cubin;
    if (!ww_fatbin_unpack(arena, entry, &image, err))
        return false;
    if (!ww_elf_open(image, &cubin))
        return ww_error_set(err, "the program's device code is damaged: a cubin is unreadable");
    ww_cubin_recover_ptx(arena, &cubin, &ptx->input.text, &ptx->to_parse);
    for (uint32_t i = 1; i < cubin.section_count; i++) {
        Elf64_Shdr section = ww_elf_section_at(&cubin, i).header;
        ptx->has_machine_code |= section.sh_flags & SHF_EXECINSTR && section.sh_size > 0;
    }
    ptx->device_runtime = is_device_runtime(image);
    return true;
}

/* PTX kept in the GPU's own machine code is nearer the truth than PTX for a newer GPU. */
static bool extract(ww_arena *arena, const ww_fatbin *fatbin, unsigned architecture, extracted *ptx,
                    ww_error *err) {
    const ww_fatbin_entry *text = ww_fatbin_choose(fatbin, WW_FATBIN_PTX, architecture);
    const ww_fatbin_entry *cubin = ww_fatbin_choose(fatbin, WW_FATBIN_CUBIN, architecture);
    *ptx = (extracted){.input.options = text ? text->options : ""};
    bool try_cubin = cubin && (!text || (!ww_fatbin_runs_on(text, architecture) &&
                                         ww_fatbin_runs_on(cubin, architecture)));
    if (try_cubin && !extract_from_cubin(arena, cubin, ptx, err))
        return false;
    if (!text || ptx->to_parse.data || ptx->device_runtime)
        return true;
    if (!ww_fatbin_unpack(arena, text, &ptx->to_parse, err))
        return false;
    ptx->input.text = ptx->to_parse;
    ptx->device_runtime = is_device_runtime(ptx->to_parse);
    return true;
}

static bool add_module(ww_modules *modules, const ww_fatbin *fatbin, unsigned architecture,
                       ww_error *err) {
    extracted ptx;
    if (!extract(&modules->arena, fatbin, architecture, &ptx, err))
        return false;
    if (ptx.device_runtime && fatbin != &modules->linked)
        return true;
    if (!ptx.to_parse.data) {
        if (ptx.has_machine_code)
            modules->left_out = no_ptx;
        return true;
    }
    ww_ptx_module *module = NULL;
    if (!ww_ptx_parse(&modules->ptx_arena, (const char *)ptx.to_parse.data, ptx.to_parse.size,
                      &module, err))
        return ww_error_context(err, "cannot read the program's PTX");
    WW_PUSH(&modules->arena, &modules->modules, module);
    WW_PUSH(&modules->arena, &modules->inputs, ptx.input);
    return true;
}

static bool add_loose_objects(ww_modules *modules, unsigned architecture, ww_error *err) {
    if (modules->linked.count == 1 && !modules->linked.items[0].architecture)
        modules->linked.items[0].architecture = architecture;
    for (size_t i = 0; i < modules->loose_objects.count; i++)
        if (!add_module(modules, &modules->loose_objects.items[i], architecture, err))
            return false;
    return true;
}

static bool load(ww_modules *modules, unsigned architecture, ww_error *err) {
    if (modules->loose ? !add_loose_objects(modules, architecture, err)
                       : !read_wrapped(&modules->arena, modules->wrapper, &modules->linked, err))
        return false;
    for (const void *const *object = objects_of(modules->wrapper); *object; object++) {
        ww_fatbin fatbin;
        if (!read_fatbin(&modules->arena, *object, &fatbin, err) ||
            !add_module(modules, &fatbin, architecture, err))
            return false;
    }
    /* With link-time optimisation the objects hold no PTX, and the linked code may. */
    modules->relocatable = modules->modules.count > 0;
    if (!modules->relocatable && !add_module(modules, &modules->linked, architecture, err))
        return false;
    if (modules->modules.count == 0 && modules->left_out)
        return ww_error_set(err, "%s", no_ptx);
    return ww_ptx_link(modules->modules.items, modules->modules.count, err);
}

bool ww_modules_load(ww_modules *modules, unsigned architecture, ww_module_list *list,
                     ww_error *err) {
    pthread_mutex_lock(&modules->lock);
    if (!modules->loaded && !load(modules, architecture, err))
        modules->failure = ww_arena_strdup(&modules->arena, err->message);
    modules->loaded = true;
    pthread_mutex_unlock(&modules->lock);
    *list = (ww_module_list){modules->modules.items, modules->failure ? 0 : modules->modules.count,
                             modules->left_out};
    return !modules->failure || ww_error_set(err, "%s", modules->failure);
}

ww_ptx_function *ww_module_list_function(const ww_module_list *list, const char *name) {
    for (size_t i = 0; i < list->count; i++) {
        const ww_ptx_function *function = ww_ptx_find_function(list->items[i], name);
        if (function && function->definition->defined)
            return function->definition;
    }
    return NULL;
}

ww_ptx_variable *ww_module_list_variable(const ww_module_list *list, const char *name) {
    for (size_t i = 0; i < list->count; i++) {
        const ww_ptx_variable *variable = ww_ptx_find_variable(list->items[i], name);
        if (variable && !variable->definition->external)
            return variable->definition;
    }
    return NULL;
}

/* Code that was given to the driver as it is: a fatbin, a cubin or PTX, with no length. */
#include "base/bits.h"
#include "capture/image.h"

static bool is_cubin(const void *code) {
    return strncmp(code, ELFMAG, SELFMAG) == 0;
}

/* A cubin ends with one of its two tables of headers. */
ww_bytes ww_code_extent(const void *code) {
    if (!is_cubin(code))
        return (ww_bytes){code, ww_fatbin_size(code) ?: strlen(code)};
    Elf64_Ehdr header;
    memcpy(&header, code, sizeof header);
    return (ww_bytes){code, WW_MAX(header.e_shoff + (size_t)header.e_shnum * header.e_shentsize,
                                   header.e_phoff + (size_t)header.e_phnum * header.e_phentsize)};
}

/* The driver has taken it, so it is for this GPU, whatever that is: architecture 0 says so. */
static ww_fatbin fatbin_of(ww_modules *modules, ww_bytes code) {
    char *copy = ww_arena_alloc(&modules->arena, code.size + 1);
    code.data = memcpy(copy, code.data, code.size);
    modules->copied_bytes += code.size;
    ww_fatbin fatbin = {0};
    ww_error err;
    if (!ww_fatbin_size(copy))
        WW_PUSH(&modules->arena, &fatbin,
                (ww_fatbin_entry){.kind = is_cubin(copy) ? WW_FATBIN_CUBIN : WW_FATBIN_PTX,
                                  .payload = code,
                                  .options = ""});
    else if (!ww_fatbin_read(&modules->arena, copy, code.size, &fatbin, &err))
        fatbin = (ww_fatbin){0};
    return fatbin;
}

ww_modules *ww_modules_copy(ww_bytes code) {
    ww_modules *modules = ww_modules_create(NULL);
    modules->loose = true;
    modules->linked = fatbin_of(modules, code);
    return modules;
}

void ww_modules_add_ptx(ww_modules *modules, ww_bytes text) {
    WW_PUSH(&modules->arena, &modules->loose_objects, fatbin_of(modules, text));
}

size_t ww_modules_copied_bytes(const ww_modules *modules) {
    return modules->copied_bytes;
}

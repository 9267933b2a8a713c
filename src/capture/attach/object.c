/* Reading and writing an object that is being loaded. Its mapping is private, so what is written
 * changes only this process. All the machine code that the attach library knows is here. */
#include "capture/attach/object.h"

#include "base/file.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    uint8_t code[2 * WW_JUMP_MAX_BYTES];
    ww_refusal refusal;
} stub;

static size_t encode(uint8_t *code, const void *instructions, size_t size_bytes, uint64_t literal) {
    memcpy(code, instructions, size_bytes);
    memcpy(code + size_bytes, &literal, sizeof literal);
    return size_bytes + sizeof literal;
}

#if defined(__x86_64__)
static const uint8_t jump_to_literal[] = {0xFF, 0x25, 0, 0, 0, 0}; /* jmp *0(%rip) */
static const uint8_t literal_to_argument[] = {0x48, 0xBF};         /* movabs $literal, %rdi */
#elif defined(__aarch64__)
static const uint32_t jump_to_literal[] = {0x58000050, 0xD61F0200};     /* ldr x16, .+8; br x16 */
static const uint32_t literal_to_argument[] = {0x58000040, 0x14000003}; /* ldr x0, .+8; b .+12 */
#else
#error "warpwise runs on x86-64 and aarch64"
#endif

size_t ww_encode_jump(uint8_t code[WW_JUMP_MAX_BYTES], uintptr_t target) {
    return encode(code, jump_to_literal, sizeof jump_to_literal, target);
}

static bool open_as(const char *path, const struct link_map *map, ww_object *object) {
    if (ww_elf_open(ww_elf_map(path), &object->elf) &&
        ww_object_section(object, ww_elf_section_of_type(&object->elf, SHT_DYNAMIC)) == map->l_ld)
        return true;
    ww_object_close(object);
    return false;
}

/* The program itself has no name here. When it was started through the loader, as `ld.so ./app`,
 * /proc/self/exe is the loader. */
bool ww_object_open(const struct link_map *map, ww_object *object) {
    bool is_program = *map->l_name == '\0';
    *object = (ww_object){.name = is_program ? "the program" : ww_path_name(map->l_name),
                          .base = map->l_addr};
    if (is_program)
        return open_as("/proc/self/exe", map, object) ||
               open_as(program_invocation_name, map, object);
    return strchr(map->l_name, '/') && open_as(map->l_name, map, object);
}

void ww_object_close(ww_object *object) {
    if (object->elf.image.data)
        munmap((void *)object->elf.image.data, object->elf.image.size);
    if (object->stubs) {
        __builtin___clear_cache((char *)object->stubs,
                                (char *)object->stubs + object->stubs_used_bytes);
        mprotect(object->stubs, object->stubs_bytes, PROT_READ | PROT_EXEC);
    }
}

void *ww_object_section(const ww_object *object, ww_elf_section section) {
    return section.index ? (void *)(object->base + section.header.sh_addr) : NULL;
}

static bool protect(const ww_object *object, const Elf64_Phdr *segment, bool writable) {
    uintptr_t start = object->base + segment->p_vaddr, end = start + segment->p_memsz;
    start -= start % (uintptr_t)sysconf(_SC_PAGESIZE);
    int rights = writable || segment->p_flags & PF_W ? PROT_READ | PROT_WRITE : PROT_READ;
    if (!writable && segment->p_flags & PF_X)
        rights |= PROT_EXEC;
    return mprotect((void *)start, end - start, rights) == 0;
}

bool ww_object_set_writable(const ww_object *object, uint64_t address, bool writable) {
    const Elf64_Ehdr *header = &object->elf.header;
    for (unsigned i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        ww_bytes_get(object->elf.image, header->e_phoff + i * sizeof segment, &segment,
                     sizeof segment);
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz)
            return protect(object, &segment, writable);
    }
    return false;
}

static bool reserve_stubs(ww_object *object) {
    size_t count = ww_elf_symbols_of(&object->elf, SHT_DYNSYM).count +
                   ww_elf_symbols_of(&object->elf, SHT_SYMTAB).count;
    object->stubs_bytes = count * sizeof(stub);
    void *area = mmap(NULL, object->stubs_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    object->stubs = area == MAP_FAILED ? NULL : area;
    return object->stubs != NULL;
}

uintptr_t ww_object_stub(ww_object *object, uintptr_t handler, ww_refusal refusal) {
    if (!object->stubs && !reserve_stubs(object))
        return 0;
    stub *made = (stub *)(object->stubs + object->stubs_used_bytes);
    object->stubs_used_bytes += sizeof *made;
    made->refusal = refusal;
    size_t length = encode(made->code, literal_to_argument, sizeof literal_to_argument,
                           (uintptr_t)&made->refusal);
    ww_encode_jump(made->code + length, handler);
    return (uintptr_t)made->code;
}

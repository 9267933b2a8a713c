/* Choosing and unpacking the entries of fatbins, whole and damaged. What nvcc really writes is
 * covered by the end-to-end tests. */
#include "base/text.h"
#include "ptx/elf.h"
#include "ptx/fatbin.h"
#include "unit.h"

#include <lz4.h>
#include <zstd.h>

enum { PLAIN = 0, LZ4 = 0x2000, ZSTD = 0x8000, EXACT = 0x100000 };

static const char payload[] = ".version 9.0 .version 9.0 .version 9.0 .version 9.0 .version 9.0";
static ww_arena arena;

static void add_entry(ww_text *entries, ww_fatbin_kind kind, uint32_t architecture,
                      uint32_t flags) {
    char packed[128] = {0};
    size_t size = sizeof payload;
    if (flags & LZ4)
        size = (size_t)LZ4_compress_default(payload, packed, sizeof payload, sizeof packed);
    else if (flags & ZSTD)
        size = ZSTD_compress(packed, sizeof packed, payload, sizeof payload, 1);
    else
        memcpy(packed, payload, size);
    uint32_t header[20] = {
        kind,         sizeof header,         sizeof packed, [4] = size, 64, [7] = architecture,
        [10] = flags, [14] = sizeof payload, [16] = 72,     3};
    memcpy(&header[18], "-O2", 3);
    ww_text_append(entries, (const char *)header, sizeof header);
    ww_text_append(entries, packed, sizeof packed);
}

static ww_bytes finish(ww_text *entries) {
    uint32_t header[4] = {0xBA55ED50, sizeof header << 16 | 1, (uint32_t)entries->length};
    uint8_t *image = ww_arena_alloc(&arena, sizeof header + entries->length);
    memcpy(image, header, sizeof header);
    memcpy(image + sizeof header, entries->bytes, entries->length);
    ww_bytes whole = {image, sizeof header + entries->length};
    ww_text_release(entries);
    return whole;
}

static ww_bytes three_compressions(void) {
    ww_text entries = {0};
    add_entry(&entries, WW_FATBIN_PTX, 75, PLAIN);
    add_entry(&entries, WW_FATBIN_PTX, 80, LZ4);
    add_entry(&entries, WW_FATBIN_PTX, 90, ZSTD);
    return finish(&entries);
}

static ww_fatbin read_whole(ww_bytes image) {
    ww_fatbin fatbin;
    ww_error err;
    assert_true(ww_fatbin_read(&arena, image.data, image.size, &fatbin, &err));
    return fatbin;
}

WW_TEST(unpacks_each_compression) {
    ww_fatbin fatbin = read_whole(three_compressions());
    assert_int_equal(fatbin.count, 3);
    for (size_t i = 0; i < fatbin.count; i++) {
        ww_bytes contents;
        ww_error err;
        assert_true(ww_fatbin_unpack(&arena, &fatbin.items[i], &contents, &err));
        assert_string_equal((const char *)contents.data, payload);
        assert_string_equal(fatbin.items[i].options, "-O2");
    }
}

WW_TEST(chooses_as_the_driver_would) {
    ww_text entries = {0};
    add_entry(&entries, WW_FATBIN_PTX, 90, EXACT);
    add_entry(&entries, WW_FATBIN_PTX, 90, PLAIN);
    add_entry(&entries, WW_FATBIN_PTX, 80, PLAIN);
    add_entry(&entries, WW_FATBIN_CUBIN, 86, PLAIN);
    ww_fatbin fatbin = read_whole(finish(&entries));
    static const unsigned gpu_and_entry[][2] = {{90, 0}, {120, 1}, {89, 2}, {75, 2}};
    for (size_t i = 0; i < WW_COUNT_OF(gpu_and_entry); i++)
        assert_ptr_equal(ww_fatbin_choose(&fatbin, WW_FATBIN_PTX, gpu_and_entry[i][0]),
                         &fatbin.items[gpu_and_entry[i][1]]);
    assert_true(ww_fatbin_runs_on(&fatbin.items[3], 89));
    assert_false(ww_fatbin_runs_on(&fatbin.items[3], 80));
    assert_false(ww_fatbin_runs_on(&fatbin.items[3], 90));
}

WW_TEST(refuses_damage) {
    ww_bytes image = three_compressions();
    ww_fatbin fatbin = read_whole(image);
    ww_bytes contents;
    ww_error err;
    for (size_t i = 1; i < fatbin.count; i++) {
        fatbin.items[i].payload.size -= 2;
        assert_false(ww_fatbin_unpack(&arena, &fatbin.items[i], &contents, &err));
        assert_non_null(strstr(err.message, "cannot be decompressed"));
        fatbin.items[i].unpacked_bytes = UINT64_MAX;
        assert_false(ww_fatbin_unpack(&arena, &fatbin.items[i], &contents, &err));
        assert_non_null(strstr(err.message, "over the limit"));
    }
    for (size_t size = 0; size < image.size; size++)
        assert_false(ww_fatbin_read(&arena, image.data, size, &fatbin, &err));
}

WW_TEST(keeps_payloads_inside_the_image) {
    ww_bytes image = three_compressions();
    for (size_t at = 0; at < image.size; at++) {
        uint8_t *changed = ww_arena_copy(&arena, image.data, image.size);
        changed[at] = 0xFF;
        ww_fatbin fatbin;
        ww_error err;
        if (!ww_fatbin_read(&arena, changed, image.size, &fatbin, &err))
            continue;
        for (size_t i = 0; i < fatbin.count; i++) {
            ww_bytes part = fatbin.items[i].payload;
            assert_true(part.data > changed && part.data + part.size <= changed + image.size);
        }
    }
}

WW_TEST(reads_sections_that_lie_outside_as_empty) {
    struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[3];
        char names[8];
    } file = {{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
               .e_shoff = sizeof file.header,
               .e_shentsize = sizeof *file.sections,
               .e_shnum = 3,
               .e_shstrndx = 1},
              {[1] = {.sh_offset = sizeof file - 8, .sh_size = 8},
               [2] = {.sh_name = 1, .sh_offset = 8, .sh_size = UINT64_MAX - 4}},
              "\0.text"};
    ww_elf elf;
    assert_true(ww_elf_open((ww_bytes){(uint8_t *)&file, sizeof file}, &elf));
    ww_elf_section text = ww_elf_section_named(&elf, ".te", "xt");
    assert_int_equal(text.index, 2);
    assert_int_equal(text.contents.size, 0);
    assert_int_equal(ww_elf_section_at(&elf, 3).index, 0);
    assert_false(ww_elf_open((ww_bytes){(uint8_t *)&file, sizeof file - 1}, &elf));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unpacks_each_compression),
        cmocka_unit_test(chooses_as_the_driver_would),
        cmocka_unit_test(refuses_damage),
        cmocka_unit_test(keeps_payloads_inside_the_image),
        cmocka_unit_test(reads_sections_that_lie_outside_as_empty),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ww_arena_release(&arena);
    return failures;
}

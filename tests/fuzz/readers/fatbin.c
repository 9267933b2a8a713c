/* A fatbin: its headers, the choice of an entry, and decompression. */
#include "ptx/fatbin.h"
#include "support.h"

static void unpack(const ww_fatbin_entry *entry) {
    ww_arena arena = {0};
    ww_bytes contents;
    ww_error err;
    fuzz_touch(entry->payload);
    fuzz_touch((ww_bytes){(const uint8_t *)entry->options, strlen(entry->options)});
    if (ww_fatbin_unpack(&arena, entry, &contents, &err))
        fuzz_touch(contents);
    ww_arena_release(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const unsigned architectures[] = {75, 86, 90, 103};
    ww_arena arena = {0};
    ww_fatbin fatbin;
    ww_error err;
    if (ww_fatbin_read(&arena, data, size, &fatbin, &err)) {
        assert(ww_fatbin_size(data) <= size);
        for (size_t i = 0; i < fatbin.count; i++)
            unpack(&fatbin.items[i]);
        for (size_t i = 0; i < 2 * WW_COUNT_OF(architectures); i++) {
            ww_fatbin_kind kind = i % 2 ? WW_FATBIN_PTX : WW_FATBIN_CUBIN;
            const ww_fatbin_entry *chosen = ww_fatbin_choose(&fatbin, kind, architectures[i / 2]);
            assert(!chosen || chosen->kind == kind);
        }
    }
    ww_arena_release(&arena);
    return 0;
}

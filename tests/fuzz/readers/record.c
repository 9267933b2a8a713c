/* One process's record, as `warpwise report FOLDER` takes it: through the model and the rules to
 * the report's document. */
#include "base/map.h"
#include "record/reader.h"
#include "report/document.h"
#include "report/report.h"
#include "support.h"

/* A record is full of pointers, which any insertion would spoil, so most changes are in place. A
 * report takes long to make, so each input gets several, to words that are in use and no pointers.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    enum { WORD_BYTES = 8, MOST_CHANGES = 6, MOST_DRAWS = 32 };
    ww_record_header header;
    if (!ww_bytes_get((ww_bytes){data, size}, 0, &header, sizeof header) || seed % 16 == 0)
        return LLVMFuzzerMutate(data, size, most);
    uint64_t draw = seed, word;
    for (unsigned left = 1 + seed / 16 % MOST_CHANGES, i = 0; left && i < MOST_DRAWS; i++) {
        draw = ww_hash(&draw, sizeof draw);
        uint8_t *at = data + draw / 64 % (size / WORD_BYTES) * WORD_BYTES;
        memcpy(&word, at, WORD_BYTES);
        if ((!word || word - header.base < size) && draw % 16)
            continue;
        size_t skipped = draw & 16 ? WORD_BYTES / 2 : 0;
        LLVMFuzzerMutate(at + skipped, WORD_BYTES - skipped, WORD_BYTES - skipped);
        left--;
    }
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_file("1" WW_RECORD_SUFFIX, data, size);
    ww_arena arena = {0};
    ww_run_facts facts = {.record_directory = fuzz_folder(), .is_kept = true};
    ww_record totals;
    ww_report *report;
    ww_error err;
    ww_record_read_totals(&arena, path, &totals, &err);
    if (ww_report_build(&arena, &facts, &report, &err))
        json_object_put(ww_report_document(report));
    ww_arena_release(&arena);
    return 0;
}

/* One process's record, as `warpwise report FOLDER` takes it: through the model and the rules to
 * the report's document. */
#include "base/bits.h"
#include "record/reader.h"
#include "report/document.h"
#include "report/report.h"
#include "support.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* A record is full of pointers, which any insertion would spoil, so most changes are in place. Half
 * of those are to a word that is in use, since much of a record is zeros. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    enum { WORD_BYTES = 8 };
    size_t words = size / WORD_BYTES, at = words ? seed / 64 % words : 0;
    if (!words || seed % 16 == 0)
        return LLVMFuzzerMutate(data, size, most);
    while (seed & 16 && at + 1 < words &&
           !memcmp(data + at * WORD_BYTES, &(uint64_t){0}, WORD_BYTES))
        at++;
    size_t skipped = seed & 32 ? WORD_BYTES / 2 : 0;
    LLVMFuzzerMutate(data + at * WORD_BYTES + skipped, WORD_BYTES - skipped, WORD_BYTES - skipped);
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

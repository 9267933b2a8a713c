/* The record: what is written is read back, repeats fold, and no damage gets past the reader. */
#include "unit.h"

#include "base/file.h"
#include "base/limits.h"
#include "record/log.h"
#include "record/values.h"
#include "report/contents.h"
#include "report/formats/formats.h"
#include "report/gate.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static ww_arena arena;
static ww_error err;
static const char *folder;

static int make_folder(void **state) {
    (void)state;
    folder = ww_folder_make_temporary(&arena, &err);
    return !folder;
}

static int remove_folder(void **state) {
    (void)state;
    ww_folder_remove(folder);
    ww_arena_release(&arena);
    return 0;
}

static const char *only_file(void) {
    glob_t found;
    assert_int_equal(glob(ww_arena_printf(&arena, "%s/*", folder), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    const char *path = ww_arena_strdup(&arena, found.gl_pathv[0]);
    globfree(&found);
    return path;
}

#define APPEND(kind, ...) ww_record_append(writer, WW_ENTRY_##kind, &(__VA_ARGS__), 1)

static ww_record_sample strided_sample(void) {
    ww_record_sample sample = {
        .warp = {{32, 1, 1}, .lanes = UINT32_MAX}, .cost = 32, .ideal_cost = 4};
    for (int lane = 0; lane < WW_RECORD_LANES; lane++)
        sample.addresses[lane] = 128 * lane;
    return sample;
}

/* A process that launches a kernel of one strided load. */
static void write_process(uint64_t launches) {
    ww_record_writer *writer = ww_record_writer_create(folder, &err);
    const char *name = ww_record_string(writer, "_Z4copyPf");
    const ww_record_place *place = APPEND(PLACE, (ww_record_place){name, .line = 7});
    const ww_record_instruction *load =
        APPEND(INSTRUCTION, (ww_record_instruction){name, name, name, .place = place});
    const ww_record_kernel *kernel = APPEND(KERNEL, (ww_record_kernel){name, .instructions = load});
    ww_record_tally *tally = APPEND(TALLY, (ww_record_tally){.warps = launches});
    const ww_record_profile *profile =
        APPEND(PROFILE, (ww_record_profile){kernel, .tallies = tally});
    ww_record_shape *shape =
        APPEND(SHAPE, (ww_record_shape){kernel, profile, .grid = {1, 1, 1}, .block = {32, 1, 1}});
    const ww_record_access *access =
        APPEND(ACCESS, (ww_record_access){kernel, .width_bytes = 4, .first = strided_sample(),
                                          .worst = strided_sample()});
    APPEND(TRAFFIC, (ww_record_traffic){
                        profile, access, {launches, 32 * launches, 4 * launches}, .flow = {0}});
    APPEND(FAULT, (ww_record_fault){kernel, .width_bytes = 4, .element_bytes = 4});
    ww_record_range *outer = APPEND(RANGE, (ww_record_range){name, .count = 1});
    APPEND(RANGE, (ww_record_range){name, outer, .launches = launches});
    shape->begun = shape->ended = shape->counters.of[WW_COUNTER_PTX_WARP_INSTRUCTIONS] = launches;
    ww_record_writer_destroy(writer);
}

WW_TEST(processes_merge) {
    write_process(3);
    write_process(4);
    ww_run run;
    assert_true(ww_run_read(&arena, folder, &run, &err));
    assert_int_equal(run.processes.count, 2);
    assert_int_equal(run.kernels.count, 1);
    assert_int_equal(run.shapes.count, 1);
    const ww_run_kernel *kernel = run.kernels.items[0];
    assert_string_equal(kernel->name, "copy");
    assert_int_equal(kernel->launches, 7);
    assert_int_equal(kernel->tallies[0].warps, 7);
    assert_int_equal(kernel->accesses.items[0]->total.cost, 7 * 32);
    assert_int_equal(kernel->instructions[0].place->line, 7);
    assert_int_equal(run.ranges.count, 2);
    assert_ptr_equal(run.ranges.items[1]->parent, run.ranges.items[0]);
    assert_int_equal(run.ranges.items[1]->launches, 7);
}

static ww_record_step read_totals(size_t *step_count) {
    ww_record record;
    ww_record_step totals = {0};
    assert_true(ww_record_read(&arena, only_file(), &record, &err));
    *step_count = record.entries[WW_ENTRY_STEP].count;
    for (size_t i = 0; i < *step_count; i++) {
        const ww_record_step *step = record.entries[WW_ENTRY_STEP].items[i];
        totals.count += step->count;
        totals.bytes += step->bytes;
    }
    return totals;
}

WW_TEST(a_loop_of_calls_folds) {
    ww_record_writer *writer = ww_record_writer_create(folder, &err);
    ww_log log = {.writer = writer, .arena = &arena};
    for (int i = 0; i < 300000; i++)
        ww_log_add(&log, (ww_record_activity){.object = i % 3}, &(ww_record_step){.bytes = 5});
    ww_record_writer_destroy(writer);

    size_t step_count;
    ww_record_step totals = read_totals(&step_count);
    assert_int_equal(step_count, WW_LOG_EXACT_STEPS + 3);
    assert_int_equal(totals.count, 300000);
    assert_int_equal(totals.bytes, 5 * 300000);
}

WW_TEST(the_log_of_calls_is_bounded) {
    ww_record_writer *writer = ww_record_writer_create(folder, &err);
    ww_log log = {.writer = writer, .arena = &arena};
    for (int i = 0; i < 200000; i++)
        ww_log_add(&log, (ww_record_activity){.stream = i}, &(ww_record_step){.bytes = 1});
    assert_in_range(ww_record_writer_bytes(writer), 1, 16 << 20);
    ww_record_writer_destroy(writer);

    size_t step_count;
    assert_int_equal(read_totals(&step_count).bytes, 200000);
}

static int status_of_folder(void) {
    ww_arena own = {0};
    ww_report *report;
    ww_text text = {0};
    const char *why;
    assert_true(ww_report_build(&own, &(ww_run_facts){.record_directory = folder, .gpu = "h100"},
                                &report, &err));
    json_object *document = ww_report_document(report);
    ww_write_text(document, (ww_text_style){0}, &text);
    ww_doc_write(document, &text);
    int status = ww_gate_status(document, (ww_gate){0}, &why);
    json_object_put(document);
    ww_text_release(&text);
    ww_arena_release(&own);
    return status;
}

WW_TEST(a_file_that_cannot_grow_makes_the_report_incomplete) {
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){128 << 10, before.rlim_max});
    ww_record_writer *writer = ww_record_writer_create(folder, &err);
    ww_record_append(writer, WW_ENTRY_TALLY, NULL, 100000);
    ww_record_writer_process(writer)->gpu = ww_record_string(writer, "not in the file");
    ww_record_writer_destroy(writer);
    setrlimit(RLIMIT_FSIZE, &before);

    ww_run run;
    assert_true(ww_run_read(&arena, folder, &run, &err));
    assert_null(run.gpu);
    assert_int_equal(run.losses.count, 1);
    assert_non_null(strstr(run.losses.items[0], "could not grow"));
    assert_int_equal(status_of_folder(), 2);
}

/* Each word is changed in turn. A whole report is made from whatever the reader lets through. */
WW_TEST(damage_is_refused_or_harmless) {
    write_process(100);
    const char *path = only_file();
    uint32_t *words = (uint32_t *)ww_file_read(&arena, path, WW_MAX_RECORD_BYTES, NULL, &err);
    size_t length = ((ww_record_header *)words)->length_bytes, refused = 0;
    assert_int_equal(status_of_folder(), 1);
    const uint32_t flips[] = {1, 64, UINT32_MAX};
    for (size_t i = 0; i < length / sizeof *words; i++)
        for (size_t k = 0; k < WW_COUNT_OF(flips); k++) {
            words[i] ^= flips[k];
            FILE *file = fopen(path, "r+b");
            assert_int_equal(fwrite(words, 1, length, file), length);
            fclose(file);
            refused += status_of_folder() == 2;
            words[i] ^= flips[k];
        }
    assert_in_range(refused, 200, length);
    assert_true(ww_file_write(path, words, length - 8, &err));
    assert_int_equal(status_of_folder(), 2);
}

/* The model looks at sources past an instruction's count, and makes tables of all the registers. */
WW_TEST(registers_stay_within_their_kernel) {
    struct {
        ww_entry_header header;
        ww_record_instruction only;
    } code = {.header = {WW_ENTRY_INSTRUCTION, 1}};
    ww_record_kernel kernel = {.instructions = &code.only, .register_end = 8};
    assert_true(ww_entry_is_valid(WW_ENTRY_KERNEL, &kernel));
    code.only.operands.reads[2].number = 8;
    assert_false(ww_entry_is_valid(WW_ENTRY_KERNEL, &kernel));
    kernel.register_end = 1 << 24;
    assert_false(ww_entry_is_valid(WW_ENTRY_KERNEL, &kernel));
}

/* The rules take it through a double and back. */
WW_TEST(a_step_cannot_move_more_bytes_than_there_are) {
    assert_true(
        ww_entry_is_valid(WW_ENTRY_STEP, &(ww_record_step){.count = 1, .bytes = 1ULL << 60}));
    assert_false(
        ww_entry_is_valid(WW_ENTRY_STEP, &(ww_record_step){.count = 1, .bytes = UINT64_MAX}));
}

int main(void) {
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)
    const struct CMUnitTest tests[] = {
        IN_FOLDER(processes_merge),
        IN_FOLDER(a_loop_of_calls_folds),
        IN_FOLDER(the_log_of_calls_is_bounded),
        IN_FOLDER(a_file_that_cannot_grow_makes_the_report_incomplete),
        IN_FOLDER(damage_is_refused_or_harmless),
        cmocka_unit_test(registers_stay_within_their_kernel),
        cmocka_unit_test(a_step_cannot_move_more_bytes_than_there_are)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

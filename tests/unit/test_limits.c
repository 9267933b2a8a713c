/* Input past each stated limit is refused in words that name it, and the worst input within the
 * limits is survived. Each case runs in a process with little memory and a small stack. The limits
 * that only a running program meets are in test_limits.py. */
#include "base/file.h"
#include "base/limits.h"
#include "base/sanitizers.h"
#include "engine/kernel.h"
#include "ptx/fatbin.h"
#include "record/reader.h"
#include "report/document.h"
#include "tune/edits/ties.h"
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEMORY_CAP_BYTES = 512 << 20, STACK_CAP_BYTES = 512 << 10, HANG_SECONDS = 60 };
enum { MANY = 100000, SURVIVED = WW_LIMIT_KINDS };

/* The input is its parts in order, each a format that is repeated with its number, twice. */
typedef struct {
    const char *format;
    unsigned count;
} part;

typedef struct {
    unsigned limit;
    bool (*read)(ww_text input, ww_error *err);
    part parts[6]; /* the last is empty */
} example;

static ww_arena arena;
static const char *folder;

static bool read_ptx(ww_text input, ww_error *err) {
    const char *text = ww_arena_printf(&arena, ".version 9.0 .target sm_90 %s", input.bytes);
    ww_ptx_module *module;
    const ww_ptx_body *body;
    if (!ww_ptx_parse(&arena, text, strlen(text), &module, err))
        return false;
    ww_ptx_function *entry = ww_ptx_find_function(module, "k");
    if (!entry || !ww_ptx_body_of(entry, &body, err))
        return !entry;
    if (body->instructions.items[0].problem)
        return ww_error_set(err, "%s", body->instructions.items[0].problem);
    ww_program *program = ww_program_create(NULL, &module, 1, err);
    return program && ww_program_kernel(program, entry, err);
}

static bool read_huge_ptx(ww_text input, ww_error *err) {
    ww_ptx_module *module;
    return ww_ptx_parse(&arena, input.bytes, WW_MAX_MODULE_BYTES + 1, &module, err);
}

/* A size just within the limit is not believed either, of so few bytes. */
static bool unpack(ww_fatbin_entry entry, ww_error *err) {
    ww_bytes contents;
    entry.unpacked_bytes = WW_MAX_MODULE_BYTES;
    if (ww_fatbin_unpack(&arena, &entry, &contents, err))
        return true;
    entry.unpacked_bytes++;
    return ww_fatbin_unpack(&arena, &entry, &contents, err);
}

static bool unpack_lz4(ww_text input, ww_error *err) {
    ww_bytes payload = {(uint8_t *)input.bytes, input.length};
    return unpack((ww_fatbin_entry){.compression = WW_FATBIN_LZ4, .payload = payload}, err);
}

static bool unpack_zstd(ww_text input, ww_error *err) {
    ww_bytes payload = {(uint8_t *)input.bytes, input.length};
    return unpack((ww_fatbin_entry){.compression = WW_FATBIN_ZSTD, .payload = payload}, err);
}

/* With no input, the file is a hole of two gigabytes. */
static const char *file_of(const char *name, ww_text input) {
    const char *path = ww_arena_printf(&arena, "%s/%s", folder, name);
    ww_error err;
    if (!ww_file_write(path, input.bytes, input.length, &err) ||
        (!input.length && truncate(path, 2LL << 30) != 0))
        abort();
    return path;
}

static bool read_record(ww_text input, ww_error *err) {
    ww_record_header header = {WW_RECORD_MAGIC, ww_record_layout(), 0, WW_MAX_RECORD_BYTES + 8};
    ww_record record;
    ww_text_append(&input, (const char *)&header, sizeof header);
    return ww_record_read(&arena, file_of("a.record", input), &record, err);
}

static bool read_report(ww_text input, ww_error *err) {
    return ww_doc_read(file_of("a.json", input), err);
}

static bool read_description(ww_text input, ww_error *err) {
    ww_gpu gpu;
    return ww_gpu_load(file_of("a.gpu", input), &gpu, err);
}

/* Asks about the first argument of the first launch, as the edits would. */
static bool read_source(ww_text input, ww_error *err) {
    ww_words inputs = {0}, flags = {0};
    ww_version version = {0};
    WW_PUSH(&arena, &inputs, file_of("a.cu", input));
    if (!ww_project_read(&arena, folder, &inputs, &flags, &version, err))
        return false;
    const ww_cu_outline *outline = ww_cu_outline_of(&arena, version);
    ww_tokens argument = outline->launches.items[0].arguments.items[0];
    int64_t value;
    ww_evaluate(outline, argument, &value);
    ww_is_pure(outline, argument);
    ww_arithmetic_of(outline, argument);
    ww_origins_of(outline, argument, 32);
    return ww_statement_end(outline->functions.items[0]->body.first)[-1].kind;
}

static bool read_headers(ww_text input, ww_error *err) {
    for (unsigned i = 0; i < WW_MAX_TUNED_FILES; i++)
        file_of(ww_arena_printf(&arena, "%u.h", i), (ww_text){"\n", 1, 0});
    return read_source(input, err);
}

/* clang-format off */
#define ONCE(text) {text, 1}
#define TEN(text) text "+" text "+" text "+" text "+" text "+" text "+" text "+" text "+" text "+" text

static const example examples[] = {
    {WW_LIMIT_MODULE_BYTES, read_huge_ptx, {ONCE(".version")}},
    {WW_LIMIT_MODULE_BYTES, unpack_lz4, {{"\xff", MANY}}},
    {WW_LIMIT_MODULE_BYTES, unpack_zstd, {ONCE("\x28\xb5\x2f\xfd\x04\x58"), {"\x02", 9999}}},
    {WW_LIMIT_STATEMENTS, read_ptx, {ONCE(".entry k() {"), {"a;a;a;a;", (WW_MAX_STATEMENTS + 4) / 4}, ONCE("}")}},
    {WW_LIMIT_OPERANDS, read_ptx, {ONCE(".entry k() { op "), {"1,", MANY}, ONCE("1; }")}},
    {WW_LIMIT_LIST_ITEMS, read_ptx, {ONCE(".entry k() { op {"), {"1,", MANY}, ONCE("1}; }")}},
    {WW_LIMIT_PTX_NESTING, read_ptx, {ONCE(".entry k()"), {"{", MANY}, {"}", MANY}}},
    {WW_LIMIT_PTX_NESTING, read_ptx, {ONCE(".entry k() { op"), {"{", MANY}, {"}", MANY}, ONCE(";}")}},
    {WW_LIMIT_PTX_NESTING, read_ptx, {ONCE(".global .u32 x ="), {"(", MANY}}},
    {WW_LIMIT_PTX_NESTING, read_ptx, {ONCE(".global .u32 x ="), {"-", MANY}}},
    {WW_LIMIT_PTX_NESTING, read_ptx, {ONCE(".global .u32 x ="), {"1?1:", MANY}}},
    {WW_LIMIT_PTX_NESTING, read_ptx, {ONCE(".global .u32 x"), {"[1]", MANY}, ONCE("="), {"{", MANY}}},
    {WW_LIMIT_VARIABLE_BYTES, read_ptx, {ONCE(".global .u64 x[1 << 40][1 << 40];")}},
    {WW_LIMIT_EXPANSION_BYTES, read_ptx, {{".global .b8 x%u[2][1 << 20] = {{1}, {2}};", MANY}}},
    {WW_LIMIT_EXPANSION_BYTES, read_ptx, {ONCE(".entry k() {"), {".local .b8 x%u_<4000>;", MANY}, ONCE("}")}},
    {WW_LIMIT_EXPANSION_BYTES, read_ptx, {ONCE(".entry k() { T: .branchtargets L<4000000000>; }")}},
    {WW_LIMIT_ARGUMENT_BYTES, read_ptx, {ONCE(".entry k(.param .b8 p[1 << 39]) { ret; }")}},
    {WW_LIMIT_SHARED_VARIABLES, read_ptx, {ONCE(".entry k() {"), {".shared .b8 s%u; mov.u32 _, s%u;", 9000}, ONCE("}")}},
    {WW_LIMIT_LIVENESS_BYTES, read_ptx, {ONCE(".entry k() { .reg .b32 r<99999>, s<99999>;"), {"@r0 st.u32 [r%u], s%u;", 60000}, ONCE("}")}},
    {WW_LIMIT_RECORD_BYTES, read_record, {{0}}},
    {WW_LIMIT_REPORT_BYTES, read_report, {{0}}},
    {WW_LIMIT_JSON_NESTING, read_report, {{"{\"a\":[", MANY}}},
    {WW_LIMIT_DESCRIPTION_BYTES, read_description, {{0}}},
    {WW_LIMIT_TUNED_BYTES, read_source, {{0}}},
    {WW_LIMIT_TUNED_FILES, read_headers, {{"#include \"%u.h\"\n", WW_MAX_TUNED_FILES}}},
    {WW_LIMIT_BRACKET_NESTING, read_source, {{"({[", MANY}}},

    {SURVIVED, read_ptx, {ONCE(".entry k() { .reg .b32 r<4000000000>; mov.b32 r999999999, 0; }")}},
    {SURVIVED, read_ptx, {ONCE(".entry k() { .reg .pred p;"), {"{ L: ", 60}, {"@p bra L; }", 60}, ONCE("}")}},
    {SURVIVED, read_ptx, {ONCE(".func f0() {}"), {".func f%u_() { call f0; }", MANY / 10}, ONCE(".entry k() { call 8, (); }")}},
    {SURVIVED, read_ptx, {ONCE(".section .s {"), {"\\\"", 10 * MANY}, ONCE("\n}")}},
    {SURVIVED, read_source, {ONCE("void f() {"), {"if (a) ", MANY}, ONCE("k<<<1, 1>>>(0); }")}},
    {SURVIVED, read_source, {ONCE("#define A " TEN("A") "\nvoid f() { k<<<1, 1>>>(A); }")}},
    {SURVIVED, read_source, {{"#define T T\n", 20}, ONCE("T x; void f() { k<<<1, 1>>>(x); }")}},
};
/* clang-format on */

static void cap(int resource, rlim_t most) {
    setrlimit(resource, &(struct rlimit){most, most});
}

static _Noreturn void try_example(const example *given) {
    if (!*WW_SANITIZER_RUNTIME) /* which reserves terabytes */
        cap(RLIMIT_AS, MEMORY_CAP_BYTES);
    cap(RLIMIT_STACK, STACK_CAP_BYTES);
    cap(RLIMIT_CPU, HANG_SECONDS);
    ww_text input = {0};
    for (const part *each = given->parts; each->format; each++)
        for (unsigned i = 0; i < each->count; i++)
            ww_text_printf(&input, each->format, i, i);
    ww_error err = {"it was accepted"}, expected = {"it was accepted"};
    if (given->limit != SURVIVED)
        ww_error_limit(&expected, "", given->limit);
    bool is_right = given->read(input, &err) == (given->limit == SURVIVED) &&
                    strstr(err.message, expected.message);
    if (!is_right)
        fprintf(stderr, "%s\n", err.message);
    _exit(!is_right);
}

WW_TEST(input_is_refused_or_survived) {
    ww_error err;
    size_t failures = 0;
    folder = ww_folder_make_temporary(&arena, &err);
    for (size_t i = 0; i < WW_COUNT_OF(examples); i++) {
        int status = -1;
        pid_t child = fork();
        if (child == 0)
            try_example(&examples[i]);
        waitpid(child, &status, 0);
        if (status)
            print_error("example %zu ended with status 0x%x\n", i, status);
        failures += status != 0;
    }
    ww_folder_remove(folder);
    assert_int_equal(failures, 0);
}

WW_TEST(the_manual_has_each_limit) {
    ww_error err;
    const char *page =
        ww_file_read(&arena, WW_SOURCE_FOLDER "/docs/limits.md", 1 << 20, NULL, &err);
    for (ww_limit limit = 0; limit < WW_LIMIT_KINDS; limit++) {
        ww_error_limit(&err, "", limit);
        const char *most = strstr(err.message, " of ") + 4, *on = strstr(most, " on ");
        const char *row = ww_arena_printf(&arena, "| %s | %.*s |", on + 4, (int)(on - most), most);
        if (!strcasestr(page, row))
            fail_msg("docs/limits.md lacks %s", row);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(input_is_refused_or_survived),
                                       cmocka_unit_test(the_manual_has_each_limit)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ww_arena_release(&arena);
    return failures;
}

/* Reading the user's source, and making any text fit to print. */
#include "unit.h"

#include "base/file.h"
#include "report/safe_text.h"
#include "rules/source/source.h"

#include <string.h>

static ww_arena arena;

static const char *printable(const char *text) {
    return ww_printable(&arena, text, strlen(text));
}

WW_TEST(invalid_utf8_is_replaced) {
    assert_string_equal(ww_valid_utf8(&arena, "é汉\xF0\x9F\x98\x80"), "é汉\xF0\x9F\x98\x80");
    assert_string_equal(ww_valid_utf8(&arena, "a\xFFz"), "a\uFFFDz");
    assert_string_equal(ww_valid_utf8(&arena, "\xC0\x80"), "\uFFFD\uFFFD");
    assert_string_equal(ww_valid_utf8(&arena, "\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");
    assert_string_equal(ww_valid_utf8(&arena, "\xE6\xB1"), "\uFFFD\uFFFD");
}

WW_TEST(controls_do_not_reach_a_terminal) {
    assert_string_equal(printable("\033[2J\a\xC2\x9B\tx\ny"), "?[2J??    x y");
    assert_int_equal(ww_columns("a汉e\u0301"), 4);
    assert_int_equal(ww_bytes_in_columns("a汉b", 2), 1);
}

WW_TEST(library_headers_are_not_the_users) {
    assert_true(ww_is_library_file("/opt/cuda/bin/../targets/x86_64-linux/include/cuda_fp16.hpp"));
    assert_true(ww_is_library_file("/usr/include/c++/12/bits/stl_vector.h"));
    assert_false(ww_is_library_file("/home/me/cuda/include/kernels.cuh"));
    assert_false(ww_is_library_file("/usr/local/cuda/samples/scan.cu"));
}

WW_TEST(names_are_found_in_source) {
    static const char SOURCE[] = "\xEF\xBB\xBFtemplate <int N> __global__ void\r\n"
                                 "step(Pair<int, 2> *a, // the input, (unused\r\n"
                                 "     float *__restrict__ b, int n = max(1, 2)) {\r\n"
                                 "  __shared__ double sum, tile [N][N << 1];\r\n"
                                 "  b[i] = ab[i] + b[b[0]].x; // b[1]\r\n"
                                 "  if (f(n) > 1) return;";
    ww_error err;
    const char *folder = ww_folder_make_temporary(&arena, &err);
    const char *path = ww_arena_printf(&arena, "%s/a.cu", folder);
    assert_true(ww_file_write(path, SOURCE, strlen(SOURCE), &err));
    ww_sources sources = {.arena = &arena};
    assert_string_equal(ww_source_line(&sources, path, 1), "template <int N> __global__ void");
    ww_folder_remove(folder);
    assert_null(ww_source_line(&sources, path, 7));

    ww_location at = {path, .line = 1};
    assert_string_equal(ww_source_parameter(&sources, at, "step", 0), "a");
    assert_string_equal(ww_source_parameter(&sources, at, "step", 1), "b");
    assert_string_equal(ww_source_parameter(&sources, at, "step", 2), "n");
    assert_null(ww_source_parameter(&sources, at, "step", 3));

    at.line = 5;
    assert_true(ww_source_find_access(&sources, &at, "b", false));
    assert_int_equal(at.column, strlen("  b[i] = ab[i] + b"));
    assert_int_equal(at.length, strlen("b[b[0]].x"));
    assert_false(ww_source_find_access(&sources, &at, "ab", true));

    ww_declaration tile = ww_source_shared_array(&sources, at, "tile");
    assert_string_equal(tile.text, "tile [N][N << 1]");
    assert_int_equal(tile.dimensions, 2);
    assert_int_equal(tile.element_bytes, 8);

    at = (ww_location){path, .line = 6, .column = 3};
    ww_source_span(&sources, &at);
    assert_int_equal(at.length, strlen("if (f(n) > 1)"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(invalid_utf8_is_replaced),
                                       cmocka_unit_test(controls_do_not_reach_a_terminal),
                                       cmocka_unit_test(library_headers_are_not_the_users),
                                       cmocka_unit_test(names_are_found_in_source)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ww_arena_release(&arena);
    return failures;
}

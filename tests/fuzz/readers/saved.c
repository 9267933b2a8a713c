/* What users save and hand back: a report, through every format, gate and comparison; or, when it
 * is not JSON, a GPU description. */
#include "base/bits.h"
#include "base/map.h"
#include "hardware/occupancy.h"
#include "report/diff.h"
#include "report/formats/formats.h"
#include "report/gate.h"
#include "report/match.h"
#include "support.h"

/* Where the JSON value that starts here ends. */
static size_t end_of_value(const uint8_t *data, size_t size, size_t at) {
    bool quoted = false;
    for (size_t depth = 0; at < size; at++) {
        if (quoted && data[at] == '\\')
            at++;
        else if (data[at] == '"')
            quoted = !quoted;
        else if (!quoted && !depth && strchr(",]}", data[at]))
            break;
        else if (!quoted)
            depth += (data[at] == '[' || data[at] == '{') - (data[at] == ']' || data[at] == '}');
    }
    return WW_MIN(at, size);
}

static ww_bytes value_after(const uint8_t *data, size_t size, size_t at) {
    const uint8_t *key_end = memmem(data + at, size - at, "\":", 2);
    size_t first = key_end ? (size_t)(key_end + 2 - data) : size;
    return (ww_bytes){data + first, end_of_value(data, size, first) - first};
}

/* Few changes of bytes leave JSON whole, so half put an odd value, or another of the file's own, in
 * the place of one. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    static const char *const odd[] = {
        "0",          "1",      "-1",  "4294967296", "18446744073709551615",
        "1e308",      "1e-300", "NaN", "null",       "true",
        "\"\"",       "[]",     "{}",  "[null]",     "[[0,1e9]]",
        "\"\\u0000\""};
    ww_bytes old = value_after(data, size, size ? seed / 4 % size : 0);
    if (seed & 1 || !old.size)
        return LLVMFuzzerMutate(data, size, most);
    uint64_t choice = ww_hash(&seed, sizeof seed);
    const char *word = odd[choice % WW_COUNT_OF(odd)];
    ww_bytes new = seed & 2 ? (ww_bytes){(const uint8_t *)word, strlen(word)}
                            : value_after(data, size, choice % size);
    ww_text text = {0};
    ww_text_append(&text, (const char *)data, old.data - data);
    ww_text_append(&text, (const char *)new.data, new.size);
    ww_text_append(&text, (const char *)old.data + old.size, data + size - old.data - old.size);
    if (text.length <= most)
        memcpy(data, text.bytes, size = text.length);
    ww_text_release(&text);
    return size;
}

static void use_description(const uint8_t *data, size_t size) {
    static const ww_block_needs needs[] = {{256, 32, 0, 0}, {1024, 255, 40000, 16}, {1, 0, 1, 1}};
    ww_gpu gpu;
    ww_error err;
    if (!ww_gpu_load(fuzz_file("saved.gpu", data, size), &gpu, &err))
        return;
    for (size_t i = 0; i < WW_COUNT_OF(needs); i++) {
        ww_occupancy_of(&gpu, needs[i]);
        ww_occupancy_cliffs(&gpu, needs[i]);
    }
}

static void write_formats(json_object *document, ww_text_style style, ww_text *out) {
    ww_write_text(document, style, out);
    ww_write_notices(document, style, out);
    ww_write_markdown(document, out);
    ww_write_sarif(document, out);
    ww_write_trace(document, out);
    ww_write_html(document, out);
    ww_doc_write(document, out);
}

static void compare(json_object *earlier, json_object *later, ww_text_style style, ww_text *out) {
    json_object *diff = ww_diff_of(earlier, later);
    ww_write_diff_text(diff, style, out);
    ww_write_diff_line(diff, style, out);
    ww_write_diff_markdown(diff, out);
    ww_diff_slowdown(diff, 5);
    json_object_put(diff);
    const char *why;
    ww_mark_baseline(later, earlier);
    ww_gate_status(later, (ww_gate){WW_FAIL_ON_WARNING, .requested = true}, &why);
}

static json_object *read_report(const uint8_t *data, size_t size) {
    ww_error err;
    return ww_doc_read(fuzz_file("saved.json", data, size), &err);
}

/* The report is the baseline of one that follows it after a form feed, or else its own. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!memchr(data, '{', size)) {
        use_description(data, size);
        return 0;
    }
    const uint8_t *feed = memchr(data, '\f', size);
    json_object *first = read_report(data, feed ? (size_t)(feed - data) : size);
    if (!first)
        return 0;
    json_object *second = feed ? read_report(feed + 1, data + size - feed - 1) : NULL;
    uint64_t choice = ww_hash(data, size);
    ww_text_style style = {choice & 1, choice & 2, choice & 4 ? choice / 8 % 120 : 0};
    ww_text out = {0};
    compare(first, second ?: first, style, &out);
    write_formats(second ?: first, style, &out);
    ww_text_release(&out);
    json_object_put(first);
    json_object_put(second);
    return 0;
}

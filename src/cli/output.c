/* Output goes straight to descriptors, so that a full disk or a closed pipe is noticed at once. */
#include "cli/output.h"

#include "base/file.h"
#include "report/document.h"
#include "report/safe_text.h"
#include "toolchain/flags.h"

#include <errno.h>
#include <json-c/json.h>
#include <string.h>
#include <unistd.h>

void ww_relay(const char *output) {
    ww_arena arena = {0};
    ww_text text = {0};
    while (*output) {
        size_t length = strcspn(output, "\r\n");
        ww_text_printf(&text, "%s\n", ww_printable(&arena, output, length));
        output += length;
        output += *output == '\r';
        output += *output == '\n';
    }
    ww_write_all(STDERR_FILENO, text.bytes, text.length);
    ww_text_release(&text);
    ww_arena_release(&arena);
}

void ww_say(const char *label, const char *message) {
    ww_text text = {0};
    ww_text_printf(&text, "warpwise: %s: %s", label, message);
    ww_relay(text.bytes);
    ww_text_release(&text);
}

bool ww_is_standard_output(const char *path) {
    return path && strcmp(path, "-") == 0;
}

/* Some file systems mark every file as executable. */
static bool is_program(const char *path) {
    return ww_file_exists(path) && access(path, X_OK) == 0 &&
           ww_word_index(strrchr(path, '.') ?: "?", ".json .sarif .html .md .trace") < 0;
}

bool ww_output_check(const char *option, const char *path, ww_error *err) {
    if (ww_is_standard_output(path))
        return true;
    if (!*path || ww_is_source(path) || is_program(path))
        return ww_error_set(err, "%s needs the name of a file to write, not `%s`", option, path);
    if (ww_folder_exists(path))
        return ww_error_set(err, "cannot write %s: it is a folder", path);
    ww_arena arena = {0};
    const char *folder = ww_path_folder(&arena, ww_path_resolve(&arena, path) ?: path);
    bool writable = ((access(path, F_OK) != 0 || access(path, W_OK) == 0) &&
                     (ww_file_is_stream(path) || access(folder, W_OK) == 0)) ||
                    ww_error_set(err, "cannot write %s: %s", path, strerror(errno));
    ww_arena_release(&arena);
    return writable;
}

bool ww_output_write(const char *path, ww_text *text, ww_error *err) {
    bool written =
        ww_is_standard_output(path)
            ? ww_write_all(STDOUT_FILENO, text->bytes, text->length) ||
                  ww_error_set(err, "cannot write to standard output: %s", strerror(errno))
            : ww_file_write(path, text->bytes, text->length, err);
    ww_text_release(text);
    return written;
}

json_object *ww_output_json(const char *format) {
    json_object *json = json_object_new_object();
    json_object_object_add(json, "format", json_object_new_string(format));
    json_object_object_add(json, "version", json_object_new_int(1));
    return json;
}

bool ww_output_answer(ww_text *text, json_object *json, const char *json_path, ww_error *err) {
    bool written = true;
    if (json_path) {
        ww_text spelled = {0};
        ww_doc_write(json, &spelled);
        written = ww_output_write(json_path, &spelled, err);
    }
    if (written && !ww_is_standard_output(json_path))
        written = ww_output_write("-", text, err);
    json_object_put(json);
    ww_text_release(text);
    return written;
}

/* Every format is written even if one fails, and a run is kept before any, so nothing is lost. */
#include "cli/reporting.h"

#include "base/file.h"
#include "cli/history.h"
#include "cli/output.h"
#include "report/diff.h"
#include "report/json.h"
#include "report/match.h"

#include <string.h>
#include <unistd.h>

static const struct {
    ww_option option;
    void (*write)(json_object *document, ww_text *out);
} FORMATS[] = {{WW_OPTION_JSON, ww_doc_write},
               {WW_OPTION_SARIF, ww_write_sarif},
               {WW_OPTION_HTML, ww_write_html},
               {WW_OPTION_MARKDOWN, ww_write_markdown},
               {WW_OPTION_TRACE, ww_write_trace}};

static bool read_gate(ww_reporting *self, ww_error *err) {
    static const char *const LEVELS[] = {[WW_FAIL_ON_ERROR] = "error",
                                         [WW_FAIL_ON_WARNING] = "warning",
                                         [WW_FAIL_ON_NEVER] = "never",
                                         NULL};
    const char *const *values = self->options->values;
    unsigned level = WW_FAIL_ON_ERROR;
    if (!ww_option_choice(self->options, WW_OPTION_FAIL_ON, LEVELS, &level, err))
        return false;
    self->gate = (ww_gate){.fail_on = level,
                           .requested = values[WW_OPTION_FAIL_ON] || values[WW_OPTION_BASELINE] ||
                                        values[WW_OPTION_FAIL_ON_SLOWDOWN],
                           .allow_incomplete = values[WW_OPTION_ALLOW_INCOMPLETE] != NULL};
    return true;
}

static bool is_same_file(ww_arena *arena, const char *a, const char *b) {
    return a && b && strcmp(ww_path_resolve(arena, a) ?: a, ww_path_resolve(arena, b) ?: b) == 0;
}

/* As when a file's name was left out, and the report to read was taken for it. */
static bool would_destroy_report(const ww_reporting *self, ww_option option, const char *path) {
    ww_error ignored;
    bool is_report = option == WW_OPTION_JSON && self->options->command != WW_COMMAND_DIFF;
    json_object *saved = !is_report && ww_file_exists(path) ? ww_doc_read(path, &ignored) : NULL;
    return json_object_put(saved);
}

static bool check_outputs(const ww_reporting *self, ww_error *err) {
    const char *const *values = self->options->values;
    for (size_t i = 0; i < WW_COUNT_OF(FORMATS); i++) {
        const char *path = values[FORMATS[i].option],
                   *name = ww_option_rows[FORMATS[i].option].spelling;
        if (path && !ww_output_check(name, path, err))
            return false;
        if (path && would_destroy_report(self, FORMATS[i].option, path))
            return ww_error_set(err, "%s would overwrite the saved report %s", name, path);
        for (size_t k = 0; k < i; k++)
            if (is_same_file(self->arena, path, values[FORMATS[k].option]) &&
                strcmp(path, "/dev/null") != 0)
                return ww_error_set(err, "%s and %s cannot both write to %s",
                                    ww_option_rows[FORMATS[k].option].spelling, name,
                                    strcmp(path, "-") == 0 ? "standard output" : path);
    }
    return true;
}

bool ww_reporting_create(ww_arena *arena, const ww_options *options, ww_reporting *self,
                         ww_error *err) {
    const char *baseline = options->values[WW_OPTION_BASELINE];
    *self = (ww_reporting){arena, .options = options};
    if (!read_gate(self, err) || !check_outputs(self, err))
        return false;
    return !baseline || (self->baseline = ww_doc_read(baseline, err)) ||
           ww_error_context(err, "--baseline");
}

void ww_reporting_destroy(ww_reporting *self) {
    json_object_put(self->baseline);
}

bool ww_reporting_was_asked_for(const ww_reporting *self) {
    for (size_t i = 0; i < WW_COUNT_OF(FORMATS); i++)
        if (self->options->values[FORMATS[i].option])
            return true;
    return self->gate.requested;
}

static ww_text text_for(const ww_reporting *self, int descriptor, ww_text_writer *write,
                        json_object *document) {
    ww_text text = {0};
    write(document, ww_text_style_for(descriptor, self->options->values[WW_OPTION_ALL]), &text);
    return text;
}

static void tell(const ww_reporting *self, ww_text_writer *write, json_object *document) {
    ww_text text = text_for(self, STDERR_FILENO, write, document);
    ww_write_all(STDERR_FILENO, text.bytes, text.length);
    ww_text_release(&text);
}

bool ww_reporting_print(const ww_reporting *self, ww_text_writer *write, json_object *document,
                        ww_error *err) {
    for (size_t i = 0; i < WW_COUNT_OF(FORMATS); i++)
        if (ww_word_index(self->options->values[FORMATS[i].option] ?: "?", "- /dev/stdout") >= 0) {
            tell(self, write, document);
            return true;
        }
    ww_text text = text_for(self, STDOUT_FILENO, write, document);
    return ww_output_write("-", &text, err);
}

static bool write_formats(const ww_reporting *self, json_object *document, ww_error *err) {
    bool written = true;
    for (size_t i = 0; i < WW_COUNT_OF(FORMATS); i++) {
        const char *path = self->options->values[FORMATS[i].option];
        ww_text text = {0};
        if (!path)
            continue;
        FORMATS[i].write(document, &text);
        written &= ww_output_write(path, &text, err);
    }
    return written;
}

static int judge(const ww_reporting *self, json_object *document) {
    const char *why = NULL;
    ww_status status = ww_gate_status(document, self->gate, &why);
    if (why)
        ww_say("error", why);
    return (int)status;
}

/* A gate that is asked for now owes nothing to the baseline that a report was once held against. */
static void apply_baseline(const ww_reporting *self, json_object *document) {
    if (self->gate.requested)
        ww_mark_baseline(document, self->baseline);
}

bool ww_reporting_show(const ww_reporting *self, json_object *document, int *status,
                       ww_error *err) {
    apply_baseline(self, document);
    if (self->options->values[WW_OPTION_TRACE] && !ww_doc_get(document, "trace"))
        ww_say("note", "this report has no timeline, so the trace is empty");
    bool written = write_formats(self, document, err);
    written &= ww_reporting_print(self, ww_write_text, document, err);
    *status = judge(self, document);
    return written;
}

static void add_words(json_object *array, ww_words words) {
    for (size_t i = 0; i < words.count; i++)
        json_object_array_add(array, ww_json_text(words.items[i]));
}

static void describe_command(const ww_options *options, json_object *document) {
    json_object *command = ww_doc_get(document, "command");
    add_words(command, options->inputs);
    add_words(command, options->compiler_flags);
    if (options->inputs.count && options->words.count)
        json_object_array_add(command, ww_json_text("--"));
    add_words(command, options->words);
}

static void compare_with(const ww_reporting *self, const char *path, json_object *document) {
    ww_error ignored;
    json_object *previous = path ? ww_doc_read(path, &ignored) : NULL;
    if (ww_doc_has_launches(previous) && ww_doc_has_launches(document)) {
        json_object *diff = ww_diff_of(previous, document);
        tell(self, ww_write_diff_line, diff);
        json_object_put(diff);
    }
    json_object_put(previous);
}

bool ww_reporting_finish_run(const ww_reporting *self, const ww_report *report, int *status,
                             ww_error *err) {
    json_object *document = ww_report_document(report);
    bool written = true;
    if (self->options->command == WW_COMMAND_EXEC) {
        tell(self, ww_write_notices, document);
    } else {
        const char *previous = ww_history_previous(self->arena, self->options);
        describe_command(self->options, document);
        apply_baseline(self, document);
        tell(self, ww_write_text, document);
        compare_with(self, previous, document);
        ww_history_keep(self->arena, self->options, document);
        written = write_formats(self, document, err);
    }
    *status = judge(self, document);
    json_object_put(document);
    return written;
}

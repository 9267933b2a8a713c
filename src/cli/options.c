/* For `run` and `exec`, the first word that is not an option decides the rest. After a source file,
 * options and flags may go on until `--`. Anything else is a program, and all that follows it is
 * the program's own. */
#include "cli/options.h"

#include "base/file.h"
#include "base/spelling.h"
#include "record/settings.h"

#include <limits.h>
#include <string.h>

enum {
#define WW_COMMAND(id, ...) id = WW_COMMAND_##id,
#include "cli/commands.def"
    EVERY_COMMAND = INT_MAX
};

const ww_option_row ww_option_rows[WW_OPTION_COUNT] = {
#define WW_OPTION(id, spelling, value, commands, help) {spelling, value, commands, help},
#include "cli/options.def"
};

typedef struct {
    ww_arena *arena;
    ww_options *options;
    char **next;
} parser;

ww_option ww_option_named(const char *word) {
    if (strcmp(word, "-h") == 0)
        return WW_OPTION_HELP;
    size_t length = strcspn(word, "=");
    ww_option option = 0;
    while (option < WW_OPTION_COUNT && (strlen(ww_option_rows[option].spelling) != length ||
                                        !ww_starts_with(word, ww_option_rows[option].spelling)))
        option++;
    return option;
}

static bool runs_a_program(const ww_options *options) {
    return options->command & (RUN | EXEC | TUNE | BUILD);
}

/* The commands that print only a table take a bare --json to mean standard output. */
static bool is_bare_json(const parser *self, ww_option option) {
    const char *next = *self->next;
    ww_gpu gpu;
    ww_error ignored;
    return option == WW_OPTION_JSON && !runs_a_program(self->options) &&
           (!next || ww_starts_with(next, "--") || ww_path_has_extension(next, ".gpu") ||
            ww_gpu_load(next, &gpu, &ignored));
}

static bool read_option(parser *self, ww_option option, const char *word, ww_error *err) {
    const char *spelling = ww_option_rows[option].spelling, *equals = strchr(word, '='),
               *value = "";
    if (!(ww_option_rows[option].commands & self->options->command))
        return ww_error_set(err, "%s is not an option of `warpwise %s`", spelling,
                            self->options->command_name);
    if (!ww_option_rows[option].value_name) {
        if (equals)
            return ww_error_set(err, "%s takes no value", spelling);
    } else if (equals) {
        value = equals + 1;
    } else if (is_bare_json(self, option)) {
        value = "-";
    } else if (!*self->next ||
               (option != WW_OPTION_NVCC_FLAGS && ww_starts_with(*self->next, "--"))) {
        return ww_error_set(err, "%s needs a value: %s %s", spelling, spelling,
                            ww_option_rows[option].value_name);
    } else {
        value = *self->next++;
    }
    self->options->values[option] = value;
    if (option == WW_OPTION_PARAM)
        WW_PUSH(self->arena, &self->options->params, value);
    return option != WW_OPTION_NVCC_FLAGS ||
           ww_words_split(self->arena, value, &self->options->compiler_flags, err);
}

static bool refuse_option(const parser *self, const char *word, ww_error *err) {
    const ww_options *options = self->options;
    ww_spelling spelling = {.typed = ww_arena_strndup(self->arena, word, strcspn(word, "="))};
    for (ww_option option = 0; option < WW_OPTION_COUNT; option++)
        if (ww_option_rows[option].commands & options->command)
            ww_spelling_offer(&spelling, ww_option_rows[option].spelling);
    ww_error_set(err, "unknown option %.200s", word);
    ww_spelling_suggest(
        &spelling,
        ww_arena_printf(self->arena, "`warpwise %s --help` lists them.", options->command_name),
        err);
    if (options->inputs.count)
        ww_error_set(err, "%s The program's own go after `--`",
                     ww_arena_strdup(self->arena, err->message));
    return false;
}

static bool lacks_a_dash(const parser *self, const char *word) {
    ww_option option = ww_option_named(ww_arena_printf(self->arena, "-%s", word));
    return option != WW_OPTION_COUNT && ww_option_rows[option].commands & self->options->command;
}

static bool read_compiler_flag(parser *self, const char *word, ww_error *err) {
    ww_options *options = self->options;
    size_t count = runs_a_program(options) ? ww_flag_word_count(word) : 0;
    if (!count || lacks_a_dash(self, word))
        return refuse_option(self, word, err);
    WW_PUSH(self->arena, &options->compiler_flags, word);
    if (count == 2 && *self->next)
        WW_PUSH(self->arena, &options->compiler_flags, *self->next++);
    return true;
}

static void take_the_rest(parser *self) {
    while (*self->next)
        WW_PUSH(self->arena, &self->options->words, *self->next++);
}

static bool read_operand(parser *self, const char *word, ww_error *err) {
    ww_options *options = self->options;
    if (runs_a_program(options) && (ww_is_source(word) || ww_is_object(word))) {
        WW_PUSH(self->arena, &options->inputs, word);
        return true;
    }
    if (options->inputs.count)
        return ww_error_set(err,
                            "`%s` is not a source file. The program's arguments go after `--`: "
                            "warpwise %s %s -- %s",
                            word, options->command_name, options->inputs.items[0], word);
    WW_PUSH(self->arena, &options->words, word);
    if (runs_a_program(options))
        take_the_rest(self);
    return true;
}

bool ww_options_parse(ww_arena *arena, char **arguments, ww_options *options, ww_error *err) {
    parser self = {arena, options, arguments};
    bool fine = true;
    while (fine && *self.next) {
        const char *word = *self.next++;
        ww_option option = ww_option_named(word);
        if (strcmp(word, "--") == 0)
            take_the_rest(&self);
        else if (option != WW_OPTION_COUNT)
            fine = read_option(&self, option, word, err);
        else if (*word == '-' && (word[1] || options->command != WW_COMMAND_CALIBRATE))
            fine = read_compiler_flag(&self, word, err);
        else
            fine = read_operand(&self, word, err);
    }
    return fine;
}

bool ww_option_count(const ww_options *options, ww_option option, unsigned least, unsigned most,
                     unsigned *value, ww_error *err) {
    const char *text = options->values[option];
    int64_t number = *value;
    if (text && !ww_parse_integer(text, least, most, &number))
        return ww_error_set(err, "%s takes a whole number from %u to %u, not `%s`",
                            ww_option_rows[option].spelling, least, most, text);
    *value = (unsigned)number;
    return true;
}

bool ww_option_choice(const ww_options *options, ww_option option, const char *const *choices,
                      unsigned *index, ww_error *err) {
    const char *text = options->values[option];
    if (!text)
        return true;
    for (*index = 0; choices[*index]; ++*index)
        if (strcmp(text, choices[*index]) == 0)
            return true;
    ww_text listed = {0};
    for (size_t i = 0; choices[i]; i++)
        ww_text_printf(&listed, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    ww_error_set(err, "%s takes %s, not `%s`", ww_option_rows[option].spelling, listed.bytes, text);
    ww_text_release(&listed);
    return false;
}

const char *ww_option_gpu(const ww_options *options) {
    return options->values[WW_OPTION_GPU] ? options->values[WW_OPTION_GPU] : ww_settings_read().gpu;
}

const char *ww_option_synopsis(ww_arena *arena, ww_option option) {
    const ww_option_row *row = &ww_option_rows[option];
    return row->value_name ? ww_arena_printf(arena, "%s %s", row->spelling, row->value_name)
                           : row->spelling;
}

bool ww_option_modelled_gpu(ww_arena *arena, const ww_options *options, const char **name,
                            ww_error *err) {
    ww_gpu gpu;
    if (!(*name = ww_option_gpu(options)))
        return true;
    if (!ww_gpu_load(*name, &gpu, err))
        return !options->values[WW_OPTION_GPU] && ww_error_context(err, "WARPWISE_GPU");
    if (!ww_gpu_can_run(&gpu))
        return ww_error_set(err,
                            "CUDA 13 cannot build for the %s (sm_%d): it serves only for "
                            "`warpwise occupancy` and `warpwise device`",
                            gpu.name, ww_gpu_architecture(&gpu));
    *name = ww_path_has_extension(*name, ".gpu") ? ww_path_resolve(arena, *name)
                                                 : ww_arena_strdup(arena, gpu.name);
    return true;
}

/* Completion is worked out here, from the tables, so each shell's script is a few lines that never
 * go out of date. */
#include "cli/completion.h"

#include "cli/output.h"
#include "recipes/recipes.h"
#include "rules/rules.h"

#include <string.h>

static const struct {
    const char *shell, *text;
} scripts[] = {
#include "completions.inc"
};

typedef struct {
    ww_arena *arena;
    const char *typed;
    const char *lead; /* "--gpu=" when the value is in the same word, else "" */
    ww_text *out;
} completion;

static void offer(const completion *self, const char *candidate, const char *meaning) {
    if (ww_starts_with(candidate, self->typed))
        ww_text_printf(self->out, "%s%s\t%s\n", self->lead, candidate, meaning);
}

/* Those of "a|b|c" or "[a | b]" that are in lower case: capitals stand for something else. */
static void offer_words(const completion *self, const char *choices) {
    for (char *rest = ww_arena_strdup(self->arena, choices); rest;) {
        const char *word = strsep(&rest, "|[] \n");
        if (*word >= 'a' && *word <= 'z' && strcmp(word, "options") != 0)
            offer(self, word, "");
    }
}

static void offer_gpus(const completion *self) {
    size_t before = self->out->length;
    ww_gpu gpu;
    ww_error ignored;
    for (size_t i = 0; ww_gpu_name(i); i++)
        if (ww_gpu_load(ww_gpu_name(i), &gpu, &ignored))
            offer(self, gpu.name, gpu.device_name);
    if (self->out->length == before)
        ww_text_printf(self->out, ":files\n");
}

static void offer_recipes(const completion *self) {
    ww_rungs rungs = ww_recipe_rungs(self->arena);
    for (size_t i = 0; i < rungs.count; i++)
        if (!*rungs.items[i].after)
            offer(self, rungs.items[i].ladder, "");
}

static void offer_value(const completion *self, ww_option option) {
    const char *name = ww_option_rows[option].value_name;
    if (option == WW_OPTION_GPU)
        offer_gpus(self);
    else if (strstr(name, "FILE") || strstr(name, "FOLDER") || strchr(name, '.'))
        ww_text_printf(self->out, ":files\n");
    else if (strchr(name, '|'))
        offer_words(self, name);
}

static void offer_operand(const completion *self, const ww_subcommand *command) {
    switch (command->operand) {
    case WW_OPERAND_FILE:
        ww_text_printf(self->out, ":files\n");
        break;
    case WW_OPERAND_PROGRAM:
        ww_text_printf(self->out, *self->typed ? ":programs\n" : ":files\n");
        break;
    case WW_OPERAND_RULE:
        for (size_t i = 0; ww_rule_at(i); i++)
            offer(self, ww_rule_at(i)->name, ww_rule_at(i)->summary);
        offer_words(self, command->usage);
        break;
    case WW_OPERAND_GPU:
        offer_gpus(self);
        break;
    case WW_OPERAND_RECIPE:
        offer_recipes(self);
        break;
    case WW_OPERAND_WORD:
        offer_words(self, command->usage);
        break;
    case WW_OPERAND_NOTHING:
        break;
    }
}

static bool takes_value(ww_option option) {
    return option != WW_OPTION_COUNT && ww_option_rows[option].value_name;
}

static void offer_option(completion *self, const ww_subcommand *command) {
    const char *equals = strchr(self->typed, '=');
    ww_option named = ww_option_named(self->typed);
    if (equals && takes_value(named)) {
        self->lead = ww_arena_strndup(self->arena, self->typed, equals + 1 - self->typed);
        self->typed = equals + 1;
        offer_value(self, named);
        return;
    }
    for (ww_option option = 0; option < WW_OPTION_COUNT; option++)
        if (ww_option_rows[option].commands & command->id)
            offer(self, ww_option_rows[option].spelling, ww_option_rows[option].help);
}

/* `words` are those between the command and the one being typed. bash makes a word of the "=" in
 * "--gpu=t4". */
static void offer_argument(completion *self, const ww_subcommand *command, char **words) {
    ww_option waiting = WW_OPTION_COUNT;
    bool is_the_programs = false, has_operand = false;
    for (; words[1] && !is_the_programs; words++) {
        const char *word = *words;
        if (takes_value(waiting)) {
            waiting = strcmp(word, "=") == 0 ? waiting : WW_OPTION_COUNT;
        } else if (*word == '-') {
            waiting = strchr(word, '=') ? WW_OPTION_COUNT : ww_option_named(word);
            is_the_programs = strcmp(word, "--") == 0;
        } else {
            is_the_programs =
                command->operand == WW_OPERAND_PROGRAM && !has_operand && !ww_is_source(word);
            has_operand = true;
        }
    }
    if (takes_value(waiting)) {
        self->typed += strcmp(self->typed, "=") == 0;
        offer_value(self, waiting);
    } else if (!is_the_programs && (*self->typed == '-' || !command->max_operands)) {
        offer_option(self, command);
    } else if (is_the_programs || has_operand) {
        ww_text_printf(self->out, command->max_operands > 1 ? ":files\n" : "\n");
    } else {
        offer_operand(self, command);
    }
}

void ww_complete(ww_arena *arena, char **words, ww_text *out) {
    size_t count = 0;
    while (words[count])
        count++;
    completion self = {arena, count ? words[count - 1] : "", "", out};
    const ww_subcommand *command = count > 1 ? ww_subcommand_named(words[0]) : NULL;
    if (command) {
        offer_argument(&self, command, words + 1);
    } else if (*self.typed == '-') {
        offer(&self, "--help", "list the commands");
        offer(&self, "--version", "print the release");
    } else if (count <= 1 || strcmp(words[0], "help") == 0) {
        for (size_t i = 0; ww_subcommand_at(i); i++)
            offer(&self, ww_subcommand_at(i)->name, ww_subcommand_at(i)->summary);
    }
}

bool ww_command_completion(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    (void)arena;
    (void)status;
    for (size_t i = 0; options->words.count && i < WW_COUNT_OF(scripts); i++)
        if (strcmp(options->words.items[0], scripts[i].shell) == 0) {
            ww_text text = {0};
            ww_text_printf(&text, "%s", scripts[i].text);
            return ww_output_write("-", &text, err);
        }
    return ww_error_set(err, "name the shell: warpwise completion bash, zsh or fish");
}

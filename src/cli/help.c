/* Help is laid out for 80 columns, as lists of a term and its meaning. */
#include "cli/help.h"

#include <string.h>

enum { COLUMNS = 80, COMMAND_COLUMN = 14, OPTION_COLUMN = 25, STATUS_COLUMN = 5 };

static ww_words lines_of(ww_arena *arena, const char *text) {
    ww_words lines = {0};
    char *rest = ww_arena_strdup(arena, text);
    while (rest)
        WW_PUSH(arena, &lines, strsep(&rest, "\n"));
    return lines;
}

ww_words ww_help_usages(ww_arena *arena, const ww_subcommand *command) {
    ww_words usages = lines_of(arena, command->usage);
    for (const char **usage = usages.items; usage < usages.items + usages.count; usage++)
        *usage =
            ww_arena_printf(arena, "warpwise %s%s%s", command->name, **usage ? " " : "", *usage);
    return usages;
}

ww_examples ww_help_examples(ww_arena *arena, const ww_subcommand *command) {
    static const char mark[] = " # ";
    ww_examples examples = {0};
    ww_words lines = lines_of(arena, command->examples);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *end = strstr(line, mark);
        if (end)
            WW_PUSH(arena, &examples,
                    (ww_example){ww_arena_strndup(arena, line, end - line), end + strlen(mark)});
        else if (*line)
            WW_PUSH(arena, &examples, (ww_example){line, ""});
    }
    return examples;
}

const char *ww_help_status(int status) {
    static const char *const MEANINGS[] = {
        "fine", "a finding at or above --fail-on",
        "warpwise could not do its job: bad usage, a failed build or an unsupported feature",
        "the program failed, and no finding did"};
    return status < (int)WW_COUNT_OF(MEANINGS) ? MEANINGS[status] : NULL;
}

/* A term that is too long for its column has a line to itself. */
static void put_entry(ww_text *out, const char *term, int column, const char *meaning) {
    int used = (int)strlen(term) + 2;
    ww_text_printf(out, "  %s", term);
    for (bool first = true; *meaning; first = false) {
        int length = (int)strcspn(meaning, " ");
        if (first ? used + 2 > column : used + 1 + length > COLUMNS) {
            ww_text_printf(out, "\n");
            used = 0;
        }
        int gap = used < column ? column - used : 1;
        ww_text_printf(out, "%*s%.*s", gap, "", length, meaning);
        used += gap + length;
        meaning += length + strspn(meaning + length, " ");
    }
    ww_text_printf(out, "\n");
}

static void put_usages(ww_arena *arena, const ww_subcommand *command, ww_text *out) {
    ww_words usages = ww_help_usages(arena, command);
    for (size_t i = 0; i < usages.count; i++)
        ww_text_printf(out, "%6s %s\n", i ? "" : "Usage:", usages.items[i]);
}

static void put_examples(ww_arena *arena, const ww_subcommand *command, ww_text *out) {
    ww_examples examples = ww_help_examples(arena, command);
    size_t widest = 0;
    for (size_t i = 0; i < examples.count; i++)
        if (strlen(examples.items[i].line) > widest && strlen(examples.items[i].line) < 48)
            widest = strlen(examples.items[i].line);
    ww_text_printf(out, "\nExamples:\n");
    for (size_t i = 0; i < examples.count; i++)
        put_entry(out, examples.items[i].line, widest ? (int)widest + 4 : OPTION_COLUMN,
                  examples.items[i].purpose);
}

static void put_overview(ww_arena *arena, ww_text *out) {
    const ww_subcommand *command = ww_subcommand_named("run");
    put_usages(arena, command, out);
    ww_text_printf(out, "\nCommands:\n");
    for (size_t i = 0; ww_subcommand_at(i); i++)
        put_entry(out, ww_subcommand_at(i)->name, COMMAND_COLUMN, ww_subcommand_at(i)->summary);
    put_examples(arena, command, out);
    ww_text_printf(out, "\n`warpwise COMMAND --help` lists a command's options, and `warpwise "
                        "--version`\ngives the release.\n");
}

void ww_help_write(ww_arena *arena, const ww_subcommand *only, ww_text *out) {
    if (!only) {
        put_overview(arena, out);
        return;
    }
    ww_text_printf(out, "%s.\n\n", only->summary);
    put_usages(arena, only, out);
    ww_text_printf(out, "\nOptions:\n");
    for (ww_option option = 0; option < WW_OPTION_COUNT; option++)
        if (ww_option_rows[option].commands & only->id)
            put_entry(out, ww_option_synopsis(arena, option), OPTION_COLUMN,
                      ww_option_rows[option].help);
    put_examples(arena, only, out);
    if (only->id != WW_COMMAND_RUN)
        return;
    ww_text_printf(out, "\nExit status:\n");
    for (int status = 0; ww_help_status(status); status++)
        put_entry(out, ww_arena_printf(arena, "%d", status), STATUS_COLUMN, ww_help_status(status));
}

/* `warpwise manual`: the man page, in roff, from the tables of commands, options and rules. */
#include "cli/help.h"
#include "cli/output.h"
#include "rules/rules.h"

#include <string.h>

static const struct {
    const char *name, *meaning;
} variables[] = {
#define WW_VARIABLE(name, meaning) {name, meaning},
#include "cli/environment.def"
};

/* One line of text, in which what stands between backquotes is bold. */
static void put_line(ww_text *out, const char *text) {
    bool bold = false;
    ww_text_printf(out, "\\&");
    for (; *text; text++) {
        bold ^= *text == '`';
        if (*text == '`')
            ww_text_printf(out, "\\f%c", bold ? 'B' : 'R');
        else if (*text == '-')
            ww_text_printf(out, "\\-");
        else if (*text == '\\')
            ww_text_printf(out, "\\e");
        else if (*text == '\'')
            ww_text_printf(out, "\\(aq");
        else
            ww_text_append(out, text, 1);
    }
    ww_text_printf(out, "\n");
}

static void put_entry(ww_text *out, const char *term, const char *meaning) {
    ww_text_printf(out, ".TP\n.B\n");
    put_line(out, term);
    put_line(out, meaning);
}

static void put_command(ww_arena *arena, const ww_subcommand *command, ww_text *out) {
    ww_text_printf(out, ".SS %s\n", command->name);
    ww_words usages = ww_help_usages(arena, command);
    for (size_t i = 0; i < usages.count; i++) {
        ww_text_printf(out, ".br\n.B\n");
        put_line(out, usages.items[i]);
    }
    ww_text_printf(out, ".PP\n");
    put_line(out, ww_arena_printf(arena, "%s.", command->summary));
    ww_examples examples = ww_help_examples(arena, command);
    ww_text_printf(out, ".RS\n");
    for (size_t i = 0; i < examples.count; i++)
        put_entry(out, ww_arena_printf(arena, "$ %s", examples.items[i].line),
                  examples.items[i].purpose);
    ww_text_printf(out, ".RE\n");
}

static void put_option(ww_arena *arena, ww_option option, ww_text *out) {
    const char *takers = NULL;
    for (size_t i = 0; ww_subcommand_at(i); i++) {
        const ww_subcommand *command = ww_subcommand_at(i);
        if (ww_option_rows[option].commands & command->id)
            takers =
                takers ? ww_arena_printf(arena, "%s, %s", takers, command->name) : command->name;
    }
    put_entry(out, ww_option_synopsis(arena, option),
              ww_arena_printf(arena, "%s [%s]", ww_option_rows[option].help,
                              option == WW_OPTION_HELP ? "every command" : takers));
}

static const char OPENING[] =
    ".TH WARPWISE 1 \"\" \"warpwise " WW_VERSION "\"\n.nh\n.ad l\n"
    ".SH NAME\nwarpwise \\- say why a CUDA program is slow or wrong, with or without a GPU\n"
    ".SH SYNOPSIS\n.B warpwise\n.I COMMAND\n[options] [operands]\n"
    ".SH DESCRIPTION\n"
    "warpwise takes an unmodified CUDA program and says, line by line, why it is slow or wrong and "
    "what each fix is worth.\nWith no GPU it runs the program on an emulator, and its times are "
    "predictions.\nWith a GPU it measures them.\n.PP\n"
    "The program keeps its own input, output and arguments.\nThe report goes to standard error.\n";

bool ww_command_manual(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    (void)options;
    (void)status;
    ww_text page = {0}, *out = &page;
    ww_text_printf(out, "%s.SH COMMANDS\n", OPENING);
    for (size_t i = 0; ww_subcommand_at(i); i++)
        put_command(arena, ww_subcommand_at(i), out);
    ww_text_printf(out, ".SH OPTIONS\n");
    for (ww_option option = 0; option < WW_OPTION_COUNT; option++)
        put_option(arena, option, out);
    ww_text_printf(out, ".SH RULES\n.B warpwise explain\n.I RULE\nsays more of each.\n");
    for (size_t i = 0; ww_rule_at(i); i++)
        put_entry(out, ww_rule_at(i)->name, ww_rule_at(i)->summary);
    ww_text_printf(out, ".SH EXIT STATUS\n");
    for (int number = 0; ww_help_status(number); number++)
        put_entry(out, ww_arena_printf(arena, "%d", number), ww_help_status(number));
    ww_text_printf(out, ".SH ENVIRONMENT\n");
    for (size_t i = 0; i < WW_COUNT_OF(variables); i++)
        put_entry(out, variables[i].name, variables[i].meaning);
    ww_text_printf(out, ".SH SEE ALSO\nThe full manual, installed in\n.IR share/doc/warpwise .\n");
    return ww_output_write("-", out, err);
}

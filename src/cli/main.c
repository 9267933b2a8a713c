/* The warpwise command: finds the subcommand, parses its options and reports its failure. */
#include "base/spelling.h"
#include "cli/completion.h"
#include "cli/help.h"
#include "cli/keeper.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "divert/divert.h"
#include "report/gate.h"
#include "toolchain/project.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Those that start other programs. */
enum {
    KEPT_COMMANDS = WW_COMMAND_RUN | WW_COMMAND_EXEC | WW_COMMAND_TUNE | WW_COMMAND_BUILD |
                    WW_COMMAND_CALIBRATE | WW_COMMAND_DOCTOR
};

static bool print_help(ww_arena *arena, const ww_subcommand *only, ww_error *err) {
    ww_text text = {0};
    ww_help_write(arena, only, &text);
    return ww_output_write("-", &text, err);
}

static bool print_completions(ww_arena *arena, char **words, ww_error *err) {
    ww_text text = {0};
    ww_complete(arena, words, &text);
    return ww_output_write("-", &text, err);
}

static bool print_version(ww_error *err) {
    ww_text text = {0};
    ww_text_printf(&text, "warpwise %s\n", WW_VERSION);
    return ww_output_write("-", &text, err);
}

static bool refuse_command(const char *name, ww_error *err) {
    if (!name)
        return ww_error_set(err, "give a command, such as `warpwise run app.cu`; see --help");
    if (ww_is_source(name) || strchr(name, '/'))
        return ww_error_set(err, "the command is missing: warpwise run %s", name);
    ww_spelling spelling = {.typed = name};
    for (size_t i = 0; ww_subcommand_at(i); i++)
        ww_spelling_offer(&spelling, ww_subcommand_at(i)->name);
    ww_spelling_offer(&spelling, "--help");
    ww_spelling_offer(&spelling, "--version");
    ww_error_set(err, "unknown command `%.200s`", name);
    return ww_spelling_suggest(&spelling, "`warpwise --help` lists them", err);
}

static bool dispatch(ww_arena *arena, char **arguments, int *status, ww_error *err) {
    const char *name = arguments[0];
    if (name && ww_word_index(name, "--help -h help") >= 0) {
        const ww_subcommand *only = arguments[1] ? ww_subcommand_named(arguments[1]) : NULL;
        return arguments[1] && !only ? refuse_command(arguments[1], err)
                                     : print_help(arena, only, err);
    }
    if (name && strcmp(name, "--version") == 0)
        return print_version(err);
    if (name && strcmp(name, WW_DIVERT_COMMAND) == 0 && arguments[1])
        return ww_project_step(arena, arguments + 1, status, err);
    if (name && strcmp(name, "__complete") == 0)
        return print_completions(arena, arguments + 1, err);
    const ww_subcommand *chosen = name ? ww_subcommand_named(name) : NULL;
    if (!chosen)
        return refuse_command(name, err);

    ww_signals_start();
    ww_options options = {.command = chosen->id, .command_name = chosen->name};
    if (!ww_options_parse(arena, arguments + 1, &options, err))
        return false;
    if (options.values[WW_OPTION_HELP])
        return print_help(arena, chosen, err);
    if (options.words.count > chosen->max_operands)
        return ww_error_set(err, "unexpected `%s`; usage: %s",
                            options.words.items[chosen->max_operands],
                            ww_help_usages(arena, chosen).items[0]);
    const char *json_path = options.values[WW_OPTION_JSON];
    return (!json_path || ww_output_check("--json", json_path, err)) &&
           (!(chosen->id & KEPT_COMMANDS) ||
            ww_keeper_start(chosen->id == WW_COMMAND_BUILD, err)) &&
           chosen->function(arena, &options, status, err);
}

/* Otherwise a file of ours would take the number, and get what is meant for that stream. */
static void fill_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void give_up(void) {
    _exit(WW_STATUS_COULD_NOT_WORK);
}

int main(int count, char **arguments) {
    fill_closed_streams();
    ww_when_out_of_memory = give_up;
    ww_arena arena = {0};
    ww_error err;
    int status = 0;
    if (!dispatch(&arena, arguments + (count > 0), &status, &err)) {
        ww_say("error", err.message);
        status = WW_STATUS_COULD_NOT_WORK;
    }
    ww_arena_release(&arena);
    return status;
}

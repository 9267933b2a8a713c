/* The warpwise command: finds the subcommand, parses its options and reports its failure. */
#include "cli/commands.h"
#include "cli/output.h"
#include "report/report.h"

#include <limits.h>
#include <string.h>

enum { STATUS_COULD_NOT_WORK = 2, MOST_TOPIC_WORDS = 100, ANY_NUMBER = INT_MAX };

static bool explain(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    (void)status;
    ww_text text = {0};
    if (options->values[WW_OPTION_ALL] && !options->words.count) {
        ww_explain_markdown(&text);
        return ww_output_write("-", &text, err);
    }
    const char *topic = NULL;
    for (size_t i = 0; i < options->words.count; i++)
        topic =
            ww_arena_printf(arena, "%s%s%s", i ? topic : "", i ? " " : "", options->words.items[i]);
    return ww_explain(topic, &text, err) && ww_output_write("-", &text, err);
}

typedef struct {
    const char *name;
    ww_command_id id;
    ww_command_function *function;
    size_t max_operands;
    const char *summary, *usage;
} command;

#define PROGRAM_USAGE(name)                                                                        \
    "warpwise " name " [options] app.cu [more sources] [nvcc flags] [-- arguments]\n"              \
    "       warpwise " name " [options] ./app [arguments]"

static const command commands[] = {
    {"run", WW_COMMAND_RUN, ww_command_run, ANY_NUMBER,
     "Run a CUDA program on the CPU and say, line by line, why it is slow or wrong",
     PROGRAM_USAGE("run")},
    {"exec", WW_COMMAND_EXEC, ww_command_run, ANY_NUMBER, "Only run it: no analysis and no report",
     PROGRAM_USAGE("exec")},
    {"explain", WW_COMMAND_EXPLAIN, explain, MOST_TOPIC_WORDS,
     "Explain a rule, a term of the report, a CUDA or cuBLAS error, or a profiler's counter",
     "warpwise explain [RULE | TERM | ERROR | COUNTER | terms | errors | counters | --all]"},
    {"device", WW_COMMAND_DEVICE, ww_command_device, 1, "Print a GPU's resources, or list the GPUs",
     "warpwise device [options] [GPU]"},
    {"occupancy", WW_COMMAND_OCCUPANCY, ww_command_occupancy, 0,
     "Give the occupancy of a launch, its limiter and the nearest cliffs",
     "warpwise occupancy [--gpu NAME] --block N [--registers N] [--shared BYTES]"},
    {"calibrate", WW_COMMAND_CALIBRATE, ww_command_calibrate, 1,
     "Measure this machine's GPU, and write a description of it for --gpu",
     "warpwise calibrate [FILE.gpu]    (default: local.gpu; - is standard output)"},
};

static const command *find_command(const char *name) {
    for (size_t i = 0; i < WW_COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

/* Of one command, or of all when that is NULL. */
static bool print_help(const command *only, ww_error *err) {
    ww_text text = {0};
    if (only) {
        ww_text_printf(&text, "%s.\n\nUsage: %s\n\nOptions:\n", only->summary, only->usage);
        ww_options_help(only->id, &text);
    } else {
        ww_text_printf(&text, "Usage: %s\n\nCommands:\n", commands[0].usage);
        for (size_t i = 0; i < WW_COUNT_OF(commands); i++)
            ww_text_printf(&text, "  %-10s %s\n", commands[i].name, commands[i].summary);
        ww_text_printf(&text, "\n`warpwise COMMAND --help` lists a command's options, and "
                              "`warpwise --version` gives the release.\n");
    }
    if (!only || only->id == WW_COMMAND_RUN)
        ww_text_printf(&text,
                       "\nExit status: 0 fine; 1 a finding at or above --fail-on; 2 warpwise "
                       "could not do its job;\n3 the program failed.\n");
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
    return ww_error_set(err, "unknown command `%s`; `warpwise --help` lists them", name);
}

static bool dispatch(ww_arena *arena, char **arguments, int *status, ww_error *err) {
    const char *name = arguments[0];
    if (name &&
        (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0))
        return print_help(arguments[1] ? find_command(arguments[1]) : NULL, err);
    if (name && strcmp(name, "--version") == 0)
        return print_version(err);
    const command *chosen = name ? find_command(name) : NULL;
    if (!chosen)
        return refuse_command(name, err);

    ww_options options = {.command = chosen->id, .command_name = chosen->name};
    if (!ww_options_parse(arena, arguments + 1, &options, err))
        return false;
    if (options.values[WW_OPTION_HELP])
        return print_help(chosen, err);
    if (options.words.count > chosen->max_operands)
        return ww_error_set(err, "unexpected `%s`; usage: %s",
                            options.words.items[chosen->max_operands], chosen->usage);
    const char *json_path = options.values[WW_OPTION_JSON];
    return (!json_path || ww_output_check(json_path, err)) &&
           chosen->function(arena, &options, status, err);
}

int main(int count, char **arguments) {
    ww_arena arena = {0};
    ww_error err;
    int status = 0;
    if (!dispatch(&arena, arguments + (count > 0), &status, &err)) {
        ww_say("error", err.message);
        status = STATUS_COULD_NOT_WORK;
    }
    ww_arena_release(&arena);
    return status;
}

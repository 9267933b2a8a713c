/* A command line, sorted into warpwise's options, the compiler's flags and the program's own
 * arguments. Values are still text: each command checks those that it uses. */
#pragma once

#include "base/text.h"
#include "hardware/gpu.h"
#include "toolchain/flags.h"

enum {
#define WW_COMMAND(id, ...) WW_COMMAND_INDEX_##id,
#include "cli/commands.def"
};

/* One bit each. */
typedef enum {
#define WW_COMMAND(id, ...) WW_COMMAND_##id = 1 << WW_COMMAND_INDEX_##id,
#include "cli/commands.def"
} ww_command_id;

typedef enum {
#define WW_OPTION(id, spelling, value, commands, help) WW_OPTION_##id,
#include "cli/options.def"
    WW_OPTION_COUNT
} ww_option;

typedef struct {
    const char *spelling, *value_name;
    unsigned commands;
    const char *help;
} ww_option_row;

extern const ww_option_row ww_option_rows[WW_OPTION_COUNT];

/* For "--gpu" or "--gpu=t4"; WW_OPTION_COUNT when it is none of ours. */
ww_option ww_option_named(const char *word);
/* "--gpu NAME". */
const char *ww_option_synopsis(ww_arena *arena, ww_option option);

typedef struct {
    ww_command_id command;
    const char *command_name;
    const char *values[WW_OPTION_COUNT]; /* NULL when absent; "" for an option with no value */
    ww_words inputs, compiler_flags;     /* to build from */
    ww_words params;                     /* every --param, which may be repeated */
    /* With inputs, the program's arguments. Without, the program and its arguments; or, for other
     * commands, their operands. */
    ww_words words;
} ww_options;

/* `arguments` follow the command's name and end with NULL. Set the command in `options` first. */
bool ww_options_parse(ww_arena *arena, char **arguments, ww_options *options, ww_error *err);

/* Leaves `value` as it is when the option is absent. */
bool ww_option_count(const ww_options *options, ww_option option, unsigned least, unsigned most,
                     unsigned *value, ww_error *err);
/* The position of the value among `choices`, which end with NULL. Likewise. */
bool ww_option_choice(const ww_options *options, ww_option option, const char *const *choices,
                      unsigned *index, ww_error *err);
/* --gpu, or else $WARPWISE_GPU, or else NULL. */
const char *ww_option_gpu(const ww_options *options);
/* The same, checked to be one that programs can be built for, and named from any folder. */
bool ww_option_modelled_gpu(ww_arena *arena, const ww_options *options, const char **name,
                            ww_error *err);

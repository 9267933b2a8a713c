/* The commands. One that returns false could not do its job, and the exit status is then 2;
 * otherwise it is what the command left in `status`, which starts as 0. */
#pragma once

#include "cli/options.h"

typedef bool ww_command_function(ww_arena *arena, const ww_options *options, int *status,
                                 ww_error *err);

#define WW_COMMAND(id, name, function, ...) ww_command_function function;
#include "cli/commands.def"

/* What the shell offers for an operand or an option's value. */
typedef enum {
    WW_OPERAND_NOTHING,
    WW_OPERAND_FILE,
    WW_OPERAND_PROGRAM, /* a source file or a command: see options.c */
    WW_OPERAND_RULE,
    WW_OPERAND_GPU,
    WW_OPERAND_RECIPE,
    WW_OPERAND_WORD, /* one of the usage's "a | b | c" */
} ww_operand;

typedef struct {
    ww_command_id id;
    ww_operand operand;
    const char *name;
    ww_command_function *function;
    size_t max_operands;
    const char *summary, *usage, *examples;
} ww_subcommand;

/* NULL past the last. */
const ww_subcommand *ww_subcommand_at(size_t index);
/* NULL when there is none. */
const ww_subcommand *ww_subcommand_named(const char *name);

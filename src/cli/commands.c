/* The table of commands. */
#include "cli/commands.h"

#include <limits.h>
#include <string.h>

enum { ANY_NUMBER = INT_MAX };

static const ww_subcommand commands[] = {
#define WW_COMMAND(id, name, function, most, operand, summary, usage, examples)                    \
    {WW_COMMAND_##id, WW_OPERAND_##operand, name, function, most, summary, usage, examples},
#include "cli/commands.def"
};

const ww_subcommand *ww_subcommand_at(size_t index) {
    return index < WW_COUNT_OF(commands) ? &commands[index] : NULL;
}

const ww_subcommand *ww_subcommand_named(const char *name) {
    for (size_t i = 0; i < WW_COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

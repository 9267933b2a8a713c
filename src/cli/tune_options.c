/* Each is checked before anything is built. */
#include "cli/tune_options.h"

#include "cli/output.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_BUDGET_SECONDS = 120, MAX_BUDGET_SECONDS = 7 * 86400, MAX_VALUES = 256 };

static const double DEFAULT_TOLERANCE = 1e-4;

static bool read_duration(const char *text, double *seconds) {
    char *unit;
    *seconds = strtod(text, &unit);
    int index = *unit ? ww_word_index(unit, "s m min h") : 0;
    *seconds *= index == 3 ? 3600 : index > 0 ? 60 : 1;
    return index >= 0 && *seconds >= 1 && *seconds <= MAX_BUDGET_SECONDS;
}

bool ww_tune_read_limits(const ww_options *options, ww_recipe *recipe, ww_error *err) {
    const char *budget = options->values[WW_OPTION_BUDGET],
               *tolerance = options->values[WW_OPTION_TOLERANCE];
    recipe->budget_seconds = DEFAULT_BUDGET_SECONDS;
    recipe->tolerance = DEFAULT_TOLERANCE;
    if (budget && !read_duration(budget, &recipe->budget_seconds))
        return ww_error_set(
            err, "--budget takes a time from a second to a week, such as 90, 5m or 1h, not `%s`",
            budget);
    if (tolerance && (!ww_parse_decimal(tolerance, &recipe->tolerance) || recipe->tolerance < 0 ||
                      recipe->tolerance >= 1))
        return ww_error_set(
            err,
            "--tolerance takes a relative difference from 0 to under 1, such as 1e-6, not `%s`",
            tolerance);
    return !(tolerance && recipe->is_exact) ||
           ww_error_set(err, "--exact allows no difference, so it cannot go with --tolerance");
}

static bool refuse_kind(const char *name, ww_error *err) {
    ww_text names = {0};
    for (size_t i = 0; ww_edit_at(i); i++)
        ww_text_printf(&names, "%s%s", i ? ", " : "", ww_edit_at(i)->name);
    ww_error_set(err, "--edits has no kind `%s`; the kinds are %s", name, names.bytes);
    ww_text_release(&names);
    return false;
}

static bool read_kinds(ww_arena *arena, const char *list, ww_space *space, ww_error *err) {
    char *rest = list ? ww_arena_strdup(arena, list) : NULL;
    space->kinds = list ? 0 : UINT32_MAX;
    for (const char *name; (name = strsep(&rest, ","));) {
        size_t index = 0;
        while (ww_edit_at(index) && strcmp(ww_edit_at(index)->name, name) != 0)
            index++;
        if (!ww_edit_at(index))
            return refuse_kind(name, err);
        space->kinds |= 1U << index;
    }
    return true;
}

static bool read_knob(ww_arena *arena, const char *text, ww_space *space, ww_error *err) {
    char *rest = ww_arena_strdup(arena, text);
    ww_knob knob = {.name = strsep(&rest, "=")};
    bool is_sound = *knob.name && rest;
    for (const char *value; is_sound && (value = strsep(&rest, ","));) {
        is_sound = *value && !strpbrk(value, "\r\n") && knob.values.count < MAX_VALUES;
        WW_PUSH(arena, &knob.values, value);
    }
    if (!is_sound)
        return ww_error_set(
            err, "--param takes a name and up to %d values, such as TILE=8,16,32, not `%s`",
            MAX_VALUES, text);
    for (size_t i = 0; i < space->knobs.count; i++)
        if (strcmp(space->knobs.items[i].name, knob.name) == 0)
            return ww_error_set(err, "--param %s is given twice", knob.name);
    WW_PUSH(arena, &space->knobs, knob);
    return true;
}

bool ww_tune_read_space(ww_arena *arena, const ww_options *options, ww_space *space,
                        ww_error *err) {
    for (size_t i = 0; i < options->params.count; i++)
        if (!read_knob(arena, options->params.items[i], space, err))
            return false;
    return read_kinds(arena, options->values[WW_OPTION_EDITS], space, err);
}

bool ww_tune_check_patch(const ww_options *options, ww_error *err) {
    const char *path = options->values[WW_OPTION_PATCH],
               *json_path = options->values[WW_OPTION_JSON];
    if (path && (!*path || ww_is_program_text(path)))
        return ww_error_set(
            err, "--patch needs the name of a file to write, such as tune.patch, not `%s`", path);
    if (path && json_path && strcmp(path, json_path) == 0)
        return ww_error_set(err, "--patch and --json cannot both go to `%s`", path);
    return !path || ww_output_check("--patch", path, err);
}

/* Everything that the command itself prints or saves. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct json_object;

/* "warpwise: LABEL: MESSAGE" on standard error, with control characters made harmless. */
void ww_say(const char *label, const char *message);
/* A tool's output on standard error, likewise. */
void ww_relay(const char *output);

/* Refuses, before any work is done, a path that cannot be written or that looks like an input. */
bool ww_output_check(const char *option, const char *path, ww_error *err);
/* `path` may be NULL. */
bool ww_is_standard_output(const char *path);
/* Writes the text to the file, or for "-" to standard output, and releases it. */
bool ww_output_write(const char *path, ww_text *text, ww_error *err);

/* A new object with its "format" and "version". */
struct json_object *ww_output_json(const char *format);
/* For a command whose answer is a table: prints the text, unless the JSON is to take its place on
 * standard output, and writes the JSON if there is a path. Releases both. */
bool ww_output_answer(ww_text *text, struct json_object *json, const char *json_path,
                      ww_error *err);

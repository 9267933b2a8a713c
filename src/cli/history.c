/* A report's name is TIME-FOLDER-COMMAND-MILLISECONDS.json, in hexadecimal of fixed width, with
 * hashes for the folder and the command. So runs are found and ordered without being opened, and
 * several may end at once with no lock. */
#include "cli/history.h"

#include "base/bits.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_RUNS = 50, LEAST_RUNS = 2, MOST_BYTES = 64 << 20 };
enum { FIELD_BYTES = 17, NAME_BYTES = 4 * FIELD_BYTES + 4 };
/* How many fields of a name must agree, from the second on. */
typedef enum { ANY, SAME_FOLDER, SAME_COMMAND } likeness;

/* These do not change what is analysed, or are how a program is edited. */
static const ww_option PASSED_OVER[] = {
    WW_OPTION_JSON,     WW_OPTION_SARIF,   WW_OPTION_HTML,      WW_OPTION_MARKDOWN,
    WW_OPTION_TRACE,    WW_OPTION_ALL,     WW_OPTION_FAIL_ON,   WW_OPTION_ALLOW_INCOMPLETE,
    WW_OPTION_BASELINE, WW_OPTION_THREADS, WW_OPTION_NVCC_FLAGS};

static uint64_t hash_of_command(const ww_options *options) {
    ww_options plain = *options;
    for (size_t i = 0; i < WW_COUNT_OF(PASSED_OVER); i++)
        plain.values[PASSED_OVER[i]] = NULL;
    ww_text text = {0};
    for (size_t i = 0; i < plain.inputs.count; i++)
        ww_text_printf(&text, "%s\n", plain.inputs.items[i]);
    for (size_t i = 0; i < plain.words.count; i++)
        ww_text_printf(&text, "%s\n", plain.words.items[i]);
    for (int i = 0; i < WW_OPTION_COUNT; i++)
        if (plain.values[i])
            ww_text_printf(&text, "%d=%s\n", i, plain.values[i]);
    uint64_t hash = ww_hash(text.bytes, text.length);
    ww_text_release(&text);
    return hash;
}

static const char *name_for(ww_arena *arena, const ww_options *options, double wall_ns) {
    const char *folder = ww_path_resolve(arena, ".") ?: "";
    return ww_arena_printf(arena,
                           "%016" PRIx64 "-%016" PRIx64 "-%016" PRIx64 "-%016" PRIx64 ".json",
                           (uint64_t)(ww_calendar_seconds() * 1e6), ww_hash(folder, strlen(folder)),
                           options ? hash_of_command(options) : 0, (uint64_t)(wall_ns / 1e6));
}

static int is_report(const struct dirent *entry) {
    return strlen(entry->d_name) == NAME_BYTES && ww_ends_with(entry->d_name, ".json");
}

/* Their paths, the newest first. */
static ww_words kept_runs(ww_arena *arena) {
    const char *folder = ww_cache_folder(arena, "runs");
    struct dirent **entries = NULL;
    ww_words paths = {0};
    for (int left = folder ? scandir(folder, &entries, is_report, alphasort) : 0; left-- > 0;) {
        WW_PUSH(arena, &paths, ww_arena_printf(arena, "%s/%s", folder, entries[left]->d_name));
        free(entries[left]);
    }
    free((void *)entries);
    return paths;
}

/* The newest that is earlier than the named one, and like it. */
static const char *find(ww_words paths, const char *name, likeness wanted) {
    for (size_t i = 0; i < paths.count; i++) {
        const char *other = ww_path_name(paths.items[i]);
        if (strcmp(other, name) < 0 &&
            strncmp(other + FIELD_BYTES, name + FIELD_BYTES, (size_t)wanted * FIELD_BYTES) == 0)
            return paths.items[i];
    }
    return NULL;
}

static bool is_off(void) {
    return ww_word_index(getenv("WARPWISE_HISTORY") ?: "on", "off 0") >= 0;
}

const char *ww_history_previous(ww_arena *arena, const ww_options *options) {
    return is_off() ? NULL : find(kept_runs(arena), name_for(arena, options, 0), SAME_COMMAND);
}

double ww_history_previous_seconds(ww_arena *arena, const ww_options *options) {
    const char *path = ww_history_previous(arena, options);
    return path ? (double)strtoull(strrchr(path, '-') + 1, NULL, 16) / 1000 : 0;
}

static void drop_old_runs(ww_arena *arena) {
    ww_words paths = kept_runs(arena);
    uint64_t bytes = 0;
    for (size_t i = 0; i < paths.count; i++) {
        struct stat status;
        bytes += stat(paths.items[i], &status) == 0 ? status.st_size : 0;
        if (i >= MOST_RUNS || (i >= LEAST_RUNS && bytes > MOST_BYTES))
            unlink(paths.items[i]);
    }
}

void ww_history_keep(ww_arena *arena, const ww_options *options, json_object *document) {
    const char *folder = is_off() ? NULL : ww_cache_folder(arena, "runs");
    if (!folder)
        return;
    chmod(folder, S_IRWXU); /* reports quote source */
    /* A run that did not end by itself says nothing of how long the next will take. */
    bool ended = ww_doc_flag(document, "program.complete");
    const char *name = name_for(arena, options, ended ? ww_doc_number(document, "wall_ns") : 0);
    ww_text text = {0};
    ww_error ignored;
    ww_doc_write_compact(document, &text);
    ww_file_write(ww_arena_printf(arena, "%s/%s", folder, name), text.bytes, text.length, &ignored);
    ww_text_release(&text);
    drop_old_runs(arena);
}

const char *ww_history_last(ww_arena *arena, ww_error *err) {
    ww_words paths = kept_runs(arena);
    if (paths.count)
        return find(paths, name_for(arena, NULL, 0), SAME_FOLDER) ?: paths.items[0];
    ww_error_set(err, "no run has been kept yet: use `warpwise run` first, or name a saved report");
    return NULL;
}

const char *ww_history_before_last(ww_arena *arena, ww_error *err) {
    const char *last = ww_history_last(arena, err), *found = NULL;
    if (!last)
        return NULL;
    ww_words paths = kept_runs(arena);
    for (int wanted = SAME_COMMAND; !found && wanted >= ANY; wanted--)
        found = find(paths, ww_path_name(last), wanted);
    if (!found)
        ww_error_set(err, "there is no earlier run to compare with: run the program again, or name "
                          "two saved reports");
    return found;
}

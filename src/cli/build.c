/* `warpwise build`: run a project's own build with its calls of nvcc sent to us, and then say what
 * was changed. */
#include "base/file.h"
#include "base/map.h"
#include "base/process.h"
#include "base/scratch.h"
#include "cli/backend.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "toolchain/project.h"

#include <string.h>

enum { MAX_JOURNAL_BYTES = 64 << 20 };

/* Says each note once. Returns the number of sources that were compiled. */
static size_t read_journal(ww_arena *arena, const char *path) {
    ww_error ignored;
    ww_map said = {0};
    size_t source_count = 0;
    char *rest = ww_file_read(arena, path, MAX_JOURNAL_BYTES, NULL, &ignored);
    for (const char *line; (line = strsep(&rest, "\n")) && rest;) {
        source_count += !*line;
        if (*line && !ww_map_get(&said, line, strlen(line)))
            ww_say("note", line);
        ww_map_put(arena, &said, line, strlen(line), arena);
    }
    return source_count;
}

static bool choose_gpu(ww_arena *arena, const ww_options *options, ww_project *project,
                       ww_error *err) {
    ww_settings settings = {0};
    ww_backend backend;
    if (!ww_option_modelled_gpu(arena, options, &project->gpu, err) ||
        !ww_backend_choose(arena, options, &settings, &backend, err))
        return false;
    project->gpu = project->gpu ?: backend.gpu_like;
    project->on_gpu = backend.on_gpu;
    return true;
}

static bool run_build(ww_arena *arena, const char *program, ww_words words, ww_project *project,
                      const char *folder, ww_error *err) {
    ww_child_end end;
    ww_words changes = {0};
    project->journal = ww_arena_printf(arena, "%s/journal", folder);
    WW_PUSH(arena, &words, NULL);
    if (!ww_file_write(project->journal, "", 0, err) ||
        !ww_project_variables(arena, project, &changes, err))
        return false;
    ww_child child = {program, words.items,
                      .environment = ww_build_environment(arena, changes, folder, err)};
    ww_signals_hold();
    if (!child.environment || !ww_child_run(arena, &child, &end, err))
        return false;
    size_t source_count = read_journal(arena, project->journal);
    if (end.signal || end.exit_status)
        return ww_error_set(err, "`%s` %s %d", words.items[0],
                            end.signal ? "was ended by signal" : "failed, with status",
                            end.signal ?: end.exit_status);
    if (!source_count)
        ww_say("note", "nvcc compiled nothing. If this was built before without warpwise, clean it "
                       "first, or the report will have no source lines");
    return true;
}

bool ww_command_build(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    ww_project project = {0};
    ww_scratch scratch;
    (void)status;
    if (options->inputs.count)
        return ww_error_set(err,
                            "`warpwise run %s` builds that by itself; `warpwise build` takes "
                            "a command, such as make",
                            options->inputs.items[0]);
    if (options->compiler_flags.count || !options->words.count)
        return ww_error_set(err, "give the project's own command: warpwise build -- make");
    const char *program = ww_process_find(arena, options->words.items[0]);
    if (!program)
        return ww_error_set(err, "cannot run %s: no such command", options->words.items[0]);
    if (!choose_gpu(arena, options, &project, err))
        return false;
    bool built = ww_scratch_create(arena, WW_SCRATCH_TEMPORARY, &scratch, err) &&
                 run_build(arena, program, options->words, &project, scratch.path, err);
    ww_scratch_destroy(&scratch);
    return built;
}

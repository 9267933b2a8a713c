/* `warpwise run` and `warpwise exec`: check every option, build if given sources, run the program
 * with our runtime preloaded, and report from the records that it left. One temporary folder holds
 * the build and the records, and is removed at the end. */
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/scratch.h"
#include "cli/backend.h"
#include "cli/bare.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/history.h"
#include "cli/keeper.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/reporting.h"
#include "cli/signals.h"
#include "cli/window.h"
#include "record/kept.h"
#include "toolchain/build.h"
#include "toolchain/toolkit.h"

#include <regex.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    ww_arena *arena;
    const ww_options *options;
    ww_settings settings;
    ww_backend backend;
    ww_reporting reporting;
    double time_limit_seconds, wall_ns;
    ww_bare_facts bare;
    const char *folder, *program;
    ww_words arguments; /* from the program's own name on */
} run;

static bool check_pattern(const char *pattern, ww_error *err) {
    regex_t compiled;
    int failure = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);
    if (!failure) {
        regfree(&compiled);
        return true;
    }
    char why[128];
    regerror(failure, &compiled, why, sizeof why);
    return ww_error_set(err, "--kernel `%s` is not a regular expression: %s", pattern, why);
}

static bool read_settings(run *self, ww_error *err) {
    const ww_options *options = self->options;
    ww_settings *settings = &self->settings;
    ww_error ignored;
    const char *toolkit = ww_toolkit_find(self->arena, &ignored);
    *settings = (ww_settings){
        .kernel_pattern = options->values[WW_OPTION_KERNEL],
        .ptxas_path = toolkit ? ww_arena_printf(self->arena, "%s/bin/ptxas", toolkit) : NULL,
        .no_checks = options->values[WW_OPTION_NO_CHECKS] != NULL,
        .no_fast_paths = options->values[WW_OPTION_NO_FAST_PATHS] != NULL,
        .no_analysis = options->command == WW_COMMAND_EXEC,
    };
    return ww_option_modelled_gpu(self->arena, options, &settings->gpu, err) &&
           ww_window_read(options, settings, &self->time_limit_seconds, err) &&
           ww_option_count(options, WW_OPTION_THREADS, 1, WW_MAX_WORKERS, &settings->thread_count,
                           err) &&
           ww_option_count(options, WW_OPTION_DEVICES, 1, WW_MAX_DEVICES, &settings->device_count,
                           err) &&
           (!settings->kernel_pattern || check_pattern(settings->kernel_pattern, err));
}

static void announce(const char *message) {
    ww_say("note", message);
}

static bool build_program(run *self, ww_error *err) {
    ww_build_request request = {.inputs = self->options->inputs,
                                .flags = self->options->compiler_flags,
                                .gpu = self->settings.gpu ?: self->backend.gpu_like,
                                .on_gpu = self->backend.on_gpu,
                                .folder = self->folder,
                                .announce = announce,
                                .launch = self->options->values[WW_OPTION_LAUNCH],
                                .may_lack_main = !self->settings.no_analysis,
                                .may_reuse = true};
    ww_build build;
    ww_keeper_if_interrupted(
        ww_arena_printf(self->arena, "interrupted while building %s", request.inputs.items[0]));
    bool built = ww_build_program(self->arena, &request, &build, err);
    ww_keeper_if_interrupted("interrupted");
    if (build.output)
        ww_relay(build.output);
    for (size_t i = 0; i < build.notes.count; i++)
        ww_say("note", build.notes.items[i]);
    /* Kept records need the program's file for their host lines. */
    bool is_kept = self->options->values[WW_OPTION_RECORD_DIR] && build.kept_program;
    self->program = is_kept ? build.kept_program : build.program;
    self->bare.is_driven = request.launch != NULL;
    if (!self->backend.on_gpu)
        self->settings.gpu = build.gpu;
    WW_PUSH(self->arena, &self->arguments, build.program);
    return built && (!build.lacks_main ||
                     ww_bare_describe(self->arena, request.inputs, &build, &self->bare, err));
}

/* As a shell would, and then in this folder. */
static bool find_program(run *self, ww_error *err) {
    const ww_options *options = self->options;
    if (!options->words.count)
        return ww_error_set(err, "give a source file or a program: warpwise %s app.cu",
                            options->command_name);
    const char *name = options->words.items[0];
    if (options->values[WW_OPTION_LAUNCH])
        return ww_error_set(err, "--launch needs the kernel's source file, and `%s` is none", name);
    if (options->compiler_flags.count)
        return ww_error_set(err, "%s is for the compiler, but `%s` is not a source file",
                            options->compiler_flags.items[0], name);
    self->program = ww_process_find(self->arena, name);
    if (!self->program && !strchr(name, '/'))
        self->program = ww_process_find(self->arena, ww_arena_printf(self->arena, "./%s", name));
    if (self->program)
        return true;
    if (access(name, F_OK) == 0)
        return ww_error_set(err, "%s is neither a program nor a .cu, .cpp or .c file", name);
    return ww_error_set(err, "cannot run %s: no such %s", name,
                        strchr(name, '/') ? "file" : "file or command");
}

static bool make_record_folder(run *self, ww_error *err) {
    const char *kept = self->options->values[WW_OPTION_RECORD_DIR];
    if (kept && !*kept)
        return ww_error_set(err, "--record-dir needs the name of a folder");
    self->settings.record_folder = kept ? ww_kept_begin(self->arena, kept, err)
                                        : ww_arena_printf(self->arena, "%s/records", self->folder);
    return self->settings.record_folder && ww_folder_make(self->settings.record_folder, err);
}

static bool run_program(run *self, ww_child_end *end, ww_error *err) {
    for (size_t i = 0; i < self->options->words.count; i++)
        WW_PUSH(self->arena, &self->arguments, self->options->words.items[i]);
    WW_PUSH(self->arena, &self->arguments, NULL);
    if (self->time_limit_seconds)
        self->settings.deadline =
            ww_arena_printf(self->arena, "%.3f", ww_calendar_seconds() + self->time_limit_seconds);
    ww_child child = {self->program, self->arguments.items,
                      self->backend.on_gpu
                          ? ww_gpu_environment(self->arena, &self->settings, err)
                          : ww_guest_environment(self->arena, &self->settings, self->folder, err),
                      self->time_limit_seconds, self->settings.record_folder};
    if (!child.environment || !ww_child_run(self->arena, &child, end, err))
        return false;
    if (end->strays)
        ww_say("note", ww_arena_printf(
                           self->arena, "stopped %s, which the program left running%s", end->strays,
                           end->strays_used_cuda
                               ? "; wait for it in the program, or give it longer with --time-limit"
                               : ""));
    return true;
}

static bool run_with_progress(run *self, ww_child_end *end, ww_error *err) {
    const char *path = ww_arena_printf(self->arena, "%s/progress", self->folder);
    ww_progress *progress =
        self->settings.no_analysis
            ? NULL
            : ww_progress_create(self->arena, path,
                                 ww_history_previous_seconds(self->arena, self->options));
    self->settings.progress_path = progress ? path : NULL;
    uint64_t start_ns = ww_clock_ns();
    bool ran = run_program(self, end, err);
    self->wall_ns = (double)(ww_clock_ns() - start_ns);
    ww_progress_destroy(progress);
    return ran;
}

static const char *where_stopped(ww_child_end end) {
    if (end.was_late)
        return "--time-limit";
    return end.strays_used_cuda && !end.exit_status && !end.interruption
               ? "the end of its first process"
               : NULL;
}

static bool report_run(run *self, ww_child_end end, int *status, ww_error *err) {
    ww_run_facts facts = {
        .record_directory = self->settings.record_folder,
        .gpu = self->settings.gpu ?: self->backend.gpu_like ?: ww_gpu_default(NULL, 0),
.on_gpu = self->backend.on_gpu,
        .exit_status = end.exit_status,
        .signal = end.signal,
.cut_short = where_stopped(end),
.window = {self->settings.range, self->settings.launch_skip},
        .bare = self->bare,
.interruption = end.interruption,
.wall_ns = self->wall_ns,
.fewer_checks = self->settings.no_checks,
.only_executed = self->settings.no_analysis,
    };
    ww_report *report;
    return ww_report_build(self->arena, &facts, &report, err) &&
           ww_reporting_finish_run(&self->reporting, report, status, err);
}

/* A job of a thousand ranks should not print a thousand reports. */
static bool wants_report(const run *self) {
    return !self->options->values[WW_OPTION_RECORD_DIR] || ww_own_rank() < 0 ||
           self->bare.is_bare || ww_reporting_was_asked_for(&self->reporting);
}

static bool keep_records(const run *self, ww_child_end end, ww_error *err) {
    const char *folder = self->options->values[WW_OPTION_RECORD_DIR];
    ww_record_process ending = {.has_ended = true,
                                .was_late = end.was_late,
                                .exit_status = end.exit_status,
                                .signal = end.signal};
    size_t count;
    if (!ww_kept_end(self->arena, self->settings.record_folder, &ending, &count, err))
        return false;
    if (count && ww_own_rank() <= 0)
        ww_say("note",
               ww_arena_printf(self->arena, "`warpwise report %s` merges the records", folder));
    else if (!count && !wants_report(self))
        ww_say("note", "this rank made no CUDA call that warpwise could see, and left no record");
    return true;
}

static bool run_and_report(run *self, int *status, ww_error *err) {
    ww_child_end end = {0};
    ww_error why;
    bool ready = self->options->inputs.count ? build_program(self, err) : find_program(self, err);
    /* From here on, whatever has run is reported. */
    ww_signals_hold();
    if (!ready || !make_record_folder(self, err))
        return false;
    bool done = self->bare.is_bare || run_with_progress(self, &end, err);
    /* A rank that fails would make its launcher end the others, so a limit is no failure. */
    bool was_stopped = end.was_late || (end.signal == SIGTERM &&
                                        (self->settings.launch_limit || self->settings.deadline));
    if (done && wants_report(self))
        done = report_run(self, end, status, err);
    else if ((end.exit_status || end.signal) && !was_stopped && !self->settings.quick)
        *status = WW_STATUS_PROGRAM_FAILED;
    if (self->options->values[WW_OPTION_RECORD_DIR] && !keep_records(self, end, &why))
        return done && ww_error_set(err, "%s", why.message);
    return done;
}

bool ww_command_run(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    run self = {.arena = arena, .options = options};
    if (!ww_reporting_create(arena, options, &self.reporting, err) || !read_settings(&self, err) ||
        !ww_backend_choose(arena, options, &self.settings, &self.backend, err))
        return false;
    if (self.settings.quick && self.backend.on_gpu)
        ww_say("note", "--quick is for the emulator; on the GPU the whole program runs, and its "
                       "counts are always sampled");
    ww_scratch scratch;
    bool done = ww_scratch_create(arena, WW_SCRATCH_TEMPORARY, &scratch, err);
    self.folder = scratch.path;
    done = done && run_and_report(&self, status, err);
    ww_scratch_destroy(&scratch);
    ww_reporting_destroy(&self.reporting);
    return done;
}

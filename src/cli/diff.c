/* `warpwise diff`: what changed between two reports, and the gate on that. The old one is the
 * baseline of the new. */
#include "report/diff.h"
#include "cli/commands.h"
#include "cli/history.h"
#include "cli/output.h"
#include "cli/reporting.h"
#include "report/match.h"
#include "rules/wording.h"

#include <math.h>
#include <string.h>

typedef struct {
    ww_reporting reporting;
    double most_percent; /* slower; infinite when there is no such gate */
    json_object *earlier, *later, *diff;
} comparison;

static bool read_percentage(comparison *self, ww_error *err) {
    const char *text = self->reporting.options->values[WW_OPTION_FAIL_ON_SLOWDOWN];
    self->most_percent = INFINITY;
    if (!text)
        return true;
    const char *number =
        ww_arena_strndup(self->reporting.arena, text, strlen(text) - ww_ends_with(text, "%"));
    return (ww_parse_decimal(number, &self->most_percent) && self->most_percent >= 0) ||
           ww_error_set(err, "--fail-on-slowdown takes a percentage, such as 5, not `%s`", text);
}

/* The operand, or else the kept run that `otherwise` finds. */
static json_object *open_report(const comparison *self, size_t operand,
                                const char *(*otherwise)(ww_arena *, ww_error *), ww_error *err) {
    const ww_words *words = &self->reporting.options->words;
    const char *path =
        operand < words->count ? words->items[operand] : otherwise(self->reporting.arena, err);
    return path ? ww_doc_read(path, err) : NULL;
}

static bool write_diff(const comparison *self, ww_error *err) {
    const char *const *values = self->reporting.options->values;
    ww_text text = {0};
    bool written = ww_reporting_print(&self->reporting, ww_write_diff_text, self->diff, err);
    if (values[WW_OPTION_JSON]) {
        ww_doc_write(self->diff, &text);
        written &= ww_output_write(values[WW_OPTION_JSON], &text, err);
    }
    if (values[WW_OPTION_MARKDOWN]) {
        ww_write_diff_markdown(self->diff, &text);
        written &= ww_output_write(values[WW_OPTION_MARKDOWN], &text, err);
    }
    return written;
}

static ww_status refuse(ww_status status, const char *why) {
    ww_say("error", why);
    return status;
}

static ww_status judge_speed(const comparison *self) {
    ww_arena *arena = self->reporting.arena;
    if (!ww_doc_get(self->diff, "source"))
        return refuse(WW_STATUS_COULD_NOT_WORK,
                      ww_arena_printf(arena, "--fail-on-slowdown cannot pass: %s",
                                      ww_doc_text(self->diff, "why_not_comparable")));
    if (!ww_doc_flag(self->diff, "old.whole") && !self->reporting.gate.allow_incomplete)
        return refuse(WW_STATUS_COULD_NOT_WORK,
                      "the old run failed or was cut short, so --fail-on-slowdown cannot pass; "
                      "--allow-incomplete lets it");
    json_object *slowest = ww_diff_slowdown(self->diff, self->most_percent);
    if (!slowest)
        return WW_STATUS_FINE;
    const char *name = ww_doc_text(slowest, "name");
    return refuse(WW_STATUS_FINDING,
                  ww_arena_printf(arena, "%s is %.1f%% slower (%s); --fail-on-slowdown allows %g%%",
                                  *name ? ww_short_name(arena, name) : "the total of all kernels",
                                  ww_percent_slower(slowest), ww_doc_text(self->diff, "source"),
                                  self->most_percent));
}

static ww_status judge(const comparison *self) {
    ww_gate gate = self->reporting.gate;
    ww_mark_baseline(self->later, self->earlier);
    if (!gate.requested)
        return ww_gate_is_failed(self->later, gate.fail_on) ? WW_STATUS_FINDING : WW_STATUS_FINE;
    const char *why = NULL;
    ww_status status = ww_gate_status(self->later, gate, &why);
    if (status > WW_STATUS_FINDING)
        return refuse(status, why ?: "the new run failed, so the gate cannot pass");
    ww_status speed = isfinite(self->most_percent) ? judge_speed(self) : WW_STATUS_FINE;
    return status ?: speed;
}

bool ww_command_diff(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    comparison self = {0};
    bool done = ww_reporting_create(arena, options, &self.reporting, err) &&
                read_percentage(&self, err) &&
                (self.earlier = open_report(&self, 0, ww_history_before_last, err)) &&
                (self.later = open_report(&self, 1, ww_history_last, err));
    if (done) {
        self.diff = ww_diff_of(self.earlier, self.later);
        done = write_diff(&self, err);
        *status = (int)judge(&self);
    }
    json_object_put(self.diff);
    json_object_put(self.earlier);
    json_object_put(self.later);
    ww_reporting_destroy(&self.reporting);
    return done;
}

/* `warpwise report`: the last run or a saved report again, or the records of a folder. */
#include "base/file.h"
#include "cli/commands.h"
#include "cli/history.h"
#include "cli/reporting.h"

static json_object *open_report(const ww_reporting *reporting, ww_error *err) {
    const ww_words *words = &reporting->options->words;
    const char *path = words->count ? words->items[0] : ww_history_last(reporting->arena, err);
    if (!path || !ww_folder_exists(path))
        return path ? ww_doc_read(path, err) : NULL;
    ww_run_facts facts = {.record_directory = path, .is_kept = true};
    ww_report *report;
    return ww_report_build(reporting->arena, &facts, &report, err) ? ww_report_document(report)
                                                                   : NULL;
}

bool ww_command_report(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    ww_reporting reporting;
    if (!ww_reporting_create(arena, options, &reporting, err))
        return false;
    json_object *document = open_report(&reporting, err);
    bool done = document && ww_reporting_show(&reporting, document, status, err);
    json_object_put(document);
    ww_reporting_destroy(&reporting);
    return done;
}

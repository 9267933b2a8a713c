/* A report on records that were kept. No command is there to say how the program ended, so the
 * records do; and its files may have gone or changed since, and with them the host's lines. */
#include "report/contents.h"

#include "base/map.h"
#include "rules/wording.h"

#include <string.h>
#include <sys/stat.h>

enum { CLOCK_SKEW_SECONDS = 2 };

static void take_endings(ww_report *report) {
    ww_run_facts *facts = &report->facts;
    size_t unended = 0, repeated = 0, ranks = 0;
    int32_t last_rank = -1;
    for (size_t i = 0; i < report->run.processes.count; i++) {
        const ww_run_process *process = &report->run.processes.items[i];
        const ww_record_process *is = process->record.process;
        unended += !is->has_ended;
        repeated += is->rank >= 0 && is->rank == last_rank;
        ranks += is->rank >= 0 && is->rank != last_rank;
        last_rank = is->rank;
        facts->cut_short = is->was_late ? "--time-limit" : facts->cut_short;
        if (!facts->exit_status && !facts->signal) {
            facts->exit_status = (uint8_t)is->exit_status;
            facts->signal = (int)(is->signal & INT8_MAX);
        }
    }
    if (unended)
        ww_notice_add(
            report, WW_NOTICE_CUT_SHORT,
            WW_SAY(report,
                   "%s had not ended when %s written last: still running, or killed with warpwise",
                   ww_say_count(report->arena, unended, "program"),
                   unended == 1 ? "its record was" : "their records were"));
    if (repeated)
        ww_notice_add(
            report, WW_NOTICE_REMARK,
            "some ranks have several records; if the folder holds more than one run, they are "
            "summed");
    if ((int64_t)ranks <= last_rank)
        ww_notice_add(report, WW_NOTICE_NOT_ANALYSED,
                      WW_SAY(report, "%s below %d, which left no record",
                             ww_say_count(report->arena, last_rank + 1 - ranks, "rank"),
                             last_rank));
}

/* The lines of a file that has been built again would be wrong, so its frames lose their module. */
static void check_program(ww_report *report, const ww_record *record, ww_map *known) {
    const char *program = record->process->program;
    if (!program)
        return;
    struct stat *status = ww_map_get(known, program, strlen(program));
    bool is_first = !status;
    if (is_first) {
        ww_map_put(report->arena, known, program, strlen(program),
                   status = WW_NEW(report->arena, struct stat, 1));
        (void)stat(program, status);
    }
    if (status->st_mode && (uint64_t)status->st_mtim.tv_sec <=
                               record->process->start_ns / 1000000000 + CLOCK_SKEW_SECONDS)
        return;
    if (is_first)
        ww_notice_add(report, WW_NOTICE_REMARK,
                      WW_SAY(report, "the host's lines need the program as it ran, and %s %s",
                             program, status->st_mode ? "has changed since" : "is not here"));
    report->lacks_program = true;
    for (size_t i = 0; i < record->entries[WW_ENTRY_FRAME].count; i++) {
        ww_record_frame *frames = (ww_record_frame *)record->entries[WW_ENTRY_FRAME].items[i];
        for (uint32_t k = 0; k < ww_record_length(frames); k++)
            frames[k].module = frames[k].module == program ? "" : frames[k].module;
    }
}

bool ww_report_take_kept(ww_report *report, ww_error *err) {
    const ww_run *run = &report->run;
    const char *folder = report->facts.record_directory;
    ww_map programs = {0};
    if (!run->processes.count && run->losses.count)
        return ww_error_set(err,
                            "nothing in %s can be read: %s. Records are read only by the release "
                            "that wrote them; `--json` saves a report for good",
                            folder, run->losses.items[0]);
    if (!run->processes.count)
        return ww_error_set(err, "%s has no records; `warpwise run --record-dir` leaves them",
                            folder);
    take_endings(report);
    for (size_t i = 0; i < run->processes.count; i++)
        check_program(report, &run->processes.items[i].record, &programs);
    return true;
}

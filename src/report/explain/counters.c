/* Our counters, and what Nsight Compute and nvprof call them; any of the names finds the rest. */
#include "base/vec.h"
#include "report/explain/topics.h"

#include <string.h>

static const struct {
    const char *name, *meaning;
} COUNTERS[] = {
#define WW_COUNTER(id, name, meaning) {name, meaning},
#include "record/counters.def"
#undef WW_COUNTER
};

typedef struct {
    const char *ours, *ncu, *nvprof, *remark;
} metric;

static const metric METRICS[] = {
#define WW_METRIC(ours, ncu, nvprof, remark) {ours, ncu, nvprof, remark},
#include "report/explain/metrics.def"
#undef WW_METRIC
};

static const char *meaning_of(const char *name) {
    for (size_t i = 0; i < WW_COUNT_OF(COUNTERS); i++)
        if (strcmp(name, COUNTERS[i].name) == 0)
            return COUNTERS[i].meaning;
    return NULL;
}

static bool has_metric(const char *name) {
    for (size_t i = 0; i < WW_COUNT_OF(METRICS); i++)
        if (strcmp(name, METRICS[i].ours) == 0)
            return true;
    return false;
}

static void put_names(ww_text *out, const char *tool, const char *names) {
    for (size_t length; *names; names += length + strspn(names + length, ", "), tool = "") {
        length = strcspn(names, ",");
        ww_text_printf(out, "  %-7s %.*s\n", tool, (int)length, names);
    }
}

static void put_profilers(ww_text *out, const metric *it) {
    put_names(out, "ncu:", it->ncu);
    put_names(out, "nvprof:", it->nvprof);
}

static void put_metric(ww_text *out, const metric *it) {
    const char *meaning = meaning_of(it->ours);
    ww_text_printf(out, "%s\n\n", it->ours);
    if (meaning)
        ww_put_paragraph(out, "Counts:", meaning, WW_TERMINAL_COLUMNS);
    if (it->remark)
        ww_put_paragraph(out, "", it->remark, WW_TERMINAL_COLUMNS);
    put_profilers(out, it);
    ww_text_printf(out, "%s", *it->ncu || *it->nvprof ? "\n" : "");
}

void ww_answer_counters(ww_question *question) {
    for (const metric *it = METRICS; it < METRICS + WW_COUNT_OF(METRICS); it++)
        if (ww_question_names(question, it->ours) || ww_question_names(question, it->ncu) ||
            ww_question_names(question, it->nvprof))
            put_metric(question->out, it);
    for (size_t i = 0; i < WW_COUNT_OF(COUNTERS); i++)
        if (!has_metric(COUNTERS[i].name) && ww_question_names(question, COUNTERS[i].name))
            put_metric(question->out, &(metric){COUNTERS[i].name, "", "",
                                                "NVIDIA's profilers have no such counter."});
}

void ww_list_counters(ww_text *out) {
    for (size_t i = 0; i < WW_COUNT_OF(METRICS); i++) {
        ww_text_printf(out, "%s\n", METRICS[i].ours);
        put_profilers(out, &METRICS[i]);
    }
    for (size_t i = 0; i < WW_COUNT_OF(COUNTERS); i++)
        if (!has_metric(COUNTERS[i].name))
            ww_text_printf(out, "%s\n", COUNTERS[i].name);
}

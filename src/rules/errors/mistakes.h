/* What the rules about the host's calls share. */
#pragma once

#include "rules/rules.h"

/* How a rule tells of one kind of mistake. */
typedef struct {
    ww_mistake_kind kind;
    ww_severity severity;
    const char *cause, *help;
} ww_mistake_words;

/* All the mistakes of one cause on one line, from every stack and process. */
typedef struct {
    const ww_record_mistake *first;
    uint64_t count, size_bytes;
    WW_VEC(const ww_record_mistake *) parts;
} ww_mistake_total;

/* Is given a finding that is filled in already. Returns whether it stands. */
typedef bool ww_mistake_judge(ww_check *check, ww_finding *finding, const ww_mistake_total *total);

/* One finding for each line with mistakes of a kind in `words`. `judge` may be NULL. */
void ww_report_mistakes(ww_check *check, const ww_mistake_words *words, size_t word_count,
                        ww_mistake_judge *judge);

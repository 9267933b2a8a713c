/* The record keeps mistakes by stack, and many stacks end on one line, which is one finding. Each
 * is judged by itself first, so that a mere suspect is not counted in. */
#include "rules/errors/mistakes.h"

#include "rules/wording.h"

typedef struct {
    const ww_mistake_words *words;
    ww_mistake_total total; /* a count of 0 once it is added to another */
    ww_location at;
} candidate;

typedef WW_VEC(candidate) candidates;

static void add_part(ww_check *check, ww_mistake_total *total, const ww_record_mistake *mistake) {
    total->count += mistake->count - mistake->withdrawn;
    total->size_bytes += mistake->size_bytes;
    WW_PUSH(check->arena, &total->parts, mistake);
}

static candidates gather(ww_check *check, const ww_mistake_words *words, size_t word_count) {
    candidates found = {0};
    for (size_t k = 0; k < word_count; k++)
        for (size_t i = 0; i < check->run->mistakes.count; i++) {
            const ww_record_mistake *mistake = check->run->mistakes.items[i];
            if (mistake->kind != words[k].kind)
                continue;
            candidate one = {&words[k],
                             {.first = mistake},
                             mistake->origin
                                 ? ww_locate(check->sources, ww_call_at(mistake->origin))
                                 : ww_location_of(mistake->place)};
            add_part(check, &one.total, mistake);
            WW_PUSH(check->arena, &found, one);
        }
    return found;
}

/* For a program without lines, where one mistake may still be made by several processes. */
static bool is_same_call(const ww_record_mistake *a, const ww_record_mistake *b) {
    uint32_t depth = ww_record_length(a->origin);
    bool same = a->kind == b->kind && depth == ww_record_length(b->origin);
    for (uint32_t i = 0; same && i < depth; i++)
        same = a->origin[i].address == b->origin[i].address;
    return same;
}

static bool is_same(const candidate *a, const candidate *b) {
    return a->words->cause == b->words->cause && ww_same_line(a->at, b->at) &&
           (a->at.file || is_same_call(a->total.first, b->total.first));
}

static void relate(ww_check *check, ww_finding *finding, const ww_record_mistake *mistake) {

    ww_finding_relate(check, finding, ww_location_of(mistake->place), "its access");
    ww_finding_relate(check, finding, ww_call_at(mistake->other), "the other work");
    ww_finding_relate(check, finding, ww_location_of(mistake->other_place), "the other access");
    ww_finding_relate_buffer(check, finding, &mistake->buffer);
}

static bool report(ww_check *check, const candidate *one, ww_mistake_judge *judge) {
    ww_finding *finding = ww_finding_add(check, NULL, one->at);
    for (size_t i = 0; i < one->total.parts.count; i++)
        ww_finding_relate(check, finding,
                          ww_helper_caller(check->sources, one->total.parts.items[i]->origin),
                          "called from here");
    finding->severity = one->words->severity;
    finding->cause = one->words->cause;
    finding->help = one->words->help;
    finding->message = one->total.first->message;
    if (one->total.count > 1)
        finding->evidence =
            WW_SAY(check, "counted: %s", ww_say_count(check->arena, one->total.count, "time"));
    relate(check, finding, one->total.first);
    if (!judge || judge(check, finding, &one->total))
        return true;
    check->findings.count--;
    return false;
}

void ww_report_mistakes(ww_check *check, const ww_mistake_words *words, size_t word_count,
                        ww_mistake_judge *judge) {
    candidates found = gather(check, words, word_count);
    size_t standing = 0;
    for (size_t i = 0; i < found.count; i++)
        if (report(check, &found.items[i], judge)) {
            check->findings.count--;
            found.items[standing++] = found.items[i];
        }
    found.count = standing;

    for (candidate *one = found.items; one < found.items + found.count; one++) {
        if (!one->total.count)
            continue;
        for (candidate *later = one + 1; later < found.items + found.count; later++)
            if (later->total.count && is_same(one, later)) {
                add_part(check, &one->total, later->total.first);
                later->total.count = 0;
            }
        report(check, one, judge);
    }
}

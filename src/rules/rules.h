/* Rules turn a run into findings. Each is one file that holds its name, its explanation and its
 * check. A rule decides what to say; how that looks is for the writers. */
#pragma once

#include "hardware/gpu.h"
#include "model/timeline.h"
#include "record/run.h"
#include "rules/source/host_lines.h"

typedef struct ww_rule ww_rule;

typedef enum { WW_SEVERITY_ERROR, WW_SEVERITY_WARNING, WW_SEVERITY_NOTE } ww_severity;

typedef struct {
    ww_location at;
    const char *label; /* "allocated here" */
} ww_related;

/* Time now, over time after the fix: the kernel's, or for a host rule the run's. 0 is unknown. */
typedef struct {
    double now;
    double at_scale;    /* with the same work for each block, on a grid that fills the GPU */
    double on_consumer; /* at scale on a consumer GPU */
    double saved_ns;    /* of this run */
    bool test_sized;    /* the launch is so short that the gain at scale is the one to go by */
} ww_gain;

typedef struct {
    const ww_rule *rule;
    ww_severity severity;
    const ww_run_kernel *kernel; /* NULL for host code */
    ww_location at;
    const char *message, *help;
    const char *cause;    /* one of the rule's few kinds of cause, such as "gather"; may be NULL */
    const char *label;    /* what to say under the source; may be NULL */
    const char *evidence; /* the figures, beginning with where they come from; may be NULL */
    WW_VEC(ww_related) related;
    ww_map related_lines;
    size_t line_count;              /* that have its cause, with its own */
    const ww_record_access *access; /* whose sample warp shows the trouble; may be NULL */
    ww_gain gain;
    /* What ranks it: sectors, wavefronts or warp instructions, any of which occupies a part of an
     * SM for about a cycle. The unit is NULL when the waste was not counted. */
    uint64_t waste;
    const char *waste_unit;
} ww_finding;

typedef WW_VEC(ww_finding *) ww_findings;

/* What a rule is given. */
typedef struct {
    ww_arena *arena;
    const ww_run *run;
    const ww_gpu *gpu; /* NULL when its description cannot be loaded */
    ww_timelines timelines;
    ww_sources *sources;
    struct ww_gains *gains; /* what gain.c remembers */
    struct ww_hosts *hosts; /* and host.c */
    ww_map outlines, trips; /* and outline.c and trips.c */
    const ww_rule *rule;
    ww_findings findings;
    ww_map kernel_findings; /* the same, by their kernel */
} ww_check;

struct ww_rule {
    const char *name;
    bool finds_errors; /* else it is about speed */
    bool only_warns;
    /* Paragraphs, on one line each, in which `code` stands between backquotes. */
    const char *summary, *why, *fix, *when;
    const char *before, *after; /* code */
    /* Either may be NULL. A speed rule is not shown kernels that failed or were built with -G. */
    void (*check_kernel)(ww_check *check, const ww_run_kernel *kernel);
    void (*check_run)(ww_check *check);
};

#define WW_RULE(id) extern const ww_rule ww_rule_##id;
#include "rules/rules.def"
#undef WW_RULE

/* NULL past the last. */
const ww_rule *ww_rule_at(size_t index);
/* NULL when there is none. */
const ww_rule *ww_rule_named(const char *name);
const char *ww_severity_name(ww_severity severity);

/* Errors first, then by the time saved. The fields of `check` up to `sources` are given. */
ww_findings ww_rules_check(ww_check check);

/* findings.c, for the rules */

/* A new finding of the present rule, for it to fill in. */
ww_finding *ww_finding_add(ww_check *check, const ww_run_kernel *kernel, ww_location at);
ww_finding *ww_finding_add_at_call(ww_check *check, const ww_record_frame *origin);
/* Those about a kernel so far. */
ww_findings ww_findings_of(const ww_check *check, const ww_run_kernel *kernel);
/* Does nothing for an unknown place, or a line that the finding names already. */
void ww_finding_relate(ww_check *check, ww_finding *finding, ww_location at, const char *label);
/* The same for another line that has the finding's cause. */
void ww_finding_join(ww_check *check, ww_finding *finding, ww_location at, const char *label);
/* Relates the host's lines that allocated and freed it. */
void ww_finding_relate_buffer(ww_check *check, ww_finding *finding, const ww_record_buffer *buffer);
/* Relates the user's calls that `place` was inlined through. */
void ww_finding_relate_callers(ww_check *check, ww_finding *finding, const ww_record_place *place);

/* The kernel's own line, underlining its name. */
ww_location ww_kernel_location(ww_check *check, const ww_run_kernel *kernel);
/* False for the kernels of CUB and Thrust, whose shape and resources are not the user's choice. */
bool ww_kernel_is_users(const ww_run_kernel *kernel);
/* False where the user could not act on advice: in a library, with none of their lines around. */
bool ww_instruction_is_users(const ww_run_kernel *kernel, uint32_t instruction);

/* Formats text in the arena of a check, a report or a view. */
#define WW_SAY(owner, ...) ww_arena_printf((owner)->arena, __VA_ARGS__)

/* "`name`", or `otherwise` when it is NULL. */
static inline const char *ww_say_name(ww_check *check, const char *name, const char *otherwise) {
    return name ? WW_SAY(check, "`%s`", name) : otherwise;
}

static inline ww_location ww_instruction_location(const ww_run_kernel *kernel, uint32_t index) {
    return ww_location_of(kernel->instructions[index].place);
}

static inline uint64_t ww_warp_instructions(const ww_run_kernel *kernel) {
    return kernel->counters.of[WW_COUNTER_PTX_WARP_INSTRUCTIONS];
}

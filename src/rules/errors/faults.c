/* However many threads, unrolled instructions and lines fault for one cause, it is one finding, on
 * the first of the lines. A fault with none of the user's lines around it is placed on the launch.
 */
#include "rules/errors/faults.h"

#include "base/demangle.h"
#include "rules/wording.h"

#include <string.h>

const char *ww_say_buffer(ww_check *check, const ww_record_fault *fault, const char *array) {
    const ww_record_buffer *buffer = &fault->nearest;
    const char *size = ww_say_count(check->arena, buffer->size_bytes, "byte");
    if (!buffer->kind)
        return array ? array : WW_SAY(check, "%s memory", ww_space_word(fault->space));
    if (fault->space == WW_RECORD_LOCAL)
        return WW_SAY(check, "the thread's local memory of %s", size);
    if (buffer->name)
        array = WW_SAY(check, "`%s`", ww_demangle_variable(check->arena, buffer->name));
    return array ? WW_SAY(check, "%s, a %s of %s", array, buffer->kind, size)
                 : WW_SAY(check, "a %s of %s", buffer->kind, size);
}

const char *ww_say_thread(ww_check *check, ww_record_extent thread, ww_record_extent block) {
    return WW_SAY(check, "thread (%u,%u,%u) of block (%u,%u,%u)", thread.x, thread.y, thread.z,
                  block.x, block.y, block.z);
}

void ww_relate_buffer(ww_check *check, ww_finding *finding, const ww_record_fault *fault) {
    ww_record_buffer buffer = fault->nearest;
    buffer.freed_by = buffer.freed ? buffer.freed_by : NULL; /* a stream may free it later */
    ww_finding_relate_buffer(check, finding, &buffer);
    if (fault->space != WW_RECORD_SHARED || !buffer.name)
        return;
    const char *name = ww_demangle_variable(check->arena, buffer.name);
    ww_finding_relate(check, finding, ww_source_shared_array(check->sources, finding->at, name).at,
                      "declared here");
}

void ww_relate_other(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                     const char *label) {
    if (fault->other.instruction == WW_RECORD_NO_INSTRUCTION)
        return;
    const ww_record_place *place = finding->kernel->instructions[fault->other.instruction].place;
    ww_finding_relate(check, finding, ww_location_of(place), label);
}

/* What a fault's `thread_count` counts. */
static const char *noun_of(ww_record_cause cause) {
    if (cause == WW_RECORD_NOT_FINITE || cause == WW_RECORD_STALLED_SUM)
        return "such result";
    if (cause == WW_RECORD_UNINITIALIZED)
        return "use";
    return cause >= WW_RECORD_BARRIER_SPLIT ? "such arrival" : "bad access";
}

void ww_relate_launch(ww_check *check, ww_finding *finding, const ww_record_place *place,
                      const ww_record_frame *origin) {
    ww_finding_relate_callers(check, finding, place);
    if (place && !ww_user_place(place)) {
        finding->at.origin = origin;
        finding->at = ww_locate(check->sources, finding->at);
    } else {
        ww_finding_relate(check, finding, ww_call_at(origin), "launched here");
    }
}

static ww_location location_of(const ww_run_kernel *kernel, const ww_record_fault *fault) {
    return ww_instruction_location(kernel, fault->instruction);
}

ww_faults ww_faults_gather(ww_check *check, const ww_run_kernel *kernel, size_t first, bool *taken,
                           ww_fault_link *are_linked) {
    ww_faults linked = {0};
    taken[first] = true;
    WW_PUSH(check->arena, &linked, kernel->faults.items[first]);
    for (size_t i = 0; i < linked.count; i++)
        for (size_t k = first; k < kernel->faults.count; k++)
            if (!taken[k] && are_linked(kernel, linked.items[i], kernel->faults.items[k])) {
                taken[k] = true;
                WW_PUSH(check->arena, &linked, kernel->faults.items[k]);
            }
    return linked;
}

/* One wrong guard sends the same thread off the same end of several arrays. */
static bool share_a_guard(const ww_record_fault *a, const ww_record_fault *b) {
    return a->cause == WW_RECORD_OUT_OF_BOUNDS &&
           !memcmp(&a->thread, &b->thread, sizeof a->thread) &&
           !memcmp(&a->block, &b->block, sizeof a->block) &&
           (a->address < a->nearest.address) == (b->address < b->nearest.address);
}

static bool have_one_cause(const ww_run_kernel *kernel, const ww_record_fault *a,
                           const ww_record_fault *b) {
    bool is_about_buffer = a->cause == WW_RECORD_OUT_OF_BOUNDS || a->cause == WW_RECORD_FREED ||
                           a->cause == WW_RECORD_UNINITIALIZED;
    if (a->cause != b->cause)
        return false;
    return ww_same_line(location_of(kernel, a), location_of(kernel, b)) ||
           (is_about_buffer && a->space == b->space && a->wrap == b->wrap && a->nearest.kind &&
            b->nearest.kind && (a->nearest.address == b->nearest.address || share_a_guard(a, b)));
}

static const ww_record_fault *first_in_source(const ww_run_kernel *kernel, ww_faults faults) {
    const ww_record_fault *first = faults.items[0];
    for (size_t i = 1; i < faults.count; i++) {
        ww_location at = location_of(kernel, faults.items[i]), best = location_of(kernel, first);
        if (at.file && (!best.file || (!strcmp(at.file, best.file) && at.line < best.line)))
            first = faults.items[i];
    }
    return first;
}

static void report(ww_check *check, const ww_run_kernel *kernel, ww_faults faults,
                   ww_fault_describer *describe) {
    const ww_record_fault *fault = first_in_source(kernel, faults);
    ww_written_access written =
        ww_access_as_written(check, kernel, fault->instruction, fault->operation, &fault->nearest);
    ww_finding *finding = ww_finding_add(check, kernel, written.at);
    uint64_t accesses = 0;
    for (size_t i = 0; i < faults.count; i++) {
        accesses += faults.items[i]->thread_count;
        ww_finding_join(check, finding, location_of(kernel, faults.items[i]), "the same cause");
    }
    finding->evidence = WW_SAY(check, "counted: %s, the first%s by %s",
                               ww_say_count(check->arena, accesses, noun_of(fault->cause)),
                               finding->line_count > 1 ? " on this line" : "",
                               ww_say_thread(check, fault->thread, fault->block));
    describe(check, finding, fault, ww_say_name(check, written.name, NULL));
    ww_relate_launch(check, finding, kernel->instructions[fault->instruction].place, fault->origin);
}

/* A read that races with a write may simply have come first. */
static bool is_explained_by_race(const ww_run_kernel *kernel, const ww_record_fault *fault) {
    for (size_t i = 0; fault->cause == WW_RECORD_UNINITIALIZED && i < kernel->faults.count; i++) {
        const ww_record_fault *race = kernel->faults.items[i];
        if (race->cause == WW_RECORD_RACE && race->operation != race->other.operation &&
            race->nearest.address == fault->nearest.address &&
            !ww_same_line(location_of(kernel, race),
                          ww_instruction_location(kernel, race->other.instruction)) &&
            (race->instruction == fault->instruction ||
             race->other.instruction == fault->instruction))
            return true;
    }
    return false;
}

void ww_report_faults(ww_check *check, const ww_run_kernel *kernel, ww_record_cause cause,
                      ww_fault_describer *describe) {
    ww_record_fault *const *faults = kernel->faults.items;
    bool *told = WW_NEW(check->arena, bool, kernel->faults.count);
    for (size_t i = 0; i < kernel->faults.count; i++)
        told[i] = faults[i]->cause != cause || is_explained_by_race(kernel, faults[i]);
    for (size_t i = 0; i < kernel->faults.count; i++)
        if (!told[i])
            report(check, kernel, ww_faults_gather(check, kernel, i, told, have_one_cause),
                   describe);
}

bool ww_has_fault(const ww_run_kernel *kernel, ww_record_cause cause) {
    for (size_t i = 0; i < kernel->faults.count; i++)
        if (kernel->faults.items[i]->cause == cause)
            return true;
    return false;
}

static ww_record_cause failure_of(ww_record_cause fault) {
    return fault == WW_RECORD_FREED || fault == WW_RECORD_HOST_POINTER ? WW_RECORD_OUT_OF_BOUNDS
                                                                       : fault;
}

void ww_report_failures(ww_check *check, const ww_run_kernel *kernel, ww_record_cause cause,
                        const char *help) {
    for (size_t i = 0; i < kernel->faults.count; i++)
        if (failure_of(kernel->faults.items[i]->cause) == cause)
            return;
    for (size_t i = 0; i < kernel->failures.count; i++) {
        const ww_record_failure *failure = kernel->failures.items[i];
        if (failure->cause != cause)
            continue;
        ww_finding *finding = ww_finding_add(check, kernel,
                                             failure->place ? ww_location_of(failure->place)
                                                            : ww_kernel_location(check, kernel));
        finding->message = failure->message ? failure->message : "the launch failed here";
        finding->help = help;
        ww_relate_launch(check, finding, failure->place, failure->origin);
    }
}

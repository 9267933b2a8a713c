/* One missing barrier makes many pairs of instructions race. Pairs that share a line or a buffer
 * are taken to have one cause, and the first pair in the program tells it. */
#include "rules/errors/races.h"

#include "base/bits.h"
#include "rules/errors/faults.h"
#include "rules/wording.h"

#include <string.h>

typedef struct {
    const ww_run_kernel *kernel;
    ww_faults faults;
} cluster;

static bool involves(const ww_run_kernel *kernel, const ww_record_fault *fault,
                     uint32_t instruction) {
    ww_location line = ww_instruction_location(kernel, instruction);
    return line.file &&
           (ww_same_line(line, ww_instruction_location(kernel, fault->instruction)) ||
            ww_same_line(line, ww_instruction_location(kernel, fault->other.instruction)));
}

static bool is_race_in(const ww_record_fault *fault, ww_record_space space) {
    return (fault->cause == WW_RECORD_RACE || fault->cause == WW_RECORD_EQUAL_STORES) &&
           fault->space == space && fault->other.instruction != WW_RECORD_NO_INSTRUCTION;
}

static bool are_linked(const ww_run_kernel *kernel, const ww_record_fault *a,
                       const ww_record_fault *b) {
    return is_race_in(b, a->space) &&
           (a->nearest.address == b->nearest.address || involves(kernel, a, b->instruction) ||
            involves(kernel, a, b->other.instruction));
}

static bool goes_before(const ww_record_fault *a, const ww_record_fault *b) {
    if (a->cause != b->cause)
        return a->cause == WW_RECORD_RACE;
    return a->instruction != b->instruction ? a->instruction < b->instruction
                                            : a->other.instruction < b->other.instruction;
}

static const ww_record_fault *first_of(const cluster *c) {
    const ww_record_fault *first = c->faults.items[0];
    for (size_t i = 1; i < c->faults.count; i++)
        first = goes_before(c->faults.items[i], first) ? c->faults.items[i] : first;
    return first;
}

static bool crosses_blocks(const ww_record_fault *fault) {
    return memcmp(&fault->block, &fault->other.block, sizeof fault->block) != 0;
}

static bool stays_in_warps(const cluster *c) {
    for (size_t i = 0; i < c->faults.count; i++)
        if (c->faults.items[i]->value) /* the span of its threads */
            return false;
    return true;
}

/* A line reads and writes, and several threads make that write to one place. */
static bool loses_updates(const cluster *c, const ww_record_fault *fault) {
    if (fault->operation == fault->other.operation ||
        !ww_same_line(ww_instruction_location(c->kernel, fault->instruction),
                      ww_instruction_location(c->kernel, fault->other.instruction)))
        return false;
    for (size_t i = 0; i < c->faults.count; i++) {
        const ww_record_fault *each = c->faults.items[i];
        if (each->instruction == each->other.instruction &&
            involves(c->kernel, fault, each->instruction))
            return true;
    }
    return false;
}

static bool any_crosses_blocks(const cluster *c) {
    for (size_t i = 0; i < c->faults.count; i++)
        if (crosses_blocks(c->faults.items[i]))
            return true;
    return false;
}

static void advise(ww_finding *finding, const cluster *c, const ww_record_fault *fault) {
    bool overwrites = fault->operation == WW_RECORD_STORE;
    bool reads_beside_atomic = WW_MIN(fault->operation, fault->other.operation) == WW_RECORD_LOAD &&
                               WW_MAX(fault->operation, fault->other.operation) == WW_RECORD_ATOMIC;
    if (loses_updates(c, fault)) {
        finding->cause = "lost update";
        finding->help = "several threads update one element, and all but one update can be lost: "
                        "use an atomic such as `atomicAdd`, or give each thread its own element";
    } else if (fault->instruction == fault->other.instruction && overwrites) {
        finding->cause = "same element";
        finding->help = "give each thread an element of its own (does the index use `threadIdx` "
                        "and `blockIdx` in every dimension?), or let one thread write";
    } else if (fault->operation == WW_RECORD_ATOMIC && fault->other.operation == WW_RECORD_ATOMIC) {
        finding->cause = "narrow scope";
        finding->help = "an atomic of block scope is not atomic for other blocks: drop `_block`";
    } else if (any_crosses_blocks(c)) {
        finding->cause = "between blocks";
        finding->help =
            reads_beside_atomic
                ? "the read may come before or after the atomic: use the value that an atomic "
                  "returns, or read in a later kernel; if either value will do, as in a "
                  "relaxation, read through a `volatile` pointer"
                : "blocks run in any order, and `__syncthreads()` does not join them: write "
                  "to a second buffer, or split the kernel in two; if a flag or lock is "
                  "meant to order them, put `__threadfence()` before it is set or released";
    } else if (stays_in_warps(c)) {
        finding->cause = "within a warp";
        finding->help = "the lanes of a warp need not run in step, even with `volatile`: put "
                        "`__syncwarp()` between each read and write, or use `__shfl_down_sync`";
    } else {
        finding->cause = "missing barrier";
        finding->help =
            overwrites && fault->other.operation == WW_RECORD_LOAD
                ? "put `__syncthreads()` after the read and before this write, so that "
                  "every thread has read the old value; in a loop, at the end of the body"
                : "put `__syncthreads()` between the two, where every thread reaches it";
    }
}

static const char *say_pair(ww_check *check, const ww_record_fault *fault) {
    return WW_SAY(check, "%s %ss the element at byte %s, which %s %ss",
                  ww_say_thread(check, fault->thread, fault->block),
                  ww_operation_verb(fault->operation),
                  ww_say_number(check->arena, fault->address - fault->nearest.address),
                  ww_say_thread(check, fault->other.thread, fault->other.block),
                  ww_operation_verb(fault->other.operation));
}

static void describe(ww_check *check, ww_finding *finding, const cluster *c,
                     const ww_record_fault *fault, const char *buffer) {
    const char *other = crosses_blocks(fault) ? "block" : "thread";
    finding->evidence = WW_SAY(check, "observed: %s", say_pair(check, fault));
    if (fault->cause == WW_RECORD_EQUAL_STORES) {
        finding->severity = WW_SEVERITY_NOTE;
        finding->cause = "equal stores";
        finding->message =
            WW_SAY(check, "several %ss write the same value to one element of %s", other, buffer);
        finding->help = "this is harmless while the values are equal; one thread's write would do";
        return;
    }
    const char *verb = ww_operation_verb(fault->other.operation);
    finding->message = WW_SAY(check, "this %s races with another %s's %s of %s",
                              ww_operation_verb(fault->operation), other, verb, buffer);
    if (ww_same_line(finding->at, ww_instruction_location(c->kernel, fault->other.instruction)))
        finding->label = WW_SAY(check, "the other %s is on this line too", verb);
    advise(finding, c, fault);
}

/* Which pairs are seen between blocks depends on their order, so those lines are not counted. */
static void relate_rest(ww_check *check, ww_finding *finding, const cluster *c) {
    bool repeats = !any_crosses_blocks(c);
    for (size_t i = 0; i < c->faults.count; i++) {
        const ww_record_fault *each = c->faults.items[i];
        uint32_t sides[] = {each->instruction, each->other.instruction};
        for (size_t k = 0; each->cause == WW_RECORD_RACE && k < WW_COUNT_OF(sides); k++)
            (repeats ? ww_finding_join : ww_finding_relate)(
                check, finding, ww_instruction_location(c->kernel, sides[k]), "also races");
    }
}

static void report(ww_check *check, const cluster *c) {
    const ww_record_fault *fault = first_of(c);
    const ww_record_place *place = c->kernel->instructions[fault->instruction].place;
    if (fault->cause == WW_RECORD_EQUAL_STORES && place && ww_is_library_file(place->file))
        return;
    ww_written_access written = ww_access_as_written(check, c->kernel, fault->instruction,
                                                     fault->operation, &fault->nearest);
    ww_finding *finding = ww_finding_add(check, c->kernel, written.at);
    describe(check, finding, c, fault,
             ww_say_buffer(check, fault, ww_say_name(check, written.name, NULL)));
    ww_relate_other(
        check, finding, fault,
        WW_SAY(check, "the other %s is here", ww_operation_verb(fault->other.operation)));
    relate_rest(check, finding, c);
    ww_relate_buffer(check, finding, fault);
    ww_relate_launch(check, finding, place, fault->origin);
}

void ww_report_races(ww_check *check, const ww_run_kernel *kernel, ww_record_space space) {
    bool *taken = WW_NEW(check->arena, bool, kernel->faults.count);
    for (size_t i = 0; i < kernel->faults.count; i++) {
        const ww_record_fault *fault = kernel->faults.items[i];
        if (taken[i] || !is_race_in(fault, space))
            continue;
        cluster c = {kernel, ww_faults_gather(check, kernel, i, taken, are_linked)};
        report(check, &c);
    }
}

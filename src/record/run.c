/* Merges records. Each kind of entry has a key that says when two are the same thing; the first is
 * copied and later ones are added to it. A second map leads from an entry to what it was merged
 * into, for the entries that refer to it. */
#include "record/run.h"

#include "base/demangle.h"
#include "base/map.h"
#include "base/text.h"
#include "record/counters.h"
#include "record/kept.h"
#include "record/losses.h"
#include "record/samples.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LOGS = 16, LOGS_OF_A_PROGRAM = 4 };

typedef WW_VEC(const char *) paths;

typedef struct {
    ww_arena *arena;
    ww_run *run;
    ww_run_process *process;
    ww_map by_key[WW_ENTRY_KINDS], by_entry;
} merger;

/* What has this key, or else a zeroed object that will have it from now on. */
static void *find_or_add(merger *merge, ww_entry_kind kind, const char *key, size_t size_bytes,
                         bool *added) {
    void *object = ww_map_get(&merge->by_key[kind], key, strlen(key));
    *added = !object;
    if (!object) {
        object = ww_arena_alloc(merge->arena, size_bytes);
        ww_map_put(merge->arena, &merge->by_key[kind], key, strlen(key), object);
    }
    return object;
}

#define KEY(...) ww_arena_printf(merge->arena, __VA_ARGS__)

static void *merged(const merger *merge, const void *entry) {
    return ww_map_get(&merge->by_entry, (const void *)&entry, sizeof entry);
}

static void set_merged(merger *merge, const void *entry, void *object) {
    ww_map_put(merge->arena, &merge->by_entry, (const void *)&entry, sizeof entry, object);
}

static ww_run_declared *declared_as(merger *merge, const char *mangled) {
    bool added;
    ww_run_declared *kernel =
        find_or_add(merge, WW_ENTRY_DECLARED, mangled, sizeof *kernel, &added);
    if (added) {
        kernel->name = ww_demangle_function(merge->arena, mangled);
        WW_PUSH(merge->arena, &merge->run->declared, kernel);
    }
    return kernel;
}

static void add_outside(merger *merge, const char *mangled, uint64_t launches) {
    declared_as(merge, mangled)->outside_launches += launches;
    merge->run->outside_launches += launches;
}

static void merge_declared(merger *merge, const void *entry) {
    const ww_record_declared *recorded = entry;
    add_outside(merge, recorded->name, recorded->outside_launches);
}

static void merge_kernel(merger *merge, const void *entry) {
    const ww_record_kernel *code = entry;
    uint32_t count = ww_record_length(code->instructions);
    bool added;
    ww_run_kernel *kernel = find_or_add(
        merge, WW_ENTRY_KERNEL,
        KEY("%" PRIx64 " %u %u %s", code->identity, count, code->register_end, code->name),
        sizeof *kernel, &added);
    if (added) {
        kernel->name = ww_demangle_function(merge->arena, code->name);
        kernel->code = code;
        kernel->instruction_count = count;
        kernel->instructions = WW_NEW(merge->arena, ww_record_instruction, count);
        kernel->tallies = WW_NEW(merge->arena, ww_record_tally, count);
        kernel->access_at = WW_NEW(merge->arena, ww_run_access *, count);
        WW_PUSH(merge->arena, &merge->run->kernels, kernel);
    }
    for (uint32_t i = 0; i < count; i++)
        if (!kernel->instructions[i].split.lanes)
            kernel->instructions[i] = code->instructions[i];
    set_merged(merge, entry, kernel);
}

static void merge_profile(merger *merge, const void *entry) {
    const ww_record_profile *recorded = entry;
    ww_run_kernel *kernel = merged(merge, recorded->kernel);
    for (uint32_t i = 0; i < kernel->instruction_count; i++)
        ww_tally_add(&kernel->tallies[i], &recorded->tallies[i]);
    ww_run_profile *profile = WW_NEW(merge->arena, ww_run_profile, 1);
    profile->tallies = recorded->tallies;
    set_merged(merge, entry, profile);
}

static ww_run_shape *shape_like(merger *merge, ww_run_kernel *kernel,
                                const ww_record_shape *recorded) {
    ww_record_extent grid = recorded->grid, block = recorded->block;
    const char *key = KEY("%p %u %u %u %u %u %u %u", (void *)kernel, grid.x, grid.y, grid.z,
                          block.x, block.y, block.z, recorded->dynamic_shared_bytes);
    bool added;
    ww_run_shape *shape = find_or_add(merge, WW_ENTRY_SHAPE, key, sizeof *shape, &added);
    if (added) {
        *shape = (ww_run_shape){.kernel = kernel,
                                .origin = recorded->origin,
                                .grid = grid,
                                .block = block,
                                .dynamic_shared_bytes = recorded->dynamic_shared_bytes,
                                .from_device = recorded->from_device};
        WW_PUSH(merge->arena, &kernel->shapes, shape);
        WW_PUSH(merge->arena, &merge->run->shapes, shape);
    }
    return shape;
}

static void merge_shape(merger *merge, const void *entry) {
    const ww_record_shape *recorded = entry;
    ww_run_kernel *kernel = merged(merge, recorded->kernel);
    uint64_t launches = recorded->begun - recorded->skipped;
    kernel->skipped_launches += recorded->skipped;
    declared_as(merge, recorded->kernel->name)->was_launched = true;
    if (!launches)
        return;
    kernel->launches += launches;
    kernel->unfinished_launches += recorded->begun - recorded->ended + recorded->stopped;
    ww_counters_add(&kernel->counters, &recorded->counters);
    merge->process->launches += launches;
    ww_counters_add(&merge->process->counters, &recorded->counters);

    ww_run_shape *shape = shape_like(merge, kernel, recorded);
    shape->launches += launches;
    shape->sampled_launches += recorded->sampled_launches;
    shape->sampled_blocks += recorded->sampled_blocks;
    shape->zero_samples += recorded->zero_samples;
    shape->timed_launches += recorded->timed_launches;
    shape->why_unsampled = shape->why_unsampled ?: recorded->why_unsampled;
    ww_time_add(&shape->time, &recorded->time);
    ww_time_add(&kernel->time, &recorded->time);
    ww_counters_add(&shape->counters, &recorded->counters);
    if (recorded->profile && merged(merge, recorded->profile)) {
        shape->pooled |= recorded->profile->pooled != 0;
        WW_PUSH(merge->arena, &shape->profiles, merged(merge, recorded->profile));
    }
}

static void merge_access(merger *merge, const void *entry) {
    const ww_record_access *recorded = entry;
    ww_run_kernel *kernel = merged(merge, recorded->kernel);
    const char *key = KEY("%p %u %u %u", (void *)kernel, recorded->instruction, recorded->space,
                          recorded->operation);
    bool added;
    ww_run_access *access = find_or_add(merge, WW_ENTRY_ACCESS, key, sizeof *access, &added);
    if (added) {
        ww_run_access **last = &kernel->access_at[recorded->instruction];
        while (*last)
            last = &(*last)->next;
        *last = access;
        access->is = *recorded;
        access->index = kernel->accesses.count;
        WW_PUSH(merge->arena, &kernel->accesses, access);
    } else if (ww_sample_excess(&recorded->worst) > ww_sample_excess(&access->is.worst)) {
        access->is.worst = recorded->worst;
    }
    set_merged(merge, entry, access);
}

static void merge_traffic(merger *merge, const void *entry) {
    const ww_record_traffic *traffic = entry;
    ww_run_access *access = merged(merge, traffic->access);
    ww_run_profile *profile = merged(merge, traffic->profile);
    if (!profile)
        return;
    ww_cost_add(&access->total, traffic->total);
    ww_cache_flow_add(&access->flow, &traffic->flow, 1);
    WW_PUSH(merge->arena, &profile->traffic, traffic);
}

static void merge_fault(merger *merge, const void *entry) {
    const ww_record_fault *recorded = entry;
    if (recorded->kernel->doubted)
        return;
    ww_run_kernel *kernel = merged(merge, recorded->kernel);
    const char *key = KEY("%p %u %u %u", (void *)kernel, recorded->instruction, recorded->cause,
                          recorded->other.instruction);
    bool added;
    ww_record_fault *fault = find_or_add(merge, WW_ENTRY_FAULT, key, sizeof *fault, &added);
    if (added) {
        *fault = *recorded;
        WW_PUSH(merge->arena, &kernel->faults, fault);
    } else {
        fault->thread_count += recorded->thread_count;
    }
}

static void merge_failure(merger *merge, const void *entry) {
    const ww_record_failure *recorded = entry;
    if (recorded->kernel->doubted)
        return;
    ww_run_kernel *kernel = merged(merge, recorded->kernel);
    const char *key = KEY("%p %u %u", (void *)kernel, recorded->ptx_line, recorded->cause);
    bool added;
    ww_record_failure *failure = find_or_add(merge, WW_ENTRY_FAILURE, key, sizeof *failure, &added);
    if (added) {
        *failure = *recorded;
        WW_PUSH(merge->arena, &kernel->failures, failure);
    } else {
        failure->launches += recorded->launches;
    }
}

static void merge_call(merger *merge, const void *entry) {
    const ww_record_call *recorded = entry;
    const char *key = KEY("%s %s", recorded->function, recorded->error ? recorded->error : "");
    bool added;
    ww_record_call *call = find_or_add(merge, WW_ENTRY_CALL, key, sizeof *call, &added);
    if (added) {
        *call = *recorded;
        WW_PUSH(merge->arena, &merge->run->calls, call);
    } else {
        call->count += recorded->count;
        call->bytes += recorded->bytes;
    }
}

static void merge_problem(merger *merge, const void *entry) {
    const ww_record_problem *recorded = entry;
    const char *key = KEY("%u %s", recorded->kind, recorded->message);
    bool added;
    ww_record_problem *problem = find_or_add(merge, WW_ENTRY_PROBLEM, key, sizeof *problem, &added);
    if (added) {
        *problem = *recorded;
        WW_PUSH(merge->arena, &merge->run->problems, problem);
    } else {
        problem->count += recorded->count;
    }
}

static void merge_mistake(merger *merge, const void *entry) {
    const ww_record_mistake *mistake = entry;
    if (mistake->count > mistake->withdrawn)
        WW_PUSH(merge->arena, &merge->run->mistakes, mistake);
}

static void merge_library_work(merger *merge, const void *entry) {
    const ww_record_library_work *recorded = entry;
    const char *key = KEY("%s %s", recorded->function, recorded->shape);
    bool added;
    ww_record_library_work *work =
        find_or_add(merge, WW_ENTRY_LIBRARY_WORK, key, sizeof *work, &added);
    merge->process->library_flops += recorded->flops;
    if (added) {
        *work = *recorded;
        WW_PUSH(merge->arena, &merge->run->library_work, work);
    } else {
        work->calls += recorded->calls;
        work->flops += recorded->flops;
        work->bytes += recorded->bytes;
    }
}

static void merge_range(merger *merge, const void *entry) {
    const ww_record_range *recorded = entry;
    ww_record_range *parent = merged(merge, recorded->parent);
    const char *key = KEY("%p %d %s", (void *)parent, recorded->mark != 0, recorded->name);
    bool added;
    ww_record_range *range = find_or_add(merge, WW_ENTRY_RANGE, key, sizeof *range, &added);
    if (added) {
        *range =
            (ww_record_range){.name = recorded->name, .parent = parent, .mark = recorded->mark};
        WW_PUSH(merge->arena, &merge->run->ranges, range);
    }
    range->count += recorded->count;
    range->launches += recorded->launches;
    range->warp_instructions += recorded->warp_instructions;
    range->library_calls += recorded->library_calls;
    set_merged(merge, entry, range);
}

/* The order of the kinds puts each after those that it refers to. */
static void (*const MERGERS[WW_ENTRY_KINDS])(merger *, const void *) = {
    [WW_ENTRY_KERNEL] = merge_kernel,     [WW_ENTRY_PROFILE] = merge_profile,
    [WW_ENTRY_SHAPE] = merge_shape,       [WW_ENTRY_ACCESS] = merge_access,
    [WW_ENTRY_TRAFFIC] = merge_traffic,   [WW_ENTRY_FAULT] = merge_fault,
    [WW_ENTRY_FAILURE] = merge_failure,   [WW_ENTRY_CALL] = merge_call,
    [WW_ENTRY_PROBLEM] = merge_problem,   [WW_ENTRY_LIBRARY_WORK] = merge_library_work,
    [WW_ENTRY_DECLARED] = merge_declared, [WW_ENTRY_RANGE] = merge_range,
    [WW_ENTRY_MISTAKE] = merge_mistake,
};

static void merge_process(merger *merge, ww_run_process *process) {
    const ww_record *record = &process->record;
    merge->process = process;
    merge->run->on_gpu |= record->process->on_gpu != 0;
    merge->run->is_quick |= record->process->is_quick != 0;
    merge->run->left_work_out |= record->process->left_work_out != 0;
    merge->run->used_profiler |= record->process->used_profiler != 0;
    for (size_t i = 0; i < record->early_shapes.count; i++)
        add_outside(merge, record->early_shapes.items[i]->kernel->name,
                    record->early_shapes.items[i]->begun);
    ww_record_scale_samples(merge->arena, &process->record);
    for (int kind = 0; kind < WW_ENTRY_KINDS; kind++)
        for (size_t i = 0; MERGERS[kind] && i < record->entries[kind].count; i++)
            MERGERS[kind](merge, record->entries[kind].items[i]);
    if (!merge->run->gpu)
        merge->run->gpu = record->process->gpu;
    if (record->process->truncated)
        WW_PUSH(merge->arena, &merge->run->losses,
                ww_arena_printf(merge->arena,
                                "the record of process %d could not grow (is the disk full, or a "
                                "limit reached?), so the end of its run is missing",
                                record->process->pid));
}

static int is_record(const struct dirent *entry) {
    const char *suffix = strrchr(entry->d_name, '.');
    return (suffix && strcmp(suffix, WW_RECORD_SUFFIX) == 0) ||
           ww_ends_with(entry->d_name, WW_LOSS_SUFFIX) ||
           ww_starts_with(entry->d_name, WW_RUNNING_PREFIX);
}

static int by_rank_and_age(const void *left, const void *right) {
    const ww_record_process *a = ((const ww_run_process *)left)->record.process;
    const ww_record_process *b = ((const ww_run_process *)right)->record.process;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void read_process(ww_arena *arena, const char *path, bool with_log, ww_run *run) {
    ww_run_process process = {.path = path};
    ww_error err;
    const char *name = strrchr(path, '/') + 1;
    if ((with_log ? ww_record_read : ww_record_read_totals)(arena, path, &process.record, &err))
        WW_PUSH(arena, &run->processes, process);
    else
        WW_PUSH(arena, &run->losses,
                ww_arena_printf(arena, "the record %s is damaged and was left out: %s", name,
                                err.message));
}

/* Adds the paths of the records, and of the folders of commands that have not ended. */
static bool list_folder(ww_arena *arena, const char *folder, paths *found) {
    struct dirent **names = NULL;
    int count = scandir(folder, &names, is_record, alphasort);
    for (int i = 0; i < count; i++) {
        WW_PUSH(arena, found, ww_arena_printf(arena, "%s/%s", folder, names[i]->d_name));
        free(names[i]);
    }
    free((void *)names);
    return count >= 0;
}

static int longest_first(const void *left, const void *right) {
    double a = ((const ww_run_process *)left)->record.log_ns,
           b = ((const ww_run_process *)right)->record.log_ns;
    return a == b ? by_rank_and_age(left, right) : a < b ? 1 : -1;
}

/* A run takes as long as its longest process, and the ranks of one program are much alike. */
static void read_longest_logs(ww_arena *arena, ww_run *run) {
    ww_map programs = {0};
    qsort(run->processes.items, run->processes.count, sizeof(ww_run_process), longest_first);
    for (size_t i = 0, count = 0; i < run->processes.count && count < MOST_LOGS; i++) {
        ww_run_process *process = &run->processes.items[i];
        const char *program = process->record.process->program ?: "";
        size_t *own = ww_map_get(&programs, program, strlen(program)) ?: WW_NEW(arena, size_t, 1);
        ww_map_put(arena, &programs, program, strlen(program), own);
        ww_record whole;
        ww_error ignored;
        if (process->record.log_ns > 0 && ++*own <= LOGS_OF_A_PROGRAM &&
            ww_record_read(arena, process->path, &whole, &ignored)) {
            process->record = whole;
            count++;
        }
    }
}

bool ww_run_read(ww_arena *arena, const char *directory, ww_run *run, ww_error *err) {
    paths found = {0};
    *run = (ww_run){0};
    if (!list_folder(arena, directory, &found))
        return ww_error_set(err, "cannot read the records in %s: %s", directory, strerror(errno));
    for (size_t i = 0, own_count = found.count; i < found.count; i++) {
        if (ww_ends_with(found.items[i], WW_RECORD_SUFFIX))
            read_process(arena, found.items[i], own_count <= MOST_LOGS, run);
        else if (ww_ends_with(found.items[i], WW_LOSS_SUFFIX))
            WW_PUSH(arena, &run->losses, ww_loss_say(arena, found.items[i]));
        else if (i < own_count)
            list_folder(arena, found.items[i], &found);
    }
    if (run->processes.count)
        read_longest_logs(arena, run);
    if (run->processes.count)
        qsort(run->processes.items, run->processes.count, sizeof(ww_run_process), by_rank_and_age);
    merger merge = {.arena = arena, .run = run};
    for (size_t i = 0; i < run->processes.count; i++)
        merge_process(&merge, &run->processes.items[i]);
    return true;
}

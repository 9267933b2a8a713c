/* The JSON of counters, and of the totals of processes, calls, libraries and ranges. */
#include "report/json.h"

#include "record/counters.h"

json_object *ww_json_counters(const ww_counters *values, bool known) {
    json_object *object = json_object_new_object();
    for (int i = 0; i < WW_COUNTER_COUNT; i++)
        ww_json_put(object, ww_counter_name(i), ww_json_count_if(known, values->of[i]));

    return object;
}

json_object *ww_json_processes(const ww_run *run) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < run->processes.count; i++) {
        const ww_run_process *process = &run->processes.items[i];
        const ww_record_process *is = process->record.process;
        json_object *object = ww_json_add_object(array);
        ww_json_put_text(object, "program", is->program);
        ww_json_put(object, "pid", json_object_new_int(is->pid));
        ww_json_put(object, "rank", ww_json_count_if(is->rank >= 0, is->rank));
        ww_json_put_count(object, "launches", process->launches);
        ww_json_put_count(object, "library_flops", process->library_flops);
        ww_json_put(object, "counters", ww_json_counters(&process->counters, true));
    }
    return array;
}

json_object *ww_json_host_calls(const ww_run *run) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < run->calls.count; i++) {
        const ww_record_call *call = run->calls.items[i];
        json_object *object = ww_json_add_object(array);
        ww_json_put_text(object, "function", call->function);
        ww_json_put_text(object, "error", call->error);
        ww_json_put_count(object, "calls", call->count);
        ww_json_put_count(object, "bytes", call->bytes);
    }
    return array;
}

json_object *ww_json_library_work(const ww_run *run) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < run->library_work.count; i++) {
        const ww_record_library_work *work = run->library_work.items[i];
        json_object *object = ww_json_add_object(array);
        ww_json_put_text(object, "library", work->library);
        ww_json_put_text(object, "function", work->function);
        ww_json_put_text(object, "shape", work->shape);
        ww_json_put_count(object, "calls", work->calls);
        ww_json_put(object, "flops", ww_json_count_if(work->flops, work->flops));
        ww_json_put(object, "bytes", ww_json_count_if(work->bytes, work->bytes));
    }
    return array;
}

json_object *ww_json_ranges(const ww_run *run) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < run->ranges.count; i++) {
        const ww_record_range *range = run->ranges.items[i];
        size_t parent = 0;
        while (range->parent && run->ranges.items[parent] != range->parent)
            parent++;
        json_object *object = ww_json_add_object(array);
        ww_json_put_text(object, "name", range->name);
        ww_json_put(object, "parent", ww_json_count_if(range->parent, parent));
        ww_json_put(object, "mark", json_object_new_boolean(range->mark != 0));
        ww_json_put_count(object, "count", range->count);
        ww_json_put_count(object, "launches", range->launches);
        ww_json_put_count(object, "ptx_warp_instructions", range->warp_instructions);
        ww_json_put_count(object, "library_calls", range->library_calls);
    }
    return array;
}

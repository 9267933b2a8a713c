/* What the parts of the JSON report write with. A NULL value is JSON's null. */
#pragma once

#include "hardware/occupancy.h"
#include "report/contents.h"

#include <json-c/json.h>

/* json_values.c. A key must be new to its object, and outlive it. */

void ww_json_put(json_object *object, const char *key, json_object *value);
void ww_json_put_text(json_object *object, const char *key, const char *text);
void ww_json_put_count(json_object *object, const char *key, uint64_t count);
/* These add a new, empty value, and return it. */
json_object *ww_json_put_object(json_object *object, const char *key);
json_object *ww_json_put_array(json_object *object, const char *key);
json_object *ww_json_add_object(json_object *array);
/* Made valid UTF-8; null for NULL. */
json_object *ww_json_text(const char *text);
json_object *ww_json_count_if(bool known, uint64_t count);
/* With six digits, or all of a whole part; null unless it is known and finite. */
json_object *ww_json_number_if(bool known, double value);

/* The parts of a report, each named after its key. */

/* Gives an entry of "kernels" its time, bounds, roofline and instruction mix. */
void ww_json_put_speed(json_object *kernel, const ww_report *report, const ww_run_shape *shape);
json_object *ww_json_time_parts(const ww_report *report);
json_object *ww_json_trace(const ww_report *report);
json_object *ww_json_quote(const ww_report *report, ww_location at);
/* Sorts the places, which must all have a file. */
json_object *ww_json_sources(const ww_report *report, ww_location *named, size_t count);
json_object *ww_json_warp(const ww_record_access *access);
json_object *ww_json_occupancy_curves(const ww_gpu *gpu, ww_block_needs needs);
json_object *ww_json_peaks(const ww_gpu *gpu);
json_object *ww_json_counters(const ww_counters *values, bool known);
json_object *ww_json_processes(const ww_run *run);
json_object *ww_json_host_calls(const ww_run *run);
json_object *ww_json_library_work(const ww_run *run);
json_object *ww_json_ranges(const ww_run *run);

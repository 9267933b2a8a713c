/* What the parts of the JSON report write with. A NULL value is JSON's null. */
#pragma once

#include "report/contents.h"

#include <json-c/json.h>

/* The key must outlive the object. */
void ww_json_put(json_object *object, const char *key, json_object *value);
/* Adds a new object to an array, and returns it. */
json_object *ww_json_add_object(json_object *array);
/* With six digits, or all of a whole part; null unless it is known and finite. */
json_object *ww_json_number_if(bool known, double value);

/* Gives an entry of "kernels" its time, bounds, roofline and instruction mix. */
void ww_json_put_speed(json_object *kernel, const ww_report *report, const ww_run_shape *shape);
/* The value of "timeline". */
json_object *ww_json_time_parts(const ww_report *report);

/* What changed from one report to another, as JSON of the format "warpwise-diff". */
#pragma once

#include "report/document.h"

/* json_object_put frees it. */
json_object *ww_diff_of(json_object *earlier, json_object *later);
/* The entry of "kernels" that slowed most, or else "total", if that was by more than the
 * percentage; or NULL. */
json_object *ww_diff_slowdown(json_object *diff, double percent);
/* Of such an entry; 0 when it has no old time. */
double ww_percent_slower(json_object *times);

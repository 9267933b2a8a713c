/* Numbers and names as they stand in sentences. */
#pragma once

#include "base/arena.h"
#include "record/record.h"

/* "1,048,576" */
const char *ww_say_number(ww_arena *arena, uint64_t number);
/* "1 launch", "2 launches": the noun is given in the singular. */
const char *ww_say_count(ww_arena *arena, uint64_t count, const char *noun);
/* "256", "32x8", "4x4x2"; "various" for the zeros that stand for many grids. */
const char *ww_say_extent(ww_arena *arena, ww_record_extent extent);
/* "2.5" or "32": a ratio, with a decimal only where it matters. */
const char *ww_say_ratio(ww_arena *arena, double ratio);
/* "0.172", "4.25", "737", "12,300": three digits, or all of a whole part. */
const char *ww_say_figure(ww_arena *arena, double value);
/* "850 ns", "85.2 us", "1.03 ms", "12.0 s" */
const char *ww_say_time(ww_arena *arena, double ns);
/* Rounded to the nearest; 0 when the whole is 0. */
unsigned ww_percent(double part, double whole);
/* "12 bytes", "64 KiB", "1.5 GiB" */
const char *ww_say_bytes(ww_arena *arena, double bytes);

/* "scale" for "image::scale<float>". */
const char *ww_base_name(ww_arena *arena, const char *name);
/* With template arguments left out if they are long: "DeviceScanKernel<...>". */
const char *ww_short_name(ww_arena *arena, const char *name);

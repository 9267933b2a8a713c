/* Only integers are printed, so no locale has a say. */
#include "rules/wording.h"

#include "base/text.h"
#include "base/vec.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONG_NAME_BYTES = 48, LONGEST_NAME_BYTES = 64 };

const char *ww_say_number(ww_arena *arena, uint64_t number) {
    if (number < 1000)
        return ww_arena_printf(arena, "%" PRIu64, number);
    return ww_arena_printf(arena, "%s,%03" PRIu64, ww_say_number(arena, number / 1000),
                           number % 1000);
}

const char *ww_say_count(ww_arena *arena, uint64_t count, const char *noun) {
    if (count != 1 && ww_ends_with(noun, "copy"))
        return ww_arena_printf(arena, "%s %.*sies", ww_say_number(arena, count),
                               (int)strlen(noun) - 1, noun);
    const char *plural = ww_ends_with(noun, "ch") || ww_ends_with(noun, "ss") ? "es" : "s";
    return ww_arena_printf(arena, "%s %s%s", ww_say_number(arena, count), noun,
                           count == 1 ? "" : plural);
}

const char *ww_say_extent(ww_arena *arena, ww_record_extent extent) {
    if (!extent.x)
        return "various";
    if (extent.z > 1)
        return ww_arena_printf(arena, "%ux%ux%u", extent.x, extent.y, extent.z);
    if (extent.y > 1)
        return ww_arena_printf(arena, "%ux%u", extent.x, extent.y);
    return ww_arena_printf(arena, "%u", extent.x);
}

const char *ww_say_ratio(ww_arena *arena, double ratio) {
    long tenths = lround(ratio * 10);
    if (tenths >= 100 || tenths % 10 == 0)
        return ww_arena_printf(arena, "%ld", lround(ratio));
    return ww_arena_printf(arena, "%ld.%ld", tenths / 10, tenths % 10);
}

const char *ww_say_figure(ww_arena *arena, double value) {
    if (!(value >= 0.0005))
        return "0";
    long unit = value < 0.9995 ? 1000 : value < 9.995 ? 100 : value < 99.95 ? 10 : 1;
    long units = lround(value * (double)unit);
    if (unit == 1)
        return ww_say_number(arena, units);
    return ww_arena_printf(arena, "%ld.%0*ld", units / unit, (int)lround(log10((double)unit)),
                           units % unit);
}

const char *ww_say_time(ww_arena *arena, double ns) {
    static const char *const UNITS[] = {"ns", "us", "ms", "s"};
    int unit = 0;
    for (; unit < 3 && ns >= 999.5; unit++)
        ns /= 1000;
    return ww_arena_printf(arena, "%s %s", ww_say_figure(arena, ns), UNITS[unit]);
}

unsigned ww_percent(double part, double whole) {
    return whole > 0 ? (unsigned)lround(100 * part / whole) : 0;
}

const char *ww_say_bytes(ww_arena *arena, double bytes) {
    static const char *const UNITS[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024)
        return ww_say_count(arena, llround(bytes), "byte");
    size_t unit = 0;
    bytes /= 1024;
    for (; bytes >= 1024 && unit + 1 < WW_COUNT_OF(UNITS); unit++)
        bytes /= 1024;
    return ww_arena_printf(arena, "%s %s", ww_say_ratio(arena, bytes), UNITS[unit]);
}

const char *ww_base_name(ww_arena *arena, const char *full_name) {
    char *name = ww_arena_strndup(arena, full_name, strcspn(full_name, "<"));
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

const char *ww_short_name(ww_arena *arena, const char *name) {
    if (strlen(name) <= LONG_NAME_BYTES)
        return name;
    const char *base = ww_base_name(arena, name);
    if (strlen(base) > LONGEST_NAME_BYTES)
        return ww_arena_printf(arena, "%.*s...", LONG_NAME_BYTES, base);
    return ww_arena_printf(arena, "%s%s", base, strchr(name, '<') ? "<...>" : "");
}

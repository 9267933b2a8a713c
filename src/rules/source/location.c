/* A program may have been built on another machine, so library headers are known by their paths. */
#include "rules/source/location.h"

#include "base/map.h"
#include "base/text.h"

#include <string.h>

bool ww_is_library_file(const char *path) {
    return WW_STARTS_WITH_ANY(path, "/usr/include/", "/usr/lib/") ||
           WW_HOLDS_ANY(path, "/bin/../include/", "/bin/..//include/", "/bin/../targets/",
                        "-linux/include/", "/include/cccl/", "/include/thrust/", "/include/cub/",
                        "/include/crt/", "/include/cuda/std/", "/include/c++/", "/nvidia/cu13/",
                        "/include/cooperative_groups", "/include/cuda_runtime") ||
           (ww_starts_with(path, "/usr/local/cuda") && strstr(path, "/include/"));
}

const ww_record_place *ww_user_place(const ww_record_place *place) {
    while (place && ww_is_library_file(place->file))
        place = place->inlined_at;
    return place;
}

ww_location ww_location_of(const ww_record_place *place) {
    const ww_record_place *chosen = ww_user_place(place);
    if (!chosen)
        for (chosen = place; chosen && chosen->inlined_at;)
            chosen = chosen->inlined_at;
    if (!chosen || !chosen->line)
        return (ww_location){0};
    return (ww_location){.file = chosen->file, .line = chosen->line, .column = chosen->column};
}

bool ww_same_line(ww_location a, ww_location b) {
    return a.line == b.line && (a.file && b.file ? strcmp(a.file, b.file) == 0 : a.file == b.file);
}

int ww_order_of_lines(ww_location a, ww_location b) {
    int order = strcmp(a.file, b.file);
    return order ? order : (a.line > b.line) - (a.line < b.line);
}

ww_line_key ww_line_key_of(ww_location at) {
    return (ww_line_key){at.file ? ww_hash(at.file, strlen(at.file)) : 0, at.line};
}

/* The words for a limit that was passed. */
#include "base/limits.h"

#include "base/file.h"

#include <sys/stat.h>

static const struct {
    long long most;
    enum { COUNT, BYTES } unit;
    const char *what;
} limits[] = {
#define WW_LIMIT(id, most, unit, what) {most, unit, what},
#include "base/limits.def"
#undef WW_LIMIT
};

bool ww_error_limit(ww_error *err, const char *subject, ww_limit limit) {
    static const char *const units[] = {"", " KiB", " MiB", " GiB", " TiB"};
    long long most = limits[limit].most;
    size_t scale = 0;
    for (; limits[limit].unit == BYTES && most % 1024 == 0; most /= 1024)
        scale++;
    return ww_error_set(err, "%.800s is over the limit of %lld%s on %s", subject, most,
                        units[scale], limits[limit].what);
}

char *ww_file_read_limited(ww_arena *arena, const char *path, ww_limit limit, size_t *size_bytes,
                           ww_error *err) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size <= limits[limit].most)
        return ww_file_read(arena, path, limits[limit].most, size_bytes, err);
    ww_error_limit(err, path, limit);
    return NULL;
}

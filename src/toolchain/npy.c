/* After its magic and version, a file has the length of a text, which is a Python dictionary:
 * {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }. The elements follow. */
#include "toolchain/npy.h"

#include "base/text.h"
#include "base/vec.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_HEADER_BYTES = 1 << 16, MAGIC_BYTES = 6, LENGTH_AT = 8 };

static const struct {
    const char *code, *type;
    unsigned size_bytes;
} TYPES[] = {{"f2", "__half", 2},      {"f4", "float", 4},         {"f8", "double", 8},
             {"i1", "signed char", 1}, {"i2", "short", 2},         {"i4", "int", 4},
             {"i8", "long", 8},        {"u1", "unsigned char", 1}, {"u2", "unsigned short", 2},
             {"u4", "unsigned", 4},    {"u8", "unsigned long", 8}, {"b1", "bool", 1},
             {"c8", "float2", 8},      {"c16", "double2", 16}};

static const char *value_after(const char *text, const char *key) {
    const char *at = strstr(text, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

/* False when it is no tuple, or too large. `long_axes` counts those of more than one element. */
static bool read_shape(const char *at, uint64_t *count, unsigned *long_axes) {
    *count = 1;
    if (*at++ != '(')
        return false;
    for (char *end; *(at += strspn(at, " ,L")) != ')'; at = end) {
        uint64_t length = strtoull(at, &end, 10);
        *long_axes += length > 1;
        if (end == at || __builtin_mul_overflow(*count, length, count))
            return false;
    }
    return true;
}

static bool read_dictionary(ww_arena *arena, const char *text, uint64_t data_bytes, ww_npy *array,
                            ww_error *err) {
    const char *quoted = value_after(text, "'descr'");
    unsigned long_axes = 0;
    if (!read_shape(value_after(text, "'shape'"), &array->count, &long_axes))
        return ww_error_set(err, "its header has no shape");
    if (*quoted != '\'' || !quoted[1] || !strchr("<|=", quoted[1]))
        return ww_error_set(err, "its elements are not plain little-endian numbers");
    if (long_axes > 1 && ww_starts_with(value_after(text, "'fortran_order'"), "True"))
        return ww_error_set(err, "it is in Fortran's order: save np.ascontiguousarray(array)");
    const char *code = ww_arena_strndup(arena, quoted + 2, strcspn(quoted + 2, "'"));
    for (size_t i = 0; i < WW_COUNT_OF(TYPES); i++) {
        if (strcmp(TYPES[i].code, code) != 0)
            continue;
        array->type = TYPES[i].type;
        if (!array->count)
            return ww_error_set(err, "its array is empty");
        return array->count <= data_bytes / TYPES[i].size_bytes ||
               ww_error_set(err, "it is shorter than its header says");
    }
    return ww_error_set(
        err, "its elements, of type `%.20s`, are not numbers that a kernel can take", code);
}

bool ww_npy_describe(ww_arena *arena, const char *path, ww_npy *array, ww_error *err) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return ww_error_set(err, "cannot read %s: %s", path,
                            stat(path, &status) == 0 && !S_ISREG(status.st_mode)
                                ? "it is not a file"
                                : strerror(errno));
    uint8_t *bytes = ww_arena_alloc(arena, MAX_HEADER_BYTES + 1);
    size_t size_bytes = fread(bytes, 1, MAX_HEADER_BYTES, file);
    (void)fclose(file);
    uint32_t length = 0;
    size_t length_bytes = bytes[MAGIC_BYTES] == 1 ? 2 : 4, text_at = LENGTH_AT + length_bytes;
    memcpy(&length, bytes + LENGTH_AT, length_bytes);
    array->offset_bytes = text_at + length;
    if (memcmp(bytes, "\x93NUMPY", MAGIC_BYTES) != 0 || array->offset_bytes > size_bytes)
        return ww_error_set(err, "%s is not a file that numpy.save wrote", path);
    bytes[array->offset_bytes] = '\0';
    return read_dictionary(arena, (const char *)bytes + text_at,
                           status.st_size - array->offset_bytes, array, err) ||
           ww_error_context(err, "cannot use %s", path);
}

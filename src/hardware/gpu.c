/* Reads GPU descriptions. One is a list of `key = value` lines laid over the description that it
 * extends, and in the end over shared/common.gpu, so a file written for an earlier release takes
 * the figures that were added since from the built-in files beneath it. Rates that come from
 * beneath are scaled to the figures on top, and the last resort for a rate is the measured GPU. */
#include "hardware/gpu.h"

#include "base/file.h"
#include "base/limits.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/vec.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static const char format_name[] = "warpwise-gpu 1";
static const char measured_gpu[] = "h100";
static const char blanks[] = " \t\r";

/* Names with a slash are parts that several GPUs share. */
static const struct {
    const char *name, *text;
} descriptions[] = {
#include "descriptions.inc"
};

static const ww_gpu_figure figures[] = {
#define WW_FIGURE(type, field) {#field, offsetof(ww_gpu, field), sizeof(type), 1},
#define WW_PROPERTY(type, field, member) WW_FIGURE(type, field)
#define WW_PROPERTY_LIST(field, count, member)                                                     \
    {#field, offsetof(ww_gpu, field), sizeof(int), count},
#include "hardware/properties.def"
};

const ww_gpu_figure *ww_gpu_figure_at(size_t index) {
    return index < WW_COUNT_OF(figures) ? &figures[index] : NULL;
}

int64_t ww_gpu_figure_value(const ww_gpu *gpu, const ww_gpu_figure *figure, size_t element) {
    const void *values = (const char *)gpu + figure->offset;
    return figure->element_bytes == sizeof(int) ? ((const int *)values)[element]
                                                : ((const int64_t *)values)[element];
}

const char *ww_gpu_name(size_t index) {
    for (size_t i = 0; i < WW_COUNT_OF(descriptions); i++)
        if (!strchr(descriptions[i].name, '/') && index-- == 0)
            return descriptions[i].name;
    return NULL;
}

static const char *built_in_text(const char *name) {
    for (size_t i = 0; i < WW_COUNT_OF(descriptions); i++)
        if (strcmp(ww_path_name(descriptions[i].name), name) == 0)
            return descriptions[i].text;
    return NULL;
}

static char *trimmed(char *text) {
    text += strspn(text, blanks);
    for (char *end = text + strlen(text); end > text && strchr(blanks, end[-1]);)
        *--end = '\0';
    return text;
}

/* A GPU's name is ASCII, as in cudaDeviceProp, and so is safe wherever it is printed. */
static void set_name(char *name, size_t capacity, const char *text, size_t length) {
    snprintf(name, capacity, "%.*s", (int)length, text);
    for (; *name; name++)
        if (*name < ' ' || *name > '~')
            *name = '?';
}

static bool set_figure(ww_gpu *gpu, const ww_gpu_figure *figure, char *text, ww_error *err) {
    void *values = (char *)gpu + figure->offset;
    bool narrow = figure->element_bytes == sizeof(int);
    int64_t most = narrow ? INT_MAX : INT64_MAX, value;
    size_t count = 0;
    char *rest, *word = strtok_r(text, blanks, &rest);
    for (; word && count < figure->count; word = strtok_r(NULL, blanks, &rest), count++) {
        if (!ww_parse_integer(word, 0, most, &value))
            return ww_error_set(err, "`%s` is not a whole number from 0 to %lld", word,
                                (long long)most);
        if (narrow)
            ((int *)values)[count] = (int)value;
        else
            ((int64_t *)values)[count] = value;
    }
    return (!word && count == figure->count) ||
           ww_error_set(err, "%s takes %zu number%s", figure->name, figure->count,
                        figure->count == 1 ? "" : "s");
}

static double basis_of(const ww_gpu *gpu, size_t rate) {
    switch (ww_rate_rows[rate].basis) {
    case WW_BASIS_CORES:
        return gpu->cores_per_sm;
    case WW_BASIS_FP64_CORES:
        return gpu->fp32_to_fp64_ratio ? (double)gpu->cores_per_sm / gpu->fp32_to_fp64_ratio : 0;
    case WW_BASIS_SMS:
        return gpu->sm_count;
    case WW_BASIS_CYCLE:
        return gpu->clock_khz ? 1.0 / gpu->clock_khz : 0;
    case WW_BASIS_L2_SIZE:
        return gpu->l2_bytes;
    case WW_BASIS_DRAM_PEAK:
        return ww_gpu_memory_bytes_per_second(gpu);
    default:
        return 0;
    }
}

/* A description as far as it has been read. */
typedef struct {
    ww_arena *arena;
    ww_gpu *gpu;
    double bases[WW_RATE_COUNT]; /* of each rate, on the GPU that it was stated for */
} draft;

typedef struct {
    draft *draft;
    ww_gpu *gpu;
    size_t entry_count;
    bool states[WW_RATE_COUNT], calibrated;
} reader;

static bool read_text(draft *draft, const char *text, ww_error *err);

/* The model divides by most rates, so none is 0. */
static bool set_rate(reader *from, size_t rate, const char *text, ww_error *err) {
    double value;
    if (!ww_parse_decimal(text, &value) || value < 1e-6 || value > 1e12)
        return ww_error_set(err, "`%s` is not a number from 1e-6 to 1e12, such as 12.5", text);
    ww_rate_set(&from->gpu->rates, rate, value);
    return from->states[rate] = true;
}

static bool read_entry(reader *from, const char *key, char *value, ww_error *err) {
    size_t position = from->entry_count++;
    if (position == 0)
        return (strcmp(key, "format") == 0 && strcmp(value, format_name) == 0) ||
               ww_error_set(err, "this release reads files that begin `format = %s`", format_name);
    if (strcmp(key, "extends") == 0) {
        const char *text = built_in_text(value);
        if (position != 1)
            return ww_error_set(err, "`extends` must come straight after `format`");
        return text ? read_text(from->draft, text, err)
                    : ww_error_set(err, "there is no built-in description `%s` to extend", value);
    }
    if (strcmp(key, "device_name") == 0) {
        set_name(from->gpu->device_name, sizeof from->gpu->device_name, value, strlen(value));
        return *value || ww_error_set(err, "device_name is empty");
    }
    if (strcmp(key, "calibrated") == 0) {
        from->calibrated = strcmp(value, "1") == 0;
        return from->calibrated || strcmp(value, "0") == 0 ||
               ww_error_set(err, "calibrated is 0 or 1");
    }
    for (size_t i = 0; i < WW_RATE_COUNT; i++)
        if (strcmp(key, ww_rate_rows[i].name) == 0)
            return set_rate(from, i, value, err);
    for (size_t i = 0; i < WW_COUNT_OF(figures); i++)
        if (strcmp(key, figures[i].name) == 0)
            return set_figure(from->gpu, &figures[i], value, err);
    return strcmp(key, "source") == 0 || ww_error_set(err, "unknown key `%s`", key);
}

static bool read_text(draft *draft, const char *text, ww_error *err) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (ww_starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    reader from = {.draft = draft, .gpu = draft->gpu};
    char *rest = ww_arena_strdup(draft->arena, text);
    for (unsigned number = 1; rest; number++) {
        char *line = strsep(&rest, strchr(text, '\n') ? "\n" : "\r");
        *strchrnul(line, '#') = '\0';
        char *key = trimmed(strsep(&line, "="));
        if (!line && *key)
            return ww_error_set(err, "line %u: expected `key = value`", number);
        if (line && !read_entry(&from, key, trimmed(line), err))
            return ww_error_context(err, "line %u", number);
    }
    for (size_t i = 0; i < WW_RATE_COUNT; i++)
        if (from.states[i])
            draft->bases[i] = basis_of(from.gpu, i);
    from.gpu->calibrated = from.calibrated;
    return from.entry_count || ww_error_set(err, "the file is empty");
}

/* Refuses what the rest of the program divides by, or could not run. */
static bool check(const ww_gpu *gpu, ww_error *err) {
#define REQUIRE(field, least, most)                                                                \
    { #field, gpu->field, least, most }
    const struct {
        const char *name;
        int64_t value, least, most;
    } limits[] = {
        REQUIRE(major, 1, 99),
        REQUIRE(minor, 0, 9),
        REQUIRE(sm_count, 1, 4096),
        REQUIRE(warp_size, 32, 32),
        REQUIRE(cores_per_sm, 1, 4096),
        REQUIRE(clock_khz, 1, INT_MAX),
        REQUIRE(max_threads_per_block, 32, 1024),
        REQUIRE(max_threads_per_sm, 32, 1 << 16),
        REQUIRE(max_blocks_per_sm, 1, 1024),
        REQUIRE(max_registers_per_thread, 1, 1024),
        REQUIRE(register_allocation_unit, 1, INT_MAX),
        REQUIRE(partitions_per_sm, 1, 64),
        REQUIRE(shared_allocation_unit_bytes, 1, INT_MAX),
        REQUIRE(global_memory_bytes, 1, 1LL << 44),
    };
#undef REQUIRE
    for (size_t i = 0; i < WW_COUNT_OF(limits); i++)
        if (limits[i].value < limits[i].least || limits[i].value > limits[i].most)
            return ww_error_set(err, "%s must be set, from %lld to %lld", limits[i].name,
                                (long long)limits[i].least, (long long)limits[i].most);
    return true;
}

/* People write "RTX 4090" and "rtx-4090" too. */
static const char *built_in_name(ww_arena *arena, const char *spelling) {
    char *plain = ww_arena_strdup(arena, spelling), *end = plain;
    for (; *spelling; spelling++)
        if (!strchr(" -_", *spelling))
            *end++ =
                (char)(*spelling >= 'A' && *spelling <= 'Z' ? *spelling - 'A' + 'a' : *spelling);
    *end = '\0';
    const char *name;
    for (size_t i = 0; (name = ww_gpu_name(i)) && strcmp(name, plain) != 0;)
        i++;
    return name;
}

static bool refuse_name(const char *name, ww_error *err) {
    ww_spelling spelling = {.typed = name};
    ww_text known = {0};
    ww_text_printf(&known, "choose from ");
    for (size_t i = 0; ww_gpu_name(i); i++) {
        ww_text_printf(&known, "%s, ", ww_gpu_name(i));
        ww_spelling_offer(&spelling, ww_gpu_name(i));
    }
    ww_text_printf(&known, "or give a .gpu file");
    ww_error_set(err, "unknown GPU `%.200s`", name);
    ww_spelling_suggest(&spelling, known.bytes, err);
    /* A GPU with a like name may be very different. */
    if (*spelling.nearest) {
        ww_error said = *err;
        ww_error_set(err, "%s Else %s", said.message, known.bytes);
    }
    ww_text_release(&known);
    return false;
}

static bool read_description(draft *draft, const char *text, ww_error *err) {
    *draft->gpu = (ww_gpu){.rates = draft->gpu->rates};
    return read_text(draft, built_in_text("common"), err) && read_text(draft, text, err);
}

static void scale_rates(const draft *draft) {
    ww_rates *rates = &draft->gpu->rates;
    for (size_t i = 0; i < WW_RATE_COUNT; i++) {
        double basis = basis_of(draft->gpu, i);
        if (basis > 0 && draft->bases[i] > 0)
            ww_rate_set(rates, i, ww_rate_value(rates, i) * (basis / draft->bases[i]));
    }
}

static bool load(ww_arena *arena, const char *name, ww_gpu *gpu, ww_error *err) {
    const char *text, *known = built_in_name(arena, name);
    size_t size_bytes;
    if (known)
        text = built_in_text(known);
    else if (!ww_path_has_extension(name, ".gpu"))
        return refuse_name(name, err);
    else if (!(text =
                   ww_file_read_limited(arena, name, WW_LIMIT_DESCRIPTION_BYTES, &size_bytes, err)))
        return false;
    else if (strlen(text) != size_bytes)
        return ww_error_set(err, "%s holds a NUL byte; save it as UTF-8 text", name);

    *gpu = (ww_gpu){0};
    draft draft = {.arena = arena, .gpu = gpu};
    if (!read_description(&draft, built_in_text(measured_gpu), err) ||
        !read_description(&draft, text, err) || !check(gpu, err))
        return ww_error_context(err, "%s", name);
    scale_rates(&draft);

    const char *label = known ? known : ww_path_name(name);
    size_t length = strlen(label) - (known ? 0 : strlen(".gpu"));
    set_name(gpu->name, sizeof gpu->name, label, length);
    if (!*gpu->device_name)
        set_name(gpu->device_name, sizeof gpu->device_name, label, length);
    return true;
}

bool ww_gpu_load(const char *name, ww_gpu *gpu, ww_error *err) {
    ww_arena arena = {0};
    bool loaded = load(&arena, name, gpu, err);
    ww_arena_release(&arena);
    return loaded;
}

const char *ww_gpu_default(const int *architectures, size_t count) {
    /* Each is the best-known GPU of its architecture, and stands for those up to the next. */
    static const struct {
        int architecture;
        const char *name;
    } choices[] = {{120, "rtx5090"}, {100, "b200"},   {90, "h100"}, {88, "rtx4090"},
                   {87, "orin"},     {86, "rtx3090"}, {80, "a100"}, {0, "t4"}};
    bool only_one = count > 0;
    for (size_t i = 1; i < count; i++)
        only_one &= architectures[i] == architectures[0];
    for (size_t i = 0; only_one && i < WW_COUNT_OF(choices); i++)
        if (architectures[0] >= choices[i].architecture)
            return choices[i].name;
    return "h100";
}

/* Only the outline of a launch is parsed. Its kernel, its sizes and the arguments that are no
 * buffers are C++, which may use the source's own macros and constants, and nvcc judges them. */
#include "toolchain/driver.h"

#include "base/file.h"
#include "base/text.h"
#include "toolchain/flags.h"
#include "toolchain/npy.h"
#include "toolchain/nvcc.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define EXAMPLE "'kernel<<<64, 256>>>(float[16384], 16384)'"
#define SAY(...) ww_arena_printf(self->arena, __VA_ARGS__)

typedef struct {
    ww_arena *arena;
    ww_text body;
    unsigned buffer_count;
    bool needs_half;
} driver;

static char *trimmed(const driver *self, const char *start, const char *end) {
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return ww_arena_strndup(self->arena, start, end - start);
}

/* A `<` straight after a name opens template arguments, if a `>` is there to close them. */
static bool opens_template(const char *start, const char *at) {
    return *at == '<' && at > start && (isalnum((unsigned char)at[-1]) || at[-1] == '_') &&
           at[1] != '<' && strchr(at, '>');
}

/* Splits at `separator` outside brackets and quotes. False when they do not match. */
static bool split(const driver *self, const char *text, char separator, ww_words *parts) {
    const char *start = text;
    int depth = 0, templates = 0;
    bool quoted = false;
    for (const char *at = text; *at && depth >= 0; at++) {
        quoted ^= *at == '"';
        if (quoted)
            continue;
        depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
        templates += opens_template(text, at) - (*at == '>' && templates > 0);
        if (*at == separator && !depth && !templates) {
            WW_PUSH(self->arena, parts, trimmed(self, start, at));
            start = at + 1;
        }
    }
    const char *last = trimmed(self, start, start + strlen(start));
    if (*last)
        WW_PUSH(self->arena, parts, last);
    return !depth && !quoted;
}

/* "16x16", "(16, 16)" and "{16, 16}" are all dim3(16, 16). */
static const char *say_extent(const driver *self, const char *text) {
    ww_words parts = {0};
    size_t length = strlen(text);
    if (*text != '0' && strspn(text, "0123456789x") == length) {
        char *sizes = SAY("dim3(%s)", text);
        for (char *at = sizes; (at = strchr(at, 'x'));)
            *at = ',';
        return sizes;
    }
    if (length > 2 && strchr("({", *text) && strchr(")}", text[length - 1])) {
        const char *inner = trimmed(self, text + 1, text + length - 1);
        if (split(self, inner, ',', &parts))
            return SAY("dim3(%s)", inner);
    }
    return text;
}

/* The path in `a.npy`, `"a b.npy"` or `@a.npy`; NULL for anything else. */
static const char *npy_path(const driver *self, const char *text) {
    text += *text == '@';
    size_t length = strlen(text);
    if (length > 2 && strchr("\"'", *text) && text[length - 1] == *text)
        text = trimmed(self, text + 1, text + length - 1);
    return ww_path_has_extension(text, ".npy") ? text : NULL;
}

static const char *string_literal(const driver *self, const char *text) {
    const char *literal = "";
    for (; *text; text++)
        literal = SAY("%s\\%03o", literal, (unsigned char)*text);
    return SAY("\"%s\"", literal);
}

/* `type` and `count` are NULL where the file is to give them. */
static const char *from_file(driver *self, const char *type, const char *count, const char *path,
                             ww_error *err) {
    ww_npy array;
    if (!ww_npy_describe(self->arena, path, &array, err))
        return NULL;
    self->needs_half |= strcmp(array.type, "__half") == 0;
    return SAY("warpwise::Buffer<%s>(%s).read<%s>(%s, %" PRIu64 ", %" PRIu64 ")",
               type ?: array.type, count ?: SAY("%" PRIu64, array.count), array.type,
               string_literal(self, ww_path_resolve(self->arena, path)), array.offset_bytes,
               array.count);
}

static const char *filled(driver *self, const char *type, const char *count, const char *contents,
                          ww_error *err) {
    const char *path = npy_path(self, contents);
    double value;
    if (path)
        return from_file(self, type, count, path, err);
    const char *filling = !*contents || strcmp(contents, "random") == 0 ? "random()"
                          : strcmp(contents, "range") == 0              ? "range()"
                          : ww_word_index(contents, "zero zeros") >= 0  ? "all(0)"
                          : ww_parse_decimal(contents, &value)          ? SAY("all(%s)", contents)
                                                                        : NULL;
    if (!count)
        ww_error_set(err, "`%s[]` needs a number of elements, or a .npy file to give it", type);
    else if (!filling)
        ww_error_set(err, "a buffer holds random, zero, range, a number or a .npy file, not `%s`",
                     contents);
    return count && filling ? SAY("warpwise::Buffer<%s>(%s).%s", type, count, filling) : NULL;
}

/* Where the brackets of "unsigned int[4][N] = zero" begin; NULL when it is no buffer. */
static const char *brackets_of(const char *text) {
    const char *at = text;
    while (isalnum((unsigned char)*at) || (*at && strchr("_: <>,", *at)))
        at++;
    return *at == '[' && !isdigit((unsigned char)*text) && at > text ? at : NULL;
}

static const char *typed_buffer(driver *self, const char *text, const char *at, ww_error *err) {
    const char *type = trimmed(self, text, at), *count = NULL;
    type += ww_starts_with(type, "const ") ? strlen("const ") : 0;
    for (const char *end; *at == '[' && (end = strchr(at, ']')); at = end + 1) {
        const char *size = trimmed(self, at + 1, end);
        if (*size)
            count = SAY("%s * (%s)", count ?: "1LL", size);
    }
    at += strspn(at, " =:");
    return filled(self, type, count, trimmed(self, at, at + strlen(at)), err);
}

/* What the launch is to pass, after anything that has to be declared for it; or NULL. */
static const char *argument_of(driver *self, const char *text, ww_error *err) {
    const char *brackets = brackets_of(text), *path = npy_path(self, text);
    if (!*text) {
        ww_error_set(err, "an argument is empty");
        return NULL;
    }
    if (!brackets && !path)
        return text;
    const char *made =
        brackets ? typed_buffer(self, text, brackets, err) : from_file(self, NULL, NULL, path, err);
    if (!made)
        return NULL;
    ww_text_printf(&self->body, "auto buffer%u = %s; ", self->buffer_count, made);
    return SAY("buffer%u", self->buffer_count++);
}

static const char *configuration_of(const driver *self, const char *text, ww_error *err) {
    ww_words sizes = {0};
    if (!split(self, text, ',', &sizes) || sizes.count < 2 || sizes.count > 3 || !*sizes.items[0] ||
        !*sizes.items[1]) {
        ww_error_set(err, "between <<< and >>> go the grid, the block and, if there are any, the "
                          "bytes of dynamic shared memory");
        return NULL;
    }
    return SAY("%s, %s%s", say_extent(self, sizes.items[0]), say_extent(self, sizes.items[1]),
               sizes.count > 2 ? SAY(", %s", sizes.items[2]) : "");
}

static bool add_launch(driver *self, const char *text, ww_error *err) {
    const char *opening = strstr(text, "<<<"), *closing = opening ? strstr(opening, ">>>") : NULL;
    const char *list = closing ? closing + 3 + strspn(closing + 3, " ") : "";
    ww_words arguments = {0}, sizes = {0};
    if (opening == text || *list != '(' || !ww_ends_with(list, ")") ||
        !split(self, trimmed(self, list + 1, list + strlen(list) - 1), ',', &arguments))
        return ww_error_set(err, "`%s` is not a launch; write it like " EXAMPLE, text);
    const char *kernel = trimmed(self, text, opening), *passed = "";
    const char *configuration = configuration_of(self, trimmed(self, opening + 3, closing), err);
    if (!configuration)
        return false;
    for (size_t i = 0; i < arguments.count; i++) {
        const char *argument = argument_of(self, arguments.items[i], err);
        if (!argument)
            return false;
        passed = SAY("%s%s%s", passed, i ? ", " : "", argument);
    }
    split(self, configuration, ',', &sizes);
    /* A template whose arguments are deduced has no address, and then gets the usual limit. */
    if (sizes.count > 2)
        ww_text_printf(&self->body,
                       "\n#line 1\nwarpwise::allow_shared(%s, [](auto... no) -> decltype(warpwise::"
                       "address_of(%s, no...)) { return warpwise::address_of(%s, no...); }, 0);",
                       sizes.items[2], kernel, kernel);
    ww_text_printf(&self->body, "\n#line 1\n%s<<<%s>>>(%s);\n#line 1\nwarpwise::finish(); ", kernel,
                   configuration, passed);
    return true;
}

static bool add_launches(driver *self, const char *text, ww_error *err) {
    ww_words launches = {0};
    char *line = SAY("%s", text);
    for (char *at = line; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    if (!split(self, line, ';', &launches) || !launches.count)
        return ww_error_set(err, "`%s` is not a launch; write it like " EXAMPLE, line);
    for (size_t i = 0; i < launches.count; i++)
        if (!add_launch(self, launches.items[i], err))
            return false;
    return true;
}

const char *ww_driver_source(ww_arena *arena, const char *path, const char *launches,
                             ww_error *err) {
    driver self = {.arena = arena};
    const char *source = NULL;
    if (add_launches(&self, launches, err))
        source = ww_arena_printf(arena,
                                 "#include <cstdint>\n%s#define main warpwise_replaced_main\n"
                                 "#include \"%s\"\n#undef main\n#line 1 \"warpwise\"\n%s\n"
                                 "#line 1 \"" WW_LAUNCH_FILE "\"\nint main() { %s}\n",
                                 self.needs_half ? "#include <cuda_fp16.h>\n" : "", path,
                                 ww_toolchain_header("driver"), self.body.bytes);
    else
        ww_error_context(err, "--launch");
    ww_text_release(&self.body);
    return source;
}

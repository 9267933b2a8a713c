/* An entry is a folder that is named by a hash of the command. It holds the program and a manifest:
 * strings, each ended by a NUL, that are nvcc's output, the notes, an empty one, and then a path
 * and its stamp for everything that the build depends on.
 *
 * The user's files are stamped by their contents, so that saving one unchanged costs nothing; the
 * system's by their size and time. A folder that headers are sought in is stamped by their names,
 * since a new header may hide an old one. */
#include "toolchain/build_cache.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/process.h"
#include "base/scratch.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ENTRIES = 48, MAX_HASHED_BYTES = 16 << 20, MAX_LIST_BYTES = 64 << 20 };
enum { MAX_PROGRAM_BYTES = 256 << 20, MAX_CACHE_BYTES = 1 << 30 };

#define SAY(...) ww_arena_printf(cached->arena, __VA_ARGS__)

static double seconds_of(struct timespec time) {
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static uint64_t hash_of_header_names(const char *folder) {
    DIR *listing = opendir(folder);
    uint64_t sum = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *dot = strrchr(entry->d_name, '.');
        if (dot && *entry->d_name != '.' &&
            ww_word_index(dot, ".h .hh .hpp .hxx .cuh .inc .inl") >= 0)
            sum += ww_hash(entry->d_name, strlen(entry->d_name));
    }
    if (listing)
        closedir(listing);
    return sum;
}

static bool is_installed(const ww_cached_build *cached, const char *path) {
    const char *nvcc = cached->arguments.items[0];
    return ww_starts_with(path, "/usr/") ||
           strncmp(path, nvcc, strlen(nvcc) - strlen("bin/nvcc")) == 0;
}

static const char *stamp_of(const ww_cached_build *cached, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return "absent";
    if (S_ISDIR(status.st_mode))
        return SAY("%" PRIx64, hash_of_header_names(path));
    ww_arena scratch = {0};
    ww_error ignored;
    size_t size_bytes = 0;
    const char *bytes = S_ISREG(status.st_mode) && !is_installed(cached, path)
                            ? ww_file_read(&scratch, path, MAX_HASHED_BYTES, &size_bytes, &ignored)
                            : NULL;
    const char *stamp = bytes ? SAY("%" PRIx64, ww_hash(bytes, size_bytes))
                              : SAY("%jd %jd.%ld", (intmax_t)status.st_size,
                                    (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    ww_arena_release(&scratch);
    return stamp;
}

static void add_field(ww_text *text, const char *field) {
    ww_text_append(text, field, strlen(field) + 1);
}

static uint64_t key_of(const ww_cached_build *cached, ww_words generated) {
    static const char *const VARIABLES[] = {
        "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",  "NVCC_CCBIN",   "CPATH",
        "C_INCLUDE_PATH",     "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH"};
    const char *const tools[] = {"/proc/self/exe", cached->arguments.items[0], "gcc", "g++",
                                 "mpicxx"};
    ww_text key = {0};
    add_field(&key, ww_path_resolve(cached->arena, ".") ?: "");
    for (size_t i = 0; i < cached->arguments.count; i++) {
        const char *word = cached->arguments.items[i];
        add_field(&key, word + (ww_starts_with(word, cached->work) ? strlen(cached->work) : 0));
    }
    for (size_t i = 0; i < generated.count; i++)
        add_field(&key, generated.items[i]);
    for (size_t i = 0; i < WW_COUNT_OF(VARIABLES); i++)
        add_field(&key, getenv(VARIABLES[i]) ?: "");
    for (size_t i = 0; i < WW_COUNT_OF(tools); i++) {
        struct stat status = {0};
        (void)stat(ww_process_find(cached->arena, tools[i]) ?: "", &status);
        ww_text_printf(&key, "%jd %jd ", (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec);
    }
    uint64_t hash = ww_hash(key.bytes, key.length);
    ww_text_release(&key);
    return hash;
}

/* gcc ends the variable's file name at a blank. */
ww_cached_build ww_cached_build_of(ww_arena *arena, const char *work, ww_words arguments,
                                   ww_words generated) {
    ww_cached_build cached = {arena, .work = work, .start_seconds = ww_calendar_seconds()};
    const char *folder = ww_cache_folder(arena, "builds");
    if (!folder || strchr(work, ' '))
        return cached;
    for (size_t i = 0; i < arguments.count; i++)
        WW_PUSH(arena, &cached.arguments, arguments.items[i]);
    cached.entry = ww_arena_printf(arena, "%s/%016" PRIx64, folder, key_of(&cached, generated));
    cached.variable = ww_arena_printf(arena, "SUNPRO_DEPENDENCIES=%s/headers.d program", work);
    return cached;
}

static bool copy_program(const char *from, const char *to) {
    ww_arena scratch = {0};
    ww_error ignored;
    size_t size_bytes;
    const char *bytes = ww_file_read(&scratch, from, MAX_PROGRAM_BYTES, &size_bytes, &ignored);
    bool copied = bytes && ww_file_write(to, bytes, size_bytes, &ignored) && chmod(to, 0755) == 0;
    ww_arena_release(&scratch);
    return copied;
}

static const char *kept_program(const ww_cached_build *cached, const char *entry,
                                const ww_build *build) {
    return SAY("%s/bin/%s", entry, ww_path_name(build->program));
}

bool ww_cached_build_fetch(const ww_cached_build *cached, ww_build *build) {
    ww_error ignored;
    size_t size_bytes = 0;
    const char *at = cached->entry ? ww_file_read(cached->arena, SAY("%s/manifest", cached->entry),
                                                  MAX_LIST_BYTES, &size_bytes, &ignored)
                                   : NULL;
    ww_words fields = {0};
    for (size_t used = 0; at && used < size_bytes; used += strlen(at + used) + 1)
        WW_PUSH(cached->arena, &fields, at + used);
    size_t notes_end = 1;
    while (notes_end < fields.count && *fields.items[notes_end])
        notes_end++;
    if (notes_end + 1 >= fields.count || (fields.count - notes_end) % 2 == 0)
        return false;
    for (size_t i = notes_end + 1; i < fields.count; i += 2)
        if (strcmp(stamp_of(cached, fields.items[i]), fields.items[i + 1]) != 0)
            return false;
    if (!copy_program(kept_program(cached, cached->entry, build), build->program))
        return false;
    build->output = fields.items[0];
    build->notes = (ww_words){fields.items + 1, notes_end - 1, notes_end - 1};
    build->kept_program = kept_program(cached, cached->entry, build);
    utimensat(AT_FDCWD, cached->entry, NULL, 0);
    return true;
}

typedef struct {
    const ww_cached_build *cached;
    ww_map seen;
    ww_text text;
    bool is_doubtful; /* something changed while it was being built */
} manifest;

static void depend_on(manifest *list, const char *path) {
    const ww_cached_build *cached = list->cached;
    struct stat status;
    if (ww_starts_with(path, cached->work) || ww_map_get(&list->seen, path, strlen(path)))
        return;
    ww_map_put(cached->arena, &list->seen, path, strlen(path), list);
    add_field(&list->text, path);
    add_field(&list->text, stamp_of(cached, path));
    list->is_doubtful |= stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                         seconds_of(status.st_ctim) > cached->start_seconds;
}

/* The list is in make's form, with blanks, `#` and `$` escaped. A name that is no file shows that
 * it has been misread. */
static bool depend_on_headers(manifest *list) {
    const ww_cached_build *cached = list->cached;
    ww_error ignored;
    char *text = ww_file_read(cached->arena, SAY("%s/headers.d", cached->work), MAX_LIST_BYTES,
                              NULL, &ignored);
    for (const char *at = text; at && *(at += strspn(at, " \n\\"));) {
        char *word = text, *end = text;
        for (; *at && !strchr(" \n", *at); at++) {
            at += (*at == '\\' && at[1] && strchr(" #", at[1])) || (*at == '$' && at[1] == '$');
            *end++ = *at;
        }
        at += *at != '\0';
        *end = '\0';
        if (strcmp(word, "program:") == 0 || ww_starts_with(word, cached->work) ||
            ww_starts_with(word, "tmpxft_"))
            continue;
        list->is_doubtful |= !ww_file_exists(word);
        depend_on(list, word);
        if (!is_installed(cached, word))
            depend_on(list, ww_path_folder(cached->arena, word));
    }
    return text != NULL;
}

/* What follows the flag, in the same word or the next; NULL when word `i` is another. */
static const char *value_of(ww_words words, size_t i, const char *flag) {
    if (!ww_starts_with(words.items[i], flag))
        return NULL;
    const char *rest = words.items[i] + strlen(flag);
    return *rest ? rest + (*rest == '=') : i + 1 < words.count ? words.items[i + 1] : NULL;
}

static void depend_on_library(manifest *list, const char *name) {
    const ww_cached_build *cached = list->cached;
    for (size_t i = 1; i < cached->arguments.count; i++) {
        const char *folder = value_of(cached->arguments, i, "--library-path")
                                 ?: value_of(cached->arguments, i, "-L");
        if (folder) {
            depend_on(list, *name == ':' ? SAY("%s/%s", folder, name + 1)
                                         : SAY("%s/lib%s.a", folder, name));
            depend_on(list, SAY("%s/lib%s.so", folder, name));
        }
    }
}

/* Any part of an argument that names a file is taken to be read. */
static void depend_on_arguments(manifest *list) {
    const ww_cached_build *cached = list->cached;
    for (size_t i = 1; i < cached->arguments.count; i++) {
        const char *word = cached->arguments.items[i];
        const char *folder = value_of(cached->arguments, i, "--include-path")
                                 ?: value_of(cached->arguments, i, "-isystem")
                                 ?: value_of(cached->arguments, i, "-I");
        const char *library =
            value_of(cached->arguments, i, "--library") ?: value_of(cached->arguments, i, "-l");
        if (folder)
            depend_on(list, folder);
        if (library)
            depend_on_library(list, library);
        if (ww_file_exists(word))
            depend_on(list, word);
        if (ww_is_source(word))
            depend_on(list, ww_path_folder(cached->arena, word));
        for (char *rest = SAY("%s", word), *part; (part = strsep(&rest, "=,@"));)
            if (ww_file_exists(part))
                depend_on(list, part);
    }
}

static int newest_first(const void *left, const void *right) {
    struct stat a = {0}, b = {0};
    (void)stat(*(char *const *)left, &a);
    (void)stat(*(char *const *)right, &b);
    return (seconds_of(a.st_mtim) < seconds_of(b.st_mtim)) -
           (seconds_of(a.st_mtim) > seconds_of(b.st_mtim));
}

static uint64_t bytes_in(const ww_cached_build *cached, const char *entry) {
    glob_t programs = {0};
    struct stat status = {0};
    if (glob(SAY("%s/bin/*", entry), 0, NULL, &programs) == 0)
        (void)stat(programs.gl_pathv[0], &status);
    globfree(&programs);
    return status.st_size;
}

static void drop_oldest(const ww_cached_build *cached) {
    const char *folder = ww_path_folder(cached->arena, cached->entry);
    DIR *listing = opendir(folder);
    ww_words entries = {0};
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (*entry->d_name != '.')
            WW_PUSH(cached->arena, &entries, SAY("%s/%s", folder, entry->d_name));
    closedir(listing);
    if (entries.count)
        qsort((void *)entries.items, entries.count, sizeof *entries.items, newest_first);
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < entries.count; i++)
        if (i >= MAX_ENTRIES ||
            (size_bytes += bytes_in(cached, entries.items[i])) > MAX_CACHE_BYTES)
            ww_folder_remove(entries.items[i]);
}

/* Another command may have stored the same build meanwhile, and be about to run its copy. */
static void publish(const ww_cached_build *cached, const char *draft, ww_build *build) {
    int lock = ww_folder_lock(ww_path_folder(cached->arena, cached->entry));
    if (!ww_cached_build_fetch(cached, build)) {
        ww_folder_remove(cached->entry);
        if (rename(draft, cached->entry) == 0)
            build->kept_program = kept_program(cached, cached->entry, build);
        drop_oldest(cached);
    }
    ww_folder_unlock(lock);
}

/* The entry takes its name only when it is whole. */
static void write_entry(const ww_cached_build *cached, const ww_text *text, ww_build *build) {
    ww_error ignored;
    ww_scratch draft;
    if (ww_scratch_create(cached->arena, WW_SCRATCH_IN_CACHE, &draft, &ignored) &&
        ww_folder_make(SAY("%s/bin", draft.path), &ignored) &&
        copy_program(build->program, kept_program(cached, draft.path, build)) &&
        ww_file_write(SAY("%s/manifest", draft.path), text->bytes, text->length, &ignored))
        publish(cached, draft.path, build);
    ww_scratch_destroy(&draft);
}

void ww_cached_build_store(const ww_cached_build *cached, ww_build *build) {
    manifest list = {.cached = cached};
    if (!cached->entry)
        return;
    add_field(&list.text, build->output);
    for (size_t i = 0; i < build->notes.count; i++)
        add_field(&list.text, build->notes.items[i]);
    add_field(&list.text, "");
    depend_on_arguments(&list);
    if (depend_on_headers(&list) && !list.is_doubtful)
        write_entry(cached, &list.text, build);
    ww_text_release(&list.text);
}

/* Whatever is made in the cache starts as a draft and is renamed, so that several commands may run
 * at once. What pip installed is never changed: it may be read-only, and pip must be able to remove
 * it. */
#include "toolchain/wheels.h"

#include "base/file.h"
#include "base/map.h"
#include "base/process.h"
#include "base/scratch.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *name, *text;
} requirements[] = {
#include "requirements.inc"
};

/* Another command may have got there first. */
static bool publish(const char *draft, const char *folder, ww_error *err) {
    return rename(draft, folder) == 0 || ww_folder_exists(folder) ||
           ww_error_set(err, "cannot make %s: %s", folder, strerror(errno));
}

const char *ww_wheels_python(ww_arena *arena) {
    const char *own = ww_path_folder(arena, ww_path_resolve(arena, "/proc/self/exe") ?: "");
    const char *python = ww_arena_printf(arena, "%s/python3", own);
    return ww_file_exists(python) && ww_file_exists(ww_arena_printf(arena, "%s/pip", own))
               ? python
               : "python3";
}

static bool run_pip(ww_arena *arena, ww_words wheels, const char *target, ww_error *err) {
    const char *variables[] = {ww_arena_printf(arena, "TMPDIR=%s", ww_path_folder(arena, target)),
                               NULL};
    ww_words arguments = {0};
    WW_PUSH(arena, &arguments, ww_wheels_python(arena));
    ww_words_split(arena,
                   "-m pip install --quiet --disable-pip-version-check --no-deps "
                   "--no-compile --no-cache-dir --only-binary=:all: --target",
                   &arguments, err);
    WW_PUSH(arena, &arguments, target);
    for (size_t i = 0; i < wheels.count; i++)
        WW_PUSH(arena, &arguments, wheels.items[i]);
    WW_PUSH(arena, &arguments, NULL);
    ww_process_result result;
    if (!ww_process_run(arena, &(ww_command){arguments.items, .variables = variables}, &result,
                        err))
        return ww_error_context(err, "pip is needed (python3-pip in Debian and Ubuntu)");
    return !result.exit_status || ww_error_set(err, "pip failed: %s", ww_last_line(result.output));
}

bool ww_wheels_fetch(ww_arena *arena, ww_words wheels, const char *folder, const char *unwanted,
                     ww_error *err) {
    ww_scratch scratch;
    if (!ww_scratch_create(arena, WW_SCRATCH_IN_CACHE, &scratch, err))
        return false;
    const char *draft = ww_arena_printf(arena, "%s/unpacked", scratch.path);
    bool unpacked = run_pip(arena, wheels, draft, err);
    if (unwanted)
        ww_folder_remove(ww_arena_printf(arena, "%s/%s", draft, unwanted));
    unpacked = unpacked && publish(draft, folder, err);
    ww_scratch_destroy(&scratch);
    return unpacked;
}

/* Named after the list, so that a release that pins another compiler fetches that one. */
static const char *fetched_compiler(ww_arena *arena) {
    const char *cache = ww_cache_folder(arena, "toolkits"), *list = requirements[0].text;
    return cache
               ? ww_arena_printf(arena, "%s/wheels-%016" PRIx64, cache, ww_hash(list, strlen(list)))
               : NULL;
}

bool ww_wheels_fetch_compiler(ww_arena *arena, ww_error *err) {
    const char *folder = fetched_compiler(arena);
    if (!folder)
        return ww_error_set(err, WW_NO_CACHE);
    ww_words wheels = {0};
    for (char *rest = ww_arena_strdup(arena, requirements[0].text); rest;) {
        const char *line = strsep(&rest, "\r\n");
        if (*line && *line != '#')
            WW_PUSH(arena, &wheels, line);
    }
    /* A folder that is there has lost its compiler. */
    ww_folder_remove(folder);
    return ww_wheels_fetch(arena, wheels, folder, NULL, err);
}

static const char *escaped_for_glob(ww_arena *arena, const char *path) {
    char *escaped = ww_arena_alloc(arena, 2 * strlen(path) + 1), *end = escaped;
    for (; *path; *end++ = *path++)
        if (strchr("*?[]{},\\", *path))
            *end++ = '\\';
    return escaped;
}

const char *ww_wheels_in(ww_arena *arena, const char *prefix) {
    if (!prefix || !*prefix)
        return NULL;
    const char *pattern =
        ww_arena_printf(arena, "%s{/lib*/python3*/*-packages,}/nvidia/cu13/bin/nvcc",
                        escaped_for_glob(arena, prefix));
    glob_t found;
    const char *wheels = glob(pattern, GLOB_BRACE, NULL, &found) == 0
                             ? ww_path_folder(arena, ww_path_folder(arena, found.gl_pathv[0]))
                             : NULL;
    globfree(&found);
    return wheels;
}

const char *ww_wheels_find(ww_arena *arena) {
    const char *prefixes[] = {getenv("VIRTUAL_ENV"), getenv("CONDA_PREFIX"),
                              ww_arena_printf(arena, "%s/.local", getenv("HOME") ?: ""),
                              "/usr/local"};
    const char *wheels = NULL;
    for (size_t i = 0; i < WW_COUNT_OF(prefixes) && !wheels; i++)
        wheels = ww_wheels_in(arena, prefixes[i]);
    return wheels ?: ww_wheels_in(arena, fetched_compiler(arena));
}

/* Links what is in the folder `from` into `to`, except the names that it has already. */
static bool link_entries(ww_arena *arena, const char *from, const char *to, ww_error *err) {
    if (!ww_folder_make(to, err))
        return false;
    DIR *folder = opendir(from);
    if (!folder)
        return ww_error_set(err, "cannot read %s: %s", from, strerror(errno));
    bool linked = true;
    for (const struct dirent *entry; linked && (entry = readdir(folder));)
        linked = symlink(ww_arena_printf(arena, "%s/%s", from, entry->d_name),
                         ww_arena_printf(arena, "%s/%s", to, entry->d_name)) == 0 ||
                 errno == EEXIST ||
                 ww_error_set(err, "cannot write in %s: %s", to, strerror(errno));
    closedir(folder);
    return linked;
}

/* nvcc finds the rest from the folder that it was started in, so bin is a real folder. */
static bool link_toolkit(ww_arena *arena, const char *wheels, const char *draft, ww_error *err) {
    const char *libraries = ww_arena_printf(arena, "%s/lib64", draft);
    return link_entries(arena, ww_arena_printf(arena, "%s/bin", wheels),
                        ww_arena_printf(arena, "%s/bin", draft), err) &&
           link_entries(arena, ww_arena_printf(arena, "%s/lib", wheels), libraries, err) &&
           link_entries(arena, wheels, draft, err) &&
           (symlink("libcudart.so.13", ww_arena_printf(arena, "%s/libcudart.so", libraries)) == 0 ||
            errno == EEXIST || ww_error_set(err, "cannot write in %s: %s", draft, strerror(errno)));
}

/* It changes when pip adds or removes a wheel. */
static uint64_t state_of(ww_arena *arena, const char *wheels) {
    struct stat top = {0}, libraries = {0};
    stat(wheels, &top);
    stat(ww_arena_printf(arena, "%s/lib", wheels), &libraries);
    const char *key =
        ww_arena_printf(arena, "%s %ld %ld", wheels, top.st_mtime, libraries.st_mtime);
    return ww_hash(key, strlen(key));
}

const char *ww_wheels_complete(ww_arena *arena, const char *wheels, ww_error *err) {
    const char *cache = ww_cache_folder(arena, "toolkits");
    if (!cache) {
        ww_error_set(err, "the nvcc in %s needs a few links, and %s", wheels, WW_NO_CACHE);
        return NULL;
    }
    const char *folder =
        ww_arena_printf(arena, "%s/links-%016" PRIx64, cache, state_of(arena, wheels));
    if (ww_folder_exists(folder))
        return folder;
    ww_scratch draft;
    bool made = ww_scratch_create(arena, WW_SCRATCH_IN_CACHE, &draft, err) &&
                link_toolkit(arena, wheels, draft.path, err) && publish(draft.path, folder, err);
    ww_scratch_destroy(&draft);
    return made ? folder : NULL;
}

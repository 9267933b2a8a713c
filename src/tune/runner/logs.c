/* Where the trials' logs are kept. The session's own folder has the one that counts. A copy goes to
 * the cache for later sessions, where it may find no room, or be replaced by another tuner's. */
#include "base/file.h"
#include "tune/runner/bench.h"

#include <dirent.h>
#include <json-c/json.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum { CACHE_DAYS = 30 };

static const char *path_in(const char *folder, const ww_runner *runner, ww_version version) {
    return ww_arena_printf(runner->arena, "%s/%016llx-%016llx.json", folder,
                           (unsigned long long)runner->session,
                           (unsigned long long)ww_version_hash(version));
}

json_object *ww_trial_log_load(const ww_runner *runner, ww_version version) {
    json_object *log = json_object_from_file(path_in(runner->work.path, runner, version))
                           ?: json_object_from_file(path_in(runner->cache, runner, version));
    if (json_object_is_type(log, json_type_object))
        return log;
    json_object_put(log);
    return json_object_new_object();
}

bool ww_trial_log_save(const ww_runner *runner, ww_version version, json_object *log,
                       ww_error *err) {
    ww_error ignored;
    const char *text = json_object_to_json_string_ext(log, JSON_C_TO_STRING_PLAIN);
    ww_file_write(path_in(runner->cache, runner, version), text, strlen(text), &ignored);
    return ww_file_write(path_in(runner->work.path, runner, version), text, strlen(text), err);
}

void ww_trial_logs_forget_old(const ww_runner *runner) {
    DIR *listing = opendir(runner->cache);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *path = ww_arena_printf(runner->arena, "%s/%s", runner->cache, entry->d_name);
        struct stat status;
        if (*entry->d_name != '.' && lstat(path, &status) == 0 &&
            status.st_mtime < time(NULL) - (time_t)CACHE_DAYS * 86400)
            ww_folder_remove(path);
    }
    if (listing)
        closedir(listing);
}

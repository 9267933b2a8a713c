/* `warpwise calibrate`: measures the local GPU and saves its description. */
#include "calibrate/calibrate.h"
#include "base/file.h"
#include "base/limits.h"
#include "cli/commands.h"
#include "cli/output.h"

#include <string.h>

/* Only an earlier calibration is replaced: a description made by hand could not be made again. */
static bool check_path(ww_arena *arena, const char *path, ww_error *err) {
    if (strcmp(path, "-") == 0)
        return true;
    if (!ww_path_has_extension(path, ".gpu"))
        return ww_error_set(err, "the name of a description ends in .gpu, and `%s` does not", path);
    if (!ww_file_exists(path))
        return ww_output_check("calibrate", path, err);
    const char *text = ww_file_read_limited(arena, path, WW_LIMIT_DESCRIPTION_BYTES, NULL, err);
    if (!text || !ww_starts_with(text, WW_CALIBRATION_HEADING))
        return ww_error_set(err, "%s exists and is not an earlier calibration; give another name",
                            path);
    return ww_output_check("calibrate", path, err);
}

bool ww_command_calibrate(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    (void)status;
    const char *path = options->words.count ? options->words.items[0] : "local.gpu";
    ww_local_gpu gpu;
    if (!check_path(arena, path, err))
        return false;
    if (!ww_local_gpu_find(&gpu, err))
        return ww_error_context(err, "calibrating needs a GPU");
    ww_say("note", ww_arena_printf(arena, "measuring the %s; keep other work off it", gpu.name));
    const char *description = ww_calibrate(arena, &gpu, err);
    if (!description)
        return false;
    ww_text text = {0};
    ww_text_printf(&text, "%s", description);
    if (!ww_output_write(path, &text, err))
        return false;
    if (strcmp(path, "-") != 0)
        ww_say("note", ww_arena_printf(arena, "wrote %s; give it to --gpu on any machine", path));
    return true;
}

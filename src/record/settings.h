/* What the command tells the preloaded library. The table is settings.def. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

enum { WW_MAX_WORKERS = 1024, WW_MAX_DEVICES = 16 };

#define WW_CUPTI_SONAME "libcupti.so.13"

/* In the folder of records, once a process has suggested --quick. */
#define WW_SUGGESTED_FILE ".suggested"

typedef struct {
    uint64_t ended_launches;
    double queue_ends; /* when the work that is queued should be done, on ww_calendar_seconds */
} ww_progress_note;

typedef const char *ww_setting_text;
typedef unsigned ww_setting_count;
typedef bool ww_setting_flag;

typedef struct {
#define WW_SETTING(kind, field, variable) ww_setting_##kind field;
#include "record/settings.def"
} ww_settings;

/* As getenv, but as it was when this library was loaded: the program may clear its environment. */
const char *ww_settings_variable(const char *name);
/* From those variables. Counts are brought within their
 * limits: by default, one device and a thread for each usable CPU. */
ww_settings ww_settings_read(void);

/* The changes for ww_process_environment that pass these settings on, ending with NULL. */
const char **ww_settings_variables(ww_arena *arena, const ww_settings *settings);

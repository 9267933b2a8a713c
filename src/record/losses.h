/* How a process tells of what it could not put into a record. */
#pragma once

#include "base/arena.h"

#define WW_LOSS_SUFFIX ".loss"

typedef enum { WW_LOST_RECORD, WW_LOST_MEMORY, WW_LOST_RESULTS } ww_loss_kind;

/* `cause` is an errno value. It needs no memory, no descriptor and no block of the disk. */
void ww_loss_leave(const char *record_folder, ww_loss_kind kind, int cause);
/* A sentence, from the file that it left. */
const char *ww_loss_say(ww_arena *arena, const char *path);

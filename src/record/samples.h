/* A process that counts or times only some launches of a shape records just those, so that its
 * record is whole at every moment. The reader's copy is made to stand for them all. */
#pragma once

#include "record/reader.h"

/* Scales each shape's counts, and its measured time, to all its launches. */
void ww_record_scale_samples(ww_arena *arena, ww_record *record);

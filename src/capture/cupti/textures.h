/* The texture and surface objects that a sample's blocks use, made again in the engine from what
 * the driver says of their handles. An array's texels are copied whole. */
#pragma once

#include "capture/cupti/streams.h"

/* For the engine. It is called on workers, which must have the sample's context current. */
uint64_t ww_texture_copy_of(uint64_t handle, bool is_surface, CUstream stream);

typedef struct {
    bool any;
    const char *why_not; /* one could not be made, or NULL */
} ww_texture_summary;

ww_texture_summary ww_texture_copies_summarise(void);
/* No kernel may be running. */
void ww_texture_copies_clear(void);

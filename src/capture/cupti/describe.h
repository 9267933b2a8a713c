/* The description of a GPU that the driver knows. */
#pragma once

#include "base/arena.h"
#include "capture/cupti/driver.h"

/* Returns a name for ww_gpu_load: that of the built-in description that matches the device, or
 * else the path of one that is made from the driver's attributes and written into `folder`. NULL on
 * failure. The driver must have been started. */
const char *ww_describe_device(ww_arena *arena, CUdevice device, const char *folder, ww_error *err);

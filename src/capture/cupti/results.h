/* The GPU backend's part in `warpwise tune`. */
#pragma once

#include "capture/cupti/session.h"

/* After a call that succeeded. The first is for when ww_results_wanted, and may not return; its
 * parameters may be NULL. The others are for when ww_results_are_kept. */
void ww_keep_gpu_launch(const ww_traced_call *call, CUstream stream, const void *parameters,
                        size_t parameter_bytes);
void ww_keep_gpu_copy(const ww_traced_call *call, CUstream stream, uint64_t to, uint64_t from,
                      uint64_t size_bytes, bool is_scattered);
void ww_keep_gpu_wait(const ww_traced_call *call, CUstream stream);

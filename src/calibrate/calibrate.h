/* Measures the local GPU: builds the benchmarks of calibrate/program with nvcc, and runs them. */
#pragma once

#include "base/arena.h"
#include "toolchain/local_gpu.h"

/* How every description that it makes begins. */
#define WW_CALIBRATION_HEADING "format = warpwise-gpu 1\n# Written by warpwise calibrate.\n"

/* The text of a description that loads and states every rate, or NULL. */
const char *ww_calibrate(ww_arena *arena, const ww_local_gpu *gpu, ww_error *err);

/* What a launch asks of each part of the GPU. */
#pragma once

#include "model/predict.h"

typedef struct {
    /* For how long the whole launch keeps each part busy: one of them that an SM has, and the one
     * that all SMs share. A bound may have both, as L2 has a port on each SM. */
    double sm_cycles[WW_BOUNDS], gpu_cycles[WW_BOUNDS];
    double instructions[WW_UNITS];
    double dram_bytes;
    double spill_wait_cycles; /* in a warp's life */
    bool writes;              /* beyond the SM */
} ww_demand;

ww_demand ww_demand_of(const ww_workload *workload, uint32_t resident_blocks);

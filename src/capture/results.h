/* Keeps what a program computes, when `warpwise tune` asks for it through the variables in
 * record/results.h. Both backends tell it what happens. Thread-safe. */
#pragma once

#include "analysis/analysis.h"

typedef struct {
    uint64_t address, size_bytes;
    bool is_shared; /* the host reaches it without a copy */
} ww_results_buffer;

/* How a backend reaches device memory. Neither is called with a lock of ours held but this file's.
 */
typedef struct {
    bool (*find)(uint64_t address, ww_results_buffer *buffer);
    bool (*read)(ww_results_buffer buffer, void *to, void *context);
    void *context;
    bool in_any_order; /* copies are told as they are made, not as they are asked for */
} ww_results_device;

/* Nothing below needs to be called when this is false. */
bool ww_results_wanted(void);
/* False too when only a window is wanted. */
bool ww_results_are_kept(void);

/* Learns from the analysis of a launch which buffers the kernel stores to, and with what types. */
void ww_results_learn(const ww_launch *launch, const ww_analysis_result *counts);
/* Call it once a launch has ended, or with `read` waiting for that. `name` is mangled. True when
 * the window has closed: the caller completes its record and calls ww_results_end_process. */
bool ww_results_launched(const ww_results_device *device, const char *name, const void *parameters,
                         size_t parameter_bytes);
void ww_results_end_process(void);

void ww_results_read_back(const ww_results_device *device, uint64_t from, const void *bytes,
                          size_t size_bytes);
/* The host has waited for the device. */
void ww_results_synchronised(const ww_results_device *device);

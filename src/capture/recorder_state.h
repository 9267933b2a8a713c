/* What the files of the recorder share. Everything here is used with the recorder locked. */
#pragma once

#include "analysis/cache/caches.h"
#include "capture/recorder.h"
#include "model/machine.h"
#include "record/log.h"

typedef struct {
    uint64_t id;
    uint32_t range;
} ww_started_range;

/* Origins and ranges are numbered from 1, in the order of their arrays. */
typedef struct {
    const ww_recorder_options *options;
    ww_record_writer *writer;
    const ww_gpu *gpu; /* NULL until one is named that can be loaded */
    ww_arena arena;

    ww_map stacks, origin_numbers, calls;
    WW_VEC(const ww_record_frame *) origins;
    size_t stack_step_count;
    ww_log log;
    uint32_t thread_count;

    ww_map kernels, places;
    WW_VEC(struct ww_watched_kernel *) kernel_list;
    size_t shape_count;
    ww_caches *caches;

    ww_map problems, mistakes, library_work, range_numbers;
    uint64_t mistake_counts[WW_MISTAKE_KINDS];
    WW_VEC(ww_record_range *) ranges;
    WW_VEC(ww_started_range) started_ranges;
    struct {
        ww_map declared;
        uint64_t launches; /* that --launch-skip and --launch-limit count */
        uint64_t restarts;
        bool is_paused, has_gap;
    } window;
} ww_recorder;

/* These three need no lock. */
const ww_window_options *ww_recorder_window_options(void);
bool ww_recorder_analyses(void);
bool ww_recorder_selects(const char *mangled_kernel_name);

/* NULL, and not locked, when nothing is recorded. */
ww_recorder *ww_recorder_lock(void);
void ww_recorder_unlock(void);

/* Makes them when they are first asked for; NULL while no GPU is modelled. */
ww_caches *ww_recorder_caches(ww_recorder *recorder);

/* NULL for 0, and for a number that the parent of a fork gave out. */
const ww_record_frame *ww_recorder_frames_of(const ww_recorder *recorder, uint32_t origin);
ww_record_range *ww_recorder_range_of(const ww_recorder *recorder, uint32_t range);
/* The range that takes the calling thread's work, or 0. */
uint32_t ww_recorder_present_range(const ww_recorder *recorder);
void ww_recorder_drop_pushed_ranges(void);

/* Whether the calling thread's work is in the window. */
bool ww_recorder_is_inside(const ww_recorder *recorder);
/* Later launches get shapes and profiles of their own. */
void ww_recorder_forget_shapes(ww_recorder *recorder);

/* From the types of the engine and the analysis to those of the record. */
ww_record_extent ww_recorder_extent(ww_dim3 size);
const ww_record_place *ww_recorder_place(ww_recorder *recorder, const ww_ptx_location *location);
/* The instructions are left out unless `analysed`. */
ww_record_kernel *ww_recorder_kernel(ww_recorder *recorder, const ww_kernel *kernel, bool analysed,
                                     const ww_resources *resources);
/* Fills in the operands of each site. Returns one more than the greatest register number. */
uint32_t ww_recorder_operands(const ww_kernel *kernel, ww_record_instruction *instructions);
ww_record_buffer ww_recorder_buffer(ww_recorder *recorder, const ww_buffer *buffer);
ww_record_sample ww_recorder_sample(ww_recorder *recorder, const ww_warp_sample *sample,
                                    ww_dim3 block);
ww_record_access ww_recorder_access(ww_recorder *recorder, const ww_traffic *traffic,
                                    ww_dim3 block);
ww_record_fault ww_recorder_fault(ww_recorder *recorder, const ww_fault *fault);

static inline ww_record_tally ww_recorder_tally(const ww_site_counts *site) {
    return (ww_record_tally){site->warps, site->threads, site->guarded_threads,
                             site->divergent_warps, site->rounds};
}

/* What predicts the launches of one kernel. */
typedef struct {
    const ww_record_kernel *kernel;
    const ww_machine_op *ops; /* NULL when it cannot be modelled */
    ww_map predictions;
} ww_launch_timer;

typedef struct {
    const ww_launch *launch;
    const ww_analysis_result *counts;
    const ww_record_access **accesses; /* for each of its traffic; NULL where there was none */
} ww_counted_launch;

ww_record_time ww_recorder_predict(ww_recorder *recorder, ww_launch_timer *timer,
                                   const ww_counted_launch *launch);

/* One run of a sample's blocks, for the sampler, which has made sure that their data is ready. */
#pragma once

#include "capture/cupti/sampler.h"

typedef struct {
    enum {
        WW_REHEARSAL_COUNTED,
        WW_REHEARSAL_NOT_THIS_SHAPE,
        WW_REHEARSAL_NOT_THIS_KERNEL,
        WW_REHEARSAL_FAULTED /* recorded, with the kernel marked as doubted */
    } verdict;
    ww_error why;  /* it was not counted */
    bool starved;  /* its blocks wait for something outside them */
    bool all_zero; /* it read memory, and found nothing else */
} ww_rehearsal;

/* What is learnt goes to the recorder. The times are those of ww_block_sample. */
ww_rehearsal ww_rehearse(const ww_sample_request *request, uint64_t enough_at_ns,
                         uint64_t stop_at_ns);

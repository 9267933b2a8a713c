/* What the host rules want to know of a copy or a fill. These functions take the session's lock. */
#pragma once

#include "capture/cupti/session.h"

typedef struct {
    bool to_array, from_array;
    bool scattered; /* the bytes do not follow each other */
} ww_transfer_form;

/* Completes the step, which has its kind, device, addresses and size, after the call. */
void ww_transfer_describe(ww_transfer_form form, ww_record_activity *activity,
                          ww_record_step *amounts);
/* Says that device memory may have changed in ways that the log does not show. */
void ww_transfers_doubt(void);

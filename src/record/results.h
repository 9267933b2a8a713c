/* The results of one process, for `warpwise tune` to compare: a file of entries, each followed by
 * its name and its bytes, both padded to 8. Only the release that wrote it reads it. */
#pragma once

#include <stdint.h>

/* The folder in which each process writes its file. */
#define WW_RESULTS_VARIABLE "WARPWISE_RESULTS"
/* A window: the process is ended after so many launches, or at the first launch that is a power of
 * two and ends after so many milliseconds. */
#define WW_WINDOW_VARIABLE "WARPWISE_WINDOW"
#define WW_WINDOW_TIME_VARIABLE "WARPWISE_WINDOW_MS"

/* An open file on which the tuner holds a shared turn: see base/turns.h. */
#define WW_GPU_LOCK_VARIABLE "WARPWISE_GPU_LOCK"

typedef enum {
    WW_RESULT_READ_BACK,  /* copied to the host */
    WW_RESULT_SHARED,     /* a managed or mapped buffer, when the host has waited */
    WW_RESULT_WRITTEN,    /* a buffer that the named kernel stores to, after some of its launches */
    WW_RESULT_ALIASED,    /* no bytes: the named kernel was given two pointers into one buffer */
    WW_RESULT_LARGEST,    /* no bytes: `number` is the size of the largest buffer given so far */
    WW_RESULT_NEW_KERNEL, /* no bytes: `number` is the count of launches so far */
    WW_RESULT_WINDOW_END, /* no bytes: `number` is the count of launches */
    WW_RESULT_OVERFLOW    /* no bytes: the file is full */
} ww_result_kind;

/* The kinds of store that were seen to write a buffer. */
enum { WW_STORED_FLOATS = 1, WW_STORED_DOUBLES = 2, WW_STORED_INTEGERS = 4 };

typedef struct {
    uint32_t kind, stored;
    /* For WRITTEN, which launch and which buffer. For the first two kinds, what puts the entries in
     * an order that does not depend on timing; equal ones stay as they are. */
    uint64_t number;
    uint64_t name_bytes, size_bytes;
} ww_result_entry;

/* A fatbin: the container in which nvcc embeds one source file's device code, as PTX and as machine
 * code (cubins), for several architectures. An architecture is a number: 90 for sm_90. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "ptx/bytes.h"

typedef enum { WW_FATBIN_PTX = 1, WW_FATBIN_CUBIN = 2 } ww_fatbin_kind;

typedef struct {
    ww_fatbin_kind kind; /* or another number, for kinds that we do not read */
    unsigned architecture;
    bool exact_architecture; /* sm_90a: for that GPU alone */
    bool same_family;        /* sm_100f: for GPUs of the same major version */
    enum { WW_FATBIN_PLAIN, WW_FATBIN_LZ4, WW_FATBIN_ZSTD } compression;
    ww_bytes payload;
    uint64_t unpacked_bytes;
    const char *options; /* for PTX, what ptxas was given; else "" */
} ww_fatbin_entry;

typedef WW_VEC(ww_fatbin_entry) ww_fatbin;

/* What its header claims; 0 when `image`, which may be a text, is no fatbin. */
size_t ww_fatbin_size(const void *image);
/* Reads the headers. `available_bytes` is how much memory at `image` may be read. */
bool ww_fatbin_read(ww_arena *arena, const void *image, size_t available_bytes, ww_fatbin *fatbin,
                    ww_error *err);

bool ww_fatbin_runs_on(const ww_fatbin_entry *entry, unsigned architecture);
/* The newest entry of a kind that runs on the GPU, or else the oldest; NULL when there is none. */
const ww_fatbin_entry *ww_fatbin_choose(const ww_fatbin *fatbin, ww_fatbin_kind kind,
                                        unsigned architecture);

/* The result is in the arena, or in the image when it was not compressed. */
bool ww_fatbin_unpack(ww_arena *arena, const ww_fatbin_entry *entry, ww_bytes *contents,
                      ww_error *err);

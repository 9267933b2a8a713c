/* Spares the check for unwritten values most of its work in shared variables that are never wholly
 * written, as tiles with halos or padding are.
 *
 * Within a block, an affine access that has been made before can tell nothing new. And a load that
 * found all its bytes written does so again in any block that has made the same stores. Accesses
 * and histories of stores are known by 64-bit hashes. */
#pragma once

#include "engine/observer.h"

enum { WW_MEMO_BITS = 8 };

/* Of one variable's stores in the running block. */
#define WW_HISTORY_EMPTY 1
#define WW_HISTORY_UNIQUE 0 /* like no other */

typedef struct {
    uint64_t key;
    uint64_t epoch;   /* in which it was last made */
    uint64_t history; /* after which a load found all written */
} ww_memo_entry;

typedef struct {
    uint64_t epoch; /* a new one begins with each block, and when a word becomes unwritten */
    ww_memo_entry entries[1 << WW_MEMO_BITS];
} ww_shared_memo;

/* Stands for the variable, the lanes and their bytes. */
uint64_t ww_memo_key(const ww_access *access);

static inline uint64_t ww_memo_mix(uint64_t hash, uint64_t more) {
    hash = (hash ^ more) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 32;
}

static inline ww_memo_entry *ww_memo_entry_of(ww_shared_memo *memo, uint64_t key) {
    return &memo->entries[key >> (64 - WW_MEMO_BITS)];
}

/* Whether each byte of an affine access is known to be written. */
static inline bool ww_memo_knows(ww_shared_memo *memo, uint64_t key, uint64_t history) {
    ww_memo_entry *entry = ww_memo_entry_of(memo, key);
    if (entry->key != key || (entry->epoch != memo->epoch &&
                              (entry->history != history || history == WW_HISTORY_UNIQUE)))
        return false;
    entry->epoch = memo->epoch;
    return true;
}

static inline void ww_memo_learn(ww_shared_memo *memo, uint64_t key, uint64_t history) {
    *ww_memo_entry_of(memo, key) = (ww_memo_entry){key, memo->epoch, history};
}

/* Which bytes of a buffer have ever been written.
 *
 * All bytes before `prefix_bytes` have; for the others there is one state byte a word, made when it
 * is first needed. Most buffers are filled whole or from the start, and never need any. Workers and
 * the host may mark at the same time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The low four bits of a state are the word's written bytes. The rest are the checker's. */
enum { WW_WORD_WRITTEN = 0xF, WW_WRITTEN_SLACK = 64 };

typedef struct {
    _Atomic uint64_t prefix_bytes;
    _Atomic(uint8_t *) states;
    _Atomic bool touched;  /* something has been written */
    _Atomic bool is_dense; /* most of the buffer is expected to be */
} ww_written;

/* NULL when there is no memory for them; then all counts as written. */
uint8_t *ww_written_states(ww_written *written, uint64_t buffer_bytes);
void ww_written_mark(ww_written *written, uint64_t buffer_bytes, uint64_t offset,
                     uint64_t size_bytes);
/* Moves the prefix past what has been written since. */
void ww_written_advance(ww_written *written, uint64_t buffer_bytes);
/* Whether any byte of the range has been written. */
bool ww_written_any(const ww_written *written, uint64_t offset, uint64_t size_bytes);
void ww_written_release(ww_written *written);

/* A whole word is marked with a plain store; part of one needs an atomic, as a neighbour may be
 * marking the rest. */
#include "engine/written.h"

#include "base/bits.h"
#include "engine/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

uint8_t *ww_written_states(ww_written *written, uint64_t buffer_bytes) {
    uint8_t *states = written->states, *none = NULL;
    if (states)
        return states;
    states = calloc(buffer_bytes / 4 + WW_WRITTEN_SLACK, 1);
    if (states && written->is_dense)
        ww_memory_expect_dense(states, buffer_bytes / 4);
    if (!states)
        written->prefix_bytes = buffer_bytes;
    else if (!atomic_compare_exchange_strong(&written->states, &none, states))
        free(states);
    return written->states;
}

static void raise_prefix(ww_written *written, uint64_t end) {
    uint64_t known = written->prefix_bytes;
    while (known < end && !atomic_compare_exchange_weak(&written->prefix_bytes, &known, end))
        continue;
}

static unsigned bytes_of_word(uint64_t word, uint64_t first, uint64_t end) {
    uint64_t from = WW_MAX(first, 4 * word), to = WW_MIN(end, 4 * word + 4);
    return ((1U << (to - from)) - 1) << from % 4;
}

void ww_written_mark(ww_written *written, uint64_t buffer_bytes, uint64_t offset,
                     uint64_t size_bytes) {
    uint64_t end = WW_MIN(offset + size_bytes, buffer_bytes), prefix = written->prefix_bytes;
    if (end <= prefix || end <= offset)
        return;
    written->touched = true;
    if (offset <= prefix) {
        raise_prefix(written, end);
        return;
    }
    uint8_t *states = ww_written_states(written, buffer_bytes);
    uint64_t first = offset / 4, last = (end - 1) / 4;
    if (!states)
        return;
    __atomic_fetch_or(&states[first], bytes_of_word(first, offset, end), __ATOMIC_RELAXED);
    __atomic_fetch_or(&states[last], bytes_of_word(last, offset, end), __ATOMIC_RELAXED);
    if (last > first)
        memset(states + first + 1, WW_WORD_WRITTEN, last - first - 1);
}

void ww_written_advance(ww_written *written, uint64_t buffer_bytes) {
    const uint64_t eight_written = WW_WORD_WRITTEN * 0x0101010101010101ULL;
    const uint8_t *states = written->states;
    uint64_t at = written->prefix_bytes;
    while (states && at < buffer_bytes) {
        if (at % 4 == 0 && !memcmp(states + at / 4, &eight_written, 8))
            at += 32;
        else if (states[at / 4] >> at % 4 & 1)
            at++;
        else
            break;
    }
    raise_prefix(written, WW_MIN(at, buffer_bytes));
}

bool ww_written_any(const ww_written *written, uint64_t offset, uint64_t size_bytes) {
    const uint8_t *states = written->states;
    if (offset < written->prefix_bytes)
        return true;
    for (uint64_t word = offset / 4; states && 4 * word < offset + size_bytes; word++)
        if (states[word] & bytes_of_word(word, offset, offset + size_bytes))
            return true;
    return false;
}

void ww_written_release(ww_written *written) {
    free(written->states);
    written->states = NULL;
}

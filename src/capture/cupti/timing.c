/* Launches are counted in stretches. After one that is fast and has only well-known shapes comes a
 * rest. Taking up the timing of kernels again costs as much as ten thousand of them, so each rest
 * is longer than the last; and when other work cuts one short, the next must be earned by a longer
 * stretch. The timing of transfers slows launches too, and rests until one comes during a rest. */
#include "capture/cupti/timing.h"

#include "base/bits.h"
#include "base/clock.h"

#include <pthread.h>

enum {
    WELL_KNOWN_LAUNCHES = 64,
    FLOOD_NS_PER_LAUNCH = 20000,
    FIRST_STRETCH = 2048,
    FIRST_REST = 1 << 15,
    LONGEST_REST = 1 << 19
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool resting, transfers_rest, has_transfers;
static uint64_t stretch_length = FIRST_STRETCH, rest_length = FIRST_REST;
static uint64_t launches, start_ns; /* of the present stretch or rest */

static CUptiResult switch_kind(CUpti_ActivityKind kind, bool on) {
    return (on ? ww_cupti.cuptiActivityEnable : ww_cupti.cuptiActivityDisable)(kind);
}

static CUptiResult switch_transfers(bool on) {
    transfers_rest = !on;
    return switch_kind(CUPTI_ACTIVITY_KIND_MEMCPY, on)
               ?: switch_kind(CUPTI_ACTIVITY_KIND_MEMCPY2, on)
               ?: switch_kind(CUPTI_ACTIVITY_KIND_MEMSET, on);
}

CUptiResult ww_timing_start(void) {
    return switch_kind(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, true) ?: switch_transfers(true);
}

static void begin(bool rests) {
    if (rests != resting)
        switch_kind(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, !rests);
    if (rests ? !has_transfers : transfers_rest)
        switch_transfers(!rests);
    resting = rests;
    launches = 0;
    start_ns = ww_clock_ns();
}

bool ww_timing_before_launch(const ww_traced_shape *shape) {
    pthread_mutex_lock(&lock);
    if (!shape || shape->timed_launches < WELL_KNOWN_LAUNCHES) {
        stretch_length *= resting && launches < FIRST_REST ? 4 : 1;
        begin(false);
    } else if (resting && ++launches == rest_length) {
        rest_length = WW_MIN(4 * rest_length, LONGEST_REST);
        begin(false);
    } else if (!resting && ++launches == stretch_length) {
        begin(ww_clock_ns() - start_ns < stretch_length * FLOOD_NS_PER_LAUNCH);
    }
    bool timed = !resting;
    pthread_mutex_unlock(&lock);
    return timed;
}

void ww_timing_before_transfer(void) {
    pthread_mutex_lock(&lock);
    has_transfers |= resting;
    if (transfers_rest)
        switch_transfers(true);
    pthread_mutex_unlock(&lock);
}

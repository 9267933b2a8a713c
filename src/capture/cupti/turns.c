/* The lock's descriptor comes from the tuner. Without one, nothing is done. */
#include "capture/cupti/turns.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/turns.h"
#include "capture/cupti/steps.h"
#include "record/results.h"

#include <pthread.h>

static void change_turn(void (*change)(int descriptor)) {
    const char *text = ww_settings_variable(WW_GPU_LOCK_VARIABLE);
    int64_t descriptor;
    if (text && ww_parse_integer(text, 0, INT32_MAX, &descriptor))
        change((int)descriptor);
}

static void claim(void) {
    uint64_t start_ns = ww_clock_ns();
    change_turn(ww_turn_take);
    ww_steps_leave_out(start_ns);
}

void ww_claim_gpu(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, claim);
}

void ww_share_gpu(void) {
    change_turn(ww_turn_share);
}

/* A warp is served in groups of lanes that together ask for 128 bytes, or twice that for a load
 * whose lanes pair up. A group takes as many passes as the most distinct words in any one bank. */
#include "model/banks.h"

#include "base/bits.h"
#include "hardware/sizes.h"

enum { BANKS = 32 };

static uint32_t passes_of_group(const uint64_t *addresses, uint32_t lanes) {
    uint32_t words_in_bank[BANKS] = {0}, most = 0;
    WW_EACH_BIT (lane, lanes) {
        uint64_t word = addresses[lane] / WW_WORD_BYTES;
        bool repeated = false;
        WW_EACH_BIT (earlier, lanes & ((1U << lane) - 1))
            repeated |= addresses[earlier] / WW_WORD_BYTES == word;
        words_in_bank[word % BANKS] += !repeated;
        most = WW_MAX(most, words_in_bank[word % BANKS]);
    }
    return most;
}

static bool pairs_up(const uint64_t *addresses, uint32_t lanes, uint32_t distance) {
    WW_EACH_BIT (lane, lanes)
        if (lanes >> (lane ^ distance) & 1 && addresses[lane] != addresses[lane ^ distance])
            return false;
    return true;
}

/* Wide accesses are aligned, so two of them meet in a bank exactly when their first words do. */
void ww_bank_cost_add(ww_bank_cost *cost, const uint64_t *addresses, uint32_t lanes,
                      ww_record_operation operation, uint32_t width_bytes) {
    uint32_t group =
        BANKS * WW_WORD_BYTES / WW_MIN(WW_MAX(width_bytes, WW_WORD_BYTES), WW_VECTOR_BYTES);
    if (operation == WW_RECORD_LOAD &&
        (pairs_up(addresses, lanes, 1) || pairs_up(addresses, lanes, 2)))
        group = WW_MIN(2 * group, WW_RECORD_LANES);
    for (uint32_t first = 0; first < WW_RECORD_LANES; first += group) {
        uint32_t members = lanes & (uint32_t)(((1ULL << group) - 1) << first);
        cost->wavefronts += passes_of_group(addresses, members);
        cost->conflict_free += members != 0;
    }
}

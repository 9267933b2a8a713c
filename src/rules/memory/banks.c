/* Moves a sample warp's addresses to where another layout puts them, and costs them there. */
#include "rules/memory/banks.h"

#include "base/bits.h"

static uint64_t moved(uint64_t address, const ww_record_buffer *array, ww_bank_layout layout) {
    if (!layout.row_bytes)
        return address;
    uint64_t offset = address - array->address;
    uint64_t row = offset / layout.row_bytes, column = offset % layout.row_bytes;
    if (layout.swizzle_rows)
        column ^= row % layout.swizzle_rows * layout.swizzle_bytes;
    return array->address + row * (layout.row_bytes + layout.pad_bytes) + column;
}

ww_bank_cost ww_bank_cost_of(const ww_record_sample *sample, ww_record_operation operation,
                             uint32_t width_bytes, uint32_t run, ww_bank_layout layout) {
    uint32_t lanes = sample->warp.lanes;
    uint64_t first[WW_RECORD_LANES], addresses[WW_RECORD_LANES];
    ww_bank_cost apart = {0}, merged = {0};
    bool merges = true;
    for (uint32_t i = 0; i < run; i++) {
        WW_EACH_BIT (lane, lanes) {
            addresses[lane] =
                moved(sample->addresses[lane] + i * width_bytes, &sample->buffer, layout);
            first[lane] = i ? first[lane] : addresses[lane];
            merges &= addresses[lane] == first[lane] + i * width_bytes &&
                      first[lane] % (run * width_bytes) == 0;
        }
        ww_bank_cost_add(&apart, addresses, lanes, operation, width_bytes);
    }
    if (!merges || run < 2)
        return apart;
    ww_bank_cost_add(&merged, first, lanes, operation, run * width_bytes);
    return merged;
}

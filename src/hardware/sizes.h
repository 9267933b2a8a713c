/* Sizes that are the same on every GPU. */
#pragma once

enum {
    WW_WORD_BYTES = 4, /* a register, and the width of a bank of shared memory */
    WW_VECTOR_BYTES = 16,
    WW_SECTOR_BYTES = 32,
    WW_LINE_BYTES = 128,               /* of L1, and one word of every bank */
    WW_DEFAULT_SHARED_BYTES = 48 << 10 /* that a block may have without opting in */
};

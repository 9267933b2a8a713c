/* The encoding of the few x86-64 instructions that compiled pieces are made of. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* An opcode is its byte, or-ed with these. It is EVEX and 512 bits wide unless they say not. */
enum {
    WW_X86_0F = 1 << 8,
    WW_X86_0F38 = 2 << 8,
    WW_X86_0F3A = 3 << 8,
    WW_X86_66 = 1 << 10,
    WW_X86_F3 = 2 << 10,
    WW_X86_F2 = 3 << 10,
    WW_X86_W = 1 << 12,
    WW_X86_VEX = 1 << 13,
    WW_X86_SHORT = 1 << 14,    /* 128 bits wide; for VEX, with L clear */
    WW_X86_REVERSED = 1 << 15, /* a register result is in the r/m field */
    WW_X86_IMMEDIATE = 1 << 16,
    WW_X86_TO_MASK = 1 << 17
};

typedef uint32_t ww_x86_opcode;

#define WW_X86_INTEGER(byte) ((byte) | WW_X86_66 | WW_X86_0F)
#define WW_X86_INTEGER38(byte) ((byte) | WW_X86_66 | WW_X86_0F38)
#define WW_X86_INTEGER3A(byte) ((byte) | WW_X86_66 | WW_X86_0F3A | WW_X86_IMMEDIATE)
#define WW_X86_ON_MASKS(byte) ((byte) | WW_X86_0F | WW_X86_VEX | WW_X86_TO_MASK)

enum {
    WW_VMOVDQU_LOAD = 0x6f | WW_X86_F3 | WW_X86_0F,
    WW_VMOVDQU_STORE = 0x7f | WW_X86_F3 | WW_X86_0F,
    WW_VMOVDQA = WW_X86_INTEGER(0x6f),
    WW_VMOVQ_STORE = WW_X86_INTEGER(0xd6) | WW_X86_W | WW_X86_SHORT,
    WW_VPBROADCASTD = WW_X86_INTEGER38(0x58),
    WW_VPBROADCASTQ = WW_X86_INTEGER38(0x59) | WW_X86_W,
    WW_VPTESTMD = WW_X86_INTEGER38(0x27) | WW_X86_TO_MASK,
    WW_KMOVW_LOAD = WW_X86_ON_MASKS(0x90) | WW_X86_SHORT,
    WW_KMOVW_STORE = WW_X86_ON_MASKS(0x91) | WW_X86_SHORT,
    WW_KANDW = WW_X86_ON_MASKS(0x41),
    WW_KANDNW = WW_X86_ON_MASKS(0x42),
    WW_KORW = WW_X86_ON_MASKS(0x45),
    WW_KSHIFTRW = WW_X86_INTEGER3A(0x30) | WW_X86_W | WW_X86_VEX | WW_X86_SHORT | WW_X86_TO_MASK,
    WW_VLDMXCSR = 0xae | WW_X86_0F | WW_X86_VEX | WW_X86_SHORT /* with 2 as its register */
};

typedef enum {
    WW_RAX,
    WW_RCX,
    WW_RDX,
    WW_RBX,
    WW_RSP,
    WW_RBP,
    WW_RSI,
    WW_RDI,
    WW_R8,
    WW_R9,
    WW_R10,
    WW_R11,
    WW_X86_START = 16 /* as a base: the first byte of the code */
} ww_x86_register;

/* base + index * scale + displacement. A scale of 0 leaves out the index. */
typedef struct {
    ww_x86_register base, index;
    unsigned scale;
    int32_t displacement;
} ww_x86_address;

typedef struct {
    ww_x86_opcode opcode;
    uint8_t reg, first, second; /* the fields reg, vvvv and, without an address, r/m */
    uint8_t mask, immediate;
    uint8_t rounding; /* 0 for the thread's mode; else one more than EVEX's code */
    bool zeroing;
    const ww_x86_address *address;
} ww_x86_instruction;

typedef struct {
    ww_arena *arena;
    WW_VEC(uint8_t) bytes;
} ww_x86_code;

void ww_x86_bytes(ww_x86_code *code, const void *bytes, size_t count);
void ww_x86_vector(ww_x86_code *code, const ww_x86_instruction *instruction);
/* mov, or movsxd from 32 bits. */
void ww_x86_load(ww_x86_code *code, ww_x86_register to, ww_x86_address from, bool extends);
/* jnz to an earlier byte. */
void ww_x86_loop_back(ww_x86_code *code, size_t to);

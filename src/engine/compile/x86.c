/* Encodes instructions. Addresses always have 32 bits of displacement, so EVEX never scales it. */
#include "engine/compile/x86.h"

void ww_x86_bytes(ww_x86_code *code, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        WW_PUSH(code->arena, &code->bytes, ((const uint8_t *)bytes)[i]);
}

static void put(ww_x86_code *code, unsigned byte) {
    WW_PUSH(code->arena, &code->bytes, byte);
}

/* The distance to `to` from the end of the 32 bits that hold it. */
static void put_distance(ww_x86_code *code, size_t to) {
    int32_t distance = (int32_t)(to - (code->bytes.count + sizeof distance));
    ww_x86_bytes(code, &distance, sizeof distance);
}

static void put_address(ww_x86_code *code, unsigned reg, const ww_x86_address *at) {
    enum { WITH_INDEX = 4, FROM_HERE = 5, WITH_DISPLACEMENT = 0x80 };
    if (at->base == WW_X86_START) {
        put(code, reg % 8 << 3 | FROM_HERE);
        put_distance(code, at->displacement);
        return;
    }
    put(code, WITH_DISPLACEMENT | reg % 8 << 3 | WITH_INDEX);
    put(code, (at->scale ? __builtin_ctz(at->scale) << 6 | at->index % 8 << 3 : WW_RSP << 3) |
                  at->base % 8);
    ww_x86_bytes(code, &at->displacement, sizeof at->displacement);
}

/* The bits R, X and B, which hold the upper parts of the registers' numbers. */
static unsigned upper_bits(unsigned reg, unsigned second, const ww_x86_address *at) {
    unsigned index = at ? (at->scale ? at->index >> 3 : 0) : second >> 4;
    return (reg >> 3 & 1) << 2 | index << 1 | ((at ? at->base : second) >> 3 & 1);
}

void ww_x86_vector(ww_x86_code *code, const ww_x86_instruction *in) {
    bool reversed = in->opcode & WW_X86_REVERSED, is_short = in->opcode & WW_X86_SHORT;
    unsigned reg = reversed ? in->second : in->reg, second = reversed ? in->reg : in->second;
    unsigned upper = (~upper_bits(reg, second, in->address) & 7) << 5 | (in->opcode >> 8 & 3);
    unsigned middle =
        !!(in->opcode & WW_X86_W) << 7 | (~in->first & 15) << 3 | (in->opcode >> 10 & 3);
    if (in->opcode & WW_X86_VEX) {
        put(code, 0xc4);
        put(code, upper);
        put(code, middle | !is_short << 2);
    } else {
        unsigned length = in->rounding ? (in->rounding - 1) << 1 | 1 : is_short ? 0 : 4;
        put(code, 0x62);
        put(code, upper | (~reg & 16));
        put(code, middle | 4);
        put(code, in->zeroing << 7 | length << 4 | (~in->first & 16) >> 1 | in->mask);
    }
    put(code, in->opcode & 0xff);
    if (in->address)
        put_address(code, reg, in->address);
    else
        put(code, 0xc0 | reg % 8 << 3 | second % 8);
    if (in->opcode & WW_X86_IMMEDIATE)
        put(code, in->immediate);
}

void ww_x86_load(ww_x86_code *code, ww_x86_register to, ww_x86_address from, bool extends) {
    put(code, 0x48 | upper_bits(to, 0, &from));
    put(code, extends ? 0x63 : 0x8b);
    put_address(code, to, &from);
}

void ww_x86_loop_back(ww_x86_code *code, size_t to) {
    ww_x86_bytes(code, "\x0f\x85", 2);
    put_distance(code, to);
}

/* Whether the program drops the status of a call, read from its machine code.
 *
 * The status comes back in eax. This follows the instructions after the call, through jumps and
 * returns, until eax is overwritten or another function is called. Only the commonest instructions
 * are known; any other gives the answer that blames nobody. */
#include "capture/cudart/checks/checks.h"

#ifdef __x86_64__

#include <dlfcn.h>
#include <string.h>
#include <unwind.h>

enum { MAX_FRAMES = 24, MAX_STEPS = 256, REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

typedef struct {
    const uint8_t *returns[MAX_FRAMES];
    unsigned count, steps;
    bool branches;
} walk;

/* How an instruction treats the two operands that its ModRM byte names. */
typedef enum {
    UNKNOWN,
    READS_BOTH,
    WRITES_REGISTER,
    WRITES_OTHER,
    READS_OTHER, /* the register field is no general register */
    SETS_OTHER,  /* likewise, and the other operand is only written */
    VECTORS      /* neither is a general register */
} form;

typedef struct {
    bool register_is_rax, other_is_rax, address_uses_rax;
    const uint8_t *end;
} operands;

static operands read_operands(const uint8_t *at, unsigned rex) {
    unsigned mode = at[0] >> 6, other = at[0] & 7;
    operands read = {.register_is_rax = !(at[0] >> 3 & 7) && !(rex & REX_R), .end = at + 1};
    if (mode != 3 && other == 4) {
        other = *read.end & 7;
        read.address_uses_rax = !(*read.end++ >> 3 & 7) && !(rex & REX_X);
    }
    bool is_rax = !other && !(rex & REX_B);
    read.other_is_rax = is_rax && mode == 3;
    read.address_uses_rax |= is_rax && mode != 3;
    read.end += mode == 1 ? 1 : mode == 2 || (mode == 0 && other == 5) ? 4 : 0;
    return read;
}

static form form_after_escape(uint8_t opcode, bool narrow) {
    static const uint8_t VECTOR_OPCODES[] = {0x10, 0x11, 0x12, 0x14, 0x16, 0x1f, 0x28,
                                             0x29, 0x57, 0x58, 0x59, 0x5a, 0x5c, 0x5e,
                                             0x62, 0x6c, 0x6f, 0x7f, 0xd6, 0xef};
    if (memchr(VECTOR_OPCODES, opcode, sizeof VECTOR_OPCODES))
        return VECTORS;
    if (opcode == 0x7e)
        return narrow ? SETS_OTHER : VECTORS;
    if (opcode == 0xb6 || opcode == 0xb7 || opcode == 0xbe || opcode == 0xbf)
        return WRITES_REGISTER;
    return opcode == 0x6e || opcode == 0x2a ? READS_OTHER : opcode == 0xaf ? READS_BOTH : UNKNOWN;
}

static form form_of(uint8_t opcode, unsigned *immediate_bytes) {
    *immediate_bytes = opcode == 0x81 || opcode == 0xc7 ? 4 : 0;
    *immediate_bytes += opcode == 0x80 || opcode == 0x83 || opcode == 0xc1 || opcode == 0xc6;
    if (*immediate_bytes)
        return opcode == 0xc7 ? SETS_OTHER : READS_OTHER;
    if (opcode == 0x8b || opcode == 0x8d || opcode == 0x63)
        return WRITES_REGISTER;
    if (opcode == 0x89)
        return WRITES_OTHER;
    return (opcode < 0x40 && (opcode & 5) == 1) || opcode == 0x85 ? READS_BOTH : UNKNOWN;
}

typedef enum { KEEPS, READS, OVERWRITES } effect;

static effect effect_of(form kind, operands read) {
    if (read.address_uses_rax)
        return READS;
    if (kind == VECTORS)
        return KEEPS;
    if ((read.register_is_rax && (kind == READS_BOTH || kind == WRITES_OTHER)) ||
        (read.other_is_rax && kind != WRITES_OTHER && kind != SETS_OTHER))
        return READS;
    return read.other_is_rax || (read.register_is_rax && kind == WRITES_REGISTER) ? OVERWRITES
                                                                                  : KEEPS;
}

static const uint8_t *skip_prefixes(const uint8_t *at, unsigned *rex, bool *narrow) {
    for (*narrow = false; *at == 0x66 || *at == 0xf2 || *at == 0xf3 || *at == 0x2e; at++)
        *narrow |= *at == 0x66;
    *rex = (*at & 0xf0) == 0x40 ? *at++ : 0;
    return at;
}

/* Steps over an instruction that does not jump. NULL when it is not known. */
static const uint8_t *step(const uint8_t *at, unsigned rex, bool narrow, effect *result) {
    uint8_t opcode = *at++;
    bool names_rax = !(opcode & 7) && !(rex & REX_B);
    *result = KEEPS;
    if (opcode == 0xc9 || (opcode == 0x90 && names_rax))
        return at;
    if (opcode >= 0x50 && opcode < 0x60) {
        *result = !names_rax ? KEEPS : opcode < 0x58 ? READS : OVERWRITES;
        return at;
    }
    if (opcode >= 0xb8 && opcode < 0xc0 && !narrow) {
        *result = names_rax ? OVERWRITES : KEEPS;
        return at + (rex & REX_W ? 8 : 4);
    }
    if (opcode == 0x0f && at[0] == 0x1e) /* endbr64 */
        return at + 2;
    unsigned immediate_bytes = 0;
    form kind =
        opcode == 0x0f ? form_after_escape(*at++, narrow) : form_of(opcode, &immediate_bytes);
    if (kind == UNKNOWN || (narrow && opcode != 0x0f))
        return NULL;
    operands read = read_operands(at, rex);
    bool clears = opcode == 0x31 && read.register_is_rax && read.other_is_rax;
    *result = clears ? OVERWRITES : effect_of(kind, read);
    return read.end + immediate_bytes;
}

static const uint8_t *target_of(const uint8_t *displacement, bool wide) {
    int32_t distance;
    memcpy(&distance, displacement, wide ? 4 : 1);
    return wide ? displacement + 4 + distance : displacement + 1 + (int8_t)*displacement;
}

/* A jump through the table of imports is a call too. */
static bool is_call(const uint8_t *at) {
    return at[0] == 0xe8 || (at[0] == 0xff && (at[1] == 0x15 || at[1] == 0x25));
}

/* After eax is overwritten, this goes on to the next call to see whether a branch comes first. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_STEPS bounds it
static bool is_dropped(walk *state, const uint8_t *at, unsigned frame) {
    bool dropped = false;
    while (at && state->steps++ < MAX_STEPS) {
        unsigned rex;
        bool narrow;
        effect result;
        at = skip_prefixes(at, &rex, &narrow);
        bool wide = at[0] == 0x0f && (at[1] & 0xf0) == 0x80;
        if (is_call(at))
            return true;
        if (at[0] == 0xc3) {
            at = ++frame < state->count ? state->returns[frame] : NULL;
        } else if (at[0] == 0xe9 || at[0] == 0xeb) {
            at = target_of(at + 1, at[0] == 0xe9);
        } else if (wide || (at[0] & 0xf0) == 0x70) {
            state->branches = true;
            if (dropped || !is_dropped(state, target_of(at + 1 + wide, wide), frame))
                return dropped;
            at += wide ? 6 : 2;
        } else {
            at = step(at, rex, narrow, &result);
            if (result == READS && !dropped)
                return false;
            dropped |= at && result == OVERWRITES;
        }
    }
    state->branches = true;
    return dropped;
}

static bool is_ours(const void *code) {
    Dl_info here, there;
    return dladdr((void *)is_ours, &here) && dladdr(code, &there) &&
           (here.dli_fbase == there.dli_fbase || strstr(there.dli_fname, "/lib/warpwise/"));
}

static _Unwind_Reason_Code note_return(struct _Unwind_Context *context, void *argument) {
    walk *state = argument;
    const uint8_t *address = (const uint8_t *)_Unwind_GetIP(context);
    if (address && (state->count || !is_ours(address)))
        state->returns[state->count++] = address;
    return address && state->count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

ww_status_fate ww_fate_of_status(void) {
    walk state = {0};
    _Unwind_Backtrace(note_return, &state);
    if (!is_dropped(&state, state.returns[0], 0))
        return WW_STATUS_MAY_BE_USED;
    return state.branches ? WW_STATUS_DROPPED_THEN_BRANCHES : WW_STATUS_DROPPED;
}

#else

ww_status_fate ww_fate_of_status(void) {
    return WW_STATUS_UNREADABLE;
}

#endif

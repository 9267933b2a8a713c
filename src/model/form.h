/* An instruction's spelling, taken apart. */
#pragma once

#include "model/machine.h"

typedef struct {
    const char *spelling;
    char opcode[16];
    /* Of its last type, which for a conversion is the source; and of its first. */
    char kind,
        result_kind; /* 'f', 's', 'u', 'b' or 'p'; 'h' for the floats narrower than 32 bits */
    uint8_t bits, result_bits;
} ww_form;

ww_form ww_form_of(const char *spelling);
/* Whether its opcode is among these, which are separated by spaces. */
bool ww_form_is(const ww_form *form, const char *opcodes);
/* Whether it has this modifier, such as "wide". */
bool ww_form_has(const ww_form *form, const char *modifier);

static inline bool ww_form_is_float(const ww_form *form) {
    return form->kind == 'f' || form->kind == 'h';
}

/* What it becomes when nothing is known about its operands or its neighbours. */
ww_machine_op ww_form_op(const ww_gpu *gpu, const ww_form *form);

/* The machine instructions of one PTX instruction, taken alone. The counts are those of the usual
 * path through what ptxas 13.0 emits for sm_90; other architectures differ little. */
#include "model/form.h"

#include "base/bits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FP32 = WW_UNIT_FP32,
    INT = WW_UNIT_INTEGER,
    MUL = WW_UNIT_MULTIPLY,
    FP16 = WW_UNIT_FP16,
    FP64 = WW_UNIT_FP64,
    SFU = WW_UNIT_SPECIAL,
    CVT = WW_UNIT_CONVERT,
    MEM = WW_UNIT_MEMORY,
    TEX = WW_UNIT_TEXTURE,
    CTL = WW_UNIT_CONTROL,
    UNI = WW_UNIT_UNIFORM
};

typedef struct {
    const char *opcodes;
    const char *kinds;    /* of its type; NULL for any */
    uint8_t bits;         /* 0 for any */
    const char *modifier; /* that it must have, or NULL */
    float count[WW_UNITS];
    float parallel; /* those of them that are off the path to its result, less any stalls on it */
    float movable, doubled;
    uint8_t flops; /* that the expansion has, in the type's precision */
    bool branches;
} expansion;

#define BECOMES(...) .count = {__VA_ARGS__}

/* The first row that fits is taken. */
// clang-format off
static const expansion EXPANSIONS[] = {
    {"add sub mul fma mad", "f", 32, BECOMES([FP32] = 1)},
    {"add sub mul fma mad setp set testp", "f", 64, BECOMES([FP64] = 1)},
    {"add sub mul fma mad setp set min max", "h", BECOMES([FP16] = 1)},
    {"min max", "f", 64, BECOMES([FP64] = 1, [INT] = 3), .parallel = 1},
    {"neg abs", "fh", BECOMES(0)},

    {"div", "f", 32, "approx", BECOMES([SFU] = 1, [FP32] = 3, [INT] = 1), .parallel = 1, .flops = 1},
    {"div", "f", 32, "full", BECOMES([SFU] = 1, [FP32] = 5, [INT] = 2), .parallel = 3, .flops = 1},
    {"div", "f", 32, BECOMES([SFU] = 2, [FP32] = 5, [CTL] = 3), .flops = 10, .branches = true},
    {"div", "f", 64, BECOMES([SFU] = 1, [FP64] = 8, [INT] = 4, [FP32] = 1, [CTL] = 3),
     .movable = 2, .doubled = 5, .flops = 15, .branches = true},
    {"rsqrt", "f", 64, "ftz", BECOMES([SFU] = 1)},
    {"rcp", "f", 64, "approx", BECOMES([SFU] = 1)},
    {"rcp rsqrt", "f", 64, BECOMES([SFU] = 1, [FP64] = 5, [INT] = 4, [CTL] = 3),
     .parallel = 2, .movable = 2, .doubled = 5, .flops = 10, .branches = true},
    {"sqrt", "f", 64, BECOMES([SFU] = 1, [FP64] = 8, [INT] = 6, [CTL] = 3),
     .parallel = 8, .movable = 4, .doubled = 5, .flops = 13, .branches = true},
    {"sqrt rcp rsqrt ex2 lg2", "f", 32, "ftz.approx", BECOMES([SFU] = 1)},
    {"sqrt rcp rsqrt ex2 lg2", "f", 32, "approx", BECOMES([SFU] = 1, [FP32] = 2, [INT] = 1),
     .parallel = -2},
    {"sqrt", "f", 32, BECOMES([SFU] = 1, [FP32] = 4, [INT] = 2, [CTL] = 3),
     .parallel = 1, .movable = 1, .flops = 6, .branches = true},
    {"rcp", "f", 32, BECOMES([SFU] = 1, [FP32] = 3, [INT] = 3, [CTL] = 3),
     .parallel = -4, .movable = 1, .flops = 5, .branches = true},
    {"sin cos", BECOMES([SFU] = 1, [FP32] = 1), .flops = 1},
    {"tanh ex2", BECOMES([SFU] = 1)},

    {"div rem", "su", 64, BECOMES([SFU] = 1, [CVT] = 2, [MUL] = 32, [INT] = 45, [CTL] = 4),
     .parallel = 13, .doubled = 32, .branches = true},
    {"div rem", "s", BECOMES([SFU] = 3, [MUL] = 4, [INT] = 16), .movable = 4, .doubled = 2},
    {"div rem", BECOMES([SFU] = 3, [MUL] = 4, [INT] = 10), .movable = 4, .doubled = 2},
    {"mul mad", "su", 64, "hi", BECOMES([MUL] = 5, [INT] = 3), .parallel = 2, .doubled = 4},
    {"mul mad", "su", 64, BECOMES([MUL] = 3, [INT] = 1), .parallel = 1, .movable = 1, .doubled = 1},
    {"mul mad madc", .modifier = "hi", BECOMES([MUL] = 1), .parallel = -1, .doubled = 1},
    {"mul mad", .modifier = "wide", BECOMES([MUL] = 1), .doubled = 1},
    {"mul mad madc mul24 mad24 dp4a dp2a", BECOMES([MUL] = 1)},
    {"add sub neg", .bits = 64, BECOMES([INT] = 2), .movable = 1},
    {"add sub neg addc subc", BECOMES([INT] = 1), .movable = 1},
    {"popc brev bfind", BECOMES([SFU] = 1)},
    {"clz", BECOMES([SFU] = 1, [INT] = 1)},
    {"min max abs", .bits = 64, BECOMES([INT] = 4), .parallel = 1},
    {"and or xor not shl shr selp", .bits = 64, BECOMES([INT] = 2), .parallel = 1},
    {"setp", .bits = 64, BECOMES([INT] = 2)},
    {"shl", BECOMES([INT] = 1), .movable = 1},
    {"not", "p", BECOMES(0)},
    {"bfe bfi set", BECOMES([INT] = 2)},
    {"mov", BECOMES(0)},
    {"cvta", .modifier = "global", BECOMES(0)},

    {"bra brx ret exit call bar barrier membar fence nanosleep trap", BECOMES([CTL] = 1)},
    {"ld ldu", .modifier = "param", BECOMES([UNI] = 1)},
    {"ld", .modifier = "const", BECOMES([UNI] = 1)},
    {"st", .modifier = "param", BECOMES(0)},
    {"ld ldu st atom red cp prefetch mbarrier shfl ldmatrix stmatrix match", BECOMES([MEM] = 1)},
    {"tex", .modifier = "1d", BECOMES([TEX] = 1)},
    {"tex tld4 txq suld sust sured suq", BECOMES([TEX] = 1), .doubled = 1},
    {"redux", BECOMES([SFU] = 1), .parallel = -6},
    {"vote", BECOMES([INT] = 1), .parallel = -3},
    {NULL, BECOMES([INT] = 1)}};
// clang-format on

static bool has_modifier(const ww_form *form, const char *modifier) {
    if (modifier && !strcmp(modifier, "ftz.approx"))
        return ww_form_has(form, "ftz") && ww_form_has(form, "approx");
    return !modifier || ww_form_has(form, modifier);
}

static bool fits(const expansion *row, const ww_form *form) {
    return (!row->bits || row->bits == form->bits) &&
           (!row->kinds || (form->kind && strchr(row->kinds, form->kind))) &&
           (!row->opcodes || ww_form_is(form, row->opcodes)) && has_modifier(form, row->modifier);
}

static expansion conversion(const ww_form *form) {
    bool from_float = ww_form_is_float(form);
    bool to_float = form->result_kind == 'f' || form->result_kind == 'h';
    if (!from_float && !to_float) {
        bool free = form->result_bits <= form->bits || (form->bits == 32 && form->kind == 'u');
        return (expansion){.count[INT] = !free};
    }
    if (form->bits == 64 || form->result_bits == 64)
        return (expansion){.count[CVT] = 1};
    if (form->kind == 'h' && to_float)
        return (expansion){.count[FP16] = 1};
    if (from_float && to_float && ww_form_has(form, "sat"))
        return (expansion){.count[FP32] = 1};
    bool on_integer_unit = form->result_kind == 'h' || (!from_float && form->bits == 32);
    return on_integer_unit ? (expansion){.count[INT] = 1} : (expansion){.count[SFU] = 1};
}

/* From a shape such as ".m16n8k16"; 0 when there is none. */
static double matrix_volume(const char *spelling, double *result_elements) {
    for (const char *at = strstr(spelling, ".m"); at; at = strstr(at + 1, ".m")) {
        char *end;
        double m = (double)strtoul(at + 2, &end, 10);
        if (!m || *end != 'n')
            continue;
        *result_elements = m * (double)strtoul(end + 1, &end, 10);
        return *end == 'k' ? *result_elements * (double)strtoul(end + 1, NULL, 10) : 0;
    }
    return 0;
}

/* Tensor cores take the same time for the same bits of input, but for doubles. */
static ww_machine_op matrix_op(const ww_gpu *gpu, const ww_form *form) {
    enum { UNIT_VOLUME = 16 * 8 * 16, UNIT_ELEMENTS = 16 * 8 };
    double elements = UNIT_ELEMENTS, volume = matrix_volume(form->spelling, &elements);
    if (ww_form_has(form, "load") || ww_form_has(form, "store"))
        return (ww_machine_op){.count[MEM] = ww_form_has(form, "shared") ? 2 : 4,
                               .part = ww_form_has(form, "load") ? WW_PART_READ : WW_PART_WRITE};
    double flops = gpu->rates.tensor_flops;
    if (form->bits == 64)
        flops = 4 * gpu->rates.fp64_lanes;
    else if (strstr(form->spelling, ".tf32"))
        flops /= 2;
    else if (strstr(form->spelling, ".s8") || strstr(form->spelling, ".u8") ||
             strstr(form->spelling, ".e4m3") || strstr(form->spelling, ".e5m2"))
        flops *= 2;
    return (ww_machine_op){.count[WW_UNIT_TENSOR] = fmax(1, volume / UNIT_VOLUME),
                           .latency_cycles = gpu->rates.tensor_cycles,
                           .tensor_cycles = 2 * volume / flops};
}

static ww_machine_part part_of(const ww_form *form) {
    if (ww_form_has(form, "param"))
        return WW_PART_PLAIN;
    if (ww_form_is(form, "ld ldu ldmatrix suld")) {
        bool stable = ww_form_has(form, "nc") || ww_form_has(form, "const");
        return stable ? WW_PART_STABLE_READ : WW_PART_READ;
    }
    if (ww_form_is(form, "cp")) {
        if (strstr(form->spelling, ".wait_"))
            return WW_PART_COPY_WAIT;
        return strstr(form->spelling, ".commit_") ? WW_PART_PLAIN : WW_PART_COPY;
    }
    if (ww_form_is(form, "bar barrier"))
        return ww_form_has(form, "warp") ? WW_PART_PLAIN : WW_PART_BARRIER;
    return ww_form_is(form, "tex tld4")                ? WW_PART_STABLE_READ
           : ww_form_is(form, "st stmatrix sust")      ? WW_PART_WRITE
           : ww_form_is(form, "atom red sured")        ? WW_PART_UPDATE
           : ww_form_is(form, "shfl match")            ? WW_PART_SHUFFLE
           : ww_form_is(form, "membar fence")          ? WW_PART_FENCE
           : ww_form_is(form, "bra brx ret exit call") ? WW_PART_JUMP
                                                       : WW_PART_PLAIN;
}

static double latency_of(const ww_rates *rates, const expansion *row, const ww_form *form) {
    const float *count = row->count;
    double simple = count[FP32] + count[INT] + count[MUL] + count[FP16] + count[CTL];
    double special = (row->branches ? 1 : count[SFU]) + count[CVT];
    double cycles = fmax(0, simple - row->parallel) * rates->alu_cycles +
                    count[FP64] * rates->fp64_cycles + special * rates->special_cycles;
    if (ww_form_is(form, "setp"))
        cycles += rates->compare_cycles - rates->alu_cycles;
    if (ww_form_is(form, "shfl match"))
        cycles += rates->shuffle_cycles;
    if (ww_form_is(form, "membar fence") && !ww_form_has(form, "proxy"))
        cycles += ww_form_has(form, "cta") ? rates->l1_cycles : rates->fence_cycles;
    return cycles + (row->branches ? rates->branch_cycles : 0);
}

static unsigned plain_flops(const ww_form *form) {
    return ww_form_is(form, "fma mad") ? 2 : ww_form_is(form, "add sub mul");
}

ww_machine_op ww_form_op(const ww_gpu *gpu, const ww_form *form) {
    if (ww_form_is(form, "mma wmma"))
        return matrix_op(gpu, form);
    const expansion *found = EXPANSIONS;
    while (!fits(found, form))
        found++;
    expansion row = ww_form_is(form, "cvt") ? conversion(form) : *found;
    ww_machine_op op = {.latency_cycles = latency_of(&gpu->rates, &row, form),
                        .movable = row.movable,
                        .doubled = row.doubled,
                        .part = part_of(form),
                        .branches = row.branches,
                        .updates_float = ww_form_is_float(form)};
    memcpy(op.count, row.count, sizeof op.count);
    if (form->kind == 'f')
        *(form->bits == 64 ? &op.fp64_flops : &op.fp32_flops) = row.flops + plain_flops(form);
    if (form->kind == 'f' && form->bits == 64)
        op.fp32_flops = 2 * (uint8_t)row.count[FP32]; /* a division checks its range with one */
    return op;
}

ww_machine_op ww_machine_op_of(const ww_gpu *gpu, const char *spelling) {
    ww_form form = ww_form_of(spelling);
    return ww_form_op(gpu, &form);
}

const char *ww_unit_name(ww_unit unit) {
    static const char *const NAMES[WW_UNITS] = {"fp32",    "integer", "multiply", "fp16",
                                                "fp64",    "special", "convert",  "memory",
                                                "texture", "tensor",  "control",  "uniform"};
    return NAMES[unit];
}

double ww_unit_cycles(const ww_gpu *gpu, const ww_machine_op *op, ww_unit unit) {
    const ww_rates *rates = &gpu->rates;
    double lanes = op->count[unit] * WW_RECORD_LANES;
    switch (unit) {
    case WW_UNIT_FP32:
        return lanes / rates->fp32_lanes;
    case WW_UNIT_INTEGER:
        return WW_MAX(0, lanes - op->movable * WW_RECORD_LANES) / rates->alu_lanes;
    case WW_UNIT_MULTIPLY:
        return (lanes + op->doubled * WW_RECORD_LANES) / rates->multiply_lanes;
    case WW_UNIT_FP16:
        return lanes / rates->fp16_lanes;
    case WW_UNIT_FP64:
        return (lanes + op->doubled * WW_RECORD_LANES * rates->fp64_lanes /
                            WW_MAX(rates->fp64_lanes, rates->alu_lanes)) /
               rates->fp64_lanes;
    case WW_UNIT_SPECIAL:
        return lanes / rates->special_lanes;
    case WW_UNIT_CONVERT:
        return lanes / rates->convert_lanes;
    case WW_UNIT_MEMORY:
        return lanes / rates->load_store_lanes;
    case WW_UNIT_TEXTURE:
        return (lanes + op->doubled * WW_RECORD_LANES) / rates->texture_lanes;
    case WW_UNIT_TENSOR:
        return op->tensor_cycles;
    default:
        return 0;
    }
}

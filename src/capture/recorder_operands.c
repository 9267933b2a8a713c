/* Copies an instruction's registers and literals into the record, for the model's dataflow. */
#include "capture/recorder_state.h"

#include "base/bits.h"
#include "base/text.h"

#include <string.h>

typedef struct {
    const ww_kernel *kernel;
    const ww_ptx_body *body;
    uint32_t first_register; /* of the function, in the kernel's numbering */
    ww_record_operands *into;
} copier;

static ww_record_register register_of(const copier *copy, const ww_ptx_operand *operand) {
    ww_ptx_type type = copy->body->registers.items[operand->index].type;
    uint32_t words = type == WW_TYPE_PRED ? 0 : ww_divide_up(ww_ptx_type_bits(type), 32);
    return (ww_record_register){.number = copy->first_register + operand->index, .words = words};
}

static int64_t shared_offset(const ww_kernel *kernel, const ww_ptx_variable *variable) {
    for (size_t i = 0; i < kernel->shared_variables.count; i++) {
        const ww_shared_variable *placed = &kernel->shared_variables.items[i];
        if (placed->name && !strcmp(placed->name, variable->name))
            return placed->packed_offset;
    }
    return 0;
}

static void add_source(const copier *copy, ww_record_register source, int64_t value) {
    ww_record_operands *into = copy->into;
    if (into->read_count < WW_RECORD_LITERALS)
        into->literals[into->read_count] = value;
    if (into->read_count < WW_RECORD_READS)
        into->reads[into->read_count++] = source;
}

static void add_operand(const copier *copy, const ww_ptx_operand *operand, bool written) {
    ww_record_operands *into = copy->into;
    switch (operand->kind) {
    case WW_OPERAND_REGISTER:
        if (!written)
            add_source(copy, register_of(copy, operand), 0);
        else if (into->write_count < WW_RECORD_WRITES)
            into->writes[into->write_count++] = register_of(copy, operand);
        return;
    case WW_OPERAND_INTEGER:
    case WW_OPERAND_F32:
    case WW_OPERAND_F64:
        add_source(copy, (ww_record_register){0}, (int64_t)operand->bits);
        return;
    case WW_OPERAND_VARIABLE:
        add_source(copy, (ww_record_register){0},
                   shared_offset(copy->kernel, operand->variable) + operand->offset);
        return;
    case WW_OPERAND_ADDRESS:
        into->offset = operand->offset;
        break;
    default:
        break;
    }
    for (uint32_t i = 0; i < operand->item_count; i++)
        add_operand(copy, &operand->items[i], written && operand->kind != WW_OPERAND_ADDRESS);
}

static bool has_result(const ww_ptx_instruction *in) {
    if (ww_starts_with(in->opcode, "bar"))
        return strstr(in->spelling, ".red") != NULL;
    return ww_word_index(in->opcode, "brx call nanosleep stackrestore") < 0;
}

static void copy_operands(const copier *copy, const ww_ptx_instruction *in) {
    for (unsigned i = 0; i < in->operand_count; i++)
        add_operand(copy, &in->operands[i], i == 0 && has_result(in));
    if (in->guard && in->guard->kind == WW_OPERAND_REGISTER)
        copy->into->guard = register_of(copy, in->guard);
}

/* A function's sites are consecutive, and its body was parsed when the kernel was decoded. */
uint32_t ww_recorder_operands(const ww_kernel *kernel, ww_record_instruction *instructions) {
    copier copy = {.kernel = kernel};
    uint32_t register_end = 1;
    for (size_t i = 0; i < kernel->sites.count; i++) {
        const ww_site *site = &kernel->sites.items[i];
        if (!i || site->function != site[-1].function) {
            ww_error err;
            ww_ptx_body_of((ww_ptx_function *)site->function, &copy.body, &err);
            copy.first_register = register_end;
            register_end += copy.body->registers.count;
        }
        copy.into = &instructions[i].operands;
        copy_operands(&copy, site->instruction);
    }
    return register_end;
}

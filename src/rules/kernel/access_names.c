/* PTX has no names for pointers. A global array's is found by following the address back to a
 * parameter of the kernel. The line may subscript that name, or a member of it; or another name, a
 * local pointer or a function's parameter; or it may hide the access in a macro or an operator. */
#include "rules/kernel/access.h"

#include "base/demangle.h"
#include "base/text.h"
#include "rules/wording.h"

#include <string.h>

/* nvcc calls a kernel's third parameter KERNEL_param_2. */
int ww_parameter_of(const ww_run_kernel *kernel, uint32_t instruction) {
    static const char MARK[] = "_param_";
    const char *symbol = kernel->instructions[instruction].symbol;
    if (!symbol || !ww_starts_with(symbol, kernel->code->name))
        return -1;
    const char *rest = symbol + strlen(kernel->code->name);
    int64_t number;
    return ww_starts_with(rest, MARK) &&
                   ww_parse_integer(rest + strlen(MARK), 0, UINT16_MAX, &number)
               ? (int)number
               : -1;
}

const char *ww_parameter_as_written(ww_check *check, const ww_run_kernel *kernel, int number) {
    return number < 0 ? NULL
                      : ww_source_parameter(check->sources, ww_location_of(kernel->code->place),
                                            ww_base_name(check->arena, kernel->name), number);
}

static bool is_parameter(ww_check *check, const ww_run_kernel *kernel, const char *name) {
    const char *each;
    for (int i = 0; (each = ww_parameter_as_written(check, kernel, i)); i++)
        if (!strcmp(each, name))
            return true;
    return false;
}

/* The one parameter among these instructions that is taken as a global address, or -1. */
static int only_pointer(const ww_run_kernel *kernel, const uint32_t *instructions, size_t count) {
    int found = -1;
    for (size_t i = 0; i < count; i++) {
        const ww_record_instruction *it = &kernel->instructions[instructions[i]];
        uint32_t source = it->depends_on[0];
        if (!ww_starts_with(it->spelling, "cvta.to.global"))
            continue;
        int number =
            source == WW_RECORD_NO_INSTRUCTION || kernel->instructions[source].operands.offset
                ? -1
                : ww_parameter_of(kernel, source);
        if (number < 0 || (found >= 0 && number != found))
            return -1;
        found = number;
    }
    return found;
}

/* For a line that does not subscript the parameter which the address comes from. */
static const char *guess_name(ww_check *check, const ww_run_kernel *kernel, uint32_t instruction,
                              bool writes, int pointer) {
    const ww_record_place *place = ww_user_place(kernel->instructions[instruction].place);
    const char *on_line = ww_source_only_array(check->sources, ww_location_of(place), writes);
    const char *passed = ww_parameter_as_written(check, kernel, pointer);
    bool is_another =
        on_line && passed && !place->inlined_at && is_parameter(check, kernel, on_line);
    return on_line && !is_another ? on_line : passed;
}

ww_written_access ww_access_as_written(ww_check *check, const ww_run_kernel *kernel,
                                       uint32_t instruction, ww_record_operation operation,
                                       const ww_record_buffer *buffer) {
    ww_written_access written = {.at = ww_instruction_location(kernel, instruction)};
    bool writes = operation == WW_RECORD_STORE;
    uint32_t ancestors[WW_MAX_ANCESTORS];
    size_t count = ww_find_ancestors(kernel, instruction, ancestors);
    for (size_t i = 0; i < count; i++) {
        if (!ww_ends_with(kernel->instructions[ancestors[i]].spelling, "64"))
            continue;
        const char *name =
            ww_parameter_as_written(check, kernel, ww_parameter_of(kernel, ancestors[i]));
        written.name = ww_source_member_array(check->sources, written.at, name, writes) ?: name;
        if (ww_source_find_access(check->sources, &written.at, written.name, writes))
            return written;
    }
    written.name = buffer->name ? ww_demangle_variable(check->arena, buffer->name)
                                : guess_name(check, kernel, instruction, writes,
                                             only_pointer(kernel, ancestors, count));
    ww_source_find_access(check->sources, &written.at, written.name, writes);
    return written;
}

/* Follows each function's registers backwards, ignoring the order of its instructions: from the
 * branches to the loads that decide them, and from the accesses to the source of their pointers. */
#include "analysis/race/traits.h"

#include "analysis/race/loads.h"
#include "base/text.h"

/* A pointer has a mark for each of its uses, from USED_FOR up. */
enum { MENTIONED = 1, MENTIONED_AGAIN = 2, DECIDES = 4, USED_FOR = 8 };
enum { ANY_USE = (USED_FOR << WW_USES) - USED_FOR };
enum { MAX_UNIT_SHIFT = 4 };

typedef struct {
    const ww_kernel *kernel;
    ww_traits *traits;
    uint32_t first_site, end_site; /* of the function at hand */
    WW_VEC(uint8_t) marks;         /* by register */
    bool changed;
} flow;

static const ww_ptx_instruction *instruction_at(const flow *f, uint32_t site) {
    return f->kernel->sites.items[site].instruction;
}

static unsigned marks_of(const flow *f, const ww_ptx_operand *operand) {
    unsigned marks = operand->kind == WW_OPERAND_REGISTER ? f->marks.items[operand->index] : 0;
    for (unsigned i = 0; i < operand->item_count; i++)
        marks |= marks_of(f, &operand->items[i]);
    return marks;
}

static unsigned marks_of_result(const flow *f, const ww_ptx_instruction *in) {
    return in->operand_count && in->operands->kind != WW_OPERAND_ADDRESS ? marks_of(f, in->operands)
                                                                         : 0;
}

static void mark(flow *f, const ww_ptx_operand *operand, unsigned with) {
    for (unsigned i = 0; i < operand->item_count; i++)
        mark(f, &operand->items[i], with);
    if (operand->kind != WW_OPERAND_REGISTER)
        return;
    while (f->marks.count <= operand->index)
        WW_PUSH(&f->traits->arena, &f->marks, 0);
    uint8_t *marks = &f->marks.items[operand->index];
    with |= with & *marks & MENTIONED ? MENTIONED_AGAIN : 0;
    f->changed |= (with & ~*marks) != 0;
    *marks |= with;
}

/* The marks of the addresses of an instruction that may reach global memory, or 0. */
static unsigned uses_in(const ww_ptx_instruction *in) {
    const char *spelling = in->spelling;
    if (!ww_address_operand(in) ||
        (!strstr(spelling, ".global") &&
         WW_HOLDS_ANY(spelling, ".shared", ".local", ".param", ".const")))
        return 0;
    bool is_atomic = ww_has_opcode(in, "atom") || ww_has_opcode(in, "red");
    bool writes =
        is_atomic || ww_has_opcode(in, "st") || WW_HOLDS_ANY(spelling, "wmma.store", "bulk.global");
    return (writes ? USED_FOR << WW_USE_WRITING : 0) |
           (!is_atomic || strstr(spelling, ".cta") ? USED_FOR << WW_USE_UNGUARDED : 0);
}

/* Of several addresses, the first is the one that is written. */
static unsigned uses_of(const ww_ptx_instruction *in, const ww_ptx_operand *operand) {
    if (operand->kind != WW_OPERAND_ADDRESS || !operand->item_count)
        return 0;
    return uses_in(in) &
           (operand == ww_address_operand(in) ? ANY_USE : USED_FOR << WW_USE_UNGUARDED);
}

static void seed(flow *f, const ww_ptx_instruction *in) {
    /* What goes to another function may decide a branch there. */
    unsigned leaves = ww_has_opcode(in, "st") && strstr(in->spelling, ".param") ? DECIDES : 0;
    for (unsigned i = 0; i < in->operand_count; i++)
        mark(f, &in->operands[i], MENTIONED | leaves | uses_of(in, &in->operands[i]));
    if (in->guard)
        mark(f, in->guard, MENTIONED | DECIDES);
}

static bool passes_pointer(const ww_ptx_instruction *in, unsigned source) {
    return ww_has_opcode(in, "mad")
               ? source == 3
               : ww_has_opcode(in, "mov") || ww_has_opcode(in, "add") || ww_has_opcode(in, "sub") ||
                     ww_has_opcode(in, "cvta") || ww_has_opcode(in, "and") ||
                     ww_has_opcode(in, "or") || (ww_has_opcode(in, "selp") && source < 3);
}

static void spread(flow *f, const ww_ptx_instruction *in) {
    unsigned marks = marks_of_result(f, in) & (DECIDES | ANY_USE);
    for (unsigned i = 1; marks && i < in->operand_count; i++)
        if (in->operands[i].kind != WW_OPERAND_ADDRESS)
            mark(f, &in->operands[i], passes_pointer(in, i) ? marks : marks & DECIDES);
}

static void add_variable(flow *f, ww_pointer_use use, const ww_ptx_operand *operand) {
    if (operand->kind != WW_OPERAND_VARIABLE || operand->variable->space != WW_SPACE_GLOBAL)
        return;
    const ww_region *region = ww_program_variable(f->kernel->program, operand->variable);
    if (region)
        WW_PUSH(&f->traits->arena, &f->traits->sources[use].variables, region->address);
}

/* False when the load is not from a named parameter of the kernel. */
static bool add_parameters(flow *f, ww_pointer_use use, const ww_ptx_instruction *in) {
    const ww_ptx_operand *address = ww_address_operand(in), *result = in->operands;
    const ww_ptx_variables *parameters = &f->kernel->entry->parameters;
    for (size_t i = 0; address->items->kind == WW_OPERAND_VARIABLE && i < parameters->count; i++) {
        if (parameters->items[i] != address->items->variable)
            continue;
        uint64_t at =
            f->kernel->parameters.items[i].offset + address->offset + address->items->offset;
        for (unsigned e = 0; e < WW_MAX(result->item_count, 1); e++, at += sizeof(uint64_t))
            if (at < f->kernel->parameter_bytes &&
                at + sizeof(uint64_t) <= f->kernel->parameter_bytes &&
                marks_of(f, result->item_count ? &result->items[e] : result) & USED_FOR << use)
                WW_PUSH(&f->traits->arena, &f->traits->sources[use].parameters, at);
        return true;
    }
    return false;
}

static void find_pointer_source(flow *f, ww_pointer_use use, const ww_ptx_instruction *in) {
    for (unsigned i = 0; i < in->operand_count; i++)
        if (uses_of(in, &in->operands[i]) & USED_FOR << use)
            add_variable(f, use, in->operands[i].items);
    if (!(marks_of_result(f, in) & USED_FOR << use))
        return;
    for (unsigned i = 1; i < in->operand_count; i++)
        add_variable(f, use, &in->operands[i]);
    if (ww_address_operand(in) && ww_ptx_type_bits(in->types[0]) == 64 &&
        !add_parameters(f, use, in))
        f->traits->sources[use].anywhere = true;
}

static uint32_t used_bytes_of(const flow *f, const ww_ptx_instruction *in, uint32_t width_bytes) {
    const ww_ptx_operand *result = in->operands;
    uint64_t used = (1ULL << width_bytes) - 1;
    unsigned count = ww_has_opcode(in, "ld") ? WW_MAX(result->item_count, 1) : 0;
    for (unsigned e = 0; e < count; e++)
        if (!(marks_of(f, result->item_count ? &result->items[e] : result) & MENTIONED_AGAIN))
            used &= ~(((1ULL << width_bytes / count) - 1) << e * width_bytes / count);
    return used;
}

static ww_strength strength_of(const flow *f, const ww_access_spec *spec) {
    const ww_ptx_instruction *in = instruction_at(f, spec->site);
    bool decides = marks_of_result(f, in) & DECIDES;
    if (spec->order == WW_ORDER_WEAK)
        return decides && ww_address_operand(in) && ww_load_is_peek(f->kernel, spec->site)
                   ? WW_STRENGTH_ATOMIC
                   : WW_STRENGTH_PLAIN;
    return spec->order == WW_ORDER_VOLATILE && !decides ? WW_STRENGTH_VOLATILE : WW_STRENGTH_ATOMIC;
}

static bool is_exempt(const flow *f, const ww_access_spec *spec) {
    return spec->hidden || (spec->kind == WW_ACCESS_LOAD && spec->order == WW_ORDER_WEAK &&
                            ww_load_may_be_speculative(f->kernel, spec->site));
}

static void describe(flow *f, const ww_access_spec *spec) {
    const ww_ptx_instruction *in = instruction_at(f, spec->site);
    ww_traits *traits = f->traits;
    traits->of[spec->number] =
        (ww_trait){.spec = spec,
                   .kind = spec->kind,
                   .strength = strength_of(f, spec),
                   .used_bytes = is_exempt(f, spec) ? 0 : used_bytes_of(f, in, spec->width_bytes),
                   .acquires = spec->order == WW_ORDER_ACQUIRE || spec->order == WW_ORDER_ACQ_REL ||
                               (spec->order != WW_ORDER_WEAK && !spec->hidden &&
                                marks_of_result(f, in) & MENTIONED_AGAIN),
                   .releases = spec->order == WW_ORDER_RELEASE || spec->order == WW_ORDER_ACQ_REL,
                   .compares = strstr(in->spelling, ".cas"),
                   .collective = ww_has_opcode(in, "wmma") || ww_has_opcode(in, "ldmatrix") ||
                                 ww_has_opcode(in, "stmatrix")};
    traits->acquires |= traits->of[spec->number].acquires;
    traits->releases |= traits->of[spec->number].releases;
    if (spec->kind == WW_ACCESS_LOAD || spec->hidden || !spec->width_bytes)
        return;
    unsigned shift = __builtin_ctz(spec->width_bytes);
    if (spec->space == WW_SPACE_SHARED || spec->space == WW_SPACE_GENERIC)
        traits->shared_shift = WW_MIN(traits->shared_shift, shift);
    if (spec->space == WW_SPACE_GLOBAL || spec->space == WW_SPACE_GENERIC)
        traits->global_shift = WW_MIN(traits->global_shift, shift);
}

static void follow_function(flow *f) {
    f->marks.count = 0;
    for (uint32_t site = f->first_site; site < f->end_site; site++)
        seed(f, instruction_at(f, site));
    for (bool forwards = false; f->changed; forwards = !forwards) {
        f->changed = false;
        for (uint32_t i = 0; i < f->end_site - f->first_site; i++)
            spread(f, instruction_at(f, forwards ? f->first_site + i : f->end_site - 1 - i));
    }
    for (uint32_t site = f->first_site; site < f->end_site; site++) {
        const ww_ptx_instruction *in = instruction_at(f, site);
        for (ww_pointer_use use = 0; use < WW_USES; use++)
            find_pointer_source(f, use, in);
        f->traits->releases |= ww_has_opcode(in, "fence") || ww_has_opcode(in, "membar");
    }
}

/* Sites and accesses are both numbered function by function. */
void ww_traits_init(ww_traits *traits, const ww_kernel *kernel) {
    uint32_t count = ww_kernel_access_count(kernel), number = 0;
    const ww_site *sites = kernel->sites.items;
    *traits = (ww_traits){.shared_shift = MAX_UNIT_SHIFT, .global_shift = MAX_UNIT_SHIFT};
    traits->of = WW_NEW(&traits->arena, ww_trait, count);
    flow f = {.kernel = kernel, .traits = traits};
    for (; f.first_site < kernel->sites.count; f.first_site = f.end_site) {
        while (f.end_site < kernel->sites.count &&
               sites[f.end_site].function == sites[f.first_site].function)
            f.end_site++;
        follow_function(&f);
        for (; number < count && ww_kernel_access(kernel, number)->site < f.end_site; number++)
            describe(&f, ww_kernel_access(kernel, number));
    }
}

void ww_traits_release(ww_traits *traits) {
    ww_arena_release(&traits->arena);
}

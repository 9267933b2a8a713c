/* nvcc writes most registers once, so the nearest writer before a site, and the readers after it,
 * are taken for the real ones. */
#include "analysis/race/loads.h"

#include "base/bits.h"

enum { PEEK_SITES = 48, WRITER_SITES = 200 };
enum { MAX_SPECULATED_OPERATIONS = 3, MAX_INDEX_OPERATIONS = 6 };

const ww_ptx_operand *ww_address_operand(const ww_ptx_instruction *in) {
    for (unsigned i = 0; i < in->operand_count; i++)
        if (in->operands[i].kind == WW_OPERAND_ADDRESS && in->operands[i].item_count)
            return &in->operands[i];
    return NULL;
}

/* The instruction at `site`, or NULL when that is not in the function of `near`. */
static const ww_ptx_instruction *beside(const ww_kernel *kernel, uint32_t near, uint32_t site) {
    const ww_site *sites = kernel->sites.items;
    return site < kernel->sites.count && sites[site].function == sites[near].function
               ? sites[site].instruction
               : NULL;
}

static bool names(const ww_ptx_operand *operand, uint32_t index) {
    bool found = operand->kind == WW_OPERAND_REGISTER && operand->index == index;
    for (unsigned i = 0; !found && i < operand->item_count; i++)
        found = names(&operand->items[i], index);
    return found;
}

static bool writes(const ww_ptx_instruction *in, uint32_t index) {
    return in->operand_count > 1 && in->operands->kind == WW_OPERAND_REGISTER &&
           in->operands->index == index;
}

/* Moves `site` back to the instruction that wrote the operand, and returns it; or NULL. */
static const ww_ptx_instruction *writer_of(const ww_kernel *kernel, const ww_ptx_operand *operand,
                                           uint32_t *site) {
    uint32_t reach = operand->kind == WW_OPERAND_REGISTER ? WRITER_SITES : 0;
    for (const ww_ptx_instruction *in; reach-- && (in = beside(kernel, *site, *site - 1));) {
        --*site;
        if (writes(in, operand->index))
            return in;
    }
    return NULL;
}

/* A site's address as a register or variable and an offset, looking through copies. */
static ww_ptx_operand place_of(const ww_kernel *kernel, uint32_t site) {
    const ww_ptx_operand *address = ww_address_operand(kernel->sites.items[site].instruction);
    ww_ptx_operand place = *address->items;
    int64_t offset = address->offset;
    for (const ww_ptx_instruction *in; (in = writer_of(kernel, &place, &site));
         place = in->operands[1]) {
        if (ww_has_opcode(in, "add") && in->operand_count == 3 &&
            in->operands[2].kind == WW_OPERAND_INTEGER)
            offset += (int64_t)in->operands[2].bits;
        else if (!ww_has_opcode(in, "mov") && !ww_has_opcode(in, "cvta"))
            break;
    }
    place.offset += offset;
    return place;
}

/* With -G, atomics are calls, whose address is hard to follow. */
static bool calls_atomic(const ww_ptx_instruction *in) {
    for (unsigned i = 0; i < in->operand_count; i++)
        if (in->operands[i].kind == WW_OPERAND_FUNCTION &&
            strcasestr(in->operands[i].function->name, "atomic"))
            return true;
    return false;
}

/* The atomic follows the load, or is in the same loop. */
bool ww_load_is_peek(const ww_kernel *kernel, uint32_t site) {
    const ww_site *load = &kernel->sites.items[site];
    uint32_t before = load->loop_first == load->loop_end ? 0 : site - load->loop_first;
    for (uint32_t at = site - WW_MIN(before, PEEK_SITES); at < site + PEEK_SITES; at++) {
        const ww_ptx_instruction *in = beside(kernel, site, at);
        if (in && at > site && calls_atomic(in))
            return true;
        if (!in || !(ww_has_opcode(in, "atom") || ww_has_opcode(in, "red")) ||
            !ww_address_operand(in))
            continue;
        ww_ptx_operand a = place_of(kernel, site), b = place_of(kernel, at);
        if (a.kind == b.kind && a.index == b.index && a.variable == b.variable &&
            a.offset == b.offset)
            return true;
    }
    return false;
}

/* Whether `site` is under a condition that comes after `source`. Unless the load is clamped, only
 * conditions count that are in a loop which it may have been hoisted out of. */
static bool is_conditional(const ww_kernel *kernel, uint32_t source, uint32_t site, bool clamped) {
    const ww_site *sites = kernel->sites.items;
    if (!clamped &&
        (sites[site].loop_first == sites[site].loop_end || sites[site].loop_first <= source))
        return false;
    for (uint32_t at = clamped ? source : sites[site].loop_first; at < site; at++)
        if (sites[at].conditional && !sites[at].leaves_loop && sites[at].apart_first <= site &&
            site < sites[at].apart_end)
            return true;
    return false;
}

/* Whether the instruction may drop this source: by a choice, or by `t == 0 && source`. */
static bool may_drop(const ww_kernel *kernel, uint32_t site, unsigned source) {
    const ww_ptx_instruction *in = kernel->sites.items[site].instruction;
    if (ww_has_opcode(in, "selp"))
        return source < 3;
    if (in->types[0] != WW_TYPE_PRED || in->operand_count != 3)
        return false;
    const ww_ptx_instruction *other = writer_of(kernel, &in->operands[3 - source], &site);
    return other && (strstr(other->spelling, "setp.eq") || strstr(other->spelling, "setp.ne"));
}

/* Which operand reads the register: the count of operands for the guard, and -1 for none. */
static int reader_in(const ww_ptx_instruction *in, uint32_t index) {
    for (int i = in->operand_count && in->operands->kind == WW_OPERAND_REGISTER;
         i < in->operand_count; i++)
        if (names(&in->operands[i], index))
            return i;
    return in->guard && names(in->guard, index) ? in->operand_count : -1;
}

/* Whether the register that `site` writes has uses, and all of them may drop its value. */
static bool is_optional(const ww_kernel *kernel, uint32_t site, bool clamped, unsigned operations) {
    const ww_ptx_instruction *in = kernel->sites.items[site].instruction;
    if (in->operands->kind != WW_OPERAND_REGISTER || operations > MAX_SPECULATED_OPERATIONS)
        return false;
    uint32_t index = in->operands->index;
    bool used = false, replaced = false;
    for (uint32_t at = site + 1; (in = beside(kernel, site, at)); at++) {
        replaced &= !in->labelled;
        int source = replaced ? -1 : reader_in(in, index);
        bool computes = source > 0 && source < in->operand_count && !ww_address_operand(in);
        if (source >= 0 && !is_conditional(kernel, site, at, clamped) &&
            !(computes &&
              (may_drop(kernel, at, source) || is_optional(kernel, at, clamped, operations + 1))))
            return false;
        used |= source >= 0;
        replaced |= writes(in, index);
    }
    return used;
}

/* Whether `min` or `max` had a part in an address. */
static bool is_clamped(const ww_kernel *kernel, uint32_t site, const ww_ptx_operand *operand,
                       unsigned operations) {
    const ww_ptx_instruction *in = operations ? writer_of(kernel, operand, &site) : NULL;
    if (!in || ww_address_operand(in))
        return false;
    bool found = ww_has_opcode(in, "min") || ww_has_opcode(in, "max");
    for (unsigned i = 1; !found && i < in->operand_count; i++)
        found = is_clamped(kernel, site, &in->operands[i], operations - 1);
    return found;
}

/* A load is made on the chance only where it cannot fault: by nvcc at a fixed place in a variable,
 * and by people at an index that they have clamped. */
bool ww_load_may_be_speculative(const ww_kernel *kernel, uint32_t site) {
    const ww_site *load = &kernel->sites.items[site];
    const ww_ptx_operand *address = ww_address_operand(load->instruction);
    if (!address || load->function->module->debug)
        return false;
    if (address->items->kind == WW_OPERAND_VARIABLE)
        return is_optional(kernel, site, false, 0);
    return is_clamped(kernel, site, address->items, MAX_INDEX_OPERATIONS) &&
           is_optional(kernel, site, true, 0);
}

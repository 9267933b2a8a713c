/* Marks a kernel's pointers `__restrict__`, and `const` where it only reads, so that the compiler
 * may keep values in registers across stores and start loads before them. */
#include "tune/edits/edits.h"

/* The `*` of a plain pointer that lacks the qualifier, or NULL. */
static ww_at open_pointer(const ww_definition *parameter) {
    ww_at star = parameter->type.end;
    return ww_is(star, "*") && !ww_is(star + 1, "* __restrict__ __restrict") &&
                   !ww_is(star + 2, "__restrict__ __restrict") &&
                   !ww_find(parameter->type, "volatile")
               ? star
               : NULL;
}

/* `const` is part of a function's type, which pointers to it and instantiations spell out. */
static bool can_change_type(const ww_proposer *self) {
    for (size_t i = 0; i < self->outline->functions.count; i++)
        WW_EACH_TOKEN (at, self->outline->functions.items[i]->body)
            if (ww_same_text(at, self->kernel->name) && !ww_is(at + 1, "<<<"))
                return false;
    return !self->kernel->template_parameters.count;
}

static void mark(ww_proposer *self, ww_move *move, const ww_cu_function *declaration) {
    for (size_t i = 0; i < declaration->parameters.count; i++) {
        const ww_definition *parameter = declaration->parameters.items[i];
        ww_at star = open_pointer(parameter);
        if (!star)
            continue;
        if (!ww_find(parameter->type, "const") && can_change_type(self) &&
            ww_is_only_read(self->outline, self->kernel->parameters.items[i]))
            ww_move_prepend(self, move, parameter->type.first, "const ");
        bool is_tight = star[1].offset == star->offset + 1;
        ww_move_append(self, move, star, is_tight ? "__restrict__ " : " __restrict__");
    }
}

static void propose(ww_proposer *self) {
    size_t pointer_count = 0;
    for (size_t i = 0; i < self->kernel->parameters.count; i++)
        pointer_count += self->kernel->parameters.items[i]->indirect;
    if (pointer_count < 2)
        return;
    ww_move *move = ww_move_begin(self, "mark the pointers `const` and `__restrict__`", 1.08);
    move->assumes = WW_NO_ALIASING;
    if (!ww_is_unaliased(self))
        move->refusal = "two of its pointer arguments point into one buffer";
    mark(self, move, self->kernel);
    for (size_t i = 0; i < self->outline->functions.count; i++) {
        const ww_cu_function *other = self->outline->functions.items[i];
        if (!other->is_defined && ww_same_text(other->name, self->kernel->name) &&
            other->parameters.count == self->kernel->parameters.count)
            mark(self, move, other);
    }
    ww_move_offer(self, move);
}

const ww_edit ww_edit_restrict_pointers = {
    .name = "restrict",
    .rules = "memory-placement exposed-latency",
    .least_predicted_gain = 1.12,
    .propose_for_kernel = propose,
};

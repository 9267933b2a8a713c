/* Asks every kind of edit for its moves, and answers the questions that several of them have. */
#include "tune/edits/edits.h"

#include "base/text.h"

#include <string.h>

static const ww_edit *const edits[] = {
#define WW_EDIT(id) &ww_edit_##id,
#include "tune/edits/edits.def"
#undef WW_EDIT
};

const ww_edit *ww_edit_at(size_t index) {
    return index < WW_COUNT_OF(edits) ? edits[index] : NULL;
}

static void propose_for_kernels(ww_proposer *self) {
    for (size_t i = 0; i < self->outline->functions.count; i++) {
        self->kernel = self->outline->functions.items[i];
        self->seen = ww_outcome_kernel(self->outcome, self->kernel->name->text);
        if (self->kernel->is_kernel && self->kernel->is_defined && self->seen &&
            self->seen->shapes.count)
            self->edit->propose_for_kernel(self);
    }
    self->kernel = NULL;
    self->seen = NULL;
}

ww_moves ww_space_moves(ww_arena *arena, const ww_space *space, ww_version version,
                        const ww_outcome *outcome) {
    ww_proposer self = {arena, space, ww_cu_outline_of(arena, version), .outcome = outcome};
    for (size_t i = 0; (self.edit = ww_edit_at(i)); i++) {
        if (!(space->kinds >> i & 1) || (space->exact && self.edit->rounds))
            continue;
        if (self.edit->propose)
            self.edit->propose(&self);
        else
            propose_for_kernels(&self);
    }
    return self.moves;
}

const ww_seen_finding *ww_next_finding(const ww_proposer *self, const char *kernel,
                                       const ww_seen_finding *last) {
    const ww_seen_finding *all = self->outcome->findings.items;
    for (size_t i = last ? last - all + 1 : 0; i < self->outcome->findings.count; i++)
        if (ww_word_index(all[i].rule, self->edit->rules) >= 0 &&
            (!kernel || strcmp(all[i].kernel, kernel) == 0))
            return &all[i];
    return NULL;
}

bool ww_finding_names_line(const ww_seen_finding *finding, uint32_t line) {
    for (size_t i = 0; i < finding->lines.count; i++)
        if (finding->lines.items[i] == line)
            return true;
    return false;
}

bool ww_counts_exceed(const ww_seen_kernel *seen, ww_counter cost, ww_counter ideal, double ratio) {
    return !seen->counted ||
           (double)seen->counters.of[cost] > ratio * (double)seen->counters.of[ideal];
}

const char *ww_fresh_name(ww_proposer *self, const ww_cu_function *function, const char *wanted) {
    const char *name = wanted;
    for (int i = 2;
         ww_find(function->whole, name) || ww_map_get(&self->outline->globals, name, strlen(name));
         i++)
        name = WW_TEXT(self, "%s%d", wanted, i);
    return name;
}

static bool passes_one_twice(const ww_cu_function *kernel, const ww_cu_launch *launch) {
    size_t count = launch->arguments.count;
    for (size_t i = 0; i < count && i < kernel->parameters.count; i++)
        for (size_t k = 0; k < i; k++)
            if (kernel->parameters.items[i]->indirect && kernel->parameters.items[k]->indirect &&
                ww_tokens_equal(launch->arguments.items[i], launch->arguments.items[k]))
                return true;
    return false;
}

bool ww_is_unaliased(const ww_proposer *self) {
    for (size_t i = 0; i < self->outline->launches.count; i++) {
        const ww_cu_launch *launch = &self->outline->launches.items[i];
        if (ww_same_text(launch->name, self->kernel->name) &&
            passes_one_twice(self->kernel, launch))
            return false;
    }
    return !self->seen->is_aliased;
}

bool ww_is_only_read(const ww_cu_outline *outline, const ww_definition *array) {
    ww_places uses = ww_uses_of(outline, array);
    for (size_t i = 0; i < uses.count; i++) {
        ww_at use = uses.items[i];
        const ww_cu_function *function = ww_function_around(outline, use);
        if (function && function->on_device &&
            (!ww_is(use + 1, "[") || ww_is_written(use) || ww_match(use - 3, "& NAME =") ||
             (ww_is(use - 1, "&") && ww_is_unary(use - 1))))
            return false;
    }
    return true;
}

bool ww_is_invariant(const ww_cu_outline *outline, ww_tokens expression, ww_at loop) {
    ww_tokens whole = {loop, ww_loop_body(loop).end};
    WW_EACH_TOKEN (at, expression) {
        const ww_definition *definition = ww_definition_of(outline, at);
        if (!definition)
            continue;
        if (ww_tokens_holds(whole, definition->name))
            return false;
        WW_EACH_TOKEN (use, whole)
            if (ww_same_text(use, at) && !ww_is_member(use) &&
                (ww_is_written(use) || (ww_is(use - 1, "&") && ww_is_unary(use - 1))))
                return false;
    }
    return ww_is_pure(outline, expression);
}

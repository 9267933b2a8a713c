/* Pins the host buffers of copies that a finding names: `malloc` and `new` become cudaMallocHost,
 * and a vector is registered for as long as it is copied. Pinning costs time too, so the move is
 * judged by copies and allocations together. */
#include "tune/edits/edits.h"

static const char COPIES[] = "cudaMemcpy cudaMemcpyAsync cudaMemcpy2D cudaMemcpy2DAsync";

/* The size in bytes of what the expression allocates, or NULL. */
static const char *allocated_bytes(ww_proposer *self, const ww_definition *buffer,
                                   ww_tokens value) {
    ww_at call = ww_find(value, "malloc"), length = ww_find_outside(value, "[");
    if (call)
        return ww_tokens_text(self->arena, ww_inside(call + 1));
    if (!ww_is(value.first, "new") || !length || ww_step(length) != value.end ||
        ww_arithmetic_of_definition(self->outline, buffer) == WW_IS_UNKNOWN)
        return NULL;
    return WW_TEXT(
        self, ww_tokens_length(ww_inside(length)) > 1 ? "sizeof(%s) * (%s)" : "sizeof(%s) * %s",
        ww_tokens_text(self->arena, (ww_tokens){value.first + 1, length}),
        ww_tokens_text(self->arena, ww_inside(length)));
}

static bool is_release(ww_at use) {
    return ww_match(use - 2, "free ( NAME )") || ww_match(use - 3, "delete [ ] NAME ;");
}

static void pin_allocation(ww_proposer *self, ww_move *move, const ww_definition *buffer) {
    ww_token_runs values = ww_values_of(self->outline, buffer->name);
    ww_places uses = ww_uses_of(self->outline, buffer);
    ww_tokens value = values.count ? values.items[values.count - 1] : (ww_tokens){0};
    const char *size = values.count ? allocated_bytes(self, buffer, value) : NULL;
    bool is_released = false;
    for (size_t i = 0; i < uses.count; i++)
        is_released |= is_release(uses.items[i]);
    if (!size || !is_released ||
        (values.count > 1 && (values.count > 2 || !ww_is(values.items[0].first, "NULL nullptr 0"))))
        return;
    const char *name = buffer->name->text;
    const char *call = WW_TEXT(self, "cudaMallocHost((void **)&%s, %s)", name, size);
    ww_tokens statement = ww_statement_around(value.first);
    if (value.first == buffer->value.first) {
        ww_move_replace_after(self, move, buffer->name, value.end - 1, "");
        ww_move_line_after(self, move, (ww_tokens){statement.first, statement.end + 1},
                           WW_TEXT(self, "%s;", call));
    } else if (statement.first == value.first - 2) {
        ww_move_replace(self, move, statement, call);
    } else {
        return;
    }
    for (size_t i = 0; i < uses.count; i++) {
        ww_at use = uses.items[i];
        if (is_release(use) && ww_is(use - 2, "free"))
            ww_move_replace(self, move, ww_one(use - 2), "cudaFreeHost");
        else if (is_release(use))
            ww_move_replace(self, move, (ww_tokens){use - 3, use + 1},
                            WW_TEXT(self, "cudaFreeHost(%s)", name));
    }
}

/* The statement of the vector's own block that holds this use of it. */
static ww_tokens outer_statement(const ww_definition *vector, ww_at use) {
    ww_at first = vector->scope.first;
    while (ww_statement_end(first) <= use && ww_statement_end(first) > first)
        first = ww_statement_end(first);
    return (ww_tokens){first, ww_statement_end(first)};
}

static void pin_vector(ww_proposer *self, ww_move *move, const ww_definition *vector) {
    ww_places uses = ww_uses_of(self->outline, vector);
    ww_tokens first = {0}, last = {0};
    for (size_t i = 0; i < uses.count; i++) {
        ww_at use = uses.items[i];
        if (ww_is(use + 1, "=") || ww_find(ww_statement_around(use), "swap") ||
            (ww_is(use + 1, ".") && !ww_is(use + 2, "data size begin end")))
            return;
        if (ww_find(ww_statement_around(use), COPIES)) {
            last = outer_statement(vector, use);
            first = first.first ? first : last;
        }
    }
    const char *name = vector->name->text;
    if (!first.first || ww_find((ww_tokens){first.first, last.end}, "goto"))
        return;
    ww_move_line_before(self, move, first.first,
                        WW_TEXT(self, "cudaHostRegister(%s.data(), %s.size() * sizeof %s[0], 0);",
                                name, name, name));
    ww_move_line_after(self, move, last, WW_TEXT(self, "cudaHostUnregister(%s.data());", name));
}

static bool is_named(const ww_proposer *self, ww_at call) {
    for (const ww_seen_finding *each = NULL; (each = ww_next_finding(self, NULL, each));)
        if (each->is_warning && ww_finding_names_line(each, call->line))
            return true;
    return false;
}

static void pin_buffers_of(ww_proposer *self, ww_move *move, ww_at call, ww_map *done) {
    WW_EACH_TOKEN (at, ww_inside(call + 1)) {
        const ww_definition *buffer = ww_definition_of(self->outline, at);
        if (!buffer || buffer->kind != WW_DEFINED_VARIABLE ||
            ww_map_get(done, (const void *)&buffer, sizeof(void *)))
            continue;
        ww_map_put(self->arena, done, (const void *)&buffer, sizeof(void *), move);
        if (buffer->indirect)
            pin_allocation(self, move, buffer);
        else if (buffer->scope.first && ww_find(buffer->type, "vector") &&
                 !ww_is(buffer->name - 1, "&"))
            pin_vector(self, move, buffer);
    }
}

static void propose(ww_proposer *self) {
    ww_move *move = ww_move_begin(self, "pin the host buffers of pageable copies", 1.1);
    ww_map done = {0};
    ww_move_affects(self, move, WW_COPIES);
    for (size_t i = 0; i < self->outline->functions.count; i++)
        WW_EACH_TOKEN (at, self->outline->functions.items[i]->body)
            if (ww_is(at, COPIES) && is_named(self, at))
                pin_buffers_of(self, move, at, &done);
    ww_move_offer(self, move);
}

const ww_edit ww_edit_pinned_memory = {
    .name = "pinned-memory",
    .rules = "pageable-copy",
    .least_predicted_gain = 1.25,
    .propose = propose,
};

/* Builds a move splice by splice. What is added follows the file's own indentation and line ends.
 */
#include "base/text.h"
#include "tune/edits/edits.h"

#include <math.h>
#include <string.h>

ww_move *ww_move_begin(ww_proposer *self, const char *subject, double promise) {
    ww_move *move = WW_NEW(self->arena, ww_move, 1);
    *move = (ww_move){self->edit, subject, .promise = promise, .may_round = self->edit->rounds};
    if (self->kernel)
        ww_move_affects(self, move, self->kernel->name->text);
    return move;
}

void ww_move_affects(ww_proposer *self, ww_move *move, const char *kernel) {
    for (size_t i = 0; i < move->kernels.count; i++)
        if (strcmp(move->kernels.items[i], kernel) == 0)
            return;
    if (ww_outcome_kernel(self->outcome, kernel))
        WW_PUSH(self->arena, &move->kernels, kernel);
}

/* An edit that only changes rounding cannot break a kernel that goes unchecked. */
static void affect_or_refuse(ww_proposer *self, ww_move *move, const char *kernel) {
    ww_move_affects(self, move, kernel);
    if (!move->edit->rounds && !ww_outcome_kernel(self->outcome, kernel))
        move->refusal = WW_TEXT(self, "it would also change `%s`, which did not run", kernel);
}

static bool depends_on(const ww_cu_outline *outline, ww_tokens code, ww_at literal) {
    ww_token_runs closure = ww_closure_of(outline, code);
    for (size_t i = 0; i < closure.count; i++)
        if (ww_tokens_holds(closure.items[i], literal))
            return true;
    return false;
}

void ww_move_affects_users(ww_proposer *self, ww_move *move, ww_at literal) {
    for (size_t i = 0; i < self->outline->launches.count; i++) {
        const ww_cu_launch *launch = &self->outline->launches.items[i];
        const char *name = launch->name->text;
        const ww_cu_function *kernel = ww_function_named(self->outline, name);
        if (kernel &&
            (depends_on(self->outline, (ww_tokens){launch->name, launch->block.end}, literal) ||
             depends_on(self->outline, kernel->body, literal)))
            affect_or_refuse(self, move, name);
    }
}

/* A device function's code is that of every kernel that reaches it. */
static void add_callers(ww_proposer *self, ww_move *move, ww_at at) {
    const ww_cu_function *changed = ww_function_around(self->outline, at);
    if (!changed || !changed->on_device)
        return;
    for (size_t i = 0; !changed->is_kernel && i < self->outline->functions.count; i++) {
        const ww_cu_function *kernel = self->outline->functions.items[i];
        ww_cu_functions reached = {0};
        if (kernel->is_kernel)
            reached = ww_functions_reached(self->outline, kernel);
        for (size_t k = 0; k < reached.count; k++)
            if (reached.items[k] == changed)
                affect_or_refuse(self, move, kernel->name->text);
    }
}

static void add(ww_proposer *self, ww_move *move, ww_at at, size_t offset, size_t end,
                const char *text) {
    /* In source that is not what it was taken for, a run of tokens may be empty, or past the end.
     */
    if (end < offset || !at->line) {
        move->is_broken = true;
        return;
    }
    ww_splice splice = {at->file->index, offset, end - offset, text};
    if (strlen(text) == splice.length && memcmp(at->file->bytes + offset, text, splice.length) == 0)
        return;
    move->place = move->place ? move->place : at;
    move->is_broken |= !at->file->name;
    add_callers(self, move, at);
    for (size_t i = 0; i < move->splices.count; i++) {
        ww_splice *other = &move->splices.items[i];
        if (!ww_splices_overlap(*other, splice))
            continue;
        if (other->offset == offset && other->length == splice.length && !strcmp(other->text, text))
            return;
        move->is_broken |= other->offset != offset || (other->length && splice.length);
        other->text = other->length ? WW_TEXT(self, "%s%s", text, other->text)
                                    : WW_TEXT(self, "%s%s", other->text, text);
        other->length += splice.length;
        return;
    }
    WW_PUSH(self->arena, &move->splices, splice);
}

static size_t end_of(ww_at at) {
    return at->offset + at->length;
}

void ww_move_replace(ww_proposer *self, ww_move *move, ww_tokens span, const char *text) {
    add(self, move, span.first, span.first->offset, end_of(span.end - 1), text);
}

void ww_move_set_number(ww_proposer *self, ww_move *move, ww_tokens span, int64_t value) {
    const char *old = span.first->text;
    bool is_decimal = ww_tokens_length(span) == 1 && span.first->kind == WW_CU_NUMBER &&
                      !ww_starts_with(old, "0x");
    const char *suffix = is_decimal ? old + strspn(old, "0123456789") : "";
    ww_move_replace(self, move, span, WW_TEXT(self, "%lld%s", (long long)value, suffix));
}

void ww_move_prepend(ww_proposer *self, ww_move *move, ww_at at, const char *text) {
    add(self, move, at, at->offset, at->offset, text);
}

void ww_move_append(ww_proposer *self, ww_move *move, ww_at at, const char *text) {
    add(self, move, at, end_of(at), end_of(at), text);
}

void ww_move_replace_after(ww_proposer *self, ww_move *move, ww_at kept, ww_at last,
                           const char *text) {
    add(self, move, kept, end_of(kept), end_of(last), text);
}

/* It goes above a pragma that belongs to the statement. */
void ww_move_line_before(ww_proposer *self, ww_move *move, ww_at first, const char *line) {
    const char *newline = ww_newline_of(first), *indent = ww_indent_of(self->arena, first);
    ww_at top = first->pragma ? first->pragma : first;
    if (first->pragma || ww_begins_line(first)) {
        const char *before = memrchr(top->file->bytes, '\n', top->offset);
        size_t offset = before ? (size_t)(before + 1 - top->file->bytes) : top->offset;
        add(self, move, first, offset, offset, WW_TEXT(self, "%s%s%s", indent, line, newline));
    } else if (*line == '#') {
        ww_move_prepend(self, move, first,
                        WW_TEXT(self, "%s%s%s%s%s", newline, indent, line, newline, indent));
    } else {
        ww_move_prepend(self, move, first, WW_TEXT(self, "%s ", line));
    }
}

/* A comment that follows the statement stays with it. */
void ww_move_line_after(ww_proposer *self, ww_move *move, ww_tokens statement, const char *line) {
    ww_at last = statement.end - 1;
    const char *rest = last->file->bytes + end_of(last);
    size_t length = strcspn(rest, "\r\n");
    rest += strspn(rest, " \t");
    if (strchr("\r\n", *rest) || ww_starts_with(rest, "//"))
        add(self, move, last, end_of(last) + length, end_of(last) + length,
            WW_TEXT(self, "%s%s%s", ww_newline_of(last), ww_indent_of(self->arena, statement.first),
                    line));
    else
        ww_move_append(self, move, last, WW_TEXT(self, " %s", line));
}

static void heed_findings(ww_proposer *self, ww_move *move) {
    double called_for = 1;
    for (size_t i = 0; i < move->kernels.count; i++)
        for (const ww_seen_finding *each = NULL;
             (each = ww_next_finding(self, move->kernels.items[i], each));)
            called_for = fmax(called_for, each->gain);
    move->promise = 1 + (move->promise - 1) * (called_for * 4 - 3);
}

void ww_move_offer(ww_proposer *self, ww_move *move) {
    if (move->is_broken || !move->splices.count || !move->kernels.count)
        return;
    for (size_t i = 0; self->edit != &ww_edit_params && i < move->splices.count; i++)
        if (ww_knobs_own(self, move->splices.items[i]))
            return;
    if (!move->family)
        move->family = WW_TEXT(self, "%s in %s", move->subject, move->kernels.items[0]);
    if (!move->key)
        move->key = WW_TEXT(self, "%s: %s", move->family, move->to ? move->to : "");
    for (size_t i = 0; i < self->moves.count; i++)
        if (strcmp(self->moves.items[i]->key, move->key) == 0)
            return;
    heed_findings(self, move);
    WW_PUSH(self->arena, &self->moves, move);
}

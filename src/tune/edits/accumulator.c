/* Keeps `out[i] += ...` in a register for the length of a loop. The compiler may not, because `out`
 * might overlap what the loop reads. The additions and their order stay the same. */
#include "base/text.h"
#include "tune/edits/edits.h"

#include <string.h>

static bool is_update(ww_tokens element) {
    if (ww_is(element.end, "+= -= *="))
        return true;
    ww_tokens rest = {element.end + 1, ww_statement_around(element.first).end};
    for (ww_at at = rest.first; ww_is(element.end, "=") && at < rest.end; at++)
        if (ww_tokens_equal(ww_operand_at(at), element))
            return true;
    return false;
}

/* Another member of a structure is another address, whatever its index. */
static bool is_apart(ww_tokens element, ww_tokens other) {
    return ww_is_member(element.end - 1) && ww_is_member(other.end - 1) &&
           !ww_same_text(element.end - 1, other.end - 1);
}

static bool can_stay(const ww_cu_outline *outline, ww_tokens element, ww_at loop) {
    ww_tokens whole = {loop, ww_loop_body(loop).end};
    WW_EACH_TOKEN (at, whole) {
        if (ww_is(at, "return goto") || ww_starts_with(at->text, "__sync") ||
            ww_starts_with(at->text, "__threadfence"))
            return false;
        if (ww_same_text(at, element.first) && !ww_is_member(at) &&
            (ww_is(at - 1, "&") || (!ww_tokens_equal(ww_operand_at(at), element) &&
                                    !is_apart(element, ww_operand_at(at)))))
            return false;
    }
    return ww_is_invariant(outline, (ww_tokens){element.first + 1, element.end}, loop);
}

/* A test inside the loop that keeps the index within bounds would be passed by. */
static bool is_bounded_inside(const ww_cu_outline *outline, ww_tokens element, ww_at loop) {
    WW_EACH_TOKEN (at, ((ww_tokens){loop, element.first})) {
        if (!ww_is(at, "if"))
            continue;
        WW_EACH_TOKEN (name, ww_inside(at + 1))
            if (ww_is(name + 1, "< >= <= >") && ww_definition_of(outline, name) &&
                ww_find(element, name->text))
                return true;
    }
    return false;
}

static ww_at outermost_loop(const ww_proposer *self, ww_tokens body, ww_tokens element) {
    ww_at first = body.first, found = NULL;
    for (ww_at loop = ww_loop_around(element.first, first);
         loop && can_stay(self->outline, element, loop) &&
         !is_bounded_inside(self->outline, element, loop);
         loop = ww_loop_around(loop, first))
        found = loop;
    return found;
}

/* `element = value;` among the plain assignments just before the loop, or an empty span. */
static ww_tokens initialisation(ww_tokens element, ww_at loop) {
    for (ww_at next = loop; ww_is(next - 1, ";");) {
        ww_tokens statement = ww_statement_around(next - 2),
                  target = ww_operand_at(statement.first);
        if (!ww_is(statement.first - 1, "; { }") || !ww_is(target.end, "=") ||
            !ww_is(target.first + 1, "[") ||
            ww_find((ww_tokens){target.end, statement.end}, element.first->text))
            break;
        if (ww_tokens_equal(target, element))
            return target;
        next = statement.first;
    }
    return (ww_tokens){0};
}

static const char *unused_name(ww_proposer *self, const ww_move *move,
                               const ww_cu_function *function, const char *wanted) {
    const char *name = ww_fresh_name(self, function, wanted);
    for (size_t i = 0; i < move->splices.count; i++)
        if (strcmp(move->splices.items[i].text, name) == 0)
            return unused_name(self, move, function, WW_TEXT(self, "%s2", name));
    return name;
}

static void keep_in_register(ww_proposer *self, ww_move *move, const ww_definition *array,
                             ww_tokens element, ww_at loop) {
    bool is_member = ww_is_member(element.end - 1);
    const char *wanted =
        WW_TEXT(self, "%s_acc", (is_member ? element.end - 1 : element.first)->text);
    const char *name = unused_name(self, move, array->function, wanted);
    const char *type = is_member || ww_is(array->type.end + 1, "*")
                           ? "auto"
                           : ww_tokens_text(self->arena, array->type);
    const char *spelled = ww_tokens_text(self->arena, element);
    ww_tokens whole = {loop, ww_loop_body(loop).end};
    ww_tokens first = is_member ? (ww_tokens){0} : initialisation(element, loop);
    bool is_bare = !ww_is(loop - 1, "; { }");
    if (is_bare)
        ww_move_append(self, move, loop - 1, " {");
    if (first.first)
        ww_move_replace(self, move, first, WW_TEXT(self, "%s %s", type, name));
    else
        ww_move_line_before(self, move, loop, WW_TEXT(self, "%s %s = %s;", type, name, spelled));
    WW_EACH_TOKEN (at, whole)
        if (!ww_is_member(at) && ww_tokens_equal(ww_operand_at(at), element))
            ww_move_replace(self, move, ww_operand_at(at), name);
    ww_move_line_after(self, move, whole,
                       WW_TEXT(self, "%s = %s;%s", spelled, name, is_bare ? " }" : ""));
}

static void keep_all(ww_proposer *self, ww_move *move, ww_tokens body) {
    WW_EACH_TOKEN (at, body) {
        const ww_definition *array = ww_match(at, "NAME []") && ww_is_written(at)
                                         ? ww_definition_of(self->outline, at)
                                         : NULL;
        if (!array || !array->function || ww_find(array->type, "volatile"))
            continue;
        ww_tokens element = ww_operand_at(at);
        ww_at loop = is_update(element) ? outermost_loop(self, body, element) : NULL;
        bool is_new = true;
        for (size_t i = 0; i < move->splices.count; i++)
            is_new &= move->splices.items[i].offset != at->offset;
        if (loop && is_new)
            keep_in_register(self, move, array, element, loop);
    }
}

static void propose(ww_proposer *self) {
    ww_move *move = ww_move_begin(self, "keep a sum in a register, and store it once", 2);
    ww_cu_functions reached = ww_functions_reached(self->outline, self->kernel);
    move->assumes = WW_NO_ALIASING;
    if (!ww_is_unaliased(self))
        move->refusal = "two of its pointer arguments point into one buffer";
    for (size_t i = 0; i < reached.count; i++)
        keep_all(self, move, reached.items[i]->body);
    ww_move_offer(self, move);
}

const ww_edit ww_edit_accumulator = {
    .name = "accumulator",
    .rules = "global-accumulator",
    .least_predicted_gain = 1.06,
    .propose_for_kernel = propose,
};

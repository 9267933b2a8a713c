/* Pads the rows of a shared array, so that a column falls in different banks. An array of one
 * dimension has rows when every subscript multiplies by a factor of its length. */
#include "tune/edits/edits.h"

#include <stdlib.h>
#include <string.h>

static void pad_rows(ww_proposer *self, ww_move *move, ww_at close, long amount) {
    ww_tokens extent = ww_inside(close->match);
    bool is_loose = ww_find_outside(extent, "<< >> ?") != NULL;
    move->is_broken |= !ww_tokens_length(extent);
    ww_move_prepend(self, move, extent.first, is_loose ? "(" : "");
    ww_move_append(self, move, close - 1, WW_TEXT(self, "%s + %ld", is_loose ? ")" : "", amount));
}

static void pad_factor(ww_proposer *self, ww_move *move, ww_tokens subscript, ww_at width,
                       long amount) {
    for (ww_at at = subscript.end - 1; at >= subscript.first; at--)
        if (ww_same_text(at, width) && (ww_is(at - 1, "*") || ww_is(at + 1, "*"))) {
            ww_move_replace(self, move, ww_one(at), WW_TEXT(self, "(%s + %ld)", at->text, amount));
            return;
        }
    move->is_broken = true;
}

static void pad_flat(ww_proposer *self, ww_move *move, const ww_definition *array, long amount) {
    ww_tokens length = ww_inside(array->name + 1);
    ww_places uses = ww_uses_of(self->outline, array);
    if (ww_tokens_length(length) != 3)
        return;
    pad_factor(self, move, length, length.end - 1, amount);
    for (size_t i = 0; i < uses.count; i++)
        pad_factor(self, move, ww_inside(uses.items[i] + 1), length.end - 1, amount);
}

static void offer(ww_proposer *self, const ww_definition *array, long amount, double promise) {
    ww_move *move = ww_move_begin(
        self, WW_TEXT(self, "padding of the rows of `%s`", array->name->text), promise);
    ww_at close = ww_operand_at(array->name).end - 1;
    move->from = "0";
    move->to = WW_TEXT(self, "%ld", amount);
    if (close->match == array->name + 1)
        pad_flat(self, move, array, amount);
    else if (close->match)
        pad_rows(self, move, close, amount);
    ww_move_offer(self, move);
}

/* The rule has checked its padding against the addresses that it saw. Its help spells it "+ 2]". */
static long advised_amount(const ww_seen_finding *finding) {
    const char *close = strstr(finding->help, "]`");
    const char *plus = close ? memrchr(finding->help, '+', close - finding->help) : NULL;
    return plus ? strtol(plus + 1, NULL, 10) : 0;
}

static void propose_for_array(ww_proposer *self, const ww_definition *array) {
    const char *kernel = self->kernel->name->text,
               *quoted = WW_TEXT(self, "`%s`", array->name->text);
    bool is_advised = false, is_named = !ww_next_finding(self, kernel, NULL);
    for (const ww_seen_finding *each = NULL; (each = ww_next_finding(self, kernel, each));) {
        if (!strstr(each->message, quoted))
            continue;
        is_named = true;
        is_advised |= advised_amount(each) > 0;
        if (advised_amount(each) > 0)
            offer(self, array, advised_amount(each), 1.5);
    }
    if (is_named)
        offer(self, array, 1, 1.2);
    if (is_named && !is_advised)
        offer(self, array, 2, 1.03);
}

static void propose(ww_proposer *self) {
    if (!ww_counts_exceed(self->seen, WW_COUNTER_SHARED_WAVEFRONTS,
                          WW_COUNTER_SHARED_IDEAL_WAVEFRONTS, 1.1))
        return;
    ww_cu_functions reached = ww_functions_reached(self->outline, self->kernel);
    for (size_t i = 0; i < reached.count; i++)
        for (size_t k = 0; k < reached.items[i]->locals.count; k++) {
            const ww_definition *local = reached.items[i]->locals.items[k];
            if (ww_find(local->type, "__shared__") && ww_match(local->name + 1, "[]"))
                propose_for_array(self, local);
        }
}

const ww_edit ww_edit_padding = {
    .name = "padding",
    .rules = "bank-conflict",
    .least_predicted_gain = 1.06,
    .propose_for_kernel = propose,
};

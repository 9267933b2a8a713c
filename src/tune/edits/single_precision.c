/* Takes out the double precision that a float kernel has by accident: literals without an `f`, and
 * the double forms of maths functions. A statement that names a double means it, and is left. */
#include "base/text.h"
#include "tune/edits/edits.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A macro, or a constant at file scope, that stands for a double literal. */
static bool is_double_constant(const ww_cu_outline *outline, ww_at name) {
    const ww_definition *definition = ww_definition_of(outline, name);
    if (name->kind != WW_CU_NAME || ww_is_member(name) ||
        ww_arithmetic_of(outline, ww_one(name)) != WW_IS_DOUBLE)
        return false;
    if (definition && definition->kind == WW_DEFINED_MACRO)
        return ww_operand_at(definition->value.first).end == definition->value.end &&
               !ww_is(definition->value.first, "double");
    if (!definition)
        return ww_starts_with(name->text, "M_");
    return (!definition->scope.first && !definition->indirect &&
            ww_find(definition->type, "const constexpr") && !ww_find(definition->type, "typedef"));
}

static bool takes_double(const ww_cu_outline *outline, const ww_cu_function *function) {
    for (size_t i = 0; function && i < function->parameters.count; i++)
        if (ww_arithmetic_of_definition(outline, function->parameters.items[i]) == WW_IS_DOUBLE)
            return true;
    return function && ww_find(function->head, "double");
}

static bool means_double(const ww_cu_outline *outline, ww_tokens statement) {
    WW_EACH_TOKEN (at, statement) {
        double value;
        if (ww_literal_value(at, &value) && value != 0 && (value > FLT_MAX || value < FLT_MIN))
            return true;
        if (at->kind != WW_CU_NAME || ww_is_member(at) || ww_is_maths_function(at) ||
            ww_is(at, "min max abs std return") || is_double_constant(outline, at))
            continue;
        if (ww_is(at, "double") || takes_double(outline, ww_function_named(outline, at->text)) ||
            ww_arithmetic_of(outline, ww_operand_at(at)) == WW_IS_DOUBLE)
            return true;
    }
    return false;
}

/* The compiler converts a literal that is all of a value, at no cost. */
static bool stands_alone(ww_at at) {
    return ww_is(at - 1 - ww_is(at - 1, "-"), "= return") && ww_is(at + 1, "; ,");
}

static void narrow(ww_proposer *self, ww_move *move, ww_at at) {
    const ww_cu_outline *outline = self->outline;
    if (stands_alone(at) || ww_match(at - 3, "( float )"))
        return;
    if (at->kind == WW_CU_NUMBER && ww_arithmetic_of(outline, ww_one(at)) == WW_IS_DOUBLE)
        ww_move_replace(self, move, ww_one(at), WW_TEXT(self, "%sf", at->text));
    else if (is_double_constant(outline, at))
        ww_move_replace(self, move, ww_one(at), WW_TEXT(self, "(float)%s", at->text));
    else if (ww_is_maths_function(at) && !ww_function_named(outline, at->text) &&
             (ww_is(at, "pow") || ww_arithmetic_of(outline, ww_inside(at + 1)) != WW_IS_FLOAT))
        ww_move_replace(self, move, (ww_tokens){at - 2 * !!ww_match(at - 2, "std ::"), at + 1},
                        WW_TEXT(self, "%sf", at->text));
}

/* If the whole kernel turns out to need some of its precision, each statement is tried alone. */
static void propose(ww_proposer *self) {
    if (self->seen->has_double_arguments ||
        (self->seen->counted && !self->seen->counters.of[WW_COUNTER_FP64_FLOPS] &&
         !ww_next_finding(self, self->kernel->name->text, NULL)))
        return;
    ww_move *whole = ww_move_begin(self, "use float literals and float maths functions", 1.6);
    ww_moves parts = {0};
    ww_cu_functions reached = ww_functions_reached(self->outline, self->kernel);
    for (size_t i = 0; i < reached.count; i++) {
        ww_tokens body =
            ww_find(reached.items[i]->head, "double") ? (ww_tokens){0} : reached.items[i]->body;
        for (ww_at at = body.first; at < body.end; at++) {
            if (at->kind == WW_CU_SIGN || ww_is(at, "if for while switch else do"))
                continue;
            ww_tokens statement = ww_statement_around(at);
            ww_move *part = ww_move_begin(self, whole->subject, 1.1);
            part->family = WW_TEXT(self, "floats in %s", ww_tokens_text(self->arena, statement));
            if (!means_double(self->outline, statement))
                WW_EACH_TOKEN (each, statement) {
                    narrow(self, whole, each);
                    narrow(self, part, each);
                }
            if (part->splices.count)
                WW_PUSH(self->arena, &parts, part);
            at = statement.end > at ? statement.end : at;
        }
    }
    ww_move_offer(self, whole);
    for (size_t i = 0; whole->key && parts.count > 1 && i < parts.count; i++) {
        parts.items[i]->fallback_for = whole->key;
        ww_move_offer(self, parts.items[i]);
    }
}

const ww_edit ww_edit_single_precision = {
    .name = "single-precision",
    .rules = "double-precision",
    .least_predicted_gain = 1.05,
    .rounds = true,
    .propose_for_kernel = propose,
};

/* Multiplies in place of dividing: by `rsqrtf` for a root, and by the reciprocal of a divisor that
 * is constant, repeated or the same in every round of a loop. The compiler works that out once. */
#include "base/text.h"
#include "tune/edits/edits.h"

#include <math.h>

static bool is_real(ww_arithmetic type) {
    return type == WW_IS_FLOAT || type == WW_IS_DOUBLE;
}

/* The factors to the left of a `/`, or the target of a `/=`. */
static ww_tokens dividend_of(ww_at sign) {
    ww_at first = sign;
    for (ww_at last; (last = first - 1) != sign->parent && last->kind &&
                     !ww_is(last, "return else") &&
                     (last->kind != WW_CU_SIGN || ww_is(last, "* / . -> ) ]"));) {
        if (last->match && ww_is(last->match - 1, "if for while"))
            break;
        first = last->match ? last->match : last;
    }
    return (ww_tokens){first, sign};
}

static void multiply(ww_proposer *self, ww_move *move, ww_at sign) {
    ww_move_replace(self, move, ww_one(sign), ww_is(sign, "/") ? "*" : "*=");
}

static const char *inverse_root(const ww_cu_outline *outline, ww_tokens call) {
    if (!ww_tokens_length(call) || !ww_is(call.first, "sqrt sqrtf") ||
        ww_step(call.first + 1) != call.end)
        return NULL;
    return ww_arithmetic_of(outline, call) == WW_IS_FLOAT ? "rsqrtf" : "rsqrt";
}

static void divide_by_root(ww_proposer *self, ww_move *move, ww_at sign, const char *function) {
    double one;
    if (ww_literal_value(sign - 1, &one) && one == 1 && !ww_is(sign - 2, "/ %")) {
        ww_move_replace(self, move, (ww_tokens){sign - 1, sign + 2}, function);
        return;
    }
    multiply(self, move, sign);
    ww_move_replace(self, move, ww_one(sign + 1), function);
}

/* For a divisor such as `d` or `(d * d * d)`, where `d = sqrtf(...)` has a statement to itself. */
static const ww_definition *root_variable(const ww_cu_outline *outline, ww_tokens divisor) {
    divisor = ww_without_parentheses(divisor);
    WW_EACH_TOKEN (at, divisor)
        if ((at - divisor.first) % 2 ? !ww_is(at, "*") : !ww_same_text(at, divisor.first))
            return NULL;
    const ww_definition *root = ww_definition_of(outline, divisor.first);
    return root && root->kind == WW_DEFINED_VARIABLE && inverse_root(outline, root->value) &&
                   ww_is_pure(outline, root->value) && ww_is(root->value.end, ";") &&
                   ww_is(root->name->parent ? root->name->parent : root->name, "{") &&
                   !ww_is_changed(outline, root)
               ? root
               : NULL;
}

static void divide_by_variable(ww_proposer *self, ww_move *move, ww_at sign, ww_tokens divisor,
                               const ww_definition *root) {
    const char *name = ww_fresh_name(self, ww_function_around(self->outline, sign),
                                     WW_TEXT(self, "inv_%s", root->name->text));
    ww_move_line_after(
        self, move, (ww_tokens){root->type.first, root->value.end + 1},
        WW_TEXT(self, "%s %s = %s%s;", ww_tokens_text(self->arena, root->type), name,
                inverse_root(self->outline, root->value),
                ww_tokens_text(self->arena, (ww_tokens){root->value.first + 1, root->value.end})));
    multiply(self, move, sign);
    WW_EACH_TOKEN (at, divisor)
        if (at->kind == WW_CU_NAME)
            ww_move_replace(self, move, ww_one(at), name);
}

static bool is_constant(const ww_cu_outline *outline, ww_tokens divisor) {
    double value;
    int exponent;
    if (ww_tokens_length(divisor) == 1 && ww_literal_value(divisor.first, &value))
        return frexp(value, &exponent) != 0.5;
    WW_EACH_TOKEN (at, divisor) {
        const ww_definition *definition = ww_definition_of(outline, at);
        if (ww_is(at, "blockDim gridDim threadIdx blockIdx") ||
            (definition && (definition->scope.first || definition->indirect)))
            return false;
    }
    return true;
}

static bool is_reused(const ww_cu_outline *outline, ww_tokens body, ww_at sign, ww_tokens divisor) {
    ww_at loop = ww_loop_around(sign, body.first);
    WW_EACH_TOKEN (at, body)
        if (at != sign && ww_is(at, "/ /=") && ww_tokens_equal(ww_operand_at(at + 1), divisor))
            return true;
    return is_constant(outline, divisor) || (loop && ww_is_invariant(outline, divisor, loop));
}

/* Returns the last token that it has dealt with. */
static ww_at replace_division(ww_proposer *self, ww_move *move, ww_tokens body, ww_at sign) {
    const ww_cu_outline *outline = self->outline;
    ww_tokens divisor = ww_operand_at(sign + 1), dividend = dividend_of(sign);
    const ww_definition *root = root_variable(outline, divisor);
    ww_arithmetic below = ww_arithmetic_of(outline, divisor),
                  above = ww_arithmetic_of(outline, dividend);
    ww_arithmetic type = below > above ? below : above;
    const ww_definition *macro = ww_definition_of(outline, divisor.first);
    double one;
    if (!is_real(type) || (ww_is(sign, "/=") && (!ww_is(divisor.end, ";") || !is_real(above))) ||
        (macro && macro->kind == WW_DEFINED_MACRO &&
         ww_operand_at(macro->value.first).end != macro->value.end))
        return sign;
    if (inverse_root(outline, divisor)) {
        divide_by_root(self, move, sign, inverse_root(outline, divisor));
    } else if (root) {
        divide_by_variable(self, move, sign, divisor, root);
    } else if (!(ww_tokens_length(dividend) == 1 &&
                 (ww_literal_value(sign - 1, &one) &&
                  (one == 1 || is_constant(outline, divisor)))) &&
               ww_is_pure(outline, divisor) && is_reused(outline, body, sign, divisor)) {
        ww_move_replace(self, move, ww_one(sign),
                        WW_TEXT(self, "%s (1.0%s /",
                                ww_is(sign, "/") ? "*" : "*=", type == WW_IS_FLOAT ? "f" : ""));
        ww_move_append(self, move, divisor.end - 1, ")");
    }
    return divisor.end - 1;
}

static void propose(ww_proposer *self) {
    ww_move *move = ww_move_begin(self, "multiply by reciprocals in place of dividing", 1.3);
    ww_cu_functions reached = ww_functions_reached(self->outline, self->kernel);
    for (size_t i = 0; i < reached.count; i++)
        WW_EACH_TOKEN (at, reached.items[i]->body)
            if (ww_is(at, "/ /="))
                at = replace_division(self, move, reached.items[i]->body, at);
    ww_move_offer(self, move);
}

const ww_edit ww_edit_reciprocal = {
    .name = "reciprocal",
    .rules = "slow-math",
    .least_predicted_gain = 1.06,
    .rounds = true,
    .propose_for_kernel = propose,
};

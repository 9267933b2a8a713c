/* Multiplies, or takes a root, in place of `pow` with a small constant exponent. */
#include "tune/edits/edits.h"

#include <math.h>

static bool read_exponent(const ww_cu_outline *outline, ww_tokens span, double *exponent) {
    int64_t whole;
    bool is_negative = ww_is(span.first, "-");
    span.first += is_negative;
    if (ww_evaluate(outline, span, &whole))
        *exponent = (double)whole;
    else if (ww_tokens_length(span) != 1 || !ww_literal_value(span.first, exponent))
        return false;
    *exponent *= is_negative ? -1 : 1;
    return true;
}

static const char *product(ww_proposer *self, const char *factor, int count) {
    const char *text = factor;
    while (--count > 0)
        text = WW_TEXT(self, "%s * %s", text, factor);
    return text;
}

/* NULL when there is no cheaper form. */
static const char *cheaper(ww_proposer *self, const char *base, const char *argument,
                           double exponent, bool is_float) {
    enum { MOST_FACTORS = 6 };
    const char *suffix = is_float ? "f" : "";

    if (fabs(exponent) == 0.5)
        return WW_TEXT(self, "%ssqrt%s%s", exponent < 0 ? "r" : "", suffix, argument);
    if (exponent == 1.5)
        return WW_TEXT(self, "%s * sqrt%s%s", base, suffix, argument);
    if (exponent == -1.5)
        return product(self, WW_TEXT(self, "rsqrt%s%s", suffix, argument), 3);
    if (exponent != floor(exponent) || exponent == 0 || fabs(exponent) > MOST_FACTORS)
        return NULL;
    const char *power = product(self, base, (int)fabs(exponent));
    return exponent > 0 ? power : WW_TEXT(self, "1.0%s / (%s)", suffix, power);
}

static bool is_macro(const ww_cu_outline *outline, ww_at name) {
    const ww_definition *definition = ww_definition_of(outline, name);
    return definition && definition->kind == WW_DEFINED_MACRO;
}

/* A long base gets a variable, where its statement has a line to itself and always evaluates it. */
static const char *name_base(ww_proposer *self, ww_move *move, ww_at call, ww_tokens base,
                             bool is_float) {
    enum { SHORT_TOKENS = 6 };
    ww_tokens statement = ww_statement_around(call);
    if (ww_tokens_length(base) <= SHORT_TOKENS || !ww_is(statement.first - 1, "; { }") ||
        !ww_is(statement.first->parent, "{") || ww_find(statement, "? && || case") ||
        ww_find_outside(statement, ","))
        return NULL;
    const char *wanted =
        move->splices.count ? WW_TEXT(self, "base%zu", move->splices.count) : "base";
    const char *name = ww_fresh_name(self, ww_function_around(self->outline, call), wanted);
    ww_move_line_before(self, move, statement.first,
                        WW_TEXT(self, "%s %s = %s;", is_float ? "float" : "double", name,
                                ww_tokens_text(self->arena, base)));
    return name;
}

static void replace_call(ww_proposer *self, ww_move *move, ww_at name) {
    ww_token_runs arguments = ww_split(self->arena, ww_inside(name + 1));
    double exponent;
    if (arguments.count != 2 || !ww_is_pure(self->outline, arguments.items[0]) ||
        ww_find(arguments.items[0], "pow powf") ||
        !read_exponent(self->outline, arguments.items[1], &exponent))
        return;
    ww_tokens base = arguments.items[0];
    ww_arithmetic type = ww_arithmetic_of(self->outline, base);
    bool is_float = !ww_is(name, "pow") || type == WW_IS_FLOAT;
    const char *text = ww_tokens_text(self->arena, base);
    if (ww_operand_at(base.first).end != base.end || base.first->kind == WW_CU_SIGN ||
        is_macro(self->outline, base.first))
        text = WW_TEXT(self, "(%s)", text);
    if (type == WW_IS_INTEGER)
        text = WW_TEXT(self, "(%s)%s", is_float ? "float" : "double", text);
    const char *argument = WW_TEXT(self, "(%s)", ww_tokens_text(self->arena, base));
    if (!cheaper(self, text, argument, exponent, is_float))
        return;
    const char *variable = fabs(exponent) > 1 && type != WW_IS_UNKNOWN
                               ? name_base(self, move, name, base, is_float)
                               : NULL;
    text = variable ? cheaper(self, variable, WW_TEXT(self, "(%s)", variable), exponent, is_float)
                    : cheaper(self, text, argument, exponent, is_float);
    ww_tokens call = {name - 2 * !!ww_match(name - 2, "std ::"), ww_step(name + 1)};
    bool is_clear = ww_is(call.first - 1, "( = + - += -= , return") || fabs(exponent) == 0.5;
    ww_move_replace(self, move, call, is_clear ? text : WW_TEXT(self, "(%s)", text));
}

static void propose(ww_proposer *self) {
    ww_move *move = ww_move_begin(self, "multiply in place of `pow`", 2);
    ww_cu_functions reached = ww_functions_reached(self->outline, self->kernel);
    for (size_t i = 0; i < reached.count; i++)
        WW_EACH_TOKEN (at, reached.items[i]->body)
            if (ww_is(at, "pow powf") && ww_opens(at + 1) && !ww_is_member(at))
                replace_call(self, move, at);
    ww_move_offer(self, move);
}

const ww_edit ww_edit_power = {
    .name = "power",
    .rules = "slow-math double-precision",
    .least_predicted_gain = 1.05,
    .rounds = true,
    .propose_for_kernel = propose,
};

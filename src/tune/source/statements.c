/* The little of C++'s grammar that edits need: where statements and operands end, and what a
 * declaration looks like. */
#include "tune/source/outline.h"

static const char NOT_TYPES[] = "return else case goto delete throw if for while do switch new "
                                "sizeof break continue using namespace template operator asm";

static ww_at after_semicolon(ww_at at) {
    while (at->kind && !ww_is(at, "; } )"))
        at = ww_step(at);
    return at + ww_is(at, ";");
}

/* What follows the heads of `if`, `for`, `while` and `switch` that start here. */
static ww_at after_heads(ww_at at, size_t *open_ifs) {
    while (ww_is(at, "if for while switch") && ww_opens(at + 1 + ww_is(at + 1, "constexpr"))) {
        *open_ifs += ww_is(at, "if");
        at = ww_step(at + 1 + ww_is(at + 1, "constexpr"));
    }
    return at;
}

ww_at ww_statement_end(ww_at first) {
    for (size_t open_ifs = 0;; first++, open_ifs--) {
        first = after_heads(first, &open_ifs);
        first = ww_is(first, "{") ? ww_step(first) : after_semicolon(first);
        if (!open_ifs || !ww_is(first, "else"))
            return first;
    }
}

static bool is_control_head(ww_at close) {
    return ww_is(close, ")") && close->match && ww_is(close->match - 1, "if for while switch");
}

static bool is_initialiser(ww_at brace) {
    return ww_is(brace - 1, "= ( ,") ||
           (brace[-1].kind == WW_CU_NAME && !ww_is(brace - 1, "else do"));
}

static bool holds_statements(ww_at open) {
    return ww_is(open, "{") ? !is_initialiser(open) : is_control_head(open->match);
}

static bool ends_statement(ww_at at) {
    return !at->kind || ww_is(at, "; else do") || is_control_head(at) ||
           (ww_is(at, "}") && (!at->match || !is_initialiser(at->match)));
}

ww_tokens ww_statement_around(ww_at at) {
    while (at->parent && !holds_statements(at->parent))
        at = at->parent;
    ww_tokens statement = {at->match && at->match < at ? at->match : at, at};
    for (ww_at last; (last = statement.first - 1) != at->parent && !ends_statement(last);)
        statement.first = last->match ? last->match : last;
    while (statement.end->kind && !ww_is(statement.end, ";") && statement.end->parent == at->parent)
        statement.end = ww_step(statement.end);
    return statement;
}

ww_tokens ww_loop_body(ww_at keyword) {
    ww_at first = ww_is(keyword, "for while") ? ww_match(keyword + 1, "()") : NULL;
    return first && !ww_is(first, ";") ? (ww_tokens){first, ww_statement_end(first)}
                                       : (ww_tokens){0};
}

ww_at ww_loop_around(ww_at at, ww_at earliest) {
    for (ww_at keyword = at - 1; keyword >= earliest; keyword--)
        if (ww_tokens_holds(ww_loop_body(keyword), at))
            return keyword;
    return NULL;
}

static bool is_cast(ww_at open) {
    ww_at next = ww_match(open, "()");
    return next && (next->kind == WW_CU_NAME || next->kind == WW_CU_NUMBER ||
                    (ww_is(next, "(") && ww_tokens_length(ww_inside(open)) <= 3));
}

ww_tokens ww_operand_at(ww_at first) {
    ww_at at = first;
    while (ww_is(at, "- + ! ~ * & ::") || is_cast(at))
        at = ww_step(at);
    if (ww_is(at, "static_cast reinterpret_cast") && ww_skip_template(at + 1))
        at = ww_skip_template(at + 1);
    for (at = at->kind ? ww_step(at) : at;;) {
        if (ww_is(at, "[ (") && ww_opens(at))
            at = ww_step(at);
        else if (ww_is(at, ". -> ::") && at[1].kind == WW_CU_NAME)
            at += 2;
        else
            return (ww_tokens){first, at};
    }
}

bool ww_is_written(ww_at name) {
    return ww_is(name - 1, "++ --") ||
           ww_is(ww_operand_at(name).end, "= += -= *= /= %= &= |= ^= <<= >>= ++ --");
}

bool ww_is_unary(ww_at sign) {
    ww_at last = sign - 1;
    if (ww_is(last, ")"))
        return is_control_head(last) || ww_is(last - 1, "*");
    return !ww_is(last, "] ++ --") && (last->kind == WW_CU_SIGN || ww_is(last, "return else"));
}

/* The name of the first declarator, or NULL. */
static ww_at first_declared(ww_at first) {
    size_t words = 0;
    ww_at at = first;
    while (!ww_is(at, NOT_TYPES)) {
        if (ww_is(at, "__align__ alignas __attribute__") && ww_opens(at + 1))
            at = ww_step(at + 1);
        else if (at->kind == WW_CU_NAME && ww_is(at + 1, "= ; , ( { [ :") && words)
            return ww_is(at - 1, "::") ? NULL : at;
        else if (at->kind == WW_CU_NAME || (words && ww_is(at, "* & ::")))
            words += at++->kind == WW_CU_NAME;
        else if (words && ww_skip_template(at))
            at = ww_skip_template(at);
        else
            break;
    }
    return NULL;
}

/* Returns what follows the declarator. */
static ww_at read_declarator(ww_at name, ww_definition *definition) {
    ww_at at = name + 1;
    definition->name = name;
    definition->indirect = ww_is(name - 1, "* __restrict__") || ww_match(name - 2, "* const");
    for (; ww_is(at, "["); at = ww_step(at))
        definition->indirect = true;
    ww_at end = at;
    while (end->kind && !ww_is(end, ", ; ) }"))
        end = ww_skip_template(end) ? ww_skip_template(end) : ww_step(end);
    definition->is_called = ww_is(at, "( {") || ww_match(at, "= {");
    if (definition->is_called)
        definition->value = ww_inside(at + ww_is(at, "="));
    else if (ww_is(at, "="))
        definition->value = (ww_tokens){at + 1, end};
    return end;
}

void ww_read_declaration(ww_arena *arena, ww_at first, ww_tokens scope, ww_definitions *found) {
    ww_at name = first_declared(first);
    if (!name || (ww_is(name - 1, "struct class union enum") && ww_is(name + 1, "{ :")))
        return;
    ww_at pointer = ww_find_outside((ww_tokens){first, name}, "* &");
    ww_tokens type = {first, pointer ? pointer : name};
    while (name->kind == WW_CU_NAME) {
        ww_definition *definition = WW_NEW(arena, ww_definition, 1);
        *definition = (ww_definition){WW_DEFINED_VARIABLE, .type = type, .scope = scope};
        ww_at end = read_declarator(name, definition);
        WW_PUSH(arena, found, definition);
        if (!ww_is(end, ","))
            break;
        for (name = end + 1; ww_is(name, "* & const __restrict__");)
            name++;
    }
}

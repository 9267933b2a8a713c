/* The body of a function: nested blocks of declarations, labels and instructions.
 *
 * Inline assembly repeats the same register and label names in block after block, so each pair of
 * braces has its own names. Registers and variables are declared before use and resolve at once.
 * A label may come after its use, so labels resolve at the end, each from the block that used it.
 */
#include "ptx/parser.h"

struct ww_ptx_target_list {
    const ww_ptx_block *block;
    ww_ptx_operand *labels;
    size_t count;
};

static void bind_variable(ww_ptx_body_parser *parser, ww_ptx_variable *variable) {
    ww_ptx_binding *binding = WW_NEW(&parser->scratch, ww_ptx_binding, 1);
    binding->variable = variable;
    ww_map_put(&parser->scratch, &parser->block->bindings, variable->name, strlen(variable->name),
               binding);
}

static bool declare_register(ww_ptx_body_parser *parser, const ww_ptx_specifiers *specifiers,
                             const ww_ptx_declarator *declarator) {
    if (declarator->dimension_count > (specifiers->vector_length > 1))
        return ww_lexer_fail(&parser->lexer, "a register cannot be an array");
    ww_ptx_binding binding = {.type = specifiers->variable.type,
                              .vector_length = specifiers->vector_length,
                              .range_count = declarator->range_count};
    ww_map *names = declarator->is_range ? &parser->block->ranges : &parser->block->bindings;
    ww_map_put(&parser->scratch, names, declarator->name.text, declarator->name.length,
               ww_arena_copy(&parser->scratch, &binding, sizeof binding));
    return true;
}

static bool declare_variables(ww_ptx_body_parser *parser, const ww_ptx_specifiers *specifiers,
                              const ww_ptx_declarator *declarator) {
    ww_arena *arena = parser->scope->arena;
    if (!ww_ptx_may_expand(&parser->lexer, parser->scope,
                           declarator->range_count *
                               (sizeof(ww_ptx_variable) + declarator->name.length)))
        return false;
    for (uint32_t i = 0; i < (declarator->is_range ? declarator->range_count : 1); i++) {
        ww_ptx_variable *variable = ww_ptx_new_variable(arena, specifiers, declarator);
        if (declarator->is_range)
            variable->name = ww_arena_printf(arena, "%s%u", variable->name, i);
        bind_variable(parser, variable);
        WW_PUSH(&parser->scratch, &parser->body.variables, variable);
        if (!ww_ptx_parse_initializer(&parser->lexer, parser->scope, &parser->body.variables,
                                      declarator, variable))
            return false;
    }
    return true;
}

static bool parse_declaration(ww_ptx_body_parser *parser) {
    ww_lexer *lexer = &parser->lexer;
    ww_ptx_specifiers specifiers;
    if (!ww_ptx_parse_specifiers(lexer, &specifiers))
        return false;
    /* The module has the function already, or a call of it will say that it does not. */
    if (ww_token_is(lexer->token, ".func"))
        return ww_lexer_skip_statement(lexer);
    do {
        ww_ptx_declarator declarator;
        if (!ww_ptx_parse_declarator(lexer, &specifiers, &declarator))
            return false;
        if (specifiers.is_register ? !declare_register(parser, &specifiers, &declarator)
                                   : !declare_variables(parser, &specifiers, &declarator))
            return false;
    } while (ww_lexer_accept(lexer, ','));
    return ww_lexer_expect(lexer, ';');
}

static bool parse_branch_targets(ww_ptx_body_parser *parser, ww_ptx_operand *targets) {
    ww_arena *arena = parser->scope->arena;
    WW_VEC(ww_ptx_operand) labels = {0};
    do {
        ww_token name;
        uint32_t count = 1;
        if (!ww_lexer_expect_name(&parser->lexer, &name))
            return false;
        bool is_range = ww_lexer_accept(&parser->lexer, '<');
        if (is_range &&
            !(ww_lexer_expect_u32(&parser->lexer, &count) && ww_lexer_expect(&parser->lexer, '>')))
            return false;
        if (is_range && !ww_ptx_may_expand(&parser->lexer, parser->scope,
                                           count * (sizeof(ww_ptx_operand) + name.length)))
            return false;
        const char *base = ww_arena_strndup(arena, name.text, name.length);
        for (uint32_t i = 0; i < count; i++)
            WW_PUSH(arena, &labels,
                    (ww_ptx_operand){.name = is_range ? ww_arena_printf(arena, "%s%u", base, i)
                                                      : base});
    } while (ww_lexer_accept(&parser->lexer, ','));
    *targets = (ww_ptx_operand){
        .kind = WW_OPERAND_TARGETS, .item_count = (uint32_t)labels.count, .items = labels.items};
    WW_PUSH(&parser->scratch, &parser->target_lists,
            (struct ww_ptx_target_list){parser->block, labels.items, labels.count});
    return ww_lexer_expect(&parser->lexer, ';');
}

static bool parse_label(ww_ptx_body_parser *parser) {
    ww_lexer *lexer = &parser->lexer;
    ww_token name = lexer->token;
    if (ww_map_get(&parser->block->labels, name.text, name.length))
        return ww_lexer_fail(lexer, "the label %.*s is defined twice", WW_TOKEN_SHOWN(name));
    ww_lexer_take(lexer);
    ww_lexer_take(lexer);
    ww_ptx_operand *meaning = WW_NEW(&parser->scratch, ww_ptx_operand, 1);
    ww_map_put(&parser->scratch, &parser->block->labels, name.text, name.length, meaning);
    if (ww_lexer_accept_word(lexer, ".branchtargets"))
        return parse_branch_targets(parser, meaning);
    if (ww_lexer_accept_word(lexer, ".callprototype") ||
        ww_lexer_accept_word(lexer, ".calltargets")) {
        meaning->kind = WW_OPERAND_PROTOTYPE;
        return ww_lexer_skip_statement(lexer);
    }
    meaning->kind = WW_OPERAND_LABEL;
    meaning->index = (uint32_t)parser->body.instructions.count;
    return true;
}

static bool parse_pragma(ww_ptx_body_parser *parser) {
    ww_token text = parser->lexer.token;
    parser->after_nounroll |= memmem(text.text, text.length, "nounroll", 8) != NULL;
    return ww_lexer_skip_statement(&parser->lexer);
}

static bool parse_instruction(ww_ptx_body_parser *parser) {
    size_t index = parser->body.instructions.count;
    if (!ww_ptx_parse_instruction(parser))
        return false;
    if (index < parser->body.instructions.count)
        parser->body.instructions.items[index].stays_rolled = parser->after_nounroll;
    parser->after_nounroll = false;
    return true;
}

static bool parse_statement(ww_ptx_body_parser *parser) {
    ww_lexer *lexer = &parser->lexer;
    if (ww_lexer_accept(lexer, ';'))
        return true;
    if (lexer->token.kind == WW_TOKEN_NAME && ww_lexer_peek(lexer).kind == ':')
        return parse_label(parser);
    if (lexer->token.kind != WW_TOKEN_DOTTED)
        return parse_instruction(parser);
    if (ww_lexer_accept_word(lexer, ".loc"))
        return ww_ptx_parse_loc(lexer, parser->scope, &parser->scratch, &parser->lines);
    if (ww_lexer_accept_word(lexer, ".file"))
        return ww_ptx_parse_file(lexer, parser->scope);
    if (ww_lexer_accept_word(lexer, ".pragma"))
        return parse_pragma(parser);
    return parse_declaration(parser);
}

static void open_block(ww_ptx_body_parser *parser) {
    ww_ptx_block *block = WW_NEW(&parser->scratch, ww_ptx_block, 1);
    block->outer = parser->block;
    parser->block = block;
}

static bool parse_block(ww_ptx_body_parser *parser, unsigned depth) {
    ww_lexer *lexer = &parser->lexer;
    if (depth == WW_MAX_PTX_NESTING)
        return ww_lexer_over_limit(lexer, WW_LIMIT_PTX_NESTING);
    ww_lexer_take(lexer);
    ww_ptx_block *outer = parser->block;
    open_block(parser);
    while (!ww_lexer_accept(lexer, '}'))
        if (lexer->token.kind == '{' ? !parse_block(parser, depth + 1) : !parse_statement(parser))
            return false;
    parser->block = outer;
    return true;
}

/* Replaces a label's name with its meaning. */
static bool resolve_label(ww_ptx_body *body, const ww_ptx_block *block, ww_ptx_operand *operand) {
    const char *name = operand->name;
    const ww_ptx_operand *meaning = NULL;
    for (; block && !meaning; block = block->outer)
        meaning = ww_map_get(&block->labels, name, strlen(name));
    if (!meaning)
        return false;
    *operand = *meaning;
    operand->name = name;
    if (operand->kind == WW_OPERAND_LABEL && operand->index < body->instructions.count)
        body->instructions.items[operand->index].labelled = true;
    return true;
}

static void resolve_operands(ww_ptx_body_parser *parser, size_t index) {
    ww_ptx_instruction *instruction = &parser->body.instructions.items[index];
    for (size_t i = 0; i < instruction->operand_count; i++) {
        ww_ptx_operand *operand = (ww_ptx_operand *)&instruction->operands[i];
        if (operand->kind == WW_OPERAND_LABEL &&
            !resolve_label(&parser->body, parser->instruction_blocks.items[index], operand)) {
            instruction->problem =
                ww_arena_printf(parser->scope->arena, "PTX line %u: %s is not declared",
                                instruction->ptx_line, operand->name);
            instruction->operand_count = 0;
        }
    }
}

static bool resolve_labels(ww_ptx_body_parser *parser) {
    for (size_t i = 0; i < parser->target_lists.count; i++) {
        const struct ww_ptx_target_list *list = &parser->target_lists.items[i];
        for (ww_ptx_operand *label = list->labels; label < list->labels + list->count; label++)
            if (!resolve_label(&parser->body, list->block, label) ||
                label->kind != WW_OPERAND_LABEL)
                return ww_lexer_fail(&parser->lexer, "the branch target %s is not a label",
                                     label->name);
    }
    for (size_t i = 0; i < parser->body.instructions.count; i++)
        resolve_operands(parser, i);
    return true;
}

#define KEEP(arena, vec)                                                                           \
    ((vec).capacity = (vec).count,                                                                 \
     (vec).items = (vec).count                                                                     \
                       ? ww_arena_copy(arena, (vec).items, (vec).count * sizeof(vec).items[0])     \
                       : NULL)

/* Moves the body from the scratch arena to the module's. */
static const ww_ptx_body *finish(ww_ptx_body_parser *parser) {
    ww_arena *arena = parser->scope->arena;
    ww_ptx_body *body = ww_arena_copy(arena, &parser->body, sizeof *body);
    body->location = parser->lines.first;
    for (size_t i = 0; i < body->instructions.count && !body->instructions.items[i].location; i++)
        body->instructions.items[i].location = body->location;
    KEEP(arena, body->instructions);
    KEEP(arena, body->registers);
    KEEP(arena, body->variables);
    return body;
}

/* Counted first, since each takes far more memory than its text. */
static bool has_too_many_statements(const struct ww_ptx_source *source) {
    size_t count = 0;
    if (source->end - source->text > WW_MAX_STATEMENTS)
        for (const char *at = source->text; at < source->end; at++)
            count += *at == ';';
    return count > WW_MAX_STATEMENTS;
}

static void parse_body(const ww_ptx_function *function) {
    struct ww_ptx_source *source = function->source;
    ww_error failure;
    ww_ptx_body_parser parser = {
        .lexer = ww_lexer_start(source->text, source->end, source->line, &failure),
        .scope = function->module->scope};
    open_block(&parser);
    for (size_t i = 0; i < function->parameters.count; i++)
        bind_variable(&parser, function->parameters.items[i]);
    for (size_t i = 0; i < function->results.count; i++)
        bind_variable(&parser, function->results.items[i]);

    if (source->register_parameters)
        ww_lexer_fail(&parser.lexer, "parameters in .reg are not supported; use .param");
    else if (has_too_many_statements(source))
        ww_lexer_over_limit(&parser.lexer, WW_LIMIT_STATEMENTS);
    else if (parse_block(&parser, 0) && resolve_labels(&parser))
        source->body = finish(&parser);
    if (!source->body)
        source->failure = ww_arena_strdup(parser.scope->arena, failure.message);
    ww_arena_release(&parser.scratch);
}

bool ww_ptx_body_of(ww_ptx_function *function, const ww_ptx_body **body, ww_error *err) {
    if (!function->defined)
        function = function->definition;
    if (!function->defined)
        return ww_error_set(err, "%s is declared, but defined in no module", function->name);
    const struct ww_ptx_source *source = function->source;
    if (!source->body && !source->failure)
        parse_body(function);
    *body = source->body;
    return source->body || ww_error_set(err, "%s, in %s", source->failure, function->name);
}

/* One instruction: a guard, a spelling and operands.
 *
 * A module uses few spellings many times, so each is split into opcode, types and modifiers once.
 * Operands are gathered on a stack and moved to the module's arena when their list closes. When
 * they cannot be understood the instruction is kept without them, with the reason, so that it harms
 * only a program that executes it. */
#include "ptx/parser.h"

enum { MAX_SPELLING_BYTES = 512, MAX_REGISTER_DIGITS = 9 };

typedef struct {
    ww_ptx_body_parser *parser;
    ww_lexer *lexer;
    ww_arena *arena;
    const char *opcode;
} operand_parser;

static bool parse_operand(operand_parser *in, unsigned depth, ww_ptx_operand *operand);

static ww_ptx_instruction *split_spelling(ww_arena *arena, const char *spelling, size_t length) {
    ww_ptx_instruction *form = WW_NEW(arena, ww_ptx_instruction, 1);
    const char **modifiers = WW_NEW(arena, const char *, WW_PTX_MAX_MODIFIERS);
    char *rest = ww_arena_strndup(arena, spelling, length);
    form->spelling = ww_arena_strndup(arena, spelling, length);
    form->opcode = strsep(&rest, ".");
    form->modifiers = modifiers;
    while (rest) {
        const char *word = strsep(&rest, ".");
        ww_ptx_type type = ww_ptx_type_named(word, strlen(word));
        if (type != WW_TYPE_NONE && form->type_count < WW_PTX_MAX_TYPES)
            form->types[form->type_count++] = type;
        else if (type == WW_TYPE_NONE && form->modifier_count < WW_PTX_MAX_MODIFIERS)
            modifiers[form->modifier_count++] = word;
        else
            form->problem = "it has too many modifiers";
    }
    return form;
}

static bool parse_spelling(ww_ptx_body_parser *parser, ww_ptx_instruction *instruction) {
    ww_lexer *lexer = &parser->lexer;
    struct ww_ptx_scope *scope = parser->scope;
    if (lexer->token.kind != WW_TOKEN_NAME)
        return ww_lexer_expected(lexer, "an instruction");
    char spelling[MAX_SPELLING_BYTES];
    size_t length = 0;
    do {
        ww_token word = ww_lexer_take(lexer);
        if (word.length > sizeof spelling - length)
            return ww_lexer_fail(lexer, "an opcode is longer than %zu characters", sizeof spelling);
        memcpy(spelling + length, word.text, word.length);
        length += word.length;
    } while (lexer->token.kind == WW_TOKEN_DOTTED);

    ww_ptx_instruction *form = ww_map_get(&scope->spellings, spelling, length);
    if (!form) {
        form = split_spelling(scope->arena, spelling, length);
        ww_map_put(scope->arena, &scope->spellings, spelling, length, form);
    }
    *instruction = *form;
    return true;
}

/* Makes the binding of a name such as %r12 from the block's `%r<100>`, on first use. */
static ww_ptx_binding *bind_from_range(ww_arena *scratch, ww_ptx_block *block, ww_token name) {
    uint32_t number = 0, scale = 1;
    for (uint32_t digits = 1; digits < name.length && digits <= MAX_REGISTER_DIGITS; digits++) {
        uint32_t digit = (uint32_t)(name.text[name.length - digits] - '0');
        if (digit > 9)
            break;
        number += digit * scale;
        scale *= 10;
        const ww_ptx_binding *range = ww_map_get(&block->ranges, name.text, name.length - digits);
        if (range && number < range->range_count && (digit != 0 || digits == 1)) {
            ww_ptx_binding *binding = ww_arena_copy(scratch, range, sizeof *range);
            ww_map_put(scratch, &block->bindings, name.text, name.length, binding);
            return binding;
        }
    }
    return NULL;
}

static ww_ptx_binding *find_binding(ww_ptx_body_parser *parser, ww_token name) {
    ww_ptx_binding *binding = NULL;
    for (ww_ptx_block *block = parser->block; block && !binding; block = block->outer) {
        binding = ww_map_get(&block->bindings, name.text, name.length);
        if (!binding && block->ranges.count > 0)
            binding = bind_from_range(&parser->scratch, block, name);
    }
    return binding;
}

static char *copy_token(operand_parser *in, ww_token token) {
    return ww_arena_strndup(in->arena, token.text, token.length);
}

static void number_registers(operand_parser *in, ww_token name, ww_ptx_binding *binding) {
    ww_ptx_body *body = &in->parser->body;
    binding->numbered = true;
    binding->first_register = (uint32_t)body->registers.count;
    const char *base = copy_token(in, name);
    for (uint32_t i = 0; i < binding->vector_length; i++) {
        const char *element =
            binding->vector_length == 1 ? base : ww_arena_printf(in->arena, "%s.%u", base, i);
        WW_PUSH(&in->parser->scratch, &body->registers, (ww_ptx_register){element, binding->type});
    }
}

static void expand_vector(operand_parser *in, uint32_t length, ww_ptx_operand *operand) {
    ww_ptx_operand *items = WW_NEW(in->arena, ww_ptx_operand, length);
    for (uint32_t i = 0; i < length; i++)
        items[i] = (ww_ptx_operand){.kind = WW_OPERAND_REGISTER, .index = operand->index + i};
    *operand = (ww_ptx_operand){.kind = WW_OPERAND_VECTOR, .item_count = length, .items = items};
}

static bool parse_register(operand_parser *in, ww_token name, ww_ptx_binding *binding,
                           ww_ptx_operand *operand) {
    static const char elements[] = "xyzwrgba";
    if (!binding->numbered)
        number_registers(in, name, binding);
    *operand = (ww_ptx_operand){.kind = WW_OPERAND_REGISTER, .index = binding->first_register};
    ww_token suffix = in->lexer->token;
    if (binding->vector_length > 1) {
        if (suffix.kind != WW_TOKEN_DOTTED) {
            expand_vector(in, binding->vector_length, operand);
            return true;
        }
        const char *element = suffix.length == 2 ? strchr(elements, suffix.text[1]) : NULL;
        if (!element || (element - elements) % 4 >= binding->vector_length)
            return ww_lexer_expected(in->lexer, "an element of the vector");
        operand->index += (element - elements) % 4;
        ww_lexer_take(in->lexer);
    }
    if (in->lexer->token.kind == WW_TOKEN_DOTTED)
        operand->name = copy_token(in, ww_lexer_take(in->lexer)) + 1;
    return true;
}

static void parse_special(operand_parser *in, ww_token name, ww_ptx_operand *operand) {
    operand->kind = WW_OPERAND_SPECIAL;
    if (in->lexer->token.kind == WW_TOKEN_DOTTED) {
        ww_token element = ww_lexer_take(in->lexer);
        operand->name =
            ww_arena_printf(in->arena, "%.*s%.*s", WW_TOKEN_SHOWN(name), WW_TOKEN_SHOWN(element));
    } else {
        operand->name = copy_token(in, name);
    }
}

static void as_label(operand_parser *in, ww_token name, ww_ptx_operand *operand) {
    *operand = (ww_ptx_operand){.kind = WW_OPERAND_LABEL, .name = copy_token(in, name)};
}

/* Only a whole operand, at depth 0, can be a label. */
static bool parse_name(operand_parser *in, unsigned depth, ww_ptx_operand *operand) {
    struct ww_ptx_scope *scope = in->parser->scope;
    ww_token name;
    if (!ww_lexer_expect_name(in->lexer, &name))
        return false;
    ww_ptx_binding *binding = find_binding(in->parser, name);
    if (binding && !binding->variable)
        return parse_register(in, name, binding, operand);
    *operand = (ww_ptx_operand){.kind = WW_OPERAND_VARIABLE};
    operand->variable =
        binding ? binding->variable : ww_map_get(&scope->variables, name.text, name.length);
    if (operand->variable)
        return true;
    operand->function = ww_map_get(&scope->functions, name.text, name.length);
    if (operand->function)
        operand->kind = WW_OPERAND_FUNCTION;
    else if (ww_token_is(name, "_"))
        operand->kind = WW_OPERAND_SINK;
    else if (*name.text == '%')
        parse_special(in, name, operand);
    else if (depth == 0)
        as_label(in, name, operand);
    else
        return ww_lexer_fail(in->lexer, "%.*s is not declared", WW_TOKEN_SHOWN(name));
    return true;
}

static bool parse_number(operand_parser *in, ww_ptx_operand *operand) {
    ww_token value = {0};
    if (!ww_ptx_parse_constant(in->lexer, &value))
        return false;
    *operand = (ww_ptx_operand){.kind = value.kind == WW_TOKEN_F32   ? WW_OPERAND_F32
                                        : value.kind == WW_TOKEN_F64 ? WW_OPERAND_F64
                                                                     : WW_OPERAND_INTEGER,
                                .bits = value.bits};
    return true;
}

static void push(operand_parser *in, ww_ptx_operand operand) {
    WW_PUSH(&in->parser->scratch, &in->parser->operand_stack, operand);
}

/* Makes the operands from `first` to the top of the stack the items of `list`. */
static void pop_items(operand_parser *in, size_t first, ww_ptx_operand *list) {
    ww_ptx_body_parser *parser = in->parser;
    list->item_count = (uint32_t)(parser->operand_stack.count - first);
    if (list->item_count > 0)
        list->items = ww_arena_copy(in->arena, parser->operand_stack.items + first,
                                    list->item_count * sizeof *list->items);
    parser->operand_stack.count = first;
}

/* Reads to the closing character. The list's items start at `first` on the stack. */
static bool parse_items(operand_parser *in, unsigned depth, size_t first, char closer,
                        ww_ptx_operand *list) {
    while (!ww_lexer_accept(in->lexer, closer)) {
        size_t count = in->parser->operand_stack.count - first;
        if (count == (depth ? WW_MAX_LIST_ITEMS : WW_MAX_OPERANDS))
            return ww_lexer_over_limit(in->lexer, depth ? WW_LIMIT_LIST_ITEMS : WW_LIMIT_OPERANDS);
        ww_ptx_operand item = {0};
        if ((count > 0 && !ww_lexer_expect(in->lexer, ',')) || !parse_operand(in, depth, &item))
            return false;
        push(in, item);
    }
    pop_items(in, first, list);
    return true;
}

static bool parse_address(operand_parser *in, unsigned depth, ww_ptx_operand *operand) {
    size_t first = in->parser->operand_stack.count;
    ww_ptx_operand base = {0};
    operand->kind = WW_OPERAND_ADDRESS;
    if (ww_token_is_symbol(in->lexer->token) ? !parse_name(in, depth + 1, &base)
                                             : !parse_number(in, &base))
        return false;
    push(in, base);
    if (!ww_ptx_parse_offset(in->lexer, &operand->offset) ||
        !parse_items(in, depth + 1, first, ']', operand))
        return false;
    ww_lexer_accept_word(in->lexer, ".unified");
    return true;
}

/* `array[3]` is the element's address to mov and cvta, and the element itself to the rest. */
static bool parse_element(operand_parser *in, ww_ptx_operand *operand) {
    uint64_t index = 0;
    if (!ww_ptx_parse_integer(in->lexer, &index) || !ww_lexer_expect(in->lexer, ']'))
        return false;
    if (strcmp(in->opcode, "mov") != 0 && strcmp(in->opcode, "cvta") != 0) {
        const ww_ptx_operand *array = ww_arena_copy(in->arena, operand, sizeof *operand);
        *operand = (ww_ptx_operand){.kind = WW_OPERAND_ADDRESS, .item_count = 1, .items = array};
    }
    const ww_ptx_variable *variable = operand->items ? operand->items->variable : operand->variable;
    operand->offset = (int64_t)(index * (ww_ptx_type_bits(variable->type) / 8));
    return true;
}

static bool parse_named(operand_parser *in, unsigned depth, ww_ptx_operand *operand) {
    if (!parse_name(in, depth, operand))
        return false;
    if (operand->kind != WW_OPERAND_VARIABLE)
        return true;
    return ww_lexer_accept(in->lexer, '[') ? parse_element(in, operand)
                                           : ww_ptx_parse_offset(in->lexer, &operand->offset);
}

static bool parse_negated(operand_parser *in, ww_ptx_operand *operand) {
    if (!parse_name(in, 1, operand))
        return false;
    operand->negated = true;
    return operand->kind == WW_OPERAND_REGISTER || operand->kind == WW_OPERAND_SPECIAL ||
           ww_lexer_fail(in->lexer, "only a register can be negated");
}

static bool parse_single(operand_parser *in, unsigned depth, ww_ptx_operand *operand) {
    ww_lexer *lexer = in->lexer;
    int kind = lexer->token.kind;
    if (ww_token_is_symbol(lexer->token))
        return parse_named(in, depth, operand);
    if (ww_lexer_accept(lexer, '['))
        return parse_address(in, depth, operand);
    if (kind == '{' || (kind == '(' && depth == 0 && strcmp(in->opcode, "call") == 0)) {
        ww_lexer_take(lexer);
        operand->kind = kind == '{' ? WW_OPERAND_VECTOR : WW_OPERAND_LIST;
        return parse_items(in, depth + 1, in->parser->operand_stack.count, kind == '{' ? '}' : ')',
                           operand);
    }
    if ((kind == '!' || kind == '-') && ww_token_is_symbol(ww_lexer_peek(lexer))) {
        ww_lexer_take(lexer);
        return parse_negated(in, operand);
    }
    return parse_number(in, operand);
}

static bool parse_operand(operand_parser *in, unsigned depth, ww_ptx_operand *operand) {
    if (depth > WW_MAX_PTX_NESTING)
        return ww_lexer_over_limit(in->lexer, WW_LIMIT_PTX_NESTING);
    if (in->lexer->token.kind == WW_TOKEN_NAME && depth == 0 && strcmp(in->opcode, "bra") == 0) {
        as_label(in, ww_lexer_take(in->lexer), operand);
        return true;
    }
    if (!parse_single(in, depth, operand))
        return false;
    if (!ww_lexer_accept(in->lexer, '|'))
        return true;
    if (operand->kind == WW_OPERAND_LABEL)
        return ww_lexer_fail(in->lexer, "%s is not declared", operand->name);
    ww_ptx_operand *pair = WW_NEW(in->arena, ww_ptx_operand, 2);
    pair[0] = *operand;
    *operand = (ww_ptx_operand){.kind = WW_OPERAND_PAIR, .item_count = 2, .items = pair};
    return parse_name(in, depth + 1, &pair[1]);
}

static bool parse_guard(operand_parser *in, ww_ptx_instruction *instruction) {
    ww_ptx_operand *guard = WW_NEW(in->arena, ww_ptx_operand, 1);
    bool negated = ww_lexer_accept(in->lexer, '!');
    if (!parse_name(in, 1, guard))
        return false;
    if (guard->kind != WW_OPERAND_REGISTER)
        return ww_lexer_fail(in->lexer, "the guard is not a declared register");
    guard->negated = negated;
    instruction->guard = guard;
    return true;
}

/* `guard` is a lexer at the guard's operand, or NULL. */
static bool parse_operands(ww_ptx_body_parser *parser, ww_lexer *guard,
                           ww_ptx_instruction *instruction) {
    operand_parser in = {parser, guard, parser->scope->arena, instruction->opcode};
    if (guard && !parse_guard(&in, instruction))
        return false;
    in.lexer = &parser->lexer;
    if (instruction->problem)
        return ww_lexer_fail(in.lexer, "%s", instruction->problem);
    ww_ptx_operand list = {0};
    parser->operand_stack.count = 0;
    if (!parse_items(&in, 0, 0, ';', &list))
        return false;
    instruction->operands = list.items;
    instruction->operand_count = (uint8_t)list.item_count;
    return true;
}

bool ww_ptx_parse_instruction(ww_ptx_body_parser *parser) {
    ww_lexer *lexer = &parser->lexer;
    uint32_t line = lexer->line;
    bool guarded = ww_lexer_accept(lexer, '@');
    ww_lexer guard = *lexer;
    if (guarded) {
        ww_token name;
        ww_lexer_accept(lexer, '!');
        if (!ww_lexer_expect_name(lexer, &name))
            return false;
    }
    ww_ptx_instruction instruction = {0};
    if (!parse_spelling(parser, &instruction))
        return false;
    instruction.ptx_line = line;
    instruction.location = parser->lines.current;

    ww_lexer operands = *lexer;
    if (!parse_operands(parser, guarded ? &guard : NULL, &instruction)) {
        instruction.problem = ww_arena_strdup(parser->scope->arena, lexer->err->message);
        *lexer = operands;
        if (!ww_lexer_skip_statement(lexer))
            return false;
    }
    WW_PUSH(&parser->scratch, &parser->body.instructions, instruction);
    WW_PUSH(&parser->scratch, &parser->instruction_blocks, parser->block);
    return true;
}

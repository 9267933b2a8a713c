/* The top level of a module: its header, variables and function signatures. A function's body is
 * only measured here, by matching its braces, because most programs launch few of their kernels. */
#include "ptx/parser.h"

typedef struct {
    ww_lexer lexer;
    ww_ptx_module *module;
    struct ww_ptx_scope *scope;
} module_parser;

/* The number whose digits start at `*at`, which moves past them. */
static uint32_t leading_number(const char **at, const char *end) {
    uint32_t value = 0;
    for (; *at < end && **at >= '0' && **at <= '9'; ++*at)
        value = value * 10 + (**at - '0');
    return value;
}

static bool parse_version(ww_lexer *lexer, ww_ptx_module *module) {
    const char *at = lexer->token.text, *end = at + lexer->token.length;
    module->version_major = leading_number(&at, end);
    if (lexer->token.kind != WW_TOKEN_F64 || at == end || *at++ != '.')
        return ww_lexer_expected(lexer, "a version such as 9.0");
    module->version_minor = leading_number(&at, end);
    ww_lexer_take(lexer);
    return true;
}

static bool parse_target(ww_lexer *lexer, ww_ptx_module *module) {
    do {
        ww_token word;
        if (!ww_lexer_expect_name(lexer, &word))
            return false;
        const char *digits = memchr(word.text, '_', word.length);
        if (digits && (*word.text == 's' || *word.text == 'c')) {
            digits++;
            module->target = leading_number(&digits, word.text + word.length);
        }
        module->debug |= ww_token_is(word, "debug");
    } while (ww_lexer_accept(lexer, ','));
    return true;
}

static bool parse_address_size(ww_lexer *lexer) {
    if (lexer->token.bits != 64)
        return ww_lexer_expected(lexer, "64, the only address size that is supported");
    ww_lexer_take(lexer);
    return true;
}

/* A later declaration of a name fills in the first, which initialisers may point to already. */
static ww_ptx_variable *declare_variable(module_parser *parser, ww_ptx_variable *variable) {
    struct ww_ptx_scope *scope = parser->scope;
    ww_ptx_variable *earlier = ww_ptx_find_variable(parser->module, variable->name);
    if (!earlier) {
        ww_map_put(scope->arena, &scope->variables, variable->name, strlen(variable->name),
                   variable);
        WW_PUSH(scope->arena, &parser->module->variables, variable);
    } else if (!variable->external && !earlier->initial) {
        *earlier = *variable;
        earlier->definition = earlier;
        return earlier;
    }
    return variable;
}

static bool parse_variables(module_parser *parser, const ww_ptx_specifiers *specifiers) {
    ww_lexer *lexer = &parser->lexer;
    do {
        ww_ptx_declarator declarator;
        if (!ww_ptx_parse_declarator(lexer, specifiers, &declarator))
            return false;
        if (specifiers->is_register || declarator.is_range)
            return ww_lexer_fail(lexer, "registers and ranges of names are supported only inside "
                                        "functions");
        ww_ptx_variable *variable = declare_variable(
            parser, ww_ptx_new_variable(parser->scope->arena, specifiers, &declarator));
        if (specifiers->opaque && lexer->token.kind == '=')
            return ww_lexer_skip_statement(lexer);
        if (!ww_ptx_parse_initializer(lexer, parser->scope, NULL, &declarator, variable))
            return false;
    } while (ww_lexer_accept(lexer, ','));
    return ww_lexer_expect(lexer, ';');
}

static bool parse_parameters(module_parser *parser, struct ww_ptx_source *source,
                             ww_ptx_variables *parameters) {
    ww_lexer *lexer = &parser->lexer;
    ww_arena *arena = parser->scope->arena;
    if (!ww_lexer_accept(lexer, '(') || ww_lexer_accept(lexer, ')'))
        return true;
    do {
        ww_ptx_specifiers specifiers;
        ww_ptx_declarator declarator;
        if (!ww_ptx_parse_specifiers(lexer, &specifiers) ||
            !ww_ptx_parse_declarator(lexer, &specifiers, &declarator))
            return false;
        source->register_parameters |= specifiers.is_register;
        specifiers.variable.space = WW_SPACE_PARAM;
        WW_PUSH(arena, parameters, ww_ptx_new_variable(arena, &specifiers, &declarator));
    } while (ww_lexer_accept(lexer, ','));
    return ww_lexer_expect(lexer, ')');
}

/* One to three numbers; those left out are 1. */
static bool parse_extents(ww_lexer *lexer, uint32_t extents[3]) {
    extents[1] = extents[2] = 1;
    size_t axis = 0;
    do {
        if (!ww_lexer_expect_u32(lexer, &extents[axis++]))
            return false;
    } while (axis < 3 && ww_lexer_accept(lexer, ','));
    return true;
}

/* The directives between a signature and its body. The others only steer ptxas. */
static bool parse_tuning(ww_lexer *lexer, ww_ptx_function *function) {
    uint32_t unused[3];
    bool ok = true;
    while (ok && lexer->token.kind == WW_TOKEN_DOTTED) {
        if (ww_lexer_accept_word(lexer, ".maxntid"))
            ok = parse_extents(lexer, function->max_threads);
        else if (ww_lexer_accept_word(lexer, ".reqntid"))
            ok = parse_extents(lexer, function->required_threads);
        else if (ww_lexer_accept_word(lexer, ".reqnctapercluster"))
            ok = parse_extents(lexer, function->required_cluster);
        else if (ww_lexer_accept_word(lexer, ".minnctapersm"))
            ok = ww_lexer_expect_u32(lexer, &function->min_blocks);
        else if (ww_lexer_accept_word(lexer, ".maxnreg"))
            ok = ww_lexer_expect_u32(lexer, &function->max_registers);
        else if (ww_token_is(ww_lexer_take(lexer), ".pragma"))
            ok = ww_lexer_skip_statement(lexer);
        else if (ww_token_is_integer(lexer->token))
            ok = parse_extents(lexer, unused);
    }
    return ok;
}

static bool declare_function(module_parser *parser, const ww_ptx_function *parsed) {
    struct ww_ptx_scope *scope = parser->scope;
    ww_ptx_function *function = ww_ptx_find_function(parser->module, parsed->name);
    if (function && !parsed->defined)
        return true;
    if (function && function->defined)
        return ww_lexer_fail(&parser->lexer, "%s is defined twice", parsed->name);
    if (!function) {
        function = WW_NEW(scope->arena, ww_ptx_function, 1);
        ww_map_put(scope->arena, &scope->functions, parsed->name, strlen(parsed->name), function);
        WW_PUSH(scope->arena, &parser->module->functions, function);
    }
    *function = *parsed;
    function->definition = function;
    return true;
}

static bool parse_function(module_parser *parser, const ww_ptx_specifiers *linkage, bool entry) {
    ww_lexer *lexer = &parser->lexer;
    struct ww_ptx_source *source = WW_NEW(parser->scope->arena, struct ww_ptx_source, 1);
    ww_ptx_function function = {.module = parser->module,
                                .entry = entry,
                                .visible = linkage->variable.visible,
                                .weak = linkage->variable.weak,
                                .source = source};
    bool managed = false;
    ww_token name;
    if (ww_lexer_accept_word(lexer, ".attribute") && !ww_ptx_parse_attributes(lexer, &managed))
        return false;
    if (!parse_parameters(parser, source, &function.results) || !ww_lexer_expect_name(lexer, &name))
        return false;
    function.name = ww_arena_strndup(parser->scope->arena, name.text, name.length);
    if (!parse_parameters(parser, source, &function.parameters) || !parse_tuning(lexer, &function))
        return false;
    function.defined = !ww_lexer_accept(lexer, ';');
    if (function.defined) {
        source->text = lexer->token.text;
        source->line = lexer->line;
        if (!ww_lexer_skip_block(lexer))
            return false;
        source->end = lexer->token.text;
    }
    return declare_function(parser, &function);
}

static ww_ptx_function *parse_function_name(module_parser *parser) {
    ww_token name = parser->lexer.token;
    ww_ptx_function *function = ww_map_get(&parser->scope->functions, name.text, name.length);
    if (function)
        ww_lexer_take(&parser->lexer);
    else
        ww_lexer_expected(&parser->lexer, "a declared function");
    return function;
}

static bool parse_alias(module_parser *parser) {
    ww_ptx_function *alias = parse_function_name(parser);
    if (!alias || !ww_lexer_expect(&parser->lexer, ','))
        return false;
    ww_ptx_function *target = parse_function_name(parser);
    if (!target)
        return false;
    if (alias->defined)
        return ww_lexer_fail(&parser->lexer, "%s is defined twice", alias->name);
    alias->definition = target->definition;
    return ww_lexer_expect(&parser->lexer, ';');
}

static bool parse_statement(module_parser *parser) {
    ww_lexer *lexer = &parser->lexer;
    if (ww_lexer_accept(lexer, ';'))
        return true;
    if (ww_lexer_accept_word(lexer, ".target"))
        return parse_target(lexer, parser->module);
    if (ww_lexer_accept_word(lexer, ".address_size"))
        return parse_address_size(lexer);
    if (ww_lexer_accept_word(lexer, ".file"))
        return ww_ptx_parse_file(lexer, parser->scope);
    if (ww_lexer_accept_word(lexer, ".pragma"))
        return ww_lexer_skip_statement(lexer);
    if (ww_lexer_accept_word(lexer, ".alias"))
        return parse_alias(parser);
    if (ww_lexer_accept_word(lexer, ".section")) {
        while (ww_lexer_accept(lexer, WW_TOKEN_DOTTED) || ww_lexer_accept(lexer, WW_TOKEN_NAME))
            continue;
        return ww_lexer_skip_block(lexer);
    }
    ww_ptx_specifiers specifiers;
    if (!ww_ptx_parse_specifiers(lexer, &specifiers))
        return false;
    bool entry = ww_lexer_accept_word(lexer, ".entry");
    if (entry || ww_lexer_accept_word(lexer, ".func"))
        return parse_function(parser, &specifiers, entry);
    return parse_variables(parser, &specifiers);
}

bool ww_ptx_parse(ww_arena *arena, const char *text, size_t length, ww_ptx_module **module,
                  ww_error *err) {
    if (length > WW_MAX_MODULE_BYTES)
        return ww_error_limit(err, "it", WW_LIMIT_MODULE_BYTES);
    const char *end = text + length;
    while (end > text && end[-1] == '\0')
        end--;
    if (end - text >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0)
        text += 3;

    module_parser parser = {ww_lexer_start(text, end, 1, err), WW_NEW(arena, ww_ptx_module, 1),
                            WW_NEW(arena, struct ww_ptx_scope, 1)};
    parser.scope->arena = arena;
    parser.module->scope = parser.scope;
    if (!ww_lexer_accept_word(&parser.lexer, ".version"))
        return ww_lexer_expected(&parser.lexer, ".version");
    if (!parse_version(&parser.lexer, parser.module))
        return false;
    if (!ww_token_is(parser.lexer.token, ".target"))
        return ww_lexer_expected(&parser.lexer, ".target");
    while (parser.lexer.token.kind != WW_TOKEN_END)
        if (!parse_statement(&parser))
            return false;
    *module = parser.module;
    return true;
}

ww_ptx_function *ww_ptx_find_function(const ww_ptx_module *module, const char *name) {
    return ww_map_get(&module->scope->functions, name, strlen(name));
}

ww_ptx_variable *ww_ptx_find_variable(const ww_ptx_module *module, const char *name) {
    return ww_map_get(&module->scope->variables, name, strlen(name));
}

const char *ww_ptx_body_text(const ww_ptx_function *function, const char **end) {
    *end = function->source->end;
    return function->source->text;
}

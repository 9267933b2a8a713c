/* What the files of the parser share. Each parse function starts at the lexer's current token,
 * consumes what it understands, and on failure leaves a message in the lexer's error. */
#pragma once

#include "ptx/lexer.h"
#include "ptx/module.h"

struct ww_ptx_scope {
    ww_arena *arena;
    ww_map functions, variables; /* by name */
    ww_map files;                /* by number */
    ww_map spellings;            /* to an instruction with only its opcode, types and modifiers */
    uint64_t expanded_bytes;
};

struct ww_ptx_source {
    const char *text, *end; /* from the body's '{'; NULL for a declaration */
    uint32_t line;
    bool register_parameters;
    const ww_ptx_body *body;
    const char *failure;
};

/* Accounts for memory that a few characters stand for, such as `name<1000>`, against its limit. */
static inline bool ww_ptx_may_expand(const ww_lexer *lexer, struct ww_ptx_scope *scope,
                                     uint64_t size_bytes) {
    if (size_bytes > WW_MAX_EXPANSION_BYTES - scope->expanded_bytes)
        return ww_lexer_over_limit(lexer, WW_LIMIT_EXPANSION_BYTES);
    scope->expanded_bytes += size_bytes;
    return true;
}

/* WW_TYPE_NONE when the word, given without its dot, is no type. */
ww_ptx_type ww_ptx_type_named(const char *word, size_t length);

/* Evaluates a constant expression into a number token. */
bool ww_ptx_parse_constant(ww_lexer *lexer, ww_token *value);
bool ww_ptx_parse_integer(ww_lexer *lexer, uint64_t *value);
/* The "+ 4", "+-4" or "- 4" after a name; zero when there is none. */
bool ww_ptx_parse_offset(ww_lexer *lexer, int64_t *offset);
double ww_ptx_constant_as_double(ww_token value);

/* The words that start a declaration, such as `.visible .global .align 16 .v4 .f32`. */
typedef struct {
    ww_ptx_variable variable; /* without a name or a size */
    uint32_t vector_length;
    bool has_space, is_register, opaque;
} ww_ptx_specifiers;

/* One declared name with its array dimensions, or with the count of a `name<count>`. */
typedef struct {
    ww_token name;
    bool is_range;
    uint32_t range_count, dimension_count;
    /* The bytes of the whole, of each element at every level, and last of one scalar. A vector is
     * a dimension too. The whole is 0 when its length is left out. */
    uint64_t level_bytes[WW_MAX_PTX_NESTING + 2];
} ww_ptx_declarator;

/* Stops at the first word that is no specifier, which may be the first. */
bool ww_ptx_parse_specifiers(ww_lexer *lexer, ww_ptx_specifiers *specifiers);
bool ww_ptx_parse_declarator(ww_lexer *lexer, const ww_ptx_specifiers *specifiers,
                             ww_ptx_declarator *declarator);
ww_ptx_variable *ww_ptx_new_variable(ww_arena *arena, const ww_ptx_specifiers *specifiers,
                                     const ww_ptx_declarator *declarator);
/* The `(.managed)` or the like after `.attribute`. */
bool ww_ptx_parse_attributes(ww_lexer *lexer, bool *managed);

/* The `= ...` after a declarator, when there is one. `locals` may be NULL. */
bool ww_ptx_parse_initializer(ww_lexer *lexer, struct ww_ptx_scope *scope,
                              const ww_ptx_variables *locals, const ww_ptx_declarator *declarator,
                              ww_ptx_variable *variable);

/* Follows the `.loc` directives of one body. */
typedef struct {
    ww_map latest;   /* by position: the location that a later `inlined_at` means */
    ww_map distinct; /* by position and caller, so that equal locations are one pointer */
    const ww_ptx_location *first, *current;
} ww_ptx_line_table;

bool ww_ptx_parse_file(ww_lexer *lexer, struct ww_ptx_scope *scope);
bool ww_ptx_parse_loc(ww_lexer *lexer, struct ww_ptx_scope *scope, ww_arena *scratch,
                      ww_ptx_line_table *table);

/* What a name means inside a body. Registers are numbered when they are first used. */
typedef struct {
    ww_ptx_variable *variable; /* NULL for a register */
    ww_ptx_type type;
    uint32_t vector_length, range_count;
    uint32_t first_register;
    bool numbered;
} ww_ptx_binding;

/* The names of one pair of braces. */
typedef struct ww_ptx_block {
    struct ww_ptx_block *outer;
    ww_map bindings, ranges;
    ww_map labels; /* to the operand that the label stands for */
} ww_ptx_block;

typedef struct {
    ww_lexer lexer;
    struct ww_ptx_scope *scope;
    ww_arena scratch;
    ww_ptx_body body; /* grows in `scratch` */
    ww_ptx_block *block;
    ww_ptx_line_table lines;
    WW_VEC(ww_ptx_block *) instruction_blocks;
    WW_VEC(struct ww_ptx_target_list) target_lists;
    WW_VEC(ww_ptx_operand) operand_stack;
    bool after_nounroll;
} ww_ptx_body_parser;

/* Appends one instruction to the body. A name that is not yet known becomes a label operand that
 * has only its `name`, to be resolved when the whole body has been read. */
bool ww_ptx_parse_instruction(ww_ptx_body_parser *parser);

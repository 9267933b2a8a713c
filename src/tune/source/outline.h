/* What the tuner understands of a program: its functions, launches, statements and names. This is
 * no compiler. Any answer may be missing or wrong, which is why every edit is built and checked. */
#pragma once

#include "base/map.h"
#include "tune/source/project.h"

typedef enum {
    WW_DEFINED_MACRO,
    WW_DEFINED_VARIABLE,
    WW_DEFINED_PARAMETER,
    WW_DEFINED_TEMPLATE_PARAMETER
} ww_definition_kind;

typedef struct ww_cu_function ww_cu_function;

typedef struct {
    ww_definition_kind kind;
    ww_at name;      /* NULL for a parameter that has none */
    ww_tokens type;  /* the words that all the names of its declaration share */
    ww_tokens value; /* a macro's text, or what follows `=`, or a constructor's arguments */
    ww_tokens scope; /* empty for what the whole program sees */
    bool indirect;   /* a pointer or an array */
    bool is_called;  /* a macro with parameters, or a variable with a constructor */
    const ww_cu_function *function; /* of a parameter */
    size_t position;
} ww_definition;

typedef WW_VEC(const ww_definition *) ww_definitions;

struct ww_cu_function {
    ww_at name;
    ww_tokens head;  /* from its first word up to its name */
    ww_tokens body;  /* inside the braces; empty for a prototype */
    ww_tokens whole; /* from its first word to its last brace */
    ww_definitions parameters, template_parameters, locals;
    bool is_defined, is_kernel, on_device;
};

typedef WW_VEC(const ww_cu_function *) ww_cu_functions;

typedef struct {
    ww_at name;
    ww_tokens template_arguments, grid, block, shared_bytes;
    ww_token_runs arguments;
} ww_cu_launch;

typedef struct {
    ww_arena *arena;
    ww_version files;
    ww_cu_functions functions;
    WW_VEC(ww_cu_launch) launches;
    ww_map *answers;         /* to questions that are asked again and again */
    ww_map globals, members; /* ww_definitions by name */
} ww_cu_outline;

/* outline.c */

const ww_cu_outline *ww_cu_outline_of(ww_arena *arena, ww_version version);
/* The defined function around a token, or of that name; else NULL. */
const ww_cu_function *ww_function_around(const ww_cu_outline *outline, ww_at at);
const ww_cu_function *ww_function_named(const ww_cu_outline *outline, const char *name);
/* The function, and then the device functions that it can reach. */
ww_cu_functions ww_functions_reached(const ww_cu_outline *outline, const ww_cu_function *function);

/* Room of `size_bytes` for the answer to a question about a run of tokens: zeroed the first time,
 * when it sets `is_new`, and afterwards as it was left. A question is a letter, plus WW_DEEPER for
 * each level of a recursion, which macros that name each other would otherwise make exponential. */
enum { WW_DEEPER = 256 };
void *ww_answer_for(const ww_cu_outline *outline, unsigned question, ww_tokens about,
                    size_t size_bytes, bool *is_new);

/* statements.c */

/* What follows the statement that starts here. */
ww_at ww_statement_end(ww_at first);
/* The simple statement, or the part of a loop's head, that holds a token; without its `;`. */
ww_tokens ww_statement_around(ww_at at);
/* For a `for` or a `while` that starts a loop, its body; for any other token, an empty span. */
ww_tokens ww_loop_body(ww_at keyword);
/* The keyword of the innermost loop around a token, no earlier than `earliest`; or NULL. */
ww_at ww_loop_around(ww_at at, ww_at earliest);
/* The operand that starts here, with its subscripts, members and arguments. */
ww_tokens ww_operand_at(ww_at first);
/* Whether the operand that starts with this name is assigned to or stepped. */
bool ww_is_written(ww_at name);
/* Whether this `&`, `*` or `-` has no left side. */
bool ww_is_unary(ww_at sign);
/* Appends what the statement that starts here declares, if anything. */
void ww_read_declaration(ww_arena *arena, ww_at first, ww_tokens scope, ww_definitions *found);

/* names.c */

/* What a name means where it stands. A macro may have several definitions. */
ww_definitions ww_definitions_of(const ww_cu_outline *outline, ww_at name);
/* The first of them, or NULL. */
const ww_definition *ww_definition_of(const ww_cu_outline *outline, ww_at name);
/* Where it is named, other than in its definition. */
ww_places ww_uses_of(const ww_cu_outline *outline, const ww_definition *definition);
/* Whether the variable itself, as opposed to what it points to, may change after its definition. */
bool ww_is_changed(const ww_cu_outline *outline, const ww_definition *definition);
/* The expressions that give a name its value: initialisers, assignments and callers' arguments. */
ww_token_runs ww_values_of(const ww_cu_outline *outline, ww_at name);
/* The expression, and those that define the names in it, and so on. */
ww_token_runs ww_closure_of(const ww_cu_outline *outline, ww_tokens expression);
/* The first token in any of them that is one of `choices`, or NULL. */
ww_at ww_find_in_all(ww_token_runs spans, const char *choices);

/* One extent of a dim3, or of a number that stands for one, with the `dim3` that spells it out.
 * It is empty when it is left at 1, or cannot be found. */
ww_tokens ww_extent_of(const ww_cu_outline *outline, ww_tokens shape, unsigned axis);

/* values.c */

/* The value of a literal, whole or not. */
bool ww_literal_value(ww_at at, double *value);
/* True when it is a whole number that is the same in every run. */
bool ww_evaluate(const ww_cu_outline *outline, ww_tokens expression, int64_t *value);

/* In the order in which C promotes them. */
typedef enum { WW_IS_INTEGER, WW_IS_FLOAT, WW_IS_DOUBLE, WW_IS_UNKNOWN } ww_arithmetic;

ww_arithmetic ww_arithmetic_of(const ww_cu_outline *outline, ww_tokens expression);
/* Of the value, or of the elements of a pointer or an array. */
ww_arithmetic ww_arithmetic_of_definition(const ww_cu_outline *outline,
                                          const ww_definition *definition);
/* A function of the maths library that has a float form, whose name has an `f` after this one. */
bool ww_is_maths_function(ww_at name);
/* Whether evaluating it twice, or not at all, changes nothing else. */
bool ww_is_pure(const ww_cu_outline *outline, ww_tokens expression);

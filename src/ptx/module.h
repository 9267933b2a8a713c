/* PTX as data. The parser knows the grammar and no instruction's meaning: an instruction is an
 * opcode word, its modifiers and its operands, with every name resolved.
 *
 * Parsing a module reads its declarations and skips the function bodies; a body is parsed when it
 * is first asked for. The text and the arena must outlive the module. Nothing here is thread-safe:
 * whoever asks for bodies from several threads holds a lock. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"

#include <stdint.h>

typedef enum {
    WW_TYPE_NONE,
#define WW_PTX_TYPE(id, spelling, bits, kind) WW_TYPE_##id,
#include "ptx/types.def"
#undef WW_PTX_TYPE
    WW_TYPE_COUNT
} ww_ptx_type;

typedef enum {
    WW_KIND_PREDICATE,
    WW_KIND_BITS,
    WW_KIND_UNSIGNED,
    WW_KIND_SIGNED,
    WW_KIND_FLOAT
} ww_ptx_kind;

unsigned ww_ptx_type_bits(ww_ptx_type type);
ww_ptx_kind ww_ptx_type_kind(ww_ptx_type type);

typedef enum {
    WW_SPACE_GENERIC,
    WW_SPACE_GLOBAL,
    WW_SPACE_SHARED,
    WW_SPACE_LOCAL,
    WW_SPACE_CONST,
    WW_SPACE_PARAM
} ww_ptx_space;

/* A place in the CUDA source. Code that `.loc` puts on line 0 takes the last real line. */
typedef struct ww_ptx_location {
    const char *file; /* as `.file` gives it, escapes decoded */
    uint32_t line, column;
    const struct ww_ptx_location *inlined_at; /* the call that this code was inlined into */
} ww_ptx_location;

typedef struct ww_ptx_module ww_ptx_module;
typedef struct ww_ptx_function ww_ptx_function;
typedef struct ww_ptx_variable ww_ptx_variable;

/* An address in an initialiser: `size_bytes` of it, from `first_byte` on, go at `offset`. */
typedef struct {
    uint64_t offset;
    uint8_t first_byte, size_bytes;
    bool generic;
    ww_ptx_variable *variable; /* one of the two */
    ww_ptx_function *function;
    int64_t addend;
} ww_ptx_relocation;

/* Anything declared in a state space other than `.reg`, parameters included. */
struct ww_ptx_variable {
    const char *name;
    ww_ptx_space space;
    ww_ptx_type type;
    uint64_t size_bytes; /* 0 for `.extern .shared name[]` */
    uint32_t align_bytes;
    bool external, visible, weak, managed;
    const uint8_t *initial; /* the first initial_bytes; the rest is zero */
    uint64_t initial_bytes;
    WW_VEC(ww_ptx_relocation) relocations;
    ww_ptx_variable *definition; /* itself, unless linking found it elsewhere */
};

typedef enum {
    WW_OPERAND_REGISTER,  /* `index` into the body's registers; `negated` for !p and -r */
    WW_OPERAND_SINK,      /* _ */
    WW_OPERAND_INTEGER,   /* `bits`; WARP_SZ and constant expressions are folded */
    WW_OPERAND_F32,       /* `bits`, from 0f... */
    WW_OPERAND_F64,       /* `bits`, from 0d... or a decimal literal */
    WW_OPERAND_SPECIAL,   /* `name`, such as "%tid.x" */
    WW_OPERAND_VARIABLE,  /* `variable` + `offset` */
    WW_OPERAND_FUNCTION,  /* `function` */
    WW_OPERAND_LABEL,     /* `index` of an instruction; may equal the instruction count */
    WW_OPERAND_TARGETS,   /* a .branchtargets list: `items` are labels */
    WW_OPERAND_PROTOTYPE, /* the name of a .callprototype or .calltargets */
    WW_OPERAND_VECTOR,    /* {items}, or a vector register expanded into its elements */
    WW_OPERAND_LIST,      /* (items) */
    WW_OPERAND_PAIR,      /* items[0]|items[1] */
    WW_OPERAND_ADDRESS    /* [items[0] + `offset`, items[1], ...] */
} ww_ptx_operand_kind;

typedef struct ww_ptx_operand {
    ww_ptx_operand_kind kind;
    bool negated;
    uint32_t index, item_count;
    uint64_t bits;
    int64_t offset;
    const char *name; /* also a register's video selector: "b0", "h10" */
    ww_ptx_variable *variable;
    ww_ptx_function *function;
    const struct ww_ptx_operand *items;
} ww_ptx_operand;

enum { WW_PTX_MAX_TYPES = 5, WW_PTX_MAX_MODIFIERS = 16 };

typedef struct {
    const char *spelling; /* "ld.global.nc.v4.f32" */
    const char *opcode;   /* "ld" */
    uint8_t type_count, modifier_count, operand_count;
    ww_ptx_type types[WW_PTX_MAX_TYPES]; /* in the order written */
    const char *const *modifiers;        /* the others, in order, without dots: "shared::cta" */
    const ww_ptx_operand *operands;
    const ww_ptx_operand *guard;     /* or NULL */
    const ww_ptx_location *location; /* NULL without line information */
    uint32_t ptx_line;
    bool labelled;       /* a branch may land here */
    bool stays_rolled;   /* it follows `.pragma "nounroll"` */
    const char *problem; /* why its operands were not understood, and it has none; else NULL */
} ww_ptx_instruction;

typedef struct {
    const char *name;
    ww_ptx_type type;
} ww_ptx_register;

typedef WW_VEC(ww_ptx_variable *) ww_ptx_variables;

typedef struct {
    WW_VEC(ww_ptx_instruction) instructions;
    WW_VEC(ww_ptx_register) registers; /* only those that are used; nested scopes are flattened */
    ww_ptx_variables variables;        /* declared in the body, in any scope */
    const ww_ptx_location *location;   /* of the function itself: its first `.loc` */
} ww_ptx_body;

struct ww_ptx_function {
    const char *name;
    ww_ptx_module *module;
    bool entry, defined, visible, weak;
    ww_ptx_variables parameters, results;
    uint32_t max_threads[3], required_threads[3]; /* .maxntid, .reqntid; zeros when absent */
    uint32_t required_cluster[3];                 /* .reqnctapercluster */
    uint32_t min_blocks, max_registers;           /* .minnctapersm, .maxnreg */
    ww_ptx_function *definition;  /* itself, unless linking or .alias found it elsewhere */
    struct ww_ptx_source *source; /* the parser's: where the body is, and the body once parsed */
};

struct ww_ptx_module {
    uint32_t version_major, version_minor;
    uint32_t target;                     /* 90 for sm_90 and sm_90a */
    bool debug;                          /* built with -G */
    WW_VEC(ww_ptx_function *) functions; /* one per name: a definition replaces its declaration */
    ww_ptx_variables variables;
    struct ww_ptx_scope *scope; /* the parser's */
};

bool ww_ptx_parse(ww_arena *arena, const char *text, size_t length, ww_ptx_module **module,
                  ww_error *err);
bool ww_ptx_body_of(ww_ptx_function *function, const ww_ptx_body **body, ww_error *err);
/* Where a defined function's body is in the module's text: from its brace to what follows it. */
const char *ww_ptx_body_text(const ww_ptx_function *function, const char **end);

/* NULL when the module has no such name. */
ww_ptx_function *ww_ptx_find_function(const ww_ptx_module *module, const char *name);
ww_ptx_variable *ww_ptx_find_variable(const ww_ptx_module *module, const char *name);

/* Points every external or weak name at its one definition. A name that none of the modules
 * defines stays as it is: it may be a built-in, and is an error only when it is used. */
bool ww_ptx_link(ww_ptx_module *const *modules, size_t count, ww_error *err);

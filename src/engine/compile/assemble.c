/* Gives a graph's nodes registers, and writes the loop that runs them for each active half-warp.
 * When registers run out, the value that is next needed latest goes to scratch space. */
#include "engine/block.h"
#include "engine/compile/dag.h"
#include "engine/compile/piece.h"

#include <stddef.h>

/* The arguments of ww_piece_code, the half-warp's number, and 32 times that. */
#define VALUES WW_RDI
#define ROUTES WW_RSI
#define ACTIVE WW_RCX
#define SCRATCH WW_R8
#define HALF WW_R9
#define HALF_32 WW_R10

enum { VECTORS, MASKS, REGISTERS = 32, NO_REGISTER = 0xff, SOURCES = 4 };
enum { ACTIVE_MASK = 7, UPPER_ACTIVE_MASK = 6, FREE_MASKS = 0x3e };
/* MXCSR with every exception masked, and its bits that flush sources and results. */
enum { PLAIN_MODE = 0x1f80, FLUSHING = 0x8040 };

/* These hold how far this half-warp's bytes are from thread zero's, for a few addresses. */
static const ww_x86_register run_registers[] = {WW_R11, WW_RBX, WW_RBP};

typedef struct {
    ww_dag_id last_use; /* 0 for a node that nothing needs */
    uint32_t slot;      /* in scratch space, plus one */
    uint8_t reg;
} standing;

typedef struct {
    ww_dag *dag;
    ww_x86_code *code;
    standing *of;
    ww_dag_id at, holder[2][REGISTERS];
    uint32_t run_of[WW_COUNT_OF(run_registers)], runs_loaded; /* address registers, plus one */
} assembler;

static const ww_dag_node *node_at(const assembler *a, ww_dag_id id) {
    return &a->dag->nodes.items[id];
}

static unsigned bank_of(const assembler *a, ww_dag_id id) {
    return node_at(a, id)->opcode & WW_X86_TO_MASK ? MASKS : VECTORS;
}

static bool reads(const ww_dag_node *node, ww_dag_id id) {
    return node->first == id || node->second == id || node->mask == id || node->tied == id;
}

static void find_uses(assembler *a) {
    for (ww_dag_id id = a->dag->nodes.count; id-- > WW_FIRST_NODE;) {
        const ww_dag_node *node = node_at(a, id);
        const ww_dag_id sources[] = {node->first, node->second, node->mask, node->tied};
        a->of[id].reg = NO_REGISTER;
        a->of[id].last_use = node->stores ? id : a->of[id].last_use;
        for (size_t i = 0; a->of[id].last_use && i < SOURCES; i++)
            a->of[sources[i]].last_use = WW_MAX(a->of[sources[i]].last_use, id);
    }
    a->of[WW_ACTIVE_LANES].reg = ACTIVE_MASK;
    a->of[WW_UPPER_ACTIVE_LANES].reg = UPPER_ACTIVE_MASK;
}

static ww_x86_address field_of(ww_x86_register base, size_t offset) {
    return (ww_x86_address){base, .displacement = (int32_t)offset};
}

static ww_x86_register run_start(assembler *a, const ww_dag_node *node, size_t route) {
    for (size_t i = 0; i < WW_COUNT_OF(run_registers); i++)
        if (a->run_of[i] == node->detail + 1)
            return run_registers[i];
    size_t i = a->runs_loaded++ % WW_COUNT_OF(run_registers);
    int32_t starts = (int32_t)(route + offsetof(ww_route, pattern.at_half_warp));
    a->run_of[i] = node->detail + 1;
    ww_x86_load(a->code, run_registers[i], (ww_x86_address){ROUTES, HALF, 4, starts}, true);
    return run_registers[i];
}

static ww_x86_address address_of(assembler *a, const ww_dag_node *node) {
    size_t value = node->number * sizeof(ww_value),
           route = node->number % WW_ROUTES * sizeof(ww_route);
    ww_x86_address through = field_of(WW_RAX, node->displacement);
    switch (node->place) {
    case WW_AT_CONSTANT:
        return field_of(WW_X86_START, node->number * sizeof(uint64_t));
    case WW_AT_UNIFORM:
        return field_of(VALUES, value + offsetof(ww_value, affine));
    case WW_AT_SCRATCH:
        return field_of(SCRATCH,
                        offsetof(ww_piece_scratch, slots) + (size_t)node->number * WW_SLOT_BYTES);
    case WW_AT_ROW:
        ww_x86_load(a->code, WW_RAX, field_of(VALUES, value + offsetof(ww_value, row)), false);
        through.index = node->detail == WW_CLASS_PRED ? HALF : HALF_32;
        through.scale = node->detail == WW_CLASS_64 ? 4 : 2;
        return through;
    default:
        ww_x86_load(a->code, WW_RAX,
                    field_of(SCRATCH, offsetof(ww_piece_scratch, thread_zero) +
                                          node->immediate * sizeof(void *)),
                    false);
        through.scale = node->place == WW_AT_RUN;
        through.index = through.scale ? run_start(a, node, route) : WW_RAX;
        return through;
    }
}

static void emit_memory(assembler *a, ww_dag_node node, uint8_t reg) {
    ww_x86_address address = address_of(a, &node);
    ww_x86_vector(a->code,
                  &(ww_x86_instruction){node.opcode, reg, .mask = a->of[node.mask].reg,
                                        .zeroing = node.mask && !node.stores, .address = &address});
}

/* Such a node is loaded only when it is needed, and again rather than saved. */
static bool is_fixed(const ww_dag_node *node) {
    return node->place == WW_AT_CONSTANT || node->place == WW_AT_UNIFORM;
}

static void move_slot(assembler *a, ww_dag_id id, bool stores) {
    static const ww_x86_opcode opcodes[2][2] = {{WW_VMOVDQU_LOAD, WW_VMOVDQU_STORE},
                                                {WW_KMOVW_LOAD, WW_KMOVW_STORE}};
    emit_memory(a,
                (ww_dag_node){opcodes[bank_of(a, id)][stores], .place = WW_AT_SCRATCH,
                              .number = a->of[id].slot - 1},
                a->of[id].reg);
}

static void release(assembler *a, ww_dag_id id) {
    if (id < WW_FIRST_NODE || a->of[id].reg == NO_REGISTER)
        return;
    a->holder[bank_of(a, id)][a->of[id].reg] = WW_NO_NODE;
    a->of[id].reg = NO_REGISTER;
}

static ww_dag_id next_use(const assembler *a, ww_dag_id id) {
    ww_dag_id at = a->at;
    while (!a->of[at].last_use || !reads(node_at(a, at), id))
        at++;
    return at;
}

static void evict(assembler *a, ww_dag_id id) {
    if (!is_fixed(node_at(a, id)) && !a->of[id].slot) {
        a->of[id].slot = ++a->dag->scratch_slots;
        move_slot(a, id, true);
    }
    release(a, id);
}

static void give_register(assembler *a, ww_dag_id id) {
    ww_dag_id *holder = a->holder[bank_of(a, id)], latest = 0;
    uint32_t usable = bank_of(a, id) == MASKS ? FREE_MASKS : UINT32_MAX, vacant = 0, chosen = 0;
    WW_EACH_BIT (reg, usable)
        vacant |= (uint32_t)!holder[reg] << reg;
    WW_EACH_BIT (reg, vacant ? 0 : usable) {
        ww_dag_id use = next_use(a, holder[reg]);
        chosen = use > latest ? reg : chosen;
        latest = WW_MAX(use, latest);
    }
    if (vacant)
        chosen = __builtin_ctz(vacant);
    else
        evict(a, holder[chosen]);
    holder[chosen] = id;
    a->of[id].reg = chosen;
}

static uint8_t fetch(assembler *a, ww_dag_id id) {
    if (a->of[id].reg != NO_REGISTER)
        return a->of[id].reg;
    give_register(a, id);
    if (is_fixed(node_at(a, id)))
        emit_memory(a, *node_at(a, id), a->of[id].reg);
    else
        move_slot(a, id, false);
    return a->of[id].reg;
}

static void release_if_done(assembler *a, ww_dag_id id) {
    if (a->of[id].last_use == a->at)
        release(a, id);
}

/* The result takes its tied source's register if that is its last use, and else a copy. */
static void place_result(assembler *a, ww_dag_id tied, uint8_t tied_reg) {
    if (tied && a->of[tied].last_use == a->at) {
        release(a, tied);
        a->holder[VECTORS][tied_reg] = a->at;
        a->of[a->at].reg = tied_reg;
        return;
    }
    give_register(a, a->at);
    if (tied)
        ww_x86_vector(a->code,
                      &(ww_x86_instruction){WW_VMOVDQA, a->of[a->at].reg, .second = tied_reg});
}

static void emit_node(assembler *a, const ww_dag_node *node) {
    ww_x86_instruction in = {node->opcode, .immediate = node->immediate,
                             .rounding = node->rounding};
    in.first = fetch(a, node->first);
    in.second = fetch(a, node->second);
    in.mask = fetch(a, node->mask);
    in.reg = fetch(a, node->tied);
    if (!node->stores) {
        place_result(a, node->tied, in.reg);
        in.reg = a->of[a->at].reg;
    }
    if (node->place)
        emit_memory(a, *node, in.reg);
    else
        ww_x86_vector(a->code, &in);
    release_if_done(a, node->first);
    release_if_done(a, node->second);
    release_if_done(a, node->mask);
    release_if_done(a, node->tied);
}

static void set_mode(assembler *a, uint32_t constant) {
    if (a->dag->subnormals == WW_FLUSHES_SUBNORMALS)
        emit_memory(a, (ww_dag_node){WW_VLDMXCSR, .place = WW_AT_CONSTANT, .number = constant}, 2);
}

#define EMIT(a, text) ww_x86_bytes((a)->code, text, sizeof(text) - 1)

static void emit_loop(assembler *a) {
    size_t top = a->code->bytes.count;
    EMIT(a, "\xf3\x4c\x0f\xbc\xca"); /* tzcnt r9, rdx */
    EMIT(a, "\x4d\x6b\xd1\x20");     /* imul r10, r9, 32 */
    ww_x86_address lanes = {ACTIVE, HALF, 2, 0};
    ww_x86_vector(a->code, &(ww_x86_instruction){WW_KMOVW_LOAD, ACTIVE_MASK, .address = &lanes});
    if (a->of[WW_UPPER_ACTIVE_LANES].last_use)
        ww_x86_vector(a->code, &(ww_x86_instruction){WW_KSHIFTRW, UPPER_ACTIVE_MASK,
                                                     .second = ACTIVE_MASK, .immediate = 8});
    for (a->at = WW_FIRST_NODE; a->at < a->dag->nodes.count; a->at++)
        if (a->of[a->at].last_use && !is_fixed(node_at(a, a->at)))
            emit_node(a, node_at(a, a->at));
    EMIT(a, "\xc4\xe2\xe8\xf3\xca"); /* blsr rdx, rdx */
    ww_x86_loop_back(a->code, top);
}

size_t ww_dag_assemble(ww_dag *dag, ww_x86_code *code) {
    assembler a = {dag, code, .of = WW_NEW(dag->arena, standing, dag->nodes.count)};
    uint32_t flushing = ww_dag_intern(dag, PLAIN_MODE | FLUSHING),
             plain = ww_dag_intern(dag, PLAIN_MODE);
    find_uses(&a);
    ww_x86_bytes(code, dag->constants.items, dag->constants.count * sizeof(uint64_t));
    size_t start = code->bytes.count;
    EMIT(&a, "\xf3\x0f\x1e\xfa\x53\x55"); /* endbr64; push rbx; push rbp */
    set_mode(&a, flushing);
    emit_loop(&a);
    set_mode(&a, plain);
    EMIT(&a, "\x5d\x5b\xc5\xf8\x77\xc3"); /* pop rbp; pop rbx; vzeroupper; ret */
    return dag->scratch_slots <= WW_SCRATCH_SLOTS ? start : 0;
}

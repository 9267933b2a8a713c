/* Decides how far a piece goes, and turns its operations into a graph and that into code. */
#include "engine/compile/dag.h"
#include "engine/compile/piece.h"
#include "engine/program.h"

#include <sys/mman.h>

enum { MOST_MAPPINGS = 1 << 13, PAGE_BYTES = 4096, STAGGER_BYTES = 320 };

typedef struct {
    ww_reg reg;
    ww_dag_term term;
    const ww_op *writer; /* NULL for a source of the piece */
    uint8_t form;        /* of a source, as it was seen */
    bool feeds_algebra;
} holding;

typedef struct {
    const ww_block *block;
    ww_dag dag;
    WW_VEC(holding) held; /* the last one for a register is what it holds now */
    ww_piece piece;
} translator;

static holding *held_in(const translator *t, ww_reg reg) {
    for (size_t i = t->held.count; i-- > 0;)
        if (t->held.items[i].reg == reg)
            return &t->held.items[i];
    return NULL;
}

static ww_class class_of(const translator *t, ww_reg reg) {
    return t->block->values[reg].class;
}

static ww_input_kind input_of(const translator *t, ww_reg reg) {
    return t->block->frame->routine->registers.items[reg].input;
}

/* Loads or stores the half-warp's lanes at a place. Only a load from a row reads inactive ones. */
static ww_dag_term move_lanes(translator *t, ww_dag_node node, ww_dag_term term) {
    ww_dag_term moved = {.class = term.class};
    for (unsigned i = 0; i < ww_part_count(term.class); i++) {
        ww_dag_node part = node;
        part.opcode |= term.class == WW_CLASS_64 ? WW_X86_W : 0;
        part.displacement += i * WW_SLOT_BYTES;
        part.tied = term.part[i];
        part.mask = node.stores || node.place != WW_AT_ROW ? WW_ACTIVE_LANES + i : WW_NO_NODE;
        moved.part[i] = ww_dag_add(&t->dag, part);
    }
    return moved;
}

static ww_dag_node row_of(const translator *t, ww_reg reg, ww_x86_opcode opcode, bool stores) {
    return (ww_dag_node){opcode, .place = WW_AT_ROW, .number = reg, .detail = class_of(t, reg),
                         .stores = stores};
}

static ww_dag_term load_row(translator *t, ww_reg reg) {
    ww_dag_term like = {.class = class_of(t, reg)};
    if (like.class != WW_CLASS_PRED)
        return move_lanes(t, row_of(t, reg, WW_VMOVDQU_LOAD, false), like);
    like.part[0] = ww_dag_add(&t->dag, row_of(t, reg, WW_KMOVW_LOAD, false));
    return like;
}

static ww_dag_term read_source(translator *t, ww_reg reg, unsigned form, bool by_algebra) {
    if (input_of(t, reg) == WW_INPUT_CONSTANT)
        return ww_dag_constant(&t->dag, class_of(t, reg), t->block->values[reg].affine.term[0]);
    if (!held_in(t, reg)) {
        ww_dag_term term =
            form == WW_FORM_UNIFORM
                ? ww_dag_broadcast(&t->dag, class_of(t, reg),
                                   (ww_dag_node){.place = WW_AT_UNIFORM, .number = reg})
                : load_row(t, reg);
        WW_PUSH(t->dag.arena, &t->held, (holding){reg, term, .form = form});
    }
    holding *held = held_in(t, reg);
    held->feeds_algebra |= by_algebra;
    return held->term;
}

static void hold(translator *t, const ww_op *op, unsigned destination, ww_dag_term term) {
    WW_PUSH(t->dag.arena, &t->held, (holding){op->dst[destination], term, .writer = op});
}

static bool translate_lanewise(translator *t, const ww_op *op, const ww_seen *seen) {
    ww_dag_term sources[WW_LANEWISE_SOURCES] = {0}, result = {.class = class_of(t, op->dst[0])};
    ww_algebra algebra = ((const ww_lanewise *)op->data)->algebra;
    for (unsigned i = 0; i < op->src_count; i++)
        sources[i] = read_source(t, op->src[i], seen->source_forms[i],
                                 algebra && algebra != WW_ALGEBRA_SELECT);
    if (!ww_formula_apply(&t->dag, op, sources, &result) ||
        (seen->result_form != WW_FORM_LANES && !result.uniform))
        return false;
    hold(t, op, 0, result);
    return t->dag.subnormals != (WW_KEEPS_SUBNORMALS | WW_FLUSHES_SUBNORMALS);
}

static ww_x86_opcode run_opcode(const ww_access_spec *spec) {
    enum { VPMOVSXBD = 0x21, VPMOVZXBD = 0x31, FROM_WORDS = 2 };
    if (spec->width_bytes >= 4)
        return WW_VMOVDQU_LOAD;
    unsigned byte = ww_ptx_type_kind(spec->type) == WW_KIND_SIGNED ? VPMOVSXBD : VPMOVZXBD;
    return WW_X86_INTEGER38(byte + (spec->width_bytes == 2 ? FROM_WORDS : 0));
}

/* The address must be a register that the piece has not written, so that it is known beforehand. */
static bool translate_load(translator *t, const ww_op *op, const ww_seen *seen) {
    const ww_access_spec *spec = op->data;
    const holding *address = held_in(t, op->src[0]);
    bool uniform = seen->motion == WW_MOTION_UNIFORM;
    bool runs = seen->motion == WW_MOTION_LINEAR || seen->motion == WW_MOTION_RUNS;
    uint32_t element_bytes = spec->width_bytes / op->dst_count;
    if (!seen->has_route || (address && address->writer) ||
        (runs ? op->dst_count > 1
              : element_bytes < 4 || !(uniform || seen->motion == WW_MOTION_BROADCAST)))
        return false;
    ww_dag_node load = {run_opcode(spec), .place = uniform ? WW_AT_ROUTE : WW_AT_RUN,
                        .immediate = t->piece.loads.count, .number = op->access,
                        .detail = op->src[0]};
    for (unsigned e = 0; e < op->dst_count; e++, load.displacement += element_bytes) {
        ww_dag_term term = {.class = class_of(t, op->dst[e])};
        term = runs ? move_lanes(t, load, term) : ww_dag_broadcast(&t->dag, term.class, load);
        term.uniform = uniform;
        hold(t, op, e, term);
    }
    uint32_t motions = runs ? 1U << WW_MOTION_LINEAR | 1U << WW_MOTION_RUNS : 1U << seen->motion;
    WW_PUSH(t->dag.arena, &t->piece.loads, (ww_piece_load){op, spec->width_bytes, motions});
    return true;
}

static bool translate(translator *t, const ww_op *op, const ww_seen *seen) {
    return op->role == WW_ROLE_LOAD ? translate_load(t, op, seen) : translate_lanewise(t, op, seen);
}

/* Whether the running threads may read what the register holds before `op`. */
static bool is_needed(ww_reg reg, const ww_op *op) {
    for (; !op->live; op++) {
        for (unsigned i = 0; i < op->src_count; i++)
            if (op->src[i] == reg)
                return true;
        for (unsigned i = 0; i < op->dst_count; i++)
            if (op->dst[i] == reg)
                return false;
        if (op->role != WW_ROLE_JUMP)
            continue;
        const ww_jump *jump = op->data;
        for (uint32_t i = 0; i < jump->target_count; i++)
            if (ww_bit_test(jump->table[i]->live, reg))
                return true;
        return false;
    }
    return ww_bit_test(op->live, reg);
}

static ww_dag_id on_masks(translator *t, ww_x86_opcode opcode, ww_dag_id first, ww_dag_id second) {
    return ww_dag_add(&t->dag, (ww_dag_node){opcode, .first = first, .second = second});
}

static void store_result(translator *t, ww_reg reg, ww_dag_term term) {
    term = ww_formula_settle(&t->dag, term);
    WW_PUSH(t->dag.arena, term.uniform ? &t->piece.uniform_results : &t->piece.results, reg);
    if (term.uniform) {
        ww_dag_add(&t->dag,
                   (ww_dag_node){term.class == WW_CLASS_PRED ? WW_KMOVW_STORE : WW_VMOVQ_STORE,
                                 .tied = term.part[0], .place = WW_AT_SCRATCH,
                                 .number = t->dag.scratch_slots++, .stores = true});
    } else if (term.class == WW_CLASS_PRED) {
        ww_dag_node store = row_of(t, reg, WW_KMOVW_STORE, true);
        store.tied = on_masks(t, WW_KORW, on_masks(t, WW_KANDW, WW_ACTIVE_LANES, term.part[0]),
                              on_masks(t, WW_KANDNW, WW_ACTIVE_LANES, load_row(t, reg).part[0]));
        ww_dag_add(&t->dag, store);
    } else {
        move_lanes(t, row_of(t, reg, WW_VMOVDQU_STORE, true), term);
    }
}

static bool is_written_again(ww_reg reg, const ww_op *op, const ww_op *end) {
    while (++op < end)
        for (unsigned i = 0; i < op->dst_count; i++)
            if (op->dst[i] == reg)
                return true;
    return false;
}

static void store_results(translator *t, const ww_op *op) {
    for (unsigned i = 0; i < op->dst_count; i++)
        if (!is_written_again(op->dst[i], op, t->piece.end) && is_needed(op->dst[i], t->piece.end))
            store_result(t, op->dst[i], held_in(t, op->dst[i])->term);
}

static void list_sources(translator *t) {
    for (size_t i = 0; i < t->held.count; i++) {
        const holding *held = &t->held.items[i];
        if (held->writer || input_of(t, held->reg) == WW_INPUT_PARAMETER)
            continue;
        bool uniform = held->form == WW_FORM_UNIFORM;
        WW_PUSH(
            t->dag.arena, &t->piece.sources,
            (ww_piece_source){held->reg, uniform ? WW_FORM_UNIFORM : WW_FORM_LANES,
                              !uniform && (held->form != WW_FORM_LANES || !held->feeds_algebra)});
    }
}

/* Pieces start at different places in their pages, or they would share a few sets of the cache. */
static uint8_t *map_code(ww_program *program, const ww_x86_code *code) {
    size_t skipped = program->compiled.count * STAGGER_BYTES % (PAGE_BYTES / 2);
    ww_code_pages mapping = {.size_bytes = skipped + code->bytes.count};
    mapping.start =
        mmap(NULL, mapping.size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping.start == MAP_FAILED)
        return NULL;
    WW_PUSH(&program->arena, &program->compiled, mapping);
    uint8_t *start =
        memcpy((uint8_t *)mapping.start + skipped, code->bytes.items, code->bytes.count);
    return mprotect(mapping.start, mapping.size_bytes, PROT_READ | PROT_EXEC) ? NULL : start;
}

#define KEEP(arena, vec)                                                                           \
    ((vec).items = (vec).count                                                                     \
                       ? ww_arena_copy(arena, (vec).items, (vec).count * sizeof *(vec).items)      \
                       : NULL)

static ww_piece *finish(translator *t) {
    ww_program *program = t->block->view.launch->kernel->program;
    ww_x86_code code = {.arena = t->dag.arena};
    size_t entry = ww_dag_assemble(&t->dag, &code);
    uint8_t *start =
        entry && program->compiled.count < MOST_MAPPINGS ? map_code(program, &code) : NULL;
    if (!start)
        return NULL;
    list_sources(t);
    ww_piece *piece = ww_arena_copy(&program->arena, &t->piece, sizeof t->piece);
    piece->code = (ww_piece_code *)(start + entry);
    KEEP(&program->arena, piece->sources);
    KEEP(&program->arena, piece->loads);
    KEEP(&program->arena, piece->results);
    KEEP(&program->arena, piece->uniform_results);
    return piece;
}

/* How many operations to take. Uniform ones at either end are quicker done once than in a loop. */
static size_t measure(translator *t, const ww_op *ops, const ww_seen *seen, size_t count) {
    size_t taken = 0;
    for (size_t i = 0; i < WW_MIN(count, WW_PIECE_OPERATIONS) && translate(t, &ops[i], &seen[i]);
         i++) {
        if (!held_in(t, ops[i].dst[0])->term.uniform)
            taken = i + 1;
        else if (!i && ops[i].role != WW_ROLE_LOAD)
            break;
    }
    return taken == 1 && ops->role == WW_ROLE_LOAD ? 0 : taken;
}

size_t ww_piece_make(const ww_block *block, const ww_op *ops, const ww_seen *seen, size_t count,
                     ww_piece **piece) {
    ww_arena scratch = {0};
    translator trial = {block, .dag = ww_dag_make(&scratch)},
               t = {block, .dag = ww_dag_make(&scratch)};
    count = measure(&trial, ops, seen, count);
    t.piece.end = ops + count;
    for (size_t i = 0; i < count; i++) {
        translate(&t, &ops[i], &seen[i]);
        store_results(&t, &ops[i]);
    }
    *piece = count ? finish(&t) : NULL;
    ww_arena_release(&scratch);
    return WW_MAX(count, 1);
}

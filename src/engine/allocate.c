/* Packs virtual registers into as few rows as their lifetimes allow, so that a block's registers
 * stay in the cache, and writes out the routine's final operations.
 *
 * This is a linear scan. Draft i reads at time 2i and writes at 2i + 1, so a result may take the
 * row of a source that dies there; with several results it may not. */
#include "engine/compile/warming.h"
#include "engine/liveness.h"
#include "engine/special.h"

#include <stdlib.h>

typedef struct {
    uint32_t time;
    ww_reg reg;
    bool ends;
} event;

typedef struct {
    ww_lowering *l;
    ww_liveness liveness;
    uint32_t *first, *last; /* times, plus one; 0 for an unused register */
    ww_reg *final;
} allocator;

/* Runs the next statement for each register of a liveness set. */
#define EACH_LIVE(reg, liveness, set)                                                              \
    for (size_t half_ = 0; half_ < 2 * (liveness)->words; half_++)                                 \
        WW_EACH_BIT (bit_, (uint32_t)((set)[half_ / 2] >> half_ % 2 * 32))                         \
            for (const ww_reg *(reg) = &(liveness)->crossing.items[half_ * 32 + bit_]; (reg);      \
                 (reg) = NULL)

static void touch(allocator *a, ww_reg reg, uint32_t time) {
    a->first[reg] = a->first[reg] ? WW_MIN(a->first[reg], time + 1) : time + 1;
    a->last[reg] = WW_MAX(a->last[reg], time + 1);
}

static void touch_operands(allocator *a, const ww_op *op, uint32_t time) {
    for (unsigned r = 0; r < op->src_count; r++)
        touch(a, op->src[r], time + (op->dst_count > 1));
    for (unsigned r = 0; r < op->dst_count; r++)
        touch(a, op->dst[r], time + 1);
}

static void measure_lifetimes(allocator *a) {
    for (size_t i = 0; i < a->liveness.stretches.count; i++) {
        const ww_stretch *stretch = &a->liveness.stretches.items[i];
        EACH_LIVE (reg, &a->liveness, stretch->live_in)
            touch(a, *reg, 2 * stretch->first);
        EACH_LIVE (reg, &a->liveness, stretch->live_out)
            touch(a, *reg, 2 * stretch->end - 1);
    }
    for (uint32_t i = 0; i < a->l->drafts.count; i++)
        touch_operands(a, &a->l->drafts.items[i].op, 2 * i);
    for (size_t i = 0; i < a->l->routine->prologue.count; i++)
        touch_operands(a, &a->l->routine->prologue.items[i], 0);
}

static int compare_events(const void *left, const void *right) {
    const event *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    if (a->ends != b->ends)
        return a->ends - b->ends;
    return (a->reg > b->reg) - (a->reg < b->reg);
}

static ww_reg add_register(allocator *a, ww_reg virtual) {
    ww_routine *routine = a->l->routine;
    WW_PUSH(a->l->decoder->arena, &routine->registers, a->l->registers.items[virtual]);
    return routine->registers.count - 1;
}

static void assign_rows(allocator *a) {
    ww_lowering *l = a->l;
    event *events = WW_NEW(&l->scratch, event, 2 * l->registers.count);
    size_t count = 0;
    for (ww_reg reg = 0; reg < l->registers.count; reg++) {
        if (a->first[reg] && !l->registers.items[reg].input) {
            events[count++] = (event){a->first[reg], reg, false};
            events[count++] = (event){a->last[reg], reg, true};
        }
    }
    qsort(events, count, sizeof *events, compare_events);
    ww_regs free_rows[WW_CLASS_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        ww_reg reg = events[i].reg;
        ww_regs *rows = &free_rows[ww_register_class(l, reg)];
        if (events[i].ends)
            WW_PUSH(&l->scratch, rows, a->final[reg]);
        else
            a->final[reg] = rows->count ? rows->items[--rows->count] : add_register(a, reg);
    }
    l->routine->written_count = l->routine->registers.count;
}

static void assign_inputs(allocator *a) {
    ww_lowering *l = a->l;
    for (ww_reg reg = 0; reg < l->registers.count; reg++) {
        const ww_register *input = &l->registers.items[reg];
        if (!a->first[reg] || !input->input)
            continue;
        a->final[reg] = add_register(a, reg);
        if ((input->input == WW_INPUT_LOCAL && !l->routine->function->entry) ||
            (input->input == WW_INPUT_SPECIAL && ww_special_varies_by_block(input->bits)))
            WW_PUSH(l->decoder->arena, &l->routine->per_frame, a->final[reg]);
    }
    EACH_LIVE (reg, &a->liveness, a->liveness.stretches.items[0].live_in)
        WW_PUSH(l->decoder->arena, &l->routine->unassigned, a->final[*reg]);
}

static void rename_registers(const allocator *a, ww_op *op) {
    ww_reg *final = WW_NEW(a->l->decoder->arena, ww_reg, op->dst_count + op->src_count);
    for (unsigned i = 0; i < op->dst_count; i++)
        final[i] = a->final[op->dst[i]];
    for (unsigned i = 0; i < op->src_count; i++)
        final[op->dst_count + i] = a->final[op->src[i]];
    op->dst = final;
    op->src = final + op->dst_count;
}

/* Returns, for each draft, its operation; for a dead one, the next that lives. */
static ww_op **write_operations(allocator *a) {
    ww_lowering *l = a->l;
    size_t op_count = 0;
    for (size_t i = 0; i < l->drafts.count; i++)
        op_count += !l->drafts.items[i].dead;
    ww_op *next = WW_NEW(l->decoder->arena, ww_op, op_count);
    ww_op **op_at = WW_NEW(&l->scratch, ww_op *, l->drafts.count);
    l->routine->ops = next;
    l->routine->op_count = op_count;

    for (size_t i = 0; i < l->drafts.count; i++) {
        op_at[i] = next;
        if (l->drafts.items[i].dead)
            continue;
        *next = l->drafts.items[i].op;
        rename_registers(a, next++);
    }
    for (size_t i = 0; i < l->routine->prologue.count; i++)
        rename_registers(a, &l->routine->prologue.items[i]);
    return op_at;
}

static void resolve_jump(ww_lowering *l, const ww_draft *draft, ww_op *const *op_at) {
    ww_jump *jump = draft->jump;
    jump->table = WW_NEW(l->decoder->arena, const ww_op *, draft->targets.count);
    for (size_t t = 0; t < draft->targets.count; t++)
        jump->table[t] = op_at[l->draft_at.items[draft->targets.items[t]]];
    jump->target_count = draft->targets.count;
    jump->taken = jump->table[0];
    jump->otherwise = jump->table[draft->targets.count - 1];
}

bool ww_pack_registers(ww_lowering *l) {
    allocator a = {.l = l,
                   .liveness = ww_liveness_of(l),
                   .first = WW_NEW(&l->scratch, uint32_t, l->registers.count),
                   .last = WW_NEW(&l->scratch, uint32_t, l->registers.count),
                   .final = WW_NEW(&l->scratch, ww_reg, l->registers.count)};
    if (!a.liveness.stretches.count)
        return false;
    measure_lifetimes(&a);
    assign_rows(&a);
    assign_inputs(&a);
    ww_op **op_at = write_operations(&a);
    for (size_t i = 0; i < l->drafts.count; i++)
        if (l->drafts.items[i].targets.count)
            resolve_jump(l, &l->drafts.items[i], op_at);
    for (size_t i = 0; i < a.liveness.stretches.count; i++) {
        const ww_stretch *stretch = &a.liveness.stretches.items[i];
        uint64_t *live = WW_NEW(l->decoder->arena, uint64_t, l->routine->written_count / 64 + 1);
        EACH_LIVE (reg, &a.liveness, stretch->live_in)
            ww_bit_set(live, a.final[*reg]);
        op_at[stretch->first]->live = live;
    }
    ww_warming_prepare(l->decoder->arena, op_at[0], op_at[l->drafts.count - 1] + 1 - op_at[0]);
    return true;
}

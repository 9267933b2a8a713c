/* Two passes, as a compiler and then the hardware make them. The first gives each instruction the
 * earliest time that its operands allow, which lifts loads to the top as far as there are registers
 * for them and no store is in the way. The second issues them in that order, one at a time. */
#include "model/schedule.h"

#include "base/bits.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_SOURCES = WW_RECORD_READS + 2,
    MAX_LOADS_IN_FLIGHT = 64,
    WORKING_REGISTERS = 14, /* that are not free to receive loads */
    USUAL_REGISTERS = 32,
    MAX_REGISTERS = 256,
    NONE = -1
};

typedef struct ww_schedule_node {
    uint32_t instruction, source_count;
    int32_t sources[MAX_SOURCES]; /* the nodes whose results it needs */
    int32_t follows;              /* a node that must issue before it */
    double outside_ready;         /* when the values from before the stretch are */
    uint32_t outside_writer;
    double weight; /* the share of the stretch's runs that it is in */
    double earliest, start, done;
} node;

/* The accesses that later ones may not pass, in shared memory or outside it. */
typedef struct {
    int32_t last_write, last_other_write; /* the second has another base register */
    int32_t last_read;
} alias_class;

typedef struct {
    alias_class classes[2];
    int32_t loads[MAX_LOADS_IN_FLIGHT]; /* a ring, with a place for each register being loaded */
    uint32_t load_words, load_room;
    int32_t recent[MAX_REGISTERS]; /* a ring of the last arithmetic instructions */
    uint32_t recent_count, reach;
} ordering;

static const ww_record_operands *operands_of(const ww_scheduler *s, uint32_t instruction) {
    return &s->workload->kernel->instructions[instruction].operands;
}

static void add_source(ww_scheduler *s, node *added, ww_record_register source, double runs) {
    const ww_pending_value *value = &s->values[source.number];
    if (!source.number)
        return;
    if (value->node) {
        added->sources[added->source_count++] = (int32_t)value->node - 1;
        return;
    }
    double ready = (value->ready - s->clock) * WW_MIN(1, value->runs / runs);
    if (ready > added->outside_ready) {
        added->outside_ready = ready;
        added->outside_writer = value->writer;
    }
}

static bool same_base(const ww_scheduler *s, int32_t other, const node *access) {
    return other != NONE && operands_of(s, s->nodes.items[other].instruction)->reads[0].number ==
                                operands_of(s, access->instruction)->reads[0].number;
}

/* ptxas can tell accesses apart only by their space, or by their offsets from one register. */
static void order_access(const ww_scheduler *s, ordering *order, node *added, int32_t index) {
    ww_machine_part part = s->workload->items[added->instruction].op.part;
    alias_class *class = &order->classes[s->memory[added->instruction].is_shared];
    bool shares_base = same_base(s, class->last_write, added);
    if (part == WW_PART_READ && !s->workload->early_loads) {
        added->follows = shares_base ? class->last_other_write : class->last_write;
        class->last_read = index;
    } else if ((part == WW_PART_WRITE || part == WW_PART_UPDATE) && added->weight > 0.5) {
        added->follows = WW_MAX(class->last_write, class->last_read);
        class->last_other_write = shares_base ? class->last_other_write : class->last_write;
        class->last_write = index;
    }
}

/* A load has to wait for a register when too many are being loaded already. */
static void order_load(const ww_scheduler *s, ordering *order, node *added, int32_t index) {
    const ww_record_operands *operands = operands_of(s, added->instruction);
    int32_t awaited = NONE;
    for (uint32_t i = 0; i < operands->write_count; i++)
        for (uint32_t word = 0; word < operands->writes[i].words; word++) {
            int32_t *place = &order->loads[order->load_words % order->load_room];
            awaited = order->load_words++ >= order->load_room && *place != index ? *place : awaited;
            *place = index;
        }
    if (awaited != NONE)
        added->sources[added->source_count++] = awaited;
}

/* Arithmetic is not started far ahead of its place, since that would take registers. */
static void order_arithmetic(const ww_scheduler *s, ordering *order, node *added, int32_t index) {
    const ww_machine_op *op = &s->workload->items[added->instruction].op;
    if (!op->count[WW_UNIT_FP32] && !op->count[WW_UNIT_FP64] && !op->count[WW_UNIT_SPECIAL] &&
        !s->memory[added->instruction].is_shared)
        return;
    int32_t *place = &order->recent[order->recent_count % order->reach];
    if (order->recent_count++ >= order->reach)
        added->earliest = s->nodes.items[*place].earliest;
    *place = index;
}

static double usual_latency(const ww_scheduler *s, const node *at) {
    const ww_step_memory *memory = &s->memory[at->instruction];
    return s->workload->items[at->instruction].op.latency_cycles +
           (memory->is_far ? s->workload->gpu->rates.l2_cycles : memory->hit_cycles);
}

static void find_earliest(const ww_scheduler *s, node *added) {
    added->earliest = WW_MAX(added->earliest, added->outside_ready);
    for (uint32_t i = 0; i < added->source_count; i++) {
        const node *source = &s->nodes.items[added->sources[i]];
        added->earliest = WW_MAX(added->earliest, source->earliest + usual_latency(s, source));
    }
    if (added->follows != NONE)
        added->earliest = WW_MAX(added->earliest, s->nodes.items[added->follows].earliest);
}

static void add_node(ww_scheduler *s, ordering *order, uint32_t instruction, ww_stretch stretch) {
    const ww_work_item *item = &s->workload->items[instruction];
    const ww_record_operands *operands = operands_of(s, instruction);
    int32_t index = (int32_t)s->nodes.count;
    node added = {.instruction = instruction,
                  .follows = NONE,
                  .weight = WW_MIN(1, item->rounds / stretch.rounds)};
    for (uint32_t i = 0; i < operands->read_count; i++)
        add_source(s, &added, operands->reads[i], stretch.runs);
    if (item->op.issued_with != instruction)
        add_source(s, &added, operands_of(s, item->op.issued_with)->guard, stretch.runs);
    else
        add_source(s, &added, operands->guard, stretch.runs);
    order_access(s, order, &added, index);
    if (s->memory[instruction].is_far)
        order_load(s, order, &added, index);
    order_arithmetic(s, order, &added, index);
    find_earliest(s, &added);
    WW_PUSH(s->arena, &s->nodes, added);
    for (uint32_t i = 0; i < operands->write_count; i++)
        s->values[operands->writes[i].number].node = index + 1;
}

static int by_earliest(const void *left, const void *right) {
    const node *a = *(node *const *)left, *b = *(node *const *)right;
    if (a->earliest != b->earliest)
        return a->earliest < b->earliest ? -1 : 1;
    return (a > b) - (a < b);
}

static void put_in_order(ww_scheduler *s, ww_stretch stretch) {
    uint32_t registers =
        s->workload->needs.registers ? s->workload->needs.registers : USUAL_REGISTERS;
    ordering order = {.classes = {{NONE, NONE, NONE}, {NONE, NONE, NONE}}};
    order.load_room =
        WW_MIN(WW_MAX(registers, USUAL_REGISTERS) - WORKING_REGISTERS, MAX_LOADS_IN_FLIGHT);
    order.reach = WW_MIN(registers, MAX_REGISTERS);
    s->nodes.count = s->order.count = 0;
    for (uint32_t copy = 0; copy < stretch.copies; copy++)
        for (uint32_t at = stretch.first; at < stretch.end; at++)
            if (s->workload->items[at].warps > 0)
                add_node(s, &order, at, stretch);
    for (size_t i = 0; i < s->nodes.count; i++)
        WW_PUSH(s->arena, &s->order, &s->nodes.items[i]);
    if (s->order.count)
        qsort((void *)s->order.items, s->order.count, sizeof(node *), by_earliest);
}

/* One warp's way through the hardware. */
typedef struct {
    double issue_free, unit_free[WW_UNITS], path_free;
    /* Loads that are in flight together are waited for together, so one miss delays them all. */
    double batch_end, all_hit_l1, all_hit_l2, l2_lines, dram_lines;
    double dram_trips;
} warp_state;

/* Lines take different times, so the more that are awaited, the later the last. */
static double slowest_of(double lines, double chance, double spread_cycles) {
    return chance > 0 ? spread_cycles * log2(WW_MAX(1, lines / chance)) : 0;
}

static double miss_cycles(const ww_rates *rates, const warp_state *warp) {
    double l1_miss = 1 - warp->all_hit_l1, l2_miss = 1 - warp->all_hit_l2;
    return l1_miss * (rates->l2_cycles - rates->l1_cycles +
                      slowest_of(warp->l2_lines, l1_miss, rates->l2_spread_cycles)) +
           l2_miss * (rates->dram_cycles - rates->l2_cycles +
                      slowest_of(warp->dram_lines, l2_miss,
                                 rates->dram_spread_cycles - rates->l2_spread_cycles));
}

static double memory_latency(const ww_rates *rates, warp_state *warp, const ww_step_memory *memory,
                             const node *at) {
    double start = WW_MAX(at->start, warp->path_free), share = at->weight;
    warp->path_free = start + memory->busy_cycles * share;
    if (!memory->is_far)
        return warp->path_free - at->start + memory->hit_cycles;
    bool joins = start < warp->batch_end;
    if (!joins) {
        warp->all_hit_l1 = warp->all_hit_l2 = 1;
        warp->l2_lines = warp->dram_lines = 0;
    }
    warp->dram_trips += warp->all_hit_l2 * memory->l2_miss * share;
    warp->all_hit_l1 *= 1 - memory->l1_miss * share;
    warp->all_hit_l2 *= 1 - memory->l2_miss * share;
    warp->l2_lines += memory->l1_miss * share * memory->missed_lines;
    warp->dram_lines += memory->l2_miss * share * memory->missed_lines;
    double latency = memory->hit_cycles * share + miss_cycles(rates, warp);
    warp->batch_end = joins ? warp->batch_end : start + latency;
    return warp->path_free - at->start + latency;
}

static void issue(const ww_scheduler *s, warp_state *warp, node *at, double ready) {
    const ww_workload *workload = s->workload;
    const ww_machine_op *op = &workload->items[at->instruction].op;
    const ww_step_memory *memory = &s->memory[at->instruction];
    double copies = workload->interleave * (op->issued_with == at->instruction ? at->weight : 1);
    double issue_cycles = 0;
    at->start = WW_MAX(ready, warp->issue_free);
    for (int unit = 0; unit < WW_UNITS; unit++) {
        if (!op->count[unit])
            continue;
        at->start = WW_MAX(at->start, warp->unit_free[unit]);
        warp->unit_free[unit] = at->start + copies * ww_unit_cycles(workload->gpu, op, unit) *
                                                workload->gpu->partitions_per_sm;
        issue_cycles += copies * op->count[unit];
    }
    at->done = at->start + op->latency_cycles;
    if (memory->share > 0)
        at->done += memory_latency(&workload->gpu->rates, warp, memory, at);
    warp->issue_free = at->start + issue_cycles;
}

static void blame(ww_scheduler *s, uint32_t instruction, double cycles, double runs) {
    if (s->waits)
        s->waits[instruction] += cycles * runs;
    if (!s->memory[instruction].is_far)
        return;
    if (!s->first_wait_cycles)
        s->first_wait_cycles = cycles * WW_MIN(runs, 1);
    s->memory_wait_cycles += cycles * runs;
}

static double run_in_order(ww_scheduler *s, double runs) {
    warp_state warp = {0};
    for (size_t i = 0; i < s->order.count; i++) {
        node *at = s->order.items[i];
        const ww_machine_op *op = &s->workload->items[at->instruction].op;
        double ready = at->outside_ready;
        uint32_t awaited = at->outside_writer;
        for (uint32_t k = 0; k < at->source_count; k++) {
            const node *source = &s->nodes.items[at->sources[k]];
            awaited = source->done > ready ? source->instruction : awaited;
            ready = WW_MAX(ready, source->done);
        }
        if (!op->count[WW_UNIT_MEMORY] && !ww_machine_instructions(op) &&
            !s->memory[at->instruction].share) {
            at->start = at->done = ready; /* it passes its operand on, and who made it */
            at->instruction = ready > 0 ? awaited : at->instruction;
            continue;
        }
        if (ready > warp.issue_free)
            blame(s, awaited, ready - warp.issue_free, runs);
        issue(s, &warp, at, ready);
        if (op->branches)
            warp.issue_free =
                WW_MAX(warp.issue_free, at->done - s->workload->gpu->rates.alu_cycles);
        if (op->part == WW_PART_COPY)
            s->copies_ready = WW_MAX(s->copies_ready, s->clock + at->done);
    }
    s->dram_trips += warp.dram_trips * runs;
    return WW_MAX(warp.issue_free, warp.path_free - s->workload->gpu->rates.l1_cycles);
}

static void publish_values(ww_scheduler *s, ww_stretch stretch) {
    for (uint32_t at = stretch.first; at < stretch.end; at++) {
        const ww_record_operands *operands = operands_of(s, at);
        for (uint32_t i = 0; i < operands->write_count; i++) {
            ww_pending_value *value = &s->values[operands->writes[i].number];
            if (!value->node)
                continue;
            const node *writer = &s->nodes.items[value->node - 1];
            *value = (ww_pending_value){s->clock + writer->done, stretch.runs,
                                        .writer = writer->instruction};
        }
    }
}

double ww_schedule(ww_scheduler *scheduler, ww_stretch stretch) {
    put_in_order(scheduler, stretch);
    double cycles = run_in_order(scheduler, stretch.runs);
    publish_values(scheduler, stretch);
    return cycles;
}

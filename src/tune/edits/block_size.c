/* The size and shape of blocks. Axes of launches that share a literal can only change together, and
 * form one dial; a move turns the dials of one launch, and takes along whatever is tied to them. */
#include "base/text.h"
#include "tune/edits/ties.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024 };

typedef struct {
    ww_tie tie;
    int dial;
} axis;

typedef WW_VEC(axis) axes;

typedef struct {
    const axis *of[3]; /* NULL where the launch has nothing to edit */
    const ww_seen_shape *shape;
} dials;

static bool touches(const ww_tie *tie, ww_at at) {
    for (size_t i = 0; i < tie->origins.count; i++)
        if (tie->origins.items[i].first == at)
            return true;
    for (size_t i = 0; i < tie->repeats.count; i++)
        if (tie->repeats.items[i] == at)
            return true;
    return tie->grid_origins.count && tie->grid_origins.items[0].first == at;
}

static bool are_tied(const ww_tie *a, const ww_tie *b) {
    bool tied = a->kernel == b->kernel && a->axis == b->axis && a->shape == b->shape;
    for (size_t i = 0; i < a->origins.count; i++)
        tied |= touches(b, a->origins.items[i].first);
    for (size_t i = 0; i < a->repeats.count; i++)
        tied |= touches(b, a->repeats.items[i]);
    return tied || (a->grid_origins.count && touches(b, a->grid_origins.items[0].first));
}

static void add_axis(ww_proposer *self, axes *all, const ww_tie *tie) {
    int dial = (int)all->count;
    for (size_t i = 0; i < all->count; i++) {
        int other = all->items[i].dial;
        if (other == dial || !are_tied(tie, &all->items[i].tie))
            continue;
        for (size_t k = 0; k < all->count; k++)
            if (all->items[k].dial == other)
                all->items[k].dial = dial;
    }
    WW_PUSH(self->arena, all, (axis){*tie, dial});
}

static const char *spell(ww_proposer *self, const uint32_t *block) {
    if (block[2] > 1)
        return WW_TEXT(self, "%ux%ux%u", block[0], block[1], block[2]);
    return block[1] > 1 ? WW_TEXT(self, "%ux%u", block[0], block[1])
                        : WW_TEXT(self, "%u", block[0]);
}

static uint32_t volume(const uint32_t *block) {
    return block[0] * block[1] * block[2];
}

static void round_up(ww_proposer *self, ww_move *move, ww_tokens dividend, const char *size) {
    int64_t value;
    ww_move_prepend(self, move, dividend.first, "(");
    ww_move_append(self, move, dividend.end - 1,
                   ww_parse_integer(size, 1, MAX_THREADS, &value)
                       ? WW_TEXT(self, " + %d)", (int)value - 1)
                       : WW_TEXT(self, " + %s - 1)", size));
}

/* A grid that is rounded down covers the data only while the block divides it. */
static void keep_tail(ww_proposer *self, ww_move *move, const ww_tie *tie, uint32_t size) {
    ww_at sign = ww_find_outside(tie->quotient, "/");
    ww_tokens dividend = {tie->quotient.first, sign};
    int64_t count = 0;
    bool is_constant = sign && ww_evaluate(self->outline, dividend, &count);
    if (tie->shape->block[tie->axis] % size == 0 || (tie->is_guarded && !sign))
        return;
    if (tie->is_guarded && !(is_constant && count % size == 0)) {
        round_up(self, move, dividend,
                 sign[1].kind == WW_CU_NUMBER
                     ? WW_TEXT(self, "%u", size)
                     : ww_tokens_text(self->arena, (ww_tokens){sign + 1, tie->quotient.end}));
        return;
    }
    move->keeps_threads = true;
    if (!is_constant)
        move->assumes =
            WW_TEXT(self, "the problem's size is a multiple of %u, as in this run", size);
}

static void scale_grid(ww_proposer *self, ww_move *move, const ww_tie *tie, uint32_t size) {
    uint64_t threads = (uint64_t)tie->shape->grid[tie->axis] * tie->shape->block[tie->axis];
    move->is_broken |= threads % size != 0;
    move->keeps_threads = true;
    for (size_t i = 0; i < tie->grid_origins.count; i++)
        ww_move_set_number(self, move, tie->grid_origins.items[i], (int64_t)(threads / size));
}

/* <<<n, 1>>>: a kernel that knows only its block's index is given its thread's in its place. */
static void divide_grid(ww_proposer *self, ww_move *move, const ww_tie *tie, uint32_t size) {
    ww_tokens extent = ww_extent_of(self->outline, tie->launch->grid, 0), body = tie->kernel->body;
    round_up(self, move, extent, WW_TEXT(self, "%u", size));
    ww_move_append(self, move, extent.end - 1, WW_TEXT(self, " / %u", size));
    move->is_broken |= ww_find_outside(extent, "<< >> ?") != NULL;
    if (!tie->is_guarded)
        keep_tail(self, move, tie, size);
    if (ww_find(body, "threadIdx"))
        return;
    move->is_broken |= ww_find(body, "gridDim __shared__") != NULL;
    for (ww_at at; (at = ww_find_builtin(body, "blockIdx", 0)); body.first = at + 1)
        ww_move_replace(self, move, (ww_tokens){at, at + 3},
                        ww_is(at - 1, "= [") && ww_is(at + 3, "; ]")
                            ? "blockIdx.x * blockDim.x + threadIdx.x"
                            : "(blockIdx.x * blockDim.x + threadIdx.x)");
}

static void set_axis(ww_proposer *self, ww_move *move, const ww_tie *tie, uint32_t size) {
    const char *name = tie->kernel->name->text;
    ww_move_affects(self, move, name);
    for (size_t i = 0; i < tie->origins.count; i++) {
        ww_tokens origin = tie->origins.items[i];
        ww_move_set_number(self, move, origin, size);
        ww_move_affects_users(self, move, origin.first);
    }
    for (size_t i = 0; i < tie->repeats.count; i++)
        ww_move_set_number(self, move, ww_one(tie->repeats.items[i]), size);
    for (size_t i = 0; i < tie->one_less.count; i++)
        ww_move_set_number(self, move, ww_one(tie->one_less.items[i]), size - 1);
    if (tie->is_run_time)
        move->assumes = WW_TEXT(self, "a fixed size may take the place of `%s`",
                                ww_tokens_text(self->arena, tie->origins.items[0]));
    move->has_fixed_grid |=
        tie->kind == WW_TIE_LOOPS && ww_steps_by(self->outline, tie->kernel, "gridDim", tie->axis);
    move->may_round |= tie->kind == WW_TIE_LOOPS || ww_threads_combine(self->outline, tie->kernel);
    if (tie->kind == WW_TIE_FOLLOWS)
        keep_tail(self, move, tie, size);
    else if (tie->kind == WW_TIE_SCALES)
        scale_grid(self, move, tie, size);
    else if (tie->kind == WW_TIE_DIVIDES)
        divide_grid(self, move, tie, size);
    else if (tie->kind == WW_TIE_NONE)
        move->refusal =
            WW_TEXT(self, "neither the grid nor the loops of `%s` follow its size", name);
    if (tie->sets_problem_size && !tie->is_run_time)
        move->assumes =
            "the problem's size, which may be worked out from it, stays the same, as in this run";
}

static void set_launch_bounds(ww_proposer *self, ww_move *move, const ww_tie *tie,
                              uint32_t threads) {
    ww_at bounds = ww_find(tie->kernel->head, "__launch_bounds__");
    double bound;
    if (bounds && ww_literal_value(bounds + 2, &bound) && ww_is(bounds + 3, ", )") &&
        (bound < threads || bound == volume(tie->shape->block)))
        ww_move_set_number(self, move, ww_one(bounds + 2), threads);
}

static dials dials_of(const axes *all, const ww_cu_launch *launch) {
    dials found = {0};
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].tie.launch == launch) {
            found.of[all->items[i].tie.axis] = &all->items[i];
            found.shape = all->items[i].tie.shape;
        }
    return found;
}

/* What turning the lead's dials to `block` makes of one axis of any launch. */
static uint32_t turned(dials lead, const uint32_t *block, dials launch, unsigned index) {
    for (unsigned i = 0; launch.of[index] && i < 3; i++)
        if (lead.of[i] && lead.of[i]->dial == launch.of[index]->dial &&
            block[i] != lead.shape->block[i])
            return block[i];
    return launch.shape->block[index];
}

static void offer(ww_proposer *self, const axes *all, dials lead, const uint32_t *block,
                  double promise) {
    for (unsigned i = 0; i < 3; i++)
        if (turned(lead, block, lead, i) != block[i])
            return;
    ww_move *move = ww_move_begin(self, "threads in a block", promise);
    move->from = spell(self, lead.shape->block);
    move->to = spell(self, block);
    move->changes_launch = true;
    for (size_t i = 0; i < all->count; i++) {
        const ww_tie *tie = &all->items[i].tie;
        dials launch = dials_of(all, tie->launch);
        uint32_t after[3];
        for (unsigned k = 0; k < 3; k++)
            after[k] = turned(lead, block, launch, k);
        if (after[tie->axis] == tie->shape->block[tie->axis])
            continue;
        set_axis(self, move, tie, after[tie->axis]);
        set_launch_bounds(self, move, tie, volume(after));
        move->is_broken |= volume(after) > MAX_THREADS;
    }
    ww_move_offer(self, move);
}

static bool is_free(const axis *one) {
    return one && one->tie.kind != WW_TIE_NONE;
}

/* A block of the usual size has only its neighbours tried, and theirs if one pays. */
static void offer_rows(ww_proposer *self, const axes *all, dials lead) {
    static const uint32_t usual[] = {256, 128, 512, 64};
    const uint32_t *now = lead.shape->block;
    uint32_t threads = volume(now), others = now[1] * now[2];
    bool is_usual = threads >= 128 && threads <= 512 && now[0] % 32 == 0;
    for (size_t i = 0; !is_usual && i < WW_COUNT_OF(usual) - (threads < 128); i++)
        if (usual[i] >= others)
            offer(self, all, lead, (uint32_t[]){usual[i] / others, now[1], now[2]},
                  1 + (threads < 128 ? 1.0 : 0.2) / (double)(1 + 2 * i));
    if (!is_usual)
        return;
    offer(self, all, lead, (uint32_t[]){now[0] * 2, now[1], now[2]}, 1.04);
    offer(self, all, lead, (uint32_t[]){now[0] / 2, now[1], now[2]}, 1.04);
}

static void offer_shapes(ww_proposer *self, const axes *all, dials lead) {
    static const uint32_t planes[][3] = {{32, 8, 1}, {32, 4, 1}, {64, 4, 1}, {16, 16, 1}};
    static const uint32_t boxes[][3] = {{32, 4, 2}, {32, 2, 2}, {64, 2, 2}, {8, 8, 8}};
    const uint32_t *now = lead.shape->block;
    double promise = now[0] < 16 || volume(now) < 128 ? 1 : 0.08;
    bool is_square = lead.of[0]->dial == lead.of[1]->dial, is_box = is_free(lead.of[2]);
    for (size_t i = 0; i < WW_COUNT_OF(planes); i++) {
        const uint32_t *shape = is_box ? boxes[i] : planes[i];
        offer(self, all, lead, (uint32_t[]){shape[0], shape[1], is_box ? shape[2] : now[2]},
              1 + promise / (double)(1 + (is_square ? 0 : 2 * i)));
    }
    for (uint32_t side = 32; is_square && side >= 8 && side * 2 >= now[0]; side /= 2)
        offer(self, all, lead, (uint32_t[]){side, side, now[2]}, 1 + promise / 2);
}

static void offer_advised(ww_proposer *self, const axes *all, dials lead) {
    static const char words[] = "blocks of ";
    const char *kernel = lead.of[0]->tie.kernel->name->text;
    for (const ww_seen_finding *each = NULL; (each = ww_next_finding(self, kernel, each));) {
        const char *advice = strstr(each->help, words);
        long threads = advice ? strtol(advice + strlen(words), NULL, 10) : 0;
        if (each->is_warning && threads >= 32 && threads <= MAX_THREADS &&
            volume(lead.shape->block) == lead.shape->block[0])
            offer(self, all, lead, (uint32_t[]){threads, 1, 1}, 1.5);
    }
}

static void propose(ww_proposer *self) {
    const ww_cu_outline *outline = self->outline;
    axes all = {0};
    for (size_t i = 0; i < outline->launches.count; i++)
        for (unsigned k = 0; k < 3; k++) {
            ww_tie tie;
            if (ww_tie_read(self, &outline->launches.items[i], k, &tie))
                add_axis(self, &all, &tie);
        }
    for (size_t i = 0; i < outline->launches.count; i++) {
        dials lead = dials_of(&all, &outline->launches.items[i]);
        if (!lead.of[0])
            continue;
        offer_advised(self, &all, lead);
        if (is_free(lead.of[1]) || (lead.of[1] && lead.of[0]->dial == lead.of[1]->dial))
            offer_shapes(self, &all, lead);
        else
            offer_rows(self, &all, lead);
    }
}

const ww_edit ww_edit_block_size = {
    .name = "block-size",
    .rules = "partial-warp low-occupancy small-grid tail-wave barrier-wait",
    .least_predicted_gain = 1.12,
    .propose = propose,
};

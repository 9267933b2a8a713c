/* Whether a move pays. A measured gain must stand clear of the noise. A predicted one must stand
 * clear of what the model gets wrong for that kind of edit, and must not turn into a loss when the
 * grid is large enough to fill the GPU. */
#include "tune/search.h"

#include <math.h>
#include <string.h>

static const double LEAST_MEASURED_GAIN = 1.025, LEAST_KNOB_GAIN = 1.01, NOISE_MARGIN = 3;
static const double LEAST_SHARE = 0.01;        /* of all kernel time, that a move must save */
static const double TIMER_NS = 64;             /* for each launch */
static const double LEAST_GAIN_AT_SCALE = 1.2; /* when the run itself shows none */

double ww_time_of_kernels(const ww_outcome *outcome, ww_words kernels) {
    double ns = 0;
    for (size_t i = 0; i < kernels.count; i++) {
        const ww_seen_kernel *kernel = ww_outcome_kernel(outcome, kernels.items[i]);
        ns += kernel ? kernel->ns : 0;
    }
    return ns;
}

typedef struct {
    double ns, at_scale_ns, noise_ns, launches;
} total;

static total total_of(const ww_outcome *outcome, ww_words kernels) {
    total sum = {0};
    for (size_t i = 0; i < kernels.count; i++) {
        const ww_seen_kernel *kernel = ww_outcome_kernel(outcome, kernels.items[i]);
        if (!kernel)
            continue;
        sum.ns += kernel->ns;
        sum.at_scale_ns += kernel->at_scale_ns;
        sum.noise_ns += kernel->ns * kernel->noise;
        sum.launches += (double)kernel->launches;
    }
    return sum;
}

static double least_gain(const ww_move *move, ww_benefit benefit, bool is_measured) {
    if (!is_measured)
        return move->edit->least_predicted_gain;
    return fmax(move->edit == &ww_edit_params ? LEAST_KNOB_GAIN : LEAST_MEASURED_GAIN,
                1 + benefit.noise);
}

ww_benefit ww_benefit_of(const ww_move *move, const ww_outcome *before, const ww_outcome *after) {
    total was = total_of(before, move->kernels), now = total_of(after, move->kernels);
    if (was.ns <= 0 || now.ns <= 0)
        return (ww_benefit){.now = 1};
    ww_benefit benefit = {was.ns / now.ns, .saved_ns = was.ns - now.ns};
    if (before->is_measured) {
        double spread =
            hypot(was.noise_ns / was.ns / sqrt((double)before->run_count),
                  (after->run_count > 2 ? now.noise_ns / now.ns : was.noise_ns / was.ns) /
                      sqrt((double)after->run_count));
        benefit.noise = fmax(NOISE_MARGIN * spread, TIMER_NS * sqrt(was.launches) / was.ns);
    } else if (!move->has_fixed_grid && was.at_scale_ns > 0 && now.at_scale_ns > 0) {
        benefit.at_scale = was.at_scale_ns / now.at_scale_ns;
    }
    double least = least_gain(move, benefit, before->is_measured),
           all_ns = ww_outcome_kernel_ns(before);
    bool matters = benefit.saved_ns >= LEAST_SHARE * all_ns || move->edit == &ww_edit_params;
    bool holds_at_scale = !benefit.at_scale || benefit.at_scale > 0.97 ||
                          benefit.now * benefit.at_scale > 1.5 * least;
    benefit.pays = benefit.now >= least && matters && holds_at_scale;
    benefit.pays_only_at_scale = !benefit.pays && !move->changes_launch && benefit.now > 0.995 &&
                                 was.ns >= 10 * LEAST_SHARE * all_ns &&
                                 benefit.at_scale >= fmax(least, LEAST_GAIN_AT_SCALE);
    benefit.pays |= benefit.pays_only_at_scale;
    return benefit;
}

const char *ww_benefit_shortfall(ww_arena *arena, const ww_move *move, ww_benefit benefit,
                                 bool is_measured) {
    double least = least_gain(move, benefit, is_measured);
    if (benefit.now < 0.995)
        return ww_arena_printf(arena, "slower: %.2fx", benefit.now);
    if (benefit.now < 1.005)
        return "no gain";
    if (benefit.now < least)
        return ww_arena_printf(arena, "%.2fx is within the %s of %.0f%%", benefit.now,
                               is_measured ? "noise" : "model's margin",
                               ceil(100 * (least - 1) - 1e-6));
    if (benefit.at_scale && benefit.at_scale <= 0.97)
        return ww_arena_printf(arena, "%.2fx here, but %.2fx on a larger input", benefit.now,
                               benefit.at_scale);
    return ww_arena_printf(arena, "%.2fx, of kernels that take too little of the time",
                           benefit.now);
}

static bool has_same_shapes(const ww_seen_kernel *a, const ww_seen_kernel *b) {
    bool same = a->shapes.count == b->shapes.count;
    for (size_t i = 0; same && i < a->shapes.count; i++)
        same = !memcmp(a->shapes.items[i].grid, b->shapes.items[i].grid,
                       sizeof a->shapes.items[i].grid) &&
               !memcmp(a->shapes.items[i].block, b->shapes.items[i].block,
                       sizeof a->shapes.items[i].block);
    return same;
}

const char *ww_move_fault(ww_arena *arena, const ww_move *move, const ww_outcome *before,
                          const ww_outcome *after) {
    bool has_changed = !move->changes_launch;
    for (size_t i = 0; i < move->kernels.count; i++) {
        const char *name = move->kernels.items[i];
        const ww_seen_kernel *was = ww_outcome_kernel(before, name),
                             *now = ww_outcome_kernel(after, name);
        if (!now || (was->launches && !now->launches))
            return ww_arena_printf(arena, "`%s` fails, or is no longer launched", name);
        if (move->keeps_threads && now->threads < was->threads)
            return ww_arena_printf(arena, "it drops the tail: `%s` gets %llu threads, not %llu",
                                   name, (unsigned long long)now->threads,
                                   (unsigned long long)was->threads);
        has_changed |= !has_same_shapes(was, now);
    }
    return has_changed ? NULL : WW_NOT_REACHED ": the launch is as it was";
}

bool ww_moves_share_kernel(const ww_move *a, const ww_move *b) {
    for (size_t i = 0; i < a->kernels.count; i++)
        for (size_t k = 0; k < b->kernels.count; k++)
            if (strcmp(a->kernels.items[i], b->kernels.items[k]) == 0)
                return true;
    return false;
}

bool ww_moves_overlap(const ww_move *a, const ww_move *b) {
    for (size_t i = 0; i < a->splices.count; i++)
        for (size_t k = 0; k < b->splices.count; k++)
            if (ww_splices_overlap(a->splices.items[i], b->splices.items[k]))
                return true;
    return false;
}

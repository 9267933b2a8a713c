/* A round builds the most promising moves that have not been tried. Moves that affect different
 * kernels share a variant, and each is judged by its own kernels' time. Those that pay are then
 * tried all together, and the better of that and the best alone becomes the present version. A move
 * that gained nothing gets one more try once its kernel has changed, since another bound may have
 * hidden it. At the end, each edit that has company is left out in turn, to see if it still pays.
 */
#include "tune/search.h"

#include "base/bits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_BATCH = 4, MAX_TRIES = 2 };

typedef struct {
    const ww_search *search;
    ww_moves moves;
} variant;

static ww_trial trial_of(ww_search *search, const variant *tried) {
    ww_splices splices = ww_splices_of(search->arena, tried->moves);
    return (ww_trial){.version = ww_version_splice(search->arena, search->version, splices)};
}

static const char *refusal_of(const ww_search *search, const ww_move *move) {
    const ww_runner *runner = search->runner;
    for (size_t i = 0; i < move->kernels.count; i++) {
        const char *name = move->kernels.items[i];
        if (ww_evidence_is_blank(&runner->evidence, &runner->outcome,
                                 ww_outcome_kernel(&runner->outcome, name)) &&
            move->kernels.count == 1)
            return ww_arena_printf(search->arena, "`%s` writes only zeros, which are no evidence",
                                   name);
    }
    return move->refusal;
}

static bool is_due(const ww_search *search, const ww_move *move) {
    const ww_attempt *last = ww_attempt_of(search, move->key);
    const ww_attempt *whole = move->fallback_for ? ww_attempt_of(search, move->fallback_for) : NULL;
    if ((move->fallback_for && (!whole || whole->verdict != WW_WRONG)) ||
        ww_time_of_kernels(&search->outcome, move->kernels) <
            0.02 * ww_outcome_kernel_ns(&search->outcome))
        return false;
    if (!last || last->is_due_alone)
        return true;
    bool has_changed =
        last->kept_count != ww_changes_around(search, move) && move->edit != &ww_edit_params;
    bool same_start = !last->move.from || !move->from || strcmp(last->move.from, move->from) == 0;
    if (last->verdict == WW_KEPT)
        return !move->to && last->count < MAX_TRIES;
    return has_changed && same_start &&
           (last->verdict == WW_OUTDONE ||
            (last->verdict == WW_NO_GAIN && last->count < MAX_TRIES && last->benefit.now > 0.93));
}

static double worth(const ww_search *search, const ww_move *move) {
    const ww_attempt *last = ww_attempt_of(search, move->key);
    double promise = last && last->verdict == WW_OUTDONE ? last->benefit.now : move->promise;
    return ww_time_of_kernels(&search->outcome, move->kernels) * (1 - 1 / promise) /
           (last && last->verdict == WW_NO_GAIN ? 2 : 1);
}

/* Keys break ties, so that a search that resumes takes the same path. */
static int compare_worth(const void *left, const void *right, void *search) {
    const ww_move *a = *(ww_move *const *)left, *b = *(ww_move *const *)right;
    double difference = worth(search, b) - worth(search, a);
    return difference != 0 ? (difference > 0 ? 1 : -1) : strcmp(a->key, b->key);
}

static ww_moves due_moves(ww_search *search, ww_moves all) {
    ww_moves tiers[2] = {0};
    for (size_t i = 0; i < all.count; i++) {
        ww_move *move = all.items[i];
        if (!is_due(search, move))
            continue;
        const char *refusal = refusal_of(search, move);
        if (refusal)
            ww_attempt_record(search, move, WW_NOT_BUILT, refusal);
        else
            WW_PUSH(search->arena, &tiers[move->is_last_resort], move);
    }
    ww_moves due = tiers[tiers[0].count == 0];
    if (due.count)
        qsort_r((void *)due.items, due.count, sizeof(ww_move *), compare_worth, search);
    return due;
}

static bool is_alone(const ww_search *search, const ww_move *move) {
    const ww_attempt *last = ww_attempt_of(search, move->key);
    return last && last->is_due_alone;
}

static bool can_join(const variant *host, const ww_move *move) {
    for (size_t i = 0; i < host->moves.count; i++) {
        const ww_move *other = host->moves.items[i];
        if (ww_moves_share_kernel(other, move) || ww_moves_overlap(other, move) ||
            is_alone(host->search, other) || is_alone(host->search, move))
            return false;
    }
    return true;
}

/* A long shot waits while a far better move for its kernel is untried: it would be tried twice. */
static bool can_wait(const ww_search *search, ww_moves due, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (ww_moves_share_kernel(due.items[i], due.items[index]) &&
            worth(search, due.items[i]) > 4 * worth(search, due.items[index]))
            return true;
    return false;
}

static size_t pack(ww_search *search, ww_moves due, variant *variants, size_t room) {
    size_t count = 0;
    for (size_t i = 0; i < due.count; i++) {
        size_t host = 0;
        while (host < count && !can_join(&variants[host], due.items[i]))
            host++;
        if (host == room || can_wait(search, due, i))
            continue;
        if (host == count)
            variants[count++] = (variant){.search = search};
        WW_PUSH(search->arena, &variants[host].moves, due.items[i]);
    }
    return count;
}

static const char *fault_of(const ww_search *search, const variant *tried,
                            const ww_outcome *outcome) {
    bool may_round = false;
    for (size_t i = 0; i < tried->moves.count; i++) {
        const char *fault = outcome->run_count ? ww_move_fault(search->arena, tried->moves.items[i],
                                                               &search->outcome, outcome)
                                               : NULL;
        if (fault && (!outcome->failure || strstr(fault, "tail")))
            return fault;
        may_round |= tried->moves.items[i]->may_round;
    }
    if (!outcome->failure && !may_round && outcome->deviation > 2 * search->outcome.deviation)
        return ww_arena_printf(
            search->arena, "the results differ, by %.2g, although it should not change rounding",
            outcome->deviation);
    return outcome->failure;
}

static void judge(ww_search *search, const variant *tried, const ww_outcome *outcome,
                  ww_moves *paying) {
    const char *fault = fault_of(search, tried, outcome);
    for (size_t i = 0; i < tried->moves.count; i++) {
        ww_move *move = tried->moves.items[i];
        if (fault) {
            ww_attempt *attempt = ww_attempt_record(
                search, move, tried->moves.count > 1 ? WW_NOT_BUILT : WW_WRONG, fault);
            attempt->is_due_alone = tried->moves.count > 1;
            continue;
        }
        ww_benefit benefit = ww_benefit_of(move, &search->outcome, outcome);
        ww_attempt *attempt =
            benefit.pays ? ww_attempt_record(search, move, WW_OUTDONE,
                                             ww_arena_printf(search->arena,
                                                             "%.2fx, but another edit gains more",
                                                             benefit.now))
                         : ww_attempt_record(search, move, WW_NO_GAIN,
                                             ww_benefit_shortfall(search->arena, move, benefit,
                                                                  outcome->is_measured));
        attempt->benefit = benefit;
        attempt->count++;
        attempt->keeps_rounding =
            outcome->is_checked && outcome->deviation == search->outcome.deviation;
        if (benefit.pays)
            WW_PUSH(search->arena, paying, move);
    }
}

static int compare_savings(const void *left, const void *right, void *search) {
    const ww_move *a = *(ww_move *const *)left, *b = *(ww_move *const *)right;
    ww_benefit first = ww_attempt_of(search, a->key)->benefit,
               second = ww_attempt_of(search, b->key)->benefit;
    double difference = second.saved_ns - first.saved_ns ?: second.at_scale - first.at_scale;
    return difference != 0 ? (difference > 0 ? 1 : -1) : strcmp(a->key, b->key);
}

/* The best moves that can be made together; with `apart`, at most one for each kernel. */
static variant combine(ww_search *search, ww_moves paying, bool apart) {
    variant together = {.search = search};
    for (size_t i = 0; i < paying.count; i++) {
        bool fits = true;
        for (size_t k = 0; k < together.moves.count; k++) {
            const ww_move *a = paying.items[i], *b = together.moves.items[k];
            fits &= strcmp(a->family, b->family) != 0 && !ww_moves_overlap(a, b) &&
                    !(apart && ww_moves_share_kernel(a, b));
        }
        if (fits)
            WW_PUSH(search->arena, &together.moves, paying.items[i]);
    }
    return together;
}

static double all_time(const ww_outcome *outcome, const variant *tried) {
    double ns = ww_outcome_kernel_ns(outcome);
    for (size_t i = 0; i < tried->moves.count; i++)
        if (tried->moves.items[i]->edit == &ww_edit_pinned_memory)
            ns += ww_outcome_kernel(outcome, WW_COPIES) ? ww_outcome_kernel(outcome, WW_COPIES)->ns
                                                        : 0;
    return ns;
}

static bool gains(const ww_search *search, const variant *tried, const ww_outcome *outcome) {
    bool pays = false;
    for (size_t i = 0; i < tried->moves.count; i++)
        pays |= ww_benefit_of(tried->moves.items[i], &search->outcome, outcome).pays;
    return pays && !outcome->is_unfinished && !fault_of(search, tried, outcome) &&
           all_time(outcome, tried) < 1.002 * all_time(&search->outcome, tried);
}

/* Tries all the moves that pay together, then the best for each kernel, then the best of all. */
static bool advance(ww_search *search, ww_moves paying, bool *advanced, ww_error *err) {
    variant choices[] = {combine(search, paying, false),
                         combine(search, paying, true),
                         {search, {paying.items, 1, 1}}};
    ww_trial trials[WW_COUNT_OF(choices)];
    for (size_t i = 0; i < WW_COUNT_OF(choices); i++)
        trials[i] = trial_of(search, &choices[i]);
    size_t first = choices[0].moves.count == choices[1].moves.count;

    if (!ww_runner_try(search->runner, trials + first, 2 - first, 0, err))
        return false;
    if (!first && gains(search, &choices[1], &trials[1].outcome) &&
        all_time(&trials[0].outcome, choices) > 0.995 * all_time(&trials[1].outcome, choices))
        first = 1;
    for (size_t i = first; i < WW_COUNT_OF(choices); i++) {
        if (i < 2 && !gains(search, &choices[i], &trials[i].outcome))
            continue;
        trials[i].wanted = WW_NOISE_KNOWN;
        if (!ww_runner_try(search->runner, &trials[i], 1, 0, err))
            return false;
        if (!(*advanced = gains(search, &choices[i], &trials[i].outcome)))
            continue;
        if (choices[i].moves.count == 1)
            ww_attempt_of(search, paying.items[0]->key)->benefit =
                ww_benefit_of(paying.items[0], &search->outcome, &trials[i].outcome);
        ww_search_adopt(search, choices[i].moves, &trials[i]);
        return true;
    }
    search->untried_count += trials[2].outcome.is_unfinished;
    const char *fault = fault_of(search, &choices[2], &trials[2].outcome);
    ww_attempt_record(search, paying.items[0], fault ? WW_WRONG : WW_NO_GAIN,
                      fault ? fault : "its gain could not be confirmed");
    return true;
}

static bool play_round(ww_search *search, ww_moves due, ww_error *err) {
    ww_runner *runner = search->runner;
    size_t room = 2 * WW_MAX(runner->recipe.jobs, LEAST_BATCH / 2);
    variant *variants = WW_NEW(search->arena, variant, room);
    ww_trial *trials = WW_NEW(search->arena, ww_trial, room);
    size_t count = pack(search, due, variants, room);
    for (size_t i = 0; i < count; i++)
        trials[i] = trial_of(search, &variants[i]);
    if (!ww_runner_try(runner, trials, count,
                       fmin(1.5 * runner->trial_seconds, runner->recipe.budget_seconds / 4), err))
        return false;
    ww_moves paying = {0};
    for (size_t i = 0; i < count; i++) {
        if (trials[i].outcome.is_unfinished)
            search->untried_count = due.count - i;
        else
            judge(search, &variants[i], &trials[i].outcome, &paying);
    }
    if (paying.count)
        qsort_r((void *)paying.items, paying.count, sizeof(ww_move *), compare_savings, search);
    for (bool advanced = false; paying.count && !advanced; paying.items++, paying.count--)
        if (!advance(search, paying, &advanced, err))
            return false;
    return true;
}

static bool has_company(const ww_search *search, size_t index) {
    for (size_t i = 0; i < search->kept.count; i++)
        if (i != index &&
            ww_moves_share_kernel(&search->kept.items[i].move, &search->kept.items[index].move))
            return true;
    return false;
}

static bool is_needless(ww_benefit benefit) {
    return !benefit.pays && benefit.now < 1.02 && benefit.at_scale < 1.05;
}

/* Sets `dropped` when an edit is no longer needed; the others are then to be weighed again. */
static bool prune(ww_search *search, bool *dropped, ww_error *err) {
    ww_trial *trials = WW_NEW(search->arena, ww_trial, search->kept.count);
    size_t *indices = WW_NEW(search->arena, size_t, search->kept.count), count = 0;
    for (size_t i = search->kept.count; i-- > 0;) {
        ww_kept *kept = &search->kept.items[i];
        if (!kept->undo.count || !has_company(search, i) || kept->move.edit == &ww_edit_params)
            continue;
        indices[count] = i;
        trials[count++] = (ww_trial){ww_version_splice(search->arena, search->version, kept->undo),
                                     .wanted = WW_NOISE_KNOWN};
    }
    if (!ww_runner_try(search->runner, trials, count, 0, err))
        return false;
    for (size_t i = 0; i < count && !*dropped; i++) {
        ww_kept *kept = &search->kept.items[indices[i]];
        const ww_outcome *without = &trials[i].outcome;
        if (without->is_unfinished || without->failure)
            continue;
        *dropped = is_needless(ww_benefit_of(&kept->move, without, &search->outcome));
        if (*dropped)
            ww_search_drop(search, indices[i], &trials[i]);
        else
            kept->benefit = ww_benefit_of(&kept->move, without, &search->outcome);
    }
    return true;
}

bool ww_search_run(ww_search *search, ww_error *err) {
    search->version = search->runner->original;
    search->outcome = search->runner->outcome;
    ww_moves all = {0};
    for (const void *proposed_for = NULL; !search->untried_count;
         ww_runner_sweep(search->runner, search->version)) {
        if (proposed_for != search->version.items)
            all = ww_space_moves(search->arena, search->space, search->version, &search->outcome);
        proposed_for = search->version.items;
        ww_moves due = due_moves(search, all);
        if (!due.count)
            break;
        if (!play_round(search, due, err))
            return false;
    }
    for (bool dropped = true; dropped;) {
        dropped = false;
        if (!prune(search, &dropped, err))
            return false;
    }
    return true;
}

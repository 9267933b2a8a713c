/* What the search has tried and what it has kept. A move that changes a value again is told as one
 * edit, from the user's value to the last. */
#include "tune/search.h"

#include <string.h>

ww_attempt *ww_attempt_of(const ww_search *search, const char *key) {
    return ww_map_get(&search->attempts_by_key, key, strlen(key));
}

static size_t changes_of(const ww_search *search, const char *kernel) {
    return (uintptr_t)ww_map_get(&search->changes_by_kernel, kernel, strlen(kernel));
}

size_t ww_changes_around(const ww_search *search, const ww_move *move) {
    size_t count = 0;
    for (size_t i = 0; i < move->kernels.count; i++)
        count += changes_of(search, move->kernels.items[i]);
    return count;
}

ww_attempt *ww_attempt_record(ww_search *search, const ww_move *move, ww_verdict verdict,
                              const char *reason) {
    ww_attempt *attempt = ww_attempt_of(search, move->key);
    if (!attempt) {
        attempt = WW_NEW(search->arena, ww_attempt, 1);
        ww_map_put(search->arena, &search->attempts_by_key, move->key, strlen(move->key), attempt);
        WW_PUSH(search->arena, &search->attempts, attempt);
    }
    *attempt = (ww_attempt){*move,          verdict,
                            reason,         attempt->benefit,
                            attempt->count, .kept_count = ww_changes_around(search, move)};
    return attempt;
}

ww_splices ww_splices_of(ww_arena *arena, ww_moves moves) {
    ww_splices all = {0};
    for (size_t i = 0; i < moves.count; i++)
        for (size_t k = 0; k < moves.items[i]->splices.count; k++)
            WW_PUSH(arena, &all, moves.items[i]->splices.items[k]);
    return all;
}

static void shift_undoing(ww_search *search, ww_splices made) {
    for (size_t i = 0; i < search->kept.count; i++) {
        ww_splices *undo = &search->kept.items[i].undo;
        if (ww_moves_overlap(&(ww_move){.splices = *undo}, &(ww_move){.splices = made}))
            undo->count = 0;
        for (size_t k = 0; k < undo->count; k++)
            undo->items[k] = ww_splice_shifted(undo->items[k], made);
    }
}

/* Edits add and remove few lines, so the nearest line of the original that begins alike is it. */
uint32_t ww_original_line(const ww_search *search, ww_at place) {
    const ww_cu_file *file = search->runner->original.items[place->file->index];
    uint32_t best = place->line, best_score = 0;
    WW_EACH_TOKEN (at, file->code) {
        uint32_t score = 0;
        for (int k = -3; k <= 3 && file != place->file && place->kind && at->line <= place->line &&
                         at->line + 40 > place->line;
             k++)
            score += ww_same_text(at + k, place + k);
        if (score >= best_score && score > 4) {
            best = at->line;
            best_score = score;
        }
    }
    return best;
}

static void move_to(ww_search *search, const ww_trial *trial) {
    search->version = trial->version;
    search->outcome = trial->outcome;
}

static void keep(ww_search *search, ww_kept next) {
    for (size_t i = 0; i < search->kept.count; i++) {
        ww_kept *earlier = &search->kept.items[i];
        bool are_knobs = earlier->move.turns.count && next.move.turns.count;
        if (!are_knobs && strcmp(earlier->move.family, next.move.family) != 0)
            continue;
        next.move.from = earlier->move.from;
        if (are_knobs)
            ww_knobs_join(search->arena, &earlier->move, &next.move);
        next.move.assumes = next.move.assumes ? next.move.assumes : earlier->move.assumes;
        next.benefit.now *= earlier->benefit.now;
        next.benefit.at_scale *= earlier->benefit.at_scale;
        next.benefit.saved_ns += earlier->benefit.saved_ns;
        next.rounds |= earlier->rounds;
        next.undo.count = 0;
        *earlier = next;
        return;
    }
    WW_PUSH(search->arena, &search->kept, next);
}

void ww_search_adopt(ww_search *search, ww_moves moves, const ww_trial *trial) {
    ww_splices made = ww_splices_of(search->arena, moves);
    size_t knob_count = 0;
    for (size_t i = 0; i < moves.count; i++)
        knob_count += moves.items[i]->turns.count > 0;
    shift_undoing(search, made);
    for (size_t i = 0; i < moves.count; i++) {
        const ww_move *move = moves.items[i];
        bool rounds = move->edit->rounds ||
                      (move->may_round && !ww_attempt_of(search, move->key)->keeps_rounding &&
                       trial->outcome.deviation != search->outcome.deviation);
        ww_kept next = {*move, ww_attempt_record(search, move, WW_KEPT, NULL)->benefit,
                        .rounds = rounds};
        /* Knobs do not gain independently, so the first of those turned together has all their
         * gain. */
        if (knob_count == moves.count)
            next.benefit = i ? (ww_benefit){.now = 1, .at_scale = 1}
                             : ww_benefit_of(move, &search->outcome, &trial->outcome);
        for (size_t k = 0; k < move->splices.count; k++)
            WW_PUSH(
                search->arena, &next.undo,
                ww_splice_inverse(search->arena, search->version, move->splices.items[k], made));
        keep(search, next);
        for (size_t k = 0; k < move->kernels.count; k++) {
            const char *kernel = move->kernels.items[k];
            ww_map_put(search->arena, &search->changes_by_kernel, kernel, strlen(kernel),
                       (void *)(uintptr_t)(changes_of(search, kernel) + 1));
        }
    }
    move_to(search, trial);
}

void ww_search_drop(ww_search *search, size_t index, const ww_trial *trial) {
    ww_kept dropped = search->kept.items[index];
    memmove(search->kept.items + index, search->kept.items + index + 1,
            (--search->kept.count - index) * sizeof dropped);
    shift_undoing(search, dropped.undo);
    ww_attempt_record(search, &dropped.move, WW_NO_GAIN, "it gains nothing beside the other edits");
    move_to(search, trial);
}

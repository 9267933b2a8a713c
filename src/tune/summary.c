/* The gain of the whole patch is that of all kernel time; if it only pins buffers, of kernels,
 * copies and allocations together. An edit's gain is that of the kernels, or copies, that it
 * affects. */
#include "tune/summary.h"

#include "report/document.h"
#include "report/json.h"
#include "report/safe_text.h"
#include "rules/wording.h"

#include <string.h>

enum { LISTED_REJECTIONS = 10 };

static bool only_pins(const ww_search *search) {
    return search->kept.count == 1 && search->kept.items[0].move.edit == &ww_edit_pinned_memory;
}

static double time_of(const ww_search *search, const ww_outcome *outcome) {
    return ww_outcome_kernel_ns(outcome) +
           (only_pins(search) ? ww_outcome_kernel(outcome, WW_COPIES)->ns : 0);
}

static double gain_of(const ww_search *search) {
    return search->kept.count
               ? time_of(search, &search->runner->outcome) / time_of(search, &search->outcome)
               : 1;
}

static const char *source_of(const ww_search *search) {
    return search->outcome.is_measured ? "measured" : "predicted";
}

static const char *describe(ww_arena *arena, const ww_move *move) {
    return move->to ? ww_arena_printf(arena, "%s: %s -> %s", move->subject, move->from, move->to)
                    : move->subject;
}

/* The same turn of a knob may have been tried from several points. */
static const char *describe_rejected(ww_arena *arena, const ww_move *move) {
    return move->turns.count ? move->key : describe(arena, move);
}

static bool is_copies(const ww_move *move) {
    return strcmp(move->kernels.items[0], WW_COPIES) == 0;
}

static const char *locate(const ww_search *search, const ww_move *move) {
    const char *place = ww_arena_printf(search->arena, "%s:%u", move->place->file->name,
                                        ww_original_line(search, move->place));
    if (is_copies(move))
        return place;
    return ww_arena_printf(search->arena, "%s, %s%s", place, move->kernels.items[0],
                           move->kernels.count > 1 ? ww_arena_printf(search->arena, " and %zu more",
                                                                     move->kernels.count - 1)
                                                   : "");
}

static ww_words notes_of(const ww_search *search) {
    ww_arena *arena = search->arena;
    const ww_runner *runner = search->runner;
    ww_words notes = {0};
    bool has_errors = false, in_any_order = false;
    for (size_t i = 0; i < runner->outcome.findings.count; i++)
        has_errors |= runner->outcome.findings.items[i].is_error;
    for (size_t i = 0; i < runner->evidence.outputs.count; i++)
        in_any_order |= runner->evidence.outputs.items[i].steadiness == WW_IN_ANY_ORDER;
    if (has_errors)
        WW_PUSH(arena, &notes,
                "the program has errors of its own, which `warpwise run` shows: mend those first");
    if (runner->evidence.window_launches)
        WW_PUSH(
            arena, &notes,
            ww_arena_printf(
                arena,
                "the program is long, so it was timed and compared over its first %llu launches",
                (unsigned long long)runner->evidence.window_launches));
    if (runner->evidence.noise > 0)
        WW_PUSH(arena, &notes,
                ww_arena_printf(arena, "the program's results vary from run to run, by %.2g",
                                runner->evidence.noise));
    if (in_any_order)
        WW_PUSH(arena, &notes,
                "the order of the program's results varies from run to run, so they were compared "
                "sorted");
    if (runner->evidence.is_partial)
        WW_PUSH(arena, &notes, "only the first GiB of the program's results was compared");
    if (search->untried_count)
        WW_PUSH(arena, &notes,
                ww_arena_printf(
                    arena,
                    "the budget ran out with %zu edits untried; the same command goes on from here",
                    search->untried_count));
    return notes;
}

static void write_line(ww_arena *arena, ww_text *out, const char *line) {
    ww_text_printf(out, "%s\n", ww_printable(arena, line, strlen(line)));
}

#define WRITE(...) write_line(search->arena, out, ww_arena_printf(search->arena, __VA_ARGS__))

static void write_kept(const ww_search *search, const ww_kept *kept, ww_text *out) {
    const ww_move *move = &kept->move;
    WRITE("  %5.2fx  %s (%s)", kept->benefit.now, describe(search->arena, move),
          locate(search, move));
    if (kept->benefit.pays_only_at_scale)
        WRITE("          %.2fx on an input that fills the GPU", kept->benefit.at_scale);
    if (is_copies(move))
        WRITE("          of the time in copies and allocations");
    if (kept->rounds)
        WRITE("          changes rounding");
    if (move->assumes)
        WRITE("          assumes that %s", move->assumes);
}

/* Those that went wrong come first, and are always listed. */
static void write_rejected(const ww_search *search, bool all, ww_text *out) {
    size_t count = 0, hidden = 0;
    for (ww_verdict verdict = 0; verdict < WW_KEPT; verdict++)
        for (size_t i = 0; i < search->attempts.count; i++) {
            const ww_attempt *attempt = search->attempts.items[i];
            if (attempt->verdict != verdict || attempt->is_due_alone)
                continue;
            if (!count++)
                WRITE("%s", ""), WRITE("rejected:");
            if (all || count <= LISTED_REJECTIONS)
                WRITE("  %s (%s): %s", describe_rejected(search->arena, &attempt->move),
                      locate(search, &attempt->move), attempt->reason);
            else
                hidden++;
        }
    if (hidden)
        WRITE("  and %zu more; --all lists them", hidden);
}

void ww_summary_write_text(const ww_search *search, bool all, ww_text *out) {
    ww_arena *arena = search->arena;
    const ww_runner *runner = search->runner;
    const char *basis = ww_arena_printf(
        arena, "%s %s", search->outcome.is_measured ? "measured on" : "predicted for",
        search->outcome.gpu);
    const char *what = only_pins(search) ? "kernels and copies" : "kernels";
    const char *before = ww_say_time(arena, time_of(search, &runner->outcome));
    if (search->kept.count)
        WRITE("%.2fx faster: the %s take %s, not %s (%s)", gain_of(search), what,
              ww_say_time(arena, time_of(search, &search->outcome)), before, basis);
    else
        WRITE("nothing to gain%s: the kernels take %s (%s)", search->untried_count ? " so far" : "",
              before, basis);
    for (size_t i = 0; i < search->kept.count; i++)
        write_kept(search, &search->kept.items[i], out);
    if (search->kept.count && search->outcome.deviation > 0)
        WRITE("results differ by at most %.2g, where %g is allowed", search->outcome.deviation,
              runner->recipe.tolerance);
    else if (search->kept.count)
        WRITE("results are the same, on this input");
    write_rejected(search, all, out);
    WRITE("%s", "");
    ww_words notes = notes_of(search);
    for (size_t i = 0; i < notes.count; i++)
        WRITE("note: %s", notes.items[i]);
    WRITE("%zu variant%s built and %zu taken from the cache, in %.0f s", runner->variant_count,
          runner->variant_count == 1 ? "" : "s", runner->cached_count,
          runner->recipe.budget_seconds - ww_runner_seconds_left(runner));
}

static void put_text(const ww_search *search, json_object *object, const char *key,
                     const char *text) {
    ww_json_put(object, key,
                text ? json_object_new_string(ww_valid_utf8(search->arena, text)) : NULL);
}

static json_object *texts(const ww_search *search, ww_words words) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < words.count; i++)
        json_object_array_add(array,
                              json_object_new_string(ww_valid_utf8(search->arena, words.items[i])));
    return array;
}

static json_object *add_move(const ww_search *search, json_object *array, const ww_move *move,
                             const char *description, ww_benefit benefit, bool is_timed) {
    json_object *object = json_object_new_object();
    put_text(search, object, "kind", move->edit->name);
    put_text(search, object, "description", description);
    put_text(search, object, "from", move->from);
    put_text(search, object, "to", move->to);
    put_text(search, object, "file", move->place->file->name);
    ww_json_put(object, "line", json_object_new_int64(ww_original_line(search, move->place)));
    ww_json_put(object, "kernels", texts(search, is_copies(move) ? (ww_words){0} : move->kernels));
    ww_json_put(object, "gain", ww_json_number_if(is_timed, benefit.now));
    ww_json_put(object, "gain_at_scale",
                ww_json_number_if(is_timed && benefit.at_scale > 0, benefit.at_scale));
    json_object_array_add(array, object);
    return object;
}

static void put_moves(const ww_search *search, json_object *root) {
    json_object *edits = json_object_new_array(), *rejected = json_object_new_array();
    for (size_t i = 0; i < search->kept.count; i++) {
        const ww_kept *kept = &search->kept.items[i];
        json_object *object = add_move(search, edits, &kept->move,
                                       describe(search->arena, &kept->move), kept->benefit, true);
        ww_json_put(object, "changes_rounding", json_object_new_boolean(kept->rounds));
        put_text(search, object, "assumes", kept->move.assumes);
    }
    for (size_t i = 0; i < search->attempts.count; i++) {
        const ww_attempt *attempt = search->attempts.items[i];
        if (attempt->verdict != WW_KEPT && !attempt->is_due_alone)
            put_text(search,
                     add_move(search, rejected, &attempt->move,
                              describe_rejected(search->arena, &attempt->move), attempt->benefit,
                              attempt->verdict >= WW_NO_GAIN),
                     "reason", attempt->reason);
    }
    ww_json_put(root, "edits", edits);
    ww_json_put(root, "rejected", rejected);
}

void ww_summary_write_json(const ww_search *search, const char *patch, bool applied, ww_text *out) {
    const ww_runner *runner = search->runner;
    json_object *root = json_object_new_object();
    put_text(search, root, "format", "warpwise-tune");
    ww_json_put(root, "version", json_object_new_int(1));
    ww_json_put(root, "gain", ww_json_number_if(true, gain_of(search)));
    put_text(search, root, "source", source_of(search));
    put_text(search, root, "gpu", search->outcome.gpu);
    ww_json_put(root, "kernel_ns_before",
                ww_json_number_if(true, ww_outcome_kernel_ns(&runner->outcome)));
    ww_json_put(root, "kernel_ns_after",
                ww_json_number_if(true, ww_outcome_kernel_ns(&search->outcome)));
    ww_json_put(root, "tolerance",
                ww_json_number_if(true, runner->recipe.is_exact ? 0 : runner->recipe.tolerance));
    ww_json_put(root, "deviation", ww_json_number_if(true, search->outcome.deviation));
    put_moves(search, root);
    ww_json_put(root, "notes", texts(search, notes_of(search)));
    ww_json_put(root, "complete", json_object_new_boolean(!search->untried_count));
    ww_json_put(root, "window_launches",
                runner->evidence.window_launches
                    ? json_object_new_uint64(runner->evidence.window_launches)
                    : NULL);
    ww_json_put(root, "variants_built", json_object_new_uint64(runner->variant_count));
    ww_json_put(root, "variants_cached", json_object_new_uint64(runner->cached_count));
    ww_json_put(
        root, "seconds",
        ww_json_number_if(true, runner->recipe.budget_seconds - ww_runner_seconds_left(runner)));
    put_text(search, root, "patch", patch);
    ww_json_put(root, "applied", json_object_new_boolean(applied));
    ww_doc_write(root, out);
    json_object_put(root);
}

/* The user's own knobs. A point gives each a value. From the present point, every other value of
 * one knob is tried first; then two knobs a step each; and in a small space, all the rest. */
#include "base/text.h"
#include "tune/edits/edits.h"

#include <string.h>

enum { SMALL_SPACE = 32, MAX_KNOBS = 64 };

typedef struct {
    ww_proposer *proposer;
    const ww_knobs *knobs;
    const char *now[MAX_KNOBS];
    int position[MAX_KNOBS]; /* of the present value in the knob's list, or -1 */
    int chosen[MAX_KNOBS];   /* likewise, where -1 leaves it as it is */
} explorer;

/* The value that -D gives it, or NULL. */
static const char *flag_value(const ww_space *space, const char *name) {
    const char *value = NULL;
    for (size_t i = 0; i < space->flags.count; i++) {
        const char *flag = space->flags.items[i];
        if (strcmp(flag, "-D") == 0 && i + 1 < space->flags.count)
            flag = space->flags.items[++i];
        else
            flag = ww_starts_with(flag, "-D") ? flag + 2 : "";
        if (ww_starts_with(flag, name) && flag[strlen(name)] == '=')
            value = flag + strlen(name) + 1;
    }
    return value;
}

static ww_token_runs definitions_of(const ww_cu_outline *outline, const char *name) {
    ww_token_runs values = {0};
    const ww_definitions *globals = ww_map_get(&outline->globals, name, strlen(name));
    for (size_t i = 0; i <= outline->functions.count && !(globals && i); i++) {
        const ww_definitions *list = i ? &outline->functions.items[i - 1]->locals : globals;
        for (size_t k = 0; list && k < list->count; k++)
            if (strcmp(list->items[k]->name->text, name) == 0 &&
                ww_tokens_length(list->items[k]->value))
                WW_PUSH(outline->arena, &values, list->items[k]->value);
    }
    return values;
}

static bool is_undefined_first(const ww_cu_file *file, const char *name) {
    for (size_t i = 0; i < file->directives.count; i++)
        if (ww_is(file->directives.items[i].first, "undef") &&
            ww_is(file->directives.items[i].first + 1, name))
            return true;
    return false;
}

/* A patch cannot change a command line, so it overrides -D at the top of the files that use it. */
static bool needs_override(const ww_proposer *self, const char *name) {
    for (size_t i = 0; i < self->outline->files.count; i++)
        if (is_undefined_first(self->outline->files.items[i], name))
            return false;
    return flag_value(self->space, name) != NULL;
}

static void override(ww_proposer *self, ww_move *move, const char *name, const char *value) {
    for (size_t i = 0; i < self->outline->files.count; i++) {
        const ww_cu_file *file = self->outline->files.items[i];
        const char *newline = ww_newline_of(file->code.first);
        ww_cu_token top = {
            .file = file, .offset = ww_starts_with(file->bytes, "\xef\xbb\xbf") ? 3 : 0, .line = 1};
        if (ww_is_source(file->path))
            ww_move_prepend(
                self, move, ww_arena_copy(self->arena, &top, sizeof top),
                WW_TEXT(self, "#undef %s%s#define %s %s%s", name, newline, name, value, newline));
    }
}

static void set_knob(ww_proposer *self, ww_move *move, const char *name, const char *value) {
    ww_token_runs values = definitions_of(self->outline, name);
    if (needs_override(self, name))
        override(self, move, name, value);
    else
        for (size_t i = 0; i < values.count; i++)
            ww_move_replace(self, move, values.items[i], value);
}

static const char *joined(ww_arena *arena, const char *list, const char *item) {
    return list ? ww_arena_printf(arena, "%s, %s", list, item) : item;
}

static void spell_turns(ww_arena *arena, ww_move *move) {
    move->subject = move->from = move->to = NULL;
    for (size_t i = 0; i < move->turns.count; i++) {
        ww_turn turn = move->turns.items[i];
        move->subject = joined(arena, move->subject, ww_arena_printf(arena, "`%s`", turn.name));
        move->from = joined(arena, move->from, turn.from);
        move->to = joined(arena, move->to, turn.to);
    }
}

void ww_knobs_join(ww_arena *arena, const ww_move *earlier, ww_move *later) {
    ww_move both = {0};
    for (size_t i = 0; i < earlier->turns.count + later->turns.count; i++) {
        ww_turn turn = i < earlier->turns.count ? earlier->turns.items[i]
                                                : later->turns.items[i - earlier->turns.count];
        size_t known = 0;
        while (known < both.turns.count && both.turns.items[known].name != turn.name)
            known++;
        if (known == both.turns.count)
            WW_PUSH(arena, &both.turns, turn);
        both.turns.items[known].to = turn.to;
    }
    later->turns = both.turns;
    spell_turns(arena, later);
}

static void offer(explorer *at, size_t changes) {
    ww_proposer *self = at->proposer;
    ww_move *move = ww_move_begin(self, NULL, changes == 1 ? 1.5 : 1.1);
    move->is_last_resort = changes > 1;
    move->may_round = true;
    for (size_t i = 0; i < at->knobs->count; i++) {
        const ww_knob *knob = &at->knobs->items[i];
        const char *value = at->chosen[i] < 0 ? at->now[i] : knob->values.items[at->chosen[i]];
        move->key = joined(self->arena, move->key, WW_TEXT(self, "%s=%s", knob->name, value));
        if (at->chosen[i] < 0)
            continue;
        set_knob(self, move, knob->name, value);
        WW_PUSH(self->arena, &move->turns, (ww_turn){knob->name, at->now[i], value});
    }
    spell_turns(self->arena, move);
    move->family = move->subject;
    for (size_t i = 0; i < self->outcome->kernels.count; i++)
        if (strcmp(self->outcome->kernels.items[i]->name, WW_COPIES) != 0)
            ww_move_affects(self, move, self->outcome->kernels.items[i]->name);
    ww_move_offer(self, move);
}

/* Offers the points that change `left` more knobs, from `first` on. */
static void explore(explorer *at, size_t first, size_t left, size_t changes, bool by_steps) {
    if (!left)
        offer(at, changes);
    for (size_t i = first; left && i < at->knobs->count; i++) {
        for (int k = 0; k < (int)at->knobs->items[i].values.count; k++) {
            int distance = __builtin_abs(k - at->position[i]);
            at->chosen[i] = k;
            if (distance && (!by_steps || distance == 1))
                explore(at, i + 1, left - 1, changes, by_steps);
        }
        at->chosen[i] = -1;
    }
}

static void propose(ww_proposer *self) {
    explorer at = {.proposer = self, .knobs = &self->space->knobs};
    double points = 1;
    for (size_t i = 0; i < at.knobs->count; i++) {
        const ww_knob *knob = &at.knobs->items[i];
        ww_token_runs values = definitions_of(self->outline, knob->name);
        at.now[i] = needs_override(self, knob->name) || !values.count
                        ? flag_value(self->space, knob->name)
                        : ww_tokens_text(self->arena, values.items[0]);
        at.position[i] = at.chosen[i] = -1;
        for (size_t k = 0; k < knob->values.count; k++)
            if (strcmp(knob->values.items[k], at.now[i]) == 0)
                at.position[i] = (int)k;
        points *= (double)knob->values.count;
    }
    for (size_t changes = 1; changes <= at.knobs->count && (changes <= 2 || points <= SMALL_SPACE);
         changes++)
        explore(&at, 0, changes, changes, changes > 1 && points > SMALL_SPACE);
}

bool ww_knobs_check(ww_arena *arena, const ww_space *space, ww_version version, ww_error *err) {
    const ww_cu_outline *outline = ww_cu_outline_of(arena, version);
    if (space->knobs.count > MAX_KNOBS)
        return ww_error_set(err, "--param is given more than %d times", MAX_KNOBS);
    for (size_t i = 0; i < space->knobs.count; i++) {
        const char *name = space->knobs.items[i].name;
        if (!definitions_of(outline, name).count && !flag_value(space, name))
            return ww_error_set(err,
                                "--param %s: the source gives no value to a macro or a constant of "
                                "that name. If the compiler must, add -D%s=%s",
                                name, name, space->knobs.items[i].values.items[0]);
    }
    return true;
}

bool ww_knobs_own(const ww_proposer *self, ww_splice splice) {
    for (size_t i = 0; i < self->space->knobs.count; i++) {
        ww_token_runs values = definitions_of(self->outline, self->space->knobs.items[i].name);
        for (size_t k = 0; k < values.count; k++)
            if (values.items[k].first->file->index == splice.file &&
                values.items[k].first->offset == splice.offset)
                return true;
    }
    return false;
}

const ww_edit ww_edit_params = {
    .name = "param",
    .rules = "",
    .least_predicted_gain = 1.05,
    .propose = propose,
};

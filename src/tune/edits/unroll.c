/* Unroll factors for a kernel's innermost loops, or for those that findings name. nvcc unrolls
 * short loops four times by itself, so without a GPU only a finding or a pragma prompts a try. */
#include "base/text.h"
#include "tune/edits/edits.h"

static ww_at factor_of(ww_at loop) {
    return loop->pragma && ww_match(loop->pragma, "pragma unroll NUMBER") ? loop->pragma + 2 : NULL;
}

static bool is_named(const ww_proposer *self, ww_at loop) {
    for (const ww_seen_finding *each = NULL;
         (each = ww_next_finding(self, self->kernel->name->text, each));)
        if (ww_finding_names_line(each, loop->line))
            return true;
    return false;
}

static bool has_constant_end(const ww_cu_outline *outline, ww_at loop, int64_t *end) {
    ww_at test = ww_find_outside(ww_inside(loop + 1), "< <=");
    return test && ww_evaluate(outline, (ww_tokens){test + 1, ww_statement_around(test).end}, end);
}

static bool is_worth_trying(const ww_proposer *self, ww_at loop) {
    enum { UNROLLED_ANYWAY = 16 };
    int64_t end;
    if (is_named(self, loop) || (factor_of(loop) && ww_is(factor_of(loop), "1")))
        return true;
    return self->outcome->is_measured && !ww_find(ww_loop_body(loop), "for while __syncthreads") &&
           !(has_constant_end(self->outline, loop, &end) && end <= UNROLLED_ANYWAY);
}

static void offer_factor(ww_proposer *self, const char *factor, double promise) {
    ww_move *move = ww_move_begin(self, "unroll factor", promise);
    move->from = "the compiler's";
    move->to = factor;
    WW_EACH_TOKEN (at, self->kernel->body) {
        if (!ww_is(at, "for") || !is_worth_trying(self, at))
            continue;
        if (factor_of(at)) {
            move->from = factor_of(at)->text;
            ww_move_replace(self, move, ww_one(factor_of(at)), factor);
        } else if (!at->pragma) {
            ww_move_line_before(self, move, at, WW_TEXT(self, "#pragma unroll %s", factor));
        }
    }
    ww_move_offer(self, move);
}

/* A local array can live in registers once every subscript is a constant. */
static void offer_whole(ww_proposer *self) {
    enum { MOST_ROUNDS = 64 };
    ww_move *move = ww_move_begin(self, "unroll the loops of constant length", 1.2);
    WW_EACH_TOKEN (at, self->kernel->body) {
        int64_t end;
        if (ww_is(at, "for") && !at->pragma && has_constant_end(self->outline, at, &end) &&
            end <= MOST_ROUNDS)
            ww_move_line_before(self, move, at, "#pragma unroll");
    }
    ww_move_offer(self, move);
}

static void propose(ww_proposer *self) {
    offer_factor(self, "8", 1.04);
    WW_EACH_TOKEN (at, self->kernel->body)
        if (factor_of(at)) {
            offer_factor(self, "4", 1.03);
            offer_factor(self, "16", 1.03);
        }
    if (self->seen->counters.of[WW_COUNTER_LOCAL_LOAD_REQUESTS])
        offer_whole(self);
}

const ww_edit ww_edit_unroll = {
    .name = "unroll",
    .rules = "loop-overhead exposed-latency local-memory",
    .least_predicted_gain = 1.25,
    .propose_for_kernel = propose,
};

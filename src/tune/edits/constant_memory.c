/* Constant memory serves one address at a time. A table that lanes index differently moves out of
 * it, and one that they all index alike moves in: from a __device__ array, or from a small buffer
 * that the host fills once. */
#include "base/text.h"
#include "tune/edits/edits.h"

enum { MAX_TABLE_BYTES = 16 << 10 };

static bool is_uniform(const ww_cu_outline *outline, const ww_definition *table) {
    ww_places uses = ww_uses_of(outline, table);
    for (size_t i = 0; i < uses.count; i++) {
        ww_tokens subscripts = {uses.items[i] + 1, ww_operand_at(uses.items[i]).end};
        const ww_cu_function *function = ww_function_around(outline, uses.items[i]);
        if (function && function->on_device &&
            (!ww_is(subscripts.first, "[") ||
             ww_find_in_all(ww_closure_of(outline, subscripts), "threadIdx blockIdx")))
            return false;
    }
    return uses.count > 0;
}

static void requalify(ww_proposer *self, const ww_definition *table, bool into_constant) {
    const char *subject = WW_TEXT(self, "move `%s` %s constant memory", table->name->text,
                                  into_constant ? "into" : "out of");
    ww_move *move = ww_move_begin(self, subject, into_constant ? 1.1 : 2);
    ww_at constant = ww_find(table->type, "__constant__"),
          device = ww_find(table->type, "__device__");
    move->family = subject;
    if (into_constant)
        ww_move_replace(self, move, ww_one(device), "__constant__");
    else if (device)
        ww_move_replace_after(self, move, device < constant ? device : constant - 1, constant, "");
    else
        ww_move_replace(self, move, ww_one(constant), "__device__");
    for (size_t i = 0; i < self->outline->functions.count; i++) {
        const ww_cu_function *function = self->outline->functions.items[i];
        if (function->is_kernel && ww_find(function->body, table->name->text))
            ww_move_affects(self, move, function->name->text);
    }
    ww_move_offer(self, move);
}

static void propose_for_global(ww_proposer *self, const ww_definition *table) {
    if (ww_find(table->type, "__constant__")) {
        if (!is_uniform(self->outline, table) &&
            ww_counts_exceed(self->seen, WW_COUNTER_CONSTANT_LOAD_ADDRESSES,
                             WW_COUNTER_CONSTANT_LOAD_REQUESTS, 1.2))
            requalify(self, table, false);
    } else if (ww_find(table->type, "__device__") && !ww_find(table->type, "__managed__") &&
               is_uniform(self->outline, table) && ww_is_only_read(self->outline, table)) {
        requalify(self, table, true);
    }
}

/* The one variable that every launch of the kernel passes for the parameter, or NULL. */
static const ww_definition *only_argument(const ww_proposer *self, const ww_definition *parameter) {
    ww_token_runs values = ww_values_of(self->outline, parameter->name);
    const ww_definition *buffer = NULL;
    for (size_t i = 0; i < values.count; i++) {
        const ww_definition *each = ww_definition_of(self->outline, values.items[i].first);
        if (ww_tokens_length(values.items[i]) != 1 || !each || (buffer && each != buffer))
            return NULL;
        buffer = each;
    }
    return buffer;
}

/* The one cudaMemcpy that fills it, if it is otherwise only allocated, freed and given to us. */
static ww_at only_upload(const ww_proposer *self, const ww_definition *buffer) {
    ww_places uses = ww_uses_of(self->outline, buffer);
    ww_at upload = NULL;
    for (size_t i = 0; i < uses.count; i++) {
        ww_at use = uses.items[i];
        ww_tokens statement = ww_statement_around(use);
        if (ww_match(use - 2, "cudaMemcpy ( NAME ,") && !upload)
            upload = use - 2;
        else if (!ww_find(statement, "cudaMalloc cudaFree") &&
                 !ww_find(statement, self->kernel->name->text))
            return NULL;
    }
    return upload;
}

static void propose_for_parameter(ww_proposer *self, const ww_definition *parameter) {
    const ww_cu_outline *outline = self->outline;
    if (!parameter->name || !parameter->indirect || !is_uniform(outline, parameter) ||
        !ww_is_only_read(outline, parameter) || self->kernel->template_parameters.count)
        return;
    const ww_definition *buffer = only_argument(self, parameter);
    ww_at upload = buffer && !buffer->function ? only_upload(self, buffer) : NULL;
    ww_token_runs arguments =
        ww_split(self->arena, upload ? ww_inside(upload + 1) : (ww_tokens){0});
    ww_tokens type = parameter->type;
    type.first += ww_is(type.first, "const");
    int64_t size_bytes;
    if (arguments.count != 4 || upload->file != self->kernel->name->file ||
        upload < self->kernel->name || !ww_is(type.first, "float int unsigned double") ||
        ww_is(type.end - 1, "char short long") ||
        !ww_evaluate(outline, arguments.items[2], &size_bytes) || size_bytes > MAX_TABLE_BYTES)
        return;

    const char *name = parameter->name->text;
    const char *table = ww_fresh_name(self, self->kernel, WW_TEXT(self, "c_%s", name));
    ww_move *move = ww_move_begin(self, WW_TEXT(self, "read `%s` from constant memory", name), 1.2);
    move->assumes = WW_TEXT(self, "`%s` is filled only by the copy on line %u", buffer->name->text,
                            upload->line);
    ww_move_line_before(self, move, self->kernel->whole.first,
                        WW_TEXT(self, "__constant__ %s %s[%d];", ww_tokens_text(self->arena, type),
                                table, (int)size_bytes / (ww_is(type.first, "double") ? 8 : 4)));
    ww_places uses = ww_uses_of(outline, parameter);
    for (size_t i = 0; i < uses.count; i++)
        ww_move_replace(self, move, ww_one(uses.items[i]), table);
    ww_move_replace(self, move, (ww_tokens){upload, upload + 3},
                    WW_TEXT(self, "cudaMemcpyToSymbol(%s", table));
    ww_move_prepend(self, move, arguments.items[3].first, "0, ");
    ww_move_offer(self, move);
}

static void propose(ww_proposer *self) {
    ww_cu_functions reached = ww_functions_reached(self->outline, self->kernel);
    for (size_t i = 0; i < reached.count; i++)
        WW_EACH_TOKEN (at, reached.items[i]->body) {
            const ww_definition *table = ww_definition_of(self->outline, at);
            if (table && !table->scope.first && ww_is(table->name + 1, "["))
                propose_for_global(self, table);
        }
    for (size_t i = 0; i < self->kernel->parameters.count; i++)
        propose_for_parameter(self, self->kernel->parameters.items[i]);
}

const ww_edit ww_edit_constant_memory = {
    .name = "constant-memory",
    .rules = "constant-serialized memory-placement",
    .least_predicted_gain = 1.2,
    .propose_for_kernel = propose,
};

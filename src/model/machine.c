/* Expands each instruction alone, learns who writes and reads each register, and runs the passes
 * that look at neighbours. */
#include "model/listing.h"

#include "base/text.h"

#include <string.h>

static void note_uses(ww_listing *listing, uint32_t at) {
    const ww_record_operands *operands = &listing->code[at].operands;
    for (uint32_t i = 0; i < operands->write_count; i++) {
        listing->values[operands->writes[i].number].writer = at;
        listing->values[operands->writes[i].number].write_count++;
    }
    for (uint32_t i = 0; i < operands->read_count; i++)
        if (operands->reads[i].number)
            WW_PUSH(listing->arena, &listing->values[operands->reads[i].number].readers, at);
    if (operands->guard.number)
        WW_PUSH(listing->arena, &listing->values[operands->guard.number].readers, at);
}

static bool makes_lanes_differ(const ww_listing *listing, uint32_t at) {
    const ww_record_instruction *it = &listing->code[at];
    for (uint32_t i = 0; i < it->operands.read_count; i++)
        if (listing->values[it->operands.reads[i].number].varies)
            return true;
    if (it->symbol && (ww_starts_with(it->symbol, "%tid") || ww_starts_with(it->symbol, "%lane")))
        return true;
    return ww_form_is(&listing->forms[at], "atom elect") ||
           ww_form_has(&listing->forms[at], "local");
}

static void find_varying(ww_listing *listing) {
    bool changed = true;
    for (unsigned sweep = 0; changed; sweep++) {
        changed = false;
        for (uint32_t place = 0; place < listing->count; place++) {
            uint32_t at = ww_swept(listing, sweep, place);
            const ww_record_operands *operands = &listing->code[at].operands;
            if (!operands->write_count || listing->values[operands->writes[0].number].varies ||
                !makes_lanes_differ(listing, at))
                continue;
            changed = true;
            for (uint32_t i = 0; i < operands->write_count; i++)
                listing->values[operands->writes[i].number].varies = true;
        }
    }
}

static void find_constants(ww_listing *listing) {
    for (uint32_t at = 0; at < listing->count; at++) {
        const ww_record_operands *operands = &listing->code[at].operands;
        const ww_form *form = &listing->forms[at];
        if (operands->write_count != 1 || operands->read_count != 1)
            continue;
        uint32_t source = operands->reads[0].number;
        ww_listed_value *value = &listing->values[operands->writes[0].number];
        value->constant = value->write_count == 1 &&
                          (!source || listing->values[source].constant) &&
                          (ww_form_is(form, "mov cvta") || ww_form_has(form, "param"));
    }
}

ww_listing ww_listing_of(ww_arena *arena, const ww_gpu *gpu, const ww_record_kernel *kernel) {
    uint32_t count = ww_record_length(kernel->instructions);
    ww_listing listing = {.arena = arena,
                          .gpu = gpu,
                          .kernel = kernel,
                          .code = kernel->instructions,
                          .count = count,
                          .forms = WW_NEW(arena, ww_form, count + 1),
                          .values = WW_NEW(arena, ww_listed_value, kernel->register_end + 1)};
    for (uint32_t at = 0; at < count; at++) {
        listing.forms[at] = ww_form_of(listing.code[at].spelling);
        note_uses(&listing, at);
    }
    find_varying(&listing);
    find_constants(&listing);
    return listing;
}

static void place_spills(ww_listing *listing) {
    const ww_record_resources *resources = &listing->kernel->resources;
    uint32_t bytes = resources->spill_store_bytes + resources->spill_load_bytes;
    if (!bytes)
        return;
    const float *shares =
        ww_spill_shares(listing->arena, listing->kernel, resources->spills, bytes);
    for (uint32_t at = 0; at < listing->count; at++)
        listing->ops[at].spill_share = shares[at];
}

/* With -G, ptxas copies each result to its variable's register, and waits for it there and then.
 * A thread also waits for its stores before it exits. */
static void leave_unoptimised(ww_listing *listing) {
    for (uint32_t at = 0; at < listing->count; at++) {
        const ww_record_operands *operands = &listing->code[at].operands;
        ww_machine_op *op = &listing->ops[at];
        if (ww_form_is(&listing->forms[at], "ret") &&
            !strcmp(listing->code[at].function, listing->kernel->name)) {
            op->part = WW_PART_FENCE;
            op->latency_cycles = (float)listing->gpu->rates.fence_cycles;
        }
        if (!operands->write_count)
            continue;
        op->count[WW_UNIT_INTEGER] +=
            (float)(operands->write_count * (operands->writes[0].words > 1 ? 2 : 1));
        op->latency_cycles += (float)listing->gpu->rates.alu_cycles;
        op->branches = true;
    }
}

ww_machine_op *ww_machine_ops(ww_arena *arena, const ww_gpu *gpu, const ww_record_kernel *kernel) {
    ww_arena scratch = {0};
    ww_listing listing = ww_listing_of(&scratch, gpu, kernel);
    listing.ops = WW_NEW(arena, ww_machine_op, listing.count + 1);
    for (uint32_t at = 0; at < listing.count; at++) {
        listing.ops[at] = ww_form_op(gpu, &listing.forms[at]);
        listing.ops[at].issued_with = at;
    }
    if (!kernel->debug) {
        ww_fold_instructions(&listing);
        ww_merge_accesses(&listing);
        ww_shape_control(&listing);
    } else {
        leave_unoptimised(&listing);
    }
    place_spills(&listing);
    ww_arena_release(&scratch);
    return listing.ops;
}

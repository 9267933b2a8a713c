/* It shows as loads, four to a result, whose addresses come from floats made into whole numbers,
 * and a subtraction of such a whole number from its float, which gives the weight. One fetch takes
 * the place of the four loads, their addresses, their conversions and the blends. */
#include "rules/memory/interpolation.h"

#include "model/execution_changes.h"
#include "rules/kernel/outline.h"

enum { CORNERS = 4, BLEND_OPERATIONS = 6 /* for each channel: three differences and products */ };

static const double LEAST_GAIN = 1.3;

typedef struct {
    const ww_outline *outline;
    const ww_access_set *loads;
    bool *dropped;
} fetch;

static bool rounds_to_whole(const ww_outline *outline, uint32_t at) {
    const ww_form *form = &outline->listing.forms[at];
    return ww_form_is(form, "cvt") && form->kind == 'f' &&
           (ww_form_has(form, "rmi") || ww_form_has(form, "rzi"));
}

static bool takes_fraction(const ww_outline *outline, uint32_t at) {
    const ww_record_operands *operands = &outline->code[at].operands;
    if (!ww_ran(outline, at) || !ww_opcode_is(outline, at, "sub") ||
        outline->listing.forms[at].kind != 'f')
        return false;
    uint32_t whole = ww_writer_of(outline, operands->reads[1]);
    if (whole < at && ww_opcode_is(outline, whole, "cvt") && !rounds_to_whole(outline, whole))
        whole = ww_writer_of(outline, outline->code[whole].operands.reads[0]);
    return whole < at && rounds_to_whole(outline, whole);
}

/* Marks what converts and blends the loaded values, in the order of the code. */
static void drop_blends(const fetch *fix) {
    const ww_outline *outline = fix->outline;
    bool *carries = WW_NEW(outline->check->arena, bool, outline->kernel->code->register_end);
    double blends = 0;
    for (uint32_t at = 0; at < outline->count; at++) {
        const ww_record_operands *operands = &outline->code[at].operands;
        bool fed = false, is_float = outline->code[at].fp32_flops;
        for (uint32_t i = 0; i < operands->read_count; i++)
            fed |= carries[operands->reads[i].number];
        if (fix->loads->chosen[at])
            blends += (double)BLEND_OPERATIONS * operands->write_count / CORNERS;
        else if (fed && !outline->spaces[at] && (!is_float || blends-- > 0))
            fix->dropped[at] = true;
        else
            continue;
        for (uint32_t i = 0; i < operands->write_count; i++)
            carries[operands->writes[i].number] = fix->loads->chosen[at] || !is_float || blends > 0;
    }
}

static void fetch_instead(ww_workload *workload, const void *context) {
    const fetch *fix = context;
    for (uint32_t at = 0; at < workload->item_count; at++)
        if (fix->dropped[at])
            ww_workload_respell(workload, at, NULL);
    WW_EACH_CHOSEN (access, workload, fix->loads->chosen, WW_RECORD_GLOBAL) {
        ww_workload_respell(workload, access->instruction, "tex.2d.v4.f32.f32");
        ww_workload_lighten(workload, access->instruction, 1.0 / CORNERS);
        workload->items[access->instruction].op.doubled /= CORNERS;
        access->space = WW_RECORD_TEXTURE;
    }
}

static bool is_interpolated(const fetch *fix) {
    const ww_outline *outline = fix->outline;
    bool rounds = false, weighs = false;
    for (uint32_t at = 0; at < outline->count; at++) {
        rounds |= ww_ran(outline, at) && rounds_to_whole(outline, at) && fix->dropped[at];
        weighs |= takes_fraction(outline, at);
    }
    for (size_t i = 0; i < fix->loads->members.count; i++) {
        uint32_t at = fix->loads->members.items[i]->is.instruction;
        if (outline->listing.forms[at].bits > 32)
            return false;
    }
    return rounds && weighs && fix->loads->members.count % CORNERS == 0;
}

bool ww_check_interpolation(ww_check *check, const ww_run_kernel *kernel, const ww_array *array) {
    fetch fix = {ww_outline_of(check, kernel), &array->loads, NULL};
    if (!fix.outline)
        return false;
    fix.dropped = ww_address_work(fix.outline, array->loads.chosen, rounds_to_whole);
    if (!is_interpolated(&fix))
        return false;
    drop_blends(&fix);
    ww_gain gain = ww_gain_of(check, kernel, fetch_instead, &fix);
    if (ww_gain_that_matters(gain) < LEAST_GAIN)
        return false;
    const char *name;
    ww_finding *finding = ww_access_set_finding(check, kernel, fix.loads, "this array", &name);
    finding->cause = "texture";
    finding->message = WW_SAY(check, "%s is interpolated by hand", name);
    finding->label = "a texture unit clamps, loads, converts and blends in one fetch";
    finding->help = WW_SAY(check,
                           "if weights of 8 bits are enough, read %s through a texture object with "
                           "`cudaFilterModeLinear`",
                           name);
    ww_finding_set_gain(finding, gain);
    return true;
}

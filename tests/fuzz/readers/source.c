/* A source file for the tuner. Every kernel is taken to have run, with a finding of every rule, so
 * that each kind of edit proposes what it can. Each move must be possible, and be undone exactly.
 */
#include "base/text.h"
#include "support.h"
#include "tune/edits/edits.h"

enum { MOST_KERNELS = 4, MOST_MOVES = 16 };

static void add_findings(ww_arena *arena, const ww_cu_function *kernel, ww_outcome *outcome) {
    for (size_t i = 0; ww_edit_at(i); i++) {
        const char *rules = ww_edit_at(i)->rules ?: "";
        ww_seen_finding finding = {ww_arena_strndup(arena, rules, strcspn(rules, " ")),
                                   kernel->name->text,
                                   .cause = "",
                                   .message = "`tile` and `t`",
                                   .help = "`tile[32][32 + 2]`, or `__launch_bounds__(256, 4)`",
                                   .gain = 2,
                                   .is_warning = true};
        for (uint32_t line = 0; line < 32; line++)
            WW_PUSH(arena, &finding.lines, kernel->name->line + line);
        WW_PUSH(arena, &outcome->findings, finding);
    }
}

static ww_outcome pretend_run(ww_arena *arena, const ww_cu_outline *outline, size_t choice) {
    static const ww_seen_shape shapes[] = {{{64, 1, 1}, {32, 1, 1}, 900},
                                           {{4, 1, 1}, {256, 1, 1}, 900},
                                           {{9, 9, 1}, {8, 8, 1}, 900},
                                           {{2, 2, 1}, {32, 32, 1}, 900},
                                           {{999, 1, 1}, {1, 1, 1}, 900}};
    ww_outcome outcome = {.is_measured = choice % 2};
    for (size_t i = 0; i < outline->functions.count && outcome.kernels.count < MOST_KERNELS; i++) {
        const ww_cu_function *function = outline->functions.items[i];
        if (!function->is_kernel || !function->is_defined)
            continue;
        ww_seen_kernel *kernel = WW_NEW(arena, ww_seen_kernel, 1);
        *kernel = (ww_seen_kernel){function->name->text, .ns = 1000, .registers = 70};
        for (size_t k = 0; k < WW_COUNT_OF(shapes); k++)
            WW_PUSH(arena, &kernel->shapes, shapes[(choice + k) % WW_COUNT_OF(shapes)]);
        WW_PUSH(arena, &outcome.kernels, kernel);
        if (choice % 3)
            add_findings(arena, function, &outcome);
    }
    return outcome;
}

static ww_space whole_space(ww_arena *arena, ww_version version) {
    static ww_gpu gpu;
    ww_error err;
    if (!gpu.sm_count)
        ww_gpu_load("h100", &gpu, &err);
    ww_space space = {.kinds = UINT32_MAX, .gpu = gpu};
    ww_knob knob = {.name = "N"};
    WW_PUSH(arena, &knob.values, "16");
    WW_PUSH(arena, &space.knobs, knob);
    space.knobs.count = ww_knobs_check(arena, &space, version, &err);
    return space;
}

static void make_and_undo(ww_arena *arena, ww_version version, ww_splices splices) {
    const ww_cu_file *file = version.items[0];
    ww_splices inverses = {0};
    for (size_t i = 0; i < splices.count; i++) {
        assert(splices.items[i].length <= file->size_bytes - splices.items[i].offset);
        WW_PUSH(arena, &inverses, ww_splice_inverse(arena, version, splices.items[i], splices));
    }
    ww_version undone =
        ww_version_splice(arena, ww_version_splice(arena, version, splices), inverses);
    assert(strlen(file->bytes) < file->size_bytes || !ww_versions_differ_in(version, undone, 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ww_arena arena = {0};
    ww_cu_file file = {"/app.cu", "app.cu", .size_bytes = size,
                       .bytes = ww_arena_strndup(&arena, (const char *)data, size)};
    if (ww_cu_scan(&arena, &file)) {
        ww_version version = {0};
        WW_PUSH(&arena, &version, &file);
        ww_outcome outcome = pretend_run(&arena, ww_cu_outline_of(&arena, version), size);
        ww_space space = whole_space(&arena, version);
        ww_moves moves = ww_space_moves(&arena, &space, version, &outcome);
        for (size_t i = 0; i < moves.count; i += 1 + moves.count / MOST_MOVES)
            make_and_undo(&arena, version, moves.items[i]->splices);
    }
    ww_arena_release(&arena);
    return 0;
}

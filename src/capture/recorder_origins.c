/* Where host calls come from.
 *
 * Unwinding a stack takes microseconds, too long for a million small launches. So each unwinding
 * also notes the words of the stack that held the return addresses. A later call at the same depth
 * has the same stack if those words still hold them. They are compared from the innermost outwards:
 * each match shows that the next frame is the one that was there before, and safe to read. Stacks
 * that begin alike share those steps, so that their number does not slow the search. */
#include "capture/recorder_state.h"

#include <link.h>
#include <string.h>
#include <unwind.h>

enum { MAX_FRAMES = 32, MAX_STEPS = 1 << 18, MAX_ORIGINS = 65536 };

typedef struct {
    uint32_t frame_count;
    bool comparable; /* every return address was found on the stack */
    const uintptr_t *bottom;
    struct {
        const uintptr_t *word;
        uintptr_t return_address;
    } frames[MAX_FRAMES];
} known_stack;

/* A word of the stack to look at. The recorder maps a step and what its word holds to the next. */
typedef struct step {
    const uintptr_t *word; /* NULL at the end of a stack */
    struct step *other;    /* to try instead, where a frame varies in size */
    uintptr_t last_held;
    struct step *last_next;
    uint32_t origin;
} step;

/* The unwinder gives a frame's stack pointer at its call; the callee saved the way back below. */
__attribute__((no_sanitize("address", "thread"))) static _Unwind_Reason_Code
note_frame(struct _Unwind_Context *context, void *argument) {
    known_stack *stack = argument;
    int interrupted = 0; /* then this is the address of the instruction itself */
    uintptr_t return_address = _Unwind_GetIPInfo(context, &interrupted);
    return_address += interrupted != 0;
    const uintptr_t *top = (const uintptr_t *)_Unwind_GetCFA(context), *word = top - 1;
    if (!return_address)
        return _URC_END_OF_STACK;
    if (top <= stack->bottom)
        return _URC_NO_REASON;
    for (int tries = 0; word > stack->bottom && *word != return_address && tries < 512; tries++)
        word--;
    stack->comparable &= *word == return_address;
    stack->frames[stack->frame_count].word = word;
    stack->frames[stack->frame_count].return_address = return_address;
    stack->bottom = top;
    return ++stack->frame_count == MAX_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* The first step of a stack follows no step, and its depth. */
static step *step_after(const ww_recorder *recorder, const step *from, uintptr_t held) {
    uintptr_t key[] = {(uintptr_t)from, held};
    return ww_map_get(&recorder->stacks, key, sizeof key);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_FRAMES bounds it
__attribute__((no_sanitize("address", "thread"))) static const step *
find_end(const ww_recorder *recorder, step *at) {
    while (at && at->word) {
        uintptr_t held = *at->word;
        if (held != at->last_held || !at->last_next) {
            at->last_held = held;
            at->last_next = step_after(recorder, at, held);
        }
        const step *end = at->other ? find_end(recorder, at->last_next) : NULL;
        if (end)
            return end;
        at = at->other ?: at->last_next;
    }
    return at;
}

typedef struct {
    uintptr_t call;
    ww_record_frame *frame;
} module_search;

/* dladdr would go through all the module's symbols too. */
static int search_module(struct dl_phdr_info *module, size_t size_bytes, void *context) {
    const module_search *search = context;
    uintptr_t address = search->call - module->dlpi_addr;
    (void)size_bytes;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz) {
            *search->frame = (ww_record_frame){module->dlpi_name, address};
            return 1;
        }
    }
    return 0;
}

/* Takes the loader's lock, so the recorder's must not be held. The program's module is "". */
static uint32_t find_modules(const known_stack *stack, ww_record_frame *frames) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < stack->frame_count; i++) {
        module_search search = {stack->frames[i].return_address - 1, &frames[count]};
        count += dl_iterate_phdr(search_module, &search);
    }
    return count;
}

static uint32_t origin_of(ww_recorder *recorder, ww_record_frame *frames, uint32_t count) {
    const char *program = ww_record_writer_process(recorder->writer)->program;
    for (uint32_t i = 0; i < count; i++) {
        const char *module = *frames[i].module || !program ? frames[i].module : program;
        frames[i].module = ww_record_string(recorder->writer, module);
    }
    const uint32_t *known = ww_map_get(&recorder->origin_numbers, frames, count * sizeof *frames);
    if (known || !count || recorder->origins.count == MAX_ORIGINS)
        return known ? *known : 0;
    WW_PUSH(&recorder->arena, &recorder->origins,
            ww_record_append(recorder->writer, WW_ENTRY_FRAME, frames, count));
    uint32_t origin = (uint32_t)recorder->origins.count;
    ww_map_put(&recorder->arena, &recorder->origin_numbers, frames, count * sizeof *frames,
               ww_arena_copy(&recorder->arena, &origin, sizeof origin));
    return origin;
}

static step *add_step(ww_recorder *recorder, const step *from, uintptr_t held,
                      const uintptr_t *word) {
    step *first = step_after(recorder, from, held);
    for (step *known = first; known; known = known->other)
        if (known->word == word)
            return known;
    step *added = WW_NEW(&recorder->arena, step, 1);
    uintptr_t key[] = {(uintptr_t)from, held};
    added->word = word;
    recorder->stack_step_count++;
    if (first) {
        added->other = first->other;
        first->other = added;
    } else {
        ww_map_put(&recorder->arena, &recorder->stacks, key, sizeof key, added);
    }
    return added;
}

static void remember(ww_recorder *recorder, const void *depth, const known_stack *stack,
                     uint32_t origin) {
    if (!stack->comparable || recorder->stack_step_count >= MAX_STEPS)
        return;
    const step *at = NULL;
    uintptr_t held = (uintptr_t)depth;
    for (uint32_t i = 0; i < stack->frame_count; i++) {
        at = add_step(recorder, at, held, stack->frames[i].word);
        held = stack->frames[i].return_address;
    }
    add_step(recorder, at, held, NULL)->origin = origin;
}

static uint32_t unwind(const void *depth) {
    known_stack stack = {.comparable = true, .bottom = depth};
    _Unwind_Backtrace(note_frame, &stack);
    ww_record_frame frames[MAX_FRAMES];
    uint32_t count = find_modules(&stack, frames);

    ww_recorder *recorder = ww_recorder_lock();
    if (!recorder)
        return 0;
    uint32_t origin = origin_of(recorder, frames, count);
    remember(recorder, depth, &stack, origin);
    ww_recorder_unlock();
    return origin;
}

__attribute__((noinline)) uint32_t ww_recorder_origin(void) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return 0;
    const void *depth = __builtin_frame_address(0);
    const step *end = find_end(recorder, step_after(recorder, NULL, (uintptr_t)depth));
    ww_recorder_unlock();
    return end ? end->origin : unwind(depth);
}

const ww_record_frame *ww_recorder_frames_of(const ww_recorder *recorder, uint32_t origin) {
    return origin && origin <= recorder->origins.count ? recorder->origins.items[origin - 1] : NULL;
}

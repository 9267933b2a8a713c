/* Host calls and where they came from.
 *
 * Unwinding a stack takes microseconds, too long for a million small launches. So each unwinding
 * also notes the words of the stack that held the return addresses. A later call at the same depth
 * has the same stack if those words still hold them. They are compared from the innermost outwards:
 * each match shows that the next frame is the one that was there before, and safe to read. */
#include "capture/recorder_state.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unwind.h>

enum { MAX_FRAMES = 32, MAX_STACKS = 16384, MAX_ORIGINS = 65536 };

typedef struct known_stack {
    struct known_stack *next; /* at the same depth */
    uint32_t origin, frame_count;
    bool comparable; /* every return address was found on the stack */
    const uintptr_t *bottom;
    struct {
        const uintptr_t *word;
        uintptr_t return_address;
    } frames[MAX_FRAMES];
} known_stack;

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

__attribute__((no_sanitize("address", "thread"))) static bool is_present(const known_stack *stack) {
    for (uint32_t i = 0; i < stack->frame_count; i++)
        if (*stack->frames[i].word != stack->frames[i].return_address)
            return false;
    return true;
}

static const known_stack *find_present(const ww_recorder *recorder, const void *depth) {
    const known_stack *stack = ww_map_get(&recorder->stacks, (const void *)&depth, sizeof depth);
    while (stack && !is_present(stack))
        stack = stack->next;
    return stack;
}

/* Takes the loader's lock, so the recorder's must not be held. The program's module is "". */
static uint32_t find_modules(const known_stack *stack, ww_record_frame *frames) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < stack->frame_count; i++) {
        uintptr_t call = stack->frames[i].return_address - 1;
        Dl_info symbol;
        struct link_map *module = NULL;
        if (dladdr1((void *)call, &symbol, (void **)&module, RTLD_DL_LINKMAP) && module)
            frames[count++] = (ww_record_frame){module->l_name, call - module->l_addr};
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

static void remember(ww_recorder *recorder, const void *depth, known_stack *stack) {
    if (!stack->comparable || recorder->stack_count == MAX_STACKS)
        return;
    recorder->stack_count++;
    stack->next = ww_map_get(&recorder->stacks, (const void *)&depth, sizeof depth);
    ww_map_put(&recorder->arena, &recorder->stacks, (const void *)&depth, sizeof depth,
               ww_arena_copy(&recorder->arena, stack, sizeof *stack));
}

static uint32_t unwind(const void *depth) {
    known_stack stack = {.comparable = true, .bottom = depth};
    _Unwind_Backtrace(note_frame, &stack);
    ww_record_frame frames[MAX_FRAMES];
    uint32_t count = find_modules(&stack, frames);

    ww_recorder *recorder = ww_recorder_lock();
    if (!recorder)
        return 0;
    stack.origin = origin_of(recorder, frames, count);
    remember(recorder, depth, &stack);
    ww_recorder_unlock();
    return stack.origin;
}

__attribute__((noinline)) uint32_t ww_recorder_origin(void) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return 0;
    const void *depth = __builtin_frame_address(0);
    const known_stack *stack = find_present(recorder, depth);
    ww_recorder_unlock();
    return stack ? stack->origin : unwind(depth);
}

const ww_record_frame *ww_recorder_frames_of(const ww_recorder *recorder, uint32_t origin) {
    return origin && origin <= recorder->origins.count ? recorder->origins.items[origin - 1] : NULL;
}

static ww_record_call *call_of(ww_recorder *recorder, uint32_t origin, const char *function,
                               const char *error) {
    ww_record_call key = {.function = function,
                          .error = ww_record_string(recorder->writer, error),
                          .origin = ww_recorder_frames_of(recorder, origin)};
    ww_record_call *call = ww_map_get(&recorder->calls, &key, sizeof key);
    if (!call) {
        ww_record_call first = key;
        first.function = ww_record_string(recorder->writer, function);
        call = ww_record_append(recorder->writer, WW_ENTRY_CALL, &first, 1);
        ww_map_put(&recorder->arena, &recorder->calls, &key, sizeof key, call);
    }
    return call;
}

void ww_recorder_call(uint32_t origin, const char *function, uint64_t bytes, const char *error) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return;
    ww_record_call *call = call_of(recorder, origin, function, error);
    call->count++;
    call->bytes += bytes;
    ww_recorder_unlock();
}

static uint32_t thread_number(ww_recorder *recorder) {
    static _Thread_local uint32_t number; /* from 1 */
    if (!number)
        number = ++recorder->thread_count;
    return number - 1;
}

static ww_record_activity outside_activity;
static ww_record_step outside_step = {.activity = &outside_activity};

bool ww_recorder_step_is_outside(const ww_record_step *step) {
    return step == &outside_step;
}

ww_record_step *ww_recorder_step(uint32_t origin, ww_record_activity activity,
                                 const ww_record_step *amounts) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return NULL;
    if (!ww_recorder_is_inside(recorder)) {
        recorder->window.has_gap |= activity.kind <= WW_DOES_GRAPH;
        ww_recorder_unlock();
        return &outside_step;
    }
    activity.flags |= recorder->window.has_gap ? WW_AFTER_GAP : 0;
    recorder->window.has_gap = false;
    recorder->log.writer = recorder->writer;
    recorder->log.arena = &recorder->arena;
    activity.origin = ww_recorder_frames_of(recorder, origin);
    activity.range = ww_recorder_range_of(recorder, ww_recorder_present_range(recorder));
    activity.thread = thread_number(recorder);
    ww_record_step *step = ww_log_add(&recorder->log, activity, amounts);
    ww_recorder_unlock();
    return step;
}

bool ww_recorder_repeat(uint32_t origin, const char *function, ww_repeatable *last, double host_ns,
                        double call_ns) {
    ww_recorder *recorder = last->step ? ww_recorder_lock() : NULL;
    if (!recorder)
        return false;
    const ww_record_activity *is = last->step->activity;
    bool repeats =
        is->origin == ww_recorder_frames_of(recorder, origin) &&
        is->range == ww_recorder_range_of(recorder, ww_recorder_present_range(recorder)) &&
        ww_recorder_is_inside(recorder) && !recorder->window.has_gap &&
        ww_log_repeat(&recorder->log, last->step, host_ns, call_ns);
    if (repeats) {
        last->call = last->call ?: call_of(recorder, origin, function, NULL);
        last->call->count++;
    }
    ww_recorder_unlock();
    return repeats;
}

const ww_record_touch *ww_recorder_touches(const ww_record_touch *touches, size_t count) {
    ww_recorder *recorder = ww_recorder_lock();
    if (!recorder)
        return NULL;
    /* No entry is empty, so touching nothing is one touch of no bytes. */
    ww_record_touch *copy = WW_NEW(&recorder->arena, ww_record_touch, count + 1);
    for (size_t i = 0; i < count; i++) {
        copy[i] = touches[i];
        copy[i].origin = ww_recorder_frames_of(recorder, (uintptr_t)touches[i].origin);
    }
    copy = ww_record_append(recorder->writer, WW_ENTRY_TOUCH, copy, count ? count : 1);
    ww_recorder_unlock();
    return copy;
}

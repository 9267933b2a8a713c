/* Which bytes each task reads and writes. A kernel's come from the log; a plain copy's or fill's
 * follow from its addresses. What a library, a host function or a texture fetch uses is not known.
 */
#include "rules/host/host.h"

#include "base/text.h"

static bool uses_textures(ww_arena *arena, ww_map *known, const ww_record_kernel *kernel) {

    bool *uses = ww_map_get(known, (const void *)&kernel, sizeof(void *));
    if (uses)
        return *uses;
    ww_map_put(arena, known, (const void *)&kernel, sizeof(void *), uses = WW_NEW(arena, bool, 1));
    for (uint32_t i = 0; i < ww_record_length(kernel->instructions); i++)
        if (WW_STARTS_WITH_ANY(kernel->instructions[i].spelling, "tex.", "tld4.", "suld.", "sust.",
                               "sured."))
            *uses = true;
    return *uses;
}

static ww_uses plain_uses(ww_arena *arena, const ww_task *task) {
    uint64_t to = task->step->to, from = task->step->from, bytes = (uint64_t)task->bytes;
    ww_record_touch *touches = WW_NEW(arena, ww_record_touch, 2);
    touches[0] = (ww_record_touch){to, to + bytes, .writes = 1, .whole = 1, .memory = task->is.to};
    touches[1] =
        (ww_record_touch){from, from + bytes, .reads = 1, .whole = 1, .memory = task->is.from};
    return (ww_uses){touches, touches + (task->is.kind == WW_DOES_COPY ? 2 : 1), to != 0};
}

ww_uses *ww_uses_of_tasks(ww_arena *arena, const ww_tasks *tasks) {
    ww_uses *uses = WW_NEW(arena, ww_uses, tasks->count);
    ww_map kernels = {0};
    for (size_t i = 0; i < tasks->count; i++) {
        const ww_task *task = &tasks->items[i];
        const ww_record_touch *touches = task->step->touches;
        const ww_record_shape *shape = task->step->shape;
        if (touches)
            uses[i] = (ww_uses){touches, touches + ww_record_length(touches),
                                !shape || !uses_textures(arena, &kernels, shape->kernel)};
        else if (task->is.kind == WW_DOES_COPY || task->is.kind == WW_DOES_FILL)
            uses[i] = plain_uses(arena, task);
        else
            uses[i].known = !ww_computes(task) && task->is.kind != WW_DOES_HOST_FUNCTION &&
                            !(task->is.kind == WW_DOES_GRAPH && task->gpu_ns);
        uses[i].known &= !(task->is.flags & WW_AFTER_GAP);
    }
    return uses;
}

static bool may_use(const ww_uses *uses, uint64_t first, uint64_t end, bool writes) {
    for (const ww_record_touch *touch = uses->first; touch != uses->end; touch++)
        if ((writes ? touch->writes : touch->reads) && ww_touch_overlaps(touch, first, end))
            return true;
    return !uses->known;
}

bool ww_may_read(const ww_host *host, size_t task, uint64_t first, uint64_t end) {
    return may_use(&host->uses[task], first, end, false);
}

bool ww_may_write(const ww_host *host, size_t task, uint64_t first, uint64_t end) {
    return may_use(&host->uses[task], first, end, true);
}

bool ww_may_conflict(const ww_host *host, size_t task, size_t other) {
    const ww_uses *uses = &host->uses[task];
    for (const ww_record_touch *touch = uses->first; touch != uses->end; touch++)
        if (ww_may_write(host, other, touch->first, touch->end) ||
            (touch->writes && ww_may_read(host, other, touch->first, touch->end)))
            return true;
    return !uses->known || !host->uses[other].known;
}

/* The driver has finished with pageable memory when the call returns. */
bool ww_may_meet_host(const ww_host *host, size_t task) {
    const ww_uses *uses = &host->uses[task];
    if (ww_task_blocks(&host->tasks[task]))
        return false;
    for (const ww_record_touch *touch = uses->first; touch != uses->end; touch++)
        if (touch->memory == WW_MEMORY_PINNED || touch->memory == WW_MEMORY_MANAGED)
            return true;
    return host->tasks[task].is.kind == WW_DOES_HOST_FUNCTION;
}

const ww_task *ww_allocation_of(const ww_host *host, size_t task, uint64_t address) {
    while (task--) {
        const ww_task *each = &host->tasks[task];
        if (each->is.kind == WW_DOES_ALLOCATE && each->step->to <= address &&
            (double)(address - each->step->to) < each->bytes)
            return each;
    }
    return NULL;
}

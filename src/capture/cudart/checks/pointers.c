/* What a bad pointer points to: one that is freed wrongly, and one that the host follows into
 * device memory. Such addresses fault on the host, so the second is seen as a signal. */
#include "capture/cudart/checks/checks.h"
#include "capture/interrupt.h"
#include "capture/mappings.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { NULL_PAGE_BYTES = 1 << 16, NEARBY_BYTES = 1 << 28, FREE_PROLOGUE_BYTES = 128 };

ww_pointee ww_pointee_of(const void *pointer) {
    uint64_t address = (uintptr_t)pointer;
    ww_pointee found = {.kind = address < NULL_PAGE_BYTES ? WW_POINTS_AT_NULL : WW_POINTS_NOWHERE};
    bool freed, reserved = ww_memory_is_reserved(ww_runtime.memory, address);
    if (ww_memory_nearest(ww_runtime.memory, address, &found.region, &freed)) {
        uint64_t offset = address - found.region.address;
        freed |= found.region.freed_origin != 0;
        if (offset < found.region.size_bytes && (reserved || !freed))
            found.kind = freed ? WW_POINTS_INTO_FREED : WW_POINTS_INTO_REGION;
        else if (reserved && offset + NEARBY_BYTES < found.region.size_bytes + 2ULL * NEARBY_BYTES)
            found.kind = WW_POINTS_NEAR_REGION;
    }
    if (found.kind == WW_POINTS_NOWHERE && !reserved &&
        (found.host_kind = ww_mapping_at(address).kind))
        found.kind = WW_POINTS_INTO_HOST;
    return found;
}

const char *ww_say_region(const ww_region *region, ww_error *text) {
    ww_error_set(text, "a %s of %" PRIu64 " bytes", ww_region_kind_name(region->kind),
                 region->size_bytes);
    return text->message;
}

static const char *how_to_free(const ww_region *region) {
    switch (region->kind) {
    case WW_REGION_DEVICE:
    case WW_REGION_MANAGED:
        return "`cudaFree` releases";
    case WW_REGION_PINNED:
        return "`cudaFreeHost` releases";
    case WW_REGION_REGISTERED:
        return "`cudaHostUnregister` releases";
    case WW_REGION_HEAP:
        return "only a kernel can free";
    default:
        return "is never freed";
    }
}

static void blame_free_within(const char *function, const ww_region *region, const void *pointer) {
    ww_error text;
    int64_t offset = (int64_t)((uintptr_t)pointer - region->address);
    if (offset)
        WW_BLAME(WW_MISTAKE_INTERIOR_FREE, region,
                 "`%s` is given a pointer %" PRId64 " bytes from the start of %s", function, offset,
                 ww_say_region(region, &text));
    else
        WW_BLAME(WW_MISTAKE_WRONG_FREE, region, "`%s` is given %s, which %s", function,
                 ww_say_region(region, &text), how_to_free(region));
}

cudaError_t ww_refuse_free(const void *pointer) {
    if (!ww_checks_host())
        return cudaErrorInvalidValue;
    const char *function = ww_call_current()->function;
    ww_pointee at = ww_pointee_of(pointer);
    ww_error text;
    if (at.kind == WW_POINTS_INTO_FREED)
        WW_BLAME(WW_MISTAKE_DOUBLE_FREE, &at.region, "`%s` is given %s that is already freed",
                 function, ww_say_region(&at.region, &text));
    else if (at.kind == WW_POINTS_INTO_REGION || at.kind == WW_POINTS_NEAR_REGION)
        blame_free_within(function, &at.region, pointer);
    else
        WW_BLAME(WW_MISTAKE_FOREIGN_FREE, NULL, "`%s` is given a pointer into %s", function,
                 at.host_kind ? at.host_kind : "no allocation");
    return cudaErrorInvalidValue;
}

/* The C library's free begins by reading the word before its argument. */
static bool is_in_free(const ucontext_t *context) {
#ifdef __x86_64__
    uintptr_t instruction = context->uc_mcontext.gregs[REG_RIP];
#else
    uintptr_t instruction = context->uc_mcontext.pc;
#endif
    return instruction - (uintptr_t)free < FREE_PROLOGUE_BYTES;
}

static void blame_host_access(const void *address, const ucontext_t *context) {
    ww_pointee at = ww_pointee_of(address);
    bool on_device = ww_memory_is_device_range(ww_runtime.memory, (uintptr_t)address);
    if (at.kind == WW_POINTS_NOWHERE)
        return;
    const ww_call *call = ww_call_current();
    ww_mistake mistake = {.origin = call ? call->origin : ww_recorder_origin(),
                          .region = &at.region};
    ww_error text;
    const char *region = ww_say_region(&at.region, &text);
    if (is_in_free(context)) {
        mistake.kind = WW_MISTAKE_WRONG_FREE;
        ww_recorder_mistake(&mistake, "`free` or `delete` is given %s, which %s", region,
                            how_to_free(&at.region));
    } else if (on_device) {
        mistake.kind = WW_MISTAKE_DEVICE_POINTER_ON_HOST;
        ww_recorder_mistake(&mistake, "host code follows a pointer into %s", region);
    } else if (at.kind == WW_POINTS_INTO_FREED) {
        mistake.kind = WW_MISTAKE_FREED_ON_HOST;
        ww_recorder_mistake(&mistake, "host code uses %s that has been freed", region);
    } else {
        mistake.kind = WW_MISTAKE_HOST_OUT_OF_BOUNDS;
        ww_recorder_mistake(&mistake, "host code reaches outside %s", region);
    }
}

/* Unless we closed the page, the process then dies as it would have. A handler that the program
 * installs later replaces this one. Locks and the heap are safe to use, since no code that holds
 * them follows such a pointer. */
static void on_fault(int number, siginfo_t *info, void *context) {
    if (info->si_code > 0 && ww_explain_early_use((uintptr_t)info->si_addr))
        return;
    (void)signal(number, SIG_DFL);
    if (info->si_code > 0 && ww_memory_is_reserved(ww_runtime.memory, (uintptr_t)info->si_addr))
        blame_host_access(info->si_addr, context);
    ww_interrupt_wind_up();
    if (info->si_code <= 0)
        (void)raise(number);
}

void ww_watch_host_accesses(void) {
    struct sigaction present, ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    if (ww_checks_host() && sigaction(SIGSEGV, NULL, &present) == 0 &&
        present.sa_handler == SIG_DFL)
        sigaction(SIGSEGV, &ours, NULL);
}

bool ww_handles_faults(void) {
    struct sigaction present;
    return sigaction(SIGSEGV, NULL, &present) == 0 && present.sa_sigaction == on_fault;
}

/* The checks on the host's side of a program. They only watch: what a call does and returns is the
 * same with and without them, and under `warpwise exec` they do nothing. Each function needs a call
 * in progress and the runtime's lock, unless its comment says otherwise. */
#pragma once

#include "analysis/footprint.h"
#include "base/bits.h"
#include "capture/cudart/work.h"

static inline bool ww_checks_host(void) {
    return ww_runtime.settings.record_folder && !ww_runtime.settings.no_analysis;
}

/* Records a mistake of the present call, whose failure then needs no other explanation. */
#define WW_BLAME(mistake_kind, buffer, ...)                                                        \
    (ww_call_current()->explained = true,                                                          \
     ww_recorder_mistake(&(ww_mistake){.kind = (mistake_kind),                                     \
                                       .origin = ww_call_current()->origin,                        \
                                       .region = (buffer)},                                        \
                         __VA_ARGS__))

/* pointers.c */

typedef enum {
    WW_POINTS_NOWHERE,
    WW_POINTS_AT_NULL,
    WW_POINTS_INTO_REGION,
    WW_POINTS_NEAR_REGION,
    WW_POINTS_INTO_FREED,
    WW_POINTS_INTO_HOST
} ww_pointer_kind;

typedef struct {
    ww_pointer_kind kind;
    ww_region region;      /* a copy, for the three kinds that have one */
    const char *host_kind; /* "the host's stack" */
} ww_pointee;

/* Slow; needs no lock. */
ww_pointee ww_pointee_of(const void *pointer);
/* "a device allocation of 400 bytes", in `text`. */
const char *ww_say_region(const ww_region *region, ww_error *text);
/* Explains a free that is about to fail. Returns cudaErrorInvalidValue. */
cudaError_t ww_refuse_free(const void *pointer);
/* Has a crash at a device address explained, unless the program handles SIGSEGV itself. */
void ww_watch_host_accesses(void);
/* Whether that handler is still in place. */
bool ww_handles_faults(void);

/* statuses.c and call_site.c. None of these needs the lock. */

/* For every outermost call that failed. */
void ww_watch_failure(const ww_call *call, int status);
/* The program has asked for the calling thread's last error. */
void ww_errors_were_read(void);

typedef enum {
    WW_STATUS_UNREADABLE, /* this processor's machine code is not known */
    WW_STATUS_MAY_BE_USED,
    WW_STATUS_DROPPED,
    WW_STATUS_DROPPED_THEN_BRANCHES /* so the program may be testing the call's other results */
} ww_status_fate;

/* What the program's code does with the value that the present call will return. */
ww_status_fate ww_fate_of_status(void);

/* copies.c and host_sizes.c */

/* These take the status of the runtime's own check, and return it. */
cudaError_t ww_watch_copy(const ww_copy *copy, cudaError_t status);
cudaError_t ww_watch_fill(const ww_fill *fill, cudaError_t status);
/* Both return the status to fail with. */
cudaError_t ww_refuse_symbol_range(const ww_region *region, size_t offset, size_t size_bytes);
cudaError_t ww_refuse_symbol_direction(void);

/* The bytes from a pointer into the program's own memory to the end of its malloc block or static
 * variable, a block's padding included; 0 when that is not certain. It is sought in earnest only at
 * a call site's first copy, or where there is reason to think it less than `needed_bytes`. */
uint64_t ww_host_room(const void *pointer, uint64_t needed_bytes);

/* leaks.c */

void ww_life_begin(ww_life *life);
void ww_life_use(ww_life *life);
/* Notes the allocations that a launch's parameters point into. Returns their kinds, as bits. */
unsigned ww_watch_parameters(const ww_work *work);
void ww_forgive_leaks(void);
/* At exit, outside any call. */
void ww_report_leaks_last(void);

/* stream_order.c */

/* What is issued to the queue from now on, or what the host does, follows these. */
void ww_follow_default_streams(ww_queue *queue);
void ww_queue_follows(ww_queue *queue, const ww_clock *clock);
void ww_host_follows(const ww_clock *clock);
void ww_host_follows_queue(ww_queue *queue);
void ww_host_follows_device(const ww_device *device);
bool ww_host_has_waited(uint32_t lane, uint32_t tick);
/* All that what is issued to the queue now would follow. */
ww_clock ww_clock_of(const ww_queue *queue);
void ww_watch_new_queue(ww_queue *queue, bool legacy);
/* Returns a ticket for the launch, or 0 when its footprint is not needed. */
uint32_t ww_watch_work(ww_queue *queue, const ww_work *work);

/* Has the nodes of one launch of a graph follow only what they depend on. */
typedef struct {
    ww_clock start, end, *nodes;
    unsigned lane;
} ww_graph_watch;

struct ww_node;
void ww_watch_graph(ww_graph_watch *watch, ww_queue *queue, const ww_graph *graph);
void ww_watch_node_begin(ww_graph_watch *watch, ww_queue *queue, const struct ww_node *node);
void ww_watch_node_end(ww_graph_watch *watch, ww_queue *queue, const struct ww_node *node);
void ww_watch_graph_end(ww_graph_watch *watch, ww_queue *queue);

/* stream_races.c */

/* `queue` holds the work's own clock. Returns the ticket. */
uint32_t ww_log_work(const ww_queue *queue, const ww_clock *host, const ww_work *work);
/* For the engine's hook, without the lock. It takes the footprint, which may be empty. */
void ww_log_launch_end(const ww_launch *launch, ww_footprint *footprint);

/* pinned_sources.c */

void ww_watch_pinned(const ww_queue *queue, const ww_work *work);
/* Looks again at the sources of the copies that the host is about to wait for. */
void ww_check_pinned_sources(const ww_clock *host);

/* early_uses.c */

bool ww_wants_result(const ww_work *work, bool has_managed_parameter);
void ww_watch_result(const ww_queue *queue, const ww_work *work, uint32_t ticket);
/* As an outermost call begins and ends. The second lets go of the lock for a while. */
void ww_open_results(void);
void ww_close_results(void);
/* For the engine's hook, without the lock. */
void ww_note_result(uint32_t ticket, const ww_footprint *footprint);
/* For the fault handler. True when the access can now be made. */
bool ww_explain_early_use(uint64_t address);

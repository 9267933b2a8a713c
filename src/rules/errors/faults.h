/* What the rules about failed launches share. */
#pragma once

#include "rules/kernel/access.h"

/* Fills in the message, label and help. `array` is "`name`", or NULL when it has none. */
typedef void ww_fault_describer(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                                const char *array);

/* One finding for each line with faults of this cause, or for the lines that share a mistake. */
void ww_report_faults(ww_check *check, const ww_run_kernel *kernel, ww_record_cause cause,
                      ww_fault_describer *describe);
/* One finding, in the engine's words, for each failure of this cause that no fault explains. */
void ww_report_failures(ww_check *check, const ww_run_kernel *kernel, ww_record_cause cause,
                        const char *help);

bool ww_has_fault(const ww_run_kernel *kernel, ww_record_cause cause);

typedef WW_VEC(const ww_record_fault *) ww_faults;
typedef bool ww_fault_link(const ww_run_kernel *kernel, const ww_record_fault *a,
                           const ww_record_fault *b);
/* Takes the kernel's fault at `first`, and the later ones that a chain of links leads to. */
ww_faults ww_faults_gather(ww_check *check, const ww_run_kernel *kernel, size_t first, bool *taken,
                           ww_fault_link *are_linked);

/* For describers */

/* "`out`, a device allocation of 400 bytes" */
const char *ww_say_buffer(ww_check *check, const ww_record_fault *fault, const char *array);
/* "thread (1,0,0) of block (0,0,0)" */
const char *ww_say_thread(ww_check *check, ww_record_extent thread, ww_record_extent block);
/* Relates the line that allocated or declared the fault's buffer. */
void ww_relate_buffer(ww_check *check, ww_finding *finding, const ww_record_fault *fault);
/* Relates the line of the fault's other side, if it has one. */
void ww_relate_other(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                     const char *label);
/* Relates the callers of `place` and the launch; or moves the finding to the launch, when none of
 * the user's lines is around `place`. */
void ww_relate_launch(ww_check *check, ww_finding *finding, const ww_record_place *place,
                      const ww_record_frame *origin);

/* Makes sure that no process and no scratch folder outlasts the command, however it ends. */
#pragma once

#include "base/error.h"

/* Returns in a new process, which is to do the command's work; its exit status becomes the
 * command's. A signal that asks to stop ends that process at once, unless it holds them, and it
 * need not tidy up. With `spares_servers`, what it leaves running when it exits is left alone. */
bool ww_keeper_start(bool spares_servers, ww_error *err);

/* What is said if it is ended so. The default is "interrupted". */
void ww_keeper_if_interrupted(const char *message);

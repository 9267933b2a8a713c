/* How atomics queue: within a request, and over the launch at its busiest addresses and lines. */
#pragma once

#include "analysis/cache/replay.h"

void ww_queues_count(ww_replayed_block *replay, ww_replayed_access *stream, ww_owner owner,
                     const ww_line_request *request);

/* A lock between processes, on an open file, which many may share or one may have alone. Those who
 * wait to have it alone go first. It belongs to the open file, and so passes to children. */
#pragma once

/* Each gives up whatever was held, and waits. */
void ww_turn_share(int descriptor);
void ww_turn_take(int descriptor);

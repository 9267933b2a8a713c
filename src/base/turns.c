/* One byte is the lock itself. Whoever waits to have it alone shares a second, which those who
 * want to share the first must have to themselves for a moment. */
#include "base/turns.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PRIZE, GATE };

static void set(int descriptor, int byte, short type) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    TEMP_FAILURE_RETRY(fcntl(descriptor, F_OFD_SETLKW, &range));
}

void ww_turn_share(int descriptor) {
    set(descriptor, PRIZE, F_UNLCK);
    set(descriptor, GATE, F_WRLCK);
    set(descriptor, GATE, F_UNLCK);
    set(descriptor, PRIZE, F_RDLCK);
}

void ww_turn_take(int descriptor) {
    set(descriptor, GATE, F_RDLCK);
    set(descriptor, PRIZE, F_UNLCK);
    set(descriptor, PRIZE, F_WRLCK);
    set(descriptor, GATE, F_UNLCK);
}

/* As much of libcuda.so.1 as it takes to ask what GPU there is. $MOCK_DRIVER gives the answers:
 * the status of cuInit, the driver's version and the architecture, as in "0 13000 90". */
#include <stdio.h>
#include <stdlib.h>

enum { STATUS, VERSION, ARCHITECTURE, MAJOR_ATTRIBUTE = 75 };

static int answer(int which) {
    char *text = getenv("MOCK_DRIVER");
    long value = 0;
    for (int i = 0; text && i <= which; i++)
        value = strtol(text, &text, 10);
    return (int)value;
}

int cuInit(unsigned flags) {
    return flags ? 1 : answer(STATUS);
}

int cuDriverGetVersion(int *version) {
    *version = answer(VERSION);
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetName(char *name, int capacity, int device) {
    snprintf(name, capacity, "Mock GPU %d", device);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == MAJOR_ATTRIBUTE ? answer(ARCHITECTURE) / 10 : answer(ARCHITECTURE) % 10;
    return device;
}

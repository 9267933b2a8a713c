// Stands in for a program on a GPU: it writes a tape of one launch, whose time follows from two
// knobs, and has the mock driver play it. The arguments are the player and the device code.
#include <cstdio>
#include <cstdlib>
#include <unistd.h>

#define WIDTH 1
#define DEPTH 1

int main(int, char **arguments) {
    // The best point, 4 and 2, is worse than 2 and 1 unless both knobs move together.
    const int microseconds[2][3] = {{900, 700, 800}, {950, 850, 500}};
    long ns = 1000L * microseconds[DEPTH - 1][WIDTH / 2] + getpid() % 1000;
    FILE *tape = fopen("tape", "w");
    fprintf(tape, "library 1 %s\n", arguments[2]);
    fprintf(tape, "allocate device 1099511627776 4096 0000803f\n");
    fprintf(tape, "allocate device 2199023255552 4096 0000803f\n");
    fprintf(tape, "launch 0 1 strided 4 1 1 256 1 1 0 0 40 %ld ", ns);
    fprintf(tape, "0000000000010000 0000000000020000 0100000000000000\n");
    fclose(tape);
    puts("done");
    fflush(stdout);
    execl(arguments[1], arguments[1], "tape", (char *)nullptr);
    return 1;
}

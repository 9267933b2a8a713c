// The block of slow.cu.
#define BLOCK 8

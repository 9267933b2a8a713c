/* The tuner may start several runs at once, since starting CUDA takes longer than a small program.
 * They share a lock while they start and end, and each has it alone while it works. */
#pragma once

/* Waits until no other run of the tuner's is using the GPU, the first time; and lets them go on. */
void ww_claim_gpu(void);
void ww_share_gpu(void);

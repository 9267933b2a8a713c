/* A --launch to start from, guessed from a kernel's parameters and the indices that it uses. */
#pragma once

#include "toolchain/flags.h"
#include "toolchain/program.h"

/* `source` is the text that defines it, or NULL. `threads` becomes the size of its block. */
const char *ww_suggest_launch(ww_arena *arena, const ww_program_kernel_facts *kernel,
                              const char *source, uint32_t *threads);
/* One for each template in the source that none of the kernels is an instance of. */
void ww_suggest_instances(ww_arena *arena, const char *source, ww_program_kernels kernels,
                          ww_words *launches);

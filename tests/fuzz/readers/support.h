/* What the fuzz targets share. Each gives its input to one reader, and then does with the result
 * what the product would, since a reader's promises are only as good as what its users survive. */
#pragma once

#include "ptx/bytes.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* libFuzzer's own mutation, for a target that has another too. Returns the new size. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* Writes the bytes to a file of that name, in a folder of this process's own, and returns its path,
 * which lasts until the next call. */
const char *fuzz_file(const char *name, const void *bytes, size_t size_bytes);
const char *fuzz_folder(void);
/* Reads the first and the last byte, for the sanitizer to see. */
void fuzz_touch(ww_bytes bytes);

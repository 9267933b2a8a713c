/* The last pass of reading a record. */
#pragma once

#include "record/record.h"

/* Whether an entry's values are possible. Its pointers must have been checked already. */
bool ww_entry_is_valid(ww_entry_kind kind, const void *items);

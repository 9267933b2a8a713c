/* Writes one process's record. Not thread-safe. */
#pragma once

#include "base/error.h"
#include "record/record.h"

typedef struct ww_record_writer ww_record_writer;

/* Makes a new file in `directory`, with this process as its first entry. */
ww_record_writer *ww_record_writer_create(const char *directory, ww_error *err);
/* The file stays. Every pointer into it becomes invalid. */
void ww_record_writer_destroy(ww_record_writer *writer);

ww_record_process *ww_record_writer_process(ww_record_writer *writer);
size_t ww_record_writer_bytes(const ww_record_writer *writer);

/* Appends a copy of `items`, or zeros when that is NULL, and returns the copy, which never moves
 * and may be changed. Whatever an entry points to must have been appended already. Once the file
 * cannot grow, it is marked as truncated and copies are kept in memory alone. */
void *ww_record_append(ww_record_writer *writer, ww_entry_kind kind, const void *items,
                       size_t count);
/* Equal strings are stored once. NULL gives NULL. */
const char *ww_record_string(ww_record_writer *writer, const char *text);

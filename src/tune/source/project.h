/* The user's source files, and versions of them. A version is never changed: splicing makes a new
 * one, which shares the files that it leaves alone. */
#pragma once

#include "toolchain/flags.h"
#include "tune/source/tokens.h"

typedef WW_VEC(const ww_cu_file *) ww_version;

/* Replaces `length` bytes of a file. */
typedef struct {
    size_t file, offset, length;
    const char *text;
} ww_splice;

typedef WW_VEC(ww_splice) ww_splices;

/* Reads the sources among `inputs`, and the headers of the user's that they include, looking where
 * the -I in `flags` say. `root` is absolute. */
bool ww_project_read(ww_arena *arena, const char *root, const ww_words *inputs,
                     const ww_words *flags, ww_version *version, ww_error *err);
/* The same for a project with its own build: every file under `root` that has to do with CUDA. */
bool ww_project_search(ww_arena *arena, const char *root, ww_version *version, ww_error *err);

/* What follows `folder/` in the path, "" for the folder itself, or NULL. Both are absolute. */
const char *ww_path_within(const char *folder, const char *path);
/* A source or a header, by its name. */
bool ww_is_program_text(const char *path);

bool ww_splices_overlap(ww_splice a, ww_splice b);
/* No two of the splices may overlap. The new files are scanned only when they are outlined. */
ww_version ww_version_splice(ww_arena *arena, ww_version version, ww_splices splices);
uint64_t ww_version_hash(ww_version version);
/* NULL when the path leads to none of its files. */
const ww_cu_file *ww_version_file(ww_arena *arena, ww_version version, const char *path);
bool ww_versions_differ_in(ww_version a, ww_version b, size_t file);
/* The same for the file and all that it includes. */
bool ww_versions_differ_under(ww_arena *arena, ww_version a, ww_version b, size_t file);

/* Where a splice lies once others, which do not overlap it, have been made. */
ww_splice ww_splice_shifted(ww_splice splice, ww_splices made);
/* The splice that takes back one of `made`, all of which were made to `before`. */
ww_splice ww_splice_inverse(ww_arena *arena, ww_version before, ww_splice splice, ww_splices made);

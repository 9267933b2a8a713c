/* Makes versions by replacing ranges of bytes. All other bytes stay as they are, whatever their
 * encoding and however the lines end. */
#include "base/map.h"
#include "base/text.h"
#include "tune/source/project.h"

#include <stdlib.h>
#include <string.h>

/* Two that start together overlap, even when empty: their order would matter. */
bool ww_splices_overlap(ww_splice a, ww_splice b) {
    return a.file == b.file && (a.offset == b.offset ||
                                (a.offset < b.offset + b.length && b.offset < a.offset + a.length));
}

static int compare_splices(const void *left, const void *right) {
    const ww_splice *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static const ww_cu_file *splice_file(ww_arena *arena, const ww_cu_file *old, ww_splices sorted) {
    ww_text text = {0};
    size_t done = 0;
    bool changed = false;
    for (size_t i = 0; i < sorted.count; i++) {
        ww_splice splice = sorted.items[i];
        if (splice.file != old->index)
            continue;
        ww_text_append(&text, old->bytes + done, splice.offset - done);
        ww_text_append(&text, splice.text, strlen(splice.text));
        done = splice.offset + splice.length;
        changed = true;
    }
    if (!changed)
        return old;
    ww_text_append(&text, old->bytes + done, old->size_bytes - done);
    ww_cu_file *file = ww_arena_copy(arena, old, sizeof *old);
    file->bytes = ww_arena_strndup(arena, text.bytes, text.length);
    file->size_bytes = text.length;
    file->code = (ww_tokens){0};
    ww_text_release(&text);
    return file;
}

ww_version ww_version_splice(ww_arena *arena, ww_version version, ww_splices splices) {
    if (!splices.count)
        return version;
    splices.items = ww_arena_copy(arena, splices.items, splices.count * sizeof *splices.items);
    qsort(splices.items, splices.count, sizeof *splices.items, compare_splices);
    ww_version result = {0};
    for (size_t i = 0; i < version.count; i++)
        WW_PUSH(arena, &result, splice_file(arena, version.items[i], splices));
    return result;
}

uint64_t ww_version_hash(ww_version version) {
    uint64_t state[2] = {0};
    for (size_t i = 0; i < version.count; i++) {
        state[1] = ww_hash(version.items[i]->bytes, version.items[i]->size_bytes);
        state[0] = ww_hash(state, sizeof state);
    }
    return state[0];
}

bool ww_versions_differ_in(ww_version a, ww_version b, size_t file) {
    return a.items[file]->size_bytes != b.items[file]->size_bytes ||
           memcmp(a.items[file]->bytes, b.items[file]->bytes, a.items[file]->size_bytes) != 0;
}

static bool differs_under(ww_version a, ww_version b, size_t index, bool *seen) {
    const ww_cu_file *file = a.items[index];
    bool differs = file->includes_unknown || ww_versions_differ_in(a, b, index);
    seen[index] = true;
    for (size_t i = 0; i < file->included.count && !differs; i++)
        differs =
            !seen[file->included.items[i]] && differs_under(a, b, file->included.items[i], seen);
    return differs;
}

bool ww_versions_differ_under(ww_arena *arena, ww_version a, ww_version b, size_t file) {
    return differs_under(a, b, file, WW_NEW(arena, bool, a.count));
}

ww_splice ww_splice_shifted(ww_splice splice, ww_splices made) {
    size_t offset = splice.offset;
    for (size_t i = 0; i < made.count; i++)
        if (made.items[i].file == splice.file && made.items[i].offset < offset)
            splice.offset += strlen(made.items[i].text) - made.items[i].length;
    return splice;
}

ww_splice ww_splice_inverse(ww_arena *arena, ww_version before, ww_splice splice, ww_splices made) {
    const char *old = before.items[splice.file]->bytes + splice.offset;
    return (ww_splice){splice.file, ww_splice_shifted(splice, made).offset, strlen(splice.text),
                       ww_arena_strndup(arena, old, splice.length)};
}

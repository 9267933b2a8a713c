/* The program is run straight after it is built, so it must find its shared libraries where the
 * linker found them. */
#include "toolchain/libraries.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

static void add_run_path(ww_arena *arena, ww_words *arguments, const char *folder) {
    /* nvcc hands the value to a shell, and the loader splits it at colons. */
    const char *resolved = ww_path_resolve(arena, folder);
    if (resolved && !strpbrk(resolved, ",:'\"$`\\\n"))
        WW_PUSH(arena, arguments, ww_arena_printf(arena, "-Xlinker=\"-rpath=%s\"", resolved));
}

void ww_libraries_add_flags(ww_arena *arena, const char *toolkit, ww_words *arguments) {
    for (size_t i = 1, count = arguments->count; i < count; i++) {
        const char *word = arguments->items[i];
        if (strcmp(arguments->items[i - 1], "-L") == 0)
            add_run_path(arena, arguments, word);
        else if (ww_starts_with(word, "-L") && word[2])
            add_run_path(arena, arguments, word + 2);
        else if (ww_ends_with(word, ".so"))
            add_run_path(arena, arguments, ww_path_folder(arena, word));
    }
    add_run_path(arena, arguments, ww_arena_printf(arena, "%s/lib64", toolkit));
}

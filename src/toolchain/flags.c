/* nvcc's flags have a short and a long name, and take a value after `=` or as the next word. The
 * table lists those that take a value or need a decision, and the long names that people use; any
 * other word with one dash is passed on for nvcc to judge. */
#include "toolchain/flags.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { OLDEST_ARCHITECTURE = 75 };

typedef enum { KEEP, DEVICE_DEBUG, OPTIMISATION, ARCHITECTURE, OURS, OUTPUT, NO_PROGRAM } treatment;

typedef struct {
    const char *short_name, *long_name;
    bool has_value;
    treatment treatment;
} known_flag;

static const known_flag known_flags[] = {
    {"-D", "--define-macro", true, KEEP},
    {"-U", "--undefine-macro", true, KEEP},
    {"-I", "--include-path", true, KEEP},
    {"-L", "--library-path", true, KEEP},
    {"-l", "--library", true, KEEP},
    {"-x", "--x", true, KEEP},
    {"-t", "--threads", true, KEEP},
    {"-include", "--pre-include", true, KEEP},
    {"-isystem", "--system-include", true, KEEP},
    {"-std", "--std", true, KEEP},
    {"-ccbin", "--compiler-bindir", true, KEEP},
    {"-Xcompiler", "--compiler-options", true, KEEP},
    {"-Xlinker", "--linker-options", true, KEEP},
    {"-Xptxas", "--ptxas-options", true, KEEP},
    {"-Xnvlink", "--nvlink-options", true, KEEP},
    {"-Xfatbin", "--fatbin-options", true, KEEP},
    {"-Xcudafe", "--cudafe-options", true, KEEP},
    {"-Werror", "--Werror", true, KEEP},
    {"-diag-suppress", "--diag-suppress", true, KEEP},
    {"-rdc", "--relocatable-device-code", true, KEEP},
    {"-maxrregcount", "--maxrregcount", true, KEEP},
    {"-default-stream", "--default-stream", true, KEEP},
    {"-dopt", "--dopt", true, KEEP},
    {"-fmad", "--fmad", true, KEEP},
    {"-ftz", "--ftz", true, KEEP},
    {"-prec-div", "--prec-div", true, KEEP},
    {"-prec-sqrt", "--prec-sqrt", true, KEEP},
    {"-use_fast_math", "--use_fast_math", false, KEEP},
    {"-extended-lambda", "--extended-lambda", false, KEEP},
    {"-expt-extended-lambda", "--expt-extended-lambda", false, KEEP},
    {"-expt-relaxed-constexpr", "--expt-relaxed-constexpr", false, KEEP},
    {"-res-usage", "--resource-usage", false, KEEP},
    {"-G", "--device-debug", false, DEVICE_DEBUG},
    {"-O", "--optimize", true, OPTIMISATION},
    {"-arch", "--gpu-architecture", true, ARCHITECTURE},
    {"-code", "--gpu-code", true, ARCHITECTURE},
    {"-gencode", "--generate-code", true, ARCHITECTURE},
    {"-cudart", "--cudart", true, OURS},
    {"-lineinfo", "--generate-line-info", false, OURS},
    {"-g", "--debug", false, OURS},
    {"-run", "--run", false, OURS},
    {"-o", "--output-file", true, OUTPUT},
    {"-c", "--compile", false, NO_PROGRAM},
    {"-dc", "--device-c", false, NO_PROGRAM},
    {"-E", "--preprocess", false, NO_PROGRAM},
    {"-ptx", "--ptx", false, NO_PROGRAM},
    {"-cubin", "--cubin", false, NO_PROGRAM},
    {"-fatbin", "--fatbin", false, NO_PROGRAM},
    {"-lib", "--lib", false, NO_PROGRAM},
    {"-shared", "--shared", false, NO_PROGRAM},
};

bool ww_words_split(ww_arena *arena, const char *text, ww_words *words, ww_error *err) {
    static const char blanks[] = " \t\r\n";
    char *out = ww_arena_strdup(arena, text);
    for (const char *at = text + strspn(text, blanks); *at; at += strspn(at, blanks)) {
        WW_PUSH(arena, words, out);
        char quote = 0;
        for (; *at && (quote || !strchr(blanks, *at)); at++) {
            if (*at == '\\' && quote != '\'' && at[1] && strchr(quote ? "\"\\" : "\"'\\ ", at[1]))
                *out++ = *++at;
            else if (quote ? *at == quote : *at == '"' || *at == '\'')
                quote = (char)(quote ? 0 : *at);
            else
                *out++ = *at;
        }
        *out++ = '\0';
        if (quote)
            return ww_error_set(err, "a quote is not closed in `%s`", text);
    }
    return true;
}

const char *ww_source_extension(const char *path) {
    static const char *const extensions[] = {".cu", ".c", ".cc", ".cpp", ".cxx"};
    if (ww_ends_with(path, ".C"))
        return ".cpp";
    for (size_t i = 0; i < WW_COUNT_OF(extensions); i++)
        if (ww_path_has_extension(path, extensions[i]))
            return extensions[i];
    return NULL;
}

bool ww_is_object(const char *path) {
    return ww_ends_with(path, ".o") || ww_ends_with(path, ".a") || ww_ends_with(path, ".so");
}

static bool is_named(const char *word, const char *name) {
    return strcspn(word, "=") == strlen(name) && ww_starts_with(word, name);
}

static const known_flag *find_flag(const char *word) {
    for (size_t i = 0; i < WW_COUNT_OF(known_flags); i++)
        if (is_named(word, known_flags[i].short_name) || is_named(word, known_flags[i].long_name))
            return &known_flags[i];
    return NULL;
}

size_t ww_flag_word_count(const char *word) {
    const known_flag *flag = find_flag(word);
    if (flag)
        return flag->has_value && !strchr(word, '=') ? 2 : 1;
    return word[0] == '-' && word[1] && word[1] != '-';
}

/* Reads every "sm_N" and "compute_N" in the value of -arch, -code or -gencode. */
static void read_architectures(ww_arena *arena, const char *value, ww_flags *flags) {
    for (const char *at = value; (at = strchr(at, '_'));) {
        char *end;
        int number = (int)strtol(++at, &end, 10);
        const char *spelling = ww_arena_strndup(arena, at, end - at + strspn(end, "af"));
        if (number >= OLDEST_ARCHITECTURE) {
            WW_PUSH(arena, &flags->architectures, (ww_architecture){number, spelling});
        } else if (number > 0) {
            const char *note = ww_arena_printf(
                arena, "CUDA 13 cannot build for sm_%s, so that architecture is left out",
                spelling);
            const ww_words *notes = &flags->notes;
            if (!notes->count || strcmp(notes->items[notes->count - 1], note) != 0)
                WW_PUSH(arena, &flags->notes, note);
        }
    }
}

bool ww_flags_read(ww_arena *arena, const ww_words *words, ww_flags *flags, ww_error *err) {
    *flags = (ww_flags){0};
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *value = NULL;
        if (ww_flag_word_count(word) == 2) {
            if (++i == words->count)
                return ww_error_set(err, "%s needs a value", word);
            value = words->items[i];
        }
        const known_flag *flag = find_flag(word);
        treatment treatment = flag                         ? flag->treatment
                              : ww_starts_with(word, "-O") ? OPTIMISATION
                                                           : KEEP;
        flags->device_debug |= treatment == DEVICE_DEBUG;
        flags->optimisation_chosen |= treatment == OPTIMISATION;
        if (treatment == NO_PROGRAM)
            return ww_error_set(err, "with %s, nvcc would make no program to run", word);
        if (treatment == OUTPUT) {
            WW_PUSH(arena, &flags->notes,
                    "-o is left out: the program is built in a temporary folder");
        } else if (treatment == ARCHITECTURE) {
            read_architectures(arena, value ? value : word, flags);
        } else if (treatment != OURS) {
            WW_PUSH(arena, &flags->kept, word);
            if (value)
                WW_PUSH(arena, &flags->kept, value);
        }
    }
    return true;
}

/* Link-time optimisation would leave no PTX. */
void ww_flags_read_step(ww_arena *arena, const ww_words *words, ww_flags *flags) {
    *flags = (ww_flags){0};
    for (size_t i = 0, count; i < words->count; i += count) {
        const char *word = words->items[i];
        const known_flag *flag = find_flag(word);
        count = ww_flag_word_count(word) == 2 && i + 1 < words->count ? 2 : 1;
        flags->device_debug |= flag && flag->treatment == DEVICE_DEBUG;
        if (flag && flag->treatment == ARCHITECTURE)
            read_architectures(arena, words->items[i + count - 1], flags);
        else if (ww_word_index(word, "-dlto --dlink-time-opt -lto --lto") >= 0)
            WW_PUSH(arena, &flags->notes,
                    "link-time optimisation leaves no PTX, so it is left out");
        else
            for (size_t k = 0; k < count; k++)
                WW_PUSH(arena, &flags->kept, words->items[i + k]);
    }
}

/* The errors of CUDA and cuBLAS, by name, by number, or by the message that a program printed. */
#include "base/vec.h"
#include "report/explain/topics.h"

#include <driver_types.h>
#include <string.h>

/* A shorter message could stand in a question by chance. */
enum { LEAST_MESSAGE_LETTERS = 11 };

typedef struct {
    const char *library, *name;
    int number;
    const char *message;
} error_code;

static const error_code ERRORS[] = {
#define WW_ERROR(name, message) {"CUDA", #name, name, message},
#include "record/cuda_errors.def"
#undef WW_ERROR
#define WW_BLAS_STATUS(name, number, message) {"cuBLAS", "CUBLAS_STATUS_" #name, number, message},
#include "record/cublas_statuses.def"
#undef WW_BLAS_STATUS
};

typedef struct {
    const char *names, *cause, *fix;
} error_advice;

static const error_advice ADVICE[] = {
#define WW_ADVICE(names, cause, fix) {names, cause, fix},
#include "report/explain/errors.def"
#undef WW_ADVICE
};

static const error_advice *advice_on(const error_code *error) {
    for (size_t i = 0; i < WW_COUNT_OF(ADVICE); i++)
        if (ww_word_index(error->name, ADVICE[i].names) >= 0)
            return &ADVICE[i];
    return NULL;
}

/* The number, alone or as in "error 700" and "cublas 13". */
static bool asks_number(const ww_question *question, const error_code *error) {
    const char *asked = question->plain;
    const char *library =
        ww_plain_spelling(question->arena, error->library, strlen(error->library));
    const char *const words[] = {library, "error", "status", "code"};
    for (size_t i = 0; i < WW_COUNT_OF(words); i++)
        asked += ww_starts_with(asked, words[i]) ? strlen(words[i]) : 0;
    int64_t number;
    return !strpbrk(question->text, ".-") &&
           ww_parse_integer(asked, error->number, error->number, &number);
}

static size_t quoted_letters(const ww_question *question, const char *text) {
    const char *plain = ww_plain_spelling(question->arena, text, strlen(text));
    return strlen(plain) >= LEAST_MESSAGE_LETTERS && strstr(question->plain, plain) ? strlen(plain)
                                                                                    : 0;
}

/* How much of the question is the error's name or message: a whole line may be pasted. */
static size_t closeness(ww_question *question, const error_code *error) {
    const char *bare =
        error->name + (ww_starts_with(error->name, "cudaError") ? strlen("cudaError") : 0);
    if (asks_number(question, error) || ww_question_names(question, error->name) ||
        strcasecmp(question->text, bare) == 0 || strcasecmp(question->text, error->message) == 0)
        return SIZE_MAX;
    size_t by_name = quoted_letters(question, error->name);
    return by_name ? by_name : quoted_letters(question, error->message);
}

static void put_error(ww_question *question, const error_code *error) {
    ww_text *out = question->out;
    const error_advice *advice = advice_on(error);
    ww_text_printf(out, "%s (%s %d)\n\n", error->name, error->library, error->number);
    ww_put_paragraph(out, "Message:", error->message, WW_TERMINAL_COLUMNS);
    if (!advice)
        return;
    ww_put_paragraph(out, "Usual cause:", advice->cause, WW_TERMINAL_COLUMNS);
    ww_put_paragraph(out, "Fix:", advice->fix, WW_TERMINAL_COLUMNS);
}

void ww_answer_errors(ww_question *question) {
    size_t each[WW_COUNT_OF(ERRORS)], closest = 0;
    for (size_t i = 0; i < WW_COUNT_OF(ERRORS); i++) {
        each[i] = closeness(question, &ERRORS[i]);
        closest = each[i] > closest ? each[i] : closest;
    }
    for (size_t i = 0; closest && i < WW_COUNT_OF(ERRORS); i++)
        if (each[i] == closest)
            put_error(question, &ERRORS[i]);
}

void ww_list_errors(ww_text *out) {
    for (size_t i = 0; i < WW_COUNT_OF(ERRORS); i++)
        ww_text_printf(out, "%5d  %-40s %s\n", ERRORS[i].number, ERRORS[i].name, ERRORS[i].message);
}

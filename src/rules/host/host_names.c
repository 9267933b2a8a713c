/* The user's own words for what a host call works on, read from the line of the call. The source
 * may be missing, or the call hidden in a macro or a template, so every name has a stand-in. */
#include "rules/host/host.h"

#include "base/demangle.h"
#include "base/text.h"
#include "rules/wording.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { CALL_LINES = 4, NEAR_LINES = 4, MAX_ARGUMENT_BYTES = 48, MAX_BENCHMARK_LAUNCHES = 8 };

ww_location ww_host_line(ww_host *host, const ww_task *task) {
    return ww_locate(host->check->sources, ww_call_at(task->is.origin));
}

static bool is_word_part(char c) {
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

/* What follows the opening parenthesis of the first call of `function`, or NULL. */
static const char *find_call(const char *text, const char *function) {
    while ((text = strstr(text, function))) {
        text = ww_skip_blanks(text + strlen(function));
        if (*text == '(')
            return text + 1;
    }
    return NULL;
}

/* With the next lines joined on. Of two calls on one line, it is not known which is meant. */
static const char *arguments_of(ww_host *host, const ww_task *task) {
    ww_check *check = host->check;
    ww_location at = ww_host_line(host, task);
    const char *function = task->is.function, *text = "";
    size_t first_line_bytes = 0;
    for (uint32_t i = 0; at.file && i < CALL_LINES; i++) {
        const char *line = ww_source_line(check->sources, at.file, at.line + i);
        line = line ? ww_skip_blanks(line) : "";
        const char *comment = strstr(line, "//");
        text = WW_SAY(check, "%s %.*s", text, comment ? (int)(comment - line) : (int)strlen(line),
                      line);
        first_line_bytes = i ? first_line_bytes : strlen(text);
    }
    const char *call = function && *function ? find_call(text, function) : NULL;
    if (call && call > text + first_line_bytes)
        return memchr(text, ';', call - text) ? NULL : call;
    const char *second = call ? find_call(call, function) : NULL;
    return second && second <= text + first_line_bytes ? NULL : call;
}

/* The comma or the bracket that ends what begins at `text`, or the end of the text. */
static const char *end_of_argument(const char *text) {
    for (int depth = 0; *text; text++) {
        depth += (strchr("([{", *text) != NULL) - (strchr(")]}", *text) != NULL);
        if (depth < 0 || (!depth && *text == ','))
            break;
    }
    return text;
}

static const char *skip_cast(const char *text, const char *end) {
    const char *close = *text == '(' ? end_of_argument(text + 1) : end;
    return close + 1 < end && close[-1] == '*' ? ww_skip_blanks(close + 1) : text;
}

/* As it is written, without casts; NULL when it is not found. */
static const char *argument_at(ww_host *host, const ww_task *task, unsigned index) {
    const char *text = arguments_of(host, task);
    for (; text && index; index--) {
        text = end_of_argument(text);
        text = *text == ',' ? text + 1 : NULL;
    }
    if (!text)
        return NULL;
    const char *end = end_of_argument(text);
    text = skip_cast(ww_skip_blanks(text), end);
    while (end > text && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    bool usable = *end && end > text && end - text <= MAX_ARGUMENT_BYTES &&
                  !memchr(text, '/', end - text) && !memchr(text, '`', end - text);
    return usable ? ww_arena_strndup(host->check->arena, text, end - text) : NULL;
}

const char *ww_host_variable(ww_host *host, const ww_task *task, unsigned index) {
    const char *text = argument_at(host, task, index);
    if (!text)
        return NULL;
    text += strspn(text, "&( ");
    size_t length = 0;
    while (is_word_part(text[length]) || text[length] == '.' ||
           strncmp(text + length, "->", 2) == 0)
        length += text[length] == '-' ? 2 : 1;
    if (strncmp(text + length, "()", 2) == 0)
        length += 2;
    else if (text[length] == '<' || text[length] == '(' || text[length] == ':')
        return NULL;
    return length ? ww_arena_strndup(host->check->arena, text, length) : NULL;
}

const char *ww_say_argument(ww_host *host, const ww_task *task, unsigned index,
                            const char *otherwise) {
    const char *name = ww_host_variable(host, task, index);
    if (!name)
        return otherwise;
    int length = (int)strlen(name) - (ww_ends_with(name, ".data()") ? (int)strlen(".data()") : 0);
    return WW_SAY(host->check, "`%.*s`", length, name);
}

unsigned ww_side_argument(const ww_task *task, bool on_host) {
    bool has_pitch = task->is.function && strstr(task->is.function, "2D");
    return ww_is_upload(task) != on_host ? 0 : has_pitch ? 2 : 1;
}

const char *ww_say_tasks(ww_host *host, double count, const char *noun) {
    return ww_say_count(host->check->arena, llround(count), noun);
}

const char *ww_say_work(ww_host *host, const ww_task *task) {
    const ww_record_shape *shape = task->step->shape;
    if (!shape)
        return task->is.function ? WW_SAY(host->check, "`%s`", task->is.function) : "a kernel";
    const char *name = ww_demangle_function(host->check->arena, shape->kernel->name);
    return WW_SAY(host->check, "`%s`", ww_short_name(host->check->arena, name));
}

const char *ww_say_free_axis(const ww_task *task) {
    ww_record_extent grid = task->step->shape ? task->step->shape->grid : (ww_record_extent){0};
    return grid.y <= 1 ? "`blockIdx.y`" : grid.z <= 1 ? "`blockIdx.z`" : "a part of `blockIdx.z`";
}

static bool reads_clock(const char *line) {
    static const char *const WORDS[] = {"now(",    "clock(",   "clock_gettime(", "gettimeofday(",
                                        "timer",   "wtime(",   "get_time",       "gettime",
                                        "second(", "seconds(", "elapsed",        "stopwatch"};
    const char *comment = line ? strstr(line, "//") : NULL;
    for (size_t i = 0; line && i < WW_COUNT_OF(WORDS); i++) {
        const char *found = strcasestr(line, WORDS[i]);
        if (found && (!comment || found < comment))
            return true;
    }
    return false;
}

/* With no source to look at, launches that are known to change nothing can have no other purpose.
 * On a GPU it is not known what they change. */
static bool may_have_clock_near(ww_host *host, const ww_task *task) {
    ww_location at = ww_host_line(host, task);
    if (!at.file || !ww_source_line(host->check->sources, at.file, at.line))
        return !task->measured;
    for (uint32_t i = at.line > NEAR_LINES ? at.line - NEAR_LINES : 1; i <= at.line + NEAR_LINES;
         i++)
        if (reads_clock(ww_source_line(host->check->sources, at.file, i)))
            return true;
    return false;
}

bool ww_host_reads_clock(ww_host *host, const ww_task *task) {
    ww_location at = ww_host_line(host, task);
    for (uint32_t i = at.line; at.file && i <= at.line + NEAR_LINES; i++) {
        const char *line = ww_source_line(host->check->sources, at.file, i);
        if (reads_clock(line) || !line || strchr(line, '}'))
            return reads_clock(line);
    }
    return false;
}

/* Whether a launch of the loop reads what it, or a later one of the loop, writes. */
static bool feeds_back(const ww_host *host, const size_t *launches, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const ww_uses *uses = &host->uses[launches[i]];
        for (const ww_record_touch *touch = uses->first; touch != uses->end; touch++)
            for (size_t k = i; touch->reads && !touch->writes && k < count; k++)
                if (host->uses[launches[k]].known &&
                    ww_may_write(host, launches[k], touch->first, touch->end))
                    return true;
    }
    return false;
}

static bool has_launch(const ww_host *host, const size_t *launches, size_t count, size_t index) {
    const ww_task *task = &host->tasks[index];
    for (size_t i = 0; i < count; i++)
        if (host->tasks[launches[i]].step->to == task->step->to &&
            host->tasks[launches[i]].is.origin == task->is.origin)
            return true;
    return false;
}

bool ww_host_is_benchmark(ww_host *host, size_t first, size_t last) {
    size_t launches[MAX_BENCHMARK_LAUNCHES], count = 0;
    bool repeats = false;
    for (size_t i = first; i <= last; i++) {
        const ww_task *task = &host->tasks[i];
        bool brings_news = ww_is_upload(task) && task->step->resent < task->step->count;
        if (brings_news && repeats)
            return false;
        repeats |= ww_computes(task) && has_launch(host, launches, count, i);
        if (!ww_computes(task) || has_launch(host, launches, count, i))
            continue;
        if (count == MAX_BENCHMARK_LAUNCHES)
            return false;
        launches[count++] = i;
    }
    return repeats && !feeds_back(host, launches, count) &&
           (host->timeline->reads_timer || may_have_clock_near(host, &host->tasks[launches[0]]));
}

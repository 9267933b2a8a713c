/* `warpwise explain`. Its operands are the words of one question. */
#include "cli/commands.h"
#include "cli/output.h"
#include "report/report.h"

bool ww_command_explain(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    (void)arena;
    (void)status;
    ww_text text = {0}, topic = {0};
    if (options->values[WW_OPTION_ALL] && !options->words.count) {
        ww_explain_markdown(&text);
        return ww_output_write("-", &text, err);
    }
    for (size_t i = 0; i < options->words.count; i++)
        ww_text_printf(&topic, "%s%s", i ? " " : "", options->words.items[i]);
    bool answered = ww_explain(topic.bytes, &text, err) && ww_output_write("-", &text, err);
    ww_text_release(&topic);
    return answered;
}

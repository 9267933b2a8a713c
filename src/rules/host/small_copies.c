/* Lines that make many copies, each too small to repay its call. They come in bursts between
 * kernels, or one in each round of a loop: a piece of a larger array, or a few bytes of settings.
 */
#include "rules/host/host.h"
#include "rules/wording.h"

enum { SMALL_BYTES = 64 << 10, ARGUMENT_BYTES = 256, LEAST_COPIES = 16, LEAST_BURST = 4 };

typedef enum { NEEDED, BURST, PIECES, ARGUMENT, PATTERNS } pattern;

static bool is_small(const ww_task *task) {
    return (ww_is_upload(task) || ww_is_download(task)) && task->bytes <= SMALL_BYTES;
}

static size_t last_of(const ww_call_site *site) {
    return site->tasks.items[site->tasks.count - 1];
}

/* Whether the site's next copy, the `k`th, must wait for work that came since the last. */
static bool starts_burst(const ww_host *host, const ww_call_site *site, size_t k) {
    for (size_t i = k ? site->tasks.items[k - 1] : 0; k && i < site->tasks.items[k]; i++)
        if (ww_computes(&host->tasks[i]))
            return true;
    return !k;
}

/* Whether a side goes on from where it ended, or else just moves, in most of the exact copies. */
static bool advances(const ww_host *host, const ww_call_site *site, bool on_host, bool closely) {
    uint64_t (*address)(const ww_task *) = on_host ? ww_host_address : ww_device_address;
    size_t steps = 0, k = 1;
    for (; k < site->tasks.count && site->tasks.items[k] < host->exact_count; k++) {
        const ww_task *before = &host->tasks[site->tasks.items[k - 1]];
        uint64_t now = address(&host->tasks[site->tasks.items[k]]);
        steps += closely ? now == address(before) + (uint64_t)before->bytes : now > address(before);
    }
    return k > 1 && 4 * steps >= 3 * (k - 1);
}

/* A loop that copies both ways may have the host work on each result before the next round. */
static bool has_answer(const ww_host *host, const ww_call_site *site) {
    for (size_t i = site->tasks.items[0]; i < last_of(site); i++) {
        const ww_task *task = &host->tasks[i];
        if (ww_is_upload(site->first) ? ww_is_download(task) : ww_is_upload(task))
            return true;
    }
    return false;
}

static bool is_written_by_work(const ww_host *host, const ww_call_site *site) {
    uint64_t first = ww_device_address(site->first), end = first + (uint64_t)site->first->bytes;
    for (size_t i = site->tasks.items[0]; i < last_of(site); i++)
        if (ww_computes(&host->tasks[i]) && ww_may_write(host, i, first, end))
            return true;
    return false;
}

static pattern pattern_of(const ww_host *host, const ww_call_site *site) {
    if (site->count < LEAST_COPIES)
        return NEEDED;
    size_t bursts = 0;
    for (size_t k = 0; k < site->tasks.count; k++)
        bursts += starts_burst(host, site, k);
    if (site->tasks.count >= LEAST_BURST * bursts)
        return advances(host, site, false, false) || advances(host, site, true, false) ? BURST
                                                                                       : NEEDED;
    if (advances(host, site, true, true) && !has_answer(host, site))
        return PIECES;
    bool settings = ww_is_upload(site->first) && site->bytes <= ARGUMENT_BYTES * site->count &&
                    !advances(host, site, false, false) && !is_written_by_work(host, site);
    return settings ? ARGUMENT : NEEDED;
}

/* One copy takes the place of those from `first` up to `end`. */
static void merge(ww_trial *trial, const ww_call_site *site, size_t first, size_t end, bool packs) {
    bool uploads = ww_is_upload(site->first);
    ww_task *kept = &trial->tasks[site->tasks.items[uploads ? first : end - 1]];
    double bytes = 0;
    for (size_t k = first; k < end; k++) {
        ww_task *task = &trial->tasks[site->tasks.items[k]];
        bytes += task->bytes * task->weight / kept->weight;
        task->dropped = task != kept;
    }
    kept->bytes = bytes;
    kept->gpu_ns = 0;
    if (packs)
        kept->host_ns += bytes / trial->host->check->gpu->rates.cached_upload_rate;
}

static void fix(ww_trial *trial, const ww_call_site *site, pattern kind) {
    const ww_host *host = trial->host;
    bool packs = !advances(host, site, true, true);
    for (size_t first = 0, end = 1; first < site->tasks.count; first = end++) {
        while (end < site->tasks.count &&
               (kind == PIECES || (kind == BURST && !starts_burst(host, site, end))))
            end++;
        if (kind == ARGUMENT)
            trial->tasks[site->tasks.items[first]].dropped = true;
        else
            merge(trial, site, first, end, packs);
    }
}

static const char *help_for(ww_host *host, const ww_call_site *site, pattern kind) {
    const ww_task *copy = site->first;
    const char *name = ww_say_argument(host, copy, ww_side_argument(copy, true), "the data");
    if (kind == ARGUMENT)
        return WW_SAY(host->check, "pass %s to the kernel by value, as an argument", name);
    if (kind == PIECES && ww_is_upload(copy))
        return WW_SAY(host->check,
                      "upload all of %s before the loop, and give each launch its offset", name);
    if (kind == PIECES)
        return WW_SAY(host->check,
                      "let each launch write its own place in an array on the GPU, and "
                      "copy that to %s once, after the loop",
                      name);
    if (advances(host, site, true, true) && advances(host, site, false, true))
        return WW_SAY(host->check, "the pieces of %s lie end to end: copy them all in one call",
                      name);
    return WW_SAY(host->check,
                  "keep the pieces of %s in one buffer on each side, and copy that in one "
                  "call; for evenly spaced rows, use `cudaMemcpy2D`",
                  name);
}

static void report(ww_host *host, ww_call_sites sites, pattern kind) {
    static const char *const CAUSES[] = {NULL, "burst", "pieces", "argument"};
    ww_check *check = host->check;
    ww_trial trial = ww_trial_begin(host);
    for (size_t i = 0; i < sites.count; i++)
        fix(&trial, sites.items[i], kind);
    ww_gain gain = ww_trial_end(&trial);
    ww_call_site total = ww_call_sites_total(sites);
    if (ww_host_gain_is_slight(gain) && total.bytes > SMALL_BYTES / 4.0 * total.count)
        return;
    ww_finding *finding = ww_host_finding(host, sites, gain, CAUSES[kind]);
    finding->message = WW_SAY(check, "%s of %s each: the calls cost more than the bytes",
                              ww_say_tasks(host, total.count, "copy"),
                              ww_say_bytes(check->arena, total.bytes / total.count));
    finding->help = help_for(host, sites.items[0], kind);
    ww_host_claim(host, finding, sites);
}

static void check_host(ww_host *host) {
    ww_call_sites all = ww_call_sites_of(host, is_small), by_pattern[PATTERNS] = {{0}};
    for (size_t i = 0; i < all.count; i++)
        WW_PUSH(host->check->arena, &by_pattern[pattern_of(host, all.items[i])], all.items[i]);
    for (pattern kind = BURST; kind < PATTERNS; kind++)
        if (by_pattern[kind].count)
            report(host, by_pattern[kind], kind);
}

static void check_run(ww_check *check) {
    ww_host_check(check, check_host);
}

const ww_rule ww_rule_small_copies = {
    .name = "small-copies",
    .summary = "Many tiny copies could be one.",
    .why = "A copy takes several microseconds however small it is, which is time enough for the "
           "bus to move hundreds of kilobytes.",
    .fix = "Keep the pieces in one buffer and copy that. Pass a few bytes of settings as an "
           "argument of the kernel, and collect each step's result in an array on the GPU.",
    .when =
        "A line makes 16 or more copies of up to 64 KiB: in bursts with no kernel between them, "
        "or through one array of the host's, or as uploads of up to 256 bytes that kernels only "
        "read. A loop in which the host may answer each result is left alone.",
    .before = "for (int row = 0; row < rows; row++)\n"
              "    cudaMemcpy(d_image + row * width, image + row * width, row_bytes,\n"
              "               cudaMemcpyHostToDevice);\n",
    .after = "cudaMemcpy(d_image, image, rows * row_bytes, cudaMemcpyHostToDevice);\n",
    .check_run = check_run};

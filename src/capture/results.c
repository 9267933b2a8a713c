/* What the program reads back is kept, and so is what each kernel writes in a few of its launches:
 * a program may overwrite, or never read, the work of a kernel that is about to be edited. Once the
 * file is large, a result that comes again replaces the last from the same place. */
#include "capture/results.h"

#include "base/bits.h"
#include "base/clock.h"
#include "base/demangle.h"
#include "base/file.h"
#include "base/text.h"
#include "record/kept.h"
#include "record/losses.h"
#include "record/results.h"
#include "record/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ROOMY_BYTES = 128 << 20,
    MAX_FILE_BYTES = 1 << 30,
    MAX_OUTPUTS = 64,
    MAX_POINTERS = 64,
    MAX_SHARED_BUFFERS = 4096,
    NOT_A_PARAMETER = 1 << 16
};

/* Where a kernel stores: through the parameter at a word of 8 bytes, or else to a fixed address. */
typedef struct {
    uint32_t word, stored;
    uint64_t address;
} output;

typedef struct {
    const char *name;
    uint64_t launches;
    bool is_aliased, has_written; /* anything but zeros */
    WW_VEC(output) outputs;
} kernel_state;

static struct {
    pthread_mutex_t lock;
    ww_arena arena;
    const char *folder, *path, *record_folder;
    int64_t window_launches, window_ms;
    uint64_t start_ns, launches, largest_bytes, file_bytes;
    pid_t owner;
    bool is_full, has_news;
    ww_map kernels, stored_by_address, slots;
    WW_VEC(uint64_t) shared;
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void read_variables(void) {
    const char *launches = ww_settings_variable(WW_WINDOW_VARIABLE),
               *time = ww_settings_variable(WW_WINDOW_TIME_VARIABLE);
    state.folder = ww_settings_variable(WW_RESULTS_VARIABLE);
    state.record_folder = state.folder ? ww_settings_read().record_folder : NULL;
    if (launches)
        ww_parse_integer(launches, 1, INT64_MAX, &state.window_launches);
    if (time)
        ww_parse_integer(time, 1, INT32_MAX, &state.window_ms);
    state.start_ns = ww_clock_ns();
}

bool ww_results_wanted(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_variables);
    return state.folder || state.window_launches;
}

bool ww_results_are_kept(void) {
    return ww_results_wanted() && state.folder;
}

/* Files sort by rank, and then by age. */
static bool name_file(void) {
    if (state.folder && state.owner != getpid()) {
        state.path = ww_arena_printf(&state.arena, "%s/%06d-%020llu", state.folder,
                                     WW_MAX(ww_own_rank(), 0), (unsigned long long)ww_clock_ns());
        state.owner = getpid();
        state.file_bytes = 0;
        state.slots = (ww_map){0};
    }
    return state.folder;
}

static bool write_at(int file, uint64_t offset, const void *bytes, size_t size_bytes) {
    return lseek(file, (off_t)offset, SEEK_SET) >= 0 && ww_write_all(file, bytes, size_bytes);
}

/* Returns where the next goes. No descriptor is kept, since the program may close it. */
static uint64_t write_entry(uint64_t offset, ww_result_entry entry, const char *name,
                            const void *bytes) {
    entry.name_bytes = strlen(name) + 1;
    uint64_t bytes_at = offset + sizeof entry + ww_round_up(entry.name_bytes, 8);
    uint64_t end = bytes_at + ww_round_up(entry.size_bytes, 8);
    int file = ww_file_may_have(end) ? open(state.path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0 || !write_at(file, offset, &entry, sizeof entry) ||
        !ww_write_all(file, name, entry.name_bytes) ||
        !write_at(file, bytes_at, bytes, entry.size_bytes))
        ww_loss_leave(state.record_folder, WW_LOST_RESULTS, errno);
    if (file >= 0)
        close(file);
    return end;
}

static void remark(ww_result_kind kind, const char *name, uint64_t number) {
    if (name_file())
        state.file_bytes =
            write_entry(state.file_bytes, (ww_result_entry){kind, .number = number}, name, NULL);
}

static bool has_room(uint64_t size_bytes) {
    bool fits = state.file_bytes + size_bytes <= MAX_FILE_BYTES;
    if (!fits && !state.is_full)
        remark(WW_RESULT_OVERFLOW, "", 0);
    state.is_full |= !fits;
    return fits;
}

static void keep(ww_result_entry entry, const char *name, uint64_t address, const void *bytes) {
    uint64_t key[] = {entry.kind, address, entry.size_bytes};
    if (!name_file())
        return;
    uintptr_t slot = (uintptr_t)ww_map_get(&state.slots, key, sizeof key);
    if (slot) {
        write_entry(slot, entry, name, bytes);
    } else if (has_room(entry.size_bytes)) {
        if (state.file_bytes > ROOMY_BYTES && entry.kind != WW_RESULT_WRITTEN)
            ww_map_put(&state.arena, &state.slots, key, sizeof key,
                       (void *)(uintptr_t)state.file_bytes);
        state.file_bytes = write_entry(state.file_bytes, entry, name, bytes);
    }
}

static uint32_t stored_at(uint64_t address) {
    return (uintptr_t)ww_map_get(&state.stored_by_address, &address, sizeof address);
}

/* Returns whether it holds anything but zeros. */
static bool keep_buffer(const ww_results_device *device, ww_results_buffer buffer,
                        ww_result_entry entry, const char *name) {
    uint8_t *bytes = buffer.size_bytes && buffer.size_bytes <= MAX_FILE_BYTES / 2
                         ? malloc(buffer.size_bytes)
                         : NULL;
    bool has_data = false;
    if (bytes && device->read(buffer, bytes, device->context)) {
        entry.stored = stored_at(buffer.address);
        entry.size_bytes = buffer.size_bytes;
        keep(entry, name, buffer.address, bytes);
        has_data = *bytes || memcmp(bytes, bytes + 1, buffer.size_bytes - 1) != 0;
    }
    free(bytes);
    return has_data;
}

static kernel_state *kernel_named(const char *name) {
    kernel_state *kernel = ww_map_get(&state.kernels, name, strlen(name));
    if (!kernel) {
        kernel = WW_NEW(&state.arena, kernel_state, 1);
        kernel->name = ww_demangle_function(&state.arena, name);
        ww_map_put(&state.arena, &state.kernels, name, strlen(name), kernel);
    }
    return kernel;
}

static uint64_t word_at(const void *parameters, size_t index) {
    uint64_t word;
    memcpy(&word, (const char *)parameters + 8 * index, sizeof word);
    return word;
}

static uint32_t stored_by(const ww_ptx_instruction *instruction) {
    ww_ptx_type type = instruction->type_count ? instruction->types[0] : WW_TYPE_NONE;
    if (type == WW_TYPE_F32 || type == WW_TYPE_F64)
        return type == WW_TYPE_F32 ? WW_STORED_FLOATS : WW_STORED_DOUBLES;
    return type == WW_TYPE_B32 || type == WW_TYPE_B64 ? 0 : WW_STORED_INTEGERS;
}

static void add_output(kernel_state *kernel, const ww_launch *launch, ww_buffer buffer,
                       uint32_t stored) {
    output found = {NOT_A_PARAMETER, stored, buffer.address};
    if (!buffer.known)
        return;
    for (size_t i = launch->kernel->parameter_bytes / 8; i-- > 0;)
        if (word_at(launch->parameters, i) - buffer.address < buffer.size_bytes)
            found = (output){i, stored, 0};
    for (size_t i = 0; i < kernel->outputs.count; i++) {
        output *known = &kernel->outputs.items[i];
        if (known->word == found.word && known->address == found.address) {
            known->stored |= stored;
            return;
        }
    }
    if (kernel->outputs.count < MAX_OUTPUTS)
        WW_PUSH(&state.arena, &kernel->outputs, found);
}

void ww_results_learn(const ww_launch *launch, const ww_analysis_result *counts) {
    pthread_mutex_lock(&state.lock);
    kernel_state *kernel = kernel_named(launch->kernel->entry->name);
    for (size_t i = 0; i < counts->traffic_count; i++) {
        const ww_traffic *traffic = counts->traffic[i];
        if (traffic && traffic->requests && traffic->space == WW_TRAFFIC_GLOBAL &&
            traffic->kind != WW_ACCESS_LOAD)
            add_output(kernel, launch, traffic->first.buffer,
                       stored_by(launch->kernel->sites.items[traffic->site].instruction));
    }
    pthread_mutex_unlock(&state.lock);
}

static void read_arguments(const ww_results_device *device, kernel_state *kernel,
                           const void *parameters, size_t word_count) {
    uint64_t seen[MAX_POINTERS];
    size_t count = 0;
    for (size_t i = 0; i < word_count && count < MAX_POINTERS; i++) {
        ww_results_buffer buffer;
        if (!device->find(word_at(parameters, i), &buffer))
            continue;
        for (size_t k = 0; k < count && !kernel->is_aliased; k++)
            if ((kernel->is_aliased = seen[k] == buffer.address))
                remark(WW_RESULT_ALIASED, kernel->name, 0);
        seen[count++] = buffer.address;
        if (buffer.size_bytes > state.largest_bytes)
            remark(WW_RESULT_LARGEST, "", state.largest_bytes = buffer.size_bytes);
    }
}

static void note_written(ww_results_buffer buffer, uint32_t stored) {
    ww_map_put(&state.arena, &state.stored_by_address, &buffer.address, sizeof buffer.address,
               (void *)(uintptr_t)(stored | stored_at(buffer.address)));
    bool is_known = !buffer.is_shared || state.shared.count == MAX_SHARED_BUFFERS;
    for (size_t i = 0; i < state.shared.count && !is_known; i++)
        is_known = state.shared.items[i] == buffer.address;
    if (!is_known)
        WW_PUSH(&state.arena, &state.shared, buffer.address);
    state.has_news |= buffer.is_shared;
}

static bool is_power_of_two(uint64_t count) {
    return !(count & (count - 1));
}

static bool closes_window(void) {
    if (state.window_launches)
        return state.launches >= (uint64_t)state.window_launches;
    return state.window_ms && is_power_of_two(state.launches) &&
           ww_clock_ns() - state.start_ns > (uint64_t)state.window_ms * 1000000;
}

/* A kernel's first launch is kept, and later ones while it has written only zeros. */
static void read_outputs(const ww_results_device *device, kernel_state *kernel,
                         const void *parameters, bool is_last) {
    bool is_kept = is_last || (!kernel->has_written && is_power_of_two(kernel->launches));
    for (size_t i = 0; i < kernel->outputs.count; i++) {
        output each = kernel->outputs.items[i];
        ww_results_buffer buffer;
        if (!device->find(each.address ?: word_at(parameters, each.word), &buffer))
            continue;
        note_written(buffer, each.stored);
        ww_result_entry entry = {WW_RESULT_WRITTEN, .number = kernel->launches << 20 |
                                                              (each.word + (each.address ? i : 0))};
        if (is_kept)
            kernel->has_written |= keep_buffer(device, buffer, entry, kernel->name);
    }
}

bool ww_results_launched(const ww_results_device *device, const char *name, const void *parameters,
                         size_t parameter_bytes) {
    pthread_mutex_lock(&state.lock);
    kernel_state *kernel = kernel_named(name);
    kernel->launches++;
    state.launches++;
    if (kernel->launches == 1)
        remark(WW_RESULT_NEW_KERNEL, "", state.launches);
    bool is_last = closes_window();
    if (state.folder && parameters) {
        read_arguments(device, kernel, parameters, parameter_bytes / 8);
        read_outputs(device, kernel, parameters, is_last);
    }
    if (is_last)
        remark(WW_RESULT_WINDOW_END, "", state.launches);
    pthread_mutex_unlock(&state.lock);
    return is_last;
}

/* No entry is left half written. */
void ww_results_end_process(void) {
    pthread_mutex_lock(&state.lock);
    kill(getpid(), SIGKILL);
}

void ww_results_read_back(const ww_results_device *device, uint64_t from, const void *bytes,
                          size_t size_bytes) {
    ww_results_buffer buffer = {0};
    pthread_mutex_lock(&state.lock);
    device->find(from, &buffer);
    keep((ww_result_entry){WW_RESULT_READ_BACK, stored_at(buffer.address),
                           device->in_any_order ? from : 0, .size_bytes = size_bytes},
         "", from, bytes);
    pthread_mutex_unlock(&state.lock);
}

void ww_results_synchronised(const ww_results_device *device) {
    pthread_mutex_lock(&state.lock);
    for (size_t i = 0; state.has_news && i < state.shared.count; i++) {
        ww_results_buffer buffer;
        ww_result_entry entry = {WW_RESULT_SHARED,
                                 .number = device->in_any_order ? state.shared.items[i] : 0};
        if (device->find(state.shared.items[i], &buffer) && buffer.is_shared)
            keep_buffer(device, buffer, entry, "");
    }
    state.has_news = false;
    pthread_mutex_unlock(&state.lock);
}

/* Tools are started with posix_spawn and write to one pipe, which is read until it closes.
 *
 * In the user's process a child of ours would be taken by their wait() and raise their SIGCHLD, and
 * our pipe could be closed under us. So there the tool writes to a file, and its parent is a
 * process that shares our memory and whose end is signalled to nobody. */
#include "base/process.h"

#include "base/file.h"
#include "base/text.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GO_BETWEEN_STACK_BYTES = 32 << 10, MAX_LOG_BYTES = 64 << 20 };

/* Sanitizers take a call of `clone` for a fork. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

static bool is_changed(const char *variable, const char *const *changes) {
    size_t length = strcspn(variable, "=");
    for (; *changes; changes++)
        if (strcspn(*changes, "=") == length && strncmp(*changes, variable, length) == 0)
            return true;
    return false;
}

char **ww_process_environment(ww_arena *arena, const char *const *changes) {
    WW_VEC(char *) variables = {0};
    for (char **variable = environ; variable && *variable; variable++)
        if (!is_changed(*variable, changes))
            WW_PUSH(arena, &variables, *variable);
    for (; *changes; changes++)
        if (strchr(*changes, '=') && !is_changed(*changes, changes + 1))
            WW_PUSH(arena, &variables, (char *)*changes);
    WW_PUSH(arena, &variables, NULL);
    return variables.items;
}

static char **tool_environment(ww_arena *arena, const char *const *added) {
    WW_VEC(const char *) changes = {0};
    WW_PUSH(arena, &changes, "LD_PRELOAD");
    WW_PUSH(arena, &changes, "LD_AUDIT");
    for (; added && *added; added++)
        WW_PUSH(arena, &changes, *added);
    WW_PUSH(arena, &changes, NULL);
    return ww_process_environment(arena, changes.items);
}

typedef struct {
    const ww_command *command;
    char **environment;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    pid_t process;
    int failure, status; /* an errno value, and what waitpid gave */
} tool;

/* Signals that ask to stop stay ignored, as under nohup. */
static void prepare(tool *self) {
    posix_spawn_file_actions_t *actions = &self->actions;
    posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (self->command->folder)
        posix_spawn_file_actions_addchdir_np(actions, self->command->folder);
    sigset_t none, usual;
    sigemptyset(&none);
    sigemptyset(&usual);
    sigaddset(&usual, SIGCHLD);
    sigaddset(&usual, SIGPIPE);
    posix_spawnattr_setsigmask(&self->attributes, &none);
    posix_spawnattr_setsigdefault(&self->attributes, &usual);
    posix_spawnattr_setflags(&self->attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

static bool start(tool *self) {
    const char *const *arguments = self->command->arguments;
    self->failure = posix_spawnp(&self->process, arguments[0], &self->actions, &self->attributes,
                                 (char *const *)arguments, self->environment);
    return !self->failure;
}

static void await(tool *self) {
    TEMP_FAILURE_RETRY(waitpid(self->process, &self->status, 0));
}

static void collect(ww_arena *arena, int input, ww_process_result *result) {
    ww_text text = {0};
    char buffer[1 << 14];
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(input, buffer, sizeof buffer))) > 0;)
        ww_text_append(&text, buffer, count);
    result->output = ww_arena_strndup(arena, text.bytes, text.length);
    result->output_bytes = text.length;
    ww_text_release(&text);
}

static void run_through_pipe(ww_arena *arena, tool *self, ww_process_result *result) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        self->failure = errno;
        return;
    }
    posix_spawn_file_actions_adddup2(&self->actions, ends[1], STDOUT_FILENO);
    prepare(self);
    bool started = start(self);
    close(ends[1]);
    if (started) {
        collect(arena, ends[0], result);
        await(self);
    }
    close(ends[0]);
}

/* It has copies of the program's descriptors, which would keep their pipes from closing. */
static int go_between(void *context) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#ifdef SYS_close_range
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
#endif
    if (start(context))
        await(context);
    return 0;
}

static void run_unseen(ww_arena *arena, tool *self, ww_process_result *result) {
    _Alignas(16) char stack[GO_BETWEEN_STACK_BYTES];
    sigset_t all, before;
    ww_error ignored;
    posix_spawn_file_actions_addopen(&self->actions, STDOUT_FILENO, self->command->log,
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    prepare(self);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = __clone(go_between, stack + sizeof stack, CLONE_VM | CLONE_VFORK, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (between > 0)
        TEMP_FAILURE_RETRY(waitpid(between, NULL, __WCLONE));
    else if (start(self))
        await(self);
    result->output =
        ww_file_read(arena, self->command->log, MAX_LOG_BYTES, &result->output_bytes, &ignored)
            ?: ww_arena_strdup(arena, "");
}

bool ww_process_run(ww_arena *arena, const ww_command *command, ww_process_result *result,
                    ww_error *err) {
    tool self = {command, .environment = tool_environment(arena, command->variables)};
    *result = (ww_process_result){0};
    posix_spawn_file_actions_init(&self.actions);
    posix_spawnattr_init(&self.attributes);
    (command->log ? run_unseen : run_through_pipe)(arena, &self, result);
    posix_spawnattr_destroy(&self.attributes);
    posix_spawn_file_actions_destroy(&self.actions);
    int status = self.status;
    result->exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return !self.failure ||
           ww_error_set(err, "cannot run %s: %s", command->arguments[0], strerror(self.failure));
}

static bool is_executable(const char *path) {
    return ww_file_exists(path) && access(path, X_OK) == 0;
}

char *ww_process_find(ww_arena *arena, const char *name) {
    if (strchr(name, '/'))
        return is_executable(name) ? ww_arena_strdup(arena, name) : NULL;
    const char *folders = getenv("PATH");
    char *rest = ww_arena_strdup(arena, folders ? folders : "/usr/bin:/bin");
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        char *path = ww_arena_printf(arena, "%s/%s", *folder ? folder : ".", name);
        if (is_executable(path))
            return path;
    }
    return NULL;
}

#include "cli/submit/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/limits.h"

#define CANNOT_RUN 127

int child_share_bytes(const char *bytes, size_t length)
{
    int file = memfd_create("resv", 0);
    if (file < 0 || pwrite(file, bytes, length, 0) == (ssize_t)length)
        return file;
    close(file);
    return -1;
}

bool child_read_file(const char *path, struct text *text)
{
    return files_read_bytes(path, CONFIG_BYTES_MAX, text, &(struct error){""});
}

static _Noreturn void become(struct arena *arena, const struct command *command, int input,
                             int output, int errors)
{
    struct words argv = {0};
    words_add_copies(arena, &argv, command->argv);
    words_add(arena, &argv, NULL);
    for (size_t i = 0; i < command->settings.count; i++) {
        if (strchr(command->settings.items[i], '='))
            putenv(command->settings.items[i]);
        else
            unsetenv(command->settings.items[i]);
    }
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGPIPE, SIG_DFL);
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(errors, STDERR_FILENO) >= 0)
        execvp(argv.items[0], argv.items);
    dprintf(errors, "cannot run %s: %s\n", argv.items[0], strerror(errno));
    _exit(CANNOT_RUN);
}

bool child_start(struct arena *arena, const struct command *command, struct child_run *child)
{
    int output[2];
    int input =
        command->input ? child_share_bytes(command->input, strlen(command->input)) : STDIN_FILENO;
    *child = (struct child_run){.arena = arena,
                                .program = command->argv.items[0],
                                .errors = memfd_create("errors", MFD_CLOEXEC)};
    if (input < 0 || child->errors < 0 || pipe2(output, O_CLOEXEC) != 0)
        return false;
    child->pid = fork();
    if (child->pid == 0)
        become(arena, command, input, output[1], child->errors);
    close(output[1]);
    if (command->input)
        close(input);
    child->output = fdopen(output[0], "r");
    return child->pid > 0 && child->output;
}

char *child_read_line(struct child_run *child)
{
    char *line = NULL;
    size_t size = 0;
    char *kept = getline(&line, &size, child->output) > 0
                     ? arena_strndup(child->arena, line, strcspn(line, "\n"))
                     : NULL;
    free(line);
    return kept;
}

char *child_take_errors(struct child_run *child)
{
    struct text text = {.arena = child->arena};
    char buffer[BUFSIZ];
    for (ssize_t count;
         (count = pread(child->errors, buffer, sizeof buffer, child->errors_taken)) > 0;
         child->errors_taken += count)
        text_append(&text, buffer, (size_t)count);
    return text_string(&text);
}

struct process_result child_wait(struct child_run *child)
{
    struct text output = {.arena = child->arena};
    for (const char *line; (line = child_read_line(child));)
        text_addf(&output, "%s\n", line);
    int status = 0;
    bool exited = waitpid(child->pid, &status, 0) == child->pid && WIFEXITED(status);
    struct process_result result = {
        .succeeded = exited && !WEXITSTATUS(status),
        .exited = exited,
        .started = true,
        .status = WEXITSTATUS(status),
        .output = text_string(&output),
        .errors = child_take_errors(child),
        .summary = arena_printf(child->arena, "%s %s %d", child->program,
                                exited ? "exited with" : "was killed by signal",
                                exited ? WEXITSTATUS(status) : WTERMSIG(status))};
    fclose(child->output);
    close(child->errors);
    return result;
}

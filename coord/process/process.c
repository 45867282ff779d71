#include "process/process.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/list.h"

/* After it exits, something that it started may still hold its pipes. */
#define LINGER_MS 200

struct runner {
    uv_loop_t *loop;
    size_t limit, running_count;
    struct link waiting, running;
};

struct stream {
    uv_pipe_t pipe;
    struct text text;
    struct child *child;
};

struct child {
    struct link link;
    struct runner *runner;
    struct arena *arena;
    struct command command;
    process_done_fn *done;
    void *context;
    uv_process_t process;
    uv_timer_t timer;
    uv_pipe_t input;
    uv_write_t write;
    struct stream streams[2];
    int open_handles, open_streams;
    bool alive, timed_out;
    struct process_result result;
};

static void start_next(struct runner *runner);

struct runner *runner_create(uv_loop_t *loop, size_t limit)
{
    struct runner *runner = must_alloc(sizeof *runner);
    runner->loop = loop;
    runner->limit = limit;
    return runner;
}

static bool has_said_fatal_text(struct child *child)
{
    return child->command.fatal_text &&
           strstr(text_string(&child->streams[1].text), child->command.fatal_text);
}

static void on_closed(uv_handle_t *handle)
{
    struct child *child = handle->data;
    if (--child->open_handles)
        return;
    struct runner *runner = child->runner;
    struct process_result *result = &child->result;
    result->output = text_string(&child->streams[0].text);
    result->errors = text_string(&child->streams[1].text);
    char *words = text_trim(child->arena, result->errors[0]   ? result->errors
                                          : result->succeeded ? ""
                                                              : result->output);
    words[strcspn(words, "\n")] = '\0';
    if ((result->exited || has_said_fatal_text(child)) && words[0])
        result->summary = text_shorten(child->arena, words, 300);
    link_remove(&child->link);
    runner->running_count--;
    child->done(child->context, result);
    arena_destroy(child->arena);
    start_next(runner);
}

static void finish(struct child *child)
{
    uv_handle_t *handles[] = {(uv_handle_t *)&child->process, (uv_handle_t *)&child->timer,
                              (uv_handle_t *)&child->input, (uv_handle_t *)&child->streams[0].pipe,
                              (uv_handle_t *)&child->streams[1].pipe};
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        /* The process has no handle if its pipes could not be made. */
        if (handles[i]->loop && !uv_is_closing(handles[i])) {
            handles[i]->data = child;
            uv_close(handles[i], on_closed);
        }
    }
}

static void keep_output(struct stream *stream, const char *bytes, size_t count)
{
    struct child *child = stream->child;
    size_t kept = MIN(count, child->command.output_limit - stream->text.length);
    text_append(&stream->text, bytes, kept);
    child->result.truncated |= kept < count;
}

/* On a busy host the time to linger can pass before the loop has looked at the pipe again. */
static void take_unread(struct stream *stream)
{
    int pipe, count;
    if (uv_fileno((uv_handle_t *)&stream->pipe, &pipe) != 0 || ioctl(pipe, FIONREAD, &count) != 0)
        return;
    char *bytes = arena_alloc(stream->child->arena, (size_t)count + 1);
    ssize_t taken = read(pipe, bytes, (size_t)count);
    if (taken > 0)
        keep_output(stream, bytes, (size_t)taken);
}

static void kill_child(const struct child *child)
{
    kill(child->command.attached ? child->process.pid : -child->process.pid, SIGKILL);
}

static void on_timer(uv_timer_t *timer)
{
    struct child *child = CONTAINER_OF(timer, struct child, timer);
    if (!child->alive) {
        for (size_t i = 0; i < COUNT_OF(child->streams); i++)
            take_unread(&child->streams[i]);
        finish(child);
        return;
    }
    child->timed_out = true;
    kill_child(child);
}

static void on_exited(uv_process_t *process, int64_t status, int signal)
{
    struct child *child = CONTAINER_OF(process, struct child, process);
    const char *name = child->command.argv.items[0];
    child->alive = false;
    child->result.exited = signal == 0;
    child->result.status = (int)status;
    child->result.succeeded = signal == 0 && status == 0;
    child->result.summary =
        child->timed_out ? arena_printf(child->arena, "%s timed out after %g s", name,
                                        (double)child->command.timeout_ms / 1000)
        : signal         ? arena_printf(child->arena, "%s was killed by signal %d", name, signal)
                         : arena_printf(child->arena, "%s exited with %d", name, (int)status);
    if (child->open_streams)
        uv_timer_start(&child->timer, on_timer, LINGER_MS, 0);
    else
        finish(child);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)handle;
    *buffer = uv_buf_init(must_realloc(NULL, suggested), (unsigned)suggested);
}

static void on_output(uv_stream_t *pipe, ssize_t count, const uv_buf_t *buffer)
{
    struct stream *stream = CONTAINER_OF(pipe, struct stream, pipe);
    struct child *child = stream->child;
    if (count > 0) {
        keep_output(stream, buffer->base, (size_t)count);
        if (child->alive && has_said_fatal_text(child))
            kill_child(child);
    } else if (count < 0) {
        uv_read_stop(pipe);
        if (--child->open_streams == 0 && !child->alive)
            finish(child);
    }
    free(buffer->base);
}

static void on_written(uv_write_t *write, int status)
{
    (void)status; /* It need not read its input. */
    struct child *child = CONTAINER_OF(write, struct child, write);
    child->input.data = child;
    if (!uv_is_closing((uv_handle_t *)&child->input))
        uv_close((uv_handle_t *)&child->input, on_closed);
}

static char **environment_for(struct arena *arena, struct words settings)
{
    struct words result = {0};
    for (char **variable = environ; *variable; variable++) {
        bool replaced = false;
        for (size_t i = 0; i < settings.count; i++) {
            size_t length = strcspn(settings.items[i], "=");
            replaced |= strncmp(*variable, settings.items[i], length) == 0 &&
                        (!settings.items[i][length] || (*variable)[length] == '=');
        }
        if (!replaced)
            words_add(arena, &result, *variable);
    }
    for (size_t i = 0; i < settings.count; i++)
        if (strchr(settings.items[i], '='))
            words_add(arena, &result, settings.items[i]);
    words_add(arena, &result, NULL);
    return result.items;
}

/* libuv's own pipes are sockets, which a program cannot open as /dev/stdin or /dev/stderr. Returns
 * libuv's status. The caller closes the child's end. */
static int open_pipe(uv_pipe_t *own_end, bool is_input, int *childs_end)
{
    uv_file ends[2];
    int status = uv_pipe(ends, 0, 0);
    if (status)
        return status;
    *childs_end = ends[!is_input];
    status = uv_pipe_open(own_end, ends[is_input]);
    if (status)
        close(ends[is_input]);
    return status;
}

static int spawn(struct child *child)
{
    const struct command *command = &child->command;
    uv_pipe_t *pipes[] = {&child->input, &child->streams[0].pipe, &child->streams[1].pipe};
    uv_stdio_container_t stdio[3] = {{.flags = command->attached ? UV_INHERIT_FD : UV_IGNORE}};
    int ends[] = {-1, -1, -1}, status = 0;
    for (int i = command->input ? 0 : 1; i < 3 && !status; i++) {
        status = open_pipe(pipes[i], i == STDIN_FILENO, &ends[i]);
        stdio[i] = (uv_stdio_container_t){UV_INHERIT_FD, {.fd = ends[i]}};
    }
    uv_process_options_t options = {.exit_cb = on_exited,
                                    .file = command->argv.items[0],
                                    .args = command->argv.items,
                                    .env = environment_for(child->arena, command->settings),
                                    .flags = command->attached ? 0 : UV_PROCESS_DETACHED,
                                    .stdio_count = 3,
                                    .stdio = stdio};
    if (!status) {
        child->open_handles++;
        status = uv_spawn(child->runner->loop, &child->process, &options);
    }
    for (int i = 0; i < 3; i++)
        if (ends[i] >= 0)
            close(ends[i]);
    return status;
}

static void start(struct child *child)
{
    uv_loop_t *loop = child->runner->loop;
    const struct command *command = &child->command;
    uv_timer_init(loop, &child->timer);
    uv_pipe_init(loop, &child->input, 0);
    for (int i = 0; i < 2; i++) {
        child->streams[i] = (struct stream){.text = {.arena = child->arena}, .child = child};
        uv_pipe_init(loop, &child->streams[i].pipe, 0);
    }
    child->open_handles = 4;
    int status = spawn(child);
    if (status) {
        child->result.summary = arena_printf(child->arena, "cannot run %s: %s",
                                             command->argv.items[0], uv_strerror(status));
        finish(child);
        return;
    }
    child->alive = child->result.started = true;
    for (int i = 0; i < 2; i++)
        child->open_streams +=
            uv_read_start((uv_stream_t *)&child->streams[i].pipe, lend_buffer, on_output) == 0;
    if (command->input) {
        uv_buf_t buffer = uv_buf_init((char *)command->input, (unsigned)strlen(command->input));
        if (uv_write(&child->write, (uv_stream_t *)&child->input, &buffer, 1, on_written) != 0)
            on_written(&child->write, 0);
    }
    if (command->timeout_ms)
        uv_timer_start(&child->timer, on_timer, (uint64_t)command->timeout_ms, 0);
}

static void start_next(struct runner *runner)
{
    struct child *child;
    while (runner->running_count < runner->limit &&
           (child = LIST_FIRST(struct child, &runner->waiting, link))) {
        list_append(&runner->running, &child->link);
        runner->running_count++;
        start(child);
    }
}

static struct words copy_words(struct arena *arena, struct words words)
{
    struct words copy = {ARENA_ARRAY(arena, char *, words.count + 1), words.count};
    for (size_t i = 0; i < words.count; i++)
        copy.items[i] = arena_strdup(arena, words.items[i]);
    return copy;
}

void runner_run(struct runner *runner, const struct command *command, process_done_fn *done,
                void *context)
{
    struct arena *arena = arena_create();
    struct child *child = ARENA_NEW(arena, struct child);
    *child = (struct child){
        .runner = runner, .arena = arena, .command = *command, .done = done, .context = context};
    child->command.argv = copy_words(arena, command->argv);
    child->command.settings = copy_words(arena, command->settings);
    child->command.input = command->input ? arena_strdup(arena, command->input) : NULL;
    list_append(&runner->waiting, &child->link);
    start_next(runner);
}

void runner_kill(struct runner *runner)
{
    LIST_EACH (struct child, child, &runner->running, link)
        if (child->alive)
            on_timer(&child->timer);
}

struct keeper {
    struct arena *arena;
    struct process_result result;
};

static void keep(void *context, const struct process_result *result)
{
    struct keeper *keeper = context;
    keeper->result = *result;
    keeper->result.output = arena_strdup(keeper->arena, result->output);
    keeper->result.errors = arena_strdup(keeper->arena, result->errors);
    keeper->result.summary = arena_strdup(keeper->arena, result->summary);
}

struct process_result process_run(struct arena *arena, const struct command *command)
{
    uv_loop_t loop;
    struct keeper keeper = {.arena = arena};
    struct runner runner = {.loop = &loop, .limit = 1};
    INVARIANT(uv_loop_init(&loop) == 0);
    runner_run(&runner, command, keep, &keeper);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return keeper.result;
}

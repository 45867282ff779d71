#include "agent/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/children.h"
#include "agent/fields.h"
#include "agent/frames.h"
#include "agent/network.h"

struct session {
    struct signed_stream caller;
    int pipes[3][2]; /* the command's standard streams */
    pid_t command;
};

static _Noreturn void become_command(struct arena *arena, const struct session *session,
                                     struct fields start)
{
    for (int stream = 0; stream < 3; stream++)
        dup2(session->pipes[stream][stream != STDIN_FILENO], stream);
    const char *folder = fields_take(&start), *line = fields_take(&start);
    struct words variables = fields_take_list(arena, &start);
    for (size_t i = 0; i < variables.count; i++)
        putenv(variables.items[i]);
    if (chdir(folder) != 0 && chdir(text_or_empty(getenv("HOME"))) != 0)
        run_warn("cannot enter %s on %s", folder, text_or_empty(getenv("RESV_NODE")));
    /* Launchers write their commands for the user's shell, as they do for ssh. */
    char *shell = getenv("SHELL");
    become_program(
        arena,
        (struct words){(char *[]){shell && shell[0] ? shell : "/bin/sh", "-c", (char *)line}, 3});
}

/* It has a thread of its own, since a command may write before it reads. */
static void *pass_input(void *context)
{
    struct session *session = context;
    struct text body = {.arena = arena_create()};
    int input = session->pipes[STDIN_FILENO][1];
    for (enum frame_type type; frame_receive_signed(&session->caller, &type, &body);)
        if (input >= 0 && (!body.length || !network_write(input, body.bytes, body.length))) {
            close(input);
            input = -1;
        }
    /* The caller has gone. Until this process ends, the command's id cannot be another's. */
    kill(session->command, SIGHUP);
    _exit(0);
}

static void pass_output(const struct session *session)
{
    struct pollfd streams[] = {{session->pipes[STDOUT_FILENO][0], POLLIN},
                               {session->pipes[STDERR_FILENO][0], POLLIN}};
    char chunk[FRAME_CHUNK_BYTES];
    while (streams[0].fd >= 0 || streams[1].fd >= 0) {
        if (poll(streams, 2, -1) < 0)
            continue;
        for (int i = 0; i < 2; i++) {
            if (!streams[i].revents)
                continue;
            ssize_t count = read(streams[i].fd, chunk, sizeof chunk);
            if (count <= 0 || !frame_send(session->caller.socket, i ? FRAME_ERRORS : FRAME_OUTPUT,
                                          chunk, (size_t)count))
                streams[i].fd = -1;
        }
    }
}

static uint8_t await_status(pid_t command)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)command, &info, WEXITED | WNOWAIT);
    return (uint8_t)(info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status);
}

void session_serve(const struct run *run, int socket)
{
    struct arena *arena = run->arena;
    struct session session = {.caller = {socket, run->key}};
    struct text start = {.arena = arena};
    enum frame_type type;
    if (!frame_receive_signed(&session.caller, &type, &start) || type != FRAME_START)
        _exit(1);
    bool has_pipes = true;
    for (int stream = 0; stream < 3; stream++)
        has_pipes &= pipe2(session.pipes[stream], O_CLOEXEC) == 0;
    session.command = has_pipes ? fork() : -1;
    if (session.command == 0)
        become_command(arena, &session, (struct fields){start.bytes, start.length});
    pthread_t reader;
    if (session.command < 0 || (errno = pthread_create(&reader, NULL, pass_input, &session)))
        run_fail(1, "cannot start a command: %s", strerror(errno));
    for (int stream = 0; stream < 3; stream++)
        close(session.pipes[stream][stream != STDIN_FILENO]);
    pass_output(&session);
    frame_send(socket, FRAME_STATUS, &(uint8_t){await_status(session.command)}, 1);
    /* Closing a socket that has unread input could lose the output. */
    pthread_join(reader, NULL);
    _exit(0);
}

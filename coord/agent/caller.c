#include "agent/caller.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/fields.h"
#include "agent/frames.h"
#include "agent/launchers.h"
#include "agent/network.h"
#include "base/invariant.h"

#define SSH_OPTIONS_WITH_VALUES "BbcDEeFIiJLlmOoPpQRSWw"

static struct signed_stream call(const struct run *run, struct sockaddr_in *coordinator,
                                 const char *host, const char *line)
{
    struct arena *arena = arena_create();
    struct text start = {.arena = arena};
    struct words variables = {0};
    char folder[PATH_MAX];
    for (char **variable = environ; *variable; variable++)
        if (!variable_is_local(*variable))
            words_add(arena, &variables, *variable);
    fields_add(&start, text_or_empty(getcwd(folder, sizeof folder)));
    fields_add(&start, line);
    fields_add_list(&start, variables);
    struct signed_stream stream = {network_dial(run, coordinator, ROLE_CALLER, 0, host), run->key};
    frame_send_signed(&stream, FRAME_START, start.bytes, start.length);
    arena_destroy(arena);
    return stream;
}

/* Passes on the output of all the calls, and returns the highest of their statuses. */
static int collect(const struct run *run, struct pollfd *calls, char *const *hosts, size_t count)
{
    struct text body = {.arena = run->arena};
    int status = 0;
    for (size_t left = count; left;) {
        if (poll(calls, count, -1) < 0)
            continue;
        for (size_t i = 0; i < count; i++) {
            enum frame_type type;
            if (!calls[i].revents)
                continue;
            if (!frame_receive(calls[i].fd, &type, &body))
                run_fail(RUN_CANNOT_CONNECT, "the connection to %s was lost", hosts[i]);
            if (type == FRAME_OUTPUT || type == FRAME_ERRORS) {
                network_write((int)type, body.bytes, body.length);
                continue;
            }
            status = MAX(status, (uint8_t)text_string(&body)[0]);
            calls[i].fd = -1;
            left--;
        }
    }
    return status;
}

/* Takes the options off the front of *words. */
static void skip_options(struct words *words, bool *has_input)
{
    while (words->count && words->items[0][0] == '-' && words->items[0][1]) {
        const char *letters = words->items[0] + 1;
        size_t switches = strcspn(letters, SSH_OPTIONS_WITH_VALUES);
        size_t taken = letters[switches] && !letters[switches + 1] && words->count > 1 ? 2 : 1;
        *has_input &= !memchr(letters, 'n', switches);
        *words = (struct words){words->items + taken, words->count - taken};
        if (text_equal(letters, "-"))
            return;
    }
}

struct rsh_arguments rsh_parse(struct words arguments)
{
    struct rsh_arguments parsed = {.has_input = true};
    skip_options(&arguments, &parsed.has_input);
    if (!arguments.count)
        return parsed;
    const char *sign = strrchr(arguments.items[0], '@');
    parsed.host = sign ? sign + 1 : arguments.items[0];
    parsed.command = (struct words){arguments.items + 1, arguments.count - 1};
    skip_options(&parsed.command, &parsed.has_input);
    return parsed;
}

static void *pass_input(void *context)
{
    struct signed_stream *stream = context;
    char chunk[FRAME_CHUNK_BYTES];
    ssize_t count;
    do {
        poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1);
        count = read(STDIN_FILENO, chunk, sizeof chunk);
    } while (frame_send_signed(stream, FRAME_INPUT, chunk, (size_t)MAX(count, 0)) && count > 0);
    return NULL;
}

int caller_rsh(const struct run *run, struct words arguments)
{
    struct rsh_arguments parsed = rsh_parse(arguments);
    if (!parsed.command.count)
        run_fail(RUN_CANNOT_CONNECT, "usage: $RESV_RSH [SSH_OPTIONS] HOST COMMAND");
    struct signed_stream *stream = ARENA_NEW(run->arena, struct signed_stream);
    *stream = call(run, &(struct sockaddr_in){0}, parsed.host,
                   text_join(run->arena, parsed.command.items, parsed.command.count, " "));
    pthread_t reader;
    if (!parsed.has_input)
        frame_send_signed(stream, FRAME_INPUT, "", 0);
    else if ((errno = pthread_create(&reader, NULL, pass_input, stream)))
        run_fail(RUN_CANNOT_CONNECT, "cannot start a thread: %s", strerror(errno));
    return collect(run, &(struct pollfd){stream->socket, POLLIN}, (char *[]){(char *)parsed.host},
                   1);
}

/* Hydra tells its proxies the name of mpiexec's host, which other clusters may not know. If that is
 * the coordinator's host, each agent knows an address that works. */
static char *proxy_line(struct arena *arena, struct words proxy)
{
    struct text line = {.arena = arena};
    text_add(&line, "exec");
    for (size_t i = 0; i < proxy.count; i++) {
        const char *word = proxy.items[i], *port = strrchr(word, ':');
        if (i && text_equal(proxy.items[i - 1], "--control-port") && port && !getenv("RESV_NODE"))
            text_addf(&line, " \"$RESV_COORDINATOR\"%s", text_shell_quote(arena, port));
        else
            text_addf(&line, " %s", text_shell_quote(arena, word));
    }
    return text_string(&line);
}

/* --nodelist A,B -N 2 -n 2 --input none PROXY... --proxy-id -1 */
int caller_launch(const struct run *run, struct words arguments)
{
    struct arena *arena = run->arena;
    struct words hosts = {0};
    size_t at = 0;
    for (; at + 1 < arguments.count && arguments.items[at][0] == '-'; at += 2)
        if (text_equal(arguments.items[at], "--nodelist"))
            hosts = text_split(arena, arguments.items[at + 1], ",");
    if (!hosts.count || at + 1 >= arguments.count ||
        !text_equal(arguments.items[arguments.count - 1], "-1"))
        run_fail(RUN_CANNOT_CONNECT, "this mpiexec calls its launcher in a way that resv does not "
                                     "know; give it: -launcher ssh -launcher-exec $RESV_RSH");
    const char *line =
        proxy_line(arena, (struct words){arguments.items + at, arguments.count - at - 1});
    struct pollfd *calls = ARENA_ARRAY(arena, struct pollfd, hosts.count);
    struct sockaddr_in coordinator = {0};
    network_raise_limit();
    /* With -1 for its id, a proxy would take SLURM_NODEID, which counts within one job. */
    for (size_t i = 0; i < hosts.count; i++) {
        struct signed_stream stream =
            call(run, &coordinator, hosts.items[i], arena_printf(arena, "%s %zu", line, i));
        frame_send_signed(&stream, FRAME_INPUT, "", 0);
        calls[i] = (struct pollfd){stream.socket, POLLIN};
    }
    return collect(run, calls, hosts.items, hosts.count);
}

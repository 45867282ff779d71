#include "daemon/clients.h"

#include <arpa/inet.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <uthash.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/list.h"
#include "daemon/callers.h"
#include "process/accounts.h"
#include "process/blocking.h"

#define HEADER_BYTES 4
#define READ_BYTES 65536

/* The time that a client has to send a whole request, and to read the answer. */
#define SILENCE_MS 30000

/* The total size of one user's unanswered requests. */
#define BYTES_PER_USER_MAX ((size_t)4 * REQUEST_BYTES_MAX)

/* The same for all users. Small requests are taken even then. */
#define BYTES_MAX ((size_t)128 << 20)
#define SMALL_BYTES_MAX 65536

/* The answers that clients have yet to read. Past this, the slowest are disconnected. */
#define UNREAD_BYTES_MAX ((size_t)128 << 20)

/* Requests are handed over for this long in each turn of the loop. */
#define TURN_NS 5000000

struct user {
    UT_hash_handle hh;
    uid_t uid;
    size_t connections, bytes;
};

struct connection {
    struct ticket ticket;
    struct clients *clients;
    struct user *user;
    uv_pipe_t pipe;
    uv_timer_t timer;
    uv_work_t work;
    uv_write_t write;
    int open_handles;
    bool closes_after_answer;
    bool is_own_process; /* the HTTP server, which names the user that it acts for */

    struct arena *arena; /* of one request and its answer */
    uint8_t header[HEADER_BYTES];
    Bytes body;
    size_t received; /* header included */
    Caller *caller;
    struct words operators;
    struct link link; /* among those that are ready, or have an unread answer */
    size_t unread_bytes;
};

struct clients {
    uv_pipe_t listener;
    clients_request_fn *on_request;
    void *context;
    struct user *users;
    struct ticket *pending;
    struct link ready, unread;
    size_t bytes, unread_bytes;
    uv_idle_t idle;
    uint64_t last_ticket;
    struct arena *arena, *operators_arena;
    char *own_name;
    struct words operators;
};

static void await_request(struct connection *connection);

static bool is_privileged(const struct user *user)
{
    return callers_is_privileged(user->uid);
}

static void release_request(struct connection *connection)
{
    connection->user->bytes -= connection->body.len;
    connection->clients->bytes -= connection->body.len;
    connection->body = (Bytes){0};
}

static void release_answer(struct connection *connection)
{
    connection->clients->unread_bytes -= connection->unread_bytes;
    connection->unread_bytes = 0;
    link_remove(&connection->link);
}

static void on_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    if (--connection->open_handles)
        return;
    struct user *user = connection->user;
    release_request(connection);
    if (--user->connections == 0) {
        HASH_DEL(connection->clients->users, user);
        free(user);
    }
    arena_destroy(connection->arena);
    free(connection);
}

static void hang_up(struct connection *connection)
{
    if (uv_is_closing((uv_handle_t *)&connection->pipe))
        return;
    release_answer(connection);
    uv_close((uv_handle_t *)&connection->pipe, on_closed);
    uv_close((uv_handle_t *)&connection->timer, on_closed);
}

static void on_silence(uv_timer_t *timer)
{
    hang_up(timer->data);
}

static void on_answered(uv_write_t *write, int status)
{
    struct connection *connection = CONTAINER_OF(write, struct connection, write);
    if (status || connection->closes_after_answer ||
        uv_is_closing((uv_handle_t *)&connection->pipe))
        hang_up(connection);
    else
        await_request(connection);
}

static void answer(struct connection *connection, Bytes reply)
{
    struct clients *clients = connection->clients;
    while (clients->unread_bytes > UNREAD_BYTES_MAX)
        hang_up(LIST_FIRST(struct connection, &clients->unread, link));
    clients->unread_bytes += connection->unread_bytes = reply.len;
    list_append(&clients->unread, &connection->link);
    uint32_t length = htonl((uint32_t)reply.len);
    char *frame = arena_alloc(connection->arena, HEADER_BYTES + reply.len);
    memcpy(frame, &length, HEADER_BYTES);
    if (reply.len)
        memcpy(frame + HEADER_BYTES, reply.data, reply.len);
    uv_buf_t buffer = uv_buf_init(frame, (unsigned)(HEADER_BYTES + reply.len));
    uv_timer_start(&connection->timer, on_silence, SILENCE_MS, 0);
    if (uv_write(&connection->write, (uv_stream_t *)&connection->pipe, &buffer, 1, on_answered) !=
        0)
        hang_up(connection);
}

static Bytes pack_failure(struct arena *arena, Failure__Status status, const char *code,
                          const char *message)
{
    Reply *reply = PB_NEW(arena, reply);
    reply->failure->status = status;
    reply->failure->code = pb_text(code);
    reply->failure->message = pb_text(message);
    return pb_pack(arena, reply);
}

static void refuse_and_close(struct connection *connection, Failure__Status status,
                             const char *code, const char *message)
{
    uv_read_stop((uv_stream_t *)&connection->pipe);
    connection->closes_after_answer = true;
    answer(connection, pack_failure(connection->arena, status, code, message));
}

void clients_answer(struct clients *clients, uint64_t ticket, Bytes reply)
{
    struct ticket *pending;
    HASH_FIND(hh, clients->pending, &ticket, sizeof ticket, pending);
    INVARIANT(pending != NULL);
    HASH_DEL(clients->pending, pending);
    pending->on_answer(pending, reply);
}

void clients_fail(struct clients *clients, uint64_t ticket, Failure__Status status,
                  const char *code, const char *message)
{
    struct arena *arena = arena_create();
    clients_answer(clients, ticket, pack_failure(arena, status, code, message));
    arena_destroy(arena);
}

static void identify(uv_work_t *work)
{
    struct connection *connection = CONTAINER_OF(work, struct connection, work);
    Caller *caller = connection->caller;
    if (!connection->is_own_process) {
        callers_identify(connection->arena, connection->user->uid, connection->operators, caller);
        return;
    }
    struct arena *scratch = arena_create();
    const Request *request = pb_unpack_within(scratch, &request__descriptor, connection->body,
                                              REQUEST_DECODED_BYTES_MAX);
    caller->user = arena_strdup(connection->arena, request ? request->caller->user : "");
    arena_destroy(scratch);
    caller->is_remote = true;
    caller->only_reads = !caller->user[0];
    if (caller->user[0])
        callers_identify_named(connection->arena, connection->operators, caller);
}

/* The core copies what it keeps, so a request that waits there takes no memory here. */
bool clients_submit(struct clients *clients, struct ticket *ticket, Bytes bytes,
                    const Caller *caller)
{
    struct arena *arena = arena_create();
    Request *request =
        pb_unpack_within(arena, &request__descriptor, bytes, REQUEST_DECODED_BYTES_MAX);
    ticket->number = ++clients->last_ticket;
    HASH_ADD(hh, clients->pending, number, sizeof ticket->number, ticket);
    if (request) {
        request->caller = pb_copy(arena, caller);
        clients->on_request(clients->context, ticket->number, request);
    } else if (arena_used(arena) > REQUEST_DECODED_BYTES_MAX) {
        clients_fail(clients, ticket->number, FAILURE__STATUS__BAD_INPUT, "too_large",
                     "the request takes over 12 MB of memory; send less at once. A reservation "
                     "has at most 2000 occurrences");
    } else {
        clients_fail(clients, ticket->number, FAILURE__STATUS__BAD_INPUT, "bad_request",
                     "the request does not decode; its text must be UTF-8");
    }
    arena_destroy(arena);
    return request != NULL;
}

static void on_answer(struct ticket *ticket, Bytes reply)
{
    answer(CONTAINER_OF(ticket, struct connection, ticket), reply);
}

static void hand_over(struct connection *connection)
{
    struct arena *of_request = connection->arena;
    connection->arena = arena_create();
    connection->ticket.on_answer = on_answer;
    if (!clients_submit(connection->clients, &connection->ticket, connection->body,
                        connection->caller))
        connection->closes_after_answer = true;
    arena_destroy(of_request);
}

static void on_idle(uv_idle_t *idle)
{
    struct clients *clients = CONTAINER_OF(idle, struct clients, idle);
    uint64_t until_ns = uv_hrtime() + TURN_NS;
    for (struct connection *connection;
         (connection = LIST_FIRST(struct connection, &clients->ready, link));) {
        if (uv_hrtime() > until_ns)
            return;
        link_remove(&connection->link);
        hand_over(connection);
    }
    uv_idle_stop(idle);
}

static void on_identified(uv_work_t *work, int status)
{
    (void)status;
    struct connection *connection = CONTAINER_OF(work, struct connection, work);
    list_append(&connection->clients->ready, &connection->link);
    uv_idle_start(&connection->clients->idle, on_idle);
}

/* Until the answer, nothing is read and nothing can close the connection. */
static void take_request(struct connection *connection)
{
    struct clients *clients = connection->clients;
    Caller *caller = connection->caller = PB_NEW(connection->arena, caller);
    uv_read_stop((uv_stream_t *)&connection->pipe);
    uv_timer_stop(&connection->timer);
    if (is_privileged(connection->user) && !connection->is_own_process) {
        caller->user = connection->user->uid ? clients->own_name : "root";
        caller->is_operator = true;
        on_identified(&connection->work, 0);
        return;
    }
    connection->operators = (struct words){0};
    words_add_copies(connection->arena, &connection->operators, clients->operators);
    blocking_queue(connection->pipe.loop, BLOCKING_CALLERS, &connection->work, identify,
                   on_identified);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct connection *connection = handle->data;
    size_t at = connection->received;
    *buffer =
        at < HEADER_BYTES
            ? uv_buf_init((char *)connection->header + at, (unsigned)(HEADER_BYTES - at))
            : uv_buf_init((char *)connection->body.data + (at - HEADER_BYTES),
                          (unsigned)MIN(READ_BYTES, HEADER_BYTES + connection->body.len - at));
}

static bool make_room(struct connection *connection)
{
    uint32_t length;
    memcpy(&length, connection->header, HEADER_BYTES);
    length = ntohl(length);
    if (length > REQUEST_BYTES_MAX) {
        refuse_and_close(connection, FAILURE__STATUS__BAD_INPUT, "too_large",
                         "the request is over 4 MB; write host lists with ranges");
        return false;
    }
    if (connection->user->bytes + length > BYTES_PER_USER_MAX) {
        refuse_and_close(connection, FAILURE__STATUS__REFUSED, "too_many",
                         "your requests under way add up to over 16 MB; let some finish");
        return false;
    }
    if (length > SMALL_BYTES_MAX && connection->clients->bytes + length > BYTES_MAX) {
        refuse_and_close(connection, FAILURE__STATUS__REFUSED, "too_many",
                         "resvd is busy with large requests, and did nothing; try again later");
        return false;
    }
    connection->clients->bytes += length;
    connection->user->bytes += length;
    connection->body = (Bytes){length, arena_alloc(connection->arena, length)};
    return true;
}

static void on_input(uv_stream_t *pipe, ssize_t count, const uv_buf_t *buffer)
{
    (void)buffer;
    struct connection *connection = pipe->data;
    if (count < 0)
        hang_up(connection);
    if (count <= 0)
        return;
    connection->received += (size_t)count;
    if (connection->received == HEADER_BYTES && !make_room(connection))
        return;
    if (connection->received == HEADER_BYTES + connection->body.len)
        take_request(connection);
}

static void await_request(struct connection *connection)
{
    arena_reset(connection->arena);
    release_request(connection);
    release_answer(connection);
    connection->received = 0;
    uv_timer_start(&connection->timer, on_silence, SILENCE_MS, 0);
    if (uv_read_start((uv_stream_t *)&connection->pipe, lend_buffer, on_input) != 0)
        hang_up(connection);
}

static struct user *user_of(struct clients *clients, uid_t uid)
{
    struct user *user;
    HASH_FIND(hh, clients->users, &uid, sizeof uid, user);
    if (!user) {
        user = must_alloc(sizeof *user);
        user->uid = uid;
        HASH_ADD(hh, clients->users, uid, sizeof uid, user);
    }
    return user;
}

static void on_connection(uv_stream_t *listener, int status)
{
    struct clients *clients = CONTAINER_OF(listener, struct clients, listener);
    if (status)
        return;
    struct connection *connection = must_alloc(sizeof *connection);
    *connection =
        (struct connection){.clients = clients, .arena = arena_create(), .open_handles = 2};
    uv_pipe_init(listener->loop, &connection->pipe, 0);
    uv_timer_init(listener->loop, &connection->timer);
    connection->pipe.data = connection->timer.data = connection;
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    int fd;
    bool is_identified = uv_accept(listener, (uv_stream_t *)&connection->pipe) == 0 &&
                         uv_fileno((uv_handle_t *)&connection->pipe, &fd) == 0 &&
                         getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    connection->user = user_of(clients, peer.uid);
    connection->is_own_process = peer.pid == getpid();
    size_t most =
        is_privileged(connection->user) ? OPERATOR_CONNECTIONS_MAX : CONNECTIONS_PER_USER_MAX;
    connection->user->connections++;
    if (!is_identified)
        hang_up(connection);
    else if (connection->user->connections > most)
        refuse_and_close(connection, FAILURE__STATUS__REFUSED, "too_many",
                         arena_printf(connection->arena,
                                      "you have %zu connections to resvd already; let some finish",
                                      most));
    else
        await_request(connection);
}

static bool clear_path(const char *name, const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat info;
    if (strlen(name) >= sizeof address.sun_path)
        return error_set(error, "the socket's path %s is too long, or its folder is missing", path);
    if (lstat(name, &info) != 0)
        return true;
    memcpy(address.sun_path, name, strlen(name));
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool answered =
        connect(probe, (struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN;
    close(probe);
    if (answered || !S_ISSOCK(info.st_mode))
        return error_set(error, "%s %s; give \"socket\" another path", path,
                         answered ? "is in use by another resvd" : "exists and is no socket");
    unlink(name);
    return true;
}

struct clients *clients_create(uv_loop_t *loop, const char *path, clients_request_fn *on_request,
                               void *context, struct error *error)
{
    struct clients *clients = must_alloc(sizeof *clients);
    *clients = (struct clients){.on_request = on_request,
                                .context = context,
                                .arena = arena_create(),
                                .operators_arena = arena_create()};
    clients->own_name = accounts_user_name(clients->arena, geteuid());
    uv_idle_init(loop, &clients->idle);
    uv_pipe_init(loop, &clients->listener, 0);
    const char *name = files_socket_name(clients->arena, path);
    if (!clear_path(name, path, error))
        return NULL;
    int status = uv_pipe_bind(&clients->listener, name);
    /* Everyone may connect. What they may do depends on who they are. */
    if (!status && chmod(name, 0666) != 0)
        status = uv_translate_sys_error(errno);
    status =
        status ? status : uv_listen((uv_stream_t *)&clients->listener, SOMAXCONN, on_connection);
    if (status)
        error_set(error, "cannot listen on %s: %s; does its folder exist?", path,
                  uv_strerror(status));
    return status ? NULL : clients;
}

void clients_set_operators(struct clients *clients, struct words operators)
{
    arena_reset(clients->operators_arena);
    clients->operators = (struct words){0};
    words_add_copies(clients->operators_arena, &clients->operators, operators);
}

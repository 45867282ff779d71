#include "daemon/logins.h"

#include <netdb.h>

#include "base/limits.h"
#include "base/list.h"
#include "base/log.h"
#include "daemon/callers.h"
#include "daemon/login_quota.h"
#include "generated/login.pb-c.h"
#include "net/channel.h"
#include "net/credential.h"
#include "net/listener.h"
#include "patch/failure.h"
#include "process/blocking.h"

/* Connections whose user is not known. Past this, the oldest is closed. */
#define ANONYMOUS_MAX 512
#define ANONYMOUS_MS 10000

/* Credentials that wait for munged. */
#define CHECKS_MAX 256

/* The time that a user has to send the request, and to read the answer. */
#define SILENCE_MS 30000

/* The answers that clients have yet to read. Past this, the slowest are disconnected. */
#define UNREAD_BYTES_MAX ((size_t)64 << 20)

/* Connections are served for this long in each turn of the loop. */
#define TURN_NS 5000000

#define REFUSAL_LOG_MS 10000
#define DISCARD_BYTES 16384

struct login;

/* Does a connection's next piece of work. If that is done, it has set the next step, or NULL while
 * munged or the core has the request. Until they answer, nothing closes the connection. */
typedef enum channel_status step_fn(struct login *login);

struct login {
    struct logins *logins;
    struct arena *arena;
    struct channel *channel;
    step_fn *step;
    uv_poll_t poll;
    uv_timer_t timer;
    int open_handles;
    struct link turn;  /* among those that are ready */
    struct link place; /* among the anonymous, or those with an unread answer */
    Bytes frame;       /* that is being read */
    size_t unread_bytes, discarded_bytes;

    uv_work_t work;
    const char *munge_socket;
    struct words operators;
    struct audience audience;
    enum credential_verdict verdict;
    struct credential credential;
    struct error why_not;
    Caller *caller;

    struct login_share share;
    struct ticket ticket;
};

struct logins {
    uv_loop_t *loop;
    struct clients *clients;
    struct listener *listener;
    uv_idle_t idle;
    struct link ready, anonymous, unread;
    size_t anonymous_count, check_count, unread_bytes;
    struct login_quota quota;
    uint64_t refusal_logged_at;

    struct arena *arena; /* of the configuration */
    struct key_pair keys;
    const char *name, *munge_socket;
    struct words operators;
    Greeting greeting;
};

static void on_idle(uv_idle_t *idle);

static void make_ready(struct login *login)
{
    list_append(&login->logins->ready, &login->turn);
    uv_idle_start(&login->logins->idle, on_idle);
}

static void leave_place(struct login *login)
{
    if (link_is_listed(&login->place) && !login->unread_bytes)
        login->logins->anonymous_count--;
    login->logins->unread_bytes -= login->unread_bytes;
    login->unread_bytes = 0;
    link_remove(&login->place);
}

static void on_closed(uv_handle_t *handle)
{
    struct login *login = handle->data;
    if (--login->open_handles == 0)
        arena_destroy(login->arena);
}

static void hang_up(struct login *login)
{
    leave_place(login);
    link_remove(&login->turn);
    login_quota_leave(&login->logins->quota, &login->share);
    uv_close((uv_handle_t *)&login->poll, on_closed);
    uv_close((uv_handle_t *)&login->timer, on_closed);
    channel_destroy(login->channel);
}

static void on_silence(uv_timer_t *timer)
{
    hang_up(timer->data);
}

static void list_as_anonymous(struct login *login)
{
    struct logins *logins = login->logins;
    if (logins->anonymous_count == ANONYMOUS_MAX)
        hang_up(LIST_FIRST(struct login, &logins->anonymous, place));
    logins->anonymous_count++;
    list_append(&logins->anonymous, &login->place);
    uv_timer_start(&login->timer, on_silence, ANONYMOUS_MS, 0);
}

/* Closing a socket with unread input resets it, and the client could lose the answer. */
static enum channel_status await_close(struct login *login)
{
    char discarded[DISCARD_BYTES];
    ssize_t count = recv(channel_socket(login->channel), discarded, sizeof discarded, 0);
    login->discarded_bytes += count > 0 ? (size_t)count : 0;
    bool is_open = count > 0 || (count < 0 && errno == EAGAIN);
    return is_open && login->discarded_bytes <= 2 * LOGIN_REQUEST_BYTES_MAX ? CHANNEL_WANTS_READ
                                                                            : CHANNEL_FAILED;
}

static enum channel_status send_answer(struct login *login)
{
    enum channel_status status = channel_flush(login->channel);
    if (status == CHANNEL_DONE)
        login->step = await_close;
    return status;
}

static void queue_answer(struct login *login, Bytes reply, bool try_another)
{
    struct arena *scratch = arena_create();
    LoginAnswer answer = LOGIN_ANSWER__INIT;
    answer.reply = reply;
    answer.try_another = try_another;
    channel_queue(login->channel, pb_pack(scratch, &answer));
    arena_destroy(scratch);
    login->step = send_answer;
}

static enum channel_status refuse_as(struct login *login, Failure *failure, bool try_another)
{
    Reply *reply = PB_NEW(login->arena, reply);
    reply->failure = failure;
    queue_answer(login, pb_pack(login->arena, reply), try_another);
    return CHANNEL_DONE;
}

static void log_refusal(struct login *login, const Failure *failure)
{
    struct logins *logins = login->logins;
    uint64_t now = uv_now(logins->loop);
    if (logins->refusal_logged_at && now - logins->refusal_logged_at < REFUSAL_LOG_MS)
        return;
    struct sockaddr_storage from;
    socklen_t size = sizeof from;
    char host[NI_MAXHOST] = "an unknown address";
    if (getpeername(channel_socket(login->channel), (struct sockaddr *)&from, &size) == 0)
        getnameinfo((struct sockaddr *)&from, size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    log_line(LOG_LEVEL_WARNING, "turned away a client at %s: %s", host, failure->message);
    logins->refusal_logged_at = now;
}

/* Another peer may have another munge key or clock, or a munged that runs. */
static enum channel_status refuse_credential(struct login *login, enum credential_verdict verdict,
                                             const char *why)
{
    Failure failure = FAILURE__INIT;
    if (verdict == CREDENTIAL_UNCHECKED)
        failure_set(login->arena, &failure, FAILURE__STATUS__UNKNOWN, "munge_failed",
                    "%s cannot check munge credentials, and did nothing: %s", login->logins->name,
                    why);
    else
        failure_refuse(login->arena, &failure, "bad_credential",
                       "%s refuses the munge credential: %s", login->logins->name, why);
    log_refusal(login, &failure);
    return refuse_as(login, &failure, true);
}

static void on_answer(struct ticket *ticket, Bytes reply)
{
    struct login *login = CONTAINER_OF(ticket, struct login, ticket);
    struct logins *logins = login->logins;
    while (logins->unread_bytes > UNREAD_BYTES_MAX)
        hang_up(LIST_FIRST(struct login, &logins->unread, place));
    logins->unread_bytes += login->unread_bytes = reply.len + 1;
    list_append(&logins->unread, &login->place);
    queue_answer(login, reply, false);
    uv_timer_start(&login->timer, on_silence, SILENCE_MS, 0);
    make_ready(login);
}

static enum channel_status read_request(struct login *login)
{
    enum channel_status status = channel_receive_body(login->channel, login->frame);
    if (status != CHANNEL_DONE)
        return status;
    if (!credential_covers(&login->credential, login->frame))
        return refuse_credential(login, CREDENTIAL_BAD, "it was made for another request");
    login->step = NULL;
    login->ticket.on_answer = on_answer;
    uv_timer_stop(&login->timer);
    clients_submit(login->logins->clients, &login->ticket, login->frame, login->caller);
    return CHANNEL_DONE;
}

static enum channel_status admit_request(struct login *login)
{
    size_t length;
    enum channel_status status = channel_receive_length(login->channel, &length);
    if (status != CHANNEL_DONE)
        return status;
    Failure failure = FAILURE__INIT;
    enum quota_verdict verdict = login_quota_enter(&login->logins->quota, login->credential.uid,
                                                   length, &login->share, login->arena, &failure);
    if (verdict != QUOTA_ADMITTED)
        return refuse_as(login, &failure, verdict == QUOTA_PEER_BUSY);
    leave_place(login);
    uv_timer_start(&login->timer, on_silence, SILENCE_MS, 0);
    login->frame = (Bytes){length, arena_alloc(login->arena, length)};
    login->step = read_request;
    return CHANNEL_DONE;
}

static void identify(uv_work_t *work)
{
    struct login *login = CONTAINER_OF(work, struct login, work);
    login->verdict =
        credential_check(login->munge_socket, &login->audience, (char *)login->frame.data,
                         &login->credential, &login->why_not);
    if (login->verdict != CREDENTIAL_GOOD)
        return;
    login->caller = PB_NEW(login->arena, caller);
    login->caller->is_remote = true;
    callers_identify(login->arena, login->credential.uid, login->operators, login->caller);
}

/* It counts as anonymous until it counts against its user. */
static void on_identified(uv_work_t *work, int status)
{
    (void)status;
    struct login *login = CONTAINER_OF(work, struct login, work);
    login->logins->check_count--;
    list_as_anonymous(login);
    if (login->verdict == CREDENTIAL_GOOD)
        login->step = admit_request;
    else
        refuse_credential(login, login->verdict, login->why_not.text);
    make_ready(login);
}

static enum channel_status read_credential(struct login *login)
{
    struct logins *logins = login->logins;
    enum channel_status status = channel_receive_body(login->channel, login->frame);
    if (status != CHANNEL_DONE)
        return status;
    if (logins->check_count == CHECKS_MAX)
        return refuse_credential(login, CREDENTIAL_UNCHECKED, "too many are waiting for munged");
    logins->check_count++;
    leave_place(login);
    uv_timer_stop(&login->timer);
    login->step = NULL;
    login->munge_socket = arena_strdup(login->arena, logins->munge_socket);
    words_add_copies(login->arena, &login->operators, logins->operators);
    blocking_queue(logins->loop, BLOCKING_LOGINS, &login->work, identify, on_identified);
    return CHANNEL_DONE;
}

static enum channel_status admit_credential(struct login *login)
{
    size_t length;
    enum channel_status status = channel_receive_length(login->channel, &length);
    if (status != CHANNEL_DONE)
        return status;
    if (length > CREDENTIAL_BYTES_MAX)
        return refuse_credential(login, CREDENTIAL_BAD, "it is too long");
    login->frame = (Bytes){length, arena_alloc(login->arena, length + 1)};
    login->step = read_credential;
    return CHANNEL_DONE;
}

static enum channel_status send_greeting(struct login *login)
{
    enum channel_status status = channel_flush(login->channel);
    if (status == CHANNEL_DONE)
        login->step = admit_credential;
    return status;
}

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    uv_poll_stop(poll);
    make_ready(poll->data);
}

static void advance(struct login *login)
{
    enum channel_status status = CHANNEL_DONE;
    while (status == CHANNEL_DONE && login->step)
        status = login->step(login);
    link_remove(&login->turn);
    if (status == CHANNEL_FAILED)
        hang_up(login);
    else if (status != CHANNEL_DONE)
        uv_poll_start(&login->poll, status == CHANNEL_WANTS_READ ? UV_READABLE : UV_WRITABLE,
                      on_socket_ready);
}

static void on_idle(uv_idle_t *idle)
{
    struct logins *logins = CONTAINER_OF(idle, struct logins, idle);
    uint64_t until_ns = uv_hrtime() + TURN_NS;
    while (!list_is_empty(&logins->ready) && uv_hrtime() < until_ns)
        advance(LIST_FIRST(struct login, &logins->ready, turn));
    if (list_is_empty(&logins->ready))
        uv_idle_stop(idle);
}

static void on_connection(void *context, int socket)
{
    struct logins *logins = context;
    struct arena *arena = arena_create();
    struct login *login = ARENA_NEW(arena, struct login);
    *login = (struct login){.logins = logins,
                            .arena = arena,
                            .channel = channel_to_client(socket, &logins->keys),
                            .step = send_greeting,
                            .open_handles = 2,
                            .audience.peer_key = arena_strdup(arena, logins->keys.public)};
    INVARIANT(uv_poll_init(logins->loop, &login->poll, socket) == 0 &&
              uv_random(NULL, NULL, login->audience.challenge, CHALLENGE_BYTES, 0, NULL) == 0);
    uv_timer_init(logins->loop, &login->timer);
    login->poll.data = login->timer.data = login;
    Greeting greeting = logins->greeting;
    greeting.challenge = (Bytes){CHALLENGE_BYTES, login->audience.challenge};
    channel_queue(login->channel, pb_pack(arena, &greeting));
    list_as_anonymous(login);
    uv_poll_start(&login->poll, UV_READABLE, on_socket_ready);
}

void logins_configure(struct logins *logins, const struct config *config,
                      const struct key_pair *keys)
{
    struct arena *arena = logins->arena;
    arena_reset(arena);
    logins->keys = *keys;
    logins->name = arena_strdup(arena, config->core.partition);
    logins->munge_socket = arena_strdup(arena, config->munge_socket);
    logins->operators = (struct words){0};
    words_add_copies(arena, &logins->operators, config->operators);
    logins->greeting = (Greeting)GREETING__INIT;
    logins->greeting.horizon = config->core.horizon;
    logins->greeting.self_service_nodes = config->core.self_service.max_nodes;
    listener_move(logins->listener, config->clients_listen);
}

struct logins *logins_create(uv_loop_t *loop, struct clients *clients, const struct config *config,
                             const struct key_pair *keys, struct error *error)
{
    struct logins *logins = must_alloc(sizeof *logins);
    *logins = (struct logins){.loop = loop, .clients = clients, .arena = arena_create()};
    uv_idle_init(loop, &logins->idle);
    logins->listener = listener_create(loop, config->clients_listen, on_connection, logins, error);
    if (!logins->listener)
        return NULL;
    logins_configure(logins, config, keys);
    return logins;
}

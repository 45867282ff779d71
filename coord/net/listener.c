#include "net/listener.h"

#include <netdb.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/log.h"
#include "config/cluster.h"
#include "process/blocking.h"

#define SOCKETS_MAX 16
#define ACCEPTS_PER_TURN 8
#define RETRY_MS 1000

struct listener {
    uv_loop_t *loop;
    listener_accept_fn *accept;
    void *context;
    char *address; /* NULL for none */
    uv_poll_t *sockets[SOCKETS_MAX];
    size_t count;
    uv_timer_t timer;
    bool has_said_why_not;

    /* These belong to the lookup's thread while it runs. */
    uv_work_t work;
    char *looked_up; /* NULL unless there is a lookup */
    struct addrinfo *found;
    int lookup_status;
    bool is_widened;
};

static void on_retry_due(uv_timer_t *timer);

static bool is_loopback(const struct addrinfo *found)
{
    bool all = true;
    for (; found; found = found->ai_next) {
        char host[NI_MAXHOST] = "";
        getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST);
        all &= text_starts(host, "127.") || text_equal(host, "::1");
    }
    return all;
}

/* Debian's /etc/hosts gives a host's own name the address 127.0.1.1, where no other host reaches
 * it. */
static void look_up(uv_work_t *work)
{
    struct listener *listener = CONTAINER_OF(work, struct listener, work);
    const char *address = listener->looked_up;
    bool is_everywhere = address[0] == '*';
    listener->lookup_status =
        is_everywhere ? 0 : cluster_resolve_address(address, 0, &listener->found);
    listener->is_widened = !is_everywhere && !listener->lookup_status &&
                           is_loopback(listener->found) && !cluster_is_loopback(address);
    if (listener->is_widened)
        freeaddrinfo(listener->found);
    struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    if (is_everywhere || listener->is_widened)
        listener->lookup_status =
            getaddrinfo(NULL, strrchr(address, ':') + 1, &hints, &listener->found);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void close_sockets(struct listener *listener)
{
    while (listener->count) {
        uv_handle_t *poll = (uv_handle_t *)listener->sockets[--listener->count];
        int socket;
        INVARIANT(uv_fileno(poll, &socket) == 0);
        uv_close(poll, free_handle);
        close(socket);
    }
}

static void retry_later(struct listener *listener, const char *why)
{
    if (!listener->has_said_why_not)
        log_line(LOG_LEVEL_ERROR, "cannot serve clients on %s: %s; trying again", listener->address,
                 why);
    listener->has_said_why_not = true;
    close_sockets(listener);
    uv_timer_start(&listener->timer, on_retry_due, RETRY_MS, 0);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct listener *listener = poll->data;
    int socket, accepted = 0;
    INVARIANT(uv_fileno((uv_handle_t *)poll, &socket) == 0);
    for (int i = 0; i < ACCEPTS_PER_TURN && accepted >= 0; i++)
        if ((accepted = accept4(socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0)
            listener->accept(listener->context, accepted);
    /* The socket stays readable, so the loop would spin. */
    if (accepted < 0 && (errno == EMFILE || errno == ENFILE))
        retry_later(listener, strerror(errno));
}

/* Returns 0 or an errno. */
static int open_socket(struct listener *listener, const struct addrinfo *at, bool has_others)
{
    int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (at->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){has_others}, sizeof(int));
    if (bind(fd, at->ai_addr, at->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        int failure = errno;
        close(fd);
        return failure;
    }
    uv_poll_t *poll = listener->sockets[listener->count++] = must_alloc(sizeof *poll);
    INVARIANT(uv_poll_init(listener->loop, poll, fd) == 0);
    poll->data = listener;
    uv_poll_start(poll, UV_READABLE, on_readable);
    return 0;
}

/* Returns 0 if it listens on any address that was found, and else an errno. */
static int open_sockets(struct listener *listener)
{
    int failure = EADDRNOTAVAIL;
    for (const struct addrinfo *at = listener->lookup_status ? NULL : listener->found;
         at && listener->count < SOCKETS_MAX; at = at->ai_next) {
        int status = open_socket(listener, at, listener->found->ai_next != NULL);
        failure = failure == EADDRNOTAVAIL && status != EAFNOSUPPORT ? status : failure;
    }
    return failure;
}

static void report(struct listener *listener, int failure)
{
    if (failure) {
        retry_later(listener, listener->lookup_status ? gai_strerror(listener->lookup_status)
                                                      : strerror(failure));
        return;
    }
    listener->has_said_why_not = false;
    log_line(LOG_LEVEL_INFO, "serving clients on %s%s", listener->address,
             listener->is_widened
                 ? ". That is a loopback address here, so it listens on all addresses instead"
                 : "");
}

static void end_lookup(struct listener *listener)
{
    if (!listener->lookup_status)
        freeaddrinfo(listener->found);
    text_keep(&listener->looked_up, NULL);
}

static void on_looked_up(uv_work_t *work, int status)
{
    (void)status;
    struct listener *listener = CONTAINER_OF(work, struct listener, work);
    if (text_equal(listener->looked_up, text_or_empty(listener->address)))
        report(listener, open_sockets(listener));
    else
        uv_timer_start(&listener->timer, on_retry_due, 0, 0);
    end_lookup(listener);
}

static void on_retry_due(uv_timer_t *timer)
{
    struct listener *listener = CONTAINER_OF(timer, struct listener, timer);
    if (!listener->address || listener->looked_up || listener->count)
        return;
    text_keep(&listener->looked_up, listener->address);
    blocking_queue(listener->loop, BLOCKING_HOSTS, &listener->work, look_up, on_looked_up);
}

void listener_move(struct listener *listener, const char *address)
{
    if (text_equal(address, text_or_empty(listener->address)))
        return;
    close_sockets(listener);
    text_keep(&listener->address, address);
    listener->has_said_why_not = false;
    on_retry_due(&listener->timer);
}

struct listener *listener_create(uv_loop_t *loop, const char *address, listener_accept_fn *accept,
                                 void *context, struct error *error)
{
    struct listener *listener = must_alloc(sizeof *listener);
    *listener = (struct listener){.loop = loop, .accept = accept, .context = context};
    uv_timer_init(loop, &listener->timer);
    if (!address[0])
        return listener;
    text_keep(&listener->address, address);
    text_keep(&listener->looked_up, address);
    look_up(&listener->work);
    int failure = open_sockets(listener);
    end_lookup(listener);
    if (failure && failure != EADDRNOTAVAIL) {
        error_set(error, "cannot serve clients on %s: %s; give \"clients\" another address",
                  address, strerror(failure));
        return NULL;
    }
    report(listener, failure);
    return listener;
}

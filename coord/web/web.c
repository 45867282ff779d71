#include "web/web.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/log.h"
#include "config/cluster.h"
#include "web/deadlines.h"
#include "web/service.h"

#define CONNECTIONS_MAX 1024U
#define CONNECTIONS_CROWD 900 /* from here on, idle ones make room for new ones */
#define STACK_BYTES ((size_t)1 << 20)
#define STREAM_BUFFER_BYTES 4096

/* What a client has for its headers, for its body, and to read the answer. */
#define SILENCE_SECONDS 30
#define BODY_SECONDS 10
#define DOWNLOAD_SECONDS 120

/* The answers that clients have yet to read. Past this, only small ones are given. */
#define UNREAD_BYTES_MAX ((size_t)256 << 20)
#define SMALL_BYTES_MAX 65536

struct web {
    struct arena *arena;
    struct MHD_Daemon *daemon;
    const char *address;
    struct service *service;
    struct deadlines *deadlines;
    atomic_size_t unread_bytes;
};

/* An answer's body, until it has been sent. */
struct body {
    struct web *web;
    size_t length;
    char bytes[];
};

/* The same for an event stream. */
struct events {
    struct service *service;
    struct stream *stream;
    unsigned rekeyings;
};

static void free_body(void *context)
{
    struct body *body = context;
    body->web->unread_bytes -= body->length;
    free(body);
}

static struct MHD_Response *respond_with_text(struct web *web, const char *text)
{
    size_t length = strlen(text);
    struct body *body = must_alloc(sizeof *body + length + 1);
    *body = (struct body){web, length};
    memcpy(body->bytes, text, length + 1);
    web->unread_bytes += length;
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
        length, body->bytes, free_body, body);
    INVARIANT(response != NULL);
    return response;
}

static ssize_t read_events(void *context, uint64_t position, char *buffer, size_t room)
{
    (void)position;
    struct events *events = context;
    size_t count = stream_read(events->stream, buffer, room);
    return count && service_count_rekeyings(events->service) == events->rekeyings
               ? (ssize_t)count
               : MHD_CONTENT_READER_END_OF_STREAM;
}

static void free_events(void *context)
{
    struct events *events = context;
    stream_close(events->stream);
    free(events);
}

static struct MHD_Response *respond_with_events(struct web *web, struct stream *stream)
{
    struct events *events = must_alloc(sizeof *events);
    *events = (struct events){web->service, stream, service_count_rekeyings(web->service)};
    struct MHD_Response *response = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, STREAM_BUFFER_BYTES, read_events, events, free_events);
    INVARIANT(response != NULL);
    MHD_add_response_header(response, "X-Accel-Buffering", "no"); /* for nginx */
    return response;
}

static void add_headers(struct MHD_Response *response, struct answer answer)
{
    const char *const headers[][2] = {
        {"Content-Type", answer.type},
        {"Content-Security-Policy", "default-src 'self'; img-src data:"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cache-Control", "private, no-cache"},
        {"Resv-Incomplete", answer.lacks},
        {"Retry-After", answer.status == MHD_HTTP_SERVICE_UNAVAILABLE ? "60"
                        : answer.status == MHD_HTTP_TOO_MANY_REQUESTS ? "1"
                                                                      : NULL}};
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    for (size_t i = 0; i < answer.headers.names.count; i++)
        MHD_add_response_header(response, answer.headers.names.items[i],
                                answer.headers.values.items[i]);
}

static enum MHD_Result send_answer(struct web *web, struct MHD_Connection *connection,
                                   const struct exchange *exchange)
{
    struct answer answer = exchange->answer;
    if (answer.body && web->unread_bytes > UNREAD_BYTES_MAX &&
        strlen(answer.body) > SMALL_BYTES_MAX && request_only_reads(&exchange->request))
        answer = answer_error(exchange->request.arena, 503, "too_many",
                              "clients have yet to read too many large answers; try again later");
    struct MHD_Response *response = exchange->stream
                                        ? respond_with_events(web, exchange->stream)
                                        : respond_with_text(web, text_or_empty(answer.body));
    add_headers(response, answer);
    enum MHD_Result result = MHD_queue_response(connection, answer.status, response);
    MHD_destroy_response(response);
    return result;
}

struct collector {
    struct arena *arena;
    struct pairs pairs;
};

static enum MHD_Result add_pair(void *context, enum MHD_ValueKind kind, const char *name,
                                const char *value)
{
    (void)kind;
    struct collector *collector = context;
    if (name[0]) {
        words_add(collector->arena, &collector->pairs.names, name);
        words_add(collector->arena, &collector->pairs.values, text_or_empty(value));
    }
    return MHD_YES;
}

static struct pairs collect(struct arena *arena, struct MHD_Connection *connection,
                            enum MHD_ValueKind kind)
{
    struct collector collector = {arena};
    MHD_get_connection_values(connection, kind, add_pair, &collector);
    return collector.pairs;
}

static struct exchange *start_exchange(struct MHD_Connection *connection, const char *method,
                                       const char *path)
{
    struct arena *arena = arena_create();
    struct exchange *exchange = ARENA_NEW(arena, struct exchange);
    const struct sockaddr *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    char address[NI_MAXHOST] = "";
    getnameinfo(client,
                client->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                             : sizeof(struct sockaddr_in6),
                address, sizeof address, NULL, 0, NI_NUMERICHOST);
    exchange->address = arena_strdup(arena, address);
    exchange->request = (struct web_request){arena,
                                             method,
                                             path,
                                             collect(arena, connection, MHD_GET_ARGUMENT_KIND),
                                             collect(arena, connection, MHD_HEADER_KIND),
                                             {arena},
                                             time(NULL)};
    return exchange;
}

static void set_deadline(struct MHD_Connection *connection, int seconds)
{
    deadline_set(
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        seconds);
}

/* It is called when the headers are in, for each piece of a body, and when the request is whole.
 * Even a refusal waits for that, since many clients read nothing while they send. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **state)
{
    (void)version;
    struct web *web = context;
    struct exchange *exchange = *state;
    if (!exchange) {
        set_deadline(connection, BODY_SECONDS);
        service_admit(web->service, *state = start_exchange(connection, method, path));
        return MHD_YES;
    }
    if (*upload_size) {
        service_take_body(exchange, upload, *upload_size);
        *upload_size = 0;
        return MHD_YES;
    }
    set_deadline(connection, 0);
    service_answer(web->service, exchange);
    set_deadline(connection, exchange->stream ? 0 : DOWNLOAD_SECONDS);
    enum MHD_Result result = send_answer(web, connection, exchange);
    arena_destroy(exchange->request.arena);
    *state = NULL;
    return result;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    (void)context, (void)why;
    struct exchange *exchange = *state;
    if (exchange)
        arena_destroy(exchange->request.arena);
    *state = NULL;
    set_deadline(connection, SILENCE_SECONDS);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **deadline,
                          enum MHD_ConnectionNotificationCode what)
{
    struct web *web = context;
    if (what == MHD_CONNECTION_NOTIFY_STARTED)
        *deadline = deadline_add(
            web->deadlines,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
            SILENCE_SECONDS);
    else
        deadline_remove(*deadline);
}

enum listening {
    LISTENS,
    CANNOT_LISTEN_YET, /* the name or the address may still come */
    CANNOT_LISTEN,
};

static enum listening listen_on(struct web *web, struct error *error)
{
    struct addrinfo *found;
    int status = cluster_resolve_address(web->address, 0, &found);
    if (status) {
        error_set(error, "%s", gai_strerror(status));
        return CANNOT_LISTEN_YET;
    }
    const struct addrinfo *chosen = found;
    while (chosen && chosen->ai_family != AF_INET)
        chosen = chosen->ai_next;
    chosen = chosen ? chosen : found;
    web->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
            (chosen->ai_family == AF_INET6 ? MHD_USE_IPv6 : 0),
        0, NULL, NULL, on_request, web, MHD_OPTION_SOCK_ADDR, chosen->ai_addr,
        MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)SILENCE_SECONDS, MHD_OPTION_NOTIFY_COMPLETED, on_completed, web,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, web, MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES,
        MHD_OPTION_END);
    int cause = errno;
    freeaddrinfo(found);
    error_set(error, "%s", strerror(cause));
    return web->daemon ? LISTENS : cause == EADDRNOTAVAIL ? CANNOT_LISTEN_YET : CANNOT_LISTEN;
}

static void *keep_trying(void *context)
{
    struct web *web = context;
    struct error error;
    while (listen_on(web, &error) != LISTENS)
        sleep(1);
    log_line(LOG_LEVEL_INFO, "serving HTTP on %s now", web->address);
    return NULL;
}

void web_configure(struct web *web, const struct config *config)
{
    struct error error;
    if (!service_configure(web->service, config, &error))
        log_line(LOG_LEVEL_ERROR, "no one can sign in over HTTP until the next reload: %s",
                 error.text);
}

struct web *web_create(const struct config *config, struct error *error)
{
    struct service *service = service_create(config, error);
    if (!service)
        return NULL;
    struct arena *arena = arena_create();
    struct web *web = ARENA_NEW(arena, struct web);
    web->arena = arena;
    web->service = service;
    web->deadlines = deadlines_create(CONNECTIONS_CROWD);
    web->address = arena_strdup(arena, config->http);
    enum listening listening = listen_on(web, error);
    pthread_t thread;
    if (listening == CANNOT_LISTEN_YET) {
        log_line(LOG_LEVEL_ERROR,
                 "cannot serve HTTP on %s: %s; trying again. If it is wrong, give \"http\" another "
                 "address",
                 web->address, error->text);
        INVARIANT(pthread_create(&thread, NULL, keep_trying, web) == 0 &&
                  pthread_detach(thread) == 0);
    }
    if (listening != CANNOT_LISTEN)
        return web;
    error_set(error, "cannot serve HTTP on %s: %s; give \"http\" another address", config->http,
              arena_strdup(arena, error->text));
    arena_destroy(arena);
    return NULL;
}

#include "web/web.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/log.h"
#include "config/cluster.h"
#include "web/routes.h"

#define CONNECTIONS_MAX 64U
#define STACK_BYTES ((size_t)1 << 20)
#define SILENCE_SECONDS 30U
#define ANSWER_SECONDS 30
#define RETRY_SECONDS "60"

/* Requests that ask resvd at the same time. Each may hold the whole site's list in memory. */
#define QUERIES_MAX 3

struct web {
    struct arena *arena;
    struct MHD_Daemon *daemon;
    struct client client;
    const char *peer, *address;
    sem_t free_queries;
    sem_t free_health_checks; /* apart, so that a watchdog does not wait for slow queries */
};

static enum MHD_Result send_answer(struct MHD_Connection *connection, struct answer answer)
{
    const char *const headers[][2] = {
        {"Content-Type", answer.type},
        {"Content-Security-Policy", "default-src 'self'; img-src data:"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cache-Control", "no-cache"},
        {"Allow", "GET, HEAD"}};
    struct MHD_Response *response = MHD_create_response_from_buffer(
        strlen(answer.body), (void *)answer.body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (answer.lacks)
        MHD_add_response_header(response, "Resv-Incomplete", answer.lacks);
    if (answer.status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, "Retry-After", RETRY_SECONDS);
    enum MHD_Result result = MHD_queue_response(connection, answer.status, response);
    MHD_destroy_response(response);
    return result;
}

struct collector {
    struct arena *arena;
    struct raw_parameters raw;
};

static enum MHD_Result collect(void *context, enum MHD_ValueKind kind, const char *name,
                               const char *value)
{
    (void)kind;
    struct collector *collector = context;
    if (name[0]) {
        words_add(collector->arena, &collector->raw.names, name);
        words_add(collector->arena, &collector->raw.values, text_or_empty(value));
    }
    return MHD_YES;
}

static enum MHD_Result answer_query(struct web *web, struct MHD_Connection *connection,
                                    const char *path)
{
    sem_t *places = text_equal(path, "/healthz") ? &web->free_health_checks : &web->free_queries;
    while (sem_wait(places) != 0)
        INVARIANT(errno == EINTR);
    struct arena *arena = arena_create();
    struct collector collector = {arena};
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, collect, &collector);
    enum MHD_Result result =
        send_answer(connection, route_query(&web->client, web->peer, arena, path, collector.raw));
    arena_destroy(arena);
    sem_post(places);
    return result;
}

/* It is called when the headers are in, for each piece of a body, and when the request is whole.
 * Only an answer to a whole request keeps the connection open. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **state)
{
    (void)version, (void)upload;
    if (!text_equal(method, "GET") && !text_equal(method, "HEAD"))
        return send_answer(connection,
                           (struct answer){405, "text/plain", "This server only reads.\n"});
    if (!*state || *upload_size) {
        *state = context;
        *upload_size = 0;
        return MHD_YES;
    }
    struct answer file = route_file(path);
    return file.body ? send_answer(connection, file) : answer_query(context, connection, path);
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
        SILENCE_SECONDS, MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES, MHD_OPTION_END);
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
    (void)web, (void)config;
}

struct web *web_create(const struct config *config, struct error *error)
{
    struct arena *arena = arena_create();
    struct web *web = ARENA_NEW(arena, struct web);
    web->arena = arena;
    web->peer = arena_strdup(arena, config->core.partition);
    web->client = (struct client){.socket = arena_strdup(arena, config->socket),
                                  .config_file = arena_strdup(arena, config->file),
                                  .timeout_seconds = ANSWER_SECONDS,
                                  .is_read_only = true};
    INVARIANT(sem_init(&web->free_queries, 0, QUERIES_MAX) == 0);
    INVARIANT(sem_init(&web->free_health_checks, 0, QUERIES_MAX) == 0);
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

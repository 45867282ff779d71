#include "web/web.h"

#include <microhttpd.h>
#include <netdb.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "web/routes.h"

#define CONNECTIONS_MAX 64U
#define SILENCE_SECONDS 30U
#define COMMANDS_MAX 3
#define COMMAND_MS 30000

struct web {
    struct arena *arena;
    struct MHD_Daemon *daemon;
    struct runner *runner;
    char *program, *config_file;
    uv_poll_t poll;
    uv_timer_t timer;
};

/* One request. Its connection is suspended, and so stays, while its command runs. */
struct visit {
    struct web *web;
    struct arena *arena;
    struct MHD_Connection *connection;
    struct route route;
};

static void on_timer(uv_timer_t *timer);

static void serve(struct web *web)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;
    MHD_run(web->daemon);
    if (MHD_get_timeout(web->daemon, &wait_ms) == MHD_YES)
        uv_timer_start(&web->timer, on_timer, MAX(wait_ms, 1), 0);
}

static void on_timer(uv_timer_t *timer)
{
    serve(CONTAINER_OF(timer, struct web, timer));
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    serve(CONTAINER_OF(poll, struct web, poll));
}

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
    enum MHD_Result result = MHD_queue_response(connection, answer.status, response);
    MHD_destroy_response(response);
    return result;
}

static void on_ended(void *context, const struct ending *ending)
{
    struct visit *visit = context;
    struct answer answer = route_answer(visit->arena, &visit->route, ending);
    answer.body = arena_strdup(visit->arena, answer.body);
    visit->route.answer = answer;
    MHD_resume_connection(visit->connection);
    serve(visit->web);
}

/* It is called when the headers are in, when the request is whole, and again after a resume. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **state)
{
    (void)version, (void)upload;
    struct web *web = context;
    struct visit *visit = *state;
    if (!text_equal(method, "GET") && !text_equal(method, "HEAD"))
        return send_answer(connection,
                           (struct answer){405, "text/plain", "This server only reads.\n"});
    if (!visit) {
        struct arena *arena = arena_create();
        visit = *state = ARENA_NEW(arena, struct visit);
        *visit = (struct visit){web, arena, connection, route_find(arena, path)};
        return MHD_YES;
    }
    if (*upload_size) {
        *upload_size = 0;
        return MHD_YES;
    }
    if (visit->route.answer.body)
        return send_answer(connection, visit->route.answer);
    struct command command = {.timeout_ms = COMMAND_MS, .output_limit = COMMAND_OUTPUT_MAX};
    words_add(visit->arena, &command.argv, web->program);
    words_add(visit->arena, &command.argv, "--config");
    words_add(visit->arena, &command.argv, web->config_file);
    words_add_copies(visit->arena, &command.argv, visit->route.command);
    MHD_suspend_connection(connection);
    runner_run(web->runner, &command, on_ended, visit);
    return MHD_YES;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    struct visit *visit = *state;
    *state = NULL;
    if (visit)
        arena_destroy(visit->arena);
}

static bool listen_on(struct web *web, const char *address, struct error *error)
{
    const char *port = strrchr(address, ':');
    size_t bracket = address[0] == '[';
    struct addrinfo hints = {.ai_family = bracket ? AF_INET6 : AF_INET, .ai_socktype = SOCK_STREAM},
                    *found;
    int status = getaddrinfo(
        arena_strndup(web->arena, address + bracket, (size_t)(port - address) - 2 * bracket),
        port + 1, &hints, &found);
    if (status)
        return error_set(error, "%s", gai_strerror(status));
    web->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (bracket ? MHD_USE_IPv6 : 0), 0, NULL, NULL,
        on_request, web, MHD_OPTION_SOCK_ADDR, found->ai_addr, MHD_OPTION_CONNECTION_LIMIT,
        CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_SECONDS,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_END);
    const char *why = strerror(errno);
    freeaddrinfo(found);
    return web->daemon || error_set(error, "%s", why);
}

struct web *web_create(uv_loop_t *loop, const char *address, const char *config_file,
                       struct error *error)
{
    struct arena *arena = arena_create();
    struct web *web = ARENA_NEW(arena, struct web);
    char self[PATH_MAX] = "";
    INVARIANT(uv_exepath(self, &(size_t){sizeof self}) == 0);
    *web = (struct web){arena, .program = files_beside(arena, self, "resv"),
                        arena_strdup(arena, config_file)};
    if (!listen_on(web, address, error)) {
        error_set(error, "cannot serve HTTP on %s: %s; mend \"http\"", address,
                  arena_strdup(arena, error->text));
        arena_destroy(arena);
        return NULL;
    }
    web->runner = runner_create(loop, COMMANDS_MAX);
    uv_timer_init(loop, &web->timer);
    INVARIANT(uv_poll_init(loop, &web->poll,
                           MHD_get_daemon_info(web->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd) ==
              0);
    uv_poll_start(&web->poll, UV_READABLE, on_readable);
    return web;
}

#include "http/http.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"

struct http {
    uv_loop_t *loop;
    uv_timer_t timer;
    CURLM *multi; /* NULL until the first request */
};

struct transfer {
    struct arena *arena;
    struct curl_slist *request_headers;
    struct text body;
    http_done_fn *done;
    void *context;
    char failure[CURL_ERROR_SIZE];
};

struct watch {
    uv_poll_t poll;
    struct http *http;
    curl_socket_t socket;
};

static void finish(struct http *http, CURL *easy, CURLcode code)
{
    struct transfer *transfer;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, (char **)&transfer);
    struct http_response response = {.failure = transfer->failure[0] ? transfer->failure
                                                                     : curl_easy_strerror(code),
                                     .timed_out = code == CURLE_OPERATION_TIMEDOUT,
                                     .body = text_string(&transfer->body),
                                     .easy = easy};
    if (code == CURLE_OK)
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &response.status);
    long sent = 0;
    curl_easy_getinfo(easy, CURLINFO_REQUEST_SIZE, &sent);
    response.is_unsent = !sent;
    curl_multi_remove_handle(http->multi, easy);
    transfer->done(transfer->context, &response);
    curl_easy_cleanup(easy);
    curl_slist_free_all(transfer->request_headers);
    arena_destroy(transfer->arena);
}

static void act(struct http *http, curl_socket_t socket, int events)
{
    int count;
    curl_multi_socket_action(http->multi, socket, events, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(http->multi, &count));)
        if (message->msg == CURLMSG_DONE)
            finish(http, message->easy_handle, message->data.result);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    const struct watch *watch = (struct watch *)poll;
    act(watch->http, watch->socket,
        status < 0 ? CURL_CSELECT_ERR
                   : (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                         (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_due(uv_timer_t *timer)
{
    act(CONTAINER_OF(timer, struct http, timer), CURL_SOCKET_TIMEOUT, 0);
}

static void on_closed(uv_handle_t *poll)
{
    free(poll);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *assigned)
{
    (void)easy;
    struct http *http = context;
    struct watch *watch = assigned;
    if (what == CURL_POLL_REMOVE) {
        if (watch)
            uv_close((uv_handle_t *)&watch->poll, on_closed);
        return 0;
    }
    if (!watch) {
        watch = must_alloc(sizeof *watch);
        *watch = (struct watch){.http = http, .socket = socket};
        INVARIANT(uv_poll_init_socket(http->loop, &watch->poll, socket) == 0);
        curl_multi_assign(http->multi, socket, watch);
    }
    uv_poll_start(&watch->poll,
                  (what & CURL_POLL_IN ? UV_READABLE : 0) |
                      (what & CURL_POLL_OUT ? UV_WRITABLE : 0),
                  on_ready);
    return 0;
}

static int set_timer(CURLM *multi, long delay_ms, void *context)
{
    (void)multi;
    struct http *http = context;
    /* A timer of 0 that is set again from its own callback would keep the loop from its sockets. */
    return delay_ms < 0 ? uv_timer_stop(&http->timer)
                        : uv_timer_start(&http->timer, on_due, (uint64_t)MAX(delay_ms, 1), 0);
}

struct http *http_create(uv_loop_t *loop)
{
    struct http *http = must_alloc(sizeof *http);
    http->loop = loop;
    uv_timer_init(loop, &http->timer);
    return http;
}

static void start_libcurl(struct http *http)
{
    INVARIANT(curl_global_init(CURL_GLOBAL_DEFAULT) == 0 && (http->multi = curl_multi_init()));
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETDATA, http);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERDATA, http);
}

static size_t collect(char *bytes, size_t size, size_t count, void *context)
{
    struct text *text = context;
    if (text->length + size * count > COMMAND_OUTPUT_MAX)
        return 0;
    text_append(text, bytes, size * count);
    return size * count;
}

/* libcurl's own sockets would be inherited by every command that the daemon runs. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)context;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* CURLOPT_NOPROXY replaces the environment's list, so that list is added here. */
static const char *hosts_without_proxy(struct arena *arena, const struct http_request *request)
{
    const char *listed =
        getenv("no_proxy") ? getenv("no_proxy") : text_or_empty(getenv("NO_PROXY"));
    return request->direct || request->unix_socket || text_equal(listed, "*")
               ? "*"
               : arena_printf(arena, "localhost,127.0.0.0/8,::1,%s", listed);
}

void http_send(struct http *http, const struct http_request *request, http_done_fn *done,
               void *context)
{
    if (!http->multi)
        start_libcurl(http);
    struct arena *arena = arena_create();
    struct transfer *transfer = ARENA_NEW(arena, struct transfer);
    *transfer = (struct transfer){arena, NULL, {.arena = arena}, done, context, ""};
    for (size_t i = 0; i < request->headers.count; i++)
        transfer->request_headers =
            curl_slist_append(transfer->request_headers, request->headers.items[i]);
    CURL *easy = curl_easy_init();
    INVARIANT(easy != NULL);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->request_headers);
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, request->unix_socket);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)MAX(request->timeout_ms, 1));
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->failure);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer->body);
    curl_easy_setopt(easy, CURLOPT_NOPROXY, hosts_without_proxy(arena, request));
    if (request->ca_file && request->ca_file[0]) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, request->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (request->body)
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body);

    if (request->aws_scope) {
        curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, request->aws_scope);
        curl_easy_setopt(easy, CURLOPT_USERNAME, request->aws_key);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, request->aws_secret);
    }
    INVARIANT(curl_multi_add_handle(http->multi, easy) == CURLM_OK);
}

char *http_header(struct arena *arena, const struct http_response *response, const char *name)
{
    struct curl_header *header;
    return curl_easy_header(response->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? arena_strdup(arena, header->value)
               : "";
}

char *http_escape(struct arena *arena, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    INVARIANT(escaped != NULL);
    char *copy = arena_strdup(arena, escaped);
    curl_free(escaped);
    return copy;
}

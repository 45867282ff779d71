#include "web/service.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>
#include <uv.h>

#include "base/log.h"
#include "base/quantity.h"
#include "web/files.h"
#include "web/rates.h"
#include "web/routes.h"

#define READ_SECONDS 30
#define WAIT_SECONDS 30
#define STREAM_SECONDS_MAX HOUR
#define PROXY_SECRET_LENGTH_ADVISED 16

/* How many requests of each kind ask resvd at the same time. */
static const unsigned PLACES[API_WORK_KINDS] = {
    [API_READS_SITE] = 3, [API_READS_ONE] = 8, [API_CHANGES] = 16};
#define HEALTH_CHECKS_MAX 3
#define STREAM_READS_MAX 4

struct service {
    struct arena *arena;
    const char *peer;
    struct feed *feed;
    struct rates *user_rates, *visitor_rates;
    sem_t free_places[API_WORK_KINDS], free_stream_reads;
    sem_t free_health_checks; /* apart, so that a watchdog does not wait for slow queries */

    pthread_mutex_t mutex; /* for the rest, which a reload changes */
    struct client client;
    struct arena *rules_arena;
    struct sign_in_rules rules;
    unsigned rekeyings;
};

static bool read_rules(struct arena *arena, const struct auth_config *auth,
                       struct sign_in_rules *rules, struct error *error)
{
    const struct text *key = auth->jwt_key_file[0] ? auth_read_key(arena, auth->jwt_key_file, error)
                                                   : &(struct text){arena};
    const char *secret = key && auth->proxy_header[0]
                             ? auth_read_proxy_secret(arena, auth->proxy_secret_file, error)
                             : "";
    if (!key || !secret)
        return false;
    if (secret[0] && strlen(secret) < PROXY_SECRET_LENGTH_ADVISED)
        log_line(
            LOG_LEVEL_WARNING,
            "the proxy's secret %s is short enough to guess; make one with: openssl rand -hex 32",
            auth->proxy_secret_file);
    *rules = (struct sign_in_rules){*key, arena_strdup(arena, auth->proxy_header), secret,
                                    arena_strdup(arena, auth->url)};
    return true;
}

static struct sign_in_rules *copy_rules(struct arena *arena, const struct sign_in_rules *rules)
{
    struct sign_in_rules copy = {{arena},
                                 arena_strdup(arena, rules->proxy_header),
                                 arena_strdup(arena, rules->proxy_secret),
                                 arena_strdup(arena, rules->url)};
    text_append(&copy.key, text_string(&rules->key), rules->key.length);
    return arena_memdup(arena, &copy, sizeof copy);
}

static bool have_same_secrets(const struct sign_in_rules *a, const struct sign_in_rules *b)
{
    return a->key.length == b->key.length &&
           memcmp(text_string(&a->key), text_string(&b->key), a->key.length) == 0 &&
           text_equal(a->proxy_secret, b->proxy_secret);
}

static const struct sign_in_rules NO_SIGN_IN = {{0}, "", "", ""};

bool service_configure(struct service *service, const struct config *config, struct error *error)
{
    struct arena *arena = arena_create();
    struct sign_in_rules rules = NO_SIGN_IN;
    bool good = read_rules(arena, &config->auth, &rules, error);
    pthread_mutex_lock(&service->mutex);
    service->rekeyings += !have_same_secrets(&service->rules, &rules);
    arena_destroy(service->rules_arena);
    service->rules_arena = arena;
    service->rules = rules;
    service->client.horizon = config->core.horizon;
    service->client.self_service_nodes = config->core.self_service.max_nodes;
    pthread_mutex_unlock(&service->mutex);
    return good;
}

struct service *service_create(const struct config *config, struct error *error)
{
    struct arena *arena = arena_create();
    struct service *service = ARENA_NEW(arena, struct service);
    *service = (struct service){.peer = arena_strdup(arena, config->core.partition),
                                .user_rates = rates_create(arena),
                                .visitor_rates = rates_create(arena),
                                .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .client = {.socket = arena_strdup(arena, config->socket),
                                           .config_file = arena_strdup(arena, config->file),
                                           .timeout_seconds = READ_SECONDS,
                                           .is_read_only = true},
                                .rules = NO_SIGN_IN};
    if (!service_configure(service, config, error)) {
        arena_destroy(service->rules_arena);
        arena_destroy(arena);
        return NULL;
    }
    for (size_t i = 0; i < API_WORK_KINDS; i++)
        INVARIANT(sem_init(&service->free_places[i], 0, PLACES[i]) == 0);
    INVARIANT(sem_init(&service->free_health_checks, 0, HEALTH_CHECKS_MAX) == 0);
    INVARIANT(sem_init(&service->free_stream_reads, 0, STREAM_READS_MAX) == 0);
    service->arena = arena;
    service->feed = feed_create(&service->client);
    return service;
}

unsigned service_count_rekeyings(struct service *service)
{
    pthread_mutex_lock(&service->mutex);
    unsigned count = service->rekeyings;
    pthread_mutex_unlock(&service->mutex);
    return count;
}

/* A proxy on this host adds the address that it sees to the end of X-Forwarded-For. */
static const char *visitor_address(const struct exchange *exchange)
{
    const char *forwarded = request_header(&exchange->request, "X-Forwarded-For");
    struct words addresses = text_split(exchange->request.arena, text_or_empty(forwarded), ", ");
    bool is_local = text_starts(exchange->address, "127.") || text_equal(exchange->address, "::1");
    return is_local && addresses.count ? addresses.items[addresses.count - 1] : exchange->address;
}

static bool is_within_rate(struct service *service, const struct exchange *exchange)
{
    return rates_admit(exchange->call.client.user ? service->user_rates : service->visitor_rates,
                       exchange->caller, (int64_t)(uv_hrtime() / 1000));
}

/* False if the request has a proof that is not good. */
static bool identify(struct service *service, struct exchange *exchange, struct error *error)
{
    struct api_call *call = &exchange->call;
    struct arena *arena = exchange->request.arena;
    pthread_mutex_lock(&service->mutex);
    *call = (struct api_call){&exchange->request, copy_rules(arena, &service->rules),
                              .client = service->client, .peer = service->peer};
    pthread_mutex_unlock(&service->mutex);
    bool good = sign_in_identify(call->rules, call->request, &call->identity, error);
    call->client.user = call->identity.token.user;
    exchange->caller = call->client.user
                           ? call->client.user
                           : arena_printf(arena, FEED_VISITOR "%s", visitor_address(exchange));
    return good;
}

/* In another site's frame, a user could be led to click on a page that acts in their name. */
static struct answer guard_against_frames(const struct exchange *exchange, struct answer file)
{
    if (sign_in_is_possible(exchange->call.rules))
        answer_add_header(exchange->request.arena, &file, "X-Frame-Options", "SAMEORIGIN");
    return file;
}

/* These are open to visitors, so a bad proof only makes the caller one. */
static void admit_to_released(struct exchange *exchange)
{
    if (exchange->call.identity.token.session_expires_at)
        exchange->call.client.user = NULL;
    if (request_only_reads(&exchange->request))
        return;
    exchange->answer = (struct answer){405, TYPE_PLAIN, "This path only reads.\n"};
    answer_add_header(exchange->request.arena, &exchange->answer, "Allow", "GET, HEAD");
}

/* A script cannot remove a cookie from before a new key, so the refusal does. */
static struct answer refuse_proof(const struct api_call *call, const char *why)
{
    struct answer answer = api_not_signed_in(call->request->arena, why);
    if (call->identity.has_bad_cookie)
        answer_add_header(call->request->arena, &answer, "Set-Cookie",
                          sign_in_cookie(call->rules, call->request, (struct token){0}));
    return answer;
}

void service_admit(struct service *service, struct exchange *exchange)
{
    const struct web_request *request = &exchange->request;
    struct arena *arena = request->arena;
    struct answer file = file_find(request->path);
    struct error error;
    bool is_proven = identify(service, exchange, &error);
    if (file.body && request_only_reads(request))
        exchange->answer = guard_against_frames(exchange, file);
    else if (!text_starts(request->path, API_PREFIX))
        admit_to_released(exchange);
    else if (!is_within_rate(service, exchange))
        exchange->answer = answer_error(
            arena, 429, "too_many",
            arena_printf(arena,
                         "a caller may send %d requests at once, and then %d a second; slow down",
                         RATE_BURST, RATE_PER_SECOND));
    else if (!is_proven)
        exchange->answer = refuse_proof(&exchange->call, error.text);
    else
        exchange->route = api_admit(&exchange->call, &exchange->answer);
}

void service_take_body(struct exchange *exchange, const char *bytes, size_t length)
{
    struct web_request *request = &exchange->request;
    if (exchange->answer.status || request_only_reads(request))
        return;
    if (request->body.length + length <= BODY_BYTES_MAX)
        text_append(&request->body, bytes, length);
    else
        exchange->answer = answer_error(
            request->arena, 413, "too_large",
            arena_printf(request->arena, "the body is over %d KB; write host lists with ranges",
                         BODY_BYTES_MAX >> 10));
}

static void open_stream(struct service *service, struct exchange *exchange)
{
    const struct web_request *request = &exchange->request;
    int64_t expires_at = exchange->call.identity.token.expires_at,
            latest = request->now + STREAM_SECONDS_MAX;
    struct stream_options options = {service->feed,
                                     &exchange->call.client,
                                     exchange->caller,
                                     request_header(request, "Last-Event-ID"),
                                     expires_at ? MIN(expires_at, latest) : latest,
                                     &service->free_stream_reads};
    Reply *failed = PB_NEW(request->arena, reply);
    exchange->stream = stream_open(request->arena, options, failed->failure);
    exchange->answer = exchange->stream ? (struct answer){200, "text/event-stream"}
                                        : answer_failure(request->arena, failed, NULL);
}

static bool take_place(sem_t *places)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += WAIT_SECONDS;
    while (sem_clockwait(places, CLOCK_MONOTONIC, &deadline) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

void service_answer(struct service *service, struct exchange *exchange)
{
    const struct api_route *route = exchange->route;
    struct client *client = &exchange->call.client;
    if (exchange->answer.status)
        return;
    if (route && !route->answer && !route->released) {
        open_stream(service, exchange);
        return;
    }
    sem_t *places = text_equal(exchange->request.path, "/healthz")
                        ? &service->free_health_checks
                        : &service->free_places[route ? route->work : API_READS_SITE];
    if (!take_place(places)) {
        exchange->answer = answer_error(exchange->request.arena, route ? 429 : 503, "too_many",
                                        "this peer is busy, and did nothing; try again later");
        return;
    }
    /* A change waits for as long as the command would. */
    if (route && route->work == API_CHANGES) {
        client->is_read_only = false;
        client->timeout_seconds = 0;
    }
    exchange->answer = route ? api_answer(route, &exchange->call)
                             : route_query(client, service->peer, &exchange->request);
    sem_post(places);
}

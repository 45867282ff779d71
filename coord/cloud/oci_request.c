/* Signed requests to Oracle's API. */
#include <ctype.h>
#include <time.h>

#include "cloud/crypto.h"
#include "cloud/oci.h"

struct exchange {
    struct provider_call *call;
    const char *method, *path;
    oci_answered_fn *then;
    json_object *items; /* of a listing, so far; else NULL */
};

void oci_sign(struct arena *arena, struct http_request *request, const char *key_id, void *key,
              bool with_host, int64_t now)
{
    const char *host = strstr(request->url, "://") + 3, *path = strchr(host, '/');
    char date[64], *method = arena_strdup(arena, request->method);
    struct tm fields;
    strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&(time_t){now}, &fields));
    for (char *at = method; *at; at++)
        *at = (char)tolower(*at);
    struct words lines = {0}, names = {0};
    words_add(arena, &lines, arena_printf(arena, "date: %s", date));
    words_add(arena, &lines, arena_printf(arena, "(request-target): %s %s", method, path));
    if (with_host)
        words_add(arena, &lines, arena_printf(arena, "host: %.*s", (int)(path - host), host));
    if (request->body) {
        words_add(arena, &lines, arena_printf(arena, "content-length: %zu", strlen(request->body)));
        words_add(arena, &lines, "content-type: application/json");
        words_add(arena, &lines,
                  arena_printf(arena, "x-content-sha256: %s",
                               crypto_sha256_base64(arena, request->body)));
    }
    for (size_t i = 0; i < lines.count; i++) {
        words_add(arena, &names,
                  arena_strndup(arena, lines.items[i], strcspn(lines.items[i], ":")));
        if (lines.items[i][0] != '(')
            words_add(arena, &request->headers, lines.items[i]);
    }
    words_add(
        arena, &request->headers,
        arena_printf(
            arena,
            "Authorization: Signature "
            "version=\"1\",headers=\"%s\",keyId=\"%s\",algorithm=\"rsa-sha256\",signature=\"%s\"",
            text_join(arena, names.items, names.count, " "), key_id,
            crypto_sign(arena, key, text_join(arena, lines.items, lines.count, "\n"))));
}

const char *oci_describe_failure(struct arena *arena, const struct http_response *response)
{
    json_object *json = json_read(arena, response->body);
    return response->status
               ? arena_printf(arena, "status %ld: %s: %s", response->status,
                              json_get_text(json, "code"), json_get_text(json, "message"))
               : response->failure;
}

static void note_failure(const struct exchange *exchange, const struct http_response *response,
                         json_object *json)
{
    struct arena *arena = exchange->call->arena;
    const char *code = json_get_text(json, "code"), *message = json_get_text(json, "message");
    CloudAnswer *answer = exchange->call->answer;
    if (strcasestr(message, "out of host capacity") || strcasestr(message, "out of capacity") ||
        text_equal(code, "LimitExceeded") || text_equal(code, "QuotaExceeded"))
        answer->outcome = CLOUD_ANSWER__OUTCOME__NO_CAPACITY;
    else if (text_equal(code, "InvalidatedRetryToken"))
        answer->outcome = CLOUD_ANSWER__OUTCOME__TOKEN_SPENT;
    else
        answer->outcome = response->status == 409 ? CLOUD_ANSWER__OUTCOME__UNKNOWN
                                                  : provider_outcome_of(response);
    answer->why =
        arena_printf(arena, "%s %.*s: %s", exchange->method, (int)strcspn(exchange->path, "/?"),
                     exchange->path, oci_describe_failure(arena, response));
}

static void send_request(struct exchange *exchange, const char *path, json_object *body);

static void on_response(void *context, const struct http_response *response)
{
    struct exchange *exchange = context;
    struct provider_call *call = exchange->call;
    json_object *json = json_read(call->arena, response->body);
    const char *next = http_header(call->arena, response, "opc-next-page");
    if (response->status / 100 != 2 ||
        (exchange->items &&
         (!json_object_is_type(json, json_type_array) || ++call->pages >= PROVIDER_PAGES_MAX))) {
        note_failure(exchange, response, json);
        exchange->then(call, (struct oci_answer){response->status, false, NULL});
        return;
    }
    for (size_t i = 0; exchange->items && i < json_object_array_length(json); i++)
        json_object_array_add(exchange->items, json_object_get(json_object_array_get_idx(json, i)));
    if (exchange->items && next[0])
        send_request(
            exchange,
            arena_printf(call->arena, "%s&page=%s", exchange->path, http_escape(call->arena, next)),
            NULL);
    else
        exchange->then(call, (struct oci_answer){response->status, true,
                                                 exchange->items ? exchange->items : json});
}

static void send_request(struct exchange *exchange, const char *path, json_object *body)
{
    struct provider_call *call = exchange->call;
    struct arena *arena = call->arena;
    const struct session *session = call->session;
    struct http_request request = {
        exchange->method,
        arena_printf(arena, "%s%s/%s", session->endpoint,
                     strstr(session->endpoint, "/20160918") ? "" : "/20160918", path),
        .body = body ? json_finish(arena, body, false) : NULL};
    if (text_equal(exchange->method, "POST"))
        words_add(arena, &request.headers,
                  arena_printf(arena, "opc-retry-token: %s", call->request->token));
    oci_sign(arena, &request, session->key_id, session->signing_key, true, time(NULL));
    provider_call_send(call, request, on_response, exchange);
}

void oci_send(struct provider_call *call, const char *method, const char *path, json_object *body,
              oci_answered_fn *then)
{
    struct exchange *exchange = ARENA_NEW(call->arena, struct exchange);
    *exchange = (struct exchange){call, method, path, then};
    send_request(exchange, path, body);
}

void oci_list(struct provider_call *call, const char *path, oci_answered_fn *then)
{
    struct exchange *exchange = ARENA_NEW(call->arena, struct exchange);
    path = arena_printf(call->arena, "%scompartmentId=%s", path,
                        http_escape(call->arena, call->pool->provider->compartment));
    *exchange = (struct exchange){call, "GET", path, then, json_read(call->arena, "[]")};
    send_request(exchange, path, NULL);
}

char *oci_path(struct provider_call *call, const char *kind, const char *id)
{
    return arena_printf(call->arena, "%s/%s", kind, http_escape(call->arena, id));
}

struct words oci_tags_of(struct arena *arena, json_object *item)
{
    json_object *object = json_get(item, "freeformTags");
    struct words tags = json_keys(arena, object);
    for (size_t i = 0; i < tags.count; i++)
        tags.items[i] =
            arena_printf(arena, "%s=%s", tags.items[i], json_get_text(object, tags.items[i]));
    return tags;
}

void oci_put_tags(struct arena *arena, json_object *body, struct words tags)
{
    json_object *object = json_put_object(body, "freeformTags");
    for (size_t i = 0; i < tags.count; i++) {
        char *value = arena_strdup(arena, tags.items[i]);
        const char *key = strsep(&value, "=");
        json_put_text(object, key, value);
    }
}

void oci_put_size(json_object *body, const char *key, const ShapeSize *size)
{
    json_object *object = size->ocpus || size->memory_gb ? json_put_object(body, key) : NULL;
    if (size->ocpus)
        json_put_number(object, "ocpus", size->ocpus);
    if (size->memory_gb)
        json_put_number(object, "memoryInGBs", size->memory_gb);
}

#include "cloud/oci.h"

#include <time.h>

#include "cloud/profile.h"
#include "view/json.h"

#define PAGES_MAX 10000
/* An address takes two requests. The rest wait for the next listing. */
#define LOOKUPS_MAX 50

struct progress {
    size_t pages, next, lookups;
    const char *problem;
};

static void request(struct provider_call *call, const char *method, const char *path,
                    json_object *body, http_done_fn *done)
{
    struct arena *arena = call->arena;
    const char *endpoint = profile_choose(
        call->pool->provider->endpoint, NULL,
        arena_printf(arena, "https://iaas.%s.oraclecloud.com", call->session->region));
    struct http_request signed_request = {
        method,
        arena_printf(arena, "%s%s/%s", endpoint, strstr(endpoint, "/20160918") ? "" : "/20160918",
                     path),
        .body = body ? json_finish(arena, body, false) : NULL};
    if (body)
        words_add(arena, &signed_request.headers,
                  arena_printf(arena, "opc-retry-token: %s", call->request->token));
    oci_sign(arena, &signed_request, call->session->key_id, call->session->signing_key, time(NULL));
    provider_call_send(call, signed_request, done);
}

/* The body of a good answer, in the arena. Otherwise NULL, and the outcome and reason are in
 * call->answer. */
static json_object *read_answer(struct provider_call *call, const struct http_response *response,
                                json_type type)
{
    json_object *json = json_read(call->arena, response->body);
    long status = response->status;
    if (status == 200 && json_object_is_type(json, type))
        return json;
    const char *code = json_get_text(json, "code"), *message = json_get_text(json, "message");
    CloudAnswer *answer = call->answer;
    if (strcasestr(message, "out of host capacity") || text_equal(code, "LimitExceeded") ||
        text_equal(code, "QuotaExceeded"))
        answer->outcome = CLOUD_ANSWER__OUTCOME__NO_CAPACITY;
    else if (text_equal(code, "InvalidatedRetryToken"))
        answer->outcome = CLOUD_ANSWER__OUTCOME__TOKEN_SPENT;
    else if (status == 429)
        answer->outcome = CLOUD_ANSWER__OUTCOME__THROTTLED;
    else
        answer->outcome = status / 100 == 4 && status != 409 ? CLOUD_ANSWER__OUTCOME__REFUSED
                                                             : CLOUD_ANSWER__OUTCOME__UNKNOWN;
    answer->why = status ? arena_printf(call->arena, "status %ld: %s: %s", status, code, message)
                         : arena_strdup(call->arena, response->failure);
    return NULL;
}

static void fail(struct provider_call *call)
{
    provider_call_end(call, call->answer->outcome, "%s", call->answer->why);
}

static void take_instance(struct provider_call *call, json_object *item, const char *node)
{
    const char *state = json_get_text(item, "lifecycleState"), *id = json_get_text(item, "id");
    if (node && id[0] && !text_starts(state, "TERMINAT"))
        provider_call_add_instance(call, id, node, "", !text_equal(state, "RUNNING"));
}

static void find_next_address(struct provider_call *call);

static void on_vnic(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    const struct progress *progress = call->state;
    Instance *instance = call->answer->instances[progress->next - 1];
    instance->address = provider_call_address(
        call, json_get_text(read_answer(call, response, json_type_object), "privateIp"));
    find_next_address(call);
}

static void on_attachments(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    json_object *list = read_answer(call, response, json_type_array), *first = NULL;
    /* The primary one is made with the instance, and so is the oldest. */
    for (size_t i = 0; list && i < json_object_array_length(list); i++) {
        json_object *item = json_object_array_get_idx(list, i);
        if (json_get_text(item, "vnicId")[0] &&
            (!first ||
             strcmp(json_get_text(item, "timeCreated"), json_get_text(first, "timeCreated")) < 0))
            first = item;
    }
    if (first)
        request(call, "GET",
                arena_printf(call->arena, "vnics/%s",
                             http_escape(call->arena, json_get_text(first, "vnicId"))),
                NULL, on_vnic);
    else
        find_next_address(call);
}

static bool has_address(const struct provider_call *call, const char *id)
{
    return words_have(call->request->addressed, call->request->n_addressed, id);
}

/* A listing still counts as complete if an address cannot be found. */
static void find_next_address(struct provider_call *call)
{
    struct progress *progress = call->state;
    while (progress->next < call->answer->n_instances && progress->lookups < LOOKUPS_MAX) {
        const Instance *instance = call->answer->instances[progress->next++];
        if (instance->pending || has_address(call, instance->id))
            continue;
        progress->lookups++;
        request(call, "GET",
                arena_printf(call->arena, "vnicAttachments?compartmentId=%s&instanceId=%s",
                             http_escape(call->arena, call->pool->provider->compartment),
                             http_escape(call->arena, instance->id)),
                NULL, on_attachments);
        return;
    }
    provider_call_succeed(call);
}

static struct words tags_of(struct arena *arena, json_object *item)
{
    json_object *object = json_get(item, "freeformTags");
    struct words tags = json_keys(arena, object);
    for (size_t i = 0; i < tags.count; i++)
        tags.items[i] =
            arena_printf(arena, "%s=%s", tags.items[i], json_get_text(object, tags.items[i]));
    return tags;
}

static void list_from(struct provider_call *call, const char *page);

static void on_page(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    json_object *list = read_answer(call, response, json_type_array);
    const char *next = http_header(call->arena, response, "opc-next-page");
    for (size_t i = 0; list && i < json_object_array_length(list); i++) {
        json_object *item = json_object_array_get_idx(list, i);
        take_instance(call, item, provider_call_node_of(call, tags_of(call->arena, item)));
    }
    if (!list)
        fail(call);
    else if (!next[0])
        find_next_address(call);
    else if (++((struct progress *)call->state)->pages < PAGES_MAX)
        list_from(call, next);
    else
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__UNKNOWN, "the listing does not end");
}

static void list_from(struct provider_call *call, const char *page)
{
    struct arena *arena = call->arena;
    request(call, "GET",
            arena_printf(arena, "instances?compartmentId=%s%s%s",
                         http_escape(arena, call->pool->provider->compartment),
                         page[0] ? "&page=" : "", http_escape(arena, page)),
            NULL, on_page);
}

static void on_launched(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    json_object *item = read_answer(call, response, json_type_object);
    take_instance(call, item, call->request->instances[0]->node);
    if (!item)
        fail(call);
    else if (call->answer->n_instances)
        provider_call_succeed(call);
    else
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__TOKEN_SPENT, "its instance has ended");
}

static void launch(struct provider_call *call)
{
    const Provider *provider = call->pool->provider;
    json_object *body = json_object_new_object(), *source = json_put_object(body, "sourceDetails"),
                *tags = json_put_object(body, "freeformTags");
    json_put_text(body, "availabilityDomain", provider->availability_domain);
    json_put_text(body, "compartmentId", provider->compartment);
    json_put_text(body, "displayName", call->request->instances[0]->node);
    json_put_text(body, "shape", provider_call_type(call));
    json_put_text(source, "sourceType", "image");
    json_put_text(source, "imageId", provider->image);
    json_put_text(json_put_object(body, "createVnicDetails"), "subnetId", provider->subnet);
    struct words pairs = provider_call_tags(call);
    for (size_t i = 0; i < pairs.count; i++) {
        const char *key = strsep(&pairs.items[i], "=");
        json_put_text(tags, key, pairs.items[i]);
    }
    if (call->session->user_data[0])
        json_put_text(json_put_object(body, "metadata"), "user_data",
                      provider_call_user_data(call));
    json_object *size = provider->ocpus ? json_put_object(body, "shapeConfig") : NULL;
    if (size)
        json_put_number(size, "ocpus", provider->ocpus);
    if (size && provider->memory_gb)
        json_put_number(size, "memoryInGBs", provider->memory_gb);
    if (provider_call_is_spot(call)) {
        json_object *action =
            json_put_object(json_put_object(body, "preemptibleInstanceConfig"), "preemptionAction");
        json_put_text(action, "type", "TERMINATE");
        json_put_flag(action, "preserveBootVolume", false);
    }
    request(call, "POST", "instances", body, on_launched);
}

/* 404 may also mean "not allowed". The next listing shows which. */
static void terminate_next(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    struct progress *progress = call->state;
    if (response && response->status / 100 != 2) {
        read_answer(call, response, json_type_null);
        progress->problem = call->answer->why;
    }
    bool goes_on = !response || response->status / 100 == 2 ||
                   (response->status / 100 == 4 && response->status != 429);
    if (goes_on && progress->next < call->request->n_instances)
        request(
            call, "DELETE",
            arena_printf(call->arena, "instances/%s?preserveBootVolume=false",
                         http_escape(call->arena, call->request->instances[progress->next++]->id)),
            NULL, terminate_next);
    else if (progress->problem)
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__UNKNOWN, "%s", progress->problem);
    else
        provider_call_succeed(call);
}

static void act(struct provider_call *call)
{
    call->state = ARENA_NEW(call->arena, struct progress);
    if (call->request->action == CLOUD_CALL__ACTION__LIST)
        list_from(call, "");
    else if (call->request->action == CLOUD_CALL__ACTION__START)
        launch(call);
    else
        terminate_next(call, NULL);
}

const struct vendor VENDOR_OCI = {"oci", oci_read_credentials, oci_sign_in, act};

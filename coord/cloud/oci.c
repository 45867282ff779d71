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

static void request(struct errand *errand, const char *method, const char *path, json_object *body,
                    http_done_fn *done)
{
    struct arena *arena = errand->arena;
    const char *endpoint = profile_choose(
        errand->pool->provider->endpoint, NULL,
        arena_printf(arena, "https://iaas.%s.oraclecloud.com", errand->session->region));
    struct http_request signed_request = {
        method,
        arena_printf(arena, "%s%s/%s", endpoint, strstr(endpoint, "/20160918") ? "" : "/20160918",
                     path),
        .body = body ? json_finish(arena, body, false) : NULL};
    if (body)
        words_add(arena, &signed_request.headers,
                  arena_printf(arena, "opc-retry-token: %s", errand->call->token));
    oci_sign(arena, &signed_request, errand->session->key_id, errand->session->signing_key,
             time(NULL));
    errand_send(errand, signed_request, done);
}

/* The body of a good answer, in the arena. Otherwise NULL, and the outcome and reason are in
 * errand->answer. */
static json_object *read_answer(struct errand *errand, const struct http_response *response,
                                json_type type)
{
    json_object *json = json_read(errand->arena, response->body);
    long status = response->status;
    if (status == 200 && json_object_is_type(json, type))
        return json;
    const char *code = json_get_text(json, "code"), *message = json_get_text(json, "message");
    CloudAnswer *answer = errand->answer;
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
    answer->why = status ? arena_printf(errand->arena, "status %ld: %s: %s", status, code, message)
                         : arena_strdup(errand->arena, response->failure);
    return NULL;
}

static void fail(struct errand *errand)
{
    errand_end(errand, errand->answer->outcome, "%s", errand->answer->why);
}

static void take_instance(struct errand *errand, json_object *item, const char *node)
{
    const char *state = json_get_text(item, "lifecycleState"), *id = json_get_text(item, "id");
    if (node && id[0] && !text_starts(state, "TERMINAT"))
        errand_add_instance(errand, id, node, "", !text_equal(state, "RUNNING"));
}

static void find_next_address(struct errand *errand);

static void on_vnic(void *context, const struct http_response *response)
{
    struct errand *errand = context;
    const struct progress *progress = errand->state;
    Instance *instance = errand->answer->instances[progress->next - 1];
    instance->address = errand_address(
        errand, json_get_text(read_answer(errand, response, json_type_object), "privateIp"));
    find_next_address(errand);
}

static void on_attachments(void *context, const struct http_response *response)
{
    struct errand *errand = context;
    json_object *list = read_answer(errand, response, json_type_array), *first = NULL;
    /* The primary one is made with the instance, and so is the oldest. */
    for (size_t i = 0; list && i < json_object_array_length(list); i++) {
        json_object *item = json_object_array_get_idx(list, i);
        if (json_get_text(item, "vnicId")[0] &&
            (!first ||
             strcmp(json_get_text(item, "timeCreated"), json_get_text(first, "timeCreated")) < 0))
            first = item;
    }
    if (first)
        request(errand, "GET",
                arena_printf(errand->arena, "vnics/%s",
                             http_escape(errand->arena, json_get_text(first, "vnicId"))),
                NULL, on_vnic);
    else
        find_next_address(errand);
}

static bool has_address(const struct errand *errand, const char *id)
{
    return words_have(errand->call->addressed, errand->call->n_addressed, id);
}

/* A listing is whole even if an address cannot be had. */
static void find_next_address(struct errand *errand)
{
    struct progress *progress = errand->state;
    while (progress->next < errand->answer->n_instances && progress->lookups < LOOKUPS_MAX) {
        const Instance *instance = errand->answer->instances[progress->next++];
        if (instance->pending || has_address(errand, instance->id))
            continue;
        progress->lookups++;
        request(errand, "GET",
                arena_printf(errand->arena, "vnicAttachments?compartmentId=%s&instanceId=%s",
                             http_escape(errand->arena, errand->pool->provider->compartment),
                             http_escape(errand->arena, instance->id)),
                NULL, on_attachments);
        return;
    }
    errand_succeed(errand);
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

static void list_from(struct errand *errand, const char *page);

static void on_page(void *context, const struct http_response *response)
{
    struct errand *errand = context;
    json_object *list = read_answer(errand, response, json_type_array);
    const char *next = http_header(errand->arena, response, "opc-next-page");
    for (size_t i = 0; list && i < json_object_array_length(list); i++) {
        json_object *item = json_object_array_get_idx(list, i);
        take_instance(errand, item, errand_node_of(errand, tags_of(errand->arena, item)));
    }
    if (!list)
        fail(errand);
    else if (!next[0])
        find_next_address(errand);
    else if (++((struct progress *)errand->state)->pages < PAGES_MAX)
        list_from(errand, next);
    else
        errand_end(errand, CLOUD_ANSWER__OUTCOME__UNKNOWN, "the listing does not end");
}

static void list_from(struct errand *errand, const char *page)
{
    struct arena *arena = errand->arena;
    request(errand, "GET",
            arena_printf(arena, "instances?compartmentId=%s%s%s",
                         http_escape(arena, errand->pool->provider->compartment),
                         page[0] ? "&page=" : "", http_escape(arena, page)),
            NULL, on_page);
}

static void on_launched(void *context, const struct http_response *response)
{
    struct errand *errand = context;
    json_object *item = read_answer(errand, response, json_type_object);
    take_instance(errand, item, errand->call->instances[0]->node);
    if (!item)
        fail(errand);
    else if (errand->answer->n_instances)
        errand_succeed(errand);
    else
        errand_end(errand, CLOUD_ANSWER__OUTCOME__TOKEN_SPENT, "its instance has ended");
}

static void launch(struct errand *errand)
{
    const Provider *provider = errand->pool->provider;
    json_object *body = json_object_new_object(), *source = json_put_object(body, "sourceDetails"),
                *tags = json_put_object(body, "freeformTags");
    json_put_text(body, "availabilityDomain", provider->availability_domain);
    json_put_text(body, "compartmentId", provider->compartment);
    json_put_text(body, "displayName", errand->call->instances[0]->node);
    json_put_text(body, "shape", errand_type(errand));
    json_put_text(source, "sourceType", "image");
    json_put_text(source, "imageId", provider->image);
    json_put_text(json_put_object(body, "createVnicDetails"), "subnetId", provider->subnet);
    struct words pairs = errand_tags(errand);
    for (size_t i = 0; i < pairs.count; i++) {
        const char *key = strsep(&pairs.items[i], "=");
        json_put_text(tags, key, pairs.items[i]);
    }
    if (errand->session->user_data[0])
        json_put_text(json_put_object(body, "metadata"), "user_data", errand_user_data(errand));
    json_object *size = provider->ocpus ? json_put_object(body, "shapeConfig") : NULL;
    if (size)
        json_put_number(size, "ocpus", provider->ocpus);
    if (size && provider->memory_gb)
        json_put_number(size, "memoryInGBs", provider->memory_gb);
    if (errand_is_spot(errand)) {
        json_object *action =
            json_put_object(json_put_object(body, "preemptibleInstanceConfig"), "preemptionAction");
        json_put_text(action, "type", "TERMINATE");
        json_put_flag(action, "preserveBootVolume", false);
    }
    request(errand, "POST", "instances", body, on_launched);
}

/* 404 may also mean "not allowed". The next listing shows which. */
static void terminate_next(void *context, const struct http_response *response)
{
    struct errand *errand = context;
    struct progress *progress = errand->state;
    if (response && response->status / 100 != 2) {
        read_answer(errand, response, json_type_null);
        progress->problem = errand->answer->why;
    }
    bool goes_on = !response || response->status / 100 == 2 ||
                   (response->status / 100 == 4 && response->status != 429);
    if (goes_on && progress->next < errand->call->n_instances)
        request(
            errand, "DELETE",
            arena_printf(errand->arena, "instances/%s?preserveBootVolume=false",
                         http_escape(errand->arena, errand->call->instances[progress->next++]->id)),
            NULL, terminate_next);
    else if (progress->problem)
        errand_end(errand, CLOUD_ANSWER__OUTCOME__UNKNOWN, "%s", progress->problem);
    else
        errand_succeed(errand);
}

static void act(struct errand *errand)
{
    errand->state = ARENA_NEW(errand->arena, struct progress);
    if (errand->call->action == CLOUD_CALL__ACTION__LIST)
        list_from(errand, "");
    else if (errand->call->action == CLOUD_CALL__ACTION__START)
        launch(errand);
    else
        terminate_next(errand, NULL);
}

const struct vendor VENDOR_OCI = {"oci", oci_read_credentials, oci_sign_in, act};

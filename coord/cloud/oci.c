/* Lists, starts and destroys instances. */
#include "cloud/oci.h"

#include "config/pools.h"

/* An address takes two requests. The rest wait for the next listing. */
#define LOOKUPS_MAX 50

struct progress {
    size_t next, lookups;
    const char *problem;
};

static void take_instance(struct provider_call *call, json_object *item, const char *node)
{
    const char *state = json_get_text(item, "lifecycleState"), *id = json_get_text(item, "id");
    if (!node || !id[0])
        return;
    Instance *instance = provider_call_add_instance(call, id, node, "");
    instance->type = text_escape(call->arena, json_get_text(item, "shape"), "");
    instance->pending = !text_equal(state, "RUNNING");
    instance->ended = text_starts(state, "TERMINAT")
                          ? "it was terminated; its work requests in Oracle's console say why"
                          : "";
}

static void find_next_address(struct provider_call *call);

/* A listing still counts as complete if an address cannot be found. */
static void warn_of_address(struct provider_call *call)
{
    if (call->answer->outcome != CLOUD_ANSWER__OUTCOME__THROTTLED)
        call->answer->warning = provider_call_quote(
            call,
            arena_printf(call->arena, "cannot find an instance's address: %s", call->answer->why));
}

static void on_vnic(struct provider_call *call, struct oci_answer answer)
{
    const struct progress *progress = call->state;
    call->answer->instances[progress->next - 1]->address =
        provider_call_address(call, json_get_text(answer.json, "privateIp"));
    if (!answer.succeeded)
        warn_of_address(call);
    find_next_address(call);
}

static void on_attachments(struct provider_call *call, struct oci_answer answer)
{
    json_object *first = NULL;
    /* The primary one is made with the instance, and so is the oldest. */
    for (size_t i = 0; answer.json && i < json_object_array_length(answer.json); i++) {
        json_object *item = json_object_array_get_idx(answer.json, i);
        if (json_get_text(item, "vnicId")[0] &&
            (!first ||
             strcmp(json_get_text(item, "timeCreated"), json_get_text(first, "timeCreated")) < 0))
            first = item;
    }
    if (!answer.succeeded)
        warn_of_address(call);
    if (first)
        oci_send(call, "GET", oci_path(call, "vnics", json_get_text(first, "vnicId")), NULL,
                 on_vnic);
    else
        find_next_address(call);
}

static void find_next_address(struct provider_call *call)
{
    struct progress *progress = call->state;
    while (progress->next < call->answer->n_instances && progress->lookups < LOOKUPS_MAX) {
        const Instance *instance = call->answer->instances[progress->next++];
        if (instance->pending ||
            words_have_sorted(PB_WORDS(call->request, addressed), instance->id))
            continue;
        progress->lookups++;
        oci_list(call,
                 arena_printf(call->arena, "vnicAttachments?instanceId=%s&",
                              http_escape(call->arena, instance->id)),
                 on_attachments);
        return;
    }
    oci_list_capacity(call, provider_call_succeed);
}

static void on_listed(struct provider_call *call, struct oci_answer answer)
{
    for (size_t i = 0; answer.json && i < json_object_array_length(answer.json); i++) {
        json_object *item = json_object_array_get_idx(answer.json, i);
        struct words tags = oci_tags_of(call->arena, item);
        if (provider_call_owns(call, tags))
            take_instance(call, item, provider_tag(tags, TAG_NODE));
    }
    if (answer.succeeded)
        find_next_address(call);
    else
        provider_call_fail(call);
}

static void list(struct provider_call *call)
{
    oci_list(call, "instances?", on_listed);
}

static void on_launched(struct provider_call *call, struct oci_answer answer)
{
    take_instance(call, answer.json, call->request->instances[0]->node);
    if (!answer.succeeded)
        provider_call_fail(call);
    else if (call->answer->n_instances)
        provider_call_succeed(call);
    else
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__UNKNOWN,
                          "the answer to a launch names no instance");
}

/* The site's values go before resv's own. */
static void merge(struct arena *arena, json_object *body, json_object *given)
{
    struct words keys = json_keys(arena, given);
    for (size_t i = 0; i < keys.count; i++) {
        json_object *value = json_get(given, keys.items[i]), *own = json_get(body, keys.items[i]);
        if (json_object_is_type(value, json_type_object) &&
            json_object_is_type(own, json_type_object))
            merge(arena, own, value);
        else
            json_put(body, keys.items[i], json_object_get(value));
    }
}

static void put_metadata(struct provider_call *call, json_object *body)
{
    const Provider *provider = call->pool->provider;
    const char *user_data = provider_call_user_data(call);
    json_object *metadata =
        user_data[0] || provider->n_ssh_keys ? json_put_object(body, "metadata") : NULL;
    if (user_data[0])
        json_put_text(metadata, "user_data", user_data);
    if (provider->n_ssh_keys)
        json_put_text(metadata, "ssh_authorized_keys",
                      text_join(call->arena, provider->ssh_keys, provider->n_ssh_keys, "\n"));
}

static void launch(struct provider_call *call)
{
    const Provider *provider = call->pool->provider;
    json_object *body = json_object_new_object(), *source = json_put_object(body, "sourceDetails");
    json_put_text(body, "availabilityDomain", provider->availability_domain);
    json_put_text(body, "compartmentId", provider->compartment);
    json_put_text(body, "displayName", call->request->instances[0]->node);
    json_put_text(body, "shape", provider_call_type(call));
    oci_put_size(body, "shapeConfig", provider->sizes[call->request->choice % provider->n_types]);
    json_put_text(source, "sourceType", "image");
    json_put_text(source, "imageId", provider->image);
    if (provider->root_disk_gb)
        json_put_number(source, "bootVolumeSizeInGBs", provider->root_disk_gb);
    json_put_text(json_put_object(body, "createVnicDetails"), "subnetId", provider->subnet);
    oci_put_tags(call->arena, body, provider_call_tags(call));
    put_metadata(call, body);
    if (provider->compute_cluster[0])
        json_put_text(body, "computeClusterId", provider->compute_cluster);
    if (call->request->capacity->id[0])
        json_put_text(body, "capacityReservationId", call->request->capacity->id);
    if (provider_call_is_spot(call)) {
        json_object *action =
            json_put_object(json_put_object(body, "preemptibleInstanceConfig"), "preemptionAction");
        json_put_text(action, "type", "TERMINATE");
        json_put_flag(action, "preserveBootVolume", false);
    }
    merge(call->arena, body, json_read(call->arena, provider->details));
    oci_send(call, "POST", "instances", body, on_launched);
}

/* 404 may also mean "not allowed". The next listing shows which. */
static void terminate_next(struct provider_call *call, struct oci_answer last)
{
    struct progress *progress = call->state;
    if (!last.succeeded)
        progress->problem = call->answer->why;
    bool goes_on = last.succeeded || (last.status / 100 == 4 && last.status != 429);
    if (goes_on && progress->next < call->request->n_instances)
        oci_send(call, "DELETE",
                 arena_printf(
                     call->arena, "%s?preserveBootVolume=false",
                     oci_path(call, "instances", call->request->instances[progress->next++]->id)),
                 NULL, terminate_next);
    else if (progress->problem)
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__UNKNOWN, "%s", progress->problem);
    else
        provider_call_succeed(call);
}

static void terminate(struct provider_call *call)
{
    terminate_next(call, (struct oci_answer){.succeeded = true});
}

/* Oracle starts no batches, so each instance has its name from the first. */
static void act(struct provider_call *call)
{
    static void (*const actions[])(struct provider_call *) = {
        [CLOUD_CALL__ACTION__LIST] = list,
        [CLOUD_CALL__ACTION__START] = launch,
        [CLOUD_CALL__ACTION__STOP] = terminate,
        [CLOUD_CALL__ACTION__NAME] = provider_call_succeed,
        [CLOUD_CALL__ACTION__RESERVE] = oci_reserve,
        [CLOUD_CALL__ACTION__RELEASE] = oci_release,
        [CLOUD_CALL__ACTION__CHECK] = oci_check};
    call->state = ARENA_NEW(call->arena, struct progress);
    actions[call->request->action](call);
}

const struct vendor VENDOR_OCI = {"oci", oci_read_credentials, oci_sign_in, act};

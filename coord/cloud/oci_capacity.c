/* Oracle's compute capacity reservations. They have no end, and change some time after the call. */
#include <strings.h>

#include "cloud/oci.h"

#define KIND "computeCapacityReservations"

static void take_capacity(struct provider_call *call, json_object *item)
{
    const char *state = json_get_text(item, "lifecycleState");
    Capacity *capacity = PB_NEW(call->arena, capacity);
    uint32_t used = (uint32_t)MAX(json_object_get_int(json_get(item, "usedInstanceCount")), 0);
    capacity->id = text_escape(call->arena, json_get_text(item, "id"), "");
    capacity->count =
        (uint32_t)MAX(json_object_get_int(json_get(item, "reservedInstanceCount")), 0);
    capacity->available = capacity->count - MIN(capacity->count, used);
    capacity->is_active =
        text_equal(state, "ACTIVE") || text_equal(state, "UPDATING") || text_equal(state, "MOVING");
    capacity->has_ended = text_starts(state, "DELET");
    capacity->is_unfit = provider_call_is_unfit(call, oci_tags_of(call->arena, item));
    if (capacity->id[0])
        PB_ADD(call->arena, call->answer, capacities, capacity);
}

/* The site's may be for several shapes, and only the pool's first counts. */
static const char *take_site_capacity(struct provider_call *call, json_object *item)
{
    const char *shape = call->pool->provider->types[0];
    json_object *parts = json_get(item, "instanceReservationConfigs");
    uint64_t reserved = 0, used = 0;
    for (size_t i = 0;
         json_object_is_type(parts, json_type_array) && i < json_object_array_length(parts); i++) {
        json_object *part = json_object_array_get_idx(parts, i);
        if (text_equal(json_get_text(part, "instanceShape"), shape)) {
            reserved += json_object_get_uint64(json_get(part, "reservedCount"));
            used += json_object_get_uint64(json_get(part, "usedCount"));
        }
    }
    const char *domain = json_get_text(item, "availabilityDomain");
    if (domain[0] && strcasecmp(domain, call->pool->provider->availability_domain) != 0)
        return arena_printf(call->arena, "%s is in %s, and the pool is not",
                            call->request->capacity->id, domain);
    if (!reserved)
        return arena_printf(call->arena, "%s has nothing of the shape %s",
                            call->request->capacity->id, shape);
    json_put_number(item, "reservedInstanceCount", reserved);
    json_put_number(item, "usedInstanceCount", used);
    take_capacity(call, item);
    return "";
}

static void on_listed(struct provider_call *call, struct oci_answer answer)
{
    const char *problem = answer.succeeded ? "" : call->answer->why;
    bool is_sites = call->request->capacity->id[0];
    if (answer.succeeded && is_sites)
        problem = take_site_capacity(call, answer.json);
    for (size_t i = 0; answer.json && !is_sites && i < json_object_array_length(answer.json); i++)
        if (provider_call_owns(call,
                               oci_tags_of(call->arena, json_object_array_get_idx(answer.json, i))))
            take_capacity(call, json_object_array_get_idx(answer.json, i));
    call->answer->capacity_error = provider_call_quote(call, problem);
    call->after_capacity(call);
}

void oci_list_capacity(struct provider_call *call, void (*then)(struct provider_call *call))
{
    call->after_capacity = then;
    if (!call->request->lists_capacity)
        then(call);
    else if (call->request->capacity->id[0])
        oci_send(call, "GET", oci_path(call, KIND, call->request->capacity->id), NULL, on_listed);
    else
        oci_list(call, KIND "?", on_listed);
}

static void on_done(struct provider_call *call, struct oci_answer answer)
{
    take_capacity(call, answer.json);
    if (answer.succeeded)
        provider_call_succeed(call);
    else
        provider_call_fail(call);
}

void oci_reserve(struct provider_call *call)
{
    const Provider *provider = call->pool->provider;
    const Capacity *capacity = call->request->capacity;
    json_object *body = json_object_new_object(),
                *part = json_add_object(json_put_array(body, "instanceReservationConfigs"));
    json_put_text(part, "instanceShape", provider->types[0]);
    json_put_number(part, "reservedCount", capacity->count);
    oci_put_size(part, "instanceShapeConfig", provider->sizes[0]);
    if (capacity->id[0]) {
        oci_send(call, "PUT", oci_path(call, KIND, capacity->id), body, on_done);
        return;
    }
    json_put_text(body, "availabilityDomain", provider->availability_domain);
    json_put_text(body, "compartmentId", provider->compartment);
    json_put_text(body, "displayName",
                  arena_printf(call->arena, "resv-%s-%s", call->partition, call->pool->name));
    oci_put_tags(call->arena, body, provider_call_capacity_tags(call));
    oci_send(call, "POST", KIND, body, on_done);
}

void oci_release(struct provider_call *call)
{
    oci_send(call, "DELETE", oci_path(call, KIND, call->request->capacity->id), NULL, on_done);
}

/* Reads all that a pool names in Oracle's cloud, which has no dry runs. */
#include "cloud/oci.h"

/* One that is read by its id. */
struct resource {
    const char *what, *kind, *id, *state;
};

struct check {
    struct resource resources[3];
    size_t next;
};

static void finish(struct provider_call *call)
{
    provider_call_note_capacity(call);
    provider_call_add_finding(call, "launch", "")->note =
        "not tried: Oracle has no dry run, so book one node to be sure";
    provider_call_succeed(call);
}

static void on_shapes(struct provider_call *call, struct oci_answer answer)
{
    struct words offered = {0};
    for (size_t i = 0; answer.json && i < json_object_array_length(answer.json); i++)
        words_add(call->arena, &offered,
                  json_get_text(json_object_array_get_idx(answer.json, i), "shape"));
    PB_EACH (char, shape, call->pool->provider, types)
        provider_call_add_finding(call, arena_printf(call->arena, "shape %s", shape),
                                  !answer.succeeded ? call->answer->why
                                  : words_have(offered.items, offered.count, shape)
                                      ? ""
                                      : "the availability domain does not offer it for this image");
    oci_list_capacity(call, finish);
}

static void read_next(struct provider_call *call);

static void on_resource(struct provider_call *call, struct oci_answer answer)
{
    struct check *check = call->state;
    const struct resource *resource = &check->resources[check->next++];
    const char *state = json_get_text(answer.json, "lifecycleState");
    provider_call_add_finding(
        call, resource->what,
        !answer.succeeded ? call->answer->why
        : text_equal(state, resource->state)
            ? ""
            : arena_printf(call->arena, "it is %s, and not %s", state, resource->state));
    read_next(call);
}

static void read_next(struct provider_call *call)
{
    const struct check *check = call->state;
    const Provider *provider = call->pool->provider;
    const struct resource *resource = check->resources + check->next;
    if (check->next < COUNT_OF(check->resources) && resource->id[0])
        oci_send(call, "GET", oci_path(call, resource->kind, resource->id), NULL, on_resource);
    else
        oci_list(call,
                 arena_printf(call->arena, "shapes?availabilityDomain=%s&imageId=%s&",
                              http_escape(call->arena, provider->availability_domain),
                              http_escape(call->arena, provider->image)),
                 on_shapes);
}

static void on_listed(struct provider_call *call, struct oci_answer answer)
{
    provider_call_add_finding(call, "listing", answer.succeeded ? "" : call->answer->why);
    read_next(call);
}

void oci_check(struct provider_call *call)
{
    const Provider *provider = call->pool->provider;
    struct check *check = call->state = ARENA_NEW(call->arena, struct check);
    *check = (struct check){
        {{"image", "images", provider->image, "AVAILABLE"},
         {"subnet", "subnets", provider->subnet, "AVAILABLE"},
         {"compute cluster", "computeClusters", provider->compute_cluster, "ACTIVE"}}};
    oci_list(call, "instances?", on_listed);
}

/* Tries all that a pool will ask of EC2, by dry runs where it would change something. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "cloud/ec2.h"
#include "config/pools.h"

#define NO_INSTANCE "i-0123456789abcdef0"

struct check {
    size_t step;
    const char *what;     /* of the present step */
    const char *instance; /* one of the pool's, or NULL */
    const char *zone;     /* the subnet's, or NULL */
    CloudCall launch;     /* stands in for the request */
};

static void take_next_step(struct provider_call *call);

static Finding *note_answer(struct provider_call *call, const struct element *root)
{
    return provider_call_add_finding(call, ((struct check *)call->state)->what,
                                     root ? "" : call->answer->why);
}

static void on_answer(struct provider_call *call, const struct element *root)
{
    note_answer(call, root);
    take_next_step(call);
}

static bool blames_keys(const char *why)
{
    static const char *const codes[] = {": AuthFailure:", ": InvalidClientTokenId:",
                                        ": SignatureDoesNotMatch:", ": RequestExpired:"};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (strstr(why, codes[i]))
            return true;
    return false;
}

/* With wrong keys, the other steps would only fail in the same words. */
static void on_listed(struct provider_call *call, const struct element *root)
{
    if (!root && blames_keys(call->answer->why)) {
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED, "EC2 refuses %s: %s",
                          call->session->identity, call->answer->why);
        return;
    }
    XML_EACH (launch, root, "reservationSet") {
        XML_EACH (item, launch, "instancesSet")
            if (text_equal(xml_text(item, "instanceState/name"), "running") &&
                provider_call_owns(call, aws_tags_of(call->arena, item)))
                ((struct check *)call->state)->instance = xml_text(item, "instanceId");
    }
    on_answer(call, root);
}

static void try_listing(struct provider_call *call)
{
    struct aws_form form = ec2_listing_form(call, "");
    aws_send_to_ec2(call, &form, on_listed);
}

static void try_image(struct provider_call *call)
{
    const struct ec2_image *image = call->session->image;
    const char *problem = image ? ec2_image_problem(call) : call->session->warning;
    if (image && !text_equal(image->state, "available"))
        problem = arena_printf(call->arena, "%s is %s, and not available",
                               call->pool->provider->image, image->state);
    provider_call_add_finding(call, "image", text_or_empty(problem));
    take_next_step(call);
}

static void on_subnet(struct provider_call *call, const struct element *root)
{
    Finding *finding = note_answer(call, root);
    const char *free = xml_text(root, "subnetSet/item/availableIpAddressCount");
    ((struct check *)call->state)->zone = xml_text(root, "subnetSet/item/availabilityZone");
    size_t needed =
        hostlist_names(call->arena, call->pool->nodes).count * MAX(call->pool->provider->efa, 1);
    if (root && !xml_find(root, "subnetSet/item"))
        finding->problem =
            arena_printf(call->arena, "the region has no subnet %s", call->pool->provider->subnet);
    else if (free[0] && strtoul(free, NULL, 10) < needed)
        finding->note =
            arena_printf(call->arena, "it has %lu free addresses, and the whole pool takes %zu",
                         strtoul(free, NULL, 10), needed);
    take_next_step(call);
}

static void try_subnet(struct provider_call *call)
{
    struct aws_form form = aws_form_new(call, "DescribeSubnets");
    aws_put(&form, call->pool->provider->subnet, "SubnetId.1");
    if (call->pool->provider->subnet[0])
        aws_send_to_ec2(call, &form, on_subnet);
    else
        take_next_step(call);
}

static void try_launch(struct provider_call *call);

static void on_launch_tried(struct provider_call *call, const struct element *root)
{
    struct check *check = call->state;
    Finding *finding = note_answer(call, root);
    finding->what =
        arena_printf(call->arena, "launch of %s", call->pool->choices[check->launch.choice]);
    if (!root && call->answer->outcome == CLOUD_ANSWER__OUTCOME__THROTTLED) {
        finding->problem = "";
        finding->note = "not tried: EC2 allows no more launches just now";
    }
    if (++check->launch.choice < call->pool->n_choices)
        try_launch(call);
    else
        take_next_step(call);
}

static void try_launch(struct provider_call *call)
{
    const CloudCall *request = call->request;
    call->request = &((struct check *)call->state)->launch;
    struct aws_form form = ec2_launch_form(call);
    call->request = request;
    aws_put(&form, "true", "DryRun");
    aws_send_to_ec2(call, &form, on_launch_tried);
}

/* EC2 judges the right to act on an instance by that instance's tags. */
static void on_instance_tried(struct provider_call *call, const struct element *root)
{
    Finding *finding = note_answer(call, root);
    if (strstr(finding->problem, ": InvalidInstanceID"))
        finding->problem = "";
    if (!root && !((struct check *)call->state)->instance)
        finding->note = finding->problem[0]
                            ? "if the policy allows it only for the pool's instances, check again "
                              "while one is up"
                            : "not tried: that takes an instance, so check again while one is up";
    take_next_step(call);
}

static struct aws_form form_for_instance(struct provider_call *call, const char *action,
                                         const char *key)
{
    const struct check *check = call->state;
    struct aws_form form = aws_form_new(call, action);
    aws_put(&form, "true", "DryRun");
    aws_put(&form, check->instance ? check->instance : NO_INSTANCE, "%s", key);
    return form;
}

static void try_naming(struct provider_call *call)
{
    struct aws_form form = form_for_instance(call, "CreateTags", "ResourceId.1");
    aws_put_tags(&form, "", text_split(call->arena, TAG_NODE "=check", " "));
    if (call->session->batch_max > 1)
        aws_send_to_ec2(call, &form, on_instance_tried);
    else
        take_next_step(call);
}

static void try_destroying(struct provider_call *call)
{
    struct aws_form form = form_for_instance(call, "TerminateInstances", "InstanceId.1");
    aws_send_to_ec2(call, &form, on_instance_tried);
}

static void on_capacity_listed(struct provider_call *call)
{
    const char *zone = text_or_empty(((struct check *)call->state)->zone);
    PB_EACH (Capacity, capacity, call->answer, capacities)
        if (call->request->capacity->id[0] && zone[0] && capacity->zone[0] &&
            !text_equal(zone, capacity->zone))
            call->answer->capacity_error =
                arena_printf(call->arena, "%s is in %s, and the subnet in %s", capacity->id,
                             capacity->zone, zone);
    provider_call_note_capacity(call);
    take_next_step(call);
}

static void try_capacity(struct provider_call *call)
{
    ec2_list_capacity(call, on_capacity_listed);
}

static void try_reserving(struct provider_call *call)
{
    if (call->pool->reserves_capacity)
        ec2_create_capacity(call, true, on_answer);
    else
        take_next_step(call);
}

static void take_next_step(struct provider_call *call)
{
    static const struct {
        const char *what;
        void (*take)(struct provider_call *call);
    } steps[] = {{"listing", try_listing},   {"", try_image},
                 {"subnet", try_subnet},     {"", try_launch},
                 {"tagging", try_naming},    {"destroying", try_destroying},
                 {"", try_capacity},         {"reserving capacity", try_reserving},
                 {"", provider_call_succeed}};
    struct check *check = call->state;
    check->what = steps[check->step].what;
    steps[check->step++].take(call);
}

void ec2_check(struct provider_call *call)
{
    struct check *check = call->state = ARENA_NEW(call->arena, struct check);
    check->launch = *call->request;
    check->launch.capacity = PB_NEW(call->arena, capacity);
    take_next_step(call);
}

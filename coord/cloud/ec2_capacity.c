/* EC2's capacity reservations. */
#include <stdlib.h>

#include "base/moment.h"
#include "cloud/ec2.h"

#define PAGE_CAPACITIES 1000

/* Making one takes several requests. */
struct creation {
    void *state; /* the call's, for `created` */
    aws_answered_fn *created;
    struct aws_form form;
};

static void take_capacity(struct provider_call *call, const struct element *item)
{
    static char *const over[] = {"cancelled", "cancelling",     "expired",
                                 "failed",    "payment-failed", "unsupported"};
    const char *state = xml_text(item, "state");
    Capacity *capacity = PB_NEW(call->arena, capacity);
    capacity->id = text_escape(call->arena, xml_text(item, "capacityReservationId"), "");
    capacity->count = (uint32_t)strtoul(xml_text(item, "totalInstanceCount"), NULL, 10);
    capacity->available = (uint32_t)strtoul(xml_text(item, "availableInstanceCount"), NULL, 10);
    capacity->end = aws_read_time(call->arena, xml_text(item, "endDate"));
    capacity->is_active = text_equal(state, "active");
    capacity->has_ended = words_have(over, COUNT_OF(over), state);
    capacity->is_unfit = provider_call_is_unfit(call, aws_tags_of(call->arena, item));
    capacity->zone = text_escape(call->arena, xml_text(item, "availabilityZone"), "");
    if (capacity->id[0])
        PB_ADD(call->arena, call->answer, capacities, capacity);
}

static void list_from(struct provider_call *call, const char *token);

static void on_page(struct provider_call *call, const struct element *root)
{
    const char *site = call->request->capacity->id, *type = call->pool->provider->types[0],
               *problem = root ? "" : call->answer->why;
    XML_EACH (item, root, "capacityReservationSet") {
        if (site[0] && !text_equal(xml_text(item, "instanceType"), type))
            problem =
                arena_printf(call->arena, "%s is for %s, and the pool's first instance_type is %s",
                             site, xml_text(item, "instanceType"), type);
        else if (site[0] || provider_call_owns(call, aws_tags_of(call->arena, item)))
            take_capacity(call, item);
    }
    if (xml_text(root, "nextToken")[0] && ++call->pages < PROVIDER_PAGES_MAX) {
        list_from(call, xml_text(root, "nextToken"));
        return;
    }
    call->answer->capacity_error = provider_call_quote(call, problem);
    call->after_capacity(call);
}

/* EC2 documents no filter by tag for this call. */
static void list_from(struct provider_call *call, const char *token)
{
    struct aws_form form = aws_form_new(call, "DescribeCapacityReservations");
    aws_put(&form, call->request->capacity->id, "CapacityReservationId.1");
    if (!call->request->capacity->id[0])
        aws_put_number(&form, PAGE_CAPACITIES, "MaxResults");
    aws_put(&form, token, "NextToken");
    aws_send_to_ec2(call, &form, on_page);
}

void ec2_list_capacity(struct provider_call *call, void (*then)(struct provider_call *call))
{
    call->after_capacity = then;
    if (call->request->lists_capacity)
        list_from(call, "");
    else
        then(call);
}

/* With an end, the cloud takes it back even if resv is gone. */
static void put_size(struct aws_form *form, const Capacity *capacity)
{
    aws_put_number(form, capacity->count, "InstanceCount");
    aws_put(form, "limited", "EndDateType");
    aws_put(form, moment_iso(form->fields.arena, capacity->end), "EndDate");
}

static void on_created(struct provider_call *call, const struct element *root)
{
    const struct creation *creation = call->state;
    call->state = creation->state;
    creation->created(call, root);
}

static void on_group(struct provider_call *call, const struct element *root)
{
    struct creation *creation = call->state;
    aws_put(&creation->form, xml_text(root, "placementGroupSet/item/groupArn"),
            "PlacementGroupArn");
    if (root)
        aws_send_to_ec2(call, &creation->form, on_created);
    else
        on_created(call, NULL);
}

static void on_subnet(struct provider_call *call, const struct element *root)
{
    struct creation *creation = call->state;
    const char *group = call->pool->provider->placement_group;
    struct aws_form form = aws_form_new(call, "DescribePlacementGroups");
    aws_put(&form, group, "GroupName.1");
    aws_put(&creation->form, xml_text(root, "subnetSet/item/availabilityZone"), "AvailabilityZone");
    if (root && group[0])
        aws_send_to_ec2(call, &form, on_group);
    else
        on_group(call, root);
}

/* It is "targeted", so that no other instance of the account takes a place in it. */
void ec2_create_capacity(struct provider_call *call, bool is_dry_run, aws_answered_fn *then)
{
    const Provider *provider = call->pool->provider;
    const struct ec2_image *image = call->session->image;
    struct creation *creation = ARENA_NEW(call->arena, struct creation);
    *creation =
        (struct creation){call->state, then, aws_form_new(call, "CreateCapacityReservation")};
    call->state = creation;
    struct aws_form *form = &creation->form, subnet = aws_form_new(call, "DescribeSubnets");
    aws_put(form, is_dry_run ? "true" : "", "DryRun");
    aws_put(form, call->request->token, "ClientToken");
    aws_put(form, provider->types[0], "InstanceType");
    aws_put(form, image && image->platform[0] ? image->platform : "Linux/UNIX", "InstancePlatform");
    aws_put(form, "targeted", "InstanceMatchCriteria");
    put_size(form, call->request->capacity);
    aws_put(form, "capacity-reservation", "TagSpecifications.1.ResourceType");
    aws_put_tags(form, "TagSpecifications.1.", provider_call_capacity_tags(call));
    aws_put(&subnet, provider->subnet, "SubnetId.1");
    aws_send_to_ec2(call, &subnet, on_subnet);
}

static void on_done(struct provider_call *call, const struct element *root)
{
    if (xml_find(root, "capacityReservation"))
        take_capacity(call, xml_find(root, "capacityReservation"));
    if (root)
        provider_call_succeed(call);
    else
        provider_call_fail(call);
}

/* EC2 has made the change when it answers, though a listing may not show it yet. */
static void on_changed(struct provider_call *call, const struct element *root)
{
    Capacity *changed = pb_copy(call->arena, call->request->capacity);
    changed->is_active = true;
    if (root)
        PB_ADD(call->arena, call->answer, capacities, changed);
    on_done(call, root);
}

void ec2_reserve(struct provider_call *call)
{
    const Capacity *capacity = call->request->capacity;
    if (!capacity->id[0]) {
        ec2_create_capacity(call, false, on_done);
        return;
    }
    struct aws_form form = aws_form_new(call, "ModifyCapacityReservation");
    aws_put(&form, capacity->id, "CapacityReservationId");
    put_size(&form, capacity);
    aws_send_to_ec2(call, &form, on_changed);
}

void ec2_release(struct provider_call *call)
{
    struct aws_form form = aws_form_new(call, "CancelCapacityReservation");
    aws_put(&form, call->request->capacity->id, "CapacityReservationId");
    aws_send_to_ec2(call, &form, on_done);
}

/* RunInstances, and what it needs to know of the image. */
#include <inttypes.h>
#include <stdlib.h>

#include "cloud/ec2.h"

static struct ec2_image *read_image(struct arena *arena, const struct element *item)
{
    struct ec2_image *image = ARENA_NEW(arena, struct ec2_image);
    image->state = text_escape(arena, xml_text(item, "imageState"), "");
    image->platform = arena_strdup(arena, xml_text(item, "platformDetails"));
    image->root_device = arena_strdup(arena, xml_text(item, "rootDeviceName"));
    XML_EACH (mapping, item, "blockDeviceMapping") {
        struct ec2_disk disk = {arena_strdup(arena, xml_text(mapping, "deviceName")),
                                strtoull(xml_text(mapping, "ebs/volumeSize"), NULL, 10),
                                !text_equal(xml_text(mapping, "ebs/deleteOnTermination"), "true")};
        if (xml_find(mapping, "ebs"))
            ARENA_PUSH(arena, image->disks, image->disk_count, disk);
    }
    return image;
}

/* Without the image, instances can still be listed and destroyed, and perhaps started. */
static void on_image(struct provider_call *call, const struct element *root)
{
    struct session *session = call->session;
    const struct element *item = xml_find(root, "imagesSet/item");
    if (!root && call->answer->outcome != CLOUD_ANSWER__OUTCOME__REFUSED) {
        provider_call_fail(call);
        return;
    }
    if (item)
        session->image = read_image(session->arena, item);
    else
        session->warning = arena_printf(
            session->arena, "cannot see the image %s, so its disks may outlive their instances: %s",
            call->pool->provider->image, root ? "the region has no such image" : call->answer->why);
    provider_call_signed_in(call);
}

void ec2_read_image(struct provider_call *call)
{
    struct aws_form form = aws_form_new(call, "DescribeImages");
    aws_put(&form, call->pool->provider->image, "ImageId.1");
    aws_send_to_ec2(call, &form, on_image);
}

const char *ec2_image_problem(struct provider_call *call)
{
    const struct ec2_image *image = call->session->image;
    uint32_t wanted = call->pool->provider->root_disk_gb;
    if (!wanted)
        return NULL;
    if (!image)
        return arena_printf(call->arena,
                            "root_disk needs the name of the image's disk, but resv %s",
                            call->session->warning);
    for (const struct ec2_disk *disk = image->disks;
         disk && disk < image->disks + image->disk_count; disk++)
        if (text_equal(disk->device, image->root_device))
            return disk->size_gb <= wanted
                       ? NULL
                       : arena_printf(call->arena,
                                      "root_disk must be at least the image's %" PRIu64 "G",
                                      disk->size_gb);
    return "root_disk needs an image whose root device is on EBS";
}

/* The number of the site's own mapping for the device, or else the first that is free. */
static size_t mapping_for(const struct aws_form *form, const char *device, size_t *added)
{
    const char *given;
    size_t number = 1;
    for (; (given = provider_tag(
                form->given,
                arena_printf(form->fields.arena, "BlockDeviceMapping.%zu.DeviceName", number)));
         number++)
        if (text_equal(given, device))
            return number;
    return number + (*added)++;
}

/* Some images keep their disks after the instance ends, so launches override that. */
static void put_disks(struct provider_call *call, struct aws_form *form)
{
    const struct ec2_image *image = call->session->image;
    size_t added = 0;
    for (size_t i = 0; image && i < image->disk_count; i++) {
        const struct ec2_disk *disk = &image->disks[i];
        uint64_t size =
            text_equal(disk->device, image->root_device) ? call->pool->provider->root_disk_gb : 0;
        if (!size && !disk->outlives_instance)
            continue;
        size_t number = mapping_for(form, disk->device, &added);
        aws_put(form, disk->device, "BlockDeviceMapping.%zu.DeviceName", number);
        aws_put(form, "true", "BlockDeviceMapping.%zu.Ebs.DeleteOnTermination", number);
        if (size || disk->size_gb)
            aws_put_number(
                form, size ? size : disk->size_gb,
                arena_printf(call->arena, "BlockDeviceMapping.%zu.Ebs.VolumeSize", number));
    }
}

static void put_network(struct aws_form *form, const Provider *provider, const char *prefix)
{
    aws_put(form, provider->subnet, "%sSubnetId", prefix);
    for (size_t i = 0; i < provider->n_security_groups; i++)
        aws_put(form, provider->security_groups[i], "%sSecurityGroupId.%zu", prefix, i + 1);
}

/* EC2 takes the subnet and the groups either for the instance or for each interface, but not both.
 */
static void put_interfaces(struct aws_form *form, const Provider *provider)
{
    static const char key[] = "NetworkInterface.";
    uint32_t count = provider->efa;
    PB_EACH (char, parameter, provider, parameters)
        if (text_starts(parameter, key))
            count =
                MAX(count, (uint32_t)MIN(strtoul(parameter + strlen(key), NULL, 10), UINT8_MAX));
    if (!count)
        put_network(form, provider, "");
    for (uint32_t i = 0; i < count; i++) {
        const char *prefix = arena_printf(form->fields.arena, "%s%u.", key, i + 1);
        bool is_efa = i < provider->efa;
        put_network(form, provider, prefix);
        aws_put(form, "true", "%sDeleteOnTermination", prefix);
        aws_put(form, is_efa ? "efa" : "", "%sInterfaceType", prefix);
        /* Each network card has one adapter, and only the first has a device 0. */
        aws_put_number(form, is_efa ? i > 0 : i,
                       arena_printf(form->fields.arena, "%sDeviceIndex", prefix));
        if (is_efa)
            aws_put_number(form, i, arena_printf(form->fields.arena, "%sNetworkCardIndex", prefix));
    }
}

/* The tags come with the launch, so that no instance is ever without them. */
static void put_tags(struct provider_call *call, struct aws_form *form)
{
    static const char *const kinds[] = {"instance", "volume"};
    struct words tags = provider_call_tags(call);
    if (!provider_tag(tags, "Name"))
        words_add(call->arena, &tags,
                  arena_printf(call->arena, "Name=%s",
                               call->request->batch[0] ? call->pool->name
                                                       : call->request->instances[0]->node));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *prefix = arena_printf(call->arena, "TagSpecification.%zu.", i + 1);
        aws_put(form, kinds[i], "%sResourceType", prefix);
        aws_put_tags(form, prefix, tags);
    }
}

struct aws_form ec2_launch_form(struct provider_call *call)
{
    const Provider *provider = call->pool->provider;
    struct aws_form form = aws_form_new(call, "RunInstances");
    form.given = PB_WORDS(provider, parameters);
    aws_put_number(&form, 1, "MinCount");
    aws_put_number(&form, call->request->n_instances, "MaxCount");
    aws_put(&form, "terminate", "InstanceInitiatedShutdownBehavior");
    aws_put(&form, call->request->token, "ClientToken");
    aws_put(&form, provider->image, "ImageId");
    aws_put(&form, provider_call_type(call), "InstanceType");
    aws_put(&form, provider_call_is_spot(call) ? "spot" : "", "InstanceMarketOptions.MarketType");
    aws_put(&form, provider->key_name, "KeyName");
    aws_put(&form, provider->instance_profile, "IamInstanceProfile.%s",
            text_starts(provider->instance_profile, "arn:") ? "Arn" : "Name");
    aws_put(&form, provider->placement_group, "Placement.GroupName");
    aws_put(&form, call->request->capacity->id,
            "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId");
    if (!call->session->user_data_error) /* Only a dry run gets here with one. */
        aws_put(&form, provider_call_user_data(call), "UserData");
    put_disks(call, &form);
    put_interfaces(&form, provider);
    put_tags(call, &form);
    return form;
}

static void on_launched(struct provider_call *call, const struct element *root)
{
    const CloudCall *request = call->request;
    bool is_clear = true;
    XML_EACH (item, root, "instancesSet") {
        uint64_t index = 0;
        is_clear = is_clear && xml_text(item, "instanceId")[0] &&
                   (!request->batch[0] || text_to_number(xml_text(item, "amiLaunchIndex"),
                                                         request->n_instances - 1, &index));
        if (is_clear)
            ec2_take_instance(call, item, request->instances[index]->node);
    }
    if (!root)
        provider_call_fail(call);
    else if (is_clear && call->answer->n_instances)
        provider_call_succeed(call);
    else
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__TOKEN_SPENT,
                          "RunInstances: its answer does not say what was started");
}

void ec2_launch(struct provider_call *call)
{
    const char *problem = ec2_image_problem(call);
    struct aws_form form = ec2_launch_form(call);
    if (problem)
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED, "%s", problem);
    else
        aws_send_to_ec2(call, &form, on_launched);
}

#include "cloud/ec2.h"

#include "cloud/profile.h"
#include "cloud/xml.h"
#include "config/pools.h"

#define PAGE_INSTANCES 500
#define PAGES_MAX 10000
#define IDS_PER_CALL 1000

struct progress {
    size_t pages;
    struct words ids; /* yet to be terminated */
    size_t sent;      /* how many ids at the end of that list are in the current request */
    const char *problem;
};

static const struct meaning {
    const char *code;
    CloudAnswer__Outcome outcome;
} MEANINGS[] = {
    {"RequestLimitExceeded", CLOUD_ANSWER__OUTCOME__THROTTLED},
    {"Throttling", CLOUD_ANSWER__OUTCOME__THROTTLED},
    {"Insufficient", CLOUD_ANSWER__OUTCOME__NO_CAPACITY}, /* of instances, hosts, addresses */
    {"UnfulfillableCapacity", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"Unsupported", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"VcpuLimitExceeded", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"InstanceLimitExceeded", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"MaxSpotInstanceCountExceeded", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"SpotMaxPriceTooLow", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"Idempotent", CLOUD_ANSWER__OUTCOME__TOKEN_SPENT},
};

static struct text new_form(struct provider_call *call, const char *action)
{
    struct text form = {.arena = call->arena};
    text_addf(&form, "Action=%s&Version=2016-11-15", action);
    return form;
}

/* Leaves out an empty value. */
__attribute__((format(printf, 3, 4))) static void put(struct text *form, const char *value,
                                                      const char *key, ...)
{
    va_list arguments;
    va_start(arguments, key);
    if (value[0])
        text_addf(form, "&%s=%s", arena_vprintf(form->arena, key, arguments),
                  http_escape(form->arena, value));
    va_end(arguments);
}

static void post(struct provider_call *call, const struct text *form, http_done_fn *done)
{
    struct arena *arena = call->arena;
    const struct session *session = call->session;
    const char *usual = arena_printf(arena, "https://ec2.%s.amazonaws.com%s", session->region,
                                     text_starts(session->region, "cn-") ? ".cn" : "");
    const char *endpoint = profile_choose(call->pool->provider->endpoint, "AWS_ENDPOINT_URL_EC2",
                                          profile_choose("", "AWS_ENDPOINT_URL", usual));
    struct http_request request = {
        "POST",
        arena_printf(arena, "%s%s", endpoint, endpoint[strlen(endpoint) - 1] == '/' ? "" : "/"),
        form->bytes,
        .aws_scope = arena_printf(arena, "aws:amz:%s:ec2", session->region),
        .aws_key = session->key_id,
        .aws_secret = session->secret};
    words_add(arena, &request.headers,
              "Content-Type: application/x-www-form-urlencoded; charset=utf-8");
    if (session->token[0])
        words_add(arena, &request.headers,
                  arena_printf(arena, "X-Amz-Security-Token: %s", session->token));
    provider_call_send(call, request, done);
}

/* The root of a good answer to that action. Otherwise NULL, and the outcome and reason are in
 * call->answer. */
static const struct element *read_answer(struct provider_call *call,
                                         const struct http_response *response, const char *action)
{
    const struct element *root = response->status ? xml_parse(call->arena, response->body) : NULL;
    if (response->status == 200 && root &&
        text_equal(root->name, arena_printf(call->arena, "%sResponse", action)))
        return root;
    const struct element *error =
        xml_find(root, xml_find(root, "Error") ? "Error" : "Errors/Error");
    const char *code = xml_text(error, "Code");
    CloudAnswer *answer = call->answer;
    answer->outcome = response->status == 429       ? CLOUD_ANSWER__OUTCOME__THROTTLED
                      : response->status / 100 == 4 ? CLOUD_ANSWER__OUTCOME__REFUSED
                                                    : CLOUD_ANSWER__OUTCOME__UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(MEANINGS); i++)
        if (text_starts(code, MEANINGS[i].code))
            answer->outcome = MEANINGS[i].outcome;
    answer->why =
        code[0] ? arena_printf(call->arena, "%s: %s: %s", action, code, xml_text(error, "Message"))
        : response->status
            ? arena_printf(call->arena, "%s: status %ld, with an answer that cannot be read",
                           action, response->status)
            : arena_printf(call->arena, "%s: %s", action, response->failure);
    return NULL;
}

static void fail(struct provider_call *call)
{
    provider_call_end(call, call->answer->outcome, "%s", call->answer->why);
}

/* Some images keep their disks after the instance ends, so launches override that. If the image
 * cannot be described, its own settings stay. */
static void on_image(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    const struct element *root = read_answer(call, response, "DescribeImages");
    struct text form = {.arena = call->session->arena};
    size_t count = 0;
    if (!root && call->answer->outcome != CLOUD_ANSWER__OUTCOME__REFUSED) {
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__THROTTLED, "%s", call->answer->why);
        return;
    }
    XML_EACH (disk, root, "imagesSet/item/blockDeviceMapping") {
        if (!xml_find(disk, "ebs") || text_equal(xml_text(disk, "ebs/deleteOnTermination"), "true"))
            continue;
        put(&form, xml_text(disk, "deviceName"), "BlockDeviceMapping.%zu.DeviceName", ++count);
        put(&form, xml_text(disk, "ebs/volumeSize"), "BlockDeviceMapping.%zu.Ebs.VolumeSize",
            count);
        put(&form, "true", "BlockDeviceMapping.%zu.Ebs.DeleteOnTermination", count);
    }
    call->session->disks = text_string(&form);
    provider_call_signed_in(call);
}

void ec2_read_image(struct provider_call *call)
{
    struct text form = new_form(call, "DescribeImages");
    put(&form, call->pool->provider->image, "ImageId.1");
    post(call, &form, on_image);
}

static void take_instance(struct provider_call *call, const struct element *item, const char *node)
{
    const char *state = xml_text(item, "instanceState/name"), *id = xml_text(item, "instanceId");
    if (node && id[0] && !text_equal(state, "shutting-down") && !text_equal(state, "terminated"))
        provider_call_add_instance(call, id, node, xml_text(item, "privateIpAddress"),
                                   !text_equal(state, "running"));
}

static void list_from(struct provider_call *call, const char *token);

static void on_page(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    const struct element *root = read_answer(call, response, "DescribeInstances");
    XML_EACH (launch, root, "reservationSet") {
        XML_EACH (item, launch, "instancesSet") {
            struct words tags = {0};
            XML_EACH (tag, item, "tagSet")
                words_add(call->arena, &tags,
                          arena_printf(call->arena, "%s=%s", xml_text(tag, "key"),
                                       xml_text(tag, "value")));
            take_instance(call, item, provider_call_node_of(call, tags));
        }
    }
    if (!root)
        fail(call);
    else if (!xml_text(root, "nextToken")[0])
        provider_call_succeed(call);
    else if (++((struct progress *)call->state)->pages < PAGES_MAX)
        list_from(call, xml_text(root, "nextToken"));
    else
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__UNKNOWN, "the listing does not end");
}

static void list_from(struct provider_call *call, const char *token)
{
    static const char *const states[] = {"pending", "running", "stopping", "stopped"};
    struct text form = new_form(call, "DescribeInstances");
    put(&form, "instance-state-name", "Filter.1.Name");
    for (size_t i = 0; i < COUNT_OF(states); i++)
        put(&form, states[i], "Filter.1.Value.%zu", i + 1);
    for (size_t i = 0; i < OWNER_TAGS; i++) {
        char *value = arena_strdup(call->arena, call->pool->provider->tags[i]);
        put(&form, arena_printf(call->arena, "tag:%s", strsep(&value, "=")), "Filter.%zu.Name",
            i + 2);
        put(&form, value, "Filter.%zu.Value.1", i + 2);
    }
    text_addf(&form, "&MaxResults=%d", PAGE_INSTANCES);
    put(&form, token, "NextToken");
    post(call, &form, on_page);
}

static void on_run(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    const struct element *root = read_answer(call, response, "RunInstances");
    XML_EACH (item, root, "instancesSet")
        take_instance(call, item, call->request->instances[0]->node);
    if (!root)
        fail(call);
    else if (call->answer->n_instances)
        provider_call_succeed(call);
    else
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__TOKEN_SPENT,
                          "RunInstances: its instance has ended");
}

/* One call for each node: a call has one set of tags, and an instance must never be without its
 * own. */
static void run_instance(struct provider_call *call)
{
    const Provider *provider = call->pool->provider;
    struct text form = new_form(call, "RunInstances");
    text_addf(&form, "&MinCount=1&MaxCount=1&InstanceInitiatedShutdownBehavior=terminate%s",
              call->session->disks);
    put(&form, call->request->token, "ClientToken");
    put(&form, provider->image, "ImageId");
    put(&form, provider_call_type(call), "InstanceType");
    put(&form, provider_call_is_spot(call) ? "spot" : "", "InstanceMarketOptions.MarketType");
    put(&form, provider->subnet, "SubnetId");
    put(&form, provider->key_name, "KeyName");
    put(&form, provider->instance_profile, "IamInstanceProfile.%s",
        text_starts(provider->instance_profile, "arn:") ? "Arn" : "Name");
    put(&form, provider->placement_group, "Placement.GroupName");
    put(&form, provider_call_user_data(call), "UserData");
    for (size_t i = 0; i < provider->n_security_groups; i++)
        put(&form, provider->security_groups[i], "SecurityGroupId.%zu", i + 1);
    for (int kind = 1; kind <= 2; kind++) {
        struct words tags = provider_call_tags(call);
        bool named = false;
        for (size_t i = 0; i < tags.count; i++)
            named |= text_starts(tags.items[i], "Name=");
        if (!named)
            words_add(call->arena, &tags,
                      arena_printf(call->arena, "Name=%s", call->request->instances[0]->node));
        put(&form, kind == 1 ? "instance" : "volume", "TagSpecification.%d.ResourceType", kind);
        for (size_t i = 0; i < tags.count; i++) {
            put(&form, strsep(&tags.items[i], "="), "TagSpecification.%d.Tag.%zu.Key", kind, i + 1);
            put(&form, tags.items[i], "TagSpecification.%d.Tag.%zu.Value", kind, i + 1);
        }
    }
    post(call, &form, on_run);
}

static void terminate_next(struct provider_call *call);

/* One bad id stops the whole call, so those that an error names are left out and the rest sent
 * again. */
static void on_terminated(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    struct progress *progress = call->state;
    size_t before = progress->ids.count, kept = before - progress->sent;
    if (!read_answer(call, response, "TerminateInstances")) {
        progress->problem = call->answer->why;
        for (size_t i = kept; i < before; i++)
            if (!strstr(progress->problem, progress->ids.items[i]))
                progress->ids.items[kept++] = progress->ids.items[i];
    }
    progress->ids.count = kept;
    if (kept == before)
        fail(call);
    else if (kept)
        terminate_next(call);
    else if (progress->problem)
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__UNKNOWN, "%s", progress->problem);
    else
        provider_call_succeed(call);
}

static void terminate_next(struct provider_call *call)
{
    struct progress *progress = call->state;
    struct text form = new_form(call, "TerminateInstances");
    progress->sent = MIN(progress->ids.count, IDS_PER_CALL);
    for (size_t i = 1; i <= progress->sent; i++)
        put(&form, progress->ids.items[progress->ids.count - i], "InstanceId.%zu", i);
    post(call, &form, on_terminated);
}

static void act(struct provider_call *call)
{
    struct progress *progress = call->state = ARENA_NEW(call->arena, struct progress);
    PB_EACH (Instance, instance, call->request, instances)
        words_add(call->arena, &progress->ids, instance->id);
    if (call->request->action == CLOUD_CALL__ACTION__LIST)
        list_from(call, "");
    else if (call->request->action == CLOUD_CALL__ACTION__START)
        run_instance(call);
    else
        terminate_next(call);
}

const struct vendor VENDOR_EC2 = {"ec2", ec2_read_credentials, ec2_sign_in, act};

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
    size_t sent;      /* the last so many of them are in the call that is out */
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

static struct text new_form(struct errand *errand, const char *action)
{
    struct text form = {.arena = errand->arena};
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

static void post(struct errand *errand, const struct text *form, http_done_fn *done)
{
    struct arena *arena = errand->arena;
    const struct session *session = errand->session;
    const char *usual = arena_printf(arena, "https://ec2.%s.amazonaws.com%s", session->region,
                                     text_starts(session->region, "cn-") ? ".cn" : "");
    const char *endpoint = profile_choose(errand->pool->provider->endpoint, "AWS_ENDPOINT_URL_EC2",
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
    errand_send(errand, request, done);
}

/* The root of a good answer to that action. Otherwise NULL, and the outcome and reason are in
 * errand->answer. */
static const struct element *read_answer(struct errand *errand,
                                         const struct http_response *response, const char *action)
{
    const struct element *root = response->status ? xml_parse(errand->arena, response->body) : NULL;
    if (response->status == 200 && root &&
        text_equal(root->name, arena_printf(errand->arena, "%sResponse", action)))
        return root;
    const struct element *error =
        xml_find(root, xml_find(root, "Error") ? "Error" : "Errors/Error");
    const char *code = xml_text(error, "Code");
    CloudAnswer *answer = errand->answer;
    answer->outcome = response->status == 429       ? CLOUD_ANSWER__OUTCOME__THROTTLED
                      : response->status / 100 == 4 ? CLOUD_ANSWER__OUTCOME__REFUSED
                                                    : CLOUD_ANSWER__OUTCOME__UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(MEANINGS); i++)
        if (text_starts(code, MEANINGS[i].code))
            answer->outcome = MEANINGS[i].outcome;
    answer->why =
        code[0]
            ? arena_printf(errand->arena, "%s: %s: %s", action, code, xml_text(error, "Message"))
        : response->status
            ? arena_printf(errand->arena, "%s: status %ld, with an answer that cannot be read",
                           action, response->status)
            : arena_printf(errand->arena, "%s: %s", action, response->failure);
    return NULL;
}

static void fail(struct errand *errand)
{
    errand_end(errand, errand->answer->outcome, "%s", errand->answer->why);
}

/* Some images keep their disks after the instance. One that cannot be described is taken as it is.
 */
static void on_image(void *context, const struct http_response *response)
{
    struct errand *errand = context;
    const struct element *root = read_answer(errand, response, "DescribeImages");
    struct text form = {.arena = errand->session->arena};
    size_t count = 0;
    if (!root && errand->answer->outcome != CLOUD_ANSWER__OUTCOME__REFUSED) {
        errand_end(errand, CLOUD_ANSWER__OUTCOME__THROTTLED, "%s", errand->answer->why);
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
    errand->session->disks = text_string(&form);
    errand_signed_in(errand);
}

void ec2_read_image(struct errand *errand)
{
    struct text form = new_form(errand, "DescribeImages");
    put(&form, errand->pool->provider->image, "ImageId.1");
    post(errand, &form, on_image);
}

static void take_instance(struct errand *errand, const struct element *item, const char *node)
{
    const char *state = xml_text(item, "instanceState/name"), *id = xml_text(item, "instanceId");
    if (node && id[0] && !text_equal(state, "shutting-down") && !text_equal(state, "terminated"))
        errand_add_instance(errand, id, node, xml_text(item, "privateIpAddress"),
                            !text_equal(state, "running"));
}

static void list_from(struct errand *errand, const char *token);

static void on_page(void *context, const struct http_response *response)
{
    struct errand *errand = context;
    const struct element *root = read_answer(errand, response, "DescribeInstances");
    XML_EACH (launch, root, "reservationSet") {
        XML_EACH (item, launch, "instancesSet") {
            struct words tags = {0};
            XML_EACH (tag, item, "tagSet")
                words_add(errand->arena, &tags,
                          arena_printf(errand->arena, "%s=%s", xml_text(tag, "key"),
                                       xml_text(tag, "value")));
            take_instance(errand, item, errand_node_of(errand, tags));
        }
    }
    if (!root)
        fail(errand);
    else if (!xml_text(root, "nextToken")[0])
        errand_succeed(errand);
    else if (++((struct progress *)errand->state)->pages < PAGES_MAX)
        list_from(errand, xml_text(root, "nextToken"));
    else
        errand_end(errand, CLOUD_ANSWER__OUTCOME__UNKNOWN, "the listing does not end");
}

static void list_from(struct errand *errand, const char *token)
{
    static const char *const states[] = {"pending", "running", "stopping", "stopped"};
    struct text form = new_form(errand, "DescribeInstances");
    put(&form, "instance-state-name", "Filter.1.Name");
    for (size_t i = 0; i < COUNT_OF(states); i++)
        put(&form, states[i], "Filter.1.Value.%zu", i + 1);
    for (size_t i = 0; i < OWNER_TAGS; i++) {
        char *value = arena_strdup(errand->arena, errand->pool->provider->tags[i]);
        put(&form, arena_printf(errand->arena, "tag:%s", strsep(&value, "=")), "Filter.%zu.Name",
            i + 2);
        put(&form, value, "Filter.%zu.Value.1", i + 2);
    }
    text_addf(&form, "&MaxResults=%d", PAGE_INSTANCES);
    put(&form, token, "NextToken");
    post(errand, &form, on_page);
}

static void on_run(void *context, const struct http_response *response)
{
    struct errand *errand = context;
    const struct element *root = read_answer(errand, response, "RunInstances");
    XML_EACH (item, root, "instancesSet")
        take_instance(errand, item, errand->call->instances[0]->node);
    if (!root)
        fail(errand);
    else if (errand->answer->n_instances)
        errand_succeed(errand);
    else
        errand_end(errand, CLOUD_ANSWER__OUTCOME__TOKEN_SPENT,
                   "RunInstances: its instance has ended");
}

/* One call for each node: a call has one set of tags, and an instance must never be without its
 * own. */
static void run_instance(struct errand *errand)
{
    const Provider *provider = errand->pool->provider;
    struct text form = new_form(errand, "RunInstances");
    text_addf(&form, "&MinCount=1&MaxCount=1&InstanceInitiatedShutdownBehavior=terminate%s",
              errand->session->disks);
    put(&form, errand->call->token, "ClientToken");
    put(&form, provider->image, "ImageId");
    put(&form, errand_type(errand), "InstanceType");
    put(&form, errand_is_spot(errand) ? "spot" : "", "InstanceMarketOptions.MarketType");
    put(&form, provider->subnet, "SubnetId");
    put(&form, provider->key_name, "KeyName");
    put(&form, provider->instance_profile, "IamInstanceProfile.%s",
        text_starts(provider->instance_profile, "arn:") ? "Arn" : "Name");
    put(&form, provider->placement_group, "Placement.GroupName");
    put(&form, errand_user_data(errand), "UserData");
    for (size_t i = 0; i < provider->n_security_groups; i++)
        put(&form, provider->security_groups[i], "SecurityGroupId.%zu", i + 1);
    for (int kind = 1; kind <= 2; kind++) {
        struct words tags = errand_tags(errand);
        bool named = false;
        for (size_t i = 0; i < tags.count; i++)
            named |= text_starts(tags.items[i], "Name=");
        if (!named)
            words_add(errand->arena, &tags,
                      arena_printf(errand->arena, "Name=%s", errand->call->instances[0]->node));
        put(&form, kind == 1 ? "instance" : "volume", "TagSpecification.%d.ResourceType", kind);
        for (size_t i = 0; i < tags.count; i++) {
            put(&form, strsep(&tags.items[i], "="), "TagSpecification.%d.Tag.%zu.Key", kind, i + 1);
            put(&form, tags.items[i], "TagSpecification.%d.Tag.%zu.Value", kind, i + 1);
        }
    }
    post(errand, &form, on_run);
}

static void terminate_next(struct errand *errand);

/* One bad id stops the whole call, so those that an error names are left out and the rest sent
 * again. */
static void on_terminated(void *context, const struct http_response *response)
{
    struct errand *errand = context;
    struct progress *progress = errand->state;
    size_t before = progress->ids.count, kept = before - progress->sent;
    if (!read_answer(errand, response, "TerminateInstances")) {
        progress->problem = errand->answer->why;
        for (size_t i = kept; i < before; i++)
            if (!strstr(progress->problem, progress->ids.items[i]))
                progress->ids.items[kept++] = progress->ids.items[i];
    }
    progress->ids.count = kept;
    if (kept == before)
        fail(errand);
    else if (kept)
        terminate_next(errand);
    else if (progress->problem)
        errand_end(errand, CLOUD_ANSWER__OUTCOME__UNKNOWN, "%s", progress->problem);
    else
        errand_succeed(errand);
}

static void terminate_next(struct errand *errand)
{
    struct progress *progress = errand->state;
    struct text form = new_form(errand, "TerminateInstances");
    progress->sent = MIN(progress->ids.count, IDS_PER_CALL);
    for (size_t i = 1; i <= progress->sent; i++)
        put(&form, progress->ids.items[progress->ids.count - i], "InstanceId.%zu", i);
    post(errand, &form, on_terminated);
}

static void act(struct errand *errand)
{
    struct progress *progress = errand->state = ARENA_NEW(errand->arena, struct progress);
    PB_EACH (Instance, instance, errand->call, instances)
        words_add(errand->arena, &progress->ids, instance->id);
    if (errand->call->action == CLOUD_CALL__ACTION__LIST)
        list_from(errand, "");
    else if (errand->call->action == CLOUD_CALL__ACTION__START)
        run_instance(errand);
    else
        terminate_next(errand);
}

const struct vendor VENDOR_EC2 = {"ec2", ec2_read_credentials, ec2_sign_in, act};

/* Lists, names and destroys instances. */
#include "cloud/ec2.h"

#include "base/hostlist.h"
#include "cloud/aws_keys.h"
#include "config/pools.h"

#define PAGE_INSTANCES 500
#define IDS_PER_CALL 1000

struct progress {
    const char *batch; /* the last that was seen, and its nodes */
    struct words nodes;
    struct words ids; /* yet to be terminated */
    size_t sent;      /* how many ids at the end of that list are in the current request */
    const char *problem;
};

Instance *ec2_take_instance(struct provider_call *call, const struct element *item,
                            const char *node)
{
    const char *state = xml_text(item, "instanceState/name"),
               *why = xml_text(item, "stateReason/message");
    Instance *instance = provider_call_add_instance(call, xml_text(item, "instanceId"), node,
                                                    xml_text(item, "privateIpAddress"));
    instance->pending = !text_equal(state, "running");
    instance->type = text_escape(call->arena, xml_text(item, "instanceType"), "");
    instance->token = xml_text(item, "clientToken");
    why = why[0] ? why : xml_text(item, "stateReason/code");
    if (text_equal(state, "shutting-down") || text_equal(state, "terminated"))
        instance->ended = provider_call_quote(call, why[0] ? why : "it was terminated");
    return instance;
}

/* An instance of a batch is known by its place in the launch, until it has a tag of its own. */
static void take_listed(struct provider_call *call, const struct element *item)
{
    struct progress *progress = call->state;
    struct words tags = aws_tags_of(call->arena, item);
    const char *node = provider_tag(tags, TAG_NODE), *batch = provider_tag(tags, TAG_BATCH);
    uint64_t index = 0;
    if (!provider_call_owns(call, tags) || !xml_text(item, "instanceId")[0])
        return;
    if (node) {
        ec2_take_instance(call, item, node);
        return;
    }
    if (batch && !text_equal(batch, text_or_empty(progress->batch))) {
        progress->batch = batch;
        progress->nodes = hostlist_names(call->arena, batch);
    }
    if (batch && text_to_number(xml_text(item, "amiLaunchIndex"), UINT32_MAX, &index) &&
        index < progress->nodes.count)
        ec2_take_instance(call, item, progress->nodes.items[index])->is_unnamed = true;
}

/* It includes the instances that have ended, which say why. */
struct aws_form ec2_listing_form(struct provider_call *call, const char *token)
{
    struct aws_form form = aws_form_new(call, "DescribeInstances");
    aws_put_owner_filters(&form, call->pool->provider);
    aws_put_number(&form, PAGE_INSTANCES, "MaxResults");
    aws_put(&form, token, "NextToken");
    return form;
}

static void on_page(struct provider_call *call, const struct element *root)
{
    XML_EACH (launch, root, "reservationSet") {
        XML_EACH (item, launch, "instancesSet")
            take_listed(call, item);
    }
    struct aws_form next = ec2_listing_form(call, xml_text(root, "nextToken"));
    if (!root)
        provider_call_fail(call);
    else if (!xml_text(root, "nextToken")[0])
        ec2_list_capacity(call, provider_call_succeed);
    else if (++call->pages < PROVIDER_PAGES_MAX)
        aws_send_to_ec2(call, &next, on_page);
    else
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__UNKNOWN, "the listing does not end");
}

static void list(struct provider_call *call)
{
    struct aws_form form = ec2_listing_form(call, "");
    aws_send_to_ec2(call, &form, on_page);
}

static void name_next(struct provider_call *call);

/* The answer lists the instances that have their names. */
static void on_named(struct provider_call *call, const struct element *root)
{
    if (!root) {
        provider_call_fail(call);
        return;
    }
    Instance *named = call->request->instances[call->answer->n_instances];
    PB_ADD(call->arena, call->answer, instances, named);
    name_next(call);
}

/* All resources of one request get the same tags. */
static void name_next(struct provider_call *call)
{
    if (call->answer->n_instances == call->request->n_instances) {
        provider_call_succeed(call);
        return;
    }
    const Instance *instance = call->request->instances[call->answer->n_instances];
    struct aws_form form = aws_form_new(call, "CreateTags");
    struct words tags = {0};
    words_add(call->arena, &tags, arena_printf(call->arena, TAG_NODE "=%s", instance->node));
    if (!provider_tag(PB_WORDS(call->pool->provider, tags), "Name"))
        words_add(call->arena, &tags, arena_printf(call->arena, "Name=%s", instance->node));
    aws_put(&form, instance->id, "ResourceId.1");
    aws_put_tags(&form, "", tags);
    aws_send_to_ec2(call, &form, on_named);
}

static void terminate_next(struct provider_call *call);

/* One bad id stops the whole call, so those that an error names are left out and the rest sent
 * again. */
static void on_terminated(struct provider_call *call, const struct element *root)
{
    struct progress *progress = call->state;
    size_t before = progress->ids.count, kept = before - progress->sent;
    if (!root) {
        progress->problem = call->answer->why;
        for (size_t i = kept; i < before; i++)
            if (!strstr(progress->problem, progress->ids.items[i]))
                progress->ids.items[kept++] = progress->ids.items[i];
    }
    progress->ids.count = kept;
    if (kept == before)
        provider_call_fail(call);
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
    struct aws_form form = aws_form_new(call, "TerminateInstances");
    progress->sent = MIN(progress->ids.count, IDS_PER_CALL);
    for (size_t i = 1; i <= progress->sent; i++)
        aws_put(&form, progress->ids.items[progress->ids.count - i], "InstanceId.%zu", i);
    aws_send_to_ec2(call, &form, on_terminated);
}

static void terminate(struct provider_call *call)
{
    struct progress *progress = call->state;
    PB_EACH (Instance, instance, call->request, instances)
        words_add(call->arena, &progress->ids, instance->id);
    terminate_next(call);
}

static void act(struct provider_call *call)
{
    static void (*const actions[])(struct provider_call *) = {
        [CLOUD_CALL__ACTION__LIST] = list,           [CLOUD_CALL__ACTION__START] = ec2_launch,
        [CLOUD_CALL__ACTION__STOP] = terminate,      [CLOUD_CALL__ACTION__NAME] = name_next,
        [CLOUD_CALL__ACTION__RESERVE] = ec2_reserve, [CLOUD_CALL__ACTION__RELEASE] = ec2_release,
        [CLOUD_CALL__ACTION__CHECK] = ec2_check};
    call->state = ARENA_NEW(call->arena, struct progress);
    actions[call->request->action](call);
}

static void sign_in(struct provider_call *call)
{
    aws_sign_in(call, ec2_read_image);
}

const struct vendor VENDOR_EC2 = {"ec2", aws_read_credentials, sign_in, act};

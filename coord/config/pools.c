#include "config/pools.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "config/policy.h"

#define METADATA_ENDPOINT "http://169.254.169.254"
#define PRICE_MAX 1e6
#define COMMON_KEYS \
    "type timeout region endpoint image instance_type spot subnet user_data tags profile " \
    "credentials instance_credentials "

static char *read_url(struct value value)
{
    char *url = value_text(value, "");
    if (value.json &&
        ((!text_starts(url, "http://") && !text_starts(url, "https://")) || strpbrk(url, " @?#")))
        value_fail(value, "write it as https://HOST[:PORT], with no user or password");
    for (size_t length = strlen(url); length && url[length - 1] == '/';)
        url[--length] = '\0';
    return url;
}

static char *read_region(struct value value)
{
    char *region = value_text(value, "");
    if (region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        value_fail(value, "'%.60s' is no region; write one such as eu-west-1", region);
    return region;
}

static void read_tags(struct value tags, Provider *provider)
{
    struct arena *arena = tags.document->arena;
    struct words keys = value_keys(tags);
    for (size_t i = 0; i < keys.count; i++) {
        if (text_starts(keys.items[i], "resv-") || strchr(keys.items[i], '='))
            value_fail(
                value_at(tags, keys.items[i]),
                "a tag's key cannot have '=', and those that start with 'resv-' are resv's own");
        PB_ADD(arena, provider, tags,
               arena_printf(arena, "%s=%s", keys.items[i],
                            value_text(value_at(tags, keys.items[i]), NULL)));
    }
}

static void read_vendor(struct value item, Provider *provider, bool is_ec2)
{
    struct value types = value_at(item, value_at(item, "shape").json ? "shape" : "instance_type"),
                 opt_in = value_at(item, "instance_credentials");
    value_is_object(item,
                    is_ec2 ? COMMON_KEYS "security_groups key_name instance_profile placement_group"
                           : COMMON_KEYS
                        "shape compartment availability_domain ocpus memory_gb auth_endpoint");
    provider->region = read_region(value_at(item, "region"));
    provider->endpoint = read_url(value_at(item, "endpoint"));
    provider->image = value_text(value_at(item, "image"), NULL);
    PB_SET_WORDS(provider, types, value_one_or_more(types));
    if (!provider->n_types || provider->n_types > POOL_CHOICES_MAX / 2)
        value_fail(types, "give one, or a list of up to %d to fall back on", POOL_CHOICES_MAX / 2);
    provider->spot = value_flag(value_at(item, "spot"));
    provider->subnet = value_text(value_at(item, "subnet"), is_ec2 ? "" : NULL);
    provider->user_data_file = value_path(value_at(item, "user_data"), "");
    read_tags(value_at(item, "tags"), provider);
    provider->profile = value_text(value_at(item, "profile"), "");
    provider->credentials_file = value_path(value_at(item, "credentials"), "");
    provider->metadata_endpoint = json_object_is_type(opt_in.json, json_type_string)
                                      ? read_url(opt_in)
                                  : value_flag(opt_in) ? METADATA_ENDPOINT
                                                       : "";
    PB_SET_WORDS(provider, security_groups, value_one_or_more(value_at(item, "security_groups")));
    provider->key_name = value_text(value_at(item, "key_name"), "");
    provider->instance_profile = value_text(value_at(item, "instance_profile"), "");
    provider->placement_group = value_text(value_at(item, "placement_group"), "");
    provider->auth_endpoint = read_url(value_at(item, "auth_endpoint"));
    provider->compartment = value_text(value_at(item, "compartment"), is_ec2 ? "" : NULL);
    provider->availability_domain =
        value_text(value_at(item, "availability_domain"), is_ec2 ? "" : NULL);
    provider->ocpus = value_number(value_at(item, "ocpus"), 0, 1, 1024);
    provider->memory_gb = value_number(value_at(item, "memory_gb"), 0, 1, 65536);
}

static void read_provider(struct config *config, struct value item, Pool *pool)
{
    struct arena *arena = config->arena;
    Provider *provider = pool->provider;
    if (!value_is_object(item, NULL))
        value_fail(item, "this key is missing");
    provider->type = value_text(value_at(item, "type"), NULL);
    size_t type = value_choice(value_at(item, "type"), "exec ec2 oci");
    PB_ADD(arena, provider, tags, TAG_CLUSTER "=");
    PB_ADD(arena, provider, tags, arena_printf(arena, TAG_PARTITION "=%s", config->core.partition));
    PB_ADD(arena, provider, tags, arena_printf(arena, TAG_POOL "=%s", pool->name));
    pool->has_tokens = type > 0;
    pool->call_timeout_ms =
        (uint64_t)value_milliseconds(value_at(item, "timeout"), type ? 30000 : 60000);
    if (type) {
        read_vendor(item, provider, type == 1);
    } else {
        value_is_object(item, "type start stop list timeout instance_type spot");
        PB_SET_WORDS(provider, start, value_command(value_at(item, "start")));
        PB_SET_WORDS(provider, stop, value_command(value_at(item, "stop")));
        PB_SET_WORDS(provider, list, value_command(value_at(item, "list")));
        PB_SET_WORDS(provider, types, value_one_or_more(value_at(item, "instance_type")));
        provider->spot = value_flag(value_at(item, "spot"));
        if (!provider->n_types)
            PB_ADD(arena, provider, types, "");
        if (provider->n_types > POOL_CHOICES_MAX / 2)
            value_fail(value_at(item, "instance_type"), "list at most %d", POOL_CHOICES_MAX / 2);
    }
    for (int spot = provider->spot; spot >= 0; spot--)
        PB_EACH (char, name, provider, types)
            PB_ADD(arena, pool, choices,
                   text_trim(arena, arena_printf(arena, "%s %s", name,
                                                 spot      ? "spot"
                                                 : name[0] ? ""
                                                           : "exec")));
}

static uint64_t read_price(struct value value)
{
    const char *text = value.json ? json_object_get_string(value.json) : "0";
    char *end;
    double price = strtod(text, &end);
    if (text_is_digit(text[0]) && !*end && !strpbrk(text, "xX") && price < PRICE_MAX)
        return (uint64_t)(price * MONEY_UNIT + 0.5);
    value_fail(value, "write the price of a node for an hour as a plain number, such as 1.25");
    return 0;
}

static Pool *read_pool(struct config *config, struct value item, struct words *names,
                       struct words *all)
{
    Pool *pool = PB_NEW(config->arena, pool);
    value_is_object(item, "name nodes cpus memory gpus queues labels taints lead price "
                          "boot_timeout poll settle idle slurm provider");
    pool->name = policy_read_name(item, names);
    pool->size = policy_read_group(item, "nodes", all);
    pool->size->pool = pool->name;
    pool->size->price = read_price(value_at(item, "price"));
    if (!pool->size->n_queues)
        PB_ADD(config->arena, pool->size, queues, pool->name);
    PB_ADD(config->arena, pool->size, labels, arena_printf(config->arena, "pool=%s", pool->name));
    pool->nodes = pool->size->nodes;
    pool->lead = value_seconds(value_at(item, "lead"), 5 * MINUTE);
    pool->boot_timeout_ms =
        (uint64_t)value_milliseconds(value_at(item, "boot_timeout"), 10 * MINUTE * 1000);
    pool->poll_ms = (uint64_t)value_milliseconds(value_at(item, "poll"), 10000);
    pool->settle_ms = (uint64_t)value_milliseconds(value_at(item, "settle"), 20000);
    pool->idle = value_seconds(value_at(item, "idle"), 5 * MINUTE);
    pool->slurm = value_text(value_at(item, "slurm"), "");
    read_provider(config, value_at(item, "provider"), pool);
    return pool;
}

void pools_read(struct config *config, Policy *policy, struct value list, struct words *all)
{
    struct words names = {0};
    for (size_t i = 0, count = value_length(list); i < count && !list.document->failed; i++) {
        Pool *pool = read_pool(config, value_item(list, i), &names, all);
        PB_ADD(config->arena, policy, pools, pool);
        PB_ADD(config->arena, policy, overlays, pool->size);
        NodeGroup *bare = pb_copy(config->arena, pool->size);
        bare->n_labels = bare->n_taints = 0;
        if (config->core.calendar_only)
            PB_ADD(config->arena, config->scheduler.nodes, groups, bare);
    }
    config->scheduler.has_pools = policy->n_pools > 0;
}

void pools_name_cluster(struct config *config, const char *cluster)
{
    PB_EACH (Pool, pool, config->core.policy, pools)
        pool->provider->tags[0] = arena_printf(config->arena, TAG_CLUSTER "=%s", cluster);
}

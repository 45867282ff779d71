#include "config/pools.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "config/policy.h"
#include "config/provider_keys.h"

#define PRICE_MAX 1e6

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

static void refuse_misplaced(struct value item, const char *keys, const char *advice)
{
    struct words names = text_split(item.document->arena, keys, " ");
    for (size_t i = 0; value_is_object(item, NULL) && i < names.count; i++)
        if (value_at(item, names.items[i]).json)
            value_fail(value_at(item, names.items[i]), "%s", advice);
}

static Pool *read_pool(struct config *config, struct value item, struct words *names,
                       struct words *all)
{
    Pool *pool = PB_NEW(config->arena, pool);
    refuse_misplaced(item,
                     "spot instance_type shape region image subnet user_data root_disk efa batch "
                     "capacity_reservation capacity_ahead",
                     "it belongs in \"provider\"");
    refuse_misplaced(value_at(item, "provider"), "lead price boot_timeout poll settle idle",
                     "it belongs in the pool, beside \"provider\"");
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
    pool->idle = value_seconds(value_at(item, "idle"), 5 * MINUTE);
    pool->slurm = value_text(value_at(item, "slurm"), "");
    provider_keys_read(config, value_at(item, "provider"), pool);
    /* AWS advises allowing five minutes for a listing to show what a call has done. */
    pool->settle_ms = (uint64_t)value_milliseconds(value_at(item, "settle"),
                                                   pool->has_tokens ? 5 * MINUTE * 1000 : 20000);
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

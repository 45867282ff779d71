#include "nodes/lead_time.h"

#include "partition/usage.h"
#include "plan/launch_time.h"

static int64_t longest_boot_ms(const struct pool_state *pool)
{
    int64_t longest = 0;
    for (size_t i = 0; i < pool->boot_count; i++)
        longest = MAX(longest, pool->boot_ms[i]);
    return MIN(longest, (int64_t)pool->config->boot_timeout_ms);
}

void lead_time_note_call(struct pool_state *pool, int64_t took_ms)
{
    memmove(pool->call_ms + 1, pool->call_ms, sizeof pool->call_ms - sizeof *pool->call_ms);
    pool->call_ms[0] = took_ms;
}

/* One slow call says little. */
static int64_t usual_call_ms(const struct pool_state *pool)
{
    int64_t least = pool->call_ms[0];
    for (size_t i = 1; i < CALLS_KEPT; i++)
        least = MIN(least, pool->call_ms[i]);
    return least;
}

/* Only a few calls run at a time, so slow ones are a limit too. */
static int64_t launch_wait(const struct pool_state *pool, uint32_t nodes)
{
    int64_t rounds =
        (MAX(launch_call_count(nodes, pool->batch_max), 1) - 1) / pool->config->calls_at_once;
    return MAX(launch_seconds(pool->config, nodes, pool->batch_max),
               rounds * usual_call_ms(pool) / 1000);
}

int64_t lead_time_for(const struct pool_state *pool, uint32_t nodes)
{
    int64_t boot_ms = longest_boot_ms(pool);
    return MAX(pool->config->lead, (boot_ms + boot_ms / 4 + 999) / 1000) + launch_wait(pool, nodes);
}

int64_t lead_time_expected(const struct pool_state *pool, uint32_t nodes)
{
    return (pool->boot_count ? (longest_boot_ms(pool) + 999) / 1000 : pool->config->lead) +
           launch_wait(pool, nodes);
}

bool lead_time_is_for(const struct cloud_node *node, const struct occupant *claim)
{
    return node->lead.id && text_equal(node->lead.id, claim->holder) &&
           node->lead.end == claim->start;
}

void lead_time_charge(struct core *core, struct cloud_node *node)
{
    StoredLead passed = node->lead;
    passed.end = MIN(passed.end, core->clock->passed);
    if (!passed.id || passed.start >= passed.end)
        return;
    passed.accounts = text_or_empty(passed.accounts);
    usage_charge_lead(core, &passed, node->number);
    node->lead.start = passed.end;
    pool_state_save_node(core, node, LAZY);
}

void lead_time_review(struct core *core, struct cloud_node *node, const struct occupant *claim)
{
    StoredLead *lead = &node->lead;
    bool is_ahead = claim && node->stage && claim->start > core->clock->now;
    if (is_ahead ? lead_time_is_for(node, claim) : !lead->id)
        return;
    lead_time_charge(core, node);
    text_keep(&lead->id, is_ahead ? claim->holder : NULL);
    text_keep(&lead->accounts, is_ahead ? claim->accounts : NULL);
    lead->start = is_ahead ? core->clock->now : 0;
    lead->end = is_ahead ? claim->start : 0;
    pool_state_save_node(core, node, LAZY);
}

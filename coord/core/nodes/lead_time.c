#include "nodes/lead_time.h"

#include "partition/usage.h"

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
    if (is_ahead ? lead->id && text_equal(lead->id, claim->holder) && lead->end == claim->start
                 : !lead->id)
        return;
    lead_time_charge(core, node);
    text_keep(&lead->id, is_ahead ? claim->holder : NULL);
    text_keep(&lead->accounts, is_ahead ? claim->accounts : NULL);
    lead->start = is_ahead ? core->clock->now : 0;
    lead->end = is_ahead ? claim->start : 0;
    pool_state_save_node(core, node, LAZY);
}

#include "sim/selection.h"

#include "sim/ledger.h"
#include "sim/resources.h"

#define ODD_NODES UINT64_C(0x5555555555555555)
#define TAINTED_NODES UINT64_C(2)
#define QUOTA_NODES 3

void selection_add_policy(const struct host *host, struct arena *arena, Policy *policy)
{
    NodeGroup *odd = PB_NEW(arena, node_group), *tainted = PB_NEW(arena, node_group);
    Quota *quota = PB_NEW(arena, quota);
    odd->nodes = host_nodes(arena, host, ODD_NODES);
    PB_ADD(arena, odd, labels, "odd=true");
    tainted->nodes = host_nodes(arena, host, TAINTED_NODES);
    PB_ADD(arena, tainted, taints, "rare:NoSchedule");
    quota->account = "lab";
    quota->nodes = QUOTA_NODES;
    PB_ADD(arena, policy, overlays, odd);
    PB_ADD(arena, policy, overlays, tainted);
    PB_ADD(arena, policy, quotas, quota);
}

void selection_draw(struct world *world, Spec *spec)
{
    Filter *filter = spec->need->filter;
    if (!world->selects || spec->kind >= KIND__MAINTENANCE)
        return;
    filter->require = world_chance(world, 250) ? "odd" : "";
    if (world_chance(world, 250))
        PB_ADD(world->arena, filter, prefer, "5:!odd");
    if (world_chance(world, 500))
        PB_ADD(world->arena, filter, tolerate, "rare");
    if (!spec->access->n_users && world_chance(world, 500)) {
        PB_ADD(world->arena, spec->access, users, "ana");
        PB_ADD(world->arena, spec->access, accounts, "lab");
    }
}

/* In CPUs. */
static int in_quota_at(const struct kept_claim *const *claims, size_t count, int64_t moment)
{
    nodemask whole = 0;
    int cpus = 0;
    for (size_t i = 0; i < count; i++) {
        if (claims[i]->start > moment || moment >= claims[i]->end || claims[i]->is_urgent)
            continue;
        whole |= claims[i]->cpus ? 0 : claims[i]->nodes;
        cpus += (int)claims[i]->cpus * __builtin_popcountll(claims[i]->nodes);
    }
    return cpus + NODE_CPUS * __builtin_popcountll(whole);
}

/* While a change is undecided its reservation has both its old and its new nodes, so only what is
 * committed counts. */
void selection_check_quota(struct host *host)
{
    struct world *world = host->world;
    const struct kept_claim **claims = NULL;
    size_t count = 0;
    for (const struct tracked_id *tracked = world->selects ? world->checker->ids : NULL; tracked;
         tracked = tracked->hh.next)
        for (size_t k = 0; k < tracked->replica_count; k++)
            for (size_t i = 0;
                 tracked->replicas[k]->host == host && i < tracked->replicas[k]->claims.count; i++)
                if (tracked->replicas[k]->claims.items[i].has_account &&
                    tracked->replicas[k]->claims.items[i].committed)
                    ARENA_PUSH(world->scratch, claims, count,
                               &tracked->replicas[k]->claims.items[i]);
    for (size_t i = 0; i < count; i++)
        if (in_quota_at(claims, count, claims[i]->start) > QUOTA_NODES * NODE_CPUS)
            world_violate(world, "quota: an account has more than %d nodes of %s", QUOTA_NODES,
                          host->name);
}

const char *selection_problem(const struct host *host, const Record *record, const Slot *slot,
                              nodemask nodes)
{
    const Filter *filter = (slot->has_own_need ? slot->own_need : record->spec->need)->filter;
    if (filter->require[0] && nodes & ~ODD_NODES)
        return "selection: a reservation has a node that its selector rules out";
    /* A reservation that was recovered from a scheduler has lost its tolerations. */
    if (host->world->selects && record->spec->kind < KIND__MAINTENANCE && !filter->n_tolerate &&
        nodes & TAINTED_NODES && !host->world->checker->disk_was_lost)
        return "selection: a reservation has a node whose taint it does not tolerate";
    return NULL;
}

#include "sim/accounting.h"

#include "base/invariant.h"
#include "plan/access.h"
#include "sim/host.h"
#include "sim/scheduler.h"
#include "sim/users.h"

static const struct queue {
    char *name;
    nodemask nodes;
    uint32_t gpus;
    const char *closed_to;
} QUEUES[] = {{"main", 0x0F, 0, ""}, {"gpu", 0x30, 4, ""}, {"condo", ~UINT64_C(0x3F), 0, "bob"}};

void accounting_add_queues(struct arena *arena, const struct host *host, Inventory *inventory)
{
    if (!host->has_queues)
        return;
    Inventory whole = *inventory;
    inventory->groups = NULL;
    inventory->n_groups = 0;
    inventory->default_queue = QUEUES[0].name;
    PB_EACH (NodeGroup, group, &whole, groups) {
        nodemask all = host_mask(host, group->nodes);
        for (const struct queue *queue = QUEUES; queue < QUEUES + COUNT_OF(QUEUES); queue++) {
            if (!(all & queue->nodes))
                continue;
            NodeGroup *part = arena_memdup(arena, group, sizeof *group);
            part->nodes = host_nodes(arena, host, all & queue->nodes);
            part->node_count = (uint32_t)__builtin_popcountll(all & queue->nodes);
            part->gpus = queue->gpus;
            PB_ADD(arena, part, queues, queue->name);
            PB_ADD(arena, inventory, groups, part);
        }
    }
}

bool accounting_refuses(const struct host *host, const char *user)
{
    return host->has_scheduler &&
           (text_equal(user, "nobody") ||
            (host->has_queues && host->index % 2 && text_equal(user, "bob")));
}

/* The data is the ticket and the Admission. */
static void on_admitted(struct world *world, struct host *host, const void *data, size_t size)
{
    Bytes bytes = {size - sizeof(uint64_t), (uint8_t *)data + sizeof(uint64_t)};
    host_step(host, (struct event){EVENT_ADMISSION, .ticket = *(const uint64_t *)data,
                                   .admission = PB_UNPACK(world->scratch, admission, bytes)});
}

void accounting_admit(struct host *host, uint64_t ticket, const Access *access, const char *booker)
{
    struct world *world = host->world;
    Admission *admission = PB_NEW(world->scratch, admission);
    PB_SET_WORDS(admission, users, access_admitted(access));
    PB_SET_WORDS(admission, denied, access_denied(world->scratch, access));
    admission->guards_jobs = host->has_queues;
    PB_EACH (char, user, access, users) {
        if (accounting_refuses(host, user))
            admission->refusal = arena_printf(world->scratch, "%s cannot run jobs here", user);
        for (size_t i = 0; host->has_queues && i < COUNT_OF(QUEUES); i++) {
            ClosedQueue *closed = PB_NEW(world->scratch, closed_queue);
            closed->name = QUEUES[i].name;
            closed->why = "it is for others";
            if (text_equal(user, QUEUES[i].closed_to))
                PB_ADD(world->scratch, admission, closed, closed);
        }
    }
    if (host->is_like_pbs && access_needs_operator(access))
        admission->refusal = "that is for Slurm only";
    users_add_accounts(host, booker, access, admission);
    admission->failed = world_chance(world, world->fault_rates.scheduler_timeout / 2);
    admission->refusal = admission->failed ? "timed out" : admission->refusal;
    Bytes bytes = pb_pack(world->scratch, admission);
    struct text data = {.arena = world->scratch};
    text_append(&data, (char *)&ticket, sizeof ticket);
    text_append(&data, (char *)bytes.data, bytes.len);
    world_schedule_for_core(host, scheduler_latency(host->scheduler), on_admitted, data.bytes,
                            data.length);
}

const char *accounting_problem(const struct host *host, const Record *record, const Shard *shard)
{
    const Access *access = record->spec->access;
    const char *user = access->n_users ? access->users[0] : "ana";
    nodemask reached = 0;
    if (accounting_refuses(host, user))
        return "has a shard where its user cannot run jobs";
    if (host->is_like_pbs && access_needs_operator(access))
        return "has a shard in a scheduler that cannot let jobs enter as it asks";
    if (!host->has_queues || record->spec->kind >= KIND__MAINTENANCE)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(QUEUES); i++)
        if (words_have(shard->queues, shard->n_queues, QUEUES[i].name) &&
            !text_equal(user, QUEUES[i].closed_to))
            reached |= QUEUES[i].nodes;
    return host_mask(host, shard->nodes) & ~reached
               ? "has a node that its user cannot reach through its queues"
               : NULL;
}

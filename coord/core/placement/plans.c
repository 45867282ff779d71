#include "placement/plans.h"

#include "placement/state.h"
#include "plan/licenses.h"
#include "plan/record.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"

struct slot_plan *booking_add_plan(struct booking *booking, size_t slot_index)
{
    struct slot_plan plan = {.slot = booking->draft->slots[slot_index]};
    ARENA_PUSH(booking->task.arena, booking->plans, booking->plan_count, plan);
    return &booking->plans[booking->plan_count - 1];
}

struct part *plan_part(const struct slot_plan *plan, const char *partition)
{
    for (size_t i = 0; i < plan->part_count; i++)
        if (text_equal(plan->parts[i].partition, partition))
            return &plan->parts[i];
    return NULL;
}

void booking_bounds(const struct booking *booking, const struct slot_plan *plan, uint32_t *least,
                    uint32_t *most)
{
    const Need *need = slot_need(booking->draft, plan->slot);
    uint32_t present = slot_node_count(plan->slot);
    *most = plan->keeps_count && present ? MIN(MAX(present, need->min_nodes), need->max_nodes)
                                         : need->max_nodes;
    /* Neither a repair nor a running reservation's new window may make it smaller. */
    *least = plan->keeps_count && present && (plan->keeps_hosts || plan->optional)
                 ? *most
                 : need->min_nodes;
}

static char *assumed_nodes(const struct booking *booking, const Slot *slot, const char *partition)
{
    struct text nodes = {.arena = booking->task.core->arena};
    for (size_t i = 0; booking->approval && i < booking->approval->n_assumed; i++) {
        const Slot *other = booking->approval->assumed[i];
        const Shard *shard = slot_shard(other, partition);
        if (shard && other->start < slot->end && other->end > slot->start) {
            text_separate(&nodes, ",");
            text_add(&nodes, shard->nodes);
        }
    }
    return text_string(&nodes);
}

Want *booking_want(const struct booking *booking, const struct slot_plan *plan,
                   const char *partition)
{
    struct arena *arena = booking->task.core->arena;
    const Need *need = slot_need(booking->draft, plan->slot);
    const Share *share = need_share(need, partition);
    const Shard *shard = slot_shard(plan->slot, partition);
    Want *want = PB_NEW(arena, want);
    uint32_t least;
    booking_bounds(booking, plan, &least, &want->count);
    want->count = share ? share->count : want->count;
    want->slot = plan->slot->number;
    want->start = plan->slot->start;
    want->end = plan->slot->end;
    want->filter = need->filter;
    const Access *access = booking->draft->spec->access;
    want->accounts = text_join(arena, access->accounts, access->n_accounts, ",");
    want->whole = need->whole;
    want->hosts = need_hosts(arena, need, partition);
    want->job = share ? share->job : "";
    want->adopts = share && !booking->draft->id[0] ? share->native : "";
    want->keep = shard ? shard->nodes : "";
    want->impaired = shard ? shard->impaired : "";
    want->native = shard ? shard->native : "";
    want->avoid = assumed_nodes(booking, plan->slot, partition);
    want->keep_all = plan->keeps_hosts || need_is_named(need);
    want->licenses = licenses_for(arena, need->licenses, partition);
    want->kept_licenses = shard ? shard->licenses : "";
    want->is_cautious = booking->attempts->is_cautious;
    want->over_jobs = booking->draft->spec->over_jobs;
    want->over_reservations = booking->draft->spec->over_reservations;
    want->displaces = booking_displaces(booking);
    want->replaces_busy = plan->keeps_shape && slot_replaces_busy(booking->draft, plan->slot);
    const Shard *home = shard;
    PB_EACH (Shard, whole, plan->slot, whole_shape)
        home = plan->keeps_shape && text_equal(whole->partition, partition) ? whole : home;
    if (home)
        PB_SHARE(want, home, queues);
    return want;
}

bool booking_displaces(const struct booking *booking)
{
    return spec_is_urgent(booking->draft->spec) && booking->caller && booking->caller->is_operator;
}

char *booking_booker(const struct booking *booking)
{
    /* The record of an earlier release does not say, but only its creator can change it as a user.
     */
    bool by_user = booking->caller && !booking->caller->is_operator &&
                   text_equal(booking->caller->user, booking->draft->creator);
    return by_user || booking->draft->creator_role == CREATOR_ROLE__SELF_SERVICE
               ? booking->draft->creator
               : "";
}

Caller *booking_caller(const struct booking *booking)
{
    Caller *caller = PB_NEW(booking->task.core->arena, caller);
    if (booking->caller)
        *caller = *booking->caller;
    caller->n_groups = 0;

    return caller;
}

Message *booking_inquiry(const struct booking *booking)
{
    struct core *core = booking->task.core;
    Message *message = message_new(core, booking->draft->id, MESSAGE__BODY_INQUIRY);
    Inquiry *inquiry = message->inquiry = PB_NEW(core->arena, inquiry);
    inquiry->kind = booking->draft->spec->kind;
    inquiry->seniority = booking->attempts->seniority;
    inquiry->booker = booking_booker(booking);
    inquiry->caller = booking_caller(booking);
    inquiry->is_granted = booking->draft->granted_by[0] != '\0';
    inquiry->approves = booking->approval != NULL;
    inquiry->is_update = booking->draft->spec->when_idle;
    inquiry->action = booking->draft->spec->action;
    inquiry->replaces_busy = booking->draft->spec->replaces_busy;
    inquiry->floats = booking->draft->spec->floats_ahead != 0;
    if (!record_access_is_optional(booking->draft))
        inquiry->access = booking->draft->spec->access;
    return message;
}

const struct bidder *bidders_find(const struct booking *booking, const char *partition)
{
    for (size_t i = 0; i < booking->bidder_count; i++)
        if (text_equal(booking->bidders[i].name, partition))
            return &booking->bidders[i];
    return NULL;
}

const SlotOffer *bidders_offer(const struct booking *booking, const struct slot_plan *plan,
                               const struct bidder *bidder)
{
    return bidder->offer ? bidder->offer->slots[plan - booking->plans] : NULL;
}

uint32_t bidders_free(const struct booking *booking, const struct slot_plan *plan,
                      const struct bidder *bidder, enum strictness strictness)
{
    const SlotOffer *offer = bidders_offer(booking, plan, bidder);
    if (!offer || !need_allows(slot_need(booking->draft, plan->slot), bidder->name))
        return 0;
    uint32_t counts[] = {offer->free, offer->in_one_queue, offer->plain, offer->like};
    return MIN(counts[offer->knows_queues ? strictness : STRICTNESS_NONE], HOSTS_MAX);
}

bool shard_is_lost(struct core *core, const Shard *shard)
{
    const struct peer *peer = peers_find(core, shard->partition);
    return peer && !shard_is_absent(shard) && peer->incarnation > shard->incarnation;
}

bool part_needs_hold(const struct part *part)
{
    return part && !part->unchanged && !part->absent;
}

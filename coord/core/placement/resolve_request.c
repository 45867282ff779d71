#include "placement/resolve_request.h"

#include "base/hostset.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "plan/fit.h"
#include "plan/record.h"
#include "plan/update.h"
#include "runtime/reply.h"

static Share *add_share(struct arena *arena, Need *need, const char *partition, const char *hosts)
{
    Share *share = PB_NEW(arena, share);
    share->partition = arena_strdup(arena, partition);
    share->hosts = arena_strdup(arena, hosts);
    PB_ADD(arena, need, shares, share);
    return share;
}

static bool from_jobs(struct booking *booking, Reply **refusal)
{
    struct core *core = booking->task.core;
    struct arena *arena = booking->task.arena;
    Spec *spec = booking->draft->spec;
    struct words users = {0};
    int64_t end = 0;
    PB_EACH (Share, share, spec->need, shares) {
        const struct bidder *bidder = bidders_find(booking, share->partition);
        if (!share->job[0] || share->hosts[0] || !bidder || !bidder->offer)
            continue;
        const SlotOffer *offer = bidder->offer->slots[0];
        /* A partition of an earlier release does not check whose job it is. */
        if (!booking->caller->is_operator && !text_equal(offer->job_user, booking->caller->user)) {
            *refusal = reply_failure(core, FAILURE__STATUS__REFUSED, "not_allowed",
                                     "job %s in %s belongs to %s; ask an operator", share->job,
                                     share->partition, offer->job_user);
            return false;
        }
        share->hosts = arena_strdup(arena, offer->hosts);
        struct words owners = text_split(arena, offer->job_user, ",");
        for (size_t i = 0; i < owners.count; i++)
            words_add(arena, &users, owners.items[i]);
        end = MAX(end, offer->job_end);
    }
    if (!users.count)
        return false;
    Slot *slot = booking->plans->slot;
    if (booking->until_job_ends && (end >= TIME_MAX || end <= slot->start)) {
        *refusal = reply_failure(core, FAILURE__STATUS__BAD_INPUT, "bad_input",
                                 "the job has no time limit to go by; give --duration or --end");
        return false;
    }
    slot->end = booking->until_job_ends ? end : slot->end;
    words_sort(&users);
    if (!spec->access->n_users && !spec->access->n_accounts) {
        spec->access->users = users.items;
        spec->access->n_users = users.count;
    }
    return true;
}

static Slot *add_batch(struct booking *booking, const Slot *first)
{
    Record *draft = booking->draft;
    Slot *slot = PB_NEW(booking->task.arena, slot);
    slot->number = ++draft->last_slot_number;
    slot->start = first->start + (first->end - first->start) * (int64_t)draft->n_slots;
    slot->end = slot->start + (first->end - first->start);
    slot->has_own_need = true;
    PB_ADD(booking->task.arena, draft, slots, slot);
    booking_add_plan(booking, draft->n_slots - 1);
    return slot;
}

static bool into_batches(struct booking *booking, Reply **refusal)
{
    struct core *core = booking->task.core;
    Record *draft = booking->draft;
    const struct slot_plan all = *booking->plans;
    uint64_t total = 0, size = draft->spec->rolling, room = 0;
    for (size_t i = 0; i < all.part_count; i++)
        total += all.parts[i].count;
    int64_t batches = (int64_t)((total + size - 1) / size);
    if (!batches || batches > SLOTS_MAX ||
        all.slot->start + batches * (all.slot->end - all.slot->start) > TIME_MAX) {
        *refusal =
            reply_failure(core, FAILURE__STATUS__BAD_INPUT, "bad_input",
                          "that makes %u windows, and there can be from 1 to %d; change --rolling",
                          (unsigned)batches, SLOTS_MAX);
        return false;
    }
    draft->slots = NULL;
    draft->n_slots = booking->plan_count = 0;
    Slot *slot = NULL;
    for (size_t i = 0; i < all.part_count; i++) {
        for (struct hostset hosts = hostset_parse(core->arena, all.parts[i].hosts); hosts.count;) {
            if (!room) {
                slot = add_batch(booking, all.slot);
                room = size;
            }
            struct hostset batch = hostset_take(core->arena, &hosts, room);
            room -= hostset_count(batch);
            add_share(booking->task.arena, slot->own_need, all.parts[i].partition,
                      hostset_fold(core->arena, batch));
        }
    }
    return true;
}

/* Maintenance fits at any time, so the offers hold for the later window too. */
static Reply *put_after_jobs(struct booking *booking)
{
    struct core *core = booking->task.core;
    const struct slot_plan *plan = booking->plans;
    Slot *slot = plan->slot;
    int64_t length = slot->end - slot->start, start = slot->start,
            before = booking->before ? booking->before : TIME_MAX - length;
    for (const struct part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
        const struct bidder *bidder = bidders_find(booking, part->partition);
        const SlotOffer *offer = bidder ? bidders_offer(booking, plan, bidder) : NULL;
        if (!offer)
            return reply_failure(core, FAILURE__STATUS__REFUSED, "partition_unavailable",
                                 "%s does not answer, so it is not known when its jobs end; give a "
                                 "--start in place of --earliest",
                                 part->partition);
        if (offer->job_end >= before)
            return reply_failure(core, FAILURE__STATUS__REFUSED, "does_not_fit",
                                 "job %s@%s %s%s; end it, lower its time limit, or give a --start "
                                 "in place of --earliest",
                                 offer->last_job, part->partition,
                                 offer->job_end < TIME_MAX ? "may run until " : "has no time limit",
                                 offer->job_end < TIME_MAX ? moment_iso(core->arena, offer->job_end)
                                                           : "");
        start = MAX(start, offer->job_end);
    }
    path_note_if(core, PATH_WAITED_FOR_JOBS, start > slot->start);
    slot->start = start;
    slot->end = start + length;
    return NULL;
}

static Reply *into_update(struct booking *booking)
{
    struct arena *arena = booking->task.arena;
    const struct slot_plan *plan = booking->plans;
    for (const struct part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
        const Offer *offer = bidders_find(booking, part->partition)->offer;
        if (!part->count)
            continue;
        if (offer->no_update[0])
            return reply_failure(booking->task.core, FAILURE__STATUS__REFUSED, "does_not_fit",
                                 "%s cannot take part: %s", part->partition, offer->no_update);
        const Spec *spec = booking->draft->spec;
        int64_t length = update_turn_length(MIN(offer->action_timeout_ms, TIME_MAX), spec->action,
                                            spec->least_out, spec->until_released);
        if (length >= plan->slot->end - plan->slot->start)
            return reply_failure(booking->task.core, FAILURE__STATUS__REFUSED, "does_not_fit",
                                 "a node's turn in %s may take %s, so none could begin; give a "
                                 "later --end, or a shorter --duration or timeout of the action",
                                 part->partition, duration_format(arena, length));
        UpdatePart *added = PB_NEW(arena, update_part);
        added->partition = arena_strdup(arena, part->partition);
        added->waiting = arena_strdup(arena, part->hosts);
        PB_ADD(arena, booking->draft->update, parts, added);
    }
    return NULL;
}

static Reply *check_has_nodes(const struct booking *booking)
{
    const struct slot_plan *plan = booking->plans;
    const Spec *spec = booking->draft->spec;
    bool has_nodes = !spec->when_idle && !fit_is_selective(spec->need->filter);
    for (size_t i = 0; i < plan->part_count; i++)
        has_nodes |= plan->parts[i].count || plan->parts[i].absent;
    if (has_nodes)
        return NULL;
    return reply_failure(
        booking->task.core, FAILURE__STATUS__REFUSED, "does_not_fit",
        "no node there is %s%s; 'resv nodes' lists each partition's queues and nodes",
        spec->need->filter->queue[0] ? "in the queue " : "like that", spec->need->filter->queue);
}

static bool resolve_maintenance(struct booking *booking, Reply **refusal)
{
    const Record *draft = booking->draft;
    bool is_new = !draft->id[0] && !draft->last_slot_number;
    *refusal = is_new ? check_has_nodes(booking) : NULL;
    if (!*refusal && booking->earliest && !draft->last_slot_number)
        *refusal = put_after_jobs(booking);
    if (*refusal || !is_new || !draft->spec->rolling)
        return false;
    if (!draft->spec->when_idle)
        return into_batches(booking, refusal);
    *refusal = into_update(booking);
    return false;
}

bool resolve_request_from_offers(struct booking *booking, Reply **refusal)
{
    const Record *draft = booking->draft;
    if (draft->spec->kind == KIND__MAINTENANCE)
        return resolve_maintenance(booking, refusal);
    return !draft->id[0] && draft->spec->kind == KIND__JOB && from_jobs(booking, refusal);
}

void resolve_request_after_holds(struct booking *booking)
{
    for (const struct slot_plan *plan = booking->plans; plan < booking->plans + booking->plan_count;
         plan++) {
        Need *need = slot_need(booking->draft, plan->slot);
        if (need_has_no_nodes(need))
            need->n_shares = 0;
        if (plan->failure_code || need->whole || !need_is_named(need))
            continue;
        need->shares = NULL;
        need->n_shares = 0;
        PB_EACH (Shard, shard, plan->slot, shards)
            add_share(booking->task.arena, need, shard->partition, shard->nodes);
    }
}

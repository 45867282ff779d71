#include "placement/hold_fanout.h"

#include "placement/keep_shape.h"
#include "placement/resolve_request.h"
#include "placement/state.h"
#include "plan/record.h"
#include "runtime/fanout.h"
#include "runtime/outbox.h"

#define HOLD_MS 30000

bool hold_fanout_is_yes(const struct question *question)
{
    const Held *held = question->answer ? question->answer->held : NULL;
    return held && held->verdict == HELD__VERDICT__YES &&
           held->n_shards == question->message->hold->n_wants;
}

bool hold_fanout_has_refusal(void *task, const struct fanout *fanout)
{
    (void)task;
    for (size_t i = 0; i < fanout->count; i++)
        if (fanout->questions[i].answer && !hold_fanout_is_yes(&fanout->questions[i]))
            return true;
    return false;
}

static Shard *take_shard(struct booking *booking, const struct slot_plan *plan,
                         const struct part *part, const struct fanout *fanout, size_t *taken)
{
    struct arena *arena = booking->task.arena;
    if (part->unchanged)
        return slot_shard(plan->slot, part->partition);
    Shard *shard = PB_NEW(arena, shard);
    shard->nodes = arena_strdup(arena, part->hosts);
    shard->node_count = part->count;
    if (slot_shard(plan->slot, part->partition))
        shard->native = slot_shard(plan->slot, part->partition)->native;
    for (size_t i = 0; !part->absent && i < fanout->count; i++) {
        const struct question *question = &fanout->questions[i];
        if (text_equal(question->name, part->partition)) {
            shard = pb_copy(arena, question->answer->held->shards[taken[i]++]);
            shard->claim = pb_copy(arena, question->message->hold->stamp);
        }
    }
    /* A peer speaks only for its own partition. */
    shard->partition = arena_strdup(arena, part->partition);
    return shard;
}

void hold_fanout_take_shards(struct booking *booking, const struct fanout *fanout)
{
    struct arena *arena = booking->task.arena;
    size_t *taken = ARENA_ARRAY(arena, size_t, fanout->count);
    for (struct slot_plan *plan = booking->plans; plan < booking->plans + booking->plan_count;
         plan++) {
        if (plan->failure_code)
            continue;
        Shard **shards = ARENA_ARRAY(arena, Shard *, plan->part_count);
        for (size_t i = 0; i < plan->part_count; i++) {
            Shard *shard = take_shard(booking, plan, &plan->parts[i], fanout, taken);
            size_t at = i;
            for (; at && shards[at - 1]->node_count < shard->node_count; at--)
                shards[at] = shards[at - 1];
            shards[at] = shard;
        }
        if (plan->rejoins)
            plan->slot->n_whole_shape = 0;
        else if (plan->splits && !plan->slot->n_whole_shape)
            keep_shape_remember(arena, plan->slot);
        plan->slot->shards = shards;
        plan->slot->n_shards = plan->part_count;
        plan->slot->problem = "";
    }
    for (size_t i = 0; i < fanout->count; i++) {
        const Held *held = fanout->questions[i].answer->held;
        booking->has_natives |= !held->calendar_only;
        PB_EACH (Impact, impact, held, impacts)
            PB_ADD(arena, booking->outcome, impacts, pb_copy(arena, impact));
        PB_EACH (Job, job, held, jobs)
            PB_ADD(arena, booking->outcome, jobs, pb_copy(arena, job));
    }
    booking->attempts->has_shards = true;
    resolve_request_after_holds(booking);
}

void hold_fanout_start(struct booking *booking, const char *id, struct stamp stamp,
                       struct juries in_force, struct words holders,
                       void (*done)(void *booking, const struct fanout *fanout))
{
    struct core *core = booking->task.core;
    struct fanout *fanout = fanout_new(&booking->task, MESSAGE__BODY_HELD, HOLD_MS, done);
    fanout->keeps_alive = true;
    fanout->enough = hold_fanout_has_refusal;
    for (size_t i = 0; i < holders.count; i++) {
        Message *message = message_new(core, id, MESSAGE__BODY_HOLD);
        Hold *hold = message->hold = PB_NEW(core->arena, hold);
        hold->stamp = stamp_message(core->arena, stamp);
        JURIES_SET(hold, in_force);
        hold->kind = booking->draft->spec->kind;
        hold->access = booking->draft->spec->access;
        hold->seniority = booking->attempts->seniority;
        hold->dry_run = booking->dry_run;
        hold->name = booking->draft->spec->name;
        hold->exact_name = booking->draft->spec->exact_name;
        hold->access_optional = record_access_is_optional(booking->draft);
        hold->booker = booking_booker(booking);
        const struct bidder *bidder = bidders_find(booking, holders.items[i]);
        hold->caller = booking_caller(booking);
        hold->is_granted = booking->draft->granted_by[0] != '\0';
        hold->approves = booking->approval != NULL;
        hold->eviction = booking->draft->spec->eviction;
        if (booking->caller && bidder->offer && bidder->offer->has_admit_hook)
            hold->spec = booking->draft->spec;
        for (const struct slot_plan *plan = booking->plans;
             plan < booking->plans + booking->plan_count; plan++) {
            const struct part *part = plan_part(plan, holders.items[i]);
            if (!part_needs_hold(part))
                continue;
            Want *want = booking_want(booking, plan, part->partition);
            want->count = part->count;
            want->strictness = part->strictness;
            want->licenses = text_or_empty(part->licenses);
            /* The count is based on the offer, so the nodes that the offer could not keep are given
             * up first. */

            const char *unkeepable =
                bidder->offer ? bidder->offer->slots[plan - booking->plans]->unkeepable : "";
            if (unkeepable[0])
                want->impaired = arena_printf(core->arena, "%s,%s", unkeepable, want->impaired);
            want->hosts = want->whole ? "" : part->hosts;
            PB_ADD(core->arena, hold, wants, want);
        }
        fanout_add(fanout, holders.items[i], message);
    }
    fanout_start(fanout);
}

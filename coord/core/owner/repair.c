#include "owner/repair.h"

#include "owner/history.h"
#include "owner/lifecycle.h"
#include "placement/refusal.h"
#include "plan/record.h"
#include "runtime/peers.h"

static void extend(struct core *core, Record *draft, const Expansion *expansion)
{
    Series *series = draft->spec->series;
    for (size_t i = 0; i < expansion->n_starts && draft->n_slots < SLOTS_MAX; i++) {
        int64_t start = expansion->starts[i], end = start + series->duration;
        if (start < record_end(draft) || end <= core->clock->passed || end > TIME_MAX)
            continue;
        Slot *slot = PB_NEW(core->arena, slot);
        slot->number = ++draft->last_slot_number;
        slot->start = start;
        slot->end = end;
        lifecycle_reset_reminders(core, draft, slot);
        PB_ADD(core->arena, draft, slots, slot);
    }
    series->booked_until = MAX(series->booked_until, expansion->until);
    draft->revision++;
}

Record *repair_draft(struct core *core, const Record *current, const Expansion *expansion)
{
    if (current->phase != PHASE__LIVE)
        return NULL;
    Record *draft = pb_copy(core->arena, current);
    if (expansion && pb_equal(core->arena, expansion->series, current->spec->series))
        extend(core, draft, expansion);
    return draft;
}

bool repair_is_needed(struct core *core, const Record *record, const Slot *slot)
{
    if (!slot_is_booked(record, slot) || slot->ended || slot->end <= core->clock->now ||
        record->spec->when_idle)
        return false;
    const Need *need = slot_need(record, slot);
    PB_EACH (Shard, shard, slot, shards) {
        bool replaceable = (!need_is_named(need) && (shard->impaired[0] || shard->busy[0])) ||
                           shard->lacks_licenses;
        if (peer_is_retired(peers_find(core, shard->partition))
                ? need->whole || !need_is_named(need)
                : shard_is_absent(shard) || replaceable || shard_is_lost(core, shard))
            return true;
    }
    for (const struct peer *peer = peers_first(core); need->whole && peer; peer = peers_next(peer))
        if (!peer->retired && need_allows(need, peer->name) && !slot_shard(slot, peer->name))
            return true;
    return !slot->n_shards || (slot->n_whole_shape && slot->start > core->clock->now);
}

void repair_add_plans(struct booking *booking)
{
    for (size_t i = 0; i < booking->draft->n_slots; i++) {
        if (!repair_is_needed(booking->task.core, booking->draft, booking->draft->slots[i]))
            continue;
        struct slot_plan *plan = booking_add_plan(booking, i);
        plan->optional = plan->keeps_count = true;
        /* A lost claim is first made again as it was, whether or not other trouble can be cured. */
        PB_EACH (Shard, shard, plan->slot, shards)
            plan->keeps_hosts |=
                shard_is_lost(booking->task.core, shard) && !text_equal(shard->trouble, GIVEN_AWAY);
        plan->keeps_shape = plan->slot->n_shards && !plan->keeps_hosts;
    }
}

/* Writes down why a slot has no nodes, or why a partition could not hold its shard again. */
static bool note_failure(const struct booking *booking, const struct slot_plan *plan, Slot *slot)
{
    bool noted = plan->failure_code && !slot->n_shards && !slot->problem[0];
    if (noted)
        slot->problem = refusal_of_plan(booking, plan);
    PB_EACH (Shard, shard, slot, shards) {
        const struct bidder *bidder = bidders_find(booking, shard->partition);
        bool lost = shard_is_lost(booking->task.core, shard);
        const char *before = shard->trouble;
        if (!bidder || !(lost || shard_is_absent(shard)))
            continue;
        const SlotOffer *offer = bidder->offer ? bidder->offer->slots[plan - booking->plans] : NULL;
        const struct part *part = plan_part(plan, shard->partition);
        if (bidder->denied)
            shard->trouble = pb_text(bidder->why_not);
        else if (offer && plan->failure_code && lost &&
                 (offer->keepable + offer->undecided < shard->node_count || plan->lacks_licenses))
            shard->trouble = GIVEN_AWAY;
        else if (part && part->why_absent)
            shard->trouble = part->why_absent;
        else if (offer && plan->failure_code && !lost && plan->why)
            shard->trouble = plan->why;
        noted |= !text_equal(shard->trouble, before);
    }
    return noted;
}

bool repair_is_worthwhile(const struct booking *booking, const Record *current)
{
    bool worthwhile = booking->draft->revision != current->revision;
    for (const struct slot_plan *plan = booking->plans;
         plan && plan < booking->plans + booking->plan_count; plan++) {
        worthwhile |= note_failure(booking, plan, pb_copy(booking->task.core->arena, plan->slot));
        if (plan->failure_code)
            continue;
        worthwhile |= plan->rejoins || plan->part_count != plan->slot->n_shards;
        for (size_t i = 0; i < plan->part_count; i++)
            worthwhile |= !plan->parts[i].unchanged;
    }
    return worthwhile;
}

static const char *history_action(struct core *core, const Record *current, const Record *draft)
{
    const char *action = NULL;
    PB_EACH (Slot, slot, draft, slots) {
        const Slot *old = record_slot(current, slot->number);
        path_note_if(core, PATH_OCCURRENCE_MISSED, !old && !slot->n_shards);
        if (!old || pb_equal(core->arena, old, slot))
            continue;
        bool rejoined = old->n_whole_shape && !slot->n_whole_shape;
        path_note_if(core, PATH_SPLIT, slot->n_whole_shape && !old->n_whole_shape);
        path_note_if(core, PATH_REJOINED, rejoined);
        action = rejoined || (!action && !old->n_shards) ? "repair" : action;
        PB_EACH (Shard, shard, old, shards) {
            bool lost = shard_is_lost(core, shard), absent = shard_is_absent(shard);
            path_note_if(core, PATH_SHARD_RETAKEN, lost);
            path_note_if(core, PATH_ABSENT_TAKEN_UP, absent);
            path_note_if(core, PATH_REPAIRED, shard->impaired[0] != '\0');
            path_note_if(core, PATH_BUSY_REPLACED, shard->busy[0] != '\0');
            action = shard->impaired[0] || shard->lacks_licenses ? "repair"
                     : action                                    ? action
                     : lost                                      ? "recover"
                     : absent                                    ? "take-up"
                     : shard->busy[0]                            ? "replace"
                                                                 : NULL;
        }
        action = action ? action : "take-up";
    }
    path_note_if(core, PATH_SERIES_EXTENDED, draft->last_slot_number > current->last_slot_number);
    return action ? action : draft->last_slot_number > current->last_slot_number ? "extend" : NULL;
}

Record *repair_complete(const struct booking *booking, const Record *current, Record *draft)
{
    struct core *core = booking->task.core;
    bool newly_missed = false;
    for (const struct slot_plan *plan = booking->plans;
         plan && plan < booking->plans + booking->plan_count; plan++)
        newly_missed |= note_failure(booking, plan, record_slot(draft, plan->slot->number));
    if (pb_equal(core->arena, draft, current))
        return NULL;
    draft->job_policy = JOB_POLICY__REFUSE; /* An earlier --jobs cancel was not meant for this. */
    const char *action = history_action(core, current, draft);
    const char *difference = history_difference(core, current, draft);
    bool was_degraded = record_trouble(core->arena, current)[0];
    char *trouble = record_trouble(core->arena, draft);
    if (action && (text_equal(action, "repair") || (was_degraded && !trouble[0])))
        history_add_event(core, draft, "repair", NULL, difference);
    else if (action)
        history_add(core, draft, NULL, action, difference);
    if (newly_missed || (trouble[0] && !was_degraded))
        history_add_event(core, draft, "degrade", NULL, trouble);
    return draft;
}

#include "owner/amend.h"

#include "base/moment.h"
#include "owner/harm.h"
#include "owner/history.h"
#include "owner/lifecycle.h"
#include "owner/petition.h"
#include "owner/update_control.h"
#include "plan/access.h"
#include "plan/delegation.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "runtime/peers.h"
#include "runtime/reply.h"

static bool is_running(struct core *core, const Slot *slot)
{
    return slot->begun || (slot->n_shards && slot->start <= core->clock->now);
}

static void end_now(struct core *core, Slot *slot)
{
    slot->end = MAX(MIN(slot->end, core->clock->now), slot->start + 1);
}

static Slot *amend_slot(struct core *core, Record *draft, const Slot *asked, Slot *old,
                        struct error *error)
{
    Slot *slot = old ? old : PB_NEW(core->arena, slot);
    if (old && is_running(core, old) && asked->start != old->start) {
        error_set(error,
                  "%s has started, so its start cannot change; change its --end, or book another",
                  draft->id);
        return NULL;
    }
    if (asked->end <= core->clock->now &&
        !(old && (is_running(core, old) || old->end == asked->end))) {
        error_set(error, "the end, %s, has passed", moment_iso(core->arena, asked->end));
        return NULL;
    }
    bool moves = slot->start != asked->start || slot->end != asked->end;
    slot->number = old ? old->number : ++draft->last_slot_number;
    slot->start = asked->start;
    /* An end that has passed means now, and adds no time that was not held. */
    slot->end = moves && asked->end <= core->clock->now
                    ? MIN(MAX(core->clock->now, slot->start + 1), slot->end)
                    : asked->end;
    slot->has_own_need = asked->has_own_need;
    slot->own_need = asked->own_need;
    if (moves)
        lifecycle_reset_reminders(core, draft, slot);
    return slot;
}

static bool amend_slots(struct core *core, const Alter *alter, Record *draft, struct error *error)
{
    Record before = *draft, asked = RECORD__INIT;
    PB_SHARE(&asked, alter, slots);
    bool has_many = draft->last_slot_number > 0;
    draft->slots = NULL;
    draft->n_slots = 0;
    PB_EACH (Slot, wanted, alter, slots) {
        Slot *old = record_slot(&before, wanted->number);
        if (old && old->ended)
            continue;
        if (old ? record_slot(&asked, wanted->number) != wanted : wanted->number || !has_many)
            return error_set(error, "%s has no such occurrence", draft->id);
        Slot *slot = amend_slot(core, draft, wanted, old, error);
        if (!slot)
            return false;
        PB_ADD(core->arena, draft, slots, slot);
    }
    PB_EACH (Slot, old, &before, slots) {
        bool given_up = !old->ended && !record_slot(&asked, old->number);
        if (given_up && is_running(core, old))
            end_now(core, old);
        if (old->ended || (given_up && is_running(core, old)))
            PB_ADD(core->arena, draft, slots, old);
    }
    slots_sort(draft->slots, draft->n_slots);
    if (!draft->n_slots && !draft->spec->series->endless)
        return error_set(error, "that would leave nothing; use 'resv delete %s'", draft->id);
    return spec_check_slots(core->arena, draft->spec, draft->slots, draft->n_slots, error);
}

Reply *amend_refuse_outdated(struct core *core, const Alter *alter, const Record *current)
{
    Reply *reply = reply_new(core);
    if (!alter && current->phase == PHASE__REQUESTED)
        return NULL;
    return record_check_changeable(core->arena, current, alter ? alter->answer : ANSWER__NO_ANSWER,
                                   false, alter ? alter->revision : current->revision,
                                   core->clock->now, reply->failure)
               ? NULL
               : reply;
}

static void note_role(struct core *core, const Request *request, const Record *current,
                      Record *draft)
{
    const Caller *caller = request->caller;
    if (caller->is_operator || !text_equal(caller->user, current->creator))
        return;
    /* Earlier releases did not record the role. */
    if (current->creator_role == CREATOR_ROLE__UNRECORDED)
        draft->creator_role = CREATOR_ROLE__SELF_SERVICE;
    /* No operator has seen this content, so it has had to be within the limits. */
    if (current->granted_by[0] && !delegation_covers(core->arena, request->alter, current, caller))
        draft->granted_by = "";
}

const char *amend_new_extensions(const Alter *alter, const Record *current)
{
    if (spec_has_resource_extensions(alter->spec, alter->slots, alter->n_slots) &&
        !record_has_resource_extensions(current))
        return RESOURCE_EXTENSIONS;
    return access_needs_operator(alter->spec->access) &&
                   !access_needs_operator(current->spec->access)
               ? ACCESS_EXTENSIONS
               : NULL;
}

/* A juror may become the owner, and would then repair the record without knowing what it needs. */
static Reply *refuse_old_jurors(struct core *core, const Alter *alter, const Record *current)
{
    const char *what = alter ? amend_new_extensions(alter, current) : NULL;
    if (!what)
        return NULL;
    struct words jurors = record_jurors(core->arena, current);
    /* A partition keeps a copy of the record too. */
    if (text_equal(what, RESOURCE_EXTENSIONS))
        PB_EACH (Slot, slot, current, slots)
            PB_EACH (Shard, shard, slot, shards)
                words_add(core->arena, &jurors, shard->partition);
    for (size_t i = 0; i < jurors.count; i++) {
        const struct peer *juror = peers_find(core, jurors.items[i]);
        if (juror && !juror->retired && juror->protocol < PROTOCOL_WITH_QUEUES)
            return reply_failure(
                core, FAILURE__STATUS__REFUSED, "too_old",
                "the resvd of %s, which stores %s, is down or too old for %s; start or upgrade it",
                juror->name, current->id, what);
    }
    return NULL;
}

Record *amend_draft(struct core *core, const Request *request, const Record *current,
                    Reply **refusal)
{
    const Alter *alter = request->body_case == REQUEST__BODY_ALTER ? request->alter : NULL;
    if ((!alter && current->phase == PHASE__DELETED) ||
        (*refusal = amend_refuse_outdated(core, alter, current)) ||
        (*refusal = refuse_old_jurors(core, alter, current)))
        return NULL;
    Record *draft = pb_copy(core->arena, current);
    struct error error;
    draft->job_policy = harm_policy(request);
    if (!alter) {
        draft->phase = PHASE__DELETED;
        draft->closed_at = core->clock->now;
        return draft;
    }
    if (alter->answer)
        petition_answer(core, request, draft);
    if (alter->answer == ANSWER__REJECT)
        return draft;
    draft->spec = pb_copy(core->arena, alter->spec);
    note_role(core, request, current, draft);
    if (!text_equal(alter->spec->name, current->spec->name))
        draft->named_at_ms = (uint64_t)core->clock->wall_ms;
    if (amend_slots(core, alter, draft, &error)) {
        update_control_amend(core, alter, draft);
        return draft;
    }
    *refusal = reply_bad_input(core, &error);
    return NULL;
}

void amend_add_plans(struct booking *booking, const Request *request, const Record *current)
{
    struct core *core = booking->task.core;
    const Record *draft = booking->draft;
    booking->earliest = request->body_case == REQUEST__BODY_ALTER && request->alter->earliest;
    booking->before = booking->earliest ? request->alter->before : 0;
    booking->approval =
        current->phase == PHASE__REQUESTED && draft->phase == PHASE__LIVE ? request->alter : NULL;
    booking->is_delegated =
        request->body_case == REQUEST__BODY_ALTER &&
        delegation_covers(core->arena, request->alter, current, request->caller);
    /* Claims say whose limits they count against, so they are made again when a grant ends. */
    bool access_changed = !pb_equal(core->arena, draft->spec->access, current->spec->access) ||
                          !text_equal(draft->granted_by, current->granted_by);
    for (size_t i = 0; i < draft->n_slots; i++) {
        const Slot *slot = draft->slots[i], *old = record_slot(current, slot->number);
        bool only_ends = old && old->start == slot->start &&
                         (old->end > slot->end || slot->end <= core->clock->now) &&
                         slot_ends_at_once(slot, core->clock->now);
        if (!slot_is_booked(draft, slot) || slot->ended || only_ends || draft->spec->when_idle)
            continue;
        const Need *need = slot_need(draft, slot), *old_need = old ? slot_need(current, old) : NULL;
        bool moves = !old || booking->earliest || booking->approval || old->start != slot->start ||
                     old->end != slot->end;
        bool has_same_need = old && pb_equal(core->arena, need, old_need);
        if (!moves && !access_changed && has_same_need)
            continue;
        struct slot_plan *plan = booking_add_plan(booking, i);
        plan->holds_again =
            moves || access_changed || !text_equal(need->filter->amount, old_need->filter->amount);
        plan->keeps_hosts = old && is_running(core, old) && (moves || access_changed);
        plan->keeps_count =
            old && need->min_nodes == old_need->min_nodes && need->max_nodes == old_need->max_nodes;
        plan->optional = draft->spec->series->endless && old && !old->n_shards;
        /* Maintenance often overruns while servers are down, so it can always be extended without
         * them. */
        plan->allows_absent = draft->spec->kind == KIND__MAINTENANCE &&
                              (request->alter->allow_absent ||
                               (has_same_need && !access_changed && slot->end > old->end));
        plan->slot->n_whole_shape = has_same_need ? slot->n_whole_shape : 0;
    }
}

void amend_complete(struct core *core, const Request *request, const Record *current, Record *draft,
                    const char *jobs)
{
    draft->revision++;
    if (request->body_case == REQUEST__BODY_DELETE) {
        history_add(core, draft, request->caller, "delete",
                    record_is_unapproved(draft) ? "the request is withdrawn" : jobs);
        history_queue_event(core, draft, "delete", NULL, "");
        return;
    }
    if (request->alter->answer) {
        petition_complete(core, request, current, draft);
        return;
    }
    if (request->alter->earliest)
        lifecycle_reset_reminders(core, draft, draft->slots[0]);
    const char *difference = history_difference(core, current, draft);
    history_add(core, draft, request->caller,
                request->alter->action[0] ? request->alter->action : "alter",
                arena_printf(core->arena, "%s%s%s", difference,
                             difference[0] && jobs[0] ? "; " : "", jobs));
    draft->history[draft->n_history - 1]->fingerprint = request->alter->fingerprint;
    history_queue_event(core, draft, "alter", NULL, difference);
    history_note_health(core, draft, current, difference);
}

Reply *amend_refuse_size(struct core *core, const Record *draft)
{
    if (protobuf_c_message_get_packed_size(&draft->base) <= RECORD_BYTES_MAX)
        return NULL;
    return reply_failure(core, FAILURE__STATUS__BAD_INPUT, "too_large",
                         "its record would be over %d MB; book it in several parts",
                         RECORD_BYTES_MAX >> 20);
}

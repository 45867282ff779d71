#include "owner/owner_tasks.h"

#include <stdlib.h>

#include "owner/change.h"
#include "owner/history.h"
#include "owner/jury_change.h"
#include "owner/lifecycle.h"
#include "owner/petition.h"
#include "owner/repair.h"
#include "owner/state.h"
#include "owner/troubles.h"
#include "owner/update_control.h"
#include "paxos/learner.h"
#include "paxos/register.h"
#include "plan/record.h"
#include "runtime/deferred.h"
#include "runtime/outbox.h"

#define REPAIR_PAUSE_MS 250
#define REPAIR_DELAY_MS_MAX 60000

/* Repairs are tried again when nodes come free. The tries in between only make up for lost
 * messages, so all reservations together make one in this time at most. */
#define RETRY_SPACING_MS 20

#define EXPAND_DELAY_MS_MAX 600000

/* An endless series is booked no further ahead than this many occurrences. */
#define SERIES_AHEAD_MAX 400

/* Notes from when to when the entry lacks nodes. With an end of 0 it lacks none. */
static void set_lacking(struct core *core, struct owner_tasks *tasks, int64_t start, int64_t end)
{
    struct owner *owner = core->owner;
    if (tasks->lacking.start == start && tasks->lacking.end == end)
        return;
    if (tasks->lacking.end) {
        calendar_remove(owner->lacking, &tasks->lacking);
        owner->lacking_count--;
    }
    tasks->lacking = (struct occupant){start, end, owner->no_nodes};
    if (end) {
        calendar_add(owner->lacking, &tasks->lacking);
        owner->lacking_count++;
    }
}

void owner_tasks_end(struct core *core, struct entry *entry)
{
    struct owner_tasks *tasks = entry->owner;
    if (!tasks)
        return;
    set_lacking(core, tasks, 0, 0);
    if (tasks->change)
        task_end(tasks->change);
    if (tasks->job_query)
        task_end(tasks->job_query);
    deferred_discard(&tasks->troubles);
    deferred_discard(&tasks->update_reports);
    free(tasks);
    entry->owner = NULL;
}

static bool drop_delivered_event(const struct owner_tasks *tasks, Record *draft)
{
    if (!tasks || !draft->n_pending_events || draft->pending_events[0]->number > tasks->notified)
        return false;
    memmove(draft->pending_events, draft->pending_events + 1,
            --draft->n_pending_events * sizeof(PendingEvent *));
    return true;
}

/* Once its users have heard how a displacement ended, they get no more mail unasked. */
static void forget_displacement(Record *draft)
{
    bool is_current = draft->n_pending_events > 0;
    PB_EACH (Slot, slot, draft, slots)
        PB_EACH (Shard, shard, slot, shards)
            is_current |= shard->is_displaced && !slot->ended;
    draft->was_displaced &= is_current;
}

Record *owner_tasks_draft(struct core *core, struct entry *entry, const Record *record,
                          bool will_write)
{
    Record *draft = pb_copy(core->arena, record);
    if (jury_change_finish(core, draft)) {
        path_note_if(core, PATH_JURY_CHANGED, will_write);
        return draft;
    }
    bool changed = drop_delivered_event(entry->owner, draft);
    if (troubles_apply(core, entry->owner, draft, will_write)) {
        history_note_health(core, draft, record, "its nodes are usable again");
        path_note_if(core, PATH_DEGRADED, will_write && record_trouble(core->arena, draft)[0]);
        changed = true;
    }
    if (changed)
        forget_displacement(draft);
    changed |= update_control_advance(core, entry->owner, draft, will_write);
    changed |= lifecycle_advance(core, entry, draft);
    if (petition_lapse(core, draft)) {
        path_note_if(core, PATH_LAPSED, will_write);
        changed = true;
    }
    changed |= jury_change_begin(core, draft);
    return changed ? draft : NULL;
}

static bool has_event_to_run(const struct entry *entry, const Record *record)
{
    const struct owner_tasks *tasks = entry->owner;
    return record->n_pending_events &&
           (!tasks || record->pending_events[0]->number > tasks->notifying);
}

void owner_tasks_run_hooks(struct core *core, struct entry *entry, const Record *record)
{
    if (!has_event_to_run(entry, record))
        return;
    owner_tasks_of(entry)->notifying = record->pending_events[0]->number;
    outbox_add(core, (struct effect){EFFECT_NOTIFY, entry->id, record->pending_events[0]->number,
                                     pb_pack(core->arena, record)});
}

static void review_repair(struct core *core, struct entry *entry, const Record *record,
                          struct wake *wake)
{
    int64_t start = 0, end = 0;
    PB_EACH (Slot, slot, record, slots) {
        if (repair_is_needed(core, record, slot)) {
            start = end ? start : slot->start;
            end = MAX(end, slot->end);
        }
    }
    if (!end && !entry->owner)
        return;
    struct owner_tasks *tasks = owner_tasks_of(entry);
    set_lacking(core, tasks, start, end);
    if (!end || tasks->change)
        return;
    if (core->clock->now_ms < tasks->repair_at) {
        wake_at(wake, tasks->repair_at);
        return;
    }
    tasks->repair_delay_ms =
        MIN(tasks->repair_delay_ms * 2 + 1000, MIN(REPAIR_DELAY_MS_MAX, core->config->audit_ms));
    tasks->repair_at =
        core->clock->now_ms +
        MAX(tasks->repair_delay_ms, (int64_t)core->owner->lacking_count * RETRY_SPACING_MS);
    tasks->repaired_at = core->clock->now_ms;
    change_repair(core, entry, NULL);
}

static void review_series(struct core *core, struct entry *entry, const Record *record,
                          struct wake *wake)
{
    const Series *series = record->spec->series;
    if (!series->endless || record->phase != PHASE__LIVE ||
        record->n_slots > SERIES_AHEAD_MAX * 9 / 10)
        return;
    int64_t due = series->booked_until - core->config->horizon * 9 / 10;
    struct owner_tasks *tasks = core->clock->now >= due ? owner_tasks_of(entry) : NULL;
    wake_at_wall(wake, due);
    if (!tasks || tasks->expanding || tasks->change)
        return;
    if (core->clock->now_ms < tasks->expand_at) {
        wake_at(wake, tasks->expand_at);
        return;
    }
    Expansion *expansion = PB_NEW(core->arena, expansion);
    expansion->series = (Series *)series;
    expansion->until = MIN(core->clock->now + core->config->horizon, TIME_MAX);
    expansion->limit = (uint32_t)(SERIES_AHEAD_MAX - record->n_slots);
    tasks->expanding = true;
    outbox_add(core,
               (struct effect){EFFECT_EXPAND, entry->id, .bytes = pb_pack(core->arena, expansion)});
}

bool owner_tasks_review(struct core *core, struct entry *entry, const Record *record,
                        struct wake *wake)
{
    if (owner_tasks_draft(core, entry, record, false) || has_event_to_run(entry, record))
        return true;
    lifecycle_review(core, entry, record, wake);
    review_series(core, entry, record, wake);
    update_control_review(core, entry, record, wake);
    review_repair(core, entry, record, wake);
    return false;
}

void owner_tasks_retry_soon(struct core *core, struct entry *entry)
{
    struct owner_tasks *tasks = entry->owner;
    if (tasks)
        tasks->repair_at =
            MIN(tasks->repair_at, MAX(core->clock->now_ms, tasks->repaired_at + REPAIR_PAUSE_MS));
}

static struct entry *find_owned(struct core *core, const char *id)
{
    struct entry *entry = entry_find(core, id);
    const Record *record = entry ? register_chosen(core, entry) : NULL;
    return record && record_is_open(record) && juries_live_owner(core, record) == core->self ? entry
                                                                                             : NULL;
}

void owner_tasks_on_trouble(struct core *core, const struct peer *from, const Message *message)
{
    struct entry *entry = entry_find(core, message->id);
    if (entry && stamp_before(stamp_from(message->trouble->known), register_chosen_stamp(entry))) {
        learner_send_newest(core, entry, from);
    } else if ((entry = find_owned(core, message->id))) {
        deferred_add(core, &owner_tasks_of(entry)->troubles, from, message, 0, NULL);
        review_in_background(core, entry);
    }
}

void owner_tasks_on_update_report(struct core *core, const struct peer *from,
                                  const Message *message)
{
    struct entry *entry = entry_find(core, message->id);
    if (learner_answer_if_final(core, from, message->id))
        return;
    if (entry &&
        stamp_before(stamp_from(message->update_report->known), register_chosen_stamp(entry)))
        learner_send_newest(core, entry, from);
    if ((entry = find_owned(core, message->id))) {
        update_control_take_report(core, owner_tasks_of(entry), from, message);
        review_soon(core, entry);
    }
}

static void retry_during(struct core *core, int64_t start, int64_t end)
{
    struct occupants lacking = calendar_during(core->arena, core->owner->lacking, start, end);
    for (size_t i = 0; i < lacking.count; i++) {
        struct entry *entry = CONTAINER_OF(lacking.items[i], struct owner_tasks, lacking)->entry;
        owner_tasks_retry_soon(core, entry);
        review_in_background(core, entry);
    }
}

void owner_tasks_on_freed(struct core *core, const struct peer *from, const Message *message)
{
    (void)from;
    PB_EACH (Period, period, message->freed, periods)
        retry_during(core, period->start, period->end);
    if (!message->freed->n_periods)
        retry_during(core, 0, TIME_FOREVER);
}

void owner_tasks_on_notified(struct core *core, const struct event *event)
{
    struct entry *entry = find_owned(core, event->name);
    if (!entry)
        return;
    struct owner_tasks *tasks = owner_tasks_of(entry);
    tasks->notified = MAX(tasks->notified, event->ticket);
    review_soon(core, entry);
}

void owner_tasks_on_expanded(struct core *core, const struct event *event)
{
    struct entry *entry = find_owned(core, event->name);
    if (!entry || !entry->owner)
        return;
    struct owner_tasks *tasks = entry->owner;
    tasks->expanding = false;
    tasks->expand_delay_ms =
        event->text ? MIN(2 * tasks->expand_delay_ms + 1000, EXPAND_DELAY_MS_MAX) : 0;
    tasks->expand_at = core->clock->now_ms + tasks->expand_delay_ms;
    if (event->text) {
        outbox_log(core, LOG_LEVEL_ERROR, "cannot book more of %s, and will try again: %s",
                   entry->id, event->text);
        review_soon(core, entry);
    } else if (!tasks->change) {
        change_repair(core, entry, event->expansion);
    }
}

#include "owner/lifecycle.h"

#include "base/moment.h"
#include "base/quantity.h"
#include "owner/gather.h"
#include "owner/history.h"
#include "owner/state.h"
#include "plan/record.h"
#include "plan/update.h"
#include "runtime/fanout.h"

/* A `begin` waits this long at most for the `end` hooks of the reservation before it. */
#define PREDECESSOR_SECONDS (10 * MINUTE)
#define PREDECESSOR_ASK_MS 200
#define IDLE_ASK_MS_MAX 60000

struct job_query {
    struct task task;
    struct entry *entry;
    int64_t start, idle_limit;
    bool begun;
};

void lifecycle_reset_reminders(struct core *core, const Record *record, Slot *slot)
{
    int64_t remind = record->spec->remind;
    slot->start_reminded = core->clock->now >= slot->start - remind;
    slot->end_reminded = MAX(core->clock->now, slot->start) >= slot->end - remind;
}

static bool sends_reminders(struct core *core, const Record *record)
{
    return record->spec->remind && history_has_listeners(core, record);
}

static bool has_nodes(const Record *record, const Slot *slot)
{
    return slot->n_shards || record->spec->when_idle;
}

static bool may_begin(struct core *core, const struct entry *entry, const Record *record,
                      const Slot *slot)
{
    return !history_has_listeners(core, record) || record->spec->when_idle ||
           core->clock->passed >= slot->start + PREDECESSOR_SECONDS ||
           (entry->owner && entry->owner->cleared_start == slot->start);
}

static bool remind(struct core *core, Record *draft, Slot *slot)
{
    int64_t ahead = draft->spec->remind;
    if (!slot->start_reminded && core->clock->passed >= slot->start - ahead &&
        core->clock->passed < slot->start) {
        history_queue_event(core, draft, "remind-start", slot, "");
        slot->start_reminded = true;
        return true;
    }
    if (!slot->end_reminded && slot->begun && core->clock->passed >= slot->end - ahead &&
        core->clock->passed < slot->end) {
        history_queue_event(core, draft, "remind-end", slot, "");
        slot->end_reminded = true;
        return true;
    }
    return false;
}

static bool awaits_end_hooks(const Record *record, const Slot *slot)
{
    PB_EACH (PendingEvent, pending, record, pending_events)
        if (pending->start == slot->start && text_equal(pending->event, "end"))
            return true;
    return false;
}

static bool advance_slot(struct core *core, struct entry *entry, Record *draft, Slot *slot)
{
    bool changed =
        has_nodes(draft, slot) && sends_reminders(core, draft) && remind(core, draft, slot);
    const char *detail = slot->number && core->clock->passed >= slot->start
                             ? moment_window(core->arena, slot->start, slot->end)
                             : "";
    if (!slot->begun && !slot->ended && has_nodes(draft, slot) &&
        core->clock->passed >= slot->start) {
        if (!may_begin(core, entry, draft, slot))
            return changed;
        history_add_event(core, draft, "begin", slot, detail);
        slot->begun = true;
        changed = true;
    }
    if (slot->begun && !slot->ended && draft->spec->release_idle && entry->owner &&
        entry->owner->idle_start == slot->start) {
        slot->end = MAX(MIN(slot->end, core->clock->passed), slot->start + 1);
        detail = arena_printf(core->arena, "released: no job for %s",
                              duration_format(core->arena, draft->spec->release_idle));
        draft->revision++;
        changed = true;
    }
    if (!slot->ended && core->clock->passed >= slot->end) {
        if (slot->begun)
            history_add_event(core, draft, "end", slot,
                              draft->spec->when_idle ? update_describe(core->arena, draft)
                                                     : detail);
        slot->ended = true;
        changed = true;
    }
    /* The claims stay until the end hooks have run, which is how the next `begin` knows to wait. */
    if (slot->ended && !slot->released && !awaits_end_hooks(draft, slot)) {
        slot->released = true;
        changed = true;
    }
    return changed;
}

bool lifecycle_advance(struct core *core, struct entry *entry, Record *draft)
{
    if (draft->phase != PHASE__LIVE)
        return false;
    bool changed = false, all_released = true, endless = draft->spec->series->endless,
         held_up = false;
    size_t kept = 0;
    for (size_t i = 0; i < draft->n_slots; i++) {
        Slot *slot = draft->slots[i];
        changed |= !held_up && !slot->released && advance_slot(core, entry, draft, slot);
        held_up |= !slot->ended && core->clock->passed >= slot->end;
        all_released &= slot->released;
        if (!(endless && slot->released))
            draft->slots[kept++] = slot;
    }
    changed |= kept != draft->n_slots;
    draft->n_slots = kept;
    if (all_released && !endless) {
        draft->phase = PHASE__FINISHED;
        draft->closed_at = core->clock->passed;
        changed = true;
    }
    return changed;
}

static void unlink_job_query(void *task)
{
    ((struct job_query *)task)->entry->owner->job_query = NULL;
}

/* Idle time is measured on the monotonic clock, so that a corrected clock adds none. */
static void note_use(struct core *core, struct owner_tasks *tasks, int64_t moment)
{
    int64_t ago_ms = MAX(core->clock->now - moment, 0) * 1000;
    tasks->idle_since_ms = MAX(tasks->idle_since_ms, core->clock->now_ms - ago_ms);
}

static void on_job_reports(void *task, const struct fanout *fanout)
{
    struct job_query *job_query = task;
    struct core *core = job_query->task.core;
    struct owner_tasks *tasks = job_query->entry->owner;
    bool predecessor = false;
    for (size_t i = 0; i < fanout->count; i++) {
        const JobReport *report = gather_job_report_of(&fanout->questions[i]);
        /* An absent shard has no claim, so the report may be about a later occurrence. */
        predecessor |= report && report->predecessor && report->begins_at <= job_query->start;
        /* A partition that cannot report its jobs counts as in use. */
        bool in_use = !report || report->error[0] || report->n_jobs;
        note_use(core, tasks, in_use ? core->clock->now : report->last_job_at);
    }
    if (!job_query->begun && !predecessor)
        tasks->cleared_start = job_query->start;
    if (job_query->begun &&
        core->clock->now_ms - tasks->idle_since_ms >= job_query->idle_limit * 1000) {
        tasks->idle_start = job_query->start;
        path_note(core, PATH_RELEASED_IDLE);
    }
    path_note_if(core, PATH_BEGIN_WAITED, !job_query->begun && predecessor);
    tasks->job_query_at =
        core->clock->now_ms + (job_query->begun
                                   ? MIN(MAX(job_query->idle_limit * 250, 500), IDLE_ASK_MS_MAX)
                                   : PREDECESSOR_ASK_MS);
    review_soon(core, job_query->entry);
    task_end(job_query);
}

static void ask_partitions(struct core *core, struct entry *entry, const Record *record,
                           const Slot *slot, struct wake *wake)
{
    struct owner_tasks *tasks = owner_tasks_of(entry);
    if (tasks->job_query)
        return;
    if (core->clock->now_ms < tasks->job_query_at) {
        wake_at(wake, tasks->job_query_at);
        return;
    }
    struct job_query *job_query = task_start(core, NULL, sizeof *job_query);
    job_query->task.unlink = unlink_job_query;
    job_query->entry = entry;
    job_query->start = slot->start;
    job_query->begun = slot->begun;
    job_query->idle_limit = record->spec->release_idle;
    tasks->job_query = &job_query->task;
    note_use(core, tasks, tasks->idle_since_ms ? slot->start : core->clock->now);
    struct words partitions = {0};
    PB_EACH (Shard, shard, slot, shards)
        words_add(core->arena, &partitions, shard->partition);
    gather_job_reports(&job_query->task, entry->id, partitions, on_job_reports);
}

void lifecycle_review(struct core *core, struct entry *entry, const Record *record,
                      struct wake *wake)
{
    int64_t remind = sends_reminders(core, record) ? record->spec->remind : 0;
    bool asked = false;
    if (record->phase == PHASE__REQUESTED)
        wake_at_wall(wake, record->petition->lapses_at);
    PB_EACH (Slot, slot, record, slots) {
        if (!slot_is_booked(record, slot) || slot->ended)
            continue;
        int64_t moments[] = {slot->start - remind, slot->start, slot->end - remind, slot->end};
        for (size_t i = 0; i < COUNT_OF(moments); i++)
            if (moments[i] > core->clock->passed)
                wake_at_wall(wake, moments[i]);
        if (!asked && slot->n_shards && core->clock->passed >= slot->start &&
            (!slot->begun || record->spec->release_idle)) {
            ask_partitions(core, entry, record, slot, wake);
            asked = true;
        }
    }
}

#include "core/lifecycle.h"

#include "base/moment.h"
#include "base/quantity.h"
#include "core/chronicle.h"
#include "core/duties.h"
#include "core/gather.h"

/* A `begin` waits this long at most for the `end` hooks of the reservation before it. */
#define PREDECESSOR_SECONDS (10 * MINUTE)
#define PREDECESSOR_ASK_MS 200
#define IDLE_ASK_MS_MAX 60000

struct survey {
    struct task task;
    struct entry *entry;
    int64_t start, idle_limit;
    bool begun;
};

void lifecycle_reset_reminders(struct core *core, const Record *record, Slot *slot)
{
    int64_t remind = record->spec->remind;
    slot->start_reminded = core->now >= slot->start - remind;
    slot->end_reminded = MAX(core->now, slot->start) >= slot->end - remind;
}

static bool sends_reminders(struct core *core, const Record *record)
{
    return record->spec->remind && chronicle_has_listeners(core, record);
}

static bool may_begin(struct core *core, const struct entry *entry, const Record *record,
                      const Slot *slot)
{
    return !chronicle_has_listeners(core, record) ||
           core->now >= slot->start + PREDECESSOR_SECONDS ||
           (entry->duties && entry->duties->cleared_start == slot->start);
}

static bool remind(struct core *core, Record *draft, Slot *slot)
{
    int64_t ahead = draft->spec->remind;
    if (!slot->start_reminded && core->now >= slot->start - ahead && core->now < slot->start) {
        chronicle_notice(core, draft, "remind-start", slot, "");
        slot->start_reminded = true;
        return true;
    }
    if (!slot->end_reminded && slot->begun && core->now >= slot->end - ahead &&
        core->now < slot->end) {
        chronicle_notice(core, draft, "remind-end", slot, "");
        slot->end_reminded = true;
        return true;
    }
    return false;
}

static bool awaits_end_hooks(const Record *record, const Slot *slot)
{
    PB_EACH (PendingEvent, notice, record, pending_events)
        if (notice->start == slot->start && text_equal(notice->event, "end"))
            return true;
    return false;
}

static bool advance_slot(struct core *core, struct entry *entry, Record *draft, Slot *slot)
{
    bool changed = slot->n_shards && sends_reminders(core, draft) && remind(core, draft, slot);
    const char *detail = slot->number && core->now >= slot->start
                             ? moment_window(core->arena, slot->start, slot->end)
                             : "";
    if (!slot->begun && !slot->ended && slot->n_shards && core->now >= slot->start) {
        if (!may_begin(core, entry, draft, slot))
            return changed;
        chronicle_event(core, draft, "begin", slot, detail);
        slot->begun = true;
        changed = true;
    }
    if (slot->begun && !slot->ended && draft->spec->release_idle && entry->duties &&
        entry->duties->idle_start == slot->start) {
        slot->end = MAX(MIN(slot->end, core->now), slot->start + 1);
        detail = arena_printf(core->arena, "released: no job for %s",
                              duration_format(core->arena, draft->spec->release_idle));
        draft->revision++;
        changed = true;
    }
    if (!slot->ended && core->now >= slot->end) {
        if (slot->begun)
            chronicle_event(core, draft, "end", slot, detail);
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
        held_up |= !slot->ended && core->now >= slot->end;
        all_released &= slot->released;
        if (!(endless && slot->released))
            draft->slots[kept++] = slot;
    }
    changed |= kept != draft->n_slots;
    draft->n_slots = kept;
    if (all_released && !endless) {
        draft->phase = PHASE__FINISHED;
        draft->closed_at = core->now;
        changed = true;
    }
    return changed;
}

static void unlink_survey(void *task)
{
    ((struct survey *)task)->entry->duties->survey = NULL;
}

static void on_surveyed(void *task, const struct round *round)
{
    struct survey *survey = task;
    struct core *core = survey->task.core;
    struct duties *duties = survey->entry->duties;
    bool predecessor = false;
    for (size_t i = 0; i < round->count; i++) {
        const JobReport *said = gather_survey_of(&round->questions[i]);
        predecessor |= said && said->predecessor;
        /* What cannot be seen is not idle. */
        bool in_use = !said || said->error[0] || said->n_jobs;
        duties->idle_since = MAX(duties->idle_since, in_use ? core->now : said->last_job_at);
    }
    if (!survey->begun && !predecessor)
        duties->cleared_start = survey->start;
    if (survey->begun && core->now - duties->idle_since >= survey->idle_limit) {
        duties->idle_start = survey->start;
        core->paths[PATH_RELEASED_IDLE]++;
    }
    core->paths[PATH_BEGIN_WAITED] += !survey->begun && predecessor;
    duties->survey_at =
        core->now_ms + (survey->begun ? MIN(MAX(survey->idle_limit * 250, 500), IDLE_ASK_MS_MAX)
                                      : PREDECESSOR_ASK_MS);
    review_soon(core, survey->entry);
    task_end(survey);
}

static void ask_partitions(struct core *core, struct entry *entry, const Record *record,
                           const Slot *slot, struct wake *wake)
{
    struct duties *duties = duties_of(entry);
    if (duties->survey)
        return;
    if (core->now_ms < duties->survey_at) {
        wake_at(wake, duties->survey_at);
        return;
    }
    struct survey *survey = task_start(core, NULL, sizeof *survey);
    survey->task.unlink = unlink_survey;
    survey->entry = entry;
    survey->start = slot->start;
    survey->begun = slot->begun;
    survey->idle_limit = record->spec->release_idle;
    duties->survey = &survey->task;
    duties->idle_since = MAX(duties->idle_since ? duties->idle_since : core->now, slot->start);
    struct words partitions = {0};
    PB_EACH (Shard, shard, slot, shards)
        words_add(core->arena, &partitions, shard->partition);
    gather_surveys(&survey->task, entry->id, partitions, on_surveyed);
}

void lifecycle_review(struct core *core, struct entry *entry, const Record *record,
                      struct wake *wake)
{
    int64_t remind = sends_reminders(core, record) ? record->spec->remind : 0;
    bool asked = false;
    PB_EACH (Slot, slot, record, slots) {
        if (!slot_is_booked(record, slot) || slot->ended)
            continue;
        int64_t moments[] = {slot->start - remind, slot->start, slot->end - remind, slot->end};
        for (size_t i = 0; i < COUNT_OF(moments); i++)
            if (moments[i] > core->now)
                wake_at_wall(wake, moments[i]);
        if (!asked && slot->n_shards && core->now >= slot->start &&
            (!slot->begun || record->spec->release_idle)) {
            ask_partitions(core, entry, record, slot, wake);
            asked = true;
        }
    }
}

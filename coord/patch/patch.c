#include "patch/patch.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "patch/changes.h"
#include "patch/edit.h"
#include "patch/occurrences.h"
#include "plan/record.h"
#include "plan/spec.h"

/* An Alter that changes nothing. */
static Alter *start_from_record(struct arena *arena, const Patch *patch, const Record *record)
{
    Alter *alter = PB_NEW(arena, alter);
    alter->revision = record->revision;
    alter->spec = pb_copy(arena, record->spec);
    alter->action = patch->skip ? "skip" : patch->move_to[0] ? "move" : "alter";
    alter->retry_key = patch->retry_key;
    alter->fingerprint = patch->fingerprint;
    alter->job_policy = patch->job_policy;
    alter->refuses_harm = patch->refuses_harm;
    alter->allow_absent = patch->allow_absent;
    alter->earliest = patch->earliest;
    alter->before = patch->before;
    alter->answer = patch->answer;
    alter->remark = patch->remark;
    alter->resumes = patch->resumes;
    PB_SHARE(alter, patch, assumed);
    PB_EACH (Slot, slot, record, slots) {
        Slot bare = *slot;
        bare.n_shards = bare.n_whole_shape = 0;
        if (!slot->ended)
            PB_ADD(arena, alter, slots, pb_copy(arena, &bare));
    }
    return alter;
}

static bool check_record(struct edit *edit)
{
    const Record *record = edit->record;
    const NumberChange *revision = edit->patch->revision;
    return record_check_changeable(edit->arena, record, edit->patch->answer,
                                   !edit->alter->n_slots && !record->spec->series->endless,
                                   revision->is_set ? revision->value : record->revision, edit->now,
                                   edit->failure);
}

static bool choose_occurrence(struct edit *edit)
{
    const Patch *patch = edit->patch;
    if (!patch->occurrence->at)
        return !patch->skip || edit_bad_input(edit, "say which occurrence to skip");
    if (!patch_part_is_empty(edit->arena, patch->spec))
        return edit_bad_input(edit, "one occurrence can have its own window and nodes; all else is "
                                    "changed for the whole series");
    Record remaining = *edit->record;
    PB_SHARE(&remaining, edit->alter, slots);
    edit->only = patch_find_occurrence(edit->arena, &remaining, patch->occurrence, edit->failure);
    return edit->only;
}

static bool edit_spec(struct edit *edit)
{
    const SpecChange *change = edit->patch->spec;
    Spec *spec = edit->alter->spec;
    struct error error;
    if (change->rule->is_set && !spec->series->rule[0])
        return edit_bad_input(
            edit, "%s is not a series, and cannot become one; book a new one with --repeat",
            edit->record->id);
    if (edit->patch->rolling && !spec->when_idle)
        return edit_bad_input(
            edit, "only --rolling with --when-idle can be given another pace; book %s anew",
            edit->record->id);
    spec->rolling = edit->patch->rolling ? edit->patch->rolling : spec->rolling;
    spec->max_failed = edit->patch->max_failed ? edit->patch->max_failed : spec->max_failed;
    return patch_change_spec(edit->arena, change, spec, &error) ||
           edit_bad_input(edit, "%s", error.text);
}

/* Lengths add up, so times that were each in range can leave it. */
static bool check_result(struct edit *edit)
{
    const Alter *alter = edit->alter;
    struct error error;
    bool is_in_range = alter->spec->series->duration <= TIME_MAX &&
                       alter->spec->series->first_start <= TIME_MAX &&
                       alter->spec->series->booked_until <= TIME_FOREVER;
    PB_EACH (Slot, slot, alter, slots)
        is_in_range &= slot->start >= 0 && slot->end <= TIME_MAX;
    if (!is_in_range)
        return edit_bad_input(edit, "the end is after the year 3000");
    return (spec_check_text("key", alter->retry_key, NAME_LENGTH_MAX, &error) &&
            spec_check(edit->arena, alter->spec, &error)) ||
           edit_bad_input(edit, "%s", error.text);
}

/* A request for the earliest start is approved as one, unless the operator gives other times. */
static void keep_earliest(Patch *patch, const Record *request, int64_t now)
{
    if (patch->answer != ANSWER__APPROVE || !request->petition->earliest || !request->n_slots ||
        patch->start || patch->end || patch->earliest)
        return;
    patch->earliest = true;
    patch->start = MAX(request->slots[0]->start, now);
    patch->before = request->petition->lapses_at;
}

/* The user's reason stays, and the operator's goes to the user as a note. */
static void take_note(Patch *patch)
{
    if (patch->answer != ANSWER__APPROVE || !patch->spec->reason->is_set)
        return;
    patch->remark = patch->spec->reason->value;
    patch->spec->reason->is_set = false;
    patch->spec->reason->value = "";
}

Alter *patch_apply(struct arena *arena, const Patch *patch, const Record *current, int64_t now,
                   int64_t horizon, Failure *failure)
{
    /* The result borrows from the patch, and may outlive the caller's. */
    Patch *own = pb_copy(arena, patch);
    keep_earliest(own, current, now);
    take_note(own);
    struct edit edit = {arena, own, current, now, horizon, failure};
    edit.alter = start_from_record(arena, edit.patch, current);
    if (!check_record(&edit) || !patch_check_times(arena, patch, now, failure) ||
        !choose_occurrence(&edit) || !edit_spec(&edit) || !edit_windows(&edit) ||
        !edit_nodes(&edit))
        return NULL;
    if (patch->skip)
        edit_remove_slot(&edit, edit.only);
    return check_result(&edit) ? edit.alter : NULL;
}

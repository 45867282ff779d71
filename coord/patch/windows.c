/* What a new start, end, length, rule or zone does to the slots. */
#include "base/invariant.h"
#include "base/quantity.h"
#include "patch/edit.h"
#include "patch/occurrences.h"
#include "plan/record.h"
#include "series/series.h"

static bool has_started(const struct edit *edit, const Slot *slot)
{
    return slot->begun || slot->start <= edit->now;
}

static int64_t new_length(const Patch *patch, int64_t length)
{
    return patch->duration ? patch->duration : length + patch->extend;
}

static bool check_start(struct edit *edit, int64_t start)
{
    return patch_check_start(edit->arena, start, edit->now, edit->failure);
}

/* Whether the patch's end suits a reservation that begins with this slot. */
static bool check_end(struct edit *edit, const Slot *first)
{
    int64_t end = edit->patch->end;
    if (end < edit->now - MINUTE)
        return edit_bad_input(edit,
                              "the end, %s, is in the past; to end it at once, write --end now",
                              moment_iso(edit->arena, end));
    if (end <= first->start && !has_started(edit, first))
        return edit_bad_input(
            edit, "the end, %s, is not after the start, %s; to give it up, use 'resv delete'",
            moment_iso(edit->arena, end), moment_iso(edit->arena, first->start));
    return true;
}

static bool edit_one(struct edit *edit, Slot *slot)
{
    const Patch *patch = edit->patch;
    int64_t length = new_length(patch, slot->end - slot->start), start = patch->start ? patch->start
                                                                         : patch->earliest
                                                                             ? edit->now
                                                                             : slot->start;
    if (start != slot->start && !check_start(edit, start))
        return false;
    slot->start = start;
    slot->end = patch->end ? MAX(patch->end, start + 1) : start + length;
    if (patch->duration && !patch->includes_running && slot->end <= edit->now)
        return edit_bad_input(edit,
                              "--duration counts from the start, %s, so that end has passed; use "
                              "--extend, or --end now",
                              moment_iso(edit->arena, start));
    return !patch->end || check_end(edit, slot);
}

/* While it has no set end, a length or an extension is only what is expected. So is an end that
 * comes with --until-released. */
static bool edit_open_end(struct edit *edit, Slot *slot)
{
    const Patch *patch = edit->patch;
    Spec *spec = edit->alter->spec;
    if (!patch->until_released && patch->end) {
        spec->until_released = false;
        spec->expected_length = spec->floats_ahead ? spec->expected_length : 0;
        return edit_one(edit, slot);
    }
    if (spec->floats_ahead)
        return edit_bad_input(
            edit, "%s floats, and has no start or length; give it an --end, or delete it",
            edit->record->id);
    if (patch->extend && spec->until_released && !spec->expected_length)
        return edit_bad_input(edit, "%s has no end to put off; give it one with --end",
                              edit->record->id);
    if (spec->expected_length)
        slot->end = slot->start + spec->expected_length;
    if (!edit_one(edit, slot))
        return false;
    spec->expected_length = slot->end - slot->start < OPEN_LENGTH ? slot->end - slot->start : 0;
    spec->until_released = true;
    slot->end = slot->start + OPEN_LENGTH;
    return true;
}

static bool edit_update(struct edit *edit, Slot *slot)
{
    const Patch *patch = edit->patch;
    if (patch->duration || patch->extend || patch->until_released)
        return edit_bad_input(
            edit,
            "a rolling update ends when its nodes are done; only its --start and --end can change");
    return edit_one(edit, slot);
}

/* The batches stay one after the other. An extension is for the first, which is the one that
 * overruns. */
static bool edit_rolling(struct edit *edit)
{
    const Patch *patch = edit->patch;
    Alter *alter = edit->alter;
    int64_t start = patch->start ? patch->start : alter->slots[0]->start;
    if (patch->start && !check_start(edit, start))
        return false;
    PB_EACH (Slot, slot, alter, slots) {
        int64_t length = slot->end - slot->start;
        slot->start = start;
        start += slot == alter->slots[0] || !patch->extend ? new_length(patch, length) : length;
        slot->end = start;
    }
    if (!patch->end)
        return true;
    if (!check_end(edit, alter->slots[0]))
        return false;
    int64_t end = MAX(patch->end, alter->slots[0]->start + 1);
    while (alter->slots[alter->n_slots - 1]->start >= end)
        alter->n_slots--;
    alter->slots[alter->n_slots - 1]->end = end;
    return true;
}

static int64_t at_time_of_day(struct zone zone, int64_t moment, int64_t seconds)
{
    int64_t moments[2];
    moment_resolve(zone, moment_shown(zone, moment) / DAY * DAY + seconds, moments);
    return moments[0];
}

/* The slots from `first` on keep their numbers in order, and so their nodes and queued jobs. */
static bool expand_again(struct edit *edit, size_t first, int64_t start)
{
    Alter *alter = edit->alter;
    Series *series = alter->spec->series;
    bool same_rule = text_equal(series->rule, edit->record->spec->series->rule);
    size_t to_come = alter->n_slots - first;
    series->first_start = start;
    const Expansion *expansion =
        patch_expand_series(edit->arena, series, edit->now, edit->horizon, edit->failure);
    if (!expansion)
        return false;
    if (edit->patch->start && same_rule && expansion->starts[0] != start)
        return edit_bad_input(
            edit, "the rule %s has no occurrence at that start; give --repeat too", series->rule);
    /* A COUNT includes the occurrences that are over. */
    size_t count = same_rule && strstr(series->rule, "COUNT=") ? MIN(expansion->n_starts, to_come)
                                                               : expansion->n_starts;
    alter->n_slots = MIN(alter->n_slots, first + count);
    for (size_t i = 0; i < count; i++) {
        if (i >= to_come)
            PB_ADD(edit->arena, alter, slots, PB_NEW(edit->arena, slot));
        alter->slots[first + i]->start = expansion->starts[i];
        alter->slots[first + i]->end = expansion->starts[i] + series->duration;
    }
    return true;
}

/* Changes only the time of day or the length, so occurrences that were skipped stay skipped. */
static void shift_within_days(struct edit *edit, struct zone zone, size_t first, int64_t start)
{
    const Patch *patch = edit->patch;
    Alter *alter = edit->alter;
    Series *series = alter->spec->series;
    int64_t time_of_day = moment_shown(zone, start) % DAY,
            shift = start - alter->slots[first]->start;
    for (size_t i = first; i < alter->n_slots; i++) {
        Slot *slot = alter->slots[i];
        int64_t length = patch->end ? series->duration : new_length(patch, slot->end - slot->start);
        slot->start = patch->start ? at_time_of_day(zone, slot->start, time_of_day) : slot->start;
        slot->end = slot->start + length;
    }
    if (patch->start)
        series->first_start = MAX(at_time_of_day(zone, series->first_start, time_of_day), 0);
    if (patch->start && series->endless)
        series->booked_until =
            MAX(series->booked_until + shift, alter->slots[alter->n_slots - 1]->end);
}

/* `first` is the first slot that has not started. */
static bool edit_coming_occurrences(struct edit *edit, struct zone zone, size_t first)
{
    const Patch *patch = edit->patch;
    const Series *old = edit->record->spec->series;
    Series *series = edit->alter->spec->series;
    int64_t next = edit->alter->slots[first]->start, start = patch->start ? patch->start : next;
    bool same_zone = text_equal(series->zone, old->zone);
    if (patch->start && patch->start_is_time_of_day)
        start = at_time_of_day(zone, next, moment_shown(zone, patch->start) % DAY);
    else if (!check_start(edit, start))
        return false;
    if (!same_zone && !patch->start)
        return edit_bad_input(edit,
                              "a new --tz needs --start too, to say what the local time is there");
    series->duration = patch->end ? patch->end - start : new_length(patch, series->duration);
    if (series->duration <= 0)
        return edit_bad_input(edit, "the end is not after the start");
    bool is_many_a_day = strstr(series->rule, "HOUR") || strstr(series->rule, "BYMINUTE");
    if (!same_zone || !text_equal(series->rule, old->rule) || (is_many_a_day && patch->start) ||
        moment_shown(zone, start) / DAY != moment_shown(zone, next) / DAY)
        return expand_again(edit, first, start);
    shift_within_days(edit, zone, first, start);
    return true;
}

static bool edit_series(struct edit *edit)
{
    const Patch *patch = edit->patch;
    Alter *alter = edit->alter;
    struct zone zone;
    struct error error;
    size_t first = 0;
    for (; first < alter->n_slots && has_started(edit, alter->slots[first]); first++)
        if (patch->includes_running && patch->duration && alter->slots[first]->end > edit->now)
            alter->slots[first]->end = alter->slots[first]->start + patch->duration;
    if (first == alter->n_slots ||
        (patch->end && !patch->start && patch->end <= alter->slots[first]->start))
        return edit_bad_input(edit, "that fits no occurrence still to come; to change the one that "
                                    "runs, add --occurrence now");
    if (!series_find_zone(alter->spec->series->zone, &zone, &error))
        return edit_bad_input(edit, "%s", error.text);
    return edit_coming_occurrences(edit, zone, first);
}

bool edit_windows(struct edit *edit)
{
    const Patch *patch = edit->patch;
    const Record *record = edit->record;
    Alter *alter = edit->alter;
    bool has_new_rule = patch->spec->rule->is_set;
    if (!patch->start && !patch->end && !patch->duration && !patch->extend && !patch->earliest &&
        !patch->until_released && !has_new_rule &&
        text_equal(alter->spec->series->zone, record->spec->series->zone))
        return true;
    if (!alter->n_slots)
        return edit_bad_input(edit, "%s has no occurrence booked that could be changed",
                              record->id);
    if (record->spec->when_idle)
        return edit_update(edit, alter->slots[0]);
    if (record->spec->until_released || patch->until_released)
        return edit_open_end(edit, alter->slots[0]);
    /* If the first batch lasts longer, the others have to wait for it. */
    if (record->spec->rolling && edit->only == alter->slots[0] && patch->extend)
        return edit_rolling(edit);
    if (edit->only || !record->last_slot_number)
        return edit_one(edit, edit->only ? edit->only : alter->slots[0]);
    if (!record->spec->series->rule[0])
        return edit_rolling(edit);
    if (alter->n_slots == 1 && has_started(edit, alter->slots[0]) && !has_new_rule)
        return edit_one(edit, alter->slots[0]);
    return edit_series(edit);
}

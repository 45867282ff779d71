#include "patch/occurrences.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "patch/failure.h"
#include "series/series.h"

/* Someone who types the present minute means now. */
#define START_GRACE_SECONDS 120

/* Occurrences of an endless series that are booked in one go. Its owner books the rest later. */
#define ENDLESS_FIRST_MAX 400

bool patch_check_start(struct arena *arena, int64_t start, int64_t now, Failure *failure)
{
    return start >= now - START_GRACE_SECONDS ||
           failure_bad_input(arena, failure,
                             "the start, %s, is in the past, %s ago; give a later time, or 'now'",
                             moment_iso(arena, start), duration_format(arena, now - start));
}

bool patch_check_times(struct arena *arena, const Patch *patch, int64_t now, Failure *failure)
{
    const int64_t times[] = {patch->start,
                             patch->end,
                             patch->duration,
                             patch->extend,
                             patch->before,
                             patch->occurrence->at,
                             patch->occurrence->day_end};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (times[i] < 0 || times[i] > TIME_MAX)
            return failure_bad_input(arena, failure,
                                     "a time or a length reaches past the year 3000");
    if (!!patch->end + !!patch->duration + !!patch->extend > 1)
        return failure_bad_input(arena, failure,
                                 "give only one of an end, a duration and an extension");
    if (patch->earliest && patch->end)
        return failure_bad_input(arena, failure,
                                 "the earliest start needs a duration, and not an end");
    if (patch->before && !patch->earliest)
        return failure_bad_input(arena, failure,
                                 "--before goes with --earliest; add that, or use --end");
    if (patch->before && patch->before <= (patch->start ? patch->start : now))
        return failure_bad_input(arena, failure, "--before, %s, is not after the start",
                                 moment_iso(arena, patch->before));
    return true;
}

static bool expand(struct arena *arena, Expansion *expansion, int64_t now, Failure *failure)
{
    const Series *series = expansion->series;
    struct error error;
    if (!series_expand(arena, expansion, &error))
        return failure_bad_input(arena, failure, "%s", error.text);
    if (!expansion->n_starts)
        return failure_bad_input(arena, failure, "the rule has no occurrence from %s on",
                                 moment_iso(arena, MAX(series->first_start, now)));
    if (!series->endless && expansion->until < TIME_MAX)
        return failure_bad_input(
            arena, failure,
            "the rule has more than %d occurrences; end it sooner, or let it run without end",
            SLOTS_MAX);
    return true;
}

Expansion *patch_expand_series(struct arena *arena, Series *series, int64_t now, int64_t horizon,
                               Failure *failure)
{
    Expansion *expansion = PB_NEW(arena, expansion);
    expansion->series = series;
    series->booked_until = MAX(now - MIN(series->duration - 1, START_GRACE_SECONDS), 0);
    expansion->limit = series->endless ? ENDLESS_FIRST_MAX : SLOTS_MAX;
    expansion->until = TIME_MAX;
    if (!expand(arena, expansion, now, failure))
        return NULL;
    if (series->endless)
        expansion->until = MIN(expansion->until, expansion->starts[0] + MAX(horizon, 1));
    while (expansion->starts[expansion->n_starts - 1] >= expansion->until)
        expansion->n_starts--;
    series->booked_until = series->endless ? expansion->until : 0;
    return expansion;
}

/* In the series' zone if it has one, since that is how its occurrences are known. */
static char *describe_choice(struct arena *arena, const Series *series,
                             const OccurrenceChoice *choice)
{
    struct zone zone;
    struct error error;
    if (!series_find_zone(series->zone, &zone, &error))
        return choice->day_end ? arena_printf(arena, "from %s",
                                              moment_window(arena, choice->at, choice->day_end))
                               : arena_printf(arena, "at %s", moment_iso(arena, choice->at));
    if (choice->day_end)
        return arena_printf(
            arena, "on %.10s",
            moment_short(arena, moment_shown(zone, (choice->at + choice->day_end) / 2)));
    return arena_printf(arena, "at %s in %s", moment_short(arena, moment_shown(zone, choice->at)),
                        series->zone);
}

static bool is_chosen(const Slot *slot, const OccurrenceChoice *choice)
{
    if (choice->day_end)
        return choice->at <= slot->start && slot->start < choice->day_end;
    return slot->start <= choice->at && choice->at < slot->end;
}

Slot *patch_find_occurrence(struct arena *arena, const Record *record,
                            const OccurrenceChoice *choice, Failure *failure)
{
    const Series *series = record->spec->series;
    Slot *found = NULL;
    size_t count = 0;
    PB_EACH (Slot, slot, record, slots) {
        if (!slot->ended && is_chosen(slot, choice)) {
            found = slot;
            count++;
        }
    }
    if (!record->last_slot_number)
        failure_bad_input(arena, failure, "%s is not a series; leave --occurrence out", record->id);
    else if (count > 1)
        failure_bad_input(arena, failure, "%s has several occurrences on that day; add the time",
                          record->id);
    else if (!count)
        failure_refuse(arena, failure, "not_found", "%s has no occurrence %s%s; see 'resv show %s'",
                       record->id, describe_choice(arena, series, choice),
                       series->endless && choice->at >= series->booked_until
                           ? " yet, since it is not booked that far ahead"
                           : "",
                       record->id);
    else
        return found;
    return NULL;
}

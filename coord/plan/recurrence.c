#include "plan/recurrence.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "base/moment.h"

#define WEEK (7 * DAY)
#define FLOAT_STEP MINUTE

enum weekday {
    SUNDAY,
    THURSDAY = 4,
    FRIDAY,
    SATURDAY
};

struct recurrence {
    Native__Recurrence kind;
    struct occurrence first;
    int64_t ahead;
    size_t offset_count;
    struct {
        int64_t from, seconds;
    } offsets[];
};

struct recurrence *recurrence_create(const Native *native, int64_t now)
{
    if (!native->recurrence || native->start >= native->end)
        return NULL;
    struct recurrence *recurrence =
        must_alloc(sizeof *recurrence + native->n_offsets * sizeof *recurrence->offsets);
    int64_t ahead = MAX(native->start - now, 0);
    recurrence->kind = native->recurrence;
    recurrence->first = (struct occurrence){native->start, native->end};
    /* A booking that begins where it ends must still fit at the next poll. */
    if (native->recurrence == NATIVE__RECURRENCE__FLOATING)
        recurrence->first.end = MIN((native->end / FLOAT_STEP + 2) * FLOAT_STEP, TIME_MAX);
    /* Time limits are in minutes, and the poll has taken a moment. */
    recurrence->ahead = (ahead + MINUTE / 2) / MINUTE * MINUTE;
    recurrence->offset_count = native->n_offsets;
    for (size_t i = 0; i < native->n_offsets; i++) {
        recurrence->offsets[i].from = native->offsets[i]->from;
        recurrence->offsets[i].seconds = native->offsets[i]->seconds;
    }
    return recurrence;
}

int64_t recurrence_longest_job(const struct recurrence *recurrence)
{
    return recurrence->kind == NATIVE__RECURRENCE__FLOATING ? recurrence->ahead : -1;
}

/* The index of the first change of the clocks after the moment, which may be the count. */
static size_t next_change(const struct recurrence *recurrence, int64_t moment)
{
    size_t at = MIN(recurrence->offset_count, 1);
    while (at < recurrence->offset_count && recurrence->offsets[at].from <= moment)
        at++;
    return at;
}

static int64_t offset_at(const void *context, int64_t moment)
{
    const struct recurrence *recurrence = context;
    size_t next = next_change(recurrence, moment);
    return next ? recurrence->offsets[next - 1].seconds : 0;
}

static int64_t days_to_next(Native__Recurrence kind, int64_t shown_end)
{
    int64_t day = (shown_end / DAY + THURSDAY) % 7;
    if (kind == NATIVE__RECURRENCE__WEEKDAY)
        return day == FRIDAY ? 3 : day == SATURDAY ? 2 : 1;
    if (kind == NATIVE__RECURRENCE__WEEKEND)
        return day == SATURDAY ? 1 : SATURDAY - day;
    return kind == NATIVE__RECURRENCE__WEEKLY ? 7 : 1;
}

/* Of a time that the clocks show twice, Slurm may take either. This takes the wider window. */
static struct occurrence days_later(const struct recurrence *recurrence, struct occurrence last)
{
    struct zone zone = {offset_at, recurrence};
    int64_t starts[2], ends[2],
        shift = DAY * days_to_next(recurrence->kind, moment_shown(zone, last.end));
    moment_resolve(zone, moment_shown(zone, last.start) + shift, starts);
    int count = moment_resolve(zone, moment_shown(zone, last.end) + shift, ends);
    int64_t end = ends[count > 1];
    return (struct occurrence){starts[0],
                               end > starts[0] ? end : starts[0] + last.end - last.start};
}

static int64_t known_until(const struct recurrence *recurrence)
{
    return MIN(recurrence->first.start + RECURRENCE_KNOWN_SECONDS, TIME_MAX - WEEK);
}

bool recurrence_advance(const struct recurrence *recurrence, struct occurrence *occurrence)
{
    if (recurrence->kind == NATIVE__RECURRENCE__FLOATING || occurrence->end >= TIME_MAX)
        return false;
    *occurrence = recurrence->kind == NATIVE__RECURRENCE__HOURLY
                      ? (struct occurrence){occurrence->start + HOUR, occurrence->end + HOUR}
                      : days_later(recurrence, *occurrence);
    if (occurrence->end >= known_until(recurrence))
        occurrence->end = TIME_MAX;
    return occurrence->start < occurrence->end;
}

bool recurrence_find(const struct recurrence *recurrence, int64_t moment, struct occurrence *found)
{
    for (*found = recurrence->first; found->end <= moment;) {
        if (!recurrence_advance(recurrence, found))
            return false;
        /* Between two changes of the clocks every week is like the last. */
        size_t next = next_change(recurrence, found->start - DAY);
        int64_t until = MIN(moment, known_until(recurrence) - 1);
        if (next < recurrence->offset_count)
            until = MIN(until, recurrence->offsets[next].from - DAY);
        int64_t skipped = MAX(until - found->end, 0) / WEEK * WEEK;
        found->start += skipped;
        found->end += skipped;
    }
    return true;
}

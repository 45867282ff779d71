/* Points in time, as seconds since the epoch: reading what people type, and printing. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Seconds that a zone is ahead of UTC at a moment. */
typedef int64_t zone_offset_fn(const void *zone, int64_t moment);

struct zone {
    zone_offset_fn *offset;
    const void *context;
};

/* What a clock in the zone shows at that moment, as seconds since 1970. */
static inline int64_t moment_shown(struct zone zone, int64_t moment)
{
    return moment + zone.offset(zone.context, moment);
}

/* The zone of this process. */
struct zone moment_local_zone(void);

/* Finds the moments at which the zone's clocks show `shown` (its fields, counted as if in UTC).
 * Returns how many there are, the earliest first. For none, moments[0] is the reading with the
 * offset from before the clocks jumped. */
int moment_resolve(struct zone zone, int64_t shown, int64_t moments[2]);

/* The forms are in docs/reference.md. Without a zone of its own, the text is read in `zone`. */
bool moment_parse(const char *text, int64_t now, struct zone zone, int64_t *moment,
                  struct error *error);

/* 2027-03-01T08:00:00Z */
char *moment_iso(struct arena *arena, int64_t moment);

/* 2027-03-01 08:00, with seconds only if there are any. `shown` is counted as in moment_resolve. */
char *moment_short(struct arena *arena, int64_t shown);

/* "2027-03-01 08:00 to 12:00 UTC" */
char *moment_window(struct arena *arena, int64_t start, int64_t end);

struct zone moment_utc(void);

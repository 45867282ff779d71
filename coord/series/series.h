/* Recurrence rules (RFC 5545) and named time zones. Zones are read from disk.
 *
 * Occurrences keep their local time. One whose time the clocks skip starts that much later, and one
 * whose time comes twice takes the first (RFC 5545, 3.3.5). */
#pragma once

#include "base/moment.h"
#include "proto/pb.h"

/* The zone stays valid for the life of the process. */
bool series_find_zone(const char *name, struct zone *zone, struct error *error);

/* The name of this process's zone; "UTC" if it has none. */
char *series_local_zone(struct arena *arena);

/* Sets series->rule and series->endless from a rule, or from daily, weekdays or weekly. */
bool series_set_rule(struct arena *arena, Series *series, const char *text, struct error *error);

/* Fills in the starts from series->booked_until up to `until`. If there are more than `limit`,
 * lowers `until` to the first that was left out. */
bool series_expand(struct arena *arena, Expansion *expansion, struct error *error);

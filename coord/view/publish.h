/* Reservations for those who never run resv: a login banner, and a calendar. */
#pragma once

#include "base/quantity.h"
#include "view/records.h"

#define BANNER_AHEAD_DEFAULT (30 * DAY)

/* The first of the records that is maintenance in those partitions, is not over, and starts before
 * `before`. NULL if there is none. */
const Record *banner_find(struct records records, struct words partitions, int64_t now,
                          int64_t before);

/* One line about what banner_find found; "" for NULL. */
char *render_banner(struct arena *arena, const Record *record, struct words partitions,
                    int64_t now);

/* iCalendar (RFC 5545), with an event for each window. The status names the site, which keeps the
 * events apart from those of other sites. */
char *render_icalendar(struct arena *arena, struct records records, const Reply *status,
                       int64_t now);

/* The occurrences of a reservation that Slurm repeats or keeps moving. Pure.
 *
 * When an occurrence ends, Slurm moves its start and its end on by the controller's local time. So
 * a time that the clocks skip stays an hour later for good, and WEEKDAY and WEEKEND go by the day
 * on which it ends. */
#pragma once

#include "base/quantity.h"
#include "proto/pb.h"

/* The gaps close this long after the first occurrence, so that a search for room ends. */
#define RECURRENCE_KNOWN_SECONDS (5 * 366 * DAY)

struct occurrence {
    int64_t start, end;
};

struct recurrence;

/* NULL for a native that happens once. The caller frees the result with free(). */
struct recurrence *recurrence_create(const Native *native, int64_t now);

/* The first occurrence that ends after `moment`. False if there is none. */
bool recurrence_find(const struct recurrence *recurrence, int64_t moment, struct occurrence *found);

/* Moves on to the next. False if there is none. The last of a repeat lasts until TIME_MAX. */
bool recurrence_advance(const struct recurrence *recurrence, struct occurrence *occurrence);

/* A floating reservation has one occurrence, where it is just now. It stays the same time ahead, so
 * no longer job can ever start on its nodes. Returns that time; -1 if it does not float. */
int64_t recurrence_longest_job(const struct recurrence *recurrence);

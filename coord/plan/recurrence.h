/* Computes the occurrences of a foreign reservation that Slurm repeats or keeps moving. It has no
 * side effects.
 *
 * When an occurrence ends, Slurm advances its start and end in the controller's local time. So a
 * time that daylight saving skips stays an hour later for good, and WEEKDAY and WEEKEND go by the
 * day on which the occurrence ends. */
#pragma once

#include "base/quantity.h"
#include "proto/pb.h"

/* This long after the first occurrence, the reservation counts as continuous, so that a search for
 * free time ends. */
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

/* A floating reservation has one occurrence, at its present position. It always stays the same time
 * ahead, so a longer job can never start on its nodes. Returns that time, or -1 if it does not
 * float. */
int64_t recurrence_longest_job(const struct recurrence *recurrence);

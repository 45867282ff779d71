/* What was reserved in this partition, and what was used. A claim is charged in the same write that
 * drops it, so the figures outlast the history and follow every change. */
#pragma once

#include "runtime/context.h"

struct claim;

/* Charges the time from the claim's commit or start, whichever is later, up to now or its end.
 * `ended_at` is the end that the jury has seen come, or 0. It counts if this clock is behind. */
void usage_charge(struct core *core, const struct claim *claim, int64_t ended_at);

/* Charges the time for which one cloud node was up ahead of a reservation. */
void usage_charge_lead(struct core *core, const StoredLead *lead, uint32_t node);

/* Reports the days that begin in the period, including what is not charged yet. */
void usage_report(struct core *core, const Request *request, Reply *reply);

/* Whether the reservation has had nodes here, and has none now or later. */
bool usage_is_past(struct core *core, const char *id);

/* Adds the reservation's activity to a report of its present jobs. If it is past, adds the jobs
 * that have ended too. */
void usage_add_activity(struct core *core, const char *id, JobReport *report);

bool usage_load_occupancy(struct core *core, const char *name, Bytes value);
bool usage_load_run(struct core *core, const char *name, Bytes value);

/* What came of a request about one reservation, as JSON. The caller owns the results. */
#pragma once

#include "view/json.h"

struct request_outcome {
    enum outcome_kind {
        OUTCOME_SHOWN,
        OUTCOME_BOOKED,
        OUTCOME_MAINTENANCE_BOOKED, /* it lists what lies under it, even if nothing does */
        OUTCOME_CHANGED,
    } kind;
    const Reply *reply;
    JobPolicy job_policy; /* of a change */
    bool is_dry_run;
    const Reply *activity; /* from client_activity; may be NULL */
};

/* What becomes of the reply's jobs, except for those that say so themselves. */
const char *outcome_for_jobs(struct request_outcome outcome);

/* What becomes of a reservation under maintenance. */
const char *outcome_of_impact(const Impact *impact);

/* The reply's record, with the reservations and jobs that it affects. */
json_object *render_outcome(struct arena *arena, struct request_outcome outcome,
                            const Record *record, int64_t now);

/* The reservations and jobs that keep a request from being approved. */
json_object *render_in_the_way(struct arena *arena, const Reply *refusal);

/* The reply's failure, with its jobs and suggestions. */
json_object *render_failure(struct arena *arena, const Reply *reply);

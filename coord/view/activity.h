/* How busy a reservation is, from the reply to a question about its jobs. */
#pragma once

#include "view/json.h"

struct activity {
    Activity sum;  /* of the partitions that know; its source is NO_SOURCE if none does */
    bool is_whole; /* every partition has answered, and knows */
    /* Of maintenance, the jobs that still run on its nodes. It is known only if all partitions
     * know. */
    OtherJobs others;
    bool is_maintenance;
};

/* `reply` may be NULL. */
struct activity activity_add_up(struct arena *arena, const Reply *reply);

static inline bool activity_is_empty(struct activity activity)
{
    return activity.others.is_known && !activity.others.count;
}

/* Adds the field "activity", or for maintenance "empty" and "other_jobs", to a reservation's JSON,
 * unless nothing is known. */
void activity_put(struct arena *arena, json_object *reservation, struct activity activity);

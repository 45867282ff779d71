/* How busy a reservation is, from the reply to a question about its jobs. */
#pragma once

#include "view/json.h"

struct activity {
    Activity sum;  /* of the partitions that know; its source is NO_SOURCE if none does */
    bool is_whole; /* every partition has answered, and knows */
};

/* `reply` may be NULL. */
struct activity activity_add_up(const Reply *reply);

/* Adds the field "activity" to a reservation's JSON, unless nothing is known. */
void activity_put(struct arena *arena, json_object *reservation, struct activity activity);

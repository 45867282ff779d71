/* What has happened at the site, worked out from one reading of it to the next. */
#pragma once

#include "view/records.h"

/* What the last reading showed. */
struct event_tracker;

struct site_event {
    const Record *record;      /* NULL if it is about a peer */
    const HistoryEntry *entry; /* of its history, or made up for a change of state */
    bool is_new_state;
};

/* It lives as long as the arena's contents. */
struct event_tracker *event_tracker_create(struct arena *arena);

/* The events since the last call; none at the first. `records` must include those that are over.
 * Unless it `is_whole`, it needs only those that may have changed.
 * The result lives in the arena, and borrows from the arguments. */
struct site_event *event_tracker_update(struct event_tracker *tracker, struct arena *arena,
                                        const Reply *status, struct records records, bool is_whole,
                                        int64_t now, size_t *count);

/* The caller owns the result. */
json_object *render_event(struct arena *arena, struct site_event event);

/* Read-only queries on what the last poll found in the scheduler. */
#pragma once

#include "runtime/context.h"

/* The results of these three are borrowed until the next poll ends. */
const Inventory *inventory_foreign(struct core *core); /* others' reservations, and all jobs */
const Job *inventory_find_job(struct core *core, const char *job_id);
Job **inventory_jobs_of(struct core *core, const char *id, size_t *count);

struct slot_jobs {
    size_t count, waiting;
    uint32_t largest_waiting; /* in nodes, among those that the shard is large enough for */
};

struct slot_jobs inventory_slot_jobs(struct core *core, const char *id, uint32_t slot);

/* Returns the names or tags of the id's natives that ended while jobs were still queued in them. */
struct words inventory_stranded_in(struct core *core, const char *id);

/* Whether a reservation that is not ours has this name. */
bool inventory_is_name_taken(struct core *core, const char *name);

/* Whether a reservation that is not ours is named after this id. */
bool inventory_has_lookalike(struct core *core, const char *id);

/* Returns the id's natives at the last poll. If the id is unknown here, returns the foreign
 * reservations that are named after it. The result is borrowed, or NULL if there are none. */
const Inventory *inventory_natives_of(struct core *core, const char *id);

/* The hash changes whenever the nodes, their states or the queues do. */
uint64_t inventory_nodes_hash(const struct core *core);

/* These two are for the partition's own files. Find returns NULL if nothing is named after the
 * id. */
struct natives_by_id *inventory_find_by_id(struct core *core, const char *id);
bool inventory_is_ours(struct core *core, const struct natives_by_id *named);

/* Applies a client's alter or delete to a record. Results live in the step's arena. */
#pragma once

#include "placement/plans.h"

/* Returns a refusal if the record cannot take the alter in its phase, or has changed since the
 * alter was made, and else NULL. `alter` is NULL for a delete. */
Reply *amend_refuse_outdated(struct core *core, const Alter *alter, const Record *current);

/* Returns the new record, still with the old shards. Returns NULL and sets *refusal if the request
 * is refused, and NULL alone if there is nothing to do. */
Record *amend_draft(struct core *core, const Request *request, const Record *current,
                    Reply **refusal);

/* Adds a plan for each slot whose nodes, window or users differ from the current record's. */
void amend_add_plans(struct booking *booking, const Request *request, const Record *current);

/* Adds history and events. `jobs` says what becomes of jobs, or is "". */
void amend_complete(struct core *core, const Request *request, const Record *current, Record *draft,
                    const char *jobs);

/* NULL unless the record has grown beyond what peers store. */
Reply *amend_refuse_size(struct core *core, const Record *draft);

/* Names what the change would add that the last release misreads; NULL if there is nothing. */
const char *amend_new_extensions(const Alter *alter, const Record *current);

/* What a client's alter or delete makes of a record. Results live in the step's arena. */
#pragma once

#include "core/booking.h"

/* The new content, still with the old shards. NULL with a refusal, or without one if there is
 * nothing left to do. */
Record *amend_draft(struct core *core, const Request *request, const Record *current,
                    Reply **refusal);

/* Opens the slots whose nodes, window or users differ from the current record's. */
void amend_open_slots(struct booking *booking, const Request *request, const Record *current);

/* Those of the surveyed jobs whose shard goes away: in the draft, or in `placed` if there is one.
 */
Reply *amend_affected_jobs(struct core *core, const Reply *surveyed, const Record *draft,
                           const struct booking *placed);

/* NULL if there are no such jobs, or the request says what becomes of them. */
Reply *amend_refuse_for_jobs(struct core *core, const Request *request, const char *id,
                             const Reply *affected);

/* Adds history and events. */
void amend_complete(struct core *core, const Request *request, const Record *current,
                    Record *draft);

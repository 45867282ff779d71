/* What a client's alter or delete makes of a record. Results live in the step's arena. */
#pragma once

#include "placement/plans.h"

#define AMEND_OUTDATED "changed_meanwhile"

/* NULL unless the record is closed, or is no longer the one that the alter was made for. `alter` is
 * NULL for a delete. */
Reply *amend_refuse_outdated(struct core *core, const Alter *alter, const Record *current);

/* The new content, still with the old shards. NULL with a refusal, or without one if there is
 * nothing left to do. */
Record *amend_draft(struct core *core, const Request *request, const Record *current,
                    Reply **refusal);

/* Opens the slots whose nodes, window or users differ from the current record's. */
void amend_open_slots(struct booking *booking, const Request *request, const Record *current);

/* Adds history and events. `jobs` says what becomes of jobs, or is "". */
void amend_complete(struct core *core, const Request *request, const Record *current, Record *draft,
                    const char *jobs);

/* NULL unless the record has grown beyond what peers store. */
Reply *amend_refuse_size(struct core *core, const Record *draft);

/* Requests whose shape depends on what the partitions say: a job's nodes, rolling maintenance, and
 * hosts named without their partition. */
#pragma once

#include "placement/plans.h"

/* After placement. True if the draft has changed and must be placed again; or sets *refusal. */
bool resolve_request_from_offers(struct booking *booking, Reply **refusal);

/* Writes down where named hosts were found, so that later changes ask only those partitions. */
void resolve_request_after_holds(struct booking *booking);

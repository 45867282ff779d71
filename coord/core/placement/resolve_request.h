/* Completes the requests that depend on what the partitions answer: a job's nodes, rolling
 * maintenance, and hosts named without their partition. */
#pragma once

#include "placement/plans.h"

/* Call this after placement. Returns true if the draft has changed and must be placed again. May
 * set *refusal instead. */
bool resolve_request_from_offers(struct booking *booking, Reply **refusal);

/* Writes down where named hosts were found, so that later changes ask only those partitions. */
void resolve_request_after_holds(struct booking *booking);

/* Reconciles cloud nodes: what is wanted, what the provider has, and what the scheduler sees.
 * DESIGN.md, "The cloud is reconciled". */
#pragma once

#include "plan/calendar.h"
#include "runtime/context.h"

/* Applies the pools of core->config->policy. */
void cloud_configure(struct core *core);
void cloud_destroy(struct core *core);

/* For the node controller. */
void cloud_review(struct core *core);
void cloud_on_change(struct core *core);
void cloud_on_op_done(struct core *core, const NodeOp *op);

void cloud_on_answer(struct core *core, const CloudAnswer *answer);

/* Handles a client's `power` request. The reply lives in the step's arena. */
Reply *cloud_on_power(struct core *core, const Request *request);

/* Whether the node is in a pool and has no instance that has booted. */
bool cloud_is_off(struct core *core, uint32_t node);

/* Returns those of the nodes that are in a pool and not up for a reservation with that start, in
 * the step's arena. With NEVER, returns all that are in a pool. */
nodeset *cloud_not_ready(struct core *core, const nodeset *nodes, int64_t start);

/* Charges the time that has passed so far for nodes that are up ahead of reservations. */
void cloud_charge_lead(struct core *core);

/* Fills in what the shard can expect of the claim's cloud nodes. Returns why they are not all up,
 * if it has begun, in the step's arena. */
struct words cloud_describe_shard(struct core *core, const struct occupant *claim, Shard *shard);

/* Begins the check, if it is a new one. */
void cloud_report(struct core *core, const CloudCheck *check, Reply *reply);

bool cloud_load_node(struct core *core, const char *name, Bytes value);
bool cloud_load_boots(struct core *core, const char *name, Bytes value);
bool cloud_load_capacity(struct core *core, const char *name, Bytes value);

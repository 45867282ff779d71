/* Maintenance that follows the work: its requests, the actions of rolling updates, and what must
 * hold of them. */
#pragma once

#include "sim/world.h"

/* What has been done to one node in its present turn. */
struct updated_node {
    uint64_t update;      /* a hash of the id of the update that has drained it; 0 if none has */
    uint64_t acting_life; /* of the host, when its core last started an action */
    int64_t acts_until;   /* an action goes on after its core has crashed */
    bool is_acting, has_acted, has_failed;
    bool is_checked; /* a check has passed since the action */
    bool is_late;    /* a core that has crashed since asked for the drain */
};

void updates_add_action(struct arena *arena, Policy *policy);

/* May turn a request for maintenance into one for a rolling update, or give it --earliest, --queue
 * or --until-released. */
void updates_draw(struct world *world, Create *create);

/* May have an alter release nodes of a rolling update, or resume it. */
void updates_draw_change(struct world *world, Alter *alter, const Record *record);

void updates_run_action(struct host *host, const Probe *probe);

/* Call it before the scheduler carries out the operation on that node. `id` is that of the update,
 * and `life` is the host's when it was asked. */
void updates_on_node_op(struct host *host, int index, NodeOp__Action action, const char *id,
                        uint64_t life);

/* What is wrong with a chosen record, or NULL. `before` may be NULL. */
const char *updates_record_problem(struct world *world, const Record *before, const Record *record);

/* Once the faults have stopped: what should have happened by now, or NULL. */
const char *updates_progress_problem(struct world *world, const Record *newest);
const char *updates_drain_problem(const struct host *host);

/* An operator puts the nodes that have failed back into service. */
void updates_resume_failed_nodes(struct world *world);

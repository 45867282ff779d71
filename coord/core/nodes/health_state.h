/* The state of the health checks, shared by their own files. health_state.c stores it, health.c
 * runs the probes, and health_drains.c drains and resumes nodes. health_state_check and
 * health_state_node create what they do not find. */
#pragma once

#include <uthash.h>

#include "plan/calendar.h"
#include "runtime/barrier.h"
#include "runtime/context.h"

/* One check on one node. */
struct node_check {
    UT_hash_handle hh;
    struct check_state *check;
    struct timer timer;
    struct link waiting; /* while too many probes are running */
    uint32_t number;

    /* Stored: see StoredHealth. The strings are NULL or on the heap. */
    char *check_failure, *script_failure, *reservation, *user;
    bool prepared, drains;

    bool covered; /* the node is present, and the check applies to it */
    bool probing;
    bool passed; /* since the last restart */
    int64_t check_at, retry_at;
    int64_t began_at, passed_at;  /* when the last check began, and the last that passed */
    bool is_awaited;              /* by a rolling update */
    const struct occupant *claim; /* the claim on the node; valid only during a review */
    char *due;                    /* the tag of the slot that has the node now, or NULL */
    char *due_user;
    char name[];
};

struct check_state {
    struct check_state *next;
    char *name;
    const HealthCheck *config; /* NULL if it is no longer configured */
    struct node_check *nodes;
    uint32_t drained;
    bool capped;
};

struct health {
    struct check_state *checks;
    struct link waiting;
    uint32_t probes_out;
    uint64_t groups_hash; /* inventory_nodes_hash when the coverage was last updated */
    bool marks_changed;
};

#define EACH_CHECK(check, core) \
    for (struct check_state *check = (core)->nodes->health ? (core)->nodes->health->checks : NULL; \
         check; check = check->next)
#define EACH_NODE_CHECK(node_check, check) \
    for (struct node_check *node_check = (check)->nodes; node_check; \
         node_check = node_check->hh.next)

struct check_state *health_state_check(struct core *core, const char *name);

/* Returns NULL if the check has no such node. */
struct node_check *health_state_find(const struct check_state *check, const char *node);

struct node_check *health_state_node(struct check_state *check, const char *node);

void health_state_save(struct core *core, const struct node_check *node_check,
                       enum urgency urgency);

/* Returns why the node fails, or NULL if it does not. */
const char *health_state_failure(const struct node_check *node_check);

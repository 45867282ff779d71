/* From what someone asks for to a Create. Results live in the arena and borrow from the order. NULL
 * comes with the reason in `failure`. */
#pragma once

#include "client/client.h"
#include "patch/changes.h"

#define REMIND_DEFAULT (15 * INT64_C(60))

/* A new reservation. */
struct order {
    /* Changes to an empty one. With no start it starts now. A job's nodes need no end. */
    Patch *patch;
    bool is_maintenance;
    uint32_t rolling;   /* nodes in each batch of maintenance; 0 for all at once */
    bool when_idle;     /* these three are as in Spec */
    const char *action; /* NULL for none */
    uint32_t max_failed;
    bool has_exact_name;               /* as in Spec */
    bool is_request;                   /* as in Create */
    const char *for_user;              /* NULL for the caller */
    bool is_search;                    /* as in Create */
    bool over_jobs, over_reservations; /* as in Spec */
    Eviction eviction;
    bool replaces_busy;   /* as in Spec */
    int64_t floats_ahead; /* it then lasts until it is released */
};

/* What it asks for, but for its windows. */
Spec *order_to_spec(struct arena *arena, const struct order *order, Failure *failure);

Create *order_to_create(const struct client *client, struct arena *arena, const struct order *order,
                        int64_t now, Failure *failure);

/* Both steps: order_to_create, and client_create. */
Reply *client_book(const struct client *client, struct arena *arena, const struct order *order,
                   int64_t now, bool is_dry_run);

struct availability_report {
    Reply *reply; /* the last; its failure says why there is no slot */
    Slot **slots;
    size_t count;
};

/* How many nodes can be had for the patch's duration, and when, from its start on. Each slot is the
 * first with more nodes than the one before; there is only one if the patch says how many. They
 * come from dry runs, so they are what a create would get. */
struct availability_report client_availability(const struct client *client, struct arena *arena,
                                               const Patch *patch, int64_t now);

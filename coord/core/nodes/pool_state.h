/* The state of the pools, shared by the cloud's own files. cloud.c reviews the pools, pool_state.c
 * stores them, instance.c decides for one node, and provision.c lists and destroys instances. */
#pragma once

#include <uthash.h>

#include "plan/calendar.h"
#include "runtime/barrier.h"

#define BOOTS_KEPT 20
#define CALLS_KEPT 3

/* A node of a pool's configured table, or any other name that one of the pool's instances has. */
struct cloud_node {
    UT_hash_handle hh;
    struct pool_state *pool;
    const char *name;
    uint32_t number;
    bool in_table;

    /* Stored: see StoredInstance. The strings are NULL or on the heap. */
    StoredInstance__Stage stage;
    bool asked, booted;
    char *token, *batch, *capacity, *id, *address;
    uint32_t choice;
    int64_t launched_ms;
    StoredLead lead; /* its `id` is NULL unless the node is up ahead of a reservation */

    /* As of the present review. */
    const char *reservation;      /* the id that wants the node, or NULL */
    const struct occupant *claim; /* that reservation's; valid only during the review */
    const char *wanted;           /* why the node is wanted, or NULL */

    /* As of the last listing. */
    bool listed, is_pending, has_surplus, is_unnamed;
    char *type;        /* its instance's; NULL if the cloud does not say */
    char *end_reason;  /* the cloud's, if its instance has ended; else NULL */
    int64_t listed_at; /* or when the provider confirmed the start */

    char *ended_id; /* the last instance destroyed, which a stale listing may still show */
    int64_t ended_at, named_at;
    bool calling;
    bool may_have_started; /* a call with this token may have started an instance */
    bool is_spent;         /* and that call must not be made again */
    int64_t called_at;     /* when the last call ended, or began while it runs */
    uint32_t launched_in_round;
    int64_t settles_at;         /* a listing that begins before this may lack what a call did */
    int64_t last_alive_at;      /* when it was last seen to work, or was launched */
    int64_t unwanted_at;        /* 0 while it is wanted */
    uint64_t launch_poll;       /* the first poll of the scheduler that began after the launch */
    const char *replace_reason; /* why it is to be replaced; NULL if it is not */
    bool powered_up, address_told, failed, is_logged_as_observed;
    bool is_late; /* it is not up, though its reservation has begun */
};

struct cloud_nodes {
    struct cloud_node **items;
    size_t count;
};

struct capacity {
    /* Stored: see StoredCapacity. Without `may_exist`, an id is that of the site's. */
    bool may_exist, is_active;
    char *id, *token;
    uint32_t count;
    int64_t end;

    uint32_t wanted; /* the nodes that are booked to start by `horizon` */
    int64_t wanted_until, horizon;
    int64_t counted_at; /* when those were worked out; 0 for never */
    uint64_t bookings_hash;
    bool is_stale, was_short, is_logged_as_observed;
    nodeset *inside,
        *outside;          /* nodes with an instance in it, and booked ones with another; or NULL */
    int64_t lacking_since; /* it has had fewer places than are wanted; else 0 */

    bool is_listed, is_calling;
    bool is_accepted, may_pass; /* the last call has succeeded; it may do so next time */
    bool is_answered;           /* the last call said how it is, which counts until `settles_at` */
    int64_t called_at, settles_at, call_at;
    int64_t avoided_until;    /* a launch into it has failed */
    char *surplus, *released; /* ids, or NULL */
    struct error list_error, call_error, stall_error;
    struct error shortfall; /* why a booking has no places in the site's */
};

enum shortage {
    SHORTAGE_NONE,
    SHORTAGE_HALTED,
    SHORTAGE_LISTING,
    SHORTAGE_BOOTS,
    SHORTAGE_CAPACITY,
    SHORTAGE_CALLS,
};

/* The last `resv cloud --check`. */
struct pool_check {
    uint64_t number;
    bool is_running;
    Bytes answer; /* a CloudAnswer, on the heap */
};

/* A pool at run time. It outlives its configuration, since instances may. */
struct pool_state {
    struct pool_state *next;
    char *name;
    const Pool *config; /* NULL if it is no longer configured */
    struct cloud_node *nodes;

    nodeset *table; /* the configured nodes; NULL until they have numbers */
    uint32_t size;

    bool listing, stopping, naming;
    uint32_t starting, batch_max;
    uint32_t waiting; /* wanted nodes with no instance, at the last review */
    /* When the running listing, and the last good one, began. */
    int64_t listing_since, listed_as_of;
    int64_t list_at, call_at, name_at, backoff_ms;
    int64_t calls_full_at, launches_full_at; /* the cloud's buckets of tokens */
    int64_t call_ms[CALLS_KEPT];             /* how long the last launches took, the newest first */
    struct arena *arena;                     /* holds `surplus` */
    Instance **surplus;                      /* the extra instances of nodes that have several */
    size_t surplus_count;
    struct capacity capacity;
    struct pool_check check;

    struct error list_error, call_error, name_error, boot_error, warning;
    struct error refusal; /* of the last instance type that was paused */
    bool is_list_refused, is_launch_refused;
    int64_t list_failed_at, calls_failed_at; /* since when all have; else 0 */
    int64_t call_error_at, boot_error_at;
    uint64_t late_cause; /* a hash of what late shards were last told */
    int64_t paused_until[POOL_CHOICES_MAX], boots_paused_until;
    uint32_t failed_boots, failed_rounds; /* in a row */
    uint32_t round;
    enum shortage shortage_kind;
    struct error shortage_reason;
    struct occupant shortage; /* in the calendar while it has nodes */

    uint32_t boot_ms[BOOTS_KEPT];
    size_t boot_count;
};

struct cloud {
    struct pool_state *pools;
    bool hosts_written; /* the hosts file is up to date */
    bool kept_up;       /* this review resets the scheduler's idle timers */
    int64_t keep_up_at;
};

/* NULL if there is none. */
struct pool_state *pool_state_find(struct core *core, const char *name);
struct cloud_node *pool_state_find_node(const struct pool_state *pool, const char *name);

/* NULL unless a configured pool has it. */
struct cloud_node *pool_state_find_in_table(struct core *core, const char *name);

/* Creates it if need be. */
struct cloud_node *pool_state_node(struct core *core, struct pool_state *pool, const char *name);

/* These write to the store. */
void pool_state_save_node(struct core *core, const struct cloud_node *node, enum urgency urgency);
void pool_state_save_capacity(struct core *core, const struct pool_state *pool,
                              enum urgency urgency);
void pool_state_save_boots(struct core *core, const struct pool_state *pool);

void pool_state_add_boot(struct pool_state *pool, int64_t boot_ms);

/* Copies the instance's id and address, and why it has ended. Returns whether the first two are
 * new. */
bool pool_state_note_instance(struct core *core, struct cloud_node *node, const Instance *instance);

/* Notes that the node has no instance any more. */
void pool_state_clear_node(struct core *core, struct cloud_node *node);

/* For a call that must be safe to repeat. It lives in the step's arena. */
char *pool_state_new_token(struct core *core);

/* The call leaves once the step's writes are synced. */
void pool_state_call(struct core *core, const struct pool_state *pool, CloudCall *request,
                     CloudCall__Action action);

/* What a review of a pool's nodes has found to do. */
struct pool_needs {
    struct cloud_nodes starts;
    CloudCall *stops;
};

/* In instance.c. Does what the node needs next, or adds it to `needs`. */
void instance_review(struct core *core, struct cloud_node *node, bool has_job,
                     struct pool_needs *needs);

/* Whether it can run a job. */
bool instance_is_up(struct core *core, const struct cloud_node *node);

/* In provision.c. These do nothing while the pool is backing off, or such a call is running. */
void provision_list(struct core *core, struct pool_state *pool);
void provision_stop(struct core *core, struct pool_state *pool, CloudCall *stops);
void provision_name(struct core *core, struct pool_state *pool);
void provision_check(struct core *core, struct pool_state *pool, uint64_t number);

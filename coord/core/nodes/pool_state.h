/* The state of the pools, shared by the cloud's own files. cloud.c reviews the pools, pool_state.c
 * stores them, instance.c decides for one node, and provision.c calls the provider. */
#pragma once

#include <uthash.h>

#include "plan/calendar.h"
#include "runtime/barrier.h"

#define BOOTS_KEPT 20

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
    char *token, *id, *address;
    uint32_t choice;
    int64_t launched_ms;
    StoredLead lead; /* its `id` is NULL unless the node is up ahead of a reservation */

    /* As of the present review. */
    const char *reservation;      /* the id that wants the node, or NULL */
    const struct occupant *claim; /* that reservation's; valid only during the review */
    const char *wanted;           /* why the node is wanted, or NULL */

    /* As of the last listing. */
    bool listed, is_pending, has_surplus;
    int64_t listed_at; /* or when the provider confirmed the start */

    char *ended_id; /* the last instance destroyed, which a stale listing may still show */
    int64_t ended_at;
    bool calling;
    bool may_have_started;      /* a call with this token may have started an instance */
    int64_t called_at;          /* when the last call ended */
    int64_t settles_at;         /* a listing that begins before this may lack what a call did */
    int64_t last_alive_at;      /* when it was last seen to work, or was launched */
    int64_t unwanted_at;        /* 0 while it is wanted */
    uint64_t launch_poll;       /* the first poll of the scheduler that began after the launch */
    const char *replace_reason; /* why it is to be replaced; NULL if it is not */
    bool powered_up, address_told, failed, is_logged_as_observed;
};

/* A pool at run time. It outlives its configuration, since instances may. */
struct pool_state {
    struct pool_state *next;
    char *name;
    const Pool *config; /* NULL if it is no longer configured */
    struct cloud_node *nodes;

    bool listing, stopping;
    uint32_t starting;
    /* When the running listing, and the last good one, began. */
    int64_t listing_since, listed_as_of;
    int64_t list_at, call_at, backoff_ms;
    struct arena *arena; /* holds `surplus` */
    Instance **surplus;  /* the extra instances of nodes that have several */
    size_t surplus_count;
    struct error list_error, call_error;

    int64_t paused_until[POOL_CHOICES_MAX];
    uint32_t failed_boots;        /* in a row */
    struct error shortage_reason; /* "" unless no instance can be started */
    struct occupant shortage;     /* in the calendar while it has nodes */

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

/* These two write to the store. */
void pool_state_save_node(struct core *core, const struct cloud_node *node, enum urgency urgency);
void pool_state_note_boot(struct core *core, struct pool_state *pool, int64_t boot_ms);

/* Copies the instance's id and address. Returns whether either is new. */
bool pool_state_note_instance(struct core *core, struct cloud_node *node, const Instance *instance);

/* Notes that the node has no instance any more. */
void pool_state_clear_node(struct core *core, struct cloud_node *node);

/* In instance.c. Does what the node needs next. Adds its instance to `stops` if that is to be
 * destroyed. */
void instance_review(struct core *core, struct cloud_node *node, bool has_job, CloudCall *stops);

/* In provision.c. These do nothing while the pool is backing off, or has too many calls running. */
void provision_list(struct core *core, struct pool_state *pool);
void provision_start(struct core *core, struct cloud_node *node);
void provision_stop(struct core *core, struct pool_state *pool, CloudCall *stops);

/* Whether some instance type is worth trying. */
bool provision_has_choice(const struct core *core, const struct pool_state *pool);

/* The state of the pools, for the cloud's own files: cloud.c goes through them, pool_state.c keeps
 * and stores them, instance.c decides for one node, and provision.c calls the provider. */
#pragma once

#include <uthash.h>

#include "plan/calendar.h"
#include "runtime/barrier.h"

#define BOOTS_KEPT 20

/* One name in a pool's table, or one that an instance of the pool has. */
struct cloud_node {
    UT_hash_handle hh;
    struct pool_state *state;
    const char *name;
    uint32_t number;
    bool in_table;

    /* Stored: see StoredInstance. The strings are NULL or on the heap. */
    StoredInstance__Stage stage;
    bool asked, booted;
    char *token, *id, *address;
    uint32_t choice;
    int64_t launched_ms;

    /* As of the present review. */
    const char *reservation; /* that wants it; NULL if none */
    const char *wanted;      /* why; NULL if it is not */

    /* As of the last listing. */
    bool listed, pending, has_surplus;
    int64_t listed_at; /* or when the provider said that it had started it */

    char *ended_id; /* its last instance that was destroyed, which a stale listing may still have */
    int64_t ended_at;
    bool calling;
    bool in_doubt;              /* a call with this token may have started an instance */
    int64_t called_at;          /* when the last call ended */
    int64_t settles_at;         /* a listing that begins before this may lack what a call did */
    int64_t well_at;            /* when it was last seen to work, or was launched */
    int64_t unwanted_at;        /* 0 while it is wanted */
    uint64_t launch_poll;       /* the first look at the scheduler that began after the launch */
    const char *replace_reason; /* why it is to be replaced; NULL if it is not */
    bool powered_up, address_told, failed, would_logged;
};

/* A pool at run time. It outlives its configuration, since instances may. */
struct pool_state {
    struct pool_state *next;
    char *name;
    const Pool *pool; /* NULL if it is no longer configured */
    struct cloud_node *nodes;

    bool listing, stopping;
    uint32_t starting;
    int64_t listing_since, listed_as_of; /* when the present listing began, and the last good one */
    int64_t list_at, call_at, backoff_ms;
    struct arena *arena; /* of the surplus */
    Instance **surplus;  /* second instances of a node, as last listed */
    size_t surplus_count;
    struct error list_error, call_error;

    int64_t paused_until[POOL_CHOICES_MAX];
    uint32_t failed_boots;    /* in a row */
    struct error why_short;   /* "" unless instances cannot be had */
    struct occupant shortage; /* in the calendar while it has nodes */

    uint32_t boot_ms[BOOTS_KEPT];
    size_t boot_count;
};

struct cloud {
    struct pool_state *states;
    bool hosts_written; /* as they are now */
    bool kept_up;       /* in this review */
    int64_t keep_up_at;
};

/* NULL if there is none. */
struct pool_state *pool_state_find(struct core *core, const char *name);
struct cloud_node *pool_state_find_node(const struct pool_state *state, const char *name);

/* NULL unless a configured pool has it. */
struct cloud_node *pool_state_find_in_table(struct core *core, const char *name);

/* Creates it if need be. */
struct cloud_node *pool_state_node(struct core *core, struct pool_state *state, const char *name);

/* These store it. */
void pool_state_save_node(struct core *core, const struct cloud_node *node, enum urgency urgency);
void pool_state_note_boot(struct core *core, struct pool_state *state, int64_t boot_ms);

/* Takes the instance's id and address. Returns whether they are news. */
bool pool_state_note_instance(struct core *core, struct cloud_node *node, const Instance *instance);

/* It has no instance any more. */
void pool_state_clear_node(struct core *core, struct cloud_node *node);

/* instance.c. Takes the node's next step, if any. Adds it to `stops` if that is to be destroyed. */
void instance_review(struct core *core, struct cloud_node *node, bool has_job, CloudCall *stops);

/* provision.c. These do nothing while the pool is backed off or has too many calls out. */
void provision_list(struct core *core, struct pool_state *state);
void provision_start(struct core *core, struct cloud_node *node);
void provision_stop(struct core *core, struct pool_state *state, CloudCall *stops);

/* Whether some instance type is worth trying. */
bool provision_has_choice(const struct core *core, const struct pool_state *state);

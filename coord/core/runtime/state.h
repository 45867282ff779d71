/* The runtime's state, for its own files. */
#pragma once

#include <uthash.h>

#include "runtime/hooks.h"

#define NEIGHBOURS 6
#define BRANCHES_KEPT 32

struct progress {
    uint64_t branch, writes;
};

static inline struct progress progress_of(const Identity *identity)
{
    return (struct progress){MAX(identity->run, identity->branch), identity->writes};
}

static inline Progress *progress_message(struct arena *arena, struct progress progress)
{
    Progress *message = PB_NEW(arena, progress);
    message->branch = progress.branch;
    message->writes = progress.writes;
    return message;
}

/* All clocks are kept as offsets from the monotonic one. */
struct clock_reading {
    int64_t offset_ms;
    int64_t taken_at; /* 0 if it never was */
    bool is_set;      /* earlier releases answer without it */
};

struct timekeeper {
    enum {
        TIME_UNSET,
        TIME_GUESSED, /* the store has none, and the peers have yet to answer */
        TIME_BEHIND,  /* the last that was known, as before a reboot of unknown length */
        TIME_KEPT,
    } basis;
    int64_t offset_ms, host_offset_ms;
    bool is_doubted;  /* the host's clock differs from the time, and the log has said so */
    bool is_disputed; /* some clock differs */
    int direction;    /* in which most clocks lie from the time; 0 if they do not */
    int64_t target_offset_ms, due_at, direction_since;
    int64_t jumped_at, jumped_by_ms;
    int64_t contradicted_at;
    struct timer timer, save_timer;
};

/* The wait for the other peers at the start of a run. */
struct greeting {
    int64_t began_at;
    size_t awaited;
    bool was_answered;
    struct timer timer; /* set while the wait lasts */
};

struct own_progress {
    struct progress ends[BRANCHES_KEPT]; /* of earlier branches, the oldest first */
    size_t count;
    struct progress begun, synced; /* of the last write */
    struct timer save_timer;
};

struct inbox {
    struct link queue;
    struct queued_message *by_content;
    size_t bytes;
};

/* Operators' changes wait apart, so that users cannot keep an operator from a cure. */
enum {
    LANE_READS,
    LANE_CHANGES,
    LANE_OPERATORS,
    LANE_COUNT
};

struct lane {
    struct link waiting;
    size_t weight; /* of its requests under way */
};

struct intake {
    struct lane lanes[LANE_COUNT];
    struct heavy_request *patches; /* those under way, by target */
    struct heavy_request *under_way;
    struct timer timer;
};

struct peer_state {
    struct peer peer;
    UT_hash_handle hh;
    uint64_t former_incarnation;
    uint32_t missed;      /* how often its timer has fired since it was last heard */
    uint32_t extra_pings; /* that it may miss, since it was lately taken for dead and was not */
    int64_t returned_at;
    bool incompatible, expected, greeted;
    bool is_awaited; /* it has yet to answer the greeting of this run */
    struct link unsaved;
    struct timer timer;
    struct clock_reading reading;
    struct progress seen;  /* of its store */
    struct progress asked; /* what it has seen of this store; run 0 if that is not known */
    struct link owned;     /* entries of the open records that it owns */
    size_t envelope;       /* 1 + the index of its envelope among this step's effects */
};

/* Whether this is the first run of the peer's first store, as far as it knows. */
static inline bool identity_is_first(const Identity *identity)
{
    return identity->run == identity->incarnation && !identity->replaces_lost;
}

static inline struct peer_state *peer_state_of(const struct peer *peer)
{
    return (struct peer_state *)peer;
}

struct entry_state {
    struct entry entry;
    UT_hash_handle hh;
    uint64_t position; /* in the order of arrival, for paging */
    int64_t priority;  /* of its background reviews */
    struct heap_node timer, alarm, background;
    struct link unsaved, to_review, of_owner;
    char id[];
};

static inline struct entry_state *entry_state_of(const struct entry *entry)
{
    return (struct entry_state *)entry;
}

struct tombstone_page {
    UT_hash_handle hh;
    struct link unsaved;
    uint8_t bits[256];
    char name[]; /* ISSUER/PAGE */
};

/* Batches of writes are numbered from 1. */
struct barrier {
    uint64_t begun, synced;
    uint64_t needed;    /* the last batch that effects must wait for */
    uint64_t announces; /* the batch that has this run in it */
    int64_t flush_at, begun_at;
    struct error error;
};

struct outbox {
    struct link waiting,
        waiting_for_lazy; /* effects that wait for urgent writes, and for all writes */
    struct effects ready;
    uint64_t messages;
    Message **loopback; /* from this peer to itself, within the step */
    size_t loopback_count;
};

/* What has changed since the last batch. */
struct unsaved {
    struct link entries, tombstone_pages, peers;
    struct arena *arena;
    Batch *batch; /* other items, or NULL */
};

struct reviews {
    struct link soon;
    struct heap timers, alarms, background;
    uint32_t background_count;
};

struct runtime {
    const struct runtime_hooks *hooks;
    struct clock clock;
    struct timekeeper timekeeper;
    struct shell_figures figures;
    size_t taken_before_step;
    uint64_t spent_step;
    bool is_hurried; /* as in the event of this step */
    uint64_t hurried_steps;
    uint64_t random, last_ticket;
    uint64_t paths[PATH_COUNT];

    struct arena *config_arena;
    struct core_config config;
    Identity identity;
    uint64_t next_id, next_drawn_id;
    int64_t awaits_claims_since, awaits_claims_until;
    struct own_progress progress;

    struct peer_state *peers, *neighbours[NEIGHBOURS];
    size_t neighbour_count;
    uint64_t peers_lost;
    struct greeting greeting;
    struct entry_state *entries;
    uint64_t last_position;
    struct tombstone_page *tombstone_pages;

    struct heap timers;
    struct link tasks;
    struct fanout *fanouts;
    struct shell_call *shell_calls;
    struct reviews reviews;
    struct barrier barrier;
    struct inbox inbox;
    struct intake intake;
    struct outbox outbox;
    struct unsaved unsaved;
};

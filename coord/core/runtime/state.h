/* The runtime's state, for its own files. */
#pragma once

#include <uthash.h>

#include "runtime/hooks.h"

struct peer_state {
    struct peer peer;
    UT_hash_handle hh;
    uint64_t former_incarnation;
    uint32_t missed; /* how often its timer has fired since it was last heard */
    bool incompatible, expected, greeted, unsaved;
    struct timer timer;
    struct link owned; /* entries of the open records that it owns */
    size_t envelope;   /* 1 + the index of its envelope among this step's effects */
};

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
    uint64_t needed; /* the last batch that effects must wait for */
    int64_t flush_at;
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
    struct link entries, tombstone_pages;
    struct arena *arena;
    Batch *batch; /* other items, or NULL */
    bool identity, peers;
};

struct reviews {
    struct link soon;
    struct heap timers, alarms, background;
    uint32_t background_count;
};

struct runtime {
    const struct runtime_hooks *hooks;
    struct clock clock;
    uint64_t random, last_ticket;
    uint64_t paths[PATH_COUNT];

    struct arena *config_arena;
    struct core_config config;
    Identity identity;
    uint64_t next_id;
    int64_t awaits_claims_until;

    struct peer_state *peers;
    struct entry_state *entries;
    uint64_t last_position;
    struct tombstone_page *tombstone_pages;

    struct heap timers;
    struct link tasks;
    struct fanout *fanouts;
    struct shell_call *shell_calls;
    struct reviews reviews;
    struct barrier barrier;
    struct outbox outbox;
    struct unsaved unsaved;
};

/* The core's state, for its own files. Each part is written only by the file that it names. */
#pragma once

#include <uthash.h>

#include "base/error.h"
#include "base/heap.h"
#include "base/id.h"
#include "base/list.h"
#include "core/core.h"
#include "plan/calendar.h"
#include "plan/machine.h"
#include "plan/record.h"
#include "proto/stamp.h"

/* How soon an unanswered question is put again. */
#define RESEND_MS 200

struct timer {
    struct heap_node node;
    void (*fire)(struct core *core, struct timer *timer);
};

/* peers.c. This peer is one of them, and none is ever freed. */
struct peer {
    UT_hash_handle hh;
    char name[PEER_NAME_MAX + 1];
    uint64_t incarnation; /* the highest heard of; 0 if none */
    uint64_t former_incarnation;
    uint64_t run;
    uint32_t protocol;
    uint32_t missed; /* turns of its timer since it was last heard */
    bool retired, neighbour, has_hooks, incompatible;
    bool down, expected, greeted, unsaved;
    bool waits_for_nodes;
    int64_t lost_at;
    struct timer timer;
    struct link owned; /* entries of the open records that it owns */
    size_t post;       /* outbox.c: 1 + the index of its envelope among this step's effects */
};

/* A record as it was received. */
struct copy {
    struct stamp stamp;
    Bytes bytes;
};

/* claims.c. Its identity is (reservation, stamp, slot). */
struct claim {
    struct occupant occupant;
    struct claim *next; /* of its entry: committed or not, by stamp */
    struct entry *entry;
    struct stamp stamp;
    uint64_t incarnation;
    int64_t since; /* when it was committed */
    char *job;     /* to be moved into the native; NULL if none */
    char *adopts;  /* until it is committed; NULL if nothing */
    char *queues;  /* that its jobs go to, with commas between; NULL if none */
    bool whole;
    bool checked;    /* the scheduler would let the native be changed so */
    bool applied;    /* its native has been as it should be, or may have been before this run */
    uint8_t verdict; /* a Held__Verdict other than YES once the scheduler has refused it */
};

/* Puts an entry on the shelf of its name or creator. */
struct tab {
    struct link link;
    struct shelf *shelf;
};

/* entry.c: all that this peer knows about one id. */
struct entry {
    UT_hash_handle hh;
    uint64_t position; /* in the order of arrival, for paging */

    /* Stored. */
    struct stamp promise;
    struct copy *chosen;   /* the newest known to be */
    struct copy *accepted; /* NULL unless newer than that */
    struct claim *claims;
    Bytes pointer; /* a packed Pointer, or empty */
    struct retry_key *retry_key;
    struct adoption *adoption;
    struct name *names; /* names.c's, as are the next two */
    char *native_name;  /* NULL if its natives are called by their tags */
    Bytes undone;       /* drift.c's */
    bool has_natives, lists_names;
    bool is_final; /* kept only to remove its natives */

    /* review.c */
    bool auditing, takes_back;
    bool audited; /* in this run, its record has been found to be the newest */
    uint8_t asks;
    int64_t ask_at, audit_at, stand_at, report_at, clear_until;
    int64_t next_start;
    struct heap_node timer, alarm, turn;
    struct link unsaved, to_review, of_owner, lacking;
    struct tab by_name, by_creator;

    /* Work in progress; mostly NULL. */
    struct create *create;
    struct lead *lead;
    struct telling *telling;
    struct duties *duties;
    struct backing *backing;
    struct parked *parked;

    const Record *decoded; /* `chosen`, during step `decoded_in` */
    uint64_t decoded_in;
    char id[];
};

/* outbox.c */
struct outbox {
    struct link waiting, patient; /* effects, each list in the order of the batches they need */
    uint64_t cut, synced;         /* numbers of batches */
    uint64_t needed;              /* the last batch that has a write that effects must wait for */
    int64_t flush_at;
    struct effects ready;
    struct error store_error;
    uint64_t messages;
};

/* persist.c: what has changed since the last batch. */
struct unsaved {
    struct link entries, final_pages;
    struct arena *arena;
    Batch *batch; /* other items, or NULL */
    bool identity, peers;
};

/* inventory.c */
struct scheduler {
    uint64_t polls, calls;
    bool polling, poll_again, seen;
    int64_t poll_started_at, poll_ended_at, poll_took_ms;
    int64_t seen_as_of; /* when the last look that worked began */
    struct error error;
    uint64_t groups_hash;
    struct stranger *strangers;
    struct arena *arena; /* of the last look */
    struct namesake *namesakes;
    Inventory *all;          /* its jobs, its idle limit, and others' reservations */
    uint64_t seen_poll;      /* the number of the last look that worked */
    bool has_restarted;      /* between the last two looks that worked */
    bool is_awaited;         /* maintenance cannot be brought up to date until it answers */
    struct words taken;      /* the names of others' reservations, sorted */
    struct words lookalikes; /* those of them that are named like resv's */
    struct words extended;   /* maintenance that someone has extended there, for people */
    nodeset *overlong;       /* nodes of jobs whose limit is after their reservation's end */
    struct name *names;      /* names.c's */
    struct link backed, adoptions, complaints;
    struct parked *parked;
    struct timer timer;
    struct admission *admissions; /* admission.c's */
};

/* upkeep.c */
struct upkeep {
    struct timer timer;
    struct arena *arena; /* of the steps */
    NodeOp **steps;
    size_t step_count, next;
    uint64_t trusted_poll; /* earlier looks began before the last step ended */
    uint64_t steps_hash;
    int64_t repeat_at;
    bool stepping, moved;
};

/* decode.c */
struct decoded {
    struct arena *arena;
    Bytes bytes;
    const Record *record;
    uint64_t used_in;
};

struct core {
    struct arena *arena; /* emptied before each step */
    uint64_t step;
    int64_t now_ms, wall_ms, now; /* now: wall_ms in seconds */
    uint64_t random, last_ticket;
    uint64_t paths[PATH_COUNT];

    struct arena *config_arena;
    struct core_config config;
    Identity identity;
    uint64_t next_id;
    int64_t recovers_until; /* new claims wait for those that an earlier incarnation had */

    struct peer *peers, *self;
    struct entry *entries;
    uint64_t last_position;
    struct final_page *final_pages;
    struct retry_key *retry_keys;
    struct shelf *by_name, *by_creator;

    struct machine *machine;
    struct calendar *calendar;
    struct link intents;
    uint64_t claim_count, held_count;
    struct timer freed_timer;
    bool someone_waits;

    struct heap timers, entry_timers, entry_alarms, turns;
    struct link to_review, lacking;
    uint32_t background_count; /* elections and audits that no client waits for */

    struct link tasks, creates;
    struct round *rounds;
    struct change *changes;
    Message **loopback; /* from this peer to itself, within the step */
    size_t loopback_count;

    struct decoded decoded[32];
    struct outbox outbox;
    struct unsaved unsaved;
    struct scheduler scheduler;
    struct upkeep upkeep;
    struct cloud *cloud;
    struct health *health;
    struct usage *usage;
};

static inline void timer_set(struct core *core, struct timer *timer, int64_t delay_ms,
                             void (*fire)(struct core *, struct timer *))
{
    timer->fire = fire;
    heap_set(&core->timers, &timer->node, core->now_ms + delay_ms);
}

static inline void timer_cancel(struct core *core, struct timer *timer)
{
    heap_remove(&core->timers, &timer->node);
}

static inline bool timer_is_set(const struct timer *timer)
{
    return timer->node.place != 0;
}

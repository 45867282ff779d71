/* The partition's state, for its own files. */
#pragma once

#include <uthash.h>

#include "partition/partition.h"
#include "plan/record.h"
#include "proto/stamp.h"
#include "runtime/entry.h"

/* A reservation's right to nodes in one window. Its identity is (reservation, stamp, slot). */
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

/* The claim behind an occupant of the calendar, or NULL if it is none. */
static inline struct claim *claim_of(const struct occupant *occupant)
{
    bool is_claim = occupant->use == USE_HELD || occupant->use == USE_COMMITTED;
    return is_claim ? CONTAINER_OF(occupant, struct claim, occupant) : NULL;
}

static inline bool claim_is_committed(const struct claim *claim)
{
    return claim->occupant.use == USE_COMMITTED;
}

static inline struct words claim_queues(struct arena *arena, const struct claim *claim)
{
    return text_split(arena, text_or_empty(claim->queues), ",");
}

struct partition_entry {
    /* Stored. */
    struct claim *claims;
    struct adoption *adoption;
    struct name *names;
    char *native_name; /* NULL if its natives are called by their tags */
    Bytes undone;      /* lines of history that the record lacks: see drift.h */
    Kind kind;         /* known once it has claims or natives */
    bool has_natives, lists_names;
    bool is_final; /* kept only to remove its natives */

    bool is_recovering; /* its natives may be a lost store's, and the site is being asked */
    int64_t report_at, clear_until;
    struct booker *booker; /* NULL unless it has claims for a self-service user */
    struct link of_booker;
    struct backing *backing;   /* NULL unless it has natives, or may have */
    struct deferred *deferred; /* holds and awaits that wait for the scheduler */
};

/* The natives and jobs that are named after one id. */
struct natives_by_id {
    UT_hash_handle hh;
    Inventory *inventory;
    struct words stranded; /* the reservations that have ended under queued jobs */
    char id[ID_LENGTH_MAX + 1];
};

struct scheduler {
    uint64_t polls, calls;
    bool polling, poll_again, seen;
    int64_t poll_started_at, poll_ended_at, poll_took_ms;
    struct timer timer;
    struct deferred *deferred; /* questions that wait for a poll */
    struct error error;
    bool is_awaited; /* maintenance cannot be brought up to date until it answers */

    /* From the last poll that worked. */
    uint64_t seen_poll; /* its number */
    int64_t seen_as_of; /* when it began */
    bool has_restarted; /* since the one before */
    uint64_t groups_hash;
    struct foreign_occupant *foreign_occupants;
    struct arena *arena; /* of the rest */
    struct natives_by_id *natives_by_id;
    Inventory *all;          /* its jobs, its idle limit, and others' reservations */
    struct words taken;      /* the names of others' reservations, sorted */
    struct words lookalikes; /* those of them that are named like resv's */
    struct words extended;   /* maintenance that someone has extended there, for people */
    nodeset *overlong;       /* nodes of jobs whose limit is after their reservation's end */

    struct name *names;
    struct admission *admissions;
    struct link backed, adoptions, standing_failures;
};

struct partition {
    const struct partition_hooks *hooks;
    struct machine *machine;
    struct calendar *calendar;
    struct link intents;
    uint64_t claim_count, held_count;
    roaring_bitmap_t *waiting_peers; /* the numbers of those that wait for nodes to come free */
    struct timer freed_timer;
    struct scheduler scheduler;
    struct usage *usage;
    struct booker *bookers;
    struct link hook_questions;
};

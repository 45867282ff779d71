/* The partition's state, for its own files. */
#pragma once

#include <uthash.h>

#include "partition/partition.h"
#include "partition/ration.h"
#include "plan/record.h"
#include "proto/stamp.h"
#include "runtime/entry.h"

/* A reservation's right to nodes in one window. Its identity is (reservation, stamp, slot). */
struct claim {
    struct occupant occupant;
    struct claim *next; /* the entry's next claim, in the order of stamps */
    struct entry *entry;
    struct stamp stamp;
    uint64_t incarnation;
    int64_t since;        /* when it was committed */
    char *job;            /* the jobs to move into the native, or NULL */
    char *adopts;         /* the reservation to adopt at commit, or NULL */
    char *queues;         /* the queues for its jobs, separated by commas; or NULL */
    struct debit *debits; /* see spending.c; NULL unless it was booked by self-service */
    bool whole;

    bool checked;          /* the scheduler would allow this change to the native */
    bool applied;          /* its native has matched it, or may have before a restart */
    uint8_t verdict;       /* a Held__Verdict other than YES once the scheduler has refused it */
    bool has_its_licenses; /* as last diagnosed */
};

/* Returns the claim behind an occupant of the calendar, or NULL if the occupant is no claim. */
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
    /* The fields down to is_final are stored. */
    struct claim *claims;
    struct adoption *adoption;
    struct name *names;
    char *native_name; /* NULL if its natives are called by their tags */
    Bytes undone;      /* history entries that the record lacks: see drift.h */
    Kind kind;         /* known once it has claims or natives */
    bool has_natives, lists_names;
    bool has_had_resources; /* a share or licences; until then its natives may have any */
    bool is_final;          /* kept only to remove its natives */

    bool is_recovering;   /* its natives may come from a lost store: see recovery.h */
    char *name, *creator; /* as in its record, once it has had claims; on the heap, or NULL */
    int64_t report_at, clear_until;
    struct booker *booker; /* NULL unless it has claims for a self-service user */
    struct link of_booker;
    struct native_state *native_state; /* NULL unless it has natives, or may have */
    struct deferred *deferred;         /* holds and awaits that wait for the scheduler */
    struct claim *last_added;          /* the next claim probably goes after it; may be NULL */
};

/* The natives and jobs that are named after one id. */
struct natives_by_id {
    UT_hash_handle hh;
    Inventory *inventory;
    struct words stranded; /* the natives that ended while jobs were queued in them */
    char id[ID_LENGTH_MAX + 1];
};

/* A poll that is wanted or under way. */
struct poll_order {
    bool is_set;
    enum poll_scope scope;
    bool charges[RATION_COUNT];
};

#define POLLED_FOR_KEPT 16

/* A message that has had a poll of its own. */
struct polled_for {
    const struct peer *from;
    uint64_t ticket;
    int64_t came_at;
};

struct scheduler {
    uint64_t polls, calls;
    bool seen;
    struct poll_order running;
    struct poll_order next; /* it is set if it is to follow at once */
    int64_t poll_started_at;
    struct timer timer;
    struct deferred *deferred;    /* messages that wait for a full poll */
    struct deferred *first_tries; /* those for which a poll with earlier jobs will do */
    struct polled_for polled_for[POLLED_FOR_KEPT]; /* a ring */
    size_t polled_for_count;
    struct error error;
    bool is_awaited; /* maintenance waits for it, so a failed poll is retried sooner */
    int64_t rations_used_until[RATION_COUNT];

    /* These come from the last poll that read the jobs too. */
    uint64_t full_poll; /* its number */
    int64_t full_poll_ended_at, full_poll_took_ms;
    bool is_large;

    uint64_t outdated_poll; /* this poll and earlier ones may not be reused */

    /* These come from the last poll that succeeded. */
    uint64_t seen_poll; /* its number */
    int64_t seen_as_of; /* when it began */
    bool has_restarted; /* since the poll before */
    uint64_t groups_hash;
    struct foreign_occupant *foreign_occupants;
    struct arena *arena; /* holds the results of that poll, below */
    struct natives_by_id *natives_by_id;
    Inventory *all;             /* all jobs, the idle limit, and foreign reservations */
    struct words foreign_names; /* the names of foreign reservations, sorted */
    struct words lookalikes;    /* those of them that are named like resv's */
    struct words extended;      /* a message for each maintenance that was extended by hand */
    nodeset *overlong;          /* nodes of jobs whose limit is after their reservation's end */

    struct name *names;
    struct admission *admissions;
    struct link native_states, adoptions, persistent_failures;
};

#define FREED_PERIODS_MAX 32

struct freed {
    roaring_bitmap_t *subscribers; /* peers, by number */
    int64_t subscribed_at;         /* the last time that any did */
    struct window {
        int64_t start, end;
    } windows[FREED_PERIODS_MAX]; /* yet to be announced */
    size_t count;
    struct timer timer;
};

/* What is known of jobs in reservations, and the reading of the scheduler's history. */
#define ACCOUNTING_GAPS_MAX 64

struct accounting {
    struct occupancy *occupancies;
    struct link expiry_turns;
    struct calendar *past_claims;
    struct runs_of_job *jobs;
    struct link open_runs, charged_runs;
    size_t run_count;
    int64_t last_run_at;

    bool has_accounting;  /* as of the last poll */
    int64_t settled;      /* stored: all jobs that ended before this have been counted */
    int64_t next_settled; /* the start of the pass that a later one will settle */
    int64_t read_until;   /* the start of the last pass that succeeded */
    int64_t gaps[2 * ACCOUNTING_GAPS_MAX]; /* stored: see StoredAccounting */
    size_t gap_count;
    uint64_t passes;
    bool is_reading, is_wanted;
    bool is_late; /* messages have waited for the next pass in vain */
    int64_t pass_began_at, pass_began_ms, pause_until, routine_at;
    int64_t window, window_end;
    struct arena *arena; /* holds the history of one window, while its jobs are taken */
    const JobHistory *history;
    size_t jobs_taken;
    struct timer timer, patience;
    struct deferred *deferred;
    struct error error;
};

struct partition {
    const struct partition_hooks *hooks;
    struct machine *machine;
    struct calendar *calendar;
    struct link intents;
    uint64_t claim_count, held_count;
    size_t reporting_count; /* entries whose trouble the owner has yet to record */
    struct link sliced;
    struct freed freed;
    struct scheduler scheduler;
    struct payer *payers;
    struct day_totals *days;
    struct accounting accounting;
    struct booker *bookers;
    struct link hook_questions;
};

/* In millionths of a node. */
static inline uint64_t claim_weight(const struct core *core, const struct claim *claim)
{
    const struct occupant *own = &claim->occupant;
    return own->amount ? amount_footprint(own->amount, core->partition->machine, own->nodes).weight
                       : nodeset_count(own->nodes) * NODE_WEIGHT;
}

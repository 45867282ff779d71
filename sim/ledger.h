/* What the checkers know, from disks, messages and answers alone. They call no function of the core
 * or of planning, so that they share none of its bugs: stamps, majorities and overlaps are worked
 * out again here. */
#pragma once

#include "sim/world.h"

struct kept_claim {
    Stamp stamp;
    uint32_t slot;
    nodemask nodes;
    int64_t start, end;
    uint64_t incarnation;
    bool committed;
    bool has_account; /* the one that has a quota */
    bool is_urgent;
    uint32_t cpus, seats; /* the CPUs are of each node, and 0 for all of it */
};

struct kept_claims {
    struct kept_claim *items;
    size_t count;
};

/* One value of a record that was written. */
struct version {
    Bytes bytes;
    const Record *record;
    const struct host **voters; /* that have accepted it, with their incarnations */
    uint64_t *incarnations;
    size_t voter_count;
    bool chosen;
};

/* What one host's disk has of one reservation. */
struct replica {
    struct host *host;
    const Stamp *highest; /* accepted or known to be chosen; NULL if none */
    const Stamp *known;
    struct kept_claims claims, dropped;
    bool stored, final, has_part;
};

/* All that the checkers know of one reservation. */
struct tracked_id {
    UT_hash_handle hh;
    char *id;
    struct version **versions;
    size_t version_count;
    const Record *newest;       /* the newest chosen record */
    const Record *acknowledged; /* the newest that a client was given */
    struct replica **replicas;
    size_t replica_count;
    const char **events; /* the events whose hooks have run; event n is at n - 1 */
    size_t event_count;
    uint64_t issued_in; /* the run of its issuer; 0 if that is not known yet */
    bool final;         /* on some host */
    bool was_asked_to_change;
    bool jury_was_lost; /* its whole jury has been lost, which no promise covers */
};

struct checker {
    struct world *world;
    struct tracked_id *ids;
    struct words refused; /* names of creates and reasons of alters */
    bool disk_was_lost;
};

struct tracked_id *ledger_track(struct checker *checker, const char *id);
struct replica *ledger_replica(struct checker *checker, struct tracked_id *tracked,
                               struct host *host);

/* Finds or adds the version, and checks that no two values share a stamp. Returns NULL if the bytes
 * are no record. */
struct version *ledger_version(struct checker *checker, struct tracked_id *tracked, Bytes bytes);

/* Whether it is live, or waits for an answer. */
static inline bool ledger_is_open(const Record *record)
{
    return record->phase == PHASE__LIVE || record->phase == PHASE__REQUESTED;
}

int ledger_compare(const Stamp *a, const Stamp *b);

/* Checks that only one run has used the id's first ballot. */
void ledger_note_stamp(struct checker *checker, struct tracked_id *tracked, const Stamp *stamp);

/* Whether a majority of either of the record's juries has lost its disks. */
bool ledger_jury_is_lost(struct world *world, const Record *record);

/* Whether the disk that the seat belongs to is lost. */
bool ledger_seat_is_lost(struct world *world, const Seat *seat);

/* The claim that backs a shard; NULL if the disk has none. */
const struct kept_claim *ledger_claim(const struct replica *replica, const Slot *slot,
                                      const Shard *shard);

/* Whether the shard names a claim that must exist: it is booked, and its partition has the disk. */
bool ledger_shard_counts(struct world *world, const Record *record, const Slot *slot,
                         const Shard *shard);

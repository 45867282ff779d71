/* What the checkers know, from disks, messages and answers alone. They call no function of the core
 * or of planning: stamps, majorities and overlaps are worked out again here, the plain way. */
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
};

struct kept_claims {
    struct kept_claim *items;
    size_t count;
};

/* One content that was written. */
struct version {
    Bytes bytes;
    const Record *record;
    const struct host **voters; /* that have accepted it, with their incarnations */
    uint64_t *incarnations;
    size_t voter_count;
    bool chosen;
};

/* What one host's disk has on one reservation. */
struct holding {
    struct host *host;
    const Stamp *highest; /* accepted or known to be chosen; NULL if none */
    const Stamp *known;
    struct kept_claims claims, dropped;
    bool stored, final, has_part;
};

struct account {
    UT_hash_handle hh;
    char *id;
    struct version **versions;
    size_t version_count;
    const Record *top;          /* the newest chosen */
    const Record *acknowledged; /* the newest that a client was given */
    struct holding **holdings;
    size_t holding_count;
    const char **events; /* whose hooks have run, by number less one */
    size_t event_count;
    bool final; /* somewhere */
    bool was_asked_to_change;
    bool forgiven; /* its whole jury has been lost, which no promise covers */
};

struct checker {
    struct world *world;
    struct account *accounts;
    struct words refused; /* names of creates and reasons of alters */
    bool disk_was_lost;
};

struct account *ledger_account(struct checker *checker, const char *id);
struct holding *ledger_holding(struct checker *checker, struct account *account, struct host *host);

/* Also checks that no stamp is given to two contents. NULL if the bytes are no record. */
struct version *ledger_version(struct checker *checker, struct account *account, Bytes bytes);

int ledger_compare(const Stamp *a, const Stamp *b);

/* Whether that seat's disk is no more. */
bool ledger_seat_is_lost(struct world *world, const Seat *seat);

/* The claim that backs a shard; NULL if the disk has none. */
const struct kept_claim *ledger_claim(const struct holding *holding, const Slot *slot,
                                      const Shard *shard);

/* Whether the shard names a claim that must exist: it is booked, and its partition has the disk. */
bool ledger_shard_counts(struct world *world, const Record *record, const Slot *slot,
                         const Shard *shard);

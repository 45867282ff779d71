/* The licences that a reservation asks for. They are a list as in counts.h. Either each count is a
 * total, which resv divides among the shards, or each name begins with "PARTITION:". Results live
 * in the arena. */
#pragma once

#include "plan/counts.h"

/* Reads what people type: [PARTITION:]NAME[:COUNT], or NAME=COUNT, with commas or spaces between.
 * Returns NULL for a mistake. */
char *licenses_parse(struct arena *arena, const char *text, struct error *error);

/* Whether the list is one that licenses_parse could have returned. */
bool licenses_check(struct arena *arena, const char *list, struct error *error);

/* These two take apart one name of such a list. The partition is "" for a total. */
const char *license_name(const char *wanted);
char *license_partition(struct arena *arena, const char *wanted);

/* How many of one wanted licence are among those that the partition has, by their bare names. */
uint32_t licenses_in(const char *has, const char *wanted, const char *partition);

/* Those that could come from the partition, by their bare names. With NULL, all of them. */
char *licenses_for(struct arena *arena, const char *list, const char *partition);

/* What one partition could give to a reservation that has nodes too. */
struct license_bid {
    const char *partition, *free;
    uint32_t nodes; /* that it has free */
    bool used;      /* it has a shard already */
    bool preferred; /* it wins among equals */
    bool chosen;    /* the result */
};

/* A job can use only its own cluster's licences. So this chooses few partitions that have the
 * licences together, and each of them must then get a node. Returns false if that would take more
 * than `nodes`, or if there are too few licences. */
bool licenses_choose(struct arena *arena, struct license_bid *bids, size_t count,
                     const char *wanted, uint32_t nodes);

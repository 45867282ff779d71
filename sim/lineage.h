/* The checks on chosen records. Each must be on a majority's disks, be backed by claims, match what
 * was asked for, and descend from every earlier chosen record. */
#pragma once

#include "sim/ledger.h"

/* Someone has acted as if this version were chosen. */
void lineage_on_chosen(struct checker *checker, struct tracked_id *tracked,
                       struct version *version);

/* That host has accepted it. With a majority it is chosen, whether or not anyone knows. */
void lineage_on_vote(struct checker *checker, struct tracked_id *tracked, struct version *version,
                     const struct host *host);

void lineage_check_backed(struct checker *checker, struct tracked_id *tracked);

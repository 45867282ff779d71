/* The checks on records: what is chosen must be on a majority's disks, backed by claims, true to
 * what was asked, and in one line of descent with all else that is chosen. */
#pragma once

#include "sim/ledger.h"

/* Someone has acted as if this version were chosen. */
void lineage_on_chosen(struct checker *checker, struct account *account, struct version *version);

/* That host has accepted it. With a majority it is chosen, whether or not anyone knows. */
void lineage_on_vote(struct checker *checker, struct account *account, struct version *version,
                     const struct host *host);

void lineage_check_backed(struct checker *checker, struct account *account);

/* Decides when a juror starts an election, which is phase 1 of Paxos. Timers decide only that, and
 * never what is chosen (DESIGN.md, promise 8). */
#pragma once

#include "runtime/review.h"

/* Each juror waits this much longer than the one that ranks before it. */
#define ELECTION_RANK_MS 300

/* Starts an election for an owner that has something to write, or sets `wake` to try again. */
void election_for_owner(struct core *core, struct entry *entry, const Record *record,
                        struct wake *wake);

/* Whether this peer may take over from an owner that is gone. */
bool election_is_candidate(struct core *core, const Record *record);

/* Starts an election for such a candidate, once the jurors that rank before it have had their
 * chance. */
void election_for_successor(struct core *core, struct entry *entry, const Record *record,
                            struct wake *wake);

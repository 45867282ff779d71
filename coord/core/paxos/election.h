/* When a juror starts an election. Timers decide only that, never what is chosen (promise 8). */
#pragma once

#include "runtime/review.h"

/* The next in rank waits this much longer. */
#define ELECTION_RANK_MS 300

/* For an owner that has something to write. Starts one now, or says when to try again. */
void election_for_owner(struct core *core, struct entry *entry, const Record *record,
                        struct wake *wake);

/* Whether this peer may take over from an owner that is gone. */
bool election_is_candidate(struct core *core, const Record *record);

/* For such a candidate: the jurors that rank before it get their chance first. */
void election_for_successor(struct core *core, struct entry *entry, const Record *record,
                            struct wake *wake);

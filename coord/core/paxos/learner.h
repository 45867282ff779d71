/* The learner of Paxos. It stores chosen values, and makes ids final. */
#pragma once

#include "runtime/entry.h"
#include "runtime/peers.h"

/* Stores the value, or only a pointer to its jury. Returns the entry if the value was new here, and
 * else NULL. `record` is `bytes`, decoded. */
struct entry *learner_keep(struct core *core, const Record *record, Bytes bytes);

/* Tells the issuer's first write, if one waits, that the value is chosen. */
void learner_end_first_write(struct entry *entry, const Record *record);

/* Makes the id final, which drops all that is known of it. This may destroy its entry. */
void learner_finalize(struct core *core, const char *id);

/* If the id is final, tells the peer so and returns true. */
bool learner_answer_if_final(struct core *core, const struct peer *from, const char *id);

void learner_send_chosen(struct core *core, const char *id, Bytes bytes, const struct peer *to);

/* Sends the entry's chosen value, once. */
void learner_send_newest(struct core *core, const struct entry *entry, const struct peer *to);

void learner_on_final(struct core *core, const struct peer *from, const Message *message);

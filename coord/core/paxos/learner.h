/* The learner of Paxos: what a peer keeps of a chosen value, and the end of an id. */
#pragma once

#include "runtime/entry.h"
#include "runtime/peers.h"

/* Keeps the value, or only a pointer to its jury. Returns the entry if that was news, and else
 * NULL. `record` is `bytes`, decoded. */
struct entry *learner_keep(struct core *core, const Record *record, Bytes bytes);

/* Tells the issuer's first write, if one waits, that the value is chosen. */
void learner_end_first_write(struct entry *entry, const Record *record);

/* Makes the id final: all that is known of it is dropped. This may destroy its entry. */
void learner_finalize(struct core *core, const char *id);

/* Returns whether the id is final, and if so says that to the peer. */
bool learner_answer_if_final(struct core *core, const struct peer *from, const char *id);

void learner_send_chosen(struct core *core, const char *id, Bytes bytes, const struct peer *to);

/* Sends the entry's chosen value, once. */
void learner_pass_on(struct core *core, const struct entry *entry, const struct peer *to);

void learner_on_final(struct core *core, const struct peer *from, const Message *message);

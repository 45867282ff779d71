/* What a peer does on hearing that a record is chosen or an id is final, and how it tells others.
 */
#pragma once

#include "core/state.h"

/* `record` is `bytes`, decoded. Safe to repeat, and with records older than the newest. */
void learn_chosen(struct core *core, const Record *record, Bytes bytes);

/* Drops every claim of the id and all that is known of it. This may destroy its entry. */
void learn_final(struct core *core, const char *id);

/* Sends the entry's chosen record, once. */
void learn_pass_on(struct core *core, const struct entry *entry, struct peer *to);

/* Sends a chosen record to its jurors and partitions, its issuer and `others`, and repeats it until
 * they have stored it. Takes over from an earlier telling. */
void learn_tell(struct core *core, struct entry *entry, const Record *record, Bytes bytes,
                struct words others);

void learn_on_chosen(struct core *core, struct peer *from, const Message *message);
void learn_on_learned(struct core *core, struct peer *from, const Message *message);
void learn_on_final(struct core *core, struct peer *from, const Message *message);

/* Ends the entry's work and destroys it. Without `from_store` only the memory is freed. */
void learn_discard_entry(struct core *core, struct entry *entry, bool from_store);

/* The proposer of Paxos. It wins a ballot, and then writes one value after another under it.
 *
 * An entry has a proposer only while writes are queued, or the outcome of a write is unknown. */
#pragma once

#include "proto/stamp.h"
#include "runtime/entry.h"
#include "runtime/peers.h"

struct proposer;

/* Makes sure that a value stamped at or after `stamp` gets chosen. */
void proposer_settle(struct core *core, struct entry *entry, struct stamp stamp);

/* Writes an id's first value under ballot 0, which needs no promises. Its stamp must be set. */
void proposer_write_first(struct core *core, struct entry *entry, const Record *record);

bool proposer_is_active(const struct entry *entry);

/* Work that needs sole use of the ballot over several steps. The caller embeds it in its own
 * state. */
struct queued_write {
    struct link link;
    struct proposer *proposer; /* NULL unless it is queued */
    bool takes_over;           /* a client waits: become the owner even if another is alive */
    /* Called when the ballot is won and `current` is chosen. Also called after each of the write's
     * own values is chosen, and after the ballot was lost and won again. */
    void (*proceed)(struct queued_write *queued, const Record *current);
    /* Called when the ballot is lost, which voids whatever was prepared for its next stamp. With
     * `for_good` the id is final, and the write has left the queue. */
    void (*interrupt)(struct queued_write *queued, bool for_good);
};

void proposer_queue(struct core *core, struct entry *entry, struct queued_write *queued);

/* Leaves the queue, if the write is in it. Pass `cleanly` if nothing was prepared for the next
 * stamp, so that the next write may use that stamp. */
void proposer_leave(struct queued_write *queued, bool cleanly);

/* Returns the stamp of the next value. Only the write that has the ballot may call it. */
struct stamp proposer_next_stamp(const struct proposer *proposer);

/* Stamps and sends the value. It cannot be taken back. `others` are told once it is chosen. */
void proposer_write(struct proposer *proposer, Record *record, struct words others);

void proposer_on_chosen(struct proposer *proposer, const Record *record);
void proposer_abandon(struct proposer *proposer);

void proposer_on_promise(struct core *core, const struct peer *from, const Message *message);
void proposer_on_accepted(struct core *core, const struct peer *from, const Message *message);
void proposer_on_rejected(struct core *core, const struct peer *from, const Message *message);

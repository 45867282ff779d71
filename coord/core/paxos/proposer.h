/* The proposer of Paxos: it wins a ballot, and then writes one value after another.
 *
 * An entry has one only while there is work: writes that wait, or a write whose fate is unknown. */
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

/* Work that needs the ballot to itself over several steps. It lies inside its user's state. */
struct queued_write {
    struct link link;
    struct proposer *proposer; /* NULL unless it is queued */
    bool takes_over;           /* a client waits: become the owner even if another is alive */
    /* The ballot is won and `current` is chosen. Also called after each of its own values is
     * chosen, and again after the ballot was lost and won anew. */
    void (*proceed)(struct queued_write *write, const Record *current);
    /* The ballot is lost: what was prepared for its next stamp is worthless. With `for_good` the id
     * is final, and the write has left the queue. */
    void (*interrupt)(struct queued_write *write, bool for_good);
};

void proposer_queue(struct core *core, struct entry *entry, struct queued_write *write);

/* With `cleanly`, nothing was prepared for the next stamp, so the next write may use it. Does
 * nothing if the write is not queued. */
void proposer_leave(struct queued_write *write, bool cleanly);

/* For the write that has the ballot. Its next value will have this stamp. */
struct stamp proposer_next_stamp(const struct proposer *proposer);

/* Stamps and sends the value. It cannot be taken back. `others` are told once it is chosen. */
void proposer_write(struct proposer *proposer, Record *record, struct words others);

void proposer_on_chosen(struct proposer *proposer, const Record *record);
void proposer_abandon(struct proposer *proposer);

void proposer_on_promise(struct core *core, const struct peer *from, const Message *message);
void proposer_on_accepted(struct core *core, const struct peer *from, const Message *message);
void proposer_on_rejected(struct core *core, const struct peer *from, const Message *message);

/* Writing one record: winning a ballot, then one write after another. The proposer of Paxos.
 *
 * A lead exists only while there is work: changes that wait, duties, or a doubt to settle. */
#pragma once

#include "core/jury.h"
#include "core/task.h"

struct lead;

/* Makes sure that a record stamped at or after `stamp` gets chosen, then does the owner's duties.
 */
void lead_settle(struct core *core, struct entry *entry, struct stamp stamp);

/* Writes a new reservation's first record under ballot 0. Its stamp must be set. */
void lead_write_first(struct core *core, struct entry *entry, const Record *record);

/* Work that needs the ballot to itself over several steps. */
struct turn {
    struct link link;
    struct lead *lead;
    bool takes_over; /* a client waits: become the owner even if another is alive */
    /* The ballot is won and `current` is chosen. Also called after each of the turn's own writes,
     * and again after the ballot was lost and won anew. */
    void (*proceed)(struct turn *turn, const Record *current);
    /* The ballot is lost: what was held under it is worthless. With `for_good` the id is final, and
     * the turn has left the lead. */
    void (*interrupt)(struct turn *turn, bool for_good);
};

void lead_queue(struct core *core, struct entry *entry, struct turn *turn);

/* With `cleanly`, the turn has made no holds under the next stamp. Does nothing if not queued. */
void lead_leave(struct turn *turn, bool cleanly);

/* For the turn whose turn it is. The next write will have this stamp. */
struct stamp lead_next_stamp(const struct lead *lead);

/* Stamps and sends the record. It cannot be taken back. `others` are told once it is chosen. */
void lead_write(struct lead *lead, Record *record, struct words others);

void lead_on_chosen(struct lead *lead, const Record *record);
void lead_abandon(struct lead *lead);

void lead_on_promise(struct core *core, struct peer *from, const Message *message);
void lead_on_accepted(struct core *core, struct peer *from, const Message *message);
void lead_on_rejected(struct core *core, struct peer *from, const Message *message);

/* What the owner does by itself: the passing of time, events, trouble, repairs, and its jury. */
#pragma once

#include "core/review.h"
#include "core/task.h"

/* Not stored: a new owner works it out again from the record. */
struct duties {
    uint64_t notifying, notified; /* numbers of notices */
    struct parked *troubles;
    struct change *change; /* a repair or an extension that is under way */
    int64_t repair_at, repair_delay_ms, repaired_at;
    bool expanding;

    /* lifecycle.c */
    struct task *survey;
    int64_t survey_at;
    int64_t cleared_start; /* the slot with this start may begin */
    int64_t idle_since;
    int64_t idle_start; /* the slot with this start has been idle for too long */
};

/* Creates them if need be. */
struct duties *duties_of(struct entry *entry);
void duties_end(struct entry *entry);

/* Starts what needs no ballot, and returns whether anything needs one. */
bool duties_review(struct core *core, struct entry *entry, const Record *record, struct wake *wake);

/* The next record to write, in the step's arena, or NULL. With `for_real` it will be written. */
Record *duties_draft(struct core *core, struct entry *entry, const Record *record, bool for_real);

/* Starts the next event's hooks. The ballot has just been won, so no later owner is known. */
void duties_launch(struct core *core, struct entry *entry, const Record *record);

/* Something has changed, so a repair that failed is worth another try. */
void duties_hasten(struct core *core, struct entry *entry);

/* Whether the slot lacks nodes, or the shape that it had, and a repair might find them. */
bool duties_slot_lacks(struct core *core, const Record *record, const Slot *slot);

/* Whether the partition has lost the claim together with its disk. */
bool duties_shard_is_lost(struct core *core, const Shard *shard);

/* Makes the draft joint if it should have another jury. Returns whether it did. */
bool duties_propose_jury(struct core *core, Record *draft);

void duties_on_trouble(struct core *core, struct peer *from, const Message *message);
void duties_on_freed(struct core *core, struct peer *from, const Message *message);
void duties_on_notified(struct core *core, const struct event *event);
void duties_on_expanded(struct core *core, const struct event *event);

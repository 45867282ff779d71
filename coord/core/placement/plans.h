/* The data that a booking shares with its parent and with placement's files: the slots to place,
 * and what the partitions offer. */
#pragma once

#include "plan/shape.h"
#include "runtime/task.h"

enum booking_result {
    BOOKING_PLACED, /* a rolling update holds nothing, and ends here */
    BOOKING_HELD,   /* the draft has its new shards. A dry run goes straight here */
    BOOKING_HOLD_FAILED,
    BOOKING_REFUSED, /* see outcome->failure. Only a budget refuses what is held already */
};

/* One partition's part in one slot. */
struct part {
    char *partition;
    uint32_t count;
    char *hosts;
    enum strictness strictness;
    char *licenses;   /* NULL if it has none */
    bool unchanged;   /* its shard stays as it is */
    bool absent;      /* it will take up its shard when it is back */
    char *why_absent; /* NULL unless it is back, and cannot take it up */
};

/* A slot that needs placing. The parent sets the flags. */
struct slot_plan {
    Slot *slot;         /* in the draft, with the new window and the present shards */
    bool holds_again;   /* its window or users have changed */
    bool keeps_hosts;   /* it changes while it runs, or a lost claim is made again */
    bool keeps_count;   /* a range of nodes stays at the present count */
    bool optional;      /* if it cannot be placed, it stays as it is */
    bool keeps_shape;   /* this is a repair: see keep_shape.h */
    bool allows_absent; /* a partition that does not answer takes up its shard later */

    struct part *parts;
    size_t part_count;
    bool splits, rejoins; /* it loses the shape that it was booked with, or regains it */
    char *failure_code;   /* NULL if it was placed */
    char *why;            /* NULL if the offers explain the failure */
    bool lacks_licenses;  /* that is why it failed */
};

/* A partition that was asked in the last inquiry, and its answer. */
struct bidder {
    char *name;
    const Offer *offer; /* NULL if it gave none that can be used */
    const char *why_not;
    bool denied; /* it answers, but refuses the users or the holds */
    char *code;  /* if its own rules are the cause, the failure's code; else "" */
};

struct booking {
    struct task task;
    void (*report)(void *parent, enum booking_result result);
    Record *draft;
    struct slot_plan *plans;
    size_t plan_count;
    bool dry_run, earliest, until_job_ends;
    bool counts_all; /* it only asks how many nodes are free, so it spares none */
    int64_t before;
    const Caller *caller;  /* NULL if resv acts by itself */
    const Alter *approval; /* NULL unless it books a request */
    bool is_delegated;     /* it only changes users or gives back, which no budget stops */

    Reply *outcome;   /* the failure, or what maintenance affects */
    bool has_natives; /* once held: some partition has a scheduler behind it */
    struct bidder *bidders;
    size_t bidder_count;

    struct attempts *attempts;
};

/* Adds a plan for the draft's slot. The result is valid until the next is added. */
struct slot_plan *booking_add_plan(struct booking *booking, size_t slot_index);

/* What the plan needs from that partition, in the step's arena. */
Want *booking_want(const struct booking *booking, const struct slot_plan *plan,
                   const char *partition);

/* Gives the least and the most nodes for a slot that is booked by count. */
void booking_bounds(const struct booking *booking, const struct slot_plan *plan, uint32_t *least,
                    uint32_t *most);

/* Whether it may take busy nodes. A repair never does, so only an operator's choice does harm. */
bool booking_displaces(const struct booking *booking);

/* The creator, unless that is an operator; else "". */
char *booking_booker(const struct booking *booking);

/* Returns the booking's inquiry, with no wants yet, in the step's arena. */
Message *booking_inquiry(const struct booking *booking);

struct part *plan_part(const struct slot_plan *plan, const char *partition);

/* False for NULL. */
bool part_needs_hold(const struct part *part);

/* NULL if the partition was not asked. */
const struct bidder *bidders_find(const struct booking *booking, const char *partition);

/* NULL if the partition gave no offer. */
const SlotOffer *bidders_offer(const struct booking *booking, const struct slot_plan *plan,
                               const struct bidder *bidder);

/* The bidder's free nodes for the plan under that strictness, the kept ones included. */
uint32_t bidders_free(const struct booking *booking, const struct slot_plan *plan,
                      const struct bidder *bidder, enum strictness strictness);

/* Whether the partition has lost the claim together with its disk. */
bool shard_is_lost(struct core *core, const Shard *shard);

/* The trouble of a lost shard whose claim cannot be made again as it was. */
#define GIVEN_AWAY "its nodes were given away after the partition lost its disk"

/* The caller as partitions are told of it, in the step's arena. It is empty if there is none. */
Caller *booking_caller(const struct booking *booking);

/* Reserved and used node-seconds, day by day and for ever.
 *
 * Each charge goes into three tables: by accounts, by user and by reservation. So a report reads
 * only the days that it covers, and no more detail than it needs. */
#pragma once

#include "runtime/context.h"

/* Some nodes for some time. Its texts are borrowed. */
struct charge {
    enum charge_kind {
        CHARGE_RESERVED,
        CHARGE_BOOKED, /* reserved, and still to come */
        CHARGE_LEAD,
        CHARGE_ACCOUNTED, /* used, as the accounting says */
        CHARGE_POLLED,    /* used, as polls have shown */
    } kind;
    const char *id, *name, *creator; /* of the reservation */
    const char *user, *accounts;     /* to whom it goes */
    uint64_t weight;                 /* as in plan/amount.h */
    uint64_t price;                  /* of all the nodes for an hour, in millionths */
    int64_t start, end;
    const char *license; /* NULL; or it is for licences of this name, and `weight` counts those */
};

/* These write to the store, in the batch that has the step's other writes. A refund takes back an
 * equal charge. */
void totals_charge(struct core *core, const struct charge *charge);
void totals_refund(struct core *core, const struct charge *charge);

/* The rows of one report. It lives in the step's arena. */
struct tally;

/* Starts with the stored totals of the days that begin in the period. If `only_user` is not NULL,
 * it counts only what that user has booked or run, and names nothing of others'. */
struct tally *tally_begin(struct core *core, const UsageQuery *query, const char *only_user);

/* Adds what is not charged yet. */
void tally_add(struct tally *tally, const struct charge *charge);

/* Whether it has taken more work or rows than one report may. It then adds no more. */
bool tally_is_too_large(const struct tally *tally);

/* Adds the rows to the reply, unless it is too large. */
void tally_end(struct tally *tally, UsageSource source, Reply *reply);

bool totals_load(struct core *core, const char *name, Bytes value);
bool totals_load_released(struct core *core, const char *name, Bytes value);
void totals_destroy(struct core *core);

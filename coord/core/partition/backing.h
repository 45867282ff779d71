/* What the scheduler is believed to have of one entry, between polls, and how far that can be
 * trusted. */
#pragma once

#include "partition/op_failures.h"
#include "runtime/entry.h"

struct backing {
    struct link link;
    struct entry *entry;
    Bytes have;        /* a packed Inventory: the natives that the scheduler is believed to have */
    struct pass *pass; /* NULL unless a step is out */
    const Inventory *decoded; /* `have`, during step `decoded_in` */
    uint64_t decoded_in;
    uint64_t trusted_poll; /* earlier looks began before the last step ended */
    bool unsure;           /* `have` must be looked at before the next step */
    bool due;              /* compare again after the next look, even if `have` is the same */
    bool holds_backed;
    uint64_t would_hash;  /* of the steps that were last logged instead of taken */
    bool doubts;          /* a command may yet act, so a name that `have` lacks may not be gone */
    int64_t doubts_until; /* a look that begins after this ends that */
    uint64_t passed_poll; /* the jobs of this look have been passed on */
    struct timer timer;
    struct op_failures failures;
    uint32_t relapses;                 /* looks in a row after which the same had to be undone */
    uint64_t undone_hash, undone_poll; /* the first thing undone after that look */
    int64_t rescue_failures, rescues_from; /* no job is rescued until then */
    int64_t last_job_at;
};

/* Copies `have`. */
void backing_set_have(struct backing *backing, Bytes have);

/* For so long, a command that went out may yet act. */
void backing_doubt(struct core *core, struct backing *backing, int64_t duration_ms);

/* A packed Inventory of the id's natives at the last poll, in the step's arena. */
Bytes backing_natives_seen(struct core *core, const char *id);

/* The entry's natives as they are believed to be, in the step's arena. */
const Inventory *backing_believed(struct core *core, const struct entry *entry);

/* Has every look at the scheduler compared with this entry, until it has no natives. */
void backing_track(struct core *core, struct entry *entry);

/* Has the entry reconciled after the next poll. */
void backing_compare_later(struct core *core, struct entry *entry);

/* The same at the start of a run, when a command of the run before may still act. */
void backing_after_restart(struct core *core, struct entry *entry);

/* For an entry that takes a name from another, whose commands may still act. */
void backing_share_doubt(struct core *core, struct entry *entry, const struct entry *other);

/* Whether the scheduler keeps refusing its steps. */
bool backing_is_stuck(const struct entry *entry);

/* Whether the look that has just come may have begun before the entry's last step ended. */
bool backing_distrusts_poll(const struct core *core, const struct entry *entry);

/* Takes no step for the entry until a look that begins after this call. */
void backing_poll_first(struct core *core, struct entry *entry);

/* As the scheduler is believed to have it, in the step's arena; NULL if it has none. */
const Native *backing_native(struct core *core, const struct entry *entry, const char *tag);

/* Whether it is believed to have one of that name. */
bool backing_has_name(struct core *core, const struct entry *entry, const char *name);

/* Whether the entry may come from a backup, and be older than the scheduler. No step is taken for
 * it until its record has been audited. */
bool backing_awaits_audit(struct core *core, struct entry *entry);

/* Whether steps are under way, or are due as soon as the scheduler has been looked at. */
bool backing_is_busy(const struct entry *entry);

/* Whether the scheduler is known to have nothing of this entry. */
bool backing_is_clear(struct core *core, const struct entry *entry);

/* The scheduler's last word on a hold. */
char *backing_last_refusal(struct core *core, const struct entry *entry);

/* What the scheduler keeps saying against a committed native; "" if nothing. */
char *backing_failure(struct core *core, const struct entry *entry, const char *tag);

/* When a job was last seen in the entry's natives; 0 if never. */
int64_t backing_last_job_at(const struct entry *entry);

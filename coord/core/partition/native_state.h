/* The reconciler's state for one entry: which natives the scheduler is believed to have between
 * polls, and how far that belief can be trusted. The entry owns it, and reconcile_discard frees
 * it. */
#pragma once

#include "partition/op_failures.h"
#include "runtime/entry.h"

struct native_state {
    struct link link;
    struct entry *entry;
    Bytes have;        /* a packed Inventory: the natives that the scheduler is believed to have */
    struct pass *pass; /* NULL unless an operation is running */
    const Inventory *decoded; /* `have`, decoded; valid during step `decoded_in` */
    uint64_t decoded_in;
    uint64_t trusted_poll; /* earlier polls began before the last operation ended */
    bool needs_poll;       /* a poll must confirm `have` before the next operation */
    bool due;              /* compare again after the next poll, even if `have` is the same */
    bool holds_applied;
    uint64_t observed_hash; /* of the operations last logged in observe mode */
    bool has_late_command;  /* a timed-out command may still create a native that `have` lacks */
    int64_t late_command_until; /* a poll that begins after this time clears that flag */
    uint64_t jobs_handled_poll; /* the last poll whose jobs have been acted on */
    struct timer timer;
    struct op_failures failures;
    uint32_t drift_repeats;            /* how many polls in a row showed the same change to undo */
    uint64_t undone_hash, undone_poll; /* the first change undone, and after which poll */
    int64_t rescue_failures, rescues_from; /* failed job rescues, and when to try again */
    int64_t last_job_at;
};

/* Copies `have`. */
void native_state_set_have(struct native_state *native_state, Bytes have);

/* Notes that a command with an unknown outcome may still take effect within `duration_ms`. */
void native_state_expect_late_command(struct core *core, struct native_state *native_state,
                                      int64_t duration_ms);

/* Returns a packed Inventory of the id's natives at the last poll, in the step's arena. */
Bytes native_state_natives_seen(struct core *core, const char *id);

/* Returns the natives that the scheduler is believed to have, in the step's arena. */
const Inventory *native_state_believed(struct core *core, const struct entry *entry);

/* Compares every poll with this entry from now on, until the entry has no natives. */
void native_state_track(struct core *core, struct entry *entry);

/* Reconciles the entry after the next poll. */
void native_state_compare_later(struct core *core, struct entry *entry);

/* Does the same after a restart, when a command of the previous run may still take effect. */
void native_state_after_restart(struct core *core, struct entry *entry);

/* Call this when `entry` takes over a name from `other`, whose commands may still take effect. */
void native_state_share_late_commands(struct core *core, struct entry *entry,
                                      const struct entry *other);

/* Whether the scheduler keeps refusing the entry's operations. */
bool native_state_is_stuck(const struct entry *entry);

/* Whether one of its windows has ended by the scheduler's clock and not by this peer's time, or the
 * other way round. Its natives are then left alone. */
bool native_state_is_frozen(struct core *core, const struct entry *entry);

/* Whether it is frozen, or the latest poll may have begun before its last operation ended. */
bool native_state_distrusts_poll(struct core *core, const struct entry *entry);

/* Runs no operation for the entry until a poll that begins after this call has ended. */
void native_state_poll_first(struct core *core, struct entry *entry);

/* Returns the native with that tag as it is believed to be, in the step's arena, or NULL. */
const Native *native_state_native(struct core *core, const struct entry *entry, const char *tag);

/* Whether the entry is believed to have a native of that name. True while a pass is running. */
bool native_state_has_name(struct core *core, const struct entry *entry, const char *name);

/* Whether the entry may come from a backup, and so be older than its natives. No operation runs for
 * it until its record has been audited. */
bool native_state_awaits_audit(struct core *core, struct entry *entry);

/* Whether operations are running, or are due right after the next poll. */
bool native_state_is_busy(const struct entry *entry);

/* Whether the scheduler is known to have nothing of this entry. */
bool native_state_is_clear(struct core *core, const struct entry *entry);

/* Returns the scheduler's last error message, for the answer to a refused hold. */
char *native_state_last_refusal(struct core *core, const struct entry *entry);

/* Returns the persistent error for a committed native, or "" if there is none. */
char *native_state_failure(struct core *core, const struct entry *entry, const char *tag);

/* When a job was last seen in the entry's natives; 0 if never. */
int64_t native_state_last_job_at(const struct entry *entry);

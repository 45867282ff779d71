/* Making the scheduler's natives match the claims: compare, take the steps one by one, and repeat.
 * With no scheduler behind the calendar all of this does nothing, and every hold stands at once. */
#pragma once

#include "core/state.h"

/* After the entry's claims or record changed. */
void reconcile(struct core *core, struct entry *entry);

/* The same, after the next look at the scheduler. */
void reconcile_later(struct core *core, struct entry *entry);

/* The same at the start of a run, when a command of the run before may still act. */
void reconcile_after_restart(struct core *core, struct entry *entry);

/* Takes no step for the entry until a look that begins after this call. */
void reconcile_look_first(struct core *core, struct entry *entry);

/* As the scheduler is believed to have it, in the step's arena; NULL if it has none. */
const Native *reconcile_native(struct core *core, const struct entry *entry, const char *tag);

/* Whether it is believed to have one of that name. */
bool reconcile_has_name(struct core *core, const struct entry *entry, const char *name);

/* For an entry that takes a name from another, whose commands may still act. */
void reconcile_share_doubt(struct core *core, struct entry *entry, const struct entry *other);

/* Whether the scheduler keeps refusing its steps. */
bool reconcile_is_stuck(const struct entry *entry);

/* Whether the look that has just come may have begun before the entry's last step ended. */
bool reconcile_distrusts_look(const struct core *core, const struct entry *entry);

/* From now on the entry has natives. Unless it lists their names, all that are named after it are
 * its own. */
void reconcile_adopt(struct core *core, struct entry *entry);

/* Has every look at the scheduler compared with this entry, until it has no natives. */
void reconcile_track(struct core *core, struct entry *entry);

/* Whether the scheduler backs every held claim, and would let its native have these users. If not,
 * works towards that. */
bool reconcile_has_held(struct core *core, struct entry *entry, const Access *access);

/* Whether the entry may come from a backup, and be older than the scheduler. No step is taken for
 * it until its record has been audited. */
bool reconcile_awaits_audit(struct core *core, struct entry *entry);

/* Whether steps are under way, or are due as soon as the scheduler has been looked at. */
bool reconcile_is_busy(const struct entry *entry);

/* Whether the scheduler is known to have nothing of this entry. */
bool reconcile_is_clear(struct core *core, const struct entry *entry);

/* The scheduler's last word on a hold. */
char *reconcile_last_refusal(struct core *core, const struct entry *entry);

/* What the scheduler keeps saying against a committed native; "" if nothing. */
char *reconcile_complaint(struct core *core, const struct entry *entry, const char *tag);

/* When a job was last seen in the entry's natives; 0 if never. */
int64_t reconcile_last_job_at(const struct entry *entry);

/* While the peer observes: adds the steps that it would take, until there are `limit` lines. */
void reconcile_list_would(struct core *core, struct words *lines, size_t limit);

void reconcile_on_inventory(struct core *core);
void reconcile_on_step_done(struct core *core, const struct event *event);
void reconcile_discard(struct core *core, struct entry *entry);

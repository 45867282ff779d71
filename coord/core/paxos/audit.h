/* An audit asks a value's jury whether the value is still the newest. Every peer that keeps a value
 * does so now and then, because a new owner cannot know whom the old one failed to tell. */
#pragma once

#include "runtime/review.h"

/* Starts an audit if one is due, or says when one will be. */
void audit_review(struct core *core, struct entry *entry, struct wake *wake);

/* Makes the next review start an audit, because a write may have been missed. */
void audit_now(struct core *core, struct entry *entry);

/* Brings a scheduled audit forward. */
void audit_bring_forward(struct core *core, struct entry *entry);

/* Does the same, and schedules an audit if there is none. */
void audit_soon(struct core *core, struct entry *entry);

/* Whether an audit is due, under way or planned. */
bool audit_is_scheduled(const struct entry *entry);

/* Turns audits off, for a value whose only juror is this peer. */
void audit_never(struct entry *entry);
bool audit_is_off(const struct entry *entry);

/* Whether an audit since the last restart has found the value to be the newest. */
bool audit_has_passed(const struct entry *entry);

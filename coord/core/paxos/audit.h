/* A new owner cannot know whom the old one had yet to tell. So a peer that keeps a value asks its
 * jury now and then whether that is still the newest. */
#pragma once

#include "runtime/review.h"

/* Starts an audit if one is due, or says when one will be. */
void audit_review(struct core *core, struct entry *entry, struct wake *wake);

/* Something may have been missed, so the next review audits. */
void audit_now(struct core *core, struct entry *entry);

/* Brings forward an audit that is planned. */
void audit_hasten(struct core *core, struct entry *entry);

/* The same, and it plans one if none is. */
void audit_soon(struct core *core, struct entry *entry);

/* For a value in which no other peer has a say. */
void audit_never(struct entry *entry);
bool audit_is_needless(const struct entry *entry);

/* Whether an audit in this run has found the value to be the newest. */
bool audit_has_passed(const struct entry *entry);

/* Expands recurrence rules and applies patches. Both read time zones from the disk and may be slow,
 * so they run on a worker thread. They run one at a time, since libical is not thread-safe, and so
 * that clients cannot take all the threads that polling needs. Users take turns, so that one with
 * many slow changes holds up no other for long. */
#pragma once

#include "daemon/shell.h"

/* For EFFECT_EXPAND, EFFECT_EXPAND_RULE and EFFECT_PATCH. Copies the effect, and steps the core
 * with its result. */
void calendar_work_start(struct shell *shell, const struct effect *effect);

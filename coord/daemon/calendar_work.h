/* Expanding rules and applying patches. Both read time zones from the disk and may take long, so
 * they run off the loop. They run one at a time, since libical is not safe on several threads, and
 * so that clients cannot take all the threads that polling needs. */
#pragma once

#include "daemon/shell.h"

/* For EFFECT_EXPAND, EFFECT_EXPAND_RULE and EFFECT_PATCH. Copies the effect, and steps the core
 * with its result. */
void calendar_work_start(struct shell *shell, const struct effect *effect);

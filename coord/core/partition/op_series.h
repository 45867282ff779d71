/* Plans the operations that move a series' jobs and name from one occurrence to the next. */
#pragma once

#include "partition/op_planner.h"

/* Whether the entry is a live series. */
bool op_series_applies(const struct op_planner *planner);

/* Returns the native of the first occurrence after that time that is not about to end, or NULL. */
const Native *op_series_successor(const struct op_planner *planner, const char *tag, int64_t after);

/* An occurrence hands its queued jobs to the next one shortly before its end, and the series' name
 * after its end. */
void op_series_hand_over(struct op_planner *planner, const Native *native);

/* Moves on the jobs that were still queued when an occurrence ended, for example while resvd was
 * down. */
void op_series_rescue(struct op_planner *planner, const Inventory *have);

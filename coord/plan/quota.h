/* Applies a partition's quotas for accounts, and its share for self-service, to a reservation. It
 * has no side effects. */
#pragma once

#include "plan/vacancy.h"

struct allowance {
    uint64_t weight, cpus; /* UINT64_MAX for no limit */
    char *why;             /* names the quotas that apply; NULL if none does */
};

/* Whether any quota is for one of the want's accounts, or the view has a share. */
bool quota_applies(const struct view *view, const Want *want);

/* Returns what is left at the busiest moment of [start, end). With `committed_only`, held claims do
 * not count. */
struct allowance quota_allowance(struct arena *arena, const struct view *view, const Want *want,
                                 int64_t start, int64_t end, bool committed_only);

/* Cuts the vacancy down to nodes that, all together, stay within the quotas. */
void quota_limit(struct arena *arena, const struct view *view, const Want *want,
                 struct vacancy *vacancy);

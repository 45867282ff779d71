/* What a partition's quotas leave to a reservation. Pure. */
#pragma once

#include "plan/vacancy.h"

struct allowance {
    uint64_t nodes, cpus; /* UINT64_MAX for no limit */
    char *why;            /* names the quotas that apply; NULL if none does */
};

/* Whether any quota is for one of the want's accounts. */
bool quota_applies(const struct view *view, const Want *want);

/* What is left at the fullest moment of [start, end). With `hopeful`, undecided claims do not
 * count. */
struct allowance quota_allowance(struct arena *arena, const struct view *view, const Want *want,
                                 int64_t start, int64_t end, bool hopeful);

/* Cuts the vacancy down to nodes that, all together, stay within the quotas. */
void quota_limit(struct arena *arena, const struct view *view, const Want *want,
                 struct vacancy *vacancy);

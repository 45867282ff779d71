/* Adds up node-seconds by day, and compares them with a budget. It has no side effects. */
#pragma once

#include "proto/pb.h"

/* Whom a self-service booking is charged to: its accounts, given with commas between, or else its
 * booker. The result is in the arena, and is cut off after one more than PAYERS_MAX. */
struct words budget_payers(struct arena *arena, const char *accounts, const char *booker);

struct daily {
    uint32_t first_day, day_count;
    uint64_t *node_seconds;
};

struct daily daily_new(struct arena *arena, uint32_t first_day, uint32_t day_count);

/* The weight is as in amount.h. What lies outside the days is left out. */
void daily_add(struct daily daily, uint64_t weight, int64_t start, int64_t end);

/* The period in which a budget is exceeded the most. */
struct overrun {
    uint64_t total; /* 0 if there is none */
    uint64_t own;
    uint32_t first_day;
};

/* Looks only at periods in which `own` is more than `had`. All three have the same days. */
struct overrun budget_find_overrun(const Budget *budget, struct daily others, struct daily own,
                                   struct daily had);

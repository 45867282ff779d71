/* Node-hours and cost, added up by period and account. Periods are in UTC. */
#pragma once

#include "view/records.h"

enum usage_period {
    USAGE_BY_DAY,
    USAGE_BY_MONTH,
    USAGE_BY_YEAR,
    USAGE_IN_TOTAL,
};

bool usage_parse_period(const char *text, enum usage_period *period, struct error *error);

struct usage_amount {
    uint64_t node_seconds, cost; /* the cost is in millionths */
};

struct usage_sums {
    struct usage_sum {
        const char *period, *accounts;
        struct usage_amount used, booked; /* what is booked is still to come */
    } * items;
    size_t count;
};

/* Where a report ends unless it is told: at the end of next month. */
int64_t usage_default_end(int64_t now);

/* Of the reply's rows with any of those accounts, in those partitions. Sorted, in the arena. */
struct usage_sums usage_add_up(struct arena *arena, const Reply *reply, enum usage_period by,
                               struct words accounts, struct words partitions);

/* The caller owns the result. */
json_object *render_usage(struct arena *arena, struct usage_sums sums);

char *render_usage_csv(struct arena *arena, struct usage_sums sums);

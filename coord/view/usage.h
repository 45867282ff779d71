/* Reserved and used node-hours, and cost, added up. Periods are in UTC. */
#pragma once

#include "view/records.h"

/* How a report is grouped. The first four are by account too. */
enum usage_period {
    USAGE_BY_DAY,
    USAGE_BY_MONTH,
    USAGE_BY_YEAR,
    USAGE_IN_TOTAL,
    USAGE_BY_USER,
    USAGE_BY_RESERVATION,
};

/* "account" is another word for "total". */
bool usage_parse_period(const char *text, enum usage_period *by, struct error *error);

/* What the peers must be asked for. */
UsageQuery__Detail usage_detail_for(enum usage_period by);

struct usage_amount {
    uint64_t node_seconds, cost; /* the cost is in millionths */
};

struct license_use {
    const char *name;
    uint64_t reserved_seconds, booked_seconds;
};

struct usage_sum {
    const char *period, *accounts;
    const char *id, *name, *user; /* "" where they are unknown, or the report is not by them */
    struct usage_amount reserved, booked; /* what is booked is still to come */
    uint64_t lead_node_seconds, used_node_seconds;
    struct license_use *licenses;
    size_t license_count;
    bool has_polls, has_accounting; /* where its use comes from */
    bool lacks_use;                 /* of some of its reserved time */
    int64_t labelled_on;            /* the day of the row that gave its name and accounts */
};

struct usage_sums {
    struct usage_sum *items;
    size_t count;
    enum usage_period by;
    struct words troubles; /* a sentence for each partition whose use may be incomplete */
};

/* Where a report ends unless it is told: at the end of next month. */
int64_t usage_default_end(int64_t now);

/* Of the reply's rows with any of those accounts, in those partitions. Sorted, in the arena. */
struct usage_sums usage_add_up(struct arena *arena, const Reply *reply, enum usage_period by,
                               struct words accounts, struct words partitions);

/* False if nothing is known of its use, or a zero might be wrong. */
bool usage_is_known(const struct usage_sum *sum);

/* "accounting", "polls" or "mixed"; NULL if its use is not known. */
const char *usage_source_of(const struct usage_sum *sum);

/* "ansys:12.50,matlab:2.00": the hours for which each licence was reserved, or is still booked. */
char *usage_license_hours(struct arena *arena, const struct usage_sum *sum, bool is_booked);

/* The caller owns the result. */
json_object *render_usage(struct arena *arena, struct usage_sums sums);

char *render_usage_csv(struct arena *arena, struct usage_sums sums);

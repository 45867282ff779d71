/* The windows of reservations within a period. Results live in the arena. */
#pragma once

#include "view/records.h"

struct timeline {
    int64_t start, end;
    struct timeline_window {
        const Record *record;
        const Slot *slot;
    } * windows; /* those of one record follow each other */
    size_t count;
};

struct timeline timeline_collect(struct arena *arena, struct records records,
                                 struct words partitions, int64_t start, int64_t end);

/* Which of that many equal parts of the period has the moment, or is nearest to it. */
size_t timeline_column(const struct timeline *timeline, size_t columns, int64_t moment);

struct timeline_load {
    int64_t weight; /* in millionths of a node */
    int64_t maintenance_windows;
};

/* For each column, the most that is booked in the partition at any one moment within it. */
struct timeline_load *timeline_peaks(struct arena *arena, const struct timeline *timeline,
                                     const char *partition, size_t columns);

/* The caller owns the result. */
json_object *render_timeline(struct arena *arena, const struct timeline *timeline, int64_t now);

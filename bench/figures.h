/* Timing, and the report that the trials add to. */
#pragma once

#include "view/json.h"

struct bench {
    struct arena *arena, *scratch;
    const char *folder;
    size_t samples;        /* of each kind. The trials' sizes grow with it */
    const char *rig, *swf; /* or NULL */
    uint32_t replay_partitions, replay_nodes;
    double commit_ms; /* the latest median of a bare commit */
    json_object *json, *marks;
    struct text table, verdicts;
};

/* Something to time. `run` does it once. */
struct work {
    const char *key, *label;
    void (*run)(struct work *work, struct arena *scratch);
    void *subject;
    uint32_t size;
    double median_ms; /* set by figures_race */
};

double figures_now_ms(void);

/* Times each `samples` times, in rounds that take turns, and reports them. The first must be
 * figures_commit's. */
void figures_race(struct bench *bench, struct work *works, size_t count, size_t samples);
struct work figures_commit(struct bench *bench);

/* Sorts them. */
double figures_median(double *values, size_t count);

/* Returns the figure. */
double figures_add(struct bench *bench, const char *key, const char *label, double figure);

/* The mark holds if the figure is at most the limit. */
void figures_mark(struct bench *bench, const char *label, double figure, double limit);

void figures_skip(struct bench *bench, const char *what, const char *why);

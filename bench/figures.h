/* Timing, and the report that the trials add to. */
#pragma once

#include "view/json.h"

struct bench {
    struct arena *arena, *scratch;
    const char *folder;
    size_t samples;        /* per kind of work; the trials' sizes grow with it */
    const char *rig, *swf; /* or NULL */
    const char *request;   /* a pattern for those that the bounds trial sends; or NULL */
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
    double median_ms; /* set by figures_compare */
};

double figures_now_ms(void);

/* Times each work `samples` times, in interleaved rounds, and reports the results. The first work
 * must come from figures_commit. */
void figures_compare(struct bench *bench, struct work *works, size_t count, size_t samples);
struct work figures_commit(struct bench *bench);

/* Sorts them. */
double figures_median(double *values, size_t count);

/* Returns the figure. */
double figures_add(struct bench *bench, const char *key, const char *label, double figure);

/* Reports a target, which is met if the figure is at most the limit. */
void figures_mark(struct bench *bench, const char *label, double figure, double limit);

void figures_skip(struct bench *bench, const char *what, const char *why);

/* Timing, and the report that the trials add to. */
#pragma once

#include "view/json.h"

#define FIGURES_ROUNDS 10

struct bench {
    struct arena *arena, *scratch;
    const char *folder;
    const char *programs;  /* the folder of the resv and resvd to measure */
    const char *release;   /* that of an earlier release, to measure beside them; or NULL */
    size_t samples;        /* per kind of work; the trials' sizes grow with it */
    const char *rig, *swf; /* or NULL */
    const char *request;   /* a pattern for those that the bounds trial sends; or NULL */
    uint32_t replay_partitions, replay_nodes;
    double commit_ms; /* the latest median of a bare commit */
    json_object *json, *marks, *labels;
    struct text table, verdicts;
};

/* Begins an empty report. */
void figures_begin(struct bench *bench);

/* Adds the release's report, and sets each of its figures beside today's. */
void figures_add_release(struct bench *bench, const struct bench *release);

/* Ends the report, and returns it in the arena. */
const char *figures_end(struct bench *bench, bool as_json);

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

/* A figure that is a target too. */
void figures_add_mark(struct bench *bench, const char *key, const char *label, double figure,
                      double limit);

void figures_skip(struct bench *bench, const char *what, const char *why);

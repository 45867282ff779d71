#include "bench/figures.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/invariant.h"
#include "bench/baseline.h"

#define LABEL_WIDTH 76

double figures_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double figures_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[(count - 1) / 2];
}

static void put(struct bench *bench, json_object *json, const char *key, double figure)
{
    json_put(json, key,
             json_object_new_double_s(figure, arena_printf(bench->arena, "%.3f", figure)));
}

static void report(struct bench *bench, struct work *work, double *samples, size_t count,
                   size_t rounds, bool is_commit)
{
    double medians[FIGURES_ROUNDS];
    for (size_t round = 0; round < rounds; round++) {
        size_t first = count * round / rounds;
        medians[round] = figures_median(samples + first, count * (round + 1) / rounds - first);
    }
    figures_median(medians, rounds);
    work->median_ms = figures_median(samples, count);
    bench->commit_ms = is_commit ? work->median_ms : bench->commit_ms;
    if (json_object_object_get(bench->json, work->key))
        return;
    double tail = samples[(count - 1) * 99 / 100],
           spread = (medians[rounds - 1] - medians[0]) / work->median_ms,
           commits = work->median_ms / bench->commit_ms;
    json_object *item = json_object_new_object();
    json_put(bench->json, work->key, item);
    json_put_text(bench->labels, work->key, arena_printf(bench->arena, "%s, ms", work->label));
    put(bench, item, "median_ms", work->median_ms);
    put(bench, item, "p99_ms", tail);
    put(bench, item, "spread", spread);
    put(bench, item, "bare_commits", commits);
    text_addf(&bench->table, "%-*s %10.3f %9.3f %6.0f%% %8.1f\n", LABEL_WIDTH, work->label,
              work->median_ms, tail, spread * 100, commits);
}

void figures_compare(struct bench *bench, struct work *works, size_t count, size_t samples)
{
    size_t rounds = MIN(FIGURES_ROUNDS, samples);
    double *times = ARENA_ARRAY(bench->arena, double, count *samples);
    for (size_t round = 0; round < rounds; round++)
        for (size_t kind = 0; kind < count; kind++) {
            works[kind].run(&works[kind], bench->scratch); /* Connections are made on first use. */
            for (size_t i = samples * round / rounds; i < samples * (round + 1) / rounds; i++) {
                arena_reset(bench->scratch);
                double began = figures_now_ms();
                works[kind].run(&works[kind], bench->scratch);
                times[kind * samples + i] = figures_now_ms() - began;
            }
        }
    for (size_t kind = 0; kind < count; kind++)
        report(bench, &works[kind], times + kind * samples, samples, rounds, kind == 0);
}

static void commit(struct work *work, struct arena *scratch)
{
    (void)scratch;
    baseline_commit(work->subject);
}

struct work figures_commit(struct bench *bench)
{
    static struct baseline *baseline;
    baseline = baseline ? baseline : baseline_create(bench->folder);
    return (struct work){"lmdb_commit", "a bare LMDB commit", commit, baseline};
}

double figures_add(struct bench *bench, const char *key, const char *label, double figure)
{
    put(bench, bench->json, key, figure);
    json_put_text(bench->labels, key, label);
    text_addf(&bench->table, "%-*s %10.*f\n", LABEL_WIDTH, label,
              figure < 100 && figure != floor(figure) ? 2 : 0, figure);
    return figure;
}

void figures_mark(struct bench *bench, const char *label, double figure, double limit)
{
    json_object *mark = json_object_new_object();
    json_put_text(mark, "mark", label);
    put(bench, mark, "figure", figure);
    put(bench, mark, "limit", limit);
    json_put(mark, "holds", json_object_new_boolean(figure <= limit));
    json_object_array_add(bench->marks, mark);
    text_addf(&bench->verdicts, "%-*s %10.2f %9.2f  %s\n", LABEL_WIDTH, label, figure, limit,
              figure <= limit ? "holds" : "MISSED");
}

void figures_add_mark(struct bench *bench, const char *key, const char *label, double figure,
                      double limit)
{
    figures_mark(bench, label, figures_add(bench, key, label, figure), limit);
}

void figures_skip(struct bench *bench, const char *what, const char *why)
{
    json_put_text(bench->json, arena_printf(bench->arena, "%s_skipped", what), why);
    text_addf(&bench->table, "%s: skipped, since %s\n", what, why);
}

void figures_begin(struct bench *bench)
{
    bench->json = json_object_new_object();
    bench->labels = json_object_new_object();
    bench->marks = json_object_new_array();
    bench->table = bench->verdicts = (struct text){.arena = bench->arena};
    json_put_number(bench->json, "samples", bench->samples);
    text_addf(&bench->table, "%-*s %10s %9s %7s %8s\n", LABEL_WIDTH, "", "median ms", "99% ms",
              "spread", "commits");
}

static double figure_of(json_object *json)
{
    return json_object_get_double(json_object_is_type(json, json_type_object)
                                      ? json_object_object_get(json, "median_ms")
                                      : json);
}

void figures_add_release(struct bench *bench, const struct bench *release)
{
    if (json_object_object_length(release->labels))
        text_addf(&bench->table, "\n%-*s %10s %9s %7s\n", LABEL_WIDTH, "beside the release",
                  "today", "release", "ratio");
    json_object_object_foreach(release->labels, key, label)
    {
        double now = figure_of(json_object_object_get(bench->json, key)),
               was = figure_of(json_object_object_get(release->json, key));
        text_addf(&bench->table, "%-*s %10.3f %9.3f %7s\n", LABEL_WIDTH,
                  json_object_get_string(label), now, was,
                  was > 0 ? arena_printf(bench->arena, "%.2f", now / was) : "");
    }
    json_put(bench->json, "release", release->json);
    json_object_put(release->labels);
    json_object_put(release->marks);
}

const char *figures_end(struct bench *bench, bool as_json)
{
    json_put(bench->json, "marks", bench->marks);
    json_object_put(bench->labels);
    if (bench->verdicts.length)
        text_addf(&bench->table, "\n%-*s %10s %9s\n%s", LABEL_WIDTH, "mark", "figure", "at most",
                  bench->verdicts.bytes);
    const char *text = json_finish(bench->arena, bench->json, true);
    return as_json ? text : bench->table.bytes;
}

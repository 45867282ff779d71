#include "bench/figures.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/invariant.h"
#include "bench/baseline.h"

#define ROUNDS 10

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
    double medians[ROUNDS];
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
    put(bench, item, "median_ms", work->median_ms);
    put(bench, item, "p99_ms", tail);
    put(bench, item, "spread", spread);
    put(bench, item, "bare_commits", commits);
    text_addf(&bench->table, "%-52s %10.3f %9.3f %6.0f%% %8.1f\n", work->label, work->median_ms,
              tail, spread * 100, commits);
}

void figures_compare(struct bench *bench, struct work *works, size_t count, size_t samples)
{
    size_t rounds = MIN(ROUNDS, samples);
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
    return (struct work){"lmdb_commit", "bare LMDB commit", commit, baseline};
}

double figures_add(struct bench *bench, const char *key, const char *label, double figure)
{
    put(bench, bench->json, key, figure);
    text_addf(&bench->table, "%-52s %10.*f\n", label,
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
    text_addf(&bench->verdicts, "%-52s %10.2f %9.2f  %s\n", label, figure, limit,
              figure <= limit ? "holds" : "MISSED");
}

void figures_skip(struct bench *bench, const char *what, const char *why)
{
    json_put_text(bench->json, arena_printf(bench->arena, "%s_skipped", what), why);
    text_addf(&bench->table, "%s: skipped, since %s\n", what, why);
}

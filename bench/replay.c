/* Books a workload twice: as resv does, and with each request kept to one partition. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "bench/site.h"
#include "bench/trials.h"

#define SECONDS_MAX 3e9

struct demand {
    int64_t start, length;
    uint32_t nodes;
    size_t line;
};

struct workload {
    struct demand *items;
    size_t count;
};

static int by_start(const void *left, const void *right)
{
    const struct demand *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->line > b->line) - (a->line < b->line);
}

/* The first fields are: number, submit time, wait, run time and processors. -1 means unknown. */
static bool read_fields(struct arena *arena, const char *line, double fields[5])
{
    struct words words = text_split(arena, line, " \t\r\n");
    for (size_t i = 0; i < 5; i++) {
        char *end = NULL;
        fields[i] = i < words.count ? strtod(words.items[i], &end) : 0;
        if (!end || *end || !(fields[i] >= -1 && fields[i] < SECONDS_MAX))
            return false;
    }
    return true;
}

static struct workload read_swf(struct bench *bench)
{
    FILE *file = text_equal(bench->swf, "-") ? stdin : fopen(bench->swf, "re");
    if (!file)
        child_give_up("cannot read %s: %s", bench->swf, strerror(errno));
    struct workload jobs = {0};
    char *buffer = NULL;
    for (size_t number = 1, size = 0; getline(&buffer, &size, file) >= 0; number++) {
        const char *line = buffer + (text_starts(buffer, "\xEF\xBB\xBF") ? 3 : 0);
        double fields[5];
        line += strspn(line, " \t\r\n");
        arena_reset(bench->scratch);
        if (!*line || *line == ';')
            continue;
        if (!read_fields(bench->scratch, line, fields))
            child_give_up("line %zu of %s is not in the Standard Workload Format. If the file is "
                          "compressed, use 'zcat FILE | resv-bench --swf -'",
                          number, bench->swf);
        struct demand job = {(int64_t)(MAX(fields[1], 0) + MAX(fields[2], 0)), (int64_t)fields[3],
                             (uint32_t)MAX(fields[4], 0), number};
        if (job.length >= 1 && job.nodes)
            ARENA_PUSH(bench->arena, jobs.items, jobs.count, job);
    }
    free(buffer);
    if (file != stdin)
        fclose(file);
    if (!jobs.count)
        child_give_up("%s has no job that ran for a second or more", bench->swf);
    qsort(jobs.items, jobs.count, sizeof *jobs.items, by_start);
    for (size_t i = jobs.count; i--;)
        jobs.items[i].start -= jobs.items[0].start;
    return jobs;
}

/* Draws from a log-uniform distribution. */
static int64_t draw(uint64_t *random, double least, double most)
{
    return (int64_t)(least * pow(most / least, (double)random_between(random, 0, 1000) / 1000) +
                     0.5);
}

/* A request comes every four hours, for ten minutes to three months ahead. */
static struct workload draw_mix(struct bench *bench)
{
    struct workload mix = {ARENA_ARRAY(bench->arena, struct demand, 2 * bench->samples),
                           2 * bench->samples};
    uint64_t random = 1;
    for (size_t i = 0; i < mix.count; i++) {
        mix.items[i].start = (int64_t)i * 4 * HOUR + draw(&random, 600, 90.0 * DAY);
        mix.items[i].length = draw(&random, 1800, DAY);
        mix.items[i].nodes =
            (uint32_t)draw(&random, 1, (double)bench->replay_partitions * bench->replay_nodes);
    }
    return mix;
}

/* Returns how many shards the booking got. `partition` counts from 1, and 0 means any. */
static size_t book(struct bench *bench, struct site *site, const struct demand *demand,
                   size_t partition)
{
    struct arena *arena = bench->scratch;
    struct error error;
    arena_reset(arena);
    Request *request =
        site_create_request(arena, demand->nodes, site->next_start + demand->start, demand->length);
    if (partition)
        PB_ADD(arena, request->create->spec->need, partitions,
               arena_printf(arena, "p%zu", partition));
    const Reply *reply = client_call(arena, site->sockets[0], request, &error);
    if (!reply || (reply->failure->status && !text_equal(reply->failure->code, "does_not_fit")))
        child_give_up("%s", reply ? reply->failure->message : error.text);
    const Record *record =
        reply->failure->status ? NULL : PB_UNPACK(arena, record, reply->records[0]);
    return record ? record->slots[0]->n_shards : 0;
}

void trial_replay(struct bench *bench)
{
    struct workload workload = bench->swf ? read_swf(bench) : draw_mix(bench);
    const struct site_plan plan = {bench->replay_partitions, bench->replay_nodes};
    struct site *joined = site_start(bench, plan), *apart = site_start(bench, plan);
    double fit = 0, spanned = 0, refused_apart = 0;
    for (size_t i = 0; i < workload.count; i++) {
        const struct demand *demand = &workload.items[i];
        size_t shards = book(bench, joined, demand, 0), alone = 0;
        for (size_t partition = 1; !alone && demand->nodes <= plan.nodes && partition <= plan.peers;
             partition++)
            alone = book(bench, apart, demand, partition);
        fit += shards > 0;
        spanned += shards > 1;
        refused_apart += !alone;
    }
    figures_add(bench, "replay_requests",
                arena_printf(bench->arena, "requests replayed on %zu partitions of %u nodes",
                             plan.peers, plan.nodes),
                (double)workload.count);
    figures_add(bench, "replay_fit", "  fit", fit);
    figures_add(bench, "replay_spanned", "  had to span", spanned);
    figures_add(bench, "replay_refused", "  were refused", (double)workload.count - fit);
    figures_add(bench, "replay_refused_without_spanning", "  are refused with no spanning",
                refused_apart);
    site_stop(joined);
    site_stop(apart);
}

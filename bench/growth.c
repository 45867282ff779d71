/* Trials of costs that must stay flat, or grow no faster than their input. */
#include <signal.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "bench/crowd.h"
#include "bench/trials.h"
#include "sim/quiet.h"

#define CHURN_PARTS 10

static char *stored_id(struct work *work, struct arena *scratch)
{
    static uint64_t calls;
    return arena_printf(scratch, "R%u.p1", (unsigned)(1 + ++calls * 7919 % work->size));
}

static void show(struct work *work, struct arena *scratch)
{
    site_ask(((struct site *)work->subject)->sockets[0], scratch,
             client_request(scratch, REQUEST__BODY_SHOW, stored_id(work, scratch)));
}

static void route(struct work *work, struct arena *scratch)
{
    site_ask(((struct site *)work->subject)->sockets[0], scratch,
             client_request(scratch, REQUEST__BODY_JOB_QUERY, stored_id(work, scratch)));
}

static double restart_ms(struct site *site)
{
    site_stop_peer(site, 0, SIGKILL);
    double began = figures_now_ms();
    site_start_peer(site, 0);
    return figures_now_ms() - began;
}

void trial_stored(struct bench *bench)
{
    const struct site_plan plan = {1, TRIAL_NODES};
    struct site *small = site_start(bench, plan), *large = site_start(bench, plan);
    uint32_t few = (uint32_t)bench->samples, many = 100 * few;
    crowd_run((struct crowd){small, 4}, few);
    crowd_run((struct crowd){large, 4}, many / 10);
    double tenth_ms = restart_ms(large), before = child_kilobytes(large->pids[0], "RssAnon:");
    crowd_run((struct crowd){large, 4}, many - many / 10);
    double each = (child_kilobytes(large->pids[0], "RssAnon:") - before) * 1024 / (0.9 * many);
    struct work works[7] = {figures_commit(bench)};
    const struct work kinds[] = {
        {"create", .run = trial_create}, {"show", .run = show}, {"route", .run = route}};
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
        const struct work *kind = &kinds[i / 2];
        uint32_t stored = i % 2 ? many : few;
        works[i + 1] = (struct work){
            arena_printf(bench->arena, "%s_among_%s", kind->key, i % 2 ? "many" : "few"),
            arena_printf(bench->arena, "%s with %u stored", kind->key, stored), kind->run,
            i % 2 ? large : small, i < 2 ? 4 : stored};
    }
    figures_compare(bench, works, COUNT_OF(works), MAX(bench->samples / 4, 1));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        figures_mark(
            bench,
            arena_printf(bench->arena, "%s with %u stored, against %u", kinds[i].key, many, few),
            works[2 * i + 2].median_ms / works[2 * i + 1].median_ms, 1.5);
    figures_add_mark(bench, "heap_bytes_each", "bytes of heap for each reservation", each, 1000);
    figures_add(bench, "restart_tenth_ms",
                arena_printf(bench->arena, "restart with %u stored, ms", many / 10), tenth_ms);
    double whole_ms = figures_add(bench, "restart_ms",
                                  arena_printf(bench->arena, "restart with %u stored, ms", many),
                                  restart_ms(large));
    figures_mark(bench, "a restart with ten times as many stored, against one with few",
                 whole_ms / tenth_ms, 12);
    site_stop(small);
    site_stop(large);
}

/* The search has to go past every claim, since half of each partition is taken in every hour. */
static void find_earliest(struct work *work, struct arena *scratch)
{
    struct site *site = work->subject;
    Request *request =
        site_create_request(scratch, 66667, site->next_start - (int64_t)work->size * HOUR, HOUR);
    request->dry_run = request->create->earliest = true;
    INVARIANT(site_record(site->sockets[0], scratch, request)->slots[0]->start == site->next_start);
}

void trial_earliest(struct bench *bench)
{
    struct site *site = site_start(bench, (struct site_plan){4, 25000});
    uint32_t few = (uint32_t)MAX(bench->samples / 4, 1), many = 10 * few;
    for (uint32_t i = 0; i < many; i++) {
        arena_reset(bench->scratch);
        site_ask(site->sockets[0], bench->scratch,
                 site_next_named_request(site, bench->scratch, 4, 12500));
    }
    struct work works[] = {
        figures_commit(bench),
        {"earliest_few",
         arena_printf(bench->arena, "earliest 66667 of 100000 nodes, past %u claims", 4 * few),
         find_earliest, site, few},
        {"earliest_many",
         arena_printf(bench->arena, "earliest 66667 of 100000 nodes, past %u claims", 4 * many),
         find_earliest, site, many}};
    figures_compare(bench, works, COUNT_OF(works), 20);
    figures_mark(bench, "--earliest past ten times the claims, against past few",
                 works[2].median_ms / works[1].median_ms, 10);
    site_stop(site);
}

void trial_churn(struct bench *bench)
{
    struct site *site =
        site_start(bench, (struct site_plan){1, TRIAL_NODES, .settings = "{\"history\": \"1s\"}"});
    size_t count = bench->samples * bench->samples;
    double megabytes[CHURN_PARTS];
    int64_t first_start = site->next_start;
    for (size_t part = 0; part < CHURN_PARTS; part++) {
        site->next_start = first_start;
        crowd_run((struct crowd){site, 4, .deletes = true}, MIN(count, 1000000) / CHURN_PARTS);
        megabytes[part] = child_kilobytes(site->pids[0], "RssAnon:") / 1024;
    }
    figures_add(bench, "churn_early_mb", "MB of heap after a fifth of the creates and deletes",
                megabytes[1]);
    figures_add(
        bench, "churn_late_mb",
        arena_printf(bench->arena, "MB of heap after %zu creates and deletes", MIN(count, 1000000)),
        megabytes[CHURN_PARTS - 1]);
    figures_mark(bench, "the heap after all those creates and deletes, against after a fifth",
                 megabytes[CHURN_PARTS - 1] / megabytes[1], 1.2);
    site_stop(site);
}

void trial_idle(struct bench *bench)
{
    size_t peers = MIN(MAX(bench->samples, 20), 1000);
    double few =
        figures_add(bench, "idle_messages_few", "idle messages a second for each of 10 simulated",
                    quiet_messages_per_peer_second(10));
    double many = figures_add(
        bench, "idle_messages_many",
        arena_printf(bench->arena, "idle messages a second for each of %zu simulated", peers),
        quiet_messages_per_peer_second(peers));
    figures_mark(bench, "a peer's idle messages at a large site, against a small one", many / few,
                 1.05);
}

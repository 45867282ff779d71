/* How long a create takes, and how many a second there can be. */
#include "base/invariant.h"
#include "bench/baseline.h"
#include "bench/crowd.h"
#include "bench/trials.h"

#define SPANNING (3 * TRIAL_NODES - 1)
#define THROUGHPUT_ROUNDS 5

void trial_create(struct work *work, struct arena *scratch)
{
    struct site *site = work->subject;
    site_ask(site->sockets[0], scratch, site_next_request(site, scratch, work->size));
}

static void create_by_name(struct work *work, struct arena *scratch)
{
    struct site *site = work->subject;
    site_ask(site->sockets[0], scratch, site_next_named_request(site, scratch, 3, work->size));
}

static void round_trip(struct work *work, struct arena *scratch)
{
    (void)scratch;
    baseline_round_trip(work->subject);
}

static void transact(struct work *work, struct arena *scratch)
{
    (void)scratch;
    if (!work->subject || !etcd_put_new(work->subject))
        child_give_up("etcd refuses a transaction");
}

static bool start_etcd(struct bench *bench, struct etcd *etcd)
{
    bool started = etcd_start(etcd, bench->arena, bench->folder);
    if (!started)
        figures_skip(bench, "etcd", "it is not installed");
    return started;
}

void trial_latency(struct bench *bench)
{
    struct site *site = site_start(bench->arena, bench->folder, (struct site_plan){3, TRIAL_NODES});
    figures_add(bench, "idle_peer_mb", "idle peer, MB resident",
                child_kilobytes(site->pids[0], "VmRSS:") / 1024);
    figures_add(bench, "idle_peer_private_mb", "  of which not mapped from files",
                child_kilobytes(site->pids[0], "RssAnon:") / 1024);
    struct etcd etcd = {0};
    bool has_etcd = start_etcd(bench, &etcd);
    struct work commit = figures_commit(bench);
    struct work works[] = {commit,
                           {"zmq_round_trip", "ZeroMQ round trip", round_trip, commit.subject},
                           {"local_create", "local create", trial_create, site, TRIAL_NODES / 2},
                           {"spanning_create", "spanning create", trial_create, site, SPANNING},
                           {"etcd_transaction", "etcd transaction", transact,
                            has_etcd ? grpc_connect(etcd.ports[etcd.leader], 30000) : NULL}};
    figures_compare(bench, works, COUNT_OF(works) - !has_etcd, bench->samples);
    figures_mark(bench, "spanning create / floor",
                 works[3].median_ms / (2 * works[0].median_ms + 2 * works[1].median_ms), 2.5);
    if (has_etcd)
        figures_mark(bench, "spanning create / etcd transaction",
                     works[3].median_ms / works[4].median_ms, 1);
    figures_mark(bench, "local create / bare commit", works[2].median_ms / works[0].median_ms, 1.5);
    grpc_close(works[4].subject);
    etcd_stop(&etcd);
    site_stop(site);
}

void trial_throughput(struct bench *bench)
{
    struct site *site = site_start(bench->arena, bench->folder, (struct site_plan){3, TRIAL_NODES});
    struct etcd etcd = {0};
    bool has_etcd = start_etcd(bench, &etcd);
    const struct crowd crowds[] = {{site, TRIAL_NODES / 2}, {site, SPANNING}, {.etcd = &etcd}};
    double rates[COUNT_OF(crowds)][THROUGHPUT_ROUNDS];
    for (size_t round = 0; round < THROUGHPUT_ROUNDS; round++)
        for (size_t i = 0; i < COUNT_OF(crowds) - !has_etcd; i++)
            rates[i][round] = crowd_run(crowds[i], 4 * bench->samples);
    double local = figures_add(bench, "local_per_second", "64 clients: local creates a second",
                               figures_median(rates[0], THROUGHPUT_ROUNDS));
    double spanning =
        figures_add(bench, "spanning_per_second", "64 clients: spanning creates a second",
                    figures_median(rates[1], THROUGHPUT_ROUNDS));
    if (has_etcd) {
        double etcd_rate =
            figures_add(bench, "etcd_per_second", "64 clients: etcd transactions a second",
                        figures_median(rates[2], THROUGHPUT_ROUNDS));
        figures_mark(bench, "etcd's rate / spanning creates'", etcd_rate / spanning, 1);
        figures_mark(bench, "5 x etcd's rate / local creates'", 5 * etcd_rate / local, 1);
    }
    etcd_stop(&etcd);
    site_stop(site);
}

void trial_size(struct bench *bench)
{
    struct site *site = site_start(bench->arena, bench->folder, (struct site_plan){3, 34000});
    struct work works[7] = {figures_commit(bench)};
    for (uint32_t i = 1, nodes = 1; i < COUNT_OF(works); i++, nodes *= 10)
        works[i] = (struct work){arena_printf(bench->arena, "create_%u_nodes", nodes),
                                 arena_printf(bench->arena, "create of %u in 102000 nodes", nodes),
                                 trial_create, site, nodes};
    figures_compare(bench, works, COUNT_OF(works), MAX(bench->samples / 10, 1));
    site_stop(site);
}

static double messages_for_each(struct bench *bench, struct work *work)
{
    /* Reading the counts takes messages too. */
    uint64_t first = site_messages(work->subject, bench->scratch),
             second = site_messages(work->subject, bench->scratch);
    for (size_t i = 0; i < 100; i++)
        work->run(work, bench->scratch);
    return (double)(site_messages(work->subject, bench->scratch) - second - (second - first)) / 100;
}

void trial_peers(struct bench *bench)
{
    struct site *few = site_start(bench->arena, bench->folder, (struct site_plan){3, TRIAL_NODES}),
                *many =
                    site_start(bench->arena, bench->folder, (struct site_plan){64, TRIAL_NODES});
    struct work works[] = {
        figures_commit(bench),
        {"named_3_peers", "three partitions by name, of 3 peers", create_by_name, few, 4},
        {"named_64_peers", "three partitions by name, of 64 peers", create_by_name, many, 4},
        {"counted_3_peers", "three partitions by count, of 3 peers", trial_create, few, SPANNING},
        {"counted_64_peers", "three partitions by count, of 64 peers", trial_create, many,
         SPANNING}};
    double few_messages =
        figures_add(bench, "messages_3_peers", "messages for one by name, of 3 peers",
                    messages_for_each(bench, &works[1]));
    double many_messages =
        figures_add(bench, "messages_64_peers", "messages for one by name, of 64 peers",
                    messages_for_each(bench, &works[2]));
    figures_compare(bench, works, COUNT_OF(works), MAX(bench->samples / 2, 1));
    figures_mark(bench, "64 peers / 3, by name", works[2].median_ms / works[1].median_ms, 1.5);
    figures_mark(bench, "64 peers / 3, by count", works[4].median_ms / works[3].median_ms, 1.5);
    figures_mark(bench, "64 peers - 3, messages by name", many_messages - few_messages, 0.5);
    site_stop(few);
    site_stop(many);
}

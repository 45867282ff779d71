/* How long a create takes, and how many a second there can be. */
#include "base/invariant.h"
#include "base/quantity.h"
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

/* Spanning reservations that are booked beforehand, with room to grow. */
struct stock {
    struct site *site;
    struct words ids;
    size_t altered, deleted;
};

static void alter(struct work *work, struct arena *scratch)
{
    struct stock *stock = work->subject;
    Patch *patch = PB_NEW(scratch, patch);
    patch->extend = MINUTE;
    /* Only the client library can make a patch into what an earlier release takes. */
    struct client client = site_client(stock->site);
    const Reply *reply =
        client_patch(&client, scratch, stock->ids.items[stock->altered++], patch, false);
    if (reply->failure->status)
        child_give_up("%s", reply->failure->message);
}

static void delete (struct work *work, struct arena *scratch)
{
    struct stock *stock = work->subject;
    Request *request =
        client_request(scratch, REQUEST__BODY_DELETE, stock->ids.items[stock->deleted++]);
    request->delete_ = PB_NEW(scratch, delete);
    site_ask(stock->site->sockets[0], scratch, request);
}

static struct stock book_stock(struct bench *bench, struct site *site)
{
    struct stock stock = {site};
    /* Each round has one more run, which is not timed. */
    for (size_t i = 0; i < 2 * bench->samples && i < bench->samples + FIGURES_ROUNDS; i++) {
        arena_reset(bench->scratch);
        Request *request = site_next_request(site, bench->scratch, SPANNING);
        request->create->slots[0]->end -= HOUR / 2;
        words_add(
            bench->arena, &stock.ids,
            arena_strdup(bench->arena, site_record(site->sockets[0], bench->scratch, request)->id));
    }
    return stock;
}

/* A tenth is too fine a difference for two runs apart, so here the release takes turns too. */
static void compare_creates_with_release(struct bench *bench)
{
    struct site *today = site_start(bench, (struct site_plan){3, TRIAL_NODES}),
                *release = site_start(
                    bench, (struct site_plan){3, TRIAL_NODES, .programs = bench->release});
    struct work works[] = {
        figures_commit(bench),
        {"local_create_today", "by turns: today's create in one partition", trial_create, today,
         TRIAL_NODES / 2},
        {"local_create_release", "by turns: the release's create in one partition", trial_create,
         release, TRIAL_NODES / 2},
        {"spanning_create_today", "by turns: today's create across three", trial_create, today,
         SPANNING},
        {"spanning_create_release", "by turns: the release's create across three", trial_create,
         release, SPANNING}};
    figures_compare(bench, works, COUNT_OF(works), 3 * bench->samples);
    figures_mark(bench, "a create in one partition, against the release's",
                 works[1].median_ms / works[2].median_ms, 1.1);
    figures_mark(bench, "a create across three partitions, against the release's",
                 works[3].median_ms / works[4].median_ms, 1.1);
    site_stop(today);
    site_stop(release);
}

void trial_latency(struct bench *bench)
{
    struct site *site = site_start(bench, (struct site_plan){3, TRIAL_NODES});
    figures_add(bench, "idle_peer_mb", "an idle peer's resident memory, MB",
                child_kilobytes(site->pids[0], "VmRSS:") / 1024);
    figures_add_mark(bench, "idle_peer_private_mb",
                     "an idle peer's own memory, not mapped from files, MB",
                     child_kilobytes(site->pids[0], "RssAnon:") / 1024, 5);
    struct etcd etcd = {0};
    bool has_etcd = start_etcd(bench, &etcd);
    struct stock stock = book_stock(bench, site);
    struct work commit = figures_commit(bench);
    struct work works[] = {
        commit,
        {"zmq_round_trip", "a ZeroMQ round trip", round_trip, commit.subject},
        {"local_create", "a create in one partition", trial_create, site, TRIAL_NODES / 2},
        {"spanning_create", "a create across three partitions", trial_create, site, SPANNING},
        {"spanning_alter", "an extension across three partitions", alter, &stock},
        {"spanning_delete", "a delete across three partitions", delete, &stock},
        {"etcd_transaction", "an etcd transaction", transact,
         has_etcd ? grpc_connect(etcd.ports[etcd.leader], 30000) : NULL}};
    figures_compare(bench, works, COUNT_OF(works) - !has_etcd, bench->samples);
    if (has_etcd)
        figures_mark(bench, "a create across three partitions, against an etcd transaction",
                     works[3].median_ms / works[6].median_ms, 1.5);
    figures_mark(bench, "a create in one partition, against a bare commit",
                 works[2].median_ms / works[0].median_ms, 1.5);
    figures_mark(bench, "an extension, against a create", works[4].median_ms / works[3].median_ms,
                 1.2);
    figures_mark(bench, "a delete, against a create", works[5].median_ms / works[3].median_ms, 1.2);
    grpc_close(works[6].subject);
    etcd_stop(&etcd);
    site_stop(site);
    if (bench->release)
        compare_creates_with_release(bench);
}

void trial_throughput(struct bench *bench)
{
    struct site *site = site_start(bench, (struct site_plan){3, TRIAL_NODES});
    struct etcd etcd = {0};
    bool has_etcd = start_etcd(bench, &etcd);
    const struct crowd crowds[] = {{site, TRIAL_NODES / 2}, {site, SPANNING}, {.etcd = &etcd}};
    double rates[COUNT_OF(crowds)][THROUGHPUT_ROUNDS];
    for (size_t round = 0; round < THROUGHPUT_ROUNDS; round++)
        for (size_t i = 0; i < COUNT_OF(crowds) - !has_etcd; i++)
            rates[i][round] = crowd_run(crowds[i], 4 * bench->samples);
    figures_add(bench, "local_per_second", "64 clients: local creates a second",
                figures_median(rates[0], THROUGHPUT_ROUNDS));
    double spanning =
        figures_add(bench, "spanning_per_second", "64 clients: spanning creates a second",
                    figures_median(rates[1], THROUGHPUT_ROUNDS));
    if (has_etcd) {
        double etcd_rate =
            figures_add(bench, "etcd_per_second", "64 clients: etcd transactions a second",
                        figures_median(rates[2], THROUGHPUT_ROUNDS));
        figures_mark(bench,
                     "64 clients: etcd's rate, against that of creates across three partitions",
                     etcd_rate / spanning, 1);
    }
    etcd_stop(&etcd);
    site_stop(site);
}

void trial_size(struct bench *bench)
{
    struct site *site = site_start(bench, (struct site_plan){3, 34000});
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
    struct site *few = site_start(bench, (struct site_plan){3, TRIAL_NODES}),
                *many = site_start(bench, (struct site_plan){64, TRIAL_NODES});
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
    figures_mark(bench, "a create among 64 peers against 3, with its partitions named",
                 works[2].median_ms / works[1].median_ms, 1.5);
    figures_mark(bench, "a create among 64 peers against 3, placed by count",
                 works[4].median_ms / works[3].median_ms, 1.5);
    figures_mark(bench, "more messages among 64 peers than among 3, with its partitions named",
                 many_messages - few_messages, 0.5);
    site_stop(few);
    site_stop(many);
}

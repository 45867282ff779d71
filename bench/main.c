#include <ftw.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "base/text.h"
#include "bench/baseline.h"
#include "bench/site.h"
#include "render/json.h"

#define ROUNDS 10
#define SAMPLES_MAX 100000

static const char USAGE[] =
    "usage: resv-bench [--samples N] [--dir FOLDER] [--json]\n"
    "\n"
    "Starts three peers on loopback, and times bookings beside a bare LMDB commit and a ZeroMQ\n"
    "round trip, in rounds that take turns. Syncs and CURVE are on.\n"
    "\n"
    "  --samples N   of each kind; default: 1000\n"
    "  --dir FOLDER  on the disk to measure; default: /var/tmp\n"
    "  --json        print JSON\n";

enum work {
    COMMIT,
    ROUND_TRIP,
    LOCAL,
    SPANNING,
    WORK_COUNT
};

static const char *const KEYS[] = {"lmdb_commit", "zmq_round_trip", "local_create",
                                   "spanning_create"};
static const char *const LABELS[] = {"bare LMDB commit", "ZeroMQ round trip", "local create",
                                     "spanning create"};

struct bench {
    struct arena *arena, *scratch;
    struct site site;
    struct baseline *baseline;
    int64_t next_start;
    const char *last_id;
    size_t count;
    double *samples_ms[WORK_COUNT];
    double idle_mb, failover_ms;
};

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static const Record *record_in(struct bench *bench, const Reply *reply)
{
    return PB_UNPACK(bench->scratch, record, reply->records[0]);
}

/* Each in a window of its own. By count, so a spanning one includes its round of offers. */
static void book(struct bench *bench, uint32_t nodes, size_t shards)
{
    Request *request = client_request(bench->scratch, REQUEST__BODY_CREATE, "");
    Slot *slot = PB_NEW(bench->scratch, slot);
    slot->start = bench->next_start;
    slot->end = bench->next_start += HOUR;
    request->create = PB_NEW(bench->scratch, create);
    request->create->spec->need->min_nodes = request->create->spec->need->max_nodes = nodes;
    PB_ADD(bench->scratch, request->create, slots, slot);
    const Record *record = record_in(bench, site_ask(&bench->site, 0, bench->scratch, request));
    INVARIANT(record->slots[0]->n_shards == shards);
    bench->last_id = record->id;
}

static double time_once(struct bench *bench, enum work work)
{
    arena_reset(bench->scratch);
    double began = now_ms();
    if (work == COMMIT)
        baseline_commit(bench->baseline);
    else if (work == ROUND_TRIP)
        baseline_round_trip(bench->baseline);
    else
        book(bench, work == LOCAL ? SITE_NODES / 2 : SITE_NODES * SITE_PEERS - 1,
             work == LOCAL ? 1 : SITE_PEERS);
    return now_ms() - began;
}

/* On a site of its own, so that it is one reservation's owner that is replaced. */
static void time_failover(struct bench *bench, const char *folder)
{
    site_start(&bench->site, bench->arena, folder);
    bench->idle_mb = site_resident_mb(&bench->site, 0);
    time_once(bench, SPANNING);
    const Request *show = client_request(bench->scratch, REQUEST__BODY_SHOW, bench->last_id);
    double began = now_ms();
    site_stop_peer(&bench->site, 0, SIGKILL);
    while (text_equal(record_in(bench, site_ask(&bench->site, 1, bench->scratch, show))->owner,
                      "alpha") &&
           now_ms() - began < 60000)
        usleep(5000);
    bench->failover_ms = now_ms() - began;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void stop_site(struct bench *bench)
{
    for (size_t i = 0; i < SITE_PEERS; i++)
        site_stop_peer(&bench->site, i, SIGTERM);
}

static void measure(struct bench *bench, const char *folder)
{
    time_failover(bench, arena_printf(bench->arena, "%s/failover", folder));
    stop_site(bench);
    site_start(&bench->site, bench->arena, arena_printf(bench->arena, "%s/latency", folder));
    bench->baseline = baseline_create(folder);
    for (enum work work = 0; work < WORK_COUNT; work++) {
        bench->samples_ms[work] = ARENA_ARRAY(bench->arena, double, bench->count);
        time_once(bench, work); /* Connections are made on first use. */
    }
    for (size_t round = 0; round < ROUNDS; round++)
        for (enum work work = 0; work < WORK_COUNT; work++)
            for (size_t i = round; i < bench->count; i += ROUNDS)
                bench->samples_ms[work][i] = time_once(bench, work);
    stop_site(bench);
    for (enum work work = 0; work < WORK_COUNT; work++)
        qsort(bench->samples_ms[work], bench->count, sizeof(double), ascending);
}

static double percentile(const struct bench *bench, enum work work, size_t percent)
{
    return bench->samples_ms[work][(bench->count - 1) * percent / 100];
}

static void put_figure(struct bench *bench, json_object *json, const char *key, double figure)
{
    json_put(json, key,
             json_object_new_double_s(figure, arena_printf(bench->arena, "%.3f", figure)));
}

static void report(struct bench *bench, bool as_json)
{
    json_object *json = json_object_new_object();
    struct text table = {.arena = bench->arena};
    json_put_number(json, "samples", bench->count);
    text_addf(&table, "%-18s %10s %10s %13s\n", "", "median ms", "99% ms", "bare commits");
    for (enum work work = 0; work < WORK_COUNT; work++) {
        json_object *item = json_object_new_object();
        double median = percentile(bench, work, 50), tail = percentile(bench, work, 99),
               commits = median / percentile(bench, COMMIT, 50);
        json_put(json, KEYS[work], item);
        put_figure(bench, item, "median_ms", median);
        put_figure(bench, item, "p99_ms", tail);
        put_figure(bench, item, "bare_commits", commits);
        text_addf(&table, "%-18s %10.3f %10.3f %13.1f\n", LABELS[work], median, tail, commits);
    }
    put_figure(bench, json, "idle_peer_mb", bench->idle_mb);
    put_figure(bench, json, "owner_replaced_ms", bench->failover_ms);
    text_addf(&table,
              "\nAn idle peer has %.1f MB resident. A killed owner was replaced after %.0f ms.\n",
              bench->idle_mb, bench->failover_ms);
    const char *text = json_finish(bench->arena, json, true);
    fputs(as_json ? text : table.bytes, stdout);
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *where)
{
    (void)info;
    (void)type;
    (void)where;
    return remove(path);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"samples", required_argument, NULL, 's'},
                                            {"dir", required_argument, NULL, 'd'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static struct bench bench;
    const char *parent = "/var/tmp";
    uint64_t count = 1000;
    bool as_json = false;
    for (int option;
         (option = getopt_long(argc, argv, "h", options, NULL)) != -1 || optind < argc;) {
        as_json |= option == 'j';
        parent = option == 'd' ? optarg : parent;
        if (option != 'j' && option != 'd' &&
            !(option == 's' && text_to_number(optarg, SAMPLES_MAX, &count) && count)) {
            fputs(USAGE, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
    }
    bench = (struct bench){.arena = arena_create(),
                           .scratch = arena_create(),
                           .next_start = time(NULL) + DAY,
                           .count = count};
    char *folder = arena_printf(bench.arena, "%s/resv-bench-XXXXXX", parent);
    if (!mkdtemp(folder)) {
        perror(parent);
        return 2;
    }
    measure(&bench, folder);
    nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    report(&bench, as_json);
    return 0;
}

#include <curl/curl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/invariant.h"
#include "bench/site.h"
#include "bench/trials.h"

static const char USAGE[] =
    "usage: resv-bench [--only TRIALS] [--samples N] [--dir FOLDER] [--slurm-rig FILE]\n"
    "                  [--release FOLDER] [--json]\n"
    "       resv-bench --swf FILE [--partitions N] [--nodes N]\n"
    "\n"
    "Starts peers on loopback, and times them beside a bare LMDB commit, a ZeroMQ round\n"
    "trip, etcd and scontrol, in rounds that take turns. Syncs and CURVE are on. All of it\n"
    "takes about 20 minutes.\n"
    "\n"
    "  --only TRIALS     some of: latency,slurm,large,throughput,size,peers,stored,reads,\n"
    "                    viewers,earliest,churn,idle,failover,replay,bounds,maintenance\n"
    "  --release FOLDER  also measure the resv and resvd in it, in all trials but viewers,\n"
    "                    idle, bounds and maintenance\n"
    "  --request NAME    of the bounds trial's requests, send only this one; * is a wildcard\n"
    "  --samples N       of each kind. The trials' sizes grow with it; default: 1000\n"
    "  --dir FOLDER      on the disk to measure; default: /var/tmp\n"
    "  --slurm-rig FILE  scripts/slurm-rig, which starts the Slurm clusters\n"
    "  --swf FILE        only replay this log in the Standard Workload Format, a node for each\n"
    "                    processor; - for standard input\n"
    "  --partitions N    of the replay; default: 4\n"
    "  --nodes N         in each of those; default: 32\n"
    "  --json            print JSON\n"
    "\n"
    "Example:\n"
    "  resv-bench --slurm-rig scripts/slurm-rig\n";

/* Slurm comes early, because forks get slower as this process grows, which would distort the times
 * of commands. */
static const struct {
    const char *name;
    void (*run)(struct bench *bench);
    bool is_repeated; /* with the release's programs */
} TRIALS[] = {{"latency", trial_latency, true},   {"slurm", trial_slurm, true},
              {"large", trial_large_slurm, true}, {"throughput", trial_throughput, true},
              {"size", trial_size, true},         {"peers", trial_peers, true},
              {"stored", trial_stored, true},     {"reads", trial_reads, true},
              {"viewers", trial_viewers, false},  {"earliest", trial_earliest, true},
              {"churn", trial_churn, true},       {"idle", trial_idle, false},
              {"failover", trial_failover, true}, {"replay", trial_replay, true},
              {"bounds", trial_bounds, false},    {"maintenance", trial_maintenance, false}};

static _Noreturn void refuse(const char *flag, const char *cure)
{
    fprintf(stderr, "resv-bench: %s %s; see 'resv-bench --help'\n", flag, cure);
    exit(2);
}

static uint32_t read_count(struct arena *arena, const char *flag, uint32_t most)
{
    uint64_t count;
    if (!text_to_number(optarg, most, &count) || !count)
        refuse(flag, arena_printf(arena, "takes a number from 1 to %u", most));
    return (uint32_t)count;
}

/* Returns one bit for each trial. */
static unsigned read_trials(struct arena *arena, const char *list)
{
    struct words names = text_split(arena, list, ", ");
    unsigned chosen = 0;
    for (size_t i = 0; i < names.count; i++) {
        size_t at = 0;
        while (at < COUNT_OF(TRIALS) && !text_equal(TRIALS[at].name, names.items[i]))
            at++;
        if (at == COUNT_OF(TRIALS))
            refuse(names.items[i], "is no trial");
        chosen |= 1U << at;
    }
    return chosen;
}

static void run(struct bench *bench, unsigned chosen, bool as_json)
{
    struct bench release = *bench;
    release.programs = bench->release;
    release.release = NULL;
    figures_begin(bench);
    if (bench->release)
        figures_begin(&release);
    for (size_t i = 0; i < COUNT_OF(TRIALS); i++) {
        if (chosen && !(chosen >> i & 1))
            continue;
        TRIALS[i].run(bench);
        if (bench->release && TRIALS[i].is_repeated)
            TRIALS[i].run(&release);
    }
    if (bench->release)
        figures_add_release(bench, &release);
    site_remove_folder(bench->folder);
    fputs(figures_end(bench, as_json), stdout);
}

static const char *read_programs(struct arena *arena)
{
    if (access(arena_printf(arena, "%s/resv", optarg), X_OK) != 0 ||
        access(arena_printf(arena, "%s/resvd", optarg), X_OK) != 0)
        refuse("--release", "takes a folder that has resv and resvd");
    return optarg;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"samples", required_argument, NULL, 's'},
                                            {"dir", required_argument, NULL, 'd'},
                                            {"only", required_argument, NULL, 'o'},
                                            {"slurm-rig", required_argument, NULL, 'r'},
                                            {"release", required_argument, NULL, 'e'},
                                            {"swf", required_argument, NULL, 'w'},
                                            {"partitions", required_argument, NULL, 'p'},
                                            {"nodes", required_argument, NULL, 'n'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"request", required_argument, NULL, 'q'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static struct bench bench = {.samples = 1000, .replay_partitions = 4, .replay_nodes = 32};
    struct arena *arena = bench.arena = arena_create();
    const char *parent = "/var/tmp";
    unsigned chosen = 0;
    bool as_json = false;
    bench.scratch = arena_create();
    curl_global_init(CURL_GLOBAL_DEFAULT);
    bench.programs = child_own_folder(arena);
    for (int option;
         (option = getopt_long(argc, argv, "h", options, NULL)) != -1 || optind < argc;) {
        switch (option) {
        case 's':
            bench.samples = read_count(arena, "--samples", 100000);
            break;
        case 'p':
            bench.replay_partitions = read_count(arena, "--partitions", 64);
            break;
        case 'n':
            bench.replay_nodes = read_count(arena, "--nodes", 1000000);
            break;
        case 'o':
            chosen = read_trials(arena, optarg);
            break;
        case 'd':
            parent = optarg;
            break;
        case 'r':
            bench.rig = optarg;
            break;
        case 'e':
            bench.release = read_programs(arena);
            break;
        case 'q':
            bench.request = optarg;
            break;
        case 'w':
            bench.swf = optarg;
            break;
        case 'j':
            as_json = true;
            break;
        default:
            fputs(USAGE, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
    }
    if (!(bench.folder = mkdtemp(arena_printf(arena, "%s/resv-bench-XXXXXX", parent)))) {
        perror(parent);
        return 2;
    }
    run(&bench, !chosen && bench.swf ? read_trials(arena, "replay") : chosen, as_json);
    return 0;
}

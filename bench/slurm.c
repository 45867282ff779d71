/* resv on real Slurm clusters: what a booking takes, and what resv costs a large cluster. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "bench/site.h"
#include "bench/slurm_rig.h"
#include "bench/trials.h"

#define CLUSTERS 3
#define COUNTED_CREATES 10
#define FAILURES 4

static void book(struct site *site, struct arena *scratch, const char *user)
{
    child_run(
        scratch,
        site_command(
            site, scratch,
            arena_printf(scratch,
                         "create --nodes=p1:1,p2:1,p3:1 --users=%s --start=@%lld --duration=1h",
                         user, (long long)atomic_fetch_add(&site->next_start, HOUR))),
        NULL);
}

static void book_with_resv(struct work *work, struct arena *scratch)
{
    book(work->subject, scratch, "root");
}

struct by_hand {
    struct site *site;
    char **confs;
};

static void book_with_scontrol(struct work *work, struct arena *scratch)
{
    const struct by_hand *by_hand = work->subject;
    const char *line = arena_printf(
        scratch, "scontrol create reservation StartTime=uts%lld Duration=60 NodeCnt=1 Users=root",
        (long long)atomic_fetch_add(&by_hand->site->next_start, HOUR));
    for (size_t i = 0; i < CLUSTERS; i++)
        slurm_rig_run(scratch, by_hand->confs[i], line);
}

static double size_of(const char *file)
{
    struct stat info;
    return stat(file, &info) == 0 ? (double)info.st_size : 0;
}

/* The peers run Slurm's commands through scripts that add a byte to a file, and make no routine
 * polls. */
static double count_commands(struct bench *bench)
{
    static const char *const programs[] = {"scontrol", "squeue", "sinfo",
                                           "scancel",  "sacct",  "sacctmgr"};
    struct arena *arena = bench->arena;
    const char *folder = arena_printf(arena, "%s/bin", bench->folder),
               *tally = arena_printf(arena, "%s/tally", folder);
    mkdir(folder, 0700);
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        const char *path = arena_printf(arena, "%s/%s", folder, programs[i]);
        FILE *file = fopen(path, "we");
        if (!file ||
            fprintf(file, "#!/bin/sh\necho >>\"${0%%/*}/tally\"\nexec %s \"$@\"\n", programs[i]) <
                0 ||
            fclose(file) != 0 || chmod(path, 0700) != 0)
            child_give_up("cannot write %s", path);
    }
    struct site *site = site_start(
        bench, (struct site_plan){
                   CLUSTERS, .confs = slurm_rig_start(bench, CLUSTERS, 0),
                   .settings = "{\"scheduler\": {\"poll\": \"1h\", \"bin\": \"../../bin\"}}"});
    book(site, arena, "daemon");
    site_await_rest(site);
    double before = size_of(tally);
    for (size_t i = 0; i < COUNTED_CREATES; i++)
        book(site, arena, "daemon");
    site_await_rest(site);
    site_stop(site);
    slurm_rig_stop_all();
    return (size_of(tally) - before) / COUNTED_CREATES;
}

static bool has_rig(struct bench *bench, const char *trial)
{
    if (!bench->rig)
        figures_skip(bench, trial, "there is no --slurm-rig");
    return bench->rig;
}

void trial_slurm(struct bench *bench)
{
    if (!has_rig(bench, "slurm"))
        return;
    char **confs = slurm_rig_start(bench, CLUSTERS, 0);
    struct site *site = site_start(bench, (struct site_plan){CLUSTERS, .confs = confs});
    struct work works[] = {
        figures_commit(bench),
        {"slurm_create", "`resv create` on three Slurm clusters", book_with_resv, site},
        {"scontrol_creates", "three `scontrol create reservation`", book_with_scontrol,
         &(struct by_hand){site, confs}}};
    figures_compare(bench, works, COUNT_OF(works), MAX(bench->samples / 20, 1));
    figures_mark(bench, "`resv create` on three Slurm clusters, against three `scontrol`",
                 works[1].median_ms / works[2].median_ms, 2);
    site_stop(site);
    slurm_rig_stop_all();
    figures_add_mark(bench, "slurm_commands",
                     "Slurm commands for that, for another user, while no job starts or ends",
                     count_commands(bench), 9);
}

struct controllers {
    pid_t watched, twin; /* the twin has the same nodes and jobs, and no resv */
};

/* What the peer, its commands and its controller use beyond the twin. */
static double added_percent(struct controllers controllers, pid_t peer, double for_ms)
{
    double used[2] = {0};
    for (size_t i = 0; i < COUNT_OF(used); i++) {
        usleep(i ? (useconds_t)(for_ms * 1000) : 0);
        struct cpu_time own = child_cpu(peer);
        used[i] = child_exact_cpu_ms(controllers.watched) - child_exact_cpu_ms(controllers.twin) +
                  own.own_ms + own.commands_ms;
    }
    return (used[1] - used[0]) * 100 / for_ms;
}

/* The peer closes a connection that has been idle for long. */
static const Reply *ask_anew(struct bench *bench, const struct site *site, const Request *request)
{
    int socket = site_connect(site, bench->scratch, 0);
    const Reply *reply = site_ask(socket, bench->scratch, request);
    close(socket);
    return reply;
}

/* Asking for the status causes no poll. */
static uint32_t usable_nodes(struct bench *bench, const struct site *site)
{
    arena_reset(bench->scratch);
    return ask_anew(bench, site, client_request(bench->scratch, REQUEST__BODY_STATUS, ""))
        ->peers[0]
        ->usable_count;
}

/* The longest of several. The first comes at any moment, and the others right after a poll. */
static double seconds_to_notice(struct bench *bench, const struct site *site, const char *conf)
{
    double longest = 0;
    for (int i = 1; i <= FAILURES; i++) {
        uint32_t usable = usable_nodes(bench, site);
        double began = figures_now_ms();
        slurm_rig_run(
            bench->arena, conf,
            arena_printf(bench->arena,
                         "scontrol update NodeName=alpha-ghost%05d State=DOWN Reason=bench", i));
        while (usable_nodes(bench, site) == usable)
            usleep(20000);
        longest = MAX(longest, figures_now_ms() - began);
    }
    return longest / 1000;
}

static void watch_large_cluster(struct bench *bench, struct site *site, const char *conf,
                                const char *twin)
{
    double watch_ms = (double)MIN(bench->samples, 1000) * 240;
    struct controllers controllers = {slurm_rig_controller(bench->arena, conf),
                                      slurm_rig_controller(bench->arena, twin)};
    /* A new controller tries all its nodes, and the bookings lead to one more poll. */
    usleep((useconds_t)(watch_ms * 1000 / 6));
    figures_add_mark(bench, "slurm_idle_percent",
                     "there, what idle resv adds with its commands and slurmctld, % of a core",
                     added_percent(controllers, site->pids[0], watch_ms), 2);
    figures_add_mark(bench, "slurm_notice_seconds",
                     "there, the longest time to notice a failed node, s",
                     seconds_to_notice(bench, site, conf), 10);
    ask_anew(bench, site, site_create_request(bench->scratch, 1, time(NULL), HOUR));
    figures_add(bench, "slurm_running_percent",
                "there, what resv adds while a reservation runs, % of a core",
                added_percent(controllers, site->pids[0], watch_ms / 4));
    figures_add(bench, "slurm_stall_ms", "there, the longest stall of the peer's loop, ms of CPU",
                site_load(site, bench->scratch).stall_ms);
    site_stop(site);
}

void trial_large_slurm(struct bench *bench)
{
    if (!has_rig(bench, "large"))
        return;
    size_t nodes = 10 * bench->samples, jobs = 50 * bench->samples;
    char **small = slurm_rig_start(bench, 2 * CLUSTERS - 1, 0),
         **large = slurm_rig_start(bench, 2, nodes);
    slurm_rig_queue_jobs(bench->arena, large[0], jobs);
    slurm_rig_queue_jobs(bench->arena, large[1], jobs);
    struct site *empty = site_start(bench, (struct site_plan){CLUSTERS, .confs = small}),
                *full = site_start(
                    bench, (struct site_plan){CLUSTERS,
                                              .confs = (char *[]){large[0], small[3], small[4]}});
    struct work works[] = {
        figures_commit(bench),
        {"empty_slurm_create", "`resv create` on three small, empty clusters", book_with_resv,
         empty},
        {"large_slurm_create",
         arena_printf(bench->arena, "the same where one has %zu nodes and %zu queued jobs", nodes,
                      jobs),
         book_with_resv, full}};
    figures_compare(bench, works, COUNT_OF(works), MAX(bench->samples / 20, 1));
    figures_mark(bench, "`resv create` with that large cluster, against the empty ones",
                 works[2].median_ms / works[1].median_ms, 2);
    site_stop(empty);
    watch_large_cluster(bench, full, large[0], large[1]);
    slurm_rig_stop_all();
}

/* resv on real Slurm clusters, which scripts/slurm-rig starts. */
#include <stdlib.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "bench/site.h"
#include "bench/trials.h"

#define CLUSTERS 3

static const char *const NAMES[CLUSTERS] = {"alpha", "beta", "gamma"};

/* Slurm's daemons detach, so the rig's script stops them by their folder, even when the benchmark
 * gives up. */
static struct {
    const char *script, *folder;
    char *confs[CLUSTERS];
} rig;

static void stop_rig(void)
{
    const char *folder = rig.folder;
    struct arena *arena = arena_create();
    rig.folder = NULL;
    if (folder)
        child_run(arena, (const char *[]){rig.script, "down", folder, NULL}, NULL);
    arena_destroy(arena);
}

static struct site *start_on_rig(struct bench *bench, size_t clusters, size_t ghosts)
{
    struct arena *arena = bench->arena;
    rig.script = bench->rig;
    rig.folder = arena_printf(arena, "%s/slurm%zu", bench->folder, clusters);
    const char *argv[] = {
        rig.script, "up",
        rig.folder, arena_printf(arena, "%zu", clusters),
        "2",        arena_printf(arena, "%d", child_ports(arena, (size_t)4 * CLUSTERS)[0]),
        NULL};
    child_run(arena, argv, arena_printf(arena, "RIG_GHOST_NODES=%zu", ghosts));
    for (size_t i = 0; i < clusters; i++)
        rig.confs[i] = arena_printf(arena, "%s/%s/slurm.conf", rig.folder, NAMES[i]);
    return site_start(arena, bench->folder, (struct site_plan){clusters, .confs = rig.confs});
}

static void book_with_resv(struct work *work, struct arena *scratch)
{
    struct site *site = work->subject;
    const char *start = arena_printf(scratch, "--start=@%lld",
                                     (long long)atomic_fetch_add(&site->next_start, HOUR));
    child_run(scratch,
              (const char *[]){child_sibling(scratch, "resv"), "create", "--nodes=p1:1,p2:1,p3:1",
                               start, "--duration=1h", "--config", site_config(site, 0), NULL},
              NULL);
}

static void book_with_scontrol(struct work *work, struct arena *scratch)
{
    struct site *site = work->subject;
    const char *start = arena_printf(scratch, "StartTime=uts%lld",
                                     (long long)atomic_fetch_add(&site->next_start, HOUR));
    for (size_t i = 0; i < CLUSTERS; i++)
        child_run(scratch,
                  (const char *[]){"scontrol", "create", "reservation", start, "Duration=60",
                                   "NodeCnt=1", "Users=root", NULL},
                  arena_printf(scratch, "SLURM_CONF=%s", rig.confs[i]));
}

static void compare_scontrol(struct bench *bench)
{
    struct site *site = start_on_rig(bench, CLUSTERS, 0);
    struct work works[] = {
        figures_commit(bench),
        {"slurm_create", "resv create on three Slurm clusters", book_with_resv, site},
        {"scontrol_creates", "three scontrol create reservation", book_with_scontrol, site}};
    figures_compare(bench, works, COUNT_OF(works), MAX(bench->samples / 20, 1));
    figures_mark(bench, "resv create / three scontrol", works[1].median_ms / works[2].median_ms, 1);
    site_stop(site);
    stop_rig();
}

/* A request that needs only the event loop shows how long the loop stalls. */
static double longest_stall_ms(struct bench *bench, struct site *site, double for_ms)
{
    double longest = 0;
    for (double began = figures_now_ms(), asked; (asked = figures_now_ms()) - began < for_ms;
         usleep(1000)) {
        arena_reset(bench->scratch);
        site_ask(site->sockets[0], bench->scratch,
                 client_request(bench->scratch, REQUEST__BODY_SHOW, "R1.p1"));
        double waited = figures_now_ms() - asked;
        longest = MAX(longest, waited);
    }
    return longest;
}

static void watch_large_cluster(struct bench *bench)
{
    size_t nodes = 10 * bench->samples;
    struct site *site = start_on_rig(bench, 1, nodes);
    for (size_t i = 0; i < bench->samples; i++) {
        arena_reset(bench->scratch);
        Request *request =
            site_next_request(site, bench->scratch, (uint32_t)(1 + i * 37 % (nodes / 10)));
        request->create->spec->need->filter->queue = "ghost";
        site_ask(site->sockets[0], bench->scratch, request);
    }
    double watch_ms = (double)MIN(bench->samples, 1000) * 15;
    double stall =
        figures_add(bench, "slurm_stall_ms",
                    arena_printf(bench->arena, "%zu nodes, %zu booked: longest stall, ms", nodes,
                                 bench->samples),
                    longest_stall_ms(bench, site, watch_ms));
    struct cpu_time before = child_cpu(site->pids[0]);
    usleep((useconds_t)(watch_ms * 1000));
    struct cpu_time after = child_cpu(site->pids[0]);
    double own = figures_add(bench, "slurm_idle_percent", "  idle resvd, % of a core",
                             (after.own_ms - before.own_ms) * 100 / watch_ms);
    double commands =
        figures_add(bench, "slurm_idle_commands_percent", "  Slurm's commands for it, % of a core",
                    (after.commands_ms - before.commands_ms) * 100 / watch_ms);
    figures_mark(bench, "longest stall / bare commit", stall / bench->commit_ms, 50);
    figures_mark(bench, "idle polling with its commands, % of a core", own + commands, 2);
    site_stop(site);
    stop_rig();
}

void trial_slurm(struct bench *bench)
{
    if (!bench->rig) {
        figures_skip(bench, "slurm", "there is no --slurm-rig");
        return;
    }
    atexit(stop_rig);
    compare_scontrol(bench);
    watch_large_cluster(bench);
}

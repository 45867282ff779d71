#include "bench/slurm_rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/invariant.h"
#include "bench/child.h"

static const char *const NAMES[] = {"alpha", "beta", "gamma", "delta", "epsilon"};

/* The rig's own settings would have the controller go through all jobs every second. */
static const char SETTINGS[] =
    "MaxArraySize=4000001\nMaxJobCount=5000000\nSchedulerParameters=sched_interval=60\n";

/* Slurm's daemons detach, so the rig's script stops them by their folder. */
static struct {
    const char *script;
    struct words folders;
} rigs;

void slurm_rig_stop_all(void)
{
    struct arena *arena = arena_create();
    while (rigs.folders.count)
        child_run(
            arena,
            (const char *[]){rigs.script, "down", rigs.folders.items[--rigs.folders.count], NULL},
            NULL);
    arena_destroy(arena);
}

char **slurm_rig_start(struct bench *bench, size_t clusters, size_t ghosts)
{
    static unsigned started;
    struct arena *arena = bench->arena;
    char *folder = arena_printf(arena, "%s/slurm%u", bench->folder, ++started),
         *settings = arena_printf(arena, "%s.conf", folder),
         **confs = ARENA_ARRAY(arena, char *, clusters);
    FILE *file = fopen(settings, "we");
    if (!file || fputs(SETTINGS, file) < 0 || fclose(file) != 0)
        child_give_up("cannot write %s", settings);
    INVARIANT(clusters <= COUNT_OF(NAMES) && (rigs.script || atexit(slurm_rig_stop_all) == 0));
    rigs.script = bench->rig;
    words_add(arena, &rigs.folders, folder);
    child_run(arena,
              (const char *[]){"env", arena_printf(arena, "RIG_EXTRA_CONF=%s", settings),
                               rigs.script, "up", folder, arena_printf(arena, "%zu", clusters), "2",
                               arena_printf(arena, "%d", child_ports(arena, 4 * clusters)[0]),
                               NULL},
              arena_printf(arena, "RIG_GHOST_NODES=%zu", ghosts));
    for (size_t i = 0; i < clusters; i++)
        confs[i] = arena_printf(arena, "%s/%s/slurm.conf", folder, NAMES[i]);
    return confs;
}

void slurm_rig_run(struct arena *arena, const char *conf, const char *line)
{
    struct words argv = text_split(arena, line, " ");
    words_add(arena, &argv, NULL);
    child_run(arena, (const char *const *)argv.items, arena_printf(arena, "SLURM_CONF=%s", conf));
}

/* An update of some of an array's tasks makes a job of its own of each. */
void slurm_rig_queue_jobs(struct arena *arena, const char *conf, size_t count)
{
    slurm_rig_run(arena, conf,
                  arena_printf(arena, "sbatch --hold --array=0-%zu --output=/dev/null --wrap=true",
                               count - 1));
    slurm_rig_run(arena, conf,
                  arena_printf(arena, "scontrol update JobId=1_[0-%zu] Comment=queued", count - 2));
}

pid_t slurm_rig_controller(struct arena *arena, const char *conf)
{
    struct error error;
    const char *text =
        files_read_text(arena, files_beside(arena, conf, "pid/slurmctld.pid"), 64, &error);
    if (!text)
        child_give_up("%s", error.text);
    return (pid_t)strtol(text, NULL, 10);
}

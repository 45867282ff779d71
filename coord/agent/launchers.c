#include "agent/launchers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/invariant.h"

static int compare_nodes(const void *one, const void *other)
{
    const struct node *a = one, *b = other;
    return a->job != b->job ? (a->job < b->job ? -1 : 1) : strverscmp(a->name, b->name);
}

static uint64_t tasks_on(const struct run *run, size_t node, size_t count)
{
    uint64_t tasks = MAX(run->tasks, count);
    return tasks / count + (node < tasks % count);
}

/* `format` takes a node's name, and its number of tasks. Returns the file's path. */
static char *write_hosts(const struct run *run, const struct node *nodes, size_t count,
                         const char *name, const char *format)
{
    struct text lines = {.arena = run->arena};
    for (size_t i = 0; i < count; i++)
        text_addf(&lines, format, nodes[i].name, tasks_on(run, i, count));
    run_publish(run, name, text_string(&lines));
    return run_path(run, name);
}

/* Hydra calls its launcher for Slurm once for all nodes, and any other once for each. */
static void prepare_mpich(const struct run *run, const char *hosts)
{
    setenv("HYDRA_HOST_FILE", hosts, 1);
    setenv("HYDRA_RMK", "user", 1);
    setenv("HYDRA_LAUNCHER", "slurm", 1);
    setenv("HYDRA_LAUNCHER_EXEC", run_path(run, "launch"), 1);
    unsetenv("HYDRA_LAUNCHER_EXTRA_ARGS");
    /* The agents pass the environment on. Hydra would add the variables of the launcher's job. */
    setenv("HYDRA_ENV", "none", 1);
}

/* Its daemons start each other as a tree, so no host runs more than 64 remote commands. */
static void prepare_open_mpi(const struct run *run, const char *hosts)
{
    const char *rsh = run_path(run, "rsh");
    setenv("OMPI_MCA_orte_default_hostfile", hosts, 1);
    setenv("OMPI_MCA_ras", "^slurm,tm", 1);
    setenv("OMPI_MCA_orte_keep_fqdn_hostnames", "1", 1);
    setenv("OMPI_MCA_plm", "rsh", 1);
    setenv("OMPI_MCA_plm_rsh_agent", rsh, 1);
    setenv("OMPI_MCA_plm_rsh_no_tree_spawn", "0", 1);
    /* It would look up each node's name in turn, and this host may know none of them. */
    setenv("OMPI_MCA_if_base_do_not_resolve", "1", 0);
    /* From version 5 on, it launches with PRRTE. */
    setenv("PRTE_MCA_prte_default_hostfile", hosts, 1);
    setenv("PRTE_MCA_ras", "^slurm,pbs", 1);
    setenv("PRTE_MCA_prte_keep_fqdn_hostnames", "1", 1);
    setenv("PRTE_MCA_plm", "ssh", 1);
    setenv("PRTE_MCA_plm_ssh_agent", rsh, 1);
    setenv("PRTE_MCA_plm_ssh_no_tree_spawn", "0", 1);
    /* The jobs have whole nodes, so -n may ask for more than one task on each. */
    if (!run->tasks) {
        setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", 0);
        setenv("PRTE_MCA_rmaps_default_mapping_policy", "slot:oversubscribe", 0);
    }
}

static void set_number(const struct run *run, const char *variable, uint64_t number)
{
    setenv(variable, arena_printf(run->arena, "%" PRIu64, number), 1);
}

/* A batch script takes the size of its mpiexec from its scheduler, which knows only one job. */
static void describe_size(const struct run *run, const struct node *nodes, size_t count)
{
    uint64_t tasks = MAX(run->tasks, count);
    set_number(run, "RESV_NNODES", count);
    set_number(run, "RESV_NTASKS", tasks);
    if (run->command.count && getenv("SLURM_JOB_ID")) {
        set_number(run, "SLURM_NNODES", count);
        set_number(run, "SLURM_JOB_NUM_NODES", count);
        set_number(run, "SLURM_NTASKS", tasks);
        set_number(run, "SLURM_NPROCS", tasks);
    }
    if (!run->command.count || !getenv("PBS_NODEFILE"))
        return;
    struct text lines = {.arena = run->arena};
    for (size_t i = 0; i < count; i++)
        for (uint64_t left = tasks_on(run, i, count); left; left--)
            text_addf(&lines, "%s\n", nodes[i].name);
    run_publish(run, "hosts.pbs", text_string(&lines));
    setenv("PBS_NODEFILE", run_path(run, "hosts.pbs"), 1);
}

void launchers_prepare(const struct run *run, const struct roster *roster)
{
    size_t count = roster->count;
    struct node *nodes = arena_memdup(run->arena, roster->nodes, count * sizeof *nodes);
    qsort(nodes, count, sizeof *nodes, compare_nodes);
    setenv("RESV_ID", run->reservation, 1);
    setenv("RESV_HOSTFILE", write_hosts(run, nodes, count, "hosts", "%s\n"), 1);
    setenv("RESV_RSH", run_path(run, "rsh"), 1);
    describe_size(run, nodes, count);
    unsetenv("RESV_NODE");
    /* A job that the command submits is routed like any other. */
    unsetenv("RESV_ROUTED_IN");
    prepare_mpich(run, write_hosts(run, nodes, count, "hosts.mpich", "%s:%" PRIu64 "\n"));
    prepare_open_mpi(run,
                     write_hosts(run, nodes, count, "hosts.openmpi", "%s slots=%" PRIu64 "\n"));
}

bool variable_is_local(const char *variable)
{
    static const char *const starts[] = {"SLURM_",
                                         "SLURMD_",
                                         "SRUN_",
                                         "PBS_",
                                         "NCPUS=",
                                         "CUDA_VISIBLE_DEVICES=",
                                         "ROCR_VISIBLE_DEVICES=",
                                         "GPU_DEVICE_ORDINAL=",
                                         "ZE_AFFINITY_MASK=",
                                         "TMPDIR=",
                                         "OMPI_MCA_btl_vader_backing_directory=",
                                         "HOSTNAME=",
                                         "DISPLAY=",
                                         "XDG_RUNTIME_DIR=",
                                         "KRB5CCNAME=",
                                         "RESV_NODE=",
                                         "RESV_COORDINATOR="};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts(variable, starts[i]))
            return true;
    return false;
}

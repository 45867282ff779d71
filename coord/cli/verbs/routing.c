#include "cli/verbs/routing.h"

#include <limits.h>

#include "cli/verbs/groups.h"

#define DETAILS(program) \
    "Everything after '--' goes to " program \
    ", which runs as you and has your terminal. resv chooses the cluster as 'resv submit' does. " \
    "The exit status is that of " program ". " \
    "For a reservation on PBS, resv prints the qsub command to use."

const struct verb ROUTING_VERBS[] = {
    {
        .name = "srun",
        .summary = "run a command in a reservation, with Slurm's srun",
        .usage = "ID -- SRUN_ARGUMENTS",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_srun,
        .examples = "resv srun climate -- -N 4 ./model\n",
        .details = DETAILS("srun"),
        .flags = TAKES({FLAG_PARTITIONS, "run the command only in one of these partitions"}),
    },
    {
        .name = "salloc",
        .summary = "get a shell with nodes of a reservation, with Slurm's salloc",
        .usage = "ID [-- SALLOC_ARGUMENTS]",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_salloc,
        .examples = "resv salloc climate -- -N 2 -t 30\n",
        .details = DETAILS("salloc"),
        .flags = TAKES({FLAG_PARTITIONS, "take the nodes only from one of these partitions"}),
    },
    {
        .name = "cli-filter",
        .summary = "tell resv's filter for sbatch where a job should go",
        .usage = "ID [-- SBATCH_OPTIONS]",
        .least_arguments = 1,
        .most_arguments = INT_MAX,
        .run = verb_cli_filter,
        .examples = "resv cli-filter climate -- -N 8\n",
        .details = "Slurm runs this through resv's cli_filter.lua, for each job that names a "
                   "reservation. Run it yourself to see what the filter would do. "
                   "It prints nothing if the reservation is not one of resv's. Otherwise it prints "
                   "the id, the cluster, and the options to set, as NAME=VALUE.",
    },
    {
        .name = "pbs-hook",
        .summary = "tell resv's hook for qsub which queues a reservation has",
        .usage = "ID",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_pbs_hook,
        .examples = "resv pbs-hook climate\n",
        .details = "A PBS server runs this through resv's queuejob hook, for a queue that it does "
                   "not have. It prints the reservation's names in each partition, and does not "
                   "wait for a scheduler.",
    },
    {0},
};

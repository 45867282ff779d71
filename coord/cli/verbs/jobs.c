#include "cli/verbs/groups.h"

const struct verb JOB_VERBS[] = {
    {
        .name = "submit",
        .summary = "submit a job to a reservation, with sbatch or qsub",
        .usage = "ID -- SBATCH_OR_QSUB_ARGUMENTS",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_submit,
        .examples = "resv submit climate -- -N 8 job.sh\n"
                    "resv submit climate --each -- coupled.sh\n",
        .details =
            "Everything after '--' goes to sbatch or qsub, which runs as you. The part of a "
            "reservation that lies "
            "in one partition is called a shard. resv sends the job to a shard that it fits in.\n\n"
            "With --each, every job gets all the nodes of its shard unless you give -N. It can "
            "find the others through the variables "
            "RESV_ID, RESV_SHARD_RANK, RESV_SHARD_COUNT, RESV_SHARD_HOSTS, RESV_SHARDS and "
            "RESV_HOSTS.",
        .flags = TAKES({FLAG_EACH, "submit one job to every shard, and release them together; if "
                                   "one is refused, none runs"},
                       {FLAG_NODES, "how many nodes the job needs, like -N of sbatch"},
                       {FLAG_PARTITIONS, "send the job only to one of these partitions"}),
    },
    {
        .name = "jobs",
        .summary = "list the jobs that run, wait or have run in a reservation",
        .usage = "ID",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_jobs,
        .examples = "resv jobs climate\n",
        .details = "It asks the scheduler of every partition where the reservation has nodes. Once "
                   "the reservation is over, it lists the jobs that ran in it.",
        .flags = TAKES({FLAG_COMPLETE, COMPLETE_HELP("jobs")}),
    },
    {
        .name = "route",
        .summary = "show where to submit a job, without submitting it",
        .usage = "ID",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_route,
        .examples = "resv route climate --nodes 8\n",
        .details = "It gives the partition, the queue, and the reservation's name in that "
                   "scheduler. Use it if you run sbatch or qsub yourself.",
        .flags = TAKES({FLAG_NODES, "the size of the job that you want to place (default: 1)"},
                       {FLAG_PARTITIONS, "consider only these partitions"}),
    },
    {0},
};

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
                    "resv submit climate --each -- coupled.sh\n"
                    "resv submit climate --as-one -- mpi-job.sh\n",
        .details =
            "Everything after '--' goes to sbatch or qsub, which runs as you. The part of a "
            "reservation that lies "
            "in one partition is called a shard. resv sends the job to a shard that it fits in.\n\n"
            "With --each, every job gets all the nodes of its shard unless you give -N. It can "
            "find the others through the variables "
            "RESV_ID, RESV_SHARD_RANK, RESV_SHARD_COUNT, RESV_SHARD_HOSTS, RESV_SHARDS and "
            "RESV_HOSTS.\n\n"
            "With --as-one, the script runs once, as the command of 'resv run' does. The nodes and "
            "tasks that it asks for count over all shards.",
        .flags = TAKES({FLAG_EACH, "submit one job to every shard, and release them together; if "
                                   "one is refused, none runs"},
                       {FLAG_AS_ONE, "take every shard, and run the script once; mpiexec in it "
                                     "starts ranks on all of them"},
                       {FLAG_TIMEOUT, "with --as-one: give up if some shard's job has not started "
                                      "this long after the first"},
                       {FLAG_NODES, "how many nodes the job needs, like -N of sbatch"},
                       {FLAG_PARTITIONS, "send the job only to one of these partitions"}),
    },
    {
        .name = "run",
        .summary = "run one command, such as mpiexec, over all shards",
        .usage = "ID -- COMMAND",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_run,
        .examples = "resv run climate -- mpiexec ./app\n"
                    "resv run climate --tasks-per-node 32 --duration 2h -- mpiexec ./app\n",
        .details = "It submits a job for the nodes in each partition, waits until all of them run, "
                   "and then runs the command once, on this host. The mpiexec of MPICH or Open MPI "
                   "starts its ranks inside those jobs. Other launchers find the nodes in the file "
                   "RESV_HOSTFILE, and use RESV_RSH in place of ssh.\n\n"
                   "It exits as the command does. If the jobs do not all start, it exits with "
                   "status 1, and if a node is lost, with status 3. The nodes must share your home "
                   "folder, or the folder RESV_RUN_FOLDER, and be able to connect to this host.",
        .flags = TAKES(
            {FLAG_NODES, "how many nodes to take in all, spread evenly over the partitions "
                         "(default: all that are in order)"},
            {FLAG_TASKS_PER_NODE, "how many ranks mpiexec starts on each node (default: 1)"},
            {FLAG_PARTITIONS, "take nodes only in these partitions"},
            {FLAG_DURATION, "the jobs' time limit (default: until the reservation ends)"},
            {FLAG_ACCOUNTS, "the account to charge, or PARTITION=ACCOUNT for each that differs"},
            {FLAG_TIMEOUT, "give up if the jobs have not all started after this long"}),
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
        .details = "It gives the partition, and the reservation's name in that "
                   "scheduler; --json adds the queue. Use it if you run sbatch or qsub yourself.",
        .flags = TAKES({FLAG_NODES, "the size of the job that you want to place (default: 1)"},
                       {FLAG_PARTITIONS, "consider only these partitions"}),
    },
    {0},
};

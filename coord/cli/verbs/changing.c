#include "cli/verbs/groups.h"

const struct verb CHANGING_VERBS[] = {
    {
        .name = "alter",
        .summary = "change a reservation's time, nodes or users",
        .usage = "ID FLAGS",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_alter,
        .examples = "resv alter climate --extend 2h --nodes 32\n"
                    "resv alter course --add-users s3\n"
                    "resv alter course --occurrence 2027-03-08 --start 2027-03-08T10:00\n"
                    "resv alter M7.alpha --release 'n[01-16]'\n"
                    "resv alter M7.alpha --end now\n",
        .details = "The whole change is made, or none of it. What you do not name stays as it is. "
                   "A change to a series applies to every occurrence that is still to come, unless "
                   "you give --occurrence.\n\n" TIME_FORMS " " HOST_FORMS,
        .flags = TAKES(
            {FLAG_START,
             "move the start to this time; the length stays the same unless you change that too"},
            {FLAG_END, "move the end to this time; 'now' ends a running reservation"},
            {FLAG_DURATION, "make it last this long, counted from its start"},
            {FLAG_EXTEND, "move the end this much later"},
            {FLAG_EARLIEST,
             "move it to the first time when the nodes are free, from now or from --start"},
            {FLAG_BEFORE, "with --earliest, change nothing if it cannot start before this time"},
            {FLAG_OCCURRENCE,
             "in a series, change only the occurrence on this day or at this time"},
            {FLAG_REPEAT, "give a series this new rule, and book its coming occurrences afresh"},
            {FLAG_TZ, "read the times that you give in this zone; a whole series then follows it "
                      "too (default: the series' zone, or yours)"},
            {FLAG_NODES, "the new number of nodes: 32, a range such as 16-32, or alpha:8,beta:4"},
            {FLAG_HOSTS, "replace its nodes with exactly these hosts"},
            {FLAG_SHARE,
             "from now on, reserve this much of each node, as in cpus=16; 'none' for whole nodes"},
            {FLAG_LICENSES, "replace its licences, as in ansys:8; 'none' gives them all back"},
            {FLAG_RELEASE, "give these hosts back, and keep the others"},
            {FLAG_UNTIL_RELEASED, "let maintenance go on until you end it with --end"},
            {FLAG_RESUME,
             "let a rolling update that has stopped go on, and try its failed nodes again"},
            {FLAG_ROLLING, "let a rolling update with --when-idle take this many nodes at a time"},
            {FLAG_MAX_FAILED, "let a rolling update stop once this many nodes have failed"},
            {FLAG_NAME, "rename the reservation"},
            {FLAG_REASON, "replace the text that says what it is for"},
            {FLAG_USERS, "replace the users and @groups who may run jobs in it"},
            {FLAG_ADD_USERS, "let these users and @groups run jobs in it too"},
            {FLAG_REMOVE_USERS, "take these users and @groups off its list"},
            {FLAG_MANAGERS,
             "replace the users and @groups who may change its users, shorten it and give it back"},
            {FLAG_ACCOUNTS, "replace the Slurm accounts whose jobs may run in it"},
            {FLAG_DENY_USERS, "from now on, admit everyone but these users"},
            {FLAG_MAGNETIC, "let its users' jobs enter without naming it"},
            {FLAG_NO_MAGNETIC, "take only jobs that name it"},
            {FLAG_FLEX, "let its jobs also run outside its nodes and times"},
            {FLAG_NO_FLEX, "keep its jobs within its nodes and times"},
            {FLAG_PARTITIONS, "from now on, use only nodes in these partitions"},
            {FLAG_QUEUE,
             "from now on, use only nodes in this queue, which Slurm calls a partition"},
            {FLAG_CPUS, "from now on, use only nodes with at least this many CPUs"},
            {FLAG_MEMORY,
             "from now on, use only nodes with at least this much memory, such as 256G"},
            {FLAG_GPUS, "from now on, use only nodes with at least this many GPUs"},
            {FLAG_REQUIRE, "replace the labels that its nodes must have, as in 'gpu=a100,!slow'"},
            {FLAG_PREFER,
             "replace the labels that it prefers its nodes to have; repeat the flag for several"},
            {FLAG_TOLERATE, "replace the taints that its nodes may have, written "
                            "KEY[=VALUE][:EFFECT]; repeat the flag for several"},
            {FLAG_SPREAD, "from now on, take the nodes evenly from the partitions"},
            {FLAG_RELEASE_IDLE, "from now on, end it early once it has had no job for this long"},
            {FLAG_MAIL, "replace the addresses that get mail about it"},
            {FLAG_REMIND, "change how long before its start and its end the reminders are sent"},
            {FLAG_JOBS,
             "what to do with jobs that would lose the reservation: cancel them, or detach them so "
             "that they go on as ordinary jobs; 'refuse' stops any change that harms a job"},
            {FLAG_ALLOW_ABSENT, "change maintenance even if a partition does not answer; that "
                                "partition follows when it is back"},
            {FLAG_KEY, "any text that makes the command safe to retry: with the same key, the "
                       "change is made only once"},
            {FLAG_VERBOSE, VERBOSE_HELP},
            {FLAG_DRY_RUN,
             "show the result and the jobs that it would affect, and change nothing"}),
    },
    {
        .name = "move",
        .summary = "move a reservation to another partition",
        .usage = "ID --to PARTITION",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_move,
        .examples = "resv move climate --to gamma --dry-run\n"
                    "resv move climate --to gamma --jobs cancel\n",
        .details = "It keeps its time and its number of nodes. Jobs cannot follow it to another "
                   "scheduler. "
                   "If it has any, resv lists them, and moves it only if you give --jobs.",
        .flags =
            TAKES({FLAG_TO, "the partition that will have all of its nodes"},
                  {FLAG_JOBS, "what to do with the jobs that stay behind: cancel them, detach them "
                              "so that they go on as ordinary jobs, or refuse to move (default)"},
                  {FLAG_VERBOSE, VERBOSE_HELP},
                  {FLAG_DRY_RUN, "show the nodes that it would get, and move nothing"}),
    },
    {
        .name = "delete",
        .summary = "cancel a reservation, a request, or one occurrence of a series",
        .usage = "ID",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_delete,
        .examples = "resv delete climate\n"
                    "resv delete climate --jobs cancel\n"
                    "resv delete course --occurrence 2027-03-08\n",
        .details = "If jobs run or wait in the reservation, resv lists them, and deletes it only "
                   "if you give --jobs.",
        .flags = TAKES({FLAG_OCCURRENCE, "skip only the occurrence on this day or at this time, "
                                         "and keep the rest of the series"},
                       {FLAG_TZ, "read --occurrence in this time zone (default: the series' zone)"},
                       {FLAG_JOBS, "what to do with its jobs: cancel them, detach them so that "
                                   "they go on as ordinary jobs, or refuse to delete (default)"},
                       {FLAG_DRY_RUN, "show the jobs that it would affect, and delete nothing"}),
    },
    {0},
};

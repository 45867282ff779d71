#include "base/limits.h"
#include "cli/verbs/groups.h"

const struct verb BOOKING_VERBS[] = {
    {
        .name = "create",
        .summary = "reserve nodes, parts of nodes or licences, across partitions",
        .usage = "(--nodes N | --hosts LIST | --job JOB@PARTITION | --licenses LIST) [--start "
                 "TIME] (--end TIME | "
                 "--duration LENGTH)",
        .run = verb_create,
        .examples = "resv create --nodes 24 --start 'tomorrow 08:00' --duration 4h --name climate\n"
                    "resv create --nodes 100-200 --gpus 4 --earliest --duration 12h\n"
                    "resv create --nodes 4 --start 2027-03-01T09:00 --duration 2h \\\n"
                    "    --repeat 'weekly;COUNT=10' --users @students --name course\n"
                    "resv create --nodes 2 --share cpus=8,gpus=1 --licenses ansys:4 --duration 3h\n"
                    "resv create --urgent --nodes 50 --duration 6h --jobs requeue --dry-run\n"
                    "resv create --request --nodes 500 --start 2027-06-01 --duration 2d\n"
                    "resv create --job 4711@alpha --job 815@beta --duration 1d\n",
        .details =
            "You get all the nodes or none. If they do not fit, resv says why, and what would fit. "
            "A partition is the set of nodes that one Slurm or PBS server manages.\n\n" TIME_FORMS
            " " HOST_FORMS,
        .flags = TAKES(
            {FLAG_NODES, "how many nodes to reserve: 24, or 100-200 for as many as fit in that "
                         "range, or alpha:8,beta:4 for a count in each partition"},
            {FLAG_HOSTS, "reserve exactly these hosts"},
            {FLAG_JOB, "reserve the nodes of this running job, by default until it ends; repeat "
                       "the flag for several jobs"},
            {FLAG_SHARE, "reserve only this much of each node, as in cpus=8,gpus=2,memory=32G or "
                         "gpus=a100:2; the rest stays open to others"},
            {FLAG_LICENSES, "reserve these licences, with or without nodes: ansys:4,matlab:2 in "
                            "all, or alpha:ansys:4 for a count in each partition"},
            {FLAG_START, "when the reservation starts (default: now)"},
            {FLAG_END, "when the reservation ends"},
            {FLAG_DURATION, "how long the reservation lasts"},
            {FLAG_EARLIEST, "start as soon as the nodes are free, but not before --start"},
            {FLAG_BEFORE, "with --earliest, give up if it cannot start before this time"},
            {FLAG_REPEAT, "book a series that repeats daily, on weekdays, weekly, or by an "
                          "iCalendar rule such as 'FREQ=WEEKLY;BYDAY=MO;COUNT=10'"},
            {FLAG_TZ, "the time zone of the times that you give, which a series also follows "
                      "through daylight saving (default: yours)"},
            {FLAG_NAME, "a name that you can use in place of the reservation's id"},
            {FLAG_REASON,
             "what the reservation is for; everyone can read this, unless the site is private"},
            {FLAG_USERS,
             "the users and @groups who may run jobs in the reservation (default: you)"},
            {FLAG_ACCOUNTS, "the Slurm accounts whose jobs may run in the reservation"},
            {FLAG_DENY_USERS, "admit everyone but these users; on Slurm, for operators"},
            {FLAG_MAGNETIC, "let its users' jobs enter without naming it; on Slurm, for operators"},
            {FLAG_FLEX,
             "let its jobs also run outside its nodes and times; on Slurm, for operators"},
            {FLAG_MANAGERS,
             "users and @groups who may change its users, shorten it and give it back"},
            {FLAG_REQUEST,
             "ask an operator to approve it, whatever the limits; it holds no nodes until then"},
            {FLAG_URGENT, "where too few nodes are free, take those with the least work to lose "
                          "from running jobs and other reservations; for operators only"},
            {FLAG_JOBS,
             "with --urgent, what becomes of the jobs that still run on its nodes at its start "
             "(default: keep)",
             "keep|requeue|cancel"},
            {FLAG_REPLACE_BUSY, "exchange each node on which one of its jobs starts for an idle "
                                "one; on Slurm, for operators"},
            {FLAG_FOR, "book in this user's name, so that they can manage it; for operators only"},
            {FLAG_PARTITIONS,
             "take nodes only from these partitions; also spelled --clusters or -M"},
            {FLAG_QUEUE, "take nodes only from this queue, which Slurm calls a partition"},
            {FLAG_CPUS, "take only nodes with at least this many CPUs"},
            {FLAG_MEMORY, "take only nodes with at least this much memory, such as 256G"},
            {FLAG_GPUS, "take only nodes with at least this many GPUs"},
            {FLAG_REQUIRE, "take only nodes whose labels match, as in 'gpu=a100,rack in "
                           "(r1,r2),!slow'; 'resv nodes' shows the labels"},
            {FLAG_PREFER, "take nodes whose labels match first; repeat the flag, with weights from "
                          "1 to 100, for several wishes"},
            {FLAG_TOLERATE, "also take nodes that the site has set aside with this taint, written "
                            "KEY[=VALUE][:EFFECT]; repeat the flag for several"},
            {FLAG_SPREAD,
             "take the nodes evenly from the partitions, rather than from as few as possible"},
            {FLAG_RELEASE_IDLE, "end the reservation early once it has had no job for this long"},
            {FLAG_MAIL, "send mail to these addresses when the reservation is booked, changes, "
                        "starts and ends"},
            {FLAG_REMIND, "send a reminder this long before the reservation starts, and before it "
                          "ends (default: 15m)"},
            {FLAG_KEY, "any text that makes the command safe to retry: with the same key, it books "
                       "only once"},
            {FLAG_VERBOSE, VERBOSE_HELP},
            {FLAG_DRY_RUN, "show which nodes you would get, and with --urgent whom that harms, and "
                           "book nothing"}),
    },
    {
        .name = "free",
        .summary = "find out how many nodes you could reserve, and when",
        .usage = "[--nodes N] [--duration LENGTH]",
        .run = verb_free,
        .examples = "resv free --duration 12h --gpus 4\n"
                    "resv free --nodes 200 --duration 1d\n",
        .details = "The first line of the answer is the soonest time with any free nodes. Each "
                   "later line is the "
                   "next time when more are free. Nothing is booked.\n\n" TIME_FORMS,
        .flags = TAKES(
            {FLAG_NODES, "show only the first time when this many nodes are free"},
            {FLAG_SHARE, "count the nodes that have this much free, as in cpus=8,gpus=2"},
            {FLAG_LICENSES, "show only times when these licences are free too, as in ansys:4"},
            {FLAG_START, "search from this time on (default: now)"},
            {FLAG_BEFORE, "look only for starts before this time"},
            {FLAG_DURATION, "how long the nodes must stay free (default: 1h)"},
            {FLAG_PARTITIONS, "count only nodes in these partitions"},
            {FLAG_QUEUE, "count only nodes in this queue, which Slurm calls a partition"},
            {FLAG_CPUS, "count only nodes with at least this many CPUs"},
            {FLAG_MEMORY, "count only nodes with at least this much memory, such as 256G"},
            {FLAG_GPUS, "count only nodes with at least this many GPUs"},
            {FLAG_REQUIRE, "count only nodes whose labels match, as in 'gpu=a100,!slow'"},
            {FLAG_TOLERATE, "also count nodes that the site has set aside with this taint, "
                            "written KEY[=VALUE][:EFFECT]"},
            {FLAG_TZ, ZONE_OF_TIMES}),
    },
    {
        .name = "maint",
        .summary = "schedule maintenance, even on nodes that are reserved or busy",
        .usage =
            "(--all | --partitions LIST | --queue NAME | --hosts LIST) [--start TIME | --earliest] "
            "(--end TIME | --duration LENGTH | --until-released | --floating LENGTH | "
            "--rolling N --when-idle)",
        .run = verb_maint,
        .examples = "resv maint --all --start 2027-03-01T06:00 --duration 10h --dry-run\n"
                    "resv maint --hosts 'n[01-16]' --duration 2h --reason 'new switch'\n"
                    "resv maint --partitions alpha --rolling 16 --start +1d --duration 30m\n"
                    "resv maint --queue gpu --earliest --until-released\n"
                    "resv maint --all --rolling 16 --when-idle --action reboot\n",
        .details = "Only operators may do this. Reservations on those nodes move to other nodes. "
                   "One that cannot move "
                   "becomes 'degraded', which means that it lacks nodes. Running jobs are listed, "
                   "and never killed.\n\n" TIME_FORMS " " HOST_FORMS,
        .flags = TAKES(
            {FLAG_ALL, "cover every node of the site, including nodes that are added later"},
            {FLAG_PARTITIONS, "cover every node of these partitions"},
            {FLAG_HOSTS, "cover these hosts"},
            {FLAG_QUEUE, "cover the nodes of this queue, which Slurm calls a partition"},
            {FLAG_EARLIEST, "start when the jobs that now run on its nodes will have ended"},
            {FLAG_BEFORE, "with --earliest, book nothing if a job may still run at this time"},
            {FLAG_UNTIL_RELEASED, "keep the nodes closed until you hand them back; --end or "
                                  "--duration then says what you expect"},
            {FLAG_FLOATING,
             "until you end it, let only jobs start that end within this long; on Slurm"},
            {FLAG_START, "when the maintenance starts (default: now)"},
            {FLAG_END, "when the maintenance ends"},
            {FLAG_DURATION, "how long the maintenance lasts; with --rolling each batch, or with "
                            "--when-idle the least time that each node is out"},
            {FLAG_ROLLING, "take the nodes in batches of N, one batch after another"},
            {FLAG_WHEN_IDLE, "with --rolling, take each node once its last job has ended, at most "
                             "N at a time, and return it when its health checks pass"},
            {FLAG_ACTION, "with --when-idle, run this action of resvd.json for each node"},
            {FLAG_MAX_FAILED,
             "with --when-idle, stop once this many nodes have failed (default: 3, and at most N)"},
            {FLAG_REPEAT, "repeat the maintenance daily, on weekdays, weekly, or by an iCalendar "
                          "rule such as 'FREQ=MONTHLY;BYDAY=1TU'"},
            {FLAG_TZ, "the time zone of the times that you give, which repeated maintenance also "
                      "follows (default: yours)"},
            {FLAG_NAME, "a name that you can use in place of the maintenance's id"},
            {FLAG_REASON, "what work is planned; 'resv banner' shows this to users"},
            {FLAG_USERS,
             "the users and @groups who may run jobs during the maintenance (default: you)"},
            {FLAG_ACCOUNTS, "the Slurm accounts whose jobs may run during the maintenance"},
            {FLAG_MAIL, "send mail to these addresses when the maintenance is booked, changes, "
                        "starts and ends"},
            {FLAG_REMIND, "send a reminder this long before the maintenance starts, and before it "
                          "ends (default: 15m)"},
            {FLAG_ALLOW_ABSENT, "book it even if a partition does not answer; that partition takes "
                                "it up when it is back"},
            {FLAG_KEY, "any text that makes the command safe to retry: with the same key, the "
                       "maintenance is booked only once"},
            {FLAG_VERBOSE, VERBOSE_HELP},
            {FLAG_DRY_RUN, "show which reservations and jobs it would affect, and book nothing"}),
    },
    {
        .name = "apply",
        .summary = "book, change and delete reservations to match a file",
        .usage = "FILE",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_apply,
        .examples = "resv apply reservations.json --dry-run\n"
                    "resv apply reservations.json\n",
        .details =
            "The file is JSON, and the keys of an entry are the flags of 'resv create':\n\n"
            "  { \"name\": \"teaching\", \"tz\": \"Europe/Berlin\", \"reservations\": [\n"
            "    { \"name\": \"course\", \"nodes\": 4, \"users\": [\"@students\"],\n"
            "      \"start\": \"2027-05-03 09:00\", \"duration\": \"2h\" } ] }\n\n"
            "The file must name its time zone, and each entry its users or accounts. "
            "Entries are matched to reservations by name. resv prints the differences first, and "
            "the command is safe to repeat. "
            "It deletes only reservations that came from a file with the same top-level name.",
        .flags =
            TAKES({FLAG_JOBS, "what to do if a step takes the reservation away from jobs: cancel "
                              "them, detach them so that they go on as ordinary jobs, or refuse"},
                  {FLAG_DRY_RUN, "show the differences, and change nothing"}),
    },
    {
        .name = "adopt",
        .summary = "take over reservations that were made directly in Slurm or PBS",
        .usage = "[NAME[@PARTITION]...]",
        .most_arguments = PEERS_MAX,
        .run = verb_adopt,
        .examples = "resv adopt\n"
                    "resv adopt climate@alpha R17@beta --name climate\n",
        .details = "With no name, it lists the schedulers' own reservations, and says which of "
                   "them resv can take over. "
                   "An adopted reservation keeps its jobs and its name in the scheduler. "
                   "If you name several, one from each partition, they become one reservation.",
        .flags = TAKES(
            {FLAG_START, "give it this start (default: the start that it has)"},
            {FLAG_END, "give it this end (default: the end that it has)"}, {FLAG_TZ, ZONE_OF_TIMES},
            {FLAG_NAME, "its name in resv (default: its name in Slurm)"},
            {FLAG_REASON, "what the adopted reservation is for; everyone can read this, unless the "
                          "site is private"},
            {FLAG_USERS,
             "the users and @groups who may run jobs in it (default: those that it has)"},
            {FLAG_ACCOUNTS,
             "the Slurm accounts whose jobs may run in it (default: those that it has)"},
            {FLAG_MAIL,
             "from now on, send mail to these addresses when it changes, starts and ends"},
            {FLAG_REMIND,
             "send a reminder this long before it starts, and before it ends (default: 15m)"},
            {FLAG_RELEASE_IDLE, "end it early once it has had no job for this long"},
            {FLAG_VERBOSE, VERBOSE_HELP},
            {FLAG_DRY_RUN, "show the reservation that would result, and take nothing over"}),
    },
    {0},
};

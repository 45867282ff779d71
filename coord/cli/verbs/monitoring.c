#include "cli/verbs/groups.h"

const struct verb MONITORING_VERBS[] = {
    {
        .name = "status",
        .summary = "show whether each server and its scheduler are up",
        .usage = "",
        .run = verb_status,
        .examples = "resv status\n",
        .details = "Each Slurm or PBS server runs one resvd, which is called a peer. Any peer can "
                   "answer for the whole site.",
    },
    {
        .name = "doctor",
        .summary = "check the site for problems, and say how to fix them",
        .usage = "[FLAGS]",
        .run = verb_doctor,
        .examples = "resv doctor\n"
                    "resv doctor --users @students --accounts course\n",
        .details = "It exits with status 1 if it finds a problem. Run it on every server, since it "
                   "can check the database and the daemon's rights only where it runs.",
        .flags =
            TAKES({FLAG_USERS, "also check that the schedulers would accept a reservation for "
                               "these users and @groups"},
                  {FLAG_ACCOUNTS,
                   "also check that the schedulers would accept a reservation for these accounts"}),
    },
    {
        .name = "watch",
        .summary = "print bookings, changes and outages as they happen",
        .usage = "",
        .run = verb_watch,
        .examples = "resv watch\n"
                    "resv watch --json\n",
        .details = "It runs until you stop it. With --json, each event is one line of JSON.",
    },
    {
        .name = "usage",
        .summary = "report reserved and used node-hours, and their cost",
        .usage = "[FLAGS]",
        .run = verb_usage,
        .examples = "resv usage\n"
                    "resv usage --by reservation --start 2027-03-01\n"
                    "resv usage --start 2027-01-01 --end 2027-04-01 --by total --csv\n",
        .details = "It counts whole days, in UTC, and shows time that has passed apart from time "
                   "that is booked ahead. A job uses its number of nodes times its elapsed time. "
                   "Use that is unknown shows as ?, and use that may be incomplete has a +. It "
                   "exits with status 3 if a server does not answer.",
        .flags = TAKES(
            {FLAG_START, "the first day to count (default: the day of the first booking)"},
            {FLAG_END,
             "count up to this day, but not the day itself (default: the end of next month)"},
            {FLAG_BY, "add up by reservation, user or account; or each account by day, month or "
                      "year, or in total (default: month)"},
            {FLAG_ACCOUNTS, "report only on these accounts"},
            {FLAG_PARTITIONS, "count only the use of these partitions"},
            {FLAG_CSV, "print CSV, for a spreadsheet"},
            {FLAG_ALLOW_PARTIAL,
             "report even if a server does not answer; its nodes are then missing from the sums"}),
    },
    {
        .name = "metrics",
        .summary = "print the site's metrics in the format of Prometheus",
        .usage = "",
        .run = verb_metrics,
        .examples = "resv metrics\n",
        .details = "If \"http\" is set in resvd.json, Prometheus can fetch the same from /metrics.",
    },
    {
        .name = "cloud",
        .summary = "show the cloud nodes and the state of their instances",
        .usage = "[--partitions LIST] [--check]",
        .run = verb_cloud,
        .examples = "resv cloud --partitions alpha\n"
                    "resv cloud --check\n",
        .details = "A pool is a group of nodes that resv starts in a cloud when they are needed. "
                   "For each node, this shows "
                   "whether it is wanted, what the cloud reports, and what the scheduler reports.",
        .flags = TAKES({FLAG_PARTITIONS, "show only the pools of these partitions"},
                       {FLAG_CHECK, "try each pool's credentials, rights, image, subnet and user "
                                    "data, and start nothing; exit with 1 on a problem"},
                       {FLAG_COMPLETE, COMPLETE_HELP("pools")}),
    },
    {0},
};

#include "cli/verbs/groups.h"

const struct verb VIEWING_VERBS[] = {
    {
        .name = "list",
        .summary = "list the current and future reservations",
        .usage = "[FLAGS]",
        .run = verb_list,
        .examples = "resv list\n"
                    "resv list --users ana --partitions alpha --end +7d\n",
        .details =
            "A reservation is 'confirmed' until it starts, then 'running', and then 'finished'. "
            "It is 'degraded' while it lacks some of its nodes.\n\n" TIME_FORMS,
        .flags = TAKES(
            {FLAG_USERS, "list only what these users have booked, manage, or may use, also through "
                         "their groups and accounts"},
            {FLAG_PARTITIONS, "list only reservations with nodes in these partitions"},
            {FLAG_STATE, "list only reservations in this state: requested, confirmed, running, "
                         "degraded, finished, deleted, rejected or lapsed"},
            {FLAG_START, "list only reservations that end after this time"},
            {FLAG_END, "list only reservations that start before this time"},
            {FLAG_TZ, ZONE_OF_TIMES},
            {FLAG_PAST,
             "also list finished and deleted reservations, for as long as the site keeps them"},
            {FLAG_FOREIGN, "also list reservations that were made directly in Slurm or PBS"},
            {FLAG_COMPLETE, COMPLETE_HELP("reservations")}),
    },
    {
        .name = "show",
        .summary = "show one reservation's time, nodes and users",
        .usage = "ID",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_show,
        .examples = "resv show R42.alpha\n"
                    "resv show climate\n",
        .details = "In this and every other command, you can give a reservation's name in place of "
                   "its ID.",
        .flags = TAKES({FLAG_VERBOSE, VERBOSE_HELP}),
    },
    {
        .name = "hosts",
        .summary = "print a reservation's hosts, one on each line",
        .usage = "ID",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_hosts,
        .examples = "resv hosts climate > hostfile\n"
                    "resv hosts climate --partitions alpha --fold\n",
        .details =
            "For a series, it prints the hosts of the occurrence that is running or comes next.",
        .flags = TAKES(
            {FLAG_PARTITIONS, "print only its hosts in these partitions"},
            {FLAG_OCCURRENCE, "print the hosts of the occurrence on this day or at this time"},
            {FLAG_TZ, "read --occurrence in this time zone (default: the series' zone)"},
            {FLAG_FOLD, "print one line with ranges, such as n[01-16]"}),
    },
    {
        .name = "history",
        .summary = "show who booked and changed a reservation, and when",
        .usage = "ID",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_history,
        .examples = "resv history climate\n",
        .details = "It also shows what resv did by itself, such as replacing a node that failed.",
    },
    {
        .name = "timeline",
        .summary = "draw a chart of how much of each partition is reserved",
        .usage = "[--start TIME] [--end TIME | --duration LENGTH]",
        .run = verb_timeline,
        .examples = "resv timeline\n"
                    "resv timeline --duration 30d --partitions alpha\n",
        .details = "Time runs from left to right. The higher a bar, the more of the partition is "
                   "reserved. M marks maintenance.\n\n" TIME_FORMS,
        .flags = TAKES({FLAG_START, "where the chart starts (default: now)"},
                       {FLAG_END, "where the chart ends"},
                       {FLAG_DURATION, "how much time the chart covers (default: 7d)"},
                       {FLAG_PARTITIONS, "draw only these partitions"}, {FLAG_TZ, ZONE_OF_TIMES},
                       {FLAG_COMPLETE, COMPLETE_HELP("partitions")}),
    },
    {
        .name = "nodes",
        .summary = "show the nodes, their hardware, and whether they are free now",
        .usage = "[--partitions LIST]",
        .run = verb_nodes,
        .examples = "resv nodes --partitions alpha\n",
        .details = "Nodes that are alike share a line. Their labels and taints are what --require "
                   "and --tolerate of 'resv create' refer to.",
        .flags = TAKES({FLAG_PARTITIONS, "show only the nodes of these partitions"},
                       {FLAG_COMPLETE, COMPLETE_HELP("nodes")}),
    },
    {
        .name = "calendar",
        .summary = "print the reservations as an iCalendar file",
        .usage = "[--allow-partial]",
        .run = verb_calendar,
        .examples = "resv calendar > site.ics\n",
        .details = "Calendar programs can import the file. Each reservation, or occurrence of a "
                   "series, is one event. It exits with status 3 if a server does not answer, "
                   "since a missing event looks like a cancelled one.",
        .flags = TAKES({FLAG_ALLOW_PARTIAL, "print the calendar even if a server does not answer; "
                                            "its own reservations are then missing"}),
    },
    {
        .name = "banner",
        .summary = "print a one-line notice of the next maintenance",
        .usage = "[FLAGS]",
        .run = verb_banner,
        .examples = "resv banner > /etc/motd.d/resv\n",
        .details = "It prints nothing if no maintenance is planned, so it suits a login message.",
        .flags = TAKES(
            {FLAG_PARTITIONS, "announce only maintenance in these partitions"},
            {FLAG_END, "announce only maintenance that starts before this time (default: +30d)"},
            {FLAG_COMPLETE,
             "exit with status 3 if a server does not answer, rather than go by the others"}),
    },
    {
        .name = "wait",
        .summary = "wait until a reservation starts, ends or reaches another state",
        .usage = "ID (--state STATE | --empty)",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_wait,
        .examples = "resv wait climate --state running --timeout 1d\n"
                    "resv wait works --empty\n",
        .details = "It exits with status 1 if the time is up, or if the reservation can no longer "
                   "reach that state.",
        .flags = TAKES(
            {FLAG_STATE, "the state to wait for: confirmed, running, degraded, finished, "
                         "deleted, rejected or lapsed"},
            {FLAG_EMPTY, "wait until maintenance has begun, and no other job runs on its nodes"},
            {FLAG_TIMEOUT, "give up after this long, such as 90m or 1d (default: never)"}),
    },
    {0},
};

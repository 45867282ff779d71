#include "cli/verbs/groups.h"

const struct verb REQUEST_VERBS[] = {
    {
        .name = "requests",
        .summary = "list the requests that wait for an answer, and whether each fits",
        .usage = "",
        .run = verb_requests,
        .examples = "resv requests\n",
        .details = "An operator sees them all. For one that fits, it names the other requests that "
                   "would no longer fit after its approval. For one that does not, it says what is "
                   "in the way. Other users see their own.",
        .flags =
            TAKES({FLAG_COMPLETE,
                   "fail if a peer gives no answer, rather than list only the others' requests"}),
    },
    {
        .name = "approve",
        .summary = "book what a user has requested, as it is or changed",
        .usage = "ID [FLAGS]",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_approve,
        .examples = "resv approve R7.alpha\n"
                    "resv approve R7.alpha --nodes 8 --start 2027-03-02T08:00\n",
        .details =
            "Only operators may do this. If it does not fit, the request stays open. The user gets "
            "mail, and can then change its users, shorten it and give it back.\n\n" TIME_FORMS
            " " HOST_FORMS,
        .flags = TAKES(
            {FLAG_START,
             "grant it from this time; the length stays the same unless you change that too"},
            {FLAG_END, "grant it until this time"}, {FLAG_DURATION, "give it this length"},
            {FLAG_EXTEND, "make it this much longer than was asked for"},
            {FLAG_EARLIEST,
             "start it at the first time when the nodes are free, from now or from --start"},
            {FLAG_BEFORE,
             "with --earliest, leave the request open if it cannot start before this time"},
            {FLAG_OCCURRENCE,
             "in a series, apply the changes only to the occurrence on this day or at this time"},
            {FLAG_REPEAT, "give a series this rule in place of the one that was asked for"},
            {FLAG_TZ,
             "the time zone of the times that you give, which a requested series then follows too"},
            {FLAG_NODES, "grant this many nodes: 8, a range such as 4-8, or alpha:4,beta:4"},
            {FLAG_HOSTS, "grant exactly these hosts"}, {FLAG_NAME, "book it under this name"},
            {FLAG_REASON, "a note for the user, who gets it by mail"},
            {FLAG_USERS,
             "grant it to these users and @groups, in place of those that were asked for"},
            {FLAG_ADD_USERS, "grant it to these users and @groups too"},
            {FLAG_REMOVE_USERS, "do not grant it to these users and @groups"},
            {FLAG_MANAGERS,
             "let these users and @groups manage it, in place of those that were asked for"},
            {FLAG_ACCOUNTS,
             "grant it to these Slurm accounts, in place of those that were asked for"},
            {FLAG_DENY_USERS, "grant it to everyone but these users"},
            {FLAG_MAGNETIC, "also grant that its users' jobs enter without naming it"},
            {FLAG_NO_MAGNETIC, "do not grant --magnetic"},
            {FLAG_FLEX, "also grant that its jobs run outside its nodes and times"},
            {FLAG_NO_FLEX, "do not grant --flex"},
            {FLAG_PARTITIONS, "grant only nodes in these partitions"},
            {FLAG_QUEUE, "grant only nodes in this queue, which Slurm calls a partition"},
            {FLAG_CPUS, "grant only nodes with at least this many CPUs"},
            {FLAG_MEMORY, "grant only nodes with at least this much memory, such as 256G"},
            {FLAG_GPUS, "grant only nodes with at least this many GPUs"},
            {FLAG_REQUIRE, "grant only nodes whose labels match, as in 'gpu=a100,!slow'"},
            {FLAG_PREFER, "grant nodes whose labels match first; repeat the flag for several"},
            {FLAG_TOLERATE,
             "also grant nodes that have this taint, in place of those that were asked for"},
            {FLAG_SPREAD, "take the nodes evenly from the partitions"},
            {FLAG_RELEASE_IDLE, "take the nodes back once they have had no job for this long"},
            {FLAG_MAIL, "send the user's mail to these addresses instead"},
            {FLAG_REMIND, "remind its users this long before its start and its end"},
            {FLAG_KEY, "any text that makes the command safe to retry: with the same key, a "
                       "repeated approval succeeds too"},
            {FLAG_VERBOSE, VERBOSE_HELP},
            {FLAG_DRY_RUN, "show the nodes that it would get, and leave the request open"}),
    },
    {
        .name = "reject",
        .summary = "turn a user's request down",
        .usage = "ID --reason TEXT",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_reject,
        .examples = "resv reject R7.alpha --reason 'the machine is down that week'\n",
        .details = "Only operators may do this. The user gets the reason by mail, and sees it in "
                   "'resv show'.",
        .flags = TAKES({FLAG_REASON, "why the request is turned down"},
                       {FLAG_KEY, "any text that makes the command safe to retry: with the same "
                                  "key, a repeated rejection succeeds too"}),
    },
    {0},
};

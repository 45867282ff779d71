#include "cli/verbs/groups.h"

const struct verb COMPAT_VERBS[] = {
    {
        .name = "scontrol",
        .summary = "book, change, show and delete with the syntax of scontrol",
        .usage = "[-M CLUSTER] [-o] [-Q] create|update|show|delete reservation [KEY=VALUE...]",
        .takes_foreign_words = true,
        .run = verb_scontrol,
        .examples = "resv scontrol create reservation ReservationName=climate StartTime=now \\\n"
                    "    Duration=120 NodeCnt=24 Users=ana\n"
                    "resv scontrol update ReservationName=climate Duration+=60\n"
                    "resv scontrol show reservation\n",
        .details =
            "The keys are those of Slurm's scontrol. A key that resv cannot honour is refused, "
            "never ignored. Without -M, Nodes=ALL means every node of the whole site.\n\n"
            "  -M CLUSTER   work only in this partition\n"
            "  -o           show each reservation on one line\n"
            "  -Q           print no informational messages",
    },
    {
        .name = "rsub",
        .summary = "reserve nodes with the syntax of pbs_rsub",
        .usage = "-R START (-E END | -D DURATION) [-l select=...] [-N NAME] [-U USERS] [-r RULE] "
                 "[--hosts HOST... | --all | --job JOB]",
        .takes_foreign_words = true,
        .run = verb_rsub,
        .examples = "resv rsub -R 0800 -D 04:00:00 -l select=24:ncpus=64 -N climate\n"
                    "resv rsub -R 202703080600 -E 202703081600 --all\n",
        .details = "It prints the id of the new reservation. That is no PBS queue: send jobs with "
                   "'resv submit'. An option that resv cannot honour is refused, never ignored.\n\n"
                   "  -R START          when it starts, as [[[[CC]YY]MM]DD]hhmm[.SS]\n"
                   "  -E END            when it ends, written in the same way\n"
                   "  -D DURATION       how long it lasts, as [[hours:]minutes:]seconds\n"
                   "  -l select=...     the nodes to reserve; each chunk gets a whole node\n"
                   "  -N NAME           a name that you can use in place of its id\n"
                   "  -U USERS          the users who may run jobs in it\n"
                   "  -G GROUPS         the groups who may run jobs in it\n"
                   "  -r RULE           repeat it by this iCalendar rule, in the zone $PBS_TZID\n"
                   "  --hosts HOST...   schedule maintenance on these hosts\n"
                   "  --all             schedule maintenance on every node of the site\n"
                   "  --job JOB         reserve the nodes of this running job",
    },
    {
        .name = "rstat",
        .summary = "list reservations in the format of pbs_rstat",
        .usage = "[-B | -f | -S] [ID...]",
        .takes_foreign_words = true,
        .run = verb_rstat,
        .examples = "resv rstat\n"
                    "resv rstat -f climate\n",
        .details = "Reservations that were made directly in Slurm or PBS are listed too, as "
                   "NAME@PARTITION.\n\n"
                   "  -B   print only each reservation's id\n"
                   "  -f   print every attribute of each reservation\n"
                   "  -S   print a table, with one line for each reservation (default)",
    },
    {
        .name = "ralter",
        .summary = "change a reservation with the syntax of pbs_ralter",
        .usage = "[-R START] [-E END] [-D DURATION] [-l select=...] [-N NAME] [-U USERS] ID",
        .takes_foreign_words = true,
        .run = verb_ralter,
        .examples = "resv ralter -D 06:00:00 climate\n",
        .details = "The whole change is made, or none of it.\n\n"
                   "  -R START        the new start, as [[[[CC]YY]MM]DD]hhmm[.SS]\n"
                   "  -E END          the new end, written in the same way\n"
                   "  -D DURATION     the new length, as [[hours:]minutes:]seconds\n"
                   "  -l select=...   the new nodes; each chunk gets a whole node\n"
                   "  -N NAME         rename the reservation\n"
                   "  -U USERS        replace the users who may run jobs in it\n"
                   "  -G GROUPS       replace the groups who may run jobs in it",
    },
    {
        .name = "rdel",
        .summary = "delete reservations and cancel their jobs, as pbs_rdel does",
        .usage = "ID...",
        .takes_foreign_words = true,
        .run = verb_rdel,
        .examples = "resv rdel climate\n",
        .details = "To keep the jobs, use 'resv delete ID --jobs detach'.",
    },
    {0},
};

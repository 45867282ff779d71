#include "cli/verbs/groups.h"

#define SCHEDULER_FLAG(name, type, whose) {FLAG_##name, "the " type ".conf " whose},

/* As TAKES, and a flag such as --slurm for each scheduler. */
#define TAKES_WITH_SCHEDULERS(whose, ...) \
    ((const struct flag_use[]){__VA_ARGS__, BATCH_SCHEDULERS(SCHEDULER_FLAG, whose){0}})

const struct verb SETUP_VERBS[] = {
    {
        .name = "init",
        .summary = "write the configuration and keys of a new site",
        .usage = "DIR --peer NAME=HOST:PORT...",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_init,
        .examples = "resv init site --peer alpha=head1:7401 --peer beta=head2:7401 \\\n"
                    "    --witness judge=login:7401 --slurm /etc/slurm/slurm.conf\n",
        .details = "Each Slurm or PBS server runs one resvd, which is called a peer. This writes "
                   "DIR/cluster.json, which lists the peers, and "
                   "a folder DIR/NAME for each, with its resvd.json and secret.key. Then run 'resv "
                   "deploy' on each server.\n\n"
                   "A peer with neither --slurm nor --pbs gets the built-in scheduler: a calendar "
                   "that runs no jobs, for trying resv out.",
        .flags = TAKES_WITH_SCHEDULERS(
            "of every peer, or with NAME= of one peer",
            {FLAG_PEER, "a peer's name, and the address where the others reach it; "
                        "repeat the flag for each peer"},
            {FLAG_WITNESS, "a peer with no nodes, which only votes; a site of two "
                           "servers needs one to keep working while either is down"},
            {FLAG_NODES,
             "how many nodes each peer with the built-in scheduler gets (default: 16)"}),
    },
    {
        .name = "deploy",
        .summary = "install one server's configuration for the resvd service",
        .usage = "DIR/NAME",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_deploy,
        .examples = "resv deploy site/alpha --run-as slurm\n",
        .details = "Run it as root on that server, with the folder that 'resv init' wrote for it. "
                   "It puts the files into /etc/resv, and the database will be in /var/lib/resv.",
        .flags = TAKES(
            {FLAG_RUN_AS, "run resvd as this user, who must be allowed to make reservations in the "
                          "scheduler (default: resv)"},
            {FLAG_ROOT, "install below this folder rather than below /, as for a system image"}),
    },
    {
        .name = "peer",
        .summary = "add a server to the site, retire one, or replace its key",
        .usage = "add NAME=HOST:PORT | retire NAME | rekey NAME",
        .least_arguments = 1,
        .most_arguments = 3,
        .run = verb_peer,
        .examples = "resv peer add delta=head4:7401 --slurm /etc/slurm/slurm.conf\n"
                    "resv peer add --witness judge=login:7401\n"
                    "resv peer retire beta\n"
                    "resv peer rekey beta\n",
        .details = "Each of these changes cluster.json on this server. Copy that file to the other "
                   "servers; they need no restart. A retired name can never be used again.",
        .flags = TAKES_WITH_SCHEDULERS(
            "of the new peer, with add",
            {FLAG_WITNESS, "with add: the new peer has no nodes, and only votes"},
            {FLAG_NODES, "with add: how many nodes the new peer gets if it has neither Slurm "
                         "nor PBS (default: 16)"},
            {FLAG_FORCE,
             "with retire: go ahead even if the peer has reservations or does not answer"}),
    },
    {
        .name = "client-conf",
        .summary = "print the file that lets a login node use resv",
        .usage = "",
        .run = verb_client_conf,
        .examples = "resv client-conf > client.json\n",
        .details =
            "Run it on a server, and install what it prints as /etc/resv/client.json on each login "
            "node. "
            "The file holds no secret. It lists the peers that have the key \"clients\" in their "
            "resvd.json, this one first. A login node also needs munged, with the servers' munge "
            "key.",
        .flags =
            TAKES({FLAG_ALLOW_PARTIAL, "leave out the peers that do not answer, rather than fail"}),
    },
    {
        .name = "backup",
        .summary = "copy this server's database to a file",
        .usage = "FILE",
        .least_arguments = 1,
        .most_arguments = 1,
        .run = verb_backup,
        .examples = "resv backup /backup/alpha.mdb\n",
        .details = "resvd can keep running, and the copy is checked. Each server has a database of "
                   "its own, which messages call its store.",
    },
    {
        .name = "restore",
        .summary = "replace this server's database after a lost or damaged disk",
        .usage = "FILE | --lost",
        .most_arguments = 1,
        .run = verb_restore,
        .examples = "resv restore /backup/alpha.mdb --dry-run\n"
                    "resv restore --lost\n",
        .details = "Stop resvd first. The old database is kept beside the new one. When resvd "
                   "starts again, reservations that span "
                   "partitions come back from the other servers' copies. Its local ones come back "
                   "from the backup and from its scheduler.",
        .flags =
            TAKES({FLAG_LOST, "start from an empty database, because there is no backup"},
                  {FLAG_DRY_RUN, "show what would change in the scheduler, and restore nothing"}),
    },
    {
        .name = "check",
        .summary = "check this server's database, or a backup, for damage",
        .usage = "[FILE]",
        .most_arguments = 1,
        .run = verb_check,
        .examples = "resv check\n"
                    "resv check /backup/alpha.mdb\n",
        .details = "It changes nothing, and exits with status 1 if it finds damage.",
    },
    {
        .name = "slurm-conf",
        .summary = "print the lines that slurm.conf needs for cloud nodes",
        .usage = "",
        .run = verb_slurm_conf,
        .examples = "resv slurm-conf > /etc/slurm/resv.conf\n",
        .details = "The lines describe the \"pools\" in resvd.json. Put 'Include resv.conf' at the "
                   "end of slurm.conf. Settings that slurm.conf "
                   "already has are kept, and one that conflicts is an error.\n\n"
                   "It also writes two small programs beside resvd.json, which Slurm runs to start "
                   "and stop cloud nodes.",
    },
    {
        .name = "power",
        .summary = "tell resv that Slurm needs cloud nodes, or no longer does",
        .usage = "up|down HOSTS",
        .least_arguments = 2,
        .most_arguments = 2,
        .run = verb_power,
        .examples = "resv power up 'big[01-04]'\n",
        .details = "You seldom run this yourself: Slurm's ResumeProgram and SuspendProgram do. A "
                   "node that a reservation needs stays up even after 'power down'.",
    },
    {0},
};

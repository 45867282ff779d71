#include "cli/verbs.h"

#include "base/limits.h"

#define WINDOW "start end duration "
#define DETAILS "name reason users accounts mail remind repeat tz "
#define SELECTION "partitions queue cpus memory gpus require prefer tolerate spread release-idle "

const struct verb VERBS[] = {
    {"create",
     "(--nodes N | --hosts LIST | --job JOB@PARTITION) [--start TIME] (--end TIME | --duration "
     "LENGTH)",
     "book nodes, in one partition or across several",
     "nodes hosts job " WINDOW "earliest before " SELECTION DETAILS "key dry-run", 0, 0,
     verb_create,
     "Examples:\n"
     "  resv create --nodes 24 --start 'tomorrow 08:00' --duration 4h --name climate --users ana\n"
     "  resv create --nodes 100-200 --gpus 4 --earliest --duration 12h\n"
     "  resv create --hosts 'n[01-04]' --start 2027-03-01T08:00 --duration 2h --repeat weekly --tz "
     "Europe/Berlin\n"
     "  resv create --job 4711@alpha --job 815@beta --duration 1d\n"},
    {"maint",
     "(--all | --partitions LIST | --hosts LIST) [--start TIME] (--end TIME | --duration LENGTH)",
     "book maintenance, whatever is on the nodes",
     "all partitions hosts " WINDOW "rolling allow-absent " DETAILS "key dry-run", 0, 0, verb_maint,
     "Reservations under it move to other nodes, or become degraded. Running jobs are listed, "
     "never killed.\n\n"
     "Examples:\n"
     "  resv maint --all --start 2027-03-01T06:00 --duration 10h --reason 'new switches' "
     "--dry-run\n"
     "  resv maint --partitions alpha --rolling 16 --start 'tomorrow 06:00' --duration 30m\n"},
    {"apply", "FILE", "make the site's reservations match a file", "jobs dry-run", 1, 1, verb_apply,
     "It prints the difference first, and is safe to repeat. It deletes only what a file of the "
     "same name has booked.\n\nExample:\n  resv apply reservations.json --dry-run\n"},
    {"list", "", "list the reservations that are not over",
     "past foreign complete users state partitions start end tz", 0, 0, verb_list,
     "Example:\n  resv list --users ana --partitions alpha --end +7d\n"},
    {"timeline", "", "draw the partitions against time", WINDOW "partitions tz", 0, 0,
     verb_timeline,
     "It shows a week by default. A bar's height is the share that is booked, and M is "
     "maintenance.\n\nExample:\n  resv timeline --duration 30d\n"},
    {"free", "", "say how many nodes you can have, and when",
     "nodes start duration partitions queue cpus memory gpus require tolerate tz", 0, 0, verb_free,
     "Each line is the first time with more than the line before. The default --duration is "
     "1h.\n\nExamples:\n  resv free --duration 12h --gpus 4\n  resv free --nodes 200 --duration "
     "1d\n"},
    {"watch", "", "print what happens at the site, as it happens", "", 0, 0, verb_watch,
     "With --json each event is one line.\n\nExample:\n  resv watch --json\n"},
    {"show", "ID", "show one reservation", "", 1, 1, verb_show,
     "A name can stand for an ID, here and everywhere.\n\nExample:\n  resv show R42.alpha\n"},
    {"history", "ID", "show who did what to a reservation, when and where", "", 1, 1, verb_history,
     "Example:\n  resv history climate\n"},
    {"hosts", "ID", "print a reservation's hosts, one a line", "partitions occurrence tz fold", 1,
     1, verb_hosts, "Example:\n  resv hosts climate > hostfile\n"},
    {"wait", "ID --state STATE", "wait until a reservation is in a state", "state timeout", 1, 1,
     verb_wait,
     "It exits 1 if the state can no longer come, or the time is up.\n\nExample:\n  resv wait "
     "climate --state running --timeout 1d\n"},
    {"alter", "ID FLAGS", "change a reservation, wholly or not at all",
     "nodes hosts release " WINDOW "extend earliest before occurrence " SELECTION DETAILS
     "jobs allow-absent key dry-run",
     1, 1, verb_alter,
     "--start alone keeps the length. On a series it changes every occurrence still to come.\n\n"
     "Examples:\n"
     "  resv alter climate --extend 2h --nodes 32\n"
     "  resv alter M7.alpha --release 'n[01-16]'\n"
     "  resv alter M7.alpha --end now\n"
     "  resv alter S3.beta --occurrence 2027-03-08 --start 2027-03-08T10:00\n"},
    {"move", "ID --to PARTITION", "take a reservation to another partition", "to jobs dry-run", 1,
     1, verb_move,
     "Jobs cannot follow it to another scheduler. If it has any, it lists them and asks for "
     "--jobs.\n\nExample:\n  resv move climate --to gamma --dry-run\n"},
    {"delete", "ID", "give a reservation up, or skip one occurrence", "occurrence tz jobs dry-run",
     1, 1, verb_delete,
     "Examples:\n  resv delete climate --jobs cancel\n  resv delete S3.beta --occurrence "
     "2027-03-08\n"},
    {"adopt", "[NAME[@PARTITION]...]",
     "take over reservations that exist in Slurm or PBS, with their jobs",
     "start end name reason users accounts mail remind release-idle tz dry-run", 0, PEERS_MAX,
     verb_adopt,
     "With no name it lists them, and says which have more than resv can keep.\nSeveral, one from "
     "each partition, are joined into one "
     "reservation.\n\nExample:\n  resv adopt climate@alpha R17@beta --name climate\n"},
    {"route", "ID", "say where a job for a reservation goes", "nodes partitions", 1, 1, verb_route,
     "Here --nodes is the size of the job.\n\nExample:\n  resv route climate --nodes 8\n"},
    {"submit", "ID -- SBATCH_OR_QSUB_ARGUMENTS", "send a job to a reservation, as you",
     "each nodes partitions", 1, 1, verb_submit,
     "With --each, every job gets RESV_ID, RESV_SHARD_RANK, RESV_SHARD_COUNT, RESV_SHARD_HOSTS,\n"
     "RESV_SHARDS and RESV_HOSTS, and all of its shard's nodes unless you give -N.\n\n"
     "Examples:\n  resv submit climate -- -N 8 job.sh\n  resv submit climate --each -- "
     "coupled.sh\n"},
    {"jobs", "ID", "list a reservation's jobs on all servers", "", 1, 1, verb_jobs,
     "Example:\n  resv jobs climate\n"},
    {"status", "", "show the peers and their schedulers", "", 0, 0, verb_status,
     "Example:\n  resv status\n"},
    {"doctor", "", "find what is wrong, and say the cure", "users accounts", 0, 0, verb_doctor,
     "It exits 1 if it finds anything. Run it on each server: it checks the store and the daemon's "
     "rights only on its own.\n\nExample:\n  "
     "resv doctor\n"},
    {"banner", "", "print one line about the next maintenance, if any", "partitions end", 0, 0,
     verb_banner,
     "It looks 30 days ahead, or until --end.\n\nExample:\n  resv banner > /etc/motd.d/resv\n"},
    {"calendar", "", "print the reservations for a calendar program", "", 0, 0, verb_calendar,
     "Example:\n  resv calendar > site.ics\n"},
    {"metrics", "", "print the site's metrics for Prometheus", "", 0, 0, verb_metrics,
     "Example:\n  resv metrics\n"},
    {"nodes", "", "show the nodes of every partition, as they are now", "partitions", 0, 0,
     verb_nodes, "Example:\n  resv nodes --partitions alpha\n"},
    {"cloud", "", "show the pools: what is wanted, what the cloud has, and what the scheduler sees",
     "partitions", 0, 0, verb_cloud, "Example:\n  resv cloud --partitions alpha\n"},
    {"usage", "", "report node-hours and cost by account and period",
     "start end by accounts partitions csv allow-partial", 0, 0, verb_usage,
     "It counts whole days, in UTC. It exits 3 if a peer gives no answer.\n\nExample:\n  resv "
     "usage --start 2027-01-01 --end 2027-04-01 --by total --csv\n"},
    {"slurm-conf", "", "print the lines of slurm.conf for this peer's pools", "", 0, 0,
     verb_slurm_conf,
     "It reads slurm.conf, keeps what is set there, and refuses a conflict. Include the lines "
     "last.\nIt also writes the two programs that they name, beside resvd.json.\n\nExample:\n  "
     "resv "
     "slurm-conf > /etc/slurm/resv.conf    # and 'Include resv.conf' in slurm.conf\n"},
    {"power", "up|down HOSTS", "say that the scheduler asks for cloud nodes, or no longer does", "",
     2, 2, verb_power,
     "Slurm's ResumeProgram and SuspendProgram run this. A reserved node stays up whatever it "
     "says.\n\nExample:\n  resv power up 'big[01-04]'\n"},
    {"init", "DIR --peer NAME=HOST:PORT...", "write the files of a new site",
     "peer witness slurm pbs nodes", 1, 1, verb_init,
     "It writes DIR/cluster.json, and DIR/NAME/resvd.json and secret.key for each peer.\n"
     "Here --nodes is the size of each built-in partition; default: 16.\n\n"
     "Example:\n  resv init site --peer alpha=head1:7401 --peer beta=head2:7401 \\\n"
     "      --witness gamma=login:7401 --slurm /etc/slurm/slurm.conf\n"},
    {"deploy", "DIR/NAME", "put a peer's files where the service looks for them", "run-as root", 1,
     1, verb_deploy,
     "It writes /etc/resv, and keeps the store in /var/lib/resv. The user needs the right to make "
     "reservations.\n\nExample:\n  resv deploy site/alpha --run-as slurm\n"},
    {"peer", "add NAME=HOST:PORT | retire NAME | rekey NAME",
     "add a peer, retire one, or replace its key", "witness slurm pbs nodes force", 1, 3, verb_peer,
     "Each changes this peer's cluster file. Copy that to the others; they notice by "
     "themselves.\n\n"
     "Examples:\n  resv peer add delta=head4:7401 --slurm /etc/slurm/slurm.conf\n  resv peer add "
     "--witness judge=login:7401\n  resv peer retire beta\n"},
    {"backup", "FILE", "copy this peer's store while it runs", "", 1, 1, verb_backup,
     "Example:\n  resv backup /backup/alpha.mdb\n"},
    {"restore", "FILE | --lost", "replace this peer's store with a backup, or with nothing",
     "lost dry-run", 0, 1, verb_restore,
     "Stop resvd first. The old store is kept beside the new one. When resvd starts again, the "
     "other\n"
     "peers send it its shards, and it takes its own reservations back from its scheduler.\n\n"
     "Examples:\n  resv restore /backup/alpha.mdb --dry-run\n  resv restore --lost\n"},
    {"check", "[FILE]", "check this peer's store, or a backup", "", 0, 1, verb_check,
     "Example:\n  resv check /backup/alpha.mdb\n"},
    {"rsub",
     "-R START (-E END | -D DURATION) [-l select=...] [-N NAME] [-U USERS] [-r RULE] [--hosts "
     "HOST... | --all | --job JOB]",
     "book, in the words of pbs_rsub", NULL, 0, 0, verb_rsub,
     "Examples:\n  resv rsub -R 0800 -D 04:00:00 -l select=24:ncpus=64 -N climate\n  resv rsub -R "
     "202703080600 -E 202703081600 --all\n"},
    {"rstat", "[-B | -f | -S] [ID...]", "list, as pbs_rstat does", NULL, 0, 0, verb_rstat,
     "Example:\n  resv rstat -f climate\n"},
    {"ralter", "[-R START] [-E END] [-D DURATION] [-l select=...] [-N NAME] [-U USERS] ID",
     "change, in the words of pbs_ralter", NULL, 0, 0, verb_ralter,
     "Example:\n  resv ralter -D 06:00:00 climate\n"},
    {"rdel", "ID...", "delete, with the jobs, as pbs_rdel does", NULL, 0, 0, verb_rdel,
     "Example:\n  resv rdel climate\n"},
    {"scontrol", "[-M CLUSTER] [-o] [-Q] create|update|show|delete reservation [KEY=VALUE...]",
     "book, change, list and delete, in the words of scontrol", NULL, 0, 0, verb_scontrol,
     "Example:\n  resv scontrol create reservation StartTime=now Duration=120 NodeCnt=24 "
     "Users=root\n"},
    {0},
};

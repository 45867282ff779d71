/* Every flag of every command. A flag means the same wherever it is allowed. */
#pragma once

/* constant, name, argument (NULL for none), help */
#define FLAGS(X) \
    X(NODES, "nodes", "N", "N, MIN-MAX (as many as fit), or alpha:8,beta:4") \
    X(HOSTS, "hosts", "LIST", "n[01-10,15], PARTITION:LIST, or @FILE with one host a line") \
    X(JOB, "job", "JOB@PARTITION", "the nodes of a running job; repeat it to join several") \
    X(ALL, "all", NULL, "every node of the site, and those added later") \
    X(START, "start", "TIME", "2027-03-01T08:00, 'tomorrow 08:00', +2h; default: now") \
    X(END, "end", "TIME", "the first moment after the window") \
    X(DURATION, "duration", "LENGTH", "90m, 2h30m, 3d, 02:00:00") \
    X(EXTEND, "extend", "LENGTH", "move the end this much later") \
    X(NAME, "name", "TEXT", "a name that can stand for the id") \
    X(REASON, "reason", "TEXT", "why, for those who read it") \
    X(USERS, "users", "LIST", "users and @groups who may run jobs in it; default: you") \
    X(ACCOUNTS, "accounts", "LIST", "accounts that may run jobs in it") \
    X(PARTITIONS, "partitions", "LIST", "only these partitions; also spelled --clusters and -M") \
    X(QUEUE, "queue", "NAME", "only nodes of this queue (a Slurm partition)") \
    X(CPUS, "cpus", "N", "CPUs that each node must have") \
    X(MEMORY, "memory", "SIZE", "memory that each node must have, as in 256G") \
    X(GPUS, "gpus", "N", "GPUs that each node must have") \
    X(REQUIRE, "require", "SELECTOR", \
      "labels that each node must have: 'gpu=a100,rack in (r1,r2),!slow'") \
    X(PREFER, "prefer", "[WEIGHT:]SELECTOR", "labels that are better, by 1 to 100; repeat it") \
    X(TOLERATE, "tolerate", "TAINT", \
      "key[=value][:Effect]: nodes with this taint will do; repeat it") \
    X(SPREAD, "spread", NULL, "share it evenly among partitions, instead of using few") \
    X(EARLIEST, "earliest", NULL, "start as soon after --start as it fits") \
    X(BEFORE, "before", "TIME", "with --earliest: it must start before this") \
    X(REPEAT, "repeat", "RULE", "daily, weekdays, weekly, or 'FREQ=WEEKLY;BYDAY=MO;COUNT=10'") \
    X(TZ, "tz", "ZONE", "the zone of the times given and of a series; default: yours") \
    X(OCCURRENCE, "occurrence", "TIME", "only the occurrence at this time, or on this day") \
    X(ROLLING, "rolling", "N", "N nodes at a time, each batch for --duration") \
    X(ALLOW_ABSENT, "allow-absent", NULL, \
      "go ahead even if a partition is down; it catches up later") \
    X(RELEASE, "release", "LIST", "hand these hosts back") \
    X(RELEASE_IDLE, "release-idle", "LENGTH", "end it once it has had no job for this long") \
    X(MAIL, "mail", "LIST", "addresses that get its events") \
    X(REMIND, "remind", "LENGTH", "remind this long before start and end; default: 15m") \
    X(KEY, "key", "TEXT", "repeating the command with the same key acts only once") \
    X(JOBS, "jobs", "cancel|detach|refuse", \
      "what becomes of jobs that lose their reservation; refuse harms no job") \
    X(TO, "to", "PARTITION", "where it goes") \
    X(STATE, "state", "STATE", "confirmed, running, degraded, finished or deleted") \
    X(TIMEOUT, "timeout", "LENGTH", "give up after this long; default: never") \
    X(PAST, "past", NULL, "also those that are over, as far as they are kept") \
    X(FOREIGN, "foreign", NULL, "also those that others made in the schedulers") \
    X(COMPLETE, "complete", NULL, "exit 3 if a peer gives no answer") \
    X(ALLOW_PARTIAL, "allow-partial", NULL, "report although a peer gives no answer") \
    X(BY, "by", "day|month|year|total", "the periods to add up, in UTC; default: month") \
    X(CSV, "csv", NULL, "print CSV") \
    X(FOLD, "fold", NULL, "print one host list with ranges") \
    X(EACH, "each", NULL, "one job in every shard, all or none, released together") \
    X(PEER, "peer", "NAME=HOST:PORT", "a peer, and where the others reach it; repeat it") \
    X(WITNESS, "witness", "NAME=HOST:PORT", "a peer with no nodes, which only sits on juries") \
    X(SLURM, "slurm", "[NAME=]FILE", \
      "drive Slurm with this slurm.conf; default: the built-in scheduler") \
    X(PBS, "pbs", "[NAME=]FILE", "drive PBS with this pbs.conf") \
    X(FORCE, "force", NULL, "retire it although it has reservations, or cannot be asked") \
    X(LOST, "lost", NULL, "there is no backup: start from an empty store") \
    X(RUN_AS, "run-as", "USER", "the user that resvd runs as; default: resv") \
    X(ROOT, "root", "FOLDER", "write below this, instead of below /") \
    X(DRY_RUN, "dry-run", NULL, "say what would happen, and change nothing") \
    X(CONFIG, "config", "FILE", "default: $RESV_CONFIG, else /etc/resv/resvd.json") \
    X(JSON, "json", NULL, "print JSON, errors too") \
    X(HELP, "help", NULL, "print this") \
    X(VERSION, "version", NULL, "print the version")

#define FLAG_CONSTANT(constant, name, argument, help) FLAG_##constant,
enum flag {
    FLAGS(FLAG_CONSTANT) FLAG_COUNT
};

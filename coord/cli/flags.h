/* Every flag. The tables in verbs/ say which commands take it, and what it does in each. */
#pragma once

#include "sched/table.h"

/* constant, name, argument (NULL for none) */
#define FLAGS(X) \
    X(NODES, "nodes", "N") \
    X(HOSTS, "hosts", "LIST") \
    X(JOB, "job", "JOB@PARTITION") \
    X(ALL, "all", NULL) \
    X(START, "start", "TIME") \
    X(END, "end", "TIME") \
    X(DURATION, "duration", "LENGTH") \
    X(EXTEND, "extend", "LENGTH") \
    X(NAME, "name", "TEXT") \
    X(REASON, "reason", "TEXT") \
    X(USERS, "users", "LIST") \
    X(ACCOUNTS, "accounts", "LIST") \
    X(ADD_USERS, "add-users", "LIST") \
    X(REMOVE_USERS, "remove-users", "LIST") \
    X(MANAGERS, "managers", "LIST") \
    X(FOR, "for", "USER") \
    X(REQUEST, "request", NULL) \
    X(USER, "user", "USER") \
    X(LIFESPAN, "lifespan", "LENGTH") \
    X(PARTITIONS, "partitions", "LIST") \
    X(QUEUE, "queue", "NAME") \
    X(CPUS, "cpus", "N") \
    X(MEMORY, "memory", "SIZE") \
    X(GPUS, "gpus", "N") \
    X(REQUIRE, "require", "SELECTOR") \
    X(PREFER, "prefer", "[WEIGHT:]SELECTOR") \
    X(TOLERATE, "tolerate", "TAINT") \
    X(SHARE, "share", "AMOUNTS") \
    X(LICENSES, "licenses", "LIST") \
    X(URGENT, "urgent", NULL) \
    X(CHECK, "check", NULL) \
    X(REPLACE_BUSY, "replace-busy", NULL) \
    X(FLOATING, "floating", "LENGTH") \
    X(SPREAD, "spread", NULL) \
    X(EARLIEST, "earliest", NULL) \
    X(BEFORE, "before", "TIME") \
    X(REPEAT, "repeat", "RULE") \
    X(TZ, "tz", "ZONE") \
    X(OCCURRENCE, "occurrence", "TIME") \
    X(ROLLING, "rolling", "N") \
    X(WHEN_IDLE, "when-idle", NULL) \
    X(ACTION, "action", "NAME") \
    X(MAX_FAILED, "max-failed", "N") \
    X(RESUME, "resume", NULL) \
    X(UNTIL_RELEASED, "until-released", NULL) \
    X(EMPTY, "empty", NULL) \
    X(ALLOW_ABSENT, "allow-absent", NULL) \
    X(RELEASE, "release", "LIST") \
    X(DENY_USERS, "deny-users", "LIST") \
    X(MAGNETIC, "magnetic", NULL) \
    X(NO_MAGNETIC, "no-magnetic", NULL) \
    X(FLEX, "flex", NULL) \
    X(NO_FLEX, "no-flex", NULL) \
    X(RELEASE_IDLE, "release-idle", "LENGTH") \
    X(MAIL, "mail", "LIST") \
    X(REMIND, "remind", "LENGTH") \
    X(KEY, "key", "TEXT") \
    X(JOBS, "jobs", "cancel|detach|refuse") \
    X(TO, "to", "PARTITION") \
    X(STATE, "state", "STATE") \
    X(TIMEOUT, "timeout", "LENGTH") \
    X(PAST, "past", NULL) \
    X(FOREIGN, "foreign", NULL) \
    X(COMPLETE, "complete", NULL) \
    X(ALLOW_PARTIAL, "allow-partial", NULL) \
    X(BY, "by", "GROUPING") \
    X(CSV, "csv", NULL) \
    X(FOLD, "fold", NULL) \
    X(EACH, "each", NULL) \
    X(AS_ONE, "as-one", NULL) \
    X(TASKS_PER_NODE, "tasks-per-node", "N") \
    X(PEER, "peer", "NAME=HOST:PORT") \
    X(WITNESS, "witness", "NAME=HOST:PORT") \
    BATCH_SCHEDULERS(X, "[NAME=]FILE") \
    X(FORCE, "force", NULL) \
    X(LOST, "lost", NULL) \
    X(RUN_AS, "run-as", "USER") \
    X(ROOT, "root", "FOLDER") \
    X(DRY_RUN, "dry-run", NULL) \
    X(VERBOSE, "verbose", NULL) \
    X(CONFIG, "config", "FILE") \
    X(JSON, "json", NULL) \
    X(HELP, "help", NULL) \
    X(VERSION, "version", NULL)

#define FLAG_CONSTANT(constant, name, argument) FLAG_##constant,
enum flag {
    FLAGS(FLAG_CONSTANT) FLAG_COUNT
};

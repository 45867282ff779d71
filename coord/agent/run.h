/* One run of a command over several jobs. Its processes share a private folder:
 *
 *   agent, rsh, launch   this program, under each of its names
 *   plan                 the run as it is described below, with its secret key
 *   address              where the coordinator listens, once it does
 *   hosts*               the host files, once every node has reported
 *   N.log                what went wrong in job N
 *
 * The run is over when the folder is gone. All memory lasts until the process exits. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define RUN_KEY_BYTES 16

/* Two runs can each get some of their jobs, and wait for the nodes of the other. */
#define RUN_HOLD_S_DEFAULT 3600

enum run_status {
    RUN_NOT_STARTED = 1,
    RUN_LOST_NODE = 3,
    RUN_CANNOT_CONNECT = 255, /* as with ssh */
};

struct run_job {
    char *name; /* ID@PARTITION */
    uint64_t node_count;
    /* Lines of shell. The first runs inside the job, and starts an agent on each node. */
    char *start, *has_ended, *cancel;
};

struct run {
    struct arena *arena;
    char *folder;
    uint8_t key[RUN_KEY_BYTES];
    char *reservation;
    uint64_t timeout_s;   /* for the jobs to start; 0 for none */
    uint64_t hold_s;      /* for the rest to start, once one has */
    uint64_t tasks;       /* to divide among the nodes; 0 if the user has not said */
    struct words command; /* for the first job to run; none if the coordinator is in no job */
    char *error_file;     /* where a job says why it gave up on the first one */
    struct run_job *jobs;
    size_t job_count;
};

/* Prints "resv: " and a line to standard error. */
__attribute__((format(printf, 1, 2))) void run_warn(const char *format, ...);
__attribute__((format(printf, 2, 3))) _Noreturn void run_fail(int status, const char *format, ...);

char *run_path(const struct run *run, const char *name);
char *run_log_path(const struct run *run, size_t job);

/* The end of that job's log, to follow a message. It is "" if there is none. */
char *run_log_tail(const struct run *run, size_t job);

/* The file appears whole or not at all, and may be run. */
bool run_write(const struct run *run, const char *name, const void *bytes, size_t length,
               struct error *error);

/* The same for a text. On failure it ends the process. */
void run_publish(const struct run *run, const char *name, const char *text);

bool run_save(const struct run *run, struct error *error);

/* Fills in all but the arena and the folder. On failure it ends the process. */
void run_load(struct run *run);

/* False if there is no such file. */
bool run_read(const struct run *run, const char *name, struct text *bytes);

/* Removes the folder. */
void run_remove(const struct run *run);

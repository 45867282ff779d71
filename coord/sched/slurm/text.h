/* Slurm's output, read into an Inventory. Pure, apart from the local zone for repeating
 * reservations. Each returns false on a line that it cannot read, and may cut the text up. */
#pragma once

#include "base/error.h"
#include "proto/pb.h"

/* The value of a key such as " Name=", up to the next space. "" if it is absent or "(null)". */
char *slurm_field(struct arena *arena, const char *line, const char *key);

/* 0 unless it is a number up to `most`. */
uint64_t slurm_number(const char *text, uint64_t most);

/* Seconds, of a length as squeue and sacct print it: under an hour as minutes and seconds. 0 if it
 * is none. */
int64_t slurm_length(struct arena *arena, const char *text);

/* The first word of a job's state, in small letters. */
char *slurm_job_state(struct arena *arena, const char *text);

/* scontrol -o show nodes */
bool slurm_read_nodes(struct arena *arena, char *text, Inventory *inventory, struct error *error);

/* scontrol -o show reservation, with SLURM_TIME_FORMAT=%s. The nodes and licences must have been
 * read first. The zone of this process is taken for the controller's. */
bool slurm_read_reservations(struct arena *arena, char *text, Inventory *inventory,
                             struct error *error);

/* squeue -h -O SLURM_JOB_FORMAT. An account, and a reason that quotes it, can have any bytes, so
 * these two have fixed widths. Licences may have a bar, but no white space. The inventory's natives
 * must have been read first.
 *
 * A job's id is what scontrol takes for that job alone; Slurm 22.05's scancel needs an array task's
 * alias. For the waiting tasks of an array that needs SLURM_BITSTR_LEN=0, or Slurm cuts a long list
 * short and the id is the array's.
 */
#define SLURM_ACCOUNT_WIDTH 64
#define SLURM_REASON_WIDTH 96
#define SLURM_JOB_FORMAT \
    "JobID:|,JobArrayID:|,UserName:|,State:|,StartTime:|,EndTime:|,TimeLimit:|,NumNodes:|," \
    "NodeList:|,tres-alloc:|,Licenses:\t,Account:64|,Reason:96|,Reservation:"
bool slurm_read_jobs(struct arena *arena, char *text, Inventory *inventory, struct error *error);

/* sacct -nXDp -o SLURM_ENDED_FIELDS, or squeue -h with the same fields as SLURM_ENDED_LETTERS. Each
 * field ends with the delimiter, which no user may know, since an account can have any bytes. Only
 * the jobs that have run and ended in a reservation are added. */
#define SLURM_ENDED_FIELDS \
    "JobIDRaw,JobID,User,State,Start,End,Elapsed,NNodes,NodeList,Account,Reservation," \
    "ReservationId,AllocCPUS"
#define SLURM_ENDED_LETTERS "AiuTSeMDNavvC"
bool slurm_read_ended_jobs(struct arena *arena, char *text, const char *delimiter,
                           JobHistory *history, struct error *error);

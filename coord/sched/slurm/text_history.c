/* What sacct and squeue print about jobs that have ended. */
#include "base/invariant.h"
#include "base/limits.h"
#include "sched/slurm/text.h"

/* slurmctld updates the accounting every five seconds, or a little later when it is busy. */
#define UPDATE_SECONDS_MAX 15

enum field {
    NUMBER,
    SHOWN_ID,
    USER,
    STATE,
    START,
    END,
    ELAPSED,
    NODE_COUNT,
    NODES,
    ACCOUNT,
    RESERVATION,
    RESERVATION_ID,
    CPUS,
    FIELDS
};

/* Cuts the next job's fields off the text. */
static bool cut_fields(char **text, const char *delimiter, char *fields[FIELDS])
{
    for (int i = 0; i < FIELDS; i++) {
        char *end = strstr(*text, delimiter);
        if (!end)
            return false;
        *end = '\0';
        fields[i] = text_equal(*text, "(null)") ? "" : *text;
        *text = end + strlen(delimiter);
    }
    return true;
}

/* The accounting has no name for a job that started in the second in which its reservation began or
 * was changed. It has the reservation's number all the same, unless the job was recorded while it
 * waited, and ended before the next update. The core then goes by its nodes. */
static bool may_have_ended_in_reservation(struct arena *arena, char *const *fields,
                                          bool is_accounting)
{
    bool has_number = fields[RESERVATION_ID][0] && !text_equal(fields[RESERVATION_ID], "0");
    return (has_number ||
            (is_accounting && slurm_length(arena, fields[ELAPSED]) <= UPDATE_SECONDS_MAX)) &&
           slurm_number(fields[START], TIME_MAX) && slurm_number(fields[END], TIME_MAX) &&
           fields[NODES][0] && !text_starts(fields[NODES], "None ");
}

static Job *read_job(struct arena *arena, char *const *fields)
{
    Job *job = PB_NEW(arena, job);
    job->number = text_shorten(arena, fields[NUMBER], NAME_LENGTH_MAX);
    job->id = text_shorten(arena, fields[SHOWN_ID], NAME_LENGTH_MAX);
    job->user = text_shorten(arena, fields[USER], NAME_LENGTH_MAX);
    job->state = slurm_job_state(arena, fields[STATE]);
    job->has_ended = true;
    job->start = (int64_t)slurm_number(fields[START], TIME_MAX);
    job->end = (int64_t)slurm_number(fields[END], TIME_MAX);
    job->elapsed = slurm_length(arena, fields[ELAPSED]);
    job->node_count = (uint32_t)slurm_number(fields[NODE_COUNT], HOSTS_MAX);
    job->nodes = text_escape(arena, fields[NODES], "");
    job->cpus = (uint32_t)slurm_number(fields[CPUS], UINT32_MAX);
    job->account = text_shorten(arena, fields[ACCOUNT], NAME_LENGTH_MAX);
    job->native = text_escape(arena, fields[RESERVATION], "");
    return job;
}

bool slurm_read_ended_jobs(struct arena *arena, char *text, const char *delimiter,
                           JobHistory *history, struct error *error)
{
    for (text += strspn(text, "\n"); text[0]; text += strspn(text, "\n")) {
        char *fields[FIELDS], *line = text;
        if (!cut_fields(&text, delimiter, fields) || !text_is_digit(fields[NUMBER][0]))
            return error_set(error, "cannot read the line about job %s",
                             text_shorten(arena, line, 40));
        if (may_have_ended_in_reservation(arena, fields, history->is_accounting))
            PB_ADD(arena, history, jobs, read_job(arena, fields));
    }
    return true;
}

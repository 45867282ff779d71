/* Keeping a job's time limit within its reservation. */
#include <inttypes.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/submit/slurm/slurm_job.h"
#include "sched/slurm/text.h"

/* Slurm cancels a job that has less than a minute to its deadline, and takes up to one to start it.
 */
#define DEADLINE_ROOM (3 * MINUTE)

static bool hides_reservations(struct cli *cli, const JobReport *report)
{
    const char *line =
        strstr(slurm_ask(cli, report, "scontrol show config", NULL).output, "\nPrivateData");
    return line &&
           memmem(line, strcspn(line + 1, "\n") + 1, "reservations", strlen("reservations"));
}

/* The time from `end` to the next reservation of the target's nodes. It is 0 if Slurm hides them,
 * since one may follow at once. */
static int64_t find_gap(struct cli *cli, const struct target *target, int64_t end)
{
    struct arena *arena = cli->arena;
    struct process_result shown =
        slurm_ask(cli, target->report, "scontrol -o show reservation", NULL);
    Inventory *seen = PB_NEW(arena, inventory);
    struct error error;
    if (!shown.succeeded || !slurm_read_reservations(arena, shown.output, seen, &error) ||
        hides_reservations(cli, target->report))
        return 0;
    struct words nodes = hostlist_names(arena, target->nodes);
    int64_t gap = INT64_MAX;
    PB_EACH (Native, other, seen, natives)
        if (other->start >= end && other->start - end < gap &&
            hostlist_subtract(arena, nodes, hostlist_names(arena, other->nodes)).count <
                nodes.count)
            gap = other->start - end;
    return gap;
}

/* Slurm starts no job whose time limit reaches into another reservation of its nodes, although it
 * would end the job with its own. So a job that names no limit gets one, if it needs it.
 *
 * Only a deadline makes that limit shrink while the job waits. --time-min alone does not serve:
 * before Slurm 25.05.3 a job that is backfilled gets just that minimum. */
int64_t slurm_plan_time(struct cli *cli, struct routes routes, const struct submission *submission,
                        struct slurm_job *job)
{
    const Slot *slot = routes.slot;
    const struct sbatch_request *request = request_of(submission);
    int64_t length = slot->end - slot->start, left = MIN(length, slot->end - cli->now);
    bool recurs = routes.record->spec->series->endless ||
                  (routes.record->spec->series->rule[0] &&
                   slot != routes.record->slots[routes.record->n_slots - 1]);
    job->longest = left;
    job->gap = request->has_time_limit && request->common.needs->time <= left
                   ? INT64_MAX
                   : find_gap(cli, submission->target, slot->end);
    if (request->has_time_limit || job->gap == INT64_MAX)
        return 0;
    /* Heterogeneous jobs are only ever backfilled, which does not shorten them for a deadline. */
    if (job->gap < left && left >= DEADLINE_ROOM && !recurs && request->all.component_count == 1 &&
        !sbatch_value(request->all, "deadline"))
        return slot->end;
    /* It may well have to wait for the next occurrence, and should then have all of that. */
    int64_t wanted = recurs && left < length - length / 10 ? length : left;
    job->longest = MIN(wanted, left + job->gap - MINUTE);
    return 0;
}

void slurm_check_time(struct cli *cli, const struct submission *submission, struct slurm_job *job,
                      const char *id, int64_t limit)
{
    if (job->gap == INT64_MAX || limit <= job->gap)
        return;
    int64_t minutes = MAX(job->longest / MINUTE, 1);
    if (request_of(submission)->has_time_limit) {
        if (request_of(submission)->common.needs->time - job->longest > job->gap)
            cli_warn(
                cli,
                "job %s may never start: its time limit reaches past the reservation's end, "
                "into another. Lower it with: scontrol -M %s update JobId=%s TimeLimit=%" PRId64,
                id, submission->target->report->gateway->cluster, id, minutes);
    } else if (limit > minutes * MINUTE) {
        words_add(
            cli->arena, &job->limits,
            arena_printf(cli->arena, "scontrol update JobId=%s TimeLimit=%" PRId64, id, minutes));
        cli_warn(cli, "job %s names no time limit, and gets %s to end with the reservation", id,
                 duration_format(cli->arena, minutes * MINUTE));
    }
}

#include "cli/submit/slurm_job.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "sched/slurm/text.h"

/* Slurm cancels a job that has less than a minute to its deadline, and takes up to one to start it.
 */
#define DEADLINE_ROOM (3 * MINUTE)

/* Either way sbatch only prints something: its version, unless the option has swallowed that word.
 */
static bool takes_value(struct cli *cli, const JobReport *report, const char *option)
{
    const char *remote;
    struct command command = batch_command(cli, report, BATCH_SLURM.submit, &remote);
    words_add(cli->arena, &command.argv, option);
    words_add(cli->arena, &command.argv, "--version");
    words_add(cli->arena, &command.argv, "--usage");
    struct ending ending = process_run(cli->arena, &command);
    return ending.started && !text_starts(ending.output, "slurm") &&
           !strstr(ending.errors, "unrecognized option") && !strstr(ending.errors, "is ambiguous");
}

static void join_unknown_options(struct cli *cli, const JobReport *report)
{
    struct words *words = &cli->passed_on;
    struct sbatch_options typed = sbatch_parse_arguments(cli->arena, *words);
    for (size_t i = 0; i < typed.count; i++) {
        const char *option = typed.items[i].words.items[0];
        if (!typed.items[i].is_unsure || !takes_value(cli, report, option))
            continue;
        size_t at = 0;
        while (words->items[at] != option)
            at++;
        words->items[at] = arena_printf(cli->arena, "%s=%s", option, words->items[at + 1]);
        words->count--;
        memmove(words->items + at + 1, words->items + at + 2,
                (words->count - at - 1) * sizeof *words->items);
        typed = sbatch_parse_arguments(cli->arena, *words);
    }
}

void slurm_job_prepare_arguments(struct cli *cli, const JobReport *report)
{
    join_unknown_options(cli, report);
    size_t at = sbatch_parse_arguments(cli->arena, cli->passed_on).word_count;
    struct text script = {.arena = cli->arena};
    struct stat status;
    if (at == cli->passed_on.count || stat(cli->passed_on.items[at], &status) != 0 ||
        !S_ISFIFO(status.st_mode))
        return;
    int copy = child_read_file(cli->passed_on.items[at], &script)
                   ? child_share_bytes(text_string(&script), script.length)
                   : -1;
    if (copy < 0)
        cli_bad_input(cli, "cannot read the script %s", cli->passed_on.items[at]);
    cli->passed_on.items[at] = arena_printf(cli->arena, "/dev/fd/%d", copy);
}

void slurm_job_read_export_file(struct cli *cli, struct job_wishes *wishes)
{
    const char *file = sbatch_value(wishes->all, "export-file");
    uint64_t descriptor;
    if (file && text_to_number(file, INT32_MAX, &descriptor) && descriptor > STDERR_FILENO)
        file = arena_printf(cli->arena, "/dev/fd/%s", file);
    wishes->export_file = (struct text){.arena = cli->arena};
    if (file && !child_read_file(file, &wishes->export_file))
        cli_bad_input(cli, "cannot read the --export-file %s: %s", file, strerror(errno));
}

/* "Self:    alpha:10.0.0.1:6817 ID:1 ...", then a line like it for each "Sibling:". */
struct words slurm_job_federation(struct cli *cli, const JobReport *report)
{
    struct ending shown = batch_ask_slurm(cli, report, "scontrol show federation", NULL);
    struct words lines = text_split(cli->arena, shown.output, "\n"), clusters = {0};
    for (size_t i = 0; i < lines.count; i++) {
        struct words parts = text_split(cli->arena, lines.items[i], ": ");
        if (parts.count > 1 &&
            (text_equal(parts.items[0], "Self") || text_equal(parts.items[0], "Sibling")))
            words_add(cli->arena, &clusters, parts.items[1]);
    }
    return clusters;
}

static bool hides_reservations(struct cli *cli, const JobReport *report)
{
    const char *line =
        strstr(batch_ask_slurm(cli, report, "scontrol show config", NULL).output, "\nPrivateData");
    return line &&
           memmem(line, strcspn(line + 1, "\n") + 1, "reservations", strlen("reservations"));
}

/* Where that cannot be seen, another reservation may follow at once. */
static int64_t find_gap(struct cli *cli, const struct target *target, int64_t end)
{
    struct arena *arena = cli->arena;
    struct ending shown =
        batch_ask_slurm(cli, target->report, "scontrol -o show reservation", NULL);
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
 * before Slurm 25.05.3 a job that is backfilled gets just that minimum. Returns the deadline, or 0.
 */
static int64_t plan_time(struct cli *cli, struct routes routes, const struct job_order *order,
                         struct slurm_job *job)
{
    const Slot *slot = routes.slot;
    const struct job_wishes *wishes = order->wishes;
    int64_t length = slot->end - slot->start, left = MIN(length, slot->end - cli->now);
    bool recurs = routes.record->spec->series->endless ||
                  (routes.record->spec->series->rule[0] &&
                   slot != routes.record->slots[routes.record->n_slots - 1]);
    job->longest = left;
    job->gap = wishes->has_time_limit && wishes->needs->time <= left
                   ? INT64_MAX
                   : find_gap(cli, order->target, slot->end);
    if (wishes->has_time_limit || job->gap == INT64_MAX)
        return 0;
    /* Heterogeneous jobs are only ever backfilled, which does not shorten them for a deadline. */
    if (job->gap < left && left >= DEADLINE_ROOM && !recurs && wishes->all.component_count == 1 &&
        !sbatch_value(wishes->all, "deadline"))
        return slot->end;
    /* It may well have to wait for the next occurrence, and should then have all of that. */
    int64_t wanted = recurs && left < length - length / 10 ? length : left;
    job->longest = MIN(wanted, left + job->gap - MINUTE);
    return 0;
}

static bool read_job_id(struct arena *arena, const char *line, struct target *target,
                        struct slurm_job *job)
{
    size_t digits = strspn(line, "0123456789");
    if (!digits || (line[digits] && line[digits] != ';'))
        return false;
    target->job = arena_strndup(arena, line, digits);
    job->cluster = line[digits] ? line + digits + 1 : NULL;
    return true;
}

struct ending slurm_job_submit(struct cli *cli, struct routes routes, struct target *target,
                               struct job_order order, const char *script, struct slurm_job *job)
{
    const char *cluster;
    struct command command = batch_command(cli, target->report, BATCH_SLURM.submit, &cluster);
    *job = (struct slurm_job){.is_remote = cluster != NULL};
    /* A federation offers a job to all its clusters, unless the job names one. */
    struct words federation =
        cluster ? (struct words){0} : slurm_job_federation(cli, target->report);
    cluster = federation.count ? federation.items[0] : cluster;
    order.held = !order.wishes->makes_no_job;
    order.deadline = plan_time(cli, routes, &order, job);
    command.input = script;
    BATCH_SLURM.compose(cli, &order, cluster, &command);
    if (!child_start(cli->arena, &command, &job->sbatch))
        return (struct ending){
            .output = "",
            .errors = "",
            .summary = arena_printf(cli->arena, "cannot run sbatch: %s", strerror(errno))};
    struct text before = {.arena = cli->arena};
    for (const char *line; (line = child_read_line(&job->sbatch));) {
        if (read_job_id(cli->arena, line, target, job)) {
            job->is_astray = job->cluster && !(cluster && strcasecmp(job->cluster, cluster) == 0);
            return (struct ending){.succeeded = true,
                                   .output = text_string(&before),
                                   .errors = child_take_errors(&job->sbatch)};
        }
        text_addf(&before, "%s\n", line);
    }
    struct ending ending = child_wait(&job->sbatch);
    ending.output = text_string(&before);
    if (ending.succeeded && order.held)
        return (struct ending){
            .started = true,
            .output = "",
            .errors = "",
            .summary =
                arena_printf(cli->arena, "sbatch --parsable printed no job id, but '%s'",
                             text_shorten(cli->arena, text_trim(cli->arena, ending.output), 200))};
    return ending;
}

/* `limit` is the one that Slurm has given the job, or that component of it. */
static void check_time(struct cli *cli, const struct job_order *order, struct slurm_job *job,
                       const char *id, int64_t limit)
{
    if (job->gap == INT64_MAX || limit <= job->gap)
        return;
    int64_t minutes = MAX(job->longest / MINUTE, 1);
    if (order->wishes->has_time_limit) {
        if (order->wishes->needs->time - job->longest > job->gap)
            cli_warn(
                cli,
                "job %s may never start: its time limit reaches past the reservation's end, "
                "into another. Lower it with: scontrol -M %s update JobId=%s TimeLimit=%" PRId64,
                id, order->target->report->gateway->cluster, id, minutes);
    } else if (limit > minutes * MINUTE) {
        words_add(
            cli->arena, &job->limits,
            arena_printf(cli->arena, "scontrol update JobId=%s TimeLimit=%" PRId64, id, minutes));
        cli_warn(cli, "job %s names no time limit, and gets %s to end with the reservation", id,
                 duration_format(cli->arena, minutes * MINUTE));
    }
}

char *slurm_job_confirm(struct cli *cli, const struct job_order *order, struct slurm_job *job)
{
    struct arena *arena = cli->arena;
    const struct target *target = order->target;
    if (job->is_astray)
        return arena_printf(arena, "sbatch sent job %s to the cluster %s", target->job,
                            job->cluster);
    struct ending shown = batch_ask_slurm(
        cli, target->report, "squeue --local -h -a -t all -o %i|%l|%v -j", target->job);
    struct words rows = text_split(arena, shown.output, "\n");
    if (!shown.succeeded || !rows.count)
        return arena_printf(arena, "Slurm does not say where job %s is: %s", target->job,
                            shown.succeeded ? "squeue does not list it" : shown.summary);
    for (size_t i = 0; i < rows.count; i++) {
        char *reservation = rows.items[i];
        const char *id = strsep(&reservation, "|"), *limit = strsep(&reservation, "|");
        if (!reservation || !text_equal(reservation, target->native))
            return arena_printf(arena, "Slurm put job %s outside %s; the site may filter jobs",
                                target->job, target->native);
        check_time(cli, order, job, strchr(id, '+') ? id : target->job, sbatch_time_limit(limit));
    }
    return NULL;
}

static char *failure_of(struct ending ending)
{
    return ending.succeeded ? NULL : ending.summary;
}

char *slurm_job_release(struct cli *cli, const struct job_order *order, const struct slurm_job *job)
{
    const struct target *target = order->target;
    const char *begin = sbatch_value(order->wishes->all, "begin");
    for (size_t i = 0; i < job->limits.count; i++) {
        char *failure =
            failure_of(batch_ask_slurm(cli, target->report, job->limits.items[i], NULL));
        if (failure)
            return failure;
    }
    return failure_of(batch_ask_slurm(
        cli, target->report, arena_printf(cli->arena, "scontrol update JobId=%s", target->job),
        arena_printf(cli->arena, "StartTime=%s", begin ? begin : "now")));
}

char *slurm_job_cancel(struct cli *cli, const struct target *target, const struct slurm_job *job)
{
    return failure_of(batch_ask_slurm(
        cli, target->report, arena_printf(cli->arena, "scancel %s", target->job),
        job->is_astray ? arena_printf(cli->arena, "--clusters=%s", job->cluster) : NULL));
}

/* submit. The daemon only says where a job goes: it is this process that runs sbatch or qsub. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/submit/dependency.h"
#include "cli/submit/pbs_job.h"
#include "cli/submit/submission.h"
#include "cli/verbs.h"

/* The same arguments and script, as each scheduler would read them. */
struct job {
    struct job_wishes for_slurm, for_pbs;
    const char *script; /* from standard input; NULL if the arguments have it */
};

static const struct job_wishes *wishes_at(const struct job *job, const struct target *target)
{
    return target->report && batch_of(target->report) == &BATCH_PBS ? &job->for_pbs
                                                                    : &job->for_slurm;
}

static void check_reachable(struct cli *cli, const struct job *job, const struct target *target)
{
    const char *partition = target->shard->partition,
               *forbidden = wishes_at(job, target)->forbidden;
    if (!target_is_ready(target))
        cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                 "no job was submitted, because of %s: %s", partition,
                 !target->report ? "it does not answer"
                 : target->report->error[0]
                     ? target->report->error
                     : "PBS has no queue for it until its cloud nodes are up; see 'resv cloud'");
    if (!batch_of(target->report))
        cli_fail(cli, EXIT_REFUSED, "no_scheduler", "%s has the %s scheduler, which runs no jobs",
                 partition, target->report->gateway->type);
    if (forbidden)
        cli_bad_input(cli, "leave out %s's %s: resv chooses the cluster and the reservation",
                      batch_of(target->report)->submit, forbidden);
}

/* Where there are both Slurm and PBS, a job goes to the one that it is written for. */
static struct routes keep_suitable(struct cli *cli, struct routes routes, const struct job *job,
                                   bool by_directives)
{
    const struct job_wishes *slurm = &job->for_slurm, *pbs = &job->for_pbs;
    const struct job_wishes *meant = pbs->is_addressed     ? pbs
                                     : slurm->is_addressed ? slurm
                                     : by_directives && pbs->has_directives != slurm->has_directives
                                         ? (pbs->has_directives ? pbs : slurm)
                                         : NULL;
    struct routes kept = {routes.record, routes.slot, NULL, 0};
    for (size_t i = 0; i < routes.count; i++)
        if (wishes_at(job, &routes.targets[i]) == meant)
            ARENA_PUSH(cli->arena, kept.targets, kept.count, routes.targets[i]);
    return kept.count ? kept : routes;
}

/* `nodes` counts in place of what the job says, unless it is 0. */
static void set_needs(struct cli *cli, const struct job *job, struct target *target, uint32_t nodes)
{
    const struct job_wishes *wishes = wishes_at(job, target);
    target->component_count = wishes->needs ? wishes->all.component_count : 1;
    struct job_needs *needs = ARENA_ARRAY(cli->arena, struct job_needs, target->component_count);
    for (size_t i = 0; i < target->component_count; i++) {
        needs[i] = wishes->needs
                       ? wishes->needs[i]
                       : (struct job_needs){.nodes = wishes->nodes, .hosts = wishes->hosts};
        if (nodes)
            needs[i].nodes = needs[i].max_nodes = nodes;
        /* With --each, it is for Slurm to say that a host is not its own. */
        if (cli_has(cli, FLAG_EACH))
            needs[i].hosts = NULL;
    }
    target->needs = needs;
}

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal)
{
    interrupted = signal;
}

/* Between its submission and its release, a job must not be left behind. */
static void handle_interrupts(void (*handler)(int))
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signal(signals[i], handler) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

static _Noreturn void take_all_back(struct cli *cli, const struct submission *submissions,
                                    size_t count, const struct target *failed, const char *why)
{
    struct text left = {.arena = cli->arena};
    for (size_t i = 0; i < count; i++) {
        const struct target *target = submissions[i].target;
        if (target->job && submission_cancel(cli, &submissions[i]))
            text_addf(&left, " %s@%s", target->job, target->shard->partition);
    }
    cli_fail(cli, left.length ? EXIT_UNKNOWN : EXIT_REFUSED, "sbatch_failed", "%s: %s\n%s%s",
             failed->shard->partition, why,
             left.length ? "These jobs could not be cancelled:" : "No job is left in any shard.",
             text_string(&left));
}

/* Lets the jobs start, if all of them are inside the reservation. */
static void release_all(struct cli *cli, struct submission *submissions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *why =
            submissions[i].target->job ? submission_confirm(cli, &submissions[i]) : NULL;
        if (why || interrupted)
            take_all_back(cli, submissions, count, submissions[i].target,
                          why ? why : "interrupted");
    }
    for (size_t i = 0; i < count; i++) {
        const char *why =
            submissions[i].target->job ? submission_release(cli, &submissions[i]) : NULL;
        if (why)
            take_all_back(cli, submissions, count, submissions[i].target, why);
    }
    handle_interrupts(SIG_DFL);
    for (size_t i = 0; i < count; i++) {
        target_warn_if_short(cli, submissions[i].target);
        if (!cli->json)
            submission_print(cli, &submissions[i]);
    }
}

/* A scheduler that gave no answer may have taken the job, so it must go to no other. */
static bool is_refusal(const struct submission *submission)
{
    const struct ending *ending = &submission->ending;
    return !ending->succeeded && !submission->target->job && (ending->exited || !ending->started) &&
           !strstr(ending->summary, "timed out") && !strstr(ending->summary, "Zero Bytes");
}

/* Offers the job to each target in turn, until one takes it. */
static void send_to_first(struct cli *cli, struct routes ranked, const struct job *job,
                          struct submission *submission)
{
    struct text refusals = {.arena = cli->arena};
    for (size_t i = 0; i < ranked.count && !interrupted; i++) {
        struct target *target = &ranked.targets[i];
        if (!target_is_ready(target) || !batch_of(target->report) ||
            wishes_at(job, target)->forbidden)
            continue;
        submission->target = target;
        submission->order.wishes = wishes_at(job, target);
        /* qsub may be interactive, and its job needs no release. */
        handle_interrupts(batch_of(target->report) == &BATCH_SLURM ? on_interrupt : SIG_DFL);
        submission_send(cli, ranked, submission);
        if (submission->ending.succeeded || target->job)
            return;
        if (!strstr(text_string(&refusals), submission->ending.summary)) {
            text_separate(&refusals, "\nnor by ");
            text_addf(&refusals, "%s: %s", target->shard->partition, submission->ending.summary);
        }
        if (!is_refusal(submission)) {
            text_add(&refusals, "\nIf the job is there after all, cancel it.");
            break;
        }
    }
    if (!submission->target)
        check_reachable(cli, job, ranked.targets);
    cli_fail(cli, EXIT_REFUSED, "sbatch_failed", "the job was not taken by %s",
             text_string(&refusals));
}

/* Where the job waits for others on PBS, no target of Slurm's is left. */
static const char *follow_dependency(struct cli *cli, const struct job *job, struct routes *routes)
{
    const char *for_pbs = pbs_job_follow(cli, &job->for_pbs, routes);
    return for_pbs ? for_pbs : dependency_follow(cli, &job->for_slurm, routes);
}

static void submit_one(struct cli *cli, struct routes routes, const struct job *job)
{
    struct submission submission = {.script = job->script};
    routes = keep_suitable(cli, routes, job, true);
    submission.order.nodes = input_count(cli, FLAG_NODES, 0);
    submission.order.dependency = follow_dependency(cli, job, &routes);
    words_add(cli->arena, &submission.order.variables,
              arena_printf(cli->arena, "RESV_ID=%s", routes.record->id));
    for (size_t i = 0; i < routes.count; i++)
        set_needs(cli, job, &routes.targets[i], submission.order.nodes);
    send_to_first(cli, route_rank(cli, routes), job, &submission);
    const struct target *target = submission.target;
    if (submission.ending.succeeded) {
        release_all(cli, &submission, 1);
        submission_finish(cli, &submission);
    }
    /* sbatch --wait and qsub -W block=true exit as the job did. */
    int status = submission.ending.exited ? submission.ending.status : EXIT_REFUSED;
    if (!submission.ending.succeeded && cli->is_quiet && !cli->json)
        exit(status);
    if (!submission.ending.succeeded)
        cli_fail(cli, (enum exit_status)status, "sbatch_failed", "job %s failed in %s: %s",
                 target->job, target->shard->partition, submission.ending.summary);
    if (cli->json)
        cli_print_json(cli, render_target(target));
}

static struct words shard_variables(struct cli *cli, struct routes routes, size_t rank)
{
    struct arena *arena = cli->arena;
    struct words variables = {0}, lists = {0}, shards = {0};
    for (size_t i = 0; i < routes.count; i++) {
        words_add(arena, &lists,
                  hostlist_fold(arena, hostlist_names(arena, routes.targets[i].nodes),
                                HOSTLIST_PORTABLE));
        words_add(arena, &shards,
                  arena_printf(arena, "%s:%s", routes.targets[i].shard->partition, lists.items[i]));
    }
    words_add(arena, &variables, arena_printf(arena, "RESV_ID=%s", routes.record->id));
    words_add(arena, &variables, arena_printf(arena, "RESV_SHARD_RANK=%zu", rank));
    words_add(arena, &variables, arena_printf(arena, "RESV_SHARD_COUNT=%zu", routes.count));
    words_add(arena, &variables, arena_printf(arena, "RESV_SHARD_HOSTS=%s", lists.items[rank]));
    words_add(
        arena, &variables,
        arena_printf(arena, "RESV_SHARDS=%s", text_join(arena, shards.items, shards.count, " ")));
    words_add(
        arena, &variables,
        arena_printf(arena, "RESV_HOSTS=%s", text_join(arena, lists.items, lists.count, ",")));
    return variables;
}

/* Fails the run unless the job fits that shard. */
static struct submission plan_for_shard(struct cli *cli, struct routes routes,
                                        const struct job *job, size_t rank)
{
    struct target *target = &routes.targets[rank];
    const struct job_wishes *wishes = wishes_at(job, target);
    bool has_size = wishes->nodes || wishes->all.component_count > 1;
    uint32_t nodes = input_count(cli, FLAG_NODES, has_size ? 0 : target->node_count);
    check_reachable(cli, job, target);
    if (wishes == &job->for_pbs)
        pbs_job_check_each(cli, wishes);
    if ((nodes ? nodes : wishes->nodes) > target->node_count)
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                 "a job of %u nodes does not fit every shard of %s (%s); no job was submitted",
                 nodes ? nodes : wishes->nodes, routes.record->id, print_shares(cli, routes.slot));
    set_needs(cli, job, target, nodes);
    return (struct submission){
        .target = route_rank(cli, (struct routes){routes.record, routes.slot, target, 1}).targets,
        .order = {.wishes = wishes,
                  .nodes = nodes,
                  .variables = shard_variables(cli, routes, rank),
                  .held = true},
        .script = job->script};
}

static void submit_each(struct cli *cli, struct routes routes, const struct job *job)
{
    if (keep_suitable(cli, routes, job, false).count < routes.count)
        cli_bad_input(cli,
                      "%s is on both Slurm and PBS, which read these arguments differently; put "
                      "them into #SBATCH and #PBS lines of the script",
                      routes.record->id);
    const char *dependency = follow_dependency(cli, job, &routes);
    struct submission *submissions = ARENA_ARRAY(cli->arena, struct submission, routes.count);
    for (size_t rank = 0; rank < routes.count; rank++)
        submissions[rank] = plan_for_shard(cli, routes, job, rank);
    handle_interrupts(on_interrupt);
    for (struct submission *each = submissions; each < submissions + routes.count; each++) {
        each->order.dependency = dependency;
        submission_send(cli, routes, each);
        bool needs_job = !each->order.wishes->makes_no_job;
        if (!each->ending.succeeded || (needs_job && !each->target->job) || interrupted)
            take_all_back(cli, submissions, routes.count, each->target,
                          interrupted ? "interrupted" : each->ending.summary);
    }
    release_all(cli, submissions, routes.count);
    json_object *json = cli->json ? json_object_new_array() : NULL;
    for (size_t rank = 0; rank < routes.count; rank++) {
        submission_finish(cli, &submissions[rank]);
        if (json)
            json_object_array_add(json, render_target(submissions[rank].target));
    }
    if (json)
        cli_print_json(cli, json);
}

static struct job read_job(struct cli *cli, const char *script)
{
    return (struct job){BATCH_SLURM.read(cli->arena, cli->passed_on, script),
                        BATCH_PBS.read(cli->arena, cli->passed_on, script), script};
}

/* NULL if there is none. */
static const char *read_piped_script(struct arena *arena)
{
    struct text bytes = {.arena = arena};
    return !isatty(STDIN_FILENO) && child_read_file(NULL, &bytes) ? files_decode_text(bytes) : NULL;
}

static struct job find_job(struct cli *cli)
{
    struct job job = read_job(cli, NULL);
    if ((job.for_pbs.is_addressed ? job.for_pbs : job.for_slurm).has_script ||
        (job.for_pbs.has_script && !job.for_slurm.is_addressed))
        return job;
    const char *script = read_piped_script(cli->arena);
    if (!script || !script[0])
        cli_bad_input(cli,
                      "there is no job: after '--' give a script or --wrap, or pipe a script in");
    return read_job(cli, script);
}

void verb_submit(struct cli *cli)
{
    cli_exclude(cli, FLAG_EACH, FLAG_PARTITIONS);
    struct routes routes = route_find(cli);
    const JobReport *slurm = NULL;
    for (size_t i = 0; i < routes.count; i++)
        if (routes.targets[i].report && batch_of(routes.targets[i].report) == &BATCH_SLURM)
            slurm = routes.targets[i].report;
    if (slurm)
        slurm_job_prepare_arguments(cli, slurm);
    struct job job = find_job(cli);
    if (job.for_slurm.forbidden && text_starts(job.for_slurm.forbidden, "--"))
        cli_bad_input(cli,
                      "leave out sbatch's %s: resv chooses the cluster and the reservation. To "
                      "choose the cluster, give -M before '--'",
                      job.for_slurm.forbidden);
    bool is_for_slurm = slurm && !job.for_pbs.is_addressed;
    if (cli_has(cli, FLAG_EACH) && is_for_slurm && sbatch_value(job.for_slurm.all, "wait"))
        cli_bad_input(cli, "--each holds each job until all are in, so sbatch's --wait would never "
                           "end; leave it out");
    cli->is_quiet = is_for_slurm && sbatch_value(job.for_slurm.typed, "quiet");
    if (cli_has(cli, FLAG_EACH) && is_for_slurm)
        slurm_job_read_export_file(cli, &job.for_slurm);
    signal(SIGPIPE, SIG_IGN);
    (cli_has(cli, FLAG_EACH) ? submit_each : submit_one)(cli, routes, &job);
}

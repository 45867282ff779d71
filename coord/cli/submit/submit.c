/* submit. The daemon only says where a job can go. This process runs sbatch or qsub, as the user.
 */
#include <signal.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/submit/as_one.h"
#include "cli/submit/job_set.h"
#include "cli/verbs.h"

/* `nodes` counts in place of what the job says, unless it is 0. */
static void set_needs(struct cli *cli, const struct job *job, struct target *target, uint32_t nodes)
{
    const struct job_request *request = job_request_at(job, target);
    target->component_count = request->component_count;
    struct job_needs *needs = ARENA_ARRAY(cli->arena, struct job_needs, target->component_count);
    for (size_t i = 0; i < target->component_count; i++) {
        needs[i] = request->needs[i];
        if (nodes)
            needs[i].nodes = needs[i].max_nodes = nodes;
        /* With --each, it is for the scheduler to say that a host is not its own. */
        if (cli_has(cli, FLAG_EACH))
            needs[i].hosts = NULL;
    }
    target->needs = needs;
}

/* A scheduler that gave no answer may have taken the job, so it must go to no other. */
static bool is_refusal(const struct submission *submission)
{
    const struct process_result *result = &submission->result;
    return !result->succeeded && !submission->target->job && (result->exited || !result->started) &&
           !strstr(result->summary, "timed out") && !strstr(result->summary, "Zero Bytes");
}

/* Offers the job to each target in turn, until one takes it. */
static void send_to_first(struct cli *cli, struct routes ranked, const struct job *job,
                          struct submission *submission)
{
    struct text refusals = {.arena = cli->arena};
    for (size_t i = 0; i < ranked.count && !job_set_is_interrupted(); i++) {
        struct target *target = &ranked.targets[i];
        if (!target_is_ready(target) || !batch_of(target->report) ||
            job_request_at(job, target)->forbidden)
            continue;
        submission->target = target;
        submission->request = job_request_at(job, target);
        /* A job that needs no release may block in its command, which the user must be able to
         * interrupt. */
        job_set_defer_interrupts(batch_for(submission)->always_holds);
        batch_for(submission)->send(cli, ranked, submission);
        if (submission->result.succeeded || target->job)
            return;
        if (!strstr(text_string(&refusals), submission->result.summary)) {
            text_separate(&refusals, "\nnor by ");
            text_addf(&refusals, "%s: %s", target->shard->partition, submission->result.summary);
        }
        if (!is_refusal(submission)) {
            text_add(&refusals, "\nIf the job is there after all, cancel it.");
            break;
        }
    }
    if (!submission->target)
        job_set_check_target(cli, job, ranked.targets);
    cli_fail(cli, EXIT_REFUSED, "sbatch_failed", "the job was not taken by %s",
             text_string(&refusals));
}

/* Once a scheduler has found the jobs that this one waits for, only its own targets are left. */
static const char *follow_dependency(struct cli *cli, const struct job *job, struct routes *routes)
{
    const char *dependency = NULL;
    for (size_t i = BATCH_COUNT; i-- > 0 && !dependency;)
        dependency = BATCHES[i]->follow_dependency(cli, job->requests[i], routes);
    return dependency;
}

static void submit_one(struct cli *cli, struct routes routes, const struct job *job)
{
    struct submission submission = {.script = job->script};
    routes = job_keep_suitable(cli, routes, job, true);
    submission.nodes = input_count(cli, FLAG_NODES, 0);
    submission.dependency = follow_dependency(cli, job, &routes);
    words_add(cli->arena, &submission.variables,
              arena_printf(cli->arena, "RESV_ID=%s", routes.record->id));
    for (size_t i = 0; i < routes.count; i++)
        set_needs(cli, job, &routes.targets[i], submission.nodes);
    send_to_first(cli, route_rank(cli, routes), job, &submission);
    const struct target *target = submission.target;
    if (submission.result.succeeded) {
        job_set_release(cli, &submission, 1);
        target_warn_if_short(cli, target);
        if (!cli->json)
            batch_for(&submission)->print(cli, &submission);
        job_set_finish(cli, &submission);
    }
    /* sbatch --wait and qsub -W block=true exit as the job did. */
    int status = submission.result.exited ? submission.result.status : EXIT_REFUSED;
    if (!submission.result.succeeded && cli->is_quiet && !cli->json)
        exit(status);
    if (!submission.result.succeeded)
        cli_fail(cli, (enum exit_status)status, "sbatch_failed", "job %s failed in %s: %s",
                 target->job, target->shard->partition, submission.result.summary);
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

/* It ends the command with an error unless the job fits that shard. */
static struct submission plan_for_shard(struct cli *cli, struct routes routes,
                                        const struct job *job, size_t rank)
{
    struct target *target = &routes.targets[rank];
    struct job_request *request = job_request_at(job, target);
    bool has_size = request->needs->nodes || request->component_count > 1;
    uint32_t nodes = input_count(cli, FLAG_NODES, has_size ? 0 : target->node_count);
    job_set_check_target(cli, job, target);
    batch_of(target->report)->prepare_each(cli, request);
    if (target->node_count && (nodes ? nodes : request->needs->nodes) > target->node_count)
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                 "a job of %u nodes does not fit every shard of %s (%s); no job was submitted",
                 nodes ? nodes : request->needs->nodes, routes.record->id,
                 print_shares(cli, routes.slot));
    set_needs(cli, job, target, nodes);
    return (struct submission){
        .target = route_rank(cli, (struct routes){routes.record, routes.slot, target, 1}).targets,
        .request = request,
        .nodes = nodes,
        .variables = shard_variables(cli, routes, rank),
        .held = true,
        .script = job->script};
}

static void submit_each(struct cli *cli, struct routes routes, const struct job *job)
{
    job_set_check_schedulers(cli, routes, job);
    const char *dependency = follow_dependency(cli, job, &routes);
    struct submission *submissions = ARENA_ARRAY(cli->arena, struct submission, routes.count);
    for (size_t rank = 0; rank < routes.count; rank++) {
        submissions[rank] = plan_for_shard(cli, routes, job, rank);
        submissions[rank].dependency = dependency;
    }
    job_set_send(cli, routes, submissions, routes.count);
    job_set_release(cli, submissions, routes.count);
    job_set_print(cli, submissions, routes.count);
}

void verb_submit(struct cli *cli)
{
    cli_exclude(cli, FLAG_EACH, FLAG_PARTITIONS);
    cli_exclude(cli, FLAG_EACH, FLAG_AS_ONE);
    if (cli_has(cli, FLAG_TIMEOUT) && !cli_has(cli, FLAG_AS_ONE))
        cli_bad_input(cli, "--timeout needs --as-one; give a job's time limit after '--'");
    struct routes routes = route_find(cli);
    struct job job = job_read(cli, routes);
    signal(SIGPIPE, SIG_IGN);
    if (cli_has(cli, FLAG_AS_ONE))
        submit_as_one(cli, routes, &job);
    else
        (cli_has(cli, FLAG_EACH) ? submit_each : submit_one)(cli, routes, &job);
}

/* submit. The daemon only says where a job goes: it is this process that runs sbatch or qsub. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/limits.h"
#include "cli/batch.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/verbs.h"

/* The same arguments and script, as each scheduler would read them. */
struct job {
    struct job_wishes for_slurm, for_pbs;
    const char *script; /* from standard input; NULL if the arguments have it */
};

static const struct job_wishes *wishes_at(const struct job *job, const struct target *target)
{
    return target->survey && batch_of(target->survey) == &BATCH_PBS ? &job->for_pbs
                                                                    : &job->for_slurm;
}

static void check_reachable(struct cli *cli, const struct job *job, const struct target *target)
{
    const char *partition = target->shard->partition,
               *forbidden = wishes_at(job, target)->forbidden;
    if (!target_is_ready(target))
        cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                 "no job was submitted, because of %s: %s", partition,
                 !target->survey ? "it does not answer"
                 : target->survey->error[0]
                     ? target->survey->error
                     : "PBS has no queue for it until its cloud nodes are up; see 'resv cloud'");
    if (!batch_of(target->survey))
        cli_fail(cli, EXIT_REFUSED, "no_scheduler", "%s has the %s scheduler, which runs no jobs",
                 partition, target->survey->gateway->type);
    if (forbidden)
        cli_bad_input(cli, "leave out %s's %s: resv chooses the cluster and the reservation",
                      batch_of(target->survey)->submit, forbidden);
}

static struct ending submit(struct cli *cli, const struct job *job, struct target *target,
                            struct job_order order)
{
    struct arena *arena = cli->arena;
    const struct batch *batch = batch_of(target->survey);
    const char *remote;
    struct command command = batch_command(cli, target->survey, batch->submit, &remote);
    command.attached = !order.held;
    command.input = job->script;
    order.target = target;
    order.wishes = wishes_at(job, target);
    batch->compose(cli, &order, remote, &command);
    struct ending ending = process_run(arena, &command);
    if (text_is_digit(ending.output[0]))
        target->job = arena_strndup(arena, ending.output, strspn(ending.output, "0123456789[]"));
    if (ending.succeeded)
        fputs(text_escape(arena, ending.errors, "\n\t"), stderr);
    else if (ending.errors[0])
        ending.summary = text_trim(arena, ending.errors);
    return ending;
}

static void print_submitted(struct cli *cli, const struct target *target)
{
    if (target->job)
        cli_print(cli, "Submitted batch job %s to %s, in %s\n", target->job,
                  target->shard->partition, target->native);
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

static void submit_one(struct cli *cli, struct routes routes, const struct job *job)
{
    routes = keep_suitable(cli, routes, job, true);
    const struct job_wishes *wishes = wishes_at(job, routes.targets);
    struct target *target =
        route_choose(cli, routes, input_count(cli, FLAG_NODES, wishes->nodes), wishes->hosts);
    struct job_order order = {.nodes = input_count(cli, FLAG_NODES, 0)};
    check_reachable(cli, job, target);
    words_add(cli->arena, &order.variables,
              arena_printf(cli->arena, "RESV_ID=%s", routes.record->id));
    struct ending ending = submit(cli, job, target, order);
    if (!ending.succeeded)
        cli_fail(cli, EXIT_REFUSED, "sbatch_failed", "%s %s: %s",
                 target->job ? arena_printf(cli->arena, "job %s failed in", target->job)
                             : "the job was not taken by",
                 target->shard->partition, ending.summary);
    if (cli->json)
        cli_print_json(cli, render_target(target));
    else
        print_submitted(cli, target);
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

static struct ending act_on_job(struct cli *cli, const struct target *target, bool releases)
{
    const struct batch *batch = batch_of(target->survey);
    const char *remote;
    struct command command =
        batch_command(cli, target->survey, releases ? batch->release : batch->cancel, &remote);
    if (remote && batch == &BATCH_SLURM)
        words_add(cli->arena, &command.argv, arena_printf(cli->arena, "--clusters=%s", remote));
    if (releases && batch->release_verb)
        words_add(cli->arena, &command.argv, batch->release_verb);
    words_add(cli->arena, &command.argv,
              remote && batch == &BATCH_PBS ? arena_printf(cli->arena, "%s.%s", target->job, remote)
                                            : target->job);
    return process_run(cli->arena, &command);
}

static _Noreturn void take_all_back(struct cli *cli, struct routes routes,
                                    const struct target *failed, const char *why)
{
    struct text left = {.arena = cli->arena};
    for (const struct target *target = routes.targets; target < routes.targets + routes.count;
         target++)
        if (target->job && !act_on_job(cli, target, false).succeeded)
            text_addf(&left, " %s@%s", target->job, target->shard->partition);
    cli_fail(cli, left.length ? EXIT_UNKNOWN : EXIT_REFUSED, "sbatch_failed", "%s: %s\n%s%s",
             failed->shard->partition, why,
             left.length ? "These jobs could not be cancelled:" : "No job is left in any shard.",
             text_string(&left));
}

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal)
{
    interrupted = signal;
}

static void check_each(struct cli *cli, struct routes routes, const struct job *job)
{
    if (keep_suitable(cli, routes, job, false).count < routes.count)
        cli_bad_input(cli,
                      "%s is on both Slurm and PBS, which read these arguments differently; put "
                      "them into #SBATCH and #PBS lines of the script",
                      routes.record->id);
    for (const struct target *target = routes.targets; target < routes.targets + routes.count;
         target++) {
        uint32_t nodes = input_count(cli, FLAG_NODES, wishes_at(job, target)->nodes);
        check_reachable(cli, job, target);
        if (nodes > target->node_count)
            cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                     "a job of %u nodes does not fit every shard of %s (%s); no job was submitted",
                     nodes, routes.record->id, print_shares(cli, routes.slot));
    }
}

static void submit_each(struct cli *cli, struct routes routes, const struct job *job)
{
    check_each(cli, routes, job);
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    signal(SIGHUP, on_interrupt);
    for (size_t rank = 0; rank < routes.count; rank++) {
        struct target *target = &routes.targets[rank];
        struct job_order order = {
            .nodes = input_count(cli, FLAG_NODES,
                                 wishes_at(job, target)->nodes ? 0 : target->node_count),
            .variables = shard_variables(cli, routes, rank),
            .held = true};
        struct ending ending = submit(cli, job, target, order);
        if (!ending.succeeded || !target->job || interrupted)
            take_all_back(cli, routes, target, interrupted ? "interrupted" : ending.summary);
    }
    for (const struct target *target = routes.targets; target < routes.targets + routes.count;
         target++) {
        struct ending ending = act_on_job(cli, target, true);
        if (!ending.succeeded)
            take_all_back(cli, routes, target, ending.summary);
    }
    json_object *json = cli->json ? json_object_new_array() : NULL;
    for (const struct target *target = routes.targets; target < routes.targets + routes.count;
         target++) {
        if (json)
            json_object_array_add(json, render_target(target));
        else
            print_submitted(cli, target);
    }
    if (json)
        cli_print_json(cli, json);
}

static struct job read_job(struct cli *cli, const char *script)
{
    return (struct job){BATCH_SLURM.read(cli->arena, cli->passed_on, script),
                        BATCH_PBS.read(cli->arena, cli->passed_on, script), script};
}

void verb_submit(struct cli *cli)
{
    struct error error;
    struct job job = read_job(cli, NULL);
    cli_exclude(cli, FLAG_EACH, FLAG_PARTITIONS);
    if (job.for_slurm.forbidden && text_starts(job.for_slurm.forbidden, "--"))
        cli_bad_input(cli, "leave out sbatch's %s: resv chooses the cluster and the reservation",
                      job.for_slurm.forbidden);
    if (cli_has(cli, FLAG_EACH) &&
        words_have(cli->passed_on.items, job.for_slurm.option_count, "--wait"))
        cli_bad_input(cli, "--each holds each job until all are in, so sbatch's --wait would never "
                           "end; leave it out");
    if (!(job.for_pbs.is_addressed ? job.for_pbs : job.for_slurm).has_script &&
        !(job.for_pbs.has_script && !job.for_slurm.is_addressed)) {
        const char *script = isatty(STDIN_FILENO) ? ""
                                                  : files_read_text(cli->arena, "/dev/stdin",
                                                                    CONFIG_BYTES_MAX, &error);
        if (!script || !script[0])
            cli_bad_input(
                cli, "there is no job: after '--' give a script or --wrap, or pipe a script in");
        job = read_job(cli, script);
    }
    signal(SIGPIPE, SIG_IGN);
    (cli_has(cli, FLAG_EACH) ? submit_each : submit_one)(cli, route_find(cli), &job);
}

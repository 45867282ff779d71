/* route and submit. The daemon only says where a job goes: it is this process that runs sbatch. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/limits.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/sbatch.h"
#include "cli/verbs.h"
#include "plan/record.h"
#include "process/process.h"

#define OUTPUT_MAX (1 << 20)

struct target {
    const Shard *shard;
    const Survey *survey; /* NULL if its partition gave no answer */
    char *job;
};

struct routes {
    const Record *record;
    const Slot *slot;
    struct target *targets;
    size_t count;
};

static struct routes find_routes(struct cli *cli)
{
    const Reply *reply = ask_about(cli, REQUEST__BODY_SURVEY);
    struct routes routes = {.record = ask_record_in(cli, reply)};
    struct words only = input_names(cli, FLAG_PARTITIONS);
    const Record *record = routes.record;
    routes.slot = record_current_slot(record, cli->now);
    if (record->phase != PHASE__LIVE || !routes.slot || routes.slot->end <= cli->now)
        cli_fail(cli, EXIT_REFUSED, "over", "%s is %s, and takes no jobs", record->id,
                 record_state(cli->arena, record, cli->now));
    PB_EACH (Shard, shard, routes.slot, shards) {
        struct target target = {.shard = shard};
        PB_EACH (Survey, survey, reply, surveys)
            if (text_equal(survey->partition, shard->partition))
                target.survey = survey;
        if (shard->node_count && !shard_is_absent(shard) &&
            (!only.count || words_have(only.items, only.count, shard->partition)))
            ARENA_PUSH(cli->arena, routes.targets, routes.count, target);
    }
    if (!routes.count)
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits", "%s has no shard there; its shards are %s",
                 record->id, print_shares(cli, routes.slot));
    return routes;
}

static bool is_ready(const struct target *target)
{
    return target->survey && !target->survey->error[0];
}

/* One that answers, then the fewest jobs for its size, then this peer's own. */
static bool is_better(struct cli *cli, const struct target *a, const struct target *b)
{
    if (!is_ready(a) || !is_ready(b))
        return is_ready(a);
    uint64_t a_load = a->survey->n_jobs * b->shard->node_count,
             b_load = b->survey->n_jobs * a->shard->node_count;
    return a_load != b_load ? a_load < b_load
                            : text_equal(a->shard->partition, cli_config(cli)->core.partition);
}

static struct target *choose(struct cli *cli, struct routes routes, uint32_t nodes,
                             const char *hosts)
{
    struct target *best = NULL;
    for (struct target *target = routes.targets; target < routes.targets + routes.count; target++) {
        const Shard *shard = target->shard;
        size_t usable = shard->node_count - hostlist_names(cli->arena, shard->impaired).count;
        /* Maintenance may end before the job is due, so a shard that is all impaired still takes
         * one. */
        bool fits = (usable >= nodes || (nodes <= 1)) &&
                    (!hosts || !hostlist_subtract(cli->arena, hostlist_names(cli->arena, hosts),
                                                  hostlist_names(cli->arena, shard->nodes))
                                    .count);
        if (fits && (!best || (usable && text_equal(best->shard->impaired, best->shard->nodes)) ||
                     (usable && is_better(cli, target, best))))
            best = target;
    }
    if (!best)
        cli_fail(
            cli, EXIT_REFUSED, "no_shard_fits",
            "a job %s fits no shard of %s: it has %s%s, and a job runs within one scheduler.\n"
            "Use fewer nodes, 'resv submit --each' for one job in every shard, or 'resv move'.",
            hosts ? arena_printf(cli->arena, "on %s", hosts)
                  : arena_printf(cli->arena, "of %u nodes", nodes),
            routes.record->id, print_shares(cli, routes.slot),
            record_trouble(cli->arena, routes.record)[0] ? ", some of them out of order" : "");
    return best;
}

static json_object *render_target(const struct target *target)
{
    json_object *json = json_object_new_object();
    json_put_text(json, "partition", target->shard->partition);
    json_put_text(json, "native", target->shard->native);
    if (target->job)
        json_put_text(json, "job", target->job);
    return json;
}

void verb_route(struct cli *cli)
{
    uint32_t nodes = input_count(cli, FLAG_NODES, 1);
    const struct target *target = choose(cli, find_routes(cli), nodes, NULL);
    if (cli->json)
        cli_print_json(cli, render_target(target));
    else
        cli_print(cli, "%s %s\n", target->shard->partition, target->shard->native);
}

static void check_reachable(struct cli *cli, const struct target *target)
{
    const char *partition = target->shard->partition;
    if (!is_ready(target))
        cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                 "no job was submitted, because of %s: %s", partition,
                 target->survey ? target->survey->error : "it does not answer");
    if (!text_equal(target->survey->gateway->type, "slurm"))
        cli_fail(cli, EXIT_REFUSED, "no_scheduler", "%s has the %s scheduler, which runs no jobs",
                 partition, target->survey->gateway->type);
}

/* A slurm.conf that is valid on this host, or else Slurm's own way to another cluster. */
static struct command slurm_command_for(struct cli *cli, const struct target *target,
                                        const char *program)
{
    const struct config *config = cli_config(cli);
    const Gateway *gateway = target->survey->gateway;
    struct command command = {.output_limit = OUTPUT_MAX};
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    const char *conf = text_equal(gateway->host, host) ? gateway->conf : NULL;
    for (size_t i = 0; i < config->gateway_count; i++)
        if (text_equal(config->gateways[i].partition, target->shard->partition))
            conf = config->gateways[i].conf;
    words_add(cli->arena, &command.argv,
              config->scheduler.bin[0]
                  ? arena_printf(cli->arena, "%s/%s", config->scheduler.bin, program)
                  : program);
    words_add(cli->arena, &command.settings, "SLURM_CLUSTERS");
    words_add(cli->arena, &command.settings, "SBATCH_CLUSTERS");
    if (!conf)
        words_add(cli->arena, &command.argv,
                  arena_printf(cli->arena, "--clusters=%s",
                               gateway->cluster[0] ? gateway->cluster : target->shard->partition));
    else if (conf[0])
        words_add(cli->arena, &command.settings, arena_printf(cli->arena, "SLURM_CONF=%s", conf));
    return command;
}

/* Ours go after the user's options, so that they win, and before the script. */
static struct ending run_sbatch(struct cli *cli, struct target *target,
                                const struct sbatch_wishes *wishes, struct command command,
                                struct words ours)
{
    struct arena *arena = cli->arena;
    words_add(arena, &ours, "--parsable");
    words_add(arena, &ours, arena_printf(arena, "--reservation=%s", target->shard->native));
    if (target->survey->queue[0] && !wishes->names_queue)
        words_add(arena, &ours, arena_printf(arena, "--partition=%s", target->survey->queue));
    for (size_t i = 0; i < cli->passed_on.count + ours.count; i++) {
        size_t split = wishes->option_count;
        words_add(arena, &command.argv,
                  i < split                ? cli->passed_on.items[i]
                  : i < split + ours.count ? ours.items[i - split]
                                           : cli->passed_on.items[i - ours.count]);
    }
    struct ending ending = process_run(arena, &command);
    if (text_is_digit(ending.output[0]))
        target->job = arena_strndup(arena, ending.output, strspn(ending.output, "0123456789"));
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
                  target->shard->partition, target->shard->native);
}

static void submit_one(struct cli *cli, struct routes routes, const struct sbatch_wishes *wishes,
                       const char *script)
{
    uint32_t nodes = input_count(cli, FLAG_NODES, wishes->nodes);
    struct target *target = choose(cli, routes, nodes, wishes->hosts);
    struct words ours = {0};
    check_reachable(cli, target);
    if (cli_has(cli, FLAG_NODES))
        words_add(cli->arena, &ours, arena_printf(cli->arena, "--nodes=%u", nodes));
    struct command command = slurm_command_for(cli, target, "sbatch");
    command.attached = true;
    command.input = script;
    words_add(cli->arena, &command.settings,
              arena_printf(cli->arena, "RESV_ID=%s", routes.record->id));
    struct ending ending = run_sbatch(cli, target, wishes, command, ours);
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
        const Shard *shard = routes.targets[i].shard;
        words_add(arena, &lists,
                  hostlist_fold(arena, hostlist_names(arena, shard->nodes), HOSTLIST_PORTABLE));
        words_add(arena, &shards, arena_printf(arena, "%s:%s", shard->partition, lists.items[i]));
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

static struct ending submit_held(struct cli *cli, struct routes routes, size_t rank,
                                 const struct sbatch_wishes *wishes, const char *script)
{
    struct arena *arena = cli->arena;
    struct target *target = &routes.targets[rank];
    struct command command = slurm_command_for(cli, target, "sbatch");
    struct words variables = shard_variables(cli, routes, rank), ours = {0};
    struct text exports = {.arena = arena};
    text_add(&exports,
             wishes->exports && strcasecmp(wishes->exports, "NONE") != 0 ? wishes->exports : "");
    for (size_t i = 0; i < variables.count; i++) {
        words_add(arena, &command.settings, variables.items[i]);
        text_separate(&exports, ",");
        text_append(&exports, variables.items[i], strcspn(variables.items[i], "="));
    }
    command.input = script;
    words_add(arena, &ours, "--hold");
    if (wishes->exports)
        words_add(arena, &ours, arena_printf(arena, "--export=%s", exports.bytes));
    if (cli_has(cli, FLAG_NODES) || !wishes->nodes)
        words_add(arena, &ours,
                  arena_printf(arena, "--nodes=%u",
                               input_count(cli, FLAG_NODES, target->shard->node_count)));
    return run_sbatch(cli, target, wishes, command, ours);
}

static struct ending act_on_job(struct cli *cli, const struct target *target, const char *program,
                                const char *verb)
{
    struct command command = slurm_command_for(cli, target, program);
    if (verb)
        words_add(cli->arena, &command.argv, verb);
    words_add(cli->arena, &command.argv, target->job);
    return process_run(cli->arena, &command);
}

static _Noreturn void take_all_back(struct cli *cli, struct routes routes,
                                    const struct target *failed, const char *why)
{
    struct text left = {.arena = cli->arena};
    for (const struct target *target = routes.targets; target < routes.targets + routes.count;
         target++)
        if (target->job && !act_on_job(cli, target, "scancel", NULL).succeeded)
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

static void submit_each(struct cli *cli, struct routes routes, const struct sbatch_wishes *wishes,
                        const char *script)
{
    uint32_t nodes = input_count(cli, FLAG_NODES, wishes->nodes);
    for (const struct target *target = routes.targets; target < routes.targets + routes.count;
         target++) {
        check_reachable(cli, target);
        if (nodes > target->shard->node_count)
            cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                     "a job of %u nodes does not fit every shard of %s (%s); no job was submitted",
                     nodes, routes.record->id, print_shares(cli, routes.slot));
    }
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    signal(SIGHUP, on_interrupt);
    for (size_t rank = 0; rank < routes.count; rank++) {
        struct ending ending = submit_held(cli, routes, rank, wishes, script);
        if (!ending.succeeded || !routes.targets[rank].job || interrupted)
            take_all_back(cli, routes, &routes.targets[rank],
                          interrupted ? "interrupted" : ending.summary);
    }
    for (const struct target *target = routes.targets; target < routes.targets + routes.count;
         target++) {
        struct ending ending = act_on_job(cli, target, "scontrol", "release");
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

void verb_submit(struct cli *cli)
{
    struct error error;
    struct sbatch_wishes wishes = sbatch_read(cli->arena, cli->passed_on, NULL);
    const char *script = NULL;
    cli_exclude(cli, FLAG_EACH, FLAG_PARTITIONS);
    if (!wishes.has_script) {
        script = isatty(STDIN_FILENO)
                     ? ""
                     : files_read_text(cli->arena, "/dev/stdin", CONFIG_BYTES_MAX, &error);
        if (!script || !script[0])
            cli_bad_input(
                cli, "there is no job: after '--' give a script or --wrap, or pipe a script in");
        wishes = sbatch_read(cli->arena, cli->passed_on, script);
    }
    if (wishes.forbidden)
        cli_bad_input(cli, "leave out sbatch's --%s: resv chooses the cluster and the reservation",
                      wishes.forbidden);
    if (cli_has(cli, FLAG_EACH) && words_have(cli->passed_on.items, wishes.option_count, "--wait"))
        cli_bad_input(cli, "--each holds each job until all are in, so sbatch's --wait would never "
                           "end; leave it out");
    signal(SIGPIPE, SIG_IGN);
    if (cli_has(cli, FLAG_EACH))
        submit_each(cli, find_routes(cli), &wishes, script);
    else
        submit_one(cli, find_routes(cli), &wishes, script);
}

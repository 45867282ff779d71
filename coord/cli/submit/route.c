#include "cli/submit/route.h"

#include <stdlib.h>

#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "plan/amount.h"
#include "plan/record.h"

/* packaging/slurm/resv_filter.lua compares this. A job inherits the variable, but has another id,
 * so what it submits is routed again. */
static void mark_as_routed(struct arena *arena)
{
    setenv("RESV_ROUTED_IN",
           arena_printf(arena, "%s@%s", text_or_empty(getenv("SLURM_JOB_ID")),
                        text_or_empty(getenv("SLURM_CLUSTER_NAME"))),
           1);
}

struct routes route_find(struct cli *cli)
{
    mark_as_routed(cli->arena);
    return route_read(cli, ask_about(cli, REQUEST__BODY_JOB_QUERY));
}

struct routes route_read(struct cli *cli, const Reply *reply)
{
    struct routes routes = {.record = ask_record_in(cli, reply)};
    struct words only = input_names(cli, FLAG_PARTITIONS);
    const Record *record = routes.record;
    routes.slot = record_current_slot(record, cli->now);
    if (record->spec->floats_ahead)
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                 "%s is floating maintenance, which takes no jobs; submit a short job outside it",
                 record->id);
    if (record->phase != PHASE__LIVE || !routes.slot || routes.slot->end <= cli->now)
        cli_fail(cli, EXIT_REFUSED, "over", "%s is %s, and takes no jobs", record->id,
                 record_state(cli->arena, record, cli->now));
    PB_EACH (Shard, shard, routes.slot, shards)
        if (shard_has_anything(shard) && !shard_is_absent(shard) &&
            filter_allows(only, shard->partition))
            routes_add_shard(cli->arena, &routes, reply, shard);
    if (!routes.count)
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits", "%s has no shard there; its shards are %s",
                 record->id, print_shares(cli, routes.slot));
    return routes;
}

static _Noreturn void refuse(struct cli *cli, struct routes routes, const char *reasons)
{
    const struct job_needs *needs = routes.targets->needs;
    uint32_t nodes = 0;
    for (size_t i = 0; i < routes.targets->component_count; i++)
        nodes += needs[i].nodes;
    struct text sizes = {.arena = cli->arena};
    for (size_t i = 0; i < routes.count; i++) {
        text_separate(&sizes, ",");
        text_addf(&sizes, "%s:%u", routes.targets[i].shard->partition,
                  routes.targets[i].node_count);
    }
    if (cli_has(cli, FLAG_EACH))
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                 "the job does not fit every shard of %s; no job was submitted.\n%s"
                 "With --each a job gets all its shard's nodes, unless you give -N.",
                 routes.record->id, reasons);
    const Shard *shard = routes.targets->shard;
    if (routes.count == 1 && shard->amount[0])
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                 "the job does not fit %s, which has %s of each of %u node%s.\n%sAsk for less, or "
                 "for a larger --share with 'resv alter'.",
                 routes.record->id, amount_describe(cli->arena, shard->amount), shard->node_count,
                 text_plural(shard->node_count), reasons);
    cli_fail(
        cli, EXIT_REFUSED, "no_shard_fits",
        "a job %s fits no shard of %s: it has %s%s, and a job runs within one scheduler, and "
        "in PBS within one native.\n%s"
        "Ask for less, leave out the job's queue or hosts, or use 'resv move'. To use all the "
        "shards, give "
        "'resv submit --as-one' for one MPI job, or --each for a job in each, before the '--'.",
        needs->hosts ? arena_printf(cli->arena, "on %s", needs->hosts)
        : nodes > 1  ? arena_printf(cli->arena, "of %u nodes", nodes)
                     : "like this",
        routes.record->id, text_string(&sizes),
        record_trouble(cli->arena, routes.record)[0] ? ", some of them out of order" : "", reasons);
}

struct routes route_rank(struct cli *cli, struct routes routes)
{
    struct text reasons = {.arena = cli->arena};
    struct routes ranked =
        routes_rank(cli->arena, routes, cli_config(cli)->core.partition, &reasons);
    if (!ranked.count)
        refuse(cli, routes, text_string(&reasons));
    if (ranked.targets->overflows)
        cli_warn(cli, "the job fits no shard, and so needs other nodes of its cluster:\n%s",
                 text_trim(cli->arena, text_string(&reasons)));
    return ranked;
}

void target_warn_if_short(struct cli *cli, const struct target *target)
{
    if (target->is_short)
        cli_warn(cli, "the job has to wait for nodes of %s that are out of order: %s",
                 target->shard->partition, target->shard->impaired);
}

json_object *render_target(const struct target *target)
{
    json_object *json = json_object_new_object();
    const char *native = target->native[0] ? target->native : NULL;
    json_put_text(json, "partition", target->shard->partition);
    json_put_text(json, "native", native);
    json_put_text(json, "queue", target_is_queue(target) ? native : target->queue);
    if (target->job)
        json_put_text(json, "job", target->job);
    return json;
}

void verb_route(struct cli *cli)
{
    const struct job_needs needs = {.nodes = input_count(cli, FLAG_NODES, 1)};
    struct routes routes = route_find(cli);
    for (size_t i = 0; i < routes.count; i++) {
        routes.targets[i].needs = &needs;
        routes.targets[i].component_count = 1;
    }
    const struct target *target = route_rank(cli, routes).targets;
    target_warn_if_short(cli, target);
    if (cli->json)
        cli_print_json(cli, render_target(target));
    else
        cli_print(cli, "%s %s\n", target->shard->partition, target->native);
}

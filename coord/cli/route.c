#include "cli/route.h"

#include "base/hostlist.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "plan/record.h"

static void add_target(struct cli *cli, struct routes *routes, struct target target, char *native,
                       char *nodes)
{
    struct words hosts = hostlist_names(cli->arena, nodes);
    target.native = native;
    target.nodes = nodes;
    target.node_count = (uint32_t)hosts.count;
    target.usable_count = (uint32_t)hostlist_subtract(
                              cli->arena, hosts, hostlist_names(cli->arena, target.shard->impaired))
                              .count;
    ARENA_PUSH(cli->arena, routes->targets, routes->count, target);
}

static void add_shard(struct cli *cli, struct routes *routes, const Reply *reply,
                      const Shard *shard)
{
    const char *tag = record_native_tag(cli->arena, routes->record->id, routes->slot->number);
    struct target target = {.shard = shard};
    size_t before = routes->count;
    PB_EACH (Survey, survey, reply, surveys)
        target.survey = text_equal(survey->partition, shard->partition) ? survey : target.survey;
    for (size_t i = 0; target.survey && i < target.survey->n_natives; i++)
        if (text_equal(target.survey->natives[i]->tag, tag))
            PB_EACH (Piece, piece, target.survey->natives[i], pieces)
                add_target(cli, routes, target, piece->name, piece->nodes);
    if (routes->count == before)
        add_target(cli, routes, target, shard->native, shard->nodes);
}

struct routes route_find(struct cli *cli)
{
    const Reply *reply = ask_about(cli, REQUEST__BODY_SURVEY);
    struct routes routes = {.record = ask_record_in(cli, reply)};
    struct words only = input_names(cli, FLAG_PARTITIONS);
    const Record *record = routes.record;
    routes.slot = record_current_slot(record, cli->now);
    if (record->phase != PHASE__LIVE || !routes.slot || routes.slot->end <= cli->now)
        cli_fail(cli, EXIT_REFUSED, "over", "%s is %s, and takes no jobs", record->id,
                 record_state(cli->arena, record, cli->now));
    PB_EACH (Shard, shard, routes.slot, shards)
        if (shard->node_count && !shard_is_absent(shard) && input_allows(only, shard->partition))
            add_shard(cli, &routes, reply, shard);
    if (!routes.count)
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits", "%s has no shard there; its shards are %s",
                 record->id, print_shares(cli, routes.slot));
    return routes;
}

bool target_is_ready(const struct target *target)
{
    return target->survey && !target->survey->error[0] && target->native[0];
}

/* One that has usable nodes and answers, then the fewest jobs for its size, then this peer's own,
 * then the larger. */
static bool is_better(struct cli *cli, const struct target *a, const struct target *b)
{
    if (!a->usable_count || !b->usable_count)
        return a->usable_count > 0;
    if (!target_is_ready(a) || !target_is_ready(b))
        return target_is_ready(a);
    if (a->shard == b->shard)
        return a->node_count > b->node_count;
    uint64_t a_load = a->survey->n_jobs * b->shard->node_count,
             b_load = b->survey->n_jobs * a->shard->node_count;
    return a_load != b_load ? a_load < b_load
                            : text_equal(a->shard->partition, cli_config(cli)->core.partition);
}

struct target *route_choose(struct cli *cli, struct routes routes, uint32_t nodes,
                            const char *hosts)
{
    struct target *best = NULL;
    struct text sizes = {.arena = cli->arena};
    for (struct target *target = routes.targets; target < routes.targets + routes.count; target++) {
        /* Maintenance may end before the job is due, so a shard that is all impaired still takes
         * one. */
        bool fits = (target->usable_count >= nodes || nodes <= 1) &&
                    (!hosts || !hostlist_subtract(cli->arena, hostlist_names(cli->arena, hosts),
                                                  hostlist_names(cli->arena, target->nodes))
                                    .count);
        if (fits && (!best || is_better(cli, target, best)))
            best = target;
        text_separate(&sizes, ",");
        text_addf(&sizes, "%s:%u", target->shard->partition, target->node_count);
    }
    if (!best)
        cli_fail(
            cli, EXIT_REFUSED, "no_shard_fits",
            "a job %s fits no shard of %s: it has %s%s, and a job runs within one scheduler, and "
            "in PBS within one native.\n"
            "Use fewer nodes, 'resv submit --each' for one job in every shard, or 'resv move'.",
            hosts ? arena_printf(cli->arena, "on %s", hosts)
                  : arena_printf(cli->arena, "of %u nodes", nodes),
            routes.record->id, text_string(&sizes),
            record_trouble(cli->arena, routes.record)[0] ? ", some of them out of order" : "");
    return best;
}

json_object *render_target(const struct target *target)
{
    json_object *json = json_object_new_object();
    json_put_text(json, "partition", target->shard->partition);
    json_put_text(json, "native", target->native[0] ? target->native : NULL);
    if (target->job)
        json_put_text(json, "job", target->job);
    return json;
}

void verb_route(struct cli *cli)
{
    uint32_t nodes = input_count(cli, FLAG_NODES, 1);
    const struct target *target = route_choose(cli, route_find(cli), nodes, NULL);
    if (cli->json)
        cli_print_json(cli, render_target(target));
    else
        cli_print(cli, "%s %s\n", target->shard->partition, target->native);
}

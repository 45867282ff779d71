#include "cli/submit/route.h"

#include "base/hostlist.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/submit/batch.h"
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
    char *name = shard->native;
    PB_EACH (JobReport, report, reply, job_reports)
        target.report = text_equal(report->partition, shard->partition) ? report : target.report;
    for (size_t i = 0; target.report && i < target.report->n_natives; i++) {
        const Native *native = target.report->natives[i];
        if (!text_equal(native->tag, tag))
            continue;
        name = native->name[0] ? native->name : name;
        PB_EACH (Piece, piece, native, pieces)
            add_target(cli, routes, target, piece->name, piece->nodes);
    }
    if (routes->count == before)
        add_target(cli, routes, target, name, shard->nodes);
}

struct routes route_find(struct cli *cli)
{
    const Reply *reply = ask_about(cli, REQUEST__BODY_JOB_QUERY);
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
    return target->report && !target->report->error[0] && target->native[0];
}

/* The order of preference: a partition that answers, one that has the nodes now, the fewest jobs
 * for its size, this peer's own, and within a shard the larger native. */
static bool is_better(struct cli *cli, const struct target *a, const struct target *b)
{
    if (!target_is_ready(a) || !target_is_ready(b))
        return target_is_ready(a);
    if (a->is_short != b->is_short)
        return b->is_short;
    if (a->shard == b->shard)
        return a->node_count > b->node_count;
    uint64_t a_load = a->report->n_jobs * b->shard->node_count,
             b_load = b->report->n_jobs * a->shard->node_count;
    return a_load != b_load ? a_load < b_load
                            : text_equal(a->shard->partition, cli_config(cli)->core.partition);
}

static bool is_own_queue(const struct target *target)
{
    const struct batch *batch = batch_of(target->report);
    return batch && batch->reservation_is_queue;
}

/* Each item is a list with commas between, or NULL to leave the choice to the scheduler. */
static struct words queues_to_try(struct arena *arena, const struct target *target)
{
    struct words queues = {0};
    if (target->component_count == 1 && target->needs->queues)
        words_add(arena, &queues, target->needs->queues);
    else if (is_own_queue(target))
        words_add(arena, &queues, NULL);
    else if (target->shard->n_queues)
        queues = PB_WORDS(target->shard, queues);
    else
        words_add(arena, &queues,
                  target->report && target->report->queue[0] ? target->report->queue : NULL);
    return queues;
}

/* A job that names several queues runs in any one of them. */
static char *unmet_in_all(struct arena *arena, const struct job_needs *needs, struct words nodes,
                          const JobReport *report, const char *list)
{
    struct words queues = text_split(arena, text_or_empty(list), ",");
    char *why = needs_unmet(arena, needs, nodes, report, queues.count ? queues.items[0] : NULL);
    for (size_t i = 1; why && i < queues.count; i++)
        why = needs_unmet(arena, needs, nodes, report, queues.items[i]) ? why : NULL;
    return why;
}

static char *why_unfit(struct arena *arena, const struct target *target, struct words nodes)
{
    const struct job_needs *needs = target->needs;
    uint32_t largest = target->shard->largest_job;
    uint64_t total = 0;
    for (size_t i = 0; i < target->component_count; i++) {
        char *why = unmet_in_all(arena, &needs[i], nodes, target->report,
                                 needs[i].queues ? needs[i].queues : target->queue);
        if (why)
            return why;
        if (largest && needs[i].nodes > largest && !needs[i].queues && !needs[i].has_qos)
            return arena_printf(arena, "the job can have %u node%s", largest, text_plural(largest));
        total += needs[i].nodes;
    }
    return total > nodes.count ? arena_printf(arena, "the job can have %zu node%s", nodes.count,
                                              text_plural(nodes.count))
                               : NULL;
}

/* Sets is_short. Returns why the job does not fit even when the shard is whole, or NULL. */
static char *judge(struct arena *arena, struct target *target)
{
    struct words nodes = hostlist_names(arena, target->nodes);
    char *why = why_unfit(arena, target, nodes);
    if (why || target->usable_count == target->node_count)
        return why;
    nodes = hostlist_subtract(arena, nodes, hostlist_names(arena, target->shard->impaired));
    target->is_short = why_unfit(arena, target, nodes) != NULL;
    /* A repair may still bring one node. */
    return target->is_short && target->shard->lasting && target->needs->nodes > 1
               ? arena_printf(arena, "%s will not be back", target->shard->impaired)
               : NULL;
}

static _Noreturn void refuse(struct cli *cli, struct routes routes, const char *reasons)
{
    const struct job_needs *needs = routes.targets->needs;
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
    cli_fail(
        cli, EXIT_REFUSED, "no_shard_fits",
        "a job %s fits no shard of %s: it has %s%s, and a job runs within one scheduler, and "
        "in PBS within one native.\n%s"
        "Ask for less, or use 'resv submit --each' for one job in every shard, or 'resv move'.",
        needs->hosts       ? arena_printf(cli->arena, "on %s", needs->hosts)
        : needs->nodes > 1 ? arena_printf(cli->arena, "of %u nodes", needs->nodes)
                           : "like this",
        routes.record->id, text_string(&sizes),
        record_trouble(cli->arena, routes.record)[0] ? ", some of them out of order" : "", reasons);
}

static void insert_by_rank(struct cli *cli, struct routes *ranked, struct target target)
{
    ARENA_PUSH(cli->arena, ranked->targets, ranked->count, target);
    size_t at = ranked->count - 1;
    for (; at > 0 && is_better(cli, &target, &ranked->targets[at - 1]); at--)
        ranked->targets[at] = ranked->targets[at - 1];
    ranked->targets[at] = target;
}

struct routes route_rank(struct cli *cli, struct routes routes)
{
    struct routes ranked = {routes.record, routes.slot, NULL, 0};
    struct text reasons = {.arena = cli->arena};
    for (size_t i = 0; i < routes.count; i++) {
        struct words queues = queues_to_try(cli->arena, &routes.targets[i]);
        for (size_t k = 0; k < queues.count; k++) {
            struct target target = routes.targets[i];
            target.queue = queues.items[k];
            const char *why = judge(cli->arena, &target);
            if (why)
                text_addf(&reasons, "  %s%s%s: %s\n", target.shard->partition,
                          target.queue ? ", queue " : "", text_or_empty(target.queue), why);
            else
                insert_by_rank(cli, &ranked, target);
        }
    }
    if (!ranked.count)
        refuse(cli, routes, text_string(&reasons));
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
    json_put_text(json, "queue", is_own_queue(target) ? native : target->queue);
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

#include "route/targets.h"

#include "base/hostlist.h"
#include "plan/record.h"
#include "sched/scheduler.h"

static void add_target(struct arena *arena, struct routes *routes, struct target target,
                       char *native, char *nodes)
{
    struct words hosts = hostlist_names(arena, nodes);
    target.native = native;
    target.nodes = nodes;
    target.node_count = (uint32_t)hosts.count;
    target.usable_count =
        (uint32_t)hostlist_subtract(arena, hosts, hostlist_names(arena, target.shard->impaired))
            .count;
    ARENA_PUSH(arena, routes->targets, routes->count, target);
}

void routes_add_shard(struct arena *arena, struct routes *routes, const Reply *reply,
                      const Shard *shard)
{
    const char *tag = record_native_tag(arena, routes->record->id, routes->slot->number);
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
            add_target(arena, routes, target, piece->name, piece->nodes);
    }
    if (routes->count == before)
        add_target(arena, routes, target, name, shard->nodes);
}

bool target_is_ready(const struct target *target)
{
    return target->report && !target->report->error[0] && target->native[0];
}

/* The order of preference: a partition that answers, one that has the nodes now, the fewest jobs
 * for its size, the home partition, and within a shard the larger native. */
static bool is_better(const char *home, const struct target *a, const struct target *b)
{
    if (!target_is_ready(a) || !target_is_ready(b))
        return target_is_ready(a);
    if (a->is_short != b->is_short)
        return b->is_short;
    if (a->shard == b->shard)
        return a->node_count > b->node_count;
    uint64_t a_load = (a->report->n_jobs + a->report->hidden_jobs) * b->shard->node_count,
             b_load = (b->report->n_jobs + b->report->hidden_jobs) * a->shard->node_count;
    return a_load != b_load ? a_load < b_load : text_equal(a->shard->partition, home);
}

bool target_is_queue(const struct target *target)
{
    const struct scheduler *scheduler =
        target->report ? scheduler_of_type(target->report->gateway->type) : NULL;
    return scheduler && scheduler->reservation_is_queue;
}

struct words target_queues(struct arena *arena, const struct target *target)
{
    struct words queues = {0};
    if (target->component_count == 1 && target->needs->queues)
        words_add(arena, &queues, target->needs->queues);
    else if (target_is_queue(target))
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
    /* With licences alone, a job may run on any nodes. */
    if (!target->shard->node_count)
        return NULL;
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

static void insert_by_rank(struct arena *arena, const char *home, struct routes *ranked,
                           struct target target)
{
    ARENA_PUSH(arena, ranked->targets, ranked->count, target);
    size_t at = ranked->count - 1;
    for (; at > 0 && is_better(home, &target, &ranked->targets[at - 1]); at--)
        ranked->targets[at] = ranked->targets[at - 1];
    ranked->targets[at] = target;
}

struct routes routes_rank(struct arena *arena, struct routes routes, const char *home,
                          struct text *reasons)
{
    struct routes ranked = {routes.record, routes.slot, NULL, 0};
    for (size_t i = 0; i < routes.count; i++) {
        struct words queues = target_queues(arena, &routes.targets[i]);
        for (size_t k = 0; k < queues.count; k++) {
            struct target target = routes.targets[i];
            target.queue = queues.items[k];
            const char *why = judge(arena, &target);
            if (why)
                text_addf(reasons, "  %s%s%s: %s\n", target.shard->partition,
                          target.queue ? ", queue " : "", text_or_empty(target.queue), why);
            else
                insert_by_rank(arena, home, &ranked, target);
        }
    }
    /* A job in a flexible reservation may have more than its shard, as far as its cluster allows.
     */
    bool overflows = !ranked.count && routes.record->spec->access->flex;
    for (size_t i = 0; overflows && i < routes.count; i++) {
        struct target target = routes.targets[i];
        target.queue = target_queues(arena, &target).items[0];
        target.overflows = true;
        insert_by_rank(arena, home, &ranked, target);
    }
    return ranked;
}

#include "route/needs.h"

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/quantity.h"

#define UNLIMITED UINT32_MAX

/* What the nodes that suit a job can give it. */
struct room {
    uint64_t nodes, tasks, gpus;
    uint64_t most_tasks, most_gpus; /* of one node */
};

/* Slurm judges an expression that has brackets, counts, or both operators. */
static bool has_features(struct arena *arena, const NodeGroup *group, const char *expression)
{
    bool any = strchr(expression, '|') != NULL;
    if (strpbrk(expression, "[(*!") || (any && strpbrk(expression, "&,")))
        return true;
    struct words names = text_split(arena, expression, "&,|");
    size_t found = 0;
    for (size_t i = 0; i < names.count; i++)
        found += words_have(group->labels, group->n_labels, names.items[i]);
    return any ? found > 0 : found == names.count;
}

/* How many of the job's tasks one such node can run; 0 if it does not suit the job. */
static uint64_t tasks_on(struct arena *arena, const struct job_needs *needs, const NodeGroup *group)
{
    uint64_t cpus = group->cpus ? group->cpus : UNLIMITED;
    uint64_t memory_mb = group->memory_mb ? group->memory_mb : UINT64_MAX;
    if (needs->memory_per_cpu_mb)
        cpus = MIN(cpus, memory_mb / needs->memory_per_cpu_mb);
    if (needs->memory_mb > memory_mb || needs->gpus_per_node > group->gpus ||
        (needs->gpus && !group->gpus) || needs->cpus_per_node > cpus ||
        !has_features(arena, group, text_or_empty(needs->features)))
        return 0;
    uint64_t tasks = needs->overcommits ? UNLIMITED : cpus / MAX(needs->cpus_per_task, 1);
    if (needs->gpus_per_task)
        tasks = MIN(tasks, group->gpus / needs->gpus_per_task);
    /* With a number of tasks, the number for each node is only the most. */
    if (!needs->tasks && tasks < needs->tasks_per_node)
        return 0;
    return needs->tasks_per_node ? MIN(tasks, needs->tasks_per_node) : tasks;
}

static void add_room(struct room *room, uint64_t nodes, uint64_t tasks, uint64_t gpus)
{
    room->nodes += nodes;
    room->tasks += nodes * tasks;
    room->gpus += nodes * gpus;
    room->most_tasks = MAX(room->most_tasks, nodes ? tasks : 0);
    room->most_gpus = MAX(room->most_gpus, nodes ? gpus : 0);
}

/* Takes the nodes that do not suit the job out of *nodes. */
static struct room find_room(struct arena *arena, const struct job_needs *needs,
                             struct words *nodes, const JobReport *report, const char *queue)
{
    struct room room = {0};
    struct words unknown = *nodes, unsuited = {0};
    for (size_t i = 0; report && i < report->n_groups; i++) {
        const NodeGroup *group = report->groups[i];
        struct words members = hostlist_names(arena, group->nodes);
        struct words rest = hostlist_subtract(arena, unknown, members);
        bool in_queue = !queue || words_have(group->queues, group->n_queues, queue);
        uint64_t tasks = in_queue ? tasks_on(arena, needs, group) : 0;
        if (tasks)
            add_room(&room, unknown.count - rest.count, tasks, group->gpus);
        else
            words_add_copies(arena, &unsuited, members);
        unknown = rest;
    }
    add_room(&room, unknown.count, needs->tasks_per_node ? needs->tasks_per_node : UNLIMITED,
             UNLIMITED);
    *nodes = hostlist_subtract(arena, *nodes, unsuited);
    return room;
}

static const Queue *limits_of(const JobReport *report, const char *name)
{
    for (size_t i = 0; report && name && i < report->n_queues; i++)
        if (text_equal(report->queues[i]->name, name))
            return report->queues[i];
    return NULL;
}

static char *limit_exceeded(struct arena *arena, const struct job_needs *needs, const Queue *queue)
{
    if (queue->max_time && needs->time > queue->max_time)
        return arena_printf(arena, "a job may run for %s", duration_format(arena, queue->max_time));
    if (queue->max_nodes && needs->nodes > queue->max_nodes)
        return arena_printf(arena, "a job may have %u node%s", queue->max_nodes,
                            text_plural(queue->max_nodes));
    if (needs->max_nodes && needs->max_nodes < queue->min_nodes)
        return arena_printf(arena, "a job must have %u nodes", queue->min_nodes);
    return NULL;
}

char *needs_unmet(struct arena *arena, const struct job_needs *needs, struct words nodes,
                  const JobReport *report, const char *queue)
{
    const Queue *limits = needs->has_qos ? NULL : limits_of(report, queue);
    if (queue && !find_room(arena, &(struct job_needs){0},
                            &(struct words){nodes.items, nodes.count}, report, queue)
                      .nodes)
        return "it has no nodes in that queue";
    nodes = hostlist_subtract(arena, nodes, hostlist_names(arena, text_or_empty(needs->excluded)));
    struct room room = find_room(arena, needs, &nodes, report, queue);
    struct words missing =
        hostlist_subtract(arena, hostlist_names(arena, text_or_empty(needs->hosts)), nodes);
    if (!room.nodes)
        return "no node has the CPUs, memory, GPUs and features that the job asks for";
    if (missing.count)
        return arena_printf(arena, "the job cannot have %s there",
                            text_shorten(arena, hostlist_fold(arena, missing, HOSTLIST_SHORT), 80));
    if (room.nodes < needs->nodes)
        return arena_printf(arena, "the job can have %u node%s", (unsigned)room.nodes,
                            text_plural(room.nodes));
    uint64_t size = needs->max_nodes ? MIN(room.nodes, needs->max_nodes) : room.nodes;
    size = limits && limits->max_nodes ? MIN(size, limits->max_nodes) : size;
    uint64_t tasks = MIN(room.tasks, size * room.most_tasks);
    uint64_t gpus = MIN(room.gpus, size * room.most_gpus);
    if (tasks < needs->tasks)
        return arena_printf(arena, "the job can have %u task%s", (unsigned)tasks,
                            text_plural(tasks));
    if (gpus < needs->gpus)
        return arena_printf(arena, "the job can have %u GPU%s", (unsigned)gpus, text_plural(gpus));
    return limits ? limit_exceeded(arena, needs, limits) : NULL;
}

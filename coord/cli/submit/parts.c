#include "cli/submit/parts.h"

#include <unistd.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/submit/job_set.h"

static const Queue *find_queue(const struct target *target)
{
    PB_EACH (Queue, queue, target->report, queues)
        if (target->queue && text_equal(queue->name, target->queue))
            return queue;
    return NULL;
}

/* Those that are known to be in none of the queues, which have commas between them. */
static struct words hosts_outside(struct arena *arena, const JobReport *report, const char *list)
{
    struct words outside = {0}, queues = text_split(arena, list, ",");
    PB_EACH (NodeGroup, group, report, groups) {
        bool is_inside = false;
        for (size_t i = 0; i < queues.count; i++)
            is_inside |= words_have(group->queues, group->n_queues, queues.items[i]);
        if (!is_inside)
            words_add_copies(arena, &outside, hostlist_names(arena, group->nodes));
    }
    return outside;
}

/* As few as the queue's limit on a job's size allows. */
static void add_parts(struct arena *arena, struct parts *parts, struct target target,
                      struct words hosts, uint32_t gpus)
{
    const Queue *queue = find_queue(&target);
    size_t most = queue && queue->max_nodes ? queue->max_nodes : hosts.count;
    for (size_t at = 0, count; at < hosts.count; at += count) {
        count = (hosts.count - at) / ((hosts.count - at + most - 1) / most);
        ARENA_PUSH(
            arena, parts->items, parts->count,
            ((struct part){.target = target, .hosts = {hosts.items + at, count}, .gpus = gpus}));
    }
}

/* A job of Slurm's asks for the same number of GPUs on each node. */
static void add_parts_by_gpus(struct arena *arena, struct parts *parts, struct target target,
                              struct words hosts)
{
    PB_EACH (NodeGroup, kind, target.report, groups) {
        struct words rest = hosts;
        PB_EACH (NodeGroup, group, target.report, groups)
            if (kind->gpus && group->gpus == kind->gpus)
                rest = hostlist_subtract(arena, rest, hostlist_names(arena, group->nodes));
        add_parts(arena, parts, target, hostlist_subtract(arena, hosts, rest), kind->gpus);
        hosts = rest;
    }
    add_parts(arena, parts, target, hosts, 0);
}

static void add_target(struct cli *cli, struct parts *parts, struct target target)
{
    struct arena *arena = cli->arena;
    struct words all = hostlist_names(arena, target.nodes), queues = target_queues(arena, &target),
                 left =
                     hostlist_subtract(arena, all, hostlist_names(arena, target.shard->impaired));
    size_t first = parts->count;
    for (size_t i = 0; i < queues.count; i++) {
        target.queue = queues.items[i];
        struct words hosts =
            target.queue
                ? hostlist_subtract(arena, left, hosts_outside(arena, target.report, target.queue))
                : left;
        add_parts_by_gpus(arena, parts, target, hosts);
        left = hostlist_subtract(arena, left, hosts);
    }
    for (size_t i = first; i < parts->count; i++)
        parts->items[i].shares_native = parts->count - first > 1;
    if (target.usable_count < target.node_count)
        cli_warn(cli, "leaving out nodes of %s that are out of order: %s", target.shard->partition,
                 target.shard->impaired);
    if (left.count)
        cli_warn(cli, "leaving out nodes of %s that are not in the job's queue: %s",
                 target.shard->partition, hostlist_fold(arena, left, HOSTLIST_SHORT));
}

/* Gives the shards a node each in turn, and drops the parts that get none. */
static void deal_nodes(struct parts *parts, size_t wanted)
{
    struct part *end = parts->items + parts->count;
    while (parts->node_count < wanted) {
        const Shard *served = NULL;
        for (struct part *part = parts->items; part < end && parts->node_count < wanted; part++)
            if (part->target.shard != served && part->node_count < part->hosts.count) {
                served = part->target.shard;
                part->node_count++;
                parts->node_count++;
            }
    }
    parts->count = 0;
    for (const struct part *part = parts->items; part < end; part++)
        if (part->node_count)
            parts->items[parts->count++] = *part;
}

static void check_fit(struct cli *cli, const struct part *part)
{
    struct job_needs needs = *part->target.needs;
    needs.nodes = needs.max_nodes = (uint32_t)part->node_count;
    needs.tasks = 0;
    const char *queue = text_or_empty(part->target.queue);
    const char *why = needs_unmet(cli->arena, &needs, part->hosts, part->target.report,
                                  queue[0] && !strchr(queue, ',') ? queue : NULL);
    if (why)
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                 "the job does not fit its %zu node%s in %s: %s\nNo job was submitted. Ask for "
                 "less, or choose others with --partitions.",
                 part->node_count, text_plural(part->node_count), part->target.shard->partition,
                 why);
}

/* --accounts has ACCOUNT, or PARTITION=ACCOUNT, which wins. */
static const char *find_account(struct cli *cli, const char *partition)
{
    struct words given = input_names(cli, FLAG_ACCOUNTS);
    const char *plain = NULL, *own = NULL, *prefix = arena_printf(cli->arena, "%s=", partition);
    for (size_t i = 0; i < given.count; i++) {
        const char *item = given.items[i];
        bool is_own = text_starts(item, prefix);
        if (is_own ? own != NULL : !strchr(item, '=') && plain)
            cli_bad_input(cli, "a job has one account; write PARTITION=ACCOUNT where they differ");
        own = is_own ? item + strlen(prefix) : own;
        plain = strchr(item, '=') ? plain : item;
    }
    return own ? own : plain;
}

static void check_accounts(struct cli *cli, struct routes routes)
{
    struct words given = input_names(cli, FLAG_ACCOUNTS);
    for (size_t i = 0; i < given.count; i++) {
        bool is_known = !strchr(given.items[i], '=');
        PB_EACH (Shard, shard, routes.slot, shards)
            is_known |=
                text_starts(given.items[i], arena_printf(cli->arena, "%s=", shard->partition));
        if (!is_known)
            cli_bad_input(cli, "bad --accounts '%.60s': the shards of %s are %s", given.items[i],
                          routes.record->id, print_shares(cli, routes.slot));
    }
}

static bool has_namesakes(struct arena *arena, struct routes routes)
{
    struct words all = {0};
    for (size_t i = 0; i < routes.count; i++)
        words_add_copies(arena, &all, hostlist_names(arena, routes.targets[i].nodes));
    size_t count = all.count;
    words_sort(&all);
    return all.count < count;
}

struct parts parts_plan(struct cli *cli, struct routes routes, uint32_t nodes)
{
    struct parts parts = {0};
    size_t usable = 0;
    check_accounts(cli, routes);
    for (size_t i = 0; i < routes.count; i++)
        add_target(cli, &parts, routes.targets[i]);
    for (size_t i = 0; i < parts.count; i++)
        usable += parts.items[i].hosts.count;
    if (usable < MAX(nodes, 1))
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                 "the job needs %u node%s, but can have only %zu of %s; see 'resv show %s'",
                 MAX(nodes, 1), text_plural(MAX(nodes, 1)), usable, routes.record->id,
                 routes.record->id);
    deal_nodes(&parts, nodes ? nodes : usable);
    bool needs_suffix = has_namesakes(cli->arena, routes);
    for (struct part *part = parts.items; part < parts.items + parts.count; part++) {
        const char *partition = part->target.shard->partition;
        check_fit(cli, part);
        part->number = (size_t)(part - parts.items);
        part->account = find_account(cli, partition);
        part->suffix = needs_suffix ? arena_printf(cli->arena, "-%s", partition) : "";
    }
    return parts;
}

bool part_has_output(const struct part *part)
{
    return part->run->command.count && part->number == 0;
}

char *part_agent_line(struct arena *arena, const struct part *part, const char *name)
{
    return arena_printf(arena, "exec %s node %zu \"%s\"%s 2>>%s",
                        text_shell_quote(arena, run_path(part->run, "agent")), part->number, name,
                        text_shell_quote(arena, part->suffix),
                        text_shell_quote(arena, run_log_path(part->run, part->number)));
}

char *command_as_line(struct arena *arena, struct command command)
{
    struct text unset = {.arena = arena}, set = {.arena = arena};
    for (size_t i = 0; i < command.settings.count; i++) {
        const char *setting = command.settings.items[i];
        if (strchr(setting, '='))
            text_addf(&set, " %s", text_shell_quote(arena, setting));
        for (char **variable = environ; !strchr(setting, '=') && *variable; variable++)
            if (text_starts(*variable, setting))
                text_addf(&unset, " -u %s",
                          text_shell_quote(
                              arena, arena_strndup(arena, *variable, strcspn(*variable, "="))));
    }
    for (size_t i = 0; i < command.argv.count; i++)
        text_addf(&set, " %s", text_shell_quote(arena, command.argv.items[i]));
    return arena_printf(arena, "env%s%s", text_string(&unset), text_string(&set));
}

static char *job_script(struct arena *arena, const struct part *part, const char *directives)
{
    const char *log = text_shell_quote(arena, run_log_path(part->run, part->number));
    return arena_printf(arena, "#!/bin/sh\n%s[ -O %s ] && exec %s job %zu%s\n", directives,
                        text_shell_quote(arena, part->run->folder),
                        text_shell_quote(arena, run_path(part->run, "agent")), part->number,
                        part_has_output(part) ? "" : arena_printf(arena, " 2>>%s", log));
}

/* Until the reservation ends, or as long as the queue allows. */
static int64_t longest_time(struct cli *cli, struct routes routes, const struct target *target)
{
    const Queue *queue = find_queue(target);
    int64_t left = routes.slot->end - MAX(routes.slot->start, cli->now);
    return queue && queue->max_time ? MIN(left, queue->max_time) : left;
}

static struct submission prepare(struct cli *cli, struct routes routes, struct part *part,
                                 const char *directives)
{
    const struct batch *batch = batch_of(part->target.report);
    struct submission submission = {.target = &part->target,
                                    .script = job_script(cli->arena, part, directives),
                                    .held = true,
                                    .arguments = batch->part_options(cli->arena, part),
                                    .default_limit = longest_time(cli, routes, &part->target)};
    submission.request = batch->read(cli->arena, submission.arguments, submission.script);
    words_add(cli->arena, &submission.variables,
              arena_printf(cli->arena, "RESV_ID=%s", routes.record->id));
    return submission;
}

struct submission *parts_submit(struct cli *cli, struct routes routes, struct parts parts,
                                struct run *run, const struct whole_job *wholes,
                                const char *directives)
{
    struct arena *arena = cli->arena;
    struct submission *submissions = ARENA_ARRAY(arena, struct submission, parts.count);
    for (struct part *part = parts.items; part < parts.items + parts.count; part++) {
        part->run = run;
        part->whole = &wholes[batch_index(batch_of(part->target.report))];
        submissions[part->number] = prepare(cli, routes, part, directives);
    }
    job_set_send(cli, routes, submissions, parts.count);
    for (const struct part *part = parts.items; part < parts.items + parts.count; part++) {
        struct run_job job = {
            arena_printf(arena, "%s@%s", part->target.job, part->target.shard->partition),
            part->node_count};
        batch_of(part->target.report)->describe_part(cli, part, &job);
        ARENA_PUSH(arena, run->jobs, run->job_count, job);
    }
    struct error error;
    if (!run_save(run, &error))
        job_set_cancel(cli, submissions, parts.count, &parts.items->target, error.text);
    job_set_release(cli, submissions, parts.count);
    return submissions;
}

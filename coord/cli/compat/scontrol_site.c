#include "cli/compat/scontrol_site.h"

#include "base/hostlist.h"
#include "cli/ask.h"
#include "cli/compat/compat.h"
#include "cli/submit/batch.h"
#include "plan/record.h"

#define SLURM_TIMEOUT_MS 10000
#define SLURM_OUTPUT_MAX (64 << 20)

const Reply *scontrol_foreign(struct scontrol *line)
{
    if (!line->foreign)
        line->foreign =
            ask_check(line->cli, client_foreign(cli_client(line->cli), line->cli->arena));
    return line->foreign;
}

static const JobReport *slurm_of(const struct scontrol *line, const char *partition)
{
    for (size_t i = 0; line->foreign && i < line->foreign->n_job_reports; i++) {
        const JobReport *report = line->foreign->job_reports[i];
        if (text_equal(report->partition, partition) && batch_of(report) == &BATCH_SLURM)
            return report;
    }
    return NULL;
}

bool scontrol_is_slurm(const struct scontrol *line, const char *partition)
{
    return slurm_of(line, partition);
}

const char *scontrol_partition_of(struct scontrol *line, const char *cluster)
{
    const Reply *reply = scontrol_foreign(line);
    const char *found = words_have(reply->silent, reply->n_silent, cluster) ? cluster : NULL;
    PB_EACH (JobReport, report, reply, job_reports)
        if (text_equal(report->gateway->cluster, cluster) ||
            (!found && text_equal(report->partition, cluster)))
            found = report->partition;
    /* The real scontrol may know clusters that resv does not manage. */
    if (!found && line->cli->link)
        compat_run_real(line->cli, "scontrol", line->cli->link);
    if (!found)
        cli_fail(line->cli, EXIT_REFUSED, "unknown_partition",
                 "-M %.60s: name one cluster of this site; see 'resv status'", cluster);
    return found;
}

bool scontrol_covers(const struct scontrol *line, const char *partition)
{
    return !line->cluster || text_equal(line->cluster, partition);
}

bool scontrol_covers_record(const struct scontrol *line, const Record *record)
{
    const Slot *slot = record_current_slot(record, line->cli->now);
    return !line->cluster || (slot && slot_shard(slot, line->cluster));
}

struct words scontrol_ask_slurm(struct scontrol *line, const char *partition, const char *entity)
{
    struct arena *arena = line->cli->arena;
    scontrol_foreign(line);
    const JobReport *report = slurm_of(line, partition);
    const char *remote = NULL;
    if (!report || report->error[0])
        return (struct words){0};
    struct command command = batch_command(line->cli, report, "scontrol", &remote);
    if (remote)
        words_add(arena, &command.argv, arena_printf(arena, "--clusters=%s", remote));
    words_add_copies(arena, &command.argv, text_split(arena, "--all --oneliner show", " "));
    words_add(arena, &command.argv, entity);
    words_add(arena, &command.settings, "SLURM_TIME_FORMAT=%s");
    command.timeout_ms = SLURM_TIMEOUT_MS;
    command.output_limit = SLURM_OUTPUT_MAX;
    struct process_result result = process_run(arena, &command);
    return text_split(arena, result.succeeded && !result.truncated ? result.output : "", "\n");
}

const char *scontrol_default_queue(struct scontrol *line, const char *partition)
{
    static const char key[] = "PartitionName=";
    struct words queues = scontrol_ask_slurm(line, partition, "partition");
    for (size_t i = 0; i < queues.count; i++)
        if (text_starts(queues.items[i], key) && strstr(queues.items[i], " Default=YES"))
            return text_split(line->cli->arena, queues.items[i] + strlen(key), " ").items[0];
    return NULL;
}

const Reply *scontrol_nodes(struct scontrol *line)
{
    if (!line->nodes)
        line->nodes = ask_check(line->cli, client_nodes(cli_client(line->cli), line->cli->arena));
    return line->nodes;
}

struct selection scontrol_hosts_in(struct scontrol *line, const char *partition, const char *queue)
{
    struct arena *arena = line->cli->arena;
    struct selection selection = {0};
    PB_EACH (PartitionNodes, nodes, scontrol_nodes(line), partitions) {
        struct words hosts = {0};
        if (partition && !text_equal(nodes->partition, partition))
            continue;
        PB_EACH (NodeUse, use, nodes, uses)
            if (!queue || words_have(use->group->queues, use->group->n_queues, queue))
                words_add_copies(arena, &hosts, hostlist_names(arena, use->group->nodes));
        hostlist_sort(&hosts);
        selection.total += hosts.count;
        if (hosts.count)
            ARENA_PUSH(arena, selection.groups, selection.count,
                       ((struct selected){nodes->partition, hosts}));
    }
    return selection;
}

const char *scontrol_home(struct scontrol *line, const char *queue)
{
    struct cli *cli = line->cli;
    const char *own = cli_config(cli)->core.partition;
    struct selection found = scontrol_hosts_in(line, line->cluster, queue);
    for (size_t i = 0; i < found.count; i++)
        if (found.count == 1 || text_equal(found.groups[i].partition, own))
            return found.groups[i].partition;
    if (found.count)
        cli_fail(cli, EXIT_BAD_INPUT, "ambiguous_name",
                 "both %s and %s have such nodes; say which cluster with -M",
                 found.groups[0].partition, found.groups[1].partition);
    if (queue)
        cli_fail(cli, EXIT_REFUSED, "does_not_fit",
                 "Invalid partition name specified: no node is in the queue '%.60s'; see 'resv "
                 "nodes'",
                 queue);
    cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
             "no nodes are known there; see 'resv status'");
}

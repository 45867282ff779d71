/* Slurm's part of one job over all shards. */
#include <inttypes.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/submit/parts.h"
#include "cli/submit/slurm/slurm_job.h"
#include "plan/amount.h"

static void refuse_unsuitable(struct cli *cli, const struct sbatch_request *request)
{
    static const char *const names[] = {"array",   "dependency", "nodelist",     "nodefile",
                                        "wait",    "test-only",  "help",         "usage",
                                        "version", "gpus",       "gpus-per-task"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (sbatch_value(request->all, names[i]))
            cli_bad_input(cli,
                          "--as-one makes a job in each cluster, so it cannot take sbatch's "
                          "--%s; leave it out",
                          names[i]);
    if (request->all.component_count > 1)
        cli_bad_input(cli, "--as-one takes no heterogeneous job; ask for one size");
}

struct whole_job slurm_read_whole(struct cli *cli, const struct job_request *common)
{
    const struct sbatch_request *request = (const struct sbatch_request *)common;
    refuse_unsuitable(cli, request);
    struct words rest = cli->passed_on;
    size_t at = request->typed.word_count;
    at += at < rest.count && text_equal(rest.items[at], "--");
    struct whole_job whole = {.name = request->name,
                              .wrap = sbatch_value(request->typed, "wrap"),
                              .has_script = true,
                              .has_memory = sbatch_value(request->all, "mem") ||
                                            sbatch_value(request->all, "mem-per-cpu") ||
                                            sbatch_value(request->all, "mem-per-gpu"),
                              .has_gpus = common->needs->gpus_per_node ||

                                          sbatch_value(request->all, "gres"),
                              .nodes = common->needs->max_nodes,
                              .tasks = common->needs->tasks,
                              .tasks_per_node = common->needs->tasks_per_node};
    if (at < rest.count) {
        whole.script_path = rest.items[at];
        whole.command = (struct words){rest.items + at + 1, rest.count - at - 1};
    }
    for (size_t i = 0; i < request->typed.count; i++)
        if (!text_equal(request->typed.items[i].name, "wrap"))
            words_add_copies(cli->arena, &whole.options, request->typed.items[i].words);
    return whole;
}

/* They follow the user's, and so win. */
struct words slurm_part_options(struct arena *arena, const struct part *part)
{
    const struct whole_job *whole = part->whole;
    const struct amount *share = amount_read(arena, part->target.shard->amount);
    struct words options = {0};
    words_add_copies(arena, &options, whole->options);
    words_add(arena, &options, arena_printf(arena, "--job-name=%s", whole->name));
    words_add_copies(
        arena, &options,
        text_split(arena,
                   arena_printf(arena, "--nodes=%zu --ntasks=%zu %s --no-requeue %s %s",
                                part->node_count, part->node_count,
                                share ? arena_printf(arena, "--cpus-per-task=%u", share->cpus)
                                      : "--exclusive",
                                whole->has_memory || share ? "" : "--mem=0",
                                part_has_output(part)
                                    ? ""
                                    : "--output=/dev/null --error=/dev/null --mail-type=NONE"),
                   " "));
    if (part->shares_native) {
        struct words hosts = {part->hosts.items, part->node_count};
        words_add(
            arena, &options,
            arena_printf(arena, "--nodelist=%s", hostlist_fold(arena, hosts, HOSTLIST_PORTABLE)));
    }
    /* --exclusive takes the GPUs too, but a step gets only those that its job has asked for. */
    if (part->gpus && !whole->has_gpus)
        words_add(arena, &options, arena_printf(arena, "--gres=gpu:%u", part->gpus));
    if (part->target.queue)
        words_add(arena, &options, arena_printf(arena, "--partition=%s", part->target.queue));
    if (part->account)
        words_add(arena, &options, arena_printf(arena, "--account=%s", part->account));
    if (whole->time_limit)
        words_add(
            arena, &options,
            arena_printf(arena, "--time=%" PRId64, (whole->time_limit + MINUTE - 1) / MINUTE));
    return options;
}

/* A line that a job will run must name the cluster. The configuration file that this host has for
 * it may be another cluster's there, where the job's id means another job. */
static char *line_for_job(struct cli *cli, const struct part *part, const char *words)
{
    const JobReport *report = part->target.report;
    struct command command = slurm_user_command(cli, report, words);
    if (part->run->command.count) {
        struct words settings = command.settings;
        command = (struct command){.argv = text_split(cli->arena, words, " ")};
        for (size_t i = 0; i < settings.count; i++)
            if (!text_starts(settings.items[i], "SLURM_CONF"))
                words_add(cli->arena, &command.settings, settings.items[i]);
        words_add(cli->arena, &command.argv,
                  arena_printf(cli->arena, "--clusters=%s",
                               report->gateway->cluster[0] ? report->gateway->cluster
                                                           : report->partition));
    }
    return command_as_line(cli->arena, command);
}

void slurm_describe_part(struct cli *cli, const struct part *part, struct run_job *job)
{
    struct arena *arena = cli->arena;
    const char *id = part->target.job;
    /* The step has all that the job has, and still lets the user start others. */
    job->start = arena_printf(
        arena,
        "exec srun --quiet --job-name=resv-agent --nodes=%zu --ntasks=%zu --ntasks-per-node=1 "
        "--whole "
        "--overlap --cpu-bind=none --gpu-bind=none --mpi=none --export=ALL --kill-on-bad-exit "
        "/bin/sh -c %s",
        part->node_count, part->node_count,
        text_shell_quote(arena, part_agent_line(arena, part, "$SLURMD_NODENAME")));
    job->has_ended = arena_printf(
        arena,
        "%s 2>&1 | grep -Eq '^(COMPLET|CANCELLED|FAILED|TIMEOUT|DEADLINE|PREEMPTED|NODE_FAIL|"
        "BOOT_FAIL|OUT_OF_MEMORY)|Invalid job id'",
        line_for_job(cli, part,
                     arena_printf(arena, "squeue --local -h -a -t all -o %%T -j %s", id)));
    job->cancel = line_for_job(cli, part, arena_printf(arena, "scancel %s", id));
}

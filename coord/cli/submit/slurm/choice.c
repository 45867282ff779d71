#include "cli/submit/slurm/choice.h"

struct routes choice_keep_slurm(struct cli *cli, struct routes routes, const char *more_options)
{
    struct routes kept = {routes.record, routes.slot, NULL, 0};
    struct text others = {.arena = cli->arena};
    for (const struct target *target = routes.targets; target < routes.targets + routes.count;
         target++) {
        const struct batch *batch = batch_of(target->report);
        if (!target->report || batch == &BATCH_SLURM) {
            ARENA_PUSH(cli->arena, kept.targets, kept.count, *target);
        } else if (batch && target->native[0]) {
            const char *remote;
            Shard piece = *target->shard;
            piece.native = target->native;
            batch_command(cli, target->report, batch->submit_program, &remote);
            text_addf(&others, "\nFor %s, run: %s%s", piece.partition,
                      batch->scheduler->direct_command(cli->arena, &piece, remote), more_options);
        }
    }
    if (!kept.count)
        cli_fail(cli, EXIT_REFUSED, "no_scheduler", "%s has no nodes on a Slurm cluster%s.%s",
                 routes.record->id, cli_has(cli, FLAG_PARTITIONS) ? " that you named" : "",
                 text_string(&others));
    return kept;
}

static bool is_natives_queue(const struct target *target)
{
    for (size_t i = 0; target->report && i < target->report->n_natives; i++) {
        const Native *native = target->report->natives[i];
        if (text_equal(native->name, target->native) && text_equal(native->queue, target->queue))
            return true;
    }
    return false;
}

struct choice choice_make(struct cli *cli, struct routes routes,
                          const struct sbatch_request *request)
{
    struct choice choice = {.dependency = slurm_follow_dependency(cli, &request->common, &routes)};
    for (size_t i = 0; i < routes.count; i++) {
        routes.targets[i].needs = request->common.needs;
        routes.targets[i].component_count = request->common.component_count;
    }
    const struct target *target = choice.target = route_rank(cli, routes).targets;
    if (!target->native[0])
        cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                 "the scheduler of %s has no reservation for %s yet; see 'resv show %s'",
                 target->shard->partition, routes.record->id, routes.record->id);
    choice.queue = target->queue && !is_natives_queue(target) ? target->queue : NULL;
    target_warn_if_short(cli, target);
    return choice;
}

/* Asking a cluster's Slurm, as the user. */
#include "base/invariant.h"
#include "cli/submit/slurm/slurm_job.h"

#define LISTING_MAX (64 << 20)

struct command slurm_user_command(struct cli *cli, const JobReport *report, const char *line)
{
    /* Users set these to filter what the commands show or act on. */
    static const char *const settings[] = {"SQUEUE_", "SACCT_", "SCANCEL_", "SCONTROL_",
                                           "SLURM_TIME_FORMAT=%s"};
    struct words words = text_split(cli->arena, line, " ");
    const char *remote;
    struct command command = batch_command(cli, report, words.items[0], &remote);
    command.output_limit = LISTING_MAX;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        words_add(cli->arena, &command.settings, settings[i]);
    if (remote)
        words_add(cli->arena, &command.argv, arena_printf(cli->arena, "--clusters=%s", remote));
    words_add_copies(cli->arena, &command.argv, (struct words){words.items + 1, words.count - 1});
    return command;
}

struct process_result slurm_ask(struct cli *cli, const JobReport *report, const char *line,
                                const char *last)
{
    struct command command = slurm_user_command(cli, report, line);
    if (last)
        words_add(cli->arena, &command.argv, last);
    struct process_result result = process_run(cli->arena, &command);
    if (text_starts(result.output, "CLUSTER: "))
        result.output += strcspn(result.output, "\n");
    return result;
}

/* "Self:    alpha:10.0.0.1:6817 ID:1 ...", then a line like it for each "Sibling:". */
struct words slurm_job_federation(struct cli *cli, const JobReport *report)
{
    struct process_result shown = slurm_ask(cli, report, "scontrol show federation", NULL);
    struct words lines = text_split(cli->arena, shown.output, "\n"), clusters = {0};
    for (size_t i = 0; i < lines.count; i++) {
        struct words parts = text_split(cli->arena, lines.items[i], ": ");
        if (parts.count > 1 &&
            (text_equal(parts.items[0], "Self") || text_equal(parts.items[0], "Sibling")))
            words_add(cli->arena, &clusters, parts.items[1]);
    }
    return clusters;
}

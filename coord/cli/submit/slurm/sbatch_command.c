/* The sbatch command that puts a job into a reservation. */
#include <errno.h>
#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

#include "base/quantity.h"
#include "cli/submit/child.h"
#include "cli/submit/slurm/slurm_job.h"

/* The entries of the user's file, and then the variables. Returns its descriptor. */
static int write_export_file(struct cli *cli, struct text theirs, struct words variables)
{
    struct text bytes = {.arena = cli->arena};
    for (size_t at = 0; at < theirs.length; at += strlen(theirs.bytes + at) + 1)
        if (theirs.bytes[at])
            text_append(&bytes, theirs.bytes + at, strlen(theirs.bytes + at) + 1);
    for (size_t i = 0; i < variables.count; i++)
        text_append(&bytes, variables.items[i], strlen(variables.items[i]) + 1);
    int file = child_share_bytes(bytes.bytes, bytes.length);
    if (file < 0)
        cli_fail(cli, EXIT_REFUSED, "sbatch_failed", "cannot pass on the job's variables: %s",
                 strerror(errno));
    return file;
}

/* Makes the order's variables reach the job, whatever else it takes of the environment. */
static void export_variables(struct cli *cli, const struct submission *submission,
                             struct words *ours)
{
    struct arena *arena = cli->arena;
    const char *exports = sbatch_value(request_of(submission)->all, "export");
    exports = exports ? exports : "ALL";
    const char *file = sbatch_value(request_of(submission)->all, "export-file");
    bool is_nil = strcasecmp(exports, "NIL") == 0, is_none = strcasecmp(exports, "NONE") == 0;
    struct words variables = {0};
    struct text names = {.arena = arena};
    text_add(&names, is_nil || is_none ? "" : exports);
    for (size_t i = 0; i < submission->variables.count; i++) {
        text_separate(&names, ",");
        text_append(&names, submission->variables.items[i],
                    strcspn(submission->variables.items[i], "="));
    }
    /* A list would also bring the user's login environment, which NIL does not. */
    for (char **variable = environ; is_nil && *variable; variable++)
        if (text_starts(*variable, "SLURM"))
            words_add(arena, &variables, *variable);
    if (is_nil) {
        words_add(arena, &variables, arena_printf(arena, "SLURM_EXPORT_ENV=%s", names.bytes));
        words_add(arena, &variables,
                  arena_printf(arena, "SLURM_JOB_NAME=%s", request_of(submission)->name));
    }
    words_add_copies(arena, &variables, submission->variables);
    if (strcasecmp(exports, "ALL") != 0)
        words_add(arena, ours, arena_printf(arena, "--export=%s", is_nil ? "ALL" : names.bytes));
    if (file || is_nil)
        words_add(
            arena, ours,
            arena_printf(arena, "--export-file=%d",
                         write_export_file(cli,
                                           is_nil || is_none ? (struct text){0}
                                                             : request_of(submission)->export_file,
                                           variables)));
}

static struct words own_options(struct cli *cli, const struct submission *submission,
                                const char *cluster)
{
    struct arena *arena = cli->arena;
    const struct sbatch_request *request = request_of(submission);
    const struct slurm_job *job = submission->state;
    struct words ours = {0};
    words_add(arena, &ours, "--parsable");
    words_add(arena, &ours, arena_printf(arena, "--reservation=%s", submission->target->native));
    if (cluster)
        words_add(arena, &ours, arena_printf(arena, "--clusters=%s", cluster));
    /* --hold would do, but Slurm does not check whether it could run a job that is held. */
    if (!request->common.makes_no_job)
        words_add(arena, &ours,
                  job->deadline || sbatch_value(request->all, "deadline") ? "--begin=now+60"
                                                                          : "--begin=now+365days");
    if (job->deadline) {
        words_add(arena, &ours, arena_printf(arena, "--deadline=uts%" PRId64, job->deadline));
        words_add(arena, &ours, "--time-min=1");
    }
    if (submission->default_limit && !request->has_time_limit)
        words_add(arena, &ours,
                  arena_printf(arena, "--time=%" PRId64,
                               (submission->default_limit + MINUTE - 1) / MINUTE));
    if (submission->dependency)
        words_add(arena, &ours, arena_printf(arena, "--dependency=%s", submission->dependency));
    if (submission->nodes)
        words_add(arena, &ours, arena_printf(arena, "--nodes=%u", submission->nodes));
    if (submission->target->queue && !text_or_empty(sbatch_value(request->all, "partition"))[0])
        words_add(arena, &ours, arena_printf(arena, "--partition=%s", submission->target->queue));
    if (cli_has(cli, FLAG_EACH))
        export_variables(cli, submission, &ours);
    return ours;
}

/* resv's options come first, so that no misreading of the user's can make them the script's
 * arguments. The user's options that would override them are left out. So is --quiet, which would
 * hide the job's id. */
void sbatch_compose(struct cli *cli, const struct submission *submission, const char *cluster,
                    struct command *command)
{
    struct arena *arena = cli->arena;
    struct sbatch_options typed = request_of(submission)->typed;
    struct words ours = own_options(cli, submission, cluster);
    struct sbatch_options replaced = sbatch_parse_arguments(arena, ours);
    words_add_copies(arena, &command->settings, submission->variables);
    for (size_t component = 0, at = 0; component < typed.component_count; component++) {
        if (component)
            words_add(arena, &command->argv, ":");
        words_add_copies(arena, &command->argv, ours);
        for (; at < typed.count && typed.items[at].component == component; at++)
            if (!sbatch_value(replaced, typed.items[at].name) &&
                !text_equal(typed.items[at].name, "quiet"))
                words_add_copies(arena, &command->argv, typed.items[at].words);
    }
    for (size_t i = typed.word_count; i < cli->passed_on.count; i++)
        words_add(arena, &command->argv, cli->passed_on.items[i]);
}

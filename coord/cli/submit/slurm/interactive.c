/* srun and salloc. This process becomes Slurm's command, which so has the terminal and the signals,
 * and gives the exit status. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/submit/slurm/choice.h"
#include "cli/verbs/routing.h"

/* A part of the command line between colons. */
struct component {
    struct sbatch_options options;
    struct words command;
};

struct command_line {
    struct component *components;
    size_t count;
    struct sbatch_options options; /* of all components */
};

static void add_component(struct cli *cli, const JobReport *report, struct words words,
                          struct command_line *line)
{
    struct sbatch_options options = sbatch_settle_options(cli, report, cli->verb->name, &words);
    for (size_t i = 0; i < options.count; i++) {
        options.items[i].component = line->count;
        ARENA_PUSH(cli->arena, line->options.items, line->options.count, options.items[i]);
    }
    struct component component = {options, {0}};
    for (size_t i = options.word_count; i < words.count; i++)
        words_add(cli->arena, &component.command, words.items[i]);
    ARENA_PUSH(cli->arena, line->components, line->count, component);
    line->options.component_count = line->count;
}

/* Each of srun's components may have a command. salloc has one, which may have colons of its own.
 */
static struct command_line read_line(struct cli *cli, const JobReport *report)
{
    struct command_line line = {0};
    bool is_srun = cli->verb->run == verb_srun;
    char **words = cli->passed_on.items;
    size_t count = cli->passed_on.count;
    for (size_t first = 0, at = 0; at <= count; at++) {
        if (at < count && !text_equal(words[at], ":"))
            continue;
        add_component(cli, report, (struct words){count ? words + first : NULL, at - first}, &line);
        first = at + 1;
        struct words *command = &line.components[line.count - 1].command;
        if (is_srun || !command->count)
            continue;
        words_add_copies(cli->arena, command, (struct words){words + at, count - at});
        break;
    }
    return line;
}

/* resv's options come first, so that no misreading of the user's can make them the command's. */
static void compose(struct arena *arena, struct command_line line,
                    const struct sbatch_request *request, struct choice choice, const char *cluster,
                    struct words *argv)
{
    for (size_t i = 0; i < line.count; i++) {
        struct sbatch_options options = line.components[i].options;
        if (i)
            words_add(arena, argv, ":");
        words_add(arena, argv, arena_printf(arena, "--reservation=%s", choice.target->native));
        if (cluster)
            words_add(arena, argv, arena_printf(arena, "--clusters=%s", cluster));
        if (choice.queue && !request->common.needs[i].queues)
            words_add(arena, argv, arena_printf(arena, "--partition=%s", choice.queue));
        for (size_t k = 0; k < options.count; k++) {
            if (choice.dependency && text_equal(options.items[k].name, "dependency"))
                words_add(arena, argv, arena_printf(arena, "--dependency=%s", choice.dependency));
            else
                words_add_copies(arena, argv, options.items[k].words);
        }
        words_add_copies(arena, argv, line.components[i].command);
    }
}

static _Noreturn void become(struct cli *cli, struct command command)
{
    for (size_t i = 0; i < command.settings.count; i++) {
        char *setting = command.settings.items[i];
        if (!strchr(setting, '='))
            unsetenv(setting);
        else if (!text_starts(setting, REAL_COMMAND_VARIABLE)) /* The job would inherit that. */
            putenv(setting);
    }
    unsetenv("SALLOC_CLUSTERS");
    words_add(cli->arena, &command.argv, NULL);
    execvp(command.argv.items[0], command.argv.items);
    cli_fail(cli, EXIT_REFUSED, "sbatch_failed", "cannot run %s: %s", command.argv.items[0],
             strerror(errno));
}

static const JobReport *need_report(struct cli *cli, const struct target *target)
{
    if (!target->report || target->report->error[0])
        cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                 "no job was submitted, because of %s: %s", target->shard->partition,
                 target->report ? target->report->error : "it does not answer");
    return target->report;
}

/* Any of them serves to find Slurm's commands. */
static const JobReport *find_report(struct cli *cli, struct routes routes)
{
    for (size_t i = 0; i < routes.count; i++)
        if (routes.targets[i].report)
            return routes.targets[i].report;
    return need_report(cli, routes.targets);
}

/* The program's variables begin with `prefix`. */
static _Noreturn void run(struct cli *cli, const char *prefix)
{
    const char *program = cli->verb->name, *cluster;

    struct routes routes = choice_keep_slurm(cli, route_find(cli), " -I");
    struct command_line line = read_line(cli, find_report(cli, routes));
    struct sbatch_request *request =
        sbatch_request_from(cli->arena, (struct sbatch_options){0},
                            sbatch_parse_environment(cli->arena, prefix), line.options);
    if (request->common.forbidden)
        cli_bad_input(cli,
                      "leave out %s's %s: resv chooses the cluster and the reservation. To choose "
                      "the cluster, give -M before '--'",
                      program, request->common.forbidden);
    struct choice choice = choice_make(cli, routes, request);
    const JobReport *report = need_report(cli, choice.target);
    struct command command = batch_command(cli, report, program, &cluster);
    /* A federation offers a job to all its clusters, unless the job names one. */
    struct words federation = cluster ? (struct words){0} : slurm_job_federation(cli, report);
    compose(cli->arena, line, request, choice, federation.count ? federation.items[0] : cluster,
            &command.argv);
    if (cluster && text_equal(program, "salloc"))
        cli_warn(cli, "the job goes to the cluster %s, so give squeue and scancel -M %s", cluster,
                 cluster);
    become(cli, command);
}

void verb_srun(struct cli *cli)
{
    if (getenv("SLURM_JOB_ID"))
        cli_bad_input(cli,
                      "this shell is in job %.20s, where srun would only start a step of that job. "
                      "Use plain srun for a step, or 'resv salloc' for a new job",
                      getenv("SLURM_JOB_ID"));
    if (!cli->passed_on.count)
        cli_bad_input(cli, "there is no command to run; give one after '--'");
    run(cli, "SLURM");
}

void verb_salloc(struct cli *cli)
{
    run(cli, "SALLOC");
}

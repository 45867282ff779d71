#include "cli/submit/batch.h"

#include <unistd.h>

#include "base/invariant.h"
#include "sched/pbs/conf.h"

#define OUTPUT_MAX (1 << 20)
#define LISTING_MAX (64 << 20)

const struct batch *batch_of(const JobReport *report)
{
    return text_equal(report->gateway->type, BATCH_SLURM.type) ? &BATCH_SLURM
           : text_equal(report->gateway->type, BATCH_PBS.type) ? &BATCH_PBS
                                                               : NULL;
}

struct command batch_command(struct cli *cli, const JobReport *report, const char *program,
                             const char **remote)
{
    static const char *const settings[] = {"SLURM_CLUSTERS", "SBATCH_CLUSTERS", "PBS_DEFAULT",
                                           CONFIG_PAST_LINKS "=1"};
    const struct config *config = cli_config(cli);
    const Gateway *gateway = report->gateway;
    struct command command = {.output_limit = OUTPUT_MAX};
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    const char *conf = text_equal(gateway->host, host) ? gateway->conf : NULL;
    const char *bin = conf ? gateway->bin : "";
    for (size_t i = 0; i < config->gateway_count; i++)
        if (text_equal(config->gateways[i].partition, report->partition))
            conf = config->gateways[i].conf;
    if (conf && batch_of(report) == &BATCH_PBS) {
        bin = pbs_conf_bin(cli->arena, conf, bin);
        for (const char *const *name = PBS_CONF_OVERRIDES; *name; name++)
            words_add(cli->arena, &command.settings, *name);
    }
    words_add(cli->arena, &command.argv,
              bin[0] ? arena_printf(cli->arena, "%s/%s", bin, program)
              : text_equal(config->scheduler.type, gateway->type)
                  ? config_program(cli->arena, &config->scheduler, program)
                  : program);
    /* A job inherits the environment of the command that submits it. */
    for (size_t i = 0;
         i < COUNT_OF(settings) - (size_t)text_equal(program, batch_of(report)->submit); i++)
        words_add(cli->arena, &command.settings, settings[i]);
    *remote = conf ? NULL : gateway->cluster[0] ? gateway->cluster : report->partition;
    if (conf && conf[0])
        words_add(cli->arena, &command.settings,
                  arena_printf(cli->arena, "%s=%s", batch_of(report)->conf_variable, conf));
    return command;
}

struct ending batch_ask_slurm(struct cli *cli, const JobReport *report, const char *line,
                              const char *last)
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
    if (last)
        words_add(cli->arena, &command.argv, last);
    struct ending ending = process_run(cli->arena, &command);
    if (remote && text_starts(ending.output, "CLUSTER: "))
        ending.output += strcspn(ending.output, "\n");
    return ending;
}

struct words *batch_directives(struct arena *arena, const char *script, const char *prefix,
                               size_t *count)
{
    struct words lines = text_split(arena, text_or_empty(script), "\n"), *directives = NULL;
    *count = 0;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(arena, lines.items[i]);
        if (line[0] && line[0] != '#')
            break;
        if (text_starts(line, prefix))
            ARENA_PUSH(arena, directives, *count,
                       text_split(arena, line + strlen(prefix), " \t\"'"));
    }
    return directives;
}

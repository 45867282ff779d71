#include "cli/submit/batch.h"

#include <stdio.h>
#include <unistd.h>

#define OUTPUT_MAX (1 << 20)

#define ADDRESS_OF(name, type, unused) &BATCH_##name,
const struct batch *const BATCHES[BATCH_COUNT] = {BATCH_SCHEDULERS(ADDRESS_OF, NULL)};

const struct batch *batch_of(const JobReport *report)
{
    const struct scheduler *scheduler = report ? scheduler_of_type(report->gateway->type) : NULL;
    for (size_t i = 0; i < BATCH_COUNT; i++)
        if (BATCHES[i]->scheduler == scheduler)
            return BATCHES[i];
    return NULL;
}

size_t batch_index(const struct batch *batch)
{
    size_t i = BATCH_COUNT - 1;
    while (i > 0 && BATCHES[i] != batch)
        i--;
    return i;
}

static void add_settings(struct arena *arena, struct command *command, const char *const *settings)
{
    while (settings && *settings)
        words_add(arena, &command->settings, *settings++);
}

struct command batch_command(struct cli *cli, const JobReport *report, const char *program,
                             const char **remote)
{
    const struct config *config = cli_config(cli);
    const struct batch *batch = batch_of(report);
    const struct scheduler *scheduler = batch->scheduler;
    const Gateway *gateway = report->gateway;
    struct command command = {.output_limit = OUTPUT_MAX};
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    const char *conf = text_equal(gateway->host, host) ? gateway->conf : NULL;
    const char *bin = conf ? gateway->bin : "";
    /* Naming a Slurm cluster needs slurmdbd, which a login node can do without for its own. */
    if (config->is_home_certain && text_equal(config->core.partition, report->partition))
        conf = config->scheduler.conf;
    for (size_t i = 0; i < config->gateway_count; i++)
        if (text_equal(config->gateways[i].partition, report->partition))
            conf = config->gateways[i].conf;
    if (conf && scheduler->find_bin)
        bin = scheduler->find_bin(cli->arena, conf, bin);
    words_add(cli->arena, &command.argv,
              bin[0] ? arena_printf(cli->arena, "%s/%s", bin, program)
              : scheduler_of_type(config->scheduler.type) == scheduler
                  ? scheduler_program(cli->arena, &config->scheduler, program)
                  : program);
    add_settings(cli->arena, &command, conf ? scheduler->conf_overrides : NULL);
    add_settings(cli->arena, &command, batch->server_variables);
    /* A job would inherit this from the command that submits it. */
    if (!text_equal(program, batch->submit_program))
        words_add(cli->arena, &command.settings, REAL_COMMAND_VARIABLE "=1");
    if (conf && conf[0])
        words_add(cli->arena, &command.settings,
                  arena_printf(cli->arena, "%s=%s", scheduler->conf_variable, conf));
    *remote = conf ? NULL : gateway->cluster[0] ? gateway->cluster : report->partition;
    return command;
}

void batch_prepare_job_booking(struct cli *cli, Create *create)
{
    for (size_t i = 0; i < BATCH_COUNT; i++)
        if (BATCHES[i]->prepare_job_booking)
            BATCHES[i]->prepare_job_booking(cli, create);
}

void submission_set_result(struct cli *cli, struct submission *submission,
                           struct process_result result)
{
    struct words lines = text_split(cli->arena, result.errors, "\n");
    for (size_t i = 0; result.succeeded && i < lines.count; i++)
        if (!cli->is_quiet || strstr(lines.items[i], "error: "))
            fprintf(stderr, "%s\n", text_escape(cli->arena, lines.items[i], "\t"));
    if (!result.succeeded && lines.count)
        result.summary = text_trim(cli->arena, result.errors);
    submission->result = result;
}

void submission_announce(struct cli *cli, const struct submission *submission)
{
    const struct target *target = submission->target;
    cli_print(cli, "Submitted batch job %s to %s, in %s\n", target->job, target->shard->partition,
              target->native);
}

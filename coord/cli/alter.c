/* alter, move, delete, approve and reject. */
#include "cli/alter.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/invariant.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/print_record.h"
#include "cli/verbs.h"
#include "process/accounts.h"

/* A script gets what it asked for. Only a person who has not said --jobs is asked. */
static bool can_ask(const struct cli *cli)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO) && !cli->json && !cli->link &&
           !cli_has(cli, FLAG_JOBS) && !cli_has(cli, FLAG_DRY_RUN);
}

/* Fails the run unless the answer is yes. */
static void confirm_harm(struct cli *cli, const char *id, const Reply *refusal)
{
    struct text list = {.arena = cli->arena};
    PB_EACH (Job, job, refusal, jobs) {
        /* This job would lose its reservation. The daemon refuses that, and names the flags. */
        if (!job->effect[0])
            return;
        text_addf(&list, "\n  %s@%s  %s  %s", job->id, job->partition, job->user, job->effect);
    }
    cli_warn(cli, "this change of %s harms %zu job%s:%s", id, refusal->n_jobs,
             text_plural(refusal->n_jobs), text_string(&list));
    fputs("Go ahead? [y/N] ", stderr);
    char line[64];
    const char *answer = fgets(line, sizeof line, stdin) ? text_trim(cli->arena, line) : "";
    if (strcasecmp(answer, "y") != 0 && strcasecmp(answer, "yes") != 0)
        cli_fail(cli, EXIT_REFUSED, "has_jobs", "nothing was changed");
}

struct request_outcome alter_send(struct cli *cli, const char *id, Patch *patch)
{
    bool asks = can_ask(cli), is_dry_run = cli_has(cli, FLAG_DRY_RUN);
    patch->job_policy = input_job_policy(cli);
    patch->refuses_harm = asks || input_refuses_harm(cli);
    const Reply *reply = client_patch(cli_client(cli), cli->arena, id, patch, is_dry_run);
    if (asks && text_equal(reply->failure->code, "too_old"))
        cli_warn(cli, "the peer that manages %s is too old to say what this does to jobs", id);
    else if (asks && text_equal(reply->failure->code, "has_jobs") && reply->n_jobs)
        confirm_harm(cli, id, reply);
    else
        return (struct request_outcome){OUTCOME_CHANGED, reply, patch->job_policy};
    patch->refuses_harm = false;
    reply = client_patch(cli_client(cli), cli->arena, id, patch, is_dry_run);
    return (struct request_outcome){OUTCOME_CHANGED, reply, patch->job_policy};
}

struct request_outcome alter_delete(struct cli *cli, const char *id, JobPolicy job_policy)
{
    const Reply *reply =
        client_delete(cli_client(cli), cli->arena, id, job_policy, "", cli_has(cli, FLAG_DRY_RUN));
    return (struct request_outcome){OUTCOME_CHANGED, reply, job_policy};
}

/* Times are read in the zone of the series, so for them the reservation is looked up first. */
static Patch *read_patch(struct cli *cli, const char **id)
{
    bool has_times = cli_has(cli, FLAG_START) || cli_has(cli, FLAG_END) ||
                     cli_has(cli, FLAG_BEFORE) || cli_has(cli, FLAG_OCCURRENCE);
    *id = cli->arguments.items[0];
    const Record *record = has_times && !cli_has(cli, FLAG_TZ) ? ask_record(cli, *id) : NULL;
    *id = record ? record->id : *id;
    return input_patch(cli, input_zone(cli, record ? record->spec->series : NULL), false);
}

static bool says_what_to_change(const struct cli *cli)
{
    bool changes = false;
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        changes |= cli_has(cli, flag) && flag != FLAG_CONFIG && flag != FLAG_JSON &&
                   flag != FLAG_VERBOSE && flag != FLAG_DRY_RUN && flag != FLAG_JOBS &&
                   flag != FLAG_KEY && flag != FLAG_OCCURRENCE && flag != FLAG_ALLOW_ABSENT;
    return changes;
}

static void warn_of_group_members(struct cli *cli, const ListChange *users, const Record *result)
{
    PB_EACH (char, removed, users, remove) {
        struct words groups = accounts_groups_of(cli->arena, removed);
        PB_EACH (char, listed, result->spec->access, users)
            if (listed[0] == '@' && words_have(groups.items, groups.count, listed + 1))
                cli_warn(cli, "%s still has access through %s; give the whole list with --users",
                         removed, listed);
    }
}

void verb_alter(struct cli *cli)
{
    static const enum flag of_whole_series[] = {
        FLAG_NAME,      FLAG_REASON,       FLAG_USERS,    FLAG_ACCOUNTS,
        FLAG_MAIL,      FLAG_REMIND,       FLAG_REPEAT,   FLAG_RELEASE_IDLE,
        FLAG_ADD_USERS, FLAG_REMOVE_USERS, FLAG_MANAGERS, FLAG_DENY_USERS,
        FLAG_MAGNETIC,  FLAG_NO_MAGNETIC,  FLAG_FLEX,     FLAG_NO_FLEX};
    const char *id;
    if (!says_what_to_change(cli))
        cli_bad_input(
            cli, "say what to change, as in --extend 2h or --nodes 32; see 'resv alter --help'");
    for (size_t i = 0; i < COUNT_OF(of_whole_series); i++)
        cli_exclude(cli, FLAG_OCCURRENCE, of_whole_series[i]);
    Patch *patch = read_patch(cli, &id);
    patch->resumes = cli_has(cli, FLAG_RESUME);
    patch->rolling = input_count(cli, FLAG_ROLLING, 0);
    patch->max_failed = input_count(cli, FLAG_MAX_FAILED, 0);
    input_warn_of_unknown_users(cli, FLAG_MANAGERS);
    struct request_outcome outcome = alter_send(cli, id, patch);
    warn_of_group_members(cli, patch->spec->users, ask_record_in(cli, outcome.reply));
    print_outcome(cli, outcome);
}

void verb_move(struct cli *cli)
{
    const char *id;
    Patch *patch = read_patch(cli, &id);
    patch->move_to = text_or_empty(cli_value(cli, FLAG_TO));
    if (!patch->move_to[0])
        cli_bad_input(cli, "say where: add --to PARTITION");
    print_outcome(cli, alter_send(cli, id, patch));
}

void verb_delete(struct cli *cli)
{
    const char *id = cli->arguments.items[0];
    if (cli_has(cli, FLAG_OCCURRENCE)) {
        Patch *patch = read_patch(cli, &id);
        patch->skip = true;
        print_outcome(cli, alter_send(cli, id, patch));
        return;
    }
    struct request_outcome outcome = alter_delete(cli, id, input_job_policy(cli));
    if (cli_has(cli, FLAG_DRY_RUN) || outcome.reply->n_jobs || outcome.reply->hidden_jobs) {
        print_outcome(cli, outcome);
        return;
    }
    const Record *record = ask_record_in(cli, outcome.reply);
    print_outcome_briefly(cli, outcome, arena_printf(cli->arena, "%s is deleted\n", record->id));
    print_update_remains(cli, record);
}

void verb_approve(struct cli *cli)
{
    const char *id;
    Patch *patch = read_patch(cli, &id);
    patch->answer = ANSWER__APPROVE;
    print_outcome(cli, alter_send(cli, id, patch));
}

void verb_reject(struct cli *cli)
{
    Patch *patch = PB_NEW(cli->arena, patch);
    patch->answer = ANSWER__REJECT;
    patch->remark = text_or_empty(cli_value(cli, FLAG_REASON));
    patch->retry_key = text_or_empty(cli_value(cli, FLAG_KEY));
    if (!patch->remark[0])
        cli_bad_input(cli, "say why, for the user who asked: add --reason TEXT");
    print_outcome(cli, alter_send(cli, cli->arguments.items[0], patch));
}

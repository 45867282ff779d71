#include "cli/input.h"

#include "base/files.h"
#include "base/hash.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "client/fields.h"
#include "client/selection.h"
#include "process/accounts.h"
#include "series/series.h"
#include <grp.h>

static _Noreturn void refuse(struct cli *cli, enum flag flag, const struct error *error)
{
    cli_bad_input(cli, "--%s: %s", flag_name(flag), error->text);
}

struct zone input_zone(struct cli *cli, const Series *series)
{
    const char *name = cli_has(cli, FLAG_TZ)       ? cli_value(cli, FLAG_TZ)
                       : series && series->zone[0] ? series->zone
                                                   : NULL;
    struct zone zone = moment_local_zone();
    struct error error;
    if (name && !series_find_zone(name, &zone, &error))
        refuse(cli, FLAG_TZ, &error);
    return zone;
}

int64_t input_time(struct cli *cli, enum flag flag, struct zone zone)
{
    struct error error;
    int64_t moment = 0;
    if (!cli_has(cli, flag))
        return 0;
    if (!moment_parse(cli_value(cli, flag), cli->now, zone, &moment, &error))
        refuse(cli, flag, &error);
    return MAX(moment, 1);
}

int64_t input_length(struct cli *cli, enum flag flag)
{
    struct error error;
    int64_t seconds = 0;
    if (!cli_has(cli, flag))
        return 0;
    if (!duration_parse(cli_value(cli, flag), &seconds, &error))
        refuse(cli, flag, &error);
    if (!seconds && (flag == FLAG_DURATION || flag == FLAG_EXTEND || flag == FLAG_FLOATING))
        cli_bad_input(cli, "--%s must be more than zero", flag_name(flag));
    return seconds;
}

uint32_t input_count(struct cli *cli, enum flag flag, uint32_t fallback)
{
    const char *value = cli_value(cli, flag);
    uint64_t number = fallback;
    if (value && (!text_to_number(text_trim(cli->arena, value), HOSTS_MAX, &number) || !number))
        cli_bad_input(cli, "bad --%s '%.60s': write a whole number from 1 to %d", flag_name(flag),
                      value, HOSTS_MAX);
    return (uint32_t)number;
}

struct words input_names(struct cli *cli, enum flag flag)
{
    return field_split_names(cli->arena, cli->flags[flag]);
}

static _Noreturn void refuse_partition(struct cli *cli, const char *name)
{
    const Reply *reply = client_nodes(cli_client(cli), cli->arena);
    struct words having = {0};
    PB_EACH (PartitionNodes, nodes, reply, partitions)
        PB_EACH (NodeUse, use, nodes, uses)
            if (words_have(use->group->queues, use->group->n_queues, name))
                words_add(cli->arena, &having, nodes->partition);
    words_sort(&having);
    if (having.count)
        cli_fail(cli, EXIT_REFUSED, "unknown_partition",
                 "'%.60s' is a queue, which Slurm calls a partition: use --queue with create, "
                 "alter and free. --partitions names whole clusters, and that queue is in %s",
                 name, text_join(cli->arena, having.items, having.count, ", "));
    cli_fail(cli, EXIT_REFUSED, "unknown_partition",
             "there is no partition '%.60s'; see 'resv status'", name);
}

struct words input_partitions(struct cli *cli)
{
    struct words only = input_names(cli, FLAG_PARTITIONS), known = {0};
    const Reply *reply =
        only.count ? ask_check(cli, client_status(cli_client(cli), cli->arena)) : NULL;
    for (size_t i = 0; reply && i < reply->n_peers; i++)
        words_add(cli->arena, &known, reply->peers[i]->name);
    for (size_t i = 0; i < only.count; i++)
        if (!words_have(known.items, known.count, only.items[i]))
            refuse_partition(cli, only.items[i]);
    return only;
}

const char *input_state(struct cli *cli, bool is_required)
{
    const char *wanted = cli_value(cli, FLAG_STATE);
    struct error error;
    if ((wanted || is_required) && !filter_check_state(cli->arena, text_or_empty(wanted), &error))
        cli_bad_input(cli, "--state %s", error.text);
    return wanted;
}

JobPolicy input_job_policy(struct cli *cli)
{
    const char *word = cli_value(cli, FLAG_JOBS);
    if (!word || input_refuses_harm(cli))
        return JOB_POLICY__REFUSE;
    if (!text_equal(word, "cancel") && !text_equal(word, "detach"))
        cli_bad_input(cli, "bad --jobs '%.60s': write cancel, detach or refuse", word);
    return word[0] == 'c' ? JOB_POLICY__CANCEL : JOB_POLICY__DETACH;
}

bool input_refuses_harm(struct cli *cli)
{
    return text_equal(text_or_empty(cli_value(cli, FLAG_JOBS)), "refuse");
}

OccurrenceChoice *input_occurrence(struct cli *cli, struct zone zone)
{
    return field_choose_occurrence(cli->arena, cli_value(cli, FLAG_OCCURRENCE),
                                   input_time(cli, FLAG_OCCURRENCE, zone), zone);
}

/* Unlike the field of that name, the flag can name a file. */
static NeedChange *read_hosts(struct cli *cli, enum flag flag, NeedChange *change)
{
    struct selection selection = {0};
    struct error error;
    for (size_t i = 0; i < cli->flags[flag].count; i++) {
        const char *value = cli->flags[flag].items[i];
        const char *file = text_equal(value, "@-") ? "/dev/stdin"
                           : value[0] == '@'       ? value + 1
                                                   : NULL;
        const char *text =
            file ? files_read_text(cli->arena, file, CONFIG_BYTES_MAX, &error) : value;
        if (!text || !(file ? selection_add_file(cli->arena, &selection, file, text, &error)
                            : selection_add_hosts(cli->arena, &selection, text, &error)))
            refuse(cli, flag, &error);
    }
    if (!selection.total)
        cli_bad_input(cli, "--%s names no host", flag_name(flag));
    selection_to_change(cli->arena, &selection, change);
    return change;
}

static void read_jobs(struct cli *cli, NeedChange *change)
{
    struct words jobs = input_names(cli, FLAG_JOB);
    struct error error;
    if (!selection_parse_jobs(cli->arena, jobs, cli_config(cli)->core.partition, change, &error))
        refuse(cli, FLAG_JOB, &error);
}

static void read_fields(struct cli *cli, bool is_new, Patch *patch)
{
    struct error error;
    cli_exclude(cli, FLAG_NODES, FLAG_HOSTS);
    cli_exclude(cli, FLAG_NODES, FLAG_JOB);
    cli_exclude(cli, FLAG_HOSTS, FLAG_JOB);
    cli_exclude(cli, FLAG_USERS, FLAG_DENY_USERS);
    cli_exclude(cli, FLAG_MAGNETIC, FLAG_NO_MAGNETIC);
    cli_exclude(cli, FLAG_FLEX, FLAG_NO_FLEX);
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        if (flag != FLAG_HOSTS &&
            !field_read(cli->arena, flag_name(flag), cli->flags[flag], is_new, patch, &error))
            refuse(cli, flag, &error);
    if (cli_has(cli, FLAG_HOSTS))
        read_hosts(cli, FLAG_HOSTS, patch->need);
    if (cli_has(cli, FLAG_JOB))
        read_jobs(cli, patch->need);
    if (cli_has(cli, FLAG_RELEASE)) {
        const NeedChange *hosts = read_hosts(cli, FLAG_RELEASE, PB_NEW(cli->arena, need_change));
        patch->release = hosts->shares;
        patch->n_release = hosts->n_shares;
    }
}

static void read_times(struct cli *cli, struct zone zone, Patch *patch)
{
    /* A rolling update has an end, and each of its nodes a duration. */
    if (!cli_has(cli, FLAG_WHEN_IDLE))
        cli_exclude(cli, FLAG_END, FLAG_DURATION);
    cli_exclude(cli, FLAG_END, FLAG_EXTEND);
    cli_exclude(cli, FLAG_DURATION, FLAG_EXTEND);
    cli_exclude(cli, FLAG_END, FLAG_EARLIEST);
    size_t first_digits =
        strspn(text_trim(cli->arena, text_or_empty(cli_value(cli, FLAG_START))), "0123456789");
    patch->start = input_time(cli, FLAG_START, zone);
    patch->start_is_time_of_day = first_digits == 1 || first_digits == 2;
    patch->end = input_time(cli, FLAG_END, zone);
    patch->duration = input_length(cli, FLAG_DURATION);
    patch->extend = input_length(cli, FLAG_EXTEND);
    patch->earliest = cli_has(cli, FLAG_EARLIEST);
    patch->before = input_time(cli, FLAG_BEFORE, zone);
    patch->until_released = cli_has(cli, FLAG_UNTIL_RELEASED);
    if (cli_has(cli, FLAG_OCCURRENCE))
        patch->occurrence = input_occurrence(cli, zone);
    else if (cli_has(cli, FLAG_TZ))
        patch_set_text(patch->spec->zone, cli_value(cli, FLAG_TZ));
}

/* Of the flags as typed, so that "--start now" is the same request a minute later. The daemon
 * stores it with a retry key, so it must stay the same from one release to the next. */
static uint64_t fingerprint(const struct cli *cli)
{
    uint64_t hash = hash_text(0, cli->verb->name);
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        if (flag == FLAG_CONFIG || flag == FLAG_JSON || flag == FLAG_VERBOSE ||
            flag == FLAG_DRY_RUN)
            continue;
        for (size_t i = 0; i < cli->flags[flag].count; i++)
            hash += hash_text(hash_text(0, flag_name(flag)), cli->flags[flag].items[i]);
    }
    return hash ? hash : 1;
}

Patch *input_patch(struct cli *cli, struct zone zone, bool is_new)
{
    Patch *patch = PB_NEW(cli->arena, patch);
    read_fields(cli, is_new, patch);
    read_times(cli, zone, patch);
    patch->allow_absent = cli_has(cli, FLAG_ALLOW_ABSENT);
    patch->retry_key = text_or_empty(cli_value(cli, FLAG_KEY));
    if (cli_has(cli, FLAG_KEY) && !patch->retry_key[0])
        cli_bad_input(cli, "--key is empty, so the command would not be safe to repeat");
    patch->fingerprint = fingerprint(cli);
    return patch;
}

void input_warn_of_unknown_users(struct cli *cli, enum flag flag)
{
    struct words names = text_split(cli->arena, text_or_empty(cli_value(cli, flag)), ", ");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (name[0] == '@' ? !getgrnam(name + 1) : !accounts_has_user(cli->arena, name))
            cli_warn(cli, "this host has no %s '%.60s'; check the spelling",
                     name[0] == '@' ? "group" : "user", name);
    }
}

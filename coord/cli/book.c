#include "cli/book.h"

#include "base/hash.h"
#include "base/quantity.h"
#include "cli/adopt.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "plan/spec.h"

/* Of the flags as typed, so that "--start now" is the same request a minute later. */
static uint64_t fingerprint(const struct cli *cli)
{
    uint64_t hash = hash_text(0, cli->verb->name);
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        for (size_t i = 0; flag != FLAG_CONFIG && flag != FLAG_JSON && i < cli->flags[flag].count;
             i++)
            hash += hash_text(hash_text(0, flag_name(flag)), cli->flags[flag].items[i]);
    return hash;
}

static void add_slot(struct cli *cli, Create *create, int64_t start, int64_t length)
{
    Slot *slot = PB_NEW(cli->arena, slot);
    slot->start = start;
    slot->end = start + length;
    PB_ADD(cli->arena, create, slots, slot);
}

static void take_windows(struct cli *cli, Create *create)
{
    Series *series = create->spec->series;
    struct zone zone = input_zone(cli, series);
    cli_exclude(cli, FLAG_END, FLAG_DURATION);
    cli_exclude(cli, FLAG_END, FLAG_ROLLING);
    create->until_job_ends =
        cli_has(cli, FLAG_JOB) && !cli_has(cli, FLAG_END) && !cli_has(cli, FLAG_DURATION);
    if (!cli_has(cli, FLAG_END) && !cli_has(cli, FLAG_DURATION) && !create->until_job_ends)
        cli_bad_input(cli, "say how long: add --duration, as in --duration 4h, or --end");
    int64_t start = input_start(cli, zone);
    int64_t length = cli_has(cli, FLAG_END)   ? input_time(cli, FLAG_END, zone) - start
                     : create->until_job_ends ? MINUTE
                                              : input_length(cli, FLAG_DURATION);
    create->earliest = cli_has(cli, FLAG_EARLIEST);
    create->before = input_before(cli, zone);
    if (!series->rule[0] || length <= 0) {
        add_slot(cli, create, start, length);
        return;
    }
    series->first_start = start;
    series->duration = length;
    const Expansion *expansion = input_expand(cli, series);
    for (size_t i = 0; i < expansion->n_starts; i++)
        add_slot(cli, create, expansion->starts[i], length);
}

void book_as(struct cli *cli, Spec *spec)
{
    Create *create = PB_NEW(cli->arena, create);
    struct error error;
    create->spec = spec;
    take_windows(cli, create);
    create->retry_key = input_retry_key(cli);
    create->fingerprint = fingerprint(cli);
    if (!spec_check(cli->arena, spec, &error) ||
        !spec_check_slots(cli->arena, spec, create->slots, create->n_slots, &error))
        cli_bad_input(cli, "%s", error.text);
    Request *request = client_request(cli->arena, REQUEST__BODY_CREATE, "");
    request->create = create;
    request->dry_run = cli_has(cli, FLAG_DRY_RUN);
    if (spec->kind == KIND__JOB)
        adopt_jobs_of_pbs(cli, request);
    print_outcome(cli, ask(cli, request), NULL);
}

static void begin_ordinary(struct cli *cli, Spec *spec)
{
    if (!cli_has(cli, FLAG_NODES) && !cli_has(cli, FLAG_HOSTS) && !cli_has(cli, FLAG_JOB))
        cli_bad_input(cli, "say which nodes: add --nodes N, --hosts LIST or --job JOB@PARTITION");
    cli_exclude(cli, FLAG_JOB, FLAG_REPEAT);
    cli_exclude(cli, FLAG_JOB, FLAG_EARLIEST);
    cli_exclude(cli, FLAG_REPEAT, FLAG_EARLIEST);
    spec->kind = cli_has(cli, FLAG_JOB)      ? KIND__JOB
                 : cli_has(cli, FLAG_REPEAT) ? KIND__STANDING
                                             : KIND__ADVANCE;
}

static void begin_maintenance(struct cli *cli, Spec *spec)
{
    cli_exclude(cli, FLAG_ALL, FLAG_PARTITIONS);
    cli_exclude(cli, FLAG_ALL, FLAG_HOSTS);
    if (!cli_has(cli, FLAG_ALL) && !cli_has(cli, FLAG_PARTITIONS) && !cli_has(cli, FLAG_HOSTS))
        cli_bad_input(cli, "say which nodes: add --all, --partitions LIST or --hosts LIST");
    spec->kind = KIND__MAINTENANCE;
    spec->need->whole = true;
    spec->allow_absent = cli_has(cli, FLAG_ALLOW_ABSENT);
    spec->rolling = input_count(cli, FLAG_ROLLING, 0);
}

Spec *book_spec(struct cli *cli, bool is_maintenance)
{
    Spec *spec = PB_NEW(cli->arena, spec);
    if (is_maintenance)
        begin_maintenance(cli, spec);
    else
        begin_ordinary(cli, spec);
    spec->remind = REMIND_DEFAULT;
    input_need(cli, spec->need);
    input_details(cli, spec);
    return spec;
}

void verb_create(struct cli *cli)
{
    book_as(cli, book_spec(cli, false));
}

void verb_maint(struct cli *cli)
{
    book_as(cli, book_spec(cli, true));
}

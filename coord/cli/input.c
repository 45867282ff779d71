#include "cli/input.h"

#include "base/files.h"
#include "base/hostlist.h"
#include "base/id.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "plan/record.h"
#include "series/series.h"

/* Someone who types the present minute means now. */
#define START_GRACE_SECONDS 120
#define ENDLESS_FIRST_MAX 400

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
    if (!moment_parse(cli_value(cli, flag), cli->now, zone, &moment, &error))
        refuse(cli, flag, &error);
    return moment;
}

int64_t input_start(struct cli *cli, struct zone zone)
{
    int64_t start = cli_has(cli, FLAG_START) ? input_time(cli, FLAG_START, zone) : cli->now;
    if (start < cli->now - START_GRACE_SECONDS)
        cli_bad_input(cli, "--start: %s is in the past, %s ago; give a later time, or 'now'",
                      moment_iso(cli->arena, start), duration_format(cli->arena, cli->now - start));
    return start;
}

int64_t input_before(struct cli *cli, struct zone zone)
{
    cli_exclude(cli, FLAG_END, FLAG_EARLIEST);
    if (!cli_has(cli, FLAG_BEFORE))
        return 0;
    if (!cli_has(cli, FLAG_EARLIEST))
        cli_bad_input(cli, "--before goes with --earliest; add that, or use --end");
    int64_t before = input_time(cli, FLAG_BEFORE, zone);
    if (before <= input_start(cli, zone))
        cli_bad_input(cli, "--before, %s, is not after the start", moment_iso(cli->arena, before));
    return before;
}

char *input_retry_key(struct cli *cli)
{
    if (cli_has(cli, FLAG_KEY) && !cli_value(cli, FLAG_KEY)[0])
        cli_bad_input(cli, "--key is empty, so the command would not be safe to repeat");
    return cli_has(cli, FLAG_KEY) ? cli_value(cli, FLAG_KEY) : "";
}

int64_t input_length(struct cli *cli, enum flag flag)
{
    struct error error;
    int64_t seconds = 0;
    if (!duration_parse(cli_value(cli, flag), &seconds, &error))
        refuse(cli, flag, &error);
    if (!seconds && (flag == FLAG_DURATION || flag == FLAG_EXTEND))
        cli_bad_input(cli, "--%s must be more than zero", flag_name(flag));
    return seconds;
}

uint32_t input_number(struct cli *cli, enum flag flag, uint32_t least)
{
    uint64_t number = 0;
    if (!text_to_number(text_trim(cli->arena, cli_value(cli, flag)), HOSTS_MAX, &number) ||
        number < least)
        cli_bad_input(cli, "bad --%s '%.60s': write a whole number from %u to %d", flag_name(flag),
                      cli_value(cli, flag), least, HOSTS_MAX);
    return (uint32_t)number;
}

uint32_t input_count(struct cli *cli, enum flag flag, uint32_t fallback)
{
    return cli_has(cli, flag) ? input_number(cli, flag, 1) : fallback;
}

struct selection input_hosts(struct cli *cli, enum flag flag)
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
    return selection;
}

struct words input_names(struct cli *cli, enum flag flag)
{
    struct words names = text_split(
        cli->arena, text_join(cli->arena, cli->flags[flag].items, cli->flags[flag].count, ","),
        ", \t\r\n");
    words_sort(&names);
    return names;
}

static void take_names(struct cli *cli, enum flag flag, char ***items, size_t *count)
{
    struct words names = input_names(cli, flag);
    if (!cli_has(cli, flag))
        return;
    /* An empty variable in a script must not mean "any" for a new reservation. */
    if (!names.count && !cli->arguments.count)
        cli_bad_input(cli, "--%s is empty; name at least one, or leave the flag out",
                      flag_name(flag));
    *items = names.items;
    *count = names.count;
}

static void take_jobs(struct cli *cli, Need *need)
{
    struct words jobs = input_names(cli, FLAG_JOB);
    for (size_t i = 0; i < jobs.count; i++) {
        Share *share = PB_NEW(cli->arena, share);
        share->job = strsep(&jobs.items[i], "@");
        share->partition = jobs.items[i] ? jobs.items[i] : pb_text(cli_config(cli)->core.partition);
        if (!share->job[0] || !id_is_peer_name(share->partition))
            cli_bad_input(cli, "bad --job: write JOB@PARTITION, as in 4711@alpha");
        Share *same = need_share(need, share->partition);
        if (same)
            same->job = arena_printf(cli->arena, "%s,%s", same->job, share->job);
        else
            PB_ADD(cli->arena, need, shares, share);
    }
}

/* An empty value takes away what an alter found. */
static struct words given_values(struct cli *cli, enum flag flag)
{
    struct words values = {0};
    for (size_t i = 0; i < cli->flags[flag].count; i++)
        if (text_trim(cli->arena, cli->flags[flag].items[i])[0])
            words_add(cli->arena, &values, text_trim(cli->arena, cli->flags[flag].items[i]));
    return values;
}

static void take_selectors(struct cli *cli, Filter *filter)
{
    struct words required = given_values(cli, FLAG_REQUIRE),
                 tolerated = given_values(cli, FLAG_TOLERATE);
    if (cli_has(cli, FLAG_REQUIRE))
        filter->require = text_join(cli->arena, required.items, required.count, ",");
    if (cli_has(cli, FLAG_PREFER))
        PB_SET_WORDS(filter, prefer, given_values(cli, FLAG_PREFER));
    if (cli_has(cli, FLAG_TOLERATE))
        PB_SET_WORDS(filter, tolerate,
                     text_split(cli->arena,
                                text_join(cli->arena, tolerated.items, tolerated.count, ","),
                                ", "));
}

static _Noreturn void refuse_partition(struct cli *cli, const char *name)
{
    const Reply *reply = ask_and_see(cli, client_request(cli->arena, REQUEST__BODY_NODES, ""));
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
        only.count ? ask(cli, client_request(cli->arena, REQUEST__BODY_STATUS, "")) : NULL;
    for (size_t i = 0; reply && i < reply->n_peers; i++)
        words_add(cli->arena, &known, reply->peers[i]->name);
    for (size_t i = 0; i < only.count; i++)
        if (!words_have(known.items, known.count, only.items[i]))
            refuse_partition(cli, only.items[i]);
    return only;
}

void input_need(struct cli *cli, Need *need)
{
    struct error error;
    cli_exclude(cli, FLAG_NODES, FLAG_HOSTS);
    cli_exclude(cli, FLAG_NODES, FLAG_JOB);
    cli_exclude(cli, FLAG_HOSTS, FLAG_JOB);
    if (cli_has(cli, FLAG_NODES) &&
        !selection_parse_count(cli->arena, cli_value(cli, FLAG_NODES), need, &error))
        cli_bad_input(cli, "%s", error.text);
    if (cli_has(cli, FLAG_HOSTS)) {
        struct selection hosts = input_hosts(cli, FLAG_HOSTS);
        selection_to_need(cli->arena, &hosts, need);
    }
    take_jobs(cli, need);
    take_selectors(cli, need->filter);
    take_names(cli, FLAG_PARTITIONS, &need->partitions, &need->n_partitions);
    need->spread |= cli_has(cli, FLAG_SPREAD);
    if (cli_has(cli, FLAG_CPUS))
        need->filter->cpus = input_number(cli, FLAG_CPUS, 1);
    if (cli_has(cli, FLAG_GPUS))
        need->filter->gpus = input_number(cli, FLAG_GPUS, 0);
    if (cli_has(cli, FLAG_QUEUE))
        need->filter->queue = cli_value(cli, FLAG_QUEUE);
    if (cli_has(cli, FLAG_MEMORY) &&
        !memory_parse(cli_value(cli, FLAG_MEMORY), &need->filter->memory_mb, &error))
        refuse(cli, FLAG_MEMORY, &error);
}

void input_details(struct cli *cli, Spec *spec)
{
    struct error error;
    if (cli_has(cli, FLAG_NAME))
        spec->name = cli_value(cli, FLAG_NAME);
    if (cli_has(cli, FLAG_REASON))
        spec->reason = cli_value(cli, FLAG_REASON);
    take_names(cli, FLAG_USERS, &spec->access->users, &spec->access->n_users);
    take_names(cli, FLAG_ACCOUNTS, &spec->access->accounts, &spec->access->n_accounts);
    take_names(cli, FLAG_MAIL, &spec->mail, &spec->n_mail);
    if (cli_has(cli, FLAG_REMIND))
        spec->remind = input_length(cli, FLAG_REMIND);
    if (cli_has(cli, FLAG_RELEASE_IDLE))
        spec->release_idle = input_length(cli, FLAG_RELEASE_IDLE);
    if (cli_has(cli, FLAG_REPEAT) &&
        !series_set_rule(cli->arena, spec->series, cli_value(cli, FLAG_REPEAT), &error))
        refuse(cli, FLAG_REPEAT, &error);
    if (spec->series->rule[0] && (cli_has(cli, FLAG_TZ) || !spec->series->zone[0]) &&
        !cli_has(cli, FLAG_OCCURRENCE))
        spec->series->zone =
            cli_has(cli, FLAG_TZ) ? cli_value(cli, FLAG_TZ) : series_local_zone(cli->arena);
}

const char *input_state(struct cli *cli, bool is_required)
{
    static char *const states[] = {"pending",  "confirmed", "running", "degraded",
                                   "finished", "deleted",   "aborted"};
    const char *wanted = cli_value(cli, FLAG_STATE);
    if (wanted ? !words_have(states, COUNT_OF(states), wanted) : is_required)
        cli_bad_input(cli, "--state must be one of: %s",
                      text_join(cli->arena, states, COUNT_OF(states), ", "));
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

Expansion *input_expand(struct cli *cli, Series *series)
{
    struct error error;
    Expansion *expansion = PB_NEW(cli->arena, expansion);
    expansion->series = series;
    series->booked_until = MAX(cli->now - MIN(series->duration - 1, START_GRACE_SECONDS), 0);
    expansion->limit = series->endless ? ENDLESS_FIRST_MAX : SLOTS_MAX;
    expansion->until = TIME_MAX;
    if (!series_expand(cli->arena, expansion, &error))
        refuse(cli, FLAG_REPEAT, &error);
    if (!expansion->n_starts)
        cli_bad_input(cli, "--repeat: the rule has no occurrence from %s on",
                      moment_iso(cli->arena, MAX(series->first_start, cli->now)));
    if (!series->endless && expansion->until < TIME_MAX)
        cli_bad_input(cli,
                      "--repeat: the rule has more than %d occurrences; end it sooner, or let it "
                      "run without end",
                      SLOTS_MAX);
    if (series->endless)
        expansion->until =
            MIN(expansion->until, expansion->starts[0] + cli_config(cli)->core.horizon);
    while (expansion->starts[expansion->n_starts - 1] >= expansion->until)
        expansion->n_starts--;
    series->booked_until = series->endless ? expansion->until : 0;
    return expansion;
}

Slot *input_occurrence(struct cli *cli, const Record *record)
{
    struct zone zone = input_zone(cli, record->spec->series);
    const char *text = text_trim(cli->arena, cli_value(cli, FLAG_OCCURRENCE));
    int64_t moment = input_time(cli, FLAG_OCCURRENCE, zone), day = moment_shown(zone, moment) / DAY;
    bool whole_day = !strpbrk(text, ":T @+") && !text_starts(text, "now");
    Slot *found = NULL;
    if (!record->last_slot_number)
        cli_bad_input(cli, "%s is no series; leave --occurrence out", record->id);
    PB_EACH (Slot, slot, record, slots) {
        if (slot->ended || (whole_day ? moment_shown(zone, slot->start) / DAY != day
                                      : moment < slot->start || moment >= slot->end))
            continue;
        if (found)
            cli_bad_input(cli, "--occurrence: %s has several on that day; add the time",
                          record->id);
        found = slot;
    }
    if (!found)
        cli_fail(cli, EXIT_REFUSED, "not_found", "%s has no occurrence %s %s%s; see 'resv show %s'",
                 record->id, whole_day ? "on" : "at", text,
                 record->spec->series->endless && moment >= record->spec->series->booked_until
                     ? " yet, since it is not booked that far ahead"
                     : "",
                 record->id);
    return found;
}

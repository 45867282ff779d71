/* rsub, ralter and rdel: PBS's commands that change reservations. */
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/habits.h"
#include "cli/input.h"
#include "cli/verbs.h"
#include "plan/record.h"

/* The options, by letter. Those that come several times are joined with commas. */
struct options {
    char *values[128];
    struct words operands;
    bool hosts, all;
    char *job;
};

static struct options read_options(struct cli *cli, const char *letters)
{
    struct options options = {0};
    struct words words = cli->passed_on;
    for (size_t i = 0; i < words.count; i++) {
        char *word = words.items[i];
        bool is_job = text_equal(word, "--job"), is_long = text_starts(word, "--");
        if (word[0] != '-' || !word[1]) {
            words_add(cli->arena, &options.operands, word);
        } else if (strchr(letters, '-') &&
                   (text_equal(word, "--hosts") || text_equal(word, "--all"))) {
            *(word[2] == 'h' ? &options.hosts : &options.all) = true;
        } else if (is_long ? !is_job || !strchr(letters, '-') : !strchr(letters, word[1])) {
            cli_fail(cli, EXIT_BAD_INPUT, "usage", "unknown option '%.60s'\nusage: resv %s %s",
                     word, cli->verb->name, cli->verb->usage);
        } else if ((is_job || !word[2]) && i + 1 == words.count) {
            cli_fail(cli, EXIT_BAD_INPUT, "usage", "%s needs a value", word);
        } else {
            char **place = is_job ? &options.job : &options.values[(int)word[1]],
                 *value = is_job || !word[2] ? words.items[++i] : word + 2;
            *place = *place && strchr("lW", word[1])
                         ? arena_printf(cli->arena, "%s,%s", *place, value)
                         : value;
        }
    }
    return options;
}

static int64_t read_time(struct cli *cli, const char *option, const char *text)
{
    struct tm now, fields;
    if (!habit_pbs_time(text, *localtime_r(&(time_t){cli->now}, &now), &fields))
        cli_bad_input(cli, "bad %s '%.60s': write [[[[CC]YY]MM]DD]hhmm[.SS]", option, text);
    return habit_local_time(cli, option, fields);
}

/* [[hours:]minutes:]seconds */
static int64_t read_length(struct cli *cli, const char *option, const char *text)
{
    char *rest = arena_strdup(cli->arena, text);
    uint64_t seconds = 0, part = 0;
    for (int count = 0; rest; count++) {
        if (count == 3 || !text_to_number(strsep(&rest, ":"), INT32_MAX, &part))
            cli_bad_input(cli, "bad %s '%.60s': write [[hours:]minutes:]seconds", option, text);
        seconds = seconds * 60 + part;
    }
    return (int64_t)seconds;
}

/* What each chunk asks of its node. All but a host must be the same for every chunk. */
static void read_chunk(struct cli *cli, struct words parts, bool sets_flags, struct words *hosts,
                       struct text *likeness)
{
    for (size_t i = 0; i < parts.count; i++) {
        char *value = parts.items[i];
        const char *name = strsep(&value, "=");
        if (!value)
            cli_bad_input(cli, "bad -l select: '%.60s' is not RESOURCE=VALUE", name);
        if (text_equal(name, "mpiprocs") || text_equal(name, "ompthreads") ||
            text_equal(name, "vnode") || text_equal(name, "vmem"))
            habit_refuse(cli, arena_printf(cli->arena, "-l select with %s", name),
                         "resv books whole hosts, by ncpus, mem, ngpus, host and labels");
        if (text_equal(name, "host"))
            words_add(cli->arena, hosts, value);
        else
            text_addf(likeness, ":%s=%s", name, value);
        if (!sets_flags || text_equal(name, "host"))
            continue;
        if (text_equal(name, "ncpus") || text_equal(name, "ppn") || text_equal(name, "ngpus"))
            habit_set(cli, name[1] == 'g' ? FLAG_GPUS : FLAG_CPUS, "%s", value);
        else if (text_equal(name, "mem"))
            habit_set(cli, FLAG_MEMORY, "%s", value);
        else
            habit_set(cli, FLAG_REQUIRE, "%s=%s", name,
                      strcasecmp(value, "true") == 0    ? "True"
                      : strcasecmp(value, "false") == 0 ? "False"
                                                        : value);
    }
}

/* Returns the number of nodes: one for each chunk. */
static uint64_t read_select(struct cli *cli, const char *select)
{
    struct words chunks = text_split(cli->arena, select, "+"), hosts = {0};
    const char *first = NULL;
    uint64_t total = 0;
    for (size_t i = 0; i < chunks.count; i++) {
        struct words parts = text_split(cli->arena, chunks.items[i], ":");
        struct text likeness = {.arena = cli->arena};
        uint64_t count = 1;
        size_t counted = parts.count && text_to_number(parts.items[0], HOSTS_MAX, &count);
        read_chunk(cli, (struct words){parts.items + counted, parts.count - counted}, !first,
                   &hosts, &likeness);
        if (first && !text_equal(first, text_string(&likeness)))
            habit_refuse(
                cli, "-l select with chunks that differ",
                "all nodes of a reservation meet the same demands; book one for each kind");
        first = text_string(&likeness);
        total += counted ? count : 1;
    }
    if (hosts.count && hosts.count != total)
        habit_refuse(cli, "-l select with a host for only some chunks, or several chunks on one",
                     "name one host for every chunk, or for none");
    if (hosts.count)
        habit_set(cli, FLAG_HOSTS, "%s", text_join(cli->arena, hosts.items, hosts.count, ","));
    else
        habit_set(cli, FLAG_NODES, "%" PRIu64, total);
    return total;
}

static void check_place(struct cli *cli, const char *place, uint64_t nodes)
{
    static char *const honoured[] = {"free", "scatter", "vscatter", "excl", "exclhost"};
    struct words words = text_split(cli->arena, place, ":");
    for (size_t i = 0; i < words.count; i++)
        if (!words_have(honoured, COUNT_OF(honoured), words.items[i]) &&
            !(text_equal(words.items[i], "pack") && nodes <= 1))
            habit_refuse(cli, arena_printf(cli->arena, "-l place=%s", words.items[i]),
                         "each chunk gets a whole host of its own");
}

/* Returns the walltime, or 0. */
static int64_t read_resources(struct cli *cli, const char *list)
{
    struct words resources = text_split(cli->arena, text_or_empty(list), ",");
    struct text loose = {.arena = cli->arena};
    const char *select = NULL, *place = "";
    int64_t walltime = 0;
    for (size_t i = 0; i < resources.count; i++) {
        const char *item = resources.items[i],
                   *value = text_or_empty(strchr(item, '=') ? strchr(item, '=') + 1 : NULL);
        if (text_starts(item, "select=") || text_starts(item, "nodes="))
            select = value;
        else if (text_starts(item, "place="))
            place = value;
        else if (text_starts(item, "walltime="))
            walltime = read_length(cli, "-l walltime", value);
        else if (text_starts(item, "ncpus=") || text_starts(item, "mem=") ||
                 text_starts(item, "ngpus=") || text_starts(item, "host=") ||
                 text_starts(item, "arch="))
            text_addf(&loose, ":%s", item);
        else
            habit_refuse(cli, arena_printf(cli->arena, "-l %s", item), "resv books only nodes");
    }
    if (select && loose.length)
        cli_bad_input(cli, "-l %s goes inside the select", loose.bytes + 1);
    check_place(cli, place,
                select || loose.length ? read_select(cli, select ? select : loose.bytes) : 1);
    return walltime;
}

/* Any two give the third. With `current`, one alone leaves the start or else the end as it is. */
static void read_window(struct cli *cli, const struct options *options, int64_t walltime,
                        const Slot *current)
{
    int64_t start = options->values['R'] ? read_time(cli, "-R", options->values['R']) : 0;
    int64_t end = options->values['E'] ? read_time(cli, "-E", options->values['E']) : 0;
    int64_t length = options->values['D'] ? read_length(cli, "-D", options->values['D']) : walltime;
    if ((start && end && length && start + length != end) || (walltime && walltime != length))
        cli_bad_input(cli, "-R, -E, -D and walltime do not agree; give two of them");
    if (!current && !!start + !!end + !!length < 2)
        cli_bad_input(cli, "give two of -R START, -E END and -D DURATION");
    start = start || !end || !length ? start : end - length;
    end = end || (!start && !length) ? end
          : length                   ? (start ? start : current->start) + length
                                     : current->end;
    if (start)
        habit_set(cli, FLAG_START, "@%" PRId64, start);
    if (end)
        habit_set(cli, FLAG_END, "@%" PRId64, end);
}

static void read_people(struct cli *cli, const struct options *options)
{
    const char *events = options->values['m'];
    struct words names = text_split(
        cli->arena, text_or_empty(options->values[options->values['U'] ? 'U' : 'G']), ",");
    if (options->values['U'] && options->values['G'])
        habit_refuse(cli, "-U together with -G",
                     "PBS would admit only those who are in both lists; give one");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i] + (names.items[i][0] == '+');
        if (name[0] == '-' || strpbrk(name, "@*"))
            habit_refuse(cli,
                         arena_printf(cli->arena, "-%c %s", options->values['U'] ? 'U' : 'G', name),
                         "list plain names, which are admitted from any host");
        habit_set(cli, FLAG_USERS, "%s%s", options->values['U'] ? "" : "@", name);
    }
    if (events && !text_equal(events, "n") && !(strlen(events) == 4 && strspn("abce", events) == 4))
        habit_refuse(cli, arena_printf(cli->arena, "-m %s", events),
                     "mail goes out for every event or for none; write -m abce or -m n");
    if (events && events[0] != 'n' && !options->values['M'])
        habit_refuse(cli, "-m without -M", "say where the mail goes");
    if (options->values['M'] && !(events && events[0] == 'n'))
        habit_set(cli, FLAG_MAIL, "%s", options->values['M']);
    else if (events && cli->verb->run == verb_ralter)
        habit_set(cli, FLAG_MAIL, "%s", "");
    if (options->values['N'])
        habit_set(cli, FLAG_NAME, "%s", options->values['N']);
}

/* -I needs nothing: resv always waits for the outcome. */
static void read_the_rest(struct cli *cli, const struct options *options)
{
    struct words attributes = text_split(cli->arena, text_or_empty(options->values['W']), ",");
    const char *destination = options->values['q'];
    for (const char *letter = "Hug"; *letter; letter++)
        if (options->values[(int)*letter])
            habit_refuse(cli, arena_printf(cli->arena, "-%c", *letter),
                         *letter == 'H' ? "users are admitted from any host"
                                        : "a reservation is booked as the caller");
    for (size_t i = 0; i < attributes.count; i++) {
        if (!text_starts(attributes.items[i], "delete_idle_time="))
            habit_refuse(cli, arena_printf(cli->arena, "-W %s", attributes.items[i]),
                         text_starts(attributes.items[i], "qmove")
                             ? "use 'resv create --earliest', and submit the job to it"
                             : "resv has nothing like it");
        habit_set(cli, FLAG_RELEASE_IDLE, "%" PRId64 "s",
                  read_length(cli, "-W delete_idle_time", strchr(attributes.items[i], '=') + 1));
    }
    if (destination && destination[0] != '@')
        habit_refuse(cli, "-q with a queue", "write -q @PARTITION to book in one partition");
    if (destination)
        habit_set(cli, FLAG_PARTITIONS, "%s", destination + 1);
}

static void print_booked(struct cli *cli, const Record *record)
{
    cli_print(cli, "%s CONFIRMED\n", record->id);
}

void verb_rsub(struct cli *cli)
{
    struct options options = read_options(cli, "DEGHIMNRUWglmqru-");
    bool is_maintenance = options.hosts || options.all;
    if (options.operands.count ? !options.hosts : options.hosts)
        cli_fail(cli, EXIT_BAD_INPUT, "usage",
                 "hosts, and only hosts, follow --hosts\nusage: resv rsub %s", cli->verb->usage);
    for (const char *letter = options.job ? "DERlrq" : is_maintenance ? "l" : ""; *letter; letter++)
        if (options.values[(int)*letter] || (options.job && is_maintenance))
            habit_refuse(cli,
                         arena_printf(cli->arena, "-%c together with %s", *letter,
                                      options.job ? "--job" : "--hosts"),
                         "PBS does not allow it either");
    read_people(cli, &options);
    read_the_rest(cli, &options);
    if (options.job)
        habit_set(cli, FLAG_JOB, "%s", options.job);
    else
        read_window(cli, &options, read_resources(cli, options.values['l']), NULL);
    if (options.values['r'])
        habit_set(cli, FLAG_REPEAT, "%s", options.values['r']);
    if (options.values['r'] && getenv("PBS_TZID"))
        habit_set(cli, FLAG_TZ, "%s", getenv("PBS_TZID"));
    for (size_t i = 0; i < options.operands.count; i++)
        habit_set(cli, FLAG_HOSTS, "%s", options.operands.items[i]);
    if (options.all && (options.hosts || !options.values['q']))
        habit_set(cli, FLAG_ALL, "%s", "");
    if (!is_maintenance && !options.job && !cli_has(cli, FLAG_HOSTS) && !cli_has(cli, FLAG_NODES))
        habit_set(cli, FLAG_NODES, "1");
    cli->print_briefly = print_booked;
    habit_run(cli, is_maintenance ? "maint" : "create", NULL);
}

static void print_altered(struct cli *cli, const Record *record)
{
    cli_print(cli, "pbs_ralter: %s CONFIRMED\n", record->id);
}

void verb_ralter(struct cli *cli)
{
    struct options options = read_options(cli, "DEGIMNRUWlmq");
    if (options.operands.count != 1)
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "name one reservation\nusage: resv ralter %s",
                 cli->verb->usage);
    const Record *record = ask_record_in(
        cli, ask(cli, client_request(cli->arena, REQUEST__BODY_SHOW, options.operands.items[0])));
    const Slot *slot = record_current_slot(record, cli->now);
    if (!slot)
        cli_fail(cli, EXIT_REFUSED, "over", "%s has no occurrence that could be changed",
                 record->id);
    read_people(cli, &options);
    read_the_rest(cli, &options);
    read_window(cli, &options, read_resources(cli, options.values['l']), slot);
    /* As in PBS, a new window or select is for a series' next occurrence alone. */
    if (record->last_slot_number && (cli_has(cli, FLAG_END) || options.values['l']))
        habit_set(cli, FLAG_OCCURRENCE, "@%" PRId64, slot->start);
    cli->print_briefly = print_altered;
    habit_run(cli, "alter", record->id);
}

static void print_nothing(struct cli *cli, const Record *record)
{
    (void)cli;
    (void)record;
}

void verb_rdel(struct cli *cli)
{
    struct options options = read_options(cli, "");
    struct words ids =
        text_split(cli->arena,
                   text_join(cli->arena, options.operands.items, options.operands.count, ","), ",");
    if (!ids.count)
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "usage: resv rdel %s", cli->verb->usage);
    for (size_t i = 0; i < ids.count; i++)
        ask(cli, client_request(cli->arena, REQUEST__BODY_SHOW, ids.items[i]));
    habit_set(cli, FLAG_JOBS, "cancel"); /* as PBS does */
    cli->print_briefly = print_nothing;
    for (size_t i = 0; i < ids.count; i++)
        habit_run(cli, "delete", ids.items[i]);
}
